"""From an event on Kafka to a signed submission and an attempt event."""

import re
import signal
import threading
from datetime import timedelta

import pytest

from harness import Answer, events, schema

DAY_MS = 86_400_000


def ms(instant):
    return int(instant.timestamp() * 1000)


def scheduled_series(stack):
    """The name of each member of each site's due and claimed sets."""
    redis = stack.redis()
    keys = set(redis.scan_iter(f"*{stack.prefix}*", count=10_000, _type="zset"))
    return sorted(
        (found[1] + b"/" + member).decode()
        for key in keys
        if (found := re.search(rb"\b(?:due|claimed)/(.+)", key))
        for member in redis.zrange(key, 0, -1)
    )


def test_an_entry_becomes_a_signed_child_and_an_attempt(stack, receiver):
    submitted = events.due_in(2)
    target = submitted + timedelta(days=1)
    values = {"1.3": "Ada", "4": ["boiler", "roof"]}
    stack.run()
    stack.send(
        events.feed_saved(schedule={"max_successes": 10}),
        events.entry_submitted("101", values, time=submitted),
    )

    [request] = receiver.wait()
    assert request.arrived_ms >= ms(target)
    assert request.data == {
        "occurrence": request.id,
        "series": "acme/7/3/101",
        "site": "acme",
        "form": "7",
        "feed": "3",
        "parent_entry": "101",
        "target": f"{target:%FT%TZ}",
        "values": values,
        "meta": {
            "is_auto_submission": True,
            "resubmission_progress": "1 of 10",
            "feed_label": "Check #101",
        },
    }
    [attempt] = stack.topic("attempts").wait()
    assert (attempt.occurrence, attempt.child_entry) == (request.id, "child-1")
    assert (attempt.outcome, attempt.trigger) == (schema.OUTCOME_SUCCESS, schema.TRIGGER_SCHEDULE)
    assert (attempt.target_ms, attempt.next_target_ms) == (ms(target), ms(target) + DAY_MS)
    stack.series(status="active", successes=1, target=f"{target + timedelta(days=1):%FT%TZ}")


def test_ten_thousand_series_sent_twice_to_three_processes_each_run_once(stack, receiver):
    sites = [f"site{number}" for number in range(20)]
    due = {f"{sites[n % 20]}/7/3/{n}": events.due_in(5 + n % 7) for n in range(10_000)}
    stream = [events.feed_saved(site=site) for site in sites] + [
        events.entry_submitted(name.split("/")[3], site=name.split("/")[0], time=submitted)
        for name, submitted in due.items()
    ]
    stack.settings["partitions"] = 6
    processes = [stack.run() for _ in range(3)]
    stack.send(*stream, *stream)

    stack.topic("attempts").wait(len(due), timeout_s=180)
    # A rejection behind each site's repeats shows that those have been read.
    stack.topic("events").produce((f"{site}/7", b"\xff") for site in sites)
    stack.topic("rejected").wait(len(sites))
    for process in processes:
        process.stop()

    requests, attempts = receiver.requests, stack.topic("attempts").all()
    assert sorted(request.data["series"] for request in requests) == sorted(due)
    assert [r.id for r in requests if r.arrived_ms < ms(due[r.data["series"]]) + DAY_MS] == []
    assert sorted(a.occurrence for a in attempts) == sorted({r.id for r in requests})
    assert {attempt.outcome for attempt in attempts} == {schema.OUTCOME_SUCCESS}
    assert len(stack.topic("rejected").all()) == len(sites)
    assert scheduled_series(stack) == sorted(due)


