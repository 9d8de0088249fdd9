"""The latest rejections are kept by site."""

from harness import events, wait_for

QUIET, NOISY = "acme", "big4"  # in one shard


def test_a_site_keeps_its_rejections_through_a_neighbour_s_flood_and_a_rebuild(own_services, stack):
    def rejections(*options):
        result = stack.cli("status", "--no-lag", "--json", *options, status=None)
        return result.json()[0]["rejections"] if result.status == 0 else []

    own_services.start("redis")
    stack.settings["redis"] = own_services.address("redis")
    stack.run(roles="consumer")
    stack.send(*(events.feed_saved(site=site) for site in (QUIET, NOISY)))
    stack.send(events.entry_submitted(), events.action("resume", "101"))
    [first] = wait_for(lambda: rejections("--site", QUIET))
    assert first["entry"] == "101"
    assert f"entry 101: {first['cause']} (partition" in stack.cli("status", "--no-lag").stdout

    stack.send(*(events.event(NOISY, feed_switched={"feed": "ghost"}) for _ in range(60)))
    wait_for(lambda: len(rejections("--site", NOISY)) == 50)
    assert rejections("--site", QUIET) == [first]
    assert first in rejections()

    stack.topic("rejected").wait(61)
    wait_for(lambda: not stack.json("status", "--no-lag")[0]["outbox_age_ms"])
    stack.redis().flushall()
    wait_for(lambda: rejections("--site", QUIET) == [first] and first in rejections())
