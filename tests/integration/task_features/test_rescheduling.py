"""Cancelling delayed tasks, and changing when they are due."""

import concurrent.futures
import datetime
import json

import pytest

from support import wait_until
from support.controls import HOUR, MINUTE
from support.management import Api


@pytest.fixture
def channel(broker):
    channel = broker.channel()
    channel.declare_exchange("x-delayed-message", "later", arguments={"x-delayed-type": "fanout"})
    channel.bind(channel.declare_queue("jobs"), "later")
    return channel


def remind(channel, name, delay, body=None, **options):
    channel.put("", body or name, exchange="later", headers={"x-delay": delay}, message_id=name,
                **options)


def named(name):
    return ["later", "--exchange", "--property", f"message_id={name}"]


def held(broker):
    return broker.api("GET", "/exchanges/%2F/later")["messages_delayed"]


def test_one_task_is_cancelled_and_another_brought_forward_for_good(broker, channel):
    large = b"x" * 100_000
    for name in ("a", "b", "d"):
        remind(channel, name, 5 * HOUR)
    remind(channel, "c", 5 * HOUR, large)
    assert broker.wqctl("remove", *named("a")).stdout == "removed 1 message\n"
    assert broker.wqctl("reschedule", *named("b"), "--in", "0s").stdout == "rescheduled 1 message\n"
    broker.wqctl("reschedule", *named("c"), "--in", "9h")
    broker.expect("jobs", ready=1)
    assert "exchange 'later' in vhost '/': removed by" in broker.log

    channel = broker.crash()
    broker.wqdump("--verify")
    broker.advance(9 * HOUR - MINUTE)
    assert channel.drain_bodies("jobs") == [b"b", b"d"]
    broker.advance(2 * MINUTE)
    assert channel.drain_bodies("jobs") == [large]
    assert held(broker) == 0
    broker.wqdump("--verify")


def test_all_with_one_message_id_are_taken_whether_stored_or_not(broker, channel):
    for hours, mode in enumerate([2, 1, 1, 2], 1):
        remind(channel, "a", hours * HOUR, str(hours), delivery_mode=mode)
    remind(channel, "b", HOUR)
    assert broker.wqctl("remove", *named("a"), "--dry-run").stdout == "would remove 4 messages\n"
    broker.wqctl("remove", *named("a"), "--limit", 1)
    broker.wqctl("reschedule", *named("a"), "--in", "0s")
    broker.expect("jobs", ready=3)
    assert channel.drain_bodies("jobs") == [b"2", b"3", b"4"]


def test_a_backoff_is_cut_short_and_the_task_keeps_its_counts_and_key(broker, channel):
    channel.declare_queue("retried", {"x-delayed-retry-min": HOUR, "x-message-deduplication": True})
    key = {"x-deduplication-header": "k"}
    channel.put("retried", "task", headers=key, message_id="a")
    channel.reject(channel.get("retried"), requeue=True)
    channel.put("retried", "ready", message_id="a")
    [before] = broker.dump("retried", "--state", "delayed")

    date = datetime.datetime.now().replace(microsecond=0) + datetime.timedelta(days=2)
    result = broker.wqctl("reschedule", "retried", "--property", "message_id=a",
                          "--at", date.isoformat(), "--json")
    assert json.loads(result.stdout)["done"] == 1
    assert broker.dump("retried", "--state", "delayed") == [
        {**before, "due_at": date.timestamp() * 1000}]
    channel.put("retried", "duplicate", headers=key)

    broker.wqctl("reschedule", "retried", "--id", before["id"], "--at", "2001-01-01")
    broker.expect("retried", ready=2)
    [again, _] = channel.drain("retried")
    assert (again.body, again.redelivered, again.headers["x-delivery-count"]) == (b"task", True, 1)


def test_a_task_that_is_due_for_a_full_queue_waits_there_and_has_no_due_time(broker, channel):
    broker.set_policy("jobs", {"x-max-length": 1, "x-overflow": "reject-publish"})
    channel.put("jobs", "first")
    remind(channel, "a", HOUR)
    broker.wqctl("reschedule", *named("a"), "--in", "0s")
    broker.expect("jobs", ready=1, delayed=1)
    broker.wqctl("reschedule", "jobs", "--property", "message_id=a", "--in", "1h", status=1)
    broker.wqctl("remove", "jobs", "--property", "message_id=a")
    broker.expect("jobs", ready=1)


