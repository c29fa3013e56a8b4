"""AMQPS and HTTPS, logins by certificate, and new certificates on SIGHUP."""

import http.client
import random
import shutil
import signal
import socket
import ssl
import subprocess
from urllib.parse import urlsplit

import pytest

from support import PATIENCE, Closed, Server, refused, run_program, wire


@pytest.fixture(scope="session")
def keys(tmp_path_factory):
    """A folder of NAME.pem and NAME.key. `ca` signed all but `forged`."""
    folder = tmp_path_factory.mktemp("keys")

    def make(name, subject, *options):
        subprocess.run(
            ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
             "-noenc", "-keyout", f"{name}.key", "-out", f"{name}.pem", "-subj", subject,
             *options], cwd=folder, check=True, capture_output=True)

    signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "subjectAltName=IP:127.0.0.1"]
    make("ca", "/CN=authority", "-addext", "keyUsage=keyCertSign")
    make("forged", "/CN=guest")
    for name in ("server", "renewed", "worker", "stranger"):
        make(name, f"/O=shop/CN={name}", *signed)
    subprocess.run(["openssl", "pkey", "-in", "server.key", "-out", "locked.key", "-aes128",
                    "-passout", "pass:secret"], cwd=folder, check=True)
    return folder


def install(keys, name, folder):
    shutil.copy(keys / f"{name}.pem", folder / "cert.pem")
    shutil.copy(keys / f"{name}.key", folder / "key.pem")


@pytest.fixture
def broker(start_broker, keys, tmp_path):
    install(keys, "server", tmp_path)
    return start_broker(
        "--tls-port", 0, "--https-port", 0, "--tls-cert", tmp_path / "cert.pem",
        "--tls-key", tmp_path / "key.pem", "--tls-ca", keys / "ca.pem")


@pytest.fixture
def amqps(broker):
    server = Server(broker.url_of("amqps"))
    yield server
    server.disconnect_all()


def context(keys, identity=None, version=None):
    tls = ssl.create_default_context(cafile=keys / "ca.pem")
    if identity:
        tls.load_cert_chain(keys / f"{identity}.pem", keys / f"{identity}.key")
    if version:
        tls.set_ciphers("DEFAULT:@SECLEVEL=0")
        tls.minimum_version = tls.maximum_version = version
    return tls


def name_shown(broker, keys, scheme):
    with socket.create_connection(("127.0.0.1", urlsplit(broker.url_of(scheme)).port)) as plain:
        with context(keys).wrap_socket(plain, server_hostname="127.0.0.1") as secure:
            return secure.getpeercert()["subject"][-1][0][1]


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_messages_of_any_size_cross_tls_to_a_reader_that_falls_behind(broker, amqps, keys, version):
    producer, worker = (amqps.channel(tls=context(keys, version=version)) for _ in range(2))
    queue, chance = producer.declare_queue(), random.Random(1)
    sent = [chance.randbytes(size) for size in (0, 1, 16384, 6_000_000, 100, 300_000)]
    worker.consume(queue)
    producer.put(queue, *sent)
    assert [message.body for message in worker.deliveries(len(sent))] == sent


@pytest.mark.filterwarnings("ignore:ssl.TLSVersion")
def test_tls_1_1_is_refused(broker, amqps, keys):
    with pytest.raises(ssl.SSLError, match="PROTOCOL_VERSION"):
        amqps.connect(tls=context(keys, version=ssl.TLSVersion.TLSv1_1))
    broker.wait_for_log("the TLS handshake failed: unsupported protocol")


def test_a_last_ack_counts_although_no_close_notify_follows(broker, amqps, keys):
    channel, worker = broker.channel(), amqps.channel(tls=context(keys))
    queue = channel.declare_queue()
    channel.put(queue, "done", "undone")
    done, _ = worker.get(queue), worker.get(queue)
    worker.ack(done)
    worker.client.drop()
    assert channel.wait_for_message(queue).body == b"undone"


