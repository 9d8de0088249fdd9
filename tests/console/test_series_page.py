"""Finding out why a series did not run, and mending it."""

import re
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from console.driver import HISTORY
from harness import Answer, events, wait_for
from harness.receiver import accept

NEXT_YEAR = events.now().year + 1


def choose_day(console, day):
    months = (day.year - events.now().year) * 12 + day.month - events.now().month
    for _ in range(months):
        console.button("Next month").click()
    console.page.locator(f"[data-key='{day:%Y-%m-%d}']").check()
    return console.card("Calendar")


def days_of(console, first, last):
    """What the API says of these days and those between, which lie in at most two months."""
    path = f"series/{console.site}/7/3/101/history?month="
    months = sorted({f"{first:%Y-%m}", f"{last:%Y-%m}"})
    days = [day for month in months for day in console.api(path + month)["days"]]
    return [day for day in days if f"{first:%F}" <= day["date"] <= f"{last:%F}"]


def test_support_finds_a_failed_invoice_and_mends_it_by_keyboard(console):
    console.answer(lambda _: Answer(422, b"The card has expired."))
    label = f"Invoice for {{field:1}} of {console.site}"
    console.seed("101", due_in_s=0, label=label, failure_threshold=1)
    wait_for(lambda: console.series()["status"] == "stopped")
    page = console.open()
    page.keyboard.press("/")
    page.keyboard.type(f"ada of {console.site}\n")
    page.locator("tbody").get_by_role("link", name="Invoice for Ada").press("Enter")

    console.shows(re.compile(r"The run of .* failed: the site refused it with HTTP 422"))
    console.shows("The card has expired.")
    console.shows("It stopped after 1 failure in a row")
    console.card("History").locator("summary").press("Enter")
    expect(page.get_by_role("list", name="Steps")).to_contain_text("Submitted: stopped here")

    console.answer(accept)
    console.button("Retry this run").press("Enter")
    expect(console.button("Submit again")).to_be_enabled()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(console.card("History")).to_contain_text("Submitted: it made entry child-")
    expect(page.locator("blockquote")).to_have_count(0)
    console.button("Resume the series").press("Enter")
    console.confirm("Resume")
    console.shows("Next run in")
    first, second = console.deliveries()
    assert first.id == second.id


def test_double_clicks_submit_once(console):
    console.seed("101")
    page = console.open_series()
    console.button("Run now").click()
    confirm = console.button("Submit now")
    expect(confirm).to_be_enabled()
    sent = []
    page.on("request", lambda request: request.method == "POST" and sent.append(request))

    confirm.hover()  # as if the opener's second click had landed here
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    assert confirm.is_enabled()

    confirm.evaluate("button => { button.click(); button.click(); }")
    expect(console.card("History")).to_contain_text("Submitted")
    assert len(sent) == len(console.deliveries()) == 1


def test_a_run_whose_answer_is_lost_cannot_be_sent_again(console):
    console.expected_failure = "ERR_FAILED"
    console.seed("101")
    page = console.open_series()
    console.button("Run now").click()
    expect(console.button("Submit now")).to_be_enabled()
    page.route("**/v1/actions", lambda route: (route.fetch(), route.abort()))
    console.button("Submit now").click()
    expect(console.dialog).to_contain_text("The action may have been taken")
    expect(console.dialog.get_by_role("button")).to_have_text(["Close"])
    console.button("Close").click()
    expect(console.card("History")).to_contain_text("Submitted")


def test_an_older_failure_is_retried_by_name(console):
    console.answer(lambda _: Answer(422))
    console.seed("101")
    for count in (1, 2):
        console.act("run")
        wait_for(lambda count=count: console.series()["failures"]["consecutive"] == count)
    console.answer(accept)
    console.open_series()
    console.card("Unsent runs").get_by_role("button", name="Retry the run").last.click()
    console.confirm("Submit again")
    console.shows("Submitted: it made entry")
    older, newer, retried = (request.id for request in console.deliveries())
    assert retried == older != newer


