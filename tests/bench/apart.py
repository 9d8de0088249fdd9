"""What a healthy site gets beside sites that are slow or send the worst that is allowed."""

import json
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate
from typing import Any

from admin.client import Client
from bench.alone import drain
from bench.deployment import Deployment
from bench.load import NOT_DUE, STEADY_GAP_MS, Load, instant, steady_start_ms
from bench.rig import Bench, expect
from harness import events, free_port
from harness.events import Json
from harness.process import peak_mib

# Long enough to see the first requests of sites that hang time out.
PUNCTUAL = 8000
POOL = 20
HANG_S = 3600


class Host(Deployment):
    """A deployment whose sites can each have an address of their own, in 127.0.0.0/8."""

    any_address = "0.0.0.0"

    def serve(self) -> None:
        self.settings["listen"] = f"127.0.0.1:{free_port()}"
        self.service = self.run("consumer,admin")
        self.client = self.sign_in()
        self.wait("the API", lambda: self.client.status_of("/v1/me") == 200)

    def sign_in(self, *options: str) -> Client:
        return Client(str(self.settings["listen"]), self.cli("token", "create", *options).strip())

    def set_sites(self, load: Load, answer_s: float | None, **more: str) -> None:
        """With None they all hang, on the server of the deployment's webhook."""
        for number, site in enumerate(load.site_names()):
            url = self.own_url(number, answer_s) if answer_s else self.url("hang")
            change = {"destination": {"kind": "webhook", "url": url, "secret": self.secret}}
            self.client.call("PATCH", f"/v1/sites/{site}", change | more).json()

    def send_events(self, sent: Iterable[Json]) -> None:
        self.send(json.dumps(event) + "\n" for event in sent)

    def measure_beside(self, punctual: Load, trouble: Callable[[threading.Event], None]) -> None:
        """Starts the trouble once the warm-up is over. It must end when its event is set."""
        over = threading.Event()
        warm_ms = self.spread(punctual) + punctual.count * STEADY_GAP_MS / 5

        def after_warm_up() -> None:
            time.sleep(max(warm_ms / 1000 - time.time(), 0))
            trouble(over)

        with ThreadPoolExecutor() as threads:
            troubling = threads.submit(after_warm_up)
            try:
                timed = self.timed_arrivals(punctual.count)
            finally:
                over.set()
            troubling.result()

        def attempts() -> list[tuple[float, Any]]:
            return [one for one in self.read("attempts") if one[1].site == "punctual0"]

        self.wait("attempts", lambda: len(attempts()), punctual.count, 1)
        self.check_attempts(attempts(), timed)
        self.record_steady(attempts(), timed)


Trouble = Callable[[Host, threading.Event], None]


def beside_slow_sites(
    bench: Bench, sites: int, answer_s: float | None, padding: int = 0
) -> dict[str, object]:
    """Eight series of each slow site come due at one instant."""
    sites = min(bench.scaled(sites), sites)
    slow = Load(8 * sites, sites=sites, name="slow", padding=padding, age=NOT_DUE)
    punctual = Load(bench.scaled(PUNCTUAL), sites=1, name="punctual", age=NOT_DUE)
    with Host(bench) as rondo:
        rondo.start("timed")
        rondo.create(slow, punctual)
        rondo.serve()
        rondo.set_sites(slow, answer_s)
        worker = rondo.run("worker")
        rondo.wait_for_worker()

        lead_ms = steady_start_ms(punctual.count) - time.time() * 1000
        lead_ms += punctual.count * STEADY_GAP_MS / 4
        due_ms = steady_start_ms(sites * 2) + lead_ms
        move = {"kind": "move", "filter": {"status": "active"}, "when": instant(due_ms)}
        rondo.send_events(events.event(site, action=move) for site in slow.site_names())
        time.sleep(max((due_ms - lead_ms) / 1000 - time.time(), 0))
        rondo.measure_beside(punctual, lambda _: None)

        rondo.figures["in_flight"] = rondo.claimed(slow)
        expect("slow sites with a request", rondo.figures["in_flight"] > 0, True)
        rondo.figures["worker_mib"] = peak_mib(worker.pid)
        return rondo.figures


def long_anchor_field() -> Iterator[Json]:
    yield events.feed_saved(schedule={"anchor_field": "a" * 510_000})
    yield events.entry_submitted(values={"1": "x" * 500_000})


def many_rules() -> Iterator[Json]:
    rules = [{"field": "1", "operator": "ends_with", "value": f"-{n}"} for n in range(2000)]
    for form, condition in enumerate(["run_condition", "start_condition"]):
        settings: Json = {condition: {"match": "any", "rules": rules}}
        yield events.feed_saved(form=str(form), **settings)
        for entry in range(16):
            yield events.entry_submitted(str(entry), {"1": ["ab"] * 50_000}, form=str(form))


