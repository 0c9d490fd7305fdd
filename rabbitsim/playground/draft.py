"""A scenario that is being built. A client that is not connected yet is left out, and does not count as a mistake."""

from functools import cached_property, lru_cache
from pathlib import Path

from rabbitsim.playground.editing.arrows import is_connected
from rabbitsim.playground.editing.edits import unlink
from rabbitsim.playground.editing.parts import Part, get, parts_of
from rabbitsim.playground.editing.references import references
from rabbitsim.preflight.rehearsal import Rehearsal, rehearse
from rabbitsim.scenario import Scenario, document
from rabbitsim.scenario.document import Map
from rabbitsim.scenario.input_file import InputFile
from rabbitsim.scenario.loader import as_mapping, checked, validated
from rabbitsim.scenario.location import ScenarioDocument

FILE = Path("scenario.yaml")


def as_file(text: str) -> InputFile:
    return InputFile(FILE, text.encode(errors="replace"))


class Draft:
    """A property raises InputError if a mistake in the text prevents it from being computed."""

    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def raw(self) -> Map:
        data = document.read(as_file(self.text))
        return Map() if data is None else as_mapping(data, FILE)

    @cached_property
    def unconnected(self) -> list[Part]:
        clients = parts_of(self.raw, "publishers", "consumers")
        return [part for part in clients if not is_connected(self.raw, part)]

    @cached_property
    def connected(self) -> Map:
        """The values without the unconnected clients, and without the events and work times that refer to them."""
        data: Map = document.copy(self.raw, FILE)
        unlink(data, (each for each in references(data) if each.target in self.unconnected))
        for part in self.unconnected:
            get(data, [part.section]).pop(part.name)
        return data

    @cached_property
    def unchecked(self) -> Scenario:
        """The scenario with each key validated alone, so that a slider can still undo a conflict between keys."""
        return validated(ScenarioDocument(self.connected, FILE, None))

    @cached_property
    def scenario(self) -> Scenario:
        """The scenario, checked enough to be drawn. For example, a publisher that never stops is allowed."""
        return self._checked(to_run=False)

    @cached_property
    def rehearsal(self) -> Rehearsal:
        return rehearse(self.scenario)

    @cached_property
    def runnable(self) -> Scenario:
        return self._checked(to_run=True)

    def _checked(self, to_run: bool) -> Scenario:
        if self.unconnected:
            validated(ScenarioDocument(self.raw, FILE, None))  # the unconnected clients must be valid too
        return checked(ScenarioDocument(self.connected, FILE, None, self.text), to_run)


@lru_cache(maxsize=32)  # one edit causes several requests, and a session by hand replays several versions of the text
def draft_of(text: str) -> Draft:
    return Draft(text)
