"""A finished trace as numpy arrays. A query tests each of the few facts once, and then selects from the many rows."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from rabbitsim.grouping import grouped
from rabbitsim.model.life import Kind, Place
from rabbitsim.model.run import Run
from rabbitsim.model.topology import DIRECT_REPLY_TO, Queue, Subscription
from rabbitsim.model.trace import Detail, Fact

Array = NDArray[Any]
K = TypeVar("K", bound=Hashable)
NameOf = Callable[[str], str]  # the name under which a client is counted: its own, or that of its group

CHUNK = 2**16
NO_ROWS = np.empty(0, np.uint32)
# Bookkeeping that may follow the last piece of work.
NOT_WORK = {
    Kind.ACKED,
    Kind.REQUEUED,
    Kind.RELEASED,
    Kind.DISCARDED,
}


def chunks(column: Array) -> list[Array]:
    """Split an array into pieces. numpy copies an index array to 64 bits, and small pieces keep that copy small."""
    return np.split(column, range(CHUNK, len(column), CHUNK))


def last_by(keys: Array, selected: Array) -> Array:
    """Return the last of these rows or copies for each key, in the order of the keys."""
    by_key = np.zeros(keys.max(initial=0) + 1, np.uint32)  # 0 can mean "none": row 0 is a declaration, copy 0 no copy
    by_key[keys] = selected  # where a key repeats, numpy assigns the last value
    return by_key[by_key > 0]


def owners_of(facts: list[Fact]) -> dict[str, str]:
    """Return the consumer of each server-named queue. Its name says more to a reader than the queue's name."""
    subscriptions = (fact.detail for fact in facts if isinstance(fact.detail, Subscription))
    return {each.queue: each.client for each in subscriptions if each.queue.startswith("amq.gen-")}


def members_by_name(clients: Iterable[str], name_of: NameOf) -> dict[str, list[str]]:
    return grouped((name_of(client), client) for client in clients)


def joined(by_client: dict[str, Array], name_of: NameOf) -> dict[str, Array]:
    """Join the rows of clients that have the same name."""
    parts = grouped((name_of(client), own) for client, own in by_client.items())
    return {name: np.sort(np.concatenate(each)) if each[1:] else each[0] for name, each in parts.items()}


