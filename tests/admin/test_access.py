"""Who may call what. The routes come from the description, so a new one cannot be missed."""

import json
from dataclasses import dataclass, replace
from unittest.mock import ANY
from urllib.parse import quote

import pytest

from admin.client import sign_in
from harness import Answer, events, wait_for

# Nothing that a call sends holds this, so it is in an answer only if the victim's data is.
SECRET = "classified"
IDS = {"site": "victim", "form": "7", "feed": "3", "entry": "101", "pool": "shared"}
SCHEDULE = {"every": 1, "unit": "year", "timezone": "UTC"}

# Bodies that would work on the victim, given the right token.
BODIES = {
    "set_site": {"timezone": "Asia/Tokyo"},
    "save_feed": {"schedule": SCHEDULE},
    "preview": {"schedule": SCHEDULE},
    "preview_for_site": {"schedule": SCHEDULE},
    "move_series": {"when": "2399-01-01"},
    "act": {"kind": "cancel", "series": ["victim/7/3/101"]},
    "show_verdicts": {"receipts": [{"site": "victim", "event": "e"}]},
    "send_events": events.event("victim", form_deleted={}),
    "send_gravity_forms_entry": {"id": "5", "form_id": "7", "date_created": "2027-01-01 09:00:00"},
}
READING_POSTS = {"preview", "preview_for_site", "show_verdicts"}
OF_NO_SITE = {"show_token", "list_sites", "preview"}


@dataclass
class Route:
    name: str
    method: str
    path: str
    takes_site: bool

    def call(self, client, query=""):
        return client.call(self.method, self.path + query, BODIES.get(self.name))


@pytest.fixture(scope="module")
def routes(operator):
    return [
        Route(
            operation["operationId"],
            method.upper(),
            path.format(**IDS),
            any(p["name"] == "site" and p["in"] == "query" for p in operation["parameters"]),
        )
        for path, operations in operator.get("/openapi.json")["paths"].items()
        for method, operation in operations.items()
    ]


@pytest.fixture(scope="module")
def victim(shared, operator):
    """Gives a site an issue, a rejection and a hold; then checks that nothing of it changed."""
    shared.receiver.rule = lambda _: Answer(422, SECRET.encode())
    operator.send(
        events.feed_saved(site="victim", name=SECRET),
        events.entry_submitted("101", {"1": SECRET}, site="victim"),
        events.entry_submitted(SECRET, site="victim", time=events.now()),
        events.event("victim", feed_switched={"feed": SECRET}),
        events.feed_saved(site="other"),
        events.entry_submitted(site="other", time=events.now()),
    )
    wait_for(lambda: operator.get("/v1/issues")["series"])
    wait_for(lambda: operator.get("/v1/rejections")["rejections"])
    operator.series("other/7/3/101")
    operator.call("POST", "/v1/sites/victim/hold").json()

    def state():
        # Events of one form are applied in order, so any that slipped through are in by now.
        barrier = events.event("victim", feed_switched={"feed": "3", "active": True})
        operator.change("POST", "/v1/verdicts", {"receipts": operator.send(barrier)["receipts"]})
        paths = ["sites/victim", "series?site=victim", "series/victim/7/3/101/history"]
        feeds = [view["feed"] for view in operator.get("/v1/feeds?site=victim")["feeds"]]
        return [operator.get(f"/v1/{path}") for path in paths], feeds

    before = state()
    yield
    assert state() == before


@pytest.fixture(scope="module")
def other(shared, victim):
    return sign_in(shared, shared.processes[0], "--site", "other")


def test_every_route_needs_a_valid_token(shared, operator, routes, victim):
    revoked = sign_in(shared, shared.processes[0])
    shared.cli("token", "revoke", revoked.get("/v1/me")["id"])
    near_miss = operator.token[:-2] + ("aa" if operator.token[-2] != "a" else "bb")
    for token in "", "nonsense", near_miss, revoked.token:
        for route in routes:
            reply = route.call(replace(operator, token=token))
            reply.problem(401)
            assert reply.headers["WWW-Authenticate"] == "Bearer"


def test_a_read_only_token_reads_all_and_changes_nothing(shared, routes, victim):
    reader = sign_in(shared, shared.processes[0], "--read-only")
    for route in routes:
        reply = route.call(reader, "?site=victim" if route.name == "show_report" else "")
        if route.method == "GET" or route.name in READING_POSTS:
            assert reply.status in (200, 202), (route, reply.text)
        else:
            assert "read-only" in reply.problem(403), route


def test_a_sites_token_reaches_nothing_of_another_site(other, routes):
    for route in routes:
        reply = route.call(other)
        assert SECRET not in reply.text, route
        if route.takes_site or route.name in OF_NO_SITE:
            assert reply.status == 200, (route, reply.text)
            assert "victim" not in reply.text, route
        else:
            assert reply.status in (403, 404), (route, reply.text)
        if route.takes_site:
            route.call(other, "?site=victim").problem(404)


def test_a_sites_token_cannot_tell_which_sites_exist(other, routes):
    for route in routes:
        absent = replace(route, path=route.path.replace("victim", "nobody"))
        if absent != route:
            assert route.call(other).text.replace("victim", "nobody") == absent.call(other).text


def test_a_sites_figures_are_its_own(other):
    overview = other.get("/v1/overview")
    assert (overview["sites"], overview["sites_held"], overview["workers"]) == (1, 0, [])
    assert (overview["counts"]["active"], overview["counts"]["open_issues"]) == (1, 0)


def test_the_operators_cursors_do_not_lead_out_of_a_site(operator, other):
    for listing in "series", "sites", "feeds":
        cursor = operator.get(f"/v1/{listing}?limit=1")["cursor"]
        assert cursor
        assert "victim" not in other.call("GET", f"/v1/{listing}?cursor={quote(cursor)}").text


def test_a_filter_on_everything_means_the_tokens_own_site(other):
    request = {"kind": "pause", "filter": {"all": True}, "dry_run": True}
    effects = other.change("POST", "/v1/actions", request)["effects"]
    assert [effect["series"] for effect in effects] == ["other/7/3/101"]
    assert other.change("POST", "/v1/actions", request | {"kind": "apply", "dry_run": False})[
        "receipts"
    ] == [{"site": "other", "event": ANY}]


def test_a_sites_token_leaves_destinations_limits_holds_and_purges_alone(shared, other):
    for change in {"destination": {"url": shared.receiver.url}}, {"rate": 1}, {"concurrency": 1}:
        other.call("PATCH", "/v1/sites/other", change).problem(403)
    other.call("POST", "/v1/sites/other/release").problem(403)
    other.call("POST", "/v1/events", events.event("other", "", purge={})).problem(403)
    other.call("PATCH", "/v1/sites/other", {"timezone": "UTC"}).json()


def test_an_event_cannot_hide_its_token_from_the_history(other):
    action = {"kind": "move", "feed": "3", "entries": ["101"], "when": "2399-01-01", "by": "Ada"}
    receipts = other.send({"form": "7", "action": action})["receipts"]
    other.change("POST", "/v1/verdicts", {"receipts": receipts})
    history = json.dumps(other.get("/v1/series/other/7/3/101/history"))
    assert f"token {other.get('/v1/me')['id']}, for Ada" in history
