"""Actions as events, and against a request that the receiver holds open."""

from datetime import timedelta

import pytest

from harness import Answer, events, schema, wait_for

SECOND = timedelta(seconds=1)
DAY = timedelta(days=1)


def in_flight(site, answer=None):
    """Returns the target whose request is open, and what releases it."""
    release = site.hold_open(answer or Answer())
    target = events.now()
    site.send(events.feed_saved(), events.entry_submitted(time=target - DAY))
    site.requests(1)
    return target, release


@pytest.mark.parametrize(("kind", "status"), [("pause", "paused"), ("cancel", "canceled")])
def test_a_pause_or_cancel_wins_and_the_attempt_counts(site, kind, status):
    _, release = in_flight(site)
    assert site.act(kind) == ""
    release.set()
    site.series(successes=1, status=status, target=None)
    assert len(site.requests()) == 1


def test_a_resume_does_not_bring_the_open_slot_back(site):
    target, release = in_flight(site)
    site.send(events.action("pause"), events.action("resume"))
    release.set()
    site.series(successes=1, status="active")
    assert (site.target(), len(site.requests())) == (target + DAY, 1)


def test_a_move_wins(site):
    _, release = in_flight(site)
    assert site.act("move", when="2099-03-04 05:06") == ""
    release.set()
    site.series(successes=1, target="2099-03-04T05:06:00Z")


def test_a_skip_takes_the_slot_after_the_open_one(site):
    target, release = in_flight(site)
    assert site.act("skip") == ""
    release.set()
    skipped, sent = site.published("attempts", 2)
    assert (skipped.outcome, sent.outcome) == (
        schema.OUTCOME_SKIPPED_ACTION,
        schema.OUTCOME_SUCCESS,
    )
    assert site.target() == target + 2 * DAY


def test_an_apply_wins(site):
    target, release = in_flight(site)
    site.send(events.feed_saved(schedule={"unit": "week"}), events.action("apply"))
    release.set()
    site.series(successes=1)
    assert (site.target(), len(site.requests())) == (target + 6 * DAY, 1)


def test_run_retry_and_start_are_refused(site):
    _, release = in_flight(site)
    assert "under way" in site.act("run")
    assert "under way" in site.act("retry")
    site.act("cancel")
    assert "under way" in site.act("start")
    release.set()
    site.series(successes=1)
    assert site.act("start") == ""
    site.series(successes=0, status="active")
    assert len(site.requests()) == 1


def test_an_error_after_a_cancel_is_recorded_and_not_tried_again(site):
    _, release = in_flight(site, Answer(500))
    site.act("cancel")
    release.set()
    (attempt,) = site.published("attempts")
    assert (attempt.outcome, attempt.status) == (schema.OUTCOME_FAILURE, schema.STATUS_CANCELED)
    assert len(site.requests()) == 1


def test_an_action_repeated_under_its_id_is_applied_once(site):
    target = site.start_series("101")
    run, skip = events.action("run"), events.action("skip", filter={})
    site.send(run, run)
    site.series(successes=1)
    site.send(skip, skip, events.action("pause"), events.action("resume"))
    site.send(run, skip)
    assert (site.target(), len(site.requests())) == (target + 2 * DAY, 1)


def test_a_bulk_action_keeps_its_order_with_later_events(site):
    site.start_series("1", "2", "3")
    site.send(
        events.action("pause", filter={}),
        events.action("resume", "2"),
        events.entry_submitted("4", time=events.now()),
        events.action("cancel", filter={"status": "paused"}),
        events.action("start", "3"),
    )
    assert site.statuses() == {"3/1": "canceled", "3/2": "active", "3/3": "active", "3/4": "active"}


def test_a_refusal_is_reported_and_stops_no_other_series(site):
    site.start_series("1", "2")
    site.act("cancel", "1")
    assert "is canceled" in site.act("pause", "1", "2", by="eve")
    assert "is canceled" in site.published("rejected")[0].cause
    changes = site.published("series", 4)
    assert [one.by for one in changes if one.status == schema.STATUS_PAUSED] == ["eve"]


def test_a_pause_until_a_time_ends_by_itself(site):
    target = site.start_series("101")
    # A loaded machine may let the time pass before the action is applied.
    wait_for(lambda: not site.act("pause", when=(events.now() + 3 * SECOND).isoformat()))
    site.series(status="active", cause="pause_ended")
    assert site.target() == target


def test_a_run_can_restart_the_rhythm(site):
    submitted = events.now() - 3 * DAY
    site.send(events.feed_saved(schedule={"unit": "week"}), events.entry_submitted(time=submitted))
    site.act("run", reanchor=True)
    site.series(successes=1)
    assert submitted + 10 * DAY <= site.target() <= events.now() + 7 * DAY
