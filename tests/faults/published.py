"""Follows the attempts and series topics, and files each record with its series."""

import threading
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, TopicPartition

from faults.records import Attempt, now_ms
from faults.workload import Workload
from harness import schema, topics

OUTCOMES = ["unspecified", "success", "failure", "skipped", "skipped", "skipped"]
STATUSES = ["unspecified", "active", "paused", "stopped", "completed", "canceled"]


def follow(
    kafka: str, prefix: str, partitions: int, workload: Workload, stop: threading.Event
) -> None:
    """Returns once `stop` is set and nothing more arrives."""
    consumer = topics.consumer(kafka, f"{prefix}.judge")
    filers = {f"{prefix}.attempts": file_attempt, f"{prefix}.series": file_change}
    consumer.assign(
        [TopicPartition(topic, n, OFFSET_BEGINNING) for topic in filers for n in range(partitions)]
    )
    try:
        while (batch := consumer.consume(10_000, 0.1)) or not stop.is_set():
            seen_ms = now_ms()
            for record in batch:
                if not record.error():
                    filers[str(record.topic())](workload, record.value(), seen_ms)
    finally:
        consumer.close()


def file_attempt(workload: Workload, value: Any, seen_ms: int) -> None:
    message = schema.Attempt.FromString(value)
    attempt = Attempt(
        id=message.id,
        occurrence=message.occurrence,
        target_ms=message.target_ms,
        started_ms=message.started_ms,
        seen_ms=seen_ms,
        outcome=OUTCOMES[message.outcome],
        status=STATUSES[message.status],
        successes=message.successes,
        next_target_ms=message.next_target_ms,
        scheduled=message.trigger == schema.TRIGGER_SCHEDULE,
        passed_slots=message.passed_slots,
    )
    workload.series[message.series].attempts.append(attempt)
    if message.reason == "http_422":
        workload.retry(message.series)


def file_change(workload: Workload, value: Any, seen_ms: int) -> None:
    change = schema.Change.FromString(value)
    changed = workload.series[change.series]
    changed.started |= change.cause == schema.CAUSE_SUBMITTED
    changed.stopped |= change.cause == schema.CAUSE_LIMIT_IN_DOUBT
    wish = changed.wish
    is_wish = change.cause in (schema.CAUSE_ACTION, schema.CAUSE_ENTRY_DELETED)
    if wish and is_wish and change.action != schema.ACTION_KIND_RETRY and not wish.applied_ms:
        wish.applied_ms = seen_ms
