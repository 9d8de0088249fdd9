"""What a child is made of, and what becomes of an attempt that goes wrong."""

from datetime import timedelta

from harness import Answer, events, schema


def edited(values, time=None):
    return events.event(time=time, entry_updated={"entry": "101", "values": values})


def test_children_get_the_current_values_or_the_snapshot(site):
    then = events.now() - timedelta(seconds=10)
    site.send(
        events.feed_saved("current"),
        events.feed_saved("snapshot", snapshot=True),
        events.entry_submitted(values={"1": "first"}, time=then),
        edited({"1": "second"}, then + timedelta(seconds=1)),
        edited({"1": "third"}, then + timedelta(seconds=3)),
        edited({"1": "stale"}, then + timedelta(seconds=2)),
        events.action("run", feed="", filter={}),
    )
    children = {request.data["feed"]: request.data["values"] for request in site.requests(2)}
    assert children == {"current": {"1": "third"}, "snapshot": {"1": "first"}}


def test_the_run_condition_sees_the_prepared_values(site):
    if_paid = {"rules": [{"field": "2", "operator": "is", "value": "paid"}]}
    site.send(
        events.feed_saved("omits", omit=["2"], run_condition=if_paid),
        events.feed_saved("keeps", omit=["1"], run_condition=if_paid),
        events.entry_submitted(values={"1": "Ada", "2": "paid"}),
    )
    outcomes = {one.series.split("/")[2]: one.outcome for one in site.published("attempts", 2)}
    assert outcomes == {"omits": schema.OUTCOME_SKIPPED_CONDITION, "keeps": schema.OUTCOME_SUCCESS}
    assert [request.data["values"] for request in site.requests()] == [{"2": "paid"}]


def test_tries_back_off_and_repeat_the_same_child(site):
    site.rule = lambda _: Answer(500 if len(site.requests()) < 3 else 200)
    site.send(events.feed_saved(overrides={"8": "{unique_id}"}), events.entry_submitted())
    (attempt,) = site.published("attempts")
    assert (attempt.outcome, attempt.tries) == (schema.OUTCOME_SUCCESS, 3)
    first, second, third = site.requests()
    assert first.id == second.id == third.id == attempt.occurrence
    assert first.data == second.data == third.data
    assert second.arrived_ms - first.arrived_ms >= 45
    assert third.arrived_ms - second.arrived_ms >= 195


def test_failures_stop_a_series_at_the_threshold_and_a_success_closes_its_issue(site):
    site.rule = lambda _: Answer(500)
    site.send(events.feed_saved(failure_threshold=2), events.entry_submitted())
    assert site.published("attempts")[0].tries == 3
    assert site.series(status="active")["issue"]["reason"] == "http_500"
    site.act("run")
    site.series(status="stopped", cause="failure_threshold", target=None)
    assert len(site.requests()) == 6

    site.rule = lambda _: Answer()
    site.act("retry")
    assert not site.series(status="stopped", successes=1).get("issue")
    assert site.requests()[-1].id == site.requests()[-2].id


def test_a_refusals_words_stay_with_the_issue_and_off_the_topics(site):
    site.rule = lambda _: Answer(422, b"Ada is not a number")
    site.send(events.feed_saved(), events.entry_submitted())
    assert "Ada" not in str(site.published("attempts"))
    assert "Ada is not a number" in site.series()["issue"]["detail"]


def test_a_site_that_is_down_costs_its_series_nothing(site):
    site.rule = lambda _: Answer(503)
    site.send(events.feed_saved(), events.entry_submitted("1"), events.entry_submitted("2"))
    site.requests(3)
    assert "down (http_503)" in site.act("run", "1")
    site.rule = lambda _: Answer()
    assert [one.outcome for one in site.published("attempts", 2)] == [schema.OUTCOME_SUCCESS] * 2


def test_a_series_that_alone_is_forbidden_has_a_failure_of_its_own(site):
    site.rule = lambda request: Answer(403 if request.data["parent_entry"] == "1" else 200)
    site.send(events.feed_saved(), events.entry_submitted("1"))
    site.requests(1)
    site.send(events.entry_submitted("2"))
    reasons = {one.series[-1]: one.reason for one in site.published("attempts", 2)}
    assert reasons == {"1": "http_403", "2": ""}


def test_a_child_that_overrides_make_too_large_fails_without_a_request(site):
    feed = events.feed_saved(overrides={"2": "{field:1}" * 6})
    site.send(feed, events.entry_submitted(values={"1": "x" * 100_000}))
    [attempt] = site.published("attempts")
    assert (attempt.outcome, attempt.reason) == (schema.OUTCOME_FAILURE, "too_large")
    assert not site.requests()
