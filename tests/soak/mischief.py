"""Clients that misbehave. Each lingers for a moment, and then vanishes without a word."""

import contextlib
import random
import struct
import time

from support import Client, Closed, wire
from workload import Workload


def send_noise(client: Client, rng: random.Random) -> None:
    client.write(rng.randbytes(rng.randint(1, 3000)))


def announce_a_huge_frame(client: Client, _rng: random.Random) -> None:
    client.write(struct.pack(">BHI", wire.METHOD, 1, 1 << 31))


def send_half_a_message(client: Client, rng: random.Random) -> None:
    number = client.channel().number
    client.write(wire.method_frame(number, "basic.publish", routing_key="plain")
                 + wire.header_frame(number, 20 << 20)
                 + wire.frame(wire.BODY, number, bytes(100_000)) * rng.randrange(20))


def stop_reading(client: Client, _rng: random.Random) -> None:
    client.channel().send("basic.consume", queue="plain")


def ack_nothing(client: Client, _rng: random.Random) -> None:
    client.channel().send("basic.ack", delivery_tag=12345)


def abandon_a_transaction(client: Client, rng: random.Random) -> None:
    channel = client.channel()
    channel.call("tx.select")
    for _ in range(rng.randrange(30)):
        channel.publish("plain", b"never committed" * 1000, delivery_mode=2)


def abandon_queues(client: Client, rng: random.Random) -> None:
    for _ in range(rng.randrange(10)):
        channel = client.channel()
        queue = channel.declare_queue("", exclusive=True)
        channel.bind(queue, "amq.topic", f"{rng.random()}.#")
        channel.publish(queue, bytes(rng.randrange(50_000)))


def say_nothing(_client: Client, _rng: random.Random) -> None:
    pass


def guess_a_password(client: Client, rng: random.Random) -> None:
    client.log_in(response=f"\0guest\0{rng.random()}")


AFTER_LOGIN = [send_noise, announce_a_huge_frame, send_half_a_message, stop_reading, ack_nothing,
               abandon_a_transaction, abandon_queues]
BEFORE_LOGIN = [send_noise, say_nothing, guess_a_password]


def misbehave(work: Workload, rng: random.Random) -> None:
    logs_in = rng.random() < 0.8
    client = Client(work.broker.url, handshake=logs_in)
    with contextlib.suppress(Closed, TimeoutError):
        rng.choice(AFTER_LOGIN if logs_in else BEFORE_LOGIN)(client, rng)
    time.sleep(rng.random())
    client.drop()
    work.mischiefs += 1
