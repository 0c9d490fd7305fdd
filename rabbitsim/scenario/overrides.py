"""Applies `--set PATH=VALUE` overrides to a document, before the document is checked."""

import json
from functools import partial
from typing import Any

from rabbitsim.errors import InputError, suggest
from rabbitsim.scenario import document
from rabbitsim.scenario.document import Bare, Map, Seq
from rabbitsim.scenario.location import find_key, plain_key
from rabbitsim.scenario.schema import keys_at

# The sections whose keys are names that the user chooses.
NAMED_SECTIONS = ("exchanges", "queues", "policies", "resources", "publishers", "consumers")


def parse_value(text: str) -> Any:
    """Parse a command-line value. It is YAML only if a bracket or quote opens it, so `#` and `*.a` need no quotes."""
    text = text.strip()
    if text == "null":
        return None
    return document.parse(text, text) if text.startswith(("[", "{", '"', "'")) else Bare(text)


def apply(data: Map, path: str, value: Any) -> None:
    """Set the value at a path, or remove the key if the value is None. In `consumers.*.prefetch`, * means all names."""
    shown = (
        json.dumps(value, default=str, ensure_ascii=False).replace('"', "") if isinstance(value, Map | Seq) else value
    )
    place = f"{path}={'null' if value is None else shown}"
    change = _remove if value is None else partial(_set, value=value)
    section, *rest = path.strip().split(".")
    if rest[:1] != ["*"] or plain_key(section) not in NAMED_SECTIONS:
        change(data, [section, *rest], place)
        return
    names = data.get(find_key(data, section) or section)
    if not isinstance(names, Map) or not names:
        raise InputError(f"the scenario has no {section}. Add one, or change something else.", place)
    for name in list(names):
        change(data, [section, name, *rest[1:]], place)


def _remove(data: Map, steps: list[str], place: str) -> None:
    """Remove the key at a path. An absent key is not an error, unless it is a misspelling or an unknown name."""
    node: Any = data
    path: list[Any] = []
    while steps:
        section = plain_key(path[0]) if len(path) == 1 else ""
        parent = node if isinstance(node, Map | Seq) else Map()
        key, steps = _next_key(parent, steps, section, place)
        node = parent[key] if isinstance(parent, Seq) else parent.get(key)
        if isinstance(parent, Map) and key not in parent:
            known = list(parent) if section in NAMED_SECTIONS else keys_at(path)
            if section in NAMED_SECTIONS or (known and plain_key(key) not in known):
                raise InputError(f"there is no '{key}' to remove. {suggest(key, known)}", place)
        path.append(key)
    if isinstance(parent, Seq):
        del parent[key]
        parent.places = {index: parent.places.get(index + (index >= key)) for index in range(len(parent))}
    else:
        parent.pop(key, None)


def _set(data: Map, steps: list[str], place: str, value: Any) -> None:
    node: Any = data
    section = ""
    while True:
        key, steps = _next_key(node, steps, section, place)
        if not steps:
            break
        if isinstance(node, Map) and not isinstance(node.get(key), Map | Seq):
            node[key], node.places[key] = Map(), place
        section = plain_key(key) if node is data else ""
        node = node[key]
    # An error would cite the line numbers within an override's value as lines of the file.
    node[key], node.places[key] = document.copy(value, place, keep_lines=False), place


def _next_key(node: Any, steps: list[str], section: str, place: str) -> tuple[Any, list[str]]:
    if isinstance(node, Seq) and steps[0] in map(str, range(len(node))):
        return int(steps[0]), steps[1:]
    if not isinstance(node, Map):
        raise InputError(f"there is no item '{steps[0]}' here. A list's items are numbered from 0.", place)
    # A name may itself contain dots, so choose the longest name that exists.
    for length in range(len(steps), 0, -1):
        if (name := ".".join(steps[:length])) in node:
            return name, steps[length:]
    if section not in NAMED_SECTIONS:
        return find_key(node, steps[0]) or steps[0], steps[1:]
    if len(steps) > 1:
        raise InputError(f"there is no '{steps[0]}' among the {section}. {suggest(steps[0], node)}", place)
    return steps[0], []
