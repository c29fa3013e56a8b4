"""Finding a task in any queue, with wqdump, wqctl and the API."""

import json
import random
import re

import pytest

from support import Closed, json_lines, run_program
from support.controls import HOUR
from support.management import Api


def listed(broker, *args):
    return json_lines(broker.wqctl("messages", *args, "--json").stdout)


def without_times(table):
    """The words of each row. Two listings are made at different moments."""
    rows = re.sub(r"\b\d+(ms|s|[mh]\d\d[sm])\b", "TIME", table).splitlines()
    return [row.split() for row in rows]


@pytest.fixture
def scattered(broker, channel):
    """job-77 is unacked in one queue, ready in another vhost, and delayed in an exchange."""
    channel.put(channel.declare_queue("jobs"), "first", message_id="job-77")
    channel.put("jobs", "other", message_id="job-78")
    channel.get("jobs")
    channel.sync()
    broker.wqctl("vhost", "add", "shop")
    broker.wqctl("declare", "orders", "--vhost", "shop")
    broker.wqctl("publish", "orders", "second", "--property", "message_id=job-77",
                 "--vhost", "shop")
    channel.declare_exchange("x-delayed-message", "later", arguments={"x-delayed-type": "direct"})
    channel.put("jobs", b"third\xff", exchange="later", headers={"x-delay": 2 * HOUR},
                message_id="job-77")
    return broker


def test_a_search_names_where_each_message_is(scattered):
    wanted = ["--property", "message_id=job-77"]
    found = scattered.dump(*wanted)
    assert [(m["vhost"], m.get("queue"), m.get("delaying_exchange"), m["state"])
            for m in found] == [("/", "jobs", None, "unacked"), ("shop", "orders", None, "ready"),
                                ("/", None, "later", "delayed")]
    assert scattered.dump(*wanted, "--vhost", "shop") == [found[1]]
    assert scattered.dump("--exchange") == [found[2]]
    assert scattered.dump("--id", found[2]["id"]) == [found[2]]
    assert "no vhost 'shp'" in scattered.wqdump(*wanted, "--vhost", "shp", status=1).stderr


@pytest.mark.parametrize("args", [
    ["--property", "message_id=job-77"], ["--since", "1h", "--limit", 2], ["--exchange"],
    ["--grep", "s", "--vhost", "shop"], ["jobs"], ["later"], ["later", "--exchange"]])
def test_wqctl_prints_what_wqdump_prints(scattered, args):
    assert listed(scattered, *args) == scattered.dump(*args) != []
    assert without_times(scattered.wqctl("messages", *args).stdout) == without_times(
        scattered.wqdump(*args).stdout)
    assert scattered.wqctl("messages", *args, "--body", text=False).stdout == scattered.wqdump(
        *args, "--body", text=False).stdout


def test_a_search_stays_within_what_the_user_may_read(scattered):
    reader = Api(scattered.http_url).add_user("management", ("", "", "^later$"))
    assert [item["delaying_exchange"] for item in reader.get("messages")["items"]] == ["later"]
    assert reader.status("GET", "messages/shop") == 401
    assert reader.status("GET", "queues/$V/jobs/messages") == 401
    watcher = Api(scattered.http_url).add_user("administrator", None)
    assert watcher.get("messages")["items"] == []

    url = scattered.http_url.replace("//", "//{}:{}@".format(*reader.login))
    assert run_program("wqctl", "--url", url, "messages", "--body", text=False).stdout == (
        b"third\xff")


def test_pages_go_on_where_the_last_ended_though_messages_leave(broker, channel):
    for name in ("a", "b"):
        channel.declare_queue(name, {"x-max-priority": 2})
        for priority in (2, 0):
            channel.put(name, *(f"{name}{priority}{n}" for n in range(3)), priority=priority)
    bodies, after = [], ""
    while after is not None:
        page = broker.api("GET", f"/messages?limit=2{after and '&after=' + after}")
        for item in page["items"]:
            bodies.append(item["payload"])
            channel.get(item["queue"], no_ack=True)
        assert page["more"] == (page["next"] is not None)
        after = page["next"]
    assert bodies == [f"{name}{priority}{n}" for name in "ab" for priority in "20" for n in "012"]


