"""One running deployment for each test module. Tests keep apart by using sites of their own."""

import secrets
from collections.abc import Iterator
from contextlib import closing

import pytest

from admin.client import Client, serve
from harness import Stack


@pytest.fixture(scope="module")
def shared(tmp_path_factory: pytest.TempPathFactory, servers: tuple[str, str]) -> Iterator[Stack]:
    with closing(Stack(tmp_path_factory.mktemp("admin"), *servers)) as stack:
        yield stack


@pytest.fixture(scope="module")
def operator(shared: Stack) -> Client:
    return serve(shared)[1]


@pytest.fixture
def site() -> str:
    return f"site-{secrets.token_hex(4)}"
