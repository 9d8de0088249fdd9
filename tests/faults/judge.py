"""Judges a trial. It works out each series' slots and counts itself, and shares no code with Rondo.

A series owes its first slot, and after each attempt the first slot after that attempt's end, until
its limit or a cancel. An attempt that Redis forgot is made again under its id, so the topic may
hold several versions of one, and any of them may be the one that lasted.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from faults.records import PERIOD_MS, Attempt, Fault, Harm, Request, Series

BREACHES = {
    "lost": "occurrences, series or cancels that were owed and never came",
    "early": "requests that arrived before their target",
    "repeated_under_another_id": "slots that were sent under more than one id",
    "repeated_without_cause": "repeats under the same id that no fault explains",
    "miscounted": "counts that differ from what the receiver saved",
    "revived": "canceled series that went on",
    "unplanned": "requests or targets that are no slot of any series",
}
ALLOWED = {
    "occurrences": "slots that the receiver saved",
    "failed": "recorded as failed: the receiver erred, or a cancel came while in doubt",
    "repeated_under_same_id": "requests that a fault made Rondo send again",
    "overtaken": "saved, then forgotten in a fault, and by then canceled or past",
}

TRIES = 3
AFTERMATH_MS = 30_000  # how far from a fault a request may still be touched by it
PUBLISHING_MS = 2_000  # between an attempt and its series' state reaching Kafka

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


def judge(series: Mapping[str, Series], faults: Sequence[Fault], horizon_ms: int) -> Judgement:
    """Every slot up to `horizon_ms` is owed. Later ones are judged as far as they went."""
    judgement = Judgement()
    for name, one in series.items():
        for kind, particulars in findings(one, faults, horizon_ms):
            judgement.note(kind, f"{name}: {particulars}: {one}" if particulars else name)
    return judgement


def findings(series: Series, faults: Sequence[Fault], horizon_ms: int) -> Iterator[Finding]:
    slots: dict[int, list[Request]] = defaultdict(list)
    for request in series.requests:
        slots[request.target_ms].append(request)
    for target_ms, requests in slots.items():
        yield from judge_requests(series, target_ms, requests, faults)
        if target_ms <= horizon_ms:
            yield from judge_recording(series, target_ms, requests, faults)
    if len({request.id for request in series.requests}) < len(slots):
        yield "lost", "two slots share an id, so a receiver drops one"
    for attempt in series.attempts:
        yield from judge_attempt(series, attempt, slots.get(attempt.target_ms, []))
    if missing := owed(series, horizon_ms):
        yield "lost", missing
    yield from judge_counts(series, faults)
    yield from judge_cancel(series)


def owed(series: Series, horizon_ms: int) -> str:
    """What Rondo has yet to publish for this series, if anything."""
    if not series.started:
        return "its start"
    if series.cancel_sent:
        return "" if series.canceled_ms else "its cancel"
    target_ms = series.first_target_ms
    while target_ms <= horizon_ms:
        versions = [a for a in series.attempts if a.target_ms == target_ms]
        if not versions:
            return f"the slot at {target_ms}"
        if any(attempt.status == "completed" for attempt in versions):
            break
        following = {a.next_target_ms for a in versions if a.next_target_ms > target_ms}
        if not following:
            return f"a target after {target_ms}"
        tried = following & {attempt.target_ms for attempt in series.attempts}
        target_ms = min(tried) if tried else max(following)
    return ""


def is_slot(series: Series, time_ms: int) -> bool:
    return time_ms >= series.first_target_ms and (time_ms - series.first_target_ms) % PERIOD_MS == 0


def touched(request: Request, faults: Sequence[Fault], by_ms: float = float("inf")) -> bool:
    """Whether a fault that began by then may have kept its answer from being recorded."""
    return request.spoiled or any(
        fault.harm is not Harm.NONE
        and fault.started_ms <= min(by_ms, request.arrived_ms + AFTERMATH_MS)
        and request.arrived_ms <= fault.ended_ms + AFTERMATH_MS
        for fault in faults
    )


def was_safe(series: Series, repeat: Request, faults: Sequence[Fault]) -> bool:
    """Whether its success lay safely in Kafka before the repeat, which no fault may then cause."""
    return any(
        (attempt.target_ms, attempt.outcome) == (repeat.target_ms, "success")
        and attempt.seen_ms + PUBLISHING_MS < repeat.arrived_ms
        and not any(
            fault.harm is Harm.REWINDS
            and fault.started_ms - PUBLISHING_MS
            <= attempt.seen_ms
            <= fault.ended_ms + PUBLISHING_MS
            for fault in faults
        )
        for attempt in series.attempts
    )


def judge_requests(
    series: Series, target_ms: int, requests: list[Request], faults: Sequence[Fault]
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
        if was_safe(series, repeat, faults) or not touched(before, faults, repeat.arrived_ms):
            yield "repeated_without_cause", f"at {repeat.arrived_ms}"
        else:
            yield "repeated_under_same_id", ""


def judge_recording(
    series: Series, target_ms: int, requests: list[Request], faults: Sequence[Fault]
) -> Iterator[Finding]:
    attempts = [attempt for attempt in series.attempts if attempt.target_ms == target_ms]
    successes = {attempt.id for attempt in attempts if attempt.outcome == "success"}
    if len(successes) > 1:
        yield "miscounted", f"the slot at {target_ms} is counted twice"
    if attempts and not successes:
        yield "failed", ""
    if attempts or not any(request.saved for request in requests):
        return
    last = requests[-1]
    went_back = any(
        other.target_ms < target_ms and other.arrived_ms > last.arrived_ms
        for other in series.requests
    )
    if (went_back or series.canceled_ms) and touched(last, faults):
        yield "overtaken", ""
    else:
        yield "miscounted", f"the child for {target_ms} is on no record"


def judge_attempt(series: Series, attempt: Attempt, requests: list[Request]) -> Iterator[Finding]:
    if attempt.outcome == "success":
        if not any(request.saved and request.id == attempt.occurrence for request in requests):
            yield "lost", f"{attempt.id} is a success that the receiver never saved"
    elif attempt.outcome != "failure":
        yield "lost", f"{attempt.id} was skipped"
    elif attempt.status == "canceled" and series.cancel_sent:
        pass  # a request whose answer was lost is not sent again after a cancel
    elif len(requests) < TRIES and not any(request.spoiled for request in requests):
        yield "lost", f"{attempt.id} failed through no fault of the receiver"

    if attempt.status != "active" or not attempt.scheduled:
        return
    if not is_slot(series, attempt.next_target_ms) or attempt.next_target_ms <= attempt.started_ms:
        yield "unplanned", f"the target after {attempt.id}"
    elif attempt.next_target_ms - PERIOD_MS > attempt.seen_ms:
        yield "lost", f"{attempt.id} passes over a slot that lay ahead"


def resurfaced(series: Series, attempt: Attempt, faults: Sequence[Fault]) -> bool:
    """Whether it reached the topic only after the cancel that overtook it, from an old snapshot."""
    return 0 < series.canceled_ms < attempt.seen_ms and any(
        fault.harm is Harm.REWINDS
        and series.canceled_ms
        < fault.started_ms
        <= attempt.seen_ms
        <= fault.ended_ms + AFTERMATH_MS
        for fault in faults
    )


def judge_counts(series: Series, faults: Sequence[Fault]) -> Iterator[Finding]:
    succeeded = {a.target_ms for a in series.attempts if a.outcome == "success"}
    certain = succeeded - {a.target_ms for a in series.attempts if a.outcome != "success"}
    for attempt in series.attempts:
        least = sum(target_ms <= attempt.target_ms for target_ms in certain)
        most = sum(target_ms <= attempt.target_ms for target_ms in succeeded)
        at_limit = 0 < series.limit <= attempt.successes
        if not least <= attempt.successes <= most:
            yield "miscounted", f"{attempt.id} counts {attempt.successes}, not {most}"
            return
        if attempt.status != "canceled" and at_limit != (attempt.status == "completed"):
            yield "miscounted", f"{attempt.id} leaves it {attempt.status}"
            return
    saved = {request.target_ms for request in series.requests if request.saved}
    if 0 < series.limit < len(certain):
        yield "miscounted", "it ran past its limit"
    elif series.stored and not len(certain) <= series.stored.successes <= len(saved):
        last = max(series.attempts, key=lambda attempt: attempt.target_ms, default=None)
        lacks_last = series.stored.successes == len(certain) - 1
        if last and lacks_last and resurfaced(series, last, faults):
            yield "overtaken", ""
        else:
            yield "miscounted", f"Redis counts {series.stored.successes}"


def judge_cancel(series: Series) -> Iterator[Finding]:
    if not series.stored:
        if series.started:
            yield "lost", "Redis lacks it"
    elif not series.cancel_sent and series.stored.status not in ("active", "completed"):
        yield "lost", f"it is {series.stored.status} unasked"
    elif series.canceled_ms and series.stored.status != "canceled":
        yield "revived", f"it is {series.stored.status}"
        return
    if series.canceled_ms and any(
        request.target_ms > series.canceled_ms + PUBLISHING_MS
        or request.arrived_ms > series.canceled_ms + AFTERMATH_MS
        for request in series.requests
    ):
        yield "revived", "it was sent after its cancel"
