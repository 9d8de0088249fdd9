"""Every case by its group, in the order in which they run, and the goals for their figures."""

import zoneinfo
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any, Literal

from bench import alone, apart, million, peer, records
from bench.load import Load
from bench.million import Store
from bench.rig import Bench

Case = Callable[[Bench], dict[str, Any]]
BURST = 200_000
WIDE = 100_000
STEADY = 2500

ZONES = [
    {"timezone": name}
    for name in sorted(zoneinfo.available_timezones())
    if "/" in name and not name.startswith("Etc/")
][:400]
WORKDAYS = {"weekdays": ["mon", "tue", "wed", "thu", "fri"]}
CLOSED = {"except": [f"{year}-12-24..{year + 1}-01-01" for year in range(2026, 2046)]}
CALENDARS: list[dict[str, Any]] = [
    {"unit": "month", "on": "last day", "roll": "back"} | WORKDAYS,
    {"unit": "month", "on": "2nd tue"} | CLOSED,
    {"unit": "week"} | WORKDAYS | CLOSED,
    {"unit": "hour", "every": 6} | WORKDAYS,
]
# Each gives a slot on every day, in another way.
DAYS = "BYDAY=MO,TU,WE,TH,FR,SA,SU"
OWN_RULES = [
    "FREQ=DAILY;COUNT=24",
    f"FREQ=WEEKLY;{DAYS};UNTIL=23990101",
    f"FREQ=MONTHLY;{DAYS}",
    f"FREQ=YEARLY;{DAYS};BYMONTH=1,2,3,4,5,6,7,8,9,10,11,12",
]
RULES = [
    {"field": "3", "operator": "ends_with", "value": "@EXAMPLE.com"},
    {"field": "4", "operator": ">", "value": "10"},
    {"field": "12", "operator": "isnot", "value": "closed"},
]
TEMPLATES = {
    "start_condition": {"rules": RULES},
    "run_condition": {"rules": RULES},
    "omit": ["7"],
    "overrides": {"8": "{date}", "9": "{unique_id}", "10": "{month_name} {year} for {field:1}"},
    "label": "{field:2}, {resubmission_progress}",
}


def burst(load: Load, **options: Any) -> Case:
    return partial(alone.burst, load=load, **options)


def beside(trouble: apart.Trouble) -> Case:
    return partial(apart.beside, trouble=trouble)


