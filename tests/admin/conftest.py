"""One running deployment for each test module. Tests keep apart by using sites of their own."""

import secrets
from collections.abc import Iterator
from contextlib import closing

import pytest

from admin.client import Client, serve
from harness import Stack, ledger, wait_for


@pytest.fixture(scope="module")
def shared(
    tmp_path_factory: pytest.TempPathFactory, servers: tuple[str, str], postgres: str
) -> Iterator[Stack]:
    with closing(Stack(tmp_path_factory.mktemp("admin"), *servers)) as stack:
        stack.settings["ledger"] = postgres
        yield stack


@pytest.fixture(scope="module")
def operator(shared: Stack) -> Client:
    client = serve(shared)[1]
    wait_for(lambda: ledger.count(shared.settings, "versions"), "the ledger's tables")
    return client


@pytest.fixture
def site() -> str:
    return f"site-{secrets.token_hex(4)}"
