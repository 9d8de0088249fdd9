"""Judges a trial. It works out each series' slots and counts itself, and shares no code with Rondo.

A series owes its first slot, and after each attempt the first slot after that attempt's end, until
its limit, a cancel or a pause. An attempt that Redis forgot is made again under its id, so the
topic may hold several versions of one, and any of them may be the one that lasted.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from faults.records import (
    CONCURRENCY,
    PERIOD_MS,
    SITES,
    Attempt,
    Fault,
    Harm,
    Request,
    Series,
    Wish,
)

BREACHES = {
    "lost": "occurrences, series or actions that were owed and never came",
    "early": "requests that arrived before their target",
    "sent_after_cancel": "requests that a cancel, pause, move or edit should have prevented",
    "off_the_record": "children, passed slots or failures that no record shows",
    "past_limit": "series with more children than their limit, or two with one number",
    "repeated_under_another_id": "slots that were sent under more than one id",
    "repeated_without_cause": "repeats of a request that was not in flight during a fault",
    "miscounted": "counts that differ from what the receiver saved",
    "revived": "canceled or paused series that went on",
    "unplanned": "requests or targets that are no slot of any series",
}
ALLOWED = {
    "occurrences": "slots that the receiver saved",
    "prevented": "series whose first run a cancel, pause, move or edit reached in time",
    "failed": "recorded as failed: the receiver erred, or an action came while in doubt",
    "repeated_after_answer": "requests that were sent again because the receiver erred",
    "repeated_after_fault": "requests that were sent again because a fault lost their answer",
}

NOTICE_MS = 2_000  # an event that Kafka has this long before a target must count for it
RECORDING_MS = 2_000  # between a request and its outcome reaching Redis
PUBLISHING_MS = 2_000  # between an attempt and its series' state reaching Kafka
OUTBOX_MS = 10_000  # the most that Redis may know and Kafka not
IN_FLIGHT = len(SITES) * CONCURRENCY

Finding = tuple[str, str]  # its kind, and the particulars


@dataclass
class Judgement:
    counts: Counter[str] = field(default_factory=Counter)
    examples: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    @property
    def breaches(self) -> dict[str, int]:
        return {kind: self.counts[kind] for kind in BREACHES if self.counts[kind]}

    def note(self, kind: str, example: str) -> None:
        self.counts[kind] += 1
        if kind in BREACHES and len(self.examples[kind]) < 5:
            self.examples[kind].append(example)


class Faults:
    """The faults of a trial, and the repeats that each has been blamed for."""

    def __init__(self, faults: Sequence[Fault]) -> None:
        self._harmful = [fault for fault in faults if fault.harm is not Harm.NONE]
        self._blamed = Counter[Fault]()
        self.downtimes_end_ms = [fault.down_until_ms for fault in faults if fault.down_until_ms]

    def during(self, first_ms: int, last_ms: int) -> list[Fault]:
        return [f for f in self._harmful if f.started_ms <= last_ms and first_ms <= f.ended_ms]

    def explain(self, request: Request, repeat: Request) -> bool:
        """Whether a fault can have lost the answer. A lost worker loses only what was in flight."""
        arrived_ms = request.arrived_ms
        began_by_ms = min(repeat.arrived_ms, arrived_ms + RECORDING_MS + OUTBOX_MS)
        suspects = self.during(arrived_ms - RECORDING_MS, began_by_ms)
        if any(fault.harm is Harm.REWINDS for fault in suspects):
            return True
        for fault in suspects:
            if fault.started_ms <= arrived_ms + RECORDING_MS and self._blamed[fault] < IN_FLIGHT:
                self._blamed[fault] += 1
                return True
        return False


def judge(series: Mapping[str, Series], faults: Sequence[Fault], horizon_ms: int) -> Judgement:
    """Every slot up to `horizon_ms` is owed. Later ones are judged as far as they went."""
    judgement, known = Judgement(), Faults(faults)
    for name, one in series.items():
        for kind, particulars in findings(one, known, horizon_ms):
            judgement.note(kind, f"{name}: {particulars}: {one}" if particulars else name)
    return judgement


def findings(series: Series, faults: Faults, horizon_ms: int) -> Iterator[Finding]:
    slots: dict[int, list[Request]] = defaultdict(list)
    for request in series.requests:
        slots[request.target_ms].append(request)
    for target_ms, requests in slots.items():
        yield from judge_requests(series, target_ms, requests, faults)
        if target_ms <= horizon_ms:
            yield from judge_recording(series, target_ms, requests)
    if len({request.id for request in series.requests}) < len(slots):
        yield "lost", "two slots share an id, so a receiver drops one"
    for attempt in series.attempts:
        yield from judge_attempt(series, attempt, slots.get(attempt.target_ms, []), faults)
    if missing := owed(series, horizon_ms):
        yield "lost", missing
    yield from judge_limit(series)
    yield from judge_counts(series)
    yield from judge_stored(series)
    if series.wish:
        yield from judge_wish(series, series.wish, faults)


def owed(series: Series, horizon_ms: int) -> str:
    """What Rondo has yet to publish for this series, if anything."""
    wish = series.wish
    if wish and wish.kind == "delete":
        # It may overtake its entry, which then starts nothing. Redis shows what came of it.
        return ""
    if not series.started:
        return "its start"
    if wish and wish.kind != "edit" and not wish.applied_ms:
        return f"its {wish.kind}"
    if series.stopped or (wish and wish.status):
        return ""
    target_ms = (wish and wish.moved_to_ms) or series.first_target_ms
    while target_ms <= horizon_ms:
        versions = [a for a in series.attempts if a.target_ms == target_ms]
        if not versions:
            return f"the slot at {target_ms}"
        following = {a.next_target_ms for a in versions if a.next_target_ms > target_ms}
        tried = following & {attempt.target_ms for attempt in series.attempts}
        if any(attempt.status == "completed" for attempt in series.attempts) and not tried:
            break
        if not following:
            return f"a target after {target_ms}"
        target_ms = min(tried) if tried else max(following)
    return ""


def same_rhythm(first_ms: int, time_ms: int) -> bool:
    return 0 < first_ms <= time_ms and (time_ms - first_ms) % PERIOD_MS == 0


def is_slot(series: Series, time_ms: int) -> bool:
    moved_to_ms = series.wish.moved_to_ms if series.wish else 0
    return same_rhythm(series.first_target_ms, time_ms) or same_rhythm(moved_to_ms, time_ms)


def was_safe(series: Series, repeat: Request, faults: Faults) -> bool:
    """Whether its success lay safely in Kafka before the repeat, which no fault may then cause."""
    return any(
        (attempt.target_ms, attempt.outcome) == (repeat.target_ms, "success")
        and attempt.seen_ms + PUBLISHING_MS < repeat.arrived_ms
        and not any(
            fault.harm is Harm.REWINDS
            for fault in faults.during(
                attempt.seen_ms - PUBLISHING_MS, attempt.seen_ms + PUBLISHING_MS
            )
        )
        for attempt in series.attempts
    )


def judge_requests(
    series: Series, target_ms: int, requests: list[Request], faults: Faults
) -> Iterator[Finding]:
    if any(request.saved for request in requests):
        yield "occurrences", ""
    if not is_slot(series, target_ms):
        yield "unplanned", f"a request for {target_ms}"
    for request in requests:
        if request.arrived_ms < target_ms:
            yield "early", f"by {target_ms - request.arrived_ms} ms"
    if len({request.id for request in requests}) > 1:
        yield "repeated_under_another_id", f"the slot at {target_ms}"
        return
    for before, repeat in pairwise(requests):
        if was_safe(series, repeat, faults) or not (
            before.spoiled or faults.explain(before, repeat)
        ):
            yield "repeated_without_cause", f"at {repeat.arrived_ms}"
        else:
            yield "repeated_after_answer" if before.spoiled else "repeated_after_fault", ""


def judge_recording(series: Series, target_ms: int, requests: list[Request]) -> Iterator[Finding]:
    attempts = [attempt for attempt in series.attempts if attempt.occurrence == requests[0].id]
    successes = {attempt.id for attempt in attempts if attempt.outcome == "success"}
    if len(successes) > 1:
        yield "miscounted", f"the slot at {target_ms} is counted twice"
    if attempts and not successes:
        yield "failed", ""
    if not attempts and any(request.saved for request in requests):
        yield "off_the_record", f"the child for {target_ms}"


def judge_attempt(
    series: Series, attempt: Attempt, requests: list[Request], faults: Faults
) -> Iterator[Finding]:
    if attempt.outcome == "success":
        if not any(request.saved and request.id == attempt.occurrence for request in requests):
            yield "lost", f"{attempt.id} is a success that the receiver never saved"
    elif attempt.outcome != "failure":
        yield "lost", f"{attempt.id} was skipped"
    elif not any(request.spoiled for request in requests):
        # After an action, a request that a fault has left in doubt is not sent again.
        was_taken_away = series.wish and series.wish.kind != "edit"
        if not (was_taken_away and faults.during(attempt.target_ms, attempt.seen_ms)):
            yield "lost", f"{attempt.id} failed through no fault of the receiver"

    next_ms = attempt.next_target_ms
    was_moved = (
        series.wish and series.wish.moved_to_ms and not same_rhythm(attempt.target_ms, next_ms)
    )
    if attempt.status != "active" or not attempt.scheduled or was_moved:
        return
    if not is_slot(series, next_ms) or next_ms <= attempt.started_ms:
        yield "unplanned", f"the target after {attempt.id}"
    elif next_ms - PERIOD_MS > attempt.seen_ms:
        yield "lost", f"{attempt.id} passes over a slot that lay ahead"
    elif attempt.passed_slots != (next_ms - attempt.target_ms) // PERIOD_MS - 1:
        yield "off_the_record", f"the slots that passed before {attempt.id}"


def judge_limit(series: Series) -> Iterator[Finding]:
    children = {(request.id, request.number) for request in series.requests if request.saved}
    ids = {occurrence for occurrence, _ in children}
    if 0 < series.limit < len(ids):
        yield "past_limit", f"{len(ids)} children"
    elif not len(ids) == len(children) == len({number for _, number in children}):
        yield "past_limit", "its children's numbers"


def judge_counts(series: Series) -> Iterator[Finding]:
    succeeded = {a.target_ms for a in series.attempts if a.outcome == "success"}
    certain = succeeded - {a.target_ms for a in series.attempts if a.outcome != "success"}
    for attempt in series.attempts:
        least = sum(target_ms <= attempt.target_ms for target_ms in certain)
        most = sum(not attempt.scheduled or ms <= attempt.target_ms for ms in succeeded)
        if series.wish and series.wish.moved_to_ms:  # targets are then not in the order of runs
            least, most = 0, len(succeeded)
        at_limit = 0 < series.limit <= attempt.successes
        if not least <= attempt.successes <= most:
            yield "miscounted", f"{attempt.id} counts {attempt.successes}, not {most}"
            return
        if attempt.status != "canceled" and at_limit != (attempt.status == "completed"):
            yield "miscounted", f"{attempt.id} leaves it {attempt.status}"
            return
    saved = {request.target_ms for request in series.requests if request.saved}
    if series.stored and not len(certain) <= series.stored.successes <= len(saved):
        yield "miscounted", f"Redis counts {series.stored.successes}"


def judge_stored(series: Series) -> Iterator[Finding]:
    stored, wish = series.stored, series.wish
    if not stored:
        if series.started and not (wish and wish.kind == "delete"):
            yield "lost", "Redis lacks it"
        return
    if wish and wish.status:
        if (wish.applied_ms or wish.kind == "delete") and stored.status != wish.status:
            yield "revived", f"it is {stored.status}"
    elif stored.status not in ("active", "completed") and not (
        stored.status == "stopped" and 0 < series.limit <= stored.successes + stored.unsent
    ):
        yield "lost", f"it is {stored.status} unasked"
    # Each occurrence that has had an attempt is counted, or in sight. A deletion erases the latter.
    attempted = len({attempt.occurrence for attempt in series.attempts})
    if stored.successes + stored.unsent < attempted and not (wish and wish.kind == "delete"):
        yield "off_the_record", f"Redis shows {stored} for {attempted} occurrences"


def ignores(wish: Wish, request: Request) -> bool:
    if wish.kind == "edit":
        return not request.edited
    return not same_rhythm(wish.moved_to_ms, request.target_ms)


def came_too_late(wish: Wish, request: Request, faults: Faults) -> bool:
    """Whether the request came when the wish must already have been in force."""
    acknowledged_ms, arrived_ms = wish.acknowledged_ms, request.arrived_ms
    if acknowledged_ms and acknowledged_ms + NOTICE_MS <= request.target_ms:
        return True
    if any(
        0 < acknowledged_ms < end_ms and request.target_ms < end_ms < arrived_ms
        for end_ms in faults.downtimes_end_ms
    ):
        return True
    # Only a worker that a fault held up still sends what it had claimed before.
    return 0 < wish.applied_ms < arrived_ms - RECORDING_MS and not any(
        fault.started_ms <= wish.applied_ms + RECORDING_MS
        for fault in faults.during(arrived_ms - RECORDING_MS, arrived_ms)
    )


def judge_wish(series: Series, wish: Wish, faults: Faults) -> Iterator[Finding]:
    ignoring = [request for request in series.requests if ignores(wish, request)]
    if not ignoring:
        yield "prevented", ""
    for request in ignoring:
        if came_too_late(wish, request, faults):
            yield "sent_after_cancel", f"at {request.arrived_ms}"
