"""`rondo export` and `rondo load`."""

import json
from contextlib import closing
from datetime import timedelta

import pytest

from harness import Answer, Stack, Tenant, events, schema, wait_for
from harness.receiver import accept

VALUES = {"1": 'Zoë \u2028 "Z"', "2": ["a", "b"], "3": ""}


@pytest.fixture(scope="module")
def elsewhere(tmp_path_factory, servers):
    """Another deployment, with keys and a default receiver of its own."""
    with closing(Stack(tmp_path_factory.mktemp("elsewhere"), *servers)) as stack:
        stack.run(roles="consumer,worker")
        yield stack


def export(site, *options, **settings):
    return site.stack.cli("export", "--site", site.name, *options, **settings).stdout


def records(text):
    """Without what differs from one write to the next."""
    lines = [json.loads(line) for line in text.split("\n") if line]
    return {
        (kind, line["name"]): line[kind] | {"revision": 0}
        for line in lines
        for kind in ("form", "parent", "snapshot", "series")
        if kind in line
    }


def populate(site):
    site.rule = lambda r: Answer(422) if r.data["series"].endswith("failed") else accept(r)
    site.send(
        events.feed_saved(schedule={"max_successes": 5}, label="{field:1}"),
        events.feed_saved("4", snapshot=True),
        events.feed_saved(form="8"),
        *(events.entry_submitted(entry, VALUES) for entry in ("ran", "failed")),
        *(events.entry_due_later(entry, VALUES) for entry in ("waits", "paused", "canceled")),
        events.entry_due_later("orphan", form="8"),
        events.action("pause", "paused"),
        events.action("cancel", "canceled"),
        events.event(entry_updated={"entry": "waits", "values": {"1": "edited"}}),
        events.event(form="8", form_deleted={}),
    )
    site.published("attempts", 4)
    site.series("ran", successes=1)


def test_a_loaded_site_is_held_and_then_goes_on_with_the_same_ids(site, elsewhere):
    populate(site)
    site.stack.cli("site", "set", site.name, "--tz", "Asia/Tokyo", "--closed", "holidays=12-25")
    text = export(site)
    saved_on_windows = "\ufeff" + text.replace("\n", "\r\n\r\n")
    assert "loaded 11 series" in elsewhere.cli("load", "-", stdin=saved_on_windows).stdout
    moved = Tenant(elsewhere, site.name)
    assert records(export(moved)) == records(text)
    assert {kind for kind, _ in records(text)} == {"form", "parent", "snapshot", "series"}
    listed = [s.json("series", "list", "--site", site.name) for s in (site.stack, elsewhere)]
    assert listed[0] == listed[1]
    [here], [there] = (s.json("site", "show", site.name) for s in (site.stack, elsewhere))
    assert there["held"]
    for same in "counts", "timezone", "closed_lists":
        assert here[same] == there[same]

    before = export(moved).split("\n")[1:]
    assert "nothing changed" in elsewhere.cli("load", "-", stdin=text).stdout
    assert export(moved).split("\n")[1:] == before

    elsewhere.cli("site", "release", site.name)
    site.rule = accept
    for deployment in site, moved:
        deployment.act("retry", "failed")
        deployment.act("run", "ran", "waits")
        deployment.act("run", "waits", feed="4")
    sent = {r.id: r.data["values"] for r in site.requests(8)[4:]}
    assert {r.id: r.data["values"] for r in moved.requests(4)} == sent
    moved.series("ran", successes=2)

    # The site has gone on, and the old export must not take it back.
    moved.act("cancel", "ran")
    assert "nothing changed" in elsewhere.cli("load", "-", stdin=text).stdout
    moved.series("ran", successes=2, status="canceled")
    assert "purge it first" in elsewhere.cli("load", "-", stdin=export(site), status=1).stderr


