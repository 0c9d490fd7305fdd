"""The routing graph as a picture. matplotlib and Graphviz load only when a format needs them."""

import io
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import networkx as nx

from rabbitsim import files
from rabbitsim.analysis.flows import count_flows
from rabbitsim.errors import InputError, suggest
from rabbitsim.model.finding import Finding
from rabbitsim.model.run import Run
from rabbitsim.model.topology import Topology
from rabbitsim.render.diagram import graphviz, markup
from rabbitsim.render.diagram.build import build_graph
from rabbitsim.render.diagram.captions import captioned
from rabbitsim.render.diagram.focus import focus_on, named
from rabbitsim.render.diagram.folding import fold_graph
from rabbitsim.render.diagram.geometry import Direction, Layout
from rabbitsim.render.diagram.graph import Graph, NodeKind, to_networkx
from rabbitsim.render.diagram.themes import THEMES
from rabbitsim.text import plural

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMATS = ("svg", "png", "pdf", "mmd", "dot")
MOST_READABLE, MOST_DRAWN = 600, 4000  # nodes and edges, after folding
NOTEBOOK_WIDTH = 1100  # points. A wider picture gets fewer pixels to the point, to keep notebooks small


def format_of(path: Path) -> str:
    format = path.suffix.lower().removeprefix(".")
    if format not in FORMATS:
        raise InputError(f"the name must end in one of .{', .'.join(FORMATS)}, which picks the format.", path)
    return format


class Diagram:
    """Shown by itself in a notebook. `save` writes it to a file."""

    def __init__(
        self,
        graphs: Sequence[Graph],
        *,
        live: bool = False,
        focus: str | None = None,
        theme: str = "light",
        fold: bool = True,
        direction: str = "right",
        findings: Iterable[Finding] = (),
    ) -> None:
        """`graphs` has one graph for each vhost."""
        if theme not in THEMES:
            raise InputError(f"There is no theme '{theme}'. {suggest(theme, THEMES)}")
        if direction not in list(Direction):
            raise InputError(f"There is no direction '{direction}'. {suggest(direction, list(Direction))}")
        self._direction = Direction(direction)
        self.graphs = list(graphs) if focus is None else _focused(graphs, focus)
        self._live, self._theme, self._fold = live, THEMES[theme], fold
        self.findings = list(findings)
        self.warnings = [each.text for each in self.findings]  # and, once it is drawn, any about the picture

    @classmethod
    def of_run(
        cls,
        run: Run,
        *,
        now: Topology | None = None,
        bodies: Mapping[str, Sequence[tuple[str, bool]]] | None = None,
        focus: str | None = None,
        theme: str = "light",
        fold: bool = True,
        direction: str = "right",
        findings: Iterable[Finding] = (),
    ) -> "Diagram":
        """All that a run declared, with message counts; or, given what is there `now`, that and what waits where.

        `bodies` has, by queue and from its head, each message's body and whether it is unacked.
        """
        live = now is not None
        graph = build_graph(now or run.topology(), count_flows(run), live=live, two_sided=not run.clients)
        for queue, held in (bodies or {}).items():
            if (NodeKind.QUEUE, queue) in graph:
                graph.record((NodeKind.QUEUE, queue)).bodies = held
        return cls([graph], live=live, focus=focus, theme=theme, fold=fold, direction=direction, findings=findings)

    @cached_property
    def graph(self) -> "nx.MultiDiGraph[Any]":
        """The unfolded graph. A node is (kind, name), or (kind, name, vhost) if there are several vhosts."""
        return to_networkx(self.graphs)

    @cached_property
    def _shown(self) -> list[Graph]:
        graphs = map(fold_graph, self.graphs) if self._fold else self.graphs
        return [captioned(graph, live=self._live, fold=self._fold) for graph in graphs]

    @cached_property
    def layout(self) -> Layout:
        """Boxes, curves and labels, as frozen values."""
        return self.layout_with_room({})

    def layout_with_room(self, room: Mapping[str, tuple[float, float]]) -> Layout:
        """The layout with free space under the text of some kinds of node: {"queue": (120, 24)} is width, height."""
        size = sum(len(graph) + graph.number_of_edges() for graph in self._shown)
        if size > MOST_DRAWN:
            raise InputError(
                f"The picture would have {size:,} boxes and arrows, and at most {MOST_DRAWN:,} are laid out. "
                "Choose a part with focus or vhost, or save it as .dot."
            )
        if size > MOST_READABLE:
            self._warn(f"The picture has {size:,} boxes and arrows. Choose a part with focus or vhost.")
        graphviz.warm_up()  # Graphviz compiles while matplotlib loads
        from rabbitsim.render.diagram.layout import lay_out

        return lay_out(self._shown, self._direction, live=self._live, room=room)

    def figure(self) -> "Figure":
        from rabbitsim.render.diagram.drawing import to_figure

        return to_figure(self.layout, self._theme)

    def to_bytes(self, format: str) -> bytes:
        """`format` is svg, png, pdf, mmd (Mermaid) or dot. The same input gives the same bytes."""
        if format not in FORMATS:
            raise InputError(f"There is no format '{format}'. {suggest(format, FORMATS)}")
        if format == "dot":
            return markup.to_dot(self._shown, self._theme, self._direction, "").encode()
        if format == "mmd":
            source = markup.to_mermaid(self._shown, self._theme, self._direction, "")
            edges, characters = markup.MERMAID_LIMITS
            if sum(graph.number_of_edges() for graph in self._shown) > edges or len(source) > characters:
                self._warn(f"GitHub shows no Mermaid of over {edges} arrows or {characters:,} characters. Use focus.")
            return source.encode()
        if format == "svg":
            layout = self.layout
            from rabbitsim.render.diagram.svg import to_svg

            return to_svg(layout, self._theme, f"Routing graph: {self._contents()}").encode()
        return self._picture(format, 2)

    def _picture(self, format: str, scale: float) -> bytes:
        layout = self.layout
        from rabbitsim.render.diagram.drawing import to_picture

        picture, complete = to_picture(layout, self._theme, format, scale)
        if not complete:
            self._warn("No installed font has all the characters of these names. Save as SVG, which needs none.")
        return picture

    def _warn(self, text: str) -> None:
        if text not in self.warnings:
            self.warnings.append(text)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """The ending of the name picks the format."""
        path = Path(path)
        files.write(path, self.to_bytes(format_of(path)))
        return path

    def _repr_png_(self) -> tuple[bytes, dict[str, float]]:
        """A PNG, because untrusted notebooks and GitHub show no SVG or HTML. 256 colours make it a third the size."""
        from PIL import Image

        width = self.layout.width
        picture = Image.open(io.BytesIO(self._picture("png", max(1, min(2, 2 * NOTEBOOK_WIDTH / width)))))
        output = io.BytesIO()
        picture.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(output, "png")
        return output.getvalue(), {"width": width}

    def _contents(self) -> str:
        kinds = Counter(kind for graph in self.graphs for kind, _ in graph)
        counts = [plural(kinds[kind], kind) for kind in NodeKind if kinds[kind] and kind is not NodeKind.LOST]
        return ", ".join(counts) or "empty"

    def __repr__(self) -> str:
        return f"<Diagram: {self._contents()}>"


def _focused(graphs: Sequence[Graph], name: str) -> list[Graph]:
    parts = [focus_on(graph, centres) for graph in graphs if (centres := named(graph, name))]
    if not parts:
        known = dict.fromkeys(each for graph in graphs for _, each in graph if each)
        raise InputError(f"There is nothing named '{name}' to focus on. {suggest(name, known)}")
    return parts
