"""The faults, in four groups that run side by side. Each fault undoes itself before it returns."""

import signal
import time
from collections.abc import Callable
from datetime import datetime
from random import Random
from typing import NamedTuple

from faults.fleet import shifted_clock
from faults.judge import owed
from faults.receiver import Manner
from faults.records import Harm, now_ms
from faults.redis_servers import Cluster, Replicated, Server, eventually
from faults.world import LEASE_S, World
from harness.process import frozen
from harness.stack import SHARD_COUNT

# It returns when a downtime of all of Rondo ended, if it caused one.
Inject = Callable[[World, Random], int | None]


class Kind(NamedTuple):
    name: str
    harm: Harm
    inject: Inject


class Group(NamedTuple):
    name: str
    kinds: list[Kind]
    pause: float  # between two faults, as a multiple of the trial's pause


def kind(harm: Harm) -> Callable[[Inject], Kind]:
    return lambda inject: Kind(inject.__name__, harm, inject)


def await_requests(world: World) -> None:
    before = world.receiver.accepted
    world.wait_for(lambda: world.receiver.accepted > before, "Rondo to send again")


@kind(Harm.NONE)
def rolling_restart(world: World, _: Random) -> None:
    for place in range(len(world.fleet.members)):
        await_requests(world)
        world.fleet.replace(place).stop()


@kind(Harm.REPEATS)
def worker_killed(world: World, random: Random) -> None:
    place = random.choice(world.fleet.places("worker"))
    await_requests(world)
    world.fleet.replace(place).kill()


@kind(Harm.NONE)
def consumer_killed(world: World, random: Random) -> None:
    world.fleet.replace(random.choice(world.fleet.places("consumer"))).kill()


@kind(Harm.NONE)
def consumers_stopped(world: World, random: Random) -> None:
    places = world.fleet.places("consumer")
    for place in places:
        world.fleet.end(place).stop()
    time.sleep(random.uniform(3, 5))
    for place in places:
        world.fleet.replace(place)


@kind(Harm.REPEATS)
def everything_killed(world: World, random: Random) -> int:
    """The workers come back first, and meet targets that passed while cancels waited in Kafka."""
    fleet = world.fleet
    for place in range(len(fleet.members)):
        fleet.end(place).kill()
    time.sleep(random.uniform(4, 6))
    down_until_ms = now_ms()
    for role in ("worker", "consumer"):
        for place in fleet.places(role):
            fleet.replace(place)
        time.sleep(1)
    await_requests(world)
    return down_until_ms


@kind(Harm.REWINDS)
def worker_frozen_past_its_lease(world: World, random: Random) -> None:
    worker = world.fleet.members[random.choice(world.fleet.places("worker"))]
    await_requests(world)
    worker.signal(signal.SIGSTOP)
    time.sleep(LEASE_S + random.uniform(0.5, 2))
    worker.signal(signal.SIGCONT)


@kind(Harm.REPEATS)
def worker_clocks_5_minutes_off(world: World, random: Random) -> None:
    fleet = world.fleet
    shifts = dict(zip(fleet.places("worker"), random.sample([5, -5], 2), strict=True))
    for place, minutes in shifts.items():
        fleet.replace(place, shifted_clock(fleet.folder, f"{minutes:+}m")).kill()
    for place, minutes in shifts.items():
        logged = datetime.fromisoformat(fleet.members[place].wait_for_log(r"^\S+Z")[0])
        assert abs(logged.timestamp() - time.time() - minutes * 60) < 120, "its clock is not off"
    await_requests(world)


def any_master(world: World, random: Random) -> Server:
    world.redis.settle()
    return random.choice(world.redis.masters())


def recover(world: World) -> None:
    world.redis.settle()
    await_requests(world)


@kind(Harm.REWINDS)
def redis_restarted(world: World, random: Random) -> None:
    any_master(world, random).restart()
    recover(world)


@kind(Harm.REWINDS)
def redis_flushed(world: World, random: Random) -> None:
    any_master(world, random).call("FLUSHALL", "ASYNC")
    recover(world)


@kind(Harm.REWINDS)
def redis_put_back_to_a_snapshot(world: World, random: Random) -> None:
    """To the one that the trial took as it began, or to a later one."""
    master = any_master(world, random)
    master.kill()
    master.start()
    recover(world)


@kind(Harm.REPEATS)
def redis_full(world: World, random: Random) -> None:
    master = any_master(world, random)
    master.call("CONFIG", "SET", "maxmemory", 1)
    time.sleep(random.uniform(0.5, 2))
    master.call("CONFIG", "SET", "maxmemory", 0)


