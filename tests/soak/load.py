"""A constant number of minutely series, with a little of everything else that a platform does."""

import random
from collections import Counter
from datetime import datetime, timedelta
from typing import Any

from admin.client import Client
from harness import Answer, Request, events
from harness.events import Json
from soak.occurrences import Occurrences

SITES = 20
SERIES = 6000
TURNOVER = 5  # entries that come, and go, each second
SCHEDULE = {"every": 1, "unit": "minute", "timezone": "Europe/Paris"}
READS = [
    "overview",
    "sites",
    "feeds",
    "issues",
    "rejections",
    "activity",
    "lag",
    "series?search=Customer",
    "series/{name}",
    "series/{name}/history",
    "series/no/such/series/here",
]


def site_of(entry: int) -> str:
    return f"site{entry % SITES}"


def values() -> Json:
    return {"1": f"Customer {random.random()}", "2": ["a", "b"], "3": "x" * random.randrange(2000)}


def feed(site: int) -> Json:
    return events.feed_saved(
        site=site_of(site), schedule=SCHEDULE, overrides={"4": "{date}"}, failure_threshold=0
    )


def about(entry: int, **body: Any) -> Json:
    return events.event(site_of(entry), **body)


def action(entry: int, kind: str) -> Json:
    return about(entry, action={"kind": kind, "feed": "3", "entries": [str(entry)]})


class Load:
    def __init__(self, apis: list[Client], monitors: list[Client]) -> None:
        self.counts = Counter[str]()
        self._apis = apis
        self._monitors = monitors
        self._live = range(SERIES)
        self.occurrences = Occurrences()
        self._children: list[Json] = []  # whose events the platform has yet to send
        self._children_of_last_step: list[Json] = []

    def answer(self, request: Request) -> Answer:
        """The receiver's rule."""
        answers = {
            "children taken": Answer(body={"entry_id": request.id}),
            "children refused": Answer(422),
            "server errors": Answer(500),
            "connections reset": Answer(reset=True),
        }
        [kind] = random.choices(list(answers), weights=[97, 1, 1, 1])
        self.counts[kind] += 1
        entry = int(request.data["parent_entry"])
        self.occurrences.arrive(entry, datetime.fromisoformat(request.data["target"]))
        if kind == "children taken":
            child = {"entry": request.id, "occurrence": request.id}
            self._children.append(about(entry, entry_submitted=child))
        return answers[kind]

    def begin(self) -> None:
        self._send([feed(site) for site in range(SITES)])
        for first in self._live[::500]:
            self._send([self._submission(entry) for entry in range(first, first + 500)])

    def step(self) -> None:
        """One second's worth."""
        gone = self._live[:TURNOVER]
        self._live = range(gone.stop, gone.stop + SERIES)
        edited, paused, other = random.sample(self._live, 3)
        self.occurrences.end(*gone, edited, paused, other)
        # A step late, so that each finds its child's mark, and removes it.
        children = self._children_of_last_step
        self._children_of_last_step, self._children = self._children, []
        self._send(
            [
                *children,
                *(self._submission(entry) for entry in self._live[-TURNOVER:]),
                *(about(entry, entry_deleted={"entry": str(entry)}) for entry in gone),
                about(edited, entry_updated={"entry": str(edited), "values": values()}),
                action(paused, "pause"),
                action(paused, "resume"),
                action(other, random.choice(["run", "retry", "skip", "apply", "cancel"])),
                random.choice([feed(other), action(-1, "run")]),
            ]
        )
        name = f"{site_of(edited)}/7/3/{edited}"
        self._call("GET", "/v1/" + random.choice(READS).format(name=name))
        self._call("POST", f"/v1/series/{name}/skip")
        self._call("POST", "/v1/preview", {"schedule": SCHEDULE})
        if random.randrange(60) == 0:
            self._call("POST", "/v1/actions", {"kind": "retry", "filter": {"site": site_of(other)}})
        scrape = random.choice(self._monitors).call("GET", "/metrics")
        self.counts[f"scrapes answered {scrape.status}"] += 1

    def _submission(self, entry: int) -> Json:
        time = events.now() - timedelta(seconds=random.randrange(60))
        self.occurrences.begin(entry, time)
        return events.entry_submitted(str(entry), values(), site=site_of(entry), time=time)

    def _send(self, batch: list[Json]) -> None:
        if self._call("POST", "/v1/events", batch) == 200:
            self.counts["events"] += len(batch)

    def _call(self, method: str, path: str, body: object = None) -> int:
        status = random.choice(self._apis).call(method, path, body).status
        self.counts[f"calls answered {status}"] += 1
        return status
