"""One deployment of Rondo, under a prefix of its own."""

import json
import secrets
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from redis import Redis

from harness.events import Json
from harness.keys import secret_key
from harness.process import Process, Result, rondo
from harness.receiver import Receiver
from harness.services import free_port
from harness.topics import Topic, delete_topics
from harness.wait import wait_for

SHARD_COUNT = 16


def shard_keys(prefix: str, name: str) -> list[str]:
    """The Redis key of that name in each shard."""
    return [f"{prefix}:{{{shard}}}:{name}" for shard in range(SHARD_COUNT)]


class Stack:
    """`settings` reach every process and command; keyword arguments override them for one."""

    def __init__(self, folder: Path, kafka: str, redis: str) -> None:
        self.folder = folder
        self.prefix = f"test{secrets.token_hex(5)}"
        self.receiver = Receiver()
        self.processes: list[Process] = []
        self.settings: dict[str, Any] = {
            "kafka": kafka,
            "redis": redis,
            "prefix": self.prefix,
            "partitions": 2,
            "webhook": self.receiver.url,
            "webhook_secret": self.receiver.secret,
            "secret_key": secret_key(),
        }
        self._topics: dict[str, Topic] = {}
        self._cleanup = ExitStack()
        self._cleanup.callback(delete_topics, kafka, self.prefix)
        self._cleanup.callback(self._delete_keys, redis)
        self._cleanup.callback(self.receiver.stop)

    def spawn(
        self, *arguments: object, variables: dict[str, str] | None = None, **settings: Any
    ) -> Process:
        """Starts any command in the background, with `variables` added to its environment."""
        own = {"listen": f"127.0.0.1:{free_port()}"}
        log_path = self.folder / f"{self.prefix}-{len(self.processes) + 1}.log"
        process = Process(arguments, own | self.settings | settings, log_path, variables)
        self.processes.append(process)
        self._cleanup.callback(process.close)
        return process

    def run(self, *arguments: object, roles: str | None = None, **settings: Any) -> Process:
        """Starts `rondo run`, without waiting for it."""
        return self.spawn("run", *(["--roles", roles] if roles else []), *arguments, **settings)

    def cli(self, *arguments: object, **options: Any) -> Result:
        """Runs a command. The options are `stdin`, the expected `status`, and settings."""
        __tracebackhide__ = True
        return rondo(*arguments, **(self.settings | options))

    def json(self, *arguments: object, **options: Any) -> list[Any]:
        __tracebackhide__ = True
        return self.cli(*arguments, "--json", **options).json()

    def send(self, *events: Json, backdate: bool = False) -> None:
        lines = "".join(json.dumps(event) + "\n" for event in events)
        self.cli("send", *(["--backdate"] if backdate else []), stdin=lines)

    def series(self, name: str = "acme/7/3/101", **expected: Any) -> Any:
        """Returns `series show` once the series exists and has the expected members."""
        __tracebackhide__ = True
        shown: Json = {}

        def matches() -> bool:
            nonlocal shown
            result = self.cli("series", "show", name, "--json", status=None)
            shown = result.json()[0] if result.status == 0 else {"error": result.stderr}
            return result.status == 0 and all(shown.get(k) == v for k, v in expected.items())

        try:
            wait_for(matches, f"{name} with {expected}")
        except AssertionError as error:
            error.add_note(f"last shown: {shown}")
            raise
        return shown

    def topic(self, name: str) -> Topic:
        """`attempts`, `rejected` and so on."""
        if name not in self._topics:
            self._topics[name] = Topic(self.settings["kafka"], f"{self.prefix}.{name}")
            self._cleanup.callback(self._topics[name].close)
        return self._topics[name]

    def redis(self) -> Redis:
        client = Redis.from_url(self.settings["redis"])
        self._cleanup.callback(client.close)
        return client

    def key(self, name: str) -> str:
        """The Redis key of that name, once it exists in some shard."""
        redis = self.redis()
        return wait_for(lambda: next(filter(redis.exists, shard_keys(self.prefix, name)), ""), name)

    def close(self) -> None:
        self._cleanup.close()
        assert not self.receiver.badly_signed

    def _delete_keys(self, address: str) -> None:
        with Redis.from_url(address) as redis:
            if keys := list(redis.scan_iter(f"*{self.prefix}*", count=10_000)):
                redis.unlink(*keys)
