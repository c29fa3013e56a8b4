"""A store gives its disk back while it serves, unasked and on `wqctl compact`."""

import fcntl
import itertools
import os
import random
import signal
import subprocess
import threading

import pytest

from support import BIN_DIR, PATIENCE, json_lines, wait_until
from support.compaction import KEPT, MIB, dies_in_a_compaction, disk_used, kept
from support.kills import Ledger, kill_after


def swell(broker):
    channel = broker.channel()
    channel.put(channel.declare_queue("kept"), *KEPT)
    channel.put(channel.declare_queue("bulk"), *[bytes(2 * MIB)] * 33)
    assert disk_used(broker) > 66 * MIB
    return channel


def wait_for_compaction(broker):
    broker.wait_for_log("compacted the store")
    wait_until(lambda: not (broker.data_dir / "generation-1").exists(), "the old file to go")


def empty_bulk(broker, channel):
    channel.call("queue.purge", queue="bulk")
    wait_until(lambda: broker.api("GET", "/compaction")["live_bytes"] < 4 * MIB, "the purge")


def removed_files(broker):
    """The data files that have lost their name, and that the broker still has open."""
    links = subprocess.run(["find", f"/proc/{broker.pid}/fd", "-lname", "*data.mdb (deleted)"],
                           capture_output=True)
    return links.stdout.split()


@pytest.mark.threads
def test_disk_is_given_back_while_a_worker_and_wqdump_carry_on(start_broker):
    broker = start_broker("--disk-reserve", "4MB")
    channel = swell(broker)
    busy = channel.declare_queue()
    command = [BIN_DIR / "wqdump", broker.data_dir, "kept", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, bufsize=0) as dump:
        listing = dump.stdout.read(1)
        held = channel.get("kept")
        channel.call("queue.delete", queue="bulk")

        def works_and_has_compacted():
            channel.put(busy, "task")
            assert channel.drain_bodies(busy) == [b"task"]
            return "compacted the store" in broker.log

        wait_until(works_and_has_compacted, "a compaction")
        wait_for_compaction(broker)
        assert disk_used(broker) < 16 * MIB
        listing += dump.communicate(timeout=PATIENCE)[0]
    assert dump.returncode == 0
    assert [row["payload"].encode() for row in json_lines(listing.decode())] == KEPT
    channel.ack(held)
    channel.close()
    broker.crash_and_restart()
    broker.wqdump("--verify")
    channel = broker.channel()
    channel.consume("kept", no_ack=True)
    assert [message.body for message in channel.deliveries(len(KEPT) - 1)] == KEPT[1:]


def test_a_power_cut_after_a_compaction_loses_nothing(start_on_disk):
    disk, broker = start_on_disk(128, "--disk-reserve", "4MB")
    empty_bulk(broker, swell(broker))
    broker.wqctl("compact")
    wait_until(lambda: disk.free > 90 * MIB, "the disk to be free")
    broker.channel().put("kept", "later")
    broker.kill()
    disk.cut_power()
    assert [row["payload"].encode() for row in broker.start().dump("kept")] == [*KEPT, b"later"]


def test_wqctl_compact_says_what_it_gave_back(start_broker):
    broker = start_broker("--disk-reserve", "4MB")
    channel = broker.channel()
    channel.put(channel.declare_queue("kept"), *KEPT)
    channel.put(channel.declare_queue("bulk"), *[bytes(2 * MIB)] * 10)
    empty_bulk(broker, channel)
    words = broker.wqctl("compact").stdout.split()
    assert words[:4] == ["compacted", "the", "store", "from"]
    assert float(words[4]) > 22 and float(words[7]) < 4
    wait_until(lambda: broker.api("GET", "/overview")["status"]["disk_file_bytes"] < 4 * MIB,
               "the new size")
    assert json_lines(broker.wqctl("compact", "--json").stdout)[0]["compactions"] == 2
    wait_until(lambda: not removed_files(broker), "the old files to be closed")
    assert kept(broker) == KEPT


def test_only_an_administrator_may_ask(start_broker):
    broker = start_broker()
    broker.wqctl("user", "add", "ann", "secret", "--tags", "monitoring")
    assert not broker.api("GET", "/compaction", auth=("ann", "secret"))["running"]
    assert broker.http("POST", "/api/compaction", auth=("ann", "secret")).status in (401, 403)
    assert "compacting" not in broker.log


