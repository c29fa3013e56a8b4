"""Who is let in, and to what."""

import http.client
import re
import socket

import pytest

from support import PATIENCE, ROOT
from support.management import Api, part

METHODS = ("GET", "PUT", "POST", "DELETE")
TAKE = {"count": 1, "ackmode": "ack_requeue_true", "encoding": "auto"}
MESSAGE = {"routing_key": "q", "payload": "", "payload_encoding": "string", "properties": {}}


def all_paths():
    """Every path in the route tables, so that a new route is covered without being listed here."""
    table = "".join(file.read_text() for file in (ROOT / "server/api/routes").glob("*.c"))
    prefixes = {"API": "", "QUEUE": "queues/:vhost/:name", "EXCHANGE": "exchanges/:vhost/:name",
                "CHECK": "health/checks/", "TEST": "test/"}
    found = re.findall(rf'^    {{.*\b({"|".join(prefixes)})\("([^"]*)"', table, re.MULTILINE)
    paths = {re.sub(r":(?!vhost)\w+", "q", prefixes[macro] + rest).replace(":vhost", "$V")
             for macro, rest in found}
    assert len(paths) > 80
    return sorted(paths - {"login"})


def statuses(api, paths):
    return {api.status(method, path) for path in paths for method in METHODS} - {405}


def test_every_route_needs_a_login_and_a_tag(api):
    paths = [*all_paths(), "/metrics", "/metrics/per-object", "/metrics/detailed"]
    assert statuses(api.acting_as(None), paths) == {401}
    assert statuses(api.add_user(tags=""), paths) == {401}


def test_every_route_in_a_vhost_needs_a_permission_there(api):
    api.add_queue("q")
    api.put("exchanges/$V/q")
    stranger = api.add_user("management,policymaker", patterns=None)
    assert statuses(stranger, [path for path in all_paths() if "$V" in path]) == {401}
    for listing in ("vhosts", "queues", "exchanges", "bindings", "consumers", "policies"):
        assert stranger.get(listing) == []
    overview = stranger.get("overview")
    assert set(overview["object_totals"].values()) == {0} and "status" not in overview


@pytest.mark.parametrize("needed, method, path, body", [
    ("c", "PUT", "queues/$V/new", {}),
    ("crw", "PUT", "queues/$V/new", {"arguments": {"x-dead-letter-exchange": "x"}}),
    ("c", "DELETE", "queues/$V/q", None),
    ("c", "POST", "queues/$V/q/pause", None),
    ("c", "PUT", "exchanges/$V/new", {}),
    ("r", "DELETE", "queues/$V/q/contents", None),
    ("r", "POST", "queues/$V/q/get", TAKE),
    ("r", "GET", "queues/$V/q/messages", None),
    ("r", "POST", "queues/$V/q/remove?grep=x", None),
    ("w", "POST", "queues/$V/q/import", b""),
    ("w", "POST", "exchanges/$V/amq.default/publish", MESSAGE),
    ("rw", "POST", "queues/$V/q/move?target=other", None),
    ("rw", "POST", "queues/$V/q/redrive", None),
    ("rw", "POST", "bindings/$V/e/amq.direct/q/q", {}),
])
def test_an_action_needs_just_these_permissions(api, needed, method, path, body):
    def holding(kinds):
        return api.add_user("administrator", [".*" if kind in kinds else "" for kind in "cwr"])

    api.add_queue("q")
    api.add_queue("other")
    for missing in needed:
        assert holding(set("cwr") - {missing}).status(method, path, body) == 401
    holding(needed).call(method, path, body)


