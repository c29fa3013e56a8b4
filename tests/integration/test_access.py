"""Who gets in, and what the store and the log give away."""

import base64
import ctypes
import hashlib
import json
import re
import select
import struct
import subprocess

import pytest

from support import Server, refused, wait_until

SLOW_ROUNDS = 210_000
EVERYTHING = {"configure": ".*", "write": ".*", "read": ".*"}
CLONE_NEWNET = 0x40000000


def refused_login():
    return refused(403, scope="connection")


def stored_hashes(broker):
    """Each user's rounds, salt and digest."""
    users = json.loads(broker.wqdump("--definitions").stdout)["users"]
    return {user["name"]: struct.unpack(">I16s64s", base64.b64decode(user["password_hash"]))
            for user in users}


def rabbitmq_user(name, password, algorithm):
    digest = hashlib.new(algorithm, b"salt" + password.encode()).digest()
    return {"name": name, "password_hash": base64.b64encode(b"salt" + digest).decode(),
            "hashing_algorithm": f"rabbit_password_hashing_{algorithm}", "tags": []}


def begin_login(broker, user, password):
    client = broker.connect(handshake=False)
    client.greet()
    client.control.send("connection.start-ok", mechanism="PLAIN", response=f"\0{user}\0{password}")
    return client


def test_a_password_is_kept_as_a_slow_hash_and_nowhere_else(start_broker):
    broker = start_broker("--log-level", "debug")
    broker.api("PUT", "/users/app", {"password": "correct horse", "tags": []})
    broker.api("PUT", "/permissions/%2F/app", EVERYTHING)
    wait_until(lambda: stored_hashes(broker)["app"][0] == SLOW_ROUNDS, "the slow hash")
    rounds, salt, digest = stored_hashes(broker)["app"]
    assert hashlib.pbkdf2_hmac("sha512", b"correct horse", salt, rounds) == digest

    broker.connect(user="app", password="correct horse")
    with refused_login():
        broker.connect(user="app", password="wrong horse")
    assert broker.http("GET", "/api/whoami", auth=("app", "lame horse")).status == 401
    broker.stop()
    for path in [broker.log_path, *broker.data_dir.rglob("*")]:
        assert not path.is_file() or b"horse" not in path.read_bytes(), path


def test_a_wrong_password_and_an_unknown_user_get_the_same_answer(server):
    answers = []
    for user in "guest", "nobody":
        client = server.connect(handshake=False, user=user, password="wrong")
        with refused_login():
            client.log_in()
        answers.append(client.closed.text)
    assert answers[0] == answers[1]


def test_the_first_users_log_in_before_their_slow_hashes_are_made(start_broker):
    broker = start_broker(*(f"--user=user{number}:secret:{number}" for number in range(200)))
    broker.channel(user="user199", password="secret:199").declare_queue()
    assert stored_hashes(broker)["user199"][0] < SLOW_ROUNDS


@pytest.mark.threads
def test_wrong_passwords_hold_up_neither_deliveries_nor_known_users(start_broker):
    broker = start_broker("--login-timeout", "1h")
    unguessable = base64.b64encode(struct.pack(">I16s64s", SLOW_ROUNDS, b"", b"")).decode()
    broker.api("PUT", "/users/app", {"password_hash": unguessable, "tags": [],
                                     "hashing_algorithm": "wqd_password_hashing_pbkdf2_sha512"})
    guessers = [begin_login(broker, "app", f"guess {number}") for number in range(200)]
    for _ in range(5):
        channel = broker.channel()
        channel.put(channel.declare_queue("jobs"), "task")
        assert channel.drain_bodies("jobs") == [b"task"]
    assert select.select([guessers[-1].socket], [], [], 0)[0] == []


def test_the_users_of_a_rabbitmq_definitions_file_log_in(start_broker, tmp_path):
    algorithms = ["sha256", "sha512", "md5"]
    (tmp_path / "rabbit.json").write_text(json.dumps({
        "rabbit_version": "4.2.5",
        "vhosts": [{"name": "shop"}],
        "users": [rabbitmq_user(name, "pässword", name) for name in algorithms],
        "permissions": [{"user": name, "vhost": "shop", **EVERYTHING} for name in algorithms]}))
    broker = start_broker()
    broker.wqctl("definitions", "import", tmp_path / "rabbit.json")
    broker.crash_and_restart()
    for name in algorithms:
        with refused_login():
            broker.connect(user=name, password="password", vhost="shop")
        broker.connect(user=name, password="pässword", vhost="shop")


