"""The judge passes a true record, and names each way of doctoring it."""

import pytest

from faults.judge import IN_FLIGHT, judge
from faults.records import PERIOD_MS, Attempt, Fault, Harm, Request, Series, Stored, Wish

T1, T2, T3, T4 = (10**9 + slot * PERIOD_MS for slot in range(4))
KILL = Fault("kill", Harm.REPEATS, T1 + 10, T1 + 20)


def success(number, target_ms, **changes):
    facts = target_ms, target_ms + 1, target_ms + 50, "success", "active", number
    return Attempt(f"a{number}", f"o{number}", *facts, target_ms + PERIOD_MS)._replace(**changes)


@pytest.fixture
def series():
    """One that ran on time until its limit of two."""
    return Series(
        first_target_ms=T1,
        limit=2,
        started=True,
        requests=[Request("o1", T1, T1 + 5, 1), Request("o2", T2, T2 + 5, 2)],
        attempts=[success(1, T1), success(2, T2, status="completed", next_target_ms=0)],
        stored=Stored("completed", 2),
    )


@pytest.fixture
def canceled():
    return Series(
        T1, wish=Wish("cancel", 0, T1 - 9100, T1 - 9000), started=True, stored=Stored("canceled", 0)
    )


def counts(series, *faults, horizon_ms=T4):
    found = dict(judge({"s": series}, faults, horizon_ms).counts)
    found.pop("occurrences", None)
    found.pop("prevented", None)
    return found


def edit(records, index, **changes):
    records[index] = records[index]._replace(**changes)


def test_a_true_record_passes(series, canceled):
    judgement = judge({"a": series, "b": canceled}, [], T4)
    assert judgement.counts == {"occurrences": 2, "prevented": 1}
    assert not judgement.breaches


def test_a_slot_that_never_ran_is_lost_once_it_is_owed(series):
    del series.requests[1], series.attempts[1]
    series.stored = Stored("active", 1)
    assert counts(series) == {"lost": 1}
    assert counts(series, horizon_ms=T2 - 1) == {}


def test_a_series_that_never_started_is_lost():
    assert counts(Series(T1)) == {"lost": 1}


def test_a_series_that_redis_lacks_is_lost(series):
    series.stored = None
    assert counts(series) == {"lost": 1}


def test_a_success_that_the_receiver_never_saved_is_lost(series):
    edit(series.requests, 0, saved=False)
    assert counts(series)["lost"] == 1


def test_two_slots_under_one_id_lose_one(series):
    edit(series.requests, 1, id="o1")
    edit(series.attempts, 1, occurrence="o1")
    assert counts(series)["lost"] == 1


def test_a_slot_may_be_passed_over_only_by_an_attempt_that_ended_after_it(series):
    edit(series.attempts, 0, next_target_ms=T3, passed_slots=1)
    edit(series.attempts, 1, target_ms=T3)
    series.requests[1] = Request("o2", T3, T3 + 5, 2)
    assert counts(series) == {"lost": 1}
    edit(series.attempts, 0, seen_ms=T2 + 1)
    assert counts(series) == {}
    edit(series.attempts, 0, passed_slots=0)
    assert counts(series) == {"off_the_record": 1}


def test_a_failure_needs_a_receiver_that_erred(series):
    edit(series.attempts, 1, outcome="failure", status="active", successes=1, next_target_ms=T3)
    series.stored = Stored("active", 1, unsent=1)
    assert counts(series, horizon_ms=T2) == {"failed": 1, "lost": 1}
    edit(series.requests, 1, spoiled=True)
    assert counts(series, horizon_ms=T2) == {"failed": 1}
    series.stored = Stored("active", 1, unsent=0)
    assert counts(series, horizon_ms=T2) == {"failed": 1, "off_the_record": 1}


def test_a_cancel_may_leave_a_request_in_doubt_as_a_failure(canceled):
    canceled.wish = Wish("cancel", 0, T1 + 25, T1 + 30)
    canceled.stored = Stored("canceled", 0, unsent=1)
    canceled.requests.append(Request("o1", T1, T1 + 5))
    canceled.attempts.append(success(1, T1, outcome="failure", status="canceled", successes=0))
    assert counts(canceled, KILL) == {"failed": 1}
    assert counts(canceled) == {"failed": 1, "lost": 1}


def test_a_millisecond_too_soon_is_early(series):
    edit(series.requests, 1, arrived_ms=T2 - 1)
    assert counts(series) == {"early": 1}


def test_a_target_off_the_calendar_is_unplanned(series):
    series.requests.append(Request("o3", T4 + 1000, T4 + 1005, saved=False))
    assert counts(series) == {"unplanned": 1}


