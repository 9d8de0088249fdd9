"""Rondo's measurements, each on a deployment of its own."""

import json
import time
from dataclasses import replace

from bench.deployment import Deployment
from bench.load import NOT_DUE, Load
from bench.rig import Bench, cpu_s, expect
from harness import schema

HISTORY = 30
IDLE_WINDOW_S = 10


def drain(rondo: Deployment, count: int, processes: int = 1) -> None:
    to_topic = "webhook" not in rondo.settings
    with rondo.metered("drain", count):
        for _ in range(processes):
            rondo.run("worker")
        if not to_topic:
            rondo.wait_for_requests(count)
        rondo.wait_for_records("attempts", count)
        rondo.wait_for_outbox()
    if to_topic:
        arrivals = [(moment, child.occurrence) for moment, child in rondo.read("submissions")]
    else:
        arrivals = rondo.arrivals()
    rondo.record_drain(arrivals, count, rondo.check_attempts(rondo.read("attempts"), arrivals))
    expect("series rescheduled", rondo.series(), rondo.figures["create_count"])


def burst(
    bench: Bench,
    load: Load,
    receiver: str | None = "instant",
    processes: int = 1,
    idle: int = 0,
    **settings: object,
) -> dict[str, object]:
    """`idle` more series are stored beside those that are due."""
    load = replace(load, count=bench.scaled(load.count))
    others = [replace(load, count=bench.scaled(idle), form="8", age=NOT_DUE)] if idle else []
    with Deployment(bench, **settings) as rondo:
        rondo.start(receiver)
        rondo.create(load, *others, processes=processes)
        # Only a site's own destination can trust a private certificate.
        for site in load.site_names() if receiver == "tls" else []:
            rondo.set_site(site, "tls")
        drain(rondo, load.count, processes)
        rondo.figures["drain_us"] = sum(rondo.figures[f"drain_us_{p}"] for p in ("rondo", "redis"))
        return rondo.figures


def steady(bench: Bench, count: int) -> dict[str, object]:
    load = Load(bench.scaled(count), age=NOT_DUE)
    with Deployment(bench) as rondo:
        rondo.start("timed")
        rondo.redis.config_set("hz", 500)
        rondo.create(load)
        rondo.run("consumer,worker")
        rondo.wait_for_worker()
        rondo.spread(load)
        arrivals = rondo.timed_arrivals(load.count)
        rondo.wait_for_records("attempts", load.count)
        attempts = rondo.read("attempts")
        rondo.check_attempts(attempts, arrivals)
        rondo.record_steady(attempts, arrivals)
        return rondo.figures


def history(bench: Bench, count: int) -> dict[str, object]:
    """Runs every series by hand, and leaves the history that as many scheduled runs would."""
    load = Load(bench.scaled(count), sites=1, age=NOT_DUE)
    run = {"site": "site0", "form": "7", "action": {"kind": "run", "filter": {"status": "active"}}}
    with Deployment(bench, concurrency=128, history=2 * HISTORY) as rondo:
        rondo.start()
        rondo.create(load)
        service = rondo.run("consumer,worker")
        for runs in range(1, HISTORY + 1):
            rondo.send([json.dumps(run)])
            rondo.wait_for_records("attempts", runs * load.count)
        rondo.wait_for_requests(HISTORY * load.count)
        rondo.wait_for_outbox()
        rondo.end(service)
        expect("requests", len(rondo.arrivals()), HISTORY * load.count)

        redis = rondo.redis
        for key in redis.keys("*:history/*"):
            entries = redis.lrange(key, 0, -1)
            attempts = [e for e in entries if schema.HistoryEntry.FromString(e).HasField("attempt")]
            expect("attempts in a history", len(attempts), HISTORY)
            redis.pipeline().delete(key).rpush(key, *attempts).execute()
        # Key by key, since with so few series Redis's own overhead would show in its total.
        keys = (key for key in redis.keys("*") if b":verdict/" not in key)
        return {"bytes": sum(redis.memory_usage(key, samples=0) for key in keys) / load.count}


def idle(bench: Bench, count: int) -> dict[str, object]:
    window_s = max(IDLE_WINDOW_S * min(bench.scale, 1), 1)
    with Deployment(bench) as rondo:
        rondo.start()
        rondo.create(Load(bench.scaled(count), age=NOT_DUE))
        worker = rondo.run("worker")
        rondo.wait_for_worker()
        # The first window holds the start: connecting, and the first sweep.
        for _ in range(2):
            before = cpu_s(worker.pid)
            time.sleep(window_s)
        expect("requests", len(rondo.arrivals()), 0)
        expect("the worker's status", worker.poll(), None)
        return {"idle_percent": (cpu_s(worker.pid) - before) / window_s * 100}


def commands(bench: Bench, count: int) -> dict[str, object]:
    count = bench.scaled(count)
    with Deployment(bench) as rondo:
        rondo.start()
        rondo.create(Load(count))
        drain(rondo, count)
        with (rondo.folder / "attempts.jsonl").open("w+b") as output:
            started = time.monotonic()
            rondo.cli("tail", "attempts", "--from-start", "--exit", "--json", to=output)
            tail_rate = count / (time.monotonic() - started)
            output.seek(0)
            expect("lines from tail", sum(1 for _ in output), count)
        return {"send_rate": rondo.figures["send_rate"], "tail_rate": tail_rate}
