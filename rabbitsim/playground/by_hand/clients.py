"""A scenario's publishers and consumers, connected and waiting for the user to act for them."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Generic, TypeVar

from rabbitsim.broker.channel import Channel
from rabbitsim.broker.connection import Connection
from rabbitsim.broker.errors import AmqpError
from rabbitsim.broker.events import Event
from rabbitsim.broker.message import Entry, Message
from rabbitsim.broker.node import Node
from rabbitsim.errors import InputError
from rabbitsim.model.life import Cause, Kind
from rabbitsim.model.topology import DIRECT_REPLY_TO, Binding
from rabbitsim.model.trace import Fault
from rabbitsim.scenario.schema import ConsumerSpec, PublisherSpec

Spec = TypeVar("Spec", PublisherSpec, ConsumerSpec)


class Client(Generic[Spec]):
    def __init__(self, node: Node, name: str, spec: Spec, outbox: Callable[[Event], None]) -> None:
        self.node, self.name, self.outbox = node, name, outbox
        self.spec: Spec = spec
        self.own_queue = ""  # a subscriber's, or that of an RPC client's replies
        self.channel: Channel | None = None

    @property
    def is_up(self) -> bool:
        return bool(self.channel and self.channel.is_open)

    def connect(self) -> None:
        self.close()
        self.channel = Channel(Connection(self.node, self.name, self.outbox))
        with suppress(AmqpError):  # the trace has the refusal, and the player tells it
            self.prepare(self.channel)

    def prepare(self, channel: Channel) -> None:
        raise NotImplementedError

    def close(self, cause: Cause = Cause.CONNECTION_CLOSED) -> None:
        if self.channel:
            self.channel.connection.close(cause)

    def publish(self, message: Message, mandatory: bool = False) -> None:
        if self.channel and self.is_up:
            with suppress(AmqpError):
                self.channel.basic_publish(message, mandatory)


class Publisher(Client[PublisherSpec]):
    reply_to: str | None = None

    def follow(self, spec: PublisherSpec) -> None:
        old, self.spec = self.spec, spec
        if not self.is_up or (old.rpc, bool(old.confirm)) != (spec.rpc, bool(spec.confirm)):
            self.connect()

    def prepare(self, channel: Channel) -> None:
        self.reply_to = None
        if self.spec.confirm:
            channel.confirm_select()
        if self.spec.rpc:
            is_direct = self.spec.rpc == "direct-reply-to"
            self.reply_to = DIRECT_REPLY_TO if is_direct else channel.queue_declare(exclusive=True).queue
            self.own_queue = channel.consumers[channel.basic_consume(self.reply_to, auto_ack=True)].queue.name


class Consumer(Client[ConsumerSpec]):
    has_crashed = False

    @property
    def held(self) -> list[Entry]:
        return list(self.channel.unacked) if self.channel else []

    def follow(self, spec: ConsumerSpec) -> None:
        """New terms need a new subscription, which gives back all that is unacked. New keys need only bindings."""
        old, self.spec = self.spec, spec
        if self.has_crashed:
            return
        if not (self.channel and self.is_up) or _terms(old) != _terms(spec):
            self.connect()
        else:
            with suppress(AmqpError):
                self._subscribe(self.channel)

    def prepare(self, channel: Channel) -> None:
        channel.basic_qos(prefetch_count=self.spec.prefetch)
        self.own_queue = channel.queue_declare(exclusive=True).queue if self.spec.subscribe else ""
        self._subscribe(channel)

    def _subscribe(self, channel: Channel) -> None:
        """To what it does not have yet. A queue that was deleted has cancelled its consumers."""
        spec, vhost = self.spec, self.node.vhost
        if own := spec.subscribe:
            wanted = [Binding(own.exchange, self.own_queue, key, own.arguments) for key in own.keys]
            for binding in wanted:
                vhost.bind(binding, channel.connection)
            for binding in vhost.router.bindings_to(self.own_queue, to_exchange=False):
                if binding not in wanted:
                    vhost.unbind(binding, channel.connection)
        read = {each.queue.name for each in channel.consumers.values() if not each.queue.deleted}
        for queue in (name for name in spec.queue or [self.own_queue] if name not in read):
            channel.basic_consume(queue, spec.auto_ack, spec.exclusive, arguments=spec.arguments)

    def drop_orphans(self) -> None:
        """A message whose queue is gone stays unacked until it is answered, and would pass for one of a new queue."""
        for entry in self.held:
            if self.channel and entry.consumer.queue.deleted:
                self.channel.basic_nack(entry.delivery_tag, requeue=True)

    def crash(self) -> None:
        self.has_crashed = True
        self.node.trace.note(Kind.FAULT, client=self.name, detail=Fault.CRASH)
        self.close(Cause.CONNECTION_LOST)

    def recover(self) -> None:
        if self.has_crashed:
            self.node.trace.note(Kind.RECOVERED, client=self.name, detail=Fault.CRASH)
        self.has_crashed = False

    def pass_on(self, entry: Entry) -> None:
        """What its code does with a message before the ack: forward it, and answer it if it asks."""
        if to := self.spec.forward:
            self._send_on(entry.message, to.exchange, to.routing_key)
        if reply_to := entry.message.properties.reply_to:
            self.publish(Message("", reply_to))

    @property
    def parks(self) -> bool:
        return bool(self.spec.give_up and self.spec.give_up.parks)

    def park(self, entry: Entry) -> None:
        if not (self.spec.give_up and self.parks):
            raise InputError(f"{self.name} has nowhere to park a message.")
        self._send_on(entry.message, self.spec.give_up.exchange, self.spec.give_up.routing_key)

    def _send_on(self, message: Message, exchange: str, key: str | None) -> None:
        properties = replace(message.properties, reply_to=None)
        self.publish(Message(exchange, message.routing_key if key is None else key, b"", properties, message.size))


def _terms(spec: ConsumerSpec) -> tuple[object, ...]:
    return spec.queue, spec.prefetch, spec.auto_ack, spec.exclusive, spec.arguments
