"""Receives Rondo's webhook: checks the signature, and stores each child once.

pip install standardwebhooks
RONDO_WEBHOOK_SECRET=whsec_... python examples/receiver.py --port 8000 --database children.db
"""

import argparse
import json
import os
import sqlite3
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks.webhooks import Webhook, WebhookVerificationError

MAX_BODY_BYTES = 4 * 1024 * 1024
TABLE = (
    "CREATE TABLE IF NOT EXISTS child (id INTEGER PRIMARY KEY, occurrence TEXT UNIQUE, data TEXT)"
)


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, port: int, secret: str, database: str) -> None:
        super().__init__(("127.0.0.1", port), Handler)
        self.webhook = Webhook(secret)
        self.database = database

    def store(self, occurrence: str, data: object) -> int:
        """Returns the child's id. The unique column drops a repeat, even one that races."""
        with closing(sqlite3.connect(self.database, isolation_level=None)) as database:
            database.execute(TABLE)
            database.execute(
                "INSERT OR IGNORE INTO child (occurrence, data) VALUES (?, ?)",
                (occurrence, json.dumps(data)),
            )
            found = database.execute("SELECT id FROM child WHERE occurrence = ?", (occurrence,))
            return int(found.fetchone()[0])


class Handler(BaseHTTPRequestHandler):
    server: Server

    def do_POST(self) -> None:
        length = self.headers.get("content-length", "")
        if not length.isdecimal() or int(length) > MAX_BODY_BYTES:
            self.send_error(400, "Content-Length is missing or too large")
            return
        try:
            payload = self.server.webhook.verify(self.rfile.read(int(length)), dict(self.headers))
        except (WebhookVerificationError, ValueError):
            self.send_error(401, "The signature is wrong")
            return

        # A repeat gets the first answer again, since Rondo may never have heard it.
        entry_id = self.server.store(self.headers["webhook-id"], payload["data"])
        body = json.dumps({"entry_id": entry_id}).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def main() -> None:
    parser = argparse.ArgumentParser(description="Receives Rondo's webhook.")
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--database", default="children.db")
    options = parser.parse_args()
    if not (secret := os.environ.get("RONDO_WEBHOOK_SECRET")):
        parser.error("set RONDO_WEBHOOK_SECRET to the secret that Rondo signs with")
    with Server(options.port, secret, options.database) as server:
        print(f"http://127.0.0.1:{server.server_port}/", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
