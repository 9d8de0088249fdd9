"""Publishes a daily feed and one entry, as a form platform would.

pip install confluent-kafka protobuf
protoc -I proto --python_out . proto/*.proto
PYTHONPATH=. RONDO_KAFKA=localhost:9092 python examples/producer.py
"""

import os
import sys
import time
import uuid

from confluent_kafka import KafkaError, Message, Producer
from event_pb2 import Entry, Event
from feed_pb2 import UNIT_DAY, Feed, Field, Schedule, TextList

DAY_MS = 24 * 60 * 60 * 1000


def events() -> list[Event]:
    feed = Feed(
        feed="3",
        name="Daily check",
        schedule=Schedule(every=1, unit=UNIT_DAY, timezone="UTC", max_successes=10),
    )
    entry = Entry(
        entry="101",
        values=[
            Field(name="1.3", text="Ada"),
            Field(name="4", list=TextList(items=["boiler", "roof"])),
        ],
    )
    # Dated yesterday, so that the first child is due now.
    submitted_ms = int(time.time() * 1000) - DAY_MS
    return [
        Event(id=str(uuid.uuid4()), site="acme", form="7", feed_saved=feed),
        Event(
            id=str(uuid.uuid4()), site="acme", form="7", time=submitted_ms, entry_submitted=entry
        ),
    ]


def check_delivery(error: KafkaError | None, message: Message) -> None:
    if error:
        sys.exit(f"{message.topic()}: {error.str()}")


def main() -> None:
    topic = os.environ.get("RONDO_PREFIX", "rondo") + ".events"
    producer = Producer(
        {
            "bootstrap.servers": os.environ.get("RONDO_KAFKA", "localhost:9092"),
            # A form's events must stay in order: in the partition that Java's producer and
            # Rondo's own would choose, and not reordered by a retry.
            "partitioner": "murmur2_random",
            "enable.idempotence": True,
        }
    )
    for event in events():
        key = f"{event.site}/{event.form}"
        producer.produce(topic, event.SerializeToString(), key, on_delivery=check_delivery)
    if producer.flush(30):
        sys.exit("Kafka did not take the events within 30 seconds")


if __name__ == "__main__":
    main()
