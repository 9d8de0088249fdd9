"""The program under test, as a command or as a long-lived process."""

import json
import os
import re
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.paths import BINARY
from harness.wait import PATIENCE_S, wait_for

Settings = Mapping[str, object]
SANITIZER_REPORT = re.compile(r"(ERROR|WARNING): \w+Sanitizer|:\d+: runtime error: ")


def environment(settings: Settings) -> dict[str, str]:
    """Ours, with no setting but these: `lease` is RONDO_LEASE, and None leaves one out."""
    ours = {name: value for name, value in os.environ.items() if not name.startswith("RONDO_")}
    given = {
        f"RONDO_{name.upper()}": str(value) for name, value in settings.items() if value is not None
    }
    # GLib's own pools would hide memory from the sanitizers, and a critical is a bug of ours.
    checks = {
        "G_SLICE": "always-malloc",
        "G_DEBUG": "fatal-criticals",
        "UBSAN_OPTIONS": "print_stacktrace=1",
    }
    return checks | ours | given


def peak_mib(pid: int) -> float:
    """The most memory that the process has held."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


@contextmanager
def frozen(pid: int) -> Iterator[None]:
    """Meanwhile the process keeps its connections, and answers nothing."""
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


@dataclass
class Result:
    status: int
    stdout: str
    stderr: str

    def json(self) -> list[Any]:
        return [json.loads(line) for line in self.stdout.split("\n") if line]


def rondo(*arguments: object, stdin: str = "", status: int | None = 0, **settings: Any) -> Result:
    """Runs a command to its end, which must be `status` unless that is None."""
    __tracebackhide__ = True
    done = subprocess.run(
        [BINARY, *map(str, arguments)],
        input=stdin.encode(),
        capture_output=True,
        env=environment(settings),
        timeout=2 * PATIENCE_S,
    )
    result = Result(done.returncode, done.stdout.decode(), done.stderr.decode())
    assert not SANITIZER_REPORT.search(result.stderr), result.stderr
    assert status in (None, result.status), f"{arguments}: {result}"
    return result


class Process:
    """A command in the background, with both of its outputs in a log."""

    def __init__(
        self,
        arguments: Sequence[object],
        settings: Settings,
        log_path: Path,
        variables: Mapping[str, str] | None = None,
    ) -> None:
        self.settings = settings
        self.log_path = log_path
        self._ended_by_test = False
        with log_path.open("wb") as log:
            self._child = subprocess.Popen(
                [BINARY, *map(str, arguments)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=environment(settings) | dict(variables or {}),
            )
        self.pid = self._child.pid

    @property
    def log(self) -> str:
        return self.log_path.read_text(errors="replace")

    @property
    def running(self) -> bool:
        return self._child.poll() is None

    @property
    def url(self) -> str:
        """Of the admin listener."""
        return f"http://{self.settings['listen']}"

    def wait_for_log(self, pattern: str) -> re.Match[str]:
        return wait_for(lambda: re.search(pattern, self.log), f"{pattern!r} in {self.log_path}")

    def signal(self, number: int) -> None:
        self._child.send_signal(number)
        if number == signal.SIGSTOP and self.running:
            # Until the last thread has stopped, the others work on.
            os.waitid(os.P_PID, self.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)

    def wait(self) -> int:
        """Returns the exit status, which is then the test's to judge."""
        self._ended_by_test = True
        return self._child.wait(PATIENCE_S)

    def kill(self) -> None:
        self._child.kill()
        self.wait()

    def stop(self) -> None:
        """Asks for a clean stop, and insists on one."""
        wait_for(lambda: not self.running or self._handles(signal.SIGTERM), "the start")
        self.signal(signal.SIGTERM)
        self.signal(signal.SIGCONT)
        status = self.wait()
        assert status == 0, f"status {status}; see {self.log_path}"

    def close(self) -> None:
        """Fails if the process ended unasked, cannot stop cleanly, or upset a sanitizer."""
        try:
            if not self._ended_by_test:
                assert self.running, f"ended by itself; see {self.log_path}"
                self.stop()
        finally:
            self.kill()
            print(f"--- {self.log_path}\n{self.log[-8000:]}")
        assert not SANITIZER_REPORT.search(self.log), f"a sanitizer's report in {self.log_path}"

    def _handles(self, number: int) -> bool:
        status = Path(f"/proc/{self.pid}/status").read_text()
        masks = re.findall(r"Sig(?:Cgt|Blk):\s*(\w+)", status)
        return any(int(mask, 16) >> (number - 1) & 1 for mask in masks)
