"""What the judge is given. Times are milliseconds since 1970 on this machine's true clock."""

import time
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

PERIOD_MS = 60_000


def now_ms() -> int:
    return time.time_ns() // 1_000_000


class Request(NamedTuple):
    """A line of the receiver's log."""

    id: str
    target_ms: int
    arrived_ms: int
    saved: bool = True  # the receiver made the child
    spoiled: bool = False  # it did not answer with a plain success


class Attempt(NamedTuple):
    """A record of the attempts topic."""

    id: str
    occurrence: str
    target_ms: int
    started_ms: int
    seen_ms: int  # when the suite read it
    outcome: str
    status: str
    successes: int
    next_target_ms: int
    scheduled: bool = True  # not a sweep's


class Stored(NamedTuple):
    """A line of `rondo series list`, at the end."""

    status: str
    successes: int


@dataclass(slots=True)
class Series:
    """A series that is due every minute: what the workload asked for, and all that came of it."""

    first_target_ms: int
    limit: int = 0
    cancel_sent: bool = False

    started: bool = False
    canceled_ms: int = 0  # when the suite read of it on the series topic
    attempts: list[Attempt] = field(default_factory=list)
    requests: list[Request] = field(default_factory=list)
    stored: Stored | None = None


class Harm(Enum):
    """What a fault may rightly lead to."""

    NONE = "no repeat"
    REPEATS = "a repeat of what was not yet recorded"
    REWINDS = "a repeat even of what was just being published"


class Fault(NamedTuple):
    name: str
    harm: Harm
    started_ms: int
    ended_ms: int