def test_the_old_file_stays_whole_for_a_backup_that_is_reading_it(start_broker, tmp_path):
    broker = start_broker("--disk-reserve", "4MB")
    empty_bulk(broker, swell(broker))
    old = broker.data_dir / "generation-1/data.mdb"
    size = old.stat().st_size
    command = ["strace", "-D", "-f", "-o", os.devnull, "-e", "inject=mkdirat:signal=STOP",
               BIN_DIR / "wqdump", broker.data_dir, "--backup", tmp_path / "copy"]
    environment = {**os.environ, "ASAN_OPTIONS": "detect_leaks=0"}
    backup = subprocess.Popen(command, env=environment, start_new_session=True)

    def goes_on_to_its_end():
        """wqdump works in a child process, and that is the one which stops."""
        os.killpg(backup.pid, signal.SIGCONT)
        return backup.poll() is not None

    with backup, old.open("rb") as file:
        try:
            wait_until((tmp_path / "copy/generation-1").exists, "the backup to stop")
            for _ in range(2):
                broker.wqctl("compact")
            with pytest.raises(BlockingIOError):
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            assert not old.exists() and os.fstat(file.fileno()).st_size == size
        finally:
            wait_until(goes_on_to_its_end, "the backup to end")
        assert backup.returncode == 0
        wait_until(lambda: not removed_files(broker), "the old file to be closed")
        assert os.fstat(file.fileno()).st_size <= 8 * MIB
    assert kept(start_broker(data_dir=tmp_path / "copy")) == KEPT


def test_a_file_with_a_second_name_is_left_whole(start_broker, tmp_path):
    broker = start_broker("--disk-reserve", "4MB")
    empty_bulk(broker, swell(broker))
    os.link(broker.data_dir / "generation-1/data.mdb", tmp_path / "link")
    broker.wqctl("compact")
    wait_until(lambda: not removed_files(broker), "the old file to be closed")
    assert (tmp_path / "link").stat().st_size > 66 * MIB


def test_with_no_room_for_the_copy_it_says_so_and_serves_on(start_on_disk):
    disk, broker = start_on_disk(128, "--disk-reserve", "1MB")
    channel = swell(broker)
    failed = broker.wqctl("compact", status=1)
    assert "no room for a copy" in failed.stderr
    assert not (broker.data_dir / "generation-2").exists()
    channel.put("kept", "later")
    assert kept(broker) == [*KEPT, b"later"]


def test_a_store_that_has_filled_its_disk_gives_it_back(start_on_disk):
    disk, broker = start_on_disk(128, "--disk-reserve", "8MB")
    channel = swell(broker)
    disk.fill()
    empty_bulk(broker, channel)
    broker.wqctl("compact")
    wait_until(lambda: disk.free > 50 * MIB, "the disk to be free")
    channel.put("kept", "later")
    assert kept(broker) == [*KEPT, b"later"]


@pytest.mark.parametrize("call", ["mkdirat", "fdatasync", "fsync", "renameat", "unlinkat"])
def test_a_power_cut_at_any_point_of_a_compaction_loses_nothing(start_on_disk, call):
    disk, broker = start_on_disk(64, "--disk-reserve", "4MB")
    channel = broker.channel()
    bodies = KEPT[:1200]
    channel.put(channel.declare_queue("kept"), *bodies)
    for number in itertools.count(1):
        if not dies_in_a_compaction(broker, call, number):
            break
        disk.cut_power()
        bodies.append(b"after cut %d" % number)
        broker.start().channel().put("kept", bodies[-1])
        assert kept(broker) == bodies
        assert len(list(broker.data_dir.glob("generation-*"))) == 1
    assert number > 1
    broker.wqdump("--verify")


@pytest.mark.threads
def test_the_promises_hold_through_compactions_and_power_cuts_under_load(start_on_disk):
    disk, broker = start_on_disk(128, "--disk-reserve", "4MB")
    rng, ledger = random.Random(1), Ledger(random.Random(1))
    channel = broker.channel()
    channel.declare_queue("jobs")
    channel.put(channel.declare_queue("kept"), *KEPT)

    def compact_until_it_dies():
        while broker.wqctl("compact", status=None).returncode == 0:
            compactions.append(True)

    cuts, compactions = 0, []
    while cuts < 4 or len(compactions) < 4 or not ledger.ack_stored:
        producer, workers = broker.channel(), broker.connect()
        compacting = threading.Thread(target=compact_until_it_dies)
        compacting.start()
        kill_after(rng.uniform(0.1, 0.5) * ledger.stretch(cuts), broker,
                   lambda: ledger.load(producer, workers))
        compacting.join()
        disk.cut_power()
        broker.start()
        cuts += 1
    broker.wqdump("--verify")
    ledger.check_what_is_left(broker)
    assert kept(broker) == KEPT
