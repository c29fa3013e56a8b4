"""wqctl's command line, its ways to a broker, and its everyday commands."""

import json
import re
import socket

import pytest

from support import BIN_DIR, Closed, json_lines, refused, run_program, wait_until


def listed(broker, *args):
    return json_lines(broker.wqctl(*args, "--json").stdout)


def rows(result):
    """A table as one dict a row. It must have no empty cell."""
    headings, *lines = [re.split(r" {2,}", line.strip()) for line in result.stdout.splitlines()]
    return [dict(zip(headings, line)) for line in lines]


def test_every_command_in_the_help_has_help_of_its_own():
    overview = run_program("wqctl", "--help").stdout
    commands = re.findall(r"^  ([a-z-]+(?: [a-z-]+)?)\b", overview.split("Options:")[0], re.M)
    assert {"status", "redrive", "user add", "test advance-clock"} <= set(commands)
    for command in commands:
        assert run_program("wqctl", *command.split(), "--help").stdout.startswith(
            f"Usage: wqctl {command} ")


@pytest.mark.parametrize("args, cause", [
    ([], "Usage:"),
    (["frobnicate"], "unknown command 'frobnicate'"),
    (["user"], "user add USER"),
    (["move", "a"], "move takes QUEUE OTHER"),
    (["purge", "a", "--dry-run"], "purge does not take --dry-run"),
    (["move", "a", ""], "an empty name"),
    (["user", "tags", "", "management"], "an empty name"),
    (["definitions", "import", "--vhost", ""], "--vhost is empty"),
    (["queues", "--colour"], "unknown option '--colour'"),
    (["queues", "--vhost"], "--vhost needs a value"),
    (["declare", "a", "--arg", "x"], "--arg needs NAME=VALUE"),
    (["test", "advance-clock", "5"], "a time with its unit"),
    (["publish", "a", "b", "--property", "contenttype=x"], "no property 'contenttype'"),
    (["policy", "set", "p", ".", "max-length=1"], "must be JSON"),
])
def test_a_wrong_call_exits_with_2_and_names_the_cause(tmp_path, args, cause):
    assert cause in run_program("wqctl", "--data-dir", tmp_path, *args, status=2).stderr


def test_what_is_missing_or_misspelt_is_named(broker):
    for command, cause in {
        "exchange delete x": "no exchange 'x' in vhost '/'",
        "publish key body --exchange x": "no exchange 'x' in vhost '/'",
        "policy delete x": "no policy 'x' in vhost '/'",
        "permission delete x": "no permission for 'x' in vhost '/'",
        "user tags x management": "no user 'x'",
        "queues --vhost x": "no vhost 'x'",
    }.items():
        assert broker.wqctl(*command.split(), status=1).stderr == f"wqctl: {cause}\n"
    assert "the field 'nmae'" in broker.wqctl("users", "--sort", "-nmae").stderr
    assert broker.wqctl("user", "tags", "guest", "management, adminstrator").stderr == (
        "wqctl: warning: the tag 'adminstrator' grants nothing\n")
    assert "not that of AMQP" in run_program(
        "wqctl", "--url", f"http://127.0.0.1:{broker.port}", "status", status=1).stderr


def test_status_fails_once_the_broker_is_gone(broker):
    assert f"pid {broker.pid}," in broker.wqctl("status").stdout
    broker.kill()
    assert "no broker is running" in broker.wqctl("status", status=1).stderr


def test_a_data_directory_may_be_longer_than_a_socket_address(start_broker, tmp_path):
    broker = start_broker(data_dir=tmp_path / ("long" * 40))
    assert listed(broker, "status")[0]["status"]["pid"] == broker.pid


def test_the_environment_names_the_broker_and_its_proxy_is_not_used(broker):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        proxy = f"http://127.0.0.1:{closed.getsockname()[1]}"
        proxies = {"http_proxy": proxy, "all_proxy": proxy, "no_proxy": "", "NO_PROXY": ""}
        run_program("wqctl", "declare", "a", env={"WQD_URL": broker.http_url, **proxies})
        run_program("wqctl", "declare", "b", env={"WQD_DATA_DIR": str(broker.data_dir), **proxies})
    assert [queue["name"] for queue in listed(broker, "queues")] == ["a", "b"]