def test_times_are_typed_and_shown_in_the_series_zone(console):
    # The browser's rules for a zone may be older than the server's. These are wrong for every zone.
    console.page.add_init_script("""
        const Format = Intl.DateTimeFormat;
        Intl.DateTimeFormat = function (locale, options) {
            return new Format(locale, { ...options, timeZone: "Asia/Tokyo" });
        };""")
    console.seed("101", schedule={"timezone": "America/New_York"})
    console.open_series()
    console.button("Move").click()
    console.field("New target").fill("2020-01-01T09:00")
    expect(console.dialog).to_contain_text("is not in the future")
    expect(console.dialog.get_by_role("button", name="Move")).to_be_disabled()
    console.field("New target").fill(f"{NEXT_YEAR}-07-01T09:30")
    expect(console.dialog).to_contain_text(f"1 Jul {NEXT_YEAR}, 09:30 EDT")
    console.confirm("Move")
    expect(console.card("History")).to_contain_text(f"1 Jul {NEXT_YEAR}, 09:30 EDT")
    assert console.series()["target"] == f"{NEXT_YEAR}-07-01T13:30:00Z"

    console.button("Pause").click()
    console.field("Resume by itself at").fill(f"{NEXT_YEAR}-12-01T08:00")
    console.confirm("Pause")
    console.shows("It is paused until")
    assert console.series()["waiting"]["until"] == f"{NEXT_YEAR}-12-01T13:00:00Z"


def test_skip_reanchor_cancel_and_start_do_what_their_buttons_say(console):
    console.seed("101")
    first = datetime.fromisoformat(console.series()["target"])
    console.open_series()
    console.button("Skip").click()
    console.confirm("Skip the slot")
    console.shows("was skipped on request")
    assert datetime.fromisoformat(console.series()["target"]) == first + timedelta(days=1)
    assert not console.deliveries()

    console.button("Run now").click()
    console.field("Restart the rhythm from now").check()
    console.confirm("Submit now")
    expect(console.card("History")).to_contain_text("Submitted")
    assert datetime.fromisoformat(console.series()["target"]) <= datetime.now(UTC) + timedelta(1)

    console.button("Cancel series").click()
    console.confirm("Cancel series")
    console.button("Start again").click()
    console.field("Successes so far").fill("4")
    console.confirm("Start")
    expect(console.card("Schedule")).to_contain_text("Submitted4")


def test_the_calendar_says_why_a_day_has_no_run(console):
    holiday = events.now() + timedelta(days=14)
    lists = [{"name": "holidays", "dates": [f"{holiday:%Y-%m-%d}"]}]
    console.api(f"sites/{console.site}", {"closed_lists": lists}, "PATCH")
    console.seed("101", schedule={"unit": "week", "except": ["Holidays"]})
    console.act("move", when=f"{holiday - timedelta(days=7):%Y-%m-%d}T09:00")
    console.open_series()
    calendar = choose_day(console, holiday)
    expect(calendar).to_contain_text("The list “holidays” closes this day.Its slot moves to")

    console.act("pause")
    console.page.reload()
    choose_day(console, holiday - timedelta(days=7))
    expect(calendar).to_contain_text(re.compile("It was due on this day, but .*Paused by token"))


def test_older_history_is_read_from_kafka(console):
    console.seed("101")
    for kind in ["pause", "resume"] * HISTORY:
        console.act(kind)
    wait_for(
        lambda: (
            len(console.api(f"series/{console.site}/7/3/101/full-history")["entries"]) > 2 * HISTORY
        )
    )
    console.open_series()
    entries = console.card("History").locator("li")
    expect(entries).to_have_count(HISTORY)
    console.button("Read older history").click()
    expect(entries).to_have_count(2 * HISTORY + 1)


def test_a_pause_until_a_date_shows_its_end_everywhere(console):
    console.seed("101")
    first = datetime.fromisoformat(console.series()["target"])
    end = first + timedelta(days=10)
    until = f"until {end:%a %-d %b %Y}, 00:00"
    page = console.open_series()
    console.button("Pause").click()
    console.field("Resume by itself at").fill(f"{end:%Y-%m-%d}T00:00")
    expect(console.dialog).to_contain_text(until)
    console.confirm("Pause")
    expect(console.card("History")).to_contain_text(until)
    console.shows(f"Its first run after that is {end:%a %-d %b %Y}")
    days = days_of(console, first, end + timedelta(days=1))
    assert days[0]["lines"][0] == "It was due on this day, but that changed."
    assert days[5]["lines"][-1] == f"The pause ends on {end:%a %-d %b %Y}."
    assert days[-1]["mark"] == "coming"
    console.open(f"queue?site={console.site}")
    expect(page.locator("tbody")).to_contain_text(f"Paused {until}")
    listed = console.deployment.stack.cli("series", "list", "--site", console.site).stdout
    assert f"after {end:%a %F} 00:00" in listed


