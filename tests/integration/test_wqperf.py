"""wqperf against a real broker: what it counts, and when it fails."""

import json
import signal
import subprocess

import pytest

from support import BIN_DIR, PATIENCE, run_program, unique


def measure(url, *args, status=0):
    return json.loads(run_program("wqperf", "--uri", url, "--json", *args, status=status).stdout)


@pytest.mark.portable
@pytest.mark.parametrize("args", [
    ["--confirm", 20, "--flag", "persistent", "--qos", 10, "--multi-ack-every", 4],
    ["--autoack"],
    ["--size", 140_000, "--exchange", "amq.direct", "--qos", 1],
], ids=["durable", "autoack", "large"])
def test_every_message_is_sent_and_received(server, args):
    result = measure(server.url, "-x", 2, "-y", 3, "--pmessages", 40, *args)
    assert (result["sent"], result["received"], result["lost"]) == (80, 80, 0)
    assert result["confirmed"] == (80 if "--confirm" in args else 0)
    latency = result["latency_ms"]["delivery"]
    assert 0 < latency["p50"] <= latency["p99"] <= latency["max"]


def test_one_run_fills_queues_and_another_drains_them(server, channel):
    stem = unique()
    queues = ["--queue-pattern", stem + "-%d", "--queue-pattern-to", 3]
    assert measure(server.url, *queues, "-y", 0, "--pmessages", 90, "--confirm", 9)["sent"] == 90
    assert [channel.count(f"{stem}-{number}") for number in (1, 2, 3)] == [30, 30, 30]
    table = run_program("wqperf", "--uri", server.url, *queues, "-x", 0, "--auto-delete=true")
    assert ["received", "90"] in [line.split()[:2] for line in table.stdout.splitlines()]


def test_delayed_messages_are_measured_from_their_due_time(server):
    result = measure(server.url, "--pmessages", 20, "--delay", "20-60")
    assert (result["received"], result["early"]) == (20, 0)
    assert result["latency_ms"]["lateness"] is not None


def test_it_fails_when_confirmed_messages_are_lost(server):
    result = measure(server.url, "-y", 0, "--pmessages", 50, "--confirm", 10, "--queue-args",
                     "x-max-length=20", "--stall-timeout", 1, status=1)
    assert (result["confirmed"], result["lost"]) == (50, 30)


def test_a_refused_message_is_not_a_lost_one(server):
    result = measure(server.url, "-y", 0, "--pmessages", 50, "--confirm", 10, "--queue-args",
                     "x-max-length=20,x-overflow=reject-publish")
    assert (result["nacked"], result["lost"]) == (30, 0)


def test_it_fails_on_a_damaged_message_and_leaves_it_in_the_queue(server, channel):
    queue = channel.declare_queue()
    measure(server.url, "--queue", queue, "-y", 0, "--pmessages", 1, "--size", 100)
    body = bytearray(channel.wait_for_message(queue, no_ack=True).body)
    body[-1] ^= 1
    channel.put(queue, bytes(body))
    assert measure(server.url, "--queue", queue, "-x", 0, status=1)["damaged"] == 1
    assert channel.wait_for_message(queue).body == body


def test_an_interrupt_ends_the_run_with_its_result(server):
    with subprocess.Popen([BIN_DIR / "wqperf", "--uri", server.url, "--rate", "100", "--json"],
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
        progress = run.stderr.readline()
        run.send_signal(signal.SIGINT)
        result = json.loads(run.communicate(timeout=PATIENCE)[0])
    assert "sent" in progress and run.returncode == 0
    assert result["sent"] == result["received"] > 0


def test_a_refused_login_is_explained_without_the_password(server):
    url = f"amqp://guest:hunter2@127.0.0.1:{server.port}"
    errors = run_program("wqperf", "--uri", url, status=1).stderr
    assert "ACCESS_REFUSED" in errors and "hunter2" not in errors


def test_tls_checks_the_brokers_certificate(start_broker, tmp_path):
    certificate, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ed25519", "-noenc", "-keyout", key,
                    "-out", certificate, "-subj", "/CN=wqd", "-addext",
                    "subjectAltName=IP:127.0.0.1"], check=True, capture_output=True)
    broker = start_broker("--tls-port", 0, "--tls-cert", certificate, "--tls-key", key)
    url = broker.url_of("amqps")
    trusting = f"{url}?cacertfile={certificate}"
    assert measure(trusting, "--pmessages", 30, "--size", 100_000)["received"] == 30
    for refused in (url, trusting + "&server_name_indication=other.example"):
        assert "certificate" in run_program("wqperf", "--uri", refused, status=1).stderr
