"""A real broker that speaks TLS, asks for SASL PLAIN, and keeps some users out."""

import re
from concurrent.futures import ThreadPoolExecutor

from harness import events, free_port, keys

BROKER = """
listeners=SECURE://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller_port}
controller.quorum.voters=1@127.0.0.1:{controller_port}
listener.security.protocol.map=SECURE:SASL_SSL,CONTROLLER:PLAINTEXT
inter.broker.listener.name=SECURE
sasl.enabled.mechanisms=PLAIN
sasl.mechanism.inter.broker.protocol=PLAIN
listener.name.secure.plain.sasl.jaas.config=\\
  org.apache.kafka.common.security.plain.PlainLoginModule required \\
  username="rondo" password="hunter2" user_rondo="hunter2" user_guest="hunter2";
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:rondo;User:ANONYMOUS
ssl.keystore.type=PEM
ssl.keystore.location={folder}/both.pem
ssl.truststore.type=PEM
ssl.truststore.location={folder}/certificate.pem
"""

CLIENT = """
[kafka]
security.protocol = sasl_ssl
sasl.mechanism = PLAIN
sasl.username = rondo
ssl.ca.location = {folder}/certificate.pem
"""


def test_a_series_runs_over_tls_and_sasl_and_each_refusal_is_explained(
    stack, own_services, tmp_path
):
    certificate, key = keys.self_signed(tmp_path)
    (tmp_path / "both.pem").write_text(key.read_text() + certificate.read_text())
    port = free_port()
    broker = BROKER.format(port=port, controller_port=free_port(), folder=tmp_path)
    (own_services.folder / "kafka.properties").write_text(broker)
    (tmp_path / "rondo.ini").write_text(CLIENT.format(folder=tmp_path))
    stack.settings |= {
        "kafka": f"127.0.0.1:{port}",
        "config": tmp_path / "rondo.ini",
        "x_sasl_password": "hunter2",
    }

    service = stack.run()
    service.wait_for_log("the start is waiting|Connection refused")
    own_services.start("kafka")
    service.wait_for_log(r"(?s)(created the topic.*){6}")
    stack.send(events.feed_saved(), events.entry_submitted())
    stack.spawn("tail", "attempts", "--from-start").wait_for_log("success +acme/7/3/101")
    assert "hunter2" not in service.log

    def refusal(settings):
        return stack.cli("tail", "attempts", "--exit", status=1, **settings).stderr

    mistakes = [
        {"x_sasl_password": "hunter3"},
        {"x_ssl_ca_location": "/etc/ssl/certs"},
        {"x_sasl_mechanism": "SCRAM-SHA-256", "x_debug": "conf"},
    ]
    with ThreadPoolExecutor() as pool:
        password, stranger, scram = pool.map(refusal, mistakes)
    assert "Invalid username or password" in password
    assert "certificate verify failed" in stranger
    assert "hunter" not in password + scram
    version = tuple(map(int, re.search(r"librdkafka v(\d+)\.(\d+)\.(\d+)", scram).groups()))
    assert ("needs librdkafka 2.6.1" in scram) == (version < (2, 6, 1))

    guest = stack.cli("run", x_sasl_username="guest", status=1).stderr
    assert f"{stack.prefix}.state (2 partitions" in guest
    assert "cleanup.policy=compact" in guest
