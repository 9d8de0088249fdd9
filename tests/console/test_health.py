"""Each way of being unwell, and the return from it, in the overview, `status` and `check`."""

import ctypes
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager

import pytest
from playwright.sync_api import expect

from console.driver import Deployment
from harness import Answer, Stack, events, wait_for
from harness.process import frozen
from harness.receiver import accept
from harness.services import Services

PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT = 17, 0x4206, 0x4207


@pytest.fixture(scope="module")
def services(tmp_path_factory) -> Iterator[Services]:
    services = Services(tmp_path_factory.mktemp("unwell"))
    try:
        services.start()
        yield services
    finally:
        services.kill()


@pytest.fixture(scope="module")
def deployment(services) -> Iterator[Deployment]:
    """In place of the package's: on servers that these tests may disturb."""
    addresses = services.address("kafka"), services.address("redis")
    with closing(Stack(services.folder, *addresses)) as stack:
        stack.settings["worker_threads"] = 2
        yield Deployment(stack)


def says(console, health, cause="", *, unaided=False):
    """`status` and the open overview both give this health, and name the cause."""
    __tracebackhide__ = True

    def status_says():
        status = console.deployment.stack.cli("status", "--no-lag", status=None).stdout
        return re.match(rf"Health +{health}\n", status, re.IGNORECASE) and cause in status

    wait_for(status_says, f"status to say {health}")
    if not unaided:  # as on coming back to the tab, which saves the wait for its next refresh
        console.page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    expect(console.card("Health")).to_contain_text(re.compile(f"^{health}.*{cause}", re.IGNORECASE))


def check_agrees(console, cause):
    __tracebackhide__ = True
    health, first, *_ = console.deployment.stack.json("check", status=1)
    assert (health["subject"], health["text"]) == ("health", "unhealthy")
    assert cause in first["text"]


@contextmanager
def stopped_thread(thread_id: int) -> Iterator[None]:
    """Stops one thread of a process that this test started, as a debugger does."""
    libc = ctypes.CDLL(None, use_errno=True)
    for request in PTRACE_SEIZE, PTRACE_INTERRUPT:
        assert libc.ptrace(request, thread_id, None, None) == 0, ctypes.get_errno()
    try:
        yield
    finally:
        assert libc.ptrace(PTRACE_DETACH, thread_id, None, None) == 0


def test_workers_that_stop_or_are_killed_even_while_text_is_selected(console):
    page, deployment = console.open(), console.deployment
    says(console, "Healthy")
    page.keyboard.press("Control+A")
    deployment.worker.stop()
    says(console, "Unhealthy", "no worker is running", unaided=True)
    check_agrees(console, "no worker is running")
    console.shows("It is not refreshed while text in it is selected")
    assert "Active series" in page.evaluate("String(getSelection())")

    page.evaluate("getSelection().empty()")
    deployment.worker = deployment.stack.run(roles="worker")
    says(console, "Healthy")
    deployment.worker.kill()
    says(console, "Unhealthy", "no worker is running")
    expect(console.card("Workers").locator(".badge")).to_have_text(["Silent"] * 2)
    deployment.worker = deployment.stack.run(roles="worker")
    says(console, "Healthy")


def test_one_stuck_worker_thread(console):
    console.open()
    name = wait_for(lambda: [it for it in console.api("overview")["workers"] if it["healthy"]])[0]
    with stopped_thread(int(name["worker"].rsplit(":", 1)[1])):
        says(console, "Unhealthy", f"{name['worker']} has been stuck")
    says(console, "Healthy")


def test_a_full_redis(console):
    console.open(token=console.token("--site", console.site))
    redis = console.deployment.stack.redis()
    redis.config_set("maxmemory", 1)
    try:
        says(console, "Unhealthy", "Redis is full")
        check_agrees(console, "Redis is full")
    finally:
        redis.config_set("maxmemory", 0)
    says(console, "Healthy")


def test_a_site_that_is_down_is_shown_to_itself_and_not_to_its_neighbour(console):
    console.api("sites/neighbour", {}, "PATCH")
    console.answer(lambda _: Answer(403, b'{"message":"Acc\\u00e8s refus\\u00e9 \\/ firewall"}'))
    console.seed("101", "102", "103", due_in_s=0)
    console.open()
    says(console, "Needs attention", f"{console.site} has been down")
    console.open(token=console.token("--site", "neighbour"))
    expect(console.card("Health")).to_have_text("Healthy")
    console.open(token=console.token("--site", console.site))
    expect(console.card("Health")).to_contain_text(re.compile("^Unhealthy.*HTTP 403"))
    expect(console.card("Held sites")).to_contain_text("Accès refusé / firewall")
    assert "Accès refusé" in console.series()["waiting"]["text"]
    assert "Accès refusé" in console.deployment.stack.cli("site", "show", console.site).stdout

    console.answer(accept)
    console.api(f"sites/{console.site}/release", {}, "POST")
    says(console, "Healthy")


def test_a_hung_server_leaves_figures_that_are_marked_as_old(console):
    # A call that was queued when the server froze has waited too long once it goes on.
    console.expected_failure = "503"
    page = console.open()
    says(console, "Healthy")
    with frozen(console.deployment.admin.pid):
        address = console.deployment.url.removeprefix("http://")
        expect(page.get_by_role("alert")).to_contain_text(f"Rondo does not answer at {address}")
        console.shows("What follows is from")
        expect(page.get_by_text("Healthy").locator("visible=true")).to_have_count(0)
    says(console, "Healthy", unaided=True)
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_console_that_is_opened_while_redis_is_away(console, services):
    console.expected_failure = "503"
    services.stop("redis")
    try:
        console.page.goto(f"{console.deployment.url}/#token={console.deployment.token}")
        expect(console.page.get_by_role("alert")).to_contain_text("Redis does not answer")
    finally:
        services.start("redis")
    says(console, "Healthy", unaided=True)


def test_no_consumer_with_and_without_events_that_wait(console):
    deployment = console.deployment
    console.open(token=console.token("--site", console.site))
    deployment.consumer.stop()
    says(console, "Unhealthy", "no consumer is running")
    deployment.stack.send(events.feed_saved(site=console.site))
    says(console, "Unhealthy", "runs wait for events to be applied")
    check_agrees(console, "no consumer is running")
    deployment.consumer = deployment.stack.run(roles="consumer")
    says(console, "Healthy")


def test_a_kafka_that_does_not_answer(console, services):
    console.open()
    with frozen(services.pid("kafka")):
        says(console, "Unhealthy", "Kafka does not answer")
    says(console, "Healthy")
