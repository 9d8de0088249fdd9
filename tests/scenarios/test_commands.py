"""The actions, feeds, history and status, as an operator uses them."""

import getpass
import json
import os
import re
import shlex
import threading
from pathlib import Path

import pytest

from harness import Answer, events, rondo, wait_for

NAME = "acme/7/3/101"
WAIT = ("--wait", "60s")
MANUAL = Path(__file__).parents[2] / "docs" / "commands.md"


def begin(stack, *entries, site="acme", **settings):
    """Series that are first due tomorrow."""
    sent = [events.entry_submitted(entry, site=site, time=events.now()) for entry in entries]
    stack.send(events.feed_saved(site=site, **settings), *sent)
    return stack.series(f"{site}/7/3/{entries[-1]}")


def act(stack, *arguments, **options):
    return stack.json("series", *arguments, *WAIT, **options)[-1]


def story(stack, *options, **settings):
    """Each entry's outcome, action or cause."""
    words = []
    for entry in stack.json("series", "history", NAME, *options, **settings):
        change = entry.get("change", {})
        word = change.get("action" if change.get("cause") == "action" else "cause")
        words.append(word or entry["attempt"]["outcome"])
    return words


def test_the_manuals_examples_print_what_it_says(stack):
    stack.run()
    blocks = "".join(re.findall(r"```console\n(.*?)```", MANUAL.read_text(), re.DOTALL))
    examples = blocks.split("$ rondo ")[1:]
    assert len(examples) > 20
    for example in examples:
        line, *expected = example.splitlines()
        arguments = shlex.split(line)
        waits = "--wait" in rondo(*arguments, "--help").stdout
        printed = stack.cli(*arguments, *(WAIT if waits else ())).stdout
        for part in expected:
            assert part in printed, f"rondo {line}"


def test_a_bulk_action_lists_its_refusals_and_its_dry_run_changes_nothing(stack):
    stack.run()
    begin(stack, "101", "102", "103")
    begin(stack, "101", site="other")
    act(stack, "cancel", "acme/7/3/102", "acme/7/3/102")

    dry = act(stack, "pause", "--all", "--dry-run", status=1)
    assert (dry["done"], dry["refused"]) == (3, 1)
    assert len(stack.json("series", "list", "--status", "active")) == 3

    real = stack.cli("series", "pause", "--all", *WAIT, status=1)
    assert "pause: 3 done, 1 refused" in real.stdout
    assert "acme/7/3/102: refused: the series is canceled" in real.stderr

    assert act(stack, "resume", "--site", "other")["done"] == 1
    assert stack.series(NAME)["waiting"]["reason"] == "paused"
    missing = act(stack, "resume", NAME, "acme/7/3/999", "other/8/3/101", status=1)
    assert (missing["done"], missing["refused"]) == (1, 2)
    asker = stack.json("series", "history", NAME)[-1]["change"]["by"]
    assert asker == (os.environ.get("SUDO_USER") or getpass.getuser())


def test_run_and_retry_report_their_own_attempt(stack, receiver):
    stack.run()
    begin(stack, "101")
    receiver.rule = lambda _: Answer(422, b"no such customer")
    failed = act(stack, "run", NAME, status=1)["attempts"][0]
    assert (failed["outcome"], failed["reason"]) == ("failure", "http_422")
    shown = stack.series()
    assert "no such customer" in shown["issue"]["detail"]
    assert [one["occurrence"] for one in shown["failures"]["occurrences"]] == [failed["occurrence"]]
    assert act(stack, "retry", NAME, status=1)["attempts"][0]["outcome"] == "failure"

    receiver.rule = lambda _: Answer(body={"entry_id": 555})
    mended = act(stack, "retry", NAME, "--occurrence", failed["occurrence"])["attempts"][0]
    assert (mended["outcome"], mended["child_entry"]) == ("success", "555")
    assert story(stack) == ["submitted", "run", "failure", "retry", "failure", "retry", "success"]
    published = [attempt.id for attempt in stack.topic("attempts").wait(3)]
    assert [published[0], published[2]] == [failed["id"], mended["id"]]
    assert story(stack, "--all") == story(stack)


def test_history_reads_from_kafka_what_redis_has_dropped(stack):
    stack.settings["history"] = 3
    stack.run()
    begin(stack, "101")
    for action in ("run", "pause", "resume", "skip"):
        act(stack, action, NAME)
    assert "--all" in stack.cli("series", "history", NAME).stderr
    assert story(stack) == ["resume", "skip", "skipped_action"]
    stack.topic("series").wait(5)
    stack.topic("attempts").wait(2)
    whole = ["submitted", "run", "success", "pause", "resume", "skip", "skipped_action"]
    assert story(stack, "--all") == whole


