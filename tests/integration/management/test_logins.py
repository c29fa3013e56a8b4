"""Logging out, ending a password, and the log of who changed access."""

import json
import shutil

import pytest

from support.management import Api

EVERYTHING = {"configure": ".*", "write": ".*", "read": ".*"}


def bearer(api):
    user, password = api.login
    return {"Authorization": "Bearer " + api.post("login", username=user,
                                                  password=password)["token"]}


def changes(broker, author):
    """What the log has ascribed to `author` since the last call."""
    lines = broker.log.splitlines()
    new, broker.lines_read = lines[getattr(broker, "lines_read", 0):], len(lines)
    ending = f" by {author}"
    return [line.split(maxsplit=2)[2].removesuffix(ending) for line in new if line.endswith(ending)]


def test_logging_out_ends_that_token_alone(api):
    user = api.add_user("management")
    ended, other = bearer(user), bearer(user)
    assert api.status("POST", "logout", headers=ended) == 204
    assert api.status("GET", "whoami", headers=ended) == 401
    assert api.status("GET", "whoami", headers=other) == 200
    assert "token" in user.refusal("POST", "logout")


def test_logging_out_with_a_renewal_key_ends_all_its_tokens(api):
    user = api.add_user("management")
    name, password = user.login
    first = user.post("login", username=name, password=password, remember=True)
    key = first["renewal"]
    renewed = [user.post("login", username=name, renewal=key) for _ in range(2)]
    tokens = [{"Authorization": "Bearer " + login["token"]} for login in (*renewed, first)]
    other = bearer(user)
    assert api.status("POST", "logout", headers={**tokens[0], "X-Renewal": key}) == 204
    assert [api.status("GET", "whoami", headers=token) for token in tokens] == [401] * 3
    assert api.status("GET", "whoami", headers=other) == 200


@pytest.mark.parametrize("fields", [
    {"password": ""}, {"password_hash": ""},
    {"password_hash": "", "hashing_algorithm": "rabbit_password_hashing_sha512"},
    {"password": "", "password_hash": ""},
])
def test_an_empty_password_ends_logins_and_an_absent_one_does_not(api, fields):
    user = api.add_user("management")
    name, token = user.login[0], bearer(user)
    api.put(f"users/{name}", tags="management")
    assert user.status("GET", "whoami") == 200
    api.put(f"users/{name}", tags="management", **fields)
    assert user.status("GET", "whoami") == 401
    assert api.acting_as((name, "")).status("GET", "whoami") == 401
    assert api.status("GET", "whoami", headers=token) == 401


def test_every_change_of_access_is_logged_with_its_author(broker):
    api = Api(broker.http_url, "shop")
    policy = {"pattern": "^a", "definition": {"max-length": 1}}
    permission, limit = "permission of 'ann' in vhost 'shop'", "policy 'limit' in vhost 'shop'"
    for method, path, body, logged in [
        ("PUT", "vhosts/$V", {},
         ["vhost 'shop' created", "permission of 'guest' in vhost 'shop' created"]),
        ("PUT", "vhosts/$V", {}, []),
        ("PUT", "vhosts/$V", {"description": "x"}, ["vhost 'shop' changed"]),
        ("PUT", "users/ann", {"tags": "", "password": "hunter2"}, ["user 'ann' created"]),
        ("PUT", "users/ann", {"tags": ""}, []),
        ("PUT", "users/ann", {"tags": "monitoring", "password": "hunter3"},
         ["tags of user 'ann' changed", "password of user 'ann' set"]),
        ("PUT", "users/ann", {"tags": "monitoring", "password": ""},
         ["password of user 'ann' removed"]),
        ("PUT", "permissions/$V/ann", EVERYTHING, [f"{permission} created"]),
        ("PUT", "permissions/$V/ann", EVERYTHING, []),
        ("PUT", "permissions/$V/ann", EVERYTHING | {"read": ""}, [f"{permission} changed"]),
        ("DELETE", "permissions/$V/ann", None, [f"{permission} deleted"]),
        ("PUT", "policies/$V/limit", policy, [f"{limit} created"]),
        ("PUT", "policies/$V/limit", policy | {"apply-to": "all"}, []),
        ("PUT", "policies/$V/limit", policy | {"priority": 1}, [f"{limit} changed"]),
        ("DELETE", "policies/$V/limit", None, [f"{limit} deleted"]),
        ("POST", "definitions", {"users": [{"name": "bob", "tags": ""}]}, ["user 'bob' created"]),
        ("POST", "users/bulk-delete", {"users": ["bob", "nobody"]}, ["user 'bob' deleted"]),
        ("DELETE", "users/ann", None, ["user 'ann' deleted"]),
        ("DELETE", "vhosts/$V", None, ["vhost 'shop' deleted"]),
    ]:
        api.call(method, path, body)
        assert changes(broker, "'guest' from 127.0.0.1") == logged, (method, path, body)
    assert "hunter" not in broker.log


def test_a_user_that_the_settings_bring_back_is_logged(start_broker):
    broker = start_broker("--user", "ann:secret", "--vhost", "shop")
    Api(broker.http_url).call("DELETE", "users/ann")
    Api(broker.http_url).call("DELETE", "vhosts/shop")
    broker.restart()
    assert changes(broker, "the settings") == ["vhost 'shop' created", "user 'ann' created"]


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "definitions.json"
    path.write_text(json.dumps({
        "users": [{"name": "ann", "tags": "", "password_hash": ""}],
        "permissions": [{"user": "ann", "vhost": "/", **EVERYTHING}],
        "policies": [{"name": "p", "vhost": "/", "pattern": "x", "definition": {"max-length": 1}}],
    }))
    return path


def test_a_load_at_the_start_logs_what_it_changes(start_broker, file):
    broker = start_broker("--definitions", file)
    author = f"the definitions in {file}"
    ann = ["user 'ann' created", "permission of 'ann' in vhost '/' created"]
    assert changes(broker, author) == [*ann, "policy 'p' in vhost '/' created"]
    broker.restart()
    assert changes(broker, author) == []
    Api(broker.http_url).call("DELETE", "users/ann")
    broker.restart()
    assert changes(broker, author) == ann


def test_an_unchanged_file_can_be_skipped(start_broker, file):
    broker = start_broker("--definitions", file, "--definitions-skip-if-unchanged")
    Api(broker.http_url).call("DELETE", "users/ann")
    broker.crash_and_restart()
    assert broker.http("GET", "/api/users/ann").status == 404
    assert "have not changed" in broker.log
    file.write_text(file.read_text().replace('"x"', '"y"'))
    broker.restart()
    assert broker.http("GET", "/api/users/ann").status == 200

    broker.stop()
    (broker.data_dir / "CURRENT").unlink()
    shutil.rmtree(next(broker.data_dir.glob("generation-*")))
    broker.start()
    assert broker.http("GET", "/api/users/ann").status == 200


def test_guest_beside_a_files_users_is_warned_of(start_broker, file):
    warning = "user 'guest' was created beside"
    broker = start_broker("--definitions", file)
    broker.restart()
    assert broker.log.count(warning) == 1
    assert warning not in start_broker("--definitions", file, "--default-user", "boss",
                                       "--default-password", "secret").log
    file.write_text(file.read_text().replace("ann", "guest"))
    assert warning not in start_broker("--definitions", file).log
