"""Entries come in from a Gravity Forms site, and its key is checked."""

from datetime import datetime, timedelta

from admin.client import Client
from harness import events, wait_for

IMPORT = ("import", "--site", "acme", "--form", "7")


def save_feed(stack, feed="3", **settings):
    stack.send(events.feed_saved(feed, **settings))
    wait_for(lambda: feed in [f["feed"]["feed"] for f in stack.json("feed", "list")])


def series_names(stack):
    return sorted(series["series"] for series in stack.json("series", "list", "--site", "acme"))


def post_entry(stack, token, entry):
    client = Client(stack.processes[0].settings["listen"], token)
    return client.call("POST", "/v1/sites/acme/gravity-forms", entry).status


def test_the_add_ons_entries_start_series_unless_they_are_children_or_spam(stack, site):
    logic = {"logicType": "all", "rules": [{"fieldId": "2", "operator": "is", "value": "roof"}]}
    save_feed(stack, start_condition=logic)
    token = stack.cli("token", "create", "--site", "acme").stdout.strip()
    other = stack.cli("token", "create", "--site", "other").stdout.strip()
    add, roof = site.plugin.add_entry, {"2.1": "", "2.2": "roof|30"}
    assert post_entry(stack, other, add(roof)) in (403, 404)
    entries = [
        add(roof, user_agent="Rondo occurrence/o1"),
        add(roof, status="spam"),
        add({"2.1": "boiler|10", "2.2": ""}),
        add(roof),
    ]
    for entry in [*entries, entries[-1]]:
        assert post_entry(stack, token, entry) in (200, 202)
    stack.series("acme/7/3/105", status="active")
    assert series_names(stack) == ["acme/7/3/105"]


def test_an_import_keeps_each_rhythm_submits_nothing_and_can_be_repeated(stack, site):
    save_feed(stack)
    created = events.now() - timedelta(days=400, minutes=5)
    for _ in range(140):
        site.plugin.add_entry({"1": "Ada"}, created)
    site.plugin.entries[102]["status"] = "spam"
    site.plugin.entries[103]["status"] = "trash"
    site.plugin.entries[104]["user_agent"] = "Rondo occurrence/o1"
    counts = {"entries": 138, "children": 1, "unreadable": 0, "started": 137, "queued": 0}

    *effects, summary = stack.json(*IMPORT, "--dry-run")
    assert (len(effects), summary) == (137, counts)
    assert series_names(stack) == []

    [summary] = stack.json(*IMPORT)
    assert summary["started"] + summary["queued"] == 137
    target = stack.series("acme/7/3/240", successes=0)["target"]
    assert datetime.fromisoformat(target) == created + timedelta(days=401)

    stack.cli("series", "cancel", "acme/7/3/101")
    published = len(stack.topic("events").all())
    assert stack.json(*IMPORT) == [counts | {"started": 0}]
    assert len(stack.topic("events").all()) == published
    stack.series(status="canceled")
    assert site.submissions == []


def test_an_import_gets_past_large_entries_and_a_gateway_error(stack, site):
    save_feed(stack)
    for size in [1, *[600_000] * 8, 1]:
        site.plugin.add_entry({"1": "x" * size})
    site.fault = lambda call, proceed: (502, b"") if call is site.calls[0] else proceed()
    result = stack.cli(*IMPORT, status=1)
    assert "entry 102: " in result.stderr
    stack.series("acme/7/3/110")
    assert series_names(stack) == ["acme/7/3/101", "acme/7/3/110"]


def test_an_entry_imported_on_its_own_day_first_runs_an_interval_later(stack, site):
    # A zone in which it is about noon, so that 23:00 lies ahead.
    offset = 12 - events.now().hour
    save_feed(stack, schedule={"at": "23:00", "timezone": f"{offset:+03}:00"})
    save_feed(stack, "4")
    site.plugin.add_entry({"1": "Ada"})
    stack.cli(*IMPORT, "--feed", "3")
    assert datetime.fromisoformat(stack.series()["target"]) > events.now() + timedelta(days=1)
    assert series_names(stack) == ["acme/7/3/101"]
    assert "no active feed 9" in stack.cli(*IMPORT, "--feed", "9", status=1).stderr


def test_an_import_does_not_restart_what_may_have_ended_long_ago(stack, site):
    save_feed(stack)
    site.plugin.add_entry({"1": "Ada"}, events.now() - timedelta(days=3, hours=1))
    wait_for(lambda: "--old" in stack.cli(*IMPORT, "--dry-run", keep_ended="1s").stderr)
    assert stack.json(*IMPORT, keep_ended="1s")[0]["started"] == 0
    stack.cli(*IMPORT, "--old", keep_ended="1s")
    stack.series(status="active")


