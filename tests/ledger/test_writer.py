"""The role `ledger`: each record once, whatever happens to it, to PostgreSQL or to a topic."""

import time
from concurrent.futures import wait as wait_all

import pytest
from confluent_kafka import TopicPartition

from admin.client import Client
from harness import events, free_port, ledger, schema, wait_for
from harness.topics import admin_client

DAY_MS = 86_400_000
QUICK_GROUP = {"x_session_timeout_ms": 2000}


@pytest.fixture
def attempts(stack, postgres):
    stack.settings |= {"ledger": postgres, "partitions": 1}
    return stack.topic("attempts").create(1)


def numbered(numbers, target_ms=0):
    return [ledger.attempt(f"acme/7/3/{number}", target_ms) for number in numbers]


def wait_for_entries(stack, expected):
    def entries():
        rows = ledger.query(stack.settings, "SELECT parent_entry FROM occurrences")
        return sorted(int(row["parent_entry"]) for row in rows)

    wait_for(lambda: entries() == sorted(expected), f"the entries {expected}")


def test_rows_are_exact_after_kills_and_a_crash_of_postgresql_in_a_burst(stack, own_services):
    own_services.start("postgres")
    stack.settings |= {"ledger": own_services.address("postgres"), "partitions": 4} | QUICK_GROUP
    records = numbered(range(24_000), int(time.time()) * 1000)
    topic = stack.topic("attempts").create(4)
    processes = [stack.run(roles="ledger", verbose=True) for _ in range(2)]
    for process in processes:
        process.wait_for_log("the ledger reads 4 partitions")

    def kill_one():
        processes.pop(0).kill()
        processes.append(stack.run(roles="ledger"))

    def crash_postgresql():
        own_services.kill("postgres")
        processes[0].wait_for_log("the ledger is waiting: PostgreSQL")
        own_services.start("postgres")

    for part, fault in enumerate([kill_one, crash_postgresql, kill_one]):
        # Each part repeats half of the one before, as a relay that was cut short does.
        topic.produce(records[max(part * 8000 - 4000, 0) : (part + 1) * 8000])
        wait_for(lambda least=part * 8000: ledger.count(stack.settings, "attempts") > least)
        fault()

    stored = "SELECT sum(next_offset) FROM positions"
    wait_for(lambda: ledger.query(stack.settings, stored) == [{"sum": 32_000}])
    rows = ledger.query(stack.settings, "SELECT series, record FROM attempts")
    assert sorted((row["series"], row["record"]) for row in rows) == sorted(records)
    assert ledger.count(stack.settings, "gaps") == 0


def test_without_postgresql_runs_go_out_and_the_ledger_catches_up(stack, own_services, receiver):
    own_services.start("postgres")
    own_services.stop("postgres")
    stack.settings["ledger"] = own_services.address("postgres")
    monitor = Client(f"127.0.0.1:{free_port()}")
    process = stack.run(metrics_listen=monitor.address)
    stack.send(events.feed_saved(), events.entry_submitted())
    [request] = receiver.wait()
    process.wait_for_log("the ledger is waiting: PostgreSQL: .*refused")
    wait_for(lambda: monitor.status_of("/readyz") == 200)
    assert 'rondo_role_up{role="ledger"} 0' in monitor.call("GET", "/metrics").text
    assert "PostgreSQL" in stack.cli("report", "--site", "acme", status=1).stderr
    assert "start PostgreSQL" in stack.cli("check", status=1).stdout

    own_services.start("postgres")
    process.wait_for_log("the ledger goes on")
    [row] = wait_for(lambda: ledger.query(stack.settings, "SELECT * FROM occurrences"))
    assert (row["occurrence"], row["child_entry"]) == (request.id, "child-1")
    assert stack.settings["ledger"].split(":")[2].partition("@")[0] not in process.log


def test_records_that_passed_retention_unread_are_reported(stack, attempts):
    stack.cli("site", "set", "acme", "--tz", "UTC")
    attempts.produce(numbered([1, 2]))
    process = stack.run(roles="ledger")
    wait_for_entries(stack, [1, 2])
    process.stop()
    attempts.produce(numbered([3, 4, 5, 6]))
    admin = admin_client(stack.settings["kafka"])
    wait_all(admin.delete_records([TopicPartition(attempts.name, 0, 5)]).values())

    stack.run(roles="ledger").wait_for_log("lacks offsets 2 to 4 of partition 0 of .*attempts")
    wait_for_entries(stack, [1, 2, 6])
    assert ledger.query(stack.settings, "SELECT records FROM gaps") == [{"records": 3}]
    assert "Kafka dropped attempts" in stack.cli("report", "--site", "acme").stderr
    assert "Kafka dropped attempts" in stack.cli("check", status=None).stdout


@pytest.mark.parametrize("new", [[4], [4, 5], [4, 5, 6], [4, 5, 6, 7]], ids=len)
def test_a_topic_that_was_made_again_is_read_from_its_start(stack, attempts, new):
    attempts.produce(numbered([1, 2, 3]))
    process = stack.run(roles="ledger")
    wait_for_entries(stack, [1, 2, 3])
    process.stop()
    attempts.delete()
    attempts.create(1).produce(numbered(new))
    stack.run(roles="ledger")
    wait_for_entries(stack, [1, 2, 3, *new])


