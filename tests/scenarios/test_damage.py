"""What Redis holds may be damaged. That is reported, and makes nothing worse."""

from harness import events, wait_for


def key_of(stack, name):
    [key] = stack.redis().scan_iter(f"{stack.prefix}:*:{name}", count=10_000)
    return key.decode()


def test_events_for_a_damaged_form_are_rejected_and_leave_its_series_alone(stack):
    stack.run()
    stack.send(events.feed_saved(), events.entry_submitted(time=events.due_in(3600)))
    stack.series(status="active")
    wait_for(lambda: any(b":form/" in r.key() for r in stack.topic("state").records()), "the form")
    stack.redis().hset(key_of(stack, "form/acme"), "7", b"\xff")

    stack.send(events.entry_submitted("102"), events.event(entry_deleted={"entry": "103"}))

    assert ["damaged" in each.cause for each in stack.topic("rejected").wait(2)] == [True, True]
    stack.cli("restore")
    stack.send(events.event(action={"kind": "run", "feed": "3", "entries": ["101"]}))
    stack.series(status="active", successes=1)


def test_a_damaged_outbox_entry_is_dropped(stack):
    process = stack.run()
    stack.send(events.feed_saved(), events.entry_submitted())
    stack.series(successes=1)
    outbox = key_of(stack, "form/acme").replace("form/acme", "outbox")
    process.stop()
    redis = stack.redis()
    redis.xadd(outbox, {"e": b"\xff"})

    stack.run(roles="worker").wait_for_log("outbox entry .* is damaged")

    wait_for(lambda: not redis.xlen(outbox), "an empty outbox")
