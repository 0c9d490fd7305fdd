"""A channel: publishing, consuming and acknowledging. Names are pika's."""

import functools
from collections import defaultdict
from collections.abc import Callable
from itertools import count, takewhile
from typing import TYPE_CHECKING, Concatenate, Literal, ParamSpec, TypeVar

from rabbitsim.broker import publishing
from rabbitsim.broker.arguments import check_consumer
from rabbitsim.broker.consumers import Consumer, ReplyConsumer
from rabbitsim.broker.errors import AmqpError, Code, WrongState, precondition_failed
from rabbitsim.broker.events import Confirm, Return
from rabbitsim.broker.message import Entry, Message
from rabbitsim.broker.queues.base import BaseQueue
from rabbitsim.broker.router import REMEMBERED_ROUTES
from rabbitsim.broker.timeout import AckTimeout
from rabbitsim.model.settings import CONSUMER_ARGUMENTS
from rabbitsim.model.topology import DIRECT_REPLY_TO, Queue, Route, Subscription, Table
from rabbitsim.model.trace import Kind

if TYPE_CHECKING:
    from rabbitsim.broker.connection import Connection

LABEL_LENGTH = 40

Outcome = Literal["ack", "nack", "reject", "recover"]  # a nack requeues and a reject does not, whatever the method
P = ParamSpec("P")
R = TypeVar("R")
C = TypeVar("C", bound="Channel")


def amqp_method(method: Callable[Concatenate[C, P], R]) -> Callable[Concatenate[C, P], R]:
    """A method that a client calls: it needs an open channel, and a refusal closes the channel or connection."""

    @functools.wraps(method)
    def call(channel: C, /, *args: P.args, **kwargs: P.kwargs) -> R:
        if not channel.is_open:
            raise WrongState(f"this channel is closed ({channel.closed_because}); open a new one")
        try:
            return method(channel, *args, **kwargs)
        except AmqpError as error:
            channel.fail(error)
            raise
        finally:
            channel.after_method()

    return call


