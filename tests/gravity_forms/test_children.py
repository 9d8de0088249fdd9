"""Children go out to a Gravity Forms site."""

import pytest

from gravity_forms.plugin import Upload
from harness import events, schema, wait_for


def start(stack, site, values=None, **feed):
    """Makes entry 101, whose series is due within a second."""
    site.plugin.add_entry(values or {"1": "Ada"})
    first = events.entry_submitted(values={"1": "as first sent"}, time=events.due_in(1))
    stack.send(events.feed_saved(**feed), first)


def attempt(stack, number=1):
    return stack.topic("attempts").wait(number)[number - 1]


def parts(field, *numbers):
    return [{"id": f"{field}.{number}"} for number in numbers]


def choices(*texts):
    return [{"text": text, "value": text} for text in texts]


def test_a_child_has_the_parents_current_answers_of_every_kind(stack, site):
    site.plugin.form["fields"] += [
        {"id": 2, "type": "name", "inputs": parts(2, 3, 6)},
        {"id": 3, "type": "checkbox", "inputs": parts(3, 1, 2, 11)},
        {"id": 4, "type": "radio", "enableOtherChoice": True, "choices": choices("x")},
        {"id": 5, "type": "multiselect", "storageType": "json"},
        {"id": 6, "type": "list", "enableColumns": True, "choices": choices("Part", "Count")},
        {"id": 7, "type": "date"},
        {"id": 8, "type": "email", "emailConfirmEnabled": True},
        {"id": 9, "type": "number", "numberFormat": "decimal_comma"},
        {"id": 10, "type": "product", "inputType": "singleproduct", "inputs": parts(10, 1, 2, 3)},
        {"id": 11, "type": "total"},
        {"id": 12, "type": "consent", "inputs": parts(12, 1, 2, 3)},
    ]
    values = {
        "1": 'C:\\new "é" & 1+1=%32',
        "2.3": "Ada",
        "2.6": "",
        "3.1": "boiler",
        "3.2": "",
        "3.11": "roof",
        "4": "my own",
        "5": ["a,b", "c"],
        "6": [{"Part": "bolt", "Count": ""}, {"Part": "nut", "Count": "4"}],
        "7": "2027-02-03",
        "8": "ada@example.com",
        "9": "1234.5",
        "10.1": "Check",
        "10.2": "$10.50",
        "10.3": "2",
        "11": "21",
        "12.1": "1",
        "12.2": "I agree",
        "12.3": "4",
    }
    start(stack, site, values, schedule={"max_successes": 3}, label="<b>Check</b>")
    made = attempt(stack)
    [child] = site.children
    assert (made.outcome, made.child_entry) == (schema.OUTCOME_SUCCESS, child["id"])
    assert {name: child[name] for name in values} == values
    assert made.occurrence in child["user_agent"]
    assert "input_11" not in site.submissions[0].inputs

    notes = wait_for(lambda: len(site.plugin.notes) == 2 and site.plugin.notes)
    assert "entry #102 (1 of 3)" in notes[101][0]
    assert notes[102] == [
        "&lt;b&gt;Check&lt;/b&gt;: submitted automatically from entry #101 (1 of 3)."
    ]


def test_files_are_fetched_without_the_key_and_only_from_the_sites_uploads(stack, site):
    site.plugin.form["fields"] += [
        {"id": 2, "type": "fileupload", "label": "Plan"},
        {"id": 3, "type": "fileupload", "multipleFiles": True},
    ]
    uploads = [Upload("a plan.pdf", b"\x00\xff\r\n--"), Upload("é.txt", b"1"), Upload("c", b"2")]
    one, *several = map(site.plugin.store_upload, uploads)
    start(stack, site, {"1": "Ada", "2": one, "3": several})
    assert attempt(stack).outcome == schema.OUTCOME_SUCCESS
    sent = site.submissions[0].inputs
    assert [sent["input_2"], *sent["input_3"]] == uploads
    assert [key for _, key in site.downloads] == [None] * 3

    site.plugin.entries[101]["2"] = f"{site.url}/gravity_forms/%2e%2e/private.txt"
    stack.cli("series", "run", "acme/7/3/101", status=None)
    assert attempt(stack, 2).reason == "cannot_replay"
    assert "field 2 (Plan)" in stack.series()["issue"]["detail"]
    assert len(site.downloads) == 3


