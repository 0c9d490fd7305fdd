"""A transaction holds a channel's publishes and acknowledgements back until it commits.

It is a batch, with less to it than a database's: a queue can refuse its share of a commit while the others keep theirs.
"""

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from rabbitsim.broker.channel import Channel, Outcome, amqp_method
from rabbitsim.broker.errors import precondition_failed
from rabbitsim.broker.message import Entry, Message
from rabbitsim.broker.queues.base import BaseQueue
from rabbitsim.model.topology import Route
from rabbitsim.model.trace import Kind

if TYPE_CHECKING:
    from rabbitsim.broker.connection import Connection


class Uncommitted(NamedTuple):
    message: Message
    number: int
    mandatory: bool
    route: Route  # decided when it is published, not at the commit


class TransactionalChannel(Channel):
    def __init__(self, connection: "Connection", number: int | None = None) -> None:
        super().__init__(connection, number)
        self.transactional = False
        self.uncommitted: list[Uncommitted] = []
        self._unsettled: list[tuple[list[Entry], Outcome]] = []

    @amqp_method
    def confirm_select(self) -> None:
        if self.transactional:
            raise precondition_failed("cannot switch from tx to confirm mode")
        self.confirming = True

    @amqp_method
    def tx_select(self) -> None:
        if self.confirming:
            raise precondition_failed("cannot switch from confirm to tx mode")
        self.transactional = True

    @amqp_method
    def tx_commit(self) -> None:
        self._check_transactional()
        publishes, settlements = self.uncommitted, self._unsettled
        self.uncommitted, self._unsettled = [], []
        complete = True
        for message, number, mandatory, route in publishes:
            remaining = tuple(name for name in route.queues if name in self.vhost.queues)
            if remaining != route.queues:
                route, complete = replace(route, queues=remaining), False
            self.publish(message, number, mandatory, route)
            complete &= self.last_accepted
        for entries, outcome in settlements:
            super()._settle(entries, outcome)
        if not complete:
            raise precondition_failed("partial tx completion")

    @amqp_method
    def tx_rollback(self) -> None:
        """What was acknowledged in the transaction is unacked again. It is not requeued."""
        self._check_transactional()
        self._roll_back()

    def _check_transactional(self) -> None:
        if not self.transactional:
            raise precondition_failed("channel is not transactional")

    def _roll_back(self) -> None:
        for publish in self.uncommitted:
            self.trace.note(Kind.LOST, publish.number, detail="rolled back")
        if self._unsettled:
            restored = {entry.delivery_tag: entry for entries, _ in self._unsettled for entry in entries}
            self.unacked = dict(sorted((self.unacked | restored).items()))
            self._fetched.update(tag for tag, entry in restored.items() if not entry.consumer.tag)
        self.uncommitted, self._unsettled = [], []

    def _sent(self, message: Message, number: int, mandatory: bool) -> Route:
        if not self.transactional:
            return self.publish(message, number, mandatory)
        route = self.vhost.router.route(message)
        self.uncommitted.append(Uncommitted(message, number, mandatory, route))
        return route

    def _settle(self, entries: list[Entry], outcome: Outcome) -> None:
        if not self.transactional or outcome == "recover":
            super()._settle(entries, outcome)
        elif entries:
            self._unsettled.append((entries, outcome))

    def release(self, left: list[BaseQueue], why: str) -> None:
        self._roll_back()
        super().release(left, why)
