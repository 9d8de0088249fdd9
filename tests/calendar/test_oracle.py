"""Seeded comparisons of `rondo preview` with the oracle, and with dateutil's rrule."""

import json
import os
import shutil
import subprocess
import zoneinfo
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from itertools import islice, pairwise
from pathlib import Path
from random import Random

import pytest
from dateutil import rrule

from harness import rondo

from .oracle import DAY, SECOND, WEEKDAYS, Schedule, reading, targets

SEED = int(os.environ.get("RONDO_SEED", "1"))
ZONES = sorted(zoneinfo.available_timezones() - {"Factory", "localtime"})
ODD_ZONES = ["Europe/Dublin", "Australia/Lord_Howe", "America/Nuuk", "America/Santiago"]
ODD_ZONES += ["Africa/Casablanca", "America/St_Johns", "Pacific/Apia", "Asia/Gaza", "Africa/Cairo"]
PLACES = {"1st": 1, "2nd": 2, "3rd": 3, "4th": 4, "last": -1}
ONS = ["last day", *map(str, range(1, 32)), *(f"{p} {w}" for p in PLACES for w in WEEKDAYS)]
DISTINCT_ONS = [*ONS, *map(str, range(-31, -1))]


@dataclass
class Case:
    schedule: Schedule
    submitted: datetime
    after: datetime | None = None
    anchor: date | None = None
    count: int = 6

    def request(self):
        fields = {"from": self.submitted, "after": self.after, "anchor": self.anchor}
        fields = {name: value.isoformat() for name, value in fields.items() if value}
        return json.dumps({"schedule": self.schedule.as_json(), "count": self.count, **fields})

    def expected(self):
        all_targets = targets(self.schedule, self.submitted, self.after, self.anchor)
        return list(islice(all_targets, self.count))


def previews(cases):
    """Each case's targets. A schedule that can never run has none."""
    requests = "\n".join(case.request() for case in cases)
    lines = rondo("preview", "--batch", stdin=requests, status=None).stdout.splitlines()
    for answer in map(json.loads, lines):
        assert not answer["refusal"] or "can never land" in answer["refusal"]
        yield [datetime.fromisoformat(target["target"]) for target in answer["targets"]]


def compare(cases):
    for case, found in zip(cases, previews(cases), strict=True):
        assert found == case.expected(), f"RONDO_SEED={SEED}: {case.request()}"


def clock_changes(zone, year):
    days = [datetime(year, 1, 10, tzinfo=UTC) + 8 * n * DAY for n in range(44)]
    for early, late in pairwise(days):
        offset = early.astimezone(zone).utcoffset()
        if late.astimezone(zone).utcoffset() != offset:
            while late - early > SECOND:
                middle = early + (late - early) // SECOND // 2 * SECOND
                unchanged = middle.astimezone(zone).utcoffset() == offset
                early, late = (middle, late) if unchanged else (early, middle)
            yield late


def cases_around_changes(random, name, years):
    """Slots at the edges of each gap or repeated hour, and inside it."""
    zone = zoneinfo.ZoneInfo(name)
    for change in (change for year in years for change in clock_changes(zone, year)):
        before, since = reading(change - SECOND, zone) + SECOND, reading(change, zone)
        for local in (before, since, before + (since - before) / 2):
            at = f"{local + timedelta(minutes=random.choice([-1, 0, 0, 1])):%H:%M}"
            after = random.choice([None, change + random.randint(-4000, 4000) * SECOND])
            yield Case(Schedule(1, "day", name, at), change - 3 * DAY, after, count=4)
        closed = (random.choice([before, since]).date().isoformat(),)
        yield Case(Schedule(30, "minute", name, closed=closed), change - DAY / 12, count=9)


def cases_for_every_zone():
    random = Random(SEED)
    cases = []
    for name in ZONES:
        years = [random.randint(1970, 2026), random.randint(2027, 2040), random.randint(2038, 2399)]
        if name in ODD_ZONES:
            years += [1972, 1990, 2011, 2027, 2037, 2038, 2399]
        cases += cases_around_changes(random, name, years)
        cases.append(Case(Schedule(70, "year", name), datetime(1970, 6, 1, tzinfo=UTC)))
    assert len(cases) > 5000
    return cases


def test_every_zone_agrees_around_its_clock_changes():
    compare(cases_for_every_zone())


