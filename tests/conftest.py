"""The fixtures of the black-box tests. docs/development.md shows them in use."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pytest
from playwright.sync_api import Browser, expect, sync_playwright

from harness import Receiver, Services, Stack, Tenant
from harness.wait import PATIENCE_S

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


@pytest.fixture(scope="session")
def browser() -> Iterator[Browser]:
    path = shutil.which("chromium")
    assert path, "chromium is not on PATH"
    expect.set_options(timeout=PATIENCE_S * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=OFFLINE)


@pytest.fixture(scope="session")
def servers(tmp_path_factory: pytest.TempPathFactory) -> Iterator[tuple[str, str]]:
    """The addresses of a Kafka and a Redis that all tests share, and so none may disturb."""
    if "RONDO_KAFKA" in os.environ and "RONDO_REDIS" in os.environ:
        yield os.environ["RONDO_KAFKA"], os.environ["RONDO_REDIS"]
        return
    services = Services(tmp_path_factory.mktemp("services"))
    try:
        services.start()
        yield services.address("kafka"), services.address("redis")
    finally:
        services.kill()


@pytest.fixture(scope="session")
def postgres(tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    """The URL of a PostgreSQL for `stack.settings["ledger"]`. Each prefix has its own schema."""
    services = Services(tmp_path_factory.mktemp("postgres"))
    try:
        services.start("postgres")
        yield services.address("postgres")
    finally:
        services.kill()


@pytest.fixture
def own_services(tmp_path: Path) -> Iterator[Services]:
    """Servers for one test to start and disturb; it puts their addresses in `stack.settings`."""
    services = Services(tmp_path / "services")
    yield services
    services.kill()


@pytest.fixture
def stack(
    tmp_path: Path, servers: tuple[str, str], request: pytest.FixtureRequest
) -> Iterator[Stack]:
    if "own_services" in request.fixturenames:
        request.getfixturevalue("own_services")  # set up first, to outlive Rondo's processes
    with closing(Stack(tmp_path, *servers)) as stack:
        yield stack


@pytest.fixture
def receiver(stack: Stack) -> Receiver:
    """The stack's default destination."""
    return stack.receiver


@pytest.fixture(scope="module")
def service(
    tmp_path_factory: pytest.TempPathFactory,
    servers: tuple[str, str],
    request: pytest.FixtureRequest,
) -> Iterator[Stack]:
    """A running deployment that a module's tests share, with the module's SETTINGS, if any."""
    with closing(Stack(tmp_path_factory.mktemp("service"), *servers)) as stack:
        stack.settings |= {"backoff": "50ms"} | getattr(request.module, "SETTINGS", {})
        stack.run(roles="consumer,worker")
        yield stack


@pytest.fixture
def site(service: Stack) -> Tenant:
    """A site of the test's own on that deployment."""
    return Tenant(service, f"site-{secrets.token_hex(4)}")
