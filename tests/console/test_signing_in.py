"""Tokens, and the tabs that share them."""

import re

from playwright.sync_api import expect


def sign_in(page, url, token):
    """By the form, and for good."""
    page.goto(url)
    page.get_by_label("Token").fill(token)
    page.get_by_label("Stay signed in").check()
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Overview")).to_be_visible()


def test_a_token_with_stray_characters_is_taken_or_refused_with_a_way_on(console):
    console.expected_failure = "401"
    page = console.page
    page.goto(f"{console.deployment.url}/#token=%E2%80%9Cnonsense%E2%80%9D")
    expect(page.get_by_role("alert")).to_have_text("The token is unknown, expired or revoked.")
    console.field("Token").fill(f"\u201c{console.deployment.token}\u200b\u201d.")
    page.keyboard.press("Enter")
    console.shows("Active series")


def test_each_tab_keeps_its_own_token_and_a_revoked_link_ends_no_other(console):
    url, first = console.deployment.url, console.page
    sign_in(first, url, console.deployment.token)
    second = first.context.new_page()
    second.goto(f"{url}/#token=rondo_{'0' * 12}_{'0' * 64}")
    expect(second.get_by_role("alert")).to_contain_text("unknown, expired or revoked")
    assert second.evaluate("localStorage.length") == 1

    sign_in(second, f"{url}/#/", console.token("--site", console.site))
    expect(second.locator(".account")).to_contain_text(console.site)
    with first.expect_request("**/v1/sites*") as asked:
        first.get_by_role("link", name="Sites", exact=True).click()
    assert asked.value.headers["authorization"] == f"Bearer {console.deployment.token}"
    expect(first.locator(".account")).to_contain_text("Operator")


def test_a_tab_opened_from_a_link_is_signed_in_and_signs_out_with_its_opener(console):
    page = console.open()
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Feeds").click(modifiers=["Control"])
    expect(opened.value.get_by_role("heading", level=1)).to_have_text("Feeds")
    console.button("Sign out").click()
    expect(opened.value.get_by_role("heading", level=1)).to_have_text("Sign in")


def test_edits_outlast_a_sign_out_that_is_refused_or_forced(console):
    console.expected_failure = "401"
    console.seed()
    token = console.token()
    page = console.open(f"feed/{console.site}/7/3", token)
    console.field("Name").fill("Mine")
    page.once("dialog", lambda dialog: dialog.dismiss())
    console.button("Sign out").click()
    expect(console.field("Name")).to_have_value("Mine")

    console.deployment.stack.cli("token", "revoke", token)
    console.button("Save feed").click()
    console.field("Token").fill(console.deployment.token)
    page.keyboard.press("Enter")
    expect(console.field("Name")).to_have_value("Mine")
    console.shows(re.compile("Unsaved changes"))
