"""What the sweep repairs and forgets."""

import json

from harness import Answer, events, schema, wait_for
from harness.tenant import Tenant

SETTINGS = {"keep_ended": "4s"}


def sweep(site):
    """Makes the sweep of the site's shard overdue, and waits until it is done."""
    shard = site.key("form").rpartition(":")[0]
    site.redis.hset(f"{shard}:meta", "sweep_ms", 1)
    wait_for(lambda: site.redis.hget(f"{shard}:meta", "sweep_ms") != b"1", "the sweep's start")
    wait_for(lambda: not site.redis.exists(f"{shard}:job"), "the sweep's end")


def start(site, *entries):
    """By action, since a submission that is older than `keep_ended` starts nothing."""
    site.send(
        events.feed_saved(), *(events.action("start", e, values={"1": "Ada"}) for e in entries)
    )


def test_a_series_that_is_neither_due_nor_claimed_is_put_back(site):
    start(site, "101")
    due = site.key("due")
    target_ms = site.redis.zscore(due, "7/3/101")
    site.redis.zrem(due, "7/3/101")
    sweep(site)
    assert site.redis.zscore(due, "7/3/101") == target_ms == site.target().timestamp() * 1000


def test_ended_series_expire_with_their_values_and_history(site):
    start(site, "ended", "paused", "deleted")
    site.send(
        events.action("cancel", "ended"),
        events.action("pause", "paused"),
        events.event(entry_deleted={"entry": "deleted"}),
    )
    parents = f"{site.key('form').rpartition(':')[0]}:parent/{site.name}/7"

    def remembered():
        stored = site.redis.hgetall(parents).items()
        parsed = {entry: schema.Parent.FromString(record) for entry, record in stored}
        return [entry for entry, one in parsed.items() if one.packed_values or one.deleted_ms]

    wait_for(lambda: sweep(site) or remembered() == [b"paused"], "the expiry")
    assert site.statuses() == {"3/paused": "paused"}
    site.redis.delete(site.key("verdict"))  # these name it too, and last a week
    wait_for(lambda: b"7/3/ended" not in site.stored(), "its last key to go")
    assert "has had a series" in site.act("start", "ended", values={"1": "Ada"}, only_new=True)
    site.send(events.entry_submitted("ended", time=events.now()))
    assert site.statuses() == {"3/paused": "paused"}
    assert not site.act("start", "ended", values={"1": "Ada"})


def test_the_verdict_of_a_site_that_does_not_exist_expires(site):
    site.send(events.event(feed_deleted={"feed": "3"}))
    verdicts = site.key("verdict")
    shard = verdicts.rpartition(":")[0]
    names = [f"{site.name}/{event.decode()}" for event in site.redis.hkeys(verdicts)]
    assert site.redis.zadd(f"{shard}:verdicts", dict.fromkeys(names, 1), xx=True, ch=True) == 2

    site.redis.hset(f"{shard}:meta", "sweep_ms", 1)

    wait_for(lambda: not site.redis.exists(verdicts), "the expiry")
    assert site.redis.zmscore(f"{shard}:verdicts", names) == [None, None]


def test_the_first_sweep_is_at_the_chosen_time_of_day(stack):
    stack.spawn("run", variables={"TZ": "UTC"}, sweep_at="3:45", sweep_interval="1d")
    redis = stack.redis()
    due_ms = wait_for(lambda: redis.hget(f"{stack.prefix}:{{0}}:meta", "sweep_ms"), "the plan")
    assert int(due_ms) % 86_400_000 == (3 * 60 + 45) * 60_000


def test_children_stay_known_once_their_marks_share_a_record(shift_redis, stack):
    stack.settings["redis"], shift = shift_redis
    process = stack.run()
    site, made = Tenant(stack, "acme"), events.now()
    site.rule = lambda request: Answer(body={"entry_id": "90" + request.data["parent_entry"]})
    parents = [*map(str, range(10, 22)), "x"]
    site.send(events.feed_saved(schedule={"max_successes": 1}))
    site.send(*(events.entry_submitted(entry, {"1": "Ada"}) for entry in parents))
    stack.topic("attempts").wait(len(parents))
    shard = site.key("form").rpartition(":")[0]
    own, shared = f"{shard}:parent/acme/7", f"{shard}:children/acme/7"

    def marks():
        return {name.decode() for name in site.redis.hkeys(own)} - {*parents}

    sweep(site)
    assert marks() == {"90" + entry for entry in parents}
    shift(3 * 24)
    wait_for(lambda: sweep(site) or marks() == {"90x"}, "the marks to be moved")
    assert sorted(site.redis.hkeys(shared)) == [b"9010", b"9020"]
    lines = map(json.loads, stack.cli("export", "--site", "acme").stdout.splitlines())
    assert sorted(len(line["children"]["marks"]) for line in lines if "children" in line) == [2, 10]
    wait_for(lambda: not site.redis.xlen(f"{shard}:outbox"), "an empty outbox")
    site.redis.flushall()
    process.wait_for_log("rebuilt Redis")

    for entry, name in ("9011", "Ada"), ("9012", "Grace"), ("9022", "Ada"):
        site.send(events.entry_submitted(entry, {"1": name}, time=made))
    site.series("9022")
    assert [rejection.entry for rejection in site.published("rejected")] == ["9012"]
    assert "is a child" in site.act("start", "9021", values={"1": "Ada"})
    assert not site.act("start", "9012", values={"1": "Grace"})
    assert {"3/9011", "3/9021"}.isdisjoint(site.statuses())

    # Only a child whose own event has come is remembered for more than a week.
    shift(8 * 24)
    wait_for(lambda: sweep(site) or site.redis.hkeys(shared) == [b"9010"], "the expiry")
    kept = schema.Children.FromString(site.redis.hget(shared, "9010")).marks
    assert [mark.digit for mark in kept] == [1]
    site.send(events.event(form_deleted={}))
    wait_for(lambda: not site.redis.exists(shared), "the marks to go with their form")
    stack.receiver.badly_signed.clear()  # the new series' requests are signed with a time ahead
