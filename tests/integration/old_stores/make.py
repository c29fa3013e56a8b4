"""Writes the stores that test_old_stores.py opens. Run it once for a format, with its release:

    cd tests/integration && WQD_BIN_DIR=RELEASE/bin python3 -m old_stores.make

Each archive has the store, and what that release's wqdump said of it. The stores are dated in the
year 2200, so nothing in them falls due until a test moves the clock there.
"""

import json
import subprocess
import tarfile
import tempfile
import time
from pathlib import Path

from support import Broker

HERE = Path(__file__).parent
YEAR_2200 = 7_258_118_400
HOUR = 3_600_000
LARGE_BODY = bytes(range(256)) * 80
KEY_KINDS = {"B", "D", "G", "H", "M", "T", "X", "Z", "Qb", "Qb state", "Qc", "Qd", "Qk", "spill"}


def leave_garbage(broker):
    """A purge that lasts until the end, a body that is only staged, and a message to damage."""
    channel = broker.channel()
    channel.put(channel.declare_queue("damaged"), "before", "<to be damaged>", "after")
    channel.put(channel.declare_queue("purged"), *[bytes(3000)] * 1500)
    channel.call("queue.purge", queue="purged")
    channel.put("purged", "after the purge")
    channel.put(channel.declare_queue("deleted"), "gone", LARGE_BODY)
    channel.call("queue.delete", queue="deleted")
    open_transaction = broker.channel()
    open_transaction.call("tx.select")
    open_transaction.publish("purged", bytes(5 << 20), delivery_mode=2)
    open_transaction.sync()
    channel.put("purged", "after the staging")


def define(broker, channel):
    broker.api("PUT", "/vhosts/shop", {"description": "a shop", "default_queue_type": "quorum"})
    broker.api("PUT", "/users/ann", {"password": "secret", "tags": "monitoring"})
    broker.api("PUT", "/permissions/shop/ann", {"configure": "^orders$", "write": ".*",
                                                "read": ".*"})
    broker.api("PUT", "/policies/%2F/ttl", {"pattern": "^ttl-policy$", "apply-to": "queues",
                                            "definition": {"message-ttl": 4 * HOUR}})
    shop = broker.channel(user="ann", password="secret", vhost="shop")
    shop.put(shop.declare_queue("orders"), "order", delivery_mode=1)
    channel.declare_exchange("topic", "events")
    channel.call("exchange.bind", source="events", destination="amq.fanout", routing_key="big.#")
    for queue in ("large-1", "large-2"):
        channel.bind(channel.declare_queue(queue), "amq.fanout")
    channel.put("big.one", LARGE_BODY, exchange="events")
    channel.put(channel.declare_queue("paused"), "waiting")
    broker.api("POST", "/queues/%2F/paused/pause")


def fill_states(channel):
    channel.declare_queue("states", {"x-max-priority": 5})
    channel.put("states", "acked", "returned", "held", "fresh")
    acked, returned, _ = (channel.get("states") for _ in range(3))
    channel.ack(acked)
    channel.reject(returned, requeue=True)
    channel.put("states", "urgent", priority=5, content_type="text/plain",
                headers={"tenant": "ann", "BCC": ["nowhere"]})
    channel.declare_queue("dead")
    channel.declare_queue("dying", {"x-dead-letter-exchange": "",
                                    "x-dead-letter-routing-key": "dead"})
    channel.put("dying", "rejected")
    channel.reject(channel.get("dying"), requeue=False)
    channel.put(channel.declare_queue("parked", {"x-delivery-limit": 0}), "poison")
    channel.reject(channel.get("parked"), requeue=True)
    channel.put(channel.declare_queue("retried", {"x-delayed-retry-min": 1}), "back")
    channel.reject(channel.get("retried"), requeue=True)
    channel.wait_for_count("retried", 1)


