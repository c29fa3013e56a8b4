"""Lengths, priorities, expiry, and the dead letters that come of them."""

import time

import pytest

from support import Typed, refused, unique, wait_until

pytestmark = pytest.mark.portable

each_queue_type = pytest.mark.parametrize("queue_type", ["classic", "quorum"])


@pytest.fixture
def morgue(channel):
    return channel.declare_queue()


def feeding(target, **arguments):
    """Arguments that send dead letters to the queue `target`; `max_length` is x-max-length."""
    return {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": target,
            **{"x-" + name.replace("_", "-"): value for name, value in arguments.items()}}


def deaths(message):
    return [(death["queue"], death["reason"], death["count"])
            for death in message.headers["x-death"]]


@pytest.mark.parametrize("limit", [{"x-max-length": 2}, {"x-max-length-bytes": 5}])
def test_a_full_queue_drops_its_oldest(channel, limit):
    queue = channel.declare_queue(arguments=limit)
    channel.put(queue, "aa", "bb", "cc", "dd")
    assert channel.drain_bodies(queue) == [b"cc", b"dd"]


@pytest.mark.parametrize("overflow, dead", [
    ("reject-publish", []), ("reject-publish-dlx", [b"cc"])])
@pytest.mark.parametrize("limit", [{"max_length": 2}, {"max_length_bytes": 5}])
def test_a_full_queue_can_refuse_the_newest(channel, morgue, limit, overflow, dead):
    queue = channel.declare_queue(arguments=feeding(morgue, overflow=overflow, **limit))
    channel.put(queue, "aa", "bb")
    channel.publish(queue, "cc")
    assert not channel.wait_for_confirms()
    assert channel.drain_bodies(queue) == [b"aa", b"bb"]
    channel.wait_for_count(morgue, len(dead))
    assert channel.drain_bodies(morgue) == dead


@pytest.mark.parametrize("overflow, left", [
    ("drop-head", [b"2"]), ("reject-publish", [b"1", b"2"])])
def test_unacked_messages_are_outside_the_length_until_requeued(channel, overflow, left):
    queue = channel.declare_queue(arguments={"x-max-length": 1, "x-overflow": overflow})
    channel.put(queue, "1")
    held = channel.get(queue)
    channel.put(queue, "2")
    channel.reject(held, requeue=True)
    assert channel.drain_bodies(queue) == left


def test_a_commit_drops_for_its_publishes_before_it_requeues(server, channel, morgue):
    queue = channel.declare_queue(arguments=feeding(morgue, max_length_bytes=20))
    channel.put(queue, "old", "twelve bytes")
    worker = server.channel()
    worker.call("tx.select")
    worker.nack(worker.get(queue), requeue=True)
    worker.publish(queue, "first")
    worker.publish(queue, "second")
    worker.call("tx.commit")
    channel.wait_for_count(queue, 3)
    assert channel.drain_bodies(queue) == [b"old", b"first", b"second"]
    assert channel.wait_for_message(morgue).body == b"twelve bytes"


def test_one_full_queue_nacks_a_message_that_others_keep(channel):
    full = channel.declare_queue(arguments={"x-max-length": 0, "x-overflow": "reject-publish"})
    roomy = channel.declare_queue()
    channel.select_confirms()
    channel.publish(full, "message", headers={"CC": [roomy]})
    assert not channel.wait_for_confirms()
    channel.wait_for_count(roomy, 1)


@pytest.mark.threads
@each_queue_type
def test_exactly_the_acked_publishes_arrive_in_order(channel, queue_type):
    queue = channel.declare_queue(arguments={
        "x-max-length": 10, "x-overflow": "reject-publish", "x-queue-type": queue_type})
    channel.qos(5)
    channel.consume(queue)
    channel.select_confirms()
    received = []

    def work(deliveries):
        for delivery in deliveries:
            received.append(int(delivery.body))
            channel.ack(delivery)

    for tag in range(1, 5001):
        channel.publish(queue, str(tag), delivery_mode=2)
        if tag % 250 == 0:
            channel.sync()
            work(channel.take("basic.deliver"))
    channel.wait_for_confirms()
    acked = sorted(tag for tag, was_acked in channel.outcomes.items() if was_acked)
    work(channel.delivery() for _ in range(len(acked) - len(received)))
    assert 0 < len(acked) < len(channel.outcomes) == 5000
    assert (received, channel.count(queue)) == (acked, 0)


