"""The work that is given out: feeds, entries and their values."""

import json
import random
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import cycle
from typing import Any

from harness.events import Json

ZONE = "America/New_York"
FIRST_ENTRY = 1_000_000
STEADY_GAP_MS = 5
RUNS = 30  # of a series that has aged
NAMES = "Ada Bruno Chiara Dmitri Esther Farid Grace Hiro Ingrid Jonas Keiko Lars Maeve Noor"
WORDS = (
    "annual boiler service inspection roof gutter tenant invoice meter reading access code rear "
    "door please call before arrival north wing filter replaced pressure normal contract renewal "
    "café parking permit fire alarm tested lift basement leak reported keys with the concierge"
)
NOT_DUE = timedelta(0)


def _answers(chance: random.Random) -> list[str]:
    def words(count: int) -> str:
        return " ".join(chance.choices(WORDS.split(), k=count)).capitalize()

    first, last = chance.choices(NAMES.split(), k=2)
    return [
        first,
        last,
        f"{first}.{last}{chance.randrange(1000)}@example.com".lower(),
        f"{chance.uniform(20, 5000):.2f}",
        f"+1 212 555 {chance.randrange(10_000):04}",
        f"{chance.randrange(1, 999)} {words(2)} Street",
        f"{chance.randrange(100_000):05}",
        f"2026-{chance.randint(1, 12):02}-{chance.randint(1, 28):02}",
        f"INV-{chance.getrandbits(48):012X}",
        words(4),
        words(10),
        f'{words(17)}.\n{words(9)}: "{words(3)}".',
    ]


@cache
def values_pool(fields: int) -> list[str]:
    """JSON objects of about 42 bytes a field, too many for compression to meet one twice."""
    chance = random.Random(fields)
    pool = []
    for _ in range(60_000 // fields):
        answers = [answer for _ in range(0, fields, 12) for answer in _answers(chance)]
        values = {str(number + 1): answers[number] for number in range(fields)}
        pool.append(json.dumps(values, ensure_ascii=False, separators=(",", ":")))
    return pool


def steady_start_ms(count: int) -> int:
    """A first target that leaves either side the time to store `count` of them."""
    return round(time.time() * 1000) + 3000 + count // 2


def instant(moment_ms: float) -> str:
    return datetime.fromtimestamp(moment_ms / 1000, UTC).isoformat(timespec="milliseconds")


@dataclass(frozen=True)
class Load:
    """Series on the sites NAME0, NAME1 and so on. By default all have one target, now past."""

    count: int
    sites: int = 100
    name: str = "site"
    form: str = "7"
    fields: int = 12
    padding: int = 0  # the bytes of one more field
    rules: Sequence[str] = ()  # the entries have these, one after the other, in the field "rule"
    # Each changes a daily schedule in ZONE. Site n takes number n, modulo their count.
    schedules: Sequence[Json] = ({},)
    feed: Json = field(default_factory=dict)
    # Of the entries. The hours keep a series due once, and only once, across a clock change.
    age: timedelta = timedelta(days=1, hours=2)

    def site_names(self) -> list[str]:
        return [f"{self.name}{number}" for number in range(min(self.sites, self.count))]

    def _line(self, number: int, **body: Any) -> str:
        site = f"{self.name}{number % self.sites}"
        return json.dumps({"site": site, "form": self.form} | body) + "\n"

    def feeds(self) -> Iterator[str]:
        for number in range(len(self.site_names())):
            schedule = {"every": 1, "unit": "day", "timezone": ZONE}
            schedule |= self.schedules[number % len(self.schedules)]
            feed = {"feed": "3", "name": "Daily check", "schedule": schedule} | self.feed
            yield self._line(number, feed_saved=feed)

    def entries(self) -> Iterator[str]:
        pool = values_pool(self.fields)
        if self.padding:
            pool = [f'{pool[0][:-1]},"padding":"{"x" * self.padding}"}}']
        if self.rules:
            pool = [f'{it[:-1]},"rule":"{rule}"}}' for it, rule in zip(pool, cycle(self.rules))]
        submitted = instant((time.time() - self.age.total_seconds()) * 1000)
        for n in range(self.count):
            values = pool[n % len(pool)]
            yield (
                f'{{"site":"{self.name}{n % self.sites}","form":"{self.form}","time":"{submitted}",'
                f'"entry_submitted":{{"entry":"{FIRST_ENTRY + n}","values":{values}}}}}\n'
            )

    def moves(self, first_ms: int) -> Iterator[str]:
        """Spreads the targets evenly. A slot is a whole second, but a move takes milliseconds."""
        for n in range(self.count):
            when = instant(first_ms + n * STEADY_GAP_MS)
            move = {"kind": "move", "feed": "3", "entries": [str(FIRST_ENTRY + n)], "when": when}
            yield self._line(n, action=move)
