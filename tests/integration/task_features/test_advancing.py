"""An advance of the clock has the effects that the same time would have had by itself."""

import pytest

from support.controls import HOUR, MINUTE

COUNT = 40
TO_MORGUE = {"x-dead-letter-exchange": "amq.fanout"}


def send_one_a_minute(channel, queue, exchange="later"):
    """They are due an hour from now, and then one each minute."""
    channel.declare_exchange("x-delayed-message", exchange, arguments={"x-delayed-type": "direct"})
    channel.bind(queue, exchange, queue)
    for number in range(COUNT):
        channel.put(queue, str(number), exchange=exchange,
                    headers={"x-delay": HOUR + number * MINUTE})


def test_what_falls_due_expires_at_its_own_time(broker, channel, morgue):
    queue = channel.declare_queue(arguments={"x-message-ttl": 10 * MINUTE, **TO_MORGUE})
    send_one_a_minute(channel, queue)
    broker.advance(HOUR + 29 * MINUTE + MINUTE // 2)
    assert (channel.count(morgue), channel.count(queue)) == (20, 10)


def test_a_delay_that_begins_during_the_advance_ends_at_its_own_time(broker, channel, morgue):
    last = channel.declare_queue(arguments={"x-message-ttl": 10 * MINUTE, **TO_MORGUE})
    channel.declare_exchange("x-delayed-message", "later", arguments={"x-delayed-type": "fanout"})
    channel.bind(last, "later")
    first = channel.declare_queue(arguments={"x-dead-letter-exchange": "later"})
    for number in range(COUNT):
        channel.put(first, "task", expiration=str(HOUR + number * MINUTE),
                    headers={"x-delay": 2 * MINUTE})
    broker.advance(HOUR + 31 * MINUTE + MINUTE // 2)
    assert [channel.count(each) for each in (first, last, morgue)] == [8, 10, 20]


@pytest.mark.parametrize("own_timeout", [False, True])
def test_a_consumer_times_out_counting_from_the_due_time(broker, channel, own_timeout):
    timeout = {"x-consumer-timeout": 10 * MINUTE}
    queue = channel.declare_queue(arguments={} if own_timeout else timeout)
    broker.channel().consume(queue, arguments=timeout if own_timeout else {})
    send_one_a_minute(channel, queue)
    broker.advance(HOUR + 10 * MINUTE + 1000)
    broker.expect(queue, ready=11)


def test_a_limit_drops_nothing_that_a_consumer_had_room_for(broker, channel, morgue):
    queue = channel.declare_queue(arguments={"x-max-length": 1, **TO_MORGUE})
    worker = broker.channel()
    worker.qos(10)
    worker.consume(queue)
    send_one_a_minute(channel, queue)
    broker.advance(2 * HOUR)
    assert [int(message.body) for message in worker.deliveries(10)] == list(range(10))
    assert [int(body) for body in channel.drain_bodies(morgue)] == list(range(10, COUNT - 1))