def test_the_wrong_port_is_explained_in_the_log(broker, amqps, keys):
    with pytest.raises(OSError):
        broker.connect(tls=context(keys))
    broker.wait_for_log("for TLS, connect to tls-port")
    plain = amqps.connect(handshake=False)
    plain.write(wire.PROTOCOL_HEADER)
    broker.wait_for_log("the TLS handshake failed")


def test_a_handshake_that_stalls_is_given_up(broker):
    stalled = Server(broker.restart("--login-timeout", "200ms").url_of("amqps"))
    client = stalled.connect(handshake=False)
    client.write(b"\x16\x03\x01")
    with refused(0, scope="socket"):
        client.wait_for_close()
    stalled.disconnect_all()


def test_a_certificate_logs_in_by_its_common_name_or_its_whole_subject(broker, amqps, keys):
    for user in "worker", "CN=worker,O=shop":
        broker.api("PUT", f"/users/{user}", {"password_hash": "", "tags": ""})
        broker.api("PUT", f"/permissions/%2F/{user}", {"configure": "", "write": ".*", "read": ""})
        channel = amqps.channel(tls=context(keys, "worker"), mechanism="EXTERNAL", response="")
        assert "EXTERNAL" in channel.client.start.mechanisms
        channel.put("nowhere", "task", user_id=user)


def test_external_needs_a_trusted_certificate_of_a_known_user(broker, amqps, keys):
    external = {"mechanism": "EXTERNAL", "response": "guest"}
    assert "EXTERNAL" not in amqps.connect(tls=context(keys)).start.mechanisms
    for server, tls in (broker, None), (amqps, context(keys)), (amqps, context(keys, "stranger")):
        with refused(403, scope="connection"):
            server.connect(tls=tls, **external)
    forged = context(keys, "forged")
    with pytest.raises((ssl.SSLError, Closed)):
        amqps.connect(tls=forged, **external)
    broker.wait_for_log("the TLS handshake failed: self-signed certificate")


def test_https_serves_the_api(broker, keys):
    connection = http.client.HTTPSConnection(
        urlsplit(broker.url_of("https")).netloc, context=context(keys), timeout=PATIENCE)
    connection.request("GET", "/api/whoami", headers={"Authorization": "Basic Z3Vlc3Q6Z3Vlc3Q="})
    assert b'"guest"' in connection.getresponse().read()
    connection.close()


def test_sighup_takes_a_good_new_certificate_and_keeps_connections(broker, amqps, keys, tmp_path):
    channel = amqps.channel(tls=context(keys))
    shutil.copy(keys / "renewed.pem", tmp_path / "cert.pem")
    broker.process.send_signal(signal.SIGHUP)
    broker.wait_for_log("keeping the certificates in use")
    assert name_shown(broker, keys, "amqps") == "server"

    install(keys, "renewed", tmp_path)
    broker.process.send_signal(signal.SIGHUP)
    broker.wait_for_log("reloaded the certificates")
    assert name_shown(broker, keys, "amqps") == name_shown(broker, keys, "https") == "renewed"
    channel.sync()


def test_the_health_check_tells_when_the_certificate_expires(broker):
    def check(within):
        return broker.http("GET", f"/api/health/checks/certificate-expiration/{within}")

    # openssl makes it valid for 30 days.
    assert [check(within).status for within in ("29/days", "4/weeks", "5/weeks", "1/eons")] == [
        200, 200, 503, 400]
    assert [each["subject"] for each in check(f"{2**62}/years").json()["expired"]] == [
        "/O=shop/CN=server"]


def test_sighup_without_tls_changes_nothing(start_broker):
    broker = start_broker()
    broker.process.send_signal(signal.SIGHUP)
    broker.channel().sync()


