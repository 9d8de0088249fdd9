from collections.abc import Iterator
from contextlib import closing

import pytest

from gravity_forms.wordpress import WordPress
from harness import Stack


@pytest.fixture
def site(stack: Stack) -> Iterator[WordPress]:
    """The site acme, whose form 7 has one text field. Rondo knows it, and is running."""
    with closing(WordPress(stack.folder)) as site:
        site.plugin.form["fields"] = [{"id": 1, "type": "text", "label": "Name"}]
        secret = stack.folder / "key"
        secret.write_text(f"{site.plugin.key}:{site.plugin.secret}\r\n")
        stack.settings |= {"settle": "1s", "backoff": "100ms"}
        stack.run()
        options = ["--gravity-forms", site.url, "--secret-file", secret]
        stack.cli("site", "set", "acme", *options, "--ca-file", site.certificate)
        yield site
