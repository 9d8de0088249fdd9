"""`rondo preview` as a person uses it."""

import json
import re
import shlex

import pytest

from harness import rondo
from harness.paths import ROOT

MONTHLY = "--every '1 month' --tz America/Toronto --from 2027-01-31T10:00 --at 09:00"


def preview(options, status=0):
    return rondo("preview", *shlex.split(options), status=status)


def test_targets_go_to_standard_output_and_the_summary_to_standard_error():
    result = preview(f"{MONTHLY} --count 2")
    assert result.stdout.splitlines() == [
        "2027-02-28T14:00:00Z  Sun 2027-02-28 09:00 EST  the 31st, clamped",
        "2027-03-31T13:00:00Z  Wed 2027-03-31 09:00 EDT",
    ]
    assert "every month on the 31st at 09:00 Toronto time" in result.stderr


def test_json_has_one_line_a_target():
    assert json.loads(preview(f"{MONTHLY} --count 1 --json").stdout) == {
        "target": "2027-02-28T14:00:00Z",
        "local": "Sun 2027-02-28 09:00 EST",
        "remark": "the 31st, clamped",
    }


@pytest.mark.parametrize("zone", ["-05:00", "Etc/GMT+5"])
def test_a_fixed_offset_draws_a_warning(zone):
    assert "cannot follow daylight saving" in preview(f"--every day --tz {zone}").stderr


def test_an_end_before_the_first_slot_is_no_error():
    result = preview(f"{MONTHLY} --until 2027-02-27")
    assert result.stdout == ""
    assert "no slot is left before the end date" in result.stderr


@pytest.mark.parametrize(
    ("clean", "typed"),
    [
        ("--every '2 month'", "--every ' 2 Months '"),
        ("--tz Europe/Oslo", "--tz europe/OSLO"),
        ("--at 21:30", "--at '9:30 PM'"),
        ("--on '1st fri'", "--on 'First Friday'"),
        ("--on 15", "--on 15th"),
        ("--weekdays sat,sun,mon", "--weekdays 'Saturday - Mon'"),
        ("--except 2027-02-28,2027-03-01", "--except '28 Feb 2027,' --except 2027/3/1"),
        ("--except 2027-02-28,2027-03-01", "--except '2027-02-28 .. 2027-03-01'"),
    ],
)
def test_other_spellings_give_the_same_targets(clean, typed):
    def with_option(option):
        base = re.sub(option.split()[0] + r" ('.*?'|\S+)", "", MONTHLY)
        return preview(f"{base} {option}").stdout

    assert with_option(typed) == with_option(clean) != preview(MONTHLY).stdout


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--tz UTC", "--every"),
        ("--every day", "--tz"),
        ("--every '1 monht' --tz UTC", 'did you mean "month"'),
        ("--every '1.5 days' --tz UTC", "whole number"),
        ("--every '0 days' --tz UTC", "from 1 to 1000"),
        ("--every '99999999999 days' --tz UTC", "--every"),
        ("--every day --tz Europe/Berln", 'did you mean "Europe/Berlin"'),
        ("--every day --tz UTC --at 24:00", "00:00 to 23:59"),
        ("--every day --tz UTC --weekdays mon,thr", 'did you mean "thu"'),
        ("--every day --tz UTC --weekdays ''", "not a weekday"),
        ("--every day --tz UTC --on 15", "month or year"),
        ("--every month --tz UTC --on '5th fri'", "last fri"),
        ("--every day --tz UTC --roll bak", 'did you mean "back"'),
        ("--every day --tz UTC --until 03/04/2027", "ambiguous"),
        ("--every day --tz UTC --except 2027-02-30", "2027-02-30"),
        ("--every day --tz UTC --except 2027-03-02..2027-03-01", "ends before it starts"),
        ("--every day --tz UTC --except holidays", "closed lists"),
        ("--every day --tz UTC --anchor soon", "anchor: not a date"),
        ("--every day --tz UTC --count 0", "at least 1"),
        ("--every day --tz UTC --count 10001", "at most 10000"),
        ("--every day --batch", "standard input"),
    ],
)
def test_a_mistake_is_named(options, cause):
    assert cause in preview(options, status=2).stderr


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--every day --except 2027-01-05..2399-12-31", "every day from 2027-01-05"),
        ("--every week --except 2027-01-01..2027-06-30 --until 2027-06-30", "is closed"),
        ("--every '168 hours' --weekdays tue-sun", "each of its slots falls on a closed day"),
        ("--every '500 years'", "no slot before the year 2400"),
    ],
)
def test_a_schedule_that_can_never_run_is_refused(options, cause):
    assert cause in preview(f"{options} --tz UTC --from 2027-01-04T12:00", status=1).stderr


def test_a_batch_answers_the_requests_after_a_bad_one():
    request = {"schedule": {"every": 1, "unit": "day", "timezone": "UTC", "max_successes": 2}}
    result = rondo("preview", "--batch", stdin=f"{{}}\r\n\r\n{json.dumps(request)}", status=1)
    refused, answered = map(json.loads, result.stdout.splitlines())
    assert refused["refusal"] == "the schedule is missing"
    assert (len(answered["targets"]), answered["ends"]) == (2, True)


def test_the_manuals_examples_print_what_it_shows():
    page = (ROOT / "docs" / "scheduling.md").read_text().replace("\\\n", "")
    examples = re.findall(r"^\$ rondo preview (.*)\n((?:\d.*\n)+)", page, re.MULTILINE)
    assert len(examples) >= 5
    for options, shown in examples:
        assert preview(options).stdout == shown