def test_apply_asks_first_and_start_reads_a_file_as_people_save_it(stack, receiver, tmp_path):
    stack.run()
    feed = {"schedule": {"every": 1, "unit": "day", "timezone": "UTC", "at": "09:00"}}
    stack.cli("feed", "save", "acme/7/3", "-", *WAIT, stdin=json.dumps(feed))
    path = tmp_path / "values.json"
    path.write_bytes('\ufeff\r\n{"1": 19.90,\r\n "4": ["é"]}\r\n'.encode())
    act(stack, "start", NAME, "--values", path)
    values = stack.json("series", "show", NAME, "--values")[0]["parent"]["values"]
    assert values == {"1": "19.90", "4": ["é"]}
    assert "19.90" not in stack.cli("series", "show", NAME, "--json").stdout

    stack.cli("feed", "set", "acme/7/3", "--at", "10:30", *WAIT)
    unasked = stack.cli("series", "apply", NAME, status=2)
    assert re.search(r"09:00 UTC +\w+ [\d-]+ 10:30 UTC", unasked.stdout)
    assert "--yes" in unasked.stderr
    assert stack.series()["target"].endswith("09:00:00Z")
    act(stack, "apply", NAME, "--yes")
    assert stack.series()["target"].endswith("10:30:00Z")

    act(stack, "pause", NAME, "--until", "2040-01-01")
    assert stack.series()["waiting"]["until"] == "2040-01-01T00:00:00Z"
    stack.cli("feed", "delete", "acme/7/3", "--yes", *WAIT)
    stack.series(status="canceled", cause="feed_deleted")
    assert "no feed" in stack.cli("feed", "show", "acme/7/3", status=1).stderr
    assert stack.cli("feed", "on", "acme/7/9", *WAIT, status=1).stderr
    assert not receiver.requests


def test_without_a_consumer_an_action_is_queued_and_applied_later(stack):
    service = stack.run()
    begin(stack, "101")
    wait_for(lambda: stack.json("status")[0]["lag"] == {"events": 0, "problem": ""})
    service.stop()
    assert stack.cli("series", "pause", NAME, "--wait", "100ms").stdout.startswith("queued")
    assert stack.json("status")[0]["lag"]["events"] == 1
    stack.run()
    stack.series(status="paused")


def test_show_and_status_say_why_a_series_waits(stack, receiver):
    def waits_for(reason):
        wait_for(lambda: stack.series()["waiting"]["reason"] == reason, reason)

    stack.run(roles="consumer")
    stack.send(
        events.feed_saved(), events.entry_submitted(), events.feed_saved(schedule={"timezone": ""})
    )
    waits_for("no_worker")
    wait_for(lambda: stack.json("status", "--no-lag")[0]["rejections"])
    status = stack.json("status")[0]
    assert (status["healthy"], status["backlog"], status["workers"]) == (False, 1, [])
    assert status["oldest_due"] == stack.series()["target"]

    stack.cli("site", "hold", "acme")
    stack.run(roles="worker", backoff="1h")
    waits_for("site_held")
    status = stack.json("status", "--no-lag")[0]
    assert (status["sites_held"], status["backlog"], status["oldest_servable"]) == (1, 1, None)

    answered = threading.Event()
    receiver.rule = lambda _: Answer(500, after=answered)
    stack.cli("site", "release", "acme")
    waits_for("in_flight")
    assert stack.json("status", "--no-lag")[0]["in_flight"] == 1
    assert [row["series"] for row in stack.json("series", "list")] == [NAME]
    answered.set()
    waits_for("backoff")
    wait_for(lambda: stack.json("status", "--no-lag")[0]["healthy"])


def test_a_store_that_is_not_open_is_not_mistaken_for_an_empty_one(stack):
    for command in (("series", "show", NAME), ("series", "list"), ("site", "show", "acme")):
        assert "not yet checked against Kafka" in stack.cli(*command, status=1).stderr


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("series cancel", "--all"),
        ("series cancel --site ''  --status active", "cannot be empty"),
        ("series cancel acme/7/3/101 --site acme", "not both"),
        ("series cancel acme/7/3", "site/form/feed/entry"),
        ("series list --status pasued", 'did you mean "paused"'),
        ("series list --cursor nonsense", "cursor"),
        ("series move acme/7/3/101 01/02/2040", "when"),
        ('series start a/7/3/1 a/7/3/2 --values \'{"1":"x"}\'', "one series only"),
        ("site set acme --topic --default", "only one"),
        ("token create --site ''", "empty"),
        ("purge", "--all"),
        ("purge acme", "--yes"),
    ],
)
def test_wrong_usage_is_refused_before_any_server_is_asked(line, cause, tmp_path):
    nowhere = tmp_path / "none.sock"
    assert cause in rondo(*shlex.split(line), redis=nowhere, status=2).stderr
