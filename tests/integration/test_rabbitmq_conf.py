"""wqd --rabbitmq-conf."""

import json

import pytest

from support import refused, run_program
from support.programs import json_lines

DEFINITIONS = {
    "users": [{"name": "app", "password": "secret", "tags": "administrator"}],
    "vhosts": [{"name": "/"}], "queues": [{"name": "jobs", "vhost": "/"}],
}


@pytest.fixture
def start_with(start_broker, tmp_path):
    def start(text, *flags, **options):
        (tmp_path / "rabbitmq.conf").write_text(text)
        return start_broker("--rabbitmq-conf", tmp_path / "rabbitmq.conf", "--bind", "127.0.0.1",
                            "--http-port", 0, *flags, **options)
    return start


def names(broker, listing):
    return [item["name"] for item in json_lines(broker.wqctl(listing, "--json").stdout)]


@pytest.mark.parametrize(
    "key", ["load_definitions", "management.load_definitions", "definitions.local.path"])
def test_a_node_that_loads_definitions_makes_no_guest(start_with, tmp_path, key):
    (tmp_path / "definitions.json").write_text(json.dumps(DEFINITIONS))
    broker = start_with(f"{key} = {tmp_path}/definitions.json")
    assert (names(broker, "users"), names(broker, "queues")) == (["app"], ["jobs"])
    assert "guest" not in broker.log


@pytest.mark.parametrize("written, password", [
    ("plain # a comment", "plain"), ("cut#here", "cut"),
    ("'kept # whole' # a comment", "kept # whole"),
    ('"quotes stay"', '"quotes stay"'), ("a=b ; c", "a=b ; c"),
    ("$(SEED)-$(default_user)", "x-app"),
])
def test_a_value_is_what_rabbitmq_reads(start_with, written, password):
    broker = start_with(f"\ufeffdefault_user=app\r\n\r\n  default_pass\t= {written}\r\n",
                        env={"SEED": "x"})
    assert broker.api("GET", "/whoami", auth=("app", password))["name"] == "app"


def test_later_files_and_wqds_own_settings_win(start_with, tmp_path):
    (tmp_path / "conf.d").mkdir()
    (tmp_path / "conf.d/20-last.conf").write_text("default_vhost = last")
    (tmp_path / "conf.d/10-first.conf").write_text("default_vhost = first\ndefault_user = ann")
    (tmp_path / "more").write_text("max_message_size = 1000")
    broker = start_with("default_vhost = main\ninclude more", "--rabbitmq-conf",
                        tmp_path / "conf.d",
                        env={"WQD_DEFAULT_USER": "bob"})
    assert (names(broker, "vhosts"), names(broker, "users")) == (["last"], ["bob"])
    broker.wqctl("declare", "jobs", "--vhost", "last")
    assert "--max-message-size, 1000" in broker.wqctl("publish", "jobs", "x" * 1001,
                                                      "--vhost", "last", status=1).stderr


def test_limits_and_a_listeners_own_address(start_with):
    broker = start_with("listeners.tcp.local = 127.0.0.2:5672\ndisk_free_limit.absolute = 2MB\n"
                        "total_memory_available_override_value = 1GB\n"
                        "vm_memory_high_watermark.relative = 0.25")
    assert broker.url.startswith("amqp://127.0.0.2:")
    assert broker.http_url.startswith("http://127.0.0.1:")
    [node] = broker.api("GET", "/nodes")
    assert (node["mem_limit"], node["disk_free_limit"]) == (250_000_000, 2_000_000)


def test_keys_without_effect_are_named_once(start_with):
    broker = start_with("cluster_name = a\ncluster_name = b\nauth_backends.1 = internal\n"
                        "tcp_listen_options.backlog = 128")
    assert broker.log.count("no effect") == 1
    assert "no effect in wqd: cluster_name, tcp_listen_options.backlog\n" in broker.log


@pytest.mark.parametrize("line, cause", [
    ("auth_backends.1 = ldap", "not safe to ignore"),
    ("auth_oauth2.resource_server_id = x", "not safe to ignore"),
    ("loopback_users.admin = true", "only guest"),
    ("default_permissions.write = ^app", "not safe to ignore"),
    ("ssl_options.crl_check = true", "revocation"),
    ("ssl_options.verify = verify-peer", "expected verify_peer or verify_none"),
    ("loopback_user.guest = true", "unknown key 'loopback_user.guest'"),
    ("listeners.tcp.2 = 5673", "one port of each kind"),
    ("[{rabbit, [{loopback_users, []}]}].", "Erlang terms"),
    ("default_pass = $(NO_SUCH_VARIABLE)", "NO_SUCH_VARIABLE is not set"),
    ("vm_memory_high_watermark.relative = 0,6", "such as 0.6"),
    ("include rabbitmq.conf", "include each other"),
])
def test_what_cannot_be_honoured_stops_the_start(tmp_path, line, cause):
    (tmp_path / "rabbitmq.conf").write_text(f"listeners.tcp.1 = 5672\n{line}\n")
    errors = run_program("wqd", "--rabbitmq-conf", "rabbitmq.conf", "--check-config", cwd=tmp_path,
                         status=1).stderr
    assert "rabbitmq.conf:2: " in errors and cause in errors


def test_the_default_queue_type_and_consumer_timeout_hold_for_every_queue(start_with):
    broker = start_with("default_queue_type = quorum\nconsumer_timeout = 50")
    channel = broker.channel()
    channel.declare_queue("jobs")
    assert broker.api("GET", "/queues/%2F/jobs")["type"] == "quorum"
    channel.put("jobs", b"task")
    with refused(406):
        channel.consume("jobs")
        channel.deliveries(2)
