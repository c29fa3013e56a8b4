"""Stores that a released wqd wrote, with every kind of record; see old_stores/make.py."""

import json
import sys
import tarfile
import time
from pathlib import Path

import pytest

from old_stores.make import HOUR, LARGE_BODY
from support import run_program
from support.controls import ControlledBroker
from support.management import picked

pytestmark = pytest.mark.skipif(sys.byteorder != "little" or sys.maxsize < 2**32,
                                reason="LMDB's pages follow the machine that wrote them")

TEN_YEARS = 3650 * 24 * HOUR
READY = {
    "damaged": [b"before", b"after"], "dead": [b"rejected"], "dying": [], "keys": [b"live"],
    "large-1": [LARGE_BODY], "large-2": [LARGE_BODY], "retried": [b"back"],
    "purged": [b"after the purge", b"after the staging"], "spilled": [b"persistent"],
    "states": [b"urgent", b"returned", b"held", b"fresh"], "backoff": [], "due": [], "parked": [],
    "ttl-argument": [b"one", b"two"], "ttl-policy": [b"one", b"two"],
    "ttl-message": [b"one", b"two"],
}


@pytest.fixture(params=["format-1-stopped", "format-1-crashed"])
def old(request, tmp_path):
    """A broker on the store, not yet started, with the `listing` of the release's wqdump."""
    with tarfile.open(Path(__file__).parent / "old_stores" / f"{request.param}.tar.xz") as archive:
        archive.extractall(tmp_path)
    broker = ControlledBroker(tmp_path)
    broker.listing = json.loads((tmp_path / "listing.json").read_text())
    yield broker
    broker.finish()


def start_when_made(broker):
    """Starts it, moves its clock to when the store was made, and returns a channel."""
    broker.start()
    gap = broker.listing["made_at"] - int(time.time() * 1000)
    for passed in range(0, gap, TEN_YEARS):
        broker.advance(min(TEN_YEARS, gap - passed))
    return broker.channel()


def assert_all_have(found, expected):
    """Later versions may add fields."""
    assert len(found) == len(expected)
    assert [picked(item, wanted) for item, wanted in zip(found, expected)] == expected


def assert_only_the_set_aside_message_is_wrong(broker):
    [problem] = json.loads(broker.wqdump("--verify", "--json", status=1).stdout)["problems"]
    assert "queue 'damaged'" in problem and "set aside" in problem


def test_wqdump_reads_what_the_release_read(old):
    for row in old.listing["queues"]:
        assert_all_have(old.dump(row["name"], "--vhost", row["vhost"]), row.pop("messages"))
    assert_all_have(old.dump(), old.listing["queues"])
    definitions = json.loads(old.wqdump("--definitions").stdout)
    for kind, expected in old.listing["definitions"].items():
        if isinstance(expected, list):
            assert_all_have(definitions[kind], expected)
    assert_only_the_set_aside_message_is_wrong(old)


@pytest.mark.parametrize("copy", [None, "--backup", "--salvage"])
def test_every_message_is_served(old, tmp_path, copy):
    if copy:
        old.wqdump(copy, tmp_path / "copy")
        old.data_dir = tmp_path / "copy"
    channel = start_when_made(old)
    messages = {queue: channel.drain(queue) for queue in READY}
    assert {queue: [message.body for message in messages[queue]] for queue in READY} == READY
    urgent, returned, held, _ = messages["states"]
    assert urgent.properties["headers"] == {"tenant": "ann"}
    assert returned.redelivered and held.redelivered
    assert messages["dead"][0].properties["headers"]["x-first-death-queue"] == "dying"
    old.wqctl("redrive", "parked")
    assert channel.drain_bodies("parked") == [b"poison"]
    assert old.api("GET", "/queues/%2F/paused")["paused"]
    old.api("POST", "/queues/%2F/paused/resume")
    assert channel.drain_bodies("paused") == [b"waiting"]
    shop = old.channel(user="ann", password="secret", vhost="shop")
    assert shop.drain_bodies("orders") == [b"order"]
    channel.put("big.two", "routed", exchange="events")
    assert channel.drain_bodies("large-1") == [b"routed"]
    old.stop()
    if copy == "--salvage":
        run_program("wqdump", old.data_dir, "--verify")
    else:
        assert_only_the_set_aside_message_is_wrong(old)


@pytest.mark.parametrize("crash_first", [False, True])
def test_everything_falls_due_on_time(old, crash_first):
    channel = start_when_made(old)
    if crash_first:
        channel = old.crash()

    def is_taken(key):
        before = channel.count("keys")
        channel.put("keys", key, headers={"x-deduplication-header": key})
        return channel.count("keys") > before

    old.advance(HOUR // 2)
    for queue, before, after in [
            ("backoff", {"delayed": 1}, {"ready": 1}), ("due", {}, {"ready": 2}),
            ("ttl-argument", {"ready": 2}, {}), ("ttl-policy", {"ready": 2}, {}),
            ("ttl-message", {"ready": 2}, {})]:
        old.expect(queue, **before)
        old.advance(HOUR)
        old.expect(queue, **after)
    assert channel.drain_bodies("due") == [b"delayed", LARGE_BODY]
    assert not is_taken("acked")
    old.advance(HOUR)
    assert is_taken("acked") and not is_taken("live")


def test_old_messages_keep_the_ttl_that_their_queue_had_at_the_upgrade(old):
    start_when_made(old)
    for queue, ttl in ("states", 1), ("ttl-policy", TEN_YEARS):
        old.api("PUT", f"/policies/%2F/new-{queue}", {
            "pattern": f"^{queue}$", "priority": 100, "definition": {"message-ttl": ttl}})
    channel = old.crash()
    old.advance(1000 * HOUR)
    old.expect("ttl-policy")
    assert channel.drain_bodies("states") == READY["states"]


def test_the_first_start_marks_the_store_as_one_that_the_release_must_refuse(old):
    current = old.data_dir / "CURRENT"
    old.wqdump()
    assert current.read_text().startswith("format 1\n")
    old.start()
    assert current.read_text().startswith("format 2\n")
