"""Rondo's processes: two workers and two consumers, each of which can be replaced."""

import os
from collections.abc import Mapping
from itertools import count
from pathlib import Path
from typing import Any

from harness import Process
from harness.preload import compile_library
from harness.process import SANITIZER_REPORT

ROLES = ["worker", "worker", "consumer", "consumer"]


def shifted_clock(folder: Path, offset: str) -> dict[str, str]:
    """The environment of a process whose wall clock is off by, say, "+5m"."""
    faketime = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
    assert faketime, "libfaketime is not installed"
    waits = compile_library(Path(__file__).with_name("c11_waits.c"), folder)
    return {
        "LD_PRELOAD": f"{faketime}:{waits}",
        "FAKETIME": offset,
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
    }


class Fleet:
    def __init__(self, folder: Path, settings: Mapping[str, Any]) -> None:
        self.settings = settings
        self.folder = folder
        self._numbers = count(1)
        self._all: list[Process] = []
        self._ended: set[Process] = set()
        self.members = [self.spawn(role) for role in ROLES]

    def places(self, role: str) -> list[int]:
        return [place for place, its_role in enumerate(ROLES) if its_role == role]

    def spawn(self, role: str, variables: Mapping[str, str] | None = None) -> Process:
        log_path = self.folder / f"{role}-{next(self._numbers)}.log"
        process = Process(["run", "--roles", role], self.settings, log_path, variables)
        self._all.append(process)
        return process

    def check(self) -> None:
        for member in self.members:
            assert member.running or member in self._ended, (
                f"status {member.wait()}; see {member.log_path}"
            )

    def replace(self, place: int, variables: Mapping[str, str] | None = None) -> Process:
        """Starts the successor, and returns the old process for the caller to end."""
        self.check()
        old = self.members[place]
        self._ended.add(old)
        self.members[place] = self.spawn(ROLES[place], variables)
        return old

    def end(self, place: int) -> Process:
        """Returns the process for the caller to end. Its place stays empty until `replace`."""
        self._ended.add(self.members[place])
        return self.members[place]

    def stop(self) -> None:
        """Fails if one ended by itself, cannot stop cleanly, or ever upset a sanitizer."""
        self.check()
        for member in self.members:
            member.stop()
        for process in self._all:
            assert not SANITIZER_REPORT.search(process.log), f"see {process.log_path}"

    def close(self) -> None:
        for process in self._all:
            process.kill()
