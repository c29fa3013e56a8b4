"""Clients at every node of a cluster that publish and work, whatever happens to the nodes."""

import collections
import contextlib
import itertools
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

from .client import Client, Closed
from .kills import body_of, number_of, take_all
from .waiting import wait_until

QUEUE = "jobs"
PUBLISHED_EACH_ROUND, WORKED_EACH_ROUND = 8, 4
PAUSE = 0.03  # Leaves the processor to the nodes.


class Traffic:
    """Runs for the length of a `with` block. Call `check` afterwards."""

    def __init__(self, cluster):
        self.cluster = cluster
        self.numbers = itertools.count()
        self.confirmed, self.ack_sent, self.ack_stored = set(), set(), set()
        self.unflagged = []
        self.rounds = {node: 0 for node in cluster.nodes}
        self._clients = {}
        self._stopping = threading.Event()
        self._threads = ThreadPoolExecutor(len(cluster.nodes))

    def __enter__(self):
        channel = self.cluster.leader().channel(confirm=True)
        channel.declare_queue(QUEUE)
        self._publish(channel, 100)
        self._runs = [self._threads.submit(self._run, node) for node in self.cluster.nodes]
        return self

    def __exit__(self, *_):
        def has_ended():
            for client in list(self._clients.values()):
                with contextlib.suppress(OSError):
                    client.socket.shutdown(socket.SHUT_RDWR)
            return all(run.done() for run in self._runs)

        self._stopping.set()
        wait_until(has_ended, "the clients to end")
        self._threads.shutdown()
        for run in self._runs:
            run.result()

    def _publish(self, channel, count):
        numbers = {}
        try:
            for number in itertools.islice(self.numbers, count):
                numbers[channel.publish(QUEUE, body_of(number), delivery_mode=2)] = number
            channel.wait_for_confirms()
        finally:
            self.confirmed.update(numbers[tag] for tag in numbers if channel.outcomes.get(tag))

    def _note(self, message):
        number = number_of(message)
        if not message.redelivered:
            self.unflagged.append(number)
        return number

    def _work(self, channel):
        """The tasks that are prefetched at the end go back to the queue."""
        acked = set()
        try:
            channel.qos(WORKED_EACH_ROUND)
            channel.consume(QUEUE)
            for _ in range(WORKED_EACH_ROUND):
                message = channel.delivery()
                number = self._note(message)
                acked.add(number)
                self.ack_sent.add(number)
                channel.ack(message)
            channel.close()
            self.ack_stored.update(acked)
        finally:
            for message in channel.take("basic.deliver"):
                self._note(message)

    def _run(self, node):
        while not self._stopping.wait(PAUSE):
            with contextlib.suppress(Closed, OSError), contextlib.ExitStack() as cleanup:
                client = self._clients[node] = Client(node.url, handshake=False)
                cleanup.callback(client.drop)
                client.log_in()
                client.open()
                producer = client.channel(1, confirm=True)
                while not self._stopping.wait(PAUSE):
                    self._publish(producer, PUBLISHED_EACH_ROUND)
                    self._work(client.channel(2))
                    self.rounds[node] += 1

    def wait_for_progress(self, *nodes):
        """Waits for a whole round that began after this call, through each of these nodes."""
        goals = {node: self.rounds[node] + 2 for node in nodes or self.cluster.running}
        wait_until(lambda: all(self.rounds[node] >= goal for node, goal in goals.items()),
                   "tasks to be confirmed and done")

    def check(self):
        leader = self.cluster.leader()
        wait_until(lambda: not leader.api("GET", f"/queues/%2F/{QUEUE}")["messages_unacknowledged"],
                   "the workers' tasks to come back")
        left = [self._note(message) for message in take_all(leader, QUEUE)]
        assert len(left) == len(set(left)), "tasks are doubled"
        assert not self.confirmed - self.ack_sent - set(left), "confirmed tasks were lost"
        assert not self.ack_stored & set(left), "acked tasks came back"
        twice = collections.Counter(self.unflagged) - collections.Counter(set(self.unflagged))
        assert not twice, "tasks were delivered twice without the flag"
