"""The paged job: fan-out, bulk actions and the purge, at awkward moments."""

import secrets
import signal

from harness import events, schema, wait_for
from harness.events import entry_due_later


def count(redis, key, status):
    return int(redis.hget(key, status) or 0)


def applied(redis, key):
    return sum(schema.Position.FromString(stored).offset for stored in redis.hvals(key))


def test_a_bulk_cancel_misses_no_series_when_redis_restarts_halfway(stack, own_services):
    own_services.start("redis")
    stack.settings["redis"] = own_services.address("redis")
    redis = stack.redis()
    process = stack.run()
    stack.send(events.feed_saved(), *map(entry_due_later, range(6000)))
    counts = stack.key("counts/acme")
    wait_for(lambda: count(redis, counts, "active") == 6000, "all series")
    stack.send(events.event(action={"kind": "cancel", "filter": {}}))
    wait_for(lambda: count(redis, counts, "canceled"), "the first page")

    process.signal(signal.SIGSTOP)
    own_services.stop("redis")
    own_services.start("redis")
    process.signal(signal.SIGCONT)

    wait_for(lambda: not redis.exists(counts.replace("counts/acme", "job")), "the job's end")
    assert count(redis, counts, "canceled") == 6000


def test_a_purge_is_not_undone_by_earlier_events_of_other_partitions(stack):
    stack.settings["partitions"] = 16
    process = stack.run()
    stack.send(events.feed_saved())
    redis = stack.redis()
    jobs = stack.key("form/acme").replace("form/acme", "job")
    process.stop()
    stack.send(
        *[entry_due_later(entry, values={"1": secrets.token_hex(50_000)}) for entry in range(80)]
    )
    stack.send(events.feed_saved(), entry_due_later("last"))
    stack.send(events.event(form="", purge={}))

    stack.run("-X", "fetch.min.bytes=10000000", "-X", "fetch.wait.max.ms=200")  # a slow reader

    positions = jobs.replace(":job", ":position")
    wait_for(lambda: applied(redis, positions) == 84, "every event")
    wait_for(lambda: not redis.exists(jobs), "the purge's end")
    assert stack.json("series", "list", "--site", "acme") == []


def test_an_action_on_many_series_of_a_large_feed_takes_many_small_commits(stack):
    entries = [str(number) for number in range(300)]
    overrides = {str(number): "x" * 500 for number in range(100)}
    stack.run()
    stack.send(events.feed_saved(overrides=overrides), *map(entry_due_later, entries))

    stack.send(events.action("pause", *entries))

    changes = stack.topic("series").wait(600)
    paused = [change for change in changes if change.status == schema.STATUS_PAUSED]
    assert sorted(change.series for change in paused) == sorted(f"acme/7/3/{e}" for e in entries)
    assert len({change.time for change in paused}) > 1
