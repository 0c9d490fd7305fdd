"""A message's properties and body on the wire.

Decoding loses detail, such as the width of an integer. So each value is kept with the bytes it came in, and all that
the broker has not replaced goes out as those very bytes.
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

Spelling = dict[str, tuple[Any, bytes]]


class Original:
    """A content header as it arrived. Every copy of the message points to it, so it also stands for their memory."""

    __slots__ = ("body_size", "headers", "memory", "properties", "spelling", "weight")

    def __init__(self, payload: bytes, memory: Memory) -> None:
        self.memory, self.weight = memory, 0
        reader = wire.Reader(payload)
        class_id, _, self.body_size, flags = HEADER_START.unpack(reader.take(HEADER_START.size))
        if class_id != BASIC_CLASS:
            raise AmqpError(Code.UNEXPECTED_FRAME, f"expected content header for class 60, got one for {class_id}")
        self.spelling: Spelling = {}
        self.headers: Spelling = {}
        for name, kind, flag in PROPERTIES:
            if flags & flag:
                start = reader.at
                value = self._read_headers(reader) if kind == "table" else reader.value(kind, "replace")
                self.spelling[name] = value, payload[start : reader.at]
        reader.finish()
        self.properties = BasicProperties(**{name: value for name, (value, _) in self.spelling.items()})
        self.weigh(MESSAGE_OVERHEAD + 5 * len(payload) + 200 * len(self.headers))

    def _read_headers(self, reader: wire.Reader) -> dict[str, Any]:
        self.headers = {name: (value, data) for name, value, data in reader.table()}
        return {name: value for name, (value, _) in self.headers.items()}

    def weigh(self, size: int) -> None:
        self.weight += size
        self.memory.used += size

    def __del__(self) -> None:
        self.memory.used -= self.weight


def frames(channel: int, message: Message, properties: BasicProperties, frame_max: int) -> bytes:
    """The header frame and the body frames, of which an empty body has none."""
    original: Original = message.attachment
    flags, parts = 0, []
    for name, kind, flag in PROPERTIES:
        if (value := getattr(properties, name)) is None:
            continue
        flags |= flag
        if data := _as_sent(original.spelling, name, value):
            parts.append(data)
        elif kind == "table":
            entries = (_as_sent(original.headers, *item) or wire.entry(*item) for item in value.items())
            parts.append(wire.sized(b"".join(entries)))
        else:
            parts.append(wire.write(value, kind))
    header = HEADER_START.pack(BASIC_CLASS, 0, message.size, flags) + b"".join(parts)
    step = frame_max - wire.FRAME_OVERHEAD
    bodies = (wire.frame(wire.BODY, channel, message.body[at : at + step]) for at in range(0, message.size, step))
    return b"".join([wire.frame(wire.HEADER, channel, header), *bodies])


def _as_sent(spelling: Spelling, name: str, value: Any) -> bytes | None:
    return spelling[name][1] if name in spelling and spelling[name][0] is value else None
