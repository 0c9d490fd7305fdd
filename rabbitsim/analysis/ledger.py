"""Accounts for every message: it completed, it is still somewhere, or it was lost for a cause.

The unit is a message's copy in one queue, so a fanout to three queues makes three. A copy that a handler completed
is never lost or unfinished too, whatever became of its ack.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from rabbitsim.analysis.rows import Array, Rows
from rabbitsim.model.trace import Fact, Kind


class Ledger(NamedTuple):
    duplicates: int  # completions beyond the first
    unfinished: Array  # message numbers, one for each copy
    lost: dict[str, Array]  # the same, by cause


class _Keys:
    """A message and a place as one integer, so that numpy can treat pairs as sets."""

    def __init__(self, rows: Rows, place: Callable[[Fact], Any]) -> None:
        self.rows = rows
        places: dict[Any, int] = {}
        self.codes = np.array([places.setdefault(place(fact), len(places)) for fact in rows.facts], np.uint32)
        self.width = len(places)
        self.dtype = np.uint32 if self.width * len(rows.due) < 2**32 else np.uint64

    def of(self, own: Array) -> Array:
        keys: Array = self.rows.messages[own].astype(self.dtype)
        keys *= self.width
        keys += self.codes[self.rows.fact_ids[own]]
        return keys

    def sorted(self, test: Callable[[Fact], Any]) -> Array:
        return np.sort(self.of(self.rows.where(test)))

    def numbers(self, keys: Array) -> Array:
        return keys // self.width


def _distinct(ordered: Array) -> Array:
    return ordered[np.append(True, ordered[1:] != ordered[:-1])] if len(ordered) else ordered


def _count(keys: Array, ordered: Array) -> Array:
    """How often each key occurs in a sorted array."""
    counts: Array = np.searchsorted(ordered, keys, "right")
    counts -= np.searchsorted(ordered, keys)
    return counts


def _without(keys: Array, ordered: Array) -> Array:
    return keys[_count(keys, ordered) == 0]  # type: ignore[no-any-return]


def _is_loss(fact: Fact) -> bool:
    return fact.kind in (Kind.DROPPED, Kind.LOST)


def _is_gone(fact: Fact) -> bool:
    """The copy is no longer in its queue, nor with a consumer."""
    if fact.kind is Kind.LOST:  # one that names no client was refused; one given up has its own row
        return bool(fact.queue and fact.client) and fact.detail != "given up"
    return fact.kind in (Kind.DEAD_LETTERED, Kind.DROPPED) or (fact.kind is Kind.GAVE_UP and not fact.detail)


def ledger(rows: Rows) -> Ledger:
    lost: dict[str, list[Array]] = {}

    def settle(keys: _Keys, missing: Array, test: Callable[[Fact], Any]) -> Array:
        """Book each missing copy under the last cause recorded for it, and return those that have none."""
        own = rows.where(test)[::-1]
        found, last = np.unique(keys.of(own), return_index=True)
        wanted = _count(found, missing) > 0
        facts = rows.fact_ids[own[last[wanted]]]
        for fact in np.unique(facts):
            lost.setdefault(rows.facts[fact].detail, []).append(keys.numbers(found[wanted][facts == fact]))
        return _without(missing, found)

    # In queues. In a simulation a reply has its request's number, and is not a second piece of work.
    elsewhere = rows.streams | (rows.trace.reply_queues if rows.trace.simulated else set())
    copies = _Keys(rows, lambda fact: fact.queue)
    done = copies.sorted(lambda fact: fact.kind in rows.completions or fact.kind is Kind.ANSWERED)
    entered = copies.sorted(lambda fact: fact.kind is Kind.ENQUEUED and fact.queue not in elsewhere)
    waiting = _without(_distinct(entered), done)
    waiting = waiting[_count(waiting, entered) > _count(waiting, copies.sorted(_is_gone))]
    troubled = _distinct(copies.sorted(lambda fact: _is_loss(fact) and fact.queue))
    settle(copies, _without(_without(troubled, done), waiting), lambda fact: _is_loss(fact) and fact.queue)
    unfinished = [copies.numbers(waiting), *_unread(rows)]
    del done, waiting

    # In exchanges. Where a message was sent twice, one try that reached a queue is enough.
    routed = _Keys(rows, lambda fact: fact.detail if fact.kind is Kind.LOST else None)
    own_message = not rows.trace.simulated  # a simulated reply is not one, and the caller's timeout tells of it
    missed = _distinct(routed.sorted(lambda f: _lost_in_routing(f) and (own_message or f.detail != "unroutable reply")))
    if len(missed) and Kind.RESENT in rows.kinds:
        resent = np.intersect1d(rows.messages[rows.where(lambda f: f.kind is Kind.RESENT)], copies.numbers(entered))
        unroutable = routed.sorted(lambda fact: _lost_in_routing(fact) and fact.detail == "unroutable")
        missed = _without(missed, unroutable[np.isin(routed.numbers(unroutable), resent)])
    settle(routed, missed, _lost_in_routing)
    del entered

    # On the way to the broker.
    sends = _Keys(rows, lambda fact: rows.group_of(fact.client))
    sent = _distinct(sends.sorted(lambda fact: fact.kind in (Kind.PUBLISHED, Kind.FORWARDED)))
    absent = _without(sent, sends.sorted(lambda fact: fact.kind is Kind.ROUTED and fact.client))
    unfinished.append(sends.numbers(settle(sends, absent, lambda f: f.kind is Kind.LOST and f.client and not f.queue)))

    # Each reader of a stream completes every message once.
    work = _Keys(rows, lambda fact: (fact.queue, fact.client if fact.queue in rows.streams else ""))
    completed = work.sorted(lambda fact: fact.kind in rows.completions)
    return Ledger(
        duplicates=len(completed) - len(_distinct(completed)),
        unfinished=np.sort(np.concatenate(unfinished)),
        lost={cause: np.sort(np.concatenate(parts)) for cause, parts in sorted(lost.items())},
    )


def _unread(rows: Rows) -> Iterator[Array]:
    """A stream owes each reader all from where it began. What no reader is owed waits there once."""
    by_reader = dict(rows.grouped(lambda f: (f.queue, f.client, f.kind) if f.queue in rows.streams else None))
    for stream in rows.streams:
        log = rows.messages[by_reader.get((stream, "", Kind.ENQUEUED), [])]
        owed_from = len(log)
        for (queue, client, kind), own in by_reader.items():
            if (queue, kind) == (stream, Kind.DELIVERED):
                start = int(np.isin(log, rows.messages[own]).argmax())
                ends = [by_reader.get((queue, client, end), own[:0]) for end in (*rows.completions, Kind.GAVE_UP)]
                yield np.setdiff1d(log[start:], rows.messages[np.concatenate(ends)])
                owed_from = min(owed_from, start)
        yield np.setdiff1d(log[:owed_from], log[owed_from:])


def _lost_in_routing(fact: Fact) -> bool:
    return fact.kind is Kind.LOST and not fact.queue and not fact.client
