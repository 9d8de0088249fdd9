"""`rondo report`, GET /v1/report, and the full history."""

import csv
import io
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from admin.client import sign_in
from harness import Answer, events, free_port, ledger, schema, wait_for
from harness.receiver import accept

TODAY = datetime.now(UTC).date()
AROUND_NOW = "--from", TODAY - timedelta(days=2), "--to", TODAY + timedelta(days=30)


def report(site, *options):
    return site.stack.json("report", "--site", site.name, *(options or AROUND_NOW))


def store(site, records):
    site.stack.cli("site", "set", site.name, "--tz", "Asia/Tokyo")
    site.stack.topic("attempts").produce(records)
    rows = f"attempts WHERE site = '{site.name}'"
    wait_for(lambda: ledger.count(site.stack.settings, rows) == len(records))


def test_each_occurrence_has_one_row_with_its_final_outcome(site):
    site.rule = lambda r: accept(r) if r.data["series"].endswith("/sent") else Answer(422)
    entries = ["sent", "retried", "unsent", "dismissed", "found"]
    site.send(events.feed_saved(), *map(events.entry_submitted, entries))
    site.published("attempts", 5)
    site.rule = accept
    site.act("retry", "retried")
    site.act("dismiss", "dismissed")
    site.stack.cli("series", "dismiss", f"{site.name}/7/3/found", "--child", "77")
    site.published("attempts", 8)
    wait_for(lambda: ledger.count(site.stack.settings, f"attempts WHERE site = '{site.name}'") == 8)

    children = {request.data["series"]: f"child-{request.number}" for request in site.requests()}
    assert {r["parent_entry"]: (r["outcome"], r["child_entry"]) for r in report(site)} == {
        "sent": ("success", children[f"{site.name}/7/3/sent"]),
        "retried": ("success", children[f"{site.name}/7/3/retried"]),
        "unsent": ("failure", ""),
        "dismissed": ("skipped_action", ""),
        "found": ("success", "77"),
    }
    assert {r["occurrence"] for r in report(site)} == {request.id for request in site.requests()}
    [failed] = report(site, *AROUND_NOW, "--outcome", "Failure")
    assert (failed["parent_entry"], failed["reason"]) == ("unsent", "http_422")
    table = site.stack.cli("report", "--site", site.name, *AROUND_NOW)
    assert len(table.stdout.splitlines()) == 6
    assert "3 success, 1 skipped action, 1 failure" in table.stderr


def test_dates_are_inclusive_and_in_the_sites_zone(site):
    first, last = TODAY - timedelta(days=40), TODAY - timedelta(days=10)
    start = datetime(*first.timetuple()[:3], tzinfo=ZoneInfo("Asia/Tokyo")).timestamp()
    start_ms, end_ms = int(start * 1000), int((start + 31 * 86_400) * 1000)
    targets = {"before": start_ms - 1, "first": start_ms, "last": end_ms - 1, "after": end_ms}
    store(site, [ledger.attempt(f"{site.name}/7/3/{e}", ms) for e, ms in targets.items()])

    rows = report(site, "--from", first, "--to", f"{last:%d %B %Y}")
    assert [(row["parent_entry"], row["target_local"]) for row in rows] == [
        ("first", f"{first} 00:00:00"),
        ("last", f"{last} 23:59:59"),
    ]
    ancient = site.stack.cli("report", "--site", site.name, "--from", "2001-01-01")
    assert "keeps nothing from before" in ancient.stderr


def test_a_report_says_what_is_wrong_with_its_question(service, site):
    site.start_series("1")
    for options, words in [
        (["--site", site.name, "--from", "2027-02-01", "--to", "2027-01-01"], "is after to"),
        (["--site", site.name, "--from", "03/04/2027"], "from: "),
        (["--site", site.name, "--to", "2027-01-01 09:00"], "without a time"),
        (["--site", site.name, "--outcome", "failur"], 'did you mean "failure"'),
        (["--site", "nobody"], "there is no site nobody"),
        ([], "--site"),
    ]:
        refusal = service.cli("report", *options, status=None)
        assert refusal.status and words in refusal.stderr
    assert "RONDO_LEDGER" in service.cli("report", "--site", "a", ledger=None, status=1).stderr


