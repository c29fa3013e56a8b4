"""A client may use any node."""

import http.client
import ssl
import subprocess
from urllib.parse import urlsplit

from support import PATIENCE, Client, refused, wait_until
from support.cluster import LONG_TIMEOUT, free_hosts
from support.kills import body_of, take_all


def test_tasks_pass_through_both_standbys(steady_cluster):
    _, first, second = steady_cluster.roles()
    tasks = [*map(body_of, range(200)), bytes(3_000_000)]
    first.channel().put("jobs", *tasks)
    assert second.api("GET", "/queues/%2F/jobs")["messages"] == len(tasks)
    assert [message.body for message in take_all(second, "jobs")] == tasks


def test_a_standby_ends_tls_and_passes_on_the_clients_certificate(start_cluster, tmp_path):
    hosts = free_hosts()
    certificate, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    subprocess.run(
        ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
         "-noenc", "-keyout", key, "-out", certificate, "-subj", "/CN=worker", "-addext",
         "subjectAltName=" + ",".join(f"IP:{host}" for host in hosts)],
        check=True, capture_output=True)
    cluster = start_cluster("--tls-port", 0, "--https-port", 0, "--tls-cert", certificate,
                            "--tls-key", key, "--tls-ca", certificate, "--user", "worker:secret",
                            hosts=hosts, timeout=LONG_TIMEOUT)
    leader, standby, _ = cluster.roles()
    tls = ssl.create_default_context(cafile=certificate)
    tls.load_cert_chain(certificate, key)
    with Client(standby.url_of("amqps"), tls=tls, mechanism="EXTERNAL", response="") as client:
        client.channel().put("jobs", b"task")
        [listed] = [each for each in leader.api("GET", "/connections") if each["ssl"]]
        assert (listed["user"], listed["peer_port"]) == ("worker", client.socket.getsockname()[1])

    link = http.client.HTTPSConnection(urlsplit(standby.url_of("https")).netloc, context=tls,
                                       timeout=PATIENCE)
    link.request("GET", "/api/queues/%2F/jobs", headers={"Authorization": "Basic Z3Vlc3Q6Z3Vlc3Q="})
    assert b'"messages":1' in link.getresponse().read()
    link.close()


def test_a_node_that_is_copying_passes_clients_on_under_their_own_address(new_cluster, network):
    cluster = new_cluster("--user", "app:secret", network=network)
    app = {"user": "app", "password": "secret"}
    cluster.start()
    leader, joiner, _ = cluster.roles()
    joiner.wipe()
    with Client(leader.url, **app) as client:
        channel = client.channel()
        channel.put(channel.declare_queue("jobs"), *[bytes(100_000)] * 300)
    copies = joiner.full_copies
    network.throttle(joiner, "8mbit")
    joiner.start()
    wait_until(lambda: joiner.full_copies > copies, "the copy to begin")

    client = joiner.connect(**app)
    assert client.channel().count("jobs") == 300
    [listed] = joiner.api("GET", "/connections", auth=("app", "secret"))
    assert (listed["peer_host"], listed["peer_port"]) == client.socket.getsockname()
    with refused(403, scope="connection"):
        joiner.connect()
    for path in ("/api/queues", "/api/cluster"):
        assert joiner.http("GET", path).status == 401
        forged = {"Wqd-Forwarded": "0 127.0.0.1", "X-Forwarded-For": "127.0.0.1"}
        assert joiner.http("GET", path, headers=forged).status == 401
    for path in ("/metrics", "/api/cluster"):
        assert joiner.http("GET", path, auth=("app", "secret")).status == 503
    [own] = [each for each in joiner.status()["nodes"] if each["name"] == joiner.name]
    assert not own["in_sync"], "the copy was over too soon for this test"


def test_a_client_of_a_standby_is_closed_when_the_leader_freezes(cluster):
    leader, standby, _ = cluster.roles()
    client = standby.connect()
    leader.freeze()
    with refused(0, scope="socket"):
        client.wait_for_close()
    cluster.leader()
    standby.channel().put("jobs", b"task")
