"""No run is sent while an event that Kafka has taken is unapplied.

Each test leaves a witness: a series that nothing cancels. Once it has run, the others would have.
"""

import signal

from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewPartitions

from harness import events, schema, wait_for

FORMS = [str(number) for number in range(12)]


def start_due(stack, *entries, forms=("7",)):
    """Stores series that are due, and returns the process, which has no worker."""
    consumer = stack.run(roles="consumer")
    stack.send(*(events.feed_saved(form=form) for form in forms))
    stack.send(*(events.entry_submitted(entry, form=form) for form in forms for entry in entries))
    stack.topic("series").wait(len(entries) * len(forms))
    return consumer


def wait_until_the_watermark_is_old(stack):
    meta = stack.key("form/acme").replace("form/acme", "meta")
    redis = stack.redis()
    wait_for(lambda: redis.time()[0] * 1000 > int(redis.hget(meta, "watermark_ms") or 0) + 2000)


def cancel_in_each_form(stack):
    stack.send(*(events.action("cancel", "ends") | {"form": form} for form in FORMS))


def assert_only_witnesses_ran(stack):
    stack.receiver.wait(len(FORMS))
    stack.topic("series").wait(3 * len(FORMS))
    assert {request.data["parent_entry"] for request in stack.receiver.requests} == {"witness"}


def test_what_was_sent_during_a_downtime_counts_before_the_overdue_runs(stack, receiver):
    consumer = start_due(stack, "canceled", "deleted", "edited", forms=("7", "8"))
    consumer.stop()
    stack.send(
        events.action("cancel", "canceled"),
        events.event(entry_deleted={"entry": "deleted"}),
        events.event(entry_updated={"entry": "edited", "values": {"1": "new price"}}),
        events.event(form="8", feed_switched={"feed": "3", "active": False}),
    )
    wait_until_the_watermark_is_old(stack)

    worker = stack.run(roles="worker")

    wait_for(lambda: stack.json("status")[0]["events_wait_ms"], "the wait in the status")
    assert "for events to be applied" in stack.cli("status").stdout
    assert stack.series("acme/7/3/edited")["waiting"]["reason"] == "events"
    worker.wait_for_log("until a consumer has applied")
    assert not receiver.requests
    stack.run(roles="consumer")
    stack.series("acme/7/3/edited", successes=1)
    stack.series("acme/8/3/edited", status="paused")
    assert [request.data["values"] for request in receiver.requests] == [{"1": "new price"}]


def test_a_worker_needs_no_consumer_while_no_event_waits(stack):
    start_due(stack, "101").stop()
    stack.run(roles="worker")
    stack.series(successes=1)


def test_a_new_events_topic_is_not_taken_as_applied_when_it_reaches_the_old_length(stack, receiver):
    stack.settings["partitions"] = 1
    start_due(stack, "ends", "witness").stop()
    stack.topic("events").delete()
    stack.topic("events").create(1)
    stack.send(events.action("cancel", "ends"))
    wait_until_the_watermark_is_old(stack)
    worker = stack.run(roles="worker")
    worker.wait_for_log("until a consumer has applied")
    worker.stop()
    assert not receiver.requests

    stack.send(events.feed_saved(form="8"), events.feed_saved(form="9"))
    # Another partition's position changes meanwhile, as when a consumer gets to that one first.
    position = schema.Position(revision=1).SerializeToString()
    stack.redis().hset(stack.key("form/acme").replace("form/acme", "position"), "1", position)

    worker = stack.run(roles="worker")
    wait_for(lambda: receiver.requests or "until a consumer has applied" in worker.log)
    assert not receiver.requests
    stack.run(roles="consumer")
    stack.series("acme/7/3/witness", successes=1)
    stack.series("acme/7/3/ends", status="canceled")
    assert [request.data["parent_entry"] for request in receiver.requests] == ["witness"]