def test_a_snapshot_ignores_edits_and_says_what_it_left_out(stack, site):
    site.plugin.tells_entry_id = True
    site.plugin.add_entry({"1": "edited"}, status="trash")
    first = events.entry_submitted(values={"1": "first", "9": "gone"}, time=events.due_in(1))
    stack.send(events.feed_saved(snapshot=True), first)
    assert attempt(stack).child_entry == "102"
    assert site.children[0]["1"] == "first"
    assert "field 9: the form has no such input" in site.plugin.notes[102][0]
    assert not any(call.is_search for call in site.calls)


@pytest.mark.parametrize("snapshot", [False, True])
def test_a_parent_that_is_gone_for_good_cancels_the_series(stack, site, snapshot):
    stack.send(events.feed_saved(snapshot=snapshot), events.entry_submitted())
    stack.series(status="canceled", cause="entry_deleted")
    assert site.submissions == []


def test_the_sweep_erases_deleted_parents_whose_series_do_not_run(stack, site):
    for _ in range(4):
        site.plugin.add_entry({"1": "Ada"})
    stack.send(events.feed_saved(), *map(events.entry_due_later, range(101, 105)))
    stack.cli("series", "pause", "acme/7/3/101", "acme/7/3/102")
    stack.cli("series", "cancel", "acme/7/3/103")
    del site.plugin.entries[101], site.plugin.entries[103]

    def sweep_has_erased_both():
        # A sweep adds nothing while an earlier look at the site is under way, so one may not do.
        stack.redis().hset(stack.key("form/acme").replace("form/acme", "meta"), "sweep_ms", 1)
        return all(stack.series(f"acme/7/3/{entry}")["parent"]["deleted"] for entry in (101, 103))

    wait_for(sweep_has_erased_both, "the sweep")
    stack.series("acme/7/3/101", status="canceled", cause="entry_deleted")
    assert not stack.series("acme/7/3/102", status="paused")["parent"]["deleted"]
    assert {call.route for call in site.calls} == {"entries/101", "entries/102", "entries/103"}


def test_validation_messages_become_the_issue(stack, site):
    site.plugin.form["fields"][0]["noDuplicates"] = True
    site.plugin.form["fields"] += [{"id": 2, "type": "text", "label": "Town", "isRequired": True}]
    start(stack, site)
    assert (attempt(stack).outcome, attempt(stack).reason) == (schema.OUTCOME_FAILURE, "validation")
    assert "field 2 (Town)" in stack.cli("series", "run", "acme/7/3/101", status=1).stdout
    assert stack.series()["issue"]["detail"] == (
        "field 1 (Name): This field requires a unique entry and 'Ada' is used "
        "(a field without duplicates needs an override with a unique value); "
        "field 2 (Town): This field is required."
    )
    assert "failed: field 1 (Name)" in wait_for(lambda: site.plugin.notes.get(101))[0]


def test_spam_and_an_inactive_form_are_failures(stack, site):
    site.plugin.marks_spam = True
    start(stack, site)
    assert attempt(stack).reason == "spam"
    site.plugin.form["is_active"] = "0"
    stack.cli("series", "run", "acme/7/3/101", status=None)
    assert attempt(stack, 2).reason == "form_not_found"
    stack.series(status="active", successes=0)


@pytest.mark.parametrize(
    ("setting", "broken", "reason"),
    [("api_on", False, "api_off"), ("upgrading", True, "upgrading"), ("key", "new", "bad_key")],
)
def test_a_site_that_takes_nothing_is_held_until_it_does(stack, site, setting, broken, reason):
    working = getattr(site.plugin, setting)
    setattr(site.plugin, setting, broken)
    start(stack, site)
    wait_for(lambda: stack.json("site", "list")[0]["down_reason"] == reason)
    setattr(site.plugin, setting, working)
    assert attempt(stack).outcome == schema.OUTCOME_SUCCESS
    assert len(site.children) == 1


def test_one_unreadable_parent_fails_without_holding_the_site(stack, site):
    start(stack, site, {"1": "a \0 in the text"})
    assert (attempt(stack).outcome, attempt(stack).reason) == (schema.OUTCOME_FAILURE, "bad_answer")
    assert not stack.json("site", "list")[0]["down"]


