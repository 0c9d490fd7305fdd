"""The routing graph as a picture. matplotlib and Graphviz load only when a format needs them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import networkx as nx

from rabbitsim.analysis.flows import count_flows
from rabbitsim.errors import InputError, suggest
from rabbitsim.model.finding import Finding
from rabbitsim.model.run import Run
from rabbitsim.model.topology import Topology
from rabbitsim.render.diagram import changes, markup
from rabbitsim.render.diagram.build import build_graph
from rabbitsim.render.diagram.captions import PRINTED, Limits, captioned, heading
from rabbitsim.render.diagram.dead_letter_marks import with_marks
from rabbitsim.render.diagram.drawio import to_drawio
from rabbitsim.render.diagram.focus import focus_on, focused
from rabbitsim.render.diagram.folding import fold_graph
from rabbitsim.render.diagram.formats import Picture
from rabbitsim.render.diagram.geometry import Direction, Layout, Spacing
from rabbitsim.render.diagram.graph import SIGNS, Graph, NodeKind, to_networkx
from rabbitsim.render.diagram.scene import Scene, scene
from rabbitsim.render.diagram.themes import THEMES, Theme
from rabbitsim.text import plural, printable

MAX_READABLE, MAX_DRAWN = 600, 4000  # nodes and edges, after folding
MAX_IN_TOOLTIP = 200


class Diagram(Picture):
    subject = "Routing graph"
    spacing = Spacing()
    _around = staticmethod(focus_on)

    def __init__(
        self,
        graphs: Sequence[Graph],
        *,
        old: Sequence[Graph] | None = None,
        live: bool = False,
        focus: str | Sequence[str] | None = None,
        theme: Theme = THEMES["light"],
        fold: bool = True,
        direction: str = "right",
        title: str = "",
        findings: Iterable[Finding] = (),
        limits: Limits = PRINTED,
        spacing: Spacing | None = None,
    ) -> None:
        """`graphs` has one graph for each vhost. With `old`, the picture shows what has changed since that version."""
        super().__init__(findings)
        if direction not in list(Direction):
            raise InputError(f"There is no direction '{direction}'. {suggest(direction, list(Direction))}")
        self.graphs = list(graphs) if old is None else changes.compared(old, graphs)
        if names := [focus] if isinstance(focus, str) else list(focus or ()):
            self.graphs = focused(self.graphs, names, self._around)
        self._live, self._theme, self._fold, self._direction = live, theme, fold, Direction(direction)
        self._title, self.is_focused = title, bool(names)
        self.limits, self.spacing = limits, spacing or self.spacing
        self._part, self._summary = (self.graphs, "") if old is None else changes.around_changes(self.graphs)

    @classmethod
    def of_run(
        cls,
        run: Run,
        *,
        now: Topology | None = None,
        bodies: Mapping[str, Sequence[tuple[str, bool]]] | None = None,
        **options: Any,
    ) -> "Diagram":
        """Return a diagram of all that a run declared, with counts. With `now`, show that topology and its messages.

        `bodies` lists the messages of each queue, head first, as (body, whether the message is unacked).
        """
        live = now is not None
        graph = build_graph(now or run.topology, count_flows(run), live=live, two_sided=not run.clients)
        for queue, held in (bodies or {}).items():
            if (NodeKind.QUEUE, queue) in graph:
                graph.record((NodeKind.QUEUE, queue)).bodies = held
        return cls([graph], live=live, **options)

    @cached_property
    def graph(self) -> "nx.MultiDiGraph[Any]":
        """The unfolded graph. A node is (kind, name), or (kind, name, vhost) if there are several vhosts."""
        return to_networkx(self.graphs)

    @property
    def changes(self) -> str:
        """For a picture made with `diff`: what was added, removed and changed, as Markdown for a pull request."""
        return changes.as_text(self.graphs)

    @cached_property
    def _shown(self) -> list[Graph]:
        graphs = map(self._simplified, self._part) if self._fold else self._part
        return [captioned(graph, live=self._live, fold=self._fold, limits=self.limits) for graph in graphs]

    def _simplified(self, graph: Graph) -> Graph:
        return with_marks(fold_graph(graph))

    @cached_property
    def layout(self) -> Layout:
        """Boxes, curves and labels, as frozen values."""
        size = sum(len(graph) + graph.number_of_edges() for graph in self._shown)
        if size > MAX_DRAWN:
            raise InputError(
                f"The picture would have {size:,} boxes and arrows, and at most {MAX_DRAWN:,} are laid out. "
                "Choose a part with focus or vhost, or save it as .dot."
            )
        if size > MAX_READABLE:
            self._warn(f"The picture has {size:,} boxes and arrows. Choose a part with focus or vhost.")
        from rabbitsim.render.diagram.layout import lay_out

        return lay_out(self._shown, self._direction, heading(self._title, self._summary), self.spacing, live=self._live)

    def _scene(self) -> Scene:
        layout = self.layout
        tooltips = [(node.box, _listed(node.members)) for node in layout.nodes if len(node.members) > 1]
        marks = list(scene(layout, self._theme))
        return Scene(layout.width, layout.height, self._theme.background, marks, self.description, tooltips)

    @property
    def description(self) -> str:
        """What the picture shows, for a screen reader."""
        return ". ".join(filter(None, (f"{self.subject}: {self._contents()}", self._title, self._summary)))

    def _source(self, format: str) -> str:
        title = ": ".join(filter(None, (self._title, self._summary)))
        if format == "drawio":
            return to_drawio(self.layout, self._theme, title or self.subject)
        if format == "dot":
            return markup.to_dot(self._shown, self._theme, self._direction, title)
        source = markup.to_mermaid(self._shown, self._theme, self._direction, title)
        edges, characters = markup.MERMAID_LIMITS
        if sum(graph.number_of_edges() for graph in self._shown) > edges or len(source) > characters:
            self._warn(f"GitHub shows no Mermaid of over {edges} arrows or {characters:,} characters. Use focus.")
        return source

    def _contents(self) -> str:
        kinds = Counter(kind for graph in self.graphs for kind, _ in graph)
        counts = [plural(kinds[kind], kind) for kind in NodeKind if kinds[kind] and kind not in SIGNS]
        return ", ".join(counts) or "empty"

    def __repr__(self) -> str:
        return "\n".join([f"<Diagram: {self._contents()}>", *map(printable, self.warnings)])


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names if len(names) <= MAX_IN_TOOLTIP else [*names[:MAX_IN_TOOLTIP], "…"])
