"""Stored targets follow a site's closed dates, and the tz database."""

import shutil
import subprocess
from datetime import timedelta

from harness import Tenant, events, schema, wait_for

DAY = timedelta(days=1)
HOUR = timedelta(hours=1)
ZONE = "Europe/Paris"  # with rules of our own; `send` must know the name


def close(site, *days):
    dates = ",".join(day.date().isoformat() for day in days)
    site.stack.cli("site", "set", site.name, "--closed", f"holidays={dates}")
    site.send()


def test_an_edited_list_moves_targets_either_way_and_back(site):
    now = events.now()
    slot = now + 7 * DAY
    weekly = {"unit": "week", "except": ["holidays"]}
    close(site, now - 9 * DAY)
    site.send(
        events.feed_saved("forward", schedule=weekly),
        events.feed_saved("back", schedule=weekly | {"roll": "back"}),
        events.feed_saved("listless", schedule={"unit": "week"}),
        events.entry_submitted(time=now),
    )

    def targets():
        return [site.target(feed=feed) for feed in ("forward", "back", "listless")]

    close(site, slot)
    assert targets() == [slot + DAY, slot - DAY, slot]
    site.act("run", feed="back")
    site.series(feed="back", successes=1)
    close(site)
    assert targets() == [slot, slot + 7 * DAY, slot]


def release(folder, version, offset_hours):
    """Writes a tz database with one zone."""
    folder.mkdir(exist_ok=True)
    source = folder / "source.txt"
    source.write_text(f"# version {version}\nZone {ZONE} {offset_hours}:00 - TST\n")
    subprocess.run([shutil.which("zic") or "/usr/sbin/zic", "-d", folder, source], check=True)
    source.rename(folder / "tzdata.zi")
    return {"TZDIR": str(folder)}


def due_ms(site):
    return site.redis.zscore(site.key("due"), "7/3/101")


def start_in_zone(stack, due):
    site = Tenant(stack, "acme")
    site.send(
        events.feed_saved(schedule={"timezone": ZONE}), events.entry_submitted(time=due - DAY)
    )
    assert due_ms(site) == due.timestamp() * 1000
    return site


def test_a_target_that_new_tz_data_puts_in_the_past_runs_once(stack, tmp_path):
    stack.run(variables=release(tmp_path / "zones", "2027a", 1))
    due = events.now() + HOUR
    site = start_in_zone(stack, due)
    release(tmp_path / "zones", "2027b", 3)
    (attempt,) = site.published("attempts")
    assert attempt.outcome == schema.OUTCOME_SUCCESS
    assert attempt.next_target_ms == (due + DAY - 2 * HOUR).timestamp() * 1000
    assert len(site.requests()) == 1


def test_where_processes_differ_in_tz_data_the_newest_wins(stack, tmp_path):
    old = release(tmp_path / "old", "2027a", 1)
    stack.run(variables=old)
    due = events.now() + 5 * HOUR
    site = start_in_zone(stack, due)
    stack.run(roles="worker", variables=release(tmp_path / "new", "2027b", 0))
    corrected_ms = (due + HOUR).timestamp() * 1000
    wait_for(lambda: due_ms(site) == corrected_ms)

    # A target that is worked out afresh follows the new data too.
    for active in (False, True):
        site.send(events.event(feed_switched={"feed": "3", "active": active}))
    assert due_ms(site) == corrected_ms