@pytest.mark.parametrize(
    ("policy", "outcome", "children"),
    [("run_one", "OUTCOME_SUCCESS", 1), ("skip", "OUTCOME_SKIPPED_MISSED", 0)],
)
def test_a_five_day_outage_costs_one_attempt(stack, receiver, policy, outcome, children):
    # It is Saturday 09:45 for a daily 11:00 series, and Rondo has been down since Monday evening.
    eleven = events.now().replace(second=0) + timedelta(minutes=75)
    submitted = eleven - timedelta(days=5)
    schedule = {"at": f"{eleven:%H:%M}", "missed": policy}
    stack.send(
        events.feed_saved(schedule=schedule, time=submitted),
        events.entry_submitted(time=submitted),
        backdate=True,
    )
    stack.run()

    [attempt] = stack.topic("attempts").wait()
    assert attempt.outcome == getattr(schema, outcome)
    assert attempt.target_ms == ms(eleven - timedelta(days=4))
    assert attempt.next_target_ms == ms(eleven)
    stack.series(status="active", successes=children, target=f"{eleven:%FT%TZ}")
    assert len(receiver.requests) == children
    assert len(stack.topic("attempts").all()) == 1


def test_an_old_entry_sent_today_submits_nothing_for_the_past(stack, receiver):
    target = events.now() + timedelta(hours=3)
    stack.run()
    stack.send(events.feed_saved(), events.entry_submitted(time=target - timedelta(days=40)))

    stack.series(status="active", successes=0, target=f"{target:%FT%TZ}")
    assert receiver.requests == []


def test_a_series_completes_at_its_limit(stack):
    stack.run()
    stack.send(events.feed_saved(schedule={"max_successes": 1}), events.entry_submitted())

    stack.series(status="completed", successes=1, target=None)
    assert scheduled_series(stack) == []


def test_a_refusal_fails_at_once(stack, receiver):
    receiver.rule = lambda request: Answer(422)
    stack.run()
    stack.send(events.feed_saved(), events.entry_submitted())

    [attempt] = stack.topic("attempts").wait()
    assert (attempt.outcome, attempt.tries) == (schema.OUTCOME_FAILURE, 1)
    stack.series(status="active", successes=0)


def test_without_a_destination_children_go_to_the_topic(stack):
    stack.run(webhook=None, webhook_secret=None)
    stack.send(events.feed_saved(), events.entry_submitted())

    [child] = stack.topic("submissions").wait()
    [attempt] = stack.topic("attempts").wait()
    assert (child.occurrence, child.values[0].text) == (attempt.occurrence, "Ada")
    assert stack.topic("submissions").records()[0].key() == b"acme/7"


def test_bad_records_are_rejected_with_their_origin_and_the_next_is_applied(stack, receiver):
    def entry(name, text="Ada"):
        body = {"entry": name, "values": [{"name": "1", "text": text}]}
        time = ms(events.due_in(0))
        event = schema.Event(id="e", site="acme", form="7", time=time, entry_submitted=body)
        return event.SerializeToString()

    confluent_frame = b"\0" + (42).to_bytes(4) + b"\0"
    records = [b"\xff\xff", entry("1", "x" * 600_000), entry("a/b"), confluent_frame + entry("2")]
    stack.run()
    stack.send(events.feed_saved())
    stack.topic("events").produce(("acme/7", record) for record in records)

    # An event that names no site is rejected in another shard, and shards keep no common order.
    rejections = sorted(stack.topic("rejected").wait(3), key=lambda rejection: rejection.offset)
    assert [(r.code, r.offset) for r in rejections] == [
        ("malformed", 1),
        ("too_large", 2),
        ("invalid", 3),
    ]
    assert all(r.cause and r.topic == f"{stack.prefix}.events" for r in rejections)
    assert [request.data["parent_entry"] for request in receiver.wait()] == ["2"]


def test_a_clean_stop_finishes_the_request_in_flight(stack, receiver):
    release = threading.Event()
    receiver.rule = lambda request: Answer(after=release)
    process = stack.run()
    stack.send(events.feed_saved(), events.entry_submitted())
    receiver.wait()

    process.signal(signal.SIGTERM)
    process.wait_for_log("(?i)stopping")
    release.set()

    assert process.wait() == 0
    [attempt] = stack.topic("attempts").all()
    assert (attempt.outcome, attempt.tries) == (schema.OUTCOME_SUCCESS, 1)
