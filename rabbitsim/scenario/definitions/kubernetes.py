"""Reads Kubernetes resources: the Messaging Topology Operator's, and ConfigMaps with an export."""

import difflib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from rabbitsim.errors import InputError, suggest
from rabbitsim.scenario.coercion import literal
from rabbitsim.scenario.definitions import source as kinds
from rabbitsim.scenario.definitions.export import read_embedded
from rabbitsim.scenario.definitions.manifests import Resource
from rabbitsim.scenario.definitions.operator_rules import FIELDS, partitions, refusals
from rabbitsim.scenario.definitions.source import Source, Warnings, nested
from rabbitsim.scenario.values import field_table

MAX_PARTITIONS = 1000
NO_TOPOLOGY = (
    "these Kubernetes resources hold no topology: no Exchange, Queue, Binding or Policy of rabbitmq.com, and no "
    "ConfigMap with definitions. Secrets are never read: if the definitions are in one, pipe in that key alone."
)
NO_DESTINATION_TYPE = (
    "Without `destinationType: queue`, the operator looks for an exchange and fails. Read as bindings to the queues"
)
APPLY_PATCHES = "To apply patches, pipe in what `kubectl kustomize` prints"
PATCHES = f"Passed over, as these resources look like Kustomize patches. {APPLY_PATCHES}"
KINDS = {
    "Vhost": kinds.VHOST,
    "Exchange": kinds.EXCHANGE,
    "Queue": kinds.QUEUE,
    "Binding": kinds.BINDING,
    "Policy": kinds.POLICY,
    "OperatorPolicy": kinds.OPERATOR_POLICY,
    "Shovel": kinds.SHOVEL,
    "Federation": kinds.UPSTREAM,
}
# For each key in a resource's spec, the key in a definitions file. No other key of a spec is read.
KEYS = {key: key for key in ("name", "vhost", "type", "durable", "arguments", "source", "destination")}
KEYS |= {key: key for key in ("pattern", "priority", "definition", "exchange", "queue")}
KEYS |= {"autoDelete": "auto_delete", "destinationType": "destination_type", "routingKey": "routing_key"}
KEYS |= {"applyTo": "apply-to", "defaultQueueType": "default_queue_type"}
KEYS |= {f"{end}{key}": f"{end}-{key.lower()}" for end in ("src", "dest") for key in ("Queue", "Exchange", "Address")}
KEYS |= {"srcExchangeKey": "src-exchange-key", "destExchangeKey": "dest-exchange-key"}
# The operator makes queues durable, but not exchanges. It binds to an exchange unless told otherwise.
DEFAULTS: dict[str, dict[str, Any]] = {"Exchange": {"durable": False}, "Binding": {"destination_type": "exchange"}}
FLAGS = {"yes": True, "on": True, "no": False, "off": False}  # Kubernetes reads YAML 1.1


def read_resources(resources: Iterable[Resource], source: Source) -> None:
    """Add what the resources declare to the source. Resources with no topology are ignored."""
    for resource in resources:
        if resource.kind == "ConfigMap":
            data = resource.get("data")
            for key, text in data.items() if isinstance(data, Mapping) else ():
                read_embedded(str(text), f"{key!r} of {resource.title}", source, resource.line)
        elif _has_topology(resource, source.file):
            if _is_patch(resource):
                source.warnings[PATCHES].append(resource.name)
                continue
            if resource.kind not in ("Binding", "SuperStream") and resource.get("spec", "name") is None:
                problem = f'{resource.title} has no "name" in its spec. RabbitMQ gets spec.name, not metadata.name.'
                raise InputError(problem, source.file, resource.line)
            for reason in refusals(resource):
                refusal = f"The operator would refuse this {resource.kind}, because {reason}"
                source.warnings[refusal].append(resource.name)
            identity = resource.kind, str(resource.get("metadata", "namespace")), resource.name
            source.resource_specs.append((identity, resource.get("spec")))
            for kind, spec in _declarations(resource, source.file, source.warnings):
                source.declare(KINDS[kind], _entry(kind, spec), resource.title, resource.line, DEFAULTS.get(kind))
                source.declarations[-1] = source.declarations[-1]._replace(cluster=_cluster(resource))


def warn_of_shared_names(sources: Sequence[Source], warnings: Warnings) -> None:
    specs: dict[tuple[str, str, str], Any] = {}
    for (kind, namespace, name), spec in (each for source in sources for each in source.resource_specs):
        if name and specs.setdefault((kind, namespace, name), spec) != spec:
            shared = f"Different {kind} resources share a metadata.name. Kubernetes keeps only one"
            warnings[f"{shared}. Rename or remove one"].append(name)


