"""Reads and writes the properties and the body of a message.

Decoding loses detail, such as the width of an integer. So each value is kept together with its original bytes, and
those same bytes are sent out again unless the broker has replaced the value.
"""

import dataclasses
import struct
from typing import Any

from pamqp.commands import Basic

from rabbitsim.broker.errors import AmqpError, Code
from rabbitsim.model.message import BasicProperties, Message
from rabbitsim.server import wire
from rabbitsim.server.limits import MESSAGE_OVERHEAD, Memory

BASIC_CLASS = 60
HEADER_START = struct.Struct(">HHQH")  # class, weight (unused), body size, property flags
PROPERTIES = [
    (field.name, Basic.Properties.amqp_type(name), Basic.Properties.flags[name])
    for field, name in zip(dataclasses.fields(BasicProperties), Basic.Properties.attributes(), strict=True)
]

RawValues = dict[str, tuple[Any, bytes]]  # by name: the decoded value, and the bytes that it arrived as


class ContentHeader:
    """A content header as it arrived. All copies of the message share it, so it also counts their memory."""

    __slots__ = ("body_size", "memory", "memory_size", "properties", "raw_headers", "raw_properties")

    def __init__(self, payload: bytes, memory: Memory) -> None:
        self.memory, self.memory_size = memory, 0
        reader = wire.Reader(payload)
        class_id, _, self.body_size, flags = HEADER_START.unpack(reader.take(HEADER_START.size))
        if class_id != BASIC_CLASS:
            raise AmqpError(Code.UNEXPECTED_FRAME, f"expected content header for class 60, got one for {class_id}")
        self.raw_properties: RawValues = {}
        self.raw_headers: RawValues = {}
        for name, kind, flag in PROPERTIES:
            if flags & flag:
                start = reader.offset
                value = self._read_headers(reader) if kind == "table" else reader.value(kind, "replace")
                self.raw_properties[name] = value, payload[start : reader.offset]
        reader.finish()
        self.properties = BasicProperties(**{name: value for name, (value, _) in self.raw_properties.items()})
        self.count_memory(MESSAGE_OVERHEAD + 5 * len(payload) + 200 * len(self.raw_headers))

    def _read_headers(self, reader: wire.Reader) -> dict[str, Any]:
        self.raw_headers = {name: (value, data) for name, value, data in reader.table()}
        return {name: value for name, (value, _) in self.raw_headers.items()}

    def count_memory(self, size: int) -> None:
        self.memory_size += size
        self.memory.used += size

    def __del__(self) -> None:
        self.memory.used -= self.memory_size


def frames(channel: int, message: Message, properties: BasicProperties, frame_max: int) -> bytes:
    """Return the header frame and the body frames. An empty body has no body frame."""
    received: ContentHeader = message.attachment
    flags, parts = 0, []
    for name, kind, flag in PROPERTIES:
        if (value := getattr(properties, name)) is None:
            continue
        flags |= flag
        if data := _original_bytes(received.raw_properties, name, value):
            parts.append(data)
        elif kind == "table":
            entries = (_original_bytes(received.raw_headers, *item) or wire.entry(*item) for item in value.items())
            parts.append(wire.sized(b"".join(entries)))
        else:
            parts.append(wire.write(value, kind))
    header = HEADER_START.pack(BASIC_CLASS, 0, message.size, flags) + b"".join(parts)
    step = frame_max - wire.FRAME_OVERHEAD
    bodies = (wire.frame(wire.BODY, channel, message.body[at : at + step]) for at in range(0, message.size, step))
    return b"".join([wire.frame(wire.HEADER, channel, header), *bodies])


def _original_bytes(raw: RawValues, name: str, value: Any) -> bytes | None:
    return raw[name][1] if name in raw and raw[name][0] is value else None
