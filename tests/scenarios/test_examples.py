"""The manual's producer and receiver, which share no code with Rondo."""

import json
import sqlite3
import subprocess
import sys
import urllib.request
from contextlib import closing
from urllib.error import HTTPError

import pytest
from standardwebhooks.webhooks import Webhook

from harness import events, schema
from harness.paths import ROOT
from harness.process import environment


@pytest.fixture
def example_url(stack):
    command = [sys.executable, ROOT / "examples/receiver.py", "--port", "0"]
    with subprocess.Popen(
        command, cwd=stack.folder, env=environment(stack.settings), stdout=subprocess.PIPE
    ) as server:
        yield server.stdout.readline().decode().strip()
        server.terminate()


def children(stack):
    with closing(sqlite3.connect(stack.folder / "children.db")) as database:
        return [json.loads(data) for [data] in database.execute("SELECT data FROM child")]


def test_the_producer_s_entry_reaches_the_receiver(stack, example_url):
    schemas = ROOT.glob("proto/*.proto")
    subprocess.check_call(["protoc", "-I", ROOT / "proto", "--python_out", stack.folder, *schemas])
    stack.run(webhook=example_url)
    stack.topic("events").produce([])  # waits for the topic
    variables = environment(stack.settings) | {"PYTHONPATH": stack.folder}
    subprocess.check_call([sys.executable, ROOT / "examples/producer.py"], env=variables)

    [attempt] = stack.topic("attempts").wait()
    assert (attempt.outcome, attempt.child_entry) == (schema.OUTCOME_SUCCESS, "1")
    assert [child["values"] for child in children(stack)] == [
        {"1.3": "Ada", "4": ["boiler", "roof"]}
    ]


def test_the_receiver_drops_a_repeat_and_refuses_a_wrong_signature(stack, example_url):
    def post(occurrence, signed_as):
        body, now = '{"data": {}}', events.now()
        headers = {
            "webhook-id": occurrence,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": Webhook(stack.receiver.secret).sign(signed_as, now, body),
        }
        request = urllib.request.Request(example_url, body.encode(), headers)
        with urllib.request.urlopen(request) as answer:
            return json.load(answer)["entry_id"]

    assert [post("a", "a"), post("b", "b"), post("a", "a")] == [1, 2, 1]
    with pytest.raises(HTTPError, match="401"):
        post("c", "a")
    assert len(children(stack)) == 2
