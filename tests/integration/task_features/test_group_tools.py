"""Listing, pausing, purging and filtering groups."""

import pytest

from support import wait_until
from support.controls import HOUR
from support.programs import json_lines


@pytest.fixture
def queue(channel):
    """Has three tasks of "ada", two of "ben" and one of nobody."""
    queue = channel.declare_queue(arguments={
        "x-group-header": "tenant", "x-group-concurrency": 1, "x-delayed-retry-min": HOUR,
        "x-history-ttl": 24 * HOUR})
    channel.put(queue, "ada 1", "ada 2", "ada 3", headers={"tenant": "ada"})
    channel.put(queue, "ben 1", "ben 2", headers={"tenant": "ben"})
    channel.put(queue, "nobody's")
    return queue


def listed(broker, queue):
    return [(group["key"], group["messages_ready"], group["messages_unacknowledged"],
             group["held_back_by"])
            for group in json_lines(broker.wqctl("groups", queue, "--json").stdout)]


def test_the_listing_says_what_holds_each_group_back(broker, channel, queue):
    broker.advance(HOUR)
    _, _, bens = [channel.get(queue) for _ in range(3)]
    channel.nack(bens, requeue=True)
    channel.sync()
    assert listed(broker, queue) == [
        ("ada", 2, 1, "concurrency"), ("", 0, 1, None), ("ben", 1, 0, "backoff")]
    ages = [group["oldest_age_ms"] for group in broker.api("GET", f"/queues/%2F/{queue}/groups")]
    assert ages[0] >= HOUR and ages[1] is None
    table = broker.wqctl("groups", queue).stdout.splitlines()
    assert table[0].split()[:4] == ["GROUP", "READY", "UNACKED", "OLDEST"]
    assert table[2].startswith("(no group)")


def test_the_listing_is_paged(broker, queue):
    path = f"/api/queues/%2F/{queue}/groups"
    page = broker.http("GET", path + "?page=2&page_size=2").json()
    assert [group["key"] for group in page.pop("items")] == [""]
    assert page == {"item_count": 1, "filtered_count": 3, "total_count": 3, "page": 2,
                    "page_count": 2, "page_size": 2}
    for query in "page=3&page_size=2", "page=0", "page=1&page_size=0", "page=101":
        assert broker.http("GET", f"{path}?{query}").status == 400
    assert "the longest of 3 groups" in broker.wqctl("groups", queue, "--limit", "1").stderr


def test_groups_are_counted_with_no_label_for_each(broker, queue):
    broker.crash()
    wait_until(lambda: broker.api("GET", f"/queues/%2F/{queue}")["groups"] == 2)
    assert broker.metric("wqd_queue_groups") == 2
    assert "ada" not in broker.http("GET", "/metrics/per-object").text


def test_a_group_that_is_emptied_in_the_store_is_counted_no_more(broker, queue):
    def count():
        return broker.api("GET", f"/queues/%2F/{queue}")["groups"]

    broker.crash()
    broker.advance(HOUR)
    wait_until(lambda: count() == 2)
    broker.wqctl("purge", queue, "--group", "ada")
    wait_until(lambda: count() == 1)


def test_a_paused_group_stays_so_across_a_crash(broker, queue):
    for key in "ada", "yet to come":
        broker.wqctl("pause", queue, "--group", key)
    channel = broker.crash()
    assert channel.drain_bodies(queue) == [b"nobody's", b"ben 1", b"ben 2"]
    assert listed(broker, queue) == [("ada", 3, 0, "paused"), ("yet to come", 0, 0, "paused")]
    assert "paused" not in broker.wqdump("--definitions").stdout
    channel.consume(queue)
    broker.wqctl("resume", queue, "--group", "ada")
    assert channel.delivery().body == b"ada 1"


def test_purging_a_group_leaves_the_others_and_what_is_held(broker, channel, queue):
    _, _, bens = [channel.get(queue) for _ in range(3)]
    channel.nack(bens, requeue=True)
    channel.sync()
    assert broker.wqctl("purge", queue, "--group", "ada").stdout == "purged 2 messages\n"
    broker.expect(queue, ready=1, unacked=2, delayed=1)
    assert broker.wqctl("purge", queue, "--group", "ben").stdout == "purged 2 messages\n"
    broker.expect(queue, unacked=2)
    broker.wqdump("--verify")


def test_a_group_is_a_filter_in_every_state(broker, channel, queue):
    _, adas, bens = [channel.get(queue) for _ in range(3)]
    channel.ack(adas)
    channel.nack(bens, requeue=True)
    channel.sync()
    found = broker.api("GET", f"/queues/%2F/{queue}/messages?group=ben")["items"]
    assert [(message["payload"], message["state"], message["group"]) for message in found] == [
        ("ben 2", "ready", "ben"), ("ben 1", "delayed", "ben")]
    other = channel.declare_queue()
    broker.wqctl("move", queue, other, "--group", "ada", "--limit", "1")
    assert channel.drain_bodies(other) == [b"ada 2"]
    finished = broker.dump(queue, "--group", "ada", "--state", "finished")
    assert sorted(message["payload"] for message in finished) == ["ada 1", "ada 2"]


def test_a_wrong_call_changes_nothing(broker, channel, queue):
    plain = channel.declare_queue()
    for name, deed, body, reason in [
            (plain, "pause", {"group": "ada"}, "has no groups"),
            (queue, "pause", {}, "'group' must be a key"),
            (queue, "pause", {"group": "k" * 256}, "at most 255 bytes"),
            (queue, "purge", {"group": ""}, "is empty"),
            (queue, "purge?dry_run=1", {"group": "ada"}, "must be true or false"),
            (queue, "purge?dry-run=true", {"group": "ada"}, "not 'dry-run'"),
            (queue, "purge?limit=1", {"group": "ada"}, "not 'limit'")]:
        reply = broker.http("POST", f"/api/queues/%2F/{name}/groups/{deed}", body)
        assert reply.status == 400 and reason in reply.json()["reason"]
    assert broker.http("POST", f"/api/queues/%2F/{queue}/remove?group=").status == 400
    for query in "group=ada", "dry_run=true":
        assert broker.http("DELETE", f"/api/queues/%2F/{queue}/contents?{query}").status == 400
    assert broker.api("GET", f"/queues/%2F/{plain}/groups") == []
    broker.expect(queue, ready=6)
