"""Seeded random RRULEs against python-dateutil, and cron lines against croniter."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import groupby, islice, takewhile
from random import Random

from croniter import croniter
from dateutil.rrule import rrulestr

from .oracle import DAY, WEEKDAYS, Schedule, first_instant, reading, rolled
from .test_oracle import ODD_ZONES, SEED, Case, previews, random_closed

DAYS = [name[:2].upper() for name in WEEKDAYS]
PERIOD_DAYS = {"MINUTELY": 1, "HOURLY": 2, "DAILY": 9, "WEEKLY": 30, "MONTHLY": 90, "YEARLY": 900}


def some(random, items, most=3):
    return ",".join(map(str, random.sample(list(items), random.randint(1, most))))


def places(last):
    return [*range(-last, 0), *range(1, last + 1)]


def random_days(random, frequency):
    """Parts that can match together: dateutil searches to the year 9999 for those that cannot."""
    choices = [{}, {"BYDAY": some(random, DAYS, 5)}, {"BYMONTHDAY": some(random, places(31))}]
    choices.append({"BYDAY": some(random, DAYS, 5), "BYMONTHDAY": some(random, places(28), 9)})
    if frequency in ("MONTHLY", "YEARLY"):
        choices.append({"BYDAY": some(random, [f"{n}{d}" for n in places(5) for d in DAYS])})
    parts = random.choice(choices)
    if random.random() < 0.3:
        parts["BYMONTH"] = "1," + some(random, range(2, 13), 6)
    if frequency == "YEARLY" and random.random() < 0.4:
        return random.choice(
            [
                {"BYYEARDAY": some(random, places(366))},
                {"BYDAY": some(random, [f"{n}{d}" for n in places(52) for d in DAYS])},
                {"BYWEEKNO": some(random, [1, -1, *range(2, 52, 7)]), "BYDAY": some(random, DAYS)},
            ]
        )
    return parts


def random_rule(random, start):
    frequency = random.choice(list(PERIOD_DAYS))
    parts = {"FREQ": frequency, **random_days(random, frequency)}
    if frequency == "MINUTELY":
        parts.pop("BYMONTH", None)
    for name, value, share in [
        ("INTERVAL", random.choice([11, 13, 97] if frequency == "MINUTELY" else [5, 11]), 0.4),
        ("WKST", random.choice(DAYS), 0.3),
        ("BYHOUR", some(random, range(24)), 0.4),
        ("BYMINUTE", some(random, range(60)), 0.4),
        ("BYSECOND", random.randrange(60), 0.2),
        ("BYSETPOS", f"{random.choice([1, -1])},{some(random, places(5))}", 0.25),
        random.choice(
            [
                ("COUNT", random.randint(1, 12), 0.3),
                ("UNTIL", f"{start + PERIOD_DAYS[frequency] * DAY:%Y%m%dT%H%M%S}", 0.3),
            ]
        ),
    ]:
        if random.random() < share:
            parts[name] = value
    if frequency == "WEEKLY" and "BYSETPOS" in parts:
        # dateutil counts the first week's positions from DTSTART, and not from the week's start.
        parts["WKST"] = DAYS[start.weekday()]
    return ";".join(f"{name}={value}" for name, value in parts.items())


def random_start(random):
    return datetime(1990, 1, 1, tzinfo=UTC) + timedelta(seconds=random.randrange(10**9 * 3))


def expected(case, local_times):
    """The first targets of a rule's local times, once closed days and the zone have moved them."""
    schedule = case.schedule
    own = reading(case.submitted, schedule.zone)
    drops = "HOURLY" in schedule.rrule or "MINUTELY" in schedule.rrule
    ahead = (at for at in takewhile(lambda at: at.year < 2400, local_times) if at > own)
    latest = case.after or case.submitted
    for day, times in groupby(
        ahead, lambda at: at.date() if drops else rolled(schedule, at.date())
    ):
        for at in sorted(at.time() for at in times if schedule.is_open(day)):
            target = first_instant(datetime.combine(day, at), schedule.zone)
            if target > latest:
                latest = target
                yield target


def random_case(random, start, span_days):
    schedule = Schedule(0, "unspecified", random.choice([*ODD_ZONES, "UTC"]))
    if random.random() < 0.3:
        schedule = replace(
            schedule,
            weekdays=tuple(random.sample(WEEKDAYS, 6)),
            closed=tuple(random_closed(random, start.date(), span_days)),
            roll=random.choice(["forward", "back", "modified"]),
        )
    after = start + random.random() * span_days * DAY if random.random() < 0.3 else None
    return Case(schedule, start, after, count=8)


def compare(cases, local_times):
    full = 0
    for case, found in zip(cases, previews(cases), strict=True):
        wanted = list(islice(expected(case, local_times(case)), case.count))
        assert found == wanted, f"RONDO_SEED={SEED}: {case.request()}"
        full += len(found) == case.count
    assert full > len(cases) / 2


def local_start(case):
    return reading(case.submitted, case.schedule.zone)


def test_random_rules_agree_with_dateutil():
    random = Random(SEED)
    cases = []
    for _ in range(500):
        case = random_case(random, random_start(random), 20)
        rule = random_rule(random, local_start(case))
        cases.append(replace(case, schedule=replace(case.schedule, rrule=rule)))
    compare(cases, lambda case: rrulestr(case.schedule.rrule, dtstart=local_start(case)))


def cron_field(random, low, high, *specials):
    first, last = sorted(random.sample(range(low + 1, high + 1), 2))
    step = random.randint(2, 5)
    forms = [f"{first}", f"{first}-{last}", f"*/{step}", f"{first}-{last}/{step}"]
    return random.choice(["*", "*", *forms, some(random, range(low, high + 1)), *specials])


def test_random_cron_lines_agree_with_croniter():
    random = Random(SEED)
    cases = []
    for _ in range(500):
        day = cron_field(random, 1, 28, "L", "15,31")
        nth = ["fri#2", "L3"] if day == "*" else []
        fields = [cron_field(random, 0, 59), cron_field(random, 0, 23), day]
        fields.append(cron_field(random, 1, 12, "jan-mar", "OCT"))
        fields.append(cron_field(random, 0, 6, "mon-fri", "7", "5-7", "SUN", *nth))
        case = random_case(random, random_start(random), 1)
        schedule = replace(case.schedule, cron=" ".join(fields), closed=())
        cases.append(replace(case, schedule=schedule))
    compare(cases, lambda case: croniter(case.schedule.cron, local_start(case)).all_next(datetime))