def fill_timed(channel):
    """What falls due does so after 1, 2, 3, 4, 5 and 6 hours, in the order below."""
    channel.put(channel.declare_queue("backoff", {"x-delayed-retry-min": HOUR}), "failed once")
    channel.reject(channel.get("backoff"), requeue=True)
    channel.declare_exchange("x-delayed-message", "later", arguments={"x-delayed-type": "fanout"})
    channel.bind(channel.declare_queue("due"), "later")
    channel.put("", "delayed", LARGE_BODY, exchange="later", headers={"x-delay": 2 * HOUR})
    channel.put(channel.declare_queue("ttl-argument", {"x-message-ttl": 3 * HOUR}), "one", "two")
    channel.put(channel.declare_queue("ttl-policy"), "one", "two")
    channel.put(channel.declare_queue("ttl-message"), "one", "two", expiration=str(5 * HOUR))
    channel.declare_queue("keys", {"x-message-deduplication": True,
                                   "x-deduplication-window": 6 * HOUR})
    for key in ("acked", "live"):
        channel.put("keys", key, headers={"x-deduplication-header": key})
    channel.ack(channel.get("keys"))


def fill(broker):
    channel = broker.channel()
    reader = broker.channel()
    assert [reader.get("damaged").body for _ in range(2)] == [b"before", b"after"]
    reader.close()
    define(broker, channel)
    fill_states(channel)
    fill_timed(channel)
    channel.declare_queue("spilled")
    channel.put("spilled", *[bytes(3000)] * 2000, delivery_mode=1)
    channel.put("spilled", "persistent")


def key_kinds(generation):
    dump = subprocess.run(["mdb_dump", generation], capture_output=True, text=True, check=True)
    lines = [line for line in dump.stdout.splitlines() if line.startswith(" ")]
    for key in map(bytes.fromhex, lines[::2]):
        if key[:1] != b"Q":
            yield chr(key[0])
        elif key[1:5] != bytes(4):
            yield "spill"
        else:
            yield "Q" + chr(key[13]) + (" state" if key[13:14] == b"b" and key[-1] else "")


def describe(broker, now):
    queues = broker.dump()
    for row in queues:
        del row["oldest_age_ms"]
        row["messages"] = broker.dump(row["name"], "--vhost", row["vhost"])
    return {"made_at": now, "queues": queues,
            "definitions": json.loads(broker.wqdump("--definitions").stdout)}


def anonymous(entry):
    entry.uid = entry.gid = entry.mtime = 0
    entry.uname = entry.gname = ""
    return entry


def make(folder, ending):
    library = folder / "slow_future.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, HERE / "slow_future.c"], check=True)
    ahead = YEAR_2200 - int(time.time())
    broker = Broker(folder, "--memory-limit", "32MiB",
                    env={"LD_PRELOAD": str(library), "WQD_AHEAD_S": str(ahead)})
    try:
        leave_garbage(broker.start())
        broker.kill()
        [data] = broker.data_dir.glob("*/data.mdb")
        data.write_bytes(data.read_bytes().replace(b"<to be damaged>", b"<is now harmed>"))
        fill(broker.start())
        broker.kill() if ending == "crashed" else broker.stop()
    finally:
        broker.finish()
    kinds = set(key_kinds(data.parent))
    assert kinds == KEY_KINDS, f"the {ending} store differs by {kinds ^ KEY_KINDS}"
    listing = folder / "listing.json"
    listing.write_text(json.dumps(describe(broker, int((time.time() + ahead) * 1000))))
    number = (broker.data_dir / "CURRENT").read_text().split()[1]
    with tarfile.open(HERE / f"format-{number}-{ending}.tar.xz", "w:xz") as archive:
        archive.add(broker.data_dir, "data", filter=anonymous)
        archive.add(listing, listing.name, filter=anonymous)


if __name__ == "__main__":
    for how in ("stopped", "crashed"):
        with tempfile.TemporaryDirectory() as scratch:
            make(Path(scratch), how)
