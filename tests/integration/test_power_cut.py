"""The broker dies together with everything that the kernel had not yet written."""

import os
import random

import pytest

from support.kills import Ledger, kill_after

DISK = (128, "--disk-reserve", "4MB")


def cut_power_and_restart(disk, broker):
    broker.kill()
    disk.cut_power()
    broker.start()


def test_the_cut_loses_what_was_not_synced_and_nothing_else(start_on_disk):
    disk, broker = start_on_disk(*DISK)
    with (disk.path / "file").open("wb", buffering=0) as file:
        file.write(b"synced")
        os.fsync(file.fileno())
        file.seek(0)
        file.write(b"cached")
    cut_power_and_restart(disk, broker)
    assert (disk.path / "file").read_bytes() == b"synced"


def test_each_reply_that_promises_a_stored_change_keeps_it(start_on_disk):
    disk, broker = start_on_disk(*DISK)

    def channel_after_a_cut():
        cut_power_and_restart(disk, broker)
        return broker.channel()

    broker.channel().declare_queue("jobs")
    channel_after_a_cut().bind("jobs", "amq.direct", "key")
    channel_after_a_cut().put("key", "first", "second", exchange="amq.direct")

    channel = channel_after_a_cut()
    channel.call("tx.select")
    channel.ack(channel.get("jobs"))
    channel.publish("jobs", "third", delivery_mode=2)
    channel.call("tx.commit")

    channel = channel_after_a_cut()
    assert channel.get("jobs", no_ack=True).body == b"second"
    channel.close()

    assert channel_after_a_cut().call("queue.purge", queue="jobs").message_count == 1
    assert channel_after_a_cut().call("queue.delete", queue="jobs").message_count == 0
    cut_power_and_restart(disk, broker)
    assert broker.dump() == []


@pytest.mark.parametrize("seed", [1, 2])
def test_the_promises_hold_through_power_cuts_under_load(start_on_disk, seed):
    disk, broker = start_on_disk(*DISK)
    rng, ledger = random.Random(seed), Ledger(random.Random(seed))
    broker.channel().declare_queue("jobs")
    cuts = 0
    while cuts < 5 or not ledger.ack_stored:
        producer, workers = broker.channel(), broker.connect()
        kill_after(rng.uniform(0.02, 0.3) * ledger.stretch(cuts), broker,
                   lambda: ledger.load(producer, workers))
        disk.cut_power()
        broker.start()
        cuts += 1
        if cuts % 2 == 0:
            cut_power_and_restart(disk, broker)
    broker.wqdump("--verify")
    ledger.check_what_is_left(broker)
