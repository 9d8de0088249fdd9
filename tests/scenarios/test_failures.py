"""Runs that fail: what each answer means, automatic retries, unsent runs, and the limit."""

import threading

import pytest

from harness import Answer, events, schema, wait_for

SETTINGS = {"retry_schedule": "300ms,1h", "request_timeout": "3s"}
INVOICE = {"overrides": {"2": "INV-{number}"}, "failure_threshold": 0}


def name(site, entry="101"):
    return f"{site.name}/7/3/{entry}"


def unsent(site):
    return [
        one["series"] for one in site.stack.json("series", "list", "--unsent", "--site", site.name)
    ]


@pytest.mark.parametrize("status", [404, 500])
def test_a_run_that_meets_errors_is_retried_under_its_id(site, status):
    site.rule = lambda _: Answer(status if len(site.requests()) <= 3 else 200)
    site.send(events.feed_saved(), events.entry_submitted())
    failed, again = site.published("attempts", 2)
    assert (failed.reason, failed.in_doubt) == (f"http_{status}", status == 500)
    assert failed.next_retry_ms <= again.started_ms
    assert (again.trigger, again.outcome) == (schema.TRIGGER_AUTO_RETRY, schema.OUTCOME_SUCCESS)
    assert {request.id for request in site.requests()} == {failed.occurrence}
    site.series(successes=1, unsent=0)


def test_a_cdn_that_cannot_reach_the_site_holds_it_and_fails_no_run(site):
    site.rule = lambda _: Answer(521 if len(site.requests()) <= 2 else 200)
    site.send(events.feed_saved(), events.entry_submitted())
    [attempt] = site.published("attempts")
    assert (attempt.outcome, attempt.tries) == (schema.OUTCOME_SUCCESS, 1)


@pytest.mark.parametrize(
    ("answers", "outcome"), [([500, 409], schema.OUTCOME_SUCCESS), ([409], schema.OUTCOME_FAILURE)]
)
def test_409_is_a_success_only_for_a_repeat(site, answers, outcome):
    site.rule = lambda _: Answer(answers[len(site.requests()) - 1])
    site.send(events.feed_saved(), events.entry_submitted())
    assert site.published("attempts")[0].outcome == outcome


def test_a_failed_run_stays_in_sight_until_it_is_retried_or_dismissed(site):
    cli = site.stack.cli
    site.rule = lambda _: Answer(422, b"the card has expired")
    site.send(events.feed_saved(**INVOICE), events.entry_submitted())
    for count in (1, 2):
        site.published("attempts", count)
        site.act("run")
    first, second, third = (one.occurrence for one in site.published("attempts", 3))
    site.rule = lambda _: Answer()
    site.act("run")
    site.series(successes=1, unsent=3)
    assert unsent(site) == [name(site)]
    assert site.stack.json("site", "show", site.name)[0]["counts"]["unsent"] == 1
    assert site.stack.json("status", status=None)[0]["counts"]["unsent"] >= 1
    assert cli("series", "show", name(site)).stdout.count("the card has expired") == 3

    cli("series", "dismiss", name(site), "--occurrence", second)
    cli("series", "retry", "--unsent", name(site))
    site.series(successes=3, unsent=0)
    assert [request.id for request in site.requests()[4:]] == [first, third]
    assert unsent(site) == []
    assert "dismissed" in [one.reason for one in site.published("attempts", 7)]


def test_a_filter_retries_every_unsent_run_of_a_site(site):
    site.rule = lambda request: Answer(200 if request.data["parent_entry"] == "3" else 422)
    site.send(events.feed_saved(), *(events.entry_submitted(entry) for entry in "123"))
    site.published("attempts", 3)
    site.rule = lambda _: Answer()
    assert (
        "2 done, 0 refused"
        in site.stack.cli("series", "retry", "--unsent", "--site", site.name).stdout
    )
    wait_for(lambda: not unsent(site), "the retries")
    assert len(site.requests()) == 5


