"""The paged job: fan-out, bulk actions and the purge, at awkward moments."""

import signal

from harness import events, wait_for


def later(entry, **where):
    return events.entry_submitted(str(entry), time=events.due_in(3600), **where)


def shard_key(redis, stack, name):
    keys = [f"{stack.prefix}:{{{shard}}}:{name}" for shard in range(16)]
    return wait_for(lambda: next(filter(redis.exists, keys), None), name)


def count(redis, key, status):
    return int(redis.hget(key, status) or 0)


def test_a_bulk_cancel_misses_no_series_when_redis_restarts_halfway(stack, own_services):
    own_services.start("redis")
    stack.settings["redis"] = own_services.address("redis")
    redis = stack.redis()
    process = stack.run()
    stack.send(events.feed_saved(), *map(later, range(6000)))
    counts = shard_key(redis, stack, "counts/acme")
    wait_for(lambda: count(redis, counts, "active") == 6000, "all series")
    stack.send(events.event(action={"kind": "cancel", "filter": {}}))
    wait_for(lambda: count(redis, counts, "canceled"), "the first page")

    process.signal(signal.SIGSTOP)
    own_services.stop("redis")
    own_services.start("redis")
    process.signal(signal.SIGCONT)

    wait_for(lambda: not redis.exists(counts.replace("counts/acme", "job")), "the job's end")
    assert count(redis, counts, "canceled") == 6000
