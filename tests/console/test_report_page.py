"""The report of a site's runs."""

import csv
from datetime import timedelta

from playwright.sync_api import expect

from harness import Answer, events, wait_for
from harness.receiver import accept


def test_a_sites_runs_are_listed_filtered_and_downloaded(console):
    entries = [*map(str, range(60)), "<b>Zoë"]
    console.answer(lambda r: Answer(422) if r.data["series"].endswith("Zoë") else accept(r))
    console.seed(*entries, due_in_s=0)
    since = (events.now() - timedelta(days=1)).date()
    path = f"report?site={console.site}&from={since}"
    wait_for(lambda: sum(total["runs"] for total in console.api(path)["totals"]) == 61)

    page = console.open("report")
    console.shows("Name a site")
    console.field("From").fill(str(since))
    console.field("Site").fill(console.site)
    console.shows("Submitted: 60")
    expect(page.locator("tbody tr")).to_have_count(50)
    console.button("Show more").click()
    expect(page.locator("tbody tr")).to_have_count(61)

    console.field("Outcome").select_option("failure")
    expect(page.locator("tbody tr")).to_have_count(1)
    with page.expect_download() as download:
        console.button("Download CSV").click()
    with download.value.path().open(encoding="utf-8-sig") as file:
        rows = [(row["parent_entry"], row["reason"]) for row in csv.DictReader(file)]
    assert rows == [("<b>Zoë", "http_422")]

    console.open(f"report?from={since}&outcome=failure", console.token("--site", console.site))
    expect(console.field("Site")).to_have_count(0)
    page.get_by_role("link", name=f"{console.site}/7/3/<b>Zoë").click()
    expect(console.card("History")).to_be_visible()
