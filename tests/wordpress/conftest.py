from collections.abc import Iterator
from contextlib import closing

import pytest

from harness import Stack
from wordpress.host import GRAVITY_FORMS, Host
from wordpress.site import Site


@pytest.fixture(scope="module")
def deployed(
    tmp_path_factory: pytest.TempPathFactory,
    servers: tuple[str, str],
    request: pytest.FixtureRequest,
) -> Iterator[Site]:
    """Rondo, and a WordPress that is connected to it; with Gravity Forms if the module asks."""
    wanted = getattr(request.module, "WITH_GRAVITY_FORMS", False)
    if wanted and not GRAVITY_FORMS:
        pytest.skip("GRAVITY_FORMS_DIR does not name a copy of Gravity Forms")
    folder = tmp_path_factory.mktemp("wp")
    host = Host(folder, GRAVITY_FORMS if wanted else None)
    with closing(Stack(folder, *servers)) as stack, closing(host):
        yield Site(host, stack)


@pytest.fixture
def site(deployed: Site) -> Iterator[Site]:
    """Fails the test if PHP complained of the plugin."""
    deployed.reset()
    yield deployed
    assert deployed.host.complaints() == []
