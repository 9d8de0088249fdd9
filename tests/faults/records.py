"""What the judge is given. Times are milliseconds since 1970 on this machine's true clock."""

import time
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

PERIOD_MS = 60_000
SITES = [f"site{number}" for number in range(32)]
CONCURRENCY = 8  # of each site


def now_ms() -> int:
    return time.time_ns() // 1_000_000


class Request(NamedTuple):
    """A line of the receiver's log."""

    id: str
    target_ms: int
    arrived_ms: int
    number: int = 0  # its {number}
    edited: bool = False  # it has the values of an edit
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
    scheduled: bool = True  # not a retry
    passed_slots: int = 0


class Stored(NamedTuple):
    """A line of `rondo series list`, at the end."""

    status: str
    successes: int
    unsent: int = 0


@dataclass(slots=True)
class Wish:
    """What the workload asked of a series after its start."""

    kind: str  # cancel, delete, pause, move or edit
    moved_to_ms: int = 0
    acknowledged_ms: int = 0  # Kafka had the event by then
    applied_ms: int = 0  # when the suite read of it on the series topic, which tells of no edit

    @property
    def status(self) -> str:
        """The status that it must leave the series in, if it ends the runs."""
        return {"cancel": "canceled", "delete": "canceled", "pause": "paused"}.get(self.kind, "")


@dataclass(slots=True)
class Series:
    """A series that is due every minute: what the workload asked for, and all that came of it."""

    first_target_ms: int
    limit: int = 0
    wish: Wish | None = None

    started: bool = False
    stopped: bool = False  # because runs in doubt took up its limit
    attempts: list[Attempt] = field(default_factory=list)
    requests: list[Request] = field(default_factory=list)
    stored: Stored | None = None


class Harm(Enum):
    """What a fault may rightly lead to."""

    NONE = "no repeat"
    REPEATS = "a repeat of what was in flight"
    REWINDS = "a repeat even of what was not yet in Kafka"


class Fault(NamedTuple):
    name: str
    harm: Harm
    started_ms: int
    ended_ms: int
    down_until_ms: int = 0  # if it stopped all of Rondo: when the first process was started again
