"""Three real nodes on loopback, with real etcd, whose processes a test controls."""

import contextlib
import http.client
import os
import secrets
import signal
import shutil
from pathlib import Path
from urllib.parse import urlsplit

from .broker import Broker
from .management import http_request
from .waiting import PATIENCE, wait_until

PEER_PORT = 6100


def free_hosts():
    """Three loopback addresses that no other test has, so that every port is free on them."""
    network = f"127.{1 + secrets.randbelow(254)}.{secrets.randbelow(256)}"
    return [f"{network}.{number}" for number in (1, 2, 3)]


class Node(Broker):
    """A `Broker` in a cluster. Its ports stay the same across its starts."""

    def __init__(self, directory, host, *flags, **options):
        super().__init__(directory, "--bind", host, "--port", PEER_PORT + 10, "--http-port",
                         PEER_PORT + 11, *flags, **options)
        self.host = host
        self.name = f"wqd@{host}:{PEER_PORT}"
        self.is_frozen = False

    @property
    def runs(self):
        return self.process is not None and not self.is_frozen

    def status(self):
        """Its view of the cluster, or None while it is changing roles."""
        self.assert_running()
        with contextlib.suppress(OSError, http.client.HTTPException):
            reply = http_request(urlsplit(self.http_url).netloc, "GET", "/api/cluster", None,
                                 ("guest", "guest"), None)
            if reply.status == 200:
                return reply.json()
        return None

    def etcd_pids(self):
        children = Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text()
        return [int(pid) for pid in children.split()]

    def signal_etcd(self, number):
        for pid in self.etcd_pids():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)

    def freeze(self):
        """As when its whole machine stops, with every connection left open."""
        self.process.send_signal(signal.SIGSTOP)
        self.signal_etcd(signal.SIGSTOP)
        self.is_frozen = True

    def wake(self):
        self.signal_etcd(signal.SIGCONT)
        self.process.send_signal(signal.SIGCONT)
        self.is_frozen = False

    def kill(self):
        """Its etcd dies with it."""
        etcd = [Path(f"/proc/{pid}/fd") for pid in self.etcd_pids()]
        super().kill()
        self.is_frozen = False
        wait_until(lambda: not any(map(has_entries, etcd)), "etcd to end")

    def wipe(self):
        shutil.rmtree(self.data_dir)


def has_entries(directory):
    with contextlib.suppress(OSError):
        return bool(os.listdir(directory))
    return False


class Cluster:
    """Nothing runs until `start`. The flags are given to each node."""

    def __init__(self, directory, *flags, hosts=None):
        hosts = hosts or free_hosts()
        directory.mkdir(parents=True, exist_ok=True)
        self.secret = directory / "secret"
        self.secret.write_text(secrets.token_hex(16))
        members = ",".join(f"{host}:{PEER_PORT}" for host in hosts)
        self.nodes = [
            Node(directory / f"node{number}", host, "--cluster", members, "--node",
                 f"{host}:{PEER_PORT}", "--cluster-secret-file", self.secret, *flags)
            for number, host in enumerate(hosts)]

    @property
    def running(self):
        return [node for node in self.nodes if node.runs]

    def start(self):
        """Starts the nodes that are down, and returns the leader once all three are in sync."""
        for node in self.nodes:
            if node.process is None:
                node.start()
        return self.leader()

    def others(self, node):
        return [other for other in self.nodes if other is not node]

    def _agreed_leader(self):
        expected = [node.name for node in self.running]
        views = [node.status() for node in self.running]
        for view in views:
            if not (view and view["serving"] and view["etcd"]
                    and (view["leader"], view["epoch"]) == (views[0]["leader"], views[0]["epoch"])
                    and [each["name"] for each in view["nodes"] if each["in_sync"]] == expected):
                return None
        return next((node for node in self.running if node.name == views[0]["leader"]), None)

    def leader(self):
        """Waits until the nodes that run, and only they, are in sync under one that serves."""
        try:
            return wait_until(self._agreed_leader, "a leader", timeout=2 * PATIENCE)
        except AssertionError as failure:
            logs = "".join(f"\n--- {node.name}\n{node.log[-3000:]}" for node in self.nodes)
            raise AssertionError(f"{failure}{logs}") from None

    def roles(self):
        """The leader, and then the two standbys."""
        leader = self.leader()
        return leader, *self.others(leader)

    def finish(self):
        """Each node that is still meant to run must stop cleanly, with no leak."""
        with contextlib.ExitStack() as stops:
            for node in self.nodes:
                node.disconnect_all()
                if node.process is not None:
                    stops.callback(node.wait_for_exit, 0)
                    node.wake()
                    node.process.terminate()
