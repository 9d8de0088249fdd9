"""`rondo tail`, over records that another client wrote; and the topics that `run` creates."""

import time
from datetime import UTC, datetime

from confluent_kafka import Producer
from confluent_kafka.admin import ConfigResource

from harness import schema, wait_for
from harness.topics import admin_client
from harness.wait import PATIENCE_S

NOON_MS = 1_803_902_400_000


def attempt(series, started_ms=NOON_MS, **fields):
    return series, schema.Attempt(
        series=series, started_ms=started_ms, **fields
    ).SerializeToString()


def test_exit_prints_every_record_once_and_ends(stack):
    names = [f"{site}/7/3/{n}" for site in ("acme", "acme2") for n in range(500)]
    stack.topic("attempts").create(3).produce(map(attempt, names))

    assert sorted(a["series"] for a in stack.json("tail", "attempts", "--exit")) == sorted(names)
    assert len(stack.json("tail", "attempts", "--from-start", "--exit", "--site", "acme")) == 500


def test_lines_for_people_are_safe_and_pass_over_junk(stack):
    failure = attempt("a/\x1b[2J", outcome="OUTCOME_FAILURE", reason="http_422", lateness_ms=61_000)
    stack.topic("attempts").create(3).produce([("a/\x1b[2J", b"\xff\xff"), failure])

    result = stack.cli("tail", "attempts", "--exit")
    assert result.stdout.split()[:3] == ["2027-03-01T12:00:00Z", "failure", r"a/\x1b[2J"]
    assert "http_422, 1 minute 1 second late" in result.stdout
    assert "passing over" in result.stderr


def test_following_shows_only_what_comes_afterwards(stack):
    topic = stack.topic("attempts").create(3)
    topic.produce([attempt("acme/7/3/old")])
    tail = stack.spawn("tail", "attempts", verbose=True)
    tail.wait_for_log("reading 3 partitions")

    topic.produce([attempt("acme/7/3/new")])
    tail.wait_for_log("acme/7/3/new")
    assert "acme/7/3/old" not in tail.log


def test_since_and_until_go_by_the_time_that_a_line_shows(stack):
    now_s = int(time.time())
    records = [attempt(f"acme/7/3/{hours}", (now_s - hours * 3600) * 1000) for hours in range(6)]
    topic = stack.topic("attempts").create(3)
    topic.produce(records)

    def hours(*options):
        return sorted(int(a["series"][-1]) for a in stack.json("tail", "attempts", *options))

    four, two = (datetime.fromtimestamp(now_s - hours * 3600, UTC) for hours in (4, 2))
    assert hours("--since", "90m", "--exit") == [0, 1]
    assert hours("--since", four.isoformat(), "--until", f"{two:%F %T}") == [3, 4]
    assert hours("--since", "2399-01-01", "--exit") == []
    assert "before" in stack.cli("tail", "attempts", "--since=1h", "--until=2h", status=2).stderr
    assert "--until" in stack.cli("tail", "attempts", "--until=soon", status=2).stderr

    following = stack.spawn("tail", "attempts", "--since", "30m")
    following.wait_for_log("acme/7/3/0")
    topic.produce([attempt("acme/7/3/new", now_s * 1000)])
    following.wait_for_log("acme/7/3/new")


def test_the_end_is_found_behind_transaction_markers(stack):
    topic = stack.topic("attempts").create(3)
    producer = Producer(
        {"bootstrap.servers": stack.settings["kafka"], "transactional.id": stack.prefix}
    )
    producer.init_transactions(PATIENCE_S)
    for name, end in ("kept", producer.commit_transaction), ("undone", producer.abort_transaction):
        producer.begin_transaction()
        producer.produce(topic.name, attempt(name)[1], partition=0)
        producer.flush(PATIENCE_S)
        end(PATIENCE_S)

    assert [a["series"] for a in stack.json("tail", "attempts", "--exit")] == ["kept"]


def test_a_missing_topic_is_named(stack):
    result = stack.cli("tail", "rejected", "--exit", status=1)
    assert f"{stack.prefix}.rejected does not exist" in result.stderr


def test_run_creates_a_state_topic_that_forgets_erased_values(stack):
    stack.run(partitions=17).wait_for_log(r"(?s)(created the topic.*){6}")
    wait_for(lambda: stack.cli("tail", "rejected", "--exit", status=None).status == 0, "the topics")

    admin = admin_client(stack.settings["kafka"])
    state = ConfigResource("topic", f"{stack.prefix}.state")
    config = {k: v.value for k, v in admin.describe_configs([state])[state].result().items()}
    assert config["cleanup.policy"] == "compact"
    assert config["max.compaction.lag.ms"] == config["segment.ms"] == "86400000"
    topics = admin.list_topics(timeout=PATIENCE_S).topics
    assert len(topics[state.name].partitions) == 16
    assert len(topics[f"{stack.prefix}.events"].partitions) == 17


def test_run_refuses_a_state_topic_that_is_not_compacted(stack):
    stack.topic("state").create(3).produce([])
    assert "--add-config cleanup.policy=compact" in stack.cli("run", status=1).stderr
