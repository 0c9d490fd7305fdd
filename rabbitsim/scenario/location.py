"""Where a scenario came from, so that any later complaint can name the file and line."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rabbitsim.errors import InputError
from rabbitsim.scenario.document import Map, Place, Seq

KeyPath = Sequence[str | int]
NO_FILES = "the playground reads no file that a scenario names."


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
    folder: Path | None  # absolute, because a comparison runs in other processes. With None, it may name no file
    text: str = ""  # of the file

    @property
    def stem(self) -> str:
        return self.file.stem if self.file else "scenario"

    def resolve(self, name: str) -> Path:
        """A path that the scenario names is relative to its file."""
        if self.folder is None:
            raise ValueError(f"{NO_FILES} Give the times themselves, like {{percentiles: {{p50: 40ms, p99: 900ms}}}}.")
        return self.folder / name

    def error(self, path: KeyPath, cause: str) -> InputError:
        dotted, place = ".".join(map(str, path)), self._place(path)
        problem = f"{dotted}: {cause}" if path and not str(place).startswith(f"{dotted}=") else cause
        if isinstance(place, str):
            mistake = InputError(problem, f"{self.file.name}, with {place}" if self.file else place)
        else:
            mistake = InputError(problem, self.file, place)
        mistake.path, mistake.cause = path, cause
        return mistake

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
