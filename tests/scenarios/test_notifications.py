"""What a site's owner is told, and when."""

import json
import threading
from collections import Counter
from contextlib import closing
from datetime import datetime, timedelta

import pytest

from admin.client import serve, sign_in
from harness import Answer, Receiver, Tenant, events, schema, wait_for
from harness.receiver import accept

SETTINGS = {"notify_interval": "100ms", "retry_schedule": "1h"}
DAY = timedelta(days=1)


class Chat(Receiver):
    """A receiver of notifications, which drops repeats by their id."""

    def messages(self):
        return list({request.id: json.loads(request.body) for request in self.requests}.values())

    def counts(self):
        sums = Counter()
        for message in self.messages():
            sums.update({one["kind"]: one["count"] for one in message["counts"]})
        return sums

    def notices(self, kind, count=1):
        """All of that kind so far, once there are at least `count`."""
        wait_for(lambda: self.counts()[kind] >= count, f"{count} of {kind}")
        return [n for message in self.messages() for n in message["notices"] if n["kind"] == kind]


def listen(site):
    chat = Chat()
    options = "--notify", chat.url, "--notify-secret-file", "-"
    site.stack.cli("site", "set", site.name, *options, stdin=chat.secret)
    return chat


@pytest.fixture
def chat(site):
    with closing(listen(site)) as chat:
        yield chat
        assert not chat.badly_signed


def test_failures_stops_ends_and_rejections_are_told_without_form_values(site, chat):
    secret = "Ada Lovelace"
    site.rule = lambda r: Answer(422, secret.encode()) if r.data["series"][-1] == "1" else accept(r)
    feed = events.feed_saved(schedule={"max_successes": 1}, failure_threshold=1, label="{field:1}")
    rejected = events.event(feed_switched={"feed": "9"})
    site.send(feed, *(events.entry_submitted(e, {"1": secret}) for e in "12"), rejected)

    [failed] = chat.notices("run_failed")
    [request] = [r for r in site.requests(2) if r.data["series"] == failed["series"]]
    assert (failed["occurrence"], failed["reason"]) == (request.id, "http_422")
    assert [n["series"] for n in chat.notices("series_stopped")] == [f"{site.name}/7/3/1"]
    assert [n["reason"] for n in chat.notices("series_completed")] == ["limit_reached"]
    assert rejected["id"] in [n["event"] for n in chat.notices("event_rejected")]
    text = "\n".join(message["text"] for message in chat.messages())
    assert f"1 run failed: `{site.name}/7/3/1` (`http_422`)" in text
    assert not any(secret.encode() in request.body for request in chat.requests)
    assert all("type" not in message for message in chat.messages())


def test_a_site_that_goes_down_and_comes_back_is_told_once_each(site, chat):
    site.rule = lambda _: Answer(503)
    site.send(events.feed_saved(), events.entry_submitted())
    assert [n["reason"] for n in chat.notices("site_down")] == ["http_503"]
    site.requests(2)
    site.rule = accept
    chat.notices("site_back")
    assert (chat.counts()["site_down"], chat.counts()["site_back"]) == (1, 1)


def test_only_the_operator_names_a_url(stack):
    process, _ = serve(stack, "admin")
    owner = sign_in(stack, process, "--site", "acme")
    for change in {"notify": stack.receiver.url}, {"notify_secret": stack.receiver.secret}:
        assert "only the operator" in owner.call("PATCH", "/v1/sites/acme", change).problem(403)


def test_a_name_stays_plain_text_in_a_chat(site, chat):
    entry = "`<!channel> @all [a](b) &amp;"
    site.rule = lambda _: Answer(422)
    site.send(events.feed_saved(), events.entry_submitted(entry))
    assert chat.notices("run_failed")[0]["series"].endswith(entry)
    [text] = [m["text"] for m in chat.messages() if "run failed" in m["text"]]
    assert not set("<>&@[") & set(text)
    assert "channel" in text.split("`")[3]


