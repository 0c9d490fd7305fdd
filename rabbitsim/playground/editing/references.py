"""Finds every place where one part of a scenario names another. Renaming, deleting and the arrows all use these."""

from collections.abc import Iterator
from typing import NamedTuple

from rabbitsim.playground.editing.parts import Part, get, parts_of
from rabbitsim.scenario.document import Map
from rabbitsim.scenario.location import KeyPath

CLIENT_EVENTS = ("crash", "stop", "start", "redeploy", "slow")
DEAD_LETTER_EXCHANGE, DEAD_LETTER_KEY = "arguments.x-dead-letter-exchange", "arguments.x-dead-letter-routing-key"
WHOLE_PART = ""  # in place of a field


class Reference(NamedTuple):
    owner: Part
    target: Part
    path: KeyPath  # where the name is written: as a single value, in a list, or as a key
    dependents: tuple[KeyPath, ...]  # the keys to remove when no name is left at `path`
    arrow: tuple[Part, Part] | None = None  # the ends of the arrow that is drawn for this reference
    fields: tuple[str, ...] = ()  # the owner's settings that belong to that arrow

    def routing_keys(self, data: Map) -> list[str]:
        """Return the routing keys or binding keys of the arrow, which are in its first field."""
        return names_at(data, self.owner.path(self.fields[0]))


def references(data: Map) -> list[Reference]:
    return [reference for part in parts_of(data) for reference in _of_part(data, part)]


def names_at(data: Map, path: KeyPath) -> list[str]:
    node = get(data, path)
    return [name for name in (node if isinstance(node, list | dict) else [node]) if isinstance(name, str)]


def _of_part(data: Map, part: Part) -> Iterator[Reference]:
    def named_in(field: str, section: str, *dependents: str) -> list[Reference]:
        path, paths = part.path(field), tuple(map(part.path, dependents or [field]))
        return [Reference(part, Part(section, name), path, paths) for name in names_at(data, path)]

    def destination(exchange: str, key: str) -> list[Reference]:
        """Return what an exchange and a routing key refer to. With the default exchange, the key names a queue."""
        if get(data, part.path(exchange)):
            return named_in(exchange, "exchanges", exchange, key)
        return named_in(key, "queues", exchange, key)

    match part.section:
        case "publishers":
            yield from _outgoing(destination("exchange", "routing_key"), "routing_key", "headers")
        case "exchanges":
            yield from _outgoing(named_in("arguments.alternate-exchange", "exchanges"), "arguments.alternate-exchange")
        case "bindings":
            sections = {"exchange": "exchanges", "queue": "queues", "to_exchange": "exchanges"}
            ends = [end for field, section in sections.items() for end in named_in(field, section, WHOLE_PART)]
            if len(ends) == 2:
                ends[0] = ends[0]._replace(arrow=(ends[0].target, ends[1].target), fields=("key", "arguments"))
            yield from ends
        case "queues":
            yield from _outgoing(destination(DEAD_LETTER_EXCHANGE, DEAD_LETTER_KEY), DEAD_LETTER_KEY)
        case "consumers":
            yield from _incoming(named_in("queue", "queues"), "prefetch", "auto_ack")
            subscribed = named_in("subscribe.exchange", "exchanges", "subscribe")
            yield from _incoming(subscribed, "subscribe.keys", "subscribe.arguments")
            yield from _outgoing(destination("forward.exchange", "forward.routing_key"), "forward.routing_key")
            parked = destination("give_up.exchange", "give_up.routing_key")
            yield from _outgoing(parked, "give_up.routing_key", "give_up.attempts", "give_up.max_age")
            yield from _outgoing(named_in("on_failure.republish", "queues"), "on_failure")
            yield from named_in("uses", "resources")
            yield from named_in("work.by_publisher", "publishers")
        case "policies":
            yield from named_in("definition.alternate-exchange", "exchanges")
            yield from destination("definition.dead-letter-exchange", "definition.dead-letter-routing-key")
        case "events":
            yield from _of_event(data, part)


def _outgoing(found: list[Reference], *fields: str) -> Iterator[Reference]:
    return (each._replace(arrow=(each.owner, each.target), fields=fields) for each in found)


def _incoming(found: list[Reference], *fields: str) -> Iterator[Reference]:
    return (each._replace(arrow=(each.target, each.owner), fields=fields) for each in found)


def _of_event(data: Map, part: Part) -> Iterator[Reference]:
    """Yield the parts that an event names. A replica, such as worker-2, refers to its client."""
    others = set(parts_of(data, "publishers", "consumers", "resources"))
    for key in CLIENT_EVENTS:
        for name in names_at(data, part.path(key)):
            group, _, number = name.rpartition("-")
            exact = [each for each in others if each.name == name]
            for each in exact or [each for each in others if each.name == group and number.isdigit()]:
                yield Reference(part, each, part.path(key), (part.path(),))