GROUPS: dict[str, dict[str, Case]] = {
    "compare": {
        "peer-zoned": partial(peer.burst, kind="zoned"),
        "burst": burst(Load(BURST)),
        "30-sites": burst(Load(BURST, sites=30)),
        "peer-every": partial(peer.burst, kind="every"),
        "peer-plain": partial(peer.burst, kind="plain"),
        "steady": partial(alone.steady, count=STEADY),
        "peer-steady": partial(peer.steady, count=STEADY),
        "aged": partial(alone.aged, count=2000),
        "peer-aged": partial(peer.aged, count=2000),
        "large-feed": partial(alone.large_feed, count=20_000),
    },
    "wide": {
        "1-site-at-8": burst(Load(WIDE, sites=1), concurrency=8),
        "1-site-at-128": burst(Load(WIDE, sites=1), concurrency=128),
        "100-sites-at-8": burst(Load(WIDE), concurrency=8),
        "10000-sites-at-8": burst(Load(WIDE, sites=10_000), concurrency=8),
        "200-ms": burst(Load(20_000), receiver="slow"),
        "tls": burst(Load(WIDE), receiver="tls"),
        "topic": burst(Load(WIDE), receiver=None),
        "5-fields": burst(Load(WIDE, fields=5)),
        "500-fields": burst(Load(5000, fields=500)),
        "templates": burst(Load(WIDE, feed=TEMPLATES)),
        "400-zones": burst(Load(WIDE, sites=400, schedules=ZONES)),
        "calendars": burst(Load(WIDE, schedules=CALENDARS, age=timedelta(days=70, hours=2))),
        "own-rules": burst(
            Load(BURST, schedules=[{"from_fields": {"rrule": "rule"}}], rules=OWN_RULES)
        ),
        "2-processes": burst(Load(WIDE), processes=2),
        "4-processes": burst(Load(WIDE), processes=4),
        "many-sites": partial(alone.many_sites, sites=10_000),
        "idle": partial(alone.idle, count=10_000),
        "commands": partial(alone.commands, count=100_000),
    },
    "stored": {
        "100000-stored": burst(Load(100_000)),
        "5000000-stored": burst(Load(100_000), idle=4_900_000),
    },
    "apart": {
        "beside-hanging": partial(apart.beside_slow_sites, sites=5000, answer_s=apart.HANG_S),
        "beside-20-s": partial(apart.beside_slow_sites, sites=5000, answer_s=20),
        "beside-on-one-server": partial(apart.beside_slow_sites, sites=5000, answer_s=None),
        "beside-large": partial(apart.beside_slow_sites, sites=32, answer_s=20, padding=400_000),
        "beside-anchor-field": beside(apart.sending(apart.long_anchor_field)),
        "beside-rules": beside(apart.sending(apart.many_rules)),
        "beside-snapshots": beside(apart.sending(apart.snapshot_edits)),
        "beside-full-history": beside(apart.full_histories),
        "beside-filters": beside(apart.sending(apart.filter_actions)),
        "10000-sites-1-s": partial(apart.one_second_sites, sites=10_000, each=20),
        "pool": apart.pool,
    },
    "records": {
        "ledger": partial(records.reports, count=5_000_000),
        "export": partial(records.export, count=1_000_000),
    },
    "million": {
        f"million-{step.__name__}": partial(million.measure, step=step)
        for step in (Store.reads, Store.burst, Store.pause, Store.rebuild, Store.post)
    },
}
CASES = {name: case for group in GROUPS.values() for name, case in group.items()}
SCENARIOS = {name: [name] for name in CASES} | {name: [*group] for name, group in GROUPS.items()}
SCENARIOS["wide"] += SCENARIOS["million"]


@dataclass
class Goal:
    """A figure of a case. With `against`, the bound is on its ratio to that case's."""

    title: str
    case: str
    figure: str
    relation: Literal[">=", "<=", ""] = ""
    bound: float = 0
    against: str = ""


