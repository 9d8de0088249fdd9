"""One Rondo for all of the console's tests, and a site of its own for each."""

import itertools
from collections.abc import Iterator
from contextlib import closing

import pytest
from playwright.sync_api import Browser

from console.driver import Console, Deployment
from harness import Stack
from harness.wait import PATIENCE_S

site_numbers = itertools.count(1)


@pytest.fixture(scope="package")
def deployment(
    tmp_path_factory: pytest.TempPathFactory, servers: tuple[str, str], postgres: str
) -> Iterator[Deployment]:
    with closing(Stack(tmp_path_factory.mktemp("console"), *servers)) as stack:
        stack.settings["ledger"] = postgres
        stack.run(roles="ledger")
        yield Deployment(stack)


@pytest.fixture
def console(browser: Browser, deployment: Deployment) -> Iterator[Console]:
    """Fails the test if the page logged an error, which a violation of its policy is too."""
    with browser.new_context(timezone_id="Pacific/Honolulu", locale="en-GB") as context:
        context.set_default_timeout(PATIENCE_S * 1000)
        console = Console(context.new_page(), deployment, f"site{next(site_numbers):03}")
        yield console
        assert not console.errors
