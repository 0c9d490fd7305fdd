"""`--set PATH=VALUE`: changes to a document before it is checked."""

from typing import Any

from rabbitsim.errors import InputError, suggest
from rabbitsim.scenario import document
from rabbitsim.scenario.document import Bare, Map, Seq
from rabbitsim.scenario.location import find_key, plain_key

NAMED = ("exchanges", "queues", "policies", "publishers", "consumers")  # sections whose keys are the user's names


def parse_value(text: str) -> Any:
    """A value from the command line. It is YAML only if it looks like it, so that `#` and `*.a` need no quotes."""
    text = text.strip()
    return document.parse(text, text) if text.startswith(("[", "{", '"', "'")) else Bare(text)


def apply(data: Map, path: str, value: Any) -> None:
    """`consumers.*.prefetch` reaches every consumer."""
    place = f"{path}={value}"
    section, *rest = path.strip().split(".")
    if rest[:1] != ["*"] or plain_key(section) not in NAMED:
        _set(data, [section, *rest], value, place)
        return
    names = data.get(find_key(data, section) or section)
    if not isinstance(names, Map) or not names:
        raise InputError(f"the scenario has no {section}. Add one, or change something else.", place)
    for name in names:
        _set(data, [section, name, *rest[1:]], value, place)


def _set(data: Map, steps: list[str], value: Any, place: str) -> None:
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
    node[key], node.places[key] = document.copy(value, place), place


def _next_key(node: Any, steps: list[str], section: str, place: str) -> tuple[Any, list[str]]:
    if isinstance(node, Seq) and steps[0] in map(str, range(len(node))):
        return int(steps[0]), steps[1:]
    if not isinstance(node, Map):
        raise InputError(f"there is no item '{steps[0]}' here. A list's items are numbered from 0.", place)
    # A name may hold dots itself, so the longest one that exists is meant.
    for length in range(len(steps), 0, -1):
        if (name := ".".join(steps[:length])) in node:
            return name, steps[length:]
    if section not in NAMED:
        return find_key(node, steps[0]) or steps[0], steps[1:]
    if len(steps) > 1:
        raise InputError(f"there is no '{steps[0]}' among the {section}. {suggest(steps[0], node)}", place)
    return steps[0], []
