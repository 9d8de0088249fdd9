"""Runs the fault suite on each Redis topology. The defaults take about fifteen minutes.

The seed fixes the series and each group's faults and pauses; how they interleave is up to the
machine. The logs of a trial that fails are kept.
"""

import argparse
import math
import random
import shutil
import sys
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

from faults.judge import ALLOWED, BREACHES
from faults.redis_servers import TOPOLOGIES
from faults.trial import Plan, Trial


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("scripts/faults", description=__doc__)
    add = parser.add_argument
    add("--seed", type=int, default=random.randrange(10**6), help="default: a random one")
    add("--topology", choices=TOPOLOGIES, action="append", help="default: all three")
    add("--occurrences", type=int, default=1_000_000, help="at least, in all (%(default)s)")
    add("--faults", type=int, default=200, help="at least, in all (%(default)s)")
    add("--rate", type=int, default=1800, help="new series a second (%(default)s)")
    add("--pause", type=float, default=2.5, help="mean seconds between faults (%(default)s)")
    return parser.parse_args()


def run(plan: Plan) -> tuple[Counter[str], Counter[str]]:
    """Returns the judge's counts, and the faults by kind."""
    folder = Path(tempfile.mkdtemp(prefix="rondo-faults."))
    print(f"{plan.topology}, seed {plan.seed}, in {folder}", flush=True)
    trial = Trial(plan, folder, partial(print, flush=True))
    judgement = trial.run()
    for kind, examples in judgement.examples.items():
        for example in examples:
            print(f"{kind}: {example}")
    if not judgement.breaches:
        shutil.rmtree(folder)
    return judgement.counts, Counter(fault.name for fault in trial.faults)


def main() -> int:
    given = parse_arguments()
    topologies = given.topology or list(TOPOLOGIES)
    counts, faults = Counter[str](), Counter[str]()
    for done, topology in enumerate(topologies):
        left = len(topologies) - done
        occurrences = math.ceil((given.occurrences - counts["occurrences"]) / left)
        fault_count = math.ceil((given.faults - faults.total()) / left)
        plan = Plan(topology, given.seed, occurrences, fault_count, given.rate, given.pause)
        its_counts, its_faults = run(plan)
        counts += its_counts
        faults += its_faults

    print(f"\nSeed {given.seed}: {faults.total()} faults")
    for name, count in sorted(faults.items()):
        print(f"{count:>10,}  {name}")
    for title, kinds in ("Allowed", ALLOWED), ("Never allowed", BREACHES):
        print(title)
        for kind, meaning in kinds.items():
            print(f"{counts[kind]:>10,}  {kind:<26} {meaning}")
    return int(any(counts[kind] for kind in BREACHES))


if __name__ == "__main__":
    sys.exit(main())
