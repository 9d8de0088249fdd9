"""Each panel's SQL, under Grafana's role, against what the receiver saw."""

import math
import os
import subprocess
from collections import Counter
from datetime import timedelta

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from harness import Answer, events, ledger, wait_for
from harness.paths import ROOT
from harness.receiver import accept
from ledger.grafana import DASHBOARD, panel_queries

# Each site's series, how many of them are refused, and with what.
SITES = {"worst": (700, 300, 422), "o'hara": (500, 100, 410), "sound": (400, 0, 0)}
RETRIED, CANCELED = 20, 7


def rule(request):
    _, refused, status = SITES[request.data["site"]]
    entry = int(request.data["series"].rpartition("/")[2])
    return Answer(status) if entry < refused else accept(request)


def test_every_panel_counts_what_the_receiver_saw(stack, receiver, postgres):
    stack.settings["ledger"] = postgres
    script = [postgres, "-v", f"prefix={stack.prefix}", "-qf", ROOT / "deploy/postgres/grafana.sql"]
    subprocess.run(
        ["psql", *script], env=os.environ | {"GRAFANA_LEDGER_PASSWORD": "a'b"}, check=True
    )
    grafana = {"ledger": make_conninfo(postgres, user="grafana", password="a'b")}
    start = events.now() - timedelta(minutes=5)
    receiver.rule = rule
    stack.run()
    for site, (count, _, _) in SITES.items():
        feed = events.feed_saved(site=site, schedule={"max_successes": 1 if site == "sound" else 0})
        stack.send(feed, *(events.entry_submitted(str(n), site=site) for n in range(count)))
    stack.topic("attempts").wait(1600)
    first_tries = list(receiver.requests)
    receiver.rule = accept
    stack.cli("series", "retry", *(f"worst/7/3/{n}" for n in range(RETRIED)), "--wait", "60s")
    stack.cli("series", "cancel", *(f"worst/7/3/{699 - n}" for n in range(CANCELED)))
    attempts = stack.topic("attempts").wait(1600 + RETRIED)
    wait_for(lambda: ledger.count(stack.settings, "attempts") == len(receiver.requests))
    wait_for(lambda: ledger.count(stack.settings, "changes WHERE action = 'cancel'") == CANCELED)

    def panels(site="", start=start, end=start + timedelta(days=400)):
        with psycopg.connect(grafana["ledger"], row_factory=psycopg.rows.dict_row) as connection:
            queries = panel_queries(start, end, site)
            return {title: connection.execute(sql).fetchall() for title, sql in queries.items()}

    def total(rows, *columns):
        return tuple(sum(row[column] for row in rows) for column in columns)

    refused = [request for request in first_tries if rule(request).status != 200]
    unsent = {r.data["series"] for r in refused} - {
        r.data["series"] for r in receiver.requests[len(first_tries) :]
    }
    shown = panels()
    counts = len(receiver.requests) - len(refused), len(refused), 0
    assert total(shown["Attempts"], "success", "failure", "skipped") == counts == (1220, 400, 0)
    assert total(shown["Outcomes"], "success", "failure", "skipped") == counts
    assert [(row["site"], row["failures"]) for row in shown["The worst sites"]] == Counter(
        request.data["site"] for request in refused
    ).most_common()
    assert {row["reason"]: row["failures"] for row in shown["Failures by reason"]} == Counter(
        f"http_{rule(request).status}" for request in refused
    )
    assert shown["Unsent"] == [{"runs": len(unsent)}]
    assert {"{site}/{form}/{feed}/{entry}".format(**row) for row in shown["Unsent runs"]} == unsent
    assert total(shown["Starts and ends"], "started", "completed", "canceled") == (1600, 400, 7)
    assert len(shown["Latest attempts"]) == 500
    assert shown["The ledger's delay"][0]["seconds"] >= 0

    # The range is so long that a point is two days, and all attempts are in one or two.
    points = [point for point in shown["Lateness"] if point["p50"] is not None]
    for point in points:
        begin_ms = point["time"].timestamp() * 1000
        late = sorted(a.lateness_ms for a in attempts if 0 <= a.started_ms - begin_ms < 172_800_000)
        for share in 50, 95, 99:
            assert point[f"p{share}"] == late[math.ceil(len(late) * share / 100) - 1]
    latest_ms = max(r.arrived_ms for r in receiver.requests) - min(a.target_ms for a in attempts)
    assert 0 < max(point["p99"] for point in points) <= latest_ms

    of_one = panels("o'hara")
    assert total(of_one["Attempts"], "success", "failure") == (400, 100)
    for title in "The worst sites", "Unsent runs", "Latest attempts":
        assert {row["site"] for row in of_one[title]} == {"o'hara"}
    assert total(of_one["Starts and ends"], "started", "completed", "canceled") == (500, 0, 0)
    earlier = panels("", start - timedelta(days=1), start)
    assert total(earlier["Attempts"] + earlier["Outcomes"], "success", "failure") == (0, 0)
    assert {point["p99"] for point in earlier["Lateness"]} == {None}
    assert earlier["Unsent"] == [{"runs": 0}]
    for title in "Failures by reason", "The worst sites", "Starts and ends", "Latest attempts":
        assert not earlier[title]

    for panel in DASHBOARD["panels"]:
        for link in panel.get("fieldConfig", {}).get("defaults", {}).get("links", []):
            for column in "site", "form", "feed", "entry":
                assert f"/${{__data.fields.{column}:percentencode}}" in link["url"]
                assert column in shown[panel["title"]][0]
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        ledger.query(stack.settings | grafana, "DELETE FROM attempts")
