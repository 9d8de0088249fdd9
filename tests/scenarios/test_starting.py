"""Which entries start a series, and which never do."""

from datetime import timedelta

from harness import Answer, events, schema
from harness.events import entry_due_later

IF_ADA = {"rules": [{"field": "1", "operator": "is", "value": "ada"}]}


def test_an_entry_starts_a_series_for_each_active_feed_whose_condition_passes(site):
    feeds = [
        events.feed_saved("all"),
        events.feed_saved("ada", start_condition=IF_ADA),
        events.feed_saved("off", active=False),
    ]
    site.send(*feeds, entry_due_later("1", {"1": " ADA "}), entry_due_later("2", {"1": "Bob"}))
    assert set(site.statuses()) == {"all/1", "ada/1", "all/2"}


def test_a_repeat_revives_no_series_that_ended_or_was_deleted(site):
    entries = [entry_due_later("1"), entry_due_later("2")]
    site.send(events.feed_saved(), *entries, events.action("cancel", "1"))
    site.send(
        events.event(entry_deleted={"entry": "2"}),
        *entries,
        entry_due_later("1"),
        entry_due_later("2"),
    )
    assert site.statuses() == {"3/1": "canceled", "3/2": "canceled"}


def test_a_submission_older_than_ended_series_are_kept_is_pointed_to_start(site):
    site.send(events.feed_saved(), events.entry_submitted(time=events.now() - timedelta(days=91)))
    assert "start action" in site.published("rejected")[0].cause
    assert site.statuses() == {}
    assert site.act("start", values={"1": "Ada"}) == ""
    assert site.target() > events.now()


def test_the_limit_comes_from_a_field_and_a_bad_one_is_reported(site):
    limited = events.feed_saved(schedule={"max_successes_field": "9"})
    site.send(limited, events.entry_submitted("1", {"9": 1}), entry_due_later("2", {"9": "plenty"}))
    site.series("1", status="completed", successes=1)
    assert set(site.statuses()) == {"3/1"}
    (rejection,) = site.published("rejected")
    assert "field 9" in rejection.cause
    assert "plenty" not in rejection.cause


def test_a_date_field_that_lies_ahead_is_the_first_slot(site):
    contract = {"unit": "month", "at": "08:00", "anchor_field": "5"}
    site.send(events.feed_saved(schedule=contract), entry_due_later(values={"5": "2099-01-31"}))
    site.series(target="2099-01-31T08:00:00Z")


def test_saving_a_feed_changes_only_the_series_that_start_afterwards(site):
    site.send(
        events.feed_saved(),
        entry_due_later("1"),
        events.feed_saved(schedule={"every": 9}),
        entry_due_later("2"),
    )
    assert round((site.target("2") - site.target("1")) / timedelta(days=1)) == 8


def test_an_entry_that_carries_an_occurrence_starts_nothing(site):
    site.send(events.feed_saved(), entry_due_later(occurrence="any"))
    assert site.statuses() == {}


def test_an_entry_whose_id_an_attempt_got_back_starts_nothing(site):
    site.rule = lambda _: Answer(body={"entry_id": 900})
    site.send(events.feed_saved(), events.entry_submitted())
    assert site.published("attempts")[0].child_entry == "900"
    site.send(entry_due_later("900"), entry_due_later("900"), entry_due_later("901"))
    assert set(site.statuses()) == {"3/101", "3/901"}
    assert "child" in site.act("start", "900", values={"1": "Ada"})


def test_a_child_whose_event_overtakes_the_answer_has_its_series_canceled(site):
    release = site.hold_open(Answer(body={"entry_id": "900"}))
    site.send(events.feed_saved(), events.entry_submitted())
    site.requests(1)
    site.send(entry_due_later("900"))
    site.series("900", status="active")
    release.set()
    site.series("900", status="canceled", cause="parent_is_child")


def test_an_older_entry_that_merely_has_the_returned_id_keeps_its_series(site):
    site.rule = lambda _: Answer(body={"entry_id": "900"})
    site.send(events.feed_saved(), entry_due_later("900"))
    site.send(events.entry_submitted())
    assert site.published("attempts")[0].outcome == schema.OUTCOME_SUCCESS
    assert site.statuses()["3/900"] == "active"
