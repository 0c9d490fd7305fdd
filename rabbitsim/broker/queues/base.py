"""What every queue type has: a definition, consumers, and an end."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import TYPE_CHECKING

from rabbitsim.broker.consumer import Consumer
from rabbitsim.broker.entry import Entry, Rejection
from rabbitsim.broker.errors import AmqpError, Code, resource
from rabbitsim.broker.events import Cancel
from rabbitsim.broker.timer import Timer
from rabbitsim.model.life import Cause, Kind, Place
from rabbitsim.model.message import BasicProperties, Message
from rabbitsim.model.topology import Queue
from rabbitsim.model.trace import MILLISECOND

if TYPE_CHECKING:
    from rabbitsim.broker.connection import Connection
    from rabbitsim.broker.node import Node


class BaseQueue(ABC):
    default_prefetch = math.inf  # of a consumer that set none
    has_global_qos = False
    delivers_from = Place.READY

    def __init__(self, node: "Node", definition: Queue) -> None:
        self.node, self.env, self.trace, self.version = node, node.env, node.trace, node.version
        self.name, self.definition = definition.name, definition
        self.what = resource("queue", self.name, node.vhost.name)  # as RabbitMQ's errors name it
        self.owner: Connection | None = None  # of an exclusive queue
        self.consumers: list[Consumer] = []
        self.deleted = False
        self.enqueued = self.trace.fact(Kind.ENQUEUED, self.name)
        self._last_used = self.env.now
        self._expiry_timer = Timer(self.env, self._check_expiry)

    def configure(self, definition: Queue) -> None:
        """Take on settings, at the start and whenever a policy changes them."""
        self.definition = definition
        self.touch()

    # Messages.

    @abstractmethod
    def enqueue(self, message: Message, copy: int) -> bool:
        """Take in a message, as this copy of it. False if the queue refuses."""

    @abstractmethod
    def waiting(self) -> Iterable[Message]:
        """The ready messages, the next to leave first."""

    @abstractmethod
    def counts(self) -> tuple[int, int]:
        """The numbers of ready messages and of consumers, as queue.declare reports them."""

    @abstractmethod
    def dispatch(self) -> None:
        """Deliver ready messages for as long as a consumer has room."""

    @abstractmethod
    def get(self, consumer: Consumer) -> tuple[Entry | None, int]:
        """Deliver one message if there is one. Also returns how many remain."""

    def timed_entries(self) -> Iterable[Entry]:
        """The messages that will move by themselves as time passes."""
        return ()

    def properties_of(self, entry: Entry) -> BasicProperties:
        """A message's properties as its consumer sees them."""
        return entry.message.properties

    def settle(self, entries: list[Entry], rejection: Rejection | None) -> None:
        """One consumer has acked these messages or, with a `rejection`, refused them. Both make room for more."""
        consumer = entries[0].consumer
        if late := consumer.timed_out and consumer.timed_out.intersection(entries):  # the queue has those back already
            consumer.timed_out -= late
            entries = [entry for entry in entries if entry not in late]
        consumer.unacked -= len(entries)
        self.wake(consumer)
        if rejection is None:
            for entry in entries:
                self.trace.record(consumer.acked, entry.copy)
        else:
            self.take_back(entries, rejection)
        self.dispatch()

    def lose_channel(self, entries: list[Entry], cause: Cause) -> None:
        """A channel has closed with these deliveries unacked."""
        held = [entry for entry in entries if entry not in entry.consumer.timed_out]
        for entry in held:
            entry.consumer.unacked -= 1
        self.take_back(held, Rejection(cause, failed=True))

    @abstractmethod
    def take_back(self, entries: list[Entry], rejection: Rejection) -> None:
        """End these deliveries without an ack. The rejection says whether the messages are requeued."""

    @abstractmethod
    def purge(self, cause: Cause) -> int:
        """Drop the ready messages, and return how many there were."""

    # Consumers.

    def add_consumer(self, consumer: Consumer) -> None:
        if consumer.channel.global_prefetch and not self.has_global_qos:
            raise AmqpError(Code.NOT_IMPLEMENTED, f"{self.what} does not support global qos")
        self.consumers.append(consumer)
        consumer.declared = self.trace.fact(Kind.DECLARED, detail=consumer.subscription)
        self.trace.record(consumer.declared, 0)

    def remove_consumer(self, consumer: Consumer) -> None:
        self.consumers.remove(consumer)
        self.trace.note(Kind.DELETED, detail=consumer.subscription)
        self.touch()

    @abstractmethod
    def wake(self, consumer: Consumer) -> None:
        """This consumer may have room again, so the next dispatch considers it."""

    def offer(self, consumer: Consumer) -> None:
        self.wake(consumer)
        self.dispatch()

    # The queue's own life.

    def stop(self) -> None:  # noqa: B027
        """The broker stops, and what is not on disk is gone. Most queue types write every message to disk."""

    def start(self) -> None:
        """The broker has started again."""
        self.touch()
        self.dispatch()

    @abstractmethod
    def check_delete(self, if_unused: bool, if_empty: bool) -> None:
        """Refuse a queue.delete whose conditions do not hold."""

    def delete(self, cause: Cause) -> int:
        """Its consumers are cancelled. Returns the number of messages that queue.delete reports."""
        self.deleted = True
        for consumer in list(self.consumers):
            self.remove_consumer(consumer)
            del consumer.channel.consumers[consumer.tag]
            consumer.channel.connection.outbox(Cancel(consumer.channel, consumer.tag))
        return 0

    def delete_if_abandoned(self) -> None:
        """An auto-delete queue goes with its last consumer."""
        if self.definition.auto_delete and not self.consumers and not self.deleted and self.node.running:
            self.node.vhost.remove_queue(self, Cause.QUEUE_DELETED)

    def touch(self) -> None:
        """Declaring, getting and consuming are use, and put off x-expires. Publishing is not."""
        self._last_used = self.env.now
        self._check_expiry()

    def _check_expiry(self) -> None:
        expires = self.definition.settings.get("expires")
        if expires is None or self.consumers or self.deleted or not self.node.running:
            return
        due = self._last_used + expires * MILLISECOND
        if due <= self.env.now:
            self.node.vhost.remove_queue(self, Cause.QUEUE_EXPIRED)
        else:
            self._expiry_timer.ring_by(due)
