"""Input past each stated limit is refused, by a process whose memory is capped."""

from harness import events, schema
from harness.process import peak_mib

CAP_MIB = 200
COPIES = 20


def record(**body):
    return schema.Event(id="e", site="acme", form="7", **body).SerializeToString()


def entry(*values):
    return record(entry_submitted=schema.Entry(entry="1", values=values))


def feed(**schedule):
    schedule = {"every": 1, "unit": schema.UNIT_DAY, "timezone": "UTC"} | schedule
    return record(feed_saved=schema.Feed(feed="3", schedule=schedule))


PAST_A_LIMIT = {
    "512 KiB": entry(schema.Field(name="1", text="x" * 600_000)),
    "2,000": entry(*(schema.Field(name=str(number), text="") for number in range(2001))),
    "8 MiB": entry(*[schema.Field()] * 250_000),
    "50,000": entry(schema.Field(name="1", list={"items": [""] * 50_001})),
    "128 bytes": record(entry_deleted=schema.EntryDeleted(entry="1" * 129)),
    "1,000": feed(every=1001),
    "2399": feed(end_date="2400-01-01"),
}


def test_records_past_each_limit_are_rejected_within_a_memory_cap(stack):
    # Without this, the sanitizer itself keeps 256 MiB of what has been freed.
    options = {"ASAN_OPTIONS": "quarantine_size_mb=4"}
    process = stack.spawn("run", "--roles", "consumer", variables=options, partitions=1)
    for payload in PAST_A_LIMIT.values():
        stack.topic("events").produce([("acme/7", payload)] * COPIES)
    stack.send(events.feed_saved(), events.entry_submitted())

    stack.series(status="active")
    rejections = stack.topic("rejected").wait(len(PAST_A_LIMIT) * COPIES)
    causes = {rejection.offset: rejection.cause for rejection in rejections}
    for number, words in enumerate(PAST_A_LIMIT):
        assert words.replace(",", "") in causes[number * COPIES].replace(",", "")
    assert peak_mib(process.pid) < CAP_MIB
