"""The benchmark still runs. Its figures mean nothing at this size."""

import json
import os
import subprocess

from harness.paths import BINARY, ROOT


def test_a_tiny_comparison_reports_both_sides_and_leaves_nothing(tmp_path):
    scratch, out = tmp_path / "scratch", tmp_path / "out"
    scratch.mkdir()
    options = ["--scale", "0.002", "--peer-size", "25000", "--rounds", "1", "--out", out]
    printed = subprocess.check_output(
        [ROOT / "scripts/bench", "burst", "peer-zoned", *options],
        env=os.environ | {"RONDO_BINARY": str(BINARY), "TMPDIR": str(scratch)},
        text=True,
    )

    cases = json.loads((out / "results.json").read_text())["cases"]
    received = {name: rounds[0]["curve"][-1][1] for name, rounds in cases.items()}
    assert received == {"burst": 400, "peer-zoned": 50}
    assert "against zoned" in printed
    assert "BullMQ" in (out / "burst.svg").read_text()
    assert not list(scratch.glob("rondo-bench*"))
