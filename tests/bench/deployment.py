"""Rondo on a rig: feeding it, running its roles, and checking what it did."""

import os
import secrets
import subprocess
import time
from collections.abc import Iterable
from contextlib import closing
from itertools import chain
from typing import IO, Any

from confluent_kafka import TopicPartition, admin

from bench.load import STEADY_GAP_MS, Load, steady_start_ms
from bench.rig import Arrival, Bench, Failure, Rig, expect
from harness import schema
from harness.paths import BINARY
from harness.stack import shard_keys
from harness.topics import Topic, admin_client, delete_topics

LATEST = admin.OffsetSpec.latest()  # type: ignore[attr-defined, no-untyped-call]
# One call for all shards, so that watching costs the measured processes next to nothing.
SUM_OVER_SHARDS = """
local sum = 0
for _, key in ipairs(KEYS) do sum = sum + (redis.call(ARGV[1], key, unpack(ARGV, 2)) or 0) end
return sum
"""


class Deployment(Rig):
    def __init__(self, bench: Bench, **settings: object) -> None:
        super().__init__(bench)
        self.prefix = f"b{secrets.token_hex(2)}"
        self.kafka = bench.kafka.address("kafka")
        self.settings = settings

    def start(self, receiver: str | None = "instant") -> None:
        """Without a receiver, children go to the submissions topic."""
        self.callback(delete_topics, self.kafka, self.prefix)
        super().start()
        self._admin = admin_client(self.kafka)
        self.settings |= {"kafka": self.kafka, "redis": self.redis_url, "prefix": self.prefix}
        self.settings["secret_key"] = self.secret.removeprefix("whsec_")
        # Lets old entries start series that are already due.
        self.settings["missed_grace"] = "80d"
        if receiver:
            self.settings |= {"webhook": self.url(receiver), "webhook_secret": self.secret}

    def environment(self) -> dict[str, str]:
        """The caller's own RONDO_* variables reach Rondo too, to try out a setting."""
        ours = {f"RONDO_{name.upper()}": str(value) for name, value in self.settings.items()}
        theirs = {k: v for k, v in os.environ.items() if not k.startswith("RONDO_WEBHOOK")}
        return theirs | ours

    def run(self, roles: str) -> subprocess.Popen[bytes]:
        return self.spawn("rondo", [BINARY, "run", "--roles", roles], env=self.environment())

    def cli(self, *arguments: object, stdin: str = "", to: IO[bytes] | None = None) -> str:
        done = subprocess.run(
            [BINARY, *map(str, arguments)],
            input=stdin,
            text=True,
            stdout=to or subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=self.environment(),
        )
        if done.returncode:
            raise Failure(f"rondo {arguments}: {done.stderr[-1500:]}")
        return done.stdout

    def set_site(self, site: str, receiver: str) -> None:
        trust = ["--ca-file", self.certificate] if receiver == "tls" else []
        destination = ["--webhook", self.url(receiver), "--secret-file", "-", *trust]
        self.cli("site", "set", site, *destination, stdin=self.secret)

    def send(self, lines: Iterable[str]) -> float:
        """Returns the seconds that `rondo send` took."""
        path = self.folder / "events.jsonl"
        with path.open("w") as file:
            file.writelines(lines)
        started = time.monotonic()
        self.cli("send", path)
        took = time.monotonic() - started
        path.unlink()
        return took

    def _sum(self, verb: str, name: str, *arguments: str) -> int:
        keys = shard_keys(self.prefix, name)
        return int(self.redis.eval(SUM_OVER_SHARDS, len(keys), *keys, verb, *arguments))

    def series(self, status: str = "active") -> int:
        return self._sum("HGET", "counts", status)

    def claimed(self, load: Load) -> int:
        return sum(map(self.redis.zcard, self.redis.keys(f"*:claimed/{load.name}*")))

    def wait_for_outbox(self) -> None:
        self.wait("an empty outbox", lambda: -self._sum("XLEN", "outbox"), 0)

    def wait_for_jobs(self) -> None:
        self.wait("the end of the jobs", lambda: -self._sum("HLEN", "job"), 0)

    def state_bytes(self) -> int:
        """Of the keys and values on the state topic, before compression."""
        with closing(Topic(self.kafka, f"{self.prefix}.state")) as reader:
            records = reader.all_records()
            return sum(len(one.key() or b"") + len(one.value() or b"") for one in records)

    def wait_for_worker(self) -> None:
        self.wait("a worker", lambda: self._sum("HLEN", "workers"))

    def create(self, *loads: Load, processes: int = 1) -> None:
        """Puts all events in Kafka, and only then has a consumer store them."""
        count = sum(load.count for load in loads)
        events = chain.from_iterable(chain(load.feeds(), load.entries()) for load in loads)
        self.figures["send_rate"] = count / self.send(events)
        empty = self.redis_bytes()
        started = time.monotonic()

        def stored() -> int:
            nonlocal started
            asked, found = time.monotonic(), self.series()
            started = started if found else asked
            return found

        with self.metered("create", count):
            consumers = [self.run("consumer") for _ in range(processes)]
            self.wait("series", stored, count)
            self.figures["create_rate"] = count / (time.monotonic() - started)
            self.wait_for_outbox()
        # A clean stop, or the next consumer would wait for this one's partitions.
        for consumer in consumers:
            consumer.terminate()
            expect("the consumer's status", consumer.wait(), 0)
            self.end(consumer)
        expect("series", self.series(), count)
        self.figures["bytes"] = (self.redis_bytes() - empty) / count

    def wait_for_records(self, topic: str, count: int) -> None:
        name = f"{self.prefix}.{topic}"
        partitions = self._admin.list_topics(name).topics[name].partitions
        ends = {TopicPartition(name, number): LATEST for number in partitions}

        def written() -> int:
            return sum(end.result().offset for end in self._admin.list_offsets(ends).values())

        self.wait(f"records on {topic}", written, count, 0.1)

    def read(self, topic: str) -> list[tuple[float, Any]]:
        """Every message, with the time at which the broker took it."""
        with closing(Topic(self.kafka, f"{self.prefix}.{topic}")) as reader:
            messages = reader.all()
            times = (record.timestamp()[1] / 1000 for record in reader.records())
            return list(zip(times, messages, strict=False))

    def check_attempts(self, attempts: list[tuple[float, Any]], arrivals: list[Arrival]) -> float:
        """Insists on one success for each request, and returns when Kafka had the last."""
        expect("attempts, one for each request", len(attempts), len(arrivals))
        succeeded = schema.OUTCOME_SUCCESS
        expect("attempts without success", sum(a.outcome != succeeded for _, a in attempts), 0)
        expect("series attempted", len({a.series for _, a in attempts}), len(arrivals))
        expect("series left due", sum(a.next_target_ms <= a.started_ms for _, a in attempts), 0)
        unrecorded = {name for _, name in arrivals} - {a.occurrence for _, a in attempts}
        expect("requests without an attempt", len(unrecorded), 0)
        return max(moment for moment, _ in attempts)

    def spread(self, load: Load) -> int:
        """Has the series come due at a steady rate, and returns the first target."""
        first_ms = steady_start_ms(load.count)
        self.send(load.moves(first_ms))
        last_ms = first_ms + load.count * STEADY_GAP_MS
        due = [key for site in load.site_names() for key in shard_keys(self.prefix, f"due/{site}")]

        def moved() -> int:
            expect("moved before the first target", time.time() * 1000 < first_ms, True)
            with self.redis.pipeline(transaction=False) as pipeline:
                for key in due:
                    pipeline.zcount(key, first_ms, last_ms)
                return int(sum(pipeline.execute()))

        self.wait("moves", moved, load.count, 0.1)
        return first_ms

    def record_steady(self, attempts: list[tuple[float, Any]], arrivals: list[Arrival]) -> None:
        self.record_lateness(arrivals, {a.occurrence: a.target_ms for _, a in attempts})
        expect("a request was early", self.figures["late_ms_least"] < 0, False)
