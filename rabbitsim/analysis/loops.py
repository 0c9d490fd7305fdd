"""Finds the loops in a message's life, so that a story or a sequence diagram can show each loop once."""

from collections.abc import Iterator, Sequence

LONGEST_LOOP = 40  # steps


def loops_in(steps: Sequence[object], fewest_turns: int) -> Iterator[tuple[range, int]]:
    """Yield the indexes of each loop's first turn, and its number of turns. Any other step is a loop of one turn."""
    start = 0
    while start < len(steps):
        loops = ((length, _turns(steps, start, length)) for length in range(2, LONGEST_LOOP + 1))
        length, turns = next(((length, turns) for length, turns in loops if turns >= fewest_turns), (1, 1))
        yield range(start, start + length), turns
        start += length * turns


def _turns(steps: Sequence[object], start: int, length: int) -> int:
    first, turns = steps[start : start + length], 1
    while steps[start + turns * length : start + (turns + 1) * length] == first:
        turns += 1
    return turns