def test_the_markers_of_a_producers_transactions_keep_no_run_waiting(stack):
    start_due(stack, "ends", "witness")
    producer = Producer(
        {"bootstrap.servers": stack.settings["kafka"], "transactional.id": stack.prefix}
    )
    producer.init_transactions(60)
    for entry, end in (
        ("ends", producer.commit_transaction),
        ("witness", producer.abort_transaction),
    ):
        action = schema.Action(kind=schema.ACTION_KIND_CANCEL, feed="3", entries=[entry])
        event = schema.Event(id=entry, site="acme", form="7", action=action)
        producer.begin_transaction()
        producer.produce(f"{stack.prefix}.events", event.SerializeToString(), "acme/7")
        producer.flush(60)
        end(60)

    start_worker_two_seconds_later(stack)

    stack.series("acme/7/3/witness", successes=1)
    stack.series("acme/7/3/ends", status="canceled", successes=0)


def start_worker_two_seconds_later(stack):
    """The promise covers the events that are two seconds old, so the runs start then."""
    redis = stack.redis()
    sent_s = redis.time()[0]
    wait_for(lambda: redis.time()[0] > sent_s + 2, "two seconds")
    stack.run(roles="worker")


def test_runs_wait_for_the_partitions_of_a_consumer_that_died(stack):
    stack.settings["partitions"] = 4
    start_due(stack, "ends", "witness", forms=FORMS)
    second = stack.run(roles="consumer")
    admin = AdminClient({"bootstrap.servers": stack.settings["kafka"]})

    def both_have_partitions():
        group = admin.describe_consumer_groups([stack.prefix])[stack.prefix].result()
        return [len(member.assignment.topic_partitions) for member in group.members] == [2, 2]

    wait_for(both_have_partitions, "two members")
    second.signal(signal.SIGKILL)
    second.wait()
    cancel_in_each_form(stack)

    start_worker_two_seconds_later(stack)

    assert_only_witnesses_ran(stack)


def test_runs_wait_for_partitions_that_were_just_added(stack):
    start_due(stack, "ends", "witness", forms=FORMS)
    admin = AdminClient({"bootstrap.servers": stack.settings["kafka"]})
    topic = f"{stack.prefix}.events"
    admin.create_partitions([NewPartitions(topic, 8)])[topic].result()
    wait_for(lambda: len(admin.list_topics(topic).topics[topic].partitions) == 8, "8 partitions")
    cancel_in_each_form(stack)

    start_worker_two_seconds_later(stack)

    assert_only_witnesses_ran(stack)


def test_runs_wait_for_the_events_that_a_full_redis_could_not_take(stack, own_services):
    own_services.start("redis")
    stack.settings["redis"] = own_services.address("redis")
    start_due(stack, "ends", "witness", forms=FORMS)
    stack.redis().config_set("maxmemory", 1)
    cancel_in_each_form(stack)
    start_worker_two_seconds_later(stack)
    stack.processes[-1].wait_for_log("worker is waiting.*maxmemory")

    stack.redis().config_set("maxmemory", 0)

    assert_only_witnesses_ran(stack)


def test_a_bulk_action_counts_from_when_it_is_accepted_and_no_cancel_waits_behind_it(
    stack, receiver
):
    start_due(stack, "named", "bulk")
    stack.send(events.feed_saved(site="other"), events.entry_submitted(site="other"))
    redis, meta = stack.redis(), stack.key("form/acme").replace("form/acme", "meta")
    # A process with newer tz data would do the jobs, so this one leaves them alone.
    newer = {"tz_newest": 2**31, "tz_seen_ms": redis.time()[0] * 1000 + 60_000}
    redis.hset(meta, mapping=newer)
    stack.send(events.action("pause", filter={}), events.action("cancel", "named"))
    stack.series("acme/7/3/named", status="canceled")

    stack.run(roles="worker")

    stack.series("other/7/3/101", successes=1)
    stack.series("acme/7/3/bulk", status="active")
    redis.hdel(meta, *newer)
    stack.series("acme/7/3/bulk", status="paused")
    assert [request.data["site"] for request in receiver.requests] == ["other"]


def test_a_cancel_does_not_overtake_a_start(site):
    site.start_series("101")
    site.send(
        events.action("cancel", filter={}), events.action("start"), events.action("cancel", "101")
    )
    kinds = [change.action for change in site.published("series", 4)[1:]]
    assert kinds == [schema.ACTION_KIND_CANCEL, schema.ACTION_KIND_START, schema.ACTION_KIND_CANCEL]
