"""A large store with little left in it gives its disk back, unasked."""

import subprocess

import pytest

from support import BIN_DIR, PATIENCE, json_lines, wait_until

MIB = 1 << 20
KEPT = [b"%04d" % number * 250 for number in range(2000)]


def disk_used(broker):
    return sum(path.stat().st_blocks * 512 for path in broker.data_dir.rglob("data.mdb"))


def swell(broker):
    channel = broker.channel()
    channel.put(channel.declare_queue("kept"), *KEPT)
    channel.put(channel.declare_queue("bulk"), *[bytes(2 * MIB)] * 33)
    assert disk_used(broker) > 66 * MIB
    return channel


def wait_for_compaction(broker):
    broker.wait_for_log("compacted the store")
    wait_until(lambda: not (broker.data_dir / "generation-1").exists(), "the old file to go")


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
    swell(broker).call("queue.purge", queue="bulk")
    wait_for_compaction(broker)
    wait_until(lambda: disk.free > 90 * MIB, "the disk to be free")
    broker.channel().put("kept", "later")
    broker.kill()
    disk.cut_power()
    assert [row["payload"].encode() for row in broker.start().dump("kept")] == [*KEPT, b"later"]
