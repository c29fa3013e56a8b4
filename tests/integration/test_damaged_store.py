"""A store whose file was harmed while its broker was down."""

import contextlib
import random
import re
import resource
import shutil
import signal
import struct

import pytest

from support import PATIENCE, Closed, json_lines, run_program

PAGE = 4096
TASKS = [f"<task {number:03}>".encode() * (2000 if number == 30 else 30) for number in range(100)]


@pytest.fixture
def stopped(broker):
    """A stopped broker with TASKS in "jobs", their `ids`, and its `data_file`."""
    channel = broker.channel()
    channel.put(channel.declare_queue("jobs"), *TASKS)
    broker.stop()
    broker.ids = [message["id"] for message in broker.dump("jobs")]
    [broker.data_file] = broker.data_dir.glob("*/data.mdb")
    return broker


def harm_tasks(broker, *numbers):
    """Returns the tasks that are still whole."""
    data = broker.data_file.read_bytes()
    for number in numbers:
        data = data.replace(b"<task %03d>" % number, b"<tusk %03d>" % number)
    broker.data_file.write_bytes(data)
    return [task for number, task in enumerate(TASKS) if number not in numbers]


def refusal_to_start(broker):
    return run_program("wqd", "--data-dir", broker.data_dir, "--port", 0, status=1).stderr


@pytest.mark.threads
@pytest.mark.parametrize("way", ["get", "consume"])
def test_a_damaged_message_is_set_aside_and_the_rest_is_served(stopped, way):
    whole = harm_tasks(stopped, 0, 30, 99)
    channel = stopped.start().channel()
    if way == "consume":
        channel.consume("jobs", no_ack=True)
        assert [message.body for message in channel.deliveries(97)] == whole
    else:
        assert channel.drain_bodies("jobs") == whole
    for number in (0, 30, 99):
        stopped.wait_for_log(f"id {stopped.ids[number]},")
    assert len(re.findall("damaged.*queue 'jobs'", stopped.log)) == 3
    assert re.search(r"^wqd_messages_damaged_total 3$", stopped.http("GET", "/metrics").text, re.M)
    assert stopped.restart().channel().count("jobs") == 0
    report = stopped.wqdump("--verify", status=1).stdout
    assert report.count("has been set aside") == 3 and report.endswith(" 3 problems\n")


def test_a_scrambled_body_costs_its_message_and_the_store_goes_on(stopped):
    data = bytearray(stopped.data_file.read_bytes())
    start = data.index(b"<task 030>" * 400) // PAGE * PAGE
    data[start:start + PAGE] = random.Random(1).randbytes(PAGE)
    stopped.data_file.write_bytes(data)
    channel = stopped.start().channel()
    assert channel.drain_bodies("jobs") == TASKS[:30] + TASKS[31:]
    channel.put("jobs", *TASKS)
    assert stopped.restart().channel().drain_bodies("jobs") == TASKS


def test_verify_names_the_damage_and_salvage_keeps_the_rest(stopped, start_broker, tmp_path):
    assert stopped.wqdump("--verify").stdout == "sound: 1 queue, 100 messages, 0 problems\n"
    whole = harm_tasks(stopped, 7, 30)
    before = stopped.data_file.read_bytes()
    listing = stopped.wqdump("jobs", "--json", status=1)
    assert len(json_lines(listing.stdout)) == 98 and "2 damaged messages" in listing.stderr
    verdict = stopped.wqdump("--verify", status=1).stdout
    report = stopped.wqdump("--salvage", tmp_path / "new").stdout
    for number in (7, 30):
        named = f"queue 'jobs' in vhost '/': message {stopped.ids[number]} "
        assert named in verdict and named in report
    assert "salvaged: 1 queue, 98 messages" in report
    assert stopped.data_file.read_bytes() == before
    run_program("wqdump", tmp_path / "new", "--verify")
    assert start_broker(data_dir=tmp_path / "new").channel().drain_bodies("jobs") == whole


def cut_short(data):
    return data[:2 * PAGE + 100]


def scramble_all_but_the_headers(data):
    return data[:2 * PAGE] + random.Random(1).randbytes(len(data) - 2 * PAGE)


def scramble_the_headers(data):
    return random.Random(1).randbytes(2 * PAGE) + data[2 * PAGE:]


