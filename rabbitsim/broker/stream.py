"""A stream: a log that only grows. Each consumer has its own offset, and an ack only makes room for the next."""

from bisect import bisect_left
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING, Any, NamedTuple

from rabbitsim.broker.consumers import Consumer
from rabbitsim.broker.errors import AmqpError, Code, precondition_failed
from rabbitsim.broker.message import TRANSIENT, BasicProperties, Entry, Message
from rabbitsim.broker.queue import BaseQueue
from rabbitsim.topology import Queue

if TYPE_CHECKING:
    from rabbitsim.broker.connection import Connection
    from rabbitsim.broker.node import Node


class Record(NamedTuple):
    message: Message
    number: int
    time: int


class Stream(BaseQueue):
    def __init__(self, node: "Node", definition: Queue, owner: "Connection | None") -> None:
        super().__init__(node, definition, owner)
        self.log: list[Record] = []
        self.offsets: dict[Consumer, int] = {}

    @property
    def message_count(self) -> int:
        return len(self.log)

    def enqueue(self, message: Message, number: int) -> bool:
        self.log.append(Record(message, number, self.env.now))
        self.trace.record(self.enqueued, number)
        for consumer in self.consumers:
            self.offer(consumer)
        return True

    def add_consumer(self, consumer: Consumer) -> None:
        if not consumer.subscription.prefetch:
            raise precondition_failed(f"consumer prefetch count is not set for stream {self.what}")
        if consumer.auto_ack:
            raise AmqpError(Code.NOT_IMPLEMENTED, f"automatic acknowledgement not supported by stream {self.what}")
        start = self._offset(consumer.arguments.get("x-stream-offset", "next"))
        super().add_consumer(consumer)
        self.offsets[consumer] = start

    def _offset(self, where: Any) -> int:
        named = {"first": 0, "last": max(0, len(self.log) - 1), "next": len(self.log)}
        if isinstance(where, str) and where in named:
            return named[where]
        if isinstance(where, int):
            return min(max(0, where), len(self.log))
        if isinstance(where, datetime):
            return bisect_left(self.log, where, key=lambda record: self.node.date(record.time))
        raise precondition_failed(
            f"invalid arg 'x-stream-offset' for {self.what}: {{invalid_stream_offset_arg,{where}}}"
        )

    def remove_consumer(self, consumer: Consumer) -> None:
        super().remove_consumer(consumer)
        del self.offsets[consumer]

    def offer(self, consumer: Consumer) -> None:
        while (offset := self.offsets.get(consumer, len(self.log))) < len(self.log) and consumer.has_room():
            self.offsets[consumer] += 1
            message, number, _ = self.log[offset]
            consumer.take(Entry(message, number, offset, None, 0))

    def properties_of(self, entry: Entry) -> BasicProperties:
        properties = entry.message.properties.with_headers({"x-stream-offset": entry.position})
        return replace(properties, delivery_mode=properties.delivery_mode or TRANSIENT)

    def requeue(self, entries: list[Entry], why: str) -> None:
        """Nothing was taken out, so nothing comes back or is sent again."""
        for entry in entries:
            self.trace.record(entry.consumer.acked, entry.number)

    def reject(self, entries: list[Entry]) -> None:
        self.requeue(entries, "rejected")

    def get(self, consumer: Consumer) -> Entry | None:
        raise AmqpError(Code.NOT_IMPLEMENTED, f"basic.get not supported by stream queues {self.what}")

    def purge(self, cause: str = "purged") -> int:
        raise AmqpError(Code.NOT_IMPLEMENTED, f"queue.purge not supported by stream queues {self.what}")
