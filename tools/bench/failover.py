"""How fast three nodes are, and how long they take to get over the loss of one."""

import json
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import pairwise
from pathlib import Path
from statistics import median

import pika
from rig import BIN, Broker, Figures, fill, finish_load, start_load, wait_until
from scale import BACKLOG
from throughput import rate

RUNS = 3
PERSISTENT = pika.BasicProperties(delivery_mode=2)


class Node(Broker):
    """Its URL stays the same across its starts."""

    def __init__(self, directory: Path, host: str, members: list[str], secret: Path) -> None:
        self.host = host
        super().__init__(directory, "--bind", host, "--port", "6110", "--http-port", "6111",
                         "--cluster", ",".join(f"{each}:6100" for each in members),
                         "--node", f"{host}:6100", "--cluster-secret-file", str(secret))

    def signal_machine(self, number: signal.Signals) -> None:
        """Signals the node and its etcd."""
        pid = self.process.pid
        for each in [pid, *Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]:
            os.kill(int(each), number)

    def whole_under(self) -> str | None:
        """The leader's name, if this node sees all three in sync."""
        answer = subprocess.run([BIN / "wqctl", "--data-dir", self.directory, "cluster", "status",
                                 "--json"], capture_output=True, check=False)
        status = json.loads(answer.stdout) if answer.returncode == 0 else None
        if status and status["etcd"] and all(node["in_sync"] for node in status["nodes"]):
            return str(status["leader"])
        return None


@contextmanager
def new_cluster(parent: Path) -> Iterator[list[Node]]:
    hosts = [f"127.{os.getpid() % 250 + 1}.61.{number}" for number in (1, 2, 3)]
    with ExitStack() as cleanup:
        cleanup.callback(os.sync)
        directory = Path(cleanup.enter_context(
            tempfile.TemporaryDirectory(prefix="wqd-bench-", dir=parent)))
        (directory / "secret").write_text(secrets.token_hex(16))
        nodes = []
        for host in hosts:
            nodes.append(Node(directory / host, host, hosts, directory / "secret"))
            cleanup.callback(nodes[-1].stop, signal.SIGKILL)
        yield nodes


def roles(nodes: list[Node]) -> list[Node]:
    """Waits until all are in sync, and returns them with the leader first."""
    leaders: set[str | None] = set()

    def agree() -> bool:
        time.sleep(0.1)
        leaders.clear()
        leaders.update(node.whole_under() for node in nodes)
        return len(leaders) == 1 and None not in leaders

    wait_until(agree, seconds=900)
    return sorted(nodes, key=lambda node: f"wqd@{node.host}:6100" not in leaders)


class Publisher(threading.Thread):
    """Sends one task at a time, connects again when it must, and notes when each is confirmed."""

    def __init__(self, node: Node) -> None:
        super().__init__(daemon=True)
        self.parameters = pika.URLParameters(node.url)
        self.confirmed_at: list[float] = []
        self.is_over = False
        self.start()

    def run(self) -> None:
        while not self.is_over:
            with suppress(pika.exceptions.AMQPError), \
                    pika.BlockingConnection(self.parameters) as connection:
                channel = connection.channel()
                channel.confirm_delivery()
                while not self.is_over:
                    channel.basic_publish("", "deep", b"task", PERSISTENT)
                    self.confirmed_at.append(time.perf_counter())
            time.sleep(0.005)

    def await_confirms(self) -> None:
        enough = len(self.confirmed_at) + 100
        wait_until(lambda: len(self.confirmed_at) >= enough)


def longest_silence(through: Node, fault: Callable[[], object]) -> float:
    publisher = Publisher(through)
    publisher.await_confirms()
    fault()
    publisher.await_confirms()
    publisher.is_over = True
    publisher.join()
    return max(later - earlier for earlier, later in pairwise(publisher.confirmed_at))


def killing(victim: Node, through: Node) -> float:
    silence = longest_silence(through, lambda: victim.stop(signal.SIGKILL))
    victim.start()
    return silence


def stopping(victim: Node, through: Node) -> float:
    silence = longest_silence(through, victim.stop)
    victim.start()
    return silence


def freezing(victim: Node, through: Node) -> float:
    silence = longest_silence(through, lambda: victim.signal_machine(signal.SIGSTOP))
    victim.signal_machine(signal.SIGCONT)
    return silence


def handing_over(leader: Node, through: Node) -> float:
    return longest_silence(through, lambda: leader.control("cluster", "handover"))


def rejoining(nodes: list[Node]) -> Figures:
    leader, _, wiped = roles(nodes)
    wiped.stop(signal.SIGKILL)
    shutil.rmtree(wiped.directory)
    busy = start_load(leader.url, "-u busy -f persistent -s 1024 -r 20000 -c 1000 -q 1000")
    began = time.perf_counter()
    wiped.start()
    peak_mib = 0.0

    def has_rejoined() -> bool:
        nonlocal peak_mib
        for _ in range(20):
            peak_mib = max(peak_mib, *(node.anonymous_mib() for node in nodes))
            time.sleep(0.01)
        return wiped.whole_under() is not None

    wait_until(has_rejoined, seconds=900)
    yield "a wiped node rejoins, beside 20,000 tasks a second", (
        f"{time.perf_counter() - began:.0f} s")
    yield "the most memory on any node meanwhile", f"{peak_mib:.0f} MiB"
    busy.send_signal(signal.SIGINT)
    yield "the longest wait for a delivery meanwhile", (
        f"{finish_load(busy)['latency_ms']['delivery']['max']:.0f} ms")


def replicated(parent: Path, _: str | None) -> Figures:
    with new_cluster(parent) as nodes:
        leader, standby, _other = roles(nodes)
        for name in "durable", "web-tasks", "fair-dispatch", "synced", "fill":
            runs = [[rate(name, node.url, "") for node in (leader, standby)] for _ in range(RUNS)]
            direct, forwarded = (median(column) for column in zip(*runs))
            yield f"{name} on three nodes", f"{direct:,.0f}/s, by a standby {forwarded:,.0f}/s"


def cluster(parent: Path, _: str | None) -> Figures:
    with new_cluster(parent) as nodes:
        fill(roles(nodes)[0].url, "deep", BACKLOG, 200)
        for what, fault, victim in (("the leader is killed", killing, 0),
                                    ("the leader is stopped", stopping, 0),
                                    ("the leader hands over", handing_over, 0),
                                    ("the leader freezes", freezing, 0),
                                    ("a standby is killed", killing, 1),
                                    ("a standby freezes", freezing, 1)):
            seconds = []
            for _run in range(RUNS):
                time.sleep(2)  # A leader moves etcd's leadership off its own machine.
                ordered = roles(nodes)
                seconds.append(fault(ordered[victim], ordered[2]))
            yield f"no confirms when {what}", (
                f"{median(seconds):.2f} s, at most {max(seconds):.2f} s")
        yield from rejoining(nodes)
