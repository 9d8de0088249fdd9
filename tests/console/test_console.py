"""Signing in, rights, the overview, and what holds on every page."""

import re

from playwright.sync_api import expect

from harness import Answer, events, wait_for

HOSTILE = "<img src=x onerror=alert(1)><script>alert(2)</script>\"'&amp;"


def test_a_link_signs_in_and_its_token_leaves_the_address(console):
    page = console.page
    page.goto(f"{console.deployment.url}/#token={console.deployment.token}")
    console.shows("Active series")
    assert page.url == f"{console.deployment.url}/#/"
    page.reload()
    console.button("Sign out").click()
    expect(console.field("Token")).to_be_focused()
    assert page.evaluate("localStorage.length + sessionStorage.length") == 0


def test_a_pasted_token_leads_to_the_page_that_was_asked_for(console):
    console.expected_failure = "401"
    console.page.goto(f"{console.deployment.url}/#/feeds")
    console.field("Token").fill("rondo_wrong")
    console.page.keyboard.press("Enter")
    expect(console.page.get_by_role("alert")).to_have_text(
        "The token is unknown, expired or revoked."
    )
    console.field("Token").fill(f" {console.deployment.token} ")
    console.page.keyboard.press("Enter")
    expect(console.page.get_by_role("heading", level=1)).to_have_text("Feeds")


def test_a_site_s_token_gets_its_own_site_and_none_of_the_operator_s_tools(console):
    console.api("sites/another", {}, "PATCH")
    console.seed("101")
    page = console.open(token=console.token("--site", console.site))
    expect(page.get_by_role("link", name="Active series")).to_contain_text(re.compile("series1"))
    expect(console.card("Attempts")).to_have_count(0)
    console.open("sites")
    expect(page.locator("tbody tr")).to_have_text([re.compile(console.site)])
    expect(page.locator("main").get_by_role("button")).to_have_text(["Calendar"])
    console.open_series()
    expect(console.button("Run now")).to_be_visible()


def test_a_read_only_token_is_offered_no_change(console):
    console.seed("101")
    page = console.open_series(token=console.token("--read-only"))
    expect(page.locator("main").get_by_role("button")).to_have_count(2)  # the calendar's arrows
    for address in ("queue", "feeds", "sites"):
        console.open(f"{address}?site={console.site}")
        expect(page.locator("tbody")).to_be_visible()
        expect(page.locator("main button, table input")).to_have_count(0)
    console.open(f"feed/{console.site}/7/3")
    expect(console.field("Name")).to_be_disabled()
    expect(console.card("Preview")).to_contain_text("Every day")
    expect(console.button("Save feed")).to_have_count(0)


def test_the_overview_shows_attempts_load_and_rejected_events(console):
    console.seed("101", due_in_s=0)
    stray = events.event(console.site, feed_switched={"feed": "ghost", "active": False})
    console.deployment.stack.send(stray)
    page = console.open()
    expect(console.card("Workers")).to_contain_text("Healthy")
    expect(console.card("Attempts")).to_contain_text(re.compile(r"[1-9]\d* submitted"))
    expect(console.card("Rejected events")).to_contain_text(stray["id"])
    page.get_by_role("radio", name="Week").check()
    expect(console.card("Lateness").locator(".bar")).to_have_count(168)

    day = console.series()["target"][:10]
    console.card("Coming load").locator(f"[href*='due_from={day}']").click()
    console.field("Site").fill(console.site)
    expect(page.locator("tbody tr")).to_have_text([re.compile(f"{console.site}/7/3/101")])


def test_a_held_site_explains_its_series_and_is_released_from_the_overview(console):
    console.seed("101")
    console.open(f"sites?search={console.site}")
    console.button(f"Hold {console.site}").click()
    console.confirm("Hold")
    console.open_series()
    console.shows("The operator has held its site since")
    console.open()
    console.card("Held sites").get_by_role("button", name=f"Release {console.site}").click()
    console.confirm("Release")
    expect(console.card("Held sites")).not_to_contain_text(console.site)
    assert console.api(f"sites/{console.site}")["held"] is None


def test_users_text_stays_text_on_every_page_and_fits_a_narrow_screen(console):
    entry = "<b>?#%41 &'\""
    label = HOSTILE + "W" * 200
    console.answer(lambda _: Answer(422, HOSTILE.encode()))
    values = {"9": label, HOSTILE: [HOSTILE], "__proto__": "kept", "2": "last"}
    console.seed(entry, due_in_s=0, values=values, name=HOSTILE, label="{field:9}")
    wait_for(lambda: console.listed("open_issue=true"))
    page = console.open()
    page.set_viewport_size({"width": 360, "height": 700})

    def check(where):
        expect(where).to_contain_text(HOSTILE)
        expect(page.locator("main img, main script, dialog img, dialog script")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") == 360

    check(console.card("Open issues"))
    console.open(f"queue?site={console.site}")
    check(page.locator("tbody"))
    page.get_by_role("link", name=label).click()
    check(page.locator("blockquote"))
    expect(console.card("Parent's values").locator("dt")).to_have_text(list(values))
    console.button("Cancel series").click()
    check(console.dialog)
    console.confirm("Cancel series")
    assert console.listed()[0]["status"] == "canceled"
    console.open(f"feeds?site={console.site}")
    check(page.locator("tbody"))
    page.get_by_role("link", name=HOSTILE).click()
    check(page.get_by_role("heading", level=1))


def test_a_page_that_cannot_load_says_why_and_recovers(console):
    console.expected_failure = "ERR_INTERNET_DISCONNECTED|404"
    console.seed("101")
    page = console.open(f"series/{console.site}/7/3/102")
    expect(page.get_by_role("alert")).to_contain_text("no series")
    console.open("series/%")
    console.shows("no such page")
    page.context.set_offline(True)
    page.get_by_role("link", name="Queue").click()
    expect(page.get_by_role("alert")).to_contain_text("Rondo does not answer")
    page.context.set_offline(False)
    console.button("Try again").click()
    expect(page.locator("tbody")).to_be_visible()


def test_the_theme_follows_the_system_until_it_is_switched(console):
    page = console.open()
    body = page.locator("body")
    light = body.evaluate("it => getComputedStyle(it).backgroundColor")
    page.emulate_media(color_scheme="dark")
    expect(body).not_to_have_css("background-color", light)
    console.button("Switch theme").click()
    page.reload()
    expect(body).to_have_css("background-color", light)


def test_lateness_beyond_the_last_bound_is_not_called_a_day(console):
    stack = console.deployment.stack
    key = f"{stack.prefix}:{{0}}:stats/60/{stack.redis().time()[0] // 60}"
    stack.redis().hincrby(key, "more", 1_000_000)
    console.open()
    expect(console.card("Lateness")).to_contain_text("over 1 day median")
