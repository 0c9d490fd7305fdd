"""Finds every place where one part of a scenario names another. Renaming, deleting and the arrows all use these."""

from collections.abc import Iterator
from typing import NamedTuple

from rabbitsim.playground.editing.parts import Part, get, parts_of
from rabbitsim.scenario.document import Map
from rabbitsim.scenario.location import KeyPath

CLIENT_EVENTS = ("crash", "stop", "start", "redeploy", "slow")


class Reference(NamedTuple):
    owner: Part
    target: Part
    path: KeyPath  # where the name is written: as a single value, in a list, or as a key
    dependents: tuple[KeyPath, ...]  # the keys to remove when no name is left at `path`
    arrow: tuple[Part, Part] | None = None  # the ends of the arrow that is drawn for this reference
    fields: tuple[str, ...] = ()  # the owner's settings that belong to that arrow


def references(data: Map) -> list[Reference]:
    finders = {
        "publishers": _of_publisher,
        "exchanges": _of_exchange,
        "bindings": _of_binding,
        "queues": _of_queue,
        "consumers": _of_consumer,
        "policies": _of_policy,
        "events": _of_event,
    }
    return [reference for part in parts_of(data, *finders) for reference in finders[part.section](data, part)]


def names_at(data: Map, path: KeyPath) -> list[str]:
    node = get(data, path)
    return [name for name in (node if isinstance(node, list | dict) else [node]) if isinstance(name, str)]


def _references_at(data: Map, owner: Part, section: str, path: KeyPath, *dependents: KeyPath) -> Iterator[Reference]:
    return (Reference(owner, Part(section, name), path, dependents or (path,)) for name in names_at(data, path))


def _outgoing(found: Iterator[Reference], *fields: str) -> Iterator[Reference]:
    return (each._replace(arrow=(each.owner, each.target), fields=fields) for each in found)


def _incoming(found: Iterator[Reference], *fields: str) -> Iterator[Reference]:
    return (each._replace(arrow=(each.target, each.owner), fields=fields) for each in found)


def _destination(data: Map, owner: Part, exchange: KeyPath, key: KeyPath) -> Iterator[Reference]:
    """Return what an exchange and a routing key refer to. With the default exchange, the key names a queue."""
    if get(data, exchange):
        return _references_at(data, owner, "exchanges", exchange, exchange, key)
    return _references_at(data, owner, "queues", key, exchange, key)


def _of_publisher(data: Map, part: Part) -> Iterator[Reference]:
    found = _destination(data, part, part.path("exchange"), part.path("routing_key"))
    return _outgoing(found, "routing_key", "headers")


def _of_exchange(data: Map, part: Part) -> Iterator[Reference]:
    found = _references_at(data, part, "exchanges", part.path("arguments", "alternate-exchange"))
    return _outgoing(found, "arguments.alternate-exchange")


def _of_binding(data: Map, part: Part) -> Iterator[Reference]:
    ends = [
        reference
        for key, section in (("exchange", "exchanges"), ("queue", "queues"), ("to_exchange", "exchanges"))
        for reference in _references_at(data, part, section, part.path(key), part.path())
    ]
    if len(ends) == 2:
        ends[0] = ends[0]._replace(arrow=(ends[0].target, ends[1].target), fields=("key", "arguments"))
    return iter(ends)


def _of_queue(data: Map, part: Part) -> Iterator[Reference]:
    exchange, key = "x-dead-letter-exchange", "x-dead-letter-routing-key"
    found = _destination(data, part, part.path("arguments", exchange), part.path("arguments", key))
    return _outgoing(found, f"arguments.{key}")


def _of_policy(data: Map, part: Part) -> Iterator[Reference]:
    yield from _references_at(data, part, "exchanges", part.path("definition", "alternate-exchange"))
    exchange, key = (part.path("definition", f"dead-letter-{each}") for each in ("exchange", "routing-key"))
    yield from _destination(data, part, exchange, key)


def _of_consumer(data: Map, part: Part) -> Iterator[Reference]:
    yield from _incoming(_references_at(data, part, "queues", part.path("queue")), "prefetch", "auto_ack")
    subscribed = _references_at(data, part, "exchanges", part.path("subscribe", "exchange"), part.path("subscribe"))
    yield from _incoming(subscribed, "subscribe.keys", "subscribe.arguments")
    for key, *others in (("forward",), ("give_up", "give_up.attempts", "give_up.max_age")):
        found = _destination(data, part, part.path(key, "exchange"), part.path(key, "routing_key"))
        yield from _outgoing(found, f"{key}.routing_key", *others)
    yield from _outgoing(_references_at(data, part, "queues", part.path("on_failure", "republish")), "on_failure")
    yield from _references_at(data, part, "resources", part.path("uses"))
    yield from _references_at(data, part, "publishers", part.path("work", "by_publisher"))


def _of_event(data: Map, part: Part) -> Iterator[Reference]:
    """Yield the parts that an event names. A replica, such as worker-2, refers to its client."""
    others = set(parts_of(data, "publishers", "consumers", "resources"))
    for key in CLIENT_EVENTS:
        for name in names_at(data, part.path(key)):
            group, _, number = name.rpartition("-")
            exact = [each for each in others if each.name == name]
            for each in exact or [each for each in others if each.name == group and number.isdigit()]:
                yield Reference(part, each, part.path(key), (part.path(),))
