"""A deployment's ledger through psycopg, and records for it that no worker had to make."""

import time
from collections.abc import Mapping
from typing import Any

import psycopg
from psycopg.rows import dict_row

from harness import schema


def query(settings: Mapping[str, Any], sql: str) -> list[dict[str, Any]]:
    """A statement's rows; none while the ledger has no tables."""
    options = f"-c search_path={settings['prefix']} -c timezone=UTC"
    with psycopg.connect(settings["ledger"], options=options, row_factory=dict_row) as connection:
        try:
            cursor = connection.execute(sql)
        except psycopg.errors.UndefinedTable:
            return []
        return cursor.fetchall() if cursor.description else []


def count(settings: Mapping[str, Any], rows: str) -> int:
    """`rows` is what follows FROM."""
    return sum(row["count"] for row in query(settings, f"SELECT count(*) FROM {rows}"))


def attempt(series: str, target_ms: int = 0, **fields: Any) -> tuple[str, bytes]:
    """The key and value of a punctual success, except as `fields` say."""
    target_ms = target_ms or int(time.time()) * 1000
    occurrence = f"{series.rpartition('/')[2]}-{target_ms:x}"
    usual = {
        "id": occurrence,
        "occurrence": occurrence,
        "site": series.partition("/")[0],
        "outcome": schema.OUTCOME_SUCCESS,
        "trigger": schema.TRIGGER_SCHEDULE,
        "started_ms": target_ms,
        "tries": 1,
    }
    message = schema.Attempt(series=series, target_ms=target_ms, **usual | fields)
    return series, message.SerializeToString()
