"""Events that overtake each other, repeat, or carry a wrong time."""

import signal
import time
from datetime import timedelta

import pytest
from confluent_kafka import Producer

from harness import Answer, events, schema, wait_for

FORMS = [str(number) for number in range(20)]


def edit(values, **where):
    return events.event(entry_updated={"entry": "101", "values": values}, **where)


def values_of(site):
    [shown] = site.stack.json("series", "show", f"{site.name}/7/3/101", "--values")
    return shown["parent"]["values"]


def submit_with_the_default_partitioner(stack, forms):
    """librdkafka's default is CRC32, so most of these miss their form's partition."""
    producer = Producer({"bootstrap.servers": stack.settings["kafka"]})
    for form in forms:
        due_ms = int(events.due_in(0).timestamp() * 1000)
        entry = schema.Entry(entry="101")
        event = schema.Event(id=form, site="acme", form=form, time=due_ms, entry_submitted=entry)
        producer.produce(f"{stack.prefix}.events", event.SerializeToString(), f"acme/{form}")
    assert producer.flush(60) == 0


def test_entries_that_overtake_their_feeds_in_a_backlog_start_under_each(stack):
    stack.settings["partitions"] = 8
    process = stack.run(roles="consumer")
    stack.send(*(events.feed_saved("old", form=form) for form in FORMS[:10]))
    stack.cli("feed", "on", "acme/0/old")
    process.stop()
    stack.send(*(events.feed_saved("new", form=form) for form in FORMS))
    submit_with_the_default_partitioner(stack, FORMS)

    stack.run(roles="consumer")

    started = {change.series for change in stack.topic("series").wait(30)}
    assert started >= {f"acme/{form}/new/101" for form in FORMS}


ENTRY = {"entry_submitted": {"entry": "101"}}
SCHEDULE = {"every": 1, "unit": "UNIT_DAY", "timezone": "UTC"}
FEED = {"feed_saved": {"feed": "3", "name": "Check", "schedule": SCHEDULE}}
CANCEL = {"form": "", "action": {"kind": "ACTION_KIND_CANCEL", "filter": {}}}


@pytest.mark.parametrize(
    ("first", "held_back", "status"),
    [(ENTRY, [FEED], "active"), (CANCEL, [ENTRY, FEED], "canceled")],
    ids=["an entry", "a site-wide cancel"],
)
def test_an_event_waits_for_earlier_ones_that_an_outage_has_held_back_longer(
    stack, first, held_back, status
):
    def send_late(body, time_ms):
        event = schema.Event(**{"id": [*body][-1], "site": "acme", "form": "7"} | body)
        topic = f"{stack.prefix}.events"
        producer.produce(topic, event.SerializeToString(), f"acme/{event.form}", timestamp=time_ms)
        assert producer.flush(60) == 0

    stack.settings["partitions"] = 1
    producer = Producer({"bootstrap.servers": stack.settings["kafka"]})
    process = stack.run(roles="consumer")
    stack.send(events.feed_saved(form="8"))
    redis, meta = stack.redis(), stack.key("form/acme").replace("form/acme", "meta")
    wait_for(lambda: redis.hget(meta, "watermark_ms"))
    process.stop()
    sent_ms = int(redis.hget(meta, "watermark_ms"))
    wait_for(lambda: redis.time()[0] * 1000 > sent_ms + 3000)
    send_late(first, sent_ms + 1)
    stack.run(roles="consumer")
    wait_for(lambda: int(redis.hget(meta, "watermark_ms")) > sent_ms + 3000)
    resumed_ms = int(redis.hget(meta, "watermark_ms"))
    wait_for(lambda: int(redis.hget(meta, "watermark_ms")) > resumed_ms + 300)

    for body in held_back:
        send_late(body, sent_ms)

    stack.series(status=status)


def test_a_site_wide_cancel_covers_the_entries_before_it_and_none_after(stack, receiver):
    stack.settings["partitions"] = 8
    stack.send(*(events.feed_saved(form=form) for form in FORMS))
    stack.send(*(events.entry_submitted("before", form=form) for form in FORMS))
    submit_with_the_default_partitioner(stack, FORMS)
    stack.send(events.event(form="", action={"kind": "cancel", "filter": {}}))
    stack.send(*(events.entry_submitted("after", form=form) for form in FORMS))

    stack.run()

    receiver.wait(len(FORMS))
    assert len(stack.json("series", "list", "--status", "canceled")) == 2 * len(FORMS)
    assert {request.data["parent_entry"] for request in receiver.requests} == {"after"}


def test_a_site_wide_cancel_covers_the_starts_that_it_overtakes(site):
    """The cancel's record has the later time, but is written first, so as to be read first."""
    site.send(events.feed_saved())
    producer = Producer({"bootstrap.servers": site.stack.settings["kafka"]})
    cancel = schema.Action(kind=schema.ACTION_KIND_CANCEL, filter=schema.Filter())
    values = [schema.Field(name="1", text="Ada")]
    start = schema.Action(kind=schema.ACTION_KIND_START, feed="3", entries=["101"], values=values)
    process = site.stack.processes[0]
    process.signal(signal.SIGSTOP)
    seconds, microseconds = site.redis.time()
    now_ms = seconds * 1000 + microseconds // 1000 + 2
    for partition, form, action in (0, "", cancel), (1, "7", start):
        event = schema.Event(id=f"to-{partition}", site=site.name, form=form, action=action)
        topic, value = f"{site.stack.prefix}.events", event.SerializeToString()
        producer.produce(topic, value, partition=partition, timestamp=now_ms - partition)
        assert producer.flush(60) == 0
    # A record whose time is still ahead would count from when it is read.
    time.sleep(0.1)

    process.signal(signal.SIGCONT)

    site.series(status="canceled")


