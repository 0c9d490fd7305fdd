"""Declare as much of a topology as can be saved, and say what RabbitMQ would have refused.

A queue with one bad argument is kept without it: its bindings and other settings are still worth showing.
"""

import re
from collections import defaultdict
from dataclasses import replace

from rabbitsim.broker.errors import AmqpError
from rabbitsim.broker.node import Node
from rabbitsim.model.topology import Binding, Exchange, Queue, Topology
from rabbitsim.preflight.declaring import declare


def declare_mended(node: Node, topology: Topology) -> list[str]:
    """Returns warnings."""
    warnings: list[str] = []
    vhost = node.vhost
    for queue in topology.queues:
        if queue.name.startswith("amq."):  # a scenario's subscribers have these, and no client may declare them
            vhost.put_queue(queue)
    own = tuple(exchange for exchange in topology.exchanges if exchange.name not in vhost.exchanges)
    named = tuple(queue for queue in topology.queues if not queue.name.startswith("amq."))
    for value, error in declare(node, replace(topology, exchanges=own, queues=named, bindings=())):
        if isinstance(value, Queue) and value.name not in vhost.queues:
            warnings.append(_mend_queue(node, value, error))
        elif isinstance(value, Exchange) and value.name not in vhost.exchanges:
            vhost.put_exchange(value)
            warnings.append(f"RabbitMQ would refuse exchange '{value.name}' without a plugin: {error.reason}.")
        else:
            warnings.append(f"Left out, as RabbitMQ would refuse it: {error.reason}.")

    unbound: dict[str, list[Binding]] = defaultdict(list)
    for binding in topology.bindings:
        try:
            vhost.bind(binding)
        except AmqpError as error:
            unbound[error.reason].append(binding)
    for reason, (first, *others) in unbound.items():
        more = f" and {len(others)} more" if others else ""
        which = f"the binding from '{first.source}' to '{first.destination}'{more}"
        warnings.append(f"Left out {which}, which RabbitMQ would refuse: {reason}.")
    about_policies = [text for text in node.trace.warnings if "is not modelled" not in text]
    return warnings + about_policies


def _mend_queue(node: Node, queue: Queue, error: AmqpError) -> str:
    refusal, changes = f"RabbitMQ would refuse a queue: {error.reason}.", []
    while True:
        blamed = re.match(r"invalid arg '(.*?)'", error.reason)
        if blamed and blamed[1] in queue.arguments:
            queue = replace(queue, arguments={k: v for k, v in queue.arguments.items() if k != blamed[1]})
            changes.append(f"without {blamed[1]}")
        elif not queue.durable or queue.auto_delete:
            queue = replace(queue, durable=True, auto_delete=False)
            changes.append("as durable and not auto-delete")
        else:
            return f"{refusal} It is left out."
        try:
            node.vhost.declare_queue(queue)
        except AmqpError as next_error:
            error = next_error
        else:
            return f"{refusal} It is kept, {' and '.join(changes)}."


def dead_ends(node: Node) -> list[str]:
    """RabbitMQ accepts these, and then drops messages without a word."""
    vhost = node.vhost
    senders: dict[tuple[str, str], list[str]] = defaultdict(list)
    for exchange in vhost.exchanges.values():
        if exchange.alternate is not None and exchange.alternate not in vhost.exchanges:
            senders["alternate exchange", exchange.alternate].append(exchange.name)
    for name, queue in vhost.queues.items():
        settings = queue.definition.settings
        target, key = settings.get("dead-letter-exchange"), settings.get("dead-letter-routing-key")
        if target is not None and target not in vhost.exchanges:
            senders["dead-letter exchange", target].append(name)
        elif target == "" and key is not None and key not in vhost.queues:
            senders["dead-letter queue", key].append(name)
    return [
        f"The {role} '{target}' of '{first}'{f' and {len(others)} more' if others else ''} is not defined "
        f"in vhost '{vhost.name}', so what is sent there is lost."
        for (role, target), (first, *others) in senders.items()
    ]
