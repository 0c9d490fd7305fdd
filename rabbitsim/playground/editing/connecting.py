"""What it means to drag from one box to another."""

from collections.abc import Callable
from typing import NamedTuple

from rabbitsim.errors import InputError
from rabbitsim.playground.editing.mentions import mentions, names_at
from rabbitsim.playground.editing.parts import DEFAULT_EXCHANGE, Part, get, put, remove
from rabbitsim.scenario.document import Bare, Map
from rabbitsim.scenario.location import KeyPath

FIRST_KEY = "hello"


class Way(NamedTuple):
    verb: str  # with {source} and {target}
    make: Callable[[Map, Part, Part], None]


def connect(data: Map, source: Part, target: Part) -> list[Part]:
    """Returns the ends of the new arrow."""
    if (source.section, target.section) == ("consumers", "queues") and not is_connected(data, source):
        source, target = target, source  # "this consumer reads that queue" is dragged both ways
    if source == DEFAULT_EXCHANGE or (target == DEFAULT_EXCHANGE and source.section != "publishers"):
        raise InputError("The default exchange has no bindings to add: it reaches every queue by its name.")
    if target == DEFAULT_EXCHANGE:
        raise InputError("The default exchange routes by a queue's name, so drag to that queue.")
    if not (way := WAYS.get((source.section, target.section))):
        raise InputError(WHY_NOT.get((source.section, target.section), NOTHING_GOES_IN))
    for end in (source, target):
        if get(data, end.path()) is None and not end.name.startswith("amq."):
            raise InputError(f"'{end.name}' is named in the scenario, but not declared. Add it first.")
    way.make(data, source, target)
    return [source, target]


def is_connected(data: Map, client: Part) -> bool:
    keys = {"publishers": ("exchange", "routing_key", "routing_key_template"), "consumers": ("queue", "subscribe")}
    held = get(data, client.path())
    return not isinstance(held, dict) or any(get(data, client.path(key)) is not None for key in keys[client.section])


def _address(data: Map, exchange: KeyPath, key: KeyPath, target: Part) -> None:
    """A queue is reached through the default exchange, with its name as the key."""
    if target.section == "queues":
        remove(data, exchange)
        put(data, key, Bare(target.name))
        return
    if not get(data, exchange) and any(get(data, ["queues", name]) is not None for name in names_at(data, key)):
        remove(data, key)
    put(data, exchange, Bare(target.name))


def _publish(data: Map, publisher: Part, target: Part) -> None:
    key, template = publisher.path("routing_key"), publisher.path("routing_key_template")
    _address(data, publisher.path("exchange"), key, target)
    if target.section == "queues":
        remove(data, template)
    elif get(data, key) is None and get(data, template) is None and _type(data, target) not in ("fanout", "headers"):
        put(data, key, _usual_key(data, target))


def _bind(data: Map, exchange: Part, target: Part) -> None:
    """A second drag adds a second binding."""
    binding = Map()
    binding.update(exchange=Bare(exchange.name))
    binding["queue" if target.section == "queues" else "to_exchange"] = Bare(target.name)
    if (key := _binding_key(data, exchange)) is not None:
        binding["key"] = key
    held = get(data, ["bindings"])
    put(data, ["bindings"], [*(held if isinstance(held, list) else []), binding])


def _subscribe(data: Map, exchange: Part, consumer: Part) -> None:
    remove(data, consumer.path("queue"))
    put(data, consumer.path("subscribe", "exchange"), Bare(exchange.name))
    if (key := _binding_key(data, exchange)) is not None and not get(data, consumer.path("subscribe", "keys")):
        put(data, consumer.path("subscribe", "keys"), [key])


def _consume(data: Map, queue: Part, consumer: Part) -> None:
    remove(data, consumer.path("subscribe"))
    names = list(dict.fromkeys([*names_at(data, consumer.path("queue")), Bare(queue.name)]))
    put(data, consumer.path("queue"), names if len(names) > 1 else names[0])


def _dead_letter(data: Map, queue: Part, target: Part) -> None:
    exchange, key = (queue.path("arguments", f"x-dead-letter-{each}") for each in ("exchange", "routing-key"))
    if target.section == "queues":
        put(data, exchange, "")  # unlike a publisher's, the default exchange must be named
        put(data, key, Bare(target.name))
    else:
        _address(data, exchange, key, target)


def _forward(data: Map, consumer: Part, target: Part) -> None:
    _address(data, consumer.path("forward", "exchange"), consumer.path("forward", "routing_key"), target)


def _type(data: Map, exchange: Part) -> str:
    built_in = {"amq.fanout": "fanout", "amq.topic": "topic", "amq.headers": "headers", "amq.match": "headers"}
    return str(get(data, exchange.path("type")) or built_in.get(exchange.name, "direct")).lower()


def _binding_key(data: Map, exchange: Part) -> str | None:
    """One with which messages flow at once. A hash exchange takes its key as a weight."""
    keys = {"direct": _usual_key(data, exchange), "topic": "#", "x-consistent-hash": "1"}
    return keys.get(_type(data, exchange))


def _usual_key(data: Map, exchange: Part) -> str:
    """The first that is already published to it or bound to it, and is no pattern."""
    for mention in mentions(data):
        if mention.named == exchange and mention.fields:
            for key in names_at(data, mention.owner.path(*mention.fields[0].split("."))):
                if not {"*", "#"} & set(key):
                    return key
    return Bare(FIRST_KEY)


WAYS = {
    ("publishers", "exchanges"): Way("{source} publishes to {target}", _publish),
    ("publishers", "queues"): Way("{source} publishes to {target}, through the default exchange", _publish),
    ("exchanges", "queues"): Way("Bind {target} to {source}", _bind),
    ("exchanges", "exchanges"): Way("Bind {target} to {source}", _bind),
    ("exchanges", "consumers"): Way("{target} gets a queue of its own, bound to {source}", _subscribe),
    ("queues", "consumers"): Way("{target} reads {source}", _consume),
    ("queues", "exchanges"): Way("What {source} rejects or lets expire goes to {target}", _dead_letter),
    ("queues", "queues"): Way("What {source} rejects or lets expire goes to {target}", _dead_letter),
    ("consumers", "exchanges"): Way("{source} passes on to {target} what it has done", _forward),
    ("consumers", "queues"): Way("{source} passes on to {target} what it has done", _forward),
}
NOTHING_GOES_IN = "Messages start at a publisher, so no arrow leads to one. Drag from the publisher."
WHY_NOT = {
    ("publishers", "consumers"): "A publisher never reaches a consumer directly. Put a queue between them.",
    ("consumers", "consumers"): "A consumer never reaches another directly. Put a queue between them.",
}
