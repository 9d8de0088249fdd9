"""What release 0.1.0 stored opens whole. format_1/README.md says what that is."""

import json
import urllib.request
from base64 import b64decode
from pathlib import Path

import pytest
from confluent_kafka.cimpl import NewTopic

from harness import schema, wait_for
from harness.stack import shard_keys
from harness.topics import admin_client, producer

FOLDER = Path(__file__).parent / "format_1"
FACTS = json.loads((FOLDER / "facts.json").read_text())


def lines(name):
    return [json.loads(line) for line in (FOLDER / f"{name}.jsonl").read_text().splitlines()]


def fill_kafka(stack):
    stack.settings["secret_key"] = FACTS["secret_key"]
    admin = admin_client(stack.settings["kafka"])
    topics = [
        NewTopic(f"{stack.prefix}.events", 2),
        NewTopic(f"{stack.prefix}.state", 2, config={"cleanup.policy": "compact"}),
    ]
    for creation in admin.create_topics(topics).values():
        creation.result()
    writer = producer(stack.settings["kafka"])
    for line in lines("kafka"):
        value = line["value"] and b64decode(line["value"])
        writer.produce(f"{stack.prefix}.{line['topic']}", value, line["key"], line["partition"])
    assert writer.flush(30) == 0


def fill_redis(stack):
    """As if the old release had been stopped on this very server."""
    redis = stack.redis()
    for line in lines("redis"):
        key = f"{stack.prefix}:{line['key']}"
        if "hash" in line:
            redis.hset(key, mapping={name: b64decode(one) for name, one in line["hash"].items()})
        elif "list" in line:
            redis.rpush(key, *map(b64decode, line["list"]))
        elif "set" in line:
            redis.sadd(key, *line["set"])
        else:
            redis.zadd(key, line["zset"])
        if key.endswith(":meta"):
            redis.hset(key, "replication_id", redis.info()["master_replid"])


def within(old, new):
    """`new`, without the members that have been added since `old`."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {name: within(old[name], new[name]) for name in old if name in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [within(*pair) for pair in zip(old, new, strict=True)]
    return new


def assert_whole(stack, has_history):
    for entry in "12":
        stack.series(f"acme/10/3/{entry}", status="canceled")
    for line in lines("series"):
        old = line["show"]
        name = old["series"]
        if name.startswith("acme/10/"):
            continue
        new = stack.series(name)
        for member in ("status", "cause", "target", "successes", "label", "issue", "feed"):
            assert within(old.get(member), new.get(member)) == old.get(member), (name, member)
        assert new["due"] == old["due"] or name == "globex/7/3/failed"
        assert [run["occurrence"] for run in new["failures"]["occurrences"]] == [
            run["occurrence"] for run in old["failures"]["occurrences"]
        ]
        if has_history:
            entries = stack.json("series", "history", name)
            assert within(line["history"][1:], entries[1:]) == line["history"][1:]

    redis = stack.redis()
    unsent = {one["series"] for one in stack.json("series", "list", "--unsent")}
    assert unsent == {"acme/7/3/stopped", "acme/9/3/refused", "globex/7/3/failed"}
    assert not list(redis.scan_iter(f"{stack.prefix}:*:history/*", count=10_000))
    mark = schema.Parent.FromString(redis.hget(stack.key("parent/acme/7"), "9001"))
    assert mark.HasField("child")
    # Five feeds of acme's, of which two are alike, and one copy for two snapshots; globex's one.
    sharers = [n for key in shard_keys(stack.prefix, "sharers") for n in redis.hvals(key)]
    assert sorted(int(count) - 1 for count in sharers) == [1, 1, 1, 2, 4, 6]


def assert_runs_as_before(stack, receiver):
    stack.cli("site", "release", "acme")
    for name, old in FACTS["next_runs"].items():
        stack.cli("series", "run", name)
        [request] = [one for one in receiver.requests if one.data["series"] == name]
        assert (request.id, request.data["values"]) == (old["id"], old["values"])


def test_redis_is_migrated_and_the_state_topic_with_it(stack, receiver):
    fill_kafka(stack)
    fill_redis(stack)
    process = stack.run()
    assert_whole(stack, has_history=True)
    assert "rebuilt Redis" not in process.log
    assert_runs_as_before(stack, receiver)

    headers = {"Authorization": f"Bearer {FACTS['token']}"}
    with urllib.request.urlopen(
        urllib.request.Request(f"{process.url}/v1/series/acme/7/3/new", headers=headers)
    ) as answer:
        assert json.load(answer)["status"] == "active"

    # The receiver checks the signature, and so the sealed secret.
    stack.cli("site", "hold", "acme")
    receiver.secret = FACTS["globex_secret"]
    stack.cli("site", "set", "globex", "--webhook", receiver.url, "--keep-secret")
    stack.cli("site", "release", "globex")
    stack.series("globex/7/3/failed", successes=1)
    attempt = stack.json("series", "history", "globex/7/3/failed")[-1]["attempt"]
    assert attempt["trigger"] == "auto_retry"

    process.stop()

    def topic_is_migrated():
        last = {
            r.key(): r.value() for r in stack.topic("state").records() if b":series/" in r.key()
        }
        series = [schema.Series.FromString(value) for value in last.values()]
        return len(series) == len(lines("series")) and all(
            one.shared and not one.HasField("feed") and not one.history for one in series
        )

    wait_for(topic_is_migrated, "the migrated series on the state topic")


def test_the_state_topic_alone_is_migrated(stack, receiver):
    fill_kafka(stack)
    stack.run()
    assert_whole(stack, has_history=False)
    assert_runs_as_before(stack, receiver)


@pytest.mark.parametrize("has_redis", [True, False])
def test_a_migration_that_was_killed_halfway_is_finished_by_the_next(stack, has_redis):
    fill_kafka(stack)
    if has_redis:
        fill_redis(stack)
    redis = stack.redis()
    [shard] = {line["key"].split(":")[0] for line in lines("redis") if "/acme" in line["key"]}
    start = f"{stack.prefix}:{shard}"
    # A key of the wrong type stops the migration when it comes to that series.
    obstacle = f"{start}:history/acme/8/4/edited"
    assert redis.set(obstacle, "", nx=True)
    process = stack.run()
    wait_for(lambda: redis.exists(f"{start}:shared"), "a part of the migration")
    process.wait_for_log("WRONGTYPE")
    process.kill()

    assert not schema.Series.FromString(redis.hget(f"{start}:series/acme/8/4", "edited")).shared
    # The old release stops at a higher format, and works only under the server's plain id.
    assert redis.hget(f"{start}:meta", "format") == (b"2" if has_redis else None)
    redis.delete(obstacle)
    for meta in shard_keys(stack.prefix, "meta"):
        redis.hdel(meta, "recovery_until_ms")  # saves the wait for the dead process's lease
    stack.run()
    assert_whole(stack, has_history=has_redis)
    assert redis.hget(f"{start}:meta", "replication_id").decode() != redis.info()["master_replid"]
