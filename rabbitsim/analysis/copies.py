"""Every copy of every message: how it began, and where it is at the end of the run."""

from dataclasses import dataclass

import numpy as np

from rabbitsim.analysis.rows import Array, Rows, chunks
from rabbitsim.model.life import Kind, Place
from rabbitsim.model.trace import Fact

CODES = {place: code for code, place in enumerate(Place)}


@dataclass
class Copies:
    """Arrays with one element for each copy. Copy 0 means "no copy", and its place is NOWHERE."""

    facts: list[Fact]
    numbers: Array
    parents: Array
    began: Array  # the index of the fact in the copy's first row
    arrived: Array  # the index of the fact that moved the copy to its last place
    places: Array  # the copy's last place, as a number from CODES

    def at(self, *places: Place) -> Array:
        """Return for each copy whether it is in one of these places."""
        return np.array([place in places for place in CODES]).take(self.places)

    def began_as(self, *kinds: Kind) -> Array:
        """Return for each copy whether its first row has one of these kinds."""
        return np.array([fact.kind in kinds for fact in self.facts])[self.began]

    def place(self, copy: int) -> Place:
        return list(Place)[int(self.places[copy])]


def copies_of(rows: Rows) -> Copies:
    def targets(brokers_half: bool) -> Array:
        """Return for each fact the place to which it moves this half of a copy, or 0 if it does not move it."""
        moved = ([m.target for m in fact.moves if m.is_brokers_half == brokers_half] for fact in rows.facts)
        return np.array([CODES[each[0]] if each else 0 for each in moved], np.uint8)

    broker, client = targets(True), targets(False)
    began = _last_fact(rows, np.array([fact.begins_copy for fact in rows.facts]))
    by_broker, by_client = _last_fact(rows, broker > 0), _last_fact(rows, client > 0)
    brokers_half, clients_half = broker[by_broker], client[by_client]
    brokers_half[rows.parents[np.array([fact.renews for fact in rows.facts])[began]]] = CODES[Place.PASSED_ON]
    let_go = np.isin(clients_half, [CODES[Place.NOWHERE], CODES[Place.LET_GO]])
    places = np.where(let_go, brokers_half, clients_half)
    return Copies(rows.facts, rows.numbers, rows.parents, began, np.where(let_go, by_broker, by_client), places)


def _last_fact(rows: Rows, wanted: Array) -> Array:
    """Return for each copy its last fact that is `wanted`. The default is fact 0, which moves nothing."""
    last = np.zeros(len(rows.parents), np.uint32)
    for copies, fact_ids in zip(chunks(rows.copies), chunks(rows.fact_ids), strict=True):
        selected = np.flatnonzero(wanted.take(fact_ids))
        last.put(copies.take(selected), fact_ids.take(selected))  # where a copy repeats, numpy assigns the last value
    return last
