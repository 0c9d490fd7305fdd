"""Routes that follow from a topology alone."""

from collections import defaultdict
from collections.abc import Iterable

from rabbitsim.broker.errors import NotModelled
from rabbitsim.broker.node import Node
from rabbitsim.model.message import Message
from rabbitsim.model.topology import Publication, Route
from rabbitsim.scenario.schema import ID

BY_KEY_ALONE = ("direct", "fanout", "topic")


def dead_letter_routes(node: Node) -> dict[str, list[Route]]:
    """Return the routes of each queue's dead letters, if the topology alone decides them."""
    router, routes = node.vhost.router, {}
    inherited = _dead_letter_keys(node)
    for name, queue in node.vhost.queues.items():
        if (target := queue.definition.dead_letter_target) is None:
            continue
        bindings = router.bindings_to(name, to_exchange=False)
        exact = [each.key for each in bindings if _is_exact(each.key, router.exchanges[each.source].routes_as)]
        original_keys = {name, *exact, *inherited[name]}
        if target.key is None and not target.exchange:
            original_keys.remove(name)  # through the default exchange, the queue's name as the key would be a cycle
        elif target.key is None and not (bindings and len(exact) == len(bindings)):
            continue  # the original keys are not all known
        found = [decided_route(node, target.exchange, key) for key in sorted(set(map(target.key_for, original_keys)))]
        if found and all(found):
            routes[name] = list(filter(None, found))
    return routes


def publication_routes(node: Node, publications: Iterable[Publication]) -> dict[Publication, Route]:
    """Return each publication's route, if its key alone decides it. An empty key may mean that none was given."""
    with_key = (each for each in publications if each.key and ID not in each.key)
    return {each: route for each in with_key if (route := decided_route(node, each.exchange, each.key))}


def _dead_letter_keys(node: Node) -> dict[str, set[str]]:
    """Return for each queue the routing keys that other queues set on the dead letters that reach it."""
    keys = defaultdict(set)
    for queue in node.vhost.queues.values():
        target = queue.definition.dead_letter_target
        if target and target.key is not None and (route := _route(node, target.exchange, target.key)):
            for name in route.queues:
                keys[name].add(target.key)
    return keys


def _route(node: Node, exchange: str, key: str) -> Route | None:
    try:
        return node.vhost.router.route(Message(exchange, key))
    except (NotModelled, ValueError):
        return None


def decided_route(node: Node, exchange: str, key: str) -> Route | None:
    """Return a message's route, if its key alone decides it."""
    route = _route(node, exchange, key)
    return route if route and all(visit.exchange.routes_as in BY_KEY_ALONE for visit in route.visits) else None


def _is_exact(key: str, exchange_type: str) -> bool:
    return exchange_type == "direct" or (exchange_type == "topic" and not {"*", "#"} & set(key.split(".")))
