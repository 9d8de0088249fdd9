"""A pool's limits hold over its sites and over all workers."""

import threading
import time

from admin.client import serve, sign_in
from harness import Answer, events, wait_for
from harness.rebuild import being_rebuilt
from harness.stack import shard_keys


def send_series(stack, sites, each):
    stack.send(
        *(events.feed_saved(site=site) for site in sites),
        *(events.entry_submitted(str(n), site=site) for site in sites for n in range(each)),
    )


class Gate:
    """A receiver's rule that keeps each request open until the test lets it go."""

    def __init__(self):
        self.lock = threading.Lock()
        self.open = []
        self.most = 0
        self.is_shut = True

    def __call__(self, _):
        with self.lock:
            if not self.is_shut:
                return Answer()
            self.open.append(threading.Event())
            self.most = max(self.most, len(self.open))
            return Answer(after=self.open[-1])

    def let_go(self, for_good=False):
        with self.lock:
            self.is_shut = not for_good
            while self.open:
                self.open.pop().set()

    def fills(self, count):
        wait_for(lambda: len(self.open) >= count, f"{count} open requests")


def test_three_processes_keep_and_fill_a_pool_also_after_one_is_killed(stack, receiver):
    sites = [f"site{number}" for number in range(8)]
    receiver.rule = gate = Gate()
    stack.settings["lease"] = "4s"
    _, api = serve(stack, "consumer,admin")
    stack.cli("pool", "set", "shared", "--concurrency", 20)
    for site in sites:
        api.call("PATCH", f"/v1/sites/{site}", {"pool": "shared"}).json()
    send_series(stack, sites, 30)
    try:
        first = stack.run(roles="worker")
        gate.fills(20)
        others = [stack.run(roles="worker") for _ in range(2)]
        wait_for(lambda: len(api.get("/v1/overview")["workers"]) == 3 * 4, "all workers")
        for _ in range(3):
            gate.let_go()
            gate.fills(20)

        first.kill()
        for _ in range(2):
            gate.let_go()
            gate.fills(20)
        assert gate.most == 20
    finally:
        gate.let_go(for_good=True)
    stack.topic("attempts").wait(240)
    assert all(process.running for process in others)


def expect_40_a_second(stack, count, began_ms):
    starts = sorted(attempt.started_ms for attempt in stack.topic("attempts").wait(count))
    # A loaded machine can only make a request later, so this bound cannot fail by chance.
    first_claim_ms = max(began_ms, starts[0] - 500)
    assert all(start >= first_claim_ms + 25 * number - 21 for number, start in enumerate(starts))


def test_a_rate_on_a_servers_pool_holds_over_its_sites(stack, receiver):
    stack.cli("pool", "set", f"127.0.0.1:{receiver.port}", "--rate", 40)
    for _ in range(2):
        stack.run()
    began_ms = time.time() * 1000

    send_series(stack, [f"site{number}" for number in range(20)], 3)

    expect_40_a_second(stack, 60, began_ms)


def store_60_due_series_in_a_pool(stack):
    stack.cli("pool", "set", f"127.0.0.1:{stack.receiver.port}", "--rate", 40)
    consumer = stack.run(roles="consumer")
    send_series(stack, ["acme"], 60)
    stack.series("acme/7/3/59")
    consumer.stop()


def test_a_new_worker_keeps_to_a_pool_while_the_shard_of_the_pools_waits_for_events(stack):
    store_60_due_series_in_a_pool(stack)
    positions, meta = (shard_keys(stack.prefix, name)[0] for name in ("position", "meta"))
    stack.redis().delete(positions)
    stack.redis().hdel(meta, "watermark_ms")
    began_ms = time.time() * 1000

    stack.run(roles="worker")

    expect_40_a_second(stack, 60, began_ms)
    assert not stack.redis().hexists(meta, "watermark_ms")


def test_a_new_worker_waits_while_the_shard_of_the_pools_is_rebuilt(stack, receiver):
    store_60_due_series_in_a_pool(stack)
    redis, meta = stack.redis(), shard_keys(stack.prefix, "meta")[0]
    sites_meta = stack.key("form/acme").replace("form/acme", "meta")
    redis.hdel(meta, "replication_id")

    with being_rebuilt(redis, meta):
        stack.run()
        first_beat = wait_for(lambda: redis.hget(sites_meta, "heartbeat_ms"), "a heartbeat")
        wait_for(lambda: redis.hget(sites_meta, "heartbeat_ms") != first_beat, "the next one")
        assert not receiver.requests
        began_ms = time.time() * 1000

    expect_40_a_second(stack, 60, began_ms)


def test_sites_that_hang_leave_part_of_their_servers_pool_to_one_that_answers(stack, receiver):
    release = threading.Event()
    receiver.rule = lambda request: Answer(
        after=None if request.data["site"] == "acme" else release
    )
    stack.run(request_timeout="5m")
    send_series(stack, ["acme"], 1)
    stack.topic("attempts").wait()
    try:
        send_series(stack, [f"site{number}" for number in range(550)], 2)
        receiver.wait(800)

        stack.send(*(events.entry_submitted(f"later{number}") for number in range(50)))

        stack.topic("attempts").wait(51)
        assert len(receiver.requests) - 51 <= 1024
    finally:
        release.set()
    stack.topic("attempts").wait(51 + 1100)


def test_pools_are_set_listed_deleted_and_rebuilt(stack, receiver):
    process, api = serve(stack)
    server = f"127.0.0.1:{receiver.port}"
    mistyped = stack.cli("site", "set", "acme", "--pool", "shraed", status=2)
    assert "no pool shraed" in mistyped.stderr
    assert "forms.example:443" in stack.cli("pool", "set", "https://a.example", status=2).stderr
    stack.cli("pool", "set", "shared", "--concurrency", 20)
    api.call("PATCH", "/v1/pools/shared", {"rate": 5}).json()
    api.call("PATCH", "/v1/pools/Forms.Example:443", {}).json()
    assert "shared" in stack.cli("site", "set", "acme", "--pool", "shared").stdout
    for site in ("one", "two"):
        stack.cli("site", "set", site)
    own = sign_in(stack, process, "--site", "acme")
    own.call("PATCH", "/v1/sites/acme", {"pool": ""}).problem(403)

    def listed():
        pools = stack.json("pool", "list")
        return [(p["pool"], p["concurrency"], p["rate"], p["sites"]) for p in pools]

    pools = [(server, 1024, 0, 2), ("forms.example:443", 1024, 0, 0), ("shared", 20, 5, 1)]
    assert listed() == pools
    process.stop()
    redis = stack.redis()
    redis.unlink(*redis.scan_iter(f"{stack.prefix}:*", count=10_000))
    stack.cli("restore")
    assert listed() == pools

    assert "still has sites" in stack.cli("pool", "delete", "shared", status=1).stderr
    stack.cli("site", "set", "acme", "--pool", "")
    stack.cli("pool", "delete", "shared")
    assert listed() == [(server, 1024, 0, 3), pools[1]]
