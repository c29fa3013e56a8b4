"""Publishes each argument as a task, and returns once all are on the broker's disk."""

import os
import sys

import pika

URL = os.environ.get("AMQP_URL", "amqp://guest:guest@127.0.0.1:5672/%2F")


def main(tasks: list[str]) -> None:
    with pika.BlockingConnection(pika.URLParameters(URL)) as connection:
        channel = connection.channel()
        channel.queue_declare("tasks", durable=True)
        channel.confirm_delivery()
        for task in tasks:
            channel.basic_publish("", "tasks", task.encode(), pika.BasicProperties(delivery_mode=2))
            print("sent", task)


if __name__ == "__main__":
    main(sys.argv[1:])
