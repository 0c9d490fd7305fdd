"""The forms in the side panel. Each key of the scenario's schema gets a field, and the common fields come first."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from rabbitsim.model.settings import CONSUMER_ARGUMENTS, EXCHANGE_ARGUMENTS, QUEUE_ARGUMENTS, QUEUE_TYPES, Setting
from rabbitsim.playground.editing.parts import NOUNS, Part, get
from rabbitsim.playground.help import FIELDS
from rabbitsim.render.player.moves import Json
from rabbitsim.scenario import schema
from rabbitsim.scenario.document import Bare, Map
from rabbitsim.scenario.json_schema import json_schema
from rabbitsim.scenario.overrides import parse_value
from rabbitsim.scenario.writing import inline

COMMON = {  # the other fields are under "More settings"
    "": ("duration", "rtt", "broker.version", "broker.nodes"),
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
LIST_FIELDS = {"routing_key", "subscribe.keys", "queue", "needs", "uses"}  # these take names separated by commas


@cache
def fields_of(section: str) -> list[Json]:
    model = root = json_schema()
    if section:
        node = root["properties"][section]
        model = _resolve_ref(node.get("items") or node["additionalProperties"], root)
    fields = {field["key"]: field for field in _fields(model, root, section)}
    for key, field in fields.items():
        field["help"] = f"{FIELDS[section][key]} {field.get('help', '')}".strip()
    common = [fields.pop(key) | {"common": True} for key in COMMON[section]]
    return [*common, *fields.values()]


def _resolve_ref(node: Json, root: Json) -> Json:
    found: Json = root["$defs"][node["$ref"].rpartition("/")[2]] if "$ref" in node else node
    return found


def _fields(model: Json, root: Json, section: str, prefix: str = "") -> Iterator[Json]:
    defaults = getattr(schema, model["title"]).model_fields
    for key, node in model["properties"].items():
        if key in NOT_FIELDS:
            continue
        if "$ref" in node:
            yield from _fields(_resolve_ref(node, root), root, section, f"{key}.")
        elif key == "arguments" and section in ARGUMENTS and not prefix:
            yield from _arguments(ARGUMENTS[section])
        else:
            yield {"key": prefix + key} | _control(node, defaults[key].default)


def _control(node: Json, default: Any) -> Json:
    if node.get("type") == "boolean":
        return {"checked": default}
    options = [node, *node.get("anyOf", [])]
    first_option = node.get("anyOf", options)[0]
    if "enum" in first_option:
        return {"choices": first_option["enum"], "hint": default if isinstance(default, str) else ""}
    examples = [example for option in options for example in option.get("examples", [])]
    if examples or node.get("type") == "object":
        return {"hint": f"like {examples[0] if examples else '{name: value}'}"}
    return {"hint": str(default) if isinstance(default, int) else ""}


def _arguments(settings: Mapping[str, Setting]) -> Iterator[Json]:
    for name, setting in settings.items():
        if setting.modelled and name not in NOT_FIELDS:
            control = {"checked": False} if setting.type is bool else {"choices": setting.choices or None}
            kind, *others = setting.modelled
            note = f"Only with a {kind} queue." if kind in QUEUE_TYPES and not others else ""
            yield {"key": f"arguments.{name}", "help": note, **control}


def field_texts(data: Map, part: Part) -> dict[str, str]:
    """Return the text for each field of a part. Fields that the scenario does not set are left out."""
    values = {field["key"]: get(data, part.path(field["key"])) for field in fields_of(part.section)}
    return {key: _field_text(key, value) for key, value in values.items() if value is not None}


def _field_text(key: str, value: Any) -> str:
    names = value if isinstance(value, list) and key in LIST_FIELDS else [value]
    text = ", ".join(names) if all(isinstance(name, str) for name in names) else ""
    parses_back = text and not text.startswith(("[", "{", '"', "'")) and parse_field(key, text) in (value, *names[:1])
    return text if parses_back and (len(names) > 1 or "," not in text or key not in LIST_FIELDS) else inline(value)


def parse_field(key: str, text: str) -> Any:
    """Return the value that the user typed in a field, or None if the field is empty."""
    value = parse_value(text) if text.strip() else None
    if isinstance(value, Bare) and key in LIST_FIELDS and ("," in value or key == "subscribe.keys"):
        return [Bare(name.strip()) for name in value.split(",") if name.strip()]
    return value
