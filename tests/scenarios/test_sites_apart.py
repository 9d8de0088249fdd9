"""Each site's limits hold over all workers, and its troubles stay its own."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

from admin.client import serve, sign_in
from harness import Answer, events, schema, wait_for

NEIGHBOURS_OF_ACME = ["big4", "big24", "big42", "big51"]  # in its shard


def site_events(site, count, **feed):
    entries = [events.entry_submitted(str(number), site=site) for number in range(count)]
    return [events.feed_saved(site=site, **feed), *entries]


def test_a_hanging_site_gets_its_concurrency_and_no_more_while_another_drains(stack, receiver):
    release = threading.Event()
    receiver.rule = lambda request: Answer(
        after=release if request.data["site"] == "slow" else None
    )
    stack.cli("site", "set", "slow", "--concurrency", 3)
    for _ in range(2):
        stack.run()
    stack.send(*site_events("slow", 50))
    wait_for(lambda: len(receiver.requests_of("slow")) >= 3, "the slow site's requests")

    stack.send(*site_events("quick", 200))

    stack.topic("attempts").wait(200)
    assert len(receiver.requests_of("slow")) == 3
    release.set()
    stack.topic("attempts").wait(250)
    assert len(receiver.requests) == 250


def test_a_sites_rate_holds_over_all_workers(stack):
    stack.cli("site", "set", "acme", "--rate", 20)
    for _ in range(2):
        stack.run()
    began_ms = time.time() * 1000
    stack.send(*site_events("acme", 40))

    starts = sorted(attempt.started_ms for attempt in stack.topic("attempts").wait(40))

    # A loaded machine can only make a request later, so this bound cannot fail by chance.
    first_claim_ms = max(began_ms, starts[0] - 500)
    assert all(start >= first_claim_ms + 50 * number - 21 for number, start in enumerate(starts))


def test_a_site_that_is_down_keeps_its_targets_and_is_probed_with_different_series(stack, receiver):
    receiver.rule = lambda _: Answer(503)
    stack.cli("site", "set", "acme", "--concurrency", 1)
    stack.run()
    stack.send(*site_events("acme", 6))

    first, second, third = receiver.wait(3)[:3]
    assert second.arrived_ms - first.arrived_ms >= 990
    assert third.arrived_ms - second.arrived_ms >= 1990
    assert len({first.id, second.id, third.id}) == 3
    refusal = stack.cli("series", "run", "acme/7/3/5", status=1)
    assert "held because it is down (http_503)" in refusal.stdout + refusal.stderr
    receiver.rule = lambda _: Answer(200)

    attempts = stack.topic("attempts").wait(6)
    assert [(attempt.outcome, attempt.tries) for attempt in attempts] == [
        (schema.OUTCOME_SUCCESS, 1)
    ] * 6


def test_retry_after_is_obeyed(stack, receiver):
    receiver.rule = lambda request: (
        Answer(429, headers={"retry-after": "3"}) if request.number == 1 else Answer(200)
    )
    stack.run()
    stack.send(*site_events("acme", 1))

    first, second = receiver.wait(2)

    assert second.arrived_ms - first.arrived_ms >= 2990
    assert stack.topic("attempts").wait()[0].outcome == schema.OUTCOME_SUCCESS


def test_one_series_that_draws_site_down_fails_alone(stack, receiver):
    receiver.rule = lambda request: Answer(403 if request.data["parent_entry"] == "0" else 200)
    stack.run(backoff="100ms", concurrency=2)
    stack.send(*site_events("acme", 12))

    attempts = stack.topic("attempts").wait(12)

    failed = [(a.series, a.reason) for a in attempts if a.outcome != schema.OUTCOME_SUCCESS]
    assert failed == [("acme/7/3/0", "http_403")]


def test_twenty_entries_that_always_draw_an_error_do_not_have_their_site_held(stack, receiver):
    receiver.rule = lambda request: Answer(200 if "good" in request.data["parent_entry"] else 500)
    process = stack.run(backoff="50ms")
    stack.send(*site_events("acme", 20))
    stack.topic("attempts").wait(20)

    stack.send(*(events.entry_submitted(f"good{number}") for number in range(10)))

    attempts = stack.topic("attempts").wait(30)
    assert sum(attempt.outcome == schema.OUTCOME_SUCCESS for attempt in attempts) == 10
    assert "is held" not in process.log


def test_a_site_reads_one_full_history_at_a_time_while_another_cancels(stack):
    process, operator = serve(stack)
    stack.send(*site_events("acme", 1), *site_events("other", 1))
    operator.series("other/7/3/0")
    operator.series("acme/7/3/0")
    reader = sign_in(stack, process, "--site", "acme", "--read-only")
    statuses, done = set(), threading.Event()

    def read():
        while not done.wait(0.01):
            statuses.add(reader.status_of("/v1/series/acme/7/3/0/full-history"))

    with ThreadPoolExecutor(8) as threads:
        try:
            for _ in range(8):
                threads.submit(read)
            wait_for(lambda: statuses == {200, 429}, "one answer and one refusal")
            assert operator.change("POST", "/v1/series/other/7/3/0/cancel")["done"] == 1
        finally:
            done.set()


def test_large_entries_that_hang_leave_room_for_a_site_of_their_shard(stack, receiver):
    release = threading.Event()
    receiver.rule = lambda request: Answer(
        after=None if request.data["site"] == "acme" else release
    )
    stack.run(worker_threads=1, request_timeout="5m")
    big = NEIGHBOURS_OF_ACME
    for site in big:
        large = [events.entry_submitted(str(n), {"1": "x" * 400_000}, site=site) for n in range(8)]
        stack.send(events.feed_saved(site=site), *large)
    try:
        wait_for(lambda: all(receiver.requests_of(site) for site in big), "each site's request")
        stack.send(*site_events("acme", 20))

        stack.topic("attempts").wait(20)
        assert len(receiver.requests) < 20 + 16
        shards = {stack.key(f"limits/{site}").split("limits/")[0] for site in ["acme", *big]}
        assert len(shards) == 1
    finally:
        release.set()
    stack.topic("attempts").wait(20 + 32)


def test_a_request_that_a_kept_connection_loses_is_sent_again_as_a_try_of_its_own(stack, receiver):
    def rule(request):
        is_first = sum(other.id == request.id for other in receiver.requests) == 1
        return Answer(reset=is_first and request.number > 1)

    receiver.rule = rule
    stack.run(concurrency=1, worker_threads=1, backoff="100ms")
    stack.send(*site_events("acme", 10))

    assert [attempt.tries for attempt in stack.topic("attempts").wait(10)] == [1] + [2] * 9
    assert len(receiver.requests) == 19
