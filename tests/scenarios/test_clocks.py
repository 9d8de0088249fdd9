"""A wrong clock leaves no lasting harm. The real programs' clocks are shifted."""

from datetime import timedelta

from faults.fleet import shifted_clock
from harness import events, schema, wait_for


def test_runs_are_on_time_again_once_redis_has_jumped_a_day_and_back(shift_redis, stack):
    stack.settings["redis"], shift = shift_redis
    stack.cli("site", "set", "acme", "--rate", "100")
    process = stack.run()
    stack.send(events.feed_saved(), events.feed_saved("4", form="8", schedule={"missed": "skip"}))
    stack.send(events.entry_submitted("before"))
    stack.series("acme/7/3/before", successes=1)
    shift(25)
    # The signature now carries a time that the receiver refuses, so the site is held as down.
    process.wait_for_log("site acme is down")
    ahead = events.now() + timedelta(hours=25)
    stack.send(events.feed_saved("4", form="8", schedule={"missed": "skip"}, time=ahead))
    stack.cli("feed", "on", "acme/8/4")

    shift(0)

    stack.send(events.entry_submitted("after", form="8"))
    stack.series("acme/8/4/after", successes=1)
    stack.cli("feed", "off", "acme/8/4")
    stack.series("acme/8/4/after", status="paused")
    stack.receiver.badly_signed.clear()


def test_a_process_that_is_two_hours_fast_publishes_with_the_time_of_redis(stack, tmp_path):
    stack.spawn("run", variables=shifted_clock(tmp_path, "+2h"), webhook=None, webhook_secret=None)
    stack.send(events.feed_saved(), events.entry_submitted())

    [attempt] = stack.topic("attempts").wait()

    assert attempt.outcome == schema.OUTCOME_SUCCESS
    [child] = wait_for(stack.topic("submissions").records, "the child")
    assert child.timestamp()[1] < (events.now() + timedelta(minutes=1)).timestamp() * 1000
