"""A diagram as Mermaid or DOT source, for tools that do their own layout."""

import re
from collections.abc import Sequence

from rabbitsim.render.diagram.captions import PATH_NAMES
from rabbitsim.render.diagram.direction import backward_edges
from rabbitsim.render.diagram.graph import (
    EdgeKind,
    Emphasis,
    Graph,
    GraphEdge,
    Id,
    Line,
    NodeKind,
    NodeState,
    TextStyle,
    needs_frames,
)
from rabbitsim.render.diagram.themes import EDGE_STYLES, NODE_COLOURS, Theme
from rabbitsim.text import printable

MERMAID_SHAPES = {NodeKind.PUBLISHER: ("[/", "/]"), NodeKind.EXCHANGE: ("{{", "}}"), NodeKind.QUEUE: ("[[", "]]")}
MERMAID_LIMITS = 500, 50_000  # edges and characters: by default, and so on GitHub, Mermaid refuses more
DOT_SHAPES = {
    NodeKind.PUBLISHER: "shape=parallelogram",
    NodeKind.EXCHANGE: "shape=hexagon",
    NodeKind.QUEUE: "shape=box",
}


def _ids(graphs: Sequence[Graph]) -> list[dict[Id, str]]:
    """For each graph, what the source calls its nodes: q3, or q1_3 in the second vhost. A name may hold anything."""
    return [
        {node: f"{node[0][0]}{f'{group}_' if group else ''}{number}" for number, node in enumerate(graph)}
        for group, graph in enumerate(graphs)
    ]


def _edge_lines(edge: GraphEdge) -> list[Line]:
    """These formats have no legend, so every special path is named."""
    name = [Line(PATH_NAMES[edge.kind], TextStyle.PATH)] if edge.kind in PATH_NAMES else []
    return [*name, *(line for line in edge.lines if line.style is not TextStyle.PATH)]


def _stroke(edge: GraphEdge, theme: Theme) -> tuple[str, float]:
    return theme.stroke(edge.kind, edge.emphasis), 2.5 if edge.emphasis is Emphasis.LIT else 1.2


def _mermaid_text(text: str) -> str:
    """Mermaid reads HTML, Markdown and directives in a label, but not if they are written as entities."""
    text = re.sub(r"[^\w .,()=/·…←–-]|(?<![^\W_])_|_(?![^\W_])|(?<=\d)[.)](?= )|^-", lambda m: f"#{ord(m[0])};", text)
    # It looks for $$maths$$, fa:fa-icons and \n after it has decoded the entities. An empty tag breaks those up.
    return re.sub(r"#36;(?=#36;)|#58;(?=fa-)|#92;(?=n)", r"\g<0><i></i>", text)


def _mermaid_label(lines: Sequence[Line]) -> str:
    tags = {TextStyle.TITLE: "<b>{}</b>", TextStyle.DETAIL: "<small>{}</small>", TextStyle.MISSED: "<s>{}</s>"}
    return '"' + "<br>".join(tags.get(style, "{}").format(_mermaid_text(text)) for text, style, _ in lines) + '"'


def to_mermaid(graphs: Sequence[Graph], theme: Theme) -> str:
    lines, styles = ["flowchart LR"], dict[str, list[str]]()
    arrows = 0
    for group, (graph, ids) in enumerate(zip(graphs, _ids(graphs), strict=True)):
        if needs_frames(graphs):
            title = _mermaid_text(printable(f"vhost {graph.vhost}"))
            lines += [f'  subgraph v{group}["{title}"]', "  direction LR"]
        # Mermaid starts its left-to-right order from the node that comes first.
        for node in sorted(graph.node_records(), key=lambda node: node.kind is not NodeKind.PUBLISHER):
            before, after = MERMAID_SHAPES.get(node.kind, ("([", "])"))
            lines.append(f"  {ids[node.id]}{before}{_mermaid_label(node.lines)}{after}:::{node.kind}")
            extra = [] if node.state is NodeState.REAL else ["stroke-dasharray:4 3"]
            extra += {Emphasis.LIT: ["stroke-width:3px"], Emphasis.DIM: ["opacity:0.45"]}.get(node.emphasis, [])
            if extra:
                lines.append(f"  style {ids[node.id]} {','.join(extra)}")
        callers = {target for _, target in graph.edges() if target[0] is NodeKind.PUBLISHER}
        for edge in graph.edge_records():
            source, target = edge.hop
            words, special = _edge_lines(edge), edge.kind in EDGE_STYLES
            arrow = "-.->" if special else "-->"
            if target[0] is NodeKind.PUBLISHER and len(callers) > 1:
                # Mermaid has no arrow that points back, and a forward one would move this caller to the far right.
                source, target, arrow, words = target, source, "-.-", [Line("← reply", TextStyle.NOTE), *words[1:]]
            label = f"|{_mermaid_label(words)}|" if words else ""
            lines.append(f"  {ids[source]} {arrow}{label} {ids[target]}")
            if special or edge.emphasis is not Emphasis.PLAIN:
                colour, width = _stroke(edge, theme)
                styles.setdefault(f"stroke:{colour},stroke-width:{width}px", []).append(str(arrows))
            arrows += 1
        if needs_frames(graphs):
            lines += ["  end", f"  style v{group} fill:none,stroke:{theme.dim(theme.line)}"]
    used = {kind for graph in graphs for kind, _ in graph}
    for kind in filter(used.__contains__, NODE_COLOURS):
        lines.append(f"  classDef {kind} fill:{theme.fill(kind)},stroke:{theme.outline(kind)},color:{theme.ink}")
    lines += [f"  linkStyle {','.join(numbers)} {style}" for style, numbers in styles.items()]
    return "\n".join(lines) + "\n"


def _dot_label(lines: Sequence[Line]) -> str:
    """Graphviz reads entities and backslash codes even in a plain label."""
    escaped = (text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for text, _, _ in lines)
    return '"' + "\\n".join(escaped) + '"'


def to_dot(graphs: Sequence[Graph], theme: Theme) -> str:
    font = f'fontname="Helvetica" fontcolor="{theme.ink}"'
    lines = [
        "digraph routing {",
        f'  graph [rankdir=LR {font} bgcolor="{theme.paper}" labeljust=l]',
        f"  node [{font} fontsize=12]",
        f"  edge [{font} fontsize=10 arrowsize=0.8]",
    ]
    for group, (graph, ids) in enumerate(zip(graphs, _ids(graphs), strict=True)):
        if needs_frames(graphs):
            title = _dot_label([Line(printable(f"vhost {graph.vhost}"), TextStyle.TITLE)])
            lines += [f"  subgraph cluster_{group} {{", f'  graph [label={title} color="{theme.dim(theme.line)}"]']
        for node in graph.node_records():
            shape, style = DOT_SHAPES.get(node.kind, "shape=box"), "filled"
            if node.kind not in DOT_SHAPES:
                style += ",rounded"
            if node.state is not NodeState.REAL:
                style += ",dashed"
            look = f'style="{style}" fillcolor="{theme.fill(node.kind)}" color="{theme.outline(node.kind)}"'
            if node.emphasis is Emphasis.LIT:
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
