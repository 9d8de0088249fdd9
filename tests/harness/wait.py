"""Waiting for a condition, which is how tests stay independent of the machine's speed."""

import inspect
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")
PATIENCE_S = 60.0


def wait_for(probe: Callable[[], T | None], what: str = "", timeout_s: float = PATIENCE_S) -> T:
    """Returns the first true value of `probe`."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout_s
    pause_s = 0.01
    while not (value := probe()):
        if time.monotonic() > deadline:
            raise AssertionError(
                f"waited {timeout_s:g} s for {what or inspect.getsource(probe).strip()}"
            )
        time.sleep(pause_s)
        pause_s = min(pause_s * 1.5, 0.25)
    return value
