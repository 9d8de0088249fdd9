"""The ledger's intake and queries, and a site's export and load."""

import random
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import psycopg

from bench.deployment import Deployment
from bench.load import FIRST_ENTRY, NOT_DUE, Load
from bench.million import median_ms
from bench.rig import Bench, cpu_s, expect
from harness import ledger, schema
from harness.paths import BINARY
from harness.process import peak_mib
from harness.topics import producer
from ledger.grafana import panel_queries

SITES = 100
DAYS = 365
DAY_MS = 86_400_000
FAILING = 0.01


def year_of_records(count: int, end_ms: int) -> Iterator[tuple[str, str, bytes]]:
    """Topics, keys and values of daily series, evenly over a year. Each lasts for 50 runs."""
    chance, daily = random.Random(1), max(count // DAYS, 1)
    for number in range(count):
        day, place = divmod(number, daily)
        generation, runs = divmod(day + place % 50, 50)
        name = f"site{place % SITES}/7/3/{FIRST_ENTRY + generation * daily + place}"
        target_ms = end_ms - (count - number) * DAYS * DAY_MS // count
        late_ms, failed = round(chance.lognormvariate(3, 1.5)), chance.random() < FAILING
        occurrence = f"{chance.getrandbits(128):032x}"
        yield (
            "attempts",
            *ledger.attempt(
                name,
                target_ms,
                id=occurrence,
                occurrence=occurrence,
                started_ms=target_ms + late_ms,
                lateness_ms=late_ms,
                outcome=schema.OUTCOME_FAILURE if failed else schema.OUTCOME_SUCCESS,
                reason=chance.choice(["http_422", "http_500", "timeout"]) if failed else "",
                child_entry="" if failed else str(number),
            ),
        )
        if runs in (0, 49):
            cause, status = ("LIMIT_REACHED", "COMPLETED") if runs else ("SUBMITTED", "ACTIVE")
            change = schema.Change(
                series=name,
                site=name.partition("/")[0],
                time=target_ms,
                cause=f"CAUSE_{cause}",
                status=f"STATUS_{status}",
            )
            yield "series", name, change.SerializeToString()


def fill_ledger(rondo: Deployment, count: int) -> None:
    """Puts all records in Kafka, and only then has one process store them."""
    writer = producer(rondo.kafka)
    for topic, key, value in year_of_records(count, round(time.time() * 1000) - 3_600_000):
        writer.produce(f"{rondo.prefix}.{topic}", value, key)
        if len(writer) > 200_000:
            writer.flush()
    expect("records that Kafka did not take", writer.flush(), 0)
    started = time.monotonic()

    def stored() -> int:
        nonlocal started
        sql = "SELECT next_offset FROM positions WHERE topic LIKE '%.attempts'"
        found = sum(row["next_offset"] for row in ledger.query(rondo.settings, sql))
        started = started if found else time.monotonic()
        return int(found)

    process = rondo.run("ledger")
    rondo.wait("stored attempts", stored, count, 0.2)
    rondo.figures["ledger_rate"] = count / (time.monotonic() - started)
    sql = "SELECT pid FROM pg_stat_activity WHERE application_name = 'rondo'"
    [backend] = ledger.query(rondo.settings, sql)
    rondo.figures["ledger_us_postgres"] = cpu_s(backend["pid"]) * 1e6 / count
    rondo.figures["ledger_us_rondo"] = cpu_s(process.pid) * 1e6 / count
    rondo.figures["ledger_mib"] = peak_mib(process.pid)
    expect("rows", ledger.count(rondo.settings, "attempts"), count)


def time_panels(rondo: Deployment, connection: psycopg.Connection[object]) -> None:
    def fetch(sql: str) -> None:
        connection.execute(sql).fetchall()

    now = datetime.now(UTC)
    for figure, days, site in ("month", 30, ""), ("site", DAYS, "site0"), ("year", DAYS, ""):
        queries = panel_queries(now - timedelta(days), now, site)
        times = {f"{figure}: {title}, ms": median_ms(fetch, sql) for title, sql in queries.items()}
        rondo.figures |= times | {f"panel_{figure}_ms": max(times.values())}


def reports(bench: Bench, count: int) -> dict[str, object]:
    with Deployment(bench) as rondo:
        rondo.start()
        rondo.callback(rondo.services.kill, "postgres")
        rondo.services.start("postgres")
        url = rondo.settings["ledger"] = rondo.services.address("postgres")
        rondo.cli("site", "set", "site0", "--tz", "UTC")  # which also creates the topics
        fill_ledger(rondo, bench.scaled(count))

        # The settings are those of Grafana's role.
        options = f"-c search_path={rondo.prefix} -c work_mem=64MB -c jit=off"
        with closing(psycopg.connect(url, options=options, autocommit=True)) as connection:
            connection.execute("VACUUM ANALYZE")  # as autovacuum would have, in a real year
            size = connection.execute("SELECT pg_database_size(current_database())").fetchall()
            rondo.figures["ledger_bytes"] = size[0][0] / bench.scaled(count)
            time_panels(rondo, connection)
        since = f"{datetime.now(UTC) - timedelta(30):%F}"
        month = partial(rondo.cli, "report", "--site", "site0", "--from", since, "--csv")
        rows = ledger.count(
            rondo.settings, f"attempts WHERE site = 'site0' AND target >= '{since}'"
        )
        expect("lines of the report", month().count("\n"), rows + 1)
        return rondo.figures | {"report_ms": median_ms(month), "report_rows": rows}


def measure_command(rondo: Deployment, count: int, output: Path, *arguments: object) -> None:
    """Records its rate and its peak memory, under its name."""
    started, peak = time.monotonic(), 0.0
    with output.open("wb") as file:
        command = [BINARY, *map(str, arguments)]
        process = rondo.spawn("command", command, stdout=file, env=rondo.environment())
    while process.poll() is None:
        with suppress(IndexError):  # it has just ended
            peak = peak_mib(process.pid)
        with suppress(subprocess.TimeoutExpired):
            process.wait(0.05)
    if process.returncode:
        raise rondo.fail(f"rondo {arguments[0]} failed")
    rondo.end(process)
    rondo.figures[f"{arguments[0]}_rate"] = count / (time.monotonic() - started)
    rondo.figures[f"{arguments[0]}_mib"] = peak


def export(bench: Bench, count: int) -> dict[str, object]:
    count = bench.scaled(count)
    path = bench.folder / "export.jsonl"
    bench.kept.callback(path.unlink, missing_ok=True)
    with Deployment(bench) as source:
        source.start()
        source.create(Load(count, sites=1, age=NOT_DUE))
        measure_command(source, count, path, "export", "--site", "site0")
    with Deployment(bench) as target:
        target.start()
        measure_command(target, count, target.folder / "load.txt", "load", path)
        expect("series loaded", target.series(), count)
    return source.figures | target.figures
