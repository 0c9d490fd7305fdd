"""A scenario's clients on channels with no delay. They have no loop, because the user takes each step for them."""

from contextlib import suppress
from typing import Generic, TypeVar

from rabbitsim.broker.entry import Entry
from rabbitsim.broker.errors import AmqpError, WrongState
from rabbitsim.clients.channel import Delivery
from rabbitsim.clients.consumer import Consumer
from rabbitsim.clients.publisher import Publisher
from rabbitsim.clients.world import World
from rabbitsim.errors import InputError
from rabbitsim.model.life import Cause
from rabbitsim.preflight.client_trial import long_lived_publisher
from rabbitsim.preflight.direct_channel import DirectChannel, run_at_once
from rabbitsim.scenario.schema import ConsumerSpec, PublisherSpec

AnyClient = TypeVar("AnyClient", Publisher, Consumer)


class HandClient(Generic[AnyClient]):
    """Wraps a client, and also looks at the broker's end of its channel, which a client cannot do."""

    def __init__(self, client: AnyClient) -> None:
        self.client: AnyClient = client
        self.name = client.name

    @property
    def channel(self) -> DirectChannel:
        assert isinstance(self.client.channel, DirectChannel)
        return self.client.channel

    @property
    def is_up(self) -> bool:
        return self.client.has_session and self.channel.channel.is_open

    def connect(self) -> None:
        self.close()
        self.client.recover()
        with suppress(AmqpError):  # the trace has the refusal, and the player shows it
            run_at_once(self.client.open_session())

    def close(self) -> None:
        if self.client.has_session:
            self.channel.drop(Cause.CONNECTION_CLOSED)


class HandPublisher(HandClient[Publisher]):
    def __init__(self, world: World, name: str, spec: PublisherSpec) -> None:
        super().__init__(long_lived_publisher(world, name, name, spec))
        self.spec = spec

    @property
    def own_queue(self) -> str:
        return next((each.queue.name for each in self.channel.subscriptions), "")

    def follow(self, spec: PublisherSpec) -> None:
        old, self.spec = self.spec, spec
        if not self.is_up or (old.rpc, bool(old.confirm)) != (spec.rpc, bool(spec.confirm)):
            self.close()
            self.client = long_lived_publisher(self.client.world, self.name, self.name, spec)
            self.connect()


class HandConsumer(HandClient[Consumer]):
    def __init__(self, world: World, name: str, spec: ConsumerSpec) -> None:
        super().__init__(Consumer(world, name, name, spec))
        self.spec = spec

    @property
    def own_queue(self) -> str:
        return self.client.own_queue

    @property
    def has_crashed(self) -> bool:
        return bool(self.client.faults)

    @property
    def held(self) -> list[Entry]:
        return list(self.channel.channel.unacked) if self.client.has_session else []

    def follow(self, spec: ConsumerSpec) -> None:
        """Apply a changed spec. New settings need a new subscription, which requeues. New keys need only bindings."""
        old, self.spec = self.spec, spec
        self.client.set_spec(spec.model_copy(update={"uses": (), "inbox": None}))  # the user does the work
        if self.has_crashed:
            return
        if not self.is_up or _subscription(old) != _subscription(spec):
            self.connect()
        else:
            with suppress(AmqpError):
                self._update_subscriptions()

    def _update_subscriptions(self) -> None:
        channel, to = self.channel.channel, self.spec.subscribe
        run_at_once(self.client.bind_own_queue())
        for each in channel.vhost.router.bindings_to(self.own_queue, to_exchange=False) if to else ():
            if to and not (each.key in to.keys and (each.source, each.arguments) == (to.exchange, to.arguments)):
                channel.vhost.unbind(each, channel.connection)
        consumed = {each.queue.name for each in channel.consumers.values()}  # a deleted queue cancels its consumers
        for queue in (name for name in self.spec.queue if name not in consumed):
            run_at_once(self.client.consume(queue))

    def drop_orphans(self) -> None:
        """Nack the messages of deleted queues. They would stay unacked, and seem to belong to a new queue."""
        for entry in self.held:
            if entry.consumer.queue.deleted:
                self.channel.basic_nack(entry.delivery_tag, requeue=True)

    def answer(self, delivery: Delivery, how: str) -> None:
        handler, give_up = self.client.handlers[delivery.queue], self.spec.give_up
        with suppress(AmqpError, WrongState):  # the broker may refuse what the consumer publishes
            if how == "ack":
                handler.publish_results(delivery)
            elif how != "park":
                handler.answer_failure(delivery, "requeue" if how == "nack" else how)
                return
            elif give_up and give_up.parks:
                handler.forward(delivery, give_up)
            else:
                raise InputError(f"{self.name} has nowhere to park a message.")
            self.client.ack(delivery)
            self.client.send_acks()


def _subscription(spec: ConsumerSpec) -> tuple[object, ...]:
    return spec.queue, spec.prefetch, spec.auto_ack, spec.exclusive, spec.arguments
