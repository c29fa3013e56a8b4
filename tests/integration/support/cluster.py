"""Three real nodes, with real etcd, whose processes a test controls."""

import contextlib
import http.client
import json
import os
import re
import secrets
import select
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

from .broker import Broker
from .client import Closed
from .waiting import PATIENCE, wait_until

PEER_PORT, AMQP_PORT, HTTP_PORT = 6150, 6160, 6161
# Longer than the default, so that a loaded machine is seldom taken for a dead one.
TIMEOUT = "3s"
# For a test in which nothing goes silent, and which counts the leaders.
LONG_TIMEOUT = "12s"
JOURNAL_KEY_PREFIX = b" " + b"J".hex().encode()


def free_hosts():
    """Three loopback addresses that no other test has, so that every port is free on them."""
    network = f"127.{1 + secrets.randbelow(254)}.{secrets.randbelow(256)}"
    return [f"{network}.{number}" for number in (1, 2, 3)]


def has_entries(directory):
    with contextlib.suppress(OSError):
        return bool(os.listdir(directory))
    return False


def confirms_so_far(channel):
    """The outcomes that have reached the client by now."""
    with contextlib.suppress(Closed):
        while select.select([channel.client.socket], [], [], 0)[0]:
            channel.client.pump()
    return channel.outcomes


def confirms_until_closed(channel):
    with contextlib.suppress(Closed):
        channel.client.wait_for_close()
    return channel.outcomes