def test_a_failure_marks_its_day_until_it_is_mended_and_the_notices_stay_true(console):
    console.answer(lambda _: Answer(422))
    console.seed("101", due_in_s=0, schedule={"unit": "hour"}, failure_threshold=1)
    wait_for(lambda: console.series()["status"] == "stopped")
    day = datetime.fromisoformat(console.series()["failures"]["occurrences"][0]["target"])
    console.act("resume")
    assert days_of(console, day, day)[0]["mark"] == "failed"
    console.act("run")
    wait_for(lambda: console.series()["status"] == "stopped")

    console.answer(accept)
    for count in 1, 2:
        console.act("retry")
        wait_for(lambda count=count: console.series()["successes"] == count)
    assert days_of(console, day, day)[0]["mark"] == "submitted"
    console.open_series()
    console.shows("It stopped after failing too often in a row")


def test_a_day_that_is_skipped_or_that_a_list_closes_in_another_spelling(console):
    holiday = events.now() + timedelta(days=14)
    lists = [{"name": "holidays", "dates": [f"{holiday:%-d %B %Y}"]}]
    console.api(f"sites/{console.site}", {"closed_lists": lists}, "PATCH")
    console.seed("101", schedule={"except": ["holidays"]})
    [day] = days_of(console, holiday, holiday)
    assert day["lines"][0] == "The list “holidays” closes this day."

    skipped = holiday - timedelta(days=3)
    console.act("skip", when=f"{skipped:%F}")
    assert days_of(console, skipped, skipped)[0]["mark"] == "skipped"


def test_a_refresh_leaves_the_focus_where_it_is(console):
    console.answer(lambda _: Answer(422))
    console.seed("101", due_in_s=0)
    wait_for(lambda: console.series()["unsent"])
    console.open_series()
    console.button("Retry this run").focus()
    console.act("pause")
    console.shows("It is paused")
    expect(console.button("Retry this run")).to_be_focused()


def test_unsent_runs_outlast_a_success_and_are_dismissed_or_retried_together(console):
    console.answer(lambda _: Answer(422, b"No stock."))
    console.seed("101", failure_threshold=0)
    for count in 1, 2, 3:
        console.act("run")
        wait_for(lambda count=count: console.series()["unsent"] == count)
    console.answer(accept)
    console.act("run")
    page = console.open(token=console.token("--site", console.site))
    page.get_by_role("link", name="With unsent runs").click()
    expect(page.locator("tbody")).to_contain_text("3 unsent runs")
    page.get_by_role("link", name="Check #101").click()
    card = console.card("Unsent runs")
    expect(card.locator("q")).to_have_text(["No stock."] * 3)

    card.get_by_role("button", name="Dismiss the run").first.click()
    console.field("It was made after all, as entry").fill("555")
    console.confirm("Dismiss")
    expect(console.card("History")).to_contain_text("it made entry 555")
    console.button("Retry all").click()
    console.confirm("Submit again")
    expect(card).to_have_count(0)
    assert console.series()["successes"] == 4


def test_a_dialog_acts_only_on_the_target_that_it_showed(console):
    console.seed("101")
    page = console.open_series()
    console.button("Skip").click()
    expect(console.button("Skip the slot")).to_be_enabled()
    console.act("skip")
    target = console.series()["target"]
    with page.expect_request("**/v1/actions") as sent:
        console.button("Skip the slot").click()
    expect(console.dialog).to_contain_text("The target is no longer the one that was expected")
    assert console.series()["target"] == target
    assert sent.value.headers["idempotency-key"]


def test_a_canceled_series_announces_no_next_try(console):
    console.answer(lambda _: Answer(500))
    console.seed("101", due_in_s=0)
    wait_for(lambda: console.series()["waiting"]["reason"] == "backoff")
    console.act("cancel")
    page = console.open_series()
    console.shows("Canceled, as someone asked for it")
    expect(page.locator("main")).not_to_contain_text(re.compile("the next is at|tried again"))
