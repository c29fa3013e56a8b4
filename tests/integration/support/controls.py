"""A wqd whose clock a test moves. Real time passes too, so tests use times of an hour or more."""

from urllib.parse import quote

from .broker import Broker
from .client import unique
from .waiting import PATIENCE

MINUTE = 60_000
HOUR = 60 * MINUTE


class ControlledBroker(Broker):
    def __init__(self, directory, *flags):
        super().__init__(directory, "--test-controls", *flags)

    def advance(self, milliseconds):
        self.api("POST", "/test/advance-clock", {"milliseconds": milliseconds})

    def crash(self):
        """A SIGKILL and a recovery, across which the clock is kept. Returns a new channel."""
        self.api("POST", "/test/crash")
        return self.channel()

    def expect(self, queue, ready=0, unacked=0, delayed=0, parked=0):
        """Waits until the queue has exactly these counts."""
        self.api("POST", "/test/wait", {
            "queue": queue, "timeout_ms": (PATIENCE - 5) * 1000, "ready": ready,
            "unacked": unacked, "delayed": delayed, "parked": parked})

    def set_policy(self, queue, arguments):
        """Gives the queue these settings by policy, which names them without the "x-"."""
        definition = {name.removeprefix("x-"): value for name, value in arguments.items()}
        self.api("PUT", f"/policies/%2F/{quote(queue)}",
                 {"pattern": f"^{queue}$", "definition": definition})

    def declare_by_argument(self, arguments):
        return self.channel().declare_queue(arguments=arguments)

    def declare_by_policy(self, arguments):
        queue = self.channel().declare_queue(unique())
        self.set_policy(queue, arguments)
        return queue

    def metric(self, name):
        """The sum of a metric's samples."""
        samples = [line for line in self.http("GET", "/metrics").text.splitlines()
                   if line.replace("{", " ").split(" ")[0] == name]
        assert samples, f"there is no metric {name}"
        return sum(float(sample.split()[-1]) for sample in samples)
