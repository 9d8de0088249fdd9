"""Sites, their secrets, tokens, restore and purge."""

from contextlib import ExitStack
from datetime import timedelta

from harness import Answer, Receiver, events, keys, wait_for

WAIT = ("--wait", "60s")


def set_webhook(stack, receiver, site="acme"):
    options = ("--webhook", receiver.url, "--secret-file", "-")
    return stack.json("site", "set", site, *options, stdin=f"\ufeff{receiver.secret}\r\n")[0]


def flush(stack):
    redis = stack.redis()
    redis.unlink(*redis.scan_iter(f"{stack.prefix}:*", count=10_000))


def test_sites_and_tokens_need_no_service_and_survive_the_loss_of_redis(stack, receiver):
    set_webhook(stack, receiver)
    before = stack.json("site", "set", "acme", "--tz", "europe/london", "--rate", 5)[0]
    assert (before["timezone"], before["kind"], before["has_secret"]) == (
        "Europe/London",
        "webhook",
        True,
    )
    token = stack.cli("token", "create", "--site", "acme").stdout.strip()
    revoked = stack.cli("token", "create").stdout.strip()
    stack.cli("token", "revoke", revoked.split("_")[1])

    state = stack.topic("state")
    wait_for(lambda: any(r.key().endswith(revoked.split("_")[1].encode()) for r in state.records()))
    stored = b"".join(record.value() or b"" for record in state.records())
    assert token.split("_")[2].encode() not in stored
    assert receiver.secret.removeprefix("whsec_").encode() not in stored

    flush(stack)
    stack.cli("restore", "--hold")
    after = stack.json("site", "show", "acme")[0]
    assert after["held"]
    assert after | {"held": None} == before
    assert [one["id"] for one in stack.json("token", "list")] == [token.split("_")[1]]
    for mistyped in (
        "site hold acne",
        "purge acne --yes",
        "status --site acne",
        "series pause --site acne",
        "series list --site acne",
        "feed list --site acne",
    ):
        assert "no site acne" in stack.cli(*mistyped.split(), status=1).stderr


def test_a_secret_follows_to_another_host_only_when_asked(stack, receiver):
    set_webhook(stack, receiver)
    elsewhere = ("site", "set", "acme", "--webhook", f"http://localhost:{receiver.port}/hook")
    assert "another host" in stack.cli(*elsewhere, status=1).stderr
    assert "127.0.0.1" in stack.json("site", "show", "acme")[0]["destination"]
    assert stack.json(*elsewhere, "--keep-secret")[0]["has_secret"]
    assert not stack.json("site", "set", "acme", "--topic")[0]["has_secret"]


def test_a_new_destination_ends_a_hold_for_being_down_and_survives_a_new_key(stack, receiver):
    receiver.rule = lambda _: Answer(503, headers={"retry-after": "3600"})
    old, new = stack.settings["secret_key"], keys.secret_key()
    service = stack.run()
    stack.send(events.feed_saved(), events.entry_submitted())
    wait_for(lambda: stack.series()["waiting"]["reason"] == "site_down")
    assert [site["down_reason"] for site in stack.json("site", "list", "--held")] == ["http_503"]

    with ExitStack() as cleanup:
        other = Receiver()
        cleanup.callback(other.stop)
        set_webhook(stack, other)
        stack.series(successes=1)
        service.stop()

        assert "keep the old keys" in stack.cli("site", "reseal", secret_key=new, status=1).stdout
        assert stack.json("site", "reseal", secret_key=f"{new} {old}")[0]["changed"] == 1
        assert stack.json("site", "reseal", secret_key=f"{new} {old}")[0]["changed"] == 0
        stack.run(secret_key=new)
        stack.cli("series", "run", "acme/7/3/101", *WAIT)
        assert len(other.requests) == 2


def test_editing_a_closed_list_corrects_the_targets_that_it_touches(stack):
    start = events.now()
    days = [(start + timedelta(days=n)).date().isoformat() for n in range(4)]
    stack.cli("site", "set", "acme", "--tz", "UTC", "--closed", f"holidays={days[1]}")
    stack.run()
    feed = events.feed_saved(schedule={"timezone": "", "except": ["holidays"]})
    stack.send(feed, events.entry_submitted(time=start))
    assert stack.series()["target"].startswith(days[2])
    stack.cli("site", "set", "acme", "--closed", f"Holidays={days[1]}..{days[2]}")
    wait_for(lambda: stack.series()["target"].startswith(days[3]))
    emptied = stack.json("site", "set", "acme", "--closed", "holidays=")[0]
    assert emptied["closed_lists"] == [{"name": "holidays", "dates": []}]
    wait_for(lambda: stack.series()["target"].startswith(days[1]))
    assert "would break feed 3" in stack.cli("site", "set", "acme", "--tz", "", status=2).stderr


def test_closed_lists_that_would_not_fit_in_a_kafka_record_are_refused(stack):
    dates = ",".join(["2040-01-01..2040-01-02"] * 1000)
    lists = [f"--closed=list{number}={dates}" for number in range(50)]
    refused = stack.cli("site", "set", "acme", *lists, status=None)
    assert "at most 512 KiB together" in refused.stderr
    assert stack.json("site", "list") == []


def test_a_purge_leaves_nothing_of_its_site_and_all_of_the_others(stack, receiver):
    stack.run()
    for site in ("acme", "other"):
        set_webhook(stack, receiver, site)
        stack.cli("token", "create", "--site", site)
        stack.send(events.feed_saved(site=site), events.entry_submitted(site=site))
        stack.series(f"{site}/7/3/101", successes=1)
        stack.cli("series", "pause", f"{site}/7/3/101", *WAIT)
    stack.cli("token", "create")

    stack.cli("purge", "acme", "--yes", *WAIT)
    assert not list(stack.redis().scan_iter(f"{stack.prefix}:*acme*", count=10_000))
    stack.cli("restore")
    assert [site["site"] for site in stack.json("site", "list")] == ["other"]
    assert [row["series"] for row in stack.json("series", "list")] == ["other/7/3/101"]
    assert sorted(token["site"] for token in stack.json("token", "list")) == ["", "other"]

    stack.cli("purge", "--all", "--yes", *WAIT)
    assert stack.json("site", "list") == stack.json("series", "list") == []
    assert [token["site"] for token in stack.json("token", "list")] == [""]
