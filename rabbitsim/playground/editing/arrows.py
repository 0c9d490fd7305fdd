"""Changes the scenario when the user drags an arrow from one box to another."""

from collections.abc import Callable
from typing import NamedTuple

from rabbitsim.errors import InputError
from rabbitsim.playground.editing.dead_letter_keys import route_dead_letters
from rabbitsim.playground.editing.parts import DEFAULT_EXCHANGE, Part, append, exchange_type, get, put, remove
from rabbitsim.playground.editing.references import DEAD_LETTER_EXCHANGE, DEAD_LETTER_KEY, names_at, references
from rabbitsim.scenario.document import Bare, Map
from rabbitsim.scenario.location import KeyPath

DEFAULT_KEY = "hello"


class ArrowKind(NamedTuple):
    description: str  # a template with {source} and {target}
    apply: Callable[[Map, Part, Part], None]


def connect(data: Map, source: Part, target: Part) -> list[Part]:
    """Connect two parts, and return the two ends of the new arrow."""
    if (source.section, target.section) == ("consumers", "queues") and not is_connected(data, source):
        source, target = target, source  # users also drag from a new consumer to the queue that it should read
    if source == DEFAULT_EXCHANGE or (target == DEFAULT_EXCHANGE and source.section != "publishers"):
        raise InputError("The default exchange has no bindings to add: it reaches every queue by its name.")
    if target == DEFAULT_EXCHANGE:
        raise InputError("The default exchange routes by a queue's name, so drag to that queue.")
    if not (kind := ARROW_KINDS.get((source.section, target.section))):
        raise InputError(REFUSALS.get((source.section, target.section), NO_ARROW_TO_PUBLISHER))
    for end in (source, target):
        if get(data, end.path()) is None and not end.name.startswith("amq."):
            raise InputError(f"'{end.name}' is named in the scenario, but not declared. Add it first.")
    kind.apply(data, source, target)
    route_dead_letters(data, [source, target])
    return [source, target]


def is_connected(data: Map, client: Part) -> bool:
    keys = {"publishers": ("exchange", "routing_key", "routing_key_template"), "consumers": ("queue", "subscribe")}
    is_mapping = isinstance(get(data, client.path()), dict)
    return not is_mapping or any(get(data, client.path(key)) is not None for key in keys[client.section])


def _set_destination(data: Map, exchange: KeyPath, key: KeyPath, target: Part) -> None:
    """Set an exchange and a key that lead to `target`. For a queue, use the default exchange and the queue's name."""
    if target.section == "queues":
        remove(data, exchange)
        put(data, key, Bare(target.name))
        return
    if not get(data, exchange) and any(get(data, ["queues", name]) is not None for name in names_at(data, key)):
        remove(data, key)
    put(data, exchange, Bare(target.name))


def _publish(data: Map, publisher: Part, target: Part) -> None:
    key, template = publisher.path("routing_key"), publisher.path("routing_key_template")
    _set_destination(data, publisher.path("exchange"), key, target)
    has_key = get(data, key) is not None or get(data, template) is not None
    if target.section == "queues":
        remove(data, template)
    elif not has_key and exchange_type(data, target) not in ("fanout", "headers"):
        put(data, key, _key_in_use(data, target))


def _bind(data: Map, exchange: Part, target: Part) -> None:
    """Add a binding, even if the two parts already have a binding between them."""
    binding: dict[str, str] = {"exchange": Bare(exchange.name)}
    binding["queue" if target.section == "queues" else "to_exchange"] = Bare(target.name)
    if (key := _binding_key(data, exchange)) is not None:
        binding["key"] = key
    append(data, "bindings", binding)


def _subscribe(data: Map, exchange: Part, consumer: Part) -> None:
    remove(data, consumer.path("queue"))
    put(data, consumer.path("subscribe.exchange"), Bare(exchange.name))
    if (key := _binding_key(data, exchange)) is not None and not get(data, consumer.path("subscribe.keys")):
        put(data, consumer.path("subscribe.keys"), [key])


def _consume(data: Map, queue: Part, consumer: Part) -> None:
    remove(data, consumer.path("subscribe"))
    names = list(dict.fromkeys([*names_at(data, consumer.path("queue")), Bare(queue.name)]))
    put(data, consumer.path("queue"), names if len(names) > 1 else names[0])


def _dead_letter(data: Map, queue: Part, target: Part) -> None:
    exchange, key = queue.path(DEAD_LETTER_EXCHANGE), queue.path(DEAD_LETTER_KEY)
    if target.section == "queues":
        put(data, exchange, "")  # for dead letters, the default exchange must be written out
        put(data, key, Bare(target.name))
    else:
        _set_destination(data, exchange, key, target)


def _forward(data: Map, consumer: Part, target: Part) -> None:
    _set_destination(data, consumer.path("forward.exchange"), consumer.path("forward.routing_key"), target)


def _binding_key(data: Map, exchange: Part) -> str | None:
    """Return a binding key that lets messages flow at once. A consistent-hash exchange reads the key as a weight."""
    keys = {"direct": _key_in_use(data, exchange), "topic": "#", "x-consistent-hash": "1"}
    return keys.get(exchange_type(data, exchange))


def _key_in_use(data: Map, exchange: Part) -> str:
    """Return the first key without wildcards that a sender or a binding already uses here, or else DEFAULT_KEY."""
    for reference in references(data):
        if reference.target == exchange and reference.fields:
            for key in reference.routing_keys(data):
                if not {"*", "#"} & set(key):
                    return key
    return Bare(DEFAULT_KEY)


ARROW_KINDS = {
    ("publishers", "exchanges"): ArrowKind("{source} publishes to {target}", _publish),
    ("publishers", "queues"): ArrowKind("{source} publishes to {target}, through the default exchange", _publish),
    ("exchanges", "queues"): ArrowKind("Bind {target} to {source}", _bind),
    ("exchanges", "exchanges"): ArrowKind("Bind {target} to {source}", _bind),
    ("exchanges", "consumers"): ArrowKind("{target} gets a queue of its own, bound to {source}", _subscribe),
    ("queues", "consumers"): ArrowKind("{target} reads {source}", _consume),
    ("queues", "exchanges"): ArrowKind("Messages that are rejected or expire in {source} go to {target}", _dead_letter),
    ("queues", "queues"): ArrowKind("Messages that are rejected or expire in {source} go to {target}", _dead_letter),
    ("consumers", "exchanges"): ArrowKind("{source} forwards completed messages to {target}", _forward),
    ("consumers", "queues"): ArrowKind("{source} forwards completed messages to {target}", _forward),
}
NO_ARROW_TO_PUBLISHER = "Messages start at a publisher, so no arrow can point to a publisher. Drag from the publisher."
REFUSALS = {
    ("publishers", "consumers"): "A publisher never reaches a consumer directly. Put a queue between them.",
    ("consumers", "consumers"): "A consumer never reaches another consumer directly. Put a queue between them.",
}
