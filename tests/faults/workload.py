"""A steady stream of parents, and of what then becomes of some of them.

Each event goes through one of two producers, whose partitioners disagree. So under a backlog an
entry overtakes its feed, and a cancel or an edit its entry.
"""

import heapq
import random
import threading
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import partial
from itertools import count
from typing import Any

from faults.receiver import DOUBTED, EDITED, REFUSED
from faults.records import PERIOD_MS, SITES, Series, Wish, now_ms
from harness import schema
from harness.topics import producer
from harness.wait import PATIENCE_S

LIMITS = [1, 2, 3, 0]  # each site has a form for each, named after it
WISHES = ["cancel", "delete", "pause", "move", "edit"]
WISH_SHARE = 0.15
TWICE_SHARE = 0.05
TROUBLE_SHARE = 0.01  # of entries whose children the receiver refuses, or leaves in doubt
NEW_SITE_SHARE = 0.002  # of entries that are a new site's first
NEW_SITE_ENTRIES = 5


class Workload:
    """Hold `lock` to keep it from producing."""

    def __init__(self, kafka: str, topic: str, seed: str, per_second: int) -> None:
        self.series: dict[str, Series] = {}
        self.lock = threading.Lock()
        self.topic = topic
        self._kafka = kafka
        self._random = random.Random(seed)
        self._per_second = per_second
        self._numbers = count(1)
        self._later: list[tuple[int, int, Callable[[], None]]] = []
        self._to_retry: list[str] = []
        self.connect()

    def connect(self) -> None:
        """New producers, as a topic that was made again needs."""
        self._producers = [producer(self._kafka), producer(self._kafka, "consistent_random")]

    def flush(self) -> None:
        for one in self._producers:
            assert one.flush(PATIENCE_S) == 0, "Kafka does not take the events"

    def save_feeds(self) -> None:
        for site in SITES:
            for limit in LIMITS:
                self._save_feed(site, limit)
        self.flush()

    def retry(self, name: str) -> None:
        """Has a series' unsent runs retried. Any thread may call it."""
        self._to_retry.append(name)

    def run(self, stop: threading.Event) -> None:
        last_ms = now_ms()
        while not stop.wait(0.1):
            with self.lock:
                # Time spent waiting for the lock is made up only in part.
                due = min(now_ms() - last_ms, 2000) * self._per_second // 1000
                last_ms = now_ms()
                for _ in range(due):
                    self._add_series()
                while self._later and self._later[0][0] <= now_ms():
                    heapq.heappop(self._later)[2]()
                while self._to_retry:
                    self._retry_now(self._to_retry.pop())
                for one in self._producers:
                    one.poll(0)
        self.flush()

    def _retry_now(self, name: str) -> None:
        # A retry would ask for the very run that the pause or move is meant to prevent.
        wish = self.series[name].wish
        if not (wish and wish.kind in ("pause", "move")):
            self._act(name, "RETRY", unsent=True)

    def _save_feed(self, site: str, limit: int) -> None:
        schedule = {"every": 1, "unit": "UNIT_MINUTE", "timezone": "Europe/Paris"}
        feed = {
            "feed": "1",
            "name": "Invoice",
            "failure_threshold": 0,
            "overrides": [{"name": "number", "text": "{number}"}],
            "schedule": schedule | {"max_successes": limit},
        }
        self._send(self._event(site, limit, now_ms() - 10 * PERIOD_MS, feed_saved=feed))

    def _add_series(self) -> None:
        choose = self._random
        site, roll = choose.choice(SITES), choose.random()
        if roll < NEW_SITE_SHARE:
            self._add_site()
        elif roll < WISH_SHARE:
            name = self._submit(site, 0, choose.randint(2, 20))
            delay_ms = choose.choice([0, choose.randint(0, 8_000)])
            self._after(delay_ms, partial(self._wish, name, choose.choice(WISHES)))
        elif roll < WISH_SHARE + TROUBLE_SHARE:
            self._submit(site, choose.randint(1, 2), -45, choose.choice([REFUSED, DOUBTED]))
        else:
            # Some are overdue from the start, which brings their second slot within a short trial.
            due_in_s = choose.choice([choose.randint(0, 4), choose.randint(-45, -35)])
            self._submit(site, choose.choice(LIMITS), due_in_s)

    def _add_site(self) -> None:
        """Its feed and entries come together, and a second later a cancel of the whole site."""
        site = f"new{next(self._numbers)}"
        self._save_feed(site, 0)
        names = [self._submit(site, 0, self._random.randint(2, 8)) for _ in range(NEW_SITE_ENTRIES)]
        self._after(1000, partial(self._cancel_site, site, names))

    def _submit(self, site: str, limit: int, due_in_s: int, text: str = "Customer") -> str:
        entry = str(next(self._numbers))
        name = f"{site}/{limit}/1/{entry}"
        first_target_ms = (now_ms() // 1000 + due_in_s) * 1000
        self.series[name] = Series(first_target_ms, limit)
        body = {"entry": entry, "values": [{"name": "1", "text": text}]}
        event = self._event(site, limit, first_target_ms - PERIOD_MS, entry_submitted=body)
        self._send(event)
        if self._random.random() < (TWICE_SHARE if limit else 4 * TWICE_SHARE):
            self._after(self._random.randint(0, 15_000), partial(self._send, event))
        return name

    def _wish(self, name: str, kind: str) -> None:
        site, form, _, entry = name.split("/")
        wish = self.series[name].wish = Wish(kind)
        if kind == "delete":
            self._send(self._event(site, form, entry_deleted={"entry": entry}), [wish])
        elif kind == "edit":
            body = {"entry": entry, "values": [{"name": "1", "text": EDITED}]}
            self._send(self._event(site, form, entry_updated=body), [wish])
        elif kind == "move":
            # It is off the first rhythm, so that the judge can tell the two apart.
            first_ms = self.series[name].first_target_ms
            wish.moved_to_ms = first_ms + self._random.randint(10, 25) * 1000
            while wish.moved_to_ms < now_ms() + 5000:
                wish.moved_to_ms += PERIOD_MS
            when = datetime.fromtimestamp(wish.moved_to_ms // 1000, UTC).isoformat()
            self._act(name, "MOVE", [wish], when=when)
        else:
            self._act(name, kind.upper(), [wish])

    def _cancel_site(self, site: str, names: list[str]) -> None:
        wishes = [Wish("cancel") for _ in names]
        for name, wish in zip(names, wishes, strict=True):
            self.series[name].wish = wish
        self._send(
            self._event(site, "", action={"kind": "ACTION_KIND_CANCEL", "filter": {}}), wishes
        )

    def _act(self, name: str, kind: str, wishes: Sequence[Wish] = (), **arguments: Any) -> None:
        site, form, feed, entry = name.split("/")
        action = {"kind": f"ACTION_KIND_{kind}", "feed": feed, "entries": [entry]} | arguments
        self._send(self._event(site, form, action=action), wishes)

    def _after(self, delay_ms: int, do: Callable[[], None]) -> None:
        heapq.heappush(self._later, (now_ms() + delay_ms, next(self._numbers), do))

    def _event(self, site: str, form: object, time_ms: int = 0, **body: Any) -> Any:
        event_id = f"e{next(self._numbers)}"
        return schema.Event(id=event_id, site=site, form=str(form), time=time_ms, **body)

    def _send(self, event: Any, wishes: Sequence[Wish] = ()) -> None:
        def acknowledged(error: object, _: object) -> None:
            assert not error, error
            for wish in wishes:
                wish.acknowledged_ms = now_ms()

        self._random.choice(self._producers).produce(
            self.topic,
            event.SerializeToString(),
            f"{event.site}/{event.form}",
            on_delivery=acknowledged if wishes else None,
        )
