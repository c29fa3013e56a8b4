"""What the integration tests share: a real wqd, its tools, and a frame-level AMQP client."""

from .broker import Broker, Server
from .client import Channel, Client, Closed, refused, unique
from .programs import BIN_DIR, ROOT, json_lines, run_program
from .waiting import PATIENCE, wait_until
from .wire import Method, Typed

__all__ = [
    "BIN_DIR", "PATIENCE", "ROOT", "Broker", "Channel", "Client", "Closed", "Method", "Server",
    "Typed", "json_lines", "refused", "run_program", "unique", "wait_until",
]
