"""What Redis holds may be damaged. That is reported, and makes nothing worse."""

from harness import events, wait_for


def test_events_for_a_damaged_form_are_rejected_and_leave_its_series_alone(stack):
    stack.run()
    stack.send(events.feed_saved(), events.entry_submitted(time=events.due_in(3600)))
    stack.series(status="active")
    wait_for(lambda: any(b":form/" in r.key() for r in stack.topic("state").records()), "the form")
    stack.redis().hset(stack.key("form/acme"), "7", b"\xff")

    stack.send(events.entry_submitted("102"), events.event(entry_deleted={"entry": "103"}))

    assert ["damaged" in each.cause for each in stack.topic("rejected").wait(2)] == [True, True]
    stack.cli("restore")
    stack.send(events.event(action={"kind": "run", "feed": "3", "entries": ["101"]}))
    stack.series(status="active", successes=1)


def test_a_damaged_outbox_entry_is_dropped(stack):
    process = stack.run()
    stack.send(events.feed_saved(), events.entry_submitted())
    stack.series(successes=1)
    outbox = stack.key("form/acme").replace("form/acme", "outbox")
    process.stop()
    redis = stack.redis()
    redis.xadd(outbox, {"e": b"\xff"})

    stack.run(roles="worker").wait_for_log("outbox entry .* is damaged")

    wait_for(lambda: not redis.xlen(outbox), "an empty outbox")


def damage_while_due(stack, table, field):
    """Series 101 and 102 are due, and Kafka has their records. No worker has run yet."""
    stack.run(roles="consumer")
    stack.send(events.feed_saved(), events.entry_submitted(), events.entry_submitted("102"))
    state = stack.topic("state")
    wait_for(lambda: any(r.key().endswith(b"/7/3/102") for r in state.records()), "the series")
    stack.redis().hset(stack.key(table), field, b"\xff")


def test_a_damaged_series_waits_and_holds_up_no_other(stack, receiver):
    damage_while_due(stack, "series/acme/7/3", "101")

    stack.run(roles="worker").wait_for_log("series acme/7/3/101 cannot run, and waits")

    stack.series("acme/7/3/102", successes=1)
    assert [request.data["parent_entry"] for request in receiver.requests] == ["102"]
    assert "damaged" in stack.cli("series", "cancel", "acme/7/3/101", status=1).stderr
    assert "cannot be read" in stack.cli("check", status=1).stdout
    stack.cli("restore")
    stack.series(successes=1)


def test_check_finds_the_series_whose_stored_feed_is_missing(stack):
    stack.run(roles="consumer")
    stack.send(events.feed_saved(), events.entry_due_later())
    wait_for(lambda: any(b":series/" in r.key() for r in stack.topic("state").records()), "it")
    stack.redis().delete(stack.key("shared"))

    assert "cannot be read" in stack.cli("check", status=1).stdout


def test_damaged_values_fail_the_attempt_instead_of_making_an_empty_child(stack, receiver):
    damage_while_due(stack, "parent/acme/7", "101")

    stack.run(roles="worker")

    reasons = {each.series: each.reason for each in stack.topic("attempts").wait(2)}
    assert reasons == {"acme/7/3/101": "no_values", "acme/7/3/102": ""}
    assert len(receiver.requests) == 1


def test_a_damaged_site_does_not_fall_back_on_the_default_destination(stack, receiver):
    damage_while_due(stack, "site", "acme")

    worker = stack.run(roles="worker")

    for entry in ("101", "102"):
        worker.wait_for_log(f"series acme/7/3/{entry} cannot run")
    assert "damaged" in stack.cli("site", "set", "acme", "--tz", "UTC", status=1).stderr
    assert not receiver.requests


def test_edits_and_jobs_pass_over_a_damaged_series(stack):
    damage_while_due(stack, "series/acme/7/3", "101")

    stack.send(events.event(entry_updated={"entry": "101", "values": {"1": "Grace"}}))
    stack.cli("feed", "off", "acme/7/3")

    stack.series("acme/7/3/102", status="paused")
    stack.processes[0].wait_for_log("series acme/7/3/101 cannot follow its entry")
    stack.processes[0].wait_for_log("series acme/7/3/101 is left as it is")


def test_a_damaged_job_is_dropped(stack):
    process = stack.run()
    stack.send(events.feed_saved(), events.entry_submitted())
    stack.series(successes=1)
    jobs = stack.key("form/acme").replace("form/acme", "job")

    stack.redis().hset(jobs, f"{1:016x}:acme", b"\xff")

    process.wait_for_log("job .*:acme is damaged, and is dropped")
    wait_for(lambda: not stack.redis().exists(jobs), "no job")
