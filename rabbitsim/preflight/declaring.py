"""Declare a whole topology at once, as importing a definitions file does."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

from rabbitsim.broker.errors import AmqpError
from rabbitsim.broker.node import Node
from rabbitsim.model.topology import EXCHANGE_TYPES, Binding, Exchange, Policy, Queue, Topology

T = TypeVar("T", Policy, Exchange, Queue, Binding)


class Refusal(NamedTuple):
    value: Policy | Exchange | Queue | Binding
    error: AmqpError


def declare(node: Node, topology: Topology) -> list[Refusal]:
    """RabbitMQ stops at the first refusal. This goes on, so that the rest can still be drawn and used."""
    vhost = node.vhost
    refusals: list[Refusal] = []

    def each(values: Iterable[T], action: Callable[[T], object]) -> None:
        for value in values:
            try:
                action(value)
            except AmqpError as error:
                refusals.append(Refusal(value, error))

    def exchange(value: Exchange) -> None:
        if value.type not in EXCHANGE_TYPES and value.type.startswith("x-"):
            vhost.put_exchange(value)  # as if its plugin were enabled
        else:
            vhost.declare_exchange(value)

    each(topology.policies, vhost.set_policy)
    each(topology.exchanges, exchange)
    each(topology.queues, vhost.declare_queue)
    each(topology.bindings, vhost.bind)
    return refusals
