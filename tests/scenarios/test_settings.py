"""The command line and the settings, as people get them wrong."""

import json
import re
import socket
import subprocess

import pytest

from harness import events, rondo
from harness.paths import BINARY, ROOT

PREVIEW = ("preview", "--every", "1 day", "--from", "2027-01-01T09:00", "--count", "1")
IN_UTC = (*PREVIEW, "--tz", "UTC")


@pytest.fixture
def nowhere():
    """A port of our own that refuses, in case a command gets further than it should."""
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        address = "{}:{}".format(*port.getsockname())
        yield {"kafka": address, "redis": f"redis://{address}", "webhook": f"http://{address}/"}


def commands(*path):
    """Every command below `path`, with its help."""
    text = rondo(*path, "--help").stdout
    yield path, text
    listed = re.search(r"^Commands:\n((?:  .*\n)+)", text, re.M)
    for name in re.findall(r"^  (\S+)", listed[1] if listed else "", re.M):
        yield from commands(*path, name)


def test_every_command_has_help_with_an_example_of_itself():
    found = dict(commands())
    assert ("tail", "attempts") in found
    for path, text in found.items():
        assert " ".join(("rondo", *path)) in text.partition("\nExample:\n")[2], path


def test_the_manual_lists_every_setting_with_its_default():
    manual = (ROOT / "docs/settings.md").read_text()
    listed = rondo("run", "--help").stdout.partition("\nSettings")[2].partition("\nExample")[0]
    rows = re.findall(r"^  --(\S+).*?(?: \((.*)\))?$", listed, re.M)
    assert len(rows) > 20
    for flag, default in rows:
        row = re.search(rf"^\| `{flag.replace('-', '_')}` \|(.*?)\|", manual, re.M)
        assert row, flag
        assert row[1].strip(" `") == default, flag


def test_the_manuals_file_is_accepted(tmp_path):
    example = re.search(r"```ini\n(.*?)```", (ROOT / "docs/settings.md").read_text(), re.S)
    (tmp_path / "rondo.ini").write_text(example[1])
    assert rondo(*IN_UTC, "--config", tmp_path / "rondo.ini").stdout


def test_version():
    assert re.fullmatch(r"rondo \d+\.\d+\.\d+\n", rondo("--version").stdout)


def test_flags_may_come_before_the_command_and_values_may_start_with_a_dash():
    after = rondo(*PREVIEW, "--tz", "-05:00", "--json")
    assert "T14:00:00Z" in after.stdout
    assert rondo("--json", "--prefix", "x", "--tz", "-05:00", *PREVIEW).stdout == after.stdout