def test_old_children_are_known_after_a_load_and_go_with_a_purge(site, elsewhere):
    site.send(events.feed_saved())
    made = events.now() - timedelta(days=3)
    mark = {"digit": 1, "started_ms": round(made.timestamp() * 1000), "duration_ms": 50}
    record = schema.Children(revision=1, marks=[mark])
    children = site.key("form").replace(":form/", ":children/") + "/7"
    site.redis.hset(children, "9010", record.SerializeToString())

    elsewhere.cli("load", "-", stdin=export(site))

    moved = Tenant(elsewhere, site.name)
    assert "is a child" in moved.act("start", "9011", values=VALUES)
    assert not moved.act("start", "9012", values=VALUES)
    assert b":children/" in moved.stored()
    elsewhere.cli("purge", site.name, "--yes")
    wait_for(lambda: b":children/" not in moved.stored(), "the marks to go")
    wait_for(lambda: b":children/" not in moved.mirrored(), "their tombstone")


def test_secrets_stay_behind_and_no_child_goes_to_the_wrong_place(site, elsewhere):
    receiver = site.stack.receiver
    url = receiver.url + "/hunter2?token=hunter2"
    options = "--webhook", url, "--secret-file", "-", "--notify", url
    site.stack.cli("site", "set", site.name, *options, stdin=receiver.secret)
    site.start_series("101")
    text = export(site)
    assert "hunter2" not in text
    assert json.loads(text.split("\n")[1])["site"]["destination"]["secret"] == ""

    assert "no URL or secret" in elsewhere.cli("load", "-", stdin=text).stderr
    moved = Tenant(elsewhere, site.name)
    elsewhere.cli("site", "release", site.name)
    moved.act("run")
    elsewhere.processes[0].wait_for_log(f"site {site.name} is down")
    elsewhere.cli("site", "set", site.name, *options[:4], stdin=receiver.secret)
    site.requests(1)
    assert not moved.requests()


def test_a_file_that_was_cut_short_is_refused_and_the_whole_one_goes_on(site, elsewhere):
    site.start_series(*map(str, range(700)))
    text = export(site)
    lines = text.split("\n")
    foreign = lines[5].replace(site.name, "another")
    for broken, words in [
        ("", "this is no export"),
        (json.dumps(events.feed_saved()), "this is no export"),
        (text.replace('"format":2', '"format":9'), "needs a newer Rondo"),
        ("\n".join([*lines[:5], foreign, *lines[6:]]), "line 6: no export of site"),
        ("\n".join(lines[:900]), "ends before the export does"),
        ("\n".join([*lines[:900], lines[900][:50]]), "line 901"),
        ("\n".join(lines[:3] + lines[5:]), "the export had 1402 records"),
    ]:
        assert words in elsewhere.cli("load", "-", stdin=broken, status=1).stderr
    assert elsewhere.json("site", "show", site.name)[0]["held"]

    [loaded] = elsewhere.json("load", "-", stdin=text)
    assert loaded["counts"]["active"] == 700
    assert records(export(Tenant(elsewhere, site.name))) == records(text)


def test_one_entry_is_exported_with_its_series_and_their_history(site):
    populate(site)
    text = export(site, "--form", "7", "--entry", "ran")
    name = f"{site.name}/7"
    assert set(records(text)) == {
        ("parent", f"{name}/ran"),
        ("series", f"{name}/3/ran"),
        ("series", f"{name}/4/ran"),
    }
    assert records(text)["parent", f"{name}/ran"]["values"] == VALUES
    histories = [line for line in map(json.loads, text.split("\n")[:-1]) if "history" in line]
    assert [len(line["history"]["entries"]) for line in histories] == [2, 2]
    assert "cannot be loaded" in site.stack.cli("load", "-", stdin=text, status=1).stderr

    for options, words in [
        (["--site", site.name, "--form", "7", "--entry", "nobody"], "nothing is held"),
        (["--site", site.name, "--entry", "ran"], "go together"),
        (["--site", "nobody"], "there is no site"),
    ]:
        refusal = site.stack.cli("export", *options, status=None)
        assert refusal.status and words in refusal.stderr
