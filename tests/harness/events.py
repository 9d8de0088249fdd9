"""Events in their JSON form, for `Stack.send`. The defaults make the series acme/7/3/101."""

import uuid
from datetime import UTC, datetime, timedelta
from typing import Any

Json = dict[str, Any]


def now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


def due_in(seconds: float) -> datetime:
    """The submission time that makes the default, daily feed first due then."""
    return now() + timedelta(days=-1, seconds=seconds)


def event(site: str = "acme", form: str = "7", time: datetime | None = None, **body: Any) -> Json:
    """Any event, as in `event(entry_deleted={"entry": "101"})`."""
    stamp = {"time": time.isoformat()} if time else {}
    return {"id": uuid.uuid4().hex, "site": site, "form": form} | stamp | body


def feed_saved(
    feed: str = "3",
    *,
    site: str = "acme",
    form: str = "7",
    time: datetime | None = None,
    schedule: Json | None = None,
    **settings: Any,
) -> Json:
    """A feed that is daily in UTC, except as `schedule` says."""
    schedule = {"every": 1, "unit": "day", "timezone": "UTC"} | (schedule or {})
    body = {"feed": feed, "name": "Check", "schedule": schedule} | settings
    return event(site, form, time, feed_saved=body)


def entry_submitted(
    entry: str = "101",
    values: Json | None = None,
    *,
    site: str = "acme",
    form: str = "7",
    time: datetime | None = None,
    **more: Any,
) -> Json:
    """An entry whose series, by default, is due at once under the default feed."""
    body = {"entry": entry, "values": {"1": "Ada"} if values is None else values} | more
    return event(site, form, time or due_in(0), entry_submitted=body)


def entry_due_later(entry: object = "101", values: Json | None = None, **more: Any) -> Json:
    """An entry that is submitted now, and so first due tomorrow under the default feed."""
    return entry_submitted(str(entry), values, time=now(), **more)


def action(kind: str, *entries: str, feed: str = "3", **arguments: Any) -> Json:
    """On the named entries' series or, unless a `filter` is given, on the default one."""
    named = {} if "filter" in arguments else {"entries": entries or ["101"]}
    return event(action={"kind": kind, "feed": feed} | named | arguments)
