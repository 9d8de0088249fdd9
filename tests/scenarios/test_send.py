"""`rondo send`, and the examples of docs/events.md."""

import json
import os
import re
import subprocess
from datetime import timedelta

import pytest
from google.protobuf.json_format import MessageToJson

from harness import events, free_port, rondo, schema
from harness.paths import BINARY, ROOT
from harness.process import environment, peak_mib
from harness.wait import PATIENCE_S

TIME = events.now()
SAMPLE = [
    events.feed_saved(time=TIME),
    events.entry_submitted("1", {"1": 'Zoë "}]\\', "4": ["{", "b"]}, time=TIME),
    events.entry_submitted("2", time=TIME),
]
LINES = [json.dumps(event, ensure_ascii=False) for event in SAMPLE]


def check(text, status=0):
    return rondo("send", "--dry-run", stdin=text, status=status)


def bad_lines(result):
    return {int(n): cause for n, cause in re.findall(r"^line (\d+): (.*)", result.stderr, re.M)}


def test_the_manual_shows_every_kind_of_event_and_each_example_is_sent(stack):
    manual = (ROOT / "docs" / "events.md").read_text()
    examples = "".join(re.findall(r"^```json\n(.*?)^```", manual, re.M | re.S))
    count = len(re.findall(r"^\{", examples, re.M))
    assert stack.json("send", stdin=examples) == [{"sent": count, "bad": 0}]

    sent = stack.topic("events").wait(count)
    bodies = {field.name for field in schema.Event.DESCRIPTOR.oneofs_by_name["body"].fields}
    assert {event.WhichOneof("body") for event in sent} == bodies
    kinds = schema.Action.DESCRIPTOR.fields_by_name["kind"].enum_type.values_by_number
    assert {event.action.kind for event in sent} == set(kinds)


def test_an_event_arrives_under_its_form_with_numbers_as_written(stack):
    values = '{"price":19.90,"account":12345678901234567890,"4":["a",true]}'
    line = '{"site":"acme","form":7,"entry_submitted":{"entry":101,"values":' + values + "}}"
    assert stack.cli("send", stdin=line).stdout == "sent 1 event\n"

    [event] = stack.topic("events").all()
    assert stack.topic("events").records()[0].key() == b"acme/7"
    assert event.entry_submitted.entry == "101"
    assert [(v.name, v.text or list(v.list.items)) for v in event.entry_submitted.values] == [
        ("price", "19.90"),
        ("account", "12345678901234567890"),
        ("4", ["a", "true"]),
    ]


def test_filled_in_ids_are_unique_and_times_never_go_back(stack):
    for _ in range(2):
        stack.cli("send", stdin='{"site":"a","form":"7","form_deleted":{}}\n' * 2000)
    sent = stack.topic("events").all()
    assert len({event.id for event in sent}) == len(sent) == 4000
    times = [event.time for event in sent]
    assert times == sorted(times)
    assert times[0] >= TIME.timestamp() * 1000


def test_only_backdate_gives_a_record_the_events_past_time(stack):
    past = TIME - timedelta(days=2)
    stack.send(events.entry_submitted(time=past), backdate=True)
    stack.send(events.entry_submitted(time=past))
    stack.send(events.entry_submitted(time=TIME + timedelta(days=2)), backdate=True)
    topic = stack.topic("events")
    topic.wait(3)
    backdated, *others = [record.timestamp()[1] / 1000 for record in topic.records()]
    assert backdated == past.timestamp()
    assert all(TIME.timestamp() <= time <= events.now().timestamp() + 1 for time in others)


def test_bad_lines_are_named_and_the_good_ones_sent(stack):
    lines = [
        LINES[0].replace('"every"', '"evry"'),
        "",
        LINES[1][: LINES[1].index('"values"')],
        LINES[2],
        LINES[0].replace('"UTC"', '"Europe/Olso"'),
        LINES[2] + ',"time":"2027-01-31T09:00:00Z"}',
        "site,form",
        LINES[1],
    ]
    result = stack.cli("send", stdin="\n".join(lines), status=1)
    assert result.stdout == "sent 2 events, and left out 5 bad lines\n"
    causes = bad_lines(result)
    assert list(causes) == [1, 3, 5, 6, 7]
    assert causes[1] == 'feed_saved.schedule: unknown field "evry"; did you mean "every"?'
    assert "ends too early" in causes[3]
    assert "Europe/Oslo" in causes[5]
    assert [event.entry_submitted.entry for event in stack.topic("events").all()] == ["2", "1"]


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("\ufeff" + "\r\n\r\n".join(LINES) + "\r\n \r\n", id="windows"),
        pytest.param("".join(f"\ufeff{line}\n" for line in LINES), id="joined files"),
        pytest.param("".join(LINES), id="no line breaks"),
        pytest.param("\n".join(json.dumps(event, indent=2) for event in SAMPLE), id="pretty"),
        pytest.param(json.dumps(SAMPLE), id="array"),
        pytest.param(json.dumps(SAMPLE, indent="\t"), id="pretty array"),
    ],
)
def test_the_layout_of_a_file_makes_no_difference(text):
    clean = check("\n".join(LINES)).json()
    assert [event["id"] for event in clean] == [event["id"] for event in SAMPLE]
    assert check(text).json() == clean


def test_an_array_that_was_cut_short_is_an_error():
    assert "no closing ]" in check(json.dumps(SAMPLE)[:-1], status=1).stderr


