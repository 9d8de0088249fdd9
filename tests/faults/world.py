"""All that a trial runs: Kafka, Redis, the receiver, Rondo and the workload."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

from confluent_kafka import KafkaException
from confluent_kafka.cimpl import NewTopic

from faults.fleet import Fleet
from faults.receiver import Receiver
from faults.records import CONCURRENCY
from faults.redis_servers import TOPOLOGIES
from faults.workload import Workload
from harness import Services, keys, rondo, wait_for
from harness.topics import admin_client, delete_topic
from harness.wait import PATIENCE_S

PREFIX = "faults"
PARTITIONS = 4
LEASE_S = 5
RECOVERY_S = 120


class World:
    """`cleanup` ends whatever it starts."""

    def __init__(
        self, cleanup: ExitStack, folder: Path, topology: str, seed: str, per_second: int
    ) -> None:
        self.abandoned = False
        self.services = Services(folder / "services")
        cleanup.callback(self.services.kill, "kafka")
        self.services.start("kafka")
        self.kafka = self.services.address("kafka")
        self.redis = cleanup.enter_context(closing(TOPOLOGIES[topology](folder)))
        self.receiver = cleanup.enter_context(closing(Receiver(folder / "receiver.log")))
        settings = {
            "kafka": self.kafka,
            "redis": self.redis.url,
            "prefix": PREFIX,
            "partitions": PARTITIONS,
            "webhook": self.receiver.url,
            "webhook_secret": keys.webhook_secret(),
            # Shorter than the defaults, so that more faults fit into a minute.
            "lease": f"{LEASE_S}s",
            "request_timeout": "4s",
            "backoff": "200ms",
            "retry_schedule": "1s,3s",
            "concurrency": CONCURRENCY,
            "x_session_timeout_ms": 6000,
            "x_heartbeat_interval_ms": 500,
        }
        self.fleet = cleanup.enter_context(closing(Fleet(folder, settings)))
        wanted = {f"{PREFIX}.{name}" for name in ("events", "attempts", "series")}
        self.wait_for(lambda: wanted <= self._topics(), "Rondo to create its topics")
        self.workload = Workload(self.kafka, f"{PREFIX}.events", seed, per_second)

    def wait_for(self, probe: Callable[[], bool], what: str) -> None:
        """Fails at once if a process has ended by itself, or the trial has failed elsewhere."""

        def checked() -> bool:
            self.fleet.check()
            assert not self.abandoned
            return probe()

        wait_for(checked, what, RECOVERY_S)

    def is_caught_up(self) -> bool:
        """Whether every event is applied, and all but the last second's records are in Kafka."""
        answer = rondo("status", "--json", status=None, **self.fleet.settings)
        return any(
            (status["lag"]["events"], status["lag"]["problem"]) == (0, "")
            and not status["shards_rebuilding"]
            and status["outbox_age_ms"] < 1000
            for status in answer.json()
        )

    def recreate_topic(self, topic: str) -> None:
        delete_topic(self.kafka, topic)
        admin = admin_client(self.kafka)

        def exists() -> bool:
            try:
                admin.create_topics([NewTopic(topic, PARTITIONS)])[topic].result()
            except KafkaException:
                return topic in self._topics()  # Rondo may have been quicker
            return True

        self.wait_for(exists, f"{topic} to be made again")

    def _topics(self) -> set[str]:
        return set(admin_client(self.kafka).list_topics(timeout=PATIENCE_S).topics)
