"""An RPC client: a publisher that says where it wants the answer, and waits for it."""

from dataclasses import replace
from functools import partial

import simpy

from rabbitsim.broker.message import Entry, Message
from rabbitsim.model.life import Kind, Place
from rabbitsim.model.topology import DIRECT_REPLY_TO
from rabbitsim.model.trace import Flag
from rabbitsim.simulation.clients.client import OPENING, Steps
from rabbitsim.simulation.clients.publisher import Publisher


class RpcClient(Publisher):
    _reply_to = ""
    _awaited: tuple[str, simpy.Event] | None = None  # the correlation id of the call, and its reply

    def prepare_channel(self, already_open: bool = False) -> Steps:
        yield from super().prepare_channel(already_open)
        if self.spec.rpc != "queue-per-call":
            yield from self._listen(already_open)

    def _listen(self, already_done: bool = False) -> Steps:
        channel = self.link.channel
        self._reply_to = DIRECT_REPLY_TO
        if self.spec.rpc != "direct-reply-to":
            self._reply_to = yield from self.ask(
                lambda: channel.queue_declare(exclusive=True, auto_delete=True).queue,
                self.costs.queue * OPENING,
                already_done,
            )
            self.world.node.reply_queues.add(self._reply_to)
        yield from self.ask(partial(channel.basic_consume, self._reply_to, auto_ack=True), already_done=already_done)

    def before(self) -> Steps:
        yield from super().before()
        if self.spec.rpc == "queue-per-call":
            yield from self._listen()

    def send(self, message: Message, copy: int) -> None:
        self._awaited = str(self.trace.numbers[copy]), self.clock.event()
        properties = replace(message.properties, reply_to=self._reply_to, correlation_id=self._awaited[0])
        super().send(replace(message, properties=properties), copy)

    def after(self, copy: int) -> Steps:
        assert self._awaited
        _, reply = self._awaited
        yield reply | self.clock.timeout(self.spec.timeout) if self.spec.timeout else reply
        if not reply.triggered:
            self.trace.note(Kind.TIMED_OUT, copy, client=self.name)
        self._awaited = None
        if self.spec.rpc == "queue-per-call":
            delete = partial(self.link.channel.queue_delete, self._reply_to)
            yield from self.ask(delete, self.costs.queue * (1 - OPENING))
        yield from super().after(copy)

    def deliver(self, entry: Entry) -> None:
        """The correlation id routes nothing. It tells the answer to this call from a late one to an earlier call."""
        self.world.cpu.charge(self.world.delivery_cost)
        if self._awaited and entry.message.properties.correlation_id == self._awaited[0]:
            self.note(Kind.ANSWERED, entry)
            self._awaited[1].succeed()
            self._awaited = None
        else:
            self.note(Kind.DISCARDED, entry, Flag.LATE, Place.IN_FLIGHT)

    def has_plans(self) -> bool:
        return bool(self.spec.timeout) if self._awaited else super().has_plans()

    def stranded(self) -> str | None:
        waiting = "it waits for a reply that never comes. Give it a `timeout`"
        return super().stranded() or (waiting if self._awaited and self.has_more() else None)

    def forget(self, is_gone: bool) -> None:
        super().forget(is_gone)
        self._awaited = None
