"""The queue's filters, pages and bulk actions."""

import re
import signal

from playwright.sync_api import expect

from harness import Answer, events, wait_for
from harness.process import frozen


def test_filters_live_in_the_address(console):
    console.seed("101", "102", "203")
    console.act("pause", "102")
    page = console.open(f"queue?site={console.site}")
    rows = page.locator("tbody tr")
    console.field("Search").fill(" #10 ")
    expect(rows).to_have_count(2)
    page.get_by_role("radio", name="Paused").check()
    page.reload()
    expect(rows).to_have_text([re.compile("Check #102")])
    expect(console.field("Search")).to_have_value("#10")
    console.field("Open issue").check()
    console.shows("No series matches")


def test_a_bulk_action_lists_the_series_that_refuse(console):
    console.seed("101", "102", "103")
    console.act("cancel", "103")
    page = console.open(f"queue?site={console.site}")
    console.field("Select Check #101").check()
    console.field("Select Check #103").check()
    console.button("Pause").click()
    expect(console.dialog).to_contain_text("1 series would take this, and 1 would refuse")
    console.dialog.get_by_role("button", name="Pause").click()
    expect(console.dialog).to_contain_text("1 series paused, 1 refused")
    expect(console.dialog.locator("tbody tr")).to_have_text([re.compile("#103.*is canceled")])
    page.keyboard.press("Escape")
    expect(page.locator("tbody .badge")).to_have_text(["Active", "Paused", "Canceled"])


def test_a_slow_action_is_followed_to_its_end(console):
    console.seed("101", "102")
    console.open(f"queue?site={console.site}")
    console.field("Select all that are shown").check()
    console.button("Skip").click()
    console.deployment.consumer.signal(signal.SIGSTOP)
    try:
        console.button("Skip the slot").click()
        expect(console.dialog).to_contain_text("Waiting for a consumer")
        expect(console.dialog.get_by_role("progressbar")).to_be_visible()
    finally:
        console.deployment.consumer.signal(signal.SIGCONT)
    console.shows("2 series skipped a slot.")


def test_an_action_reaches_beyond_the_page_only_where_it_takes_the_same_filter(console):
    console.seed(*map(str, range(120)))
    page = console.open(f"queue?site={console.site}&search=check")
    console.field("Select all that are shown").check()
    expect(console.card("Selection")).to_contain_text("50 series")
    expect(console.button("Select all that match")).to_have_count(0)

    console.field("Search").fill("")
    expect(console.card("Selection")).to_be_hidden()
    console.button("Show more").click()
    expect(page.locator("tbody tr")).to_have_count(100)
    console.field("Select all that are shown").check()
    console.button("Select all that match").click()
    console.button("Pause").click()
    expect(console.dialog).to_contain_text("120 series would take this")
    console.confirm("Pause")
    assert len(console.listed("status=paused")) == 120

    expect(page.locator("tbody .badge")).to_have_text(["Paused"] * 100)
    console.field("Select all that are shown").check()
    console.button("Select all that match").click()
    console.field("Select Check #60").uncheck()
    page.get_by_role("link", name="Check #60").scroll_into_view_if_needed()
    scrolled = page.evaluate("scrollY")
    page.get_by_role("link", name="Check #60").click()
    expect(console.card("History")).to_be_visible()
    page.go_back()
    expect(page.locator("tbody tr")).to_have_count(100)
    expect(console.card("Selection")).to_contain_text("All series that match, except 1")
    wait_for(lambda: page.evaluate("scrollY") == scrolled > 0)
    console.button("Resume").click()
    console.confirm("Resume")
    assert [it["label"] for it in console.listed("status=paused")] == ["Check #60"]


def test_apply_copies_only_the_schedule_that_was_previewed(console):
    def save(at):
        schedule = {"at": at, "unit": "week"}
        console.deployment.stack.send(events.feed_saved(site=console.site, schedule=schedule))
        wait_for(lambda: at in console.api(f"feeds/{console.site}/7/3")["schedule"])

    console.seed("101", "102")
    before = [it["target"] for it in console.listed()]
    save("05:17")
    page = console.open(f"queue?site={console.site}")
    console.field("Select all that are shown").check()
    console.button("Apply feed").click()
    expect(console.dialog.locator("tbody tr")).to_have_text([re.compile("05:17 UTC.*Was: ")] * 2)
    save("06:23")
    console.button("Apply").click()
    expect(console.dialog).to_contain_text("The feed changed after the preview")
    assert [it["target"] for it in console.listed()] == before

    page.keyboard.press("Escape")
    expect(console.card("Selection")).to_be_hidden()
    console.open(f"feed/{console.site}/7/3")
    console.button("Apply the saved feed…").click()
    console.confirm("Apply")
    assert [it["target"][11:16] for it in console.listed()] == ["06:23"] * 2


def test_a_refusal_is_shown_although_its_dialog_was_closed_and_its_page_left(console):
    console.seed("101")
    page = console.open_series()
    console.button("Pause").click()
    confirm = console.dialog.get_by_role("button", name="Pause")
    expect(confirm).to_be_enabled()
    console.act("cancel")
    notices = page.locator("#toasts")
    with frozen(console.deployment.consumer.pid):
        confirm.click()
        page.keyboard.press("Escape")
        page.get_by_role("link", name="Feeds").click()
        expect(notices).to_contain_text("Pause: Check #101")
    expect(notices).to_contain_text(re.compile("1 refused.*is canceled"))
    console.button("Dismiss this notice").click()
    expect(notices).to_be_empty()


def test_a_bulk_action_whose_attempts_all_fail_says_so(console):
    console.answer(lambda _: Answer(422))
    console.seed(*map(str, range(25)), due_in_s=0)
    wait_for(lambda: len(console.listed("open_issue=true")) == 25)
    console.open(f"queue?site={console.site}")
    console.field("Select all that are shown").check()
    console.button("Retry").click()
    console.button("Submit again").click()
    expect(console.dialog.locator(".notice.bad")).to_have_text(
        "25 series asked to retry, 25 failed"
    )
    # Other tests look for their own issue among the overview's first few.
    console.api("actions", {"kind": "cancel", "filter": {"site": console.site}}, "POST")


def test_apply_passes_over_series_that_have_ended(console):
    console.seed("101", "102")
    console.act("cancel", "102")
    console.open(f"feed/{console.site}/7/3")
    console.button("Apply the saved feed…").click()
    expect(console.dialog).to_contain_text("1 series would take this.")
    console.confirm("Apply")
    assert not console.api(f"rejections?site={console.site}")["rejections"]
