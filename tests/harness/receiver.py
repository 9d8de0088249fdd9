"""A webhook receiver that records what arrives, and answers as the test says."""

import contextlib
import json
import socket
import struct
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from standardwebhooks.webhooks import Webhook, WebhookVerificationError

from harness import keys
from harness.wait import PATIENCE_S, wait_for


@dataclass
class Request:
    arrived_ms: float
    path: str
    headers: dict[str, str]  # with names in lower case
    body: bytes
    number: int = 0  # from 1, in order of arrival

    @property
    def id(self) -> str:
        return self.headers["webhook-id"]

    @cached_property
    def data(self) -> Any:
        return json.loads(self.body)["data"]


@dataclass
class Answer:
    status: int = 200
    body: object = b""  # bytes as they are, anything else as JSON
    headers: dict[str, str] = field(default_factory=dict)
    after: threading.Event | None = None  # holds the request open until this is set
    reset: bool = False  # breaks the connection instead of answering


def accept(request: Request) -> Answer:
    return Answer(body={"entry_id": f"child-{request.number}"})


class Receiver:
    """Set `rule` to answer otherwise. A request with a wrong signature fails the test."""

    def __init__(self) -> None:
        self.secret = keys.webhook_secret()
        self.rule: Callable[[Request], Answer] = accept
        self.requests: list[Request] = []
        self.badly_signed: list[Request] = []
        self.port = 0
        self._lock = threading.Lock()
        self._server: _Server | None = None
        self.start()

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}/hook"

    def start(self) -> None:
        """Listens, on the same port after a `stop`."""
        self._server = _Server(self)
        self.port = self._server.server_address[1]

    def stop(self) -> None:
        """Refuses new connections, and drops the open ones."""
        if self._server:
            self._server.close()
        self._server = None

    close = stop

    def wait(self, count: int = 1, timeout_s: float = PATIENCE_S) -> list[Request]:
        """Returns all requests so far, once there are at least `count`."""
        __tracebackhide__ = True
        wait_for(lambda: len(self.requests) >= count, f"{count} requests", timeout_s)
        return list(self.requests)

    def requests_of(self, site: str) -> list[Request]:
        return [request for request in self.requests if request.data["site"] == site]

    def receive(self, request: Request) -> Answer:
        try:
            Webhook(self.secret).verify(request.body, request.headers)
        except WebhookVerificationError:
            self.badly_signed.append(request)
            return Answer(401)
        with self._lock:
            request.number = len(self.requests) + 1
            self.requests.append(request)
        return self.rule(request)


class Server(ThreadingHTTPServer):
    """Serves on loopback in threads of its own, and says nothing of clients that hang up."""

    request_queue_size = 1024

    def __init__(self, handler: type[BaseHTTPRequestHandler], port: int = 0) -> None:
        super().__init__(("127.0.0.1", port), handler)
        self.connections: set[socket.socket] = set()
        self.lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def process_request(self, request: Any, client_address: Any) -> None:
        with self.lock:
            self.connections.add(request)
        super().process_request(request, client_address)

    def shutdown_request(self, request: Any) -> None:
        with self.lock:
            self.connections.remove(request)
        request.close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, client_address)

    def close(self) -> None:
        self.shutdown()
        self.server_close()
        with self.lock:
            for connection in self.connections:
                with contextlib.suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)


class _Server(Server):
    def __init__(self, receiver: Receiver) -> None:
        self.receiver = receiver
        super().__init__(_Handler, receiver.port)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def do_POST(self) -> None:
        arrived_ms = time.time() * 1000
        length = int(self.headers["content-length"])
        body = self.rfile.read(length)
        if len(body) < length:
            raise ConnectionAbortedError
        headers = {name.lower(): value for name, value in self.headers.items()}
        answer = self.server.receiver.receive(Request(arrived_ms, self.path, headers, body))
        if answer.after:
            answer.after.wait()
        if answer.reset:
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            raise ConnectionResetError
        self._send(answer)

    def _send(self, answer: Answer) -> None:
        body = answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
        self.send_response_only(answer.status)
        for name, value in ({"content-length": str(len(body))} | answer.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