class Node(Broker):
    """A `Broker` in a cluster. Its ports stay the same across its starts."""

    def __init__(self, directory, host, *flags, **options):
        super().__init__(directory, "--bind", host, "--port", AMQP_PORT, "--http-port", HTTP_PORT,
                         *flags, **options)
        self.host = host
        self.address_in_cluster = f"{host}:{PEER_PORT}"
        self.name = f"wqd@{self.address_in_cluster}"
        self.is_frozen = False

    @property
    def runs(self):
        return self.process is not None and not self.is_frozen

    @property
    def terms(self):
        """How often it has begun to lead."""
        return self.log.count("leading the cluster")

    @property
    def last_epoch_led(self):
        epochs = re.findall(r"leading the cluster, in epoch (\d+)", self.log)
        return max(map(int, epochs), default=0)

    @property
    def full_copies(self):
        return self.log.count("taking a full copy")

    def status(self):
        """Its view of the cluster, by its local socket, or None while it is changing roles."""
        self.assert_running()
        with contextlib.suppress(OSError, http.client.HTTPException), \
                contextlib.ExitStack() as cleanup:
            directory = os.open(self.data_dir, os.O_PATH)  # A socket's path must be short.
            cleanup.callback(os.close, directory)
            link = http.client.HTTPConnection("localhost")
            link.sock = cleanup.enter_context(socket.socket(socket.AF_UNIX))
            link.sock.settimeout(PATIENCE)
            link.sock.connect(f"/proc/self/fd/{directory}/wqd.sock")
            link.request("GET", "/api/cluster")
            with link.getresponse() as reply:
                return json.load(reply) if reply.status == 200 else None
        return None

    def wait_for_status(self, **expected):
        seen = []

        def matches():
            seen[:] = [self.status() or {}]
            return expected.items() <= seen[0].items()

        try:
            wait_until(matches, f"{expected} from {self.name}")
        except AssertionError as failure:
            raise AssertionError(f"{failure}; last: {seen}\n{self.log[-3000:]}") from None

    def check(self, name):
        """The HTTP status of a health check."""
        return self.http("GET", f"/api/health/checks/{name}").status

    def metrics(self):
        lines = self.http("GET", "/metrics").text.splitlines()
        samples = (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
        return {name: float(value) for name, value in samples}

    def add_queues(self, count):
        """In small imports, since a leader does nothing else during one."""
        for first in range(0, count, 250):
            self.api("POST", "/definitions", {"queues": [
                {"vhost": "/", "name": f"queue-{number}"}
                for number in range(first, min(count, first + 250))]})

    def stored_bodies(self, queue):
        """What its own disk holds."""
        return [message["payload"].encode() for message in self.dump(queue)]

    def stored_items(self):
        """Every key and value of a backup, but for the journal, which each node trims itself."""
        with tempfile.TemporaryDirectory(dir=self.log_path.parent) as folder:
            self.wqdump("--backup", f"{folder}/copy")
            [generation] = Path(folder).glob("copy/generation-*")
            dump = subprocess.run(["mdb_dump", generation], capture_output=True, check=True).stdout
        lines = [line for line in dump.splitlines() if line.startswith(b" ")]
        return {key: value for key, value in zip(lines[::2], lines[1::2])
                if not key.startswith(JOURNAL_KEY_PREFIX)}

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
        os.waitid(os.P_PID, self.pid, os.WSTOPPED)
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
        """Loses its disk."""
        if self.process is not None:
            self.kill()
        shutil.rmtree(self.data_dir)


class Cluster:
    """Nothing runs until `start`. The flags are given to each node.

    The nodes are on loopback, or on the machines of a `Network`.
    """

    def __init__(self, directory, *flags, hosts=None, network=None, timeout=TIMEOUT):
        hosts = hosts or (network.hosts if network else free_hosts())
        directory.mkdir(parents=True, exist_ok=True)
        self.secret = directory / "secret"
        self.secret.write_text(secrets.token_hex(16))
        members = ",".join(f"{host}:{PEER_PORT}" for host in hosts)
        self.nodes = [
            Node(directory / f"node{number}", host, *flags, "--cluster", members, "--node",
                 f"{host}:{PEER_PORT}", "--cluster-secret-file", self.secret, "--cluster-timeout",
                 timeout, wrapper=network.wrapper(host) if network else ())
            for number, host in enumerate(hosts)]

    @property
    def running(self):
        return [node for node in self.nodes if node.runs]

    def start(self):
        """Starts the nodes that are down, and returns the leader once all three are in sync."""
        for node in self.nodes:
            if node.process is None:
                node.start()
            elif node.is_frozen:
                node.wake()
        return self.leader()

    def kill(self):
        """Ends all three at one instant, so that none learns of another's end."""
        for node in self.running:
            node.freeze()
        for node in self.nodes:
            if node.process is not None:
                node.kill()

    def others(self, node):
        return [other for other in self.nodes if other is not node]

    @staticmethod
    def agreed_leader(nodes):
        expected = {node.name for node in nodes}
        views = [node.status() for node in nodes]
        for view in views:
            if not (view and view["serving"] and view["etcd"]
                    and (view["leader"], view["epoch"]) == (views[0]["leader"], views[0]["epoch"])
                    and {each["name"] for each in view["nodes"] if each["in_sync"]} == expected):
                return None
        return next((node for node in nodes if node.name == views[0]["leader"]), None)

    def leader(self, among=None):
        """Waits until the nodes that run, and only they, are in sync under one that serves."""
        try:
            return wait_until(lambda: self.agreed_leader(among or self.running), "a leader",
                              timeout=2 * PATIENCE)
        except AssertionError as failure:
            logs = "".join(f"\n--- {node.name}\n{node.log[-3000:]}" for node in self.nodes)
            raise AssertionError(f"{failure}{logs}") from None

    def roles(self):
        """The leader, and then the two standbys."""
        leader = self.leader()
        return leader, *self.others(leader)

    @property
    def terms(self):
        return sum(node.terms for node in self.nodes)

    def assert_stores_equal(self):
        """The leader may still be reclaiming, so one look is not enough."""
        def are_equal():
            first, *others = [node.stored_items() for node in self.nodes]
            assert first, "a store is empty"
            return all(other == first for other in others)

        self.leader()
        wait_until(are_equal, "the stores to be equal key for key")

    def finish(self):
        """Each node that is still meant to run must stop cleanly, with no leak."""
        with contextlib.ExitStack() as stops:
            for node in self.nodes:
                node.disconnect_all()
                if node.process is not None:
                    stops.callback(node.wait_for_exit, 0)
                    if node.process.poll() is None:
                        node.wake()
                        node.process.terminate()