def test_a_url_carries_the_login_and_no_error_shows_it(broker):
    broker.wqctl("user", "add", "ops", "p@ss/word", "--tags", "monitoring")
    run_program("wqctl", "--url", broker.http_url.replace("//", "//ops:p%40ss%2Fword@"), "status")
    for url in broker.http_url.replace("//", "//ops:hunter2@"), f"amqp://ops:hunter2@{broker.port}":
        assert "hunter2" not in run_program("wqctl", "--url", url, "status", status=1).stderr


@pytest.mark.parametrize("name", ["jobs", "a/b?c=%2F #任务", ".."])
def test_a_queue_from_declare_to_delete(broker, name):
    broker.wqctl("declare", name, "--arg", "x-max-priority=5")
    broker.wqctl("publish", name, "one", "--header", "try=3", "--header", "who=me",
                 "--property", "message_id=42", "--property", "priority=2")
    broker.wqctl("publish", name, input=b"\xff\x00", text=False)
    channel = broker.crash_and_restart().channel()
    first = channel.get(name)
    assert (first.body, channel.get(name).body) == (b"one", b"\xff\x00")
    assert first.properties == {"delivery_mode": 2, "priority": 2, "message_id": "42",
                                "headers": {"try": 3, "who": "me"}}
    channel.close()

    broker.wqctl("delete", name, "--if-empty", status=1)
    broker.wqctl("purge", name)
    broker.wqctl("delete", name, "--if-empty")
    assert f"no queue '{name}' in vhost '/'" in broker.wqctl("purge", name, status=1).stderr
    assert "no queue took" in broker.wqctl("publish", name, "lost", status=1).stderr


def test_tables_show_depths_and_holders_and_escape_names(broker):
    channel = broker.channel()
    channel.declare_queue("red\x1b[31m")
    channel.put("red\x1b[31m", "a", "b", "c")
    channel.qos(1)
    channel.consume("red\x1b[31m", consumer_tag="worker")
    channel.delivery()

    [queue] = rows(broker.wqctl("queues"))
    assert (queue["QUEUE"], queue["READY"], queue["UNACKED"]) == (r"red\x1b[31m", "2", "1")
    [consumer] = rows(broker.wqctl("consumers"))
    assert (consumer["CONSUMER"], consumer["UNACKED"], consumer["USER"]) == ("worker", "1", "guest")
    top = broker.wqctl("top", "--count", 2, "--interval", "1ms").stdout
    assert "1 queue, 7 exchanges, 1 connection, 1 consumer\n" in top
    assert top.count("2 ready, 1 unacked") == top.count(r"red\x1b[31m") == 2


def test_a_listing_can_be_narrowed_and_ordered(broker):
    broker.wqctl("vhost", "add", "other")
    for name, vhost in ("mail", "/"), ("mail-slow", "/"), ("video", "/"), ("mail", "other"):
        broker.wqctl("declare", name, "--vhost", vhost)
    broker.wqctl("publish", "mail-slow", "x")
    assert len(listed(broker, "queues")) == 4
    found = listed(broker, "queues", "--vhost", "/", "--name", "mail", "--sort", "-messages")
    assert [queue["name"] for queue in found] == ["mail-slow", "mail"]


def test_a_paused_queue_delivers_nothing_until_it_is_resumed(broker):
    channel = broker.channel()
    channel.declare_queue("jobs")
    broker.wqctl("pause", "jobs")
    channel.consume("jobs")
    channel.put("jobs", "waits")
    assert (channel.count("jobs"), rows(broker.wqctl("queues"))[0]["STATE"]) == (1, "paused")
    broker.wqctl("resume", "jobs")
    assert channel.delivery().body == b"waits"


def test_exchanges_and_bindings_route(broker):
    broker.wqctl("exchange", "declare", "events", "--type", "topic")
    broker.wqctl("declare", "audit")
    for key in "user.#", "order.*":
        broker.wqctl("bind", "events", "audit", key)
    assert rows(broker.wqctl("exchanges"))[0]["EXCHANGE"] == "(default)"
    assert re.search(r"events +topic", broker.wqctl("exchanges").stdout)
    assert re.search(r"events +user\.# +queue +audit", broker.wqctl("bindings").stdout)

    broker.wqctl("unbind", "events", "audit", "user.#")
    broker.wqctl("unbind", "events", "audit", "user.#", status=1)
    broker.wqctl("publish", "user.new", "no", "--exchange", "events", status=1)
    broker.wqctl("publish", "order.new", "yes", "--exchange", "events")
    assert broker.channel().drain_bodies("audit") == [b"yes"]
    broker.wqctl("exchange", "delete", "events")
    assert "events" not in broker.wqctl("exchanges").stdout


