"""Does tasks one at a time, and connects again whenever the broker goes away."""

import os
import sys
import time
from collections.abc import Callable

import pika

URL = os.environ.get("AMQP_URL", "amqp://guest:guest@127.0.0.1:5672/%2F")


def consume(do_task: Callable[[str], None]) -> None:
    with pika.BlockingConnection(pika.URLParameters(URL)) as connection:
        channel = connection.channel()
        channel.queue_declare("tasks", durable=True)
        channel.basic_qos(prefetch_count=1)
        for delivery, _properties, body in channel.consume("tasks"):
            do_task(body.decode())
            # Only now: if this worker or the broker dies first, the task is delivered again.
            channel.basic_ack(delivery.delivery_tag)


def work(do_task: Callable[[str], None]) -> None:
    while True:
        try:
            consume(do_task)
        except pika.exceptions.AMQPConnectionError as error:
            print("connecting again after", repr(error), file=sys.stderr)
            time.sleep(0.2)


if __name__ == "__main__":
    work(lambda task: print("done", task, flush=True))