def test_only_its_user_and_an_administrator_close_a_connection(api, server):
    owner, other, monitor = map(api.add_user, ("management", "management", "monitoring"))
    server.channel(user=owner.login[0], password="secret", vhost=api.vhost)
    [name] = owner.names("connections")
    path = f"connections/{part(name)}"
    assert other.get("connections") == other.get("channels") == []
    for hidden in (path, path + "/channels", f"channels/{part(name + ' (1)')}"):
        assert (other.status("GET", hidden), monitor.status("GET", hidden)) == (401, 200)
    for target in (path, f"connections/username/{owner.login[0]}"):
        assert other.status("DELETE", target) == monitor.status("DELETE", target) == 401
    assert owner.status("DELETE", path) == 204
    assert owner.get("connections") == []


def test_a_token_works_until_the_password_changes(api):
    name = api.add_user("management").login[0]
    nobody = api.acting_as(None)
    refusal = nobody.request("POST", "login", {"username": name, "password": "wrong"})
    assert refusal.status == 401 and "WWW-Authenticate" not in refusal.headers
    assert nobody.request("GET", "whoami").headers["WWW-Authenticate"].startswith("Basic")
    token = nobody.post("login", username=name, password="secret")["token"]
    bearer = {"Authorization": f"Bearer {token}"}
    assert nobody.request("GET", "whoami", headers=bearer).json()["name"] == name
    assert nobody.status("GET", "whoami", headers={"Authorization": "Bearer " + "0" * 48}) == 401
    api.put(f"users/{name}", password="another", tags="management")
    assert nobody.status("GET", "whoami", headers=bearer) == 401


@pytest.mark.parametrize("header", [
    "Basic", "Basic !", "Basic Z3Vlc3Q=", "Basic Og==", "Bearer ", "x"])
def test_a_malformed_login_is_refused(api, header):
    assert api.status("GET", "whoami", headers={"Authorization": header}) == 401


def test_another_site_cannot_make_a_browser_act(api):
    for headers in ({"Origin": "http://elsewhere.example"}, {"Origin": "null"},
                    {"Sec-Fetch-Site": "cross-site"}, {"Sec-Fetch-Site": "same-site"}):
        assert api.status("PUT", "queues/$V/q", {}, headers) == 403
    assert api.get("queues/$V") == []
    assert api.status("PUT", "queues/$V/q", {}, {"Origin": f"http://{api.address}"}) == 201


def test_guest_is_refused_to_a_site_that_points_its_name_at_loopback(api):
    browser = {"User-Agent": "Mozilla/5.0", "Sec-Fetch-Site": "same-origin"}
    assert api.status("GET", "whoami", headers=browser | {"Host": "rebound.example"}) == 401
    assert api.status("GET", "whoami", headers=browser | {"Host": "localhost:1"}) == 200


def test_the_page_needs_no_login_and_may_load_nothing_from_elsewhere(api):
    nobody = api.acting_as(None)
    page = nobody.request("GET", "/")
    assert page.body == (ROOT / "server/web/index.html").read_bytes()
    assert page.headers["Content-Type"] == "text/html; charset=utf-8"
    for rule in ("default-src 'none'", "script-src 'self';", "frame-ancestors 'none'"):
        assert rule in page.headers["Content-Security-Policy"]
    assert nobody.request("GET", "/main.js").headers["Content-Type"].startswith("text/javascript")
    for path in ("/package.json", "/..%2Fhttp.c", "/../http.c"):
        assert nobody.status("GET", path) == 404


def test_the_socket_needs_no_login_and_is_its_owners_alone(broker, monkeypatch):
    monkeypatch.chdir(broker.data_dir)  # A socket's address is too short for some paths.
    path = broker.data_dir / "wqd.sock"
    assert Api(broker.http_url).status("DELETE", "users/guest") == 204
    assert path.stat().st_mode & 0o077 == 0
    link = http.client.HTTPConnection("localhost")
    with socket.socket(socket.AF_UNIX) as link.sock:
        link.sock.settimeout(PATIENCE)
        link.sock.connect(path.name)
        link.request("PUT", "/api/queues/%2F/q")
        assert link.getresponse().status == 201
    broker.stop()
    assert not path.exists()
