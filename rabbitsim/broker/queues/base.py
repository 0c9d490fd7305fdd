"""What every queue type has: a definition, consumers, and an end."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

from rabbitsim.broker.consumers import Consumer
from rabbitsim.broker.errors import resource
from rabbitsim.broker.events import Cancel
from rabbitsim.broker.message import BasicProperties, Entry, Message
from rabbitsim.model.topology import Queue
from rabbitsim.model.trace import MILLISECOND, Kind

if TYPE_CHECKING:
    from rabbitsim.broker.connection import Connection
    from rabbitsim.broker.node import Node


class BaseQueue(ABC):
    default_prefetch = 0  # for a consumer that set none
    has_global_qos = False

    def __init__(self, node: "Node", definition: Queue, owner: "Connection | None") -> None:
        self.node, self.env, self.trace = node, node.env, node.trace
        self.name, self.definition = definition.name, definition
        self.what = resource("queue", self.name, node.vhost.name)
        self.owner = owner  # of an exclusive queue
        self.consumers: list[Consumer] = []
        self.deleted = False
        self.enqueued = self.trace.fact(Kind.ENQUEUED, self.name)
        self._last_used = self.env.now
        self._expiry_check: int | None = None

    @property
    @abstractmethod
    def message_count(self) -> int:
        """Ready messages, without the unacked ones."""

    @property
    def consumer_count(self) -> int:
        return len(self.consumers)

    def reported_counts(self) -> tuple[int, int]:
        """The messages and consumers that queue.declare tells of."""
        return self.message_count, self.consumer_count

    @abstractmethod
    def check_consumer(self, consumer: Consumer) -> None:
        """Refuse a consumer that this queue cannot have."""

    @abstractmethod
    def check_delete(self, if_unused: bool, if_empty: bool) -> None: ...

    @abstractmethod
    def enqueue(self, message: Message, number: int) -> bool:
        """False if the queue refuses the message."""

    @abstractmethod
    def offer(self, consumer: Consumer) -> None:
        """This consumer may have room again."""

    @abstractmethod
    def rejoin(self, consumer: Consumer) -> None:
        """The same, but send nothing yet."""

    @abstractmethod
    def get(self, consumer: Consumer) -> tuple[Entry | None, int]:
        """A message if there is one, and how many remain."""

    @abstractmethod
    def requeue(self, entries: list[Entry], why: str) -> None: ...

    @abstractmethod
    def reject(self, entries: list[Entry]) -> None: ...

    @abstractmethod
    def purge(self, cause: str = "purged") -> int: ...

    def properties_of(self, entry: Entry) -> BasicProperties:
        return entry.message.properties

    def configure(self, definition: Queue) -> None:
        """Take on settings, at the start and whenever a policy changes them."""
        self.definition = definition
        self.touch()

    def recover(self) -> None:
        """The broker has started again."""
        self.touch()

    def add_consumer(self, consumer: Consumer) -> None:
        self.check_consumer(consumer)
        self.consumers.append(consumer)
        self.trace.note(Kind.DECLARED, detail=consumer.subscription)

    def remove_consumer(self, consumer: Consumer) -> None:
        self.consumers.remove(consumer)
        self.trace.note(Kind.DELETED, detail=consumer.subscription)
        self.touch()

    def delete_if_abandoned(self) -> None:
        """An auto-delete queue goes with its last consumer."""
        if self.definition.auto_delete and not self.consumers and not self.deleted and self.node.running:
            self.node.vhost.remove_queue(self, "queue deleted")

    def delete(self, cause: str) -> None:
        self.deleted = True
        for consumer in list(self.consumers):
            self.remove_consumer(consumer)
            del consumer.channel.consumers[consumer.tag]
            consumer.channel.connection.outbox(Cancel(consumer.channel, consumer.tag))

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
            self.node.vhost.remove_queue(self, "queue expired")
        elif self._expiry_check is None or not self.env.now < self._expiry_check <= due:
            self._expiry_check = due
            self.env.at(due, self._check_expiry)
