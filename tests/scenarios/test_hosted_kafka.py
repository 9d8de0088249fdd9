"""Kafka as hosts run it: with tokens, ACLs, quotas, and topic settings that it refuses."""

import base64
import json
import os
import subprocess
import time
from pathlib import Path

import pytest
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    AdminClient,
    ConfigResource,
    ResourcePatternType,
    ResourceType,
)

from admin.client import Client
from harness import events, free_port, wait_for
from harness.services import Services
from harness.stack import Stack, shard_keys

KAFKA_JARS = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "rondo/kafka"

# It takes unsigned tokens. Its compaction lag conflicts with the one that Rondo asks for.
BROKER = """
listeners=OPEN://127.0.0.1:{open},TOKEN://127.0.0.1:{token},CONTROLLER://127.0.0.1:{controller}
controller.quorum.voters=1@127.0.0.1:{controller}
listener.security.protocol.map=OPEN:PLAINTEXT,TOKEN:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT
inter.broker.listener.name=OPEN
sasl.enabled.mechanisms=OAUTHBEARER
listener.name.token.oauthbearer.sasl.jaas.config=\\
  org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required \\
  unsecuredLoginStringClaim_sub="broker";
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS;User:root
log.cleaner.min.compaction.lag.ms=172800000
quota.window.num=2
"""


def token(user):
    claims = {"sub": user, "iat": int(time.time()), "exp": int(time.time()) + 3600}
    parts = [json.dumps(part).encode() for part in ({"alg": "none"}, claims)]
    return "".join(base64.urlsafe_b64encode(part).decode().rstrip("=") + "." for part in parts)


class Host:
    def __init__(self, folder):
        ports = {name: free_port() for name in ("open", "token", "controller")}
        self.services = Services(folder)
        (folder / "kafka.properties").write_text(BROKER.format(**ports))
        self.open, self.by_token = (f"127.0.0.1:{ports[name]}" for name in ("open", "token"))

    def allow(self, user, kind, name, *operations):
        pattern, allowed = ResourcePatternType.PREFIXED, AclPermissionType.ALLOW
        acls = [
            AclBinding(kind, name, pattern, f"User:{user}", "*", AclOperation[operation], allowed)
            for operation in operations
        ]
        admin = AdminClient({"bootstrap.servers": self.open})
        for future in admin.create_acls(acls).values():
            future.result()


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    own = Host(tmp_path_factory.mktemp("host"))
    own.services.start()
    yield own
    own.services.kill()


@pytest.fixture
def hosted(host, tmp_path):
    stack = Stack(tmp_path, host.open, host.services.address("redis"))
    yield stack
    stack.close()


def as_user(host, name):
    return {
        "kafka": host.by_token,
        "kafka_token_command": f"echo {token(name)}",
        "x_security_protocol": "sasl_plaintext",
    }


def findings(stack, severity, **settings):
    found = stack.json("check", status=None, **settings)
    return " ".join(
        f["text"] for f in found if (f["subject"], f["severity"]) == ("kafka", severity)
    )


def test_the_acls_in_the_manual_are_enough_and_a_missing_one_is_named(host, hosted):
    user = as_user(host, "ada")
    host.allow("ada", ResourceType.TOPIC, hosted.prefix, "READ", "WRITE", "CREATE")
    monitor = Client(f"127.0.0.1:{free_port()}")
    service = hosted.run(metrics_listen=monitor.address, **user)
    service.wait_for_log("consumer.*allow Read on that group")
    hosted.send(events.feed_saved(), events.entry_submitted())
    assert f"Read on the group {hosted.prefix}" in findings(hosted, "problem", **user)
    with_ledger = findings(hosted, "problem", ledger=f"host={hosted.folder}", **user)
    assert f"Read on the group {hosted.prefix}.ledger" in with_ledger
    assert "consumer is stalled" in monitor.call("GET", "/readyz").text
    assert "consumer goes on" not in service.log

    host.allow("ada", ResourceType.GROUP, hosted.prefix, "READ")
    hosted.series(successes=1)
    wait_for(lambda: monitor.status_of("/readyz") == 200)
    assert not findings(hosted, "problem", **user)

    host.allow("bob", ResourceType.GROUP, hosted.prefix, "READ")
    host.allow("bob", ResourceType.TOPIC, hosted.prefix, "DESCRIBE")
    host.allow("bob", ResourceType.TOPIC, f"{hosted.prefix}.state", "READ", "WRITE")
    missing = findings(hosted, "problem", **as_user(host, "bob"))
    assert f"Read on the topic {hosted.prefix}.events" in missing
    assert f"Write on the topic {hosted.prefix}.attempts" in missing
    assert ".state" not in missing
    assert not hosted.topic("submissions").records()


def test_a_token_comes_from_a_file_and_a_failing_command_is_named(host, hosted, tmp_path):
    (tmp_path / "token").write_text(f"\ufeff{token('root')}\r\n")
    user = as_user(host, "root") | {"kafka_token_command": None}
    line = json.dumps(events.feed_saved())
    hosted.cli("send", stdin=line, kafka_token_file=tmp_path / "token", **user)
    assert len(hosted.topic("events").wait()) == 1
    failed = hosted.cli("send", stdin=line, status=1, **user | {"kafka_token_command": "exit 3"})
    assert "kafka_token_command: Child process exited with code 3" in failed.stderr


def test_a_forbidden_topic_setting_is_left_out_and_too_few_replicas_are_named(host, hosted):
    service = hosted.run()
    service.wait_for_log("tries without max.compaction.lag.ms")
    service.wait_for_log(r"created the topic \w+\.state")
    admin = AdminClient({"bootstrap.servers": host.open})
    resource = ConfigResource(ResourceType.TOPIC, f"{hosted.prefix}.state")
    wait_for(lambda: resource.name in admin.list_topics(timeout=10).topics)
    config = admin.describe_configs([resource])[resource].result()
    assert (config["cleanup.policy"].value, config["segment.ms"].value) == ("compact", "86400000")
    assert "replicas" not in findings(hosted, "warning")
    assert "has 1 of the 3 replicas" in findings(hosted, "warning", replication=3)


def test_under_a_quota_each_record_is_published_once(host, hosted):
    command = [
        *("java", "-XX:TieredStopAtLevel=1", "-cp", f"{KAFKA_JARS}/*", "kafka.admin.ConfigCommand"),
        *("--bootstrap-server", host.open, "--alter", "--add-config", "producer_byte_rate=8000"),
        *("--entity-type", "clients", "--entity-name", "slowed"),
    ]
    subprocess.run(command, check=True, capture_output=True)
    entries = [events.entry_submitted(str(n), time=events.now()) for n in range(600)]
    hosted.send(events.feed_saved(), *entries)
    services = [hosted.run(x_client_id="slowed") for _ in range(2)]

    def log():
        return "".join(service.log for service in services)

    wait_for(lambda: "a quota of Kafka's delays records" in log())
    hosted.topic("series").wait(600)
    redis = hosted.redis()
    wait_for(lambda: not any(map(redis.xlen, shard_keys(hosted.prefix, "outbox"))))
    assert len(hosted.topic("series").all()) == 600
    assert "cannot reach Kafka" not in log()
