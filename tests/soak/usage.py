"""What a process holds, and whether that stays flat."""

from dataclasses import dataclass
from pathlib import Path
from statistics import median

# What each may gain. Connections open and close with the load, and the allocator keeps its peaks.
SLACK = {"RSS, MiB": 2.0, "descriptors": 8.0, "threads": 1.0}

Sample = dict[str, float]


def sample(pid: int) -> Sample:
    folder = Path(f"/proc/{pid}")
    status = dict(line.split(":", 1) for line in (folder / "status").read_text().splitlines())
    return {
        "RSS, MiB": int(status["VmRSS"].split()[0]) / 1024,
        "descriptors": len(list((folder / "fd").iterdir())),
        "threads": int(status["Threads"]),
    }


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
        for name in SLACK
    ]
