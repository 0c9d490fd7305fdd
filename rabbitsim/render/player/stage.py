"""The stage: the diagram that a run is played on, laid out at several levels of detail. `js/stage.js` reads it."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, partial

from rabbitsim.analysis.rows import Rows
from rabbitsim.model.life import Place
from rabbitsim.render import palette
from rabbitsim.render.diagram import font_metrics
from rabbitsim.render.diagram.folding import fold_graph
from rabbitsim.render.diagram.geometry import Box, CellState, Direction, Layout, PlacedEdge, PlacedNode, Sheet, Spacing
from rabbitsim.render.diagram.graph import EdgeKind, Emphasis, Graph, GraphNode, Id, NodeKind, NodeState, TextStyle
from rabbitsim.render.diagram.layout import lay_out_vhost, legend_below
from rabbitsim.render.diagram.scene import Mark, Text, edge_arrow, label_marks, legend_sample, node_marks
from rabbitsim.render.diagram.themes import THEMES, Theme
from rabbitsim.render.player import boxes
from rabbitsim.render.player.boxes import Boxes, Row
from rabbitsim.render.player.cluster import cluster
from rabbitsim.render.player.detail import (
    BRIEF,
    COMPACT,
    FULL,
    LOW,
    MEDIUM,
    NARROW,
    Detail,
    with_text,
    without_default_exchange,
)
from rabbitsim.render.player.moves import Json, binding_name, name_of
from rabbitsim.render.player.styles import drawn, styles, svg_of_shapes
from rabbitsim.render.player.wiring import wiring
from rabbitsim.text import printable

MAX_NODES = 80
COLUMNS = FULL.cells  # the most messages that a queue shows
MAX_DETAILED = 30  # a picture with more boxes never fits on a screen, so it needs no levels between full and brief
SAMPLE = Box(0, 0, 22, 14)  # in the legend
LEGEND_TEXT = 12
CLUSTER_LEGEND = {  # by style
    "publisher": "publisher",
    "consumer": "consumer",
    "leader": "leader or home: serves the queue",
    "follower": "follower: keeps a copy",
    "in flight": "message",
}

# A page takes the first of these layouts that fits. The playground's links store the names.
VARIANTS: dict[str, tuple[Direction, Detail]] = {
    "right": (Direction.RIGHT, FULL),
    "medium": (Direction.RIGHT, MEDIUM),
    "compact": (Direction.RIGHT, COMPACT),
    "low": (Direction.RIGHT, LOW),
    "down": (Direction.DOWN, FULL),
    "narrow": (Direction.DOWN, NARROW),
    "brief": (Direction.RIGHT, BRIEF),
    "brief down": (Direction.DOWN, BRIEF),
}
LayOut = Callable[[str], Layout]  # returns the layout that has this name
Arrange = Callable[[LayOut, list[str]], dict[str, Layout]]


def every_layout(lay_out: LayOut, names: list[str]) -> dict[str, Layout]:
    return {name: lay_out(name) for name in names}


def stage(rows: Rows, graph: Graph, arrange: Arrange = every_layout, *, growing: bool = False) -> Json:
    """Return the stage as JSON. With `growing`, boxes get room for future events, so they do not move later."""
    contents, folded = Boxes(rows, growing), fold_graph(graph)
    whole, bypassed = _busiest(folded), _busiest(fold_graph(without_default_exchange(graph)))
    spacing = Spacing(along=9, bend=1.7, across=9, berth=(contents.chip + 4, boxes.CHIP_HEIGHT + 2))

    @cache
    def boxes_of(detail: Detail) -> tuple[Graph, dict[Id, PlacedNode], dict[Id, Json]]:
        """Return the graph with its text, and each box's size and rows."""
        shown = whole if detail.has_default_exchange else bypassed
        captioned, sized, described = with_text(shown, detail), {}, {}
        for node in shown.node_records():
            box_rows = contents.rows(shown, node, detail)
            sized[node.id] = contents.sized(node, captioned.record(node.id).lines, box_rows, graph.vhost)
            described[node.id] = _described(node, box_rows)
        return captioned, sized, described

    def lay_out(name: str) -> Layout:
        direction, detail = VARIANTS[name]
        sheet = lay_out_vhost(*boxes_of(detail)[:2], direction, spacing)
        return Layout(sheet.width, sheet.height, tuple(sheet.nodes), tuple(sheet.edges), (), (), direction)

    def layout_json(name: str, layout: Layout) -> Json:
        described = boxes_of(VARIANTS[name][1])[2]
        nodes = [_node(node) | described[node.kind, node.members[0]] for node in layout.nodes]
        return {"shape": name, "direction": layout.direction, "nodes": nodes, "edges": [*map(_edge, layout.edges)]}

    names = [name for name, (_, detail) in VARIANTS.items() if len(whole) <= MAX_DETAILED or detail in (FULL, BRIEF)]
    layouts = arrange(lay_out, names)
    left_out = len(folded) - len(whole)
    return {
        "views": {} if growing else _other_views(rows),
        "layouts": [layout_json(name, layout) for name, layout in layouts.items()],
        "legend": _legend(next(iter(layouts.values())), contents.places()),
        "handlers": contents.has_handlers,
        "sizes": {
            "chip": [contents.chip, boxes.CHIP_HEIGHT],
            "gap": boxes.GAP,
            "text": boxes.TEXT,
            "legend": LEGEND_TEXT,
        },
        "themes": {name: _theme(theme) for name, theme in THEMES.items()},
        "note": f"{left_out:,} quieter boxes of the routing graph are not shown." if left_out else "",
    }


