"""Writes a topology as definitions that RabbitMQ can import."""

from typing import Any

from rabbitsim.model.topology import Binding, Exchange, Policy, Queue, Topology


def binding_fields(binding: Binding) -> dict[str, Any]:
    """Return a binding as RabbitMQ writes it, without its virtual host."""
    return {
        "source": binding.source,
        "destination": binding.destination,
        "destination_type": "exchange" if binding.to_exchange else "queue",
        "routing_key": binding.key,
        "arguments": dict(binding.arguments),
    }


def export_definitions(topology: Topology) -> dict[str, Any]:
    """Return the definitions. Exclusive queues, server-named queues and built-in exchanges (amq.*) are left out."""
    vhost = topology.vhost
    queues = [queue for queue in topology.queues if not (queue.exclusive or queue.name.startswith("amq."))]
    kept = {queue.name for queue in queues}

    def policy_fields(policy: Policy) -> dict[str, Any]:
        matching = {"pattern": policy.pattern, "apply-to": policy.apply_to, "priority": policy.priority}
        return {**matching, "definition": dict(policy.definition)}

    def common_fields(value: Exchange | Queue) -> dict[str, Any]:
        flags = {"durable": value.durable, "auto_delete": value.auto_delete}
        return {"name": value.name, "vhost": vhost, **flags, "arguments": dict(value.arguments)}

    return {
        "vhosts": [{"name": vhost}],
        "exchanges": [
            {**common_fields(exchange), "type": exchange.type, "internal": exchange.internal}
            for exchange in topology.exchanges
            if exchange.name and not exchange.name.startswith("amq.")
        ],
        "queues": [common_fields(queue) for queue in queues],
        "bindings": [
            {"source": binding.source, "vhost": vhost} | binding_fields(binding)
            for binding in topology.bindings
            if binding.to_exchange or binding.destination in kept
        ],
        "policies": [{"name": p.name, "vhost": vhost, **policy_fields(p)} for p in topology.policies if not p.operator],
        "parameters": [
            {"component": "operator_policy", "name": p.name, "vhost": vhost, "value": policy_fields(p)}
            for p in topology.policies
            if p.operator
        ],
    }