def test_higher_priorities_go_first_and_equal_ones_in_order(channel):
    queue = channel.declare_queue(arguments={"x-max-priority": 5})
    for body, priority in zip("abcdef", [None, 3, 5, 0, 200, 3]):
        channel.put(queue, body, priority=priority)
    channel.reject(channel.get(queue), requeue=True)
    assert b"".join(channel.drain_bodies(queue)) == b"cebfad"


@pytest.mark.parametrize("arguments, order", [({}, b"019"), ({"x-max-priority": 0}, b"190")])
def test_a_plain_queue_has_one_priority_and_any_other_at_least_two(channel, arguments, order):
    queue = channel.declare_queue(arguments=arguments)
    for priority in (0, 1, 9):
        channel.put(queue, str(priority), priority=priority)
    assert b"".join(channel.drain_bodies(queue)) == order


@pytest.mark.parametrize("ttl, expiration", [(100, None), (100, "600000"), (600000, "100")])
def test_the_shorter_lifetime_ends_on_a_timer(channel, morgue, ttl, expiration):
    queue = channel.declare_queue(arguments=feeding(morgue, message_ttl=ttl))
    channel.consume(morgue)
    start = time.monotonic()
    channel.put(queue, "brief", expiration=expiration)
    assert deaths(channel.delivery()) == [(queue, "expired", 1)]
    assert time.monotonic() - start >= 0.098
    assert channel.count(queue) == 0


def test_lifetimes_have_64_bits(channel, morgue):
    lasting = channel.declare_queue(arguments={"x-message-ttl": 2**32 + 1})
    channel.put(lasting, "by the queue")
    channel.put(lasting, "by itself", expiration=str(2**32 + 1))
    channel.put(channel.declare_queue(arguments=feeding(morgue, message_ttl=20)), "a moment")
    channel.wait_for_message(morgue)
    assert len(channel.drain(lasting)) == 2


@pytest.mark.parametrize("limit, expiration", [
    ({"message_ttl": 0}, None), ({}, "0"), ({"max_length": 0}, None)])
def test_with_a_limit_of_zero_only_a_waiting_consumer_gets_it(channel, morgue, limit, expiration):
    queue = channel.declare_queue(arguments=feeding(morgue, **limit))
    channel.put(queue, "nobody waits", expiration=expiration)
    assert channel.wait_for_message(morgue).body == b"nobody waits"
    channel.consume(queue)
    channel.put(queue, "somebody waits", expiration=expiration)
    assert channel.delivery().body == b"somebody waits"


def test_an_expired_message_behind_a_live_one_is_never_delivered(channel, morgue):
    queue = channel.declare_queue()
    channel.put(queue, "live")
    channel.put(queue, "expired", expiration="1")
    channel.put(channel.declare_queue(arguments=feeding(morgue, message_ttl=20)), "a moment")
    channel.wait_for_message(morgue)
    assert [(left.body, left.message_count) for left in channel.drain(queue)] == [(b"live", 0)]


def test_an_unacked_message_expires_only_once_it_is_back(channel, morgue):
    queue = channel.declare_queue(arguments=feeding(morgue, message_ttl=50))
    channel.qos(1)
    channel.consume(queue)
    channel.put(queue, "held", "waiting")
    held = channel.delivery()
    assert channel.wait_for_message(morgue).body == b"waiting"
    channel.reject(held, requeue=True)
    assert channel.wait_for_message(morgue).body == b"held"


def is_bound(channel, key):
    """Whether a queue is there, asked in a way that does not count as using it."""
    channel.select_confirms()
    channel.publish(key, "probe", mandatory=True)
    channel.wait_for_confirms()
    return not channel.take("basic.return")