@pytest.mark.parametrize("cert, key, words", [
    ("server.key", "server.key", "expected certificates in PEM"),
    ("server.pem", "worker.key", "expected the certificate's private key"),
    ("server.pem", "locked.key", "expected a key without a passphrase"),
])
def test_an_unusable_file_stops_the_start_with_its_cause(keys, tmp_path, cert, key, words):
    result = run_program("wqd", "--data-dir", tmp_path / "data", "--port", 0, "--tls-port", 0,
                         "--tls-cert", keys / cert, "--tls-key", keys / key, status=1)
    assert words in result.stderr and result.stdout == ""


def test_wqctl_trusts_only_the_authority_that_it_is_given(broker, keys):
    status = ["wqctl", "--url", broker.url_of("https"), "status"]
    assert "certificate" in run_program(*status, status=1).stderr
    assert f"pid {broker.pid}," in run_program(*status, "--cacert", keys / "ca.pem").stdout


@pytest.mark.parametrize("version", ["HTTP/1.0", "HTTP/1.1\r\nConnection: close"])
def test_https_ends_with_close_notify(broker, keys, version):
    tls = context(keys)
    tls.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF
    address = ("127.0.0.1", urlsplit(broker.url_of("https")).port)
    with tls.wrap_socket(socket.create_connection(address, PATIENCE), server_hostname="127.0.0.1",
                         suppress_ragged_eofs=False) as secure:
        secure.sendall(f"GET / {version}\r\n\r\n".encode())
        assert b"".join(iter(lambda: secure.recv(4096), b"")).endswith(b"</html>\n")


def test_check_config_loads_the_certificate_and_its_key(keys):
    flags = ("--check-config", "--tls-port", 0, "--tls-cert", keys / "server.pem", "--tls-key")
    assert "valid" in run_program("wqd", *flags, keys / "server.key").stdout
    result = run_program("wqd", *flags, keys / "worker.key", status=1)
    assert "cannot use tls-key" in result.stderr and result.stdout == ""


def start_from_rabbitmq_conf(start_broker, keys, tmp_path, lines):
    (tmp_path / "rabbitmq.conf").write_text(f"""
        listeners.ssl.default = 127.0.0.1:0
        management.ssl.port = 0
        ssl_options.certfile = {keys}/server.pem
        ssl_options.keyfile = {keys}/server.key
        ssl_options.cacertfile = {keys}/ca.pem
        {lines}""")
    return start_broker("--rabbitmq-conf", tmp_path / "rabbitmq.conf", "--bind", "127.0.0.1",
                        "--port", "off", "--user", "worker:secret")


def test_with_the_plain_ports_off_only_tls_is_served(start_broker, keys, tmp_path):
    broker = start_from_rabbitmq_conf(start_broker, keys, tmp_path, "")
    assert [broker.url.split(":")[0], broker.http_url.split(":")[0]] == ["amqps", "https"]
    assert broker.log.count("listening for") == 2
    assert f"started TLS (SSL) listener on 127.0.0.1:{broker.port}\n" in broker.log
    broker.connect(tls=context(keys)).channel().declare_queue("jobs")


@pytest.mark.parametrize("lines, identity, mechanism, admitted", [
    ("", None, "PLAIN", False),
    ("", "worker", "PLAIN", True),
    ("", "worker", "EXTERNAL", False),
    ("ssl_options.fail_if_no_peer_cert = false", None, "PLAIN", True),
    ("auth_mechanisms.1 = EXTERNAL", "worker", "PLAIN", False),
    ("auth_mechanisms.1 = EXTERNAL", "worker", "EXTERNAL", False),
    ("auth_mechanisms.1 = EXTERNAL\nssl_cert_login_from = common_name", "worker", "EXTERNAL", True),
])
def test_a_rabbitmq_conf_admits_whom_rabbitmq_would(start_broker, keys, tmp_path, lines, identity,
                                                    mechanism, admitted):
    broker = start_from_rabbitmq_conf(start_broker, keys, tmp_path,
                                      "ssl_options.verify = verify_peer\n" + lines)
    try:
        broker.connect(tls=context(keys, identity), mechanism=mechanism).channel()
    except (Closed, OSError, EOFError):
        assert not admitted
    else:
        assert admitted