def test_a_note_that_fails_does_not_fail_the_attempt(stack, site):
    site.plugin.rights -= {"edit_entry_notes"}
    start(stack, site)
    wait_for(lambda: sum(call.route.endswith("/notes") for call in site.calls) == 2)
    assert attempt(stack).outcome == schema.OUTCOME_SUCCESS
    assert not stack.json("site", "list")[0]["down"]


def test_a_parent_of_another_form_is_not_submitted(stack, site):
    site.plugin.add_entry({"1": "Ada"}, form_id="8")
    stack.send(events.feed_saved(), events.entry_submitted())
    assert attempt(stack).reason == "wrong_form"
    assert not site.submissions


def test_an_id_that_is_no_number_fails_without_a_request(stack, site):
    stack.send(events.feed_saved(), events.entry_submitted("abc"))
    assert attempt(stack).reason == "bad_id"
    assert not site.calls


def test_a_form_without_its_fields_gets_no_empty_child(stack, site):
    site.fault = lambda call, proceed: (200, {"id": 7}) if call.route == "forms/7" else proceed()
    start(stack, site)
    assert attempt(stack).reason == "bad_answer"
    assert not site.submissions


def test_a_child_is_not_made_without_a_file_that_is_gone(stack, site):
    site.plugin.form["fields"] += [{"id": 2, "type": "fileupload", "label": "Plan"}]
    start(stack, site, {"2": f"{site.url}/wp-content/uploads/gravity_forms/7/gone.pdf"})
    assert attempt(stack).reason == "cannot_replay"
    assert "answers 404" in stack.series()["issue"]["detail"]
    assert not site.submissions


def test_a_file_past_the_limit_fails_instead_of_being_cut_short(stack, site):
    site.plugin.form["fields"] += [{"id": 2, "type": "fileupload", "label": "Plan"}]
    start(stack, site, {"2": site.plugin.store_upload(Upload("big", bytes(5 * 1024 * 1024)))})
    assert attempt(stack).reason == "cannot_replay"
    assert "over 4 MiB" in stack.series()["issue"]["detail"]
    assert not site.submissions


def test_series_wait_while_their_form_is_in_the_trash(stack, site):
    start(stack, site, failure_threshold=1)
    attempt(stack)
    # Rondo still has the form's definition from the first child.
    site.plugin.form["is_trash"] = "1"
    stack.send(events.action("run"))
    wait_for(lambda: sum(call.route == "forms/7" for call in site.calls) >= 5)
    assert stack.series(status="active")["failures"]["consecutive"] == 0
    wait_for(lambda: "the form is in the trash" in stack.series()["waiting"]["text"])
    assert stack.json("site", "list")[0]["down"] is None

    site.plugin.form["is_trash"] = "0"
    assert (attempt(stack, 2).outcome, attempt(stack, 2).tries) == (schema.OUTCOME_SUCCESS, 1)
    assert len(site.children) == 2


def test_time_in_the_trash_counts_as_downtime(stack, site):
    stack.processes[0].stop()
    stack.run(missed_grace="1m", worker_interval="1m")
    site.plugin.form["is_trash"] = "1"
    site.plugin.add_entry({"1": "Ada"})
    stack.send(events.feed_saved(schedule={"missed": "skip"}))
    stack.send(events.entry_submitted(time=events.due_in(-56)), backdate=True)
    assert attempt(stack).outcome == schema.OUTCOME_SKIPPED_MISSED


def test_a_time_is_written_for_its_fields_clock(stack, site):
    cases = [
        ("12", "14:05", "02:05 pm"),
        ("12", "00:30", "12:30 am"),
        ("12", "12:00", "12:00 pm"),
        ("12", "09:15 pm", "09:15 pm"),
        ("24", "09:15 pm", "21:15"),
        ("24", "24:00", "24:00"),
    ]
    site.plugin.form["fields"] = [
        {"id": number, "type": "time", "timeFormat": case[0]}
        for number, case in enumerate(cases, 1)
    ]
    start(stack, site, {str(number): case[1] for number, case in enumerate(cases, 1)})
    attempt(stack)
    assert [site.children[0][str(number)] for number in range(1, 7)] == [case[2] for case in cases]
