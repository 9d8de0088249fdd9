"""The metrics listener, and the dashboards and alerts that are built on it."""

import json
import re
import subprocess
from urllib.parse import urlencode

import pytest
import yaml

from admin.client import Client, serve
from harness import events, free_port, wait_for
from harness.paths import ROOT
from harness.process import frozen

PROMETHEUS = ROOT / "deploy" / "prometheus"
GRAFANA = ROOT / "deploy" / "grafana"
RULES = yaml.safe_load((PROMETHEUS / "alerts.yml").read_text())["groups"][0]["rules"]


def panels(dashboard):
    return json.loads((GRAFANA / "dashboards" / f"{dashboard}.json").read_text())["panels"]


def promtool(*arguments, stdin=""):
    done = subprocess.run(
        ["promtool", *arguments], cwd=PROMETHEUS, input=stdin, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture
def monitor():
    return Client(f"127.0.0.1:{free_port()}")


@pytest.fixture
def query(tmp_path, monitor):
    """Asks a real Prometheus that scrapes `monitor`."""
    job = {"job_name": "rondo", "static_configs": [{"targets": [monitor.address]}]}
    config = {"global": {"scrape_interval": "1s"}, "scrape_configs": [job]}
    (tmp_path / "prometheus.yml").write_text(json.dumps(config))
    client = Client(f"127.0.0.1:{free_port()}")
    command = [
        *("prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=tsdb"),
        f"--web.listen-address={client.address}",
    ]

    def values(expression):
        wait_for(lambda: client.status_of("/-/ready") == 200)
        found = client.get(f"/api/v1/query?{urlencode({'query': expression})}")["data"]["result"]
        return [float(row["value"][1]) for row in found if row["value"][1] != "NaN"]

    with subprocess.Popen(command, cwd=tmp_path) as server:
        yield values
        server.kill()


def test_every_query_gets_data_from_a_running_rondo(stack, monitor, query):
    _, operator = serve(stack, metrics_listen=monitor.address)
    wait_for(lambda: query("rondo_attempts_total"))
    operator.send(events.feed_saved(), events.entry_submitted())
    wait_for(lambda: query('rondo_attempts_total{outcome="success"}') == [1])

    for panel in panels("operations"):
        for target in panel["targets"]:
            expression = target["expr"].replace("$__rate_interval", "5m")
            wait_for(lambda e=expression: query(e), expression)
    for rule in RULES:
        for selector in re.findall(r"rondo_\w+(?:\{.*?\})?", rule["expr"]):
            assert query(selector), selector
    wait_for(lambda: query('rondo_series{status="active"}') == [1])

    scrape = monitor.call("GET", "/metrics").text
    promtool("check", "metrics", stdin=scrape)
    assert "acme" not in scrape


def test_a_stalled_process_is_alive_but_not_ready(stack, own_services, monitor):
    own_services.start("redis")
    stack.settings["redis"] = own_services.address("redis")
    stack.run(roles="worker", metrics_listen=monitor.address)
    wait_for(lambda: monitor.status_of("/readyz") == 200)
    wait_for(lambda: 'rondo_server_up{server="redis"} 1' in monitor.call("GET", "/metrics").text)

    with frozen(own_services.pid("redis")):
        wait_for(lambda: 'role="worker"} 0' in monitor.call("GET", "/metrics").text)
        assert monitor.status_of("/readyz") == 503
        assert monitor.status_of("/healthz") == 200
        wait_for(lambda: 'server="redis"} 0' in monitor.call("GET", "/metrics").text)
        assert "rondo_backlog" not in monitor.call("GET", "/metrics").text
        wait_for(lambda: "rondo_consumer_lag_events" not in monitor.call("GET", "/metrics").text)
        wait_for(lambda: 'server="kafka"} 1' in monitor.call("GET", "/metrics").text)
    wait_for(lambda: monitor.status_of("/readyz") == 200)


def test_every_alert_is_tested_and_passes():
    promtool("check", "config", "prometheus.yml")
    promtool("test", "rules", "alerts_test.yml")
    tests = yaml.safe_load((PROMETHEUS / "alerts_test.yml").read_text())["tests"]
    fired = {c["alertname"] for test in tests for c in test["alert_rule_test"] if c["exp_alerts"]}
    assert fired == {rule["alert"] for rule in RULES}


def test_dashboards_use_the_provisioned_data_sources():
    sources = yaml.safe_load((GRAFANA / "provisioning/datasources/rondo.yml").read_text())
    provisioned = {(source["type"], source["uid"]) for source in sources["datasources"]}
    used = {tuple(p["datasource"].values()) for p in panels("operations") + panels("attempts")}
    assert used == provisioned