def _other_views(rows: Rows) -> Json:
    """Return the views that the run has besides its routing graph. Each has its own layouts and its own legend."""
    views = {}
    if nodes := cluster(rows):
        views["nodes"] = nodes | {"legend": [_entry(text, style=style) for style, text in CLUSTER_LEGEND.items()]}
    if wired := wiring(rows):
        views["connections"] = wired | {"legend": _wiring_legend(wired["lanes"])}
    return views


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


def _described(node: GraphNode, rows: list[Row]) -> Json:
    """Return what is the same for a box in both directions. The tooltip has what the box may leave out."""
    count = f" ×{len(node.members):,}" if node.members else ""
    return {
        "kind": node.kind,
        "names": [name_of(node.kind, each.name) for each in node.unfolded],
        "real": node.state is NodeState.REAL,
        "tooltip": printable(", ".join([f"{node.kind} {node.title}{count}", *node.details])),
        "rows": [row._asdict() for row in rows],
    }


def _rounded(numbers: Iterable[float]) -> list[float]:
    return [round(number, 1) for number in numbers]


def _node(node: PlacedNode) -> Json:
    draw = partial(node_marks, padding=boxes.PADDING - 0.5, slats=boxes.SLATS)
    looks = drawn(draw, node, replace(node, emphasis=Emphasis.LIT, lines=()))
    return {"box": node.box, "room": _rounded(node.room), "mirrored": node.mirrored, "drawn": looks}


def _edge(edge: PlacedEdge) -> Json:
    def draw(look: PlacedEdge, theme: Theme) -> list[Mark]:
        return [*edge_arrow(look, theme), *(mark for mark in label_marks(look, theme) if isinstance(mark, Text))]

    return {
        "source": edge.source,
        "target": edge.target,
        "curve": [*map(_rounded, edge.curve)],
        "middle": _rounded(edge.middle),
        "label": edge.label and _rounded(edge.label),
        "bindings": [[binding_name(binding) for binding in line.bindings] for line in edge.lines],
        "drawn": drawn(draw, edge, replace(edge, emphasis=Emphasis.LIT, label=None)),
    }


def _legend(layout: Layout, places: list[Place]) -> list[Json]:
    """Return the entries for the kinds of box and arrow, and then the entries for a message's places."""
    kinds = legend_below(Sheet(nodes=list(layout.nodes), edges=list(layout.edges)))
    states = [_entry("working" if place is Place.HANDLING else place, style=place) for place in places if layout.nodes]
    return [*(_entry(each.text, **_samples(each.kind)) for each in kinds), *states]


def _wiring_legend(lanes: list[Json]) -> list[Json]:
    kinds = dict.fromkeys(lane["kind"] for lane in lanes)
    texts = {"connection": "connection", "channel": "channel, inside a connection", "in flight": "message"}
    is_local = {trip["isLocal"] for lane in lanes for trip in lane["trips"]}
    if is_local:
        texts["trip"] = "round trip: ask the broker, and wait"
    if True in is_local:
        texts["local trip"] = "ask only the proxy"
    return [*(_entry(kind, **_samples(kind)) for kind in kinds), *(_entry(texts[each], style=each) for each in texts)]


def _entry(text: str, **sample: str) -> Json:
    width = font_metrics.width(text, TextStyle.QUIET) * LEGEND_TEXT / boxes.TEXT
    return {"text": text, "width": round(width), **sample}


def _samples(kind: NodeKind | EdgeKind | CellState | None) -> dict[str, str]:
    return {name: svg_of_shapes(legend_sample(kind, SAMPLE, theme)) if kind else "" for name, theme in THEMES.items()}
