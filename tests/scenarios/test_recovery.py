"""Redis can be lost, and so can a topic: what Rondo makes of each."""

import shutil
import signal
import threading
import time
from concurrent.futures import wait as wait_all
from contextlib import suppress

import pytest
from confluent_kafka import KafkaException, TopicPartition

from harness import Answer, events, ledger, schema, wait_for
from harness.events import entry_due_later
from harness.stack import shard_keys
from harness.topics import admin_client, producer


@pytest.fixture
def own_redis(stack, own_services):
    own_services.start("redis")
    stack.settings["redis"] = own_services.address("redis")
    return own_services


def wait_until_relayed(stack):
    redis = stack.redis()
    outboxes = shard_keys(stack.prefix, "outbox")
    wait_for(lambda: not any(map(redis.xlen, outboxes)), "empty outboxes")


def test_a_flush_loses_no_series_count_or_cancellation(stack, receiver, own_redis):
    process = stack.run()
    stack.send(
        events.feed_saved(),
        events.entry_submitted("ran"),
        entry_due_later("ended"),
        entry_due_later("waits"),
    )
    stack.send(events.action("cancel", "ended"))
    ran = stack.series("acme/7/3/ran", successes=1)
    stack.series("acme/7/3/ended", status="canceled")
    wait_until_relayed(stack)

    stack.redis().flushall()

    process.wait_for_log("rebuilt Redis")
    stack.series("acme/7/3/ran", successes=1, target=ran["target"])
    stack.series("acme/7/3/ended", status="canceled")
    stack.send(events.action("run", "waits"))
    stack.series("acme/7/3/waits", successes=1)
    assert [request.data["parent_entry"] for request in receiver.requests] == ["ran", "waits"]


def test_an_old_snapshot_repeats_nothing_and_revives_nothing(stack, receiver, own_redis, tmp_path):
    consumer = stack.run(roles="consumer")
    stack.send(events.feed_saved(), events.entry_submitted("runs"), events.entry_submitted("ends"))
    stack.series("acme/7/3/ends")
    consumer.stop()
    data = own_redis.folder / "redis"
    own_redis.stop("redis")
    shutil.copytree(data, tmp_path / "snapshot")
    own_redis.start("redis")
    stack.send(events.action("cancel", "ends"))
    process = stack.run()
    stack.series("acme/7/3/runs", successes=1)
    wait_until_relayed(stack)

    own_redis.stop("redis")
    shutil.rmtree(data)
    shutil.copytree(tmp_path / "snapshot", data)
    own_redis.start("redis")

    process.wait_for_log("rebuilt Redis")
    stack.send(events.entry_submitted("new"))
    stack.series("acme/7/3/new", successes=1)
    stack.series("acme/7/3/runs", successes=1)
    stack.series("acme/7/3/ends", status="canceled")
    assert [request.data["parent_entry"] for request in receiver.requests] == ["runs", "new"]


@pytest.mark.parametrize("errors", [0, 3], ids=["first attempt", "retry"])
def test_a_success_that_only_the_attempts_topic_has_is_not_sent_again(
    stack, receiver, own_redis, errors
):
    receiver.rule = lambda request: Answer(404 if request.number <= errors else 200)
    consumer = stack.run(roles="consumer")
    stack.send(events.feed_saved(), events.entry_submitted())
    stack.series()
    consumer.stop()
    state = stack.topic("state")
    before = list(state.all_records())
    process = stack.run(backoff="10ms", retry_schedule="1s")
    stack.series(successes=1)
    process.stop()
    # This is what a relay leaves that dies between the attempts and the state.
    state.delete()
    stack.cli("restore")
    writer = producer(stack.settings["kafka"])
    for record in before:
        writer.produce(state.name, record.value(), record.key(), record.partition())
    assert writer.flush(30) == 0
    stack.redis().flushall()

    stack.run()

    stack.series(successes=1, unsent=0)
    wait_until_relayed(stack)
    assert len(receiver.requests) == errors + 1
    attempts = stack.topic("attempts").all()
    first, again = (a for a in attempts if a.outcome == schema.OUTCOME_SUCCESS)
    assert (again.id, again.tries, again.started_ms) == (first.id, first.tries, first.started_ms)


