"""Real Kafka, Redis and PostgreSQL, through scripts/services."""

import contextlib
import itertools
import random
import socket
import subprocess
from pathlib import Path
from typing import Literal

from harness.paths import ROOT

Server = Literal["kafka", "redis", "postgres"]

# A port may lie unbound for seconds, as during a restart, and nobody else must get it meanwhile. So
# these are above the ones that the kernel hands out, and none is offered again before all others.
_PORTS = range(61_000, 65_536)
_candidates = itertools.cycle(random.SystemRandom().sample(_PORTS, len(_PORTS)))


def free_port() -> int:
    for port in itertools.islice(_candidates, len(_PORTS)):
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise OSError("no port is free")


class Services:
    """Each method acts on the named servers, or on Kafka and Redis. Ports and data last."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir(exist_ok=True)

    def start(self, *only: Server) -> None:
        self._script("start", only)

    def stop(self, *only: Server) -> None:
        self._script("stop", only)

    def kill(self, *only: Server) -> None:
        self._script("kill", only)

    def pid(self, server: Server) -> int:
        return int((self.folder / server / "pid").read_text())

    def address(self, server: Server) -> str:
        lines = (self.folder / "env").read_text().splitlines()
        return dict(line.split("=", 1) for line in lines)[
            "RONDO_LEDGER" if server == "postgres" else f"RONDO_{server.upper()}"
        ]

    def _script(self, verb: str, only: tuple[Server, ...]) -> None:
        subprocess.run([ROOT / "scripts" / "services", verb, self.folder, *only], check=True)