@kind(Harm.NONE)
def redis_scripts_cleared(world: World, random: Random) -> None:
    any_master(world, random).call("SCRIPT", "FLUSH")


@kind(Harm.REWINDS)
def redis_stalled(world: World, random: Random) -> None:
    with frozen(any_master(world, random).pid):
        time.sleep(random.uniform(2.5, 4))
    recover(world)


@kind(Harm.REWINDS)
def redis_crashed_and_failed_over(world: World, random: Random) -> None:
    assert isinstance(world.redis, Replicated)
    master = any_master(world, random)
    with world.redis.cut_off_replica(master) as replica:
        time.sleep(random.uniform(0.5, 2))
        master.kill()
        eventually(lambda: replica.is_master, "the promotion")
    master.start()
    recover(world)


@kind(Harm.REWINDS)
def redis_failed_over_by_order(world: World, random: Random) -> None:
    assert isinstance(world.redis, Replicated)
    with world.redis.cut_off_replica(any_master(world, random)) as replica:
        time.sleep(random.uniform(0.5, 2))
        world.redis.order_failover(replica)
    recover(world)


@kind(Harm.REWINDS)
def redis_slot_moved(world: World, random: Random) -> None:
    assert isinstance(world.redis, Cluster)
    world.redis.settle()
    slot, pause_s = world.redis.slot_of(random.randrange(SHARD_COUNT)), random.uniform(0, 1.5)
    world.redis.move_slot(slot, midway=lambda: time.sleep(pause_s))
    # A node that loads keys of a slot which has left it needs an operator, so none may.
    servers = world.redis.servers
    world.wait_for(
        lambda: sum(bool(s.call("CLUSTER", "COUNTKEYSINSLOT", slot)) for s in servers) <= 2,
        "the old replica to drop the slot",
    )
    world.redis.save()
    recover(world)


@kind(Harm.REWINDS)
def kafka_restarted(world: World, random: Random) -> None:
    random.choice([world.services.stop, world.services.kill])("kafka")
    world.services.start("kafka")
    await_requests(world)


@kind(Harm.NONE)
def consumers_rebalanced(world: World, random: Random) -> None:
    extra = world.fleet.spawn("consumer")
    time.sleep(random.uniform(1, 3))
    extra.stop()


def newest_owed(world: World) -> str:
    """The newest series with an event that has had no effect yet, if there is one."""
    for name, series in reversed(world.workload.series.items()):
        if missing := owed(series, 0):
            return f"{name} lacks {missing}: {series}"
    return ""


@kind(Harm.NONE)
def events_topic_recreated(world: World, _: Random) -> None:
    """Once all that it holds has taken effect: what is deleted unread is beyond any promise."""
    workload = world.workload
    with workload.lock:
        workload.flush()
        try:
            world.wait_for(lambda: not newest_owed(world), "the events to be applied")
        except AssertionError as error:
            error.add_note(newest_owed(world))
            raise
        # No topic tells of an edit, so that is seen only as the absence of lag.
        world.wait_for(world.is_caught_up, "the consumers to catch up")
        time.sleep(2)
        world.wait_for(world.is_caught_up, "the relay to catch up")
        world.recreate_topic(workload.topic)
        workload.connect()


def spoiling(manner: Manner) -> Kind:
    def inject(world: World, random: Random) -> None:
        before = world.receiver.spoiled
        world.receiver.spoil(manner, random.randint(1, 4 if manner is Manner.HUGE_BODY else 100))
        world.wait_for(lambda: world.receiver.spoiled > before, "a request to spoil")
        time.sleep(0.8)
        world.receiver.spoil(Manner.ACCEPT, 0)

    # The receiver's log says exactly which requests these touch.
    return Kind(f"receiver_{manner.name.lower()}", Harm.NONE, inject)


def groups(world: World) -> list[Group]:
    redis = [
        redis_restarted,
        redis_flushed,
        redis_put_back_to_a_snapshot,
        redis_full,
        redis_scripts_cleared,
        redis_stalled,
    ]
    if isinstance(world.redis, Replicated):
        redis += [redis_crashed_and_failed_over, redis_failed_over_by_order]
    if isinstance(world.redis, Cluster):
        redis.append(redis_slot_moved)
    processes = [
        worker_killed,
        consumer_killed,
        consumers_stopped,
        everything_killed,
        worker_frozen_past_its_lease,
        worker_clocks_5_minutes_off,
    ]
    return [
        Group("processes", processes, 1.5),
        Group("redis", redis, 2),
        Group("kafka", [kafka_restarted, consumers_rebalanced, events_topic_recreated], 6),
        Group("receiver", [spoiling(manner) for manner in Manner if manner], 2),
    ]