def test_a_rescheduled_backoff_still_holds_up_its_group(broker, channel):
    channel.declare_queue("ordered", {"x-delayed-retry-min": HOUR, "x-group-header": "tenant",
                                      "x-group-concurrency": 1})
    channel.put("ordered", "first", "second", headers={"tenant": "ann"})
    channel.reject(channel.wait_for_message("ordered"), requeue=True)
    channel.sync()
    broker.wqctl("reschedule", "ordered", "--state", "delayed", "--in", "5h")
    channel = broker.crash()
    broker.advance(4 * HOUR)
    assert channel.get("ordered") is None
    broker.wqctl("reschedule", "ordered", "--state", "delayed", "--in", "0s")
    assert channel.wait_for_message("ordered").body == b"first"


def test_the_index_follows_a_purge_a_backup_and_a_salvage(broker, channel, start_broker, tmp_path):
    channel.declare_queue("retried", {"x-delayed-retry-min": HOUR})
    for body in ("purged", "kept"):
        broker.wqctl("purge", "retried")
        channel.put("retried", body, message_id="a")
        channel.reject(channel.get("retried"), requeue=True)
    broker.wqctl("publish", "jobs", "a commit")
    broker.wqdump("--verify")
    for copy in ("backup", "salvage"):
        broker.wqdump(f"--{copy}", tmp_path / copy)
        other = start_broker(data_dir=tmp_path / copy)
        other.wqctl("reschedule", "retried", "--property", "message_id=a", "--in", "0s")
        assert other.channel().wait_for_message("retried").body == b"kept"


@pytest.mark.threads
@pytest.mark.parametrize("action", ["remove?", "reschedule?in=1d&"])
def test_the_answer_is_true_when_it_races_the_due_time(broker, channel, action):
    stopped = set()
    for number in range(150):
        remind(channel, str(number), 1 + number % 15)
        path = f"/exchanges/%2F/later/{action}property=message_id={number}"
        if broker.api("POST", path)["done"]:
            stopped.add(number)
    still_held = 0 if action == "remove?" else len(stopped)
    wait_until(lambda: held(broker) == still_held)
    assert sorted(map(int, channel.drain_bodies("jobs"))) == sorted(set(range(150)) - stopped)


def test_of_many_who_cancel_or_move_one_task_at_once_exactly_one_cancels_it(broker, channel):
    remind(channel, "a", HOUR)
    actions = ["reschedule?in=2h&", "remove?"] * 8
    with concurrent.futures.ThreadPoolExecutor(len(actions)) as pool:
        done = list(pool.map(lambda action: broker.api(
            "POST", f"/exchanges/%2F/later/{action}property=message_id=a")["done"], actions))
    assert (sum(done[1::2]), held(broker)) == (1, 0)


def test_wqctl_says_what_it_could_not_do(broker, channel):
    remind(channel, "a", HOUR)
    assert "no message with message_id=b in exchange 'later'" in broker.wqctl(
        "remove", *named("b"), status=1).stderr
    assert "add --exchange" in broker.wqctl("remove", "later", "--id", "1-1", status=1).stderr
    for wrong in (named("a"), [*named("a"), "--in", "5"], [*named("a"), "--at", "noon"],
                  [*named("a"), "--in", "1s", "--at", "2030-01-01"],
                  ["later", "--exchange", "--in", "0s"]):
        broker.wqctl("reschedule", *wrong, status=2)
    assert held(broker) == 1


def test_the_routes_need_a_filter_a_time_and_permission(broker, channel):
    remind(channel, "a", HOUR)
    api = Api(broker.http_url)
    later = "exchanges/$V/later"
    assert "needs a filter" in api.refusal("POST", f"{later}/remove")
    assert "needs a filter" in api.refusal("POST", f"{later}/reschedule?in=0")
    assert "either" in api.refusal("POST", f"{later}/reschedule?state=delayed")
    assert "'in' must be" in api.refusal("POST", f"{later}/reschedule?state=delayed&in=-1")
    assert "'at' must be" in api.refusal("POST", f"{later}/reschedule?state=delayed&at=17")
    publisher = api.add_user("management", (".*", ".*", "^jobs$"))
    assert publisher.status("POST", f"{later}/remove?state=delayed") == 401
    assert publisher.status("POST", f"{later}/reschedule?state=delayed&in=0") == 401

    result = api.post(f"{later}/reschedule?state=delayed&in={3 * HOUR}")
    [message] = api.get(f"{later}/messages")["items"]
    assert message["due_at"] == result["due_at"] >= message["enqueued_at"] + 3 * HOUR
    assert api.request("GET", f"{later}/messages/{message['id']}/body").body == b"a"
