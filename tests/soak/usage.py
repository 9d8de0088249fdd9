"""What a process or Redis holds, and whether that stays flat."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

# What each may gain. The allocator keeps its peaks. So does the pool of connections to the
# receiver, which any stall fills: with as many as the load's 20 sites may use at once.
SLACK = {"RSS, MiB": 2.0, "pooled sockets": 160.0, "descriptors": 4.0, "threads": 1.0}
SLACK["data, MiB"] = 2.0
ESTABLISHED = "01"

Sample = dict[str, float]


def connections_to(port: int) -> set[str]:
    """The live ones, named as in /proc/PID/fd."""
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:]]
    ending = f":{port:04X}"
    return {
        f"socket:[{row[9]}]" for row in rows if row[2].endswith(ending) and row[3] == ESTABLISHED
    }


def sample(pid: int, receiver_port: int) -> Sample:
    """Its descriptors are those outside the pool."""
    folder = Path(f"/proc/{pid}")
    opened = []
    for link in (folder / "fd").iterdir():
        with suppress(FileNotFoundError):
            opened.append(str(link.readlink()))
    pooled = len(connections_to(receiver_port).intersection(opened))
    status = dict(line.split(":", 1) for line in (folder / "status").read_text().splitlines())
    return {
        "RSS, MiB": int(status["VmRSS"].split()[0]) / 1024,
        "pooled sockets": pooled,
        "descriptors": len(opened) - pooled,
        "threads": int(status["Threads"]),
    }


def sample_redis(redis: Any) -> Sample:
    """Without the verdicts, which are kept for longer than any soak."""
    memory = redis.info("memory")
    used = memory["used_memory"] - memory["mem_clients_normal"] - memory["mem_aof_buffer"]
    verdicts = sum(redis.memory_usage(key) or 0 for key in redis.keys("*:verdict/*"))
    return {"data, MiB": (used - verdicts) / 2**20}


@dataclass
class Trend:
    """The medians of a run's four quarters, of which the first is the warm-up."""

    name: str
    quarters: list[float]
    peak: float

    @property
    def flat(self) -> bool:
        return max(self.quarters[2:]) - self.quarters[1] <= SLACK[self.name]


def trends(samples: list[Sample]) -> list[Trend]:
    count = len(samples)
    quarters = [samples[count * part // 4 : count * (part + 1) // 4] for part in range(4)]
    return [
        Trend(
            name,
            [median(one[name] for one in quarter) for quarter in quarters],
            max(one[name] for one in samples),
        )
        for name in samples[0]
    ]
