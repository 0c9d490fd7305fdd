"""A diagram as Mermaid or DOT source, for tools that do their own layout."""

import json
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from rabbitsim.render.diagram.captions import PATH_NAMES
from rabbitsim.render.diagram.direction import backward_edges
from rabbitsim.render.diagram.geometry import Direction
from rabbitsim.render.diagram.graph import (
    Change,
    EdgeKind,
    Emphasis,
    Graph,
    GraphEdge,
    GraphNode,
    Id,
    Line,
    NodeKind,
    NodeState,
    TextStyle,
    needs_frames,
)
from rabbitsim.render.diagram.themes import EDGE_STYLES, Theme
from rabbitsim.signatures import DRAWN_BY
from rabbitsim.text import printable

FLOWS = {Direction.RIGHT: "LR", Direction.DOWN: "TB"}
MERMAID_SHAPES = {NodeKind.PUBLISHER: ("[/", "/]"), NodeKind.EXCHANGE: ("{{", "}}"), NodeKind.QUEUE: ("[[", "]]")}
MERMAID_LIMITS = 500, 50_000  # edges and characters: by default, and so on GitHub, Mermaid refuses more
DOT_SHAPES = {
    NodeKind.PUBLISHER: "shape=parallelogram",
    NodeKind.EXCHANGE: "shape=hexagon",
    NodeKind.QUEUE: "shape=box",
}


def identifier(prefix: str, name: str, context: str = "") -> str:
    """What the source calls something. It depends on nothing else in the picture, so no other change alters it.

    A name may hold anything. Where it cannot be kept whole, or needs a context, a checksum tells it from others.
    """
    plain = re.sub(r"[^A-Za-z0-9]+", "_", name)[:40]
    if plain == name and not context:
        return f"{prefix}_{name}"
    return f"{prefix}_{plain}_{zlib.crc32(ascii((name, context)).encode()):08x}"


def _ids(graph: Graph) -> dict[Id, str]:
    """A fold goes by its title, which stays as members come and go, unless another node has that title too."""
    titles = Counter((node.kind, node.title) for node in graph.node_records())
    context = "" if graph.vhost == "/" else graph.vhost
    ids = {}
    for node in graph.node_records():
        by_title = node.members and titles[node.kind, node.title] == 1
        ids[node.id] = identifier(node.kind[0], node.title if by_title else node.name, context)
    return ids


def _starts_first(graph: Graph) -> list[GraphNode]:
    """Mermaid lays a cycle out from the node that it meets first, so those at which the flow starts come first."""
    backward = backward_edges(graph, list(graph))
    fed = {target for source, target in graph.edges() if (source, target) not in backward and source != target}
    return sorted(graph.node_records(), key=lambda node: node.id in fed)


def _is_dashed(node: GraphNode) -> bool:
    return node.state is not NodeState.REAL or node.change is Change.REMOVED


def _is_styled(edge: GraphEdge) -> bool:
    return edge.kind in EDGE_STYLES or edge.emphasis is not Emphasis.PLAIN or bool(edge.change)


def _edge_lines(edge: GraphEdge) -> list[Line]:
    """These formats have no legend, so every special path is named."""
    name = [Line(PATH_NAMES[edge.kind], TextStyle.PATH)] if edge.kind in PATH_NAMES else []
    return [*name, *(line for line in edge.lines if line.style is not TextStyle.PATH)]


def _stroke(edge: GraphEdge, theme: Theme) -> tuple[str, float]:
    width = 2.5 if edge.emphasis is Emphasis.LIT or edge.change else 1.2
    return theme.stroke(edge.kind, edge.emphasis, edge.change), width


def mermaid_text(text: str, breaker: str = "<i></i>") -> str:
    """Mermaid reads HTML, Markdown and directives in a label, but not if they are written as entities."""
    text = re.sub(r"[^\w .,()=/·…←–-]|(?<![^\W_])_|_(?![^\W_])|(?<=\d)[.)](?= )|^-", lambda m: f"#{ord(m[0])};", text)
    # It looks for $$maths$$, fa:fa-icons and \n after it has decoded the entities. An empty tag breaks those up.
    return re.sub(r"#36;(?=#36;)|#58;(?=fa-)|#92;(?=n)", rf"\g<0>{breaker}", text)


def _mermaid_label(lines: Sequence[Line]) -> str:
    tags = {TextStyle.TITLE: "<b>{}</b>", TextStyle.DETAIL: "<small>{}</small>", TextStyle.MISSED: "<s>{}</s>"}
    return '"' + "<br>".join(tags.get(style, "{}").format(mermaid_text(text)) for text, style, _ in lines) + '"'


def mermaid_opening(kind: str, title: str) -> list[str]:
    """The first lines of a Mermaid diagram. The title is YAML, in which JSON's escapes hold.

    Mermaid rewrites a title that has a < as HTML, however it is escaped, so a look-alike takes its place.
    """
    quoted = json.dumps(printable(title).replace("<", "＜"), ensure_ascii=False)
    quoted = re.sub(r"[%#]", lambda found: f"\\u{ord(found[0]):04x}", quoted)
    return [*(["---", f"title: {quoted}", "---"] if title else []), kind, f"  %% {DRAWN_BY}"]


