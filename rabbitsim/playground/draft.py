"""A scenario that is being built. A client that is not connected yet is no mistake here: it is only left out."""

from functools import cached_property, lru_cache
from pathlib import Path

from rabbitsim.playground.editing.connecting import is_connected
from rabbitsim.playground.editing.mentions import mentions
from rabbitsim.playground.editing.parts import Part, get, parts_of
from rabbitsim.preflight.rehearsal import Rehearsal, rehearse
from rabbitsim.scenario import Scenario, document, overrides
from rabbitsim.scenario.document import Map
from rabbitsim.scenario.input_file import InputFile
from rabbitsim.scenario.loader import as_mapping, checked, validated
from rabbitsim.scenario.location import ScenarioDocument

FILE = Path("scenario.yaml")


def as_file(text: str) -> InputFile:
    return InputFile(FILE, text.encode(errors="replace"))


class Draft:
    """Each property raises InputError if the text has a mistake that stands in its way."""

    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def typed(self) -> Map:
        data = document.read(as_file(self.text))
        return Map() if data is None else as_mapping(data, FILE)

    @cached_property
    def unconnected(self) -> list[Part]:
        clients = parts_of(self.typed, "publishers", "consumers")
        return [part for part in clients if not is_connected(self.typed, part)]

    @cached_property
    def connected(self) -> Map:
        """Without the unconnected clients, and without the events and work times that name them."""
        data: Map = document.copy(self.typed, FILE)
        naming = [each for each in mentions(data) if each.named in self.unconnected]
        for number in sorted({int(each.owner.name) for each in naming if each.owner.section == "events"}, reverse=True):
            overrides.apply(data, f"events.{number}", None)  # the others keep their lines
        for mention in naming:
            if mention.owner.section == "consumers":
                get(data, mention.at).pop(mention.named.name)
        for part in self.unconnected:
            get(data, [part.section]).pop(part.name)
        return data

    @cached_property
    def unchecked(self) -> Scenario:
        """Each key is valid by itself. That is enough for a slider, which must be able to take back a mistake."""
        return validated(ScenarioDocument(self.connected, FILE, None))

    @cached_property
    def scenario(self) -> Scenario:
        """As far as a picture needs it: a publisher may have no end."""
        return self._checked(to_run=False)

    @cached_property
    def rehearsal(self) -> Rehearsal:
        return rehearse(self.scenario)

    @cached_property
    def runnable(self) -> Scenario:
        return self._checked(to_run=True)

    def _checked(self, to_run: bool) -> Scenario:
        if self.unconnected:
            validated(ScenarioDocument(self.typed, FILE, None))  # their own keys must be right all the same
        return checked(ScenarioDocument(self.connected, FILE, None, self.text), to_run)


@lru_cache(maxsize=32)  # one change brings several questions, and a session by hand has several versions
def draft_of(text: str) -> Draft:
    return Draft(text)