def test_a_repeat_under_another_id_is_a_breach_whatever_the_fault(series):
    series.requests.append(Request("other", T1, T1 + 30, saved=False))
    assert counts(series, KILL) == {"repeated_under_another_id": 1}


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        (KILL, "repeated_after_fault"),
        (KILL._replace(harm=Harm.NONE), "repeated_without_cause"),
        (KILL._replace(started_ms=T1 + 31), "repeated_without_cause"),
        (KILL._replace(started_ms=0, ended_ms=1), "repeated_without_cause"),
    ],
)
def test_a_repeat_under_the_same_id_needs_a_fault_that_explains_it(series, fault, kind):
    series.requests.append(Request("o1", T1, T1 + 30, 1))
    assert counts(series, fault) == {kind: 1}


def test_a_lost_worker_excuses_only_what_was_in_flight(series):
    series.requests.append(Request("o1", T1, T1 + 9000, 1))
    edit(series.attempts, 0, seen_ms=T1 + 9050)
    assert counts(series, KILL._replace(started_ms=T1 + 3000, ended_ms=T1 + 3010)) == {
        "repeated_without_cause": 1
    }
    crowd = {str(number): series for number in range(IN_FLIGHT + 7)}
    assert judge(crowd, [KILL], T4).breaches == {"repeated_without_cause": 7}


def test_no_fault_excuses_repeating_what_lay_safely_in_kafka(series):
    series.requests.append(Request("o1", T1, T1 + 11_000, 1))
    rollback = Fault("snapshot", Harm.REWINDS, T1 + 10_000, T1 + 10_500)
    assert counts(series, rollback) == {"repeated_without_cause": 1}


def test_an_attempt_may_be_published_twice_but_only_under_one_id(series):
    series.attempts.append(series.attempts[0])
    assert counts(series) == {}
    edit(series.attempts, 2, id="other")
    assert counts(series) == {"miscounted": 1}


@pytest.mark.parametrize("successes", [0, 2])
def test_a_wrong_count_on_the_topic_is_miscounted(series, successes):
    edit(series.attempts, 0, successes=successes)
    assert counts(series) == {"miscounted": 1}


@pytest.mark.parametrize("successes", [1, 3])
def test_a_wrong_count_in_redis_is_miscounted(series, successes):
    series.stored = Stored("completed", successes)
    assert counts(series)["miscounted"] == 1


def test_completing_before_the_limit_is_miscounted(series):
    series.limit = 3
    assert counts(series) == {"miscounted": 1}


def test_no_fault_excuses_a_child_on_no_record(canceled):
    canceled.wish = Wish("cancel", 0, T1 + 25, T1 + 30)
    canceled.requests.append(Request("o1", T1, T1 + 5))
    assert counts(canceled, KILL._replace(harm=Harm.REWINDS)) == {"off_the_record": 1}


def test_a_child_past_the_limit_is_a_breach_even_if_it_was_never_counted(series):
    series.requests.append(Request("o0", T3, T3 + 5, 3, spoiled=True))
    assert counts(series, horizon_ms=T2) == {"past_limit": 1}


def test_two_children_with_one_number_are_a_breach(series):
    edit(series.requests, 1, number=1)
    assert counts(series) == {"past_limit": 1}


@pytest.mark.parametrize("kind", ["cancel", "delete", "pause", "move", "edit"])
@pytest.mark.parametrize("notice_ms", [1999, 2000])
def test_what_kafka_had_two_seconds_before_the_target_must_count(series, kind, notice_ms):
    series.wish = Wish(kind, T1 + 10_000 if kind == "move" else 0, T1 - notice_ms)
    del series.requests[1]
    assert counts(series, KILL).get("sent_after_cancel", 0) == (notice_ms == 2000)


def test_so_must_what_it_got_during_a_downtime_that_delayed_the_run(canceled):
    canceled.wish = Wish("cancel", 0, T1 + 1000, T1 + 5100)
    canceled.requests.append(Request("o1", T1, T1 + 5050))
    downtime = Fault("all down", Harm.REPEATS, T1 - 1000, T1 + 6000, down_until_ms=T1 + 5000)
    assert counts(canceled, downtime)["sent_after_cancel"] == 1
    assert "sent_after_cancel" not in counts(canceled, downtime._replace(down_until_ms=0))


def test_a_request_long_after_the_cancel_took_effect_is_a_breach(canceled):
    canceled.wish = Wish("cancel", 0, T1, T1 + 100)
    canceled.requests.append(Request("o1", T1, T1 + 5000))
    assert counts(canceled, KILL)["sent_after_cancel"] == 1


def test_a_canceled_series_that_is_active_again_is_a_revival(canceled):
    canceled.stored = Stored("active", 0)
    assert counts(canceled) == {"revived": 1}


def test_a_deletion_leaves_a_canceled_series_or_none(canceled):
    canceled.wish = Wish("delete", 0, T1 - 9000)
    assert counts(canceled) == {}
    canceled.stored = None
    assert counts(canceled) == {}
    canceled.stored = Stored("active", 0)
    assert counts(canceled) == {"revived": 1}


def test_a_cancel_that_never_took_effect_is_lost(canceled):
    canceled.wish.applied_ms = 0
    assert counts(canceled) == {"lost": 1}
