"""What every queue type has: a definition, consumers, and rules for expiry and deletion."""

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
    from rabbitsim.broker.placement import Placement


class BaseQueue(ABC):
    default_prefetch = math.inf  # the prefetch of a consumer that has set none
    has_global_qos = False
    delivers_from = Place.READY
    placement: "Placement"

    def __init__(self, node: "Node", definition: Queue) -> None:
        self.node, self.env, self.trace, self.version = node, node.env, node.trace, node.version
        self.name, self.definition = definition.name, definition
        self.what = resource("queue", self.name, node.vhost.name)  # the queue's description in RabbitMQ's error texts
        self.owner: Connection | None = None  # only an exclusive queue has an owner
        self.consumers: list[Consumer] = []
        self.deleted = False
        self.ready: Iterable[Entry] = ()  # a stream has a log, and no ready messages
        self.ready_count = 0
        self.is_available = True  # see `placement`
        self.on_disk_through = 0  # a classic queue has written the copies up to this number: see `ClassicQueue.stop`
        self.enqueued = self.trace.fact(Kind.ENQUEUED, self.name)
        self._last_used = self.env.now
        self._expiry_timer = Timer(self.env, self._check_expiry)

    def configure(self, definition: Queue) -> None:
        """Apply the settings. This is called at the start, and whenever a policy changes them."""
        self.definition = definition
        self.touch()

    # Messages.

    @abstractmethod
    def enqueue(self, message: Message, copy: int) -> bool:
        """Add a message, whose number in the trace is `copy`. Return False if the queue refuses it."""

    def would_refuse(self, message: Message) -> bool:
        return False

    @abstractmethod
    def waiting(self) -> Iterable[Message]:
        """Return the ready messages, starting with the next to leave."""

    @abstractmethod
    def counts(self) -> tuple[int, int]:
        """Return the numbers of ready messages and of consumers, as queue.declare reports them."""

    @abstractmethod
    def dispatch(self) -> None:
        """Deliver ready messages for as long as a consumer has room."""

    @abstractmethod
    def get(self, consumer: Consumer) -> tuple[Entry | None, int]:
        """Deliver one message if there is one. Return it, and how many messages remain."""

    def timed_entries(self) -> Iterable[Entry]:
        """Return the messages that wait for a timer: a TTL or a retry delay."""
        return ()

    def was_stored_by(self, entry: Entry, time: int) -> bool:
        """Return whether a stream had this message by that time. Only a stream is read from a local replica."""
        return False

    def properties_of(self, entry: Entry) -> BasicProperties:
        """Return a message's properties as its consumer sees them."""
        return entry.message.properties

    def settle(self, entries: list[Entry], rejection: Rejection | None) -> None:
        """Handle one consumer's ack of these messages, or its `rejection`. Both make room for more deliveries."""
        consumer = entries[0].consumer
        if late := consumer.timed_out and consumer.timed_out.intersection(entries):  # the queue already took these back
            consumer.timed_out -= late
            entries = [entry for entry in entries if entry not in late]
        consumer.unacked -= len(entries)
        self.wake(consumer)
        if rejection is None:
            for entry in entries:
                self.trace.record(consumer.acked, entry.copy)
                if entry.copy in self.trace.after_ack:
                    self.trace.record(self.trace.after_ack.pop(entry.copy), entry.copy)
        else:
            self.take_back(entries, rejection)
        self.dispatch()

    def lose_channel(self, entries: list[Entry], cause: Cause) -> None:
        """Requeue the deliveries that were unacked when their channel closed."""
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

    def cancel(self, consumer: Consumer) -> None:
        """End a subscription, and send its client a basic.cancel."""
        self.remove_consumer(consumer)
        consumer.channel.consumers.pop(consumer.tag, None)  # a consumer can outlive its channel: see `absence`
        consumer.channel.connection.outbox(Cancel(consumer.channel, consumer.tag))

    @abstractmethod
    def wake(self, consumer: Consumer) -> None:
        """Make the next dispatch consider this consumer, which may have room again."""

    def set_taking_turns(self, consumer: Consumer, takes_turns: bool) -> None:  # noqa: B027
        """Take a consumer out of the turns although it stays subscribed, or let it back in. A stream has no turns."""

    def offer(self, consumer: Consumer) -> None:
        self.wake(consumer)
        self.dispatch()

    # Restarts, deletion and expiry.

    def stop(self, is_crash: bool = False) -> None:  # noqa: B027
        """Drop what is not on disk, because the broker stops. Most queue types write every message to disk."""

    def start(self) -> None:
        """Resume after a restart of the broker, or after the queue was unavailable."""
        self.touch()
        self.dispatch()

    @abstractmethod
    def check_delete(self, if_unused: bool, if_empty: bool) -> None:
        """Refuse a queue.delete whose conditions do not hold."""

    def delete(self, cause: Cause) -> None:
        """Cancel the consumers. Each queue type also drops its messages."""
        self.deleted = True
        for consumer in list(self.consumers):
            self.cancel(consumer)

    def delete_if_abandoned(self) -> None:
        """Delete an auto-delete queue if its last consumer has left."""
        if self.definition.auto_delete and not self.consumers and not self.deleted and self._is_running():
            self.node.vhost.remove_queue(self, Cause.QUEUE_DELETED)

    def _is_running(self) -> bool:
        return self.node.running and self.is_available

    def touch(self) -> None:
        """Restart the x-expires timer. Declaring, getting and consuming count as use, but publishing does not."""
        self._last_used = self.env.now
        self._check_expiry()

    def _check_expiry(self) -> None:
        expires = self.definition.settings.get("expires")
        if expires is None or self.consumers or self.deleted or not self._is_running():
            return
        due = self._last_used + expires * MILLISECOND
        if due <= self.env.now:
            self.node.vhost.remove_queue(self, Cause.QUEUE_EXPIRED)
        else:
            self._expiry_timer.ring_by(due)