def test_what_is_past_keep_ledger_is_dropped_and_what_is_no_attempt_left_out(stack, attempts):
    now_ms = int(time.time()) * 1000
    ages = [0, 29, 31, 100, 401]
    no_attempts = [("a", b"\xff"), ("b", None), ledger.attempt("acme/7/3/9", 2**62)]
    attempts.produce(no_attempts + [numbered([age], now_ms - age * DAY_MS)[0] for age in ages])
    process = stack.run(roles="ledger")
    wait_for_entries(stack, ages[:-1])
    assert process.log.count("it is no Attempt") == 3
    process.stop()

    months = "pg_inherits WHERE inhparent = 'attempts'::regclass"
    before = ledger.count(stack.settings, months)
    stack.run(roles="ledger", keep_ledger="30d")
    wait_for_entries(stack, [0, 29])
    assert ledger.count(stack.settings, months) < before


def test_a_newer_schema_is_left_alone(stack, attempts):
    process = stack.run(roles="ledger")
    wait_for(lambda: ledger.count(stack.settings, "versions"))
    process.stop()
    ledger.query(stack.settings, "INSERT INTO versions VALUES (99)")
    stack.run(roles="ledger").wait_for_log("version 99, which needs a newer Rondo")


def test_of_two_versions_of_an_attempt_the_success_counts(service, site):
    now_ms = int(time.time()) * 1000
    failed = {"outcome": schema.OUTCOME_FAILURE, "started_ms": now_ms + 5}
    name = f"{site.name}/7/3/"
    rows = f"attempts WHERE site = '{site.name}'"
    topic = service.topic("attempts")
    topic.produce(
        [ledger.attempt(name + "1", now_ms), ledger.attempt(name + "2", now_ms, **failed)]
    )
    wait_for(lambda: ledger.count(service.settings, rows) == 2)
    topic.produce(
        [ledger.attempt(name + "1", now_ms, **failed), ledger.attempt(name + "2", now_ms)]
    )
    wait_for(lambda: ledger.count(service.settings, rows + " AND outcome = 'success'") == 2)
    assert ledger.count(service.settings, rows) == 2


@pytest.mark.parametrize(
    ("outcomes", "final"), [("FF", 2), ("FS", 2), ("SF", 1), ("FSF", 2), ("F" * 11, 11)]
)
def test_an_occurrence_ends_with_its_success_or_else_its_latest_attempt(
    service, site, outcomes, final
):
    now_ms = int(time.time()) * 1000
    service.topic("attempts").produce(
        ledger.attempt(
            f"{site.name}/7/3/1",
            now_ms,
            id=f"o-{number}".removesuffix("-1"),
            occurrence="o",
            outcome=schema.OUTCOME_SUCCESS if letter == "S" else schema.OUTCOME_FAILURE,
            child_entry=str(number),
            passed_slots=1,
        )
        for number, letter in enumerate(outcomes, 1)
    )
    of_site = f"WHERE site = '{site.name}'"
    wait_for(lambda: ledger.count(service.settings, f"attempts {of_site}") == len(outcomes))
    [row] = ledger.query(service.settings, f"SELECT * FROM occurrences {of_site}")
    assert (row["child_entry"], row["passed_slots"]) == (str(final), len(outcomes))


def test_a_purge_removes_a_site_and_keeps_its_stragglers_out(service, site):
    neighbour = f"{site.name}0"
    service.topic("attempts").produce([ledger.attempt(f"{neighbour}/7/3/1")])
    site.send(events.feed_saved(schedule={"max_successes": 1}), events.entry_submitted())
    [attempt] = site.published("attempts")

    def count(table, name=site.name):
        return ledger.count(service.settings, f"{table} WHERE site = '{name}'")

    wait_for(lambda: (count("attempts"), count("changes")) == (1, 2))
    service.cli("purge", site.name, "--yes")
    wait_for(lambda: (count("attempts"), count("changes")) == (0, 0))

    again = attempt.series, attempt.SerializeToString()
    later = ledger.attempt(attempt.series, int(time.time() + 5) * 1000)
    service.topic("attempts").produce([again, later])
    wait_for(lambda: count("attempts"))
    assert (count("attempts"), count("attempts", neighbour)) == (1, 1)


@pytest.mark.parametrize(
    ("url", "words"),
    [
        (None, "set RONDO_LEDGER"),
        ("mysql://rondo:hunter2@127.0.0.1/rondo", "must be a URL such as"),
        ("postgresql://rondo:hunter2%zz@127.0.0.1/rondo", "percent-encoded"),
        ("postgresql://rondo:a@hunter2@127.0.0.1/rondo", "write a password's @"),
    ],
)
def test_a_wrong_url_is_refused_without_quoting_it(service, url, words):
    refusal = service.cli("run", "--roles", "ledger", ledger=url, status=None)
    assert refusal.status and words in refusal.stderr
    assert "hunter2" not in refusal.stderr
