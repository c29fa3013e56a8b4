"""Logins after a failover."""

import base64
import json
import select
import struct

import pytest

from support import refused, wait_until

pytestmark = pytest.mark.threads

SLOW_ROUNDS = 210_000


def put_user(node, name, password):
    def rounds():
        users = json.loads(node.wqdump("--definitions").stdout)["users"]
        [stored] = [user["password_hash"] for user in users if user["name"] == name]
        return struct.unpack_from(">I", base64.b64decode(stored))[0]

    node.api("PUT", f"/users/{name}", {"password": password, "tags": []})
    node.api("PUT", f"/permissions/%2F/{name}", {"configure": ".*", "write": ".*", "read": ".*"})
    wait_until(lambda: rounds() == SLOW_ROUNDS, "the slow hash")


def test_a_new_leader_lets_known_users_in_without_hashing_their_passwords(new_cluster):
    cluster = new_cluster("--login-timeout", "1h")
    first = cluster.start()
    put_user(first, "app", "old")
    put_user(first, "app", "new")
    slower = base64.b64encode(struct.pack(">I16s64s", 3 * SLOW_ROUNDS, b"", b"")).decode()
    first.api("PUT", "/users/slow", {"password_hash": slower, "tags": [],
                                     "hashing_algorithm": "wqd_password_hashing_pbkdf2_sha512"})
    # Nodes that start later are told too.
    for standby in cluster.others(first):
        standby.kill()
        cluster.start()
    first.kill()
    leader = cluster.leader()
    with refused(403, scope="connection"):
        leader.connect(user="app", password="old")

    hashing = leader.connect(handshake=False)
    hashing.greet()
    hashing.control.send("connection.start-ok", mechanism="PLAIN", response="\0slow\0guess")
    leader.connect(user="app", password="new")
    assert select.select([hashing.socket], [], [], 0)[0] == []
