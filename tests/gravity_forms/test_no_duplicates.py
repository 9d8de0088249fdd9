"""Whatever becomes of a submission, its occurrence ends with exactly one child."""

import threading

import pytest

from gravity_forms.plugin import error
from harness import events, schema, wait_for

GATEWAY_TIMEOUT = (504, b"<h1>Gateway Time-out</h1>")


def start(stack, site):
    """The target is ahead: one from before Rondo's start would itself be in doubt."""
    site.plugin.add_entry({"1": "Ada"})
    stack.send(events.feed_saved(), events.entry_submitted(time=events.due_in(1)))


def save_then(reply):
    return lambda proceed: proceed() and reply


def save_after_the_first_look_up(site, status="active"):
    saves = []

    def save_late(call, proceed):
        if call.is_submission:
            saves.append(proceed)
            return GATEWAY_TIMEOUT
        reply = proceed()
        if call.is_search and saves:
            saves.pop()()
            site.children[-1]["status"] = status
        return reply

    site.fault = save_late


def assert_one_child(stack, site, submissions):
    [attempt] = stack.topic("attempts").wait(1)
    [child] = site.children
    assert (attempt.outcome, attempt.child_entry) == (schema.OUTCOME_SUCCESS, child["id"])
    assert len(site.submissions) == submissions
    stack.series(successes=1)


@pytest.mark.parametrize(
    "reply",
    [
        GATEWAY_TIMEOUT,
        error(400, "error_processing_form"),
        (200, b"<b>Warning</b>: in a payment add-on"),
        (302, b""),
        None,
    ],
    ids=["504", "exception", "php_warning", "redirect", "dropped"],
)
def test_a_child_that_was_saved_before_a_failure_is_found(stack, site, reply):
    site.fail_first_submission(save_then(reply))
    start(stack, site)
    assert_one_child(stack, site, submissions=1)
    assert stack.topic("attempts").all()[0].reason == "feeds_unsure"
    assert all("may not have run" in site.plugin.notes[entry][0] for entry in (101, 102))


def test_a_child_that_was_saved_without_its_values_is_a_failure(stack, site):
    site.fail_first_submission(lambda proceed: proceed() and site.children[0].update({"1": ""}))
    start(stack, site)
    [attempt] = stack.topic("attempts").wait(1)
    assert (attempt.outcome, attempt.reason) == (schema.OUTCOME_FAILURE, "incomplete")
    assert "entry 102 without its values" in stack.series(successes=0)["issue"]["detail"]

    # The retry's child is saved only after a look-up has found the empty one again.
    save_after_the_first_look_up(site)
    stack.send(events.action("retry"))
    stack.series(successes=1)
    assert [child["1"] for child in site.children] == ["", "Ada"]


def test_a_child_that_was_not_saved_is_sent_again_after_two_look_ups(stack, site):
    site.plugin.tells_entry_id = True
    site.fail_first_submission(lambda _: GATEWAY_TIMEOUT)
    start(stack, site)
    assert_one_child(stack, site, submissions=2)
    steps = [call.is_search for call in site.calls if call.is_submission or call.is_search]
    assert steps == [False, True, True, False]


def test_a_save_that_the_first_look_up_overtook_is_found_in_the_trash(stack, site):
    save_after_the_first_look_up(site, "trash")
    start(stack, site)
    assert_one_child(stack, site, submissions=1)


def test_a_worker_killed_mid_request_leaves_one_child(stack, site):
    stack.processes[0].stop()
    worker = stack.run(lease="2s")
    killed = threading.Event()
    site.fail_first_submission(lambda proceed: proceed() and killed.wait() and None)
    start(stack, site)
    wait_for(lambda: site.children)
    worker.kill()
    killed.set()
    stack.run()
    assert_one_child(stack, site, submissions=1)


def test_a_child_found_as_spam_is_a_failure(stack, site):
    site.plugin.marks_spam = True
    site.fail_first_submission(save_then(GATEWAY_TIMEOUT))
    start(stack, site)
    [attempt] = stack.topic("attempts").wait(1)
    assert (attempt.outcome, attempt.reason) == (schema.OUTCOME_FAILURE, "spam")
    assert len(site.submissions) == 1


def test_without_a_look_up_the_attempt_fails_as_unknown_and_a_retry_looks_first(stack, site):
    def lose_rights(proceed):
        site.plugin.rights -= {"view_entries"}
        return proceed() and (500, b"")

    site.fail_first_submission(lose_rights)
    start(stack, site)
    [attempt] = stack.topic("attempts").wait(1)
    assert (attempt.outcome, attempt.reason) == (schema.OUTCOME_FAILURE, "unknown")

    site.plugin.rights |= {"view_entries"}
    stack.cli("series", "retry", "acme/7/3/101")
    stack.series(successes=1)
    assert len(site.submissions) == 1


def test_a_run_that_went_out_after_a_backup_is_found_once_that_is_loaded(stack, site):
    stack.cli("site", "hold", "acme")
    start(stack, site)
    stack.series()
    backup = stack.cli("export", "--site", "acme").stdout
    stack.cli("site", "release", "acme")
    stack.series(successes=1)

    stack.cli("purge", "acme", "--yes")
    stack.cli("load", "-", stdin=backup)
    stack.series(successes=0)
    options = "--gravity-forms", site.url, "--secret-file", stack.folder / "key"
    stack.cli("site", "set", "acme", *options, "--ca-file", site.certificate)
    stack.cli("site", "release", "acme")
    stack.series(successes=1)
    assert len(site.submissions) == 1
