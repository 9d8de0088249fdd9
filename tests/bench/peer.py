"""BullMQ's side of the comparison, by way of peer.cjs."""

import json
import time
from subprocess import PIPE, Popen
from typing import Literal

from bench.load import FIRST_ENTRY, STEADY_GAP_MS, ZONE, Load, steady_start_ms, values_pool
from bench.rig import HERE, Bench, Rig, expect

Kind = Literal["zoned", "every", "plain"]
PROCESSES = 2
CONCURRENCY = 64
# The faster kinds get more, so that warming up is as small a part of each run.
SIZE_FACTORS = {"zoned": 1, "every": 2, "plain": 3}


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

    def workers(self, receiver: str) -> list[Popen[bytes]]:
        webhook = self.url(receiver)
        return self.launch("work", webhook=webhook, secret=self.secret, concurrency=CONCURRENCY)

    def finish(self, rescheduled: int) -> None:
        self.wait("the last jobs", lambda: not self.redis.llen("bull:bench:active"))
        expect("jobs left", self.redis.llen("bull:bench:wait"), 0)
        expect("jobs rescheduled", self.redis.zcard("bull:bench:delayed"), rescheduled)


def burst(bench: Bench, kind: Kind, most: int) -> dict[str, object]:
    count = bench.scaled(min(bench.peer_size * SIZE_FACTORS[kind], max(most, bench.peer_size)))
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
        workers = peer.workers("instant")
        with peer.metered("drain", count):
            peer.cue(workers)
            peer.wait_for_requests(count)
            peer.finish(0 if kind == "plain" else count)
        peer.record_drain(peer.arrivals(), count)
        return peer.figures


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