class Rows:
    def __init__(self, run: Run) -> None:
        trace = run.trace
        self.run, self.trace, self.facts = run, trace, trace.facts
        # By row.
        self.times = np.frombuffer(trace.times, np.int64)
        self.copies = np.frombuffer(trace.copies, np.uint32)
        self.fact_ids = np.frombuffer(trace.fact_ids, np.uint32)
        # By copy, and by message.
        self.parents = np.frombuffer(trace.parents, np.uint32)
        self.numbers = np.frombuffer(trace.numbers, np.uint32)
        self.due = np.frombuffer(trace.due, np.int64)

    @cached_property
    def replies(self) -> Array:
        """By copy: whether it is a reply. In a simulation, a reply has the message number of its request."""
        replies = np.zeros(len(self.parents), bool)
        newer: Array = self.copies[self.where(lambda fact: fact.kind is Kind.REPLIED)]
        while len(newer):
            replies[newer] = True
            newer = np.flatnonzero(replies[self.parents] & ~replies)
        return replies

    @cached_property
    def completions(self) -> Array:
        """The rows in which a copy is completed."""
        return self.where(lambda fact: fact.enters(Place.DONE))

    @cached_property
    def published(self) -> dict[str, Array]:
        """By publisher: the rows in which it published a message."""
        return dict(self.grouped(lambda fact: fact.client if fact.kind is Kind.PUBLISHED else None))

    @cached_property
    def published_by_group(self) -> dict[str, Array]:
        """The same as `published`, but replicas count as one publisher."""
        return joined(self.published, self.group_of)

    @cached_property
    def _totals(self) -> Array:
        """By fact: the number of its rows. That can be 0, because clients prepare facts in advance."""
        totals = np.zeros(len(self.facts), np.int64)
        for part in chunks(self.fact_ids):
            totals += np.bincount(part, minlength=len(self.facts))
        return totals

    @cached_property
    def counts(self) -> list[tuple[Fact, int]]:
        """Each fact that happened, and how often."""
        return [(fact, count) for fact, count in zip(self.facts, self._totals.tolist(), strict=True) if count]

    @cached_property
    def kinds(self) -> set[Kind]:
        return {fact.kind for fact, _ in self.counts}

    @cached_property
    def queues(self) -> dict[str, Queue]:
        declared = (fact.detail for fact in self.facts if isinstance(fact.detail, Queue))
        return {queue.name: queue for queue in declared if not queue.name.startswith(DIRECT_REPLY_TO)}

    def queue_at(self, name: str, row: int) -> Queue:
        """Return a queue with the settings that it had at a row. A policy may have changed them later."""
        declared = self.where(lambda fact: isinstance(fact.detail, Queue) and fact.detail.name == name)
        before = (self.fact_at(each).detail for each in declared[declared <= row][::-1])
        return next((each for each in before if isinstance(each, Queue)), self.queues[name])

    @cached_property
    def streams(self) -> set[str]:
        return {name for name, queue in self.queues.items() if queue.type == "stream"}

    @cached_property
    def owners(self) -> dict[str, str]:
        return owners_of(self.facts)

    @cached_property
    def consumers(self) -> list[str]:
        served = self.tally(lambda fact: fact.client if fact.kind is Kind.DELIVERED else None)
        return list(self.run.handlers) or [name for name in served if name not in self.run.publishers]

    @cached_property
    def publishers(self) -> list[str]:
        return list(self.run.publishers or self.published)

    @cached_property
    def callers(self) -> set[str]:
        """The simulated publishers that wait for replies."""
        return {fact.client for fact, _ in self.counts if fact.kind in (Kind.ANSWERED, Kind.TIMED_OUT)}

    @cached_property
    def window(self) -> tuple[int, int]:
        """The part of the run that rates and latencies cover."""
        start, end = self.run.window
        if end is None:
            work = self.lookup(lambda fact: fact.kind not in NOT_WORK, bool) & (self.copies > 0)
            end = int(self.times[len(work) - 1 - work[::-1].argmax()]) if work.any() else 0
        return start, max(start, end)

    @cached_property
    def priority_and_ttl(self) -> Array:
        """For each copy with a priority or an expiration: the copy, its priority, and its TTL in milliseconds."""
        return np.frombuffer(self.trace.priority_and_ttl, np.int64).reshape(-1, 3)

    @cached_property
    def reasons(self) -> Array:
        """For each reason that the broker recorded: the row from which it holds, the subscription, the reason."""
        return np.frombuffer(self.trace.reasons, np.uint32).reshape(-1, 3)

    def row_by_copy(self, test: Callable[[Fact], Any]) -> Array:
        """Return for each copy its last row whose fact passes a test, or `len(self.times)` if there is none."""
        passing, found = self.where(test), np.full(len(self.parents), len(self.times), np.uint32)
        for part in chunks(passing):
            found.put(self.copies.take(part), part)
        return found

    def time_of(self, rows: Array) -> Array:
        """Return the time of each row. The row number `len(self.times)` means the end of the run."""
        return np.where(rows < len(self.times), self.times.take(rows, mode="clip"), self.run.end)

    def fact_at(self, row: int) -> Fact:
        return self.facts[int(self.fact_ids[row])]

    def number_at(self, row: int) -> int:
        return int(self.numbers[self.copies[row]])

    def numbers_at(self, rows: Array) -> Array:
        return self.numbers.take(self.copies.take(rows))  # twice as quick as [] with an index of 32 bits

    def facts_in(self, rows: Array) -> list[Fact]:
        """Return the different facts that these rows have."""
        return [self.facts[each] for each in np.unique(self.fact_ids[rows])]

    def group_of(self, client: str) -> str:
        return self.run.replicas.get(client, client)

    def queue_in_words(self, name: str) -> str:
        """Return the words for a queue in a sentence."""
        return f"the queue of {self.owners[name]}" if name in self.owners else f"queue '{name}'"

    def of_message(self, number: int) -> Array:
        """Return the rows of a message."""
        return np.flatnonzero((self.numbers == number)[self.copies])

    def tally(self, key: Callable[[Fact], K | None]) -> Counter[K]:
        totals = Counter[K]()
        for fact, count in self.counts:
            if (name := key(fact)) is not None:
                totals[name] += count
        return totals

    def left_in(self, place: Place, key: Callable[[Fact], K]) -> Counter[K]:
        """Return for each key how many copies are in a place at the end of the run."""
        left = Counter[K]()
        for fact, count in self.counts:
            if change := fact.change(place):
                left[key(fact)] += change * count
        return left

    def lookup(self, value: Callable[[Fact], Any], dtype: type, rows: Array | None = None) -> Array:
        """Return `value(fact)` for each row."""
        table: Array = np.zeros(len(self.facts), dtype)
        table[self._totals > 0] = [value(fact) for fact, _ in self.counts]
        fact_ids = self.fact_ids if rows is None else self.fact_ids.take(rows)
        return np.concatenate([table.take(part) for part in chunks(fact_ids)])

    def where(self, test: Callable[[Fact], Any]) -> Array:
        """Return the rows whose fact passes a test."""
        if not any(test(fact) for fact, _ in self.counts):
            return NO_ROWS
        return np.flatnonzero(self.lookup(lambda fact: bool(test(fact)), bool)).astype(np.uint32)

    def grouped(self, key: Callable[[Fact], K | None]) -> Iterator[tuple[K, Array]]:
        """Yield each key with its rows, in order of time. It takes only one sort, even for a thousand queues."""
        sizes = self.tally(key)
        codes = {name: code for code, name in enumerate(sizes)}
        rows = self.where(lambda fact: key(fact) is not None)
        if len(sizes) > 1:
            width = np.min_scalar_type(len(sizes)).type  # narrow integers get numpy's radix sort
            rows = rows[np.argsort(self.lookup(lambda fact: codes.get(key(fact), 0), width, rows), kind="stable")]  # type: ignore[arg-type]
        start = 0
        for name, size in sizes.items():
            yield name, rows[start : start + size]
            start += size

    def by_group(self, kind: Kind, detail: Detail = None) -> Iterator[tuple[str, Array]]:
        """Yield the rows that have this kind and detail, for each client. Replicas count as one client."""
        return self.grouped(lambda f: self.group_of(f.client) if f.kind is kind and f.detail is detail else None)

    def by_queue(self, test: Callable[[Fact], Any]) -> list[tuple[str, Array]]:
        """Return the rows whose fact passes a test, for each queue. Each reader of a stream counts as a queue."""
        groups = self.grouped(lambda f: (f.queue, f.queue in self.streams and f.client) if test(f) else None)
        return [(queue, rows) for (queue, _), rows in groups]

    def by_publisher(self, rows: Array) -> dict[str, Array]:
        """Divide rows by the publisher of their message. Backlog messages have no publisher, and are left out."""
        codes = np.zeros(len(self.due), np.min_scalar_type(len(self.published)))  # by message
        for code, sent in enumerate(self.published.values(), 1):
            codes[self.numbers_at(sent)] = code
        codes = codes[self.numbers_at(rows)]
        bounds = np.cumsum(np.bincount(codes, minlength=len(self.published) + 1))
        return dict(zip(self.published, np.split(rows[np.argsort(codes, kind="stable")], bounds)[1:-1], strict=True))

    def in_window(self, rows: Array) -> Array:
        first, last = np.searchsorted(self.times, self.window[0]), np.searchsorted(self.times, self.window[1], "right")
        return rows[np.searchsorted(rows, first) : np.searchsorted(rows, last)]

    def send_times(self) -> Array:
        """Return by message how long its publisher waited in the publish call, or -1 if the call never ended."""
        numbers, waits = np.array(self.run.send_times or (), np.int64).reshape(-1, 2).T
        by_message = np.zeros(len(self.due), np.int64)
        by_message[numbers] = waits
        return by_message

    def latencies(self, rows: Array) -> Array:
        """Return for each row the time since its message was due to be sent."""
        return self.times.take(rows) - self.due.take(self.numbers_at(rows))
