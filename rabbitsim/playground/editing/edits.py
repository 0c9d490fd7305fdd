"""What the page can ask to have changed: add, set, rename, delete and disconnect.

Each changes the values in place, and returns what is to be selected afterwards: a part, or the two ends of an arrow.
"""

from collections.abc import Iterable
from itertools import count
from typing import Any

from rabbitsim.errors import InputError
from rabbitsim.playground.editing.mentions import Mention, mentions, names_at
from rabbitsim.playground.editing.parts import LISTS, NOUNS, Part, get, parts_of, put, remove
from rabbitsim.scenario.document import Bare, Map
from rabbitsim.scenario.location import KeyPath

Selection = list[Part]

NEW: dict[str, dict[str, str]] = {
    "publishers": {"rate": "5/s"},
    "exchanges": {"type": "direct"},
    "queues": {},
    "consumers": {"prefetch": "1", "work": "100ms"},
}
NEW_COUNT = "50"  # of a new publisher, in a scenario that has no duration to end it


def add(data: Map, section: str) -> Selection:
    taken = {part.name for part in parts_of(data)}
    names = (f"{NOUNS[section]}{number if number > 1 else ''}" for number in count(1))
    part = Part(section, next(name for name in names if name not in taken))
    put(data, part.path(), Map())
    for key, value in NEW[section].items():
        put(data, part.path(key), Bare(value))
    if section == "publishers" and get(data, ["duration"]) is None:
        put(data, part.path("count"), Bare(NEW_COUNT))
    return [part]


def set_value(data: Map, part: Part, field: str, value: Any) -> None:
    """`field` is a key, or two with a dot between. None removes it."""
    path = part.path(*field.split(".", 1))
    if value is None:
        remove(data, path)
    else:
        put(data, path, value)


def rename(data: Map, part: Part, name: str) -> Selection:
    held = get(data, [part.section])
    if not name:
        raise InputError(f"Every {NOUNS[part.section]} needs a name.")
    if name != part.name and name in held:
        raise InputError(f"Another {NOUNS[part.section]} is named '{name}'.")
    for mention in mentions(data):
        if mention.named == part:
            put(data, mention.at, _renamed(get(data, mention.at), part.name, name))
    put(data, [part.section], _renamed(held, part.name, name))
    return [Part(part.section, name)]


def _renamed(held: Any, old: str, new: str) -> Any:
    if isinstance(held, dict):
        return {new if key == old else key: value for key, value in held.items()}
    if isinstance(held, list):
        return [Bare(new) if each == old else each for each in held]
    return Bare(new + held.removeprefix(old))  # worker-2 keeps its number


def delete(data: Map, part: Part) -> Selection:
    _cut(data, (each for each in mentions(data) if each.named == part and each.owner != part), part.path())
    return []


def disconnect(data: Map, source: Part, target: Part) -> Selection:
    _cut(data, (each for each in mentions(data) if each.arrow == (source, target)))
    return []


def _cut(data: Map, cut: Iterable[Mention], *also: KeyPath) -> None:
    gone = set(map(tuple, also))
    for mention in list(cut):
        held, name = get(data, mention.at), mention.named.name
        if not isinstance(held, list | dict) or set(names_at(data, mention.at)) <= {name}:
            gone.update(map(tuple, mention.goes))
        elif isinstance(held, dict):
            held.pop(name, None)
        else:
            held[:] = [each for each in held if each != name]
    for path in sorted(gone, key=_place_in_list, reverse=True):  # so that no item moves up before its turn
        remove(data, path)


def _place_in_list(path: KeyPath) -> int:
    return int(path[1]) if path[0] in LISTS else 0
