"""Whatever is dropped or parked is counted and logged, by its queue and its true reason."""

import pytest
from prometheus_client.parser import text_string_to_metric_families

from support.controls import HOUR

NOWHERE = {"x-dead-letter-exchange": "amq.fanout", "x-overflow": "reject-publish",
           "x-dead-letter-strategy": "at-least-once"}


def counts(broker, name):
    """The samples that are not 0, by queue or exchange and reason."""
    families = text_string_to_metric_families(broker.http("GET", "/metrics/per-object").text)
    return {(it.labels.get("queue") or it.labels.get("exchange"), it.labels["reason"]): it.value
            for family in families for it in family.samples if it.name == name and it.value}


def assert_dropped(broker, owner, reason):
    assert counts(broker, "wqd_queue_messages_dropped_total") == {(owner, reason): 1}
    assert counts(broker, "wqd_messages_dropped_total") == {(None, reason): 1}
    broker.wait_for_log(f"'{owner}' in vhost '/' dropped 1 message: {reason}")


@pytest.mark.parametrize("reason, arguments", [
    ("expired", {"x-message-ttl": 0}),
    ("maxlen", {"x-max-length": 0}),
    ("refused", {"x-max-length": 0, "x-overflow": "reject-publish"}),
    ("cycle", {"x-message-ttl": 0, "x-dead-letter-exchange": ""})])
def test_what_a_setting_drops(broker, channel, reason, arguments):
    channel.publish(channel.declare_queue("jobs", arguments))
    channel.sync()
    assert_dropped(broker, "jobs", reason)


@pytest.mark.parametrize("reason, act", [
    ("rejected", lambda broker, channel: channel.reject(channel.get("jobs"), requeue=False)),
    ("purged", lambda broker, channel: channel.call("queue.purge", queue="jobs")),
    ("removed", lambda broker, channel: broker.wqctl("remove", "jobs", "--grep", "task")),
    ("duplicate", lambda broker, channel: channel.put(
        "jobs", "again", headers={"x-deduplication-header": "key"}))])
def test_what_a_client_drops(broker, channel, reason, act):
    channel.declare_queue("jobs", {"x-message-deduplication": True})
    channel.put("jobs", "task", headers={"x-deduplication-header": "key"})
    act(broker, channel)
    channel.sync()
    assert_dropped(broker, "jobs", reason)


def test_a_due_message_with_no_queue_is_counted_for_its_exchange(broker, channel):
    channel.declare_exchange("x-delayed-message", "later", arguments={"x-delayed-type": "direct"})
    channel.put("nowhere", "task", exchange="later", headers={"x-delay": HOUR})
    broker.advance(2 * HOUR)
    assert_dropped(broker, "later", "unroutable")


def test_a_deleted_queue_leaves_its_count_to_the_node(broker, channel):
    channel.put(channel.declare_queue("jobs"), "held", "ready")
    channel.get("jobs")
    channel.call("queue.delete", queue="jobs")
    assert counts(broker, "wqd_messages_dropped_total") == {(None, "deleted"): 2}
    broker.wait_for_log("queue 'jobs' in vhost '/' dropped 2 messages: deleted")


def test_a_dead_letter_that_arrives_is_no_drop(broker, channel, morgue):
    channel.put(channel.declare_queue(arguments={"x-message-ttl": 0, **NOWHERE}), "task")
    broker.expect(morgue, ready=1)
    assert counts(broker, "wqd_messages_dropped_total") == {}


def test_the_log_sums_up_a_flood(broker, channel):
    channel.declare_queue("jobs", {"x-max-length": 0})
    for _ in range(50):
        channel.put("jobs", "task")
    broker.advance(HOUR)
    lines = [line for line in broker.log.splitlines() if " dropped " in line]
    assert sum(int(line.split(" dropped ")[1].split()[0]) for line in lines) == 50
    assert len(lines) < 10


@pytest.mark.parametrize("reason, arguments, requeue", [
    ("delivery_limit", {"x-delivery-limit": 0}, True),
    ("rejected", NOWHERE, False),
    ("expired", {"x-message-ttl": HOUR, **NOWHERE}, True)])
def test_a_parked_task_says_why(broker, channel, reason, arguments, requeue):
    channel.put(channel.declare_queue("jobs", arguments), "task")
    channel.reject(channel.get("jobs"), requeue)
    channel.sync()
    broker.advance(2 * HOUR)
    assert counts(broker, "wqd_queue_messages_parked_total") == {("jobs", reason): 1}
    broker.wait_for_log(f"queue 'jobs' in vhost '/' parked 1 message: {reason}")
    broker.crash()
    assert [message["reason"] for message in broker.dump("jobs")] == [reason]


def test_a_committed_copy_for_a_deleted_queue_is_counted(broker, channel, morgue):
    gone = channel.declare_queue()
    channel.bind(gone, "amq.fanout")
    sender = broker.channel()
    sender.call("tx.select")
    sender.publish("", exchange="amq.fanout")
    sender.sync()
    channel.call("queue.delete", queue=gone)
    sender.call("tx.commit")
    broker.expect(morgue, ready=1)
    assert broker.metric("wqd_messages_dropped_total") == 1
