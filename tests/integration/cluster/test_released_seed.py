"""A store that the release wrote, as the seed of a cluster."""

import json
import tarfile
from pathlib import Path

import pytest

import test_old_stores
from test_old_stores import READY

pytestmark = [pytest.mark.threads, test_old_stores.pytestmark]


@pytest.mark.parametrize("name", ["format-1-stopped", "format-1-crashed"])
def test_every_message_reaches_the_other_nodes(new_cluster, name):
    cluster = new_cluster()
    seed = cluster.nodes[2]
    with tarfile.open(Path(__file__).parents[1] / f"old_stores/{name}.tar.xz") as archive:
        archive.extractall(seed.data_dir.parent)
    listing = json.loads((seed.data_dir.parent / "listing.json").read_text())
    assert cluster.start() is seed
    seed.kill()
    leader = cluster.leader()
    for row in listing["queues"]:
        place = row["name"], "--vhost", row["vhost"]
        assert leader.dump(*place) == seed.dump(*place)
    channel = leader.channel()
    assert {queue: channel.drain_bodies(queue) for queue in READY} == READY
    shop = leader.channel(user="ann", password="secret", vhost="shop")
    assert shop.drain_bodies("orders") == [b"order"]