def test_arguments_are_utf_8_under_any_locale(monkeypatch):
    monkeypatch.setenv("LC_ALL", "C")
    assert "Europe/Zürich" in rondo(*PREVIEW, "--tz", "Europe/Zürich", status=None).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "name a command: "),
        (["prevew"], 'did you mean "preview"?'),
        (["tail", "atempts"], 'did you mean "attempts"?'),
        (["tail", "attempts", "--form-start"], 'did you mean "--from-start"?'),
        (["tail", "attempts", "now"], 'unexpected argument "now"'),
        (["tail", "attempts", "--site", "--exit"], "--site needs a value"),
        (["tail", "attempts", "--exit=no"], "--exit takes no value"),
        (["dev", "--seconds", "ten"], "--seconds takes a whole number"),
        (["run", "--roles", "consumer,wroker"], 'did you mean "worker"?'),
        (["run", "--worker-interval", "30s"], "--worker-interval: must be at least 1m"),
        (["run", "--missed-grace", "14m"], "must be at least worker_interval (15 minutes)"),
        (["run", "--lease", "30"], '--lease: "30" is not a duration'),
        (["run", "--prefix", "a{b}"], "--prefix: must be"),
        (["run", "--prefix", ""], "--prefix is empty"),
        (["run", "--listen", "8470"], "--listen: must be host:port"),
        (["run", "--sweep-at", "24:00"], "--sweep-at: must be a time"),
        (["run", "-X", "sasl.pasword=x"], 'did you mean "sasl.password"?'),
        (["run", "--config", "/nowhere.ini"], "cannot read /nowhere.ini: No such file"),
    ],
)
def test_wrong_usage_names_the_cause(nowhere, arguments, message):
    assert message in rondo(*arguments, status=2, **nowhere).stderr


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\r\n\r\nleese = 5s", 'line 3: unknown setting "leese"; did you mean "lease"?'),
        (b"history = many", "line 1: history: must be a whole number"),
        (b"[rondo]\n[kafak]", "line 2: the sections are [rondo] and [kafka], not [kafak]; did"),
        (b"lease = 5s\nLease = 6s", "line 2: lease has another value at"),
        (b"lease 5s", "line 1: expected key = value"),
        (b'prefix = "a', "line 1: the value starts with a quote"),
        (b"sasl.username = ada", "Kafka properties go under [kafka]"),
        (b"[kafka]\nsecurity.protocol = tls", 'line 2: Invalid value "tls"'),
        ("lease = 5s".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_mistake_in_the_file_is_named_with_its_line(tmp_path, content, message):
    (tmp_path / "rondo.ini").write_bytes(content)
    assert message in rondo(*IN_UTC, config=tmp_path / "rondo.ini", status=2).stderr


@pytest.mark.parametrize(
    "arguments",
    [
        ["--webhook-secrett=hunter2"],
        ["--webhook-secrett", "hunter2"],
        ["--webhook-secret", "hunter2"],
        ["--secret-key", "hunter2"],
        ["--kafka", "ada:hunter2@"],
        ["-X", "sasl.password:hunter2"],
        ["-X", "sasl.pasword=hunter2"],
    ],
)
def test_no_error_quotes_a_secret(nowhere, arguments):
    assert "hunter2" not in rondo("run", *arguments, status=2, **nowhere).stderr


def test_a_bad_variable_is_an_error_and_an_unknown_one_a_warning():
    assert "RONDO_LEASE: must be at least 1s" in rondo(*IN_UTC, lease="5ms", status=2).stderr
    foreign = {"port": "tcp://x", "redis_service_host": "x", "test_seed": 1}
    remarks = rondo(*IN_UTC, reddis="x", log_format="json", **foreign).stderr.splitlines()
    [warning] = [json.loads(line) for line in remarks if "RONDO_" in line]
    assert warning["level"] == "warning"
    assert warning["message"].endswith('did you mean "RONDO_REDIS"?')


def test_control_characters_in_an_error_are_escaped():
    assert r"\x1b[2J\n" in rondo("\x1b[2J\n", status=2).stderr


def test_a_failed_write_is_reported_and_a_closed_pipe_is_not():
    with open("/dev/full", "w") as full:
        failed = subprocess.run([BINARY, "--help"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert failed.returncode == 1
    assert "No space left" in failed.stderr

    with subprocess.Popen(["true"], stdin=subprocess.PIPE) as reader:
        reader.wait()
        quiet = subprocess.run([BINARY, "--help"], stdout=reader.stdin, stderr=subprocess.PIPE)
    assert (quiet.returncode, quiet.stderr) == (0, b"")


def test_secrets_come_from_files(stack, receiver, tmp_path):
    for name in "webhook_secret", "redis":
        (tmp_path / name).write_bytes(f"\ufeff{stack.settings.pop(name)}\r\n".encode())
        stack.settings[f"{name}_file"] = tmp_path / name
    stack.run()
    stack.send(events.feed_saved(), events.entry_submitted())
    stack.series(successes=1)
    assert not receiver.badly_signed


def test_a_secret_file_that_is_wrong_is_named(tmp_path):
    (tmp_path / "empty").write_text("\n")
    (tmp_path / "tls").write_text("tls\n")
    for settings, message in [
        ({"secret_key_file": tmp_path / "none"}, f"cannot read {tmp_path}/none"),
        ({"secret_key_file": "hunter2"}, "RONDO_SECRET_KEY_FILE: cannot read the file"),
        ({"webhook_file": tmp_path / "empty"}, "the file is empty"),
        ({"redis": "redis://a", "redis_file": tmp_path / "tls"}, "both set"),
        ({"x_security_protocol_file": tmp_path / "tls"}, 'Invalid value "tls"'),
        ({"tls_key_file": tmp_path / "tls"}, "go together"),
    ]:
        assert message in rondo(*IN_UTC, status=2, **settings).stderr
