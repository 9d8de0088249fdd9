"""Rondo on each kind of Redis deployment that docs/redis.md describes."""

import re
import threading
from contextlib import ExitStack, closing

import pytest

from faults.redis_servers import Cluster, SentinelGroup, Server
from harness import Answer, events, free_port, keys, schema, wait_for
from harness.paths import BINARY, ROOT
from harness.stack import SHARD_COUNT

SITES = [f"site{number}" for number in range(40)]


@pytest.fixture
def own_redis():
    """Ends the servers of a test. Name it before `stack`, so that they outlive Rondo."""
    with ExitStack() as cleanup:
        yield cleanup


@pytest.fixture
def start_server(own_redis, tmp_path):
    def start(*lines):
        server = Server(tmp_path, *lines)
        own_redis.callback(server.kill)
        return server

    return start


def submit(stack, sites, entries):
    """Returns the names of the new series, which are due at once."""
    feeds = [events.feed_saved(site=site) for site in sites]
    pairs = [(site, entry) for entry in entries for site in sites]
    stack.send(*feeds, *(events.entry_submitted(str(entry), site=site) for site, entry in pairs))
    return {f"{site}/7/3/{entry}" for site, entry in pairs}


def assert_each_ran_once(stack, names):
    attempts = stack.topic("attempts")
    wait_for(lambda: len({record.key() for record in attempts.records()}) >= len(names))
    recorded = {(a.series, a.id, a.occurrence, a.outcome, a.successes) for a in attempts.all()}
    sent = {(request.data["series"], request.id) for request in stack.receiver.requests}
    assert len(recorded) == len(sent) == len(names)
    assert {(name, occurrence) for name, _, occurrence, _, _ in recorded} == sent
    assert {record[3:] for record in recorded} == {(schema.OUTCOME_SUCCESS, 1)}


def assert_works(stack):
    stack.run()
    assert_each_ran_once(stack, submit(stack, ["acme"], [101]))
    stack.series(successes=1)


def refusal(stack, **settings):
    return stack.cli("series", "list", status=None, **settings).stderr


def test_a_cluster_loses_nothing_while_slots_move_in_a_burst(own_redis, stack, tmp_path):
    cluster = own_redis.enter_context(closing(Cluster(tmp_path)))
    stack.settings["redis"] = cluster.url
    moving = threading.Event()
    stack.receiver.rule = lambda _: Answer(after=moving)
    stack.run(concurrency=1)
    names = submit(stack, SITES, range(10))
    stack.receiver.wait(len(SITES))
    assert all(master.call("DBSIZE") for master in cluster.masters())

    for shard in range(0, SHARD_COUNT, 2):
        cluster.move_slot(cluster.slot_of(shard), midway=moving.set)
        cluster.settle()
    assert_each_ran_once(stack, names)


def test_a_sentinel_failover_that_lost_writes_is_made_good(own_redis, stack, tmp_path):
    group = own_redis.enter_context(closing(SentinelGroup(tmp_path)))
    stack.settings["redis"] = group.url
    stack.run()
    with group.cut_off_replica(group.masters()[0]) as replica:
        names = submit(stack, SITES[:4], [1])
        assert_each_ran_once(stack, names)
        assert not replica.call("KEYS", "*site0*")
        group.order_failover(replica)

    wait_for(lambda: replica.call("KEYS", "*site0*"))
    assert_each_ran_once(stack, names | submit(stack, SITES[:4], [2]))
    stack.series("site0/7/3/1", successes=1)


def test_a_password_may_hold_any_character_and_is_never_shown(start_server, stack):
    server = start_server()
    server.call("CONFIG", "SET", "requirepass", "p@ss/w%rd")
    assert "NOAUTH" in refusal(stack, redis=f"redis://{server.address}")
    message = refusal(stack, redis=f"redis://:hush@{server.address}")
    assert "WRONGPASS" in message
    assert "hush" not in message
    stack.settings["redis"] = f"redis://:p%40ss%2Fw%25rd@{server.address}/3"
    assert_works(stack)


def test_the_rights_in_the_manual_are_enough(start_server, stack):
    rights = re.search(r"^ACL SETUSER (.*)", (ROOT / "docs/redis.md").read_text(), re.M)[1]
    server = start_server("user " + rights.replace("~rondo:", f"~{stack.prefix}:"))
    stack.settings["redis"] = f"redis://rondo:PASSWORD@{server.address}"
    assert_works(stack)
    server.call("FLUSHALL")
    stack.series(successes=1)
    stack.cli("series", "cancel", "acme/7/3/101")
    stack.series(status="canceled")
    assert server.call("ACL", "LOG") == []


def test_a_redis_that_may_evict_is_refused(start_server, stack):
    server = start_server("maxmemory-policy allkeys-lru")
    result = stack.cli("series", "list", status=1, redis=f"redis://{server.address}")
    assert "maxmemory-policy is allkeys-lru, and must be noeviction" in result.stderr
    assert server.call("DBSIZE") == 0


def has_tls():
    return b"libhiredis_ssl" in BINARY.read_bytes()


def test_tls_verifies_the_certificate_and_its_host_name(start_server, stack, tmp_path):
    if not has_tls():
        pytest.skip("this hiredis has no TLS")
    certificate, key = keys.self_signed(tmp_path, "DNS:localhost")
    port = free_port()
    start_server(
        f"tls-port {port}",
        f"tls-cert-file {certificate}",
        f"tls-key-file {key}",
        "tls-auth-clients no",
    )
    stack.settings["redis"] = f"rediss://localhost:{port}"
    assert "self-signed certificate" in refusal(stack)
    stack.settings["redis_ca_file"] = certificate
    assert "IP address mismatch" in refusal(stack, redis=f"rediss://127.0.0.1:{port}")
    assert_works(stack)


def test_a_cluster_node_named_by_ip_may_prove_the_name_in_the_url(start_server, stack, tmp_path):
    if not has_tls():
        pytest.skip("this hiredis has no TLS")
    certificate, key = keys.self_signed(tmp_path, "DNS:localhost")
    port = free_port()
    server = start_server(
        f"tls-port {port}",
        f"tls-cert-file {certificate}",
        f"tls-key-file {key}",
        f"tls-ca-cert-file {certificate}",
        "tls-auth-clients no",
        "tls-cluster yes",
        "cluster-enabled yes",
        f"cluster-port {free_port()}",
        "cluster-announce-ip 127.0.0.1",
    )
    server.call("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
    wait_for(lambda: server.says("cluster_state:ok", "CLUSTER", "INFO"))
    stack.settings |= {"redis": f"rediss://localhost:{port}", "redis_ca_file": certificate}
    assert_works(stack)


def test_a_build_without_tls_refuses_rediss_and_says_why(start_server, stack):
    if has_tls():
        pytest.skip("this hiredis has TLS")
    assert "hiredis_ssl" in refusal(stack, redis=f"rediss://{start_server().address}")
