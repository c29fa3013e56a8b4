"""AMQP 0-9-1 values to bytes and back, written apart from wqd's codec so as to check it."""

import struct
from types import SimpleNamespace
from typing import Any, NamedTuple

from .methods import FIELDS, IDS, NAMES, PROPERTIES

PROTOCOL_HEADER = b"AMQP\x00\x00\x09\x01"
METHOD, HEADER, BODY, HEARTBEAT = 1, 2, 3, 8
FRAME_OVERHEAD = 8

_FIELD_NUMBERS = {"o": ">B", "s": ">H", "l": ">I", "q": ">Q"}
_TABLE_NUMBERS = {"t": ">?", "b": ">b", "B": ">B", "s": ">h", "u": ">H", "I": ">i", "i": ">I",
                  "l": ">q", "L": ">q", "T": ">Q", "f": ">f", "d": ">d"}
_USUAL_KINDS = {bool: "t", int: "l", float: "d", str: "S", bytes: "x", list: "A", dict: "F",
                type(None): "V"}
_EMPTY = {"n": "", "S": "", "F": {}}


class Typed(NamedTuple):
    """A table value with its type letter. A decimal ("D") is a pair of scale and digits."""

    kind: str
    value: Any


class Method(SimpleNamespace):
    """A received method: `name`, its fields, and `properties` and `body` if it has content."""

    @property
    def headers(self):
        return self.properties.get("headers", {})


def to_bytes(text):
    return text if isinstance(text, bytes) else text.encode(errors="surrogateescape")


def _sized(size_format, data):
    return struct.pack(size_format, len(data)) + data


def encode_value(value):
    kind, value = value if isinstance(value, Typed) else (_USUAL_KINDS[type(value)], value)
    if kind in _TABLE_NUMBERS:
        data = struct.pack(_TABLE_NUMBERS[kind], value)
    elif kind == "D":
        data = struct.pack(">BI", *value)
    elif kind == "A":
        data = _sized(">I", b"".join(map(encode_value, value)))
    elif kind == "F":
        data = _sized(">I", encode_entries(value))
    else:
        data = b"" if kind == "V" else _sized(">I", to_bytes(value))
    return kind.encode() + data


def encode_entries(table):
    """A table without its length. Bytes pass unchanged, for tables that are wrong on purpose."""
    if isinstance(table, bytes):
        return table
    return b"".join(_sized(">B", to_bytes(key)) + encode_value(table[key]) for key in table)


def _encode_field(kind, value):
    if kind in _FIELD_NUMBERS:
        return struct.pack(_FIELD_NUMBERS[kind], value)
    if kind == "F":
        return _sized(">I", encode_entries(value))
    return _sized(">B" if kind == "n" else ">I", to_bytes(value))


def _check_names(given, known):
    if unknown := given.keys() - known.keys():
        raise TypeError(f"no such field: {unknown}")


def frame(kind, channel, payload=b""):
    return struct.pack(">BHI", kind, channel, len(payload)) + payload + b"\xce"


def method_frame(channel, name, **fields):
    """Fields left out are zero or empty."""
    _check_names(fields, FIELDS[name])
    payload = bytearray(struct.pack(">HH", *IDS[name]))
    bit = 0
    for field, kind in FIELDS[name].items():
        value = fields.get(field) or _EMPTY.get(kind, 0)
        if kind == "b":
            if bit == 0:
                payload.append(0)
            payload[-1] |= bool(value) << bit
            bit += 1
        else:
            payload += _encode_field(kind, value)
            bit = 0
    return frame(METHOD, channel, bytes(payload))


def header_frame(channel, body_size, **properties):
    _check_names(properties, PROPERTIES)
    flags, values = 0, b""
    for index, (name, kind) in enumerate(PROPERTIES.items()):
        if properties.get(name) is not None:
            flags |= 0x8000 >> index
            values += _encode_field(kind, properties[name])
    return frame(HEADER, channel, struct.pack(">HHQH", 60, 0, body_size, flags) + values)


class Reader:
    """Decodes a payload. With `typed`, table values come as `Typed`."""

    def __init__(self, data, typed=False):
        self.data, self.offset, self.typed = data, 0, typed

    def unpack(self, layout):
        values = struct.unpack_from(layout, self.data, self.offset)
        self.offset += struct.calcsize(layout)
        return values if len(values) > 1 else values[0]

    def sized(self, size_format):
        return self.unpack(f"{self.unpack(size_format)}s")

    def items(self, read_item):
        end = self.unpack(">I") + self.offset
        while self.offset < end:
            yield read_item()
        assert self.offset == end, "a value overruns its table"

    def value(self):
        kind = self.unpack("c").decode()
        if kind in _TABLE_NUMBERS:
            value = self.unpack(_TABLE_NUMBERS[kind])
        elif kind == "D":
            value = self.unpack(">BI")
        elif kind == "A":
            value = list(self.items(self.value))
        elif kind == "x":
            value = self.sized(">I")
        else:
            assert kind in "SFV", f"unknown field type {kind!r}"
            value = None if kind == "V" else self.field(kind)
        return Typed(kind, value) if self.typed else value

    def field(self, kind):
        if kind in _FIELD_NUMBERS:
            return self.unpack(_FIELD_NUMBERS[kind])
        if kind == "F":
            return dict(self.items(lambda: (self.field("n"), self.value())))
        return self.sized(">B" if kind == "n" else ">I").decode(errors="surrogateescape")

    def method(self):
        name = NAMES[self.unpack(">HH")]
        fields, bits, bit = {}, 0, 0
        for field, kind in FIELDS[name].items():
            if kind == "b":
                bits = self.unpack(">B") if bit == 0 else bits
                fields[field] = bool(bits >> bit & 1)
                bit += 1
            else:
                fields[field], bit = self.field(kind), 0
        assert self.offset == len(self.data), f"{name} has bytes left over"
        return Method(name=name, **fields)

    def header(self):
        """The body's size and the properties that are set."""
        _, _, body_size, flags = self.unpack(">HHQH")
        properties = {name: self.field(kind) for index, (name, kind)
                      in enumerate(PROPERTIES.items()) if flags & 0x8000 >> index}
        assert self.offset == len(self.data), "a content header has bytes left over"
        return body_size, properties
