"""Real Redis deployments that can be broken: one server, a Sentinel group, or a Cluster."""

import contextlib
import subprocess
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

from redis import Connection, RedisError

from harness import free_port, wait_for

T = TypeVar("T")
DOWN_AFTER_MS = 5000


def eventually(probe: Callable[[], T | None], what: str) -> T:
    """Like `wait_for`, but a server may be away meanwhile."""

    def tolerant() -> T | None:
        with contextlib.suppress(RedisError):
            return probe()
        return None

    return wait_for(tolerant, what)


class Server:
    """One process. It saves only when told to."""

    def __init__(self, folder: Path, *lines: str, program: str = "redis-server") -> None:
        self.port = free_port()
        self.folder = folder / f"{program}-{self.port}"
        self.folder.mkdir(parents=True)
        self._program = program
        own = ["bind 127.0.0.1", f"port {self.port}"]
        if program == "redis-server":
            own += ['save ""', "repl-diskless-sync-delay 0"]
        (self.folder / "server.conf").write_text("\n".join([*own, *lines, ""]))
        self.start()

    @property
    def address(self) -> str:
        return f"127.0.0.1:{self.port}"

    @property
    def pid(self) -> int:
        return self._child.pid

    @property
    def is_master(self) -> bool:
        return bool(self.call("ROLE")[0] == b"master")

    def call(self, *words: object) -> Any:
        """Returns the reply as Redis gave it."""
        connection = cast(Any, Connection)("127.0.0.1", self.port, protocol=2, socket_timeout=60)
        try:
            connection.send_command(*words)
            return connection.read_response()
        finally:
            connection.disconnect()

    def says(self, fact: str, *words: str) -> bool:
        return fact.encode() in self.call(*(words or ["INFO"])).split()

    def start(self) -> None:
        with (self.folder / "log").open("ab") as log:
            self._child = subprocess.Popen(
                [self._program, self.folder / "server.conf"], cwd=self.folder, stdout=log
            )
        eventually(lambda: self.call("PING"), f"{self.folder} to answer")

    def kill(self) -> None:
        self._child.kill()
        self._child.wait()

    def restart(self) -> None:
        """Cleanly, with all its data."""
        with contextlib.suppress(RedisError):
            self.call("SHUTDOWN", "SAVE", "NOW")
        self.kill()
        self.start()


