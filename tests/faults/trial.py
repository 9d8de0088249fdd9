"""One trial: a calm start with a rolling restart, then the faults, then time to catch up."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from random import Random

from faults import catalogue, ledger
from faults.judge import Verdict, judge, owed
from faults.records import Fault, Series, Stored, now_ms
from faults.world import LEASE_S, PARTITIONS, PREFIX, World
from harness import rondo

IDLE_PATIENCE_S = 60


@dataclass(frozen=True)
class Plan:
    """A trial injects every kind of fault once, and goes on until it has reached both numbers."""

    topology: str
    seed: int
    occurrences: int
    faults: int
    per_second: int  # new series
    pause_s: float  # the mean between two faults of the busiest lane


class Trial:
    def __init__(self, plan: Plan, folder: Path, say: Callable[[str], object] = print) -> None:
        self.plan = plan
        self.faults: list[Fault] = []
        self._folder = folder
        self._say = say
        self._calm = threading.Event()
        self._done = threading.Event()
        self._first_rounds_left: set[str] = set()

    def run(self) -> Verdict:
        with ThreadPoolExecutor(8) as self._threads, ExitStack() as cleanup:
            plan = self.plan
            self._world = World(
                cleanup, self._folder, plan.topology, self._seed("load"), plan.per_second
            )
            cleanup.callback(self._done.set)
            cleanup.callback(self._calm.set)
            return self._run()

    def _run(self) -> Verdict:
        world, series = self._world, self._world.workload.series
        arguments = world.kafka, PREFIX, PARTITIONS, series, self._done
        following = self._threads.submit(ledger.follow, *arguments)
        world.workload.save_feeds()
        load_over = threading.Event()
        loading = self._threads.submit(world.workload.run, load_over)
        try:
            self._inject_all()
        finally:
            load_over.set()
        loading.result()

        horizon_ms = now_ms()
        self._say(f"{horizon_ms} no more faults; waiting for what is due")
        self._await_debts(horizon_ms, lambda: not following.done())
        world.fleet.stop()
        self._read_store()
        self._done.set()
        following.result()
        for name, request in world.receiver.requests():
            # No slot of the stand-in can be met, so a request for an unknown series is unplanned.
            series.setdefault(name, Series(first_target_ms=2**62)).requests.append(request)
        return judge(series, self.faults, horizon_ms)

    def _inject_all(self) -> None:
        catalogue.await_requests(self._world)
        self._world.redis.save()
        # Alone, and for long enough that a lease which it dropped would run out.
        self._inject(catalogue.rolling_restart, Random(0))
        time.sleep(LEASE_S + 1)

        lanes = catalogue.lanes(self._world)
        self._first_rounds_left = {lane.name for lane in lanes}
        playing = [self._threads.submit(self._play, lane) for lane in lanes]
        while not self._has_enough() and not wait(playing, 0.2, FIRST_EXCEPTION).done:
            pass
        self._calm.set()
        for lane in wait(playing, return_when=FIRST_EXCEPTION).done:
            if failure := lane.exception():
                self._world.abandoned = True
                wait(playing)
                raise failure

    def _has_enough(self) -> bool:
        repeats = self._world.receiver.accepted // 20  # a guess that errs high
        return (
            not self._first_rounds_left
            and len(self.faults) >= self.plan.faults
            and self._world.receiver.accepted - repeats >= self.plan.occurrences
        )

    def _play(self, lane: catalogue.Lane) -> None:
        random = Random(self._seed(lane.name))
        while True:
            for kind in random.sample(lane.kinds, len(lane.kinds)):
                if self._calm.wait(random.uniform(0, 2) * lane.pause * self.plan.pause_s):
                    return
                self._inject(kind, random)
            self._first_rounds_left.discard(lane.name)

    def _inject(self, kind: catalogue.Kind, random: Random) -> None:
        started_ms = now_ms()
        kind.inject(self._world, random)
        self.faults.append(Fault(kind.name, kind.harm, started_ms, now_ms()))
        took_s, accepted = (now_ms() - started_ms) / 1000, self._world.receiver.accepted
        self._say(f"{started_ms} {kind.name} for {took_s:.1f} s; {accepted:,} accepted so far")

    def _await_debts(self, horizon_ms: int, can_hear: Callable[[], bool]) -> None:
        """Gives up when nothing more gets done, and leaves the rest to the judge."""
        owing = list(self._world.workload.series.values())
        deadline = time.monotonic() + IDLE_PATIENCE_S
        while owing and can_hear() and time.monotonic() < deadline:
            time.sleep(0.5)
            before, owing = len(owing), [series for series in owing if owed(series, horizon_ms)]
            if len(owing) < before:
                deadline = time.monotonic() + IDLE_PATIENCE_S

    def _read_store(self) -> None:
        series = self._world.workload.series
        for line in rondo("series", "list", "--json", **self._world.fleet.settings).json():
            series[line["series"]].stored = Stored(line["status"], line["successes"])

    def _seed(self, purpose: str) -> str:
        return f"{self.plan.seed}/{self.plan.topology}/{purpose}"
