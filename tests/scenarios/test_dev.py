"""`rondo dev`, the newcomer's first minute."""

import json
import os
import re
import socket
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from harness import Process, rondo, wait_for


@pytest.fixture
def start_dev(tmp_path):
    started = []

    def start(*arguments, **settings):
        settings["listen"] = "127.0.0.1:0"
        started.append(Process(["dev", *arguments], settings, tmp_path / "dev.log"))
        return started[0]

    yield start
    started[0].close()


def test_the_sample_shows_every_outcome_and_touches_no_real_server(start_dev):
    with closing(socket.create_server(("127.0.0.1", 0))) as production:
        address = "{}:{}".format(*production.getsockname())
        real = {"kafka": address, "redis": f"redis://{address}", "webhook": f"http://{address}/"}
        dev = start_dev("--sample", "--json", **real)
        for outcome in "success", "failure", "skipped_condition", "skipped_missed":
            dev.wait_for_log(f'"outcome":"{outcome}"')
        dev.stop()

        production.setblocking(False)
        with pytest.raises(BlockingIOError):
            production.accept()

    lines = [json.loads(line) for line in dev.log.splitlines()]
    assert not [line for line in lines if "payload" in line], "a sample event was rejected"
    assert len({line["series"] for line in lines if line.get("cause") == "submitted"}) == 39
    assert re.search(r"attempts: [1-9]\d* succeeded, [1-9]\d* failed, [1-9]\d* skipped", dev.log)
    [addresses] = [line for line in lines if "redis" in line]
    assert not Path(addresses["redis"]).parent.exists()


def test_the_commands_that_it_prints_work(start_dev):
    dev = start_dev()
    guide = dev.wait_for_log(r"(?s)trying things out.*?\n(  export .*?)\n\n")[1]
    clean = {name: value for name, value in os.environ.items() if not name.startswith("RONDO_")}
    subprocess.run(["sh", "-ec", guide], check=True, env=clean)
    dev.wait_for_log("success +acme/1/1/900")


def test_its_redis_does_not_outlive_a_kill(start_dev, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path_factory.mktemp("t")))
    dev = start_dev()
    path = dev.wait_for_log(r"RONDO_REDIS=(\S+)")[1]

    def answers():
        with socket.socket(socket.AF_UNIX) as client:
            return client.connect_ex(path) == 0

    assert answers()
    dev.kill()
    wait_for(lambda: not answers(), "the end of Redis")


def test_seconds_fails_when_no_attempt_succeeded():
    result = rondo("dev", "--seconds", 0, listen="127.0.0.1:0", status=1)
    assert "no attempt succeeded" in result.stderr


def test_a_missing_redis_server_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "apt install redis-server" in rondo("dev", status=1).stderr
