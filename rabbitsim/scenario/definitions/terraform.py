"""Reads what `terraform show -json` prints for a state or a plan, for the provider cyrilgdn/rabbitmq.

Users and permissions are dropped unread, and so is every value that Terraform marks as sensitive, except a URI's place.
"""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from rabbitsim.errors import InputError
from rabbitsim.scenario.coercion import literal
from rabbitsim.scenario.definitions import source as kinds
from rabbitsim.scenario.definitions.shovels import without_credentials
from rabbitsim.scenario.definitions.source import Source, nested, value_at
from rabbitsim.scenario.recognition import Doubtful, NoTopology

# For each type of resource: its kind, and the block that holds most of its attributes.
RESOURCES = {
    "rabbitmq_vhost": (kinds.VHOST, None),
    "rabbitmq_exchange": (kinds.EXCHANGE, "settings"),
    "rabbitmq_queue": (kinds.QUEUE, "settings"),
    "rabbitmq_binding": (kinds.BINDING, None),
    "rabbitmq_policy": (kinds.POLICY, "policy"),
    "rabbitmq_operator_policy": (kinds.OPERATOR_POLICY, "policy"),
    "rabbitmq_shovel": (kinds.SHOVEL, "info"),
    "rabbitmq_federation_upstream": (kinds.UPSTREAM, "definition"),
}
# For each attribute, the key in a definitions file. No other attribute is read.
KEYS = {key: key for key in ("name", "vhost", "type", "durable", "auto_delete", "arguments", "default_queue_type")}
KEYS |= {key: key for key in ("source", "destination", "destination_type", "routing_key", "uri", "exchange", "queue")}
KEYS |= {"pattern": "pattern", "priority": "priority", "definition": "definition", "apply_to": "apply-to"}
KEYS |= {"arguments_json": "arguments_json"}
KEYS |= {
    f"{end}_{key}": f"{short}-{key.replace('_', '-')}"
    for end, short in (("source", "src"), ("destination", "dest"))
    for key in ("uri", "queue", "exchange", "exchange_key", "address")
}
OPTIONAL = {"durable", "auto_delete", "arguments", "arguments_json", "default_queue_type", "priority", "definition"}
NO_RESOURCES = "this output of Terraform holds no queue, exchange, binding or policy of the provider cyrilgdn/rabbitmq."


def read_terraform(top: Any, source: Source) -> None:
    changes = _mappings(top.get("resource_changes"))
    unknown = {str(each.get("address")): value_at(each, "change", "after_unknown") for each in changes}
    for resource in _resources(top):
        address, name = without_credentials(str(resource.get("address"))), str(resource.get("type"))
        if name not in RESOURCES:
            if name.startswith(("rabbitmq_exchange_", "rabbitmq_queue_")):
                source.warnings["Left out, as the provider cyrilgdn/rabbitmq has no such resource"].append(address)
            continue
        kind, block = RESOURCES[name]
        fields = _attributes(resource.get("values"), block)
        marks = {"known only after apply": unknown.get(str(resource.get("address")))}
        marks["marked as sensitive"] = resource.get("sensitive_values")
        if all(_can_do_without(fields, _attributes(each, block), why, address, source) for why, each in marks.items()):
            source.declare(kind, _entry(fields, address, source), address)
    if not source.declarations and not source.warnings:
        if not any(_resources(top)):
            raise Doubtful(
                "this output of Terraform holds no queue or other resource: its state is empty.", source.file
            )
        raise NoTopology(NO_RESOURCES, source.file)


def _resources(top: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    """Yield the resources of all modules. Of a plan, these are the resources as they will be after the apply."""
    yield from _in_module(value_at(top, "planned_values" if "planned_values" in top else "values", "root_module"))
    earlier = _in_module(value_at(top, "prior_state", "values", "root_module"))
    yield from (each for each in earlier if each.get("mode") == "data")  # a plan has already read these
    for resource in _mappings(top.get("resources")):  # a state file, as `terraform state pull` prints it
        address = ".".join(str(resource[key]) for key in ("module", "type", "name") if key in resource)
        for each in _mappings(resource.get("instances")):
            paths = each.get("sensitive_attributes")
            steps = [_mappings(path) for path in paths] if isinstance(paths, list) else []
            names = [[str(step.get("value")) for step in path if step.get("type") == "get_attr"] for path in steps]
            marks = {path[-1]: True for path in names if path}
            if "deposed" not in each:
                yield {**resource, "address": address, "values": each.get("attributes"), "sensitive_values": marks}


def _in_module(root: Any) -> Iterator[Mapping[str, Any]]:
    modules = _mappings([root])
    for module in modules:  # the list grows
        yield from (each for each in _mappings(module.get("resources")) if "deposed_key" not in each)
        modules += _mappings(module.get("child_modules"))


def _mappings(items: Any) -> list[Mapping[str, Any]]:
    return [each for each in items if isinstance(each, Mapping)] if isinstance(items, list) else []


def _attributes(values: Any, block: str | None) -> dict[str, Any]:
    """Return the attributes that are set, with those of the block. A state has "" for one that is not set."""
    attributes = dict(values) if isinstance(values, Mapping) else {}
    inner = attributes.pop(block, None)
    attributes |= {"name": True} if inner is True else next(iter(_mappings(inner)), {})  # True marks the whole block
    given = {KEYS[key]: value for key, value in attributes.items() if key in KEYS and value is not None}
    return {key: value for key, value in given.items() if value != "" or key in ("name", "source", "pattern")}


def _can_do_without(fields: dict[str, Any], marks: dict[str, Any], why: str, address: str, source: Source) -> bool:
    """Remove the marked values, with a warning. Return whether enough is left to draw the resource."""
    for key, mark in marks.items():
        inner = [name for name, each in mark.items() if each is True] if isinstance(mark, Mapping) else []
        if key.endswith("uri") or not (mark is True or inner):  # a link is drawn without its URI too
            continue
        if key not in OPTIONAL or (key == "arguments" and "source" in fields):
            source.warnings[f"Left out, as their {key} is {why}"].append(address)
            return False
        source.warnings[f"Drawn without a setting that is {why}"].append(address)
        table = fields.pop(key, None)
        if inner and isinstance(table, Mapping):
            fields[key] = {name: value for name, value in table.items() if name not in inner}
    return True


def _entry(fields: dict[str, Any], address: str, source: Source) -> dict[str, Any]:
    entry = {"vhost": "/", **fields}
    if "arguments_json" in entry:
        try:
            entry["arguments"] = json.loads(entry["arguments_json"])
        except (ValueError, TypeError, RecursionError):
            raise InputError(f"the arguments_json of {address} is not valid JSON.", source.file) from None
    if isinstance(definition := entry.get("definition"), Mapping):  # the provider sends whole numbers as numbers
        numbers = {key: literal(value) for key, value in definition.items() if isinstance(value, str)}
        entry["definition"] = {**definition, **{key: value for key, value in numbers.items() if type(value) is int}}
    return nested(entry)
