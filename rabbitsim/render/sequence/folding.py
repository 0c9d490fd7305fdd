"""Shortens a long sequence: a loop is shown once, and if that is not enough, a note replaces some steps."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from rabbitsim.analysis.loops import loops_in
from rabbitsim.render.diagram.graph import EdgeKind, NodeKind
from rabbitsim.render.sequence.steps import Step
from rabbitsim.text import plural

MAX_QUEUES = 8
MAX_STEPS = 100
MAX_UNFOLDED = 1000


class Block(NamedTuple):
    """Consecutive steps. For a loop, these are the steps of its first iteration."""

    steps: Sequence[Step]
    loop: str = ""  # for a loop, the text that says how often the steps happen


def blocks_of(steps: list[Step], *, fold: bool) -> list[Block]:
    if not fold:
        return _shortened([Block([step]) for step in steps], MAX_UNFOLDED)
    return _shortened(_looped(_first_queues(steps)), MAX_STEPS)


def _first_queues(steps: list[Step]) -> list[Step]:
    """Return the steps, leaving out all but the first MAX_QUEUES queues. A fanout may reach hundreds of queues."""
    queues = list(dict.fromkeys(step.queue for step in steps if step.queue))
    if not (hidden := set(queues[MAX_QUEUES:])):
        return steps
    kept = [step for step in steps if step.queue not in hidden]
    index, first = next((index, step) for index, step in enumerate(steps) if step.queue in hidden)
    kept.insert(index, _note(first, f"Not shown: its copies in {plural(len(hidden), 'more queue')}."))
    return kept


def _looped(steps: list[Step]) -> list[Block]:
    blocks = []
    for first, turns in loops_in([step.repeat_key for step in steps], fewest_turns=2):
        every_turn = steps[first.start : first.start + turns * len(first)]
        blocks.append(Block(every_turn[: len(first)], _how_often(every_turn, turns)))
    return blocks


def _how_often(steps: list[Step], repeats: int) -> str:
    if repeats == 1:
        return ""
    shown, every = (
        {end for step in part for end in (step.source, step.target) if end and end[0] is NodeKind.CONSUMER}
        for part in (steps[: len(steps) // repeats], steps)
    )
    return f"{repeats:,} times in all" + ("" if shown == every else f", shared among {len(every):,} consumers")


def _shortened(blocks: list[Block], limit: int) -> list[Block]:
    """Return the blocks. If they have over `limit` steps, keep the start and the end, with a note in between."""
    ends = list(accumulate(len(block.steps) for block in blocks))
    if ends[-1] <= limit:
        return blocks
    head, tail = bisect_right(ends, limit * 0.7), bisect_left(ends, ends[-1] - limit * 0.3) + 1
    note = _note(blocks[head].steps[0], f"Not shown: {plural(ends[tail - 1] - ends[head - 1], 'step')}.")
    return [*blocks[:head], Block([note]), *blocks[tail:]]


def _note(step: Step, text: str) -> Step:
    return Step(step.time, step.source, None, text, EdgeKind.PUBLISH, "", text)
