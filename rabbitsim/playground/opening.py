"""From a file to the text of a scenario that stands alone. Of an export, only the topology is kept."""

import re
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from rabbitsim.errors import InputError
from rabbitsim.files import bundled
from rabbitsim.model.topology import Binding, Exchange, Policy, Queue
from rabbitsim.model.versions import DEFAULT_VERSION, Version, version_named
from rabbitsim.playground.draft import Draft
from rabbitsim.playground.editing.parts import get, put, remove
from rabbitsim.playground.editing.rewriting import rewritten
from rabbitsim.playground.editing.writing import section
from rabbitsim.preflight.rehearsal import Rehearsal, rehearse, rehearse_definitions
from rabbitsim.render.player.moves import Json
from rabbitsim.scenario import document, load
from rabbitsim.scenario.definitions.reader import read_definitions
from rabbitsim.scenario.input_file import InputFile, read_input
from rabbitsim.scenario.loader import find_input
from rabbitsim.scenario.recognition import FileKind, kind_of
from rabbitsim.text import plural, printable

FIRST = "worker"
EMPTY = "duration: 10s\n"


def opened(file: InputFile, vhost: str | None = None, version: Version | None = None) -> Json:
    """Its `text`, `notes` on what was left out, and the `vhosts` to choose from."""
    if kind_of(file) is FileKind.SCENARIO:
        document.check_size(file)
        return {"text": re.sub(r"\r\n?", "\n", file.text()), "notes": [], "vhosts": []}
    definitions = read_definitions(file, version)
    in_use = definitions.in_use
    if vhost is None and len(in_use) > 1 and "/" not in in_use:
        vhost = in_use[0]
    rehearsal = rehearse_definitions(definitions.select(vhost), definitions.version)
    text = EMPTY + "".join(section(*entry) for entry in _as_scenario(rehearsal, {}).items())
    notes = [*map(printable, definitions.warnings), *_left_out(rehearsal)]
    vhosts = in_use if len(in_use) > 1 else []
    return {"text": text, "notes": notes, "vhosts": vhosts, "vhost": rehearsal.topology.vhost}


def opened_by_name(name: str | None, version: str | None) -> Json:
    """What the command line names. As the user has asked for it, what its `definitions:` holds is written into it."""
    file = find_input(name) if name else read_input(bundled("scenarios") / f"{FIRST}.yaml")
    found = opened(file, version=None if version is None else version_named(version))
    try:
        data = document.copy(Draft(found["text"]).typed, None)
    except InputError:  # the page will show the mistake
        return found
    if get(data, ["definitions"]) is not None:
        scenario = load(file, version=version, to_run=False)
        rehearsal = rehearse(scenario)
        remove(data, ["definitions"])
        backlogs = {name: queue.backlog for name, queue in scenario.queues.items()}
        for key, value in _as_scenario(rehearsal, backlogs).items():
            put(
                data,
                ["broker", "version"] if key == "broker" else [key],
                value["version"] if key == "broker" else value,
            )
        found["notes"] = _left_out(rehearsal)
    if version is not None:
        put(data, ["broker", "version"], version_named(version).name)
    return found | {"text": rewritten(found["text"], data)}


def _left_out(rehearsal: Rehearsal) -> list[str]:
    notes = [printable(each.text) for each in rehearsal.findings if each.code == "definitions"]
    if shovels := rehearsal.topology.shovels:
        notes.append(f"Left out: {plural(len(shovels), 'shovel')}, which only `rabbitsim diagram` draws.")
    return notes


def _as_scenario(rehearsal: Rehearsal, backlogs: Mapping[str, int]) -> Json:
    topology = rehearsal.topology
    policies = {each.name: _policy(each) for each in topology.policies if not each.operator}
    for each in (each for each in topology.policies if each.operator):
        policies[f"{each.name} (operator)" if each.name in policies else each.name] = _policy(each)
    sections = {
        "vhost": topology.vhost if topology.vhost != "/" else None,
        "broker": {"version": rehearsal.version.name} if rehearsal.version.name != DEFAULT_VERSION.name else None,
        "exchanges": {each.name: _exchange(each) for each in topology.exchanges if each.name},
        "queues": {each.name: _queue(each, backlogs.get(each.name, 0)) for each in topology.queues},
        "bindings": [_binding(each) for each in topology.bindings],
        "policies": policies,
    }
    return {key: value for key, value in sections.items() if value}


def _unusual(value: Any, *keys: str) -> Json:
    """Those of the keys that do not have their default."""
    defaults: Json = {field.name: field.default for field in fields(value)} | {"arguments": {}}
    return {key: getattr(value, key) for key in keys if getattr(value, key) != defaults[key]}


def _exchange(exchange: Exchange) -> Json:
    return {"type": exchange.type} | _unusual(exchange, "durable", "auto_delete", "internal", "arguments")


def _queue(queue: Queue, backlog: int) -> Json:
    arguments = {key: value for key, value in queue.arguments.items() if key != "x-queue-type"}
    more = {"arguments": arguments, "backlog": backlog}
    kind = {"type": queue.type} if "x-queue-type" in queue.arguments else {}
    return kind | _unusual(queue, "durable", "auto_delete") | {key: value for key, value in more.items() if value}


def _binding(binding: Binding) -> Json:
    ends = {"exchange": binding.source, "to_exchange" if binding.to_exchange else "queue": binding.destination}
    return ends | _unusual(binding, "key", "arguments")


def _policy(policy: Policy) -> Json:
    rule = {"pattern": policy.pattern, "definition": dict(policy.definition)}
    reach = {} if policy.apply_to == "all" else {"apply_to": policy.apply_to.replace("_", "-")}
    return rule | reach | _unusual(policy, "priority", "operator")