@pytest.mark.parametrize("harm", [cut_short, scramble_all_but_the_headers, scramble_the_headers])
def test_a_wrecked_file_crashes_nothing(stopped, harm):
    stopped.data_file.write_bytes(harm(stopped.data_file.read_bytes()))
    assert stopped.wqdump("--verify", status=1).stdout.splitlines()[-1].startswith("damaged: ")
    for args in (["jobs"], ["jobs", "--json"]):
        assert str(stopped.data_dir) in stopped.wqdump(*args, status=1).stderr
    assert str(stopped.data_dir) in refusal_to_start(stopped)


def test_a_store_without_its_headers_is_salvaged_whole(stopped, start_broker, tmp_path):
    stopped.data_file.write_bytes(scramble_the_headers(stopped.data_file.read_bytes()))
    assert "may be out of date" in stopped.wqdump("--salvage", tmp_path / "new").stdout
    assert start_broker(data_dir=tmp_path / "new").channel().drain_bodies("jobs") == TASKS


def test_a_vanished_data_file_is_an_error(stopped):
    stopped.data_file.unlink()
    assert "data.mdb is missing" in refusal_to_start(stopped)
    assert "data.mdb is missing" in stopped.wqdump("--verify", status=1).stderr
    assert not stopped.data_file.exists()


def test_salvage_names_the_set_aside_messages_that_it_leaves(stopped, tmp_path):
    whole = harm_tasks(stopped, 7, 8)
    assert stopped.start().channel().drain_bodies("jobs") == whole
    stopped.stop()
    *lines, verdict = stopped.wqdump("--salvage", tmp_path / "new").stdout.splitlines()
    assert verdict == "salvaged: 1 queue, 0 messages, 2 problems"
    for number, line in zip((7, 8), lines):
        assert f"queue 'jobs' in vhost '/': message {stopped.ids[number]} " in line
        assert "left behind" in line


def leaf_pages(data):
    """Where the pages begin whose header has their own number and LMDB's flag for a leaf."""
    return [start for start in range(0, len(data), PAGE)
            if struct.unpack_from("=QHH", data, start) == (start // PAGE, 0, 2)]


def serve_until_it_ends(broker, queues):
    """Returns the status of a wqd that is asked for every message, and then stopped."""
    with contextlib.suppress(AssertionError, Closed, ConnectionError):
        channel = broker.start().channel()
        for queue in queues:
            channel.drain(queue)
        broker.process.terminate()
    broker.disconnect_all()
    status = broker.process.wait(PATIENCE)
    broker.wait_for_exit(status)
    return status


def zeroed(page):
    return bytes(PAGE)


def with_wild_nodes(page):
    return page[:16] + page[16:].translate(bytes(byte | 0x78 for byte in range(256)))


@pytest.mark.parametrize("harm", [zeroed, with_wild_nodes])
def test_a_wrecked_leaf_page_ends_with_advice_and_not_a_signal(broker, tmp_path, harm):
    channel = broker.channel()
    queues = [channel.declare_queue(f"jobs-{number}") for number in range(8)]
    for queue in queues:
        for task in TASKS[:15]:
            channel.put(queue, task)
    broker.stop()
    sound = tmp_path / "sound"
    broker.wqdump("--backup", sound)  # Every page of a backup is live.
    data = (sound / "generation-1" / "data.mdb").read_bytes()
    failures = 0
    for start in leaf_pages(data):
        shutil.rmtree(broker.data_dir)
        shutil.copytree(sound, broker.data_dir)
        (broker.data_dir / "generation-1" / "data.mdb").write_bytes(
            data[:start] + harm(data[start:start + PAGE]) + data[start + PAGE:])
        results = [broker.wqdump(*args, status=None) for args in ([], [queues[4]])]
        endings = [(result.returncode, result.stderr) for result in results]
        endings.append((serve_until_it_ends(broker, queues), broker.log))
        for status, log in endings:
            if status != 0:
                assert status == 1 and re.search("--verify.*--salvage", log.splitlines()[-1]), log
                failures += 1
    assert failures > 10


def test_a_crash_outside_the_store_is_not_blamed_on_it(broker):
    resource.prlimit(broker.pid, resource.RLIMIT_CORE, (0, 0))
    broker.process.send_signal(signal.SIGABRT)
    broker.wait_for_exit(-signal.SIGABRT)
    assert "--salvage" not in broker.log
