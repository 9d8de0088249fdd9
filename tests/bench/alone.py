"""Rondo's measurements, each on a deployment of its own."""

import time
from dataclasses import replace

from bench.deployment import Deployment
from bench.load import FIRST_ENTRY, NOT_DUE, RUNS, Load
from bench.rig import Bench, cpu_s, expect
from harness import schema
from harness.redis_clock import RedisClock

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


def aged(bench: Bench, count: int) -> dict[str, object]:
    """Moves Redis's clock on by a day at a time, so that runs and sweeps come as they would."""
    load = Load(bench.scaled(count), sites=1, age=NOT_DUE)
    with Deployment(bench, concurrency=128) as rondo:
        rondo.start("numbered")
        rondo.create(load)
        clock = RedisClock(rondo.folder)
        rondo.restart_redis(clock.variables)
        service = rondo.run("consumer,worker")
        rondo.wait_for_worker()
        for days in range(1, RUNS + 1):
            # The hour covers a clock change.
            clock.set_ahead(days * 24 + 1)
            rondo.wait_for_records("attempts", days * load.count)
        rondo.wait_for_requests(RUNS * load.count)
        rondo.wait_for_jobs()
        rondo.wait_for_outbox()
        rondo.end(service)
        expect("requests", len(rondo.arrivals()), RUNS * load.count)
        history = rondo.cli("series", "history", f"site0/7/3/{FIRST_ENTRY}", "--json")
        expect("attempts in a history", history.count('"attempt"'), RUNS)

        redis = rondo.redis
        moved = [value for key in redis.keys("*:children/*") for value in redis.hvals(key)]
        records = sum(map(redis.hlen, redis.keys("*:parent/*")))
        records += sum(len(schema.Children.FromString(value).marks) for value in moved)
        marks = records / load.count - 1
        expect(f"a week's child marks in {marks} for each series", 7 <= marks <= 8, True)
        return {"bytes": rondo.bytes_of_keys() / load.count, "marks": marks}


def large_feed(bench: Bench, count: int) -> dict[str, object]:
    """What 40 kB more in a feed add to a series in Redis, and to an attempt on the state topic."""

    def sizes(omit: list[str]) -> tuple[float, float]:
        load = Load(bench.scaled(count), sites=1, feed={"omit": omit})
        with Deployment(bench, concurrency=128) as rondo:
            rondo.start()
            rondo.create(load)
            before = rondo.state_bytes()
            drain(rondo, load.count)
            return rondo.figures["bytes"], (rondo.state_bytes() - before) / load.count

    small, large = sizes([]), sizes([f"{number:0100}" for number in range(400)])
    return {"added_bytes": large[0] - small[0], "added_kafka_bytes": large[1] - small[1]}


def many_sites(bench: Bench, sites: int) -> dict[str, object]:
    """The commands that go through every site."""
    load = Load(4 * bench.scaled(sites), sites=bench.scaled(sites), age=NOT_DUE)
    with Deployment(bench) as rondo:
        rondo.start()
        rondo.create(load)
        rondo.run("consumer,worker")
        rondo.wait_for_worker()
        rondo.wait_for_jobs()
        for name, command, wanted, count in [
            ("search", ["series", "list", "--search", "nowhere", "--json"], "\n", 0),
            ("list", ["series", "list", "--all", "--json"], "\n", load.count),
            ("check", ["check"], f"{load.count} series, each in its place", 1),
        ]:
            started = time.monotonic()
            printed = rondo.cli(*command)
            rondo.figures[f"{name}_s"] = time.monotonic() - started
            expect(f"what {name} printed", printed.count(wanted), count)
        return rondo.figures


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
