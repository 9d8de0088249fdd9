"""`rondo check` finds what is wrong, and nothing else."""

from harness import events, keys, wait_for


def findings(stack, *options, severity="problem", **settings):
    found = stack.json("check", *options, **({"status": None} | settings))
    return [f"{one['subject']}: {one['text']}" for one in found if one["severity"] == severity]


def test_before_the_first_start_there_are_only_warnings(stack):
    warnings = findings(stack, severity="warning", status=0)
    assert any(f"{stack.prefix}.events" in text for text in warnings)
    assert any("no worker" in text for text in warnings)


def test_it_names_the_role_that_no_process_has(stack):
    worker = stack.run(roles="worker")
    wait_for(lambda: "no consumer is running" in str(findings(stack)))
    assert "no worker" not in str(findings(stack, status=1))
    stack.send(events.feed_saved())
    assert "events: 1 yet to be applied" in findings(stack, severity="warning")

    worker.stop()
    stack.run(roles="consumer")
    wait_for(lambda: "events: none waits to be applied" in findings(stack, severity="ok"))
    wait_for(lambda: "no worker is running" in str(findings(stack)))
    stack.run(roles="worker")
    wait_for(lambda: "health: healthy" in findings(stack, severity="ok"))


def test_a_redis_that_is_away_is_a_problem(stack, tmp_path):
    (problem,) = findings(stack, redis=tmp_path / "none.sock", status=1)
    assert problem.startswith("redis: ")


def test_it_names_a_secret_that_does_not_open_and_a_fixed_offset(stack, receiver):
    webhook = ("--webhook", receiver.url, "--secret-file", "-")
    stack.cli("site", "set", "acme", *webhook, stdin=receiver.secret)
    stack.run()
    stack.cli("feed", "set", "acme/7/3", "--every", "day", "--tz=-05:00", "--wait", "60s")
    assert any(
        "feed acme/7/3: -05:00" in text for text in findings(stack, severity="warning", status=0)
    )
    wrong_key = keys.secret_key()
    (problem,) = findings(stack, secret_key=wrong_key, status=1)
    assert problem.startswith("sites: site acme: ")


def test_it_finds_and_repairs_series_that_are_out_of_place(stack):
    stack.run()
    sent = [events.entry_submitted(entry, time=events.now()) for entry in ("1", "2", "3", "4")]
    stack.send(events.feed_saved(), *sent)
    stack.series("acme/7/3/4")
    stack.cli("series", "pause", "acme/7/3/3", "--wait", "60s")
    redis = stack.redis()
    (due,) = redis.scan_iter(f"{stack.prefix}:*:due/acme", count=10_000)
    redis.zrem(due, "7/3/1")
    redis.zadd(due, {"7/3/2": 4e12, "7/3/3": 4e12, "7/3/gone": 4e12})

    assert findings(stack, status=1) == [
        "members: 1 series neither due nor claimed, such as acme/7/3/1",
        "members: 1 series due at another time than the record says, such as acme/7/3/2",
        "members: 2 series due without a target, such as acme/7/3/3",
    ]
    findings(stack, "--repair", status=1)
    assert findings(stack, status=0) == []


def test_it_does_not_cry_wolf_while_workers_drain_a_burst(stack, receiver):
    stack.cli("site", "set", "acme", "--rate", 300)
    stack.run()
    wait_for(lambda: stack.json("status", status=None)[0]["healthy"], "all to have started")
    stack.send(events.feed_saved(), *(events.entry_submitted(str(n)) for n in range(900)))
    receiver.wait()
    while True:
        assert findings(stack, status=0) == []
        if len(receiver.requests) >= 900:
            break
    assert "members: 900 series, each in its place" in findings(stack, severity="ok")
