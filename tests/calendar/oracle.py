"""A second calculation of a schedule's targets, which shares no code or method with Rondo's.

It counts every slot from the anchor, walks over closed days one by one, and asks zoneinfo.
"""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from itertools import count
from typing import Any
from zoneinfo import ZoneInfo

WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
DAY = timedelta(days=1)
SECOND = timedelta(seconds=1)


@dataclass(frozen=True)
class Schedule:
    """The fields of the Schedule message, with `closed` for `except`."""

    every: int
    unit: str
    timezone: str
    at: str = ""
    weekdays: tuple[str, ...] = WEEKDAYS
    end_date: str = ""
    on: str = ""
    roll: str = "forward"
    closed: tuple[str, ...] = ()

    def as_json(self) -> dict[str, Any]:
        fields = asdict(self)
        fields["except"] = fields.pop("closed")
        return fields

    @property
    def zone(self) -> tzinfo:
        if self.timezone[0] not in "+-":
            return ZoneInfo(self.timezone)
        offset = time.fromisoformat("00:00" + self.timezone).tzinfo
        assert offset is not None
        return offset

    @property
    def last_date(self) -> date:
        return date.fromisoformat(self.end_date or "2399-12-31")

    def is_open(self, day: date) -> bool:
        text = day.isoformat()
        return WEEKDAYS[day.weekday()] in self.weekdays and not any(
            entry[:10] <= text <= entry[-10:] for entry in self.closed
        )


def reading(instant: datetime, zone: tzinfo) -> datetime:
    """What the zone's clocks show."""
    return instant.astimezone(zone).replace(tzinfo=None, fold=0)


def first_instant(local: datetime, zone: tzinfo) -> datetime:
    """When the zone's time first reaches or passes `local`."""
    early, late = sorted(local.replace(tzinfo=zone, fold=fold).astimezone(UTC) for fold in (0, 1))
    if reading(early, zone) == local:
        return early
    while late - early > SECOND:
        middle = early + (late - early) // SECOND // 2 * SECOND
        early, late = (early, middle) if reading(middle, zone) >= local else (middle, late)
    return late


def _day_in_month(year: int, month: int, on: str) -> date:
    days = [day for n in range(31) if (day := date(year, month, 1) + n * DAY).month == month]
    place, _, kind = on.partition(" ")
    if kind in WEEKDAYS:
        days = [day for day in days if WEEKDAYS[day.weekday()] == kind]
    return days[-1] if place == "last" else days[: int(place.rstrip("stndrh"))][-1]


def _nominal_dates(schedule: Schedule, anchor: date) -> Iterator[date]:
    for units in count(schedule.every, schedule.every):
        if schedule.unit in ("day", "week"):
            yield anchor + units * (7 if schedule.unit == "week" else 1) * DAY
        else:
            years, month = divmod(
                anchor.month - 1 + units * (12 if schedule.unit == "year" else 1), 12
            )
            yield _day_in_month(anchor.year + years, month + 1, schedule.on or str(anchor.day))


def _dated_slots(schedule: Schedule, anchor: datetime, is_slot: bool) -> Iterator[datetime]:
    dates = _nominal_dates(schedule, anchor.date())
    for number in count(0 if is_slot else 1):
        day = next(dates) if number else anchor.date()
        while not schedule.is_open(day):
            day += -DAY if schedule.roll == "back" else DAY
        if day > schedule.last_date:
            return
        yield first_instant(datetime.combine(day, anchor.time()), schedule.zone)


def _elapsed_slots(schedule: Schedule, anchor: datetime, is_slot: bool) -> Iterator[datetime]:
    step = timedelta(**{schedule.unit + "s": schedule.every})
    for number in count(0 if is_slot else 1):
        day = reading(anchor + number * step, schedule.zone).date()
        if day > schedule.last_date:
            return
        if schedule.is_open(day):
            yield anchor + number * step


def targets(
    schedule: Schedule,
    submitted: datetime,
    after: datetime | None = None,
    anchor_date: date | None = None,
) -> Iterator[datetime]:
    """The targets in UTC of a parent submitted then. `anchor_date` is its date field's value."""
    submitted = submitted.astimezone(UTC)
    own = reading(submitted.replace(microsecond=0), schedule.zone)
    time_of_day = time.fromisoformat(schedule.at) if schedule.at else own.time()
    anchor = datetime.combine(anchor_date or own.date(), time_of_day)
    start = first_instant(anchor, schedule.zone)
    is_slot = anchor_date is not None and start > submitted
    if schedule.unit not in ("hour", "minute"):
        slots = _dated_slots(schedule, anchor, is_slot)
    elif schedule.at or anchor_date:
        slots = _elapsed_slots(schedule, start, is_slot)
    else:
        slots = _elapsed_slots(schedule, submitted.replace(microsecond=0), is_slot)

    latest = max(submitted, after or submitted)
    for slot in slots:
        if slot > latest:
            latest = slot
            yield slot
