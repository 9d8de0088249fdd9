"""The web server in front of the stand-in: HTTPS, PHP's reading of a request, and faults."""

import base64
import json
import ssl
import threading
from collections.abc import Callable
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from gravity_forms.plugin import Call, Json, Plugin, Reply, Upload
from harness import keys
from harness.receiver import Server

API = "/wp-json/gf/v2/"
# Stands between the server and the plugin. It may call the plugin, or not; None hangs up.
Fault = Callable[[Call, Callable[[], Reply]], Reply | None]


class WordPress(Server):
    def __init__(self, folder: Path) -> None:
        super().__init__(_Handler)
        self.url = f"https://127.0.0.1:{self.server_address[1]}"
        self.certificate, key = keys.self_signed(folder)
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(self.certificate, key)
        self.plugin = Plugin(self.url)
        self.calls: list[Call] = []
        self.downloads: list[tuple[str, str | None]] = []  # with the Authorization header
        self.fault: Fault = lambda _, proceed: proceed()
        self._lock = threading.Lock()

    @property
    def children(self) -> list[Json]:
        with self._lock:
            return [e for e in self.plugin.entries.values() if e["user_agent"].startswith("Rondo")]

    @property
    def submissions(self) -> list[Call]:
        return [call for call in self.calls if call.is_submission]

    def fail_first_submission(self, fault: Callable[[Callable[[], Reply]], Reply | None]) -> None:
        def once(call: Call, proceed: Callable[[], Reply]) -> Reply | None:
            first = call.is_submission and call is self.submissions[0]
            return fault(proceed) if first else proceed()

        self.fault = once

    def answer(self, call: Call) -> Reply | None:
        def proceed() -> Reply:
            with self._lock:
                return self.plugin.answer(call)

        self.calls.append(call)
        return self.fault(call, proceed)

    def finish_request(self, request: Any, client_address: Any) -> None:
        with self.tls.wrap_socket(request, server_side=True) as secured:
            super().finish_request(secured, client_address)


def _read_inputs(content_type: str, body: bytes) -> Json:
    if content_type == "application/json":
        return dict(json.loads(body))
    pairs: list[tuple[str, Any]] = []
    if content_type.startswith("multipart/form-data"):
        head = f"Content-Type: {content_type}\r\n\r\n".encode()
        for part in message_from_bytes(head + body, policy=policy.HTTP).iter_parts():
            content = part.get_payload(decode=True)
            assert isinstance(content, bytes)
            file = part.get_filename()
            name = str(part.get_param("name", header="content-disposition"))
            pairs.append((name, Upload(file, content) if file else content.decode()))
    else:
        pairs += parse_qsl(body.decode(), keep_blank_values=True)
    inputs: Json = {}
    for name, value in pairs:
        if name.endswith("[]"):
            inputs.setdefault(name[:-2], []).append(value)
        else:
            inputs[name] = value
    return inputs


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: WordPress

    def do_GET(self) -> None:
        reply = self._route()
        if reply is None:
            self.close_connection = True
            return
        status, content = reply
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response_only(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self) -> None:
        self.do_GET()

    def _route(self) -> Reply | None:
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        authorization = self.headers["Authorization"]
        if not url.path.startswith(API):
            self.server.downloads.append((url.path, authorization))
            content = self.server.plugin.uploads.get(unquote(url.path))
            return (404, b"<h1>Not Found</h1>") if content is None else (200, content)
        return self.server.answer(
            Call(
                self.command,
                url.path.removeprefix(API),
                dict(parse_qsl(url.query)),
                base64.b64decode((authorization or "").removeprefix("Basic ")).decode(),
                self.headers["User-Agent"],
                _read_inputs(self.headers.get("Content-Type", ""), body),
            )
        )
