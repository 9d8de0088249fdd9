"""Runs two processes with every role under a steady load, on servers of their own.

It fails if an occurrence is missing, or if either's memory, descriptors or threads, or Redis's
data, grow after the first quarter of the run.
"""

import argparse
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack, closing
from pathlib import Path

from admin.client import Client, serve
from harness import Services, Stack, events, free_port
from soak.load import SERIES, Load
from soak.usage import Sample, sample, sample_redis, trends

PROCESSES = 2
SETTINGS = {"backoff": "200ms", "sweep_interval": "1m", "keep_ended": "3m", "history": 5}


def soak(stack: Stack, minutes: int) -> bool:
    stack.settings |= SETTINGS
    monitors = [Client(f"127.0.0.1:{free_port()}") for _ in range(PROCESSES)]
    load = Load([serve(stack, metrics_listen=one.address)[1] for one in monitors], monitors)
    stack.receiver.rule = load.answer
    load.begin()

    redis = stack.redis()
    samples: dict[str, list[Sample]] = defaultdict(list)
    end = time.monotonic() + 60 * minutes
    while (began := time.monotonic()) < end:
        load.step()
        stack.receiver.requests.clear()
        for number, process in enumerate(stack.processes, 1):
            samples[f"process {number}"].append(sample(process.pid, stack.receiver.port))
        samples["Redis"].append(sample_redis(redis))
        time.sleep(max(0, began + 1 - time.monotonic()))
    return report(load, samples)


def report(load: Load, samples: dict[str, list[Sample]]) -> bool:
    due, missing = load.occurrences.count(events.now())
    for kind, count in sorted(load.counts.items()):
        print(f"{count:>10,}  {kind}")
    print(f"{due:>10,}  occurrences due that no action touched, of which {missing:,} are missing")
    print(f"\n{'Medians by quarter':<26}{'warm-up':>8}{2:>8}{3:>8}{4:>8}{'peak':>8}")
    passed = due > 0 and not missing
    for holder, own in samples.items():
        for trend in trends(own):
            figures = "".join(f"{figure:>8.1f}" for figure in (*trend.quarters, trend.peak))
            print(f"{holder + ', ' + trend.name:<26}{figures}  {'flat' if trend.flat else 'GROWS'}")
            passed &= trend.flat
    return passed


def main() -> int:
    parser = argparse.ArgumentParser("scripts/soak", description=__doc__)
    parser.add_argument("minutes", type=int, nargs="?", default=20, help="default: %(default)s")
    minutes = parser.parse_args().minutes
    if minutes < 1:
        parser.error("give at least one minute")
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="rondo-soak.")))
        services = Services(folder / "services")
        cleanup.callback(services.kill)
        services.start()
        stack = Stack(folder, services.address("kafka"), services.address("redis"))
        print(f"{SERIES:,} minutely series for {minutes} min; the logs are in {folder}", flush=True)
        with closing(stack):
            return int(not soak(stack, minutes))


if __name__ == "__main__":
    sys.exit(main())
