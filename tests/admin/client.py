"""A plain client of the admin and metrics listeners."""

import contextlib
import json
import socket
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPMessage, HTTPResponse
from typing import Any

from harness import Process, Stack, wait_for
from harness.wait import PATIENCE_S


@dataclass
class Reply:
    status: int
    headers: HTTPMessage
    text: str

    @classmethod
    def read(cls, response: HTTPResponse) -> "Reply":
        return cls(response.status, response.headers, response.read().decode())

    @classmethod
    def receive(cls, connection: socket.socket) -> "Reply":
        with HTTPResponse(connection) as response:
            response.begin()
            return cls.read(response)

    def json(self, status: int = 200) -> Any:
        __tracebackhide__ = True
        assert self.status == status, self.text
        return json.loads(self.text)

    def problem(self, status: int) -> str:
        """Insists on problem details with that status, and gives their words."""
        __tracebackhide__ = True
        body = self.json(status)
        assert self.headers["Content-Type"] == "application/problem+json"
        assert body["status"] == status
        return str(body["detail"])


@dataclass
class Client:
    address: str
    token: str = ""
    idempotency_key: str | None = None

    def call(self, method: str, path: str, body: object = None) -> Reply:
        """A body of bytes goes as it is, and any other as JSON."""
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        if self.idempotency_key is not None:
            headers["Idempotency-Key"] = self.idempotency_key
        with contextlib.closing(HTTPConnection(self.address, timeout=PATIENCE_S)) as connection:
            connection.request(method, path, data, headers)
            return Reply.read(connection.getresponse())

    def get(self, path: str) -> Any:
        __tracebackhide__ = True
        return self.call("GET", path).json()

    def change(self, method: str, path: str, body: object = None) -> Any:
        """Follows a call that gives a report to its end."""
        __tracebackhide__ = True
        reply = self.call(method, path, body)
        if reply.status != 202:
            return reply.json()
        receipts = {"receipts": reply.json(202)["receipts"]}
        wait_for(lambda: self.call("POST", "/v1/verdicts", receipts).status != 202)
        return self.call("POST", "/v1/verdicts", receipts).json()

    def send(self, *events: object) -> Any:
        __tracebackhide__ = True
        return self.call("POST", "/v1/events", list(events)).json()

    def series(self, name: str, **expected: object) -> Any:
        """Waits until the series exists with these members."""

        def shown() -> Any:
            body = json.loads(self.call("GET", f"/v1/series/{name}").text)
            return "series" in body and expected.items() <= body.items() and body

        return wait_for(shown, f"{name} with {expected}")

    def connect(self) -> socket.socket:
        host, port = self.address.split(":")
        return socket.create_connection((host, int(port)), PATIENCE_S)

    def status_of(self, path: str) -> int:
        """0 while nothing listens."""
        try:
            return self.call("GET", path).status
        except ConnectionError:
            return 0


def sign_in(stack: Stack, process: Process, *options: str) -> Client:
    """Makes a token, with the options of `token create`, and waits until the API takes it."""
    token = stack.cli("token", "create", *options).stdout.strip()
    client = Client(str(process.settings["listen"]), token)
    wait_for(lambda: client.status_of("/v1/me") == 200)
    return client


def serve(stack: Stack, roles: str | None = None, **settings: Any) -> tuple[Process, Client]:
    """Starts Rondo, and signs in as the operator once the store is open."""
    process = stack.run(roles=roles, **settings)
    client = sign_in(stack, process)
    wait_for(lambda: client.get("/v1/overview")["shards_rebuilding"] == 0)
    return process, client
