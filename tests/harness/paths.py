"""Where the checkout and the program under test are."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("RONDO_BINARY", ROOT / "build-test" / "rondo")).resolve()