class Channel:
    def __init__(self, connection: "Connection", number: int | None = None) -> None:
        if not connection.is_open:
            raise WrongState("this connection is closed; open a new one")
        self.connection, self.node = connection, connection.node
        self.env, self.trace, self.vhost = self.node.env, self.node.trace, self.node.vhost
        self.channel_number = number or next(n for n in count(1) if n not in connection.channels)
        self.is_open, self.closed_because = True, ""
        self.prefetch = self.global_prefetch = 0
        self.consumers: dict[str, Consumer] = {}
        self.unacked: dict[int, Entry] = {}  # by delivery tag, oldest first
        self.last_delivery_tag = 0
        self.confirming, self.last_publish_tag = False, 0
        self.last_accepted = True  # by every queue that the last publish reached
        self.last_declared = ""
        self.reply_queue: BaseQueue | None = None  # for direct reply-to
        self._fetched: set[int] = set()  # the unacked delivery tags that a shared limit leaves out: those of basic.get
        self._timeout = AckTimeout(self)
        self._routed: dict[Route, int] = {}
        connection.channels[self.channel_number] = self
        self.trace.note(Kind.OPENED, client=connection.name, detail="channel")

    def after_method(self) -> None:
        """For a client in the same process, the moment to look at its outbox."""

    def queue_name(self, given: str) -> str:
        """An empty name stands for the queue that this channel declared last."""
        if not (given or self.last_declared):
            raise AmqpError(Code.NOT_FOUND, "no previously declared queue")
        return given or self.last_declared

    # Publishing.

    @amqp_method
    def confirm_select(self) -> None:
        self.confirming = True

    @amqp_method
    def send(self, message: Message, mandatory: bool = False) -> Route:
        """basic.publish by a client that the trace knows nothing else about."""
        message = self.accept(message)
        number = self.trace.new_message(self.env.now)
        if label := message.body[: 4 * LABEL_LENGTH].decode(errors="replace")[:LABEL_LENGTH]:
            self.trace.labels[number] = label
        self.trace.note(Kind.PUBLISHED, number, client=self.connection.name)
        return self._sent(message, number, mandatory)

    def _sent(self, message: Message, number: int, mandatory: bool) -> Route:
        return self.publish(message, number, mandatory)

    def accept(self, message: Message) -> Message:
        """Check a message, and return it as the broker will carry it."""
        message = publishing.accept(message, self)
        if message.properties.reply_to:
            self.trace.reply_queues.add(message.properties.reply_to)
        return message

    def publish(self, message: Message, number: int, mandatory: bool, route: Route | None = None) -> Route:
        """Route an accepted message. Unless it asked, the publisher never hears what became of it."""
        if route is None:
            route = self.vhost.router.route(message)
        if route not in self._routed:
            if len(self._routed) > REMEMBERED_ROUTES:
                self._routed.clear()
            self._routed[route] = self.trace.fact(Kind.ROUTED, client=self.connection.name, detail=route)
        self.trace.record(self._routed[route], number)
        accepted = True
        for name in route.queues:
            accepted &= self.vhost.queues[name].enqueue(message, number)
        self.last_accepted = accepted
        if not route.queues:
            is_reply = not route.exchange and route.key in self.trace.reply_queues
            self.trace.note(Kind.LOST, number, detail="unroutable reply" if is_reply else "unroutable")
        # A direct reply reaches no real queue, so a mandatory one comes back even though it was delivered.
        if mandatory and (not route.queues or route.queues[0].startswith(DIRECT_REPLY_TO)):
            self._answer(Kind.RETURNED, Return(self, message, number))
        if self.confirming:
            self.last_publish_tag += 1
            kind = Kind.CONFIRMED if accepted else Kind.NACKED
            self._answer(kind, Confirm(self, self.last_publish_tag, accepted, number))
        return route

    def _answer(self, kind: Kind, event: Confirm | Return) -> None:
        if not self.trace.simulated:  # a simulated publisher records it on arrival, if it does arrive
            self.trace.note(kind, event.number, client=self.connection.name)
        self.connection.outbox(event)

    # Consuming.

    @amqp_method
    def basic_qos(self, prefetch_size: int = 0, prefetch_count: int = 0, global_qos: bool = False) -> None:
        """Limit the unacked messages of each consumer that starts later, or with `global_qos` of all together."""
        if prefetch_size:
            raise AmqpError(Code.NOT_IMPLEMENTED, f"prefetch_size!=0 ({prefetch_size})")
        was_shared = self.global_prefetch
        self.global_prefetch = prefetch_count if global_qos else 0  # setting a limit per consumer lifts the shared one
        self._fetched.clear()  # a shared limit starts with all that is unacked, from basic.get too
        if not global_qos:
            self.prefetch = prefetch_count
        if was_shared:
            self._offer_all()

    def has_room(self) -> bool:
        return len(self.unacked) - len(self._fetched) < self.global_prefetch

    @amqp_method
    def subscribe(
        self,
        queue: str,
        auto_ack: bool = False,
        exclusive: bool = False,
        consumer_tag: str = "",
        arguments: Table | None = None,
        name: str = "",
    ) -> str:
        """basic.consume. `name` is the consumer's name in the trace, by default the connection's."""
        if consumer_tag in self.consumers:
            raise AmqpError(Code.NOT_ALLOWED, f"attempt to reuse consumer tag '{consumer_tag}'")
        if queue == DIRECT_REPLY_TO:
            source = self._new_reply_queue(auto_ack)
        else:
            source = self.vhost.queue(self.queue_name(queue), self.connection)
        if arguments:
            check_consumer(arguments, source.definition, source.what)
            for key in arguments:
                if key not in CONSUMER_ARGUMENTS:
                    self.vhost.warn_not_modelled(f"consumer argument '{key}'")
        tag = consumer_tag or self.node.new_name("amq.ctag-")
        subscription = Subscription(name or self.connection.name, source.name, self.prefetch, auto_ack)
        kind = ReplyConsumer if queue == DIRECT_REPLY_TO else Consumer
        consumer = kind(self, source, subscription, tag, exclusive, arguments)
        source.add_consumer(consumer)
        self.consumers[tag] = consumer
        if queue == DIRECT_REPLY_TO:
            self.reply_queue = source
        source.offer(consumer)
        return tag

    def _new_reply_queue(self, auto_ack: bool) -> BaseQueue:
        """Direct reply-to behaves like a private queue that never holds a message."""
        if self.reply_queue and not self.reply_queue.deleted:
            raise precondition_failed("reply consumer already set")
        if not auto_ack:
            raise precondition_failed("reply consumer cannot acknowledge")
        return self.vhost.put_queue(Queue(self.node.new_name(f"{DIRECT_REPLY_TO}."), durable=False, auto_delete=True))

    @amqp_method
    def basic_cancel(self, consumer_tag: str) -> None:
        """Stop new deliveries. Those already sent stay unacked."""
        if consumer := self.consumers.pop(consumer_tag, None):
            consumer.queue.remove_consumer(consumer)
            consumer.queue.offer(consumer)  # to a single active consumer's successor
            consumer.queue.delete_if_abandoned()

    @amqp_method
    def get(self, queue: str, auto_ack: bool = False, name: str = "") -> tuple[Entry | None, int]:
        """basic.get, which ignores prefetch: a message if there is one, and how many remain."""
        source = self.vhost.queue(self.queue_name(queue), self.connection)
        subscription = Subscription(name or self.connection.name, source.name, 0, auto_ack)
        entry, remaining = source.get(Consumer(self, source, subscription))
        if entry and not auto_ack:
            self._fetched.add(entry.delivery_tag)
        return entry, remaining

    # Acknowledging.

    def hold(self, entry: Entry) -> None:
        self.unacked[entry.delivery_tag] = entry
        entry.delivered_at = self.env.now
        if not self._timeout.watching:
            self._timeout.watch()

    @amqp_method
    def basic_ack(self, delivery_tag: int = 0, multiple: bool = False) -> None:
        self._settle(self._pick(delivery_tag, multiple), "ack")

    def ack(self, entry: Entry) -> None:
        """`basic_ack` of one delivery to a consumer that is known to be unacked, at a third of the cost."""
        consumer = entry.consumer
        del self.unacked[entry.delivery_tag]
        consumer.unacked -= 1
        self.trace.record(consumer.acked, entry.number)
        if self.global_prefetch:
            self._offer_all()
        else:
            consumer.queue.offer(consumer)

    @amqp_method
    def basic_nack(self, delivery_tag: int = 0, multiple: bool = False, requeue: bool = True) -> None:
        self._settle(self._pick(delivery_tag, multiple), "nack" if requeue else "reject")

    @amqp_method
    def basic_reject(self, delivery_tag: int = 0, requeue: bool = True) -> None:
        self._settle(self._pick(delivery_tag, multiple=False), "nack" if requeue else "reject")

    @amqp_method
    def basic_recover(self, requeue: bool = False) -> None:
        """Requeue all that is unacked. RabbitMQ refuses the default, which would send it to the same consumer."""
        if not requeue:
            raise AmqpError(Code.NOT_IMPLEMENTED, "requeue=false")
        self._settle(self._pick(0, multiple=True), "recover")

    def _pick(self, tag: int, multiple: bool) -> list[Entry]:
        everything = multiple and tag == 0
        if tag not in self.unacked and not everything:
            raise precondition_failed(f"unknown delivery tag {tag}")
        tags = list(takewhile(lambda each: everything or each <= tag, self.unacked)) if multiple else [tag]
        self._fetched.difference_update(tags)
        return [self.unacked.pop(each) for each in tags]

    def _settle(self, entries: list[Entry], outcome: Outcome) -> None:
        """The queues hear of it one consumer at a time, in the order of the consumer tags."""
        groups = _grouped(entries, lambda entry: entry.consumer)
        for consumer in sorted(groups, key=lambda consumer: (consumer.queue.name, consumer.tag)):
            queue, group = consumer.queue, groups[consumer]
            consumer.unacked -= len(group)
            queue.rejoin(consumer)
            if outcome == "ack":
                for entry in group:
                    self.trace.record(consumer.acked, entry.number)
            elif outcome == "reject":
                queue.reject(group)
            else:
                queue.requeue(group, outcome)
            if not consumer.set_aside:  # as it is again if it got its own message back
                queue.offer(consumer)
        if self.global_prefetch:
            self._offer_all()

    def _offer_all(self) -> None:
        for consumer in list(self.consumers.values()):
            consumer.queue.offer(consumer)

    # Closing.

    @amqp_method
    def close(self) -> None:
        self.release(self.cancel_all(), "channel closed")

    def fail(self, error: AmqpError) -> None:
        if error.closes == "connection":
            self.connection.close()
        elif self.is_open:
            self.release(self.cancel_all(), "channel closed")
        self.closed_because = f"{error.reply_code} {error.reply_text}"

    def cancel_all(self) -> list[BaseQueue]:
        consumers, self.consumers = self.consumers.values(), {}
        for consumer in consumers:
            consumer.queue.remove_consumer(consumer)
        return [consumer.queue for consumer in consumers]

    def release(self, left: list[BaseQueue], why: str) -> None:
        """The second half of closing: whatever is unacked goes back to its queue."""
        self.is_open, self.closed_because = False, why
        del self.connection.channels[self.channel_number]
        entries = self._pick(0, multiple=True)
        for entry in entries:
            entry.consumer.unacked -= 1
        unacked = _grouped(entries, lambda entry: entry.consumer.queue)
        for queue in dict.fromkeys([*unacked, *left]):
            queue.requeue(unacked.get(queue, []), why)
        for queue in left:
            queue.delete_if_abandoned()
        self.trace.note(Kind.CLOSED, client=self.connection.name, detail="channel")


def _grouped(entries: list[Entry], key: Callable[[Entry], R]) -> dict[R, list[Entry]]:
    groups = defaultdict(list)
    for entry in entries:
        groups[key(entry)].append(entry)
    return groups