def to_mermaid(graphs: Sequence[Graph], theme: Theme, direction: Direction, title: str) -> str:
    flow = FLOWS[direction]
    lines = mermaid_opening(f"flowchart {flow}", title)
    arrows: list[tuple[GraphEdge, str]] = []
    for graph in graphs:
        ids, frame = _ids(graph), identifier("v", graph.vhost)
        if needs_frames(graphs):
            lines += [f'  subgraph {frame}["{mermaid_text(printable(f"vhost {graph.vhost}"))}"]', f"  direction {flow}"]
        for node in _starts_first(graph):
            lines += _mermaid_node(node, ids[node.id], theme)
        if needs_frames(graphs):
            lines += ["  end", f"  style {frame} fill:none,stroke:{theme.dim(theme.line)}"]
        callers = {target for _, target in graph.edges() if target[0] is NodeKind.PUBLISHER}
        arrows += [(edge, _mermaid_arrow(edge, ids, len(callers) > 1)) for edge in graph.edge_records()]
    # Mermaid styles arrows by their numbers. Those with a style come first, so that a plain one renumbers none.
    styles = defaultdict(list)
    for number, (edge, line) in enumerate(sorted(arrows, key=lambda arrow: not _is_styled(arrow[0]))):
        lines.append(line)
        if _is_styled(edge):
            styles[_stroke(edge, theme)].append(str(number))
    used = {kind for graph in graphs for kind, _ in graph}
    for kind in filter(used.__contains__, NodeKind):
        lines.append(f"  classDef {kind} fill:{theme.fill(kind)},stroke:{theme.outline(kind)},color:{theme.ink}")
    for (colour, width), numbers in sorted(styles.items()):
        lines.append(f"  linkStyle {','.join(numbers)} stroke:{colour},stroke-width:{width}px")
    return "\n".join(lines) + "\n"


def _mermaid_node(node: GraphNode, id: str, theme: Theme) -> Iterator[str]:
    before, after = MERMAID_SHAPES.get(node.kind, ("([", "])"))
    yield f"  {id}{before}{_mermaid_label(node.lines)}{after}:::{node.kind}"
    extra = ["stroke-dasharray:4 3"] if _is_dashed(node) else []
    if node.change:
        extra.append(f"stroke:{theme.of_change(node.change)},stroke-width:3px")
    extra += {Emphasis.LIT: ["stroke-width:3px"], Emphasis.DIM: ["opacity:0.45"]}.get(node.emphasis, [])
    if extra:
        yield f"  style {id} {','.join(extra)}"


def _mermaid_arrow(edge: GraphEdge, ids: dict[Id, str], has_several_callers: bool) -> str:
    source, target = edge.hop
    words, arrow = _edge_lines(edge), "-.->" if edge.kind in EDGE_STYLES else "-->"
    if target[0] is NodeKind.PUBLISHER and has_several_callers:
        # Mermaid has no arrow that points back, and a forward one would move this caller to the far end.
        source, target, arrow, words = target, source, "-.-", [Line("← reply", TextStyle.NOTE), *words[1:]]
    label = f"|{_mermaid_label(words)}|" if words else ""
    return f"  {ids[source]} {arrow}{label} {ids[target]}"


def _dot_label(lines: Sequence[Line]) -> str:
    """Graphviz reads entities and backslash codes even in a plain label."""
    escaped = (text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for text, _, _ in lines)
    return '"' + "\\n".join(escaped) + '"'


def to_dot(graphs: Sequence[Graph], theme: Theme, direction: Direction, title: str) -> str:
    font = f'fontname="Helvetica" fontcolor="{theme.ink}"'
    lines = [
        "digraph routing {",
        f"  // {DRAWN_BY}",
        f'  graph [rankdir={FLOWS[direction]} {font} bgcolor="{theme.paper}" labeljust=l]',
        f"  node [{font} fontsize=12]",
        f"  edge [{font} fontsize=10 arrowsize=0.8]",
    ]
    if title:
        lines.append(f"  graph [labelloc=t label={_dot_label([Line(printable(title), TextStyle.TITLE)])}]")
    for graph in graphs:
        ids = _ids(graph)
        if needs_frames(graphs):
            name = _dot_label([Line(printable(f"vhost {graph.vhost}"), TextStyle.TITLE)])
            lines.append(f"  subgraph {identifier('cluster', graph.vhost)} {{")
            lines.append(f'  graph [label={name} color="{theme.dim(theme.line)}"]')
        for node in graph.node_records():
            shape, style = DOT_SHAPES.get(node.kind, "shape=box"), "filled"
            if node.kind not in DOT_SHAPES:
                style += ",rounded"
            if _is_dashed(node):
                style += ",dashed"
            colour = theme.of_change(node.change) if node.change else theme.outline(node.kind)
            look = f'style="{style}" fillcolor="{theme.fill(node.kind)}" color="{colour}"'
            if node.emphasis is Emphasis.LIT or node.change:
                look += " penwidth=2.5"
            lines.append(f"  {ids[node.id]} [{shape} {look} label={_dot_label(node.lines)}]")
        backward = backward_edges(graph, list(graph))
        for edge in graph.edge_records():
            source, target = edge.hop
            colour, width = _stroke(edge, theme)
            style = "solid" if edge.kind not in EDGE_STYLES else "dotted" if edge.kind is EdgeKind.REPLY else "dashed"
            look = f'color="{colour}" penwidth={width} style={style}'
            if (source, target) in backward:
                source, target, look = target, source, f"{look} dir=back"
            lines.append(f"  {ids[source]} -> {ids[target]} [{look} label={_dot_label(_edge_lines(edge))}]")
        if needs_frames(graphs):
            lines.append("  }")
    return "\n".join([*lines, "}\n"])
