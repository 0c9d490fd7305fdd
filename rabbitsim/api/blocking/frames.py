"""The objects that a program receives from the broker, with the same attributes as in pika."""

import copy
from typing import NamedTuple

from rabbitsim.broker.entry import Entry
from rabbitsim.model.message import BasicProperties, Message


class Deliver(NamedTuple):
    delivery_tag: int
    exchange: str
    routing_key: str
    redelivered: bool
    consumer_tag: str = ""
    message_count: int | None = None  # for basic_get: how many messages remain in the queue


class Delivery(NamedTuple):
    method: Deliver
    properties: BasicProperties
    body: bytes

    @classmethod
    def of(cls, entry: Entry, remaining: int | None = None) -> "Delivery":
        message, tag = entry.message, entry.consumer.tag
        method = Deliver(entry.delivery_tag, message.exchange, message.routing_key, entry.redelivered, tag, remaining)
        return cls(method, copy.deepcopy(entry.properties), message.body)


class Returned(NamedTuple):
    exchange: str
    routing_key: str
    reply_code: int = 312
    reply_text: str = "NO_ROUTE"


class ReturnedMessage(NamedTuple):
    method: Returned
    properties: BasicProperties
    body: bytes

    @classmethod
    def of(cls, message: Message) -> "ReturnedMessage":
        return cls(Returned(message.exchange, message.routing_key), copy.deepcopy(message.properties), message.body)


class Cancelled(NamedTuple):
    consumer_tag: str


class CancelFrame(NamedTuple):
    channel_number: int
    method: Cancelled
