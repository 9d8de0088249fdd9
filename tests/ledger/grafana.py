"""The attempts dashboard's queries, as Grafana would send them to PostgreSQL."""

import json
import re
from datetime import UTC, datetime

from harness.paths import ROOT

DASHBOARD = json.loads((ROOT / "deploy/grafana/dashboards/attempts.json").read_text())


def panel_queries(start: datetime, end: datetime, site: str = "") -> dict[str, str]:
    """By the panel's title. A macro that is not expanded here makes PostgreSQL refuse the query."""
    first, last = (f"'{time.astimezone(UTC):%Y-%m-%dT%H:%M:%S.%fZ}'" for time in (start, end))
    queries = {}
    for panel in DASHBOARD["panels"]:
        [target] = panel["targets"]
        interval_s = max((end - start).total_seconds() // panel.get("maxDataPoints", 1), 1)
        sql = target["rawSql"].replace("${site:sqlstring}", "'" + site.replace("'", "''") + "'")
        sql = sql.replace("$__timeFrom()", first).replace("$__timeTo()", last)
        sql = sql.replace("$__interval_ms", f"{interval_s * 1000:.0f}")
        queries[panel["title"]] = re.sub(
            r"\$__timeFilter\(([^)]*)\)", rf"\1 BETWEEN {first} AND {last}", sql
        )
    return queries