def snapshot_edits() -> Iterator[Json]:
    for feed in range(100):
        yield events.feed_saved(str(feed), snapshot=True)
    for entry in range(8):
        yield events.entry_submitted(str(entry), {"1": "x" * 500_000}, time=events.now())
    for entry in range(8):
        yield events.event(entry_updated={"entry": str(entry), "values": {"1": "y" * 500_000}})


def filter_actions() -> Iterator[Json]:
    yield events.feed_saved()
    for entry in range(1000):
        yield events.entry_submitted(str(entry), time=events.now())
    for _ in range(25_000):
        yield events.action("pause", filter={"status": "active"})
        yield events.action("resume", filter={"status": "paused"})


def sending(sent: Callable[[], Iterator[Json]]) -> Trouble:
    return lambda rondo, _: rondo.send_events(sent())


def full_histories(rondo: Host, over: threading.Event) -> None:
    """Also records the longest that another site's cancels wait for their answer."""
    rondo.send_events(
        event
        for site in ("acme", "leaving")
        for event in [
            events.feed_saved(site=site),
            *(events.entry_submitted(str(n), site=site, time=events.now()) for n in range(200)),
        ]
    )
    client = rondo.sign_in("--site", "acme", "--read-only")

    def read() -> None:
        while not over.wait(0.01):
            client.call("GET", "/v1/series/acme/7/3/101/full-history")

    waits = [0.0]
    with ThreadPoolExecutor(32) as threads:
        readers = [threads.submit(read) for _ in range(32)]
        while not over.wait(0.5) and len(waits) < 200:
            started = time.monotonic()
            status = rondo.client.call("POST", f"/v1/series/leaving/7/3/{len(waits)}/cancel").status
            waits.append(time.monotonic() - started if status == 200 else 60)
    for reader in readers:
        reader.result()
    rondo.figures["cancel_ms"] = max(waits) * 1000


def beside(bench: Bench, trouble: Trouble) -> dict[str, object]:
    """The trouble comes from the site `acme`."""
    punctual = Load(bench.scaled(PUNCTUAL // 2), sites=1, name="punctual", age=NOT_DUE)
    with Host(bench) as rondo:
        rondo.start("timed")
        rondo.create(punctual)
        rondo.set_site("acme", "instant")
        rondo.serve()
        worker = rondo.run("worker")
        rondo.wait_for_worker()
        rondo.measure_beside(punctual, lambda over: trouble(rondo, over))
        rondo.figures["worker_mib"] = peak_mib(worker.pid)
        rondo.figures["consumer_mib"] = peak_mib(rondo.service.pid)
        return rondo.figures


def one_second_sites(bench: Bench, sites: int, each: int) -> dict[str, object]:
    load = Load(bench.scaled(sites) * each, sites=bench.scaled(sites))
    with Host(bench) as rondo:
        rondo.start()
        rondo.create(load)
        rondo.serve()
        rondo.set_sites(load, 1)
        rondo.service.terminate()
        rondo.service.wait()
        rondo.end(rondo.service)
        drain(rondo, load.count)
        return rondo.figures


def in_flight(spans: list[tuple[float, float]]) -> list[tuple[float, int]]:
    """Each moment at which the number of open requests changes, with the new number."""
    steps = sorted([(start, 1) for start, _ in spans] + [(end, -1) for _, end in spans])
    return list(zip((at for at, _ in steps), accumulate(by for _, by in steps), strict=True))


def pool(bench: Bench) -> dict[str, object]:
    """Three processes share a pool, and one is killed. A request takes 200 ms."""
    load = Load(4200)
    with Host(bench) as rondo:
        rondo.start()
        rondo.create(load)
        rondo.serve()
        rondo.cli("pool", "set", "shared", "--concurrency", POOL)
        rondo.set_sites(load, 0.2, pool="shared")
        workers = [rondo.run("worker") for _ in range(3)]
        rondo.wait_for_requests(500)
        killed = time.time()
        rondo.end(workers[0])
        rondo.wait_for_records("attempts", load.count)
        rondo.wait_for_requests(load.count)
        spans = rondo.spans()

        def mean(since: float, until: float) -> float:
            overlaps = (min(end, until) - max(start, since) for start, end in spans)
            return sum(max(overlap, 0) for overlap in overlaps) / (until - since)

        return rondo.figures | {
            "pool_most": max(count for _, count in in_flight(spans)),
            "pool_mean": mean(killed - 3, killed),
            # The killed process's permits are free again after its lease.
            "pool_mean_after": mean(killed + 31, killed + 35),
        }
