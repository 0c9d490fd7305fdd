"""The edits that the page can request: add, set, rename, delete and disconnect.

Each edit changes the values in place. Most return what to select afterwards: a part, or nothing.
"""

from collections.abc import Iterable
from itertools import count
from typing import Any

from rabbitsim.errors import InputError
from rabbitsim.playground.editing.parts import LIST_SECTIONS, NOUNS, Part, get, parts_of, put, remove
from rabbitsim.playground.editing.references import Reference, names_at, references
from rabbitsim.scenario.document import Bare, Map
from rabbitsim.scenario.location import KeyPath

Selection = list[Part]

NEW_PARTS: dict[str, dict[str, str]] = {
    "publishers": {"rate": "5/s"},
    "exchanges": {"type": "direct"},
    "queues": {},
    "consumers": {"prefetch": "1", "work": "100ms"},
}
NEW_COUNT = "50"  # the message count of a new publisher, if the scenario has no duration that would stop it


def add(data: Map, section: str) -> Selection:
    taken = {part.name for part in parts_of(data)}
    names = (f"{NOUNS[section]}{number if number > 1 else ''}" for number in count(1))
    part = Part(section, next(name for name in names if name not in taken))
    put(data, part.path(), {key: Bare(value) for key, value in NEW_PARTS[section].items()})
    if section == "publishers" and get(data, ["duration"]) is None:
        put(data, part.path("count"), Bare(NEW_COUNT))
    return [part]


def set_value(data: Map, part: Part, field: str, value: Any) -> None:
    """Set a field, or remove it if `value` is None."""
    if value is None:
        remove(data, part.path(field))
    else:
        put(data, part.path(field), value)


def rename(data: Map, part: Part, name: str) -> Selection:
    siblings = get(data, [part.section])
    if not name:
        raise InputError(f"Every {NOUNS[part.section]} needs a name.")
    if name != part.name and name in siblings:
        raise InputError(f"Another {NOUNS[part.section]} is named '{name}'.")
    for reference in references(data):
        if reference.target == part:
            put(data, reference.path, _renamed(get(data, reference.path), part.name, name))
    put(data, [part.section], _renamed(siblings, part.name, name))
    return [Part(part.section, name)]


def _renamed(node: Any, old: str, new: str) -> Any:
    if isinstance(node, dict):
        return {new if key == old else key: value for key, value in node.items()}
    if isinstance(node, list):
        return [Bare(new) if each == old else each for each in node]
    return Bare(new + node.removeprefix(old))  # a replica such as worker-2 keeps its number


def delete(data: Map, part: Part) -> Selection:
    unlink(data, (each for each in references(data) if each.target == part and each.owner != part), part.path())
    return []


def disconnect(data: Map, source: Part, target: Part) -> Selection:
    unlink(data, (each for each in references(data) if each.arrow == (source, target)))
    return []


def unlink(data: Map, links: Iterable[Reference], *extra_paths: KeyPath) -> None:
    """Remove these references, and the keys that depend on them."""
    to_remove = set(map(tuple, extra_paths))
    for reference in list(links):
        node, name = get(data, reference.path), reference.target.name
        if not isinstance(node, list | dict) or set(names_at(data, reference.path)) <= {name}:
            to_remove.update(map(tuple, reference.dependents))
        elif isinstance(node, dict):
            node.pop(name, None)
        else:
            node[:] = [each for each in node if each != name]
    # Remove a list's last item first, so that the other indexes stay valid.
    for path in sorted(to_remove, key=lambda path: int(path[1]) if path[0] in LIST_SECTIONS else 0, reverse=True):
        remove(data, path)