GOALS = [
    Goal("Drained a second, against zoned", "burst", "drain_rate", ">=", 10, "peer-zoned"),
    Goal("The same with 30 sites", "30-sites", "drain_rate", ">=", 10, "peer-zoned"),
    Goal("Drained a second, against every", "burst", "drain_rate", ">=", 5, "peer-every"),
    Goal("Drained a second, against plain jobs", "burst", "drain_rate", ">=", 2.5, "peer-plain"),
    Goal("Series created a second", "burst", "create_rate", ">=", 10, "peer-zoned"),
    Goal("Redis bytes for a new series", "burst", "bytes", "<=", 1 / 4, "peer-zoned"),
    Goal("Redis bytes after 30 runs", "aged", "bytes", "<=", 1 / 2, "peer-aged"),
    Goal("Bytes that a 40 kB feed adds to a series", "large-feed", "added_bytes", "<=", 100),
    Goal("The same to an attempt on Kafka", "large-feed", "added_kafka_bytes", "<=", 100),
    *(
        Goal(f"BullMQ's best concurrency, {kind}", f"peer-{kind}", "concurrency")
        for kind in ("zoned", "every", "plain")
    ),
    Goal("p99 lateness at 200 a second, ms", "steady", "late_ms_p99", "<=", 0.5, "peer-steady"),
    Goal("A worker's peak memory, MiB", "burst", "drain_mib_rondo", "<=", 50),
    Goal("A BullMQ worker's peak memory, MiB", "peer-zoned", "drain_mib_node"),
    Goal("An idle worker, % of a core", "idle", "idle_percent", "<=", 1),
    Goal("rondo send, a second", "commands", "send_rate"),
    Goal("rondo tail, a second", "commands", "tail_rate"),
    Goal("A search of 10,000 sites, s", "many-sites", "search_s", "<=", 0.5),
    Goal("series list --all of their 40,000 series, s", "many-sites", "list_s", "<=", 0.9),
    Goal("check of those, s", "many-sites", "check_s", "<=", 2),
    Goal("CPU µs, 5,000,000 to 100,000", "5000000-stored", "drain_us", "<=", 1.25, "100000-stored"),
    Goal("Drained a second, own RRULEs to usual", "own-rules", "drain_rate", ">=", 0.8, "burst"),
    Goal("series show, ms", "million-reads", "show_ms", "<=", 50),
    Goal("series list, first page, ms", "million-reads", "list_ms", "<=", 50),
    Goal("The console's slowest call, ms", "million-reads", "api_ms", "<=", 100),
    Goal("p99 lateness beside a burst and a hang, ms", "million-burst", "late_ms_p99", "<=", 100),
    Goal("A worker's peak memory in that burst, MiB", "million-burst", "worker_mib", "<=", 50),
    Goal("A feed of 100,000 paused, s", "million-pause", "pause_s", "<=", 5),
    Goal("The longest Redis call meanwhile, ms", "million-pause", "script_ms", "<=", 10),
    Goal("Rebuilt after FLUSHALL, s", "million-rebuild", "rebuild_s", "<=", 60),
    Goal("Attempts into the ledger, a second", "ledger", "ledger_rate", ">=", 30_000),
    Goal("PostgreSQL's bytes for an attempt", "ledger", "ledger_bytes"),
    Goal("A site's month as CSV, ms", "ledger", "report_ms", "<=", 1000),
    Goal("The slowest panel, all sites for a month, ms", "ledger", "panel_month_ms", "<=", 1000),
    Goal("The same, one site for the year, ms", "ledger", "panel_site_ms", "<=", 1000),
    Goal("The same, all sites for the year, ms", "ledger", "panel_year_ms", "<=", 1000),
    Goal("Series exported a second", "export", "export_rate"),
    Goal("The export's peak memory, MiB", "export", "export_mib", "<=", 50),
    Goal("Series loaded a second", "export", "load_rate"),
    Goal("The load's peak memory, MiB", "export", "load_mib", "<=", 100),
    Goal("POST /v1/events, a second", "million-post", "post_rate", ">=", 20_000),
    *(
        Goal(f"p99 lateness {what}, ms", f"beside-{case}", "late_ms_p99", "<=", bound)
        for case, what, bound in [
            ("hanging", "beside 5,000 sites that hang", 250),
            ("20-s", "beside 5,000 sites that take 20 s", 250),
            ("on-one-server", "on one server with 5,000 sites that hang", 250),
            ("large", "beside slow sites with large entries", 250),
            ("anchor-field", "beside a rejection of a megabyte", 1000),
            ("rules", "beside 2,000 rules on 50,000 items", 1000),
            ("snapshots", "beside edits under 100 snapshot feeds", 1000),
            ("full-history", "beside calls for full histories", 1000),
            ("filters", "beside 50,000 filter actions", 1000),
        ]
    ),
    Goal(
        "The slowest cancel beside those calls, ms", "beside-full-history", "cancel_ms", "<=", 1000
    ),
    Goal("Drained a second, 10,000 sites at 1 s", "10000-sites-1-s", "drain_rate", ">=", 8000),
    Goal("That worker's peak memory, MiB", "10000-sites-1-s", "drain_mib_rondo", "<=", 200),
    Goal("Most requests at once in a pool of 20", "pool", "pool_most", "<=", apart.POOL),
    Goal("Their mean, with three processes", "pool", "pool_mean", ">=", 0.9 * apart.POOL),
    Goal("Their mean, after one was killed", "pool", "pool_mean_after", ">=", 0.9 * apart.POOL),
]
