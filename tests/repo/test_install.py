"""What an installation and the Debian package hold works outside the checkout."""

import os
import re
import shutil
import subprocess

import pytest

from harness import rondo
from harness.paths import BINARY, ROOT
from harness.process import SANITIZER_REPORT, environment


def run(*command, **options):
    done = subprocess.run(command, text=True, capture_output=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def run_alone(*command):
    """An installation writes the man page into the build folder, so two must not overlap."""
    return run("flock", BINARY.parent / "install.lock", *command)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pre fix")
    run_alone("cmake", "--install", BINARY.parent, "--prefix", folder)
    return folder


def files_of(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}


def complete(prefix, line):
    script = """
        source "$1"; shift
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _rondo "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        echo "${COMPREPLY[@]}"
    """
    completion = prefix / "share/bash-completion/completions/rondo"
    words = [prefix / "bin/rondo", *line.split(" ")]
    return run("bash", "-c", script, "bash", completion, *words).stdout.split()


def settings():
    table = rondo("run", "--help").stdout.partition("\nSettings")[2].partition("\n\n")[0]
    rows = re.findall(r"^ +--([a-z-]+) .*?(?:\((\S+)\))?$", table, re.MULTILINE)
    assert len(rows) > 20
    return dict(rows)


def test_the_package_holds_the_installation_and_its_demo_succeeds(prefix, tmp_path):
    run_alone("cpack", "--config", BINARY.parent / "CPackConfig.cmake", "-B", tmp_path)
    [package] = tmp_path.glob("rondo_*.deb")
    depends = run("dpkg-deb", "--field", package, "Depends").stdout
    assert all(name in depends for name in ("librdkafka", "libhiredis", "tzdata"))

    run("dpkg-deb", "--extract", package, tmp_path)
    assert files_of(tmp_path / "usr") == files_of(prefix)
    demo = [tmp_path / "usr/bin/rondo", "dev", "--sample", "--seconds", "15"]
    done = run(*demo, cwd=tmp_path, env=environment({"listen": "127.0.0.1:0"}))
    assert not SANITIZER_REPORT.search(done.stderr)


def test_the_installed_schemas_compile(prefix):
    folder = prefix / "share/rondo/proto"
    assert files_of(folder) == {p.relative_to(ROOT / "proto") for p in ROOT.glob("proto/*.proto")}
    run("protoc", "-I", folder, "-o", os.devnull, *folder.iterdir())


def test_the_man_page_has_every_command_and_setting(prefix):
    wide = os.environ | {"MANWIDTH": "200"}
    page = run("man", "--warnings", "-l", prefix / "share/man/man1/rondo.1", env=wide)
    assert page.stderr == ""
    commands = [f"rondo {path.stem}" for path in ROOT.glob("cli/commands/*.c")]
    wanted = [*commands, "rondo tail attempts", *(f"--{name}" for name in settings())]
    assert [text for text in wanted if text not in page.stdout] == []


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("prev", ["preview"]),
        ("--json tail rej", ["rejected"]),
        ("tail att", ["attempts"]),
        ("run --worker-t", ["--worker-threads"]),
        ("run --log-format ", ["text", "json"]),
        ("preview --tz America/New_", ["America/New_York"]),
    ],
)
def test_completion_offers_what_the_help_lists(prefix, line, expected):
    assert complete(prefix, line) == expected


def test_the_sample_settings_are_all_there_with_their_defaults(tmp_path):
    sample = (ROOT / "deploy/rondo.ini").read_text()
    shown = dict(re.findall(r"^#([a-z-]+) = (.*)$", sample, re.MULTILINE))
    defaults = settings()
    assert shown.keys() == defaults.keys() - {"config", "kafka-property"}
    assert {name: shown[name] for name in shown if defaults[name]} == {
        name: default for name, default in defaults.items() if default
    }

    uncommented = tmp_path / "rondo.ini"
    uncommented.write_text(re.sub(r"^#(?=\S)", "", sample, flags=re.MULTILINE))
    rondo("preview", "--every", "1 day", "--tz", "UTC", "--config", uncommented)


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_the_unit_is_valid_and_confined(prefix, tmp_path):
    text = (prefix / "lib/systemd/system/rondo.service").read_text()
    unit = tmp_path / "rondo.service"
    unit.write_text(text.replace("ExecStart=rondo", f"ExecStart={BINARY}"))
    assert unit.name not in run("systemd-analyze", "verify", "--man=no", unit).stderr
    run("systemd-analyze", "security", "--offline=true", "--threshold=20", unit)