def test_wqctl_lists_more_than_a_page_and_transient_messages_too(broker, channel):
    channel.put(channel.declare_queue("jobs"), *map(str, range(2500)), delivery_mode=1)
    assert [int(m["payload"]) for m in listed(broker, "jobs")] == list(range(2500))
    assert len(listed(broker, "--limit", 1001)) == 1001


def test_a_field_and_a_time_pick_what_is_removed(broker, channel):
    order = {"order": {"id": 4711}, "name": "张伟"}
    channel.put(channel.declare_queue("jobs"), json.dumps(order), '{"order":{"id":47110}}')
    broker.advance(3 * HOUR)
    channel.put("jobs", json.dumps(order, separators=(",", ":"), ensure_ascii=False))
    assert len(broker.dump("--field", "name=张伟")) == 2
    assert len(listed(broker, "--field", "order.id=4711", "--since", "1h")) == 1
    broker.wqctl("remove", "jobs", "--field", "order.id=4711", "--until", "1h")
    assert [m["payload_bytes"] for m in broker.dump("jobs")] == [22, 37]


def test_an_id_is_found_in_and_out_of_order_and_after_a_restart(broker, channel):
    channel.declare_exchange("x-delayed-message", "later", arguments={"x-delayed-type": "fanout"})
    channel.bind(channel.declare_queue("jobs"), "later")
    for minutes in random.Random(1).sample(range(1, 41), 40):
        channel.put("", "late", exchange="later", headers={"x-delay": HOUR + minutes * 60_000})
    channel.put("jobs", *["before"] * 300)
    broker.advance(2 * HOUR)
    channel.put("jobs", *["after"] * 300)
    broker.crash().put("jobs", *["next boot"] * 300)
    [gone, *messages] = broker.dump("jobs")[::20]
    broker.wqctl("remove", "jobs", "--id", gone["id"])

    for message in messages:
        assert broker.api("GET", f"/queues/%2F/jobs/messages/{message['id']}") == {
            **message, "truncated": False}
    assert broker.http("GET", f"/api/queues/%2F/jobs/messages/{gone['id']}").status == 404
    some = messages[::2]
    assert broker.dump("jobs", "--id", ",".join(m["id"] for m in reversed(some))) == some


def test_a_search_covers_the_history_of_every_queue_when_asked(broker, channel):
    for name in ("a", "b"):
        channel.put(channel.declare_queue(name, {"x-history-ttl": HOUR}), *map(str, range(700)),
                    type="job")
        broker.wqctl("purge", name)
    channel.put("a", "waiting", type="job")
    wanted = ["--property", "type=job", "--state", "finished"]
    found = listed(broker, *wanted)
    assert sorted((m["queue"], int(m["payload"])) for m in found) == [
        (name, number) for name in "ab" for number in range(700)]
    assert broker.dump(*wanted) == found
    assert listed(broker, "--id", found[900]["id"], "--state", "finished") == [found[900]]
    assert [m["payload"] for m in listed(broker, "--property", "type=job")] == ["waiting"]


def test_the_holder_in_a_table_can_be_closed(scattered, channel):
    [holder] = re.findall(r"\((\S+)\) for", scattered.wqctl("messages", "jobs").stdout)
    scattered.wqctl("connection", "close", holder)
    with pytest.raises(Closed):
        channel.sync()


@pytest.mark.parametrize("path, reason", [
    ("messages?propery=type=a", "no filter 'propery'"), ("messages?after=12", "'after'"),
    ("messages?after=" + "0" * 400, "'after'"), ("messages?since=yesterday", "neither a time"),
    ("messages?exchange=later", "only be true"),
    ("exchanges/$V/amq.direct/messages", "not x-delayed-message")])
def test_a_wrong_search_is_refused(broker, path, reason):
    assert reason in Api(broker.http_url).refusal("GET", path)
