"""Every place at which one part of a scenario names another. Renaming, deleting and the arrows all go by these."""

from collections.abc import Iterator
from typing import NamedTuple

from rabbitsim.playground.editing.parts import Part, get, parts_of
from rabbitsim.scenario.document import Map
from rabbitsim.scenario.location import KeyPath

CLIENT_EVENTS = ("crash", "stop", "start", "redeploy", "slow")


class Mention(NamedTuple):
    owner: Part
    named: Part
    at: KeyPath  # the name stands here: alone, in a list, or as a key
    goes: tuple[KeyPath, ...]  # what makes no sense without any name there
    arrow: tuple[Part, Part] | None = None  # the one that it draws
    fields: tuple[str, ...] = ()  # the owner's settings that belong to that arrow


def mentions(data: Map) -> list[Mention]:
    finders = {
        "publishers": _of_publisher,
        "exchanges": _of_exchange,
        "bindings": _of_binding,
        "queues": _of_queue,
        "consumers": _of_consumer,
        "policies": _of_policy,
        "events": _of_event,
    }
    return [mention for part in parts_of(data, *finders) for mention in finders[part.section](data, part)]


def names_at(data: Map, path: KeyPath) -> list[str]:
    held = get(data, path)
    return [name for name in (held if isinstance(held, list | dict) else [held]) if isinstance(name, str)]


def _naming(data: Map, owner: Part, section: str, at: KeyPath, *goes: KeyPath) -> Iterator[Mention]:
    return (Mention(owner, Part(section, name), at, goes or (at,)) for name in names_at(data, at))


def _leading_to(found: Iterator[Mention], *fields: str) -> Iterator[Mention]:
    return (each._replace(arrow=(each.owner, each.named), fields=fields) for each in found)


def _coming_from(found: Iterator[Mention], *fields: str) -> Iterator[Mention]:
    return (each._replace(arrow=(each.named, each.owner), fields=fields) for each in found)


def _address(data: Map, owner: Part, exchange: KeyPath, key: KeyPath) -> Iterator[Mention]:
    """An exchange and a routing key. With the default exchange, the key is the name of a queue."""
    if get(data, exchange):
        return _naming(data, owner, "exchanges", exchange, exchange, key)
    return _naming(data, owner, "queues", key, exchange, key)


def _of_publisher(data: Map, part: Part) -> Iterator[Mention]:
    found = _address(data, part, part.path("exchange"), part.path("routing_key"))
    return _leading_to(found, "routing_key", "headers")


def _of_exchange(data: Map, part: Part) -> Iterator[Mention]:
    found = _naming(data, part, "exchanges", part.path("arguments", "alternate-exchange"))
    return _leading_to(found, "arguments.alternate-exchange")


def _of_binding(data: Map, part: Part) -> Iterator[Mention]:
    ends = [
        mention
        for key, section in (("exchange", "exchanges"), ("queue", "queues"), ("to_exchange", "exchanges"))
        for mention in _naming(data, part, section, part.path(key), part.path())
    ]
    if len(ends) == 2:
        ends[0] = ends[0]._replace(arrow=(ends[0].named, ends[1].named), fields=("key", "arguments"))
    return iter(ends)


def _of_queue(data: Map, part: Part) -> Iterator[Mention]:
    exchange, key = "x-dead-letter-exchange", "x-dead-letter-routing-key"
    found = _address(data, part, part.path("arguments", exchange), part.path("arguments", key))
    return _leading_to(found, f"arguments.{key}")


def _of_policy(data: Map, part: Part) -> Iterator[Mention]:
    yield from _naming(data, part, "exchanges", part.path("definition", "alternate-exchange"))
    exchange, key = (part.path("definition", f"dead-letter-{each}") for each in ("exchange", "routing-key"))
    yield from _address(data, part, exchange, key)


def _of_consumer(data: Map, part: Part) -> Iterator[Mention]:
    yield from _coming_from(_naming(data, part, "queues", part.path("queue")), "prefetch", "auto_ack")
    subscribed = _naming(data, part, "exchanges", part.path("subscribe", "exchange"), part.path("subscribe"))
    yield from _coming_from(subscribed, "subscribe.keys", "subscribe.arguments")
    for key, *others in (("forward",), ("give_up", "give_up.attempts", "give_up.max_age")):
        found = _address(data, part, part.path(key, "exchange"), part.path(key, "routing_key"))
        yield from _leading_to(found, f"{key}.routing_key", *others)
    yield from _leading_to(_naming(data, part, "queues", part.path("on_failure", "republish")), "on_failure")
    yield from _naming(data, part, "resources", part.path("uses"))
    yield from _naming(data, part, "publishers", part.path("work", "by_publisher"))


def _of_event(data: Map, part: Part) -> Iterator[Mention]:
    """A replica, such as worker-2, counts as its client."""
    others = set(parts_of(data, "publishers", "consumers", "resources"))
    for key in CLIENT_EVENTS:
        for name in names_at(data, part.path(key)):
            group, _, number = name.rpartition("-")
            named = [each for each in others if each.name == name]
            for each in named or [each for each in others if each.name == group and number.isdigit()]:
                yield Mention(part, each, part.path(key), (part.path(),))
