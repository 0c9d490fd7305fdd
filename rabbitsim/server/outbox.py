"""The data that waits to be written to one client. A delivery is encoded only when the socket can take it."""

from collections import deque
from collections.abc import Mapping
from typing import Any

from rabbitsim.broker.entry import Entry
from rabbitsim.broker.events import Blocked, Cancel, Close, Confirm, Event, Return
from rabbitsim.server import content, wire

FRAME_MAX = 131_072
WRITE_SIZE = 65_536
REPLY_OVERHEAD = 50


class Outbox:
    def __init__(self) -> None:
        self.items = deque[bytes | Entry]()
        self.reply_bytes = 0
        self.frame_max = FRAME_MAX
        self.capabilities: Mapping[str, Any] = {}  # the protocol extensions that the client supports

    def put(self, data: bytes, position: int | None = None) -> None:
        self.items.insert(len(self.items) if position is None else position, data)
        self.reply_bytes += len(data) + REPLY_OVERHEAD

    def put_event(self, event: Event) -> None:
        match event:
            case Entry():
                self.items.append(event)
            case Confirm(channel, tag, True):
                self.put(wire.method(channel.number, "Basic.Ack", tag, False))
            case Confirm(channel, tag, False):
                self.put(wire.method(channel.number, "Basic.Nack", tag, False, False))
            case Return(channel, message):
                number = channel.number
                start = wire.method(number, "Basic.Return", 312, "NO_ROUTE", message.exchange, message.routing_key)
                self.put(start + content.frames(number, message, message.properties, self.frame_max))
            case Cancel(channel, tag) if self.capabilities.get("consumer_cancel_notify"):
                self.put(wire.method(channel.number, "Basic.Cancel", tag, True))
            case Close(channel, error):
                self.put(wire.close(channel.number if channel else 0, error))
            case Blocked(None) if self.capabilities.get("connection.blocked"):
                self.put(wire.method(0, "Connection.Unblocked"))
            case Blocked(alarm) if self.capabilities.get("connection.blocked"):
                self.put(wire.method(0, "Connection.Blocked", f"low on {alarm}"))

    def delivery(self, entry: Entry, remaining: int | None = None) -> bytes:
        """Encode a basic.deliver, or a basic.get-ok if the number of `remaining` messages is given."""
        message, number = entry.message, entry.consumer.channel.number
        fields = entry.delivery_tag, entry.redelivered, message.exchange, message.routing_key
        if remaining is None:
            start = wire.method(number, "Basic.Deliver", entry.consumer.tag, *fields)
        else:
            start = wire.method(number, "Basic.GetOk", *fields, remaining)
        return start + content.frames(number, message, entry.properties, self.frame_max)

    def take(self) -> bytearray:
        """Remove enough items for one write to the socket, and return their bytes."""
        data = bytearray()
        while self.items and len(data) < WRITE_SIZE:
            item = self.items.popleft()
            if isinstance(item, Entry):
                data += self.delivery(item)
            else:
                data += item
                self.reply_bytes -= len(item) + REPLY_OVERHEAD
        return data