def test_a_run_that_came_due_during_a_rebuild_is_in_no_doubt(stack, receiver, own_redis):
    stack.run()
    stack.send(events.feed_saved(), entry_due_later("before"))
    stack.series("acme/7/3/before")
    wait_until_relayed(stack)
    redis, meta = stack.redis(), stack.key("due/acme").replace("due/acme", "meta")
    until_ms = int(time.time() * 1000) + 5000
    with redis.pipeline() as together:
        together.flushall()
        together.hset(meta, mapping={"recovery_token": "slow", "recovery_until_ms": until_ms})
        together.execute()
    wait_for(lambda: redis.hexists(meta, "closed_ms"), "the loss to be noticed")

    stack.send(events.entry_submitted(time=events.due_in(1)), events.action("cancel"))

    assert not stack.series(status="canceled").get("due")
    stack.send(events.action("run", "before"))
    [attempt] = stack.topic("attempts").wait()
    assert attempt.series == "acme/7/3/before"
    assert len(receiver.requests) == 1


def test_a_cancel_that_waits_in_kafka_is_applied_before_a_rebuilt_redis_sends(
    stack, receiver, own_redis
):
    consumer = stack.run(roles="consumer")
    stack.send(events.feed_saved(), events.entry_submitted("ends"), events.entry_submitted("runs"))
    stack.series("acme/7/3/runs")
    consumer.stop()
    stack.send(events.action("cancel", "ends"))
    stack.redis().flushall()

    stack.run(roles="worker").wait_for_log("until a consumer has applied")
    assert not receiver.requests
    stack.run(roles="consumer")

    stack.series("acme/7/3/runs", successes=1)
    assert [request.data["parent_entry"] for request in receiver.requests] == ["runs"]


def test_a_request_in_flight_across_a_restart_of_redis_is_recorded_once(stack, receiver, own_redis):
    release = threading.Event()
    receiver.rule = lambda _: Answer(after=release)
    process = stack.run(lease="2m")
    stack.send(events.feed_saved(), events.entry_submitted())
    receiver.wait()

    own_redis.stop("redis")
    release.set()
    stack.send(entry_due_later("during"))
    process.wait_for_log("warning.*Redis")
    own_redis.start("redis")

    stack.series(successes=1)
    stack.series("acme/7/3/during", status="active")
    assert len(receiver.requests) == 1
    assert "rebuilt" not in process.log


def test_the_child_of_a_request_that_redis_forgot_keeps_no_series(stack, receiver, own_redis):
    release = threading.Event()
    receiver.rule = lambda _: Answer(body={"entry_id": "child"}, after=release)
    stack.run()
    stack.send(events.feed_saved(), events.entry_submitted())
    receiver.wait()
    stack.send(events.entry_submitted("child", time=events.now()))
    stack.series("acme/7/3/child", status="active")
    wait_until_relayed(stack)

    stack.redis().flushall()
    receiver.wait(2)
    release.set()

    stack.series(successes=1)
    assert stack.series("acme/7/3/child")["status"] == "canceled"


def test_a_full_redis_records_what_was_sent_and_takes_the_rest_later(stack, receiver, own_redis):
    release = threading.Event()
    receiver.rule = lambda _: Answer(after=release)
    process = stack.run()
    stack.send(events.feed_saved(), events.entry_submitted("first"))
    receiver.wait()

    stack.redis().config_set("maxmemory", 1)
    stack.send(events.entry_submitted("second"))
    release.set()
    assert [attempt.series for attempt in stack.topic("attempts").wait()] == ["acme/7/3/first"]
    process.wait_for_log("consumer is waiting.*maxmemory")
    stack.redis().config_set("maxmemory", 0)

    stack.series("acme/7/3/second", successes=1)
    assert len(receiver.requests) == 2


