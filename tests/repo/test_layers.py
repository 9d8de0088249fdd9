"""Includes point one way, and the rules of a series see no server."""

import re

import pytest

from harness.paths import ROOT

# A folder may include its own headers and those of the folders that follow its own group.
LAYERS = [
    ["cli"],
    ["admin", "consumer"],
    ["control"],
    ["scheduler/jobs", "scheduler/worker"],
    ["scheduler/apply", "scheduler/recovery"],
    ["scheduler/store"],
    ["sinks", "scheduler/redis", "scheduler/series"],
    ["scheduler/calendar", "ledger"],
    ["proto"],
    ["runtime"],
]
DEPTH = {folder: depth for depth, group in enumerate(LAYERS) for folder in group}
PURE = {"scheduler/series", "scheduler/calendar", "proto"}
SERVERS = re.compile(r"hiredis/|curl/|librdkafka/|microhttpd|runtime/(kafka|reader)")


def layer(path):
    return max((name for name in DEPTH if path.startswith(f"{name}/")), key=len, default=None)


def is_allowed(source, header):
    here, there = layer(source), layer(header)
    if ".." in header or (here in PURE and SERVERS.match(header)):
        return False
    if here == "sinks" and header.startswith("scheduler/"):
        return False
    return there in (None, here) or DEPTH[there] > DEPTH[here]


def test_includes_point_one_way():
    includes = [
        (str(path.relative_to(ROOT)), header)
        for folder in DEPTH
        for path in (ROOT / folder).rglob("*.[ch]")
        for header in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', path.read_text(), re.MULTILINE)
    ]
    assert includes
    assert [include for include in includes if not is_allowed(*include)] == []


@pytest.mark.parametrize(
    ("source", "header"),
    [
        ("runtime/log.c", "proto/codec.h"),
        ("admin/api.c", "consumer/consumer.h"),
        ("sinks/webhook.c", "scheduler/calendar/zone.h"),
        ("scheduler/series/start.c", "scheduler/redis/redis.h"),
        ("scheduler/calendar/zone.c", "hiredis/hiredis.h"),
        ("proto/codec.c", "../cli/settings.h"),
    ],
)
def test_an_include_the_wrong_way_is_noticed(source, header):
    assert not is_allowed(source, header)
