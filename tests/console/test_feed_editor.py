"""The feed editor and its preview."""

import json
import re

from playwright.sync_api import expect

from harness import wait_for
from harness.process import frozen


def saved_feed(console):
    return console.api(f"feeds/{console.site}/7/3")


def save(console):
    console.button("Save feed").click()
    console.shows("The feed is saved.")


def test_the_preview_explains_clamped_moved_and_daylight_saving_dates(console):
    console.seed(schedule={"unit": "month", "timezone": "America/New_York", "at": "09:00"})
    console.open(f"feed/{console.site}/7/3")
    preview = console.card("Preview")
    first = preview.get_by_role("listitem").first
    console.field("For an entry submitted now, or at").fill("2031-01-31T10:00")
    expect(first).to_have_text(re.compile("Fri 28 Feb 2031.*The 31st, clamped"))
    expect(preview).to_contain_text("The month lacks that day")

    console.field("Fri").uncheck()
    console.field("A slot on a closed day").select_option("back")
    expect(first).to_have_text(re.compile("Thu 27 Feb 2031.*moved back from Fri 2031-02-28"))

    console.field("Unit").select_option("day")
    console.field("Time of day").fill("02:30")
    expect(preview).to_contain_text(re.compile("Sun 9 Mar 203103:00 EDT.*The clocks skip 02:30"))
    console.field("Time zone").fill("-05:00")
    expect(preview).to_contain_text("cannot follow daylight saving")

    console.expected_failure = "4\\d\\d"
    console.field("Time zone").fill("America/New_Yrok")
    expect(preview.get_by_role("alert")).to_contain_text("America/New_York")


def test_a_new_feed_takes_every_option(console):
    console.expected_failure = "404"
    console.seed(feed="other")
    page = console.open(f"sites?search={console.site}")
    console.button(f"Calendar of {console.site}").click()
    console.field("Time zone").fill("Europe/Dublin")
    console.field("Name of a new list").fill("holidays")
    console.field("Its closed dates").fill("2031-12-25, 2031-12-26")
    console.confirm("Save")

    console.open(f"feeds?site={console.site}&form=7")
    console.button("New feed").click()
    console.field("Feed id").fill("3")
    console.confirm("Continue")
    typed = {
        "Name": "Rent",
        "Label of each series": "Rent of {field:1}",
        "Every": "3",
        "Time of day": "17:00",
        "Anchor date from field": "8",
        "Remind before each run": "3 days",
        "Closed dates": "2031-05-30\n\n 2031-08-01..2031-08-15",
        "End after successes": "12",
        "End date": "2199-12-31",
        "Stop after failures in a row": "0",
        "Omitted fields": "9\n10",
    }
    for label, text in typed.items():
        console.field(label).fill(text)
    console.field("Day of the month").select_option("last fri")
    console.field("A slot on a closed day").select_option("back")
    console.field("After downtime").select_option("skip")
    console.field("Sun").uncheck()
    console.field("holidays").check()
    page.get_by_label("as they were at the start").check()
    for title in ("Start condition", "Run condition"):
        console.card(title).get_by_role("button", name="Add rule").click()
        page.keyboard.type("2")
        console.card(title).get_by_label("Operator").select_option("contains")
        console.card(title).get_by_label("Value").fill(title)
    console.card("Run condition").get_by_label("Match").select_option("any")
    console.button("Add override").click()
    page.keyboard.type("5")
    console.field("Template").fill("Rent for {month_name}")
    save(console)

    def condition(match, value):
        rules = [{"field": "2", "operator": "contains", "value": value}]
        return {"match": match, "rules": rules, "gravity_forms": False}

    feed = saved_feed(console)["feed"]
    feed["schedule"] = {name: value for name, value in feed["schedule"].items() if value}
    assert feed["schedule"].pop("first") == "interval"
    assert feed == {
        "feed": "3",
        "name": "Rent",
        "label": "Rent of {field:1}",
        "schedule": {
            "every": 3,
            "unit": "month",
            "at": "17:00",
            "on": "last fri",
            "anchor_field": "8",
            "remind": "3 days",
            "weekdays": ["mon", "tue", "wed", "thu", "fri", "sat"],
            "except": ["2031-05-30", "2031-08-01..2031-08-15", "holidays"],
            "roll": "back",
            "max_successes": 12,
            "end_date": "2199-12-31",
            "missed": "skip",
        },
        "start_condition": condition("all", "Start condition"),
        "run_condition": condition("any", "Run condition"),
        "snapshot": True,
        "omit": ["9", "10"],
        "overrides": {"5": "Rent for {month_name}"},
        "failure_threshold": 0,
    }


def test_saving_keeps_all_that_was_not_touched(console):
    rules = [{"fieldId": "4", "operator": "greater_than", "value": " two\nlines "}]
    console.seed(
        schedule={"every": 90, "unit": "minute", "max_successes_field": "6"},
        start_condition={"logicType": "any", "rules": rules},
        overrides={"20": ["a", " b\nc"], "3": "{date}", "__proto__": "x"},
        omit=[" spaced "],
        active=False,
    )
    before = saved_feed(console)["feed"]
    console.open(f"feed/{console.site}/7/3")
    console.field("Name").fill("Renamed")
    save(console)
    after = saved_feed(console)
    assert json.dumps(after["feed"]) == json.dumps(before | {"name": "Renamed"})
    assert not after["active"]


