"""An operator's own etcd, and a proxy before it that can delay the nodes' compare-and-swaps."""

import base64
import contextlib
import http.server
import json
import subprocess
import threading

from .cluster import free_hosts
from .management import http_request
from .waiting import PATIENCE, wait_until

CLIENT_PORT, PEER_PORT = 6170, 6171


class Etcd:
    """One real member on loopback. The flags are etcd's."""

    def __init__(self, directory, *flags, scheme="http", host=None):
        self.directory = directory
        self.host = host or free_hosts()[0]
        self.address = f"{self.host}:{CLIENT_PORT}"
        self.url = f"{scheme}://{self.address}"
        self.flags = flags
        self.process = None

    def start(self):
        peer = f"http://{self.host}:{PEER_PORT}"
        with open(self.directory / "etcd.log", "ab") as log:
            self.process = subprocess.Popen(
                ["etcd", f"--data-dir={self.directory}/etcd", "--heartbeat-interval=10",
                 "--election-timeout=100", f"--listen-client-urls={self.url}",
                 f"--advertise-client-urls={self.url}", f"--listen-peer-urls={peer}",
                 f"--initial-advertise-peer-urls={peer}", f"--initial-cluster=default={peer}",
                 *self.flags], stdout=log, stderr=log)
        return self

    def kill(self):
        self.process.kill()
        self.process.wait(PATIENCE)

    def post(self, path, body):
        return http_request(self.address, "POST", path, body, None, None)

    def view(self, prefix="/wqd"):
        key = base64.b64encode(f"{prefix}/view".encode()).decode()
        [pair] = self.post("/v3/kv/range", {"key": key}).json()["kvs"]
        return json.loads(base64.b64decode(pair["value"]))


def proposed_view(swap):
    return json.loads(base64.b64decode(json.loads(swap)["success"][0]["request_put"]["value"]))


def addresses(*nodes):
    """The keys of a view's set that has these nodes."""
    return {node.address_in_cluster for node in nodes}


class Forwarder(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.server.is_holding and self.path.endswith("/txn"):
            self.server.held.append(body)
            return
        with contextlib.suppress(OSError, http.client.HTTPException):
            reply = self.server.etcd.post(self.path, body)
            self.send_response(reply.status)
            self.send_header("Content-Length", str(len(reply.body)))
            self.end_headers()
            self.wfile.write(reply.body)

    def log_message(self, *_):
        pass


class EtcdProxy(http.server.ThreadingHTTPServer):
    """While `is_holding`, a swap gets no answer, and is kept for the test to `land` later."""

    request_queue_size = 128

    def __init__(self, etcd):
        super().__init__(("127.0.0.1", 0), Forwarder)
        self.etcd = etcd
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.is_holding = False
        self.held = []
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def wait_for_swap(self, *nodes, times=1):
        """Returns the held swap that proposes these nodes as the set, once it was sent so often."""
        def matching():
            swaps = [swap for swap in self.held if set(proposed_view(swap)["set"]) == wanted]
            return len(swaps) >= times and swaps[0]

        wanted = addresses(*nodes)
        return wait_until(matching, f"a proposal of {wanted}")

    def land(self, swap):
        """Returns whether etcd took it."""
        return self.etcd.post("/v3/kv/txn", swap).json().get("succeeded", False)

    def close(self):
        self.shutdown()
        self.server_close()
