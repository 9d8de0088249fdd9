"""How series follow their entries, feeds and forms."""

from datetime import timedelta

import pytest

from harness import Answer, Tenant, events, wait_for

ENTRY_DELETED = {"entry_deleted": {"entry": "101"}}


def switched(active):
    return events.event(feed_switched={"feed": "3", "active": active})


def leave_traces(site):
    """Puts a value in a parent, a snapshot, a label and an issue, and returns it."""
    value = f"private-{site.name}"
    site.rule = lambda _: Answer(422, f"{value} is wrong".encode())
    site.send(
        events.feed_saved(snapshot=True, label="{field:1}"),
        events.entry_submitted(values={"1": value}),
        events.event(entry_updated={"entry": "101", "values": {"1": f"{value} again"}}),
    )
    site.published("attempts")
    assert site.stored().count(value.encode()) >= 4
    wait_for(lambda: site.mirrored().count(value.encode()) >= 4)
    return value.encode()


def assert_erased(site, value):
    wait_for(lambda: value not in site.stored(), "Redis to be rid of the value")
    wait_for(lambda: value not in site.mirrored(), "the state topic to be rid of the value")


@pytest.mark.parametrize("deletion", [ENTRY_DELETED, {"form_deleted": {}}], ids=["entry", "form"])
def test_a_deletion_cancels_and_erases(site, deletion):
    value = leave_traces(site)
    site.send(events.event(**deletion))
    site.series(status="canceled", cause=next(iter(deletion)))
    site.send(
        events.event(entry_updated={"entry": "101", "values": {"1": value.decode()}}),
        events.entry_submitted(values={"1": value.decode()}),
    )
    assert_erased(site, value)


def test_an_answer_after_the_deletion_brings_no_value_back(site):
    value = f"private-{site.name}"
    release = site.hold_open(Answer(422, value.encode()))
    site.send(events.feed_saved(), events.entry_submitted(values={"1": value}))
    site.requests(1)
    site.send(events.event(**ENTRY_DELETED))
    release.set()
    assert site.published("attempts")[0].reason == "http_422"
    assert_erased(site, value.encode())


def test_a_deletion_that_overtakes_its_submission_wins(site):
    site.send(events.feed_saved(), events.event(**ENTRY_DELETED), events.entry_submitted())
    assert site.statuses() == {}


def test_a_deleted_form_takes_no_new_feed(site):
    site.send(events.feed_saved(), events.event(form_deleted={}), events.feed_saved())
    assert "was deleted" in site.published("rejected")[0].cause


def test_a_feed_switched_off_and_on_resumes_those_series_and_no_others(site):
    site.start_series("1", "2")
    site.send(events.action("pause", "2"), switched(False), events.entry_submitted("3"))
    assert site.statuses() == {"3/1": "paused", "3/2": "paused"}
    site.send(switched(True))
    assert site.statuses() == {"3/1": "active", "3/2": "paused"}


def test_a_feed_saved_again_after_its_deletion_adopts_no_old_series(site):
    site.start_series("1", "2")
    site.send(
        events.action("pause", "2"),
        events.event(feed_deleted={"feed": "3"}),
        events.feed_saved(),
        events.entry_submitted("3", time=events.now()),
    )
    assert site.statuses() == {"3/1": "canceled", "3/2": "canceled", "3/3": "active"}


def test_a_feed_save_older_than_the_stored_one_is_ignored(site):
    now = events.now()
    stale = events.feed_saved(time=now - timedelta(minutes=1), schedule={"unit": "year"})
    site.send(events.feed_saved(time=now), stale, events.entry_submitted(time=now))
    assert site.target() == now + timedelta(days=1)


def test_a_purge_removes_its_site_though_a_request_is_open(site, service):
    neighbour = Tenant(service, "neighbour")
    neighbour.start_series("101")
    value = leave_traces(site)
    release = site.hold_open(Answer(body={"entry_id": "late-child"}))
    site.act("run")
    site.requests(2)
    service.cli("purge", site.name, "--yes", "--wait", "60s")
    release.set()
    assert_erased(site, value)
    assert_erased(site, f"{site.name}/7".encode())
    assert (site.statuses(), neighbour.statuses()) == ({}, {"3/101": "active"})
