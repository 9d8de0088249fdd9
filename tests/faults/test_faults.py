"""The short trial. scripts/faults runs long ones, and on Sentinel and Cluster too."""

import pytest

from faults.judge import ALLOWED
from faults.trial import Plan, Trial


@pytest.mark.timeout(600)
def test_every_kind_of_fault_loses_nothing_and_counts_nothing_twice(tmp_path):
    plan = Plan("single", seed=1, occurrences=1000, faults=20, per_second=60, pause_s=0.3)
    judgement = Trial(plan, tmp_path).run()
    assert not judgement.breaches, dict(judgement.examples)
    assert judgement.counts["occurrences"] >= 500
    for kind in ALLOWED:
        assert judgement.counts[kind] > 0 or kind == "repeated_after_fault", kind
