"""Who gets in, and what the store and the log give away."""

import base64
import hashlib
import json
import re
import select
import struct

import pytest

from support import refused, wait_until

SLOW_ROUNDS = 210_000
EVERYTHING = {"configure": ".*", "write": ".*", "read": ".*"}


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
