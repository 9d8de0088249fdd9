"""The console in a browser, and the site that a test looks at through it."""

import re
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from playwright.sync_api import ConsoleMessage, Locator, Page, expect

from admin.client import serve
from harness import Answer, Request, Stack, events, wait_for
from harness.events import Json
from harness.receiver import accept

HISTORY = 10  # the entries that Redis keeps of a series


class Deployment:
    """Rondo with all roles, whose receiver answers for each site as `rules` says."""

    def __init__(self, stack: Stack) -> None:
        self.stack = stack
        self.rules: dict[str, Callable[[Request], Answer]] = {}
        stack.receiver.rule = lambda request: self.rules.get(request.data["site"], accept)(request)
        stack.settings["history"] = HISTORY
        self.consumer = stack.run(roles="consumer")
        self.worker = stack.run(roles="worker")
        self.admin, self.client = serve(stack, "admin")
        self.url, self.token = self.admin.url, self.client.token

    def api(self, path: str, body: Json | None = None, method: str = "GET") -> Any:
        return self.client.change(method, f"/v1/{path}", body)


class Console:
    def __init__(self, page: Page, deployment: Deployment, site: str) -> None:
        self.page = page
        self.deployment = deployment
        self.api = deployment.api
        self.site = site
        self.errors: list[str] = []
        # The browser logs each call that fails. This matches those that the test brings about.
        self.expected_failure: str | None = None
        page.on("console", self._on_message)
        page.on("pageerror", lambda error: self.errors.append(str(error.stack)))

    def seed(
        self, *entries: str, due_in_s: int = 7200, values: Json | None = None, **feed: Any
    ) -> None:
        """Saves feed 3 of form 7, and waits for the entries' series."""
        time = events.due_in(due_in_s)
        self.deployment.stack.send(
            events.feed_saved(site=self.site, **feed),
            *(events.entry_submitted(it, values, site=self.site, time=time) for it in entries),
        )
        wait_for(lambda: self._stored() == [len(entries)], "the feed and its series")

    def listed(self, query: str = "") -> list[Any]:
        return list(self.api(f"series?site={self.site}&limit=1000&{query}")["series"])

    def series(self, entry: str = "101") -> Any:
        return self.api(f"series/{self.site}/7/3/{entry}")

    def act(self, kind: str, entry: str = "101", **arguments: Any) -> None:
        self.api(f"series/{self.site}/7/3/{entry}/{kind}", arguments, "POST")

    def answer(self, rule: Callable[[Request], Answer]) -> None:
        self.deployment.rules[self.site] = rule

    def deliveries(self) -> list[Request]:
        return self.deployment.stack.receiver.requests_of(self.site)

    def token(self, *options: str) -> str:
        return self.deployment.stack.cli("token", "create", *options).stdout.strip()

    def open(self, address: str = "", token: str | None = None) -> Page:
        """Signs in by link if need be, and goes to a page."""
        if token or self.page.url == "about:blank":
            self.page.goto(f"{self.deployment.url}/#token={token or self.deployment.token}")
            expect(self.page.get_by_role("heading", name="Overview")).to_be_visible()
        self.page.goto(f"{self.deployment.url}/#/{address}")
        return self.page

    def open_series(self, entry: str = "101", token: str | None = None) -> Page:
        self.open(f"series/{self.site}/7/3/{quote(entry, safe='')}", token)
        expect(self.card("History")).to_be_visible()
        return self.page

    def button(self, name: str) -> Locator:
        return self.page.get_by_role("button", name=name, exact=True)

    def card(self, title: str) -> Locator:
        return self.page.get_by_role("region", name=title, exact=True)

    def field(self, label: str) -> Locator:
        return self.page.get_by_label(label, exact=True)

    @property
    def dialog(self) -> Locator:
        return self.page.get_by_role("dialog")

    def confirm(self, verb: str) -> None:
        """Submits the dialog, which must then close."""
        self.dialog.get_by_role("button", name=verb, exact=True).click()
        expect(self.dialog).to_have_count(0)

    def shows(self, text: str | re.Pattern[str]) -> None:
        __tracebackhide__ = True
        expect(self.page.locator("body")).to_contain_text(text)

    def _stored(self) -> list[int]:
        reply = self.deployment.client.call("GET", f"/v1/feeds?site={self.site}")
        # Until Rondo has heard of the site, the call is refused.
        return [feed["series"] for feed in reply.json()["feeds"]] if reply.status == 200 else []

    def _on_message(self, message: ConsoleMessage) -> None:
        pattern = f"Failed to load resource: .*({self.expected_failure})"
        expected = self.expected_failure and re.match(pattern, message.text)
        if message.type in ("error", "warning") and not expected:
            self.errors.append(f"{message.text} at {message.location['url']}")
