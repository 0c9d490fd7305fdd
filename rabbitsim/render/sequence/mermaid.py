"""A sequence diagram as Mermaid source."""

from collections.abc import Sequence

from rabbitsim.render.diagram.graph import GraphNode, Id, Line, TextStyle
from rabbitsim.render.diagram.markup import identifier, mermaid_header, mermaid_text
from rabbitsim.render.diagram.themes import EDGE_STYLES
from rabbitsim.render.sequence.folding import Block
from rabbitsim.render.sequence.layout import lines_of, times_of


def to_mermaid(lanes: Sequence[GraphNode], blocks: Sequence[Block], title: str) -> str:
    """Return Mermaid source. Mermaid has no shapes for our lanes and no time axis, so both are written as text."""
    lines, times = mermaid_header("sequenceDiagram", title), times_of(blocks)
    for lane in lanes:
        lines.append(f"  participant {_id(lane.id)} as {_text([Line(lane.kind, TextStyle.DETAIL), *lane.lines])}")
    for block in blocks:
        steps = []
        for step in block.steps:
            text = _text(lines_of(step)) + (f" (at {time})" if (time := next(times)) else "")
            if step.target:
                arrow = "-->>" if step.path in EDGE_STYLES else "->>"
                steps.append(f"  {_id(step.source)}{arrow}{_id(step.target)}: {text}")
            else:
                steps.append(f"  Note over {_id(step.source)}: {text}")
        lines += [f"  loop {block.loop}", *(f"  {step}" for step in steps), "  end"] if block.loop else steps
    return "\n".join(lines) + "\n"


def _id(lane: Id) -> str:
    kind, name = lane
    return identifier(kind[0], name)


def _text(lines: Sequence[Line]) -> str:
    """Escape the lines. A tag would show as text here, so a word joiner splits what Mermaid would read as maths."""
    return "<br>".join(mermaid_text(line.text.strip(), separator="#8288;") for line in lines)