def test_a_worker_that_outlives_its_lease_changes_nothing(stack, receiver):
    release = threading.Event()
    receiver.rule = lambda request: (
        Answer(422, after=release) if request.number == 1 else Answer(200)
    )
    frozen = stack.run(lease="1s")
    stack.send(events.feed_saved(), events.entry_submitted())
    receiver.wait()
    wait_until_relayed(stack)
    frozen.signal(signal.SIGSTOP)
    release.set()
    stack.run(roles="worker")
    stack.series(successes=1)

    frozen.signal(signal.SIGCONT)

    frozen.wait_for_log("leases were lost")
    frozen.stop()
    assert {request.id for request in receiver.requests} == {receiver.requests[0].id}
    assert {attempt.outcome for attempt in stack.topic("attempts").wait()} == {
        schema.OUTCOME_SUCCESS
    }
    assert not stack.series(successes=1).get("issue")


def test_a_request_that_outlasts_the_lease_keeps_it(stack, receiver):
    release = threading.Event()
    receiver.rule = lambda _: Answer(after=release)
    stack.run(lease="4s")
    stack.send(events.feed_saved(), events.entry_submitted())
    receiver.wait()
    redis = stack.redis()
    [claimed] = redis.scan_iter(f"{stack.prefix}:*claimed/acme", count=10_000)
    first_end_ms = redis.zscore(claimed, "7/3/101")

    wait_for(lambda: redis.time()[0] * 1000 > first_end_ms, "the first lease's end")
    release.set()

    stack.series(successes=1)
    assert len(receiver.requests) == 1


@pytest.mark.parametrize("new_entries", [1, 3, 6], ids=["shorter", "as long", "longer"])
def test_an_events_topic_that_was_created_anew_is_read_from_its_start(stack, new_entries):
    process = stack.run(partitions=1)
    stack.send(events.feed_saved(), entry_due_later("a"), entry_due_later("b"))
    stack.series("acme/7/3/b")
    process.stop()
    stack.topic("events").delete()
    stack.run(roles="worker", partitions=1)
    names = [f"new{number}" for number in range(new_entries)]
    stack.topic("events").produce([])
    stack.send(*map(entry_due_later, names))

    stack.run(roles="consumer", partitions=1)

    for name in names:
        stack.series(f"acme/7/3/{name}", status="active")


def test_a_shard_that_missed_a_new_events_topic_skips_none_of_it(stack):
    stack.settings["partitions"] = 1
    process = stack.run(roles="consumer")
    stack.send(events.feed_saved(), entry_due_later("a"), entry_due_later("b"))
    stack.series("acme/7/3/b")
    process.stop()
    redis, positions = stack.redis(), stack.key("form/acme").replace("form/acme", "position")
    old = redis.hget(positions, "0")
    stack.topic("events").delete()
    stack.topic("events").create(1)
    stack.send(*map(entry_due_later, "cdefg"))
    process = stack.run(roles="consumer")
    stack.series("acme/7/3/g")
    process.stop()
    # The shard is as it was before the new topic, and the others have read further than that.
    redis.hset(positions, "0", old)
    for table in ("series/acme/7/3", "parent/acme/7"):
        redis.hdel(stack.key(table), *"cdefg")

    stack.run(roles="consumer")

    stack.series("acme/7/3/g")
    assert redis.hexists(stack.key("series/acme/7/3"), "c")


def test_a_running_consumer_notices_a_new_events_topic(stack):
    stack.run(partitions=1)
    stack.send(events.feed_saved(), entry_due_later("a"))
    stack.series("acme/7/3/a")

    stack.topic("events").delete()
    stack.topic("events").produce([])
    stack.send(*map(entry_due_later, "bcde"))

    for name in "bcde":
        stack.series(f"acme/7/3/{name}", status="active")


