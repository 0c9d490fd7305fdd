"""The stage: the diagram that a run is played on, with room for messages in its boxes. `js/stage.js` reads it."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace

from rabbitsim.analysis.rows import Rows
from rabbitsim.model.life import IN_QUEUES, Kind, Place
from rabbitsim.model.topology import Subscription
from rabbitsim.model.trace import Flag
from rabbitsim.render import palette
from rabbitsim.render.diagram.folding import fold_graph
from rabbitsim.render.diagram.geometry import Direction, Layout, PlacedEdge, PlacedNode
from rabbitsim.render.diagram.graph import Emphasis, Graph, Id, NodeKind, NodeState, TextStyle
from rabbitsim.render.diagram.picture import Diagram
from rabbitsim.render.diagram.scene import Text, scene
from rabbitsim.render.diagram.svg import mark_to_svg
from rabbitsim.render.diagram.themes import FONTS, THEMES, Theme
from rabbitsim.render.diagram.wrapping import in_two_rows
from rabbitsim.render.player.moves import Json, binding_name, name_of
from rabbitsim.render.player.styles import styles

COLUMNS, CHIP_HEIGHT, GAP, LINE, BAR = 5, 17, 2, 14, 6  # chips (one for each message) per row, then lengths in points
MAX_NODES = 80

Layouts = dict[str, Layout]  # layouts of one graph, by shape: right, down or rows


def stage(rows: Rows, graph: Graph, arranged: Callable[[Layouts], Layouts] = dict, *, growing: bool = False) -> Json:
    """Return the stage as JSON. With `growing`, boxes get room for future events, so they do not move later."""
    handlers = rows.run.shows(Place.HANDLING)
    totals = rows.tally(lambda fact: Flag.AUTO_ACK if fact.detail is Flag.AUTO_ACK else fact.kind)
    used = {Place.READY, *(move.target for fact, _ in rows.counts if fact.queue for move in fact.moves)}
    if growing and any(isinstance(fact.detail, Subscription) and not fact.detail.auto_ack for fact in rows.facts):
        used.add(Place.UNACKED)
    elif totals[Kind.DELIVERED] == totals[Flag.AUTO_ACK]:
        used.discard(Place.UNACKED)
    places = [place for place in Place if place in IN_QUEUES & used]
    prefetches = [fact.detail.prefetch for fact in rows.facts if isinstance(fact.detail, Subscription)]
    slot_rows = 2 if max(prefetches, default=0) > COLUMNS else 1
    chip = 27 if len(rows.due) <= 1000 else 32 if len(rows.due) <= 10_000 else 35

    width, chips = COLUMNS * (chip + GAP) - GAP, CHIP_HEIGHT + GAP
    losses = LINE if growing or rows.kinds & {Kind.DROPPED, Kind.DEAD_LETTERED} else 0
    room: dict[str, tuple[float, float]] = {
        NodeKind.PUBLISHER: (62, LINE - 3),
        NodeKind.LOST: (40, LINE - 3),
        NodeKind.QUEUE: (width, len(places) * (LINE + chips) + BAR - 2 + losses),
        NodeKind.CONSUMER: (width, LINE + slot_rows * chips + LINE * (2 if handlers else 1) - 2),
    }
    folded = fold_graph(graph)
    shown = _busiest(folded)
    left_out = len(folded) - len(shown)
    layouts = {str(direction): Diagram([shown], direction=direction).layout_with_room(room) for direction in Direction}
    if wrapped := in_two_rows(layouts[Direction.RIGHT]):
        layouts["rows"] = wrapped
    return {
        "layouts": [{"shape": shape} | _layout(layout, rows.streams) for shape, layout in arranged(layouts).items()],
        "places": places,
        "handlers": handlers,
        "sizes": {"columns": COLUMNS, "chip": [chip, CHIP_HEIGHT], "gap": GAP, "line": LINE, "bar": BAR}
        | {"slotRows": slot_rows, "smallestText": FONTS[TextStyle.DETAIL].size},
        "themes": {name: _theme(theme) for name, theme in THEMES.items()},
        "note": f"{left_out:,} quieter boxes of the routing graph are not shown." if left_out else "",
    }


def _busiest(graph: Graph) -> Graph:
    """Return the MAX_NODES busiest nodes. The run's totals are removed, because they are true only at the last step."""
    traffic = Counter[Id](dict.fromkeys(graph, 0))
    for edge in graph.edge_records():
        traffic.update(dict.fromkeys(edge.hop, edge.messages or 0))
    kept = dict(traffic.most_common(MAX_NODES))
    nodes = (replace(node, counts=None) for node in graph.node_records() if node.id in kept)
    return Graph.of(graph.vhost, nodes, (replace(edge, messages=None) for edge in graph.edge_records()))


def _theme(theme: Theme) -> Json:
    colours = {name: getattr(theme, name) for name in ("paper", "ink", "muted", "blue", "red")}
    colours |= {"ready": palette.READY, "done": palette.HANDLING}
    return {"colours": colours, "styles": {name: style._asdict() for name, style in styles(theme).items()}}


def _layout(layout: Layout, streams: set[str]) -> Json:
    bare = replace(layout, nodes=(), edges=(), frames=(), legend=())

    def drawn(part: Layout) -> Iterator[tuple[str, list[str]]]:
        """Yield each theme's name with a list of SVG: first all the shapes, then each line of text."""
        for name, theme in THEMES.items():
            marks = list(scene(part, theme))
            shapes = "".join(mark_to_svg(mark) for mark in marks if not isinstance(mark, Text))
            yield name, [shapes, *(mark_to_svg(mark) for mark in marks if isinstance(mark, Text))]

    def node(node: PlacedNode) -> Json:
        looks = {e or "plain": dict(drawn(replace(bare, nodes=(replace(node, emphasis=e),)))) for e in Emphasis}
        names = [name_of(node.kind, name) for name in node.members]
        state = {"real": node.state is NodeState.REAL, "stream": node.members[0] in streams}
        return {"kind": node.kind, "names": names, "box": node.box, "room": node.room, "looks": looks, **state}

    def edge(edge: PlacedEdge) -> Json:
        looks = {e or "plain": dict(drawn(replace(bare, edges=(replace(edge, emphasis=e),)))) for e in Emphasis}
        lines = [[binding_name(binding) for binding in line.bindings] for line in edge.lines]
        course = {"curve": [(round(x, 1), round(y, 1)) for x, y in edge.curve], "label": edge.label}
        return {"source": edge.source, "target": edge.target, "lines": lines, "looks": looks, **course}

    legend = [{"box": each.box, "drawn": dict(drawn(replace(bare, legend=(each,))))} for each in layout.legend]
    return {"nodes": [*map(node, layout.nodes)], "edges": [*map(edge, layout.edges)], "legend": legend}
