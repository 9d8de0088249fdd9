"""Follows the attempts and series topics, and files each record with its series."""

import threading
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, TopicPartition

from faults.records import Attempt, Series, now_ms
from harness import schema, topics

OUTCOMES = ["unspecified", "success", "failure", "skipped", "skipped", "skipped"]
STATUSES = ["unspecified", "active", "paused", "stopped", "completed", "canceled"]


def follow(
    kafka: str, prefix: str, partitions: int, series: dict[str, Series], stop: threading.Event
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
                    filers[str(record.topic())](series, record.value(), seen_ms)
    finally:
        consumer.close()


def file_attempt(series: dict[str, Series], value: Any, seen_ms: int) -> None:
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
    )
    series[message.series].attempts.append(attempt)


def file_change(series: dict[str, Series], value: Any, seen_ms: int) -> None:
    change = schema.Change.FromString(value)
    changed = series[change.series]
    changed.started |= change.cause == schema.CAUSE_SUBMITTED
    if change.status == schema.STATUS_CANCELED and not changed.canceled_ms:
        changed.canceled_ms = seen_ms
