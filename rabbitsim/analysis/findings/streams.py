"""Findings about the readers of a stream."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from rabbitsim.analysis.findings.duplicates import IDEMPOTENT
from rabbitsim.analysis.findings.evidence import Evidence
from rabbitsim.analysis.rows import NO_ROWS
from rabbitsim.grouping import grouped
from rabbitsim.model.finding import Cure, Finding
from rabbitsim.model.life import Kind, Place
from rabbitsim.text import plural


def stream_gap(evidence: Evidence) -> Iterator[Finding]:
    """Report a reader that subscribed again, and did not go on from where it had been."""
    rows = evidence.rows
    for stream in sorted(rows.streams):
        by_reader = grouped((each.subscription.client, each) for each in evidence.consumers.periods.get(stream, ()))
        reported = set[str]()
        for reader, (first, *later) in by_reader.items():
            group = rows.group_of(reader)
            if not later or group in reported or first.span.overlaps(later[0].span):
                continue
            missed, repeated = _missed_and_repeated(evidence, stream, reader, first.span.start, later[-1].span.start)
            effects = [f"missed {plural(missed, 'message')}"] if missed else []
            effects += [f"handled {plural(repeated, 'message')} again"] if repeated else []
            if effects:
                reported.add(group)
                why, cure = _why_gap(evidence, group, bool(missed))
                yield Finding(
                    "stream-gap",
                    f"{reader} subscribed to stream '{stream}' again, and {' and '.join(effects)}. {why}",
                    *evidence.at(later[0].span.start),
                    (cure,),
                )


def _why_gap(evidence: Evidence, group: str, has_missed: bool) -> tuple[str, Cure]:
    if group in evidence.run.resuming and not has_missed:
        why = "The reader resumes from its oldest unfinished message, and so repeats the later messages that were done."
        return why, Cure(IDEMPOTENT)
    advice = "Store the offset of each finished message, and subscribe from the next offset."
    return (
        "The broker keeps no offset for this reader, so each subscription starts at the position that x-stream-offset "
        "gives."
    ), Cure(advice, evidence.consumer_changes(group, resume=True))


def _missed_and_repeated(evidence: Evidence, stream: str, reader: str, began: int, returned: int) -> tuple[int, int]:
    """A message is missed if the reader was owed it before it last returned, and has gone past it unfinished."""
    rows = evidence.rows
    of_stream = dict(rows.grouped(lambda f: f.kind if f.queue == stream and f.client in ("", reader) else None))
    finished = rows.where(lambda fact: fact.enters(Place.DONE) and (fact.queue, fact.client) == (stream, reader))
    log_rows, delivered = of_stream.get(Kind.ENQUEUED, NO_ROWS), of_stream.get(Kind.DELIVERED, NO_ROWS)
    # Each reader's copy has the log's copy as its parent, and the log's copies are numbered in the order of the log.
    done, read, seen = (
        rows.parents[rows.copies[each]]
        for each in (finished, delivered, np.concatenate([delivered, of_stream.get(Kind.SKIPPED, NO_ROWS)]))
    )
    log = rows.copies[log_rows]
    is_owed = (log_rows < returned) & ((log_rows > began) | (log >= read.min(initial=len(rows.parents))))
    went_on_at = read[delivered > returned].min(initial=len(rows.parents))
    missed = np.setdiff1d(log[is_owed & (log < went_on_at)], seen)
    return len(missed), len(done) - len(np.unique(done))


def stream_not_shared(evidence: Evidence) -> Iterator[Finding]:
    rows, consumers = evidence.rows, evidence.consumers
    for stream in sorted(rows.streams):
        readers = {each: rows.group_of(each) for each in consumers.clients_of(stream)}
        for group, replicas in sorted(Counter(readers.values()).items()):
            if replicas > 1 and (stages := consumers.deliveries.get((stream, group))):
                subscription = consumers.subscriptions[stream, group]
                batch = evidence.run.batches.get(subscription.client)
                handlers = evidence.run.handlers[subscription.client] // (batch.size if batch else 1)
                changes = evidence.consumer_changes(
                    group, replicas=1, concurrency=replicas * handlers, prefetch=replicas * subscription.prefetch
                )
                advice = (
                    "To share the work, use one reader with more handlers. Or use a queue, or one stream for each "
                    "replica."
                )
                yield Finding(
                    "stream-not-shared",
                    f"Each of the {replicas:,} replicas of {group} handles every message of stream '{stream}'. The "
                    "readers of a stream do not share the work, because reading does not remove a message.",
                    *evidence.at(stages.delivered[0]),
                    (Cure(advice, changes),),
                )
