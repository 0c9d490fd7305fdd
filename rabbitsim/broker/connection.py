"""A client's connection: it carries channels, owns exclusive queues, and is what an alarm blocks."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from rabbitsim.broker.consumers import NO_ROOM
from rabbitsim.broker.errors import WrongState
from rabbitsim.broker.events import Blocked, Event
from rabbitsim.model.trace import Kind

if TYPE_CHECKING:
    from rabbitsim.broker.channel import Channel
    from rabbitsim.broker.node import Node
    from rabbitsim.broker.queues.base import BaseQueue


class Connection:
    def __init__(self, node: "Node", name: str, outbox: Callable[[Event], None]) -> None:
        """`outbox` takes what the broker sends. It must only store it, and never call the broker."""
        if not node.running:
            raise WrongState("the broker is down")
        self.node, self.name, self.outbox = node, name, outbox
        self.channels: dict[int, Channel] = {}
        self.exclusive_queues: dict[BaseQueue, None] = {}
        self.is_open = True
        self.blocked = False
        self.user = "guest"  # only compared with a message's user_id
        node.connections[self] = None
        node.trace.note(Kind.OPENED, client=name, detail="connection")

    def may_publish(self) -> bool:
        """Ask before each publish. If not, the broker stops reading the socket: hold the publish and all that
        follows it, acks included, until `Blocked(None)`. Nothing is refused and nothing is lost."""
        if self.node.alarms and not self.blocked:
            self.blocked = True
            self.node.trace.note(Kind.FAULT, client=self.name, detail="blocked")
            self.outbox(Blocked(self.node.alarms[0]))
        return not self.blocked

    def unblock(self) -> None:
        if self.blocked:
            self.blocked = False
            self.node.trace.note(Kind.RECOVERED, client=self.name, detail="blocked")
            self.outbox(Blocked(None))

    def set_congested(self, congested: bool) -> None:
        """While a client does not read its socket, its consumers are passed over, whatever their prefetch."""
        for consumer in [each for channel in self.channels.values() for each in channel.consumers.values()]:
            consumer.limit = NO_ROOM if congested else consumer.window
            if not congested:
                consumer.queue.offer(consumer)

    def close(self, why: str = "connection closed") -> None:
        """A clean close and a lost socket have the same effect."""
        if not self.is_open:
            return
        self.is_open = False
        del self.node.connections[self]
        channels = list(self.channels.values())
        # First end all its subscriptions, or one channel's unacked messages would be delivered to the next.
        for channel, queues in [(channel, channel.cancel_all()) for channel in channels]:
            channel.release(queues, why)
        for queue in list(self.exclusive_queues):
            self.node.vhost.remove_queue(queue, "queue deleted" if self.node.running else "restart")
        self.node.trace.note(Kind.CLOSED, client=self.name, detail="connection")