def test_a_reminder_follows_skips_moves_and_cancels(site, chat):
    def reminded(count):
        found = chat.notices("run_coming", count)
        return sorted(
            (n["series"].split("/")[3], datetime.fromisoformat(n["target"])) for n in found
        )

    now = events.now()
    site.send(
        events.feed_saved(schedule={"every": 1, "unit": "week", "remind": "3 days"}),
        events.entry_submitted("soon", time=now - 5 * DAY),
        events.entry_submitted("moved", time=now),
    )
    assert reminded(1) == [("soon", now + 2 * DAY)]

    # All three are due a reminder in a few seconds.
    submitted = events.now() - 4 * DAY + timedelta(seconds=6)
    names = "canceled", "skipped", "kept"
    site.send(
        *(events.entry_submitted(name, time=submitted) for name in names),
        events.action("cancel", "canceled"),
        events.action("skip", "skipped"),
        events.action("move", "moved", when=(now + DAY).isoformat()),
    )
    assert reminded(3) == [
        ("kept", submitted + 7 * DAY),
        ("moved", now + DAY),
        ("soon", now + 2 * DAY),
    ]
    [kept] = [n for n in chat.notices("run_coming") if n["series"].endswith("kept")]
    assert datetime.fromisoformat(kept["time"]) >= submitted + 4 * DAY
    due = dict(
        site.redis.zrange(
            site.key("form").replace(f"form/{site.name}", "remind"), 0, -1, withscores=True
        )
    )
    assert {name: ms for name, ms in due.items() if site.name.encode() in name} == {
        f"{site.name}/7/3/skipped".encode(): (submitted + 11 * DAY).timestamp() * 1000
    }
    wait_for(lambda: sum(c.cause == schema.CAUSE_REMINDER for c in site.published("series")) == 3)
    assert not site.requests()


def test_every_reminder_is_listed_and_waits_out_a_url_that_is_down(site, chat):
    chat.rule = lambda _: Answer(500)
    entries = [str(number) for number in range(600)]
    site.send(
        events.feed_saved(schedule={"remind": "2 days"}), *map(events.entry_due_later, entries)
    )
    first, second, *_ = chat.wait(2)
    assert (first.id, first.body) == (second.id, second.body)
    chat.rule = accept
    told = chat.notices("run_coming", 600)
    assert sorted(n["series"].split("/")[3] for n in told) == sorted(entries)


def test_a_url_that_hangs_delays_no_run_and_no_other_site(service, site, chat):
    release = threading.Event()
    chat.rule = lambda _: Answer(after=release)
    other = Tenant(service, f"{site.name}-other")
    with closing(listen(other)) as other_chat:
        feed = events.feed_saved(schedule={"max_successes": 1})
        site.send(feed, events.entry_submitted("1"))
        chat.wait()
        site.send(events.entry_submitted("2"))
        site.series("2", status="completed")
        other.send(feed, events.entry_submitted())
        other_chat.notices("series_completed")
    assert len({request.id for request in chat.requests}) == 1
    release.set()
    chat.notices("series_completed", 2)


def test_a_burst_of_failures_is_a_few_messages_that_outlive_redis(stack, receiver):
    with closing(Chat()) as chat:
        chat.secret = receiver.secret
        chat.stop()
        stack.settings |= {"notify": chat.url, "notify_interval": "1s"}
        receiver.rule = lambda _: Answer(422)
        process = stack.run()
        stack.send(events.feed_saved(), *(events.entry_submitted(str(n)) for n in range(2000)))
        stack.topic("attempts").wait(2000)
        process.wait_for_log("a notification for the default URL failed")
        process.stop()
        assert chat.url not in process.log
        redis = stack.redis()
        redis.unlink(*redis.scan_iter(f"{stack.prefix}:*", count=10_000))

        chat.start()
        stack.run()
        assert len(chat.notices("run_failed", 2000)) <= 100 * len(chat.messages())
        assert chat.counts()["run_failed"] == 2000
        assert len(chat.messages()) <= 3


def test_a_url_is_checked_and_shown_without_its_secret_path(service, site):
    def set_notify(url, **options):
        return service.cli("site", "set", site.name, "--notify", url, **options)

    assert "https://chat.example/..." in set_notify("https://chat.example/hooks/hunter2").stdout
    assert "hunter2" not in service.cli("site", "show", site.name, "--json").stdout
    unsigned = {"webhook": None, "webhook_secret": None}
    findings = service.cli("check", "--site", site.name, status=1, **unsigned).stdout
    assert "gets no notifications" in findings
    assert "Notifications" not in set_notify("").stdout
    assert "http" in set_notify("ftp://chat.example/", status=2).stderr
    assert "needs a secret" in set_notify("https://chat.example/", status=2, **unsigned).stderr
    assert "RONDO_NOTIFY" in service.cli("run", notify="chat", status=2).stderr


def test_remind_is_checked_and_put_in_words(service):
    daily = "preview", "--every", "day", "--tz", "UTC", "--remind"
    assert "reminds 2 hours before" in service.cli(*daily, "2 hours").stderr
    for wrong in "1 month", "400 days", "soon":
        assert "remind" in service.cli(*daily, wrong, status=2).stderr
