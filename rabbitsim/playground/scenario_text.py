"""The text of a self-contained scenario, from a file and for a file. Of an export, only the topology is kept."""

import re
from collections.abc import Mapping
from difflib import SequenceMatcher

from rabbitsim.errors import InputError
from rabbitsim.files import bundled
from rabbitsim.model.versions import DEFAULT_VERSION, Version, version_named
from rabbitsim.playground.draft import Draft
from rabbitsim.playground.editing.parts import get, put, remove
from rabbitsim.playground.editing.rewriter import as_text, rewrite
from rabbitsim.preflight.rehearsal import Rehearsal, rehearse, rehearse_definitions
from rabbitsim.render.player.moves import Json
from rabbitsim.scenario import document, load
from rabbitsim.scenario.definitions.reader import read_definitions
from rabbitsim.scenario.input_file import InputFile, read_input
from rabbitsim.scenario.loader import find_input
from rabbitsim.scenario.recognition import FileKind, kind_of
from rabbitsim.scenario.topology_keys import topology_keys
from rabbitsim.text import plural, printable

DEFAULT_EXAMPLE = "worker"
EMPTY_SCENARIO = "duration: 10s\n"


def open_file(file: InputFile, vhost: str | None = None, version: Version | None = None) -> Json:
    """Return the scenario's `text`, `notes` on what was left out, and the `vhosts` that the user can choose from."""
    if kind_of(file) is FileKind.SCENARIO:
        document.check_size(file)
        return {"text": re.sub(r"\r\n?", "\n", file.text()), "notes": [], "vhosts": []}
    definitions = read_definitions(file, version)
    in_use = definitions.in_use
    if vhost is None and len(in_use) > 1 and "/" not in in_use:
        vhost = in_use[0]
    rehearsal = rehearse_definitions(definitions.select(vhost), definitions.version)
    text = EMPTY_SCENARIO + as_text(_as_scenario(rehearsal, {}))
    notes = [*map(printable, definitions.warnings), *_notes_on_omissions(rehearsal)]
    if definitions.scenario:
        notes.append("Left out: the service's publishers and consumers, which only `rabbitsim diagram` draws.")
    vhosts = in_use if len(in_use) > 1 else []
    return {"text": text, "notes": notes, "vhosts": vhosts, "vhost": rehearsal.topology.vhost}


def open_by_name(name: str | None, version: str | None) -> Json:
    """Open the file named on the command line. The user chose it, so its `definitions:` file is read and inlined."""
    file = find_input(name) if name else read_input(bundled("scenarios") / f"{DEFAULT_EXAMPLE}.yaml")
    opened = open_file(file, version=None if version is None else version_named(version))
    try:
        data = document.copy(Draft(opened["text"]).raw, None)
    except InputError:  # the page will show the mistake
        return opened
    if get(data, ["definitions"]) is not None:
        scenario = load(file, version=version, to_run=False)
        rehearsal = rehearse(scenario)
        remove(data, ["definitions"])
        backlogs = {name: queue.backlog for name, queue in scenario.queues.items()}
        for key, value in _as_scenario(rehearsal, backlogs).items():
            if key == "broker":  # keep the scenario's other broker settings
                put(data, ["broker", "version"], value["version"])
            else:
                put(data, [key], value)
        opened["notes"] = _notes_on_omissions(rehearsal)
    if version is not None:
        put(data, ["broker", "version"], version_named(version).name)
    return opened | {"text": rewrite(opened["text"], data)}


def runnable_text(draft: Draft) -> str:
    """Return a text that runs as it does in the page. The lines of unconnected clients become comments."""
    rehearse(draft.runnable)  # raise the error that `rabbitsim run` would give
    if not draft.unconnected:
        return draft.text
    old, new = (text.removesuffix("\n").split("\n") for text in (draft.text, rewrite(draft.text, draft.connected)))
    lines = []
    for change, old_start, old_stop, new_start, new_stop in SequenceMatcher(None, old, new, False).get_opcodes():
        if change != "equal":
            lines += [f"# {line}" if line else "" for line in old[old_start:old_stop]]
        lines += new[new_start:new_stop]
    return "\n".join(lines) + "\n"


def _notes_on_omissions(rehearsal: Rehearsal) -> list[str]:
    notes = [printable(each.text) for each in rehearsal.findings if each.code == "definitions"]
    if shovels := rehearsal.topology.shovels:
        notes.append(f"Left out: {plural(len(shovels), 'shovel')}, which only `rabbitsim diagram` draws.")
    return notes


def _as_scenario(rehearsal: Rehearsal, backlogs: Mapping[str, int]) -> Json:
    topology = rehearsal.topology
    keys = topology_keys(topology)
    for name, queue in keys["queues"].items():
        if backlogs.get(name):
            queue["backlog"] = backlogs[name]
    sections = {
        "vhost": topology.vhost if topology.vhost != "/" else None,
        "broker": {"version": rehearsal.version.name} if rehearsal.version.name != DEFAULT_VERSION.name else None,
        **keys,
    }
    return {key: value for key, value in sections.items() if value}
