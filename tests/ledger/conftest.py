"""One deployment with a ledger for all of these tests, and a site of its own for each."""

from collections.abc import Iterator
from contextlib import closing

import pytest

from admin.client import serve
from harness import Stack


@pytest.fixture(scope="package")
def service(
    tmp_path_factory: pytest.TempPathFactory, servers: tuple[str, str], postgres: str
) -> Iterator[Stack]:
    with closing(Stack(tmp_path_factory.mktemp("ledger"), *servers)) as stack:
        stack.settings |= {"ledger": postgres, "backoff": "50ms", "history": 5}
        serve(stack)
        yield stack
