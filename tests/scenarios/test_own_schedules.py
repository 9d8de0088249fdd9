"""A schedule for each series, documents, and values as forms store them, from end to end."""

import json
from datetime import UTC, datetime

from harness import events, rondo, schema
from harness.events import entry_due_later

MONTHLY = {"unit": "month", "at": "09:00"}
CHOSEN = MONTHLY | {"from_fields": {"interval": "5", "on": "6", "at": "8", "timezone": "9"}}


def coming(site, entry="101"):
    return [target["local"] for target in site.series(entry)["next"]["targets"]]


def test_each_person_picks_their_schedule_and_can_edit_it(site):
    ticked = {"5": "Fortnightly", "6.1": "Monday", "6.2": "", "6.4": "Thursday", "8": "2:30 pm"}
    site.send(
        events.feed_saved(schedule=CHOSEN),
        entry_due_later("1", ticked | {"9": "Europe/Rome"}),
        entry_due_later("2", {"5": ""}),
        entry_due_later("3", {"5": "whenever I like"}),
    )
    assert "every 2 weeks on Monday and Thursday at 14:30 Rome" in site.series("1")["schedule"]
    assert "every month" in site.series("2")["schedule"]
    assert set(site.statuses()) == {"3/1", "3/2"}

    def edit(values):
        site.send(events.event(entry_updated={"entry": "1", "values": values}))
        return site.series("1")["schedule"]

    assert "every 3 months on the 15th at 09:00 UTC" in edit({"5": "Every 3 months", "6": "15th"})
    assert "every 3 months" in edit({"5": "Quarterly", "8": "teatime"})
    first, second = (rejection.cause for rejection in site.published("rejected", 2))
    assert "field 5 sets interval" in first
    assert "keeps its schedule: field 8 sets at" in second
    assert "whenever" not in first
    assert "teatime" not in second


def test_one_series_is_migrated_rescheduled_moved_and_skipped_by_commands(site):
    name = f"{site.name}/7/3/101"
    site.send(events.feed_saved(schedule=MONTHLY))

    def series(action, *options, **more):
        return site.stack.cli("series", action, name, *options, **more)

    series("start", "--values", '{"1":"Ada"}', "--anchor", "2026-01-31", "--next-run", "2041-02-28")
    series("skip", "--date", "2041-04-30")
    series("move", "2041-03-02 10:00", "--once")
    assert [local[4:20] for local in coming(site)[:3]] == [
        "2041-03-02 10:00",
        "2041-03-31 09:00",
        "2041-05-31 09:00",
    ]
    assert "Tue 2041-04-30" in series("show").stdout

    series("reschedule", "--at", "07:15")
    site.send(events.feed_saved(schedule=MONTHLY | {"on": "20"}, overrides={"2": "{date}"}))
    assert "overrides" in series("apply", "--yes").stdout
    assert coming(site)[1:3] == ["Wed 2041-03-20 07:15 UTC", "Mon 2041-05-20 07:15 UTC"]
    assert site.series()["feed"]["overrides"] == {}
    assert "overrides" not in series("apply", "--yes", "--settings").stdout
    assert site.series()["feed"]["overrides"] == {"2": "{date}"}
    assert "say what changes" in series("reschedule", status=2).stderr


def test_an_overdue_next_run_goes_by_the_missed_policy(site):
    site.send(events.feed_saved(), events.feed_saved("4", schedule={"missed": "skip"}))
    for feed in "34":
        assert site.act("start", feed=feed, values={"1": "Ada"}, next_run="2026-03-01") == ""
    outcomes = {one.series.split("/")[2]: one.outcome for one in site.published("attempts", 2)}
    assert outcomes == {"3": schema.OUTCOME_SUCCESS, "4": schema.OUTCOME_SKIPPED_MISSED}