@pytest.mark.parametrize("use", ["consume", "declare", "get"])
def test_a_queue_expires_only_after_its_last_use(channel, use):
    queue = channel.declare_queue(arguments={"x-expires": 2500})
    tag = channel.consume(queue) if use == "consume" else None
    unused = channel.declare_queue(arguments={"x-expires": 2700 if use == "consume" else 200})
    wait_until(lambda: not is_bound(channel, unused), "an unused queue to expire")
    last_use = time.monotonic()
    {"consume": lambda: channel.call("basic.cancel", consumer_tag=tag),
     "declare": lambda: channel.count(queue), "get": lambda: channel.get(queue)}[use]()
    wait_until(lambda: not is_bound(channel, queue), "the queue to expire")
    assert time.monotonic() - last_use >= 2.498
    with refused(404):
        channel.count(queue)


@each_queue_type
def test_a_dead_letter_tells_its_story(server, channel, morgue, queue_type):
    queue = channel.declare_queue(arguments=feeding(morgue, queue_type=queue_type))
    channel.bind(queue, "amq.direct", queue)
    start = int(time.time())
    channel.put(queue, "failed", exchange="amq.direct", expiration="600000", headers={"own": "1"})
    channel.reject(channel.get(queue), requeue=False)
    letter = server.channel(typed=True).wait_for_message(morgue)
    assert (letter.exchange, letter.routing_key, letter.redelivered) == ("", morgue, False)
    assert letter.properties.keys() == {"delivery_mode", "headers"}
    [(_, death)] = letter.headers.pop("x-death").value
    kind, seconds = death.pop("time")
    assert kind == "T" and start <= seconds <= time.time()
    place = {"exchange": ("S", "amq.direct"), "queue": ("S", queue), "reason": ("S", "rejected")}
    assert death == {"count": ("l", 1), "routing-keys": ("A", [("S", queue)]),
                     "original-expiration": ("S", "600000"), **place}
    assert letter.headers == {"own": Typed("S", "1"), **{
        f"x-{end}-death-{name}": place[name] for end in ("first", "last") for name in place}}


def test_a_retry_loop_counts_its_rounds(channel):
    work, wait = unique(), unique()
    channel.declare_queue(work, feeding(wait))
    channel.declare_queue(wait, feeding(work, message_ttl=1))
    channel.put(work, "task")
    for _ in range(3):
        channel.nack(channel.wait_for_message(work), requeue=False)
    task = channel.wait_for_message(work)
    assert deaths(task) == [(wait, "expired", 3), (work, "rejected", 3)]
    assert (task.headers["x-first-death-queue"], task.headers["x-last-death-queue"]) == (work, wait)


@pytest.mark.parametrize("forged", [{}, {"x-death": "junk"}, {"x-death": [1, {"count": "many"}]}])
def test_a_republished_dead_letter_starts_a_new_story(channel, morgue, forged):
    first, second = (channel.declare_queue(arguments=feeding(morgue)) for _ in range(2))
    channel.put(first, "task")
    channel.reject(channel.get(first), requeue=False)
    headers = {**channel.wait_for_message(morgue).headers, **forged}
    channel.put(second, "task", headers=headers)
    again = channel.get(second)
    assert again.headers == headers
    channel.reject(again, requeue=False)
    letter = channel.wait_for_message(morgue)
    assert deaths(letter) == [(second, "rejected", 1)]
    assert letter.headers["x-first-death-queue"] == second


def test_an_expired_message_requeued_into_a_full_queue_dies_of_its_length(channel, morgue):
    queue = channel.declare_queue(arguments=feeding(morgue, max_length=1))
    channel.qos(1)
    channel.consume(queue)
    channel.put(queue, "brief", expiration="0")
    held = channel.delivery()
    channel.put(queue, "next")
    channel.reject(held, requeue=True)
    assert deaths(channel.wait_for_message(morgue)) == [(queue, "maxlen", 1)]
    assert channel.delivery().body == b"next"


def test_a_dead_letter_leaves_its_delivery_count_behind(channel, morgue):
    queue = channel.declare_queue(arguments=feeding(morgue, queue_type="quorum"))
    channel.put(queue, "task")
    for requeue in (True, False):
        channel.reject(channel.wait_for_message(queue), requeue)
    assert "x-delivery-count" not in channel.wait_for_message(morgue).headers


