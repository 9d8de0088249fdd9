"""The largest allowed inputs, in seeded mixtures, take bounded work and memory.

Work is counted as the bytes that Redis reads and writes. SEED=77 tries another mixture.
"""

import os
import random
from contextlib import contextmanager

from admin.client import serve
from harness import Tenant, events
from harness.process import peak_mib

MIB = 1024 * 1024
CAP_MIB = 155
# What an event, or a call, may cost beyond the series that it names or lists.
EVENT_BYTES = 12 * MIB
# A series may have 512 KiB of feed, as much of form, and as much of values.
SERIES_BYTES = 2 * MIB
SEED = int(os.environ.get("SEED", "2027"))


def largest_values(chance):
    return chance.choice(
        [
            {"1": "x" * 500_000},
            {"1": ["ab"] * 50_000},
            {str(number): "x" * 240 for number in range(2000)},
            {"1": "x" * 40_000},
        ]
    )


def largest_settings(chance, room):
    """A feed's settings of about `room` bytes."""
    count = min(room // 40, 2000)
    rules = [{"field": "1", "operator": "ends_with", "value": f"-{n}"} for n in range(count)]
    return chance.choice(
        [
            {"run_condition": {"match": "any", "rules": rules}},
            {"overrides": {"2": "x" * room}},
            {"overrides": {"2": "{field:1}" * (room // 10)}},
            {
                "label": "{field:1}" * min(room // 10, 100),
                "omit": [f"{n:030}" for n in range(count)],
            },
        ]
    )


def entries(names, values):
    return [events.entry_submitted(name, values, time=events.now()) for name in names]


def edits(names, values):
    return [events.event(entry_updated={"entry": name, "values": values}) for name in names]


def test_the_largest_inputs_take_bounded_work_and_memory(stack, own_services):
    own_services.start("redis")
    stack.settings["redis"] = own_services.address("redis")
    # Without these, the sanitizer itself keeps 256 MiB of what has been freed and, in newer
    # compilers, megabytes of old stack frames for each thread.
    options = "quarantine_size_mb=4:detect_stack_use_after_return=0"
    process, api = serve(stack, variables={"ASAN_OPTIONS": options})
    redis = stack.redis()
    chance = random.Random(SEED)

    def moved():
        stats = redis.info("stats")
        return stats["total_net_input_bytes"] + stats["total_net_output_bytes"]

    @contextmanager
    def bounded(what, count, series=0):
        before = moved()
        yield
        work = moved() - before
        assert work < count * EVENT_BYTES + series * SERIES_BYTES, f"{what}, with SEED={SEED}"
        assert peak_mib(process.pid) < CAP_MIB, f"{what}, with SEED={SEED}"

    # With a small form, only the size of the site's entries keeps a batch small.
    shapes = [(100, 490_000, 3), (1, 200, 150), (chance.randint(2, 20), 490_000, 10)]
    for feed_count, form_bytes, entry_count in shapes:
        site = Tenant(stack, f"site{feed_count}")
        names = [str(number) for number in range(entry_count)]
        feeds = [
            events.feed_saved(
                str(number),
                snapshot=chance.random() < 0.9,
                **largest_settings(chance, form_bytes // feed_count),
            )
            for number in range(feed_count)
        ]
        with bounded("saving feeds", len(feeds)):
            site.send(*feeds)
        with bounded("submitting", entry_count):
            site.send(*entries(names, {"1": "x" * 500_000}))
        assert (
            stack.json("site", "show", site.name)[0]["counts"]["active"] == feed_count * entry_count
        )
        with bounded("small edits of large entries", entry_count):
            site.send(*edits(names, {"1": "Ada"}))
        with bounded("large edits", 3):
            site.send(*edits(names[:3], largest_values(chance)))
        with bounded("a page of series", 3):
            assert api.get(f"/v1/series?site={site.name}&limit=5000")["series"]
        with bounded("starting", 2):
            for name in ("new", "newer"):
                assert site.act("start", name, feed="0", values=largest_values(chance)) == ""
        with bounded("running", 1, entry_count + 2):
            site.act("run", feed="0", filter={})
            site.published("attempts", entry_count + 2)
        for kind in chance.sample(["apply", "pause", "skip"], 2):
            with bounded(kind, 1, entry_count):
                site.act(kind, *names, feed="0")
        with bounded("deleting", entry_count // 2):
            site.send(*(events.event(entry_deleted={"entry": name}) for name in names[::2]))
        with bounded("purging", 1, feed_count * entry_count):
            stack.cli("purge", site.name, "--yes")
