"""A queue's consumers, and whose turn it is."""

from collections import deque
from operator import attrgetter
from typing import TYPE_CHECKING, Protocol

from rabbitsim.broker.message import Entry
from rabbitsim.model.topology import Subscription, Table
from rabbitsim.model.trace import Kind

if TYPE_CHECKING:
    from rabbitsim.broker.channel import Channel
    from rabbitsim.broker.queues.base import BaseQueue

NO_ROOM = -1


class Consumer:
    """One subscription. A basic.get uses one too, that never joins the queue's round robin."""

    def __init__(
        self,
        channel: "Channel",
        queue: "BaseQueue",
        subscription: Subscription,
        tag: str = "",
        exclusive: bool = False,
        arguments: Table | None = None,
    ) -> None:
        self.channel, self.queue, self.subscription = channel, queue, subscription
        self.tag, self.exclusive, self.arguments = tag, exclusive, arguments or {}
        self.name, self.auto_ack = subscription.client, subscription.auto_ack
        self.priority: int = self.arguments.get("x-priority", 0)
        self.window = 0 if self.auto_ack else subscription.prefetch or queue.default_prefetch  # 0: no limit
        self.limit = self.window  # or NO_ROOM
        self.unacked = 0
        self.set_aside = False  # out of the round robin until it has room again

        self.trace = trace = queue.trace
        self.delivered = [trace.fact(Kind.DELIVERED, queue.name, self.name, again) for again in (False, True)]
        self.acked = trace.fact(Kind.ACKED, queue.name, self.name, self.auto_ack)

    def has_room(self) -> bool:
        if self.limit and self.unacked >= self.limit:
            return False
        return not self.channel.global_prefetch or not self.queue.has_global_qos or self.channel.has_room()

    def take(self, entry: Entry) -> None:
        """The entry has left the ready messages. It is unacked now or, with auto-ack, forgotten."""
        channel = self.channel
        channel.last_delivery_tag = entry.delivery_tag = channel.last_delivery_tag + 1
        entry.consumer = self
        self.trace.record(self.delivered[entry.returns > 0], entry.number)
        if self.auto_ack:
            self.trace.record(self.acked, entry.number)
        else:
            self.unacked += 1
            channel.hold(entry)
        if self.tag:
            channel.connection.outbox(entry)


class ReplyConsumer(Consumer):
    """For direct reply-to. A reply bears the channel's next delivery tag, and does not use it up."""

    def take(self, entry: Entry) -> None:
        super().take(entry)
        self.channel.last_delivery_tag -= 1


class Turns(Protocol):
    def join(self, consumer: Consumer) -> None: ...
    def leave(self, consumer: Consumer) -> None: ...
    def next(self) -> Consumer | None:
        """The consumer that gets the next message, if any has room for it."""


class RoundRobin:
    """Consumers stand in a line per priority. One that is served goes to the back, whether or not it has acked.

    A full consumer keeps its place until its turn comes. Then it is set aside, and rejoins at the back on an ack.
    """

    def __init__(self) -> None:
        self.lines: dict[int, deque[Consumer]] = {}  # by priority, highest first

    def join(self, consumer: Consumer) -> None:
        if consumer.priority not in self.lines:
            self.lines = dict(sorted([*self.lines.items(), (consumer.priority, deque())], reverse=True))
        self.lines[consumer.priority].append(consumer)
        consumer.set_aside = False

    def leave(self, consumer: Consumer) -> None:
        if consumer in self.lines.get(consumer.priority, ()):
            self.lines[consumer.priority].remove(consumer)
        consumer.set_aside = False

    def next(self) -> Consumer | None:
        for line in self.lines.values():
            while line:
                consumer = line.popleft()
                if consumer.has_room():
                    line.append(consumer)
                    return consumer
                consumer.set_aside = True
        return None


class CreditOrder(RoundRobin):
    """A quorum queue's round robin: a consumer is set aside by the very message that fills it."""

    def next(self) -> Consumer | None:
        for line in self.lines.values():
            while line:
                consumer = line.popleft()
                if consumer.limit and consumer.unacked + 1 >= consumer.limit:
                    consumer.set_aside = True
                    if consumer.unacked >= consumer.limit:
                        continue
                else:
                    line.append(consumer)
                return consumer
        return None


class SingleActive:
    """One consumer gets everything. When it leaves, the oldest of those with the highest priority takes over.

    On a quorum queue a higher priority takes over sooner: as soon as the active consumer has nothing unacked.
    """

    def __init__(self, yields_to_priority: bool = False) -> None:
        self.yields_to_priority = yields_to_priority
        self.members: list[Consumer] = []
        self.active: Consumer | None = None

    def join(self, consumer: Consumer) -> None:
        self.members.append(consumer)
        self.members.sort(key=attrgetter("priority"), reverse=True)
        self.active = self.active or consumer

    def leave(self, consumer: Consumer) -> None:
        self.members.remove(consumer)
        if consumer is self.active:
            self.active = self.members[0] if self.members else None

    def next(self) -> Consumer | None:
        if self.active and self.yields_to_priority and self.members[0].priority > self.active.priority:
            if self.active.unacked:
                return None
            self.active = self.members[0]
        return self.active if self.active and self.active.has_room() else None
