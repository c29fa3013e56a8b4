"""Who can reach wqd. Each broker is in a network namespace with addresses besides loopback."""

import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from support import PATIENCE

OTHER_V4, OTHER_V6 = "192.0.2.1", "[2001:db8::1]"

VISIT = """
import sys
from support import Client, Closed
for url in sys.argv[1:]:
    try:
        Client(url).close()
        print("served")
    except Closed as closed:
        print(closed.code)
    except ConnectionRefusedError:
        print("unreachable")
"""


def namespace(*addresses):
    setup = ["ip link set lo up", *(f"ip address add {each} dev lo" for each in addresses)]
    wrapper = ["unshare", "--map-root-user", "--net", "sh", "-ec",
               "; ".join([*setup, 'exec "$@"']), "sh"]
    trial = subprocess.run([*wrapper, "true"], capture_output=True, text=True, check=False)
    if trial.returncode != 0:
        pytest.skip(f"no network namespace with {addresses}: {trial.stderr.strip()}")
    return wrapper


def run_beside(broker, *command):
    """The words that a command prints in the broker's namespace."""
    return subprocess.run(
        ["nsenter", f"--target={broker.pid}", "--user", "--net", "--preserve-credentials",
         *command], cwd=Path(__file__).parent, text=True, stdout=subprocess.PIPE,
        timeout=PATIENCE, check=True).stdout.split()


def visit(broker, *authorities):
    """What becomes of an AMQP client at each [USER:PASSWORD@]HOST."""
    urls = [f"amqp://{authority}:{broker.port}" for authority in authorities]
    return run_beside(broker, sys.executable, "-c", VISIT, *urls)


def visit_api(broker, *hosts):
    """The status that guest gets at each host, with a header that claims loopback."""
    port = urlsplit(broker.http_url).port
    return [run_beside(broker, "curl", "-s", "--noproxy", "*", "-o", "/dev/null", "-w",
                       "%{http_code}", "-u", "guest:guest", "-H", "X-Forwarded-For: 127.0.0.1",
                       f"http://{host}:{port}/api/whoami")[0] for host in hosts]


def test_wqd_listens_on_loopback_unless_told_otherwise(start_broker):
    broker = start_broker(wrapper=namespace(OTHER_V4))
    assert visit(broker, "127.0.0.1", OTHER_V4) == ["served", "unreachable"]
    sockets = Path(f"/proc/{broker.pid}/net/tcp").read_text().splitlines()[1:]
    listening = [row[1].split(":")[0] for row in map(str.split, sockets) if row[3] == "0A"]
    assert listening == ["0100007F"] * 2
    assert run_beside(broker, "ss", "-Hltn6") == []


def test_guest_logs_in_from_loopback_only_unless_allowed(start_broker):
    broker = start_broker("--bind", "0.0.0.0", wrapper=namespace(OTHER_V4))
    broker.restart("--user", "app:secret")
    assert visit(broker, "127.0.0.2", OTHER_V4, f"app:secret@{OTHER_V4}") == [
        "served", "403", "served"]
    broker.wait_for_log("guest may log in from loopback only")
    assert visit(broker.restart("--guest-from-anywhere"), OTHER_V4) == ["served"]


def test_an_ipv6_listener_knows_loopback_of_both_families(start_broker):
    broker = start_broker("--bind", "::", "--user", "app:secret",
                          wrapper=namespace(OTHER_V4, OTHER_V6.strip("[]")))
    hosts = ["[::1]", "127.0.0.1", OTHER_V6, OTHER_V4]
    assert visit(broker, *hosts) == ["served", "served", "403", "403"]
    assert visit(broker, *(f"app:secret@{host}" for host in hosts)) == ["served"] * 4
    assert visit_api(broker, *hosts) == ["200", "200", "401", "401"]
    assert broker.restart("--bind", "::1").url.startswith("amqp://[::1]:")
    assert visit(broker, "[::1]", OTHER_V6) == ["served", "unreachable"]