def test_running_readers_go_on_in_new_topics_although_the_old_had_later_leaders(
    stack, own_services, postgres
):
    """Each restart of the broker raises the leader epoch, which a new topic starts afresh."""

    def run_one(entry):
        stack.send(events.entry_submitted(entry))
        recorded = f"occurrences WHERE parent_entry = '{entry}'"
        wait_for(lambda: ledger.count(stack.settings, recorded), f"{entry} in the ledger")

    own_services.start("kafka")
    stack.settings |= {"kafka": own_services.address("kafka"), "ledger": postgres, "partitions": 1}
    topics = [stack.topic(name).create(1) for name in ("events", "attempts")]
    own_services.stop("kafka")
    own_services.start("kafka")
    stack.run()
    stack.send(events.feed_saved())
    run_one("old")
    run_one("old too")

    for topic in topics:
        topic.delete()
        with suppress(KafkaException):  # Rondo may have been quicker
            topic.create(1)

    run_one("new")


def test_events_that_expired_unread_are_reported_as_lost(stack):
    process = stack.run(partitions=1)
    stack.send(events.feed_saved(), entry_due_later("a"))
    stack.series("acme/7/3/a")
    process.stop()
    stack.send(entry_due_later("gone"), entry_due_later("gone too"), entry_due_later("kept"))
    client = admin_client(stack.settings["kafka"])
    wait_all(client.delete_records([TopicPartition(f"{stack.prefix}.events", 0, 4)]).values())

    stack.run(partitions=1)

    [rejection] = stack.topic("rejected").wait()
    assert rejection.code == "lost"
    assert "offsets 2 to 3" in rejection.cause
    stack.series("acme/7/3/kept", status="active")


def test_a_state_topic_that_was_created_anew_is_filled_again(stack, own_redis):
    process = stack.run()
    stack.send(events.feed_saved(), *[entry_due_later(str(number)) for number in range(50)])
    stack.series("acme/7/3/49")
    process.stop()
    stack.topic("state").delete()
    stack.topic("events").delete()
    process = stack.run()
    stack.topic("events").produce([])
    stack.send(entry_due_later("new"))
    process.wait_for_log("the state topic has begun anew")
    keys = lambda: {record.key() for record in stack.topic("state").records()}  # noqa: E731
    wait_for(lambda: sum(b":series/" in key or b":parent/" in key for key in keys()) == 102, "all")
    wait_for(lambda: any(b":form/" in key for key in keys()), "the form")

    stack.redis().flushall()

    process.wait_for_log("rebuilt Redis")
    stack.series("acme/7/3/7", status="active")


def test_a_store_from_a_newer_release_is_refused(stack):
    stack.redis().hset(f"{stack.prefix}:{{0}}:meta", "format", 3)
    process = stack.run()
    assert process.wait() == 1
    assert "format 3, from a newer release" in process.log


def test_a_snapshot_older_than_the_topics_memory_of_deletions_is_emptied_first(stack, receiver):
    process = stack.run()
    stack.send(events.feed_saved(), events.entry_submitted())
    stack.series(successes=1)
    process.stop()
    redis = stack.redis()
    [table] = redis.scan_iter(f"{stack.prefix}:*:series/acme/7/3", count=10_000)
    shard = table.decode().rpartition(":")[0]
    redis.hset(table, "deleted-long-ago", redis.hget(table, "101"))
    old = {"replication_id": "another", "behind": 1, "relayed_ms": 1, "heartbeat_ms": 1}
    redis.hset(f"{shard}:meta", mapping=old)

    stack.run().wait_for_log("rebuilt Redis")

    assert redis.hkeys(table) == [b"101"]
    stack.series(status="active", successes=1)
    assert len(receiver.requests) == 1


def test_a_state_topic_from_a_newer_release_is_refused(stack):
    stack.settings["partitions"] = 1
    stack.cli("restore")
    stack.topic("state").produce(
        [("0:checkpoint", schema.Checkpoint(format=3).SerializeToString())]
    )
    assert "format 3, from a newer release" in stack.cli("restore", status=1).stderr
