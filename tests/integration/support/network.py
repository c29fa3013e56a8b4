"""Three machines and a router, as network namespaces, between which a test can cut links.

The test's own thread moves into the router's namespace, and always reaches all three machines.
Nothing here touches the real network, and the namespaces end with their last descriptor.
"""

import ctypes
import os
import subprocess
from pathlib import Path

import pytest

CLONE_NEWNET = 0x40000000
libc = ctypes.CDLL(None, use_errno=True)


def open_own_namespace():
    return os.open("/proc/thread-self/ns/net", os.O_RDONLY)


def path_of(descriptor):
    return f"/proc/{os.getpid()}/fd/{descriptor}"


def run(command, wrapper=()):
    subprocess.run([*wrapper, "sh", "-ec", command], check=True,
                   env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"})


class Network:
    """Skips the test, saying why, where namespaces cannot be made."""

    hosts = ["10.0.1.2", "10.0.2.2", "10.0.3.2"]

    def __init__(self):
        self._home = open_own_namespace()
        self._machines = {}
        self._cuts = set()
        for host in [*self.hosts, "router"]:
            if libc.unshare(CLONE_NEWNET) != 0:
                self.close()
                pytest.skip("needs root, for network namespaces of its own")
            self._machines[host] = open_own_namespace()

    def wire(self):
        Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
        run("ip link set lo up")
        for host in self.hosts:
            gateway, device = self.gateway(host), self._device(host)
            run(f"""ip link add name {device} type veth peer name eth0 \
                        netns {path_of(self._machines[host])}
                    ip address add {gateway}/24 dev {device}
                    ip link set {device} up""")
            run(f"""ip link set lo up
                    ip address add {host}/24 dev eth0
                    ip link set eth0 up
                    ip route add 10.0.0.0/16 via {gateway}""", self.wrapper(host))

    def _device(self, host):
        return f"port{self.hosts.index(host)}"

    @staticmethod
    def gateway(host):
        """The address from which the test's clients reach that machine."""
        return host.removesuffix("2") + "1"

    def wrapper(self, host):
        return ["nsenter", f"--net={path_of(self._machines[host])}"]

    def cut(self, node, *others):
        """Drops the packets between `node` and each of the others, and tells neither."""
        for other in others:
            for pair in {(node.host, other.host), (other.host, node.host)} - self._cuts:
                run("ip rule add from %s to %s blackhole" % pair)
                self._cuts.add(pair)

    def heal(self):
        while self._cuts:
            run("ip rule del from %s to %s blackhole" % self._cuts.pop())

    def throttle(self, node, rate):
        """Limits what the node receives, to a rate such as "8mbit"."""
        run(f"tc qdisc replace dev {self._device(node.host)} root tbf rate {rate} burst 128k"
            " latency 50ms")

    def unthrottle(self, node):
        run(f"tc qdisc del dev {self._device(node.host)} root")

    def close(self):
        if self._machines and libc.setns(self._home, CLONE_NEWNET) != 0:
            raise OSError(ctypes.get_errno(), "cannot leave the test's network")
        for descriptor in [self._home, *self._machines.values()]:
            os.close(descriptor)
