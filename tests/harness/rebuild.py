"""Stands in for another process that is rebuilding a shard."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from redis import Redis


@contextmanager
def being_rebuilt(redis: Redis, meta: str) -> Iterator[None]:
    """Keeps a shard closed by holding its recovery's lease, as a slow rebuild would."""
    done = threading.Event()

    def renew() -> None:
        until_ms = round(time.time() * 1000) + 5000
        redis.hset(meta, mapping={"recovery_token": "another", "recovery_until_ms": until_ms})

    def keep_renewing() -> None:
        while not done.wait(0.1):
            renew()

    renew()
    with ThreadPoolExecutor() as pool:
        renewals = pool.submit(keep_renewing)
        try:
            yield
        finally:
            done.set()
        renewals.result()
