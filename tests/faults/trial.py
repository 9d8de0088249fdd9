"""One trial: a calm start with a rolling restart, then the faults, then time to catch up."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

from faults import catalogue, published
from faults.judge import Judgement, judge, owed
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
    pause_s: float  # the mean between two faults of the busiest group


class Trial:
    def __init__(self, plan: Plan, folder: Path, say: Callable[[str], object] = print) -> None:
        self.plan = plan
        self.faults: list[Fault] = []
        self._folder = folder
        self._say = say
        self._no_more_faults = threading.Event()
        self._done = threading.Event()
        self._first_rounds_left: set[str] = set()

    def run(self) -> Judgement:
        with ThreadPoolExecutor(8) as self._threads, ExitStack() as cleanup:
            plan = self.plan
            self._world = World(
                cleanup, self._folder, plan.topology, self._seed("load"), plan.per_second
            )
            cleanup.callback(self._done.set)
            cleanup.callback(self._no_more_faults.set)
            return self._run()

    def _run(self) -> Judgement:
        world, series = self._world, self._world.workload.series
        arguments = world.kafka, PREFIX, PARTITIONS, world.workload, self._done
        following = self._threads.submit(published.follow, *arguments)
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
        self._await_owed(horizon_ms, lambda: not following.done())
        world.wait_for(world.is_caught_up, "the last events")
        world.wait_for(self._has_recorded_doubts, "the runs that an action overtook")
        world.fleet.stop()
        self._read_store()
        self._done.set()
        following.result()
        for name, request in world.receiver.requests():
            # An unknown series gets a first target that never comes, so its requests are unplanned.
            series.setdefault(name, Series(first_target_ms=2**62)).requests.append(request)
        return judge(series, self.faults, horizon_ms)

    def _inject_all(self) -> None:
        catalogue.await_requests(self._world)
        self._world.redis.save()
        # Alone, and for long enough that a lease which it dropped would run out.
        self._inject(catalogue.rolling_restart, Random(0))
        time.sleep(LEASE_S + 1)

        groups = catalogue.groups(self._world)
        self._first_rounds_left = {group.name for group in groups}
        running = [self._threads.submit(self._inject_group, group) for group in groups]
        while not self._has_enough() and not wait(running, 0.2, FIRST_EXCEPTION).done:
            pass
        self._no_more_faults.set()
        for group in wait(running, return_when=FIRST_EXCEPTION).done:
            if failure := group.exception():
                self._world.abandoned = True
                wait(running)
                raise failure

    def _has_enough(self) -> bool:
        repeats = self._world.receiver.accepted // 20  # a guess that errs high
        return (
            not self._first_rounds_left
            and len(self.faults) >= self.plan.faults
            and self._world.receiver.accepted - repeats >= self.plan.occurrences
        )

    def _inject_group(self, group: catalogue.Group) -> None:
        random = Random(self._seed(group.name))
        while True:
            for kind in random.sample(group.kinds, len(group.kinds)):
                if self._no_more_faults.wait(
                    random.uniform(0, 2) * group.pause * self.plan.pause_s
                ):
                    return
                self._inject(kind, random)
            self._first_rounds_left.discard(group.name)

    def _inject(self, kind: catalogue.Kind, random: Random) -> None:
        started_ms = now_ms()
        down_until_ms = kind.inject(self._world, random) or 0
        self.faults.append(Fault(kind.name, kind.harm, started_ms, now_ms(), down_until_ms))
        took_s, accepted = (now_ms() - started_ms) / 1000, self._world.receiver.accepted
        self._say(f"{started_ms} {kind.name} for {took_s:.1f} s; {accepted:,} accepted so far")

    def _await_owed(self, horizon_ms: int, is_following: Callable[[], bool]) -> None:
        """Gives up when nothing more gets done, and leaves the rest to the judge."""
        owing = list(self._world.workload.series.values())
        deadline = time.monotonic() + IDLE_PATIENCE_S
        while owing and is_following() and time.monotonic() < deadline:
            time.sleep(0.5)
            before, owing = len(owing), [series for series in owing if owed(series, horizon_ms)]
            if len(owing) < before:
                deadline = time.monotonic() + IDLE_PATIENCE_S

    def _list(self, *options: str) -> list[Any]:
        return rondo("series", "list", "--json", *options, **self._world.fleet.settings).json()

    def _has_recorded_doubts(self) -> bool:
        idle = self._list("--status", "canceled") + self._list("--status", "paused")
        return not any(line.get("due") for line in idle)

    def _read_store(self) -> None:
        series = self._world.workload.series
        for line in self._list():
            series[line["series"]].stored = Stored(
                line["status"], line["successes"], line["unsent"]
            )

    def _seed(self, purpose: str) -> str:
        return f"{self.plan.seed}/{self.plan.topology}/{purpose}"