def test_a_closed_connection_is_told_the_reason(broker):
    client = broker.connect()
    [connection] = rows(broker.wqctl("connections", "--vhost", "/"))
    broker.wqctl("connection", "close", connection["CONNECTION"], "--reason", "deploying")
    with refused(320, "CONNECTION_FORCED - deploying", scope="connection"):
        client.wait_for_close()


def test_a_user_from_add_to_delete(broker):
    def can_connect(password):
        try:
            return bool(broker.connect(user="app", password=password, vhost="shop"))
        except Closed:
            return False

    broker.wqctl("vhost", "add", "shop")
    broker.wqctl("user", "add", "app", "--tags", "management", input="first\n")
    assert "exists" in broker.wqctl("user", "add", "app", "other", status=1).stderr
    assert not can_connect("first")
    broker.wqctl("permission", "set", "app", "^app-", ".*", "x", "--vhost", "shop")
    assert rows(broker.wqctl("permissions", "--vhost", "shop")) == [
        {"VHOST": "shop", "USER": "app", "CONFIGURE": "^app-", "WRITE": ".*", "READ": "x"}]

    broker.wqctl("user", "tags", "app", "monitoring,policymaker")
    assert can_connect("first")
    broker.wqctl("user", "password", "app", "second")
    assert can_connect("second") and not can_connect("first")
    assert rows(broker.wqctl("users"))[0] == {"USER": "app", "TAGS": "monitoring,policymaker"}

    broker.wqctl("permission", "delete", "app", "--vhost", "shop")
    assert not can_connect("second")
    broker.wqctl("user", "delete", "app")
    broker.wqctl("vhost", "delete", "shop")
    assert "app" not in broker.wqctl("users").stdout and "shop" not in broker.wqctl("vhosts").stdout


def test_a_policy_applies_and_travels_with_the_definitions(start_broker, tmp_path):
    old, new = start_broker(), start_broker()
    old.wqctl("declare", "jobs")
    old.wqctl("policy", "set", "short", "^jobs$", '{"max-length": 1}', "--apply-to", "queues")
    file = tmp_path / "definitions.json"
    file.write_text(old.wqctl("definitions", "export").stdout, encoding="utf-8-sig")
    new.wqctl("definitions", "import", file)

    assert rows(new.wqctl("policies"))[0]["DEFINITION"] == "max-length=1"
    channel = new.channel()
    channel.put("jobs", "a", "b")
    new.wqctl("policy", "delete", "short")
    channel.put("jobs", "c")
    assert channel.drain_bodies("jobs") == [b"b", b"c"]


def test_test_controls_are_refused_unless_they_are_on(broker):
    assert "--test-controls" in broker.wqctl("test", "crash", status=1).stderr
    broker.wqctl("status")


def test_under_wqd_run_it_needs_no_flags():
    script = """
        wqctl declare jobs --arg x-message-ttl=5400000
        wqctl publish jobs kept
        wqctl declare scratch --transient
        wqctl test crash
        wqctl test advance-clock 1h29m
        wqctl test restart
        wqctl queues --json
        wqctl test advance-clock 1.5m
        wqctl test wait jobs --ready 0 --unacked 0 --timeout 0s
        wqctl test reset
        wqctl queues --json
    """
    result = run_program("wqd", "run", "--", "sh", "-ec", f'PATH="$0"; {script.strip()}', BIN_DIR)
    queue = json.loads(result.stdout)
    assert (queue["name"], queue["messages_ready"]) == ("jobs", 1)


def test_test_controls_disturb_clients(start_broker):
    broker = start_broker("--test-controls")
    channel = broker.channel(confirm=True)
    channel.declare_queue("jobs")
    broker.wqctl("test", "nack-next", 1)
    channel.publish("jobs", "refused")
    assert not channel.wait_for_confirms()

    broker.wqctl("test", "block")
    assert "publishers are blocked" in broker.wqctl("status").stdout
    channel.publish("jobs", "held")
    channel.client.control.receive("connection.blocked")
    broker.wqctl("test", "wait", "jobs", "--ready", 2, "--timeout", "10ms", status=1)
    broker.wqctl("test", "unblock")
    broker.wqctl("test", "wait", "jobs", "--ready", 1)

    broker.wqctl("test", "drop-connections")
    with refused(0, scope="socket"):
        channel.client.wait_for_close()
    wait_until(lambda: not listed(broker, "connections"), "the connection to go")
