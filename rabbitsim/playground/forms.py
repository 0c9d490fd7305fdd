"""The side panel: a field for each key of the scenario's schema, with the common ones first."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from rabbitsim.model.settings import CONSUMER_ARGUMENTS, EXCHANGE_ARGUMENTS, QUEUE_ARGUMENTS, QUEUE_TYPES, Setting
from rabbitsim.playground.editing.parts import NOUNS, Part, get
from rabbitsim.playground.editing.writing import inline
from rabbitsim.playground.help import FIELDS
from rabbitsim.render.player.moves import Json
from rabbitsim.scenario import schema
from rabbitsim.scenario.document import Bare, Map
from rabbitsim.scenario.json_schema import json_schema
from rabbitsim.scenario.overrides import parse_value

COMMON = {  # the other fields are under "More settings"
    "": ("duration", "rtt", "broker.version"),
    "publishers": ("routing_key", "rate", "persistent"),
    "exchanges": ("type",),
    "bindings": ("key",),
    "queues": (
        "arguments.x-message-ttl",
        "arguments.x-max-length",
        "type",
        "durable",
        "arguments.x-dead-letter-exchange",
    ),
    "consumers": ("subscribe.keys", "prefetch", "work", "replicas", "auto_ack", "fail", "on_failure"),
    "policies": ("pattern", "definition"),
    "resources": ("size", "rate"),
    "events": ("at",),
}
ARGUMENTS = {"queues": QUEUE_ARGUMENTS, "exchanges": EXCHANGE_ARGUMENTS, "consumers": CONSUMER_ARGUMENTS}
NOT_FIELDS = {"definitions", "costs", "x-queue-type", *NOUNS}  # `type` stands for x-queue-type
LISTED = {"routing_key", "subscribe.keys", "queue", "needs", "uses"}  # they take several names, with commas between


@cache
def fields_of(section: str) -> list[Json]:
    described = json_schema()
    if section:
        own = described["properties"][section]
        described = _followed(own.get("items") or own["additionalProperties"], described) | {
            "$defs": described["$defs"]
        }
    fields = {field["key"]: field for field in _fields(described, described, section)}
    for key, field in fields.items():
        field["help"] = f"{FIELDS[section][key]} {field.get('help', '')}".strip()
    common = [fields.pop(key) | {"common": True} for key in COMMON[section]]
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
            kind, *others = setting.modelled
            only = f"Only with a {kind} queue." if kind in QUEUE_TYPES and not others else ""
            yield {"key": f"arguments.{name}", "help": only, **control}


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
