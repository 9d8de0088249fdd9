"""One site of a running service, so that many tests can share the service."""

import threading
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

from harness import events, schema
from harness.events import Json
from harness.receiver import Answer, Request, accept
from harness.stack import Stack, shard_keys
from harness.wait import wait_for


class Tenant:
    """Its series are on form 7. `rule` answers this site's requests alone."""

    def __init__(self, stack: Stack, name: str) -> None:
        self.stack = stack
        self.name = name
        self.rule: Callable[[Request], Answer] = accept
        self.redis = stack.redis()
        others = stack.receiver.rule
        stack.receiver.rule = lambda r: self.rule(r) if r.data["site"] == name else others(r)

    def key(self, name: str) -> str:
        """The Redis key `name`/SITE."""
        return self.stack.key(f"{name}/{self.name}")

    def start_series(self, *entries: str) -> datetime:
        """Saves the default feed, submits the entries now, and returns their first target."""
        now = events.now()
        self.send(events.feed_saved(), *(events.entry_submitted(e, time=now) for e in entries))
        return now + timedelta(days=1)

    def send(self, *sent: Json) -> None:
        """Returns once the events are applied, and the jobs that they made are done."""
        last = events.event(action={"kind": "pause", "feed": "none", "filter": {}})
        self.stack.send(*(event | {"site": self.name} for event in (*sent, last)))
        wait_for(lambda: (verdict := self.verdict(last)) and verdict.finished, "the verdict")

    def verdict(self, event: Json) -> Any:
        shards = self.redis.pipeline(transaction=False)
        for key in shard_keys(self.stack.prefix, f"verdict/{self.name}"):
            shards.hget(key, event["id"])
        return next((schema.Verdict.FromString(found) for found in shards.execute() if found), None)

    def act(self, kind: str, *entries: str, **arguments: Any) -> str:
        """Sends an action as an event, and returns its first refusal, or ""."""
        event = events.action(kind, *entries, **arguments)
        self.send(event)
        verdict = self.verdict(event)
        return str(verdict.refusal or next((e.refusal for e in verdict.effects if e.refusal), ""))

    def series(self, entry: str = "101", feed: str = "3", **expected: Any) -> Any:
        __tracebackhide__ = True
        return self.stack.series(f"{self.name}/7/{feed}/{entry}", **expected)

    def target(self, entry: str = "101", feed: str = "3") -> datetime:
        return datetime.fromisoformat(self.series(entry, feed)["target"])

    def statuses(self) -> dict[str, str]:
        """Of all its series, by FEED/ENTRY."""
        listed = self.stack.json("series", "list", "--site", self.name)
        return {one["series"].split("/", 2)[2]: one["status"] for one in listed}

    def requests(self, count: int = 0) -> list[Request]:
        """All so far, once there are at least `count`."""
        __tracebackhide__ = True
        receiver = self.stack.receiver
        wait_for(lambda: len(receiver.requests_of(self.name)) >= count, f"{count} requests")
        return receiver.requests_of(self.name)

    def published(self, topic: str, count: int = 1) -> list[Any]:
        """Its messages on a topic, once there are at least `count`."""
        __tracebackhide__ = True

        def own() -> list[Any]:
            return [one for one in self.stack.topic(topic).wait(0) if one.site == self.name]

        wait_for(lambda: len(own()) >= count, f"{count} on {topic}")
        return own()

    def hold_open(self, answer: Answer) -> threading.Event:
        """Every request waits for the returned event, and then gets this answer."""
        answer.after = threading.Event()
        self.rule = lambda _: answer
        return answer.after

    def stored(self) -> bytes:
        """Every key and value of the deployment in Redis."""
        readers: dict[object, Callable[[bytes], object]] = {
            b"hash": self.redis.hgetall,
            b"list": lambda key: self.redis.lrange(key, 0, -1),
            b"set": self.redis.smembers,
            b"zset": lambda key: self.redis.zrange(key, 0, -1),
            b"string": self.redis.get,
            b"stream": self.redis.xrange,
        }
        keys = self.redis.scan_iter(f"{self.stack.prefix}:*", count=10_000)
        return repr([(k, readers.get(self.redis.type(k), repr)(k)) for k in keys]).encode()

    def mirrored(self) -> bytes:
        """What compaction would leave of the state topic, as far as it has been read."""
        last = {record.key(): record.value() for record in self.stack.topic("state").records()}
        return repr({key: value for key, value in last.items() if value}).encode()
