"""Records where a scenario came from, so that any later error can name the file and the line."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rabbitsim.errors import InputError
from rabbitsim.scenario.document import Map, Place, Seq

KeyPath = Sequence[str | int]
NO_FILES = "the playground reads no file that a scenario names."


def plain_key(key: str) -> str:
    """Return the key in its standard spelling: `Auto-Ack` becomes `auto_ack`."""
    return key.strip().lower().replace("-", "_").replace(" ", "_")


def find_key(data: Map, key: str) -> str | None:
    """Return the key as the document spells it, or None if the document does not have it."""
    return key if key in data else next((each for each in data if plain_key(each) == plain_key(key)), None)


@dataclass(frozen=True)
class ScenarioDocument:
    """A scenario as it was written, with its line numbers."""

    data: Map
    file: Path | None
    folder: Path | None  # absolute, because comparisons run in other processes. None if no file may be read
    text: str = ""  # the content of the file

    def resolve(self, name: str) -> Path:
        """Return the path of a file that the scenario names. The name is relative to the scenario's folder."""
        if self.folder is None:
            raise ValueError(f"{NO_FILES} Give the times themselves, like {{percentiles: {{p50: 40ms, p99: 900ms}}}}.")
        if "://" in name:  # it is not repeated, because a URL may hold a password
            raise InputError("a scenario can name a file, but not a URL. Save the page first, as with `curl -o FILE`.")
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
        """Return the line or override of the path's last key. If that key is missing, use its nearest parent."""
        node: Any = self.data
        place: Place = None
        for step in path:
            key = find_key(node, str(step)) if isinstance(node, Map) else step
            if key is None or not isinstance(node, Map | Seq):
                break
            node, place = node[key], node.places.get(key) or place  # type: ignore[index]
        return place