def test_pages_and_csv_agree_and_stay_within_a_tokens_site(service, site):
    now_ms = int(datetime.now(UTC).timestamp()) * 1000
    records = [ledger.attempt(f"{site.name}/7/3/{n}", now_ms - n % 3) for n in range(5003)]
    service.topic("attempts").produce([ledger.attempt(f"{site.name}-other/7/3/1")])
    store(site, records)
    client = sign_in(service, service.processes[0], "--site", site.name, "--read-only")
    path = "/v1/report?from={1}&to={3}".format(*AROUND_NOW)

    pages = [client.get(f"{path}&limit=2000")]
    while pages[-1]["cursor"]:
        pages.append(client.get(f"{path}&limit=2000&cursor={pages[-1]['cursor']}"))
    runs = [run for page in pages for run in page["runs"]]
    assert pages[0]["totals"] == [{"outcome": "success", "runs": 5003}]
    assert runs == report(site)
    assert sorted(run["series"] for run in runs) == sorted(key for key, _ in records)

    download = client.call("GET", f"{path}&format=csv")
    assert download.headers["Content-Type"] == "text/csv; charset=utf-8"
    assert download.text == service.cli("report", "--site", site.name, *AROUND_NOW, "--csv").stdout
    rows = list(csv.DictReader(io.StringIO(download.text)))
    assert [row["occurrence"] for row in rows] == [run["occurrence"] for run in runs]
    client.call("GET", f"{path}&site={site.name}-other").problem(404)
    client.call("GET", f"{path}&cursor=eA").problem(422)


def test_no_cell_can_become_a_formula(site):
    texts = ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "\r=1", "＝1", "a;=1", '"=1', 'a,"b"-c']
    failed = {"outcome": schema.OUTCOME_FAILURE}
    store(
        site,
        [
            ledger.attempt(f"{site.name}/7/3/{n:02}", child_entry=text, reason=text, **failed)
            for n, text in enumerate(texts)
        ],
    )
    text = site.stack.cli("report", "--site", site.name, *AROUND_NOW, "--csv").stdout
    for separator in ",;\t":
        rows = list(csv.reader(io.StringIO(text), delimiter=separator))
        assert len(rows) == len(texts) + 1
        assert not [cell for row in rows for cell in row if cell.strip()[:1] in list("=+-@＝")]
    children = {
        row["parent_entry"]: row["child_entry"] for row in csv.DictReader(io.StringIO(text))
    }
    assert (children["00"], children["10"]) == ("'=1+1", texts[-1])


def test_the_full_history_comes_from_the_ledger(service, site):
    site.start_series("101")
    for _ in range(4):
        site.act("skip")
    name = f"{site.name}/7/3/101"
    from_topics = wait_for(
        lambda: (e := service.json("series", "history", name, "--all", ledger=None))[8:] and e
    )
    nowhere = f"127.0.0.1:{free_port()}"
    # Without a broker, only the ledger can know what Redis has dropped.
    wait_for(lambda: service.json("series", "history", name, "--all", kafka=nowhere) == from_topics)
    assert len(service.json("series", "history", name)) == 5


def test_an_entrys_export_has_the_series_that_only_the_ledger_remembers(site):
    store(site, [ledger.attempt(f"{site.name}/{name}") for name in ("7/old/1", "7/3/11", "70/3/1")])
    lines = site.stack.cli("export", "--site", site.name, "--form", "7", "--entry", "1").json()
    [history] = [line["history"] for line in lines if "history" in line]
    assert (history["series"], len(history["entries"])) == (f"{site.name}/7/old/1", 1)
