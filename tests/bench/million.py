"""Measurements that share one store: a site with a million series, all due and held back."""

import statistics
import time
from collections.abc import Callable
from itertools import islice
from typing import Any

from admin.client import Client
from bench.deployment import Deployment
from bench.load import FIRST_ENTRY, NOT_DUE, Load
from bench.rig import Bench, expect
from harness import free_port
from harness.process import peak_mib

SERIES = f"big0/7/3/{FIRST_ENTRY}"
BATCH = 1000
# What the console's pages ask for.
CALLS = [
    "overview",
    "activity",
    "lag",
    "rejections",
    "sites",
    "feeds",
    "issues",
    "series",
    "series?site=big0&form=8&feed=3",
    "series?status=paused",
    "series?search=no-such-label",
    f"series?parent={FIRST_ENTRY}",
    f"series/{SERIES}",
    f"series/{SERIES}/history",
]


def median_ms(call: Callable[..., object], *arguments: str) -> float:
    times = []
    for _ in range(9):
        started = time.monotonic()
        call(*arguments)
        times.append((time.monotonic() - started) * 1000)
    return statistics.median(times)


class Store(Deployment):
    def build(self) -> None:
        scaled = self.bench.scaled
        self.feed = Load(scaled(100_000), sites=1, name="big", form="8")
        self.big = [Load(scaled(900_000), sites=1, name="big"), self.feed]
        self.punctual = Load(scaled(4000), sites=1, name="punctual", age=NOT_DUE)
        self.start()
        self.create(*self.big, self.punctual, Load(scaled(1000), sites=1, name="hung"))
        self.cli("site", "set", "big0", "--concurrency", 128)
        self.set_site("punctual0", "timed")
        self.set_site("hung0", "hang")
        for site in ("big0", "hung0"):
            self.cli("site", "hold", site)
        self.settings["listen"] = f"127.0.0.1:{free_port()}"
        self.client = Client(str(self.settings["listen"]), self.cli("token", "create").strip())
        self.run("consumer,admin")
        self.worker = self.run("worker")
        self.wait_for_worker()
        self.wait("the API", self._answers)

    def _answers(self) -> bool:
        return self.client.status_of("/v1/overview") == 200 and self.call("overview")["healthy"]

    def call(self, path: str, body: bytes | None = None) -> Any:
        return self.client.call("POST" if body else "GET", f"/v1/{path}", body).json()

    def reads(self) -> None:
        self.figures["show_ms"] = median_ms(self.cli, "series", "show", SERIES)
        self.figures["list_ms"] = median_ms(self.cli, "series", "list")
        calls = {f"GET {path} ms": median_ms(self.call, path) for path in CALLS}
        self.figures |= calls | {"api_ms": max(calls.values())}

    def burst(self) -> None:
        count = sum(load.count for load in self.big)
        self.cli("site", "release", "hung0")
        first_ms = self.spread(self.punctual)
        time.sleep(max(first_ms / 1000 - time.time(), 0))
        with self.metered("drain", count):
            self.cli("site", "release", "big0")
            timed = self.timed_arrivals(self.punctual.count)
            self.wait_for_requests(count)
            self.wait_for_records("attempts", count + len(timed))
            self.wait_for_outbox()
        self.figures["worker_mib"] = peak_mib(self.worker.pid)
        self.cli("site", "hold", "hung0")

        attempts, arrivals = self.read("attempts"), self.arrivals()
        big, punctual = ([a for a in attempts if a[1].site == s] for s in ("big0", "punctual0"))
        ended = self.check_attempts(big, arrivals)
        self.record_drain(arrivals, count, ended)
        self.check_attempts(punctual, timed)
        targets_ms = {attempt.occurrence: attempt.target_ms for _, attempt in punctual}
        self.record_steady(punctual, [a for a in timed if targets_ms[a[1]] <= ended * 1000])

    def pause(self) -> None:
        self.redis.config_set("slowlog-log-slower-than", 1000, "slowlog-max-len", 100_000)
        self.redis.slowlog_reset()
        started = time.monotonic()
        self.cli("series", "pause", "--site", "big0", "--form", "8", "--feed", "3")
        self.wait("paused series", lambda: self.series("paused"), self.feed.count)
        self.figures["pause_s"] = time.monotonic() - started
        slow_us = [entry["duration"] for entry in self.redis.slowlog_get(-1)]
        self.figures["script_ms"] = max(slow_us, default=1000) / 1000
        expect("paused series", self.series("paused"), self.feed.count)

    def rebuild(self) -> None:
        self.wait_for_outbox()
        before = self.call("overview")["counts"]
        count = self.series() + self.series("paused")
        self.redis.flushall(asynchronous=True)
        with self.metered("rebuild", count):
            started = time.monotonic()
            self.wait("series", lambda: self.series() + self.series("paused"), count, 0.1)
            self.wait("every shard", self._answers, step_s=0.1)
            self.figures["rebuild_s"] = time.monotonic() - started
        expect("series after the rebuild", self.call("overview")["counts"], before)

    def post(self) -> None:
        """One client, with the consumer storing the series meanwhile."""
        load = Load(self.bench.scaled(100_000), name="posted", age=NOT_DUE)
        before = self.series()
        self.call("events", "".join(load.feeds()).encode())
        entries = load.entries()
        bodies = list(iter(lambda: "".join(islice(entries, BATCH)).encode(), b""))
        started = time.monotonic()
        accepted = sum(self.call("events", body)["accepted"] for body in bodies)
        self.figures["post_rate"] = load.count / (time.monotonic() - started)
        expect("events accepted", accepted, load.count)
        self.wait("series", self.series, before + load.count)


_stores: list[Store] = []


def measure(bench: Bench, step: Callable[[Store], None]) -> dict[str, object]:
    """The first step of a round builds the store."""
    if not _stores:
        _stores.append(bench.kept.enter_context(Store(bench)))
        bench.kept.callback(_stores.clear)
        _stores[0].build()
    store = _stores[0]
    store.figures = {}
    step(store)
    return store.figures
