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
        ("--on 1,15", "--on 1 --on 15"),
        ("--on 1,15", "--on '1st and 15th'"),
        ("--every '2 week'", "--every Fortnightly"),
        ("--every '2 week'", "--every 'every other week'"),
        ("--tz +02:00", "--tz GMT+2"),
        ("--tz -05:00", "--tz UTC-5"),
        ("--anchor 2027-03-01", "--anchor 2027-03-01T00:00:00.000Z"),
        ("--anchor 2027-03-05", "--anchor 05.03.2027"),
        ("--anchor 2026-04-20", "--anchor 1965-04-20"),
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
        ("--every day --every week --tz UTC", "--every is given twice"),
        ("--every bimonthly --tz UTC", "--every"),
        ("--every day --tz PST", 'did you mean "America/Los_Angeles"'),
        ("--every day --tz CST", "give a name such as"),
        ("--every day --tz 'Central Europe Standard Time'", "give a name such as"),
        ("--every day --cron '0 9 * * *' --tz UTC", "only one of"),
        ("--cron '0 0 9 * * 1' --tz UTC", "five fields"),
        ("--cron '0 24 * * *' --tz UTC", 'the hour "24"'),
        ("--cron '0 9 * * *' --at 10:00 --tz UTC", "takes no at"),
        ("--rrule FREQ=SECONDLY --tz UTC", "MINUTELY"),
        ("--rrule 'FREQ=WEEKLY;BYDYA=MO' --tz UTC", 'did you mean "BYDAY"'),
        ("--rrule 'FREQ=WEEKLY;BYDAY=1MO' --tz UTC", "needs FREQ=MONTHLY"),
        ("--rrule 'DTSTART:20270101 RRULE:FREQ=DAILY' --tz UTC", "the anchor is its DTSTART"),
        ("--every '6 hours' --at 08:00,20:00 --tz UTC", "only one time"),
        ("--every day --tz UTC --except 25-12", "a month and a day"),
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
        ("--cron '0 9 30 2 *'", "no open day fits its rule"),
        ("--rrule 'FREQ=MINUTELY;INTERVAL=2;BYMINUTE=1'", "no open day fits its rule"),
        ("--every '500 years'", "no slot before the year 2400"),
    ],
)
def test_a_schedule_that_can_never_run_is_refused(options, cause):
    assert cause in preview(f"{options} --tz UTC --from 2027-01-04T12:00", status=1).stderr


ICS = """BEGIN:VCALENDAR
BEGIN:VTIMEZONE
DTSTART:19700329T020000
END:VTIMEZONE
BEGIN:VEVENT
DTSTART;VALUE=DATE:20270201
DTEND;VALUE=DATE:202702
 03
BEGIN:VALARM
DURATION:P9D
END:VALARM
END:VEVENT
BEGIN:VEVENT
DTSTART;VALUE=DATE:19990204
RRULE:FREQ=YEARLY;BYMONTH=2;BYDAY=1TH
END:VEVENT
BEGIN:VEVENT
DTSTART;TZID="Europe/Rome":20270205T000000
STATUS:CANCELLED
END:VEVENT
END:VCALENDAR
"""


@pytest.mark.parametrize(
    "text",
    [
        ICS,
        "2027-02-01..2027-02-02\n02-04",
        "# Closed\n\n2027-02-01 Feast  \n2 Feb 2027\nFebruary 4, 2027 # and more\n\n",
        "sep=;\nHolidays 2027\nName;Date\n"
        '"Eve, early";"01.02.2027"\n'
        ";\nDay;2027/2/2\nLate\t20270204\n",
    ],
    ids=["ics", "plain", "notes", "columns"],
)
@pytest.mark.parametrize(("start", "end"), [("", "\n"), ("\ufeff", "\r\n"), ("", "\r")])
def test_a_list_file_reads_alike_however_it_was_saved(tmp_path, text, start, end):
    (tmp_path / "list").write_bytes((start + text.replace("\n", end)).encode())
    daily = "--every day --tz UTC --from 2027-01-31 --count 2"
    days = re.findall(r"^(.{10})", preview(f"{daily} --except @{tmp_path}/list").stdout, re.M)
    assert days == ["2027-02-03", "2027-02-05"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"2027-02-01\n03/04/2027\n", "line 2"),
        (b"2027-02-01,2027-02-09\n", "one date a line"),
        (b"2027-02-01 to 2027-02-09\n", "line 1"),
        (b"Holidays\n", "holds no date"),
        (ICS[:200].encode(), "cut short"),
        ("2027-02-01".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_list_file_that_cannot_be_read_says_why(tmp_path, content, cause):
    (tmp_path / "list").write_bytes(content)
    result = preview(f"--every day --tz UTC --except @{tmp_path}/list", status=None)
    assert result.status
    assert cause in result.stderr


def test_the_longest_wait_of_a_rule_is_found():
    rule = "--rrule 'FREQ=DAILY;BYMONTH=2;BYMONTHDAY=29;BYDAY=MO'"
    assert preview(f"{rule} --tz UTC --from 2072-03-01 --count 1").stdout[:10] == "2112-02-29"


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
