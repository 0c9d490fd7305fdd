"""The side panel: a field for each key of the scenario's schema, with the common ones first and explained."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from rabbitsim.model.settings import CONSUMER_ARGUMENTS, EXCHANGE_ARGUMENTS, QUEUE_ARGUMENTS, Setting
from rabbitsim.playground.editing.parts import NOUNS, Part, get
from rabbitsim.playground.editing.writing import inline
from rabbitsim.render.player.moves import Json
from rabbitsim.scenario import schema
from rabbitsim.scenario.document import Bare, Map
from rabbitsim.scenario.json_schema import json_schema
from rabbitsim.scenario.overrides import parse_value

ABOUT = {
    "": "These hold for the whole scenario.",
    "publishers": "A publisher is a program that sends messages. Each one carries a routing key.",
    "exchanges": "An exchange stores nothing. It copies a message to each queue whose binding matches.",
    "bindings": "A binding tells an exchange which messages a queue wants.",
    "queues": "A queue holds messages until a consumer acks (acknowledges) them.",
    "consumers": "A consumer is a program that takes messages from a queue, works on them and acks them.",
    "policies": "A policy gives settings to every queue or exchange whose name matches.",
    "resources": "A resource is a pool that consumers share, such as a database's connections.",
    "events": "An event is something that goes wrong during a run with traffic.",
}
BUILT_IN = {  # about a box that the scenario does not declare
    "exchanges:": "Every broker has the default exchange. It gives a message to the queue that its routing key names.",
    "": "The scenario does not declare this. An exchange named amq.… comes with the broker; any other is missing.",
}
KEY_HELP = "Direct: the very key. Topic: * is one word, # is any number."
COMMON: dict[str, dict[str, str]] = {
    "": {
        "duration": "How long a run with traffic lasts.",
        "rtt": "The round trip between a client and the broker.",
        "broker.version": "Of RabbitMQ.",
    },
    "publishers": {
        "routing_key": "Words with dots between. Several keys, with commas, take turns.",
        "rate": "How many messages it sends with traffic.",
        "persistent": "Its messages survive a restart, in a durable queue.",
    },
    "exchanges": {"type": "Direct matches the whole key, topic a pattern, and fanout copies to all."},
    "bindings": {"key": KEY_HELP},
    "queues": {
        "arguments.x-message-ttl": "Milliseconds after which a waiting message expires.",
        "arguments.x-max-length": "Past this many messages, the oldest is dropped.",
        "type": "Quorum is replicated. A stream keeps what has been read.",
        "durable": "It survives a restart.",
    },
    "consumers": {
        "subscribe.keys": f"{KEY_HELP} Commas separate keys.",
        "prefetch": "How many unacked messages it may hold. 0 is no limit.",
        "work": "How long one message takes.",
        "replicas": "How many copies of it run.",
        "auto_ack": "The broker forgets a message as soon as it has sent it.",
        "fail": "The share of attempts that fail, with traffic.",
        "on_failure": "Requeue tries again at once. Reject dead-letters or drops it.",
    },
    "policies": {"pattern": "A regular expression.", "definition": "Like {max-length: 100}."},
    "resources": {"size": ""},
    "events": {"at": ""},
}
ARGUMENTS = {"queues": QUEUE_ARGUMENTS, "exchanges": EXCHANGE_ARGUMENTS, "consumers": CONSUMER_ARGUMENTS}
NOT_FIELDS = {"definitions", "costs", "x-queue-type", *NOUNS}  # `type` stands for x-queue-type
LISTED = {"routing_key", "subscribe.keys", "queue", "needs"}  # they take several names, with commas between


@cache
def fields_of(section: str) -> list[Json]:
    described = json_schema()
    if section:
        own = described["properties"][section]
        described = _followed(own.get("items") or own["additionalProperties"], described) | {
            "$defs": described["$defs"]
        }
    fields = {field["key"]: field for field in _fields(described, described, section)}
    common = [fields.pop(key) | {"help": help, "common": True} for key, help in COMMON[section].items()]
    return [*common, *fields.values()]


def _followed(described: Json, whole: Json) -> Json:
    found: Json = whole["$defs"][described["$ref"].rpartition("/")[2]] if "$ref" in described else described
    return found


def _fields(model: Json, whole: Json, section: str, prefix: str = "") -> Iterator[Json]:
    defaults = getattr(schema, model["title"]).model_fields
    for key, described in model["properties"].items():
        if key in NOT_FIELDS:
            continue
        if "$ref" in described:
            yield from _fields(_followed(described, whole), whole, section, f"{key}.")
        elif key == "arguments" and section in ARGUMENTS and not prefix:
            yield from _arguments(ARGUMENTS[section])
        else:
            yield {"key": prefix + key} | _control(described, defaults[key].default)


def _control(described: Json, default: Any) -> Json:
    if described.get("type") == "boolean":
        return {"checked": default}
    options = [described, *described.get("anyOf", [])]
    if "enum" in options[min(1, len(options) - 1)]:
        return {
            "choices": options[min(1, len(options) - 1)]["enum"],
            "hint": default if isinstance(default, str) else "",
        }
    examples = [example for option in options for example in option.get("examples", [])]
    if examples or described.get("type") == "object":
        return {"hint": f"like {examples[0] if examples else '{name: value}'}"}
    return {"hint": str(default) if isinstance(default, int) else ""}


def _arguments(settings: Mapping[str, Setting]) -> Iterator[Json]:
    for name, setting in settings.items():
        if setting.modelled and name not in NOT_FIELDS:
            control = {"checked": False} if setting.type is bool else {"choices": setting.choices or None}
            yield {"key": f"arguments.{name}", **control}


def values_of(data: Map, part: Part) -> dict[str, str]:
    """What each of its fields shows, where the scenario says anything."""
    held = {field["key"]: get(data, part.path(*field["key"].split(".", 1))) for field in fields_of(part.section)}
    return {key: _shown(key, value) for key, value in held.items() if value is not None}


def _shown(key: str, value: Any) -> str:
    names = value if isinstance(value, list) and key in LISTED else [value]
    text = ", ".join(names) if all(isinstance(name, str) for name in names) else ""
    is_as_typed = text and not text.startswith(("[", "{", '"', "'")) and value_of(key, text) in (value, *names[:1])
    return text if is_as_typed and (len(names) > 1 or "," not in text or key not in LISTED) else inline(value)


def value_of(key: str, typed: str) -> Any:
    """None for an empty field."""
    value = parse_value(typed) if typed.strip() else None
    if isinstance(value, Bare) and key in LISTED and ("," in value or key == "subscribe.keys"):
        return [Bare(name.strip()) for name in value.split(",") if name.strip()]
    return value
