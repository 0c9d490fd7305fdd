"""Routes that follow from a topology alone."""

from rabbitsim.broker.errors import NotModelled
from rabbitsim.broker.message import Message
from rabbitsim.broker.node import Node
from rabbitsim.model.topology import Route


def dead_letter_routes(node: Node) -> dict[str, list[Route]]:
    """By queue: where its dead letters go, if the topology alone decides that."""
    router, routes = node.vhost.router, {}
    for name, queue in node.vhost.queues.items():
        settings = queue.definition.settings
        if settings.get("dead-letter-exchange") is None:
            continue
        bindings = router.bindings_to(name, to_exchange=False)
        if (key := settings.get("dead-letter-routing-key")) is not None:
            keys = [key]
        elif bindings and all(_is_exact(binding.key, router.exchanges[binding.source].type) for binding in bindings):
            keys = [name, *(binding.key for binding in bindings)]  # a dead letter keeps the key that it came with
        else:
            continue
        try:
            found = [router.route(Message(settings["dead-letter-exchange"], key)) for key in keys]
        except (NotModelled, ValueError):
            continue
        if not any(visit.exchange.type == "headers" for route in found for visit in route.visits):
            routes[name] = found
    return routes


def _is_exact(key: str, exchange_type: str) -> bool:
    return exchange_type == "direct" or (exchange_type == "topic" and not {"*", "#"} & set(key.split(".")))