def test_a_child_stays_known_after_the_eraser_has_blanked_its_user_agent(stack, site):
    save_feed(stack)
    site.plugin.add_entry({"1": "Ada"})
    stack.cli(*IMPORT)
    stack.cli("series", "run", "acme/7/3/101")
    site.plugin.entries[102]["user_agent"] = ""
    site.plugin.add_entry({"1": ""}, user_agent="")  # a child whose values were never saved
    site.plugin.add_entry({"1": "Lin"}, user_agent="", is_auto_submission="1")
    site.plugin.add_entry({"1": "Grace"}, user_agent="")

    daily = stack.cli("import", "--site", "acme", "--new")
    assert "started 0 series from 5 entries, of which 3 are children" in daily.stdout
    assert "passed over 1: its user agent was erased" in daily.stderr
    site.plugin.rights -= {"view_entry_notes"}
    assert "entry 102: it has no user agent" in stack.cli(*IMPORT, status=1).stderr
    site.plugin.rights |= {"view_entry_notes"}
    stack.cli(*IMPORT)
    assert series_names(stack) == ["acme/7/3/101", "acme/7/3/105"]


def test_a_start_reads_its_entries_from_the_site(stack, site):
    save_feed(stack, snapshot=True)
    site.plugin.add_entry({"1": "before the edit"})
    stack.cli(*IMPORT)
    stack.cli("series", "cancel", "acme/7/3/101")
    site.plugin.entries[101]["1"] = "after the edit"
    site.plugin.add_entry({"1": "never seen"})
    site.plugin.add_entry({"1": "a child"}, user_agent="Rondo occurrence/o1")

    names = [f"acme/7/3/{entry}" for entry in (101, 102, 103, 999, "x")]
    result = stack.cli("series", "start", *names, status=1)
    assert "2 done, 3 refused" in result.stdout
    assert "is a child" in result.stderr and "no such entry" in result.stderr
    stack.cli("series", "run", *names[:2])
    assert {child["1"] for child in site.children[1:]} == {"after the edit", "never seen"}

    assert "no such entry" in stack.cli("series", "start", names[3], status=1).stderr
    site.plugin.api_on = False
    assert (
        "cannot be read from the site" in stack.cli("series", "start", names[0], status=None).stderr
    )


def test_the_daily_import_takes_only_what_the_webhook_missed(stack, site):
    def add_entry_and_let_its_second_pass():
        created = events.now()
        site.plugin.add_entry({"1": "Ada"}, created)
        wait_for(lambda: events.now() > created)

    site.plugin.add_entry({"1": "before any feed"}, events.now() - timedelta(days=5))
    save_feed(stack)
    stack.cli("feed", "off", "acme/7/3")
    add_entry_and_let_its_second_pass()
    stack.cli("feed", "on", "acme/7/3")
    add_entry_and_let_its_second_pass()
    save_feed(stack, "4")

    [summary] = stack.json("import", "--site", "acme", "--new")
    assert (summary["entries"], summary["started"]) == (2, 1)
    assert series_names(stack) == ["acme/7/3/103"]
    assert "--form or --new" in stack.cli("import", "--site", "acme", status=2).stderr


def test_check_names_the_forms_whose_mail_needs_the_plugin(stack, site):
    def findings():
        return stack.cli("check", "--site", "acme", status=None).stdout

    save_feed(stack)
    mail = {"event": "form_submission", "to": "{user:user_email}"}
    site.plugin.form["notifications"] = {"a": mail | {"isActive": False}}
    assert "form 7" not in findings()
    site.plugin.form["notifications"]["b"] = mail | {"to": "{admin_email}"}
    assert "form 7: its children's mail stalls" in findings()
    site.plugin.form["notifications"]["c"] = mail
    assert "form 7: a notification's {user:...}" in findings()


def test_check_names_what_the_site_lacks(stack, site):
    def findings():
        result = stack.cli("check", "--site", "acme", status=1)
        return result.stdout + result.stderr

    wait_for(lambda: stack.cli("check", "--site", "acme", status=None).status == 0)
    assert site.plugin.notes == {}
    site.plugin.rights = {"view_entries"}
    assert "gravityforms_edit_forms" in (found := findings())
    assert "gravityforms_edit_entry_notes" in found
    assert "gravityforms_view_entries" not in found
    site.plugin.rights, site.plugin.scope = {"view_entries", "edit_forms"}, "read"
    assert "does not have write permissions" in findings()
    site.plugin.api_on = False
    assert "REST API is off" in findings()

    elsewhere = site.url.replace("127.0.0.1", "localhost")
    moved = stack.cli("site", "set", "acme", "--gravity-forms", elsewhere, status=1)
    assert "give the key again" in moved.stderr

    calls = len(site.calls)
    key = ["--secret-file", stack.folder / "key"]
    stack.cli("site", "set", "stranger", "--gravity-forms", site.url, *key)
    assert "certificate" in stack.cli("check", "--site", "stranger", status=1).stdout
    assert len(site.calls) == calls
