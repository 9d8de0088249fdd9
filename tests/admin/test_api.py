"""What the routes do, with the operator's token."""

import json
from dataclasses import replace
from urllib.parse import quote, urlencode

import pytest

from admin.client import serve
from harness import Answer, events, wait_for
from harness.receiver import accept

WEEKLY = {"name": "Check", "schedule": {"every": 1, "unit": "week", "timezone": "UTC"}}


def start(operator, site, count=1):
    """Series that are first due tomorrow."""
    entries = [events.entry_submitted(str(n), site=site, time=events.now()) for n in range(count)]
    operator.send(events.feed_saved(site=site), *entries)
    operator.series(f"{site}/7/3/{count - 1}")
    return f"/v1/series/{site}/7/3/0"


def test_a_failed_invoice_is_explained_and_mended(shared, operator, site):
    shared.receiver.rule = lambda _: Answer(422, b"no such customer")
    operator.send(events.feed_saved(site=site), events.entry_submitted(site=site))
    (broken,) = wait_for(lambda: operator.get(f"/v1/issues?site={site}")["series"])
    shared.receiver.rule = accept
    assert "no such customer" in broken["issue"]["detail"]

    operator.change("POST", f"/v1/series/{broken['series']}/retry")
    operator.series(broken["series"], successes=1)
    assert operator.get(f"/v1/issues?site={site}")["series"] == []
    for path in "history", "full-history":
        entries = operator.get(f"/v1/series/{broken['series']}/{path}")["entries"]
        outcomes = [entry["attempt"]["outcome"] for entry in entries if "attempt" in entry]
        assert outcomes == ["failure", "success"]


def test_a_call_that_is_repeated_under_its_idempotency_key_is_done_once(operator, site):
    path = start(operator, site)
    feed = f"/v1/feeds/{site}/7/3"
    keyed = replace(operator, idempotency_key="first")
    skip = {"site": site, "form": "7", "action": {"kind": "skip", "feed": "3", "entries": ["0"]}}

    def call_each():
        keyed.send(skip)
        return keyed.change("POST", f"{path}/skip"), keyed.change("POST", f"{feed}/off")

    answers = call_each()
    operator.change("POST", f"{feed}/on")
    operator.series(f"{site}/7/3/0", status="active")

    assert call_each() == answers
    replace(operator, idempotency_key="second").change("POST", f"{path}/skip")
    assert operator.get(feed)["active"]
    assert sum("attempt" in entry for entry in operator.get(f"{path}/history")["entries"]) == 3
    too_long = replace(operator, idempotency_key="k" * 256)
    assert "Idempotency-Key" in too_long.call("POST", f"{path}/skip").problem(422)


def test_each_action_has_a_path_and_history_names_the_token(operator, site):
    path = start(operator, site)
    steps = [
        ("pause", None, {"status": "paused"}),
        ("resume", None, {"status": "active"}),
        ("run", None, {"successes": 1}),
        ("skip", None, {"successes": 1}),
        ("move", {"when": "2399-01-05 09:00"}, {"target": "2399-01-05T09:00:00Z"}),
        ("apply", None, {"status": "active"}),
        ("cancel", None, {"status": "canceled"}),
        ("start", {"values": {"1": "Ada"}}, {"status": "active"}),
    ]
    for word, body, expected in steps:
        assert operator.change("POST", f"{path}/{word}", body)["done"] == 1, word
        operator.series(f"{site}/7/3/0", **expected)
    changes = [e["change"] for e in operator.get(f"{path}/history")["entries"] if "change" in e]
    asked = {(c["action"], c["by"]) for c in changes if c["by"]}
    assert asked == {(word, f"token {operator.get('/v1/me')['id']}") for word, _, _ in steps}


def test_an_action_that_does_not_fit_is_a_conflict(operator, site):
    path = start(operator, site)
    assert "active" in operator.call("POST", f"{path}/resume", {"dry_run": True}).problem(409)
    operator.call("POST", f"{path}99/pause", {"dry_run": True}).problem(404)


@pytest.mark.parametrize(
    ("suffix", "body"),
    [("?dry_run=true", None), ("", {"dryrun": True}), ("", {"kind": "pause"})],
)
def test_a_misplaced_argument_stops_the_action(operator, site, suffix, body):
    path = start(operator, site)
    operator.call("POST", f"{path}/cancel{suffix}", body).problem(422)
    assert operator.get(path)["status"] == "active"


def test_a_bulk_action_is_tried_and_then_done(operator, site):
    start(operator, site, 30)
    request = {"kind": "pause", "filter": {"site": site}}
    assert operator.change("POST", "/v1/actions", request | {"dry_run": True})["done"] == 30
    assert operator.get(f"/v1/sites/{site}")["counts"]["paused"] == 0
    assert operator.change("POST", "/v1/actions", request)["done"] == 30
    assert operator.get(f"/v1/sites/{site}")["counts"]["paused"] == 30


