"""A steady stream of parents, some of them canceled, some of their events sent twice."""

import heapq
import random
import threading
from itertools import count
from typing import Any

from faults.records import PERIOD_MS, Series, now_ms
from harness import schema
from harness.topics import producer
from harness.wait import PATIENCE_S

SITES = [f"site{number}" for number in range(32)]
LIMITS = [1, 2, 3, 0]  # each site has a form for each, named after it
CANCELED_SHARE = 0.1
TWICE_SHARE = 0.05


class Workload:
    """Hold `lock` to keep it from producing."""

    def __init__(self, kafka: str, topic: str, seed: str, per_second: int) -> None:
        self.series: dict[str, Series] = {}
        self.lock = threading.Lock()
        self.topic = topic
        self._kafka = kafka
        self._random = random.Random(seed)
        self._per_second = per_second
        self._entries = count(1)
        self._later: list[tuple[int, int, str, Any]] = []
        self.connect()

    def connect(self) -> None:
        """A new producer, as a topic that was made again needs."""
        self._producer = producer(self._kafka)

    def flush(self) -> None:
        assert self._producer.flush(PATIENCE_S) == 0, "Kafka does not take the events"

    def save_feeds(self) -> None:
        for site in SITES:
            for limit in LIMITS:
                schedule = {"every": 1, "unit": "UNIT_MINUTE", "timezone": "Europe/Paris"}
                feed = {"feed": "1", "name": "Invoice", "failure_threshold": 0}
                body = feed | {"schedule": schedule | {"max_successes": limit}}
                self._send(self._event(f"feed{limit}", site, limit, feed_saved=body))
        self.flush()

    def run(self, stop: threading.Event) -> None:
        last_ms = now_ms()
        while not stop.wait(0.1):
            with self.lock:
                # Time spent waiting for the lock is made up only in part.
                due = min(now_ms() - last_ms, 2000) * self._per_second // 1000
                last_ms = now_ms()
                for _ in range(due):
                    self._submit()
                self._send_later_events()
        self.flush()

    def _submit(self) -> None:
        choose = self._random
        entry, site = str(next(self._entries)), choose.choice(SITES)
        canceled = choose.random() < CANCELED_SHARE
        limit = 0 if canceled else choose.choice(LIMITS)
        # Some are overdue from the start, which brings their second slot within a short trial.
        due_in_s = choose.choice([choose.randint(0, 4), choose.randint(-45, -35)])
        if canceled:
            due_in_s = choose.randint(2, 20)
        first_target_ms = (now_ms() // 1000 + due_in_s) * 1000

        name = f"{site}/{limit}/1/{entry}"
        self.series[name] = Series(first_target_ms, limit)
        body = {"entry": entry, "values": [{"name": "1", "text": f"Customer {entry}"}]}
        event = self._event(entry, site, limit, entry_submitted=body)
        event.time = first_target_ms - PERIOD_MS
        self._send(event)

        if canceled or choose.random() < TWICE_SHARE:
            self._send_after(choose.randint(0, 15_000), name, event)
        if canceled:
            action = {"kind": "ACTION_KIND_CANCEL", "feed": "1", "entries": [entry]}
            endings = {"action": action, "entry_deleted": {"entry": entry}}
            ending = choose.choice(list(endings))
            cancel = self._event(f"end{entry}", site, limit, **{ending: endings[ending]})
            self._send_after(choose.randint(0, 8_000), name, cancel)

    def _send_after(self, delay_ms: int, name: str, event: Any) -> None:
        heapq.heappush(self._later, (now_ms() + delay_ms, id(event), name, event))

    def _send_later_events(self) -> None:
        while self._later and self._later[0][0] <= now_ms():
            _, _, name, event = heapq.heappop(self._later)
            self.series[name].cancel_sent |= not event.HasField("entry_submitted")
            self._send(event)

    def _event(self, event_id: str, site: str, limit: int, **body: Any) -> Any:
        return schema.Event(id=event_id, site=site, form=str(limit), **body)

    def _send(self, event: Any) -> None:
        self._producer.produce(self.topic, event.SerializeToString(), f"{event.site}/{event.form}")
