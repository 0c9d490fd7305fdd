"""Finds the messages that were completed after a later message from the same publisher and queue.

With `ids`, only messages about the same entity are compared. A backlog counts as one publisher, and each reader of a
stream is judged alone.
"""

import numpy as np

from rabbitsim.analysis.rows import NO_ROWS, Array, Rows
from rabbitsim.model.life import Place
from rabbitsim.model.trace import Fact


def out_of_order(rows: Rows) -> Array:
    """Return the rows in which a message was completed out of order."""
    late, sequences = [NO_ROWS], None
    for _, done in rows.by_queue(_is_completion):
        numbers = rows.numbers_at(done)
        if (numbers[1:] >= numbers[:-1]).all():
            continue
        sequences = sequences_of(rows) if sequences is None else sequences
        by_sequence = np.argsort(sequences[numbers], kind="stable")
        numbers = numbers[by_sequence]
        # The sequence is in the high bits, so that a single running maximum works for all sequences.
        marks = sequences[numbers].astype(np.int64) << 32 | numbers
        late.append(done[by_sequence[marks < np.maximum.accumulate(marks)]])
    return np.sort(np.concatenate(late))


def _is_completion(fact: Fact) -> bool:
    return fact.enters(Place.DONE)


def sequences_of(rows: Rows) -> Array:
    """Return a sequence number for each message. Order is compared only among messages of the same sequence."""
    sequences, start = np.zeros(len(rows.due), np.uint32), 1
    for publisher, sent in rows.published.items():
        entities = min(rows.run.ids.get(publisher, 1), len(sent))
        sequences[rows.numbers_at(sent)] = start + np.arange(len(sent), dtype=np.uint32) % entities
        start += entities
    return sequences


def overtakers(rows: Rows, completion: int) -> list[int]:
    """Return the later messages of the same sequence that were completed before the message in this row."""
    done = next(done for _, done in rows.by_queue(_is_completion) if completion in done)
    earlier, number, sequences = (
        rows.numbers_at(done[done < completion]),
        rows.number_at(completion),
        sequences_of(rows),
    )
    return list(np.unique(earlier[(earlier > number) & (sequences[earlier] == sequences[number])]).tolist())
