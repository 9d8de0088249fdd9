"""Rules, a schedule for each series, and documents in the console."""

from playwright.sync_api import expect

from harness import events, wait_for

from .test_feed_editor import save, saved_feed


def test_the_editor_takes_several_days_a_rule_and_fields_of_the_form(console):
    console.seed()
    console.expected_failure = "4\\d\\d"
    console.open(f"feed/{console.site}/7/3")
    preview = console.card("Preview")
    console.field("Unit").select_option("week")
    console.field("Or these days").fill("mon,thu")
    expect(preview).to_contain_text("on Monday and Thursday")
    console.field("Written as").select_option("cron")
    console.field("Cron line").fill("0 9 L * *")
    expect(preview).to_contain_text("on the last day at 09:00")
    console.field("The zone").fill("9")
    console.field("Spread over").fill("30m")
    save(console)
    assert "timezone from field 9; spread over 30 minutes" in saved_feed(console)["schedule"]


def test_one_series_is_rescheduled_skipped_and_moved(console):
    console.seed("101")
    console.open_series()
    console.button("Reschedule").click()
    console.field("Or a cron line").fill("0 9 1 1 *")
    console.confirm("Change the schedule")
    console.shows("on the 1st of January")
    year = int(console.series()["target"][:4])

    console.button("Skip").click()
    console.field("Or the run on").fill(f"{year + 1}-01-01")
    console.confirm("Skip the slot")
    expect(console.card("Schedule")).to_contain_text(f"1 Jan {year + 1}")

    console.button("Move").click()
    console.field("New target").fill(f"{year}-02-03T10:00")
    console.field("Only this run; keep the rhythm").check()
    console.confirm("Move")
    console.shows("Moved")
    coming = [target["local"][4:14] for target in console.series()["next"]["targets"][:2]]
    assert coming == [f"{year}-02-03", f"{year + 2}-01-01"]


def test_a_document_is_shown_as_it_was_sent(console):
    console.seed("101")
    document = '{"values":{"2":"}","1":19.90},"id":12345678901234567890123}'
    edit = events.event(console.site, entry_updated={"entry": "101", "document": document})
    console.deployment.stack.send(edit)
    wait_for(lambda: console.series()["parent"].get("document"), "the edit")
    console.open_series()
    expect(console.card("Parent's values")).to_contain_text(document)
