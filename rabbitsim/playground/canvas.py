"""The player's stage as something to edit: each box knows its part of the scenario, and stands where it was put."""

from collections import Counter
from dataclasses import replace
from typing import Annotated

from pydantic import BaseModel, Field

from rabbitsim.analysis.rows import Rows
from rabbitsim.playground.draft import Draft
from rabbitsim.playground.editing.parts import NOUNS, Part, parts_of
from rabbitsim.render.diagram.focus import focus_on
from rabbitsim.render.diagram.folding import ROOMY, fold_graph
from rabbitsim.render.diagram.geometry import Direction
from rabbitsim.render.diagram.graph import Graph, GraphNode, Id, NodeKind
from rabbitsim.render.diagram.manual_layout import in_line, moved
from rabbitsim.render.player.moves import Json, name_of
from rabbitsim.render.player.stage import Layouts, stage

SECTIONS = {kind: section for section, kind in NOUNS.items()}
CLIENTS = (NodeKind.PUBLISHER, NodeKind.CONSUMER)
BEING_BUILT, CROWDED = 12, 24  # boxes: so few that loose ones are kept in line, and more than fit a screen
Coordinate = Annotated[float, Field(ge=-20_000, le=20_000)]


class View(BaseModel, defer_build=True):
    """How the user has arranged the picture. It is no part of the scenario."""

    places: dict[str, tuple[Coordinate, Coordinate]] = {}  # the centres of the boxes, once any was moved
    shape: str = Direction.RIGHT  # of the layout in which they were
    focus: str = ""  # a part. Of a crowded picture, only what feeds it and what it feeds is shown

    def renamed(self, old: Part, new: Part) -> "View":
        def place(name: str) -> str:
            box, _, part = name.partition("|")
            return f"{box}|{new.id}" if part == old.id else name

        return self.model_copy(update={"places": {place(name): at for name, at in self.places.items()}})


def canvas(draft: Draft, rows: Rows, graph: Graph, view: View, growing: bool = False) -> Json:
    parts = _parts_by_box(draft, graph)
    graph = _with_every_part(draft, graph, parts)
    is_crowded = len(fold_graph(graph)) > CROWDED
    if is_crowded and (centres := {box for box, part in parts.items() if part.id == view.focus}):
        graph = _editable(focus_on(graph, centres), draft)
    places = _place_names(graph, parts)

    def arranged(layouts: Layouts) -> Layouts:
        shape = view.shape if view.shape in layouts else Direction.RIGHT
        names = (places[node.kind, node.members[0]] for node in layouts[shape].nodes)
        if centres := {index: view.places[name] for index, name in enumerate(names) if name in view.places}:
            return {shape: moved(layouts[shape], centres)}
        if len(graph) <= BEING_BUILT and not all(graph.degree(box) for box in graph):
            return {Direction.RIGHT: in_line(layouts[Direction.RIGHT])}
        return layouts

    staged = stage(rows, graph, arranged, growing=growing)
    boxes = {(kind, name_of(kind, name)): (kind, name) for kind, name in graph}
    for node in (node for layout in staged["layouts"] for node in layout["nodes"]):
        own = [boxes[node["kind"], name] for name in node["names"]]
        node["place"] = places[own[0]]
        node["parts"] = list(dict.fromkeys(parts[box].id for box in own if box in parts))
    return {"stage": staged, "isCrowded": is_crowded}


def _parts_by_box(draft: Draft, graph: Graph) -> dict[Id, Part]:
    """A replica belongs to its group, and a queue that the broker has named to the client that reads it."""
    scenario, parts = draft.scenario, {}
    groups = {
        name: Part(section, group)
        for section, clients in (("publishers", scenario.publishers), ("consumers", scenario.consumers))
        for group, spec in clients.items()
        for name in spec.names(group)
    }
    for kind, name in graph:
        readers = [groups[each] for own, each in graph.successors((kind, name)) if own in CLIENTS and each in groups]
        if kind in CLIENTS and name in groups:
            is_named = name in getattr(scenario, SECTIONS[kind])
            parts[kind, name] = Part(SECTIONS[kind], name) if is_named else groups[name]
        elif kind is NodeKind.QUEUE and name not in scenario.queues and readers:
            parts[kind, name] = readers[0]
        elif kind in (NodeKind.QUEUE, NodeKind.EXCHANGE):
            parts[kind, name] = Part(SECTIONS[kind], name)
    return parts


def _with_every_part(draft: Draft, graph: Graph, parts: dict[Id, Part]) -> Graph:
    """A client that took no part in the run needs a box all the same. It is added to `parts`."""
    nodes, drawn = graph.node_records(), set(parts.values())
    for part in parts_of(draft.typed, "publishers", "consumers"):
        if part not in drawn:
            note = "not connected" if part in draft.unconnected else "idle in this run"
            nodes.append(GraphNode(NodeKind(NOUNS[part.section]), part.name, part.name, (note,)))
            parts[nodes[-1].id] = part
    return _editable(Graph.of(graph.vhost, nodes, graph.edge_records()), draft)


def _editable(graph: Graph, draft: Draft) -> Graph:
    """While there is room, every part keeps a box of its own, to be dragged from."""
    named = {(NOUNS[part.section], part.name) for part in parts_of(draft.typed)} & set(graph)
    if len(named) > ROOMY:
        named = set()
    nodes = (replace(node, stays_apart=node.id in named) for node in graph.node_records())
    return Graph.of(graph.vhost, nodes, graph.edge_records())


def _place_names(graph: Graph, parts: dict[Id, Part]) -> dict[Id, str]:
    """Names that hold from one run to the next, as those of server-named queues do not."""
    seen, names = Counter[tuple[str, str]](), {}
    for kind, name in graph:
        owner = parts[kind, name].id if (kind, name) in parts else name
        seen[kind, owner] += 1
        names[kind, name] = f"{kind} {seen[kind, owner]}|{owner}"
    return names
