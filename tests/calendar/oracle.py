"""A second calculation of a schedule's targets, which shares no code or method with Rondo's.

It counts every slot from the anchor, walks over closed days one by one, and asks zoneinfo.
"""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from itertools import count, groupby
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
    first: str = "interval"
    starts_after: str = ""
    rrule: str = ""
    cron: str = ""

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
    def times(self) -> list[time]:
        return sorted(time.fromisoformat(at) for at in self.at.split(",") if at)

    @property
    def last_date(self) -> date:
        return date.fromisoformat(self.end_date or "2399-12-31")

    def is_open(self, day: date) -> bool:
        text = day.isoformat()
        return WEEKDAYS[day.weekday()] in self.weekdays and not any(
            entry == text[5:] if len(entry) == 5 else entry[:10] <= text <= entry[-10:]
            for entry in self.closed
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
    number = -1 if place == "last" else int(place.rstrip("stndrh"))
    return days[number:][0] if number < 0 else days[:number][-1]


def _period_dates(schedule: Schedule, anchor: date, units: int) -> set[date]:
    """The dates of the period that lies so many units after the anchor's."""
    if schedule.unit == "day":
        return {anchor + units * DAY}
    if schedule.unit == "week":
        monday = anchor + (7 * units - anchor.weekday()) * DAY
        names = (schedule.on or WEEKDAYS[anchor.weekday()]).split(",")
        return {monday + WEEKDAYS.index(name) * DAY for name in names}
    years, month = divmod(anchor.month - 1 + units * (12 if schedule.unit == "year" else 1), 12)
    ons = (schedule.on or str(anchor.day)).split(",")
    return {_day_in_month(anchor.year + years, month + 1, on) for on in ons}


def _nominal_dates(schedule: Schedule, anchor: date, is_slot: bool) -> Iterator[date]:
    own = sorted(day for day in _period_dates(schedule, anchor, 0) if day >= anchor)
    if is_slot:
        yield anchor
    if "," in schedule.on if is_slot else schedule.first == "next":
        yield from own
    for units in count(schedule.every, schedule.every):
        yield from sorted(_period_dates(schedule, anchor, units))


def _open_day(schedule: Schedule, day: date, step: timedelta) -> date:
    while not schedule.is_open(day):
        day += step
    return day


def rolled(schedule: Schedule, day: date) -> date:
    later = _open_day(schedule, day, DAY)
    leaves_month = (later.year, later.month) != (day.year, day.month)
    back = schedule.roll == "back" or (schedule.roll == "modified" and leaves_month)
    return _open_day(schedule, day, -DAY) if back or day <= schedule.last_date < later else later


def _dated_slots(
    schedule: Schedule, anchor: datetime, is_slot: bool, submitted: datetime
) -> Iterator[datetime]:
    times = schedule.times or [anchor.time()]
    takes_next = schedule.first == "next"
    start_day = _open_day(schedule, anchor.date(), DAY)
    start_is_lost = (
        (is_slot or takes_next)
        and datetime.combine(rolled(schedule, anchor.date()), anchor.time()) <= submitted < anchor
        and start_day <= schedule.last_date
    )

    def run_day(day: date) -> date:
        return start_day if start_is_lost and day <= start_day else rolled(schedule, day)

    for day, nominals in groupby(_nominal_dates(schedule, anchor.date(), is_slot), run_day):
        if day > schedule.last_date:
            return
        last = max(nominals)
        for at in times:
            if takes_next and datetime.combine(last, at) <= submitted:
                continue
            if takes_next or is_slot or day >= anchor.date():
                yield first_instant(datetime.combine(day, at), schedule.zone)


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
    time_of_day = schedule.times[0] if schedule.at else own.time()
    if schedule.starts_after and not anchor_date:
        anchor_date = own.date() + int(schedule.starts_after.removesuffix(" days")) * DAY
    anchor = datetime.combine(anchor_date or own.date(), time_of_day)
    start = first_instant(anchor, schedule.zone)
    is_slot = anchor_date is not None and start > submitted
    if schedule.unit not in ("hour", "minute"):
        slots = _dated_slots(schedule, anchor, is_slot and schedule.first != "next", own)
    elif schedule.at or anchor_date:
        slots = _elapsed_slots(schedule, start, is_slot or schedule.first == "next")
    else:
        slots = _elapsed_slots(schedule, submitted.replace(microsecond=0), is_slot)

    latest = max(submitted, after or submitted)
    for slot in slots:
        if slot > latest:
            latest = slot
            yield slot
