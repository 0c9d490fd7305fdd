"""A long life in few steps: a loop is shown once, and what is still too much is left out with a note."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from rabbitsim.render.diagram.graph import EdgeKind, NodeKind
from rabbitsim.render.sequence.steps import Step
from rabbitsim.text import plural

LONGEST_TURN = 40  # steps
MOST_QUEUES = 8
MOST_STEPS = 100
MOST_UNFOLDED = 1000


class Block(NamedTuple):
    """Steps in a row. Those of a loop are its first turn."""

    steps: Sequence[Step]
    loop: str = ""  # how often they happen, if more than once


def blocks_of(steps: list[Step], *, fold: bool) -> list[Block]:
    if not fold:
        return _shortened([Block([step]) for step in steps], MOST_UNFOLDED)
    return _shortened(_looped(_first_queues(steps)), MOST_STEPS)


def _first_queues(steps: list[Step]) -> list[Step]:
    """A fanout may reach hundreds."""
    queues = list(dict.fromkeys(step.queue for step in steps if step.queue))
    if not (hidden := set(queues[MOST_QUEUES:])):
        return steps
    kept = [step for step in steps if step.queue not in hidden]
    index, first = next((index, step) for index, step in enumerate(steps) if step.queue in hidden)
    kept.insert(index, _note(first, f"Not shown: its copies in {plural(len(hidden), 'more queue')}."))
    return kept


def _looped(steps: list[Step]) -> list[Block]:
    shape = [step.likeness for step in steps]
    blocks, start = [], 0
    while start < len(steps):
        loops = ((length, _turns(shape, start, length)) for length in range(2, LONGEST_TURN + 1))
        length, turns = next(((length, turns) for length, turns in loops if turns > 1), (1, 1))
        blocks.append(Block(steps[start : start + length], _how_often(steps[start : start + length * turns], turns)))
        start += length * turns
    return blocks


def _turns(shape: Sequence[object], start: int, length: int) -> int:
    turn, turns = shape[start : start + length], 1
    while shape[start + turns * length : start + (turns + 1) * length] == turn:
        turns += 1
    return turns


def _how_often(steps: list[Step], turns: int) -> str:
    if turns == 1:
        return ""
    shown, every = (
        {end for step in part for end in (step.source, step.target) if end and end[0] is NodeKind.CONSUMER}
        for part in (steps[: len(steps) // turns], steps)
    )
    return f"{turns:,} times in all" + ("" if shown == every else f", shared among {len(every):,} consumers")


def _shortened(blocks: list[Block], most: int) -> list[Block]:
    """The start and the end."""
    ends = list(accumulate(len(block.steps) for block in blocks))
    if ends[-1] <= most:
        return blocks
    head, tail = bisect_right(ends, most * 0.7), bisect_left(ends, ends[-1] - most * 0.3) + 1
    note = _note(blocks[head].steps[0], f"Not shown: {plural(ends[tail - 1] - ends[head - 1], 'step')}.")
    return [*blocks[:head], Block([note]), *blocks[tail:]]


def _note(step: Step, text: str) -> Step:
    return Step(step.time, step.source, None, text, EdgeKind.PUBLISH, "", text)