def test_the_editor_loses_neither_its_own_changes_nor_another_s(console):
    console.seed()
    page = console.open(f"feed/{console.site}/7/3")
    console.field("Name").fill("Mine")
    with page.expect_event("dialog") as asked:
        page.once("dialog", lambda dialog: dialog.dismiss())
        page.get_by_role("link", name="Queue").click()
    assert "without saving" in asked.value.message
    expect(console.field("Name")).to_have_value("Mine")

    theirs = saved_feed(console)["feed"] | {"name": "Theirs"}
    console.api(f"feeds/{console.site}/7/3", theirs, "PUT")
    console.button("Save feed").click()
    expect(page.get_by_role("alert")).to_contain_text("Someone changed this feed meanwhile")
    assert saved_feed(console)["feed"]["name"] == "Theirs"


def test_a_feed_is_switched_off_and_deleted(console):
    console.seed("101")
    page = console.open(f"feeds?site={console.site}")
    console.button("Switch off Check").click()
    console.confirm("Switch off")
    console.open_series()
    console.shows("Its feed is switched off")
    page.get_by_role("link", name="Open the feed").click()
    console.button("Delete").click()
    expect(console.dialog).to_contain_text("This cancels 1 series.")
    console.confirm("Delete feed")
    wait_for(lambda: console.series()["cause"] == "feed_deleted")


def test_edits_typed_during_a_slow_save_stay_and_hold_back_apply(console):
    console.seed("101")
    console.open(f"feed/{console.site}/7/3")
    console.field("Name").fill("First")
    expect(console.button("Apply the saved feed…")).to_be_disabled()
    with frozen(console.deployment.consumer.pid):
        console.button("Save feed").click()
        console.shows("Saving…")
        console.field("Name").fill("Second")
    expect(console.page.get_by_role("heading", level=1)).to_have_text("First")
    expect(console.field("Name")).to_have_value("Second")
    console.shows("Unsaved changes")
    console.button("Save feed").click()
    expect(console.button("Apply the saved feed…")).to_be_enabled()
    assert saved_feed(console)["feed"]["name"] == "Second"


def test_a_save_whose_answer_or_refresh_is_lost_can_be_repeated(console):
    console.expected_failure = "ERR_FAILED"
    console.seed()
    page = console.open(f"feed/{console.site}/7/3")
    calls = iter(["read", "lose", "read", "save", "lose"])

    def relay(route):
        if next(calls, "") == "lose":
            route.fetch()
            route.abort()
        else:
            route.continue_()

    console.field("Name").fill("Lost")
    page.route("**/v1/feeds/**", relay)
    console.button("Save feed").click()
    expect(page.get_by_role("alert")).to_contain_text("It may have been saved")
    wait_for(lambda: saved_feed(console)["feed"]["name"] == "Lost")
    for name in "Unrefreshed", "Last":
        console.field("Name").fill(name)
        console.button("Save feed").click()
        expect(page.locator(".save")).to_have_text("SavedSave feed")
        assert saved_feed(console)["feed"]["name"] == name


def test_dates_in_other_spellings_and_errors_in_the_form_s_own_words(console):
    console.expected_failure = "4\\d\\d"
    console.seed(schedule={"end_date": "31 Dec 2130"})
    page = console.open(f"feed/{console.site}/7/3")
    expect(console.field("End date")).to_have_value("31 Dec 2130")
    console.field("Time of day").fill("25:00")
    console.button("Save feed").click()
    expect(page.locator(".save")).to_contain_text(re.compile("^“Time of day”"))

    console.field("Time of day").fill("09:00")
    console.field("Closed dates").fill("Dec 24, 2127, 2127-12-25,Dec 26, 2127")
    console.field("For an entry submitted now, or at").press_sequentially("01")
    save(console)
    closed = saved_feed(console)["feed"]["schedule"]["except"]
    assert closed == ["Dec 24, 2127", "2127-12-25", "Dec 26, 2127"]


def test_a_new_feed_cannot_take_the_id_of_a_live_one_which_a_search_finds(console):
    console.seed(name="Boiler service")
    page = console.open(f"feeds?site={console.site}&form=7")
    console.field("Search feeds").fill("rent")
    console.shows("No feed matches")
    console.field("Search feeds").fill(" boiler ")
    expect(page.locator("tbody tr")).to_have_count(1)
    console.button("New feed").click()
    console.field("Feed id").fill("3")
    console.button("Continue").click()
    expect(console.dialog).to_contain_text("The form has a feed 3 already")
    console.open(f"feed/{console.site}/7/3?new=true")
    expect(page.get_by_role("link", name="Open that feed")).to_be_visible()


def test_a_new_owner_sets_a_zone_and_later_sees_how_many_series_a_list_touches(console):
    console.expected_failure = "404"
    console.open("sites", console.token("--site", console.site))
    console.button(f"Calendar of {console.site}").click()
    console.field("Time zone").fill("Europe/Dublin")
    console.field("Name of a new list").fill("holidays")
    console.confirm("Save")
    assert console.api(f"sites/{console.site}")["timezone"] == "Europe/Dublin"

    console.seed("101")
    console.seed("101", "102", "103", schedule={"except": ["Holidays"]})
    console.button(f"Calendar of {console.site}").click()
    console.field("Closed dates of “holidays”").fill("2131-01-01")
    expect(console.dialog).to_contain_text("used by 2 active series")


def test_a_list_that_changed_since_it_was_opened_is_not_saved_over(console):
    def store(*dates):
        lists = [{"name": "holidays", "dates": dates}]
        console.api(f"sites/{console.site}", {"closed_lists": lists}, "PATCH")

    store("2131-01-01")
    console.open(f"sites?search={console.site}")
    console.button(f"Calendar of {console.site}").click()
    console.field("Closed dates of “holidays”").fill("2131-01-02")
    store("2131-01-01", "2131-12-25")

    console.dialog.get_by_role("button", name="Save").click()

    expect(console.dialog).to_contain_text("changed the list holidays meanwhile")
    assert len(console.api(f"sites/{console.site}")["closed_lists"][0]["dates"]) == 2
