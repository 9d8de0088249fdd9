"""Limits, and clients that are slow, many or gone."""

import contextlib
import json
import select
import socket

from admin.client import Client, Reply, serve
from harness import events, free_port, wait_for
from harness.paths import ROOT
from harness.process import frozen

MIB = 1024 * 1024


def begin(client, path, body=b"", length=None):
    """Sends a POST, and leaves the answer unread."""
    connection = client.connect()
    head = f"POST {path} HTTP/1.1\r\nHost: rondo\r\nAuthorization: Bearer {client.token}\r\n"
    connection.sendall(f"{head}Content-Length: {length or len(body)}\r\n\r\n".encode() + body)
    return connection


def answered(connections):
    poller = select.poll()
    for connection in connections:
        poller.register(connection, select.POLLIN)
    ready = {descriptor for descriptor, _ in poller.poll(0)}
    return [connection for connection in connections if connection.fileno() in ready]


def test_the_console_is_served_as_written_under_a_strict_policy(operator):
    anyone = Client(operator.address)
    for file in (ROOT / "admin" / "console").glob("*"):
        assert anyone.call("GET", f"/{file.name}").text == file.read_text()
    headers = anyone.call("HEAD", "/").headers
    assert headers["Content-Type"] == "text/html; charset=utf-8"
    assert "default-src 'none'" in headers["Content-Security-Policy"]
    assert "unsafe" not in headers["Content-Security-Policy"]
    assert headers["X-Content-Type-Options"] == "nosniff"


def test_bodies_have_limits(operator):
    assert "8192 KiB" in operator.call("POST", "/v1/events", b" " * (9 * MIB)).problem(413)
    assert "1024 KiB" in operator.call("POST", "/v1/preview", b" " * (2 * MIB)).problem(413)
    with begin(operator, "/v1/events", length=1000 * MIB) as connection:
        Reply.receive(connection).problem(413)


def test_what_is_not_http_within_the_limits_is_a_problem(operator):
    for request in b"hello\r\n\r\n", b"GET / HTTP/1.1\r\nHost: " + b"x" * 20_000 + b"\r\n\r\n":
        with operator.connect() as connection:
            connection.sendall(request)
            assert "16 KiB of headers" in Reply.receive(connection).problem(400)


def test_one_connection_serves_many_calls_and_waits_to_be_told_to_continue(operator):
    with operator.connect() as connection:
        for _ in range(3):
            connection.sendall(
                f"POST /v1/verdicts HTTP/1.1\r\nauthorization: bearer {operator.token}\r\n"
                "Host: rondo\r\n"
                "Content-Length: 2\r\nExpect: 100-continue\r\n\r\n".encode()
            )
            assert connection.recv(100).startswith(b"HTTP/1.1 100")
            connection.sendall(b"{}")
            Reply.receive(connection).json()


def test_a_trickling_client_is_cut_off(operator):
    with begin(operator, "/v1/events", length=MIB) as connection:
        wait_for(lambda: answered([connection]) or not connection.send(b" "))
        Reply.receive(connection).problem(408)


def test_idle_connections_cannot_lock_others_out(operator):
    with contextlib.ExitStack() as held:
        idle = [held.enter_context(operator.connect()) for _ in range(600)]
        assert operator.get("/v1/me")["site"] == ""
        assert idle[0].recv(1) == b""


def test_unfinished_bodies_share_a_limit(operator):
    with contextlib.ExitStack() as held:
        uploads = [
            held.enter_context(begin(operator, "/v1/events", b" " * (7 * MIB), 8 * MIB))
            for _ in range(20)
        ]
        Reply.receive(wait_for(lambda: answered(uploads))[0]).problem(503)
        assert operator.get("/v1/me")["site"] == ""


def test_calls_that_wait_for_a_verdict_hold_up_no_others(stack):
    process, operator = serve(stack, "admin")  # with no consumer, no verdict ever comes
    with contextlib.ExitStack() as held:

        def overtaken_calls():
            paths = [f"/v1/series/acme/7/3/{n}/pause" for n in range(60)]
            calls = [held.enter_context(begin(operator, path)) for path in paths]
            operator.get("/v1/series")
            operator.send(events.feed_saved())
            return len(answered(calls)) < len(calls) // 2 and calls

        calls = wait_for(overtaken_calls)
        assert Reply.receive(calls[0]).json(202)["stage"] == "queued"
        for gone in calls[1:-1]:
            gone.close()
        operator.get("/v1/series")
        process.stop()
        assert Reply.receive(calls[-1]).status in (202, 503)


def test_no_event_is_accepted_while_kafka_is_away_and_reads_go_on(stack, own_services):
    own_services.start("kafka")
    stack.settings["kafka"] = own_services.address("kafka")
    monitor = Client(f"127.0.0.1:{free_port()}")
    _, operator = serve(stack, "admin", metrics_listen=monitor.address)
    wait_for(lambda: 'server="kafka"} 1' in monitor.call("GET", "/metrics").text)
    operator.send(events.feed_saved())
    body = json.dumps(events.feed_saved()).encode()
    with frozen(own_services.pid("kafka")), contextlib.ExitStack() as held:
        calls = [held.enter_context(begin(operator, "/v1/events", body)) for _ in range(140)]
        overflow = Reply.receive(calls.pop())
        assert "too many calls" in overflow.problem(503)
        assert overflow.headers["Retry-After"]
        operator.get("/v1/series")
        assert len(answered(calls)) < len(calls)
        for call in calls:
            Reply.receive(call).problem(503)
        wait_for(lambda: 'server="kafka"} 0' in monitor.call("GET", "/metrics").text)
    wait_for(lambda: operator.call("POST", "/v1/events", events.feed_saved()).status == 200)


def test_a_chosen_address_that_is_taken_is_an_error(stack):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        for setting in "listen", "metrics_listen":
            process = stack.run(**{setting: address})
            assert process.wait() == 1
            assert f"cannot listen on {address}" in process.log


def test_copies_with_the_default_address_all_work(stack, receiver):
    copies = [stack.run(listen=None) for _ in range(2)]
    wait_for(lambda: any("goes on without the API" in copy.log for copy in copies))
    stack.send(events.feed_saved(), events.entry_submitted())
    receiver.wait()
    assert all(copy.running for copy in copies)


def test_dev_prints_a_link_that_signs_in(stack):
    dev = stack.spawn("dev", listen="127.0.0.1:0")
    address, token = dev.wait_for_log(r"http://(\S+)/#token=(\S+)\n").groups()
    assert Client(address, token).get("/v1/me")["read_only"] is False
