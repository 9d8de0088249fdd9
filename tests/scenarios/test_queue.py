"""`series list` against a list that the test works out itself."""

import random
import re
from datetime import timedelta

from harness import Answer, events, wait_for

SITES = ["a", "a b", "ab", "B", "é", *(f"s{n}" for n in range(7))]
STATUSES = ["active", "paused", "stopped", "completed", "canceled"]


def order(row):
    site, member = row["series"].encode().split(b"/", 1)
    return STATUSES.index(row["status"]), row["target"] or "", site, member


def populate(stack):
    """Many series on few targets, in three statuses. Returns what the list must hold."""
    chance, start = random.Random(7), events.now()
    sent, rows = [], []
    for site in SITES:
        for form in ("7", "70"):
            for feed in ("3", "30"):
                sent.append(events.feed_saved(feed, site=site, form=form, name=f"Größe {feed}"))
            for entry in [*map(str, range(40 if site == "ab" else 4)), "Z", "z", "ä"]:
                time = start - timedelta(hours=chance.randrange(3))
                sent.append(events.entry_submitted(entry, site=site, form=form, time=time))
                target = (time + timedelta(days=1)).strftime("%Y-%m-%dT%H:%M:%SZ")
                rows += [
                    {
                        "series": f"{site}/{form}/{feed}/{entry}",
                        "status": "active",
                        "target": target,
                    }
                    for feed in ("3", "30")
                ]
    stack.send(*sent)
    wait_for(lambda: stack.json("status", "--no-lag")[0]["counts"]["active"] == len(rows))
    chosen = chance.sample(rows, 120)
    for action, status, some in (
        ("pause", "paused", chosen[:70]),
        ("cancel", "canceled", chosen[70:]),
    ):
        stack.cli("series", action, *(row["series"] for row in some), "--wait", "60s")
        for row in some:
            row.update(status=status, target=None)
    return sorted(rows, key=order)


def listed(stack, *options):
    rows = stack.json("series", "list", *options)
    return [{key: row[key] for key in ("series", "status", "target")} for row in rows]


def page(stack, limit, cursor, *options):
    result = stack.cli("series", "list", "--json", "--limit", limit, *cursor, *options)
    more = re.search(r"--cursor (\S+)", result.stderr)
    return [row["series"] for row in result.json()], more and [f"--cursor={more[1]}"]


def paged(stack, limit, *options, cursor=()):
    names = []
    while cursor is not None:
        some, cursor = page(stack, limit, cursor, *options)
        assert len(some) == limit or cursor is None
        names += some
    return names


def test_the_queue_is_in_order_under_every_filter_and_page_size(stack):
    stack.run()
    rows = populate(stack)
    names = [row["series"] for row in rows]
    assert listed(stack) == rows
    assert paged(stack, 37) == names
    assert paged(stack, 29, "--site", "ab") == [name for name in names if name.startswith("ab/")]
    assert paged(stack, 41, "--feed", "3") == [name for name in names if name.split("/")[2] == "3"]

    middle = sorted({row["target"] for row in rows if row["target"]})[1]
    filters = {
        ("--status", "paused"): lambda row, _: row["status"] == "paused",
        ("--form", "7"): lambda _, name: name[1] == "7",
        ("--site", "a", "--form", "7", "--feed", "3"): lambda _, name: name[:3] == ["a", "7", "3"],
        ("--parent", "z"): lambda _, name: name[3] == "z",
        ("--label", "GRÖSSE 30 #ä"): lambda _, name: name[2:] == ["30", "ä"],
        ("--search", "s3/70"): lambda _, name: name[:2] == ["s3", "70"],
        ("--due-from", middle): lambda row, _: (row["target"] or "") >= middle,
        ("--due-before", middle): lambda row, _: (row["target"] or middle) < middle,
    }
    for options, fits in filters.items():
        expected = [row for row in rows if fits(row, row["series"].split("/"))]
        assert expected
        assert listed(stack, *options) == expected, options

    for_people = stack.cli("series", "list")
    assert len(for_people.stdout.splitlines()) == 51
    assert "--all" in for_people.stderr

    # The cursor's own series leaves the queue, and the next page still starts right after it.
    first, cursor = page(stack, 45, ())
    stack.cli("series", "pause", first[-1], "--wait", "60s")
    rest = paged(stack, 1000, cursor=cursor)
    rest.remove(first[-1])
    assert first + rest == names


def test_series_are_found_by_open_issue_and_successes(stack, receiver):
    accept = receiver.rule
    receiver.rule = lambda r: Answer(422) if r.data["parent_entry"] == "bad" else accept(r)
    stack.run()
    stack.send(events.feed_saved(), events.entry_submitted("good"), events.entry_submitted("bad"))
    stack.topic("attempts").wait(2)
    assert paged(stack, 9, "--open-issue") == ["acme/7/3/bad"]
    assert paged(stack, 9, "--max-successes", 0) == ["acme/7/3/bad"]
    assert paged(stack, 9, "--min-successes", 1) == ["acme/7/3/good"]

    # One whose pause ends by itself is in the due set, but has no target.
    stack.cli("series", "pause", "acme/7/3/good", "--until", "2040-01-01", "--wait", "60s")
    assert [row["status"] for row in listed(stack)] == ["active", "paused"]


def test_sets_too_large_to_read_whole_are_paged_without_a_repeat_or_a_gap(stack):
    count, time = 20_500, events.now()
    stack.run()
    stack.send(
        events.feed_saved(), *(events.entry_submitted(str(n), time=time) for n in range(count))
    )
    stack.series(f"acme/7/3/{count - 1}")
    names = sorted(f"acme/7/3/{n}" for n in range(count))
    assert paged(stack, 7001, "--form", 7, "--feed", 3) == names

    assert stack.json("series", "pause", "--all", "--wait", "60s")[0]["done"] == count
    assert sorted(paged(stack, 7001, "--status", "paused")) == names

    # An operator works through the list, so the set changes under the cursor.
    first, cursor = page(stack, 50, (), "--status", "paused")
    stack.cli("series", "resume", *first, "--wait", "60s")
    assert sorted(first + paged(stack, count, "--status", "paused", cursor=cursor)) == names


def test_hundreds_of_sites_are_merged_in_order(stack):
    chance, start = random.Random(11), events.now()
    sent, rows = [], []
    for site in (f"s{n}" for n in range(600)):
        sent.append(events.feed_saved(site=site))
        for entry in map(str, range(chance.choice([0, 1, 1, 2, 20]))):
            time = start - timedelta(minutes=chance.randrange(8))
            sent.append(events.entry_submitted(entry, site=site, time=time))
            rows.append((time, site, f"{site}/7/3/{entry}"))
    stack.run()
    stack.send(*sent)
    wait_for(lambda: stack.json("status", "--no-lag")[0]["counts"]["active"] == len(rows))
    assert paged(stack, 190) == [name for _, _, name in sorted(rows)]
    assert len(stack.json("feed", "list")) == len(stack.json("site", "list")) == 600