def test_a_document_reaches_the_child_as_it_was_sent(site):
    document = '{"z":null,"lines":[{"qty":2,"price":19.90}],"id":12345678901234567890123,"ok":true}'
    condition = {"rules": [{"field": "lines.0.qty", "operator": ">", "value": 1}]}
    site.send(events.feed_saved(start_condition=condition, snapshot=True, label="{field:id}"))
    event = json.dumps(events.entry_submitted(values={}, site=site.name, document="HERE"))
    site.stack.cli("send", stdin=event.replace('"HERE"', document))
    [request] = site.requests(1)
    assert f'"document":{document}'.encode() in request.body
    assert request.data["meta"]["feed_label"] == "12345678901234567890123"

    name = f"{site.name}/7/3/101"
    assert document in site.stack.cli("series", "show", name, "--values").stdout
    assert "19.90" not in site.stack.cli("series", "show", name, "--json").stdout
    site.send(events.event(entry_updated={"entry": "101", "document": {"id": 2}}))
    assert document in site.stack.cli("series", "show", name, "--values").stdout


def test_a_comparison_that_cannot_be_made_is_reported_until_the_site_says_how(site):
    over_500 = {"rules": [{"field": "1", "operator": ">", "value": 500}]}
    site.send(
        events.feed_saved(start_condition=over_500),
        events.feed_saved("4", run_condition=over_500),
        events.entry_submitted("1", {"1": "1,000"}),
    )
    assert "two ways" in site.published("rejected")[0].cause
    assert site.published("attempts")[0].outcome == schema.OUTCOME_FAILURE
    site.stack.cli("site", "set", site.name, "--decimal", "point", "--date-order", "dmy")
    site.send(
        events.feed_saved("4", schedule={"anchor_field": "2", "at": "08:00"}),
        entry_due_later("2", {"1": "1,000", "2": "03/04/2041"}),
    )
    assert site.statuses()["3/2"] == "active"
    assert site.target("2", "4") == datetime(2041, 4, 3, 8, tzinfo=UTC)


def test_the_anchor_of_a_start_is_read_in_the_sites_date_order(site):
    site.send(events.feed_saved(schedule={"at": "08:00"}))
    start = {"values": {"1": "Ada"}, "when": "03/04/2041"}
    assert "month" in site.act("start", "1", **start)
    site.stack.cli("site", "set", site.name, "--date-order", "mdy")
    assert site.act("start", "1", **start) == ""
    assert site.target("1", "3") == datetime(2041, 3, 4, 8, tzinfo=UTC)


def test_a_dry_run_shows_the_first_targets_and_starts_nothing(site):
    site.send(events.feed_saved(schedule=MONTHLY))
    lines = [
        events.action("start", "1", values={"1": "Ada"}, next_run="2041-02-28"),
        events.feed_saved("4", schedule={"anchor_field": "2", "at": "08:00"}),
        events.action("start", "2", feed="4", values={"2": "05.03.2041"}),
        events.action("start", "3", feed="4", values={"2": "soon"}),
    ]
    stdin = "\n".join(json.dumps(line | {"site": site.name}) for line in lines)
    result = site.stack.cli("send", "--dry-run", "--targets", stdin=stdin, status=1)
    assert result.stdout.splitlines() == [
        f"{site.name}/7/3/1  Thu 2041-02-28 09:00 UTC",
        f"{site.name}/7/4/2  Tue 2041-03-05 08:00 UTC",
    ]
    assert "line 4" in result.stderr
    assert site.statuses() == {}


def test_saving_open_weekdays_for_a_weekly_feed_offers_on(site):
    options = ["--every", "week", "--weekdays", "mon,wed,fri", "--tz", "UTC"]
    assert "--on mon,wed,fri" in site.stack.cli("feed", "set", f"{site.name}/7/3", *options).stderr


def test_a_list_is_read_from_a_file(site, tmp_path):
    (tmp_path / "days.csv").write_text("\ufeffDate,Name\r\n2041-12-24,Eve\r\n12-25,Christmas\r\n")
    shown = site.stack.cli("site", "set", site.name, "--closed", f"feasts=@{tmp_path}/days.csv")
    assert "feasts=2041-12-24,12-25" in shown.stdout


def test_a_nested_value_points_to_document():
    line = json.dumps(events.entry_submitted(values={"address": {"city": "Rome"}}))
    assert "`document`" in rondo("send", "--dry-run", stdin=line, status=1).stderr