class Deployment:
    """One server, and the base of the others."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.servers: list[Server] = []
        self.sentinels: list[Server] = []
        try:
            self.url = self._deploy()
            self.settle()
        except BaseException:
            self.close()
            raise

    def masters(self) -> list[Server]:
        return [server for server in self.servers if server.is_master]

    def save(self) -> None:
        """Takes the snapshot that each server comes back with after a crash."""
        for server in self.servers:
            eventually(partial(server.call, "SAVE"), "a snapshot")

    def settle(self) -> None:
        """Waits until every server has its part, and every replica its data."""
        eventually(self._is_settled, "the Redis servers to settle")

    def close(self) -> None:
        for server in self.sentinels + self.servers:
            server.kill()

    def _deploy(self) -> str:
        self.servers.append(Server(self.folder))
        return f"redis://{self.servers[0].address}"

    def _is_settled(self) -> bool:
        return True


class Replicated(Deployment):
    """Each master has one replica."""

    def replica_of(self, master: Server) -> Server:
        return next(s for s in self.servers if s.says(f"master_port:{master.port}"))

    def order_failover(self, replica: Server) -> None:
        """Promotes it at once, while its master still answers."""
        raise NotImplementedError

    @contextlib.contextmanager
    def cut_off_replica(self, master: Server) -> Iterator[Server]:
        """The replica misses whatever is written meanwhile."""
        replica = self.replica_of(master)
        replica.call("CONFIG", "SET", "masterauth", "wrong", "masteruser", "nobody")
        master.call("CLIENT", "KILL", "TYPE", "replica")
        yield replica
        replica.call("CONFIG", "SET", "masterauth", "", "masteruser", "")
        replica.call("CONFIG", "REWRITE")

    def _is_settled(self) -> bool:
        following = [server for server in self.servers if server.says("master_link_status:up")]
        return 2 * len(following) == 2 * len(self.masters()) == len(self.servers)


class SentinelGroup(Replicated):
    def order_failover(self, replica: Server) -> None:
        eventually(lambda: self.sentinels[0].call("SENTINEL", "FAILOVER", "main"), "a failover")
        eventually(lambda: replica.is_master, "the promotion")

    def _deploy(self) -> str:
        master = Server(self.folder)
        self.servers.append(master)
        self.servers.append(Server(self.folder, f"replicaof 127.0.0.1 {master.port}"))
        eventually(super()._is_settled, "the replica")
        lines = [
            f"sentinel monitor main 127.0.0.1 {master.port} 2",
            f"sentinel down-after-milliseconds main {DOWN_AFTER_MS}",
            f"sentinel failover-timeout main {DOWN_AFTER_MS}",
        ]
        for _ in range(3):
            self.sentinels.append(Server(self.folder, *lines, program="redis-sentinel"))
            # Sentinels wait four of these periods before they demote an old master.
            self.sentinels[-1].call("SENTINEL", "DEBUG", "PUBLISH-PERIOD", 500, "INFO-PERIOD", 1000)
        return f"redis+sentinel://{','.join(s.address for s in self.sentinels)}/main"

    def _is_settled(self) -> bool:
        if not super()._is_settled():
            return False
        view = (
            f"master0:name=main,status=ok,address={self.masters()[0].address},slaves=1,sentinels=3"
        )
        return all(sentinel.says(view) for sentinel in self.sentinels)


class Cluster(Replicated):
    def order_failover(self, replica: Server) -> None:
        replica.call("CLUSTER", "FAILOVER", "TAKEOVER")

    def slot_of(self, shard: int) -> int:
        return int(self.servers[0].call("CLUSTER", "KEYSLOT", shard))

    def owner(self, slot: int) -> Server:
        ranges = self.masters()[0].call("CLUSTER", "SLOTS")
        port = next(nodes[0][1] for first, last, *nodes in ranges if first <= slot <= last)
        return next(server for server in self.servers if server.port == port)

    def move_slot(self, slot: int, midway: Callable[[], object] = lambda: None) -> None:
        """As `redis-cli --cluster reshard` does. `midway` runs with the keys on both nodes."""
        source = self.owner(slot)
        target, *others = [master for master in self.masters() if master is not source]
        source_id, target_id = source.call("CLUSTER", "MYID"), target.call("CLUSTER", "MYID")
        target.call("CLUSTER", "SETSLOT", slot, "IMPORTING", source_id)
        source.call("CLUSTER", "SETSLOT", slot, "MIGRATING", target_id)

        def migrate(count: int) -> bool:
            keys = source.call("CLUSTER", "GETKEYSINSLOT", slot, count)
            if keys:
                source.call("MIGRATE", "127.0.0.1", target.port, "", 0, 60_000, "KEYS", *keys)
            return bool(keys)

        migrate(2)
        midway()
        while migrate(1000):
            pass
        for master in (target, source, *others):
            master.call("CLUSTER", "SETSLOT", slot, "NODE", target_id)

    def _deploy(self) -> str:
        lines = [
            "cluster-enabled yes",
            f"cluster-node-timeout {DOWN_AFTER_MS}",
            "cluster-allow-replica-migration no",
        ]
        for _ in range(6):
            self.servers.append(Server(self.folder, *lines, f"cluster-port {free_port()}"))
        addresses = [server.address for server in self.servers]
        create = ["create", *addresses, "--cluster-replicas", "1", "--cluster-yes"]
        subprocess.run(["redis-cli", "--cluster", *create], check=True, stdout=subprocess.DEVNULL)
        return f"redis://{','.join(addresses[:2])}"

    def _is_settled(self) -> bool:
        views = [
            [(first, last, nodes[0][1]) for first, last, *nodes in server.call("CLUSTER", "SLOTS")]
            for server in self.servers
        ]
        return (
            super()._is_settled()
            and all(view == views[0] for view in views)
            and all(server.says("cluster_state:ok", "CLUSTER", "INFO") for server in self.servers)
        )


TOPOLOGIES: dict[str, type[Deployment]] = {
    "single": Deployment,
    "sentinel": SentinelGroup,
    "cluster": Cluster,
}