def test_what_was_taken_away_stays_away_after_a_kill(broker):
    for name in "changed", "deleted", "barred":
        broker.api("PUT", f"/users/{name}", rabbitmq_user(name, "old", "sha256"))
        broker.api("PUT", f"/permissions/%2F/{name}", EVERYTHING)
    doomed = broker.connect(user="deleted", password="old")
    broker.api("PUT", "/users/changed", rabbitmq_user("changed", "new", "sha256"))
    broker.api("DELETE", "/users/deleted")
    broker.api("DELETE", "/permissions/%2F/barred")
    with refused(320, scope="connection"):
        doomed.wait_for_close()
    for reopen in broker.crash_and_restart, broker.stop:
        broker.connect(user="changed", password="new")
        for name, code in ("changed", 403), ("deleted", 403), ("barred", 530):
            with refused(code, scope="connection"):
                broker.connect(user=name, password="old")
        reopen()


@pytest.fixture
def own_network():
    """Moves the test into a network of its own, which has addresses that are not loopback's."""
    libc = ctypes.CDLL(None)
    with open("/proc/thread-self/ns/net") as usual:
        if libc.unshare(CLONE_NEWNET) != 0:
            pytest.skip("making a network namespace needs root")
        try:
            subprocess.run(["ip", "-batch", "-"], text=True, check=True, input=(
                "link set lo up\n"
                "address add 192.0.2.1/32 dev lo\n"
                "address add 2001:db8::1/128 dev lo nodad\n"))
            yield
        finally:
            libc.setns(usual.fileno(), CLONE_NEWNET)


def log_in_at(host, broker, user="guest", password="guest"):
    Server(f"amqp://{host}:{broker.port}").connect(user=user, password=password).close()


def test_wqd_listens_on_loopback_unless_told(own_network, broker):
    listening = subprocess.run(["ss", "-Hltn"], capture_output=True, text=True, check=True).stdout
    assert [line.split()[3].rpartition(":")[0] for line in listening.splitlines()] == [
        "127.0.0.1", "127.0.0.1"]


def test_guest_logs_in_from_loopback_only(own_network, start_broker):
    broker = start_broker("--bind", "::")
    broker.api("PUT", "/users/app", rabbitmq_user("app", "secret", "sha256"))
    broker.api("PUT", "/permissions/%2F/app", EVERYTHING)
    http_port = broker.http_url.rpartition(":")[2]
    statuses = {"127.0.0.1": 200, "[::1]": 200, "192.0.2.1": 401, "[2001:db8::1]": 401}
    for host, status in statuses.items():
        log_in_at(host, broker, "app", "secret")
        if status == 200:
            log_in_at(host, broker)
        else:
            with refused_login():
                log_in_at(host, broker)
        assert subprocess.run(
            ["curl", "-s", "--noproxy", "*", "-o", "/dev/null", "-w", "%{http_code}", "-u",
             "guest:guest", "-H", "X-Forwarded-For: 127.0.0.1",
             f"http://{host}:{http_port}/api/whoami"],
            capture_output=True, text=True, check=True).stdout == str(status)
    assert "guest may log in from loopback only" in broker.log
    log_in_at("192.0.2.1", broker.restart("--guest-from-anywhere"))


@pytest.mark.parametrize("exists", [False, True])
def test_the_data_directory_is_private_whatever_the_umask(start_broker, tmp_path, exists):
    directory = tmp_path / "data"
    if exists:
        directory.mkdir()
        directory.chmod(0o777)
    broker = start_broker(data_dir=directory, wrapper=["sh", "-c", 'umask 0; exec "$@"', "sh"])
    broker.wqctl("declare", "jobs")
    paths = [directory, *directory.rglob("*")]
    assert "data.mdb" in [path.name for path in paths]
    assert [path for path in paths if path.stat().st_mode & 0o077] == []


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_no_name_can_forge_a_log_line(start_broker, log_format):
    def forged(label):
        return f'{label}"}}\r\nFORGED\x1b[2J\u2028\udcff'

    broker = start_broker("--log-level", "debug", "--log-format", log_format)
    with refused_login():
        broker.connect(user=forged("a-user"))
    with refused(530, scope="connection"):
        broker.connect(vhost=forged("a-vhost"))
    client = broker.connect(properties={"connection_name": forged("a-connection")})
    with refused(404):
        client.channel().put("", "task", exchange=forged("an-exchange"))
    with refused(404):
        client.channel().get(forged("a-queue"))
    client.control.call("connection.close", reply_code=541, reply_text=forged("a-farewell"))
    broker.stop()

    log = broker.log_path.read_bytes().decode()
    assert all(label in log for label in ["a-user", "a-vhost", "an-exchange", "a-queue"])
    for line in log.splitlines():
        assert line.isprintable()
        if log_format == "json":
            assert json.loads(line).keys() == {"time", "level", "message"}
        else:
            assert re.match(r"[-\d]+T[:.\d]+Z (debug|info|warning|error) ", line)