def test_a_child_that_may_exist_holds_its_number_and_its_place(site):
    site.rule = lambda _: Answer(500)
    feed = events.feed_saved(schedule={"max_successes": 2}, **INVOICE)
    site.send(feed, events.entry_submitted())
    site.published("attempts", 2)
    site.rule = lambda _: Answer()
    site.act("run")
    [held] = site.series(successes=1, status="active")["failures"]["occurrences"]
    assert (held["in_doubt"], held["number"]) == (True, 1)
    assert "may exist" in site.stack.cli("series", "show", name(site)).stdout
    assert "may exist" in site.act("run")
    site.act("retry")
    site.series(status="completed", successes=2)
    numbers = {(request.id, request.data["values"]["2"]) for request in site.requests()}
    assert sorted(number for _, number in numbers) == ["INV-1", "INV-2"]


def test_a_child_that_a_person_found_counts(site):
    site.rule = lambda _: Answer(500)
    site.send(events.feed_saved(schedule={"max_successes": 1}), events.entry_submitted())
    site.published("attempts", 2)
    site.stack.cli("series", "dismiss", name(site), "--child", "977")
    site.series(status="completed", successes=1, unsent=0)
    assert site.published("attempts", 3)[-1].child_entry == "977"


@pytest.mark.parametrize("action", ["cancel", "pause", "move"])
@pytest.mark.parametrize("status", [502, 504])
def test_a_request_that_an_action_overtakes_is_recorded(site, action, status):
    answered = site.hold_open(Answer(status))
    site.send(events.feed_saved(), events.entry_submitted())
    [request] = site.requests(1)
    assert not site.act(action, **({"when": "2099-01-01"} if action == "move" else {}))
    answered.set()
    [attempt] = site.published("attempts")
    assert (attempt.occurrence, attempt.in_doubt) == (request.id, True)
    assert len(site.requests()) == 1


def test_a_broken_connection_sends_nothing_again_after_a_cancel(stack, receiver):
    """curl would, by itself, on a connection that it has used before."""
    broken = threading.Event()
    receiver.rule = lambda r: Answer() if r.number == 1 else Answer(after=broken, reset=True)
    stack.run(worker_threads=1)
    stack.send(events.feed_saved(), events.entry_submitted())
    stack.series(successes=1)
    stack.send(events.action("run"))
    receiver.wait(2)
    stack.cli("series", "cancel", "acme/7/3/101")
    broken.set()
    attempt = stack.topic("attempts").wait(2)[-1]
    assert (attempt.reason, attempt.tries, attempt.in_doubt) == ("connection_lost", 1, True)
    assert len(receiver.requests) == 2


def test_a_kept_connection_that_has_died_costs_no_back_off(stack, receiver):
    receiver.rule = lambda request: Answer(reset=request.number == 2)
    stack.run(worker_threads=1, backoff="1h")
    stack.send(events.feed_saved(), events.entry_submitted())
    stack.series(successes=1)
    stack.send(events.action("run"))
    attempt = stack.topic("attempts").wait(2)[-1]
    assert (attempt.outcome, attempt.tries) == (schema.OUTCOME_SUCCESS, 2)


def test_the_attempt_says_how_many_slots_passed(site):
    every_minute = events.feed_saved(schedule={"unit": "minute"})
    submitted = events.due_in(24 * 3600 - 5 * 60 - 20)
    site.send(every_minute, events.entry_submitted(time=submitted))
    [attempt] = site.published("attempts")
    assert attempt.passed_slots == (attempt.next_target_ms - attempt.target_ms) // 60_000 - 1 >= 4


def test_an_action_is_refused_once_the_expected_target_has_gone(site):
    skip = "series", "skip", name(site), "--expected-target", site.start_series("101").isoformat()
    site.stack.cli(*skip)
    assert "no longer the one that was expected" in site.stack.cli(*skip, status=1).stderr
    assert len(site.published("attempts")) == 1