def keep_clusters_apart(sources: Sequence[Source]) -> None:
    """If the resources are for several clusters, add the cluster's name to each virtual host's name."""
    declared = [each for source in sources for each in source.declarations if each.cluster[1]]
    # Namespaces count only if every resource has one, because a deployment tool may fill in the missing ones.
    namespaces = {each.cluster[0] for each in declared}
    names = [
        "/".join(each.cluster) if all(namespaces) and len(namespaces) > 1 else each.cluster[1] for each in declared
    ]
    for each, name in zip(declared, names, strict=True) if len(set(names)) > 1 else ():
        key = "name" if each.kind is kinds.VHOST else "vhost"
        setattr(each.entry, key, f"{getattr(each.entry, key)} on {name}")


def add_destination_types(declarations: Sequence[kinds.Declaration], warnings: Warnings) -> None:
    """The operator binds to an exchange unless a Binding says "queue". With no such exchange, a queue is meant."""
    exchanges = {(each.entry.vhost, each.entry.name) for each in declarations if each.kind is kinds.EXCHANGE}
    for binding in (each.entry for each in declarations if "destination_type" in each.assumed):
        if "destination_type" in binding.model_fields_set:
            continue
        if (binding.vhost, binding.destination) in exchanges or binding.destination.startswith("amq."):
            binding.destination_type = "exchange"
        else:
            warnings[NO_DESTINATION_TYPE].append(binding.destination)


def _has_topology(resource: Resource, file: Path | None) -> bool:
    """Return whether this is an operator resource that rabbitsim reads. Raise InputError if its kind is misspelt."""
    if not str(resource.get("apiVersion")).startswith("rabbitmq.com/"):  # another program's, or a misspelt apiVersion
        return resource.kind in FIELDS and resource.get("spec", "rabbitmqClusterReference") is not None
    if resource.kind in FIELDS:
        return True
    if difflib.get_close_matches(resource.kind.title(), FIELDS, cutoff=0.85) or resource.get("kind") is None:
        raise InputError(f"the operator has no such kind. {suggest(resource.kind, FIELDS)}", file, resource.line)
    return False


def _is_patch(resource: Resource) -> bool:
    """A patch names the resource that it changes. It says neither what that is in RabbitMQ, nor on which cluster."""
    needed = ("source", "destination") if resource.kind == "Binding" else ("name",)
    is_partial = any(resource.get("spec", key) is None for key in needed)
    return bool(resource.name) and is_partial and resource.get("spec", "rabbitmqClusterReference") is None


def _declarations(resource: Resource, file: Path | None, warnings: Warnings) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield a (kind, spec) for each object that the resource declares. A spec has the keys of a definitions file."""
    given = {key: resource.get("spec", key) for key in FIELDS[resource.kind] if key in KEYS}
    spec = {KEYS[key]: value for key, value in given.items() if value is not None}
    if resource.kind != "SuperStream":
        yield resource.kind, spec
        return
    count = partitions(resource)
    if count is None or not 0 < count <= MAX_PARTITIONS:
        raise InputError(f"{resource.title} needs 1 to {MAX_PARTITIONS:,} partitions.", file, resource.line)
    keys, name = resource.get("spec", "routingKeys"), resource.name or spec.get("name")
    if name != spec.get("name", name):
        warnings["The operator names a SuperStream after its metadata.name, and ignores spec.name"].append(
            resource.name
        )
    yield "Exchange", spec | {"name": name, "durable": True}
    for order, key in enumerate(keys if keys and isinstance(keys, list) else map(str, range(count))):
        yield "Queue", spec | {"name": f"{name}-{key}", "type": "stream"}
        ends = {"source": name, "destination": f"{name}-{key}", "destination_type": "queue", "routing_key": key}
        yield "Binding", spec | ends | {"arguments": {"x-stream-partition-order": order}}


def _entry(kind: str, spec: dict[str, Any]) -> dict[str, Any]:
    """Return the spec as an entry of a definitions file."""
    entry = {"vhost": "/", **with_types(spec)}
    if kind == "Queue" and entry.get("type") and isinstance(arguments := entry.get("arguments", {}), dict):
        entry["arguments"] = arguments | {"x-queue-type": str(entry.pop("type"))}
    elif kind == "OperatorPolicy":
        entry.setdefault("apply-to", "queues")
    return nested(entry)


def with_types(entry: dict[str, Any]) -> dict[str, Any]:
    """Return an entry that was written as YAML, with its flags and tables typed."""
    flags_and_tables = entry.keys() & {"durable", "auto_delete", "internal", "arguments", "definition"}
    return entry | {key: typed(entry[key]) for key in flags_and_tables}


def typed(value: Any) -> Any:
    return field_table(value, parse=lambda text: FLAGS.get(text.lower(), literal(text)))


def _cluster(resource: Resource) -> tuple[str, str]:
    reference = "spec", "rabbitmqClusterReference"
    namespace = resource.get(*reference, "namespace") or resource.get("metadata", "namespace")
    return str(namespace or ""), str(resource.get(*reference, "name") or "")
