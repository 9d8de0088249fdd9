"""Redis as hosts run it: with parts of INFO left out, and with their eviction policies."""

import contextlib
import re
import socket
import threading

import pytest

from faults.redis_servers import Server
from harness import events, wait_for

HIDDEN = re.compile(rb"\n(master_replid|maxmemory_policy|server_time_usec|role):")


class Host:
    """A proxy that renames some lines of INFO, so that its reply keeps its length."""

    def __init__(self, server):
        self.server = server
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"redis://127.0.0.1:{self.listener.getsockname()[1]}"
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self.listener.accept()
                threading.Thread(target=self.serve, args=[client], daemon=True).start()

    def serve(self, client):
        address = ("127.0.0.1", self.server.port)
        with client, contextlib.suppress(OSError), socket.create_connection(address) as server:
            answers = threading.Thread(target=self.copy, args=[server, client], daemon=True)
            answers.start()
            self.copy(client, server)
            answers.join()

    @staticmethod
    def copy(source, target):
        with contextlib.suppress(OSError):
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 20):
                target.sendall(HIDDEN.sub(lambda line: line[0].upper(), data))
        with contextlib.suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)


@pytest.fixture
def server(tmp_path):
    """Name it before `stack`, so that it outlives Rondo."""
    own = Server(tmp_path, "maxmemory-policy volatile-lru")
    yield own
    own.kill()


@pytest.fixture
def host(server):
    proxy = Host(server)
    with proxy.listener:
        yield proxy
        proxy.listener.shutdown(socket.SHUT_RDWR)


def is_held(stack):
    result = stack.cli("site", "list", "--json", status=None)
    return result.status == 0 and result.json()[0]["held"]


@pytest.mark.parametrize("unseen", [False, True])
def test_a_rollback_is_noticed_without_a_replication_id(host, stack, receiver, unseen):
    stack.settings["redis"] = host.url
    service = stack.run()
    stack.send(events.feed_saved(), events.entry_submitted())
    stack.series(successes=1)
    host.server.call("SAVE")
    stack.cli("site", "hold", "acme")
    if unseen:
        service.stop()
    host.server.kill()
    host.server.start()
    if unseen:
        service = stack.run()

    service.wait_for_log("rebuilt Redis")
    stack.send(events.entry_submitted("102"))
    stack.series("acme/7/3/102", successes=0)
    assert wait_for(lambda: is_held(stack))
    assert len(receiver.requests) == 1
    assert service.log.count("rebuilt Redis") == 1


def test_services_that_join_do_not_take_the_server_for_a_second_redis(host, stack):
    stack.settings["redis"] = host.url
    stack.send(events.feed_saved())
    for entry in "123":
        stack.run()
        stack.send(events.entry_submitted(entry))
        stack.series(f"acme/7/3/{entry}", successes=1)
    assert not any("another Redis" in service.log for service in stack.processes)
    assert "does not show its eviction policy" in stack.cli("check", status=None).stdout


def test_a_policy_that_may_evict_records_makes_the_service_wait(server, stack, receiver):
    stack.settings["redis"] = f"redis://{server.address}"
    service = stack.run()
    stack.send(events.feed_saved(), events.entry_submitted())
    receiver.wait()
    server.call("CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
    service.wait_for_log("keeper.*maxmemory-policy is allkeys-lru")
    server.call("CONFIG", "SET", "maxmemory-policy", "noeviction")
    stack.send(events.entry_submitted("102"))
    stack.series("acme/7/3/102", successes=1)


def test_a_sentinel_given_as_the_server_is_named(stack, tmp_path):
    sentinel = Server(tmp_path, program="redis-sentinel")
    try:
        result = stack.cli("series", "list", status=1, redis=f"redis://{sentinel.address}")
    finally:
        sentinel.kill()
    assert "is a Sentinel: use redis+sentinel://" in result.stderr
