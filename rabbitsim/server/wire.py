"""Converts frames and methods to and from bytes.

pamqp supplies the table of methods and the codecs for single values. We do not use pamqp's marshalling, because it
refuses names that RabbitMQ accepts, and it trusts the lengths in a table.
"""

import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

from pamqp import commands, decode, encode

from rabbitsim.broker.errors import AmqpError, Code

PROTOCOL = b"AMQP\x00\x00\x09\x01"
METHOD, HEADER, BODY, HEARTBEAT = 1, 2, 3, 8
FRAME_START = struct.Struct(">BHI")  # type, channel, size
FRAME_END = 0xCE
FRAME_OVERHEAD = FRAME_START.size + 1
MAX_TABLE_DEPTH = 32

INTEGER_SIZES = {"octet": 1, "short": 2, "long": 4, "longlong": 8, "timestamp": 8}
FIELD_SIZES = {
    bytes([tag]): size
    for tags, size in ((b"V", 0), (b"tbB", 1), (b"su", 2), (b"Iif", 4), (b"D", 5), (b"lLdT", 8))
    for tag in tags
}
BY_ID: dict[int, Any] = commands.INDEX_MAPPING
SPECS: dict[str, Any] = {spec.name: spec for spec in BY_ID.values()}


class Method(NamedTuple):
    name: str  # such as "Queue.Declare"
    id: int  # the ids of the class and the method, two bytes each
    fields: dict[str, Any]


class Reader:
    def __init__(self, data: bytes, depth: int = 0) -> None:
        if depth > MAX_TABLE_DEPTH:
            raise AmqpError(Code.SYNTAX_ERROR, f"tables are nested more than {MAX_TABLE_DEPTH} deep")
        self.data, self.offset, self.depth = data, 0, depth

    @property
    def done(self) -> bool:
        return self.offset == len(self.data)

    def finish(self) -> None:
        if not self.done:
            raise AmqpError(Code.FRAME_ERROR, "a frame goes on after its last field")

    def take(self, size: int) -> bytes:
        if self.offset + size > len(self.data):
            raise AmqpError(Code.FRAME_ERROR, "a field runs past the end of its frame")
        self.offset += size
        return self.data[self.offset - size : self.offset]

    def integer(self, size: int) -> int:
        return int.from_bytes(self.take(size))

    def sized(self, prefix: int) -> bytes:
        return self.take(self.integer(prefix))

    def value(self, kind: str, errors: str = "strict") -> Any:
        if kind == "table":
            return {name: value for name, value, _ in self.table()}
        if kind == "longstr":
            return self.sized(4)
        if kind != "shortstr":
            return self.integer(INTEGER_SIZES[kind])
        try:
            return self.sized(1).decode(errors=errors)
        except UnicodeDecodeError:
            raise AmqpError(Code.SYNTAX_ERROR, "a name is not UTF-8") from None

    def table(self) -> Iterator[tuple[str, Any, bytes]]:
        return Reader(self.sized(4), self.depth + 1).entries()

    def entries(self) -> Iterator[tuple[str, Any, bytes]]:
        """Yield the name, the value and the original bytes of each entry in a table."""
        while not self.done:
            start = self.offset
            yield self.value("shortstr", "replace"), self.field(), self.data[start : self.offset]

    def field(self) -> Any:
        tag = self.take(1)
        if tag == b"F":
            return self.value("table")
        if tag == b"A":
            items, values = Reader(self.sized(4), self.depth + 1), []
            while not items.done:
                values.append(items.field())
            return values
        if tag in b"Sx":  # RabbitMQ's routing treats text and bytes alike
            return self.sized(4).decode(errors="backslashreplace")
        if tag not in FIELD_SIZES:
            raise AmqpError(Code.SYNTAX_ERROR, f"unknown field type {tag!r}")
        data = self.take(FIELD_SIZES[tag])
        try:
            return decode.embedded_value(tag + data)[1]
        except (ValueError, OverflowError, OSError):  # a timestamp that is out of range for Python's datetime
            return data


def read_method(payload: bytes) -> Method:
    reader = Reader(payload)
    index = reader.integer(4)
    spec = BY_ID.get(index)
    if spec is None:
        raise AmqpError(Code.NOT_IMPLEMENTED, f"unknown method {index >> 16}.{index & 0xFFFF}")
    fields: dict[str, Any] = {}
    bits = bit = 0
    for name in spec.attributes():
        if (kind := spec.amqp_type(name)) != "bit":
            fields[name], bit = reader.value(kind), 0
            continue
        bits = bits if bit else reader.integer(1)  # consecutive flags share a byte
        fields[name], bit = bool(bits >> bit & 1), bit + 1
    reader.finish()
    return Method(spec.name, index, fields)


def frame(kind: int, channel: int, payload: bytes) -> bytes:
    return b"%b%b%c" % (FRAME_START.pack(kind, channel, len(payload)), payload, FRAME_END)


def method(channel: int, name: str, *values: Any) -> bytes:
    """Encode a method frame. `values` are its fields, in the order of the AMQP specification."""
    spec = SPECS[name]
    payload, bit = bytearray(spec.index.to_bytes(4)), 0
    for field, value in zip(spec.attributes(), values, strict=True):
        if (kind := spec.amqp_type(field)) != "bit":
            payload += write(value, kind)
        elif bit:
            payload[-1] |= value << bit
        else:
            payload.append(value)
        bit = bit + 1 if kind == "bit" else 0
    return frame(METHOD, channel, bytes(payload))


def close(channel: int, error: AmqpError, method_id: int = 0) -> bytes:
    name = "Channel.Close" if channel else "Connection.Close"
    return method(channel, name, error.reply_code, error.reply_text, *divmod(method_id, 1 << 16))


def write(value: Any, kind: str) -> bytes:
    if kind == "table":
        return sized(b"".join(entry(name, item) for name, item in value.items()))
    return encode.by_type(value, kind)


def entry(name: str, value: Any) -> bytes:
    return encode.short_string(name) + _field(value)


def _field(value: Any) -> bytes:
    """Encode a table value. Integers get 64 bits like RabbitMQ's counts and offsets, as typed clients expect."""
    if isinstance(value, dict):
        return b"F" + write(value, "table")
    if isinstance(value, list):
        return b"A" + sized(b"".join(map(_field, value)))
    if type(value) is int:
        return b"l" + encode.long_long_int(value)
    return encode.encode_table_value(value)


def sized(data: bytes) -> bytes:
    return len(data).to_bytes(4) + data
