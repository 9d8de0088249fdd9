from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

import pytest

from faults.redis_servers import Deployment
from harness.redis_clock import RedisClock


@pytest.fixture
def shift_redis(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> Iterator[tuple[str, Callable[[int], None]]]:
    """A Redis, and a function that sets how many hours its clock is ahead."""
    clock = RedisClock(tmp_path)
    with monkeypatch.context() as patch:
        for name, value in clock.variables.items():
            patch.setenv(name, value)
        deployment = Deployment(tmp_path)
    with closing(deployment):
        yield deployment.url, clock.set_ahead
