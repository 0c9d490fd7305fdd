"""The parts of a scenario as it was typed, mistakes and all, and the way to each of their values."""

from collections.abc import Iterator
from typing import Any, NamedTuple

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
LISTS = ("bindings", "events")  # the parts of the other sections have names
ORDER = list(Scenario.model_fields)


class Part(NamedTuple):
    section: str
    name: str  # in a list, its number

    @classmethod
    def of(cls, id: str) -> "Part":
        section, _, name = id.partition(":")
        return cls(section, name)

    @property
    def id(self) -> str:
        return f"{self.section}:{self.name}"

    def path(self, *keys: str) -> KeyPath:
        if not self.section:
            return keys
        return (self.section, int(self.name) if self.section in LISTS else self.name, *keys)


WHOLE = Part("", "")  # the keys of the scenario itself
DEFAULT_EXCHANGE = Part("exchanges", "")


def parts_of(data: Map, *sections: str) -> Iterator[Part]:
    for section in sections or NOUNS:
        held = get(data, [section])
        if isinstance(held, list if section in LISTS else dict):
            yield from (Part(section, str(name)) for name in (range(len(held)) if section in LISTS else held))


def get(data: Map, path: KeyPath) -> Any:
    """None where there is nothing."""
    node: Any = data
    for depth, step in enumerate(path):
        if isinstance(node, dict):
            node = node.get(_spelt(node, path, depth))
        else:
            node = node[step] if isinstance(node, list) and isinstance(step, int) and 0 <= step < len(node) else None
    return node


def put(data: Map, path: KeyPath, value: Any) -> None:
    *above, last = path
    if not isinstance(get(data, above), list if isinstance(last, int) else dict):
        put(data, above, Map())
    holder = get(data, above)
    key = last if isinstance(holder, list) else _spelt(holder, path, len(above))
    is_new_section = not above and key not in data and key in ORDER
    holder[key] = value
    if is_new_section:  # it follows the last of those that come before it in the manual
        keys = list(data)[:-1]
        earlier = [index for index, each in enumerate(keys) if plain_key(each) in ORDER[: ORDER.index(str(key))]]
        for later in keys[max(earlier, default=-1) + 1 :]:
            data[later] = data.pop(later)


def remove(data: Map, path: KeyPath) -> None:
    """What is left empty goes too, unless it is a part."""
    *above, last = path
    holder = get(data, above)
    if isinstance(holder, list) and isinstance(last, int):
        del holder[last]
    elif isinstance(holder, dict) and (key := _spelt(holder, path, len(above))) in holder:
        del holder[key]
    else:
        return
    if above and not holder and not (len(above) == 2 and above[0] in NOUNS):
        remove(data, above)


def _spelt(node: Any, path: KeyPath, depth: int) -> str:
    """Our own keys may be in any case. A part's name is exact."""
    key = str(path[depth])
    return key if depth == 1 and path[0] in NOUNS else find_key(node, key) or key