@pytest.fixture
def slim_zones(tmp_path, monkeypatch):
    """The system's database, compiled to files that leave all they can to their closing rule."""
    source = next(p for folder in zoneinfo.TZPATH if (p := Path(folder, "tzdata.zi")).exists())
    zic = shutil.which("zic") or "/usr/sbin/zic"
    subprocess.run([zic, "-b", "slim", "-d", tmp_path, source], check=True)
    monkeypatch.setenv("TZDIR", str(tmp_path))
    zoneinfo.reset_tzpath([tmp_path])
    zoneinfo.ZoneInfo.clear_cache()
    yield
    zoneinfo.reset_tzpath()
    zoneinfo.ZoneInfo.clear_cache()


def test_slim_zone_files_agree_too(slim_zones):
    compare(cases_for_every_zone())


def random_closed(random, start, span_days):
    for _ in range(random.choice([0, 0, 1, 3, 8])):
        first = start + random.randint(-3, span_days) * DAY
        last = first + random.randint(0, 45) * DAY
        yield random.choice([f"{first}", f"{first}..{last}", f"{first:%m-%d}"])


def random_case(random):
    """Any options together, with dates near enough to the slots to matter."""
    unit_days = {"minute": 0.001, "hour": 0.05, "day": 1, "week": 7, "month": 31, "year": 365}
    unit = random.choice([*unit_days, "day", "month"])
    every = random.choice([45, 90, 1000] if unit == "minute" else [1, 1, 1, 2, 3, 7, 13])
    span = int(6 * every * unit_days[unit]) + 2
    submitted = datetime(1985, 1, 1, tzinfo=UTC) + random.random() * 250 * 365 * DAY
    start = submitted.date()

    def maybe(value, otherwise=None):
        return value if random.random() < 0.4 else otherwise

    def several(items):
        return ",".join(random.sample(items, random.choice([1, 1, 2, 3])))

    times = [f"{hour:02}:{minute:02}" for hour in (0, 1, 2, 9, 23) for minute in (0, 30)]
    days = {"week": WEEKDAYS, "month": DISTINCT_ONS, "year": DISTINCT_ONS}.get(unit)
    schedule = Schedule(
        every,
        unit,
        random.choice([*ODD_ZONES, "-03:30", "+14:00", "UTC", random.choice(ZONES)]),
        at=maybe("", random.choice(times) if unit_days[unit] < 1 else several(times)),
        weekdays=maybe(tuple(random.sample(WEEKDAYS, random.randint(1, 6))), WEEKDAYS),
        end_date=maybe(f"{start + random.randint(-1, span) * DAY}", ""),
        on=maybe(several(days), "") if days else "",
        roll=random.choice(["forward", "back", "modified"]),
        first=maybe("next", "interval"),
        starts_after=maybe(maybe(f"{random.randint(1, 40)} days", ""), ""),
        closed=tuple(random_closed(random, start, min(span, 400))),
    )
    after = maybe(submitted + random.random() * span * random.choice([1, 2]) * DAY)
    return Case(schedule, submitted, after, maybe(start + random.randint(-40, 40) * DAY))


def test_all_options_agree_in_any_combination():
    random = Random(SEED)
    cases = [random_case(random) for _ in range(6000)]
    assert sum(len(case.expected()) == case.count for case in cases[:300]) > 150
    compare(cases)


def rrule_parts(on):
    place, _, kind = on.partition(" ")
    if kind in WEEKDAYS:
        return {"byweekday": rrule.weekday(WEEKDAYS.index(kind), PLACES[place])}
    if kind == "day":
        return {"bymonthday": -1}
    return {"bymonthday": (int(place), -1), "bysetpos": 1}  # the last day of a shorter month


def test_days_of_the_month_agree_with_rrule():
    random = Random(SEED)
    cases, expected = [], []
    for on in ONS:
        for every, unit in [(1, "month"), (5, "month"), (1, "year"), (3, "year")]:
            submitted = datetime(1990, 1, 1, tzinfo=UTC) + random.randrange(40000) * DAY
            cases.append(Case(Schedule(every, unit, "UTC", on=on), submitted, count=14))
            months = every * (12 if unit == "year" else 1)
            rule = rrule.rrule(rrule.MONTHLY, submitted.replace(day=1), months, **rrule_parts(on))
            expected.append(rule[1:15])  # the interval comes first
    assert list(previews(cases)) == expected


def test_the_last_business_day_agrees_with_rrule():
    submitted = datetime(2026, 12, 1, tzinfo=UTC)
    schedule = Schedule(1, "month", "UTC", on="last day", weekdays=WEEKDAYS[:5], roll="back")
    rule = rrule.rrule(rrule.MONTHLY, submitted, byweekday=range(5), bysetpos=-1)
    assert list(previews([Case(schedule, submitted, count=400)])) == [rule[1:401]]