def test_a_bad_event_in_a_one_line_array_is_named_by_its_place():
    result = check(json.dumps([SAMPLE[0], {"site": "acme"}, SAMPLE[1]]), status=1)
    assert "line 1, event 2: form is missing" in result.stderr
    assert len(result.json()) == 2


def test_a_space_around_an_id_is_pointed_out():
    assert "line 1: warning" in check(json.dumps(events.entry_submitted(site="acme "))).stderr


def test_events_that_span_reads_are_whole(tmp_path):
    sent = [events.entry_submitted(values={"1": 'é"\\' * (n * 997)}) for n in range(40)]
    (tmp_path / "events.json").write_text(json.dumps(sent, indent=1))
    read = rondo("send", "--dry-run", tmp_path / "events.json").json()
    assert [e["entry_submitted"]["values"] for e in read] == [
        e["entry_submitted"]["values"] for e in sent
    ]


def test_the_largest_events_reach_kafka_and_larger_ones_are_refused(stack):
    fitting = {str(n): "\x01" * 245 for n in range(2000)}
    shapes = [fitting, fitting | {"more": ""}, {"1": "x" * 512 * 1024}]
    lines = [json.dumps(events.entry_submitted(values=values)) for values in shapes]
    causes = bad_lines(stack.cli("send", stdin="\n".join(lines), status=1))
    assert "the limit is 2000" in causes[2]
    assert "the limit is 512 KiB" in causes[3]
    assert [len(event.entry_submitted.values) for event in stack.topic("events").all()] == [2000]


def piped_send(stack):
    return subprocess.Popen(
        [BINARY, "send"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=environment(stack.settings),
        bufsize=0,
    )


def test_an_open_pipe_holds_no_event_back_and_an_endless_line_is_not_kept(stack):
    with piped_send(stack) as process:
        process.stdin.write(f"{LINES[0]}\n".encode())
        stack.topic("events").wait(1)
        before = peak_mib(process.pid)
        process.stdin.write(b'{"id":"')
        for _ in range(100):
            process.stdin.write(b"x" * 2**20)
        process.stdin.write(f'"}}\n{LINES[1]}\n'.encode())
        stack.topic("events").wait(2)
        assert peak_mib(process.pid) - before < 50
        output = process.communicate(timeout=PATIENCE_S)[0].decode()
    assert "line 2: the event's JSON is longer than 4 MiB" in output
    assert "sent 2 events" in output


def test_without_kafka_nothing_is_said_to_be_sent():
    result = rondo("send", stdin=LINES[0], kafka=f"127.0.0.1:{free_port()}", status=1)
    assert result.stdout == "sent 0 events\n"
    assert "Kafka" in result.stderr


def test_when_kafka_fails_part_way_the_doubtful_lines_are_named(stack, own_services):
    own_services.start("kafka")
    stack.settings |= {"kafka": own_services.address("kafka"), "x_message_timeout_ms": 3000}
    with piped_send(stack) as process:
        process.stdin.write(f"{LINES[0]}\n".encode())
        stack.topic("events").wait(1)
        own_services.kill()
        output = process.communicate(f"{LINES[1]}\n".encode(), PATIENCE_S)[0].decode()
    assert process.returncode == 1
    sent = int(re.search(r"^sent ([01]) event", output, re.M)[1])
    assert f"events from line {sent + 1} on may not have been sent" in output


def test_input_that_cannot_be_read_is_an_error(tmp_path):
    assert "No such file" in rondo("send", tmp_path / "absent", status=1).stderr
    assert "Is a directory" in rondo("send", tmp_path, status=1).stderr
    assert rondo("send", os.devnull).stdout == "sent 0 events\n"


def test_a_csv_file_gets_one_explanation():
    rows = "entry,name\n" + "".join(f"{number},Lin\n" for number in range(50_000))
    said = rondo("send", "--dry-run", stdin=rows, status=1).stderr.splitlines()
    assert len(said) < 15
    assert "a CSV file must first be turned into" in said[-1]


@pytest.mark.parametrize("with_defaults", [False, True])
def test_the_json_that_protobuf_prints_is_read(with_defaults):
    values = [schema.Field(name="1", text="Lin"), schema.Field(name="4", list={"items": ["a"]})]
    heading = {"id": "e", "site": "acme", "form": "7", "time": 1801353600123}
    schedule = {"every": 2, "unit": "UNIT_WEEK", "timezone": "UTC", "weekdays": ["WEEKDAY_TUE"]}
    sent = [
        schema.Event(**heading, entry_submitted={"entry": "1", "values": values}),
        schema.Event(**heading, feed_saved={"feed": "3", "schedule": schedule}),
        schema.Event(**heading, action={"kind": "ACTION_KIND_RUN", "filter": {}}),
        schema.Event(**heading, entry_submitted={"entry": "2", "document": '{"qty":2}'}),
    ]
    text = "\n".join(
        MessageToJson(event, always_print_fields_with_no_presence=with_defaults) for event in sent
    )
    entry, feed, action, document = rondo("send", "--dry-run", stdin=text).json()
    assert entry["time"] == "2027-01-31T00:00:00.123Z"
    assert entry["entry_submitted"]["values"] == {"1": "Lin", "4": ["a"]}
    assert feed["feed_saved"]["schedule"]["weekdays"] == ["tue"]
    assert (action["action"]["kind"], action["action"]["feeds_as_of"]) == ("run", None)
    assert document["entry_submitted"]["document"] == {"qty": 2}
