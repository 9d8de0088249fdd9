"""Schemathesis makes calls from /openapi.json, and holds the answers to it."""

import subprocess
import sys
from pathlib import Path

from admin.client import serve
from harness import events

# Two checks are left out, since the API takes more than the description says ("5" for 5,
# words in any letter case), and also less (a schedule must make sense).
UNFIT_CHECKS = "negative_data_rejection,positive_data_acceptance"


def test_answers_match_the_description(stack):
    # No worker, so nothing is ever sent to a URL that a generated call has set.
    _, operator = serve(stack, "consumer,admin")
    operator.send(events.feed_saved("0", site="0", form="0"))
    operator.send(events.entry_submitted("0", site="0", form="0"))
    operator.series("0/0/0/0")
    command = [
        *(Path(sys.executable).with_name("schemathesis"), "run"),
        f"http://{operator.address}/openapi.json",
        f"--header=Authorization: Bearer {operator.token}",
        *("--checks=all", f"--exclude-checks={UNFIT_CHECKS}", "--suppress-health-check=all"),
        *("--phases=fuzzing", "--max-examples=10", "--seed=1", "--request-timeout=60"),
    ]
    done = subprocess.run(command, cwd=stack.folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