@each_queue_type
def test_a_cycle_with_no_rejection_drops_the_message(channel, morgue, queue_type):
    first, second, exchange = unique(), unique(), channel.declare_exchange("topic")
    channel.bind(morgue, exchange, "#")
    for queue, target in [(first, second), (second, first)]:
        channel.declare_queue(queue, feeding(
            target, dead_letter_exchange=exchange, max_length=1, queue_type=queue_type))
        channel.bind(queue, exchange, queue)
    for queue, body in [(first, "1"), (second, "2"), (first, "3")]:
        channel.put(queue, body)
    channel.wait_for_count(morgue, 4)
    assert [(message.body, deaths(message)) for queue in (first, second)
            for message in channel.drain(queue)] == [
        (b"2", [(second, "maxlen", 1)]), (b"3", [(first, "maxlen", 1)])]


def test_a_dead_letter_routing_key_replaces_cc_and_bcc(channel, morgue):
    exchange, bystander = channel.declare_exchange(), channel.declare_queue()
    for queue, key in [(morgue, "dead"), (bystander, "foo"), (bystander, "hidden")]:
        channel.bind(queue, exchange, key)
    queue = channel.declare_queue(
        arguments={"x-dead-letter-exchange": exchange, "x-dead-letter-routing-key": "dead"})
    channel.put(queue, "memo", headers={"CC": ["foo"], "BCC": ["hidden"]})
    channel.reject(channel.get(queue), requeue=False)
    letter = channel.wait_for_message(morgue)
    assert letter.headers["x-death"][0]["routing-keys"] == [queue, "foo"]
    assert letter.headers["CC"] == ["foo"] and "BCC" not in letter.headers
    assert channel.count(bystander) == 0


@pytest.mark.parametrize("header", ["CC", "BCC"])
def test_without_one_a_dead_letter_keeps_all_its_keys(channel, morgue, header):
    exchange = channel.declare_exchange()
    channel.bind(morgue, exchange, "copy")
    queue = channel.declare_queue(arguments={"x-dead-letter-exchange": exchange})
    channel.put(queue, "memo", headers={header: ["copy"]})
    channel.reject(channel.get(queue), requeue=False)
    letter = channel.wait_for_message(morgue)
    assert (letter.exchange, letter.routing_key) == (exchange, queue)


@pytest.mark.parametrize("overflow", ["drop-head", "reject-publish"])
def test_a_burst_of_dead_letters_passes_a_short_queue_that_has_a_consumer(channel, overflow):
    short = channel.declare_queue(arguments={"x-max-length": 1, "x-overflow": overflow})
    channel.consume(short)
    queue = channel.declare_queue(arguments=feeding(short))
    channel.put(queue, *"12345")
    channel.nack([channel.get(queue) for _ in range(5)][-1], requeue=False, multiple=True)
    assert b"".join(sorted(letter.body for letter in channel.deliveries(5))) == b"12345"


def test_a_missing_dead_letter_exchange_troubles_nobody(channel):
    queue = channel.declare_queue(arguments={"x-dead-letter-exchange": unique()})
    channel.put(queue, "1", "2")
    channel.reject(channel.get(queue), requeue=False)
    assert channel.drain_bodies(queue) == [b"2"]


def test_acks_purges_and_deletes_make_no_dead_letters(channel, morgue):
    queue = channel.declare_queue(arguments=feeding(morgue))
    channel.put(queue, "acked", "purged")
    channel.ack(channel.get(queue))
    channel.call("queue.purge", queue=queue)
    channel.put(queue, "deleted")
    channel.call("queue.delete", queue=queue)
    assert channel.count(morgue) == 0


def test_a_quorum_queue_gives_up_after_its_delivery_limit(channel, morgue):
    queue = channel.declare_queue(arguments=feeding(morgue, queue_type="quorum", delivery_limit=2))
    channel.put(queue, "poison")
    for _ in range(3):
        channel.reject(channel.wait_for_message(queue), requeue=True)
    assert deaths(channel.wait_for_message(morgue)) == [(queue, "delivery_limit", 1)]
