"""Two Redis servers must not both use one set of topics, and a replacement needs no person."""

from contextlib import closing

import pytest

from faults.redis_servers import Cluster, Deployment
from harness import events, wait_for
from harness.rebuild import being_rebuilt
from harness.stack import shard_keys


@pytest.fixture
def own_redis(tmp_path):
    with closing(Deployment(tmp_path)) as deployment:
        yield deployment.url


def test_a_second_redis_is_refused_until_the_first_is_out_of_use(own_redis, stack, receiver):
    shared_redis = stack.settings["redis"]
    stack.settings["redis"], second_redis = f"{own_redis}/0", f"{own_redis}/1"
    first = stack.run()
    stack.send(events.feed_saved(), events.entry_due_later("101"), events.entry_submitted("ran"))
    stack.series("acme/7/3/ran", successes=1)

    newcomer = stack.run(redis=second_redis)

    assert newcomer.wait() == 1
    assert f"is using the topics {stack.prefix}.* with another Redis" in newcomer.log
    assert "another Redis" in stack.cli("restore", redis=shared_redis, status=1).stderr

    first.stop()
    old_redis, stack.settings["redis"] = stack.settings["redis"], second_redis
    stack.run()
    stack.send(events.action("run", "101"))
    stack.series("acme/7/3/101", successes=1)

    # The first Redis still has its data, and knows nothing of its replacement.
    returning = stack.run(redis=old_redis)
    assert returning.wait() == 1
    assert "with another Redis" in returning.log
    assert [request.data["parent_entry"] for request in receiver.requests] == ["ran", "101"]


def test_a_replacement_that_is_only_partly_rebuilt_keeps_the_old_redis_out(own_redis, stack):
    old_redis = stack.settings["redis"] = f"{own_redis}/0"
    first = stack.run()
    stack.send(events.feed_saved(), events.entry_due_later("101"))
    stack.series()
    shard = stack.key("form/acme").rpartition(":")[0]
    # A new worker would wait for shard 0, which has the pools.
    other_meta = next(k for k in shard_keys(stack.prefix, "meta")[1:] if not k.startswith(shard))
    first.stop()

    stack.settings["redis"] = f"{own_redis}/1"
    with being_rebuilt(stack.redis(), other_meta):
        stack.spawn("run").wait_for_log("rebuilt Redis")
        stack.send(events.action("run", "101"))
        wait_for(lambda: stack.receiver.requests, "the run")
        returning = stack.spawn("run", redis=old_redis)
        assert returning.wait() == 1
    assert "with another Redis" in returning.log
    assert len(stack.receiver.requests) == 1


@pytest.fixture
def cluster(tmp_path):
    with closing(Cluster(tmp_path)) as cluster:
        for server in cluster.servers:
            server.call("CONFIG", "SET", "cluster-require-full-coverage", "no")
            server.call("CONFIG", "SET", "cluster-replica-no-failover", "yes")
        yield cluster


def test_a_cluster_node_that_is_away_holds_up_only_its_own_sites(cluster, stack, receiver):
    sites = [f"site{number}" for number in range(12)]
    stack.settings["redis"] = cluster.url
    stack.run()
    stack.send(*(events.feed_saved(site=site) for site in sites))
    stack.send(*(events.entry_submitted("before", site=site) for site in sites))
    stack.topic("attempts").wait(len(sites))
    away = cluster.owner(cluster.slot_of(0))
    others = {site for site in sites if not away.call("KEYS", f"*:form/{site}")}
    assert 0 < len(others) < len(sites)
    away.call("SAVE")
    away.kill()

    stack.send(*(events.entry_submitted("during", site=site) for site in sites))

    def served():
        return {r.data["site"] for r in receiver.requests if r.data["parent_entry"] == "during"}

    wait_for(lambda: served() == others, "the other nodes' sites")
    away.start()
    wait_for(lambda: served() == set(sites), "every site")
