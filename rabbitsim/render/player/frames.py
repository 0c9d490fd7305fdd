"""A window of a run as frames. The page and the GIF only show them, so the two cannot disagree."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from rabbitsim.analysis.rows import Rows
from rabbitsim.model.life import Kind
from rabbitsim.render.diagram.geometry import Layout, PlacedEdge, PlacedNode
from rabbitsim.render.diagram.graph import Emphasis, Graph, NodeKind, TextStyle
from rabbitsim.render.player import gauges
from rabbitsim.render.player.action import Action, Trip
from rabbitsim.render.player.sprites import Sprite
from rabbitsim.render.player.stage import Stage
from rabbitsim.render.player.state import CHANGES, Part, Spot, State
from rabbitsim.render.player.steps import Row, Step, caption, gather
from rabbitsim.render.player.window import Window, describe, seconds

TROUBLE = (Kind.FAULT, Kind.FAILED, Kind.DEAD_LETTERED, Kind.DROPPED, Kind.LOST, Kind.ABANDONED, Kind.TIMED_OUT)


class Look(NamedTuple):
    """How a node or an edge differs from the plain diagram."""

    part: Part
    emphasis: Emphasis
    missed: tuple[int, ...] = ()  # the lines of its label whose bindings did not match


class Frame(NamedTuple):
    time: int
    caption: str
    aside: str
    sprites: frozenset[Sprite]
    looks: frozenset[Look]
    trips: Sequence[Trip] = ()  # what travels between the frame before and this one
    step: Sequence[Row] = ()
    marks: frozenset[Sprite] = frozenset()  # those of its sprites that are there for this step only

    @property
    def is_trouble(self) -> bool:
        return any(row.fact.kind in TROUBLE for row in self.step)


@dataclass(frozen=True)
class Animation:
    """The frames of a window of a run, and the diagram on which they are drawn."""

    rows: Rows
    window: Window
    layout: Layout
    frames: list[Frame]  # the opening, and one for each step
    note: str

    def drawn(self, look: Look) -> PlacedNode | PlacedEdge:
        """The node or edge as it is drawn with this look."""
        kind, at = look.part
        if kind == "node":
            return replace(self.layout.nodes[at], emphasis=look.emphasis)
        edge = self.layout.edges[at]
        lines = (
            line._replace(style=TextStyle.MISSED) if n in look.missed else line for n, line in enumerate(edge.lines)
        )
        return replace(edge, emphasis=look.emphasis, lines=tuple(lines))


def animate(rows: Rows, graph: Graph, window: Window) -> Animation:
    steps, complete = gather(rows, window)
    stage = Stage(rows, graph, steps)
    state = State(rows, stage, window, steps)
    peaks = _peaks(state, steps)
    declarable = {part for fact in rows.facts if fact.kind is Kind.DECLARED for part in state.parts(fact.detail)}
    everything = [("node", at) for at in range(len(stage.nodes))] + [("edge", at) for at in range(len(stage.edges))]

    def sprites_of(part: Part) -> frozenset[Sprite]:
        return frozenset(gauges.of_node(state, part[1], peaks) if part[0] == "node" else gauges.of_edge(state, part[1]))

    shown = {part: sprites_of(part) for part in everything}
    legend, absent = frozenset(gauges.legend(stage)), set(_absent(state, declarable))
    opening = f"This is how things stand at {seconds(window.start)}." if window.start else "The run begins."
    aside = "" if steps else "Nothing happens in this part of the run."
    frames = [Frame(window.start, opening, aside, legend.union(*shown.values()), _looks(stage, absent, None))]
    for step in steps:
        changed: set[Part] = set()
        for row in step:
            state.apply(row)
            changed.update(("edge" if what == "on edge" else "node", at) for (what, at), _ in state.effects(row.fact))
        if step[0].fact.kind in CHANGES:
            changed.update(state.parts(step[0].fact.detail) or everything)
            absent = set(_absent(state, declarable))
        before = {part: shown[part] for part in sorted(changed)}
        after = {part: sprites_of(part) for part in before}
        shown |= after
        action = Action(state, step, before, after)
        lasting, looks = legend.union(*shown.values()), _looks(stage, absent, action)
        marks = frozenset(action.marks) - lasting
        frames.append(Frame(step[0].time, *caption(step, rows), lasting | marks, looks, action.trips, step, marks))
    note = describe(window, rows, None if complete else frames[-1].time)
    if stage.left_out:
        note += f" {stage.left_out:,} more boxes of the routing graph are not shown."
    return Animation(rows, window, stage.layout, frames, note)


def _peaks(state: State, steps: Sequence[Step]) -> Counter[Spot]:
    """The most messages that each place holds during these steps."""
    counts, peaks = state.counts.copy(), state.counts.copy()
    for row in (row for step in steps for row in step):
        for place, delta in state.effects(row.fact):
            counts[place] += delta
            peaks[place] = max(peaks[place], counts[place])
    return peaks


def _absent(state: State, declarable: set[Part]) -> Iterator[Part]:
    """The nodes and edges that are drawn dim: not declared yet, deleted, or down."""
    stage = state.stage
    gone = {part for part in declarable if not state.declared[part]}
    for at, node in enumerate(stage.nodes):
        if node.kind in (NodeKind.EXCHANGE, NodeKind.QUEUE):
            down = ("", "restart") in state.faults[None]
        else:
            down = len({client for client, fault in state.faults[at] if fault != "blocked"}) == len(node.members)
        if down:
            gone.add(("node", at))
    yield from gone
    for at, edge in enumerate(stage.edges):
        if ("node", edge.source) in gone or ("node", edge.target) in gone:
            yield "edge", at


def _looks(stage: Stage, absent: set[Part], action: Action | None) -> frozenset[Look]:
    looks = {part: Look(part, Emphasis.DIM) for part in absent}
    if action:
        looks |= {part: Look(part, Emphasis.LIT) for part in action.lit if part[0] == "edge" or part not in absent}
        for at, matched in action.matched.items():
            part = "edge", at
            keys = {n: line.bindings for n, line in enumerate(stage.edges[at].lines) if line.style is TextStyle.KEY}
            missed = tuple(n for n, bindings in keys.items() if matched.isdisjoint(bindings))
            if part not in action.lit:
                looks[part] = Look(part, Emphasis.DIM)
            elif len(missed) < len(keys):  # otherwise the key that matched is hidden behind "and 6 more"
                looks[part] = Look(part, Emphasis.LIT, missed)
    return frozenset(looks.values())