def test_a_site_wide_cancel_covers_an_entry_whose_later_repeat_is_read_first(site):
    site.send(events.feed_saved())
    producer = Producer({"bootstrap.servers": site.stack.settings["kafka"]})
    cancel = schema.Action(kind=schema.ACTION_KIND_CANCEL, filter=schema.Filter())
    now_ms = int(events.now().timestamp() * 1000)
    entry = schema.Event(id="e", site=site.name, form="7", time=now_ms - 9000)
    entry.entry_submitted.entry = "101"
    for event, age_ms in (
        (entry, 1),
        (entry, 3),
        (schema.Event(id="c", site=site.name, action=cancel), 2),
    ):
        topic, value = f"{site.stack.prefix}.events", event.SerializeToString()
        producer.produce(topic, value, partition=0, timestamp=now_ms - age_ms)
    assert producer.flush(60) == 0

    site.series(status="canceled")


def test_an_entry_just_before_its_feeds_starts_under_those_that_are_not_later(site):
    now = events.now()
    site.send(events.entry_submitted(time=now), edit({"1": "Grace"}))
    site.send(events.feed_saved("3", time=now), events.feed_saved("later"))

    site.series(status="active")

    assert site.statuses() == {"3/101": "active"}
    assert not site.act("run")
    assert site.requests(1)[0].data["values"] == {"1": "Grace"}


def test_an_edit_and_a_cancel_just_before_their_entries_count(site):
    cancel = events.action("cancel", "102")
    early = [edit({"1": "new price"}), cancel]
    site.send(events.feed_saved(), *early)
    site.send(events.entry_submitted("102"), events.entry_submitted("101"))

    site.series(successes=1)

    assert [request.data["values"] for request in site.requests()] == [{"1": "new price"}]
    assert site.statuses() == {"3/101": "active", "3/102": "canceled"}
    assert (site.verdict(cancel).finished, site.verdict(cancel).done) == (True, 1)


def test_what_waits_in_vain_is_refused_and_leaves_no_values_behind(site):
    site.start_series("101")
    cancel = events.action("cancel", "101", "never")
    unknown = events.event(entry_updated={"entry": "never", "values": {"1": "secret-edit"}})
    site.send(unknown, cancel, events.entry_submitted(values={"1": "secret-entry"}, form="8"))

    [rejection] = site.published("rejected")

    assert (rejection.event, rejection.entry) == (cancel["id"], "never")
    assert (site.verdict(cancel).done, site.verdict(cancel).refused) == (1, 1)
    wait_for(lambda: b"secret-" not in site.stored(), "the values to go")


def test_an_entry_without_room_to_wait_for_its_feed_is_reported(site):
    site.send(events.entry_submitted(values={"1": "x" * 500_000}))
    [rejection] = site.published("rejected")
    assert (rejection.code, rejection.entry) == ("not_found", "101")


def test_a_cancel_that_found_no_series_is_not_meant_for_a_later_start(site):
    site.send(
        events.feed_saved(), events.action("cancel"), events.action("start", values={"1": "A"})
    )
    assert "no such series" in site.published("rejected")[0].cause
    site.series(status="active")


def test_a_repeat_of_a_known_entry_starts_nothing_under_a_newer_feed(site):
    entry = events.entry_due_later()
    site.send(events.feed_saved("3"), entry)
    site.send(events.feed_saved("4"), entry, events.entry_due_later("102"))
    assert site.statuses().keys() == {"3/101", "3/102", "4/102"}


def test_an_entry_that_only_shares_a_childs_id_is_reported_and_can_be_started(site):
    site.rule = lambda request: Answer(body={"entry_id": "of-" + request.data["parent_entry"]})
    feed = events.feed_saved(overrides={"2": "{date}"})
    site.send(feed, *(events.entry_submitted(e, {"1": "Ada", "2": "x"}) for e in "ab"))
    site.published("attempts", 2)

    site.send(
        events.entry_submitted("of-a", {"1": "Ada", "2": "today"}, time=events.now()),
        events.entry_submitted("of-b", {"1": "Grace", "2": "x"}, time=events.now()),
    )

    assert [rejection.entry for rejection in site.published("rejected")] == ["of-b"]
    assert "is a child" in site.act("start", "of-a", values={"1": "Ada"})
    assert not site.act("start", "of-b", values={"1": "Grace"})


def test_a_time_ahead_counts_as_now_and_blocks_nothing(site):
    ahead = events.now() + timedelta(hours=3)
    site.start_series("101")
    site.send(events.feed_saved(time=ahead, active=True), edit({"1": "ahead"}, time=ahead))

    site.send(edit({"1": "later"}))
    site.stack.cli("feed", "set", f"{site.name}/7/3", "--name", "Renamed")
    site.stack.cli("feed", "off", f"{site.name}/7/3")

    site.series(status="paused")
    assert values_of(site) == {"1": "later"}
    assert site.stack.json("feed", "show", f"{site.name}/7/3")[0]["feed"]["name"] == "Renamed"


@pytest.mark.parametrize(
    ("shift", "code"), [(timedelta(days=150), "invalid"), (timedelta(hours=-1), "superseded")]
)
def test_a_change_that_is_not_made_because_of_its_time_says_so(site, shift, code):
    site.start_series("101")
    site.send(edit({"1": "kept"}))
    time = events.now() + shift
    save = events.feed_saved(time=time, name="Dropped")

    site.send(save, edit({"1": "dropped"}, time=time))

    assert [rejection.code for rejection in site.published("rejected", 2)] == [code, code]
    assert site.verdict(save).refusal
    assert values_of(site) == {"1": "kept"}
