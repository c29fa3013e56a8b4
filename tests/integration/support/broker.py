"""A broker to test: any AMQP server by its URL, or a wqd process that the test controls."""

import contextlib
import itertools
import select
import signal
import subprocess
import threading
from pathlib import Path
from urllib.parse import urlsplit

import pika

from .client import Address, Client
from .management import http_request, result_of
from .programs import BIN_DIR, assert_no_sanitizer_report, environment, json_lines, run_program
from .waiting import PATIENCE, wait_until


class Server:
    """Opens connections to the broker at `url`, and closes those that a test leaves open."""

    def __init__(self, url):
        self.url = url
        self.clients = []
        self._pika_connections = []

    @property
    def address(self):
        return Address.parse(self.url)

    @property
    def port(self):
        return self.address.port

    def connect(self, **options):
        """A frame-level `Client`, which takes the options."""
        self.clients.append(Client(self.url, **options))
        return self.clients[-1]

    def channel(self, confirm=False, **options):
        """A frame-level `Channel` on a connection of its own."""
        return self.connect(**options).channel(confirm=confirm)

    def pika(self, user=None, password=None, vhost=None, **options):
        """A pika BlockingConnection; the options are those of pika.ConnectionParameters."""
        address = self.address
        credentials = pika.PlainCredentials(user or address.user, password or address.password)
        self._pika_connections.append(pika.BlockingConnection(pika.ConnectionParameters(
            address.host, address.port, vhost or address.vhost, credentials, **options)))
        return self._pika_connections[-1]

    def disconnect_all(self):
        while self.clients:
            self.clients.pop().drop()
        while self._pika_connections:
            with contextlib.suppress(pika.exceptions.AMQPError):
                self._pika_connections.pop().close()

    def delete_declared(self):
        """Disconnects, and deletes what was declared under a name from `unique`."""
        declared = set().union(*(client.declared for client in self.clients))
        self.disconnect_all()
        if declared:
            with Client(self.url) as client:
                channel = client.channel()
                for kind, name in declared:
                    channel.call(f"{kind}.delete", **{kind: name})


class Broker(Server):
    """A real wqd. Each start takes free ports, so read `url` and `http_url` anew after one.

    `wrapper` is a command put before wqd's, such as ["prlimit", "--nofile=64"].
    """

    def __init__(self, directory, *flags, data_dir=None, env=None, wrapper=()):
        super().__init__(None)
        Path(directory).mkdir(parents=True, exist_ok=True)
        self.data_dir = Path(data_dir or Path(directory) / "data")
        self.log_path = Path(directory) / "wqd.log"
        self.flags = list(flags)
        self.env = env
        self.wrapper = list(wrapper)
        self.process = None
        self._output = []
        self._reading = threading.Lock()  # A test's threads may all ask for a URL.

    @property
    def log(self):
        """Standard error of every start so far."""
        return self.log_path.read_text(errors="replace")

    @property
    def pid(self):
        return self.process.pid

    @property
    def http_url(self):
        return self.output_line(1)

    def url_of(self, scheme):
        """The URL of a listener that was asked for, such as "amqps"."""
        urls = map(self.output_line, itertools.count())
        return next(url for url in urls if url.startswith(scheme + ":"))

    def start(self, *flags):
        """Returns once wqd serves. `flags` are added for this start only."""
        assert self.process is None, "wqd is already running"
        command = [*self.wrapper, BIN_DIR / "wqd", "--data-dir", self.data_dir, "--port", 0,
                   *self.flags, *flags]
        with self.log_path.open("ab") as log:
            self.process = subprocess.Popen(
                list(map(str, command)), stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                stderr=log, bufsize=0, env=environment(self.env))
        self._output = []
        self.url = self.output_line(0)
        return self

    def output_line(self, index):
        """A line of this start's standard output, waited for if need be."""
        with self._reading:
            while len(self._output) <= index:
                readable, _, _ = select.select([self.process.stdout], [], [], PATIENCE)
                line = self.process.stdout.readline() if readable else b""
                if not line:
                    raise AssertionError(f"wqd printed no line {index + 1}; its log:\n{self.log}")
                self._output.append(line.decode().strip())
            return self._output[index]

    def wait_for_log(self, text):
        wait_until(lambda: text in self.log, f"{text!r} in the log")

    def wait_for_exit(self, status):
        """Waits for the process to end, and checks how it did."""
        process, self.process = self.process, None
        try:
            process.wait(PATIENCE)
        finally:
            process.kill()
            process.stdout.close()
        assert_no_sanitizer_report(self.log)
        if process.returncode != status:
            raise AssertionError(
                f"wqd exited with {process.returncode}, not {status}:\n{self.log[-8000:]}")

    def assert_running(self):
        if self.process.poll() is not None:
            self.wait_for_exit("still running")

    def kill(self):
        self.assert_running()
        self.process.kill()
        self.wait_for_exit(-signal.SIGKILL)

    def stop(self, signal_number=signal.SIGTERM):
        """Connections still open are dropped once the signal is sent, to spare wqd its wait."""
        self.assert_running()
        self.process.send_signal(signal_number)
        self.disconnect_all()
        self.wait_for_exit(0)

    def restart(self, *flags):
        self.stop()
        return self.start(*flags)

    def crash_and_restart(self, *flags):
        self.kill()
        return self.start(*flags)

    def finish(self):
        """Ends a test: a broker still meant to run must stop cleanly, with no leak."""
        self.disconnect_all()
        if self.process is not None:
            self.stop()

    def wqdump(self, *args, **options):
        return run_program("wqdump", self.data_dir, *args, **options)

    def dump(self, *args):
        """The objects that `wqdump DIR ARGS --json` prints."""
        return json_lines(self.wqdump(*args, "--json").stdout)

    def wqctl(self, *args, **options):
        return run_program("wqctl", "--data-dir", self.data_dir, *args, **options)

    def http(self, method, path, body=None, auth=("guest", "guest"), headers=None):
        """One request to the management port."""
        return http_request(urlsplit(self.http_url).netloc, method, path, body, auth, headers)

    def api(self, method, path, body=None, **options):
        """A request under /api that must succeed; returns its JSON, if it has any."""
        return result_of(self.http(method, "/api" + path, body, **options), method, path)
