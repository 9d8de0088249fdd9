"""BullMQ's side of the comparison, by way of peer.cjs."""

import json
import time
from subprocess import PIPE, Popen
from typing import Any, Literal

from bench.load import FIRST_ENTRY, RUNS, STEADY_GAP_MS, ZONE, Load, steady_start_ms, values_pool
from bench.rig import HERE, Bench, Rig, expect

Kind = Literal["zoned", "every", "plain"]
PROCESSES = 2
CONCURRENCIES = 16, 64, 256, 1024
SWEEP_SHARE = 0.125  # of the burst


class Peer(Rig):
    def launch(self, role: str, **options: object) -> list[Popen[bytes]]:
        options |= {"redis_port": int(self.redis_url.rpartition(":")[2]), "parts": PROCESSES}
        children = []
        for part in range(PROCESSES):
            command = ["node", HERE / "peer.cjs", role, json.dumps(options | {"part": part})]
            children.append(self.spawn("node", command, stdin=PIPE, stdout=PIPE, bufsize=0))
        self.hear(children, b"ready\n")
        return children

    def hear(self, children: list[Popen[bytes]], line: bytes) -> None:
        if not all(child.stdout and child.stdout.readline() == line for child in children):
            raise self.fail(f"the peer did not say {line!r}")

    def cue(self, children: list[Popen[bytes]], first_ms: int = 0) -> None:
        for child in children:
            assert child.stdin
            child.stdin.write(b"%d\n" % first_ms)

    def creators(self, kind: Kind, load: Load, gap_ms: int = 0) -> list[Popen[bytes]]:
        values = self.folder / "values.json"
        values.write_text(f"[{','.join(values_pool(load.fields))}]")
        shape = {"count": load.count, "sites": load.sites, "first_entry": FIRST_ENTRY}
        return self.launch(
            "create", kind=kind, zone=ZONE, gap_ms=gap_ms, values=str(values), **shape
        )

    def workers(self, receiver: str, concurrency: int = 64) -> list[Popen[bytes]]:
        webhook = self.url(receiver)
        return self.launch("work", webhook=webhook, secret=self.secret, concurrency=concurrency)

    def finish(self, rescheduled: int) -> None:
        self.wait("the last jobs", lambda: not self.redis.llen("bull:bench:active"))
        expect("jobs left", self.redis.llen("bull:bench:wait"), 0)
        expect("jobs rescheduled", self.redis.zcard("bull:bench:delayed"), rescheduled)


def burst(bench: Bench, kind: Kind) -> dict[str, object]:
    """At the concurrency that drains a shorter burst fastest."""
    if kind not in bench.peer_concurrency:
        count = bench.scaled(round(bench.peer_size * SWEEP_SHARE))
        # A burst that a lower one takes in at once can show nothing of a higher one.
        tried = [each for each in CONCURRENCIES if each <= count] or CONCURRENCIES[:1]
        rates = {each: burst_at(bench, kind, count, each)["drain_rate"] for each in tried}
        bench.peer_concurrency[kind] = max(rates, key=lambda each: rates[each])
    return burst_at(bench, kind, bench.scaled(bench.peer_size), bench.peer_concurrency[kind])


def burst_at(bench: Bench, kind: Kind, count: int, concurrency: int) -> dict[str, Any]:
    with Peer(bench) as peer:
        peer.start()
        empty = peer.redis_bytes()
        creators = peer.creators(kind, Load(count))
        with peer.metered("create", count):
            started = time.monotonic()
            peer.cue(creators, int(time.time() - 1) * 1000)
            peer.hear(creators, b"done\n")
            peer.figures["create_rate"] = count / (time.monotonic() - started)
        for creator in creators:
            peer.end(creator)
        peer.figures["bytes"] = (peer.redis_bytes() - empty) / count

        # BullMQ scores a delayed job with its target times 4,096.
        delayed = peer.redis.zcount("bull:bench:delayed", 0, time.time() * 1000 * 4096)
        expect("jobs due", delayed + peer.redis.llen("bull:bench:wait"), count)
        workers = peer.workers("instant", concurrency)
        with peer.metered("drain", count):
            peer.cue(workers)
            peer.wait_for_requests(count)
            peer.finish(0 if kind == "plain" else count)
        peer.record_drain(peer.arrivals(), count)
        return peer.figures | {"concurrency": concurrency}


def aged(bench: Bench, count: int) -> dict[str, object]:
    """Has each scheduler's next job run at once, again and again."""
    count = bench.scaled(count)
    with Peer(bench) as peer:
        peer.start()
        creators = peer.creators("zoned", Load(count))
        peer.cue(creators, int(time.time() + 3600) * 1000)
        peer.hear(creators, b"done\n")
        workers = peer.workers("instant")
        peer.cue(workers)
        promoter = peer.launch("promote")[:1]
        for runs in range(1, RUNS + 1):
            peer.cue(promoter)
            peer.hear(promoter, b"ready\n")
            peer.wait_for_requests(runs * count)
            peer.finish(count)
        expect("requests", len(peer.arrivals()), RUNS * count)
        # The stream is capped, so with very many series it adds next to nothing to each.
        peer.redis.delete("bull:bench:events")
        return {"bytes": peer.bytes_of_keys() / count}


def steady(bench: Bench, count: int) -> dict[str, object]:
    """With `every`, its cheapest kind of schedule and the only one that takes milliseconds."""
    count = bench.scaled(count)
    with Peer(bench) as peer:
        peer.start()
        peer.redis.config_set("hz", 500)
        peer.cue(peer.workers("timed"))
        creators = peer.creators("every", Load(count), STEADY_GAP_MS)
        first_ms = steady_start_ms(count)
        peer.cue(creators, first_ms)
        peer.hear(creators, b"done\n")
        expect("stored before the first target", time.time() * 1000 < first_ms, True)
        for creator in creators:
            peer.end(creator)
        arrivals = peer.timed_arrivals(count)
        peer.finish(count)
        # A job's id ends with its target.
        peer.record_lateness(arrivals, {name: int(name.split(":")[-1]) for _, name in arrivals})
        return peer.figures
