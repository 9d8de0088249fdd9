"""Past one of a site's quotas, an event is rejected with the code `quota`."""

from admin.client import sign_in
from harness import events, wait_for

SETTINGS = {"max_series": 3}


def entry(name, values=None):
    return events.entry_submitted(name, values, time=events.now())


def rejections(site, count):
    found = site.published("rejected", count)
    assert [one.code for one in found] == ["quota"] * count
    return [one.cause for one in found]


def test_series_that_have_not_ended_count_and_a_site_can_have_its_own_quota(site):
    site.send(events.feed_saved(), *(entry(str(number)) for number in range(4)))
    assert site.statuses().keys() == {"3/0", "3/1", "3/2"}
    assert "at most 3 series" in rejections(site, 1)[0]
    assert "at most 3 series" in site.act("start", "9", values={"1": "Ada"})
    rejections(site, 2)

    site.send(events.action("pause", "1"), events.action("cancel", "0"), entry("3"), entry("4"))
    assert site.statuses().keys() == {"3/0", "3/1", "3/2", "3/3"}

    shown = site.stack.cli("site", "set", site.name, "--max-series", 4).stdout
    assert "4 series" in shown
    site.send(entry("4"))
    site.series("4", status="active")


def test_no_feed_answer_or_action_gets_a_schedule_below_the_shortest_interval(site):
    often = {"every": 5, "unit": "minute"}
    site.send(events.feed_saved("old", form="8", schedule=often))
    site.stack.cli("site", "set", site.name, "--min-interval", "1d")
    by_answer = {"timezone": "America/New_York", "from_fields": {"interval": "5"}}

    site.send(
        events.feed_saved("4", schedule=often),
        events.feed_saved("4", schedule={"at": "08:00,20:00"}),
        events.entry_submitted(form="8", time=events.now()),
        events.feed_saved(schedule=by_answer),
        entry("1", {"5": "Every 2 hours"}),
        entry("101", {"5": "Daily"}),
    )
    target = site.target()
    site.send(events.event(entry_updated={"entry": "101", "values": {"5": "Every 2 hours"}}))
    assert "shortest interval" in site.act("reschedule", schedule=often)

    assert all("shortest interval is 1440 minutes" in cause for cause in rejections(site, 6))
    assert site.statuses() == {"3/101": "active"}
    assert site.target() == target


def test_stored_bytes_are_counted_through_edits_and_given_back(site):
    def stored():
        return site.stack.json("site", "show", site.name)[0]["counts"]["stored_bytes"]

    def edit(name, size):
        return events.event(entry_updated={"entry": name, "values": {"1": "y" * size}})

    site.stack.cli("site", "set", site.name, "--max-stored-mib", 1)
    large = {"1": "x" * 400_000}
    site.send(events.feed_saved(), entry("1", large), entry("2", large), entry("3", large))
    assert 800_000 < int(stored()) < 801_000
    site.send(entry("4"), edit("4", 400_000), edit("1", 10), edit("4", 300_000))
    assert 700_000 < int(stored()) < 701_000
    assert all("at most 1 MiB" in cause for cause in rejections(site, 2))

    site.stack.send(events.event(site.name, form="", purge={}))
    wait_for(lambda: int(stored()) == 0, "nothing stored")
    sizes = site.stack.key("largest")
    site.stack.cli("purge", site.name, "--yes")
    assert site.redis.zscore(sizes, site.name) is None


def test_waiting_jobs_are_limited_but_leave_room_for_a_cancel(stack):
    stack.cli("site", "set", "acme", "--max-jobs", 5)
    pauses = [events.action("pause", filter={"status": "active"}) for _ in range(50)]
    cancel = events.action("cancel", filter={})
    stack.send(events.feed_saved(), entry("101"))
    process = stack.run(roles="consumer")
    stack.series(status="active")
    process.stop()
    stack.send(*pauses, cancel)
    stack.run(roles="consumer")

    stack.series(status="canceled")
    rejected = stack.topic("rejected").wait()
    assert {(one.code, "5 jobs" in one.cause) for one in rejected} == {("quota", True)}


def test_the_api_answers_429_past_a_sites_rate_of_events_and_serves_the_others(stack):
    stack.cli("site", "set", "acme", "--event-rate", 1)
    process = stack.run(roles="admin")
    acme = sign_in(stack, process, "--site", "acme")
    acme.call("PATCH", "/v1/sites/acme", {"event_rate": 1000}).problem(403)
    acme.send(*(entry(str(number)) for number in range(300)))

    refused = acme.call("POST", "/v1/events", [entry("late")])

    assert "events a second" in refused.problem(429)
    assert refused.headers["Retry-After"]
    assert sign_in(stack, process).send(events.feed_saved(site="other"))["accepted"] == 1
