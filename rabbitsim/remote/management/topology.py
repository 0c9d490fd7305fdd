"""A snapshot's topology, as a scratch broker accepts it."""

import re
from dataclasses import dataclass
from typing import Any

from rabbitsim.grouping import grouped
from rabbitsim.model.settings import EXCHANGE_ARGUMENTS, QUEUE_ARGUMENTS, misspelling
from rabbitsim.model.topology import Binding
from rabbitsim.model.versions import DEFAULT_VERSION, Version, nearest_version
from rabbitsim.preflight.rehearsal import Rehearsal, rehearse_definitions
from rabbitsim.remote.management.replies import Declared
from rabbitsim.remote.management.snapshot import Snapshot
from rabbitsim.scenario.definitions.reader import read_definitions


@dataclass(frozen=True)
class Layout:
    rehearsal: Rehearsal
    names: dict[str, str]  # each queue's name in the scenario, by its name on the broker
    bindings_to: dict[str, list[Binding]]  # by the queue's name on the broker
    notes: list[str]


def layout_of(snapshot: Snapshot, version: Version | None = None) -> Layout:
    """Private queues become ordinary queues here, so that routes can reach them."""
    notes: list[str] = []
    release = snapshot.overview.rabbitmq_version
    if version is None:
        version = nearest_version(release) or DEFAULT_VERSION
        if not release.startswith(f"{version.name}."):
            shown = re.sub(r"[^\w.+-]", "", release)
            notes.append(f"RabbitMQ {shown} is not modelled, so this is as on {version.name}, the nearest version.")

    def fields(reply: Declared, known: Any) -> dict[str, Any]:
        arguments = {key: value for key, value in reply.arguments.items() if value is not None}
        for key in list(arguments):
            if warning := misspelling(key, known):
                notes.append(f"'{reply.name}': {warning}")
                del arguments[key]
        return {"name": reply.name, "durable": reply.durable, "auto_delete": reply.auto_delete, "arguments": arguments}

    names = {name: _declarable(name, snapshot) for name in snapshot.queues}
    queues = []
    for each in snapshot.queues.values():
        queue: dict[str, Any] = fields(each, QUEUE_ARGUMENTS) | {"name": names[each.name]}
        queue["arguments"].pop("x-queue-type", None)
        if each.type in ("quorum", "stream"):
            queue["arguments"]["x-queue-type"] = each.type
        queues.append(queue | {"durable": True, "auto_delete": False} if each.is_private else queue)
    bindings = [
        each | {"destination": names.get(each.get("destination", ""))}
        if each.get("destination_type") == "queue"
        else each
        for each in snapshot.bindings
        if isinstance(each, dict) and each.get("source")
    ]
    export = {
        "original_vhost_name": snapshot.vhost,
        "exchanges": [
            fields(each, EXCHANGE_ARGUMENTS) | {"type": each.type, "internal": each.internal}
            for each in snapshot.exchanges
        ],
        "queues": queues,
        "bindings": [each for each in bindings if each.get("destination")],  # a queue may be newer than the list
        "policies": snapshot.policies,
        "parameters": [
            {"component": "operator_policy", "name": each.get("name"), "value": each}
            for each in snapshot.operator_policies
        ],
    }
    definitions = read_definitions(export, version)
    rehearsal = rehearse_definitions(definitions.select(snapshot.vhost), version)
    by_destination = grouped((each.destination, each) for each in rehearsal.topology.bindings if not each.to_exchange)
    notes += [*definitions.warnings, *(each.text for each in rehearsal.findings if each.code == "definitions")]
    return Layout(rehearsal, names, {name: by_destination.get(new, []) for name, new in names.items()}, notes)


def _declarable(name: str, snapshot: Snapshot) -> str:
    """Only the broker may give a queue a name that begins with `amq.`."""
    new = f"amq-{name[4:]}" if name.startswith("amq.") else name
    while new != name and new in snapshot.queues:
        new += "_"
    return new
