"""Kafka through confluent-kafka: reading Rondo's topics, and writing raw records."""

from collections.abc import Iterable
from typing import Any

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    Producer,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from harness import schema
from harness.wait import PATIENCE_S, wait_for

MESSAGES = {
    "events": "Event",
    "attempts": "Attempt",
    "series": "Change",
    "submissions": "Submission",
    "rejected": "Rejection",
}


def admin_client(kafka: str) -> AdminClient:
    return AdminClient({"bootstrap.servers": kafka, "log_level": 0})


def consumer(kafka: str, group: str) -> Consumer:
    """For partitions that the caller assigns. It commits nothing."""
    return Consumer(
        {
            "bootstrap.servers": kafka,
            "group.id": group,
            "enable.auto.commit": False,
            "auto.offset.reset": "earliest",
            "fetch.wait.max.ms": 100,
            "reconnect.backoff.max.ms": 500,
            "log_level": 0,
        }
    )


def producer(kafka: str, partitioner: str = "murmur2_random") -> Producer:
    """Keeps the order, and waits out a broker's absence. By default it partitions as Java does."""
    return Producer(
        {
            "bootstrap.servers": kafka,
            "partitioner": partitioner,
            "enable.idempotence": True,
            "message.timeout.ms": 0,
            "queue.buffering.max.messages": 0,
            "reconnect.backoff.max.ms": 500,
            "log_level": 0,
        }
    )


class Topic:
    """A topic from its start. It need not exist yet."""

    def __init__(self, kafka: str, name: str) -> None:
        self.name = name
        self._kafka = kafka
        self._records: list[Message] = []
        self._consumer = consumer(kafka, f"{name}.test")

    def records(self) -> list[Message]:
        """Those read so far, as they are on the wire."""
        if not self._consumer.assignment():
            self._consumer.assign(self._partitions())
        while batch := self._consumer.consume(10_000, 0.02):
            self._records += [record for record in batch if not record.error()]
        return self._records

    def wait(self, count: int = 1, timeout_s: float = PATIENCE_S) -> list[Any]:
        """Returns all messages so far, decoded, once there are at least `count`."""
        __tracebackhide__ = True
        wait_for(lambda: len(self.records()) >= count, f"{count} on {self.name}", timeout_s)
        message = getattr(schema, MESSAGES[self.name.rpartition(".")[2]])
        return [message.FromString(record.value()) for record in self._records]

    def all(self) -> list[Any]:
        """Every message that the broker holds now, which can show that there is no more."""
        return self.wait(len(self.all_records()))

    def all_records(self) -> list[Message]:
        """The same as they are on the wire."""
        ends = [self._consumer.get_watermark_offsets(p, PATIENCE_S) for p in self._partitions()]
        count = sum(high - low for low, high in ends)
        wait_for(lambda: len(self.records()) >= count, f"{count} on {self.name}")
        return self._records

    def produce(self, records: Iterable[tuple[str | bytes | None, bytes | None]]) -> None:
        """Writes keys and values."""
        wait_for(self._partitions, f"the topic {self.name}")
        errors: list[KafkaError | None] = []
        writer = producer(self._kafka)
        for key, value in records:
            writer.produce(self.name, value, key, on_delivery=lambda e, _: errors.append(e))
        assert writer.flush(PATIENCE_S) == 0
        if any(errors):
            raise KafkaException(next(filter(None, errors)))

    def create(self, partitions: int) -> "Topic":
        admin = admin_client(self._kafka)
        admin.create_topics([NewTopic(self.name, partitions)])[self.name].result()
        return self

    def delete(self) -> None:
        delete_topic(self._kafka, self.name)

    def close(self) -> None:
        self._consumer.close()

    def _partitions(self) -> list[TopicPartition]:
        found = self._consumer.list_topics(self.name, PATIENCE_S).topics[self.name]
        return [TopicPartition(self.name, number, OFFSET_BEGINNING) for number in found.partitions]


def delete_topic(kafka: str, name: str) -> None:
    """Returns once the broker knows too. Until then it would take records for the old topic."""
    admin = admin_client(kafka)

    def topic_id() -> str:
        try:
            return str(admin.describe_topics(TopicCollection([name]))[name].result().topic_id)
        except KafkaException:
            return ""

    old = wait_for(topic_id, f"the topic {name}")
    admin.delete_topics([name])[name].result()
    wait_for(lambda: topic_id() != old, f"{name} to be gone")


def delete_topics(kafka: str, prefix: str) -> None:
    admin = admin_client(kafka)
    names = [
        name for name in admin.list_topics(timeout=PATIENCE_S).topics if name.startswith(prefix)
    ]
    if names:
        for deletion in admin.delete_topics(names).values():
            deletion.result()
