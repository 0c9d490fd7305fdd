"""Reads and changes the parts of a scenario as the user typed it, even if the scenario has mistakes."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from rabbitsim.broker.vhost import BUILT_IN_EXCHANGES
from rabbitsim.scenario import overrides
from rabbitsim.scenario.document import Map
from rabbitsim.scenario.location import KeyPath, find_key, plain_key
from rabbitsim.scenario.schema import Scenario

NOUNS = {
    "publishers": "publisher",
    "exchanges": "exchange",
    "bindings": "binding",
    "queues": "queue",
    "consumers": "consumer",
    "policies": "policy",
    "resources": "resource",
    "events": "event",
}
LIST_SECTIONS = ("bindings", "events")  # the parts of the other sections have names
ORDER = list(Scenario.model_fields)


class Part(NamedTuple):
    section: str
    name: str  # in a list section, the index

    @classmethod
    def of(cls, id: str) -> "Part":
        section, _, name = id.partition(":")
        return cls(section, name)

    @property
    def id(self) -> str:
        return f"{self.section}:{self.name}"

    def path(self, field: str = "") -> KeyPath:
        """Return the path of this part, or of one of its fields. A field is one key, or two keys joined by a dot."""
        keys = field.split(".", 1) if field else []
        if not self.section:
            return tuple(keys)
        return (self.section, int(self.name) if self.section in LIST_SECTIONS else self.name, *keys)


TOP_LEVEL = Part("", "")  # stands for the scenario's top-level keys, such as `duration`
DEFAULT_EXCHANGE = Part("exchanges", "")


def parts_of(data: Map, *sections: str) -> Iterator[Part]:
    for section in sections or NOUNS:
        items = get(data, [section])
        if isinstance(items, list if section in LIST_SECTIONS else dict):
            yield from (Part(section, str(name)) for name in (range(len(items)) if section in LIST_SECTIONS else items))


def get(data: Map, path: KeyPath) -> Any:
    """Return the value at `path`, or None if there is no value."""
    node: Any = data
    for depth, step in enumerate(path):
        if isinstance(node, dict):
            node = node.get(_key_as_written(node, path, depth))
        else:
            node = node[step] if isinstance(node, list) and isinstance(step, int) and 0 <= step < len(node) else None
    return node


def put(data: Map, path: KeyPath, value: Any) -> None:
    *parent_path, last = path
    if not isinstance(get(data, parent_path), list if isinstance(last, int) else dict):
        put(data, parent_path, Map())
    parent = get(data, parent_path)
    key = last if isinstance(parent, list) else _key_as_written(parent, path, len(parent_path))
    is_new_section = not parent_path and key not in data and key in ORDER
    parent[key] = value
    if is_new_section:  # move it behind the last section that comes before it in the manual
        keys = list(data)[:-1]
        earlier = [index for index, each in enumerate(keys) if plain_key(each) in ORDER[: ORDER.index(str(key))]]
        for later in keys[max(earlier, default=-1) + 1 :]:
            data[later] = data.pop(later)


def append(data: Map, section: str, part: dict[str, Any]) -> None:
    existing = get(data, [section])
    put(data, [section], [*(existing if isinstance(existing, list) else []), part])


def remove(data: Map, path: KeyPath) -> None:
    """Remove the value at `path`. A parent that becomes empty is removed too, unless that parent is a part."""
    *parent_path, last = path
    parent = get(data, parent_path)
    if isinstance(parent, list) and isinstance(last, int):
        overrides.apply(data, f"{path[0]}.{last}", None)  # the section's other parts keep their line numbers
    elif isinstance(parent, dict) and (key := _key_as_written(parent, path, len(parent_path))) in parent:
        del parent[key]
    else:
        return
    if parent_path and not parent and not (len(parent_path) == 2 and parent_path[0] in NOUNS):
        remove(data, parent_path)


def _key_as_written(node: Any, path: KeyPath, depth: int) -> str:
    """Return a key as the document spells it. A schema key may be in any case, but a part's name must be exact."""
    key = str(path[depth])
    return key if depth == 1 and path[0] in NOUNS else find_key(node, key) or key


def exchange_type(data: Map, exchange: Part) -> str:
    built_in = {each.name: each.type for each in BUILT_IN_EXCHANGES}
    return str(get(data, exchange.path("type")) or built_in.get(exchange.name, "direct")).lower()