def test_cursors_give_each_series_once(operator, site):
    start(operator, site, 25)
    names, query = [], {"site": site, "limit": 10, "cursor": ""}
    while not names or query["cursor"]:
        page = operator.get(f"/v1/series?{urlencode(query)}")
        names += [series["series"] for series in page["series"]]
        query["cursor"] = page["cursor"]
    assert sorted(names) == sorted(f"{site}/7/3/{n}" for n in range(25))


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/v1/series?staus=active", 422, '"status"'),
        ("/v1/series?status=asleep", 422, "paused"),
        ("/v1/series?limit=many", 422, "limit"),
        ("/v1/series?site=a&site=b", 422, "twice"),
        ("/v1/series?site=a%00b", 400, "percent-encoded"),
        ("/v1/sites/a%2Fb", 422, "site"),
        ("/v1/sites/a%00b", 400, "percent-encoded"),
        ("/v1/activity?hours=1000", 422, "168"),
        ("/v1/nothing", 404, "/openapi.json"),
        ("/v1/events", 405, "POST"),
    ],
)
def test_a_bad_request_is_told_why(operator, path, status, words):
    assert words in operator.call("GET", path).problem(status)


def test_ids_in_paths_are_percent_encoded(operator, site):
    form = "ü 100%+?#{}"
    path = f"/v1/feeds/{site}/{quote(form, safe='')}/3"
    operator.change("PUT", path, WEEKLY)
    assert operator.get(path)["form"] == form
    assert len(operator.get(f"/v1/feeds?{urlencode({'site': site, 'form': form})}")["feeds"]) == 1


def test_a_feed_is_switched_and_deleted(operator, site):
    start(operator, site)
    feed = f"/v1/feeds/{site}/7/3"
    for method, suffix, status in [
        ("POST", "/off", "paused"),
        ("POST", "/on", "active"),
        ("DELETE", "", "canceled"),
    ]:
        operator.change(method, feed + suffix)
        operator.series(f"{site}/7/3/0", status=status)
    operator.call("GET", feed).problem(404)


def test_a_site_is_set_held_and_released(operator, site):
    operator.call("PATCH", f"/v1/sites/{site}", {"timezone": "Asia/Tokyo"}).json()
    request = {"schedule": {"every": 1, "unit": "day", "at": "09:00"}, "from": "2030-01-01"}
    preview = operator.call("POST", f"/v1/sites/{site}/preview", request).json()
    assert preview["targets"][0]["target"] == "2030-01-02T00:00:00Z"
    assert operator.call("POST", f"/v1/sites/{site}/hold").json()["held"]
    assert site in [view["site"] for view in operator.get("/v1/overview")["held"]]
    assert operator.call("POST", f"/v1/sites/{site}/release").json()["held"] is None


@pytest.mark.parametrize(
    "spell",
    [
        lambda event: json.dumps(event, indent=2),
        lambda event: json.dumps([event]),
        lambda event: f"\ufeff\r\n{json.dumps(event)}\r\n\r\n",
    ],
    ids=["one", "array", "lines"],
)
def test_events_come_singly_in_an_array_or_as_lines(operator, site, spell):
    event = events.feed_saved(site=site)
    accepted = operator.call("POST", "/v1/events", spell(event).encode()).json()
    assert accepted == {"accepted": 1, "receipts": [{"site": site, "event": event["id"]}]}
    operator.change("POST", "/v1/verdicts", {"receipts": accepted["receipts"]})
    assert operator.get(f"/v1/feeds/{site}/7/3")["active"]


def test_a_batch_with_bad_events_names_them_and_publishes_nothing(operator, site):
    batch = [
        events.feed_saved("good", site=site),
        events.feed_saved(site=site, schedule={"unit": "fortnight"}),
        events.event(site, entry_deleted={}),
    ]
    body = "\n\n".join(map(json.dumps, batch)).encode()
    errors = operator.call("POST", "/v1/events", body).json(422)["errors"]
    assert [(error["index"], error["line"]) for error in errors] == [(1, 3), (2, 5)]
    assert "fortnight" in errors[0]["detail"]
    operator.change("PUT", f"/v1/feeds/{site}/7/later", WEEKLY)
    operator.call("GET", f"/v1/feeds/{site}/7/good").problem(404)


def test_gravity_forms_entries_start_series_but_spam_does_not(operator, site):
    operator.send(events.feed_saved(site=site))
    created = events.now().strftime("%Y-%m-%d %H:%M:%S")
    entry = {"id": "5", "form_id": "7", "date_created": created, "status": "active", "1": "Ada"}
    path = f"/v1/sites/{site}/gravity-forms"
    assert (
        operator.call("POST", path, entry | {"id": "4", "status": "spam"}).json()["accepted"] == 0
    )
    assert operator.call("POST", path, entry).json()["accepted"] == 1
    assert operator.series(f"{site}/7/3/5")["parent"]["values"]["1"] == "Ada"
    operator.call("GET", f"/v1/series/{site}/7/3/4").problem(404)
    operator.call("POST", path, b"id=5&form_id=7").problem(400)


def test_activity_adds_up_the_attempts_of_all_processes(stack):
    _, operator = serve(stack, "consumer,admin")
    for round_number in 1, 2:
        worker = stack.run(roles="worker")
        entries = [events.entry_submitted(f"{round_number}-{n}") for n in range(5)]
        operator.send(events.feed_saved(), *entries)
        stack.receiver.wait(5 * round_number)
        worker.stop()
    for hours, step_s, count in (1, 60, 60), (24, 3600, 24):
        activity = operator.get(f"/v1/activity?hours={hours}")
        assert (activity["step_s"], len(activity["periods"])) == (step_s, count)
        assert sum(period["success"] for period in activity["periods"]) == 10
        assert 0 < activity["total"]["lateness_p50_ms"] <= activity["total"]["lateness_p99_ms"]
