"""What one measurement runs on: a fresh Redis and nginx, its processes, and their meters."""

import os
import re
import secrets
import socket
import struct
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from redis import Redis

from harness import Services, free_port, keys
from harness.process import peak_mib

HERE = Path(__file__).parent
PATIENCE_S = 120
SO_TIMESTAMP = 29

# Seconds since the epoch, and the webhook-id.
Arrival = tuple[float, str]


class Failure(Exception):
    """The run did not do its work, so its figures mean nothing."""


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise Failure(f"{what}: {found} instead of {wanted}")


def cpu_s(pid: int) -> float:
    """Of all the threads of a process. The clock is that of clock_getcpuclockid(3)."""
    return time.clock_gettime(~pid << 3 | 2)


@dataclass
class Bench:
    """What all measurements share."""

    folder: Path
    kafka: Services
    scale: float
    peer_size: int
    # Closed at the end of each round.
    kept: ExitStack = field(default_factory=ExitStack)
    # For each kind of BullMQ job, the concurrency that its sweep found best.
    peer_concurrency: dict[str, int] = field(default_factory=dict)

    def scaled(self, count: int) -> int:
        return max(round(count * self.scale), 10)


class Rig(ExitStack):
    """Entering starts the servers. Leaving ends every process and removes every file."""

    # Where nginx takes the calls to `own_url`. To reach it on many addresses, this is 0.0.0.0.
    any_address = "127.0.0.1"

    def __init__(self, bench: Bench) -> None:
        super().__init__()
        self.bench = bench
        self.figures: dict[str, Any] = {}
        self.secret = keys.webhook_secret()
        self._children: dict[subprocess.Popen[bytes], tuple[str, Path]] = {}
        self._arrived = 0

    def start(self) -> None:
        self.folder = Path(self.enter_context(TemporaryDirectory(dir=self.bench.folder)))
        self._start_redis()
        self._start_nginx()

    def _start_redis(self) -> None:
        self.services = Services(self.folder)
        # A rewrite comes when the file has doubled, so it would hit runs by their size alone.
        (self.folder / "redis.conf").write_text("auto-aof-rewrite-percentage 0\n")
        self.callback(self.services.kill, "redis")
        self.services.start("redis")
        self.redis_url = self.services.address("redis")
        self.redis: Any = Redis.from_url(self.redis_url, socket_timeout=PATIENCE_S)
        self.callback(self.redis.close)

    def restart_redis(self, variables: dict[str, str]) -> None:
        self.services.stop("redis")
        with patch.dict(os.environ, variables):
            self.services.start("redis")
        self.redis.connection_pool.disconnect()

    def _start_nginx(self) -> None:
        self._stamps = self.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        self._stamps.bind(("127.0.0.1", 0))
        self._stamps.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMP, 1)
        self._stamps.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 << 20)
        self._stamps.settimeout(PATIENCE_S)
        self._ports = {name: free_port() for name in ("port", "tls_port", "any_port")}
        self._ports["stamp_port"] = self._stamps.getsockname()[1]
        template = (HERE / "nginx.conf").read_text()
        template = template.replace("@any_address@", self.any_address)
        config = self.folder / "nginx.conf"
        config.write_text(re.sub(r"@(\w+)@", lambda name: str(self._ports[name[1]]), template))
        self.certificate, _ = keys.self_signed(self.folder)
        self.spawn("nginx", ["nginx", "-p", self.folder, "-c", config])
        self.wait("nginx", (self.folder / "nginx.pid").exists)
        self._log = self.enter_context((self.folder / "arrivals.log").open("rb"))

    def url(self, receiver: str) -> str:
        """`tls`, or a location of nginx.conf."""
        if receiver == "tls":
            return f"https://127.0.0.1:{self._ports['tls_port']}/instant"
        return f"http://127.0.0.1:{self._ports['port']}/{receiver}"

    def own_url(self, site: int, answer_s: float) -> str:
        """A receiver at a loopback address of that site's own."""
        address = f"127.1.{site // 250}.{site % 250 + 1}"
        return f"http://{address}:{self._ports['any_port']}/after/{answer_s}"

    def spawn(self, name: str, command: Sequence[Any], **options: Any) -> subprocess.Popen[bytes]:
        """Processes of one name are metered together."""
        log_path = self.folder / f"{name}-{secrets.token_hex(3)}.log"
        with log_path.open("wb") as log:
            child = subprocess.Popen(command, stderr=log, start_new_session=True, **options)
        self._children[child] = name, log_path
        self.callback(self.end, child)
        return child

    def end(self, child: subprocess.Popen[bytes]) -> None:
        self._children.pop(child, None)
        with child:
            child.kill()

    def fail(self, cause: str) -> Failure:
        logs = (f"{name}: {path.read_text()[-1500:]}" for name, path in self._children.values())
        return Failure("\n".join([cause, *logs]))

    def wait(
        self, what: str, probe: Callable[[], int], goal: int = 1, step_s: float = 0.01
    ) -> None:
        """Returns once `probe` reaches `goal`, for as long as it keeps changing."""
        last, changed = -1, time.monotonic()
        while (count := probe()) < goal:
            if count != last:
                last, changed = count, time.monotonic()
            if any(child.poll() is not None for child in self._children):
                raise self.fail(f"a process ended while waiting for {what}")
            if time.monotonic() - changed > PATIENCE_S:
                raise self.fail(f"{what}: stuck at {count} of {goal}")
            time.sleep(step_s)

    def wait_for_requests(self, count: int) -> None:
        def arrived() -> int:
            self._arrived += self._log.read().count(b"\n")
            return self._arrived

        self.wait("requests", arrived, count, 0.1)

    def arrivals(self) -> list[Arrival]:
        with (self.folder / "arrivals.log").open() as log:
            return [(float(end) - float(took), name) for end, took, name in map(str.split, log)]

    def spans(self) -> list[tuple[float, float]]:
        """When each request began and ended."""
        with (self.folder / "arrivals.log").open() as log:
            lines = map(str.split, log)
            return [(round(float(end) - float(took), 3), float(end)) for end, took, _ in lines]

    def timed_arrivals(self, count: int) -> list[Arrival]:
        """Waits for requests to /timed."""
        arrivals: list[Arrival] = []
        for _ in range(count):
            try:
                line, [(_, _, stamp)], _, _ = self._stamps.recvmsg(512, 64)
            except TimeoutError:
                raise self.fail(f"timed requests: stuck at {len(arrivals)} of {count}") from None
            seconds, microseconds = struct.unpack("ll", stamp)
            arrivals.append((seconds + microseconds / 1e6, line.split()[-1].decode()))
        return arrivals

    def _pids(self) -> list[tuple[str, int]]:
        servers = [("redis", self.services.pid("redis")), ("kafka", self.bench.kafka.pid("kafka"))]
        return servers + [(name, child.pid) for child, (name, _) in self._children.items()]

    @contextmanager
    def metered(self, phase: str, count: int) -> Iterator[None]:
        """Records the CPU time for each of `count` items, and peak memory, by process name."""
        before = {pid: cpu_s(pid) for _, pid in self._pids()}
        yield
        used: Counter[str] = Counter()
        peaks: dict[str, float] = {}
        for name, pid in self._pids():
            used[name] += round((cpu_s(pid) - before.get(pid, 0)) * 1e9)
            peaks[name] = max(peaks.get(name, 0), peak_mib(pid))
        self.figures[f"{phase}_count"] = count
        for name in used:
            self.figures[f"{phase}_us_{name}"] = used[name] / 1e3 / count
            self.figures[f"{phase}_mib_{name}"] = peaks[name]

    def redis_bytes(self) -> int:
        memory = self.redis.info("memory")
        return int(memory["used_memory"] - memory["mem_clients_normal"] - memory["mem_aof_buffer"])

    def bytes_of_keys(self) -> int:
        """Empties Redis to see. With few series, its own overhead would show in its total."""
        full = self.redis_bytes()
        self.redis.execute_command("FLUSHALL", "SYNC")
        return full - self.redis_bytes()

    def record_drain(self, arrivals: list[Arrival], count: int, recorded_s: float = 0) -> None:
        """From the first request to the last, or to `recorded_s` if that is later."""
        expect("requests", len(arrivals), count)
        expect("distinct ids", len({name for _, name in arrivals}), count)
        times = sorted(moment for moment, _ in arrivals)
        self.figures["drain_rate"] = count / max(times[-1] - times[0], recorded_s - times[0], 1e-3)
        marks = sorted({(count - 1) * step // 200 for step in range(201)})
        self.figures["curve"] = [(round(times[n] - times[0], 3), n + 1) for n in marks]

    def record_lateness(self, arrivals: list[Arrival], targets_ms: dict[str, int]) -> None:
        """Leaves out the first fifth, while connections open and code warms up."""
        expect("distinct ids", len({name for _, name in arrivals}), len(arrivals))
        late_ms = [moment * 1000 - targets_ms[name] for moment, name in arrivals]
        self.figures["late_ms_least"] = min(late_ms)
        warm = sorted(late_ms[len(late_ms) // 5 :])
        for name, share in {"p50": 0.5, "p99": 0.99, "most": 1}.items():
            self.figures[f"late_ms_{name}"] = warm[round(share * (len(warm) - 1))]
