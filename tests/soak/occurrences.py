"""Which slots of the minutely series had to reach the receiver, and which did."""

from datetime import datetime, timedelta

from harness import events

INTERVAL = timedelta(minutes=1)
# A slot this close before an action may rightly be overtaken by it.
MARGIN = timedelta(seconds=15)


class Occurrences:
    def __init__(self) -> None:
        self._submitted: dict[int, datetime] = {}
        self._ended: dict[int, datetime] = {}
        self._arrived: set[tuple[int, datetime]] = set()

    def begin(self, entry: int, submitted: datetime) -> None:
        self._submitted[entry] = submitted

    def end(self, *entries: int) -> None:
        """They are deleted or acted on, so their later slots are not counted."""
        for entry in entries:
            self._ended.setdefault(entry, events.now())

    def arrive(self, entry: int, target: datetime) -> None:
        self._arrived.add((entry, target))

    def count(self, until: datetime) -> tuple[int, int]:
        """The slots that were due by then, and how many of them are missing."""
        due = {
            (entry, submitted + INTERVAL * number)
            for entry, submitted in self._submitted.items()
            for number in range(
                1, (self._ended.get(entry, until) - MARGIN - submitted) // INTERVAL + 1
            )
        }
        return len(due), len(due - self._arrived)
