"""Runs the chosen cases round after round, and reports."""

import argparse
import json
import os
import re
import resource
import signal
import subprocess
import sys
import textwrap
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from bench import report
from bench.cases import BURST, CASES, GROUPS, SCENARIOS
from bench.rig import HERE, Bench, Failure
from harness import Services
from harness.paths import BINARY, ROOT

STOP_SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP


def parse() -> argparse.Namespace:
    groups = (
        textwrap.fill(
            " ".join(SCENARIOS[group]),
            initial_indent=f"  {group:9}",
            subsequent_indent=" " * 11,
            break_on_hyphens=False,
        )
        for group in GROUPS
    )
    parser = argparse.ArgumentParser(
        "scripts/bench",
        description="Measures Rondo beside BullMQ, and alone. See docs/performance.md.",
        epilog="groups and their cases:\n" + "\n".join(groups),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("scenarios", nargs="*", metavar="SCENARIO", help="groups or cases (compare)")
    add("--rounds", type=int, metavar="N", help="3 with the peer, otherwise 1")
    add("--scale", type=float, default=1.0, metavar="X", help="multiplies every size (1)")
    peer_help = f"BullMQ's bursts ({BURST}, as Rondo's); fewer save time"
    add("--peer-size", type=int, default=BURST, metavar="N", help=peer_help)
    add("--out", type=Path, default=ROOT / "build/bench", metavar="DIR", help="(build/bench)")
    options = parser.parse_args()

    if unknown := set(options.scenarios) - SCENARIOS.keys():
        parser.error(f"no scenario {', '.join(sorted(unknown))}; --help lists them")
    chosen = {case for name in options.scenarios or ["compare"] for case in SCENARIOS[name]}
    options.cases = [case for case in CASES if case in chosen]
    if options.rounds is None:
        options.rounds = 3 if any(case.startswith("peer") for case in chosen) else 1
    if not all(value > 0 for value in (options.rounds, options.scale, options.peer_size)):
        parser.error("--rounds, --scale and --peer-size must be above 0")
    return options


def describe(options: argparse.Namespace) -> dict[str, object]:
    def version(*command: str | Path) -> str:
        said = subprocess.check_output(command, stderr=subprocess.STDOUT, text=True)
        return str(re.findall(r"\d+\.\d+\.\d+", said)[0])

    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return {
        "cpu": models[0] if models else os.uname().machine,
        "cores": len(os.sched_getaffinity(0)),
        "load at the start": round(os.getloadavg()[0], 1),
        "rondo": version(BINARY, "--version"),
        "redis": version("redis-server", "--version"),
        "nginx": version("nginx", "-v"),
        "node": version("node", "--version"),
        "bullmq": json.loads((HERE / "package.json").read_text())["dependencies"]["bullmq"],
        "rounds": options.rounds,
        "scale": options.scale,
    }


def run(options: argparse.Namespace, results: report.Results) -> None:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="rondo-bench.")))
        kafka = Services(folder)
        # So that a record's time says when the broker had it.
        (folder / "kafka.properties").write_text("log.message.timestamp.type=LogAppendTime\n")
        stack.callback(kafka.kill, "kafka")
        kafka.start("kafka")
        bench = Bench(folder, kafka, options.scale, options.peer_size)
        for number in range(1, options.rounds + 1):
            with bench.kept:
                for case in options.cases:
                    print(f"round {number}: {case}", end="", file=sys.stderr, flush=True)
                    started = time.monotonic()
                    figures = CASES[case](bench)
                    results.setdefault(case, []).append(figures)
                    print(f", {time.monotonic() - started:.0f} s", file=sys.stderr)


def publish(setting: dict[str, object], results: report.Results, folder: Path) -> None:
    text = ", ".join(f"{name}: {value}" for name, value in setting.items()) + "\n\n"
    text += "µs: CPU time for each series. MiB: the peak of one process.\n"
    if len({results[case][0]["drain_count"] for case in report.CURVES if case in results}) > 1:
        text += "The sides' bursts differ in size.\n"
    text += "\n" + report.tables(results)
    (folder / "results.json").write_text(json.dumps({"setting": setting, "cases": results}) + "\n")
    (folder / "results.md").write_text(text)
    report.plot(results, folder / "burst.svg")
    print(f"\n{text}\nThe raw results are in {folder}")


def interrupt(number: int, _: object) -> None:
    """Unwinds once, and lets no second signal cut the cleaning up short."""
    for stop in STOP_SIGNALS:
        signal.signal(stop, signal.SIG_IGN)
    sys.exit(128 + number)


def main() -> None:
    options = parse()
    for stop in STOP_SIGNALS:
        signal.signal(stop, interrupt)
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    options.out.mkdir(parents=True, exist_ok=True)
    setting = describe(options)
    results: report.Results = {}
    try:
        run(options, results)
    except Failure as failure:
        sys.exit(f"\nFAILED: {failure}")
    finally:
        if results:
            publish(setting, results, options.out)


main()
