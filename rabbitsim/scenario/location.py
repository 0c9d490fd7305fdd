"""Where a scenario came from, so that any later complaint can name the file and line."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rabbitsim.errors import InputError
from rabbitsim.scenario.document import Map, Place, Seq

KeyPath = Sequence[str | int]


def plain_key(key: str) -> str:
    """`Auto-Ack` is `auto_ack`."""
    return key.strip().lower().replace("-", "_").replace(" ", "_")


def find_key(data: Map, key: str) -> str | None:
    """The key as the document spells it."""
    return key if key in data else next((each for each in data if plain_key(each) == plain_key(key)), None)


@dataclass(frozen=True)
class ScenarioDocument:
    """A scenario as it was written, with its lines."""

    data: Map
    file: Path | None
    folder: Path  # absolute, because a comparison runs in other processes
    text: str = ""  # of the file

    @property
    def stem(self) -> str:
        return self.file.stem if self.file else "scenario"

    def resolve(self, name: str) -> Path:
        """A path that the scenario names is relative to its file."""
        return self.folder / name

    def error(self, path: KeyPath, problem: str) -> InputError:
        dotted, place = ".".join(map(str, path)), self._place(path)
        if path and not str(place).startswith(f"{dotted}="):
            problem = f"{dotted}: {problem}"
        if isinstance(place, str):
            return InputError(problem, f"{self.file.name}, with {place}" if self.file else place)
        return InputError(problem, self.file, place)

    def _place(self, path: KeyPath) -> Place:
        """The place of the deepest step of the path that the document has."""
        node: Any = self.data
        place: Place = None
        for step in path:
            key = find_key(node, str(step)) if isinstance(node, Map) else step
            if key is None or not isinstance(node, Map | Seq):
                break
            node, place = node[key], node.places.get(key) or place  # type: ignore[index]
        return place
