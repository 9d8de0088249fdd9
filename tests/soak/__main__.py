"""Runs two processes with every role under a steady load, on servers of their own.

It fails if either's memory, descriptors or threads grow after the first quarter of the run.
"""

import argparse
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

from admin.client import Client, serve
from harness import Services, Stack, free_port
from soak.load import SERIES, Load
from soak.usage import Sample, sample, trends

PROCESSES = 2
SETTINGS = {"backoff": "200ms", "sweep_interval": "1m", "keep_ended": "3m", "history": 5}


def soak(stack: Stack, minutes: int) -> tuple[Load, list[list[Sample]]]:
    """Returns the load that was made, and each process's samples."""
    stack.settings |= SETTINGS
    monitors = [Client(f"127.0.0.1:{free_port()}") for _ in range(PROCESSES)]
    load = Load([serve(stack, metrics_listen=one.address)[1] for one in monitors], monitors)
    stack.receiver.rule = load.answer
    load.begin()

    samples: list[list[Sample]] = [[] for _ in stack.processes]
    end = time.monotonic() + 60 * minutes
    while (began := time.monotonic()) < end:
        load.step()
        stack.receiver.requests.clear()
        for process, own in zip(stack.processes, samples, strict=True):
            own.append(sample(process.pid, stack.receiver.port))
        time.sleep(max(0, began + 1 - time.monotonic()))
    return load, samples


def report(load: Load, samples: list[list[Sample]], minutes: int) -> bool:
    for kind, count in sorted(load.counts.items()):
        print(f"{count:>10,}  {kind}")
    print(f"\n{'Medians by quarter':<26}{'warm-up':>8}{2:>8}{3:>8}{4:>8}{'peak':>8}")
    passed = True
    for number, own in enumerate(samples, 1):
        for trend in trends(own):
            figures = "".join(f"{figure:>8.1f}" for figure in (*trend.quarters, trend.peak))
            print(
                f"process {number}, {trend.name:<15}{figures}  {'flat' if trend.flat else 'GROWS'}"
            )
            passed &= trend.flat
    if load.counts["children taken"] < SERIES * minutes / 2:
        print("Fewer than half of the occurrences arrived, so the figures show nothing.")
        return False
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
            load, samples = soak(stack, minutes)
    return int(not report(load, samples, minutes))


if __name__ == "__main__":
    sys.exit(main())
