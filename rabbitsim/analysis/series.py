"""Quantities over time: how many messages are where, how often things happen, and when there was a fault."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rabbitsim.analysis.outages import Outages
from rabbitsim.analysis.rows import Array, Rows
from rabbitsim.model.life import Kind, Place
from rabbitsim.model.run import CpuUse, PoolUse
from rabbitsim.model.trace import Fact

STAGES = (Place.DELAYED, Place.READY, Place.IN_FLIGHT, Place.BUFFERED, Place.HANDLING)
WAITS = (Place.DELAYED, Place.READY, Place.BUFFERED)
FEWEST_BINS = 8
VISIBLE_ZIGZAG = 0.005  # a part of the rate
PAUSE = 1.1  # bins


class Level(NamedTuple):
    """A count over time. Each value holds until the next time, and the count is 0 before the first time."""

    times: Array
    values: Array

    @property
    def peak(self) -> int:
        return int(self.values.max(initial=0))

    def at(self, times: Array) -> Array:
        return np.concatenate(([0], self.values))[np.searchsorted(self.times, times, "right")]

    def mean(self, edges: Array) -> Array:
        """Return the time average between each edge and the next."""
        return np.asarray(np.diff(self.area(edges)) / np.diff(edges))

    def area(self, edges: Array) -> Array:
        """Return the integral over time, up to each edge."""
        if not len(self.times):
            return np.zeros(len(edges))
        area = np.concatenate(([0.0], np.cumsum(self.values[:-1] * np.diff(self.times).astype(float))))
        last = np.maximum(np.searchsorted(self.times, edges, "right") - 1, 0)
        return np.asarray(area[last] + self.values[last] * np.maximum(edges - self.times[last], 0).astype(float))


NOTHING = Level(np.empty(0, np.int64), np.empty(0, np.int32))


def levels(rows: Rows, place: Place, key: Callable[[Fact], str | None]) -> Iterator[tuple[str, Level]]:
    """Yield the number of copies in a place, for each key. Changes within one call to the broker do not show."""
    changes = np.array([fact.change(place) for fact in rows.facts], np.int8)
    for name, moves in rows.grouped(lambda fact: key(fact) if fact.change(place) else None):
        times, values = rows.times.take(moves), np.cumsum(changes.take(rows.fact_ids.take(moves)), dtype=np.int32)
        settled = np.append(times[1:] != times[:-1], True)
        before_pauses = np.searchsorted(moves, rows.trace.pauses) - 1
        settled[before_pauses] = True
        yield name, Level(times[settled], values[settled])


def busy_levels(rows: Rows) -> dict[str, Level]:
    """Return how many `handlers` of each consumer are busy. A batch counts as its full size, even if not full."""
    handling = dict(levels(rows, Place.HANDLING, lambda fact: fact.client))
    return handling | {
        name: Level(np.array(use.times), np.array(use.running) * use.size) for name, use in rows.run.batches.items()
    }


def on_and_off(times: Sequence[int]) -> Level:
    """Return a level that is 1 from the first time, 0 from the second time, and so on."""
    return Level(np.array(times, np.int64), 1 - np.arange(len(times)) % 2)


def uptime(rows: Rows, consumer: str) -> Level:
    """Return a level that is 1 while the consumer's process is running."""
    return on_and_off(rows.run.uptimes[consumer])


def any_up(rows: Rows, consumers: Sequence[str]) -> Level:
    """Return a level that is 1 while at least one of these consumers is running."""
    uptimes = [rows.run.uptimes[each] for each in consumers]
    starts, stops = (np.sort(np.array([t for each in uptimes for t in each[side::2]], np.int64)) for side in (0, 1))
    times = np.unique(np.concatenate([np.zeros(1, np.int64), starts, stops]))
    return Level(times, np.minimum(1, np.searchsorted(starts, times, "right") - np.searchsorted(stops, times, "right")))


def pool_levels(pool: PoolUse) -> tuple[Level, Level]:
    """Return how many slots of a pool are in use, and how many handlers wait for a slot."""
    times, wanted = np.array(pool.times, np.int64), np.array(pool.wanted, np.int32)
    return Level(times, np.minimum(wanted, pool.size)), Level(times, np.maximum(wanted - pool.size, 0))


def drain_times(rows: Rows) -> Iterator[tuple[str, int]]:
    """Yield for each queue the time at which its deepest backlog was gone and no other message was waiting.

    Messages in a consumer's buffer count as backlog. Otherwise a large prefetch would seem to drain a queue at once.
    Messages in flight count only if they belong to the deepest backlog, because steady traffic always has some.
    """
    waits = np.array([sum(fact.change(place) for place in WAITS) for fact in rows.facts], np.int8)
    backlog = waits + np.array([fact.change(Place.IN_FLIGHT) for fact in rows.facts], np.int8)
    queues = rows.queues.keys() - rows.streams
    moving = {fact for fact, wait, step in zip(rows.facts, waits, backlog, strict=True) if wait or step}
    for name, moves in rows.grouped(lambda fact: fact.queue if fact.queue in queues and fact in moving else None):
        fact_ids = rows.fact_ids[moves]
        steps, is_empty = backlog[fact_ids], np.cumsum(waits[fact_ids], dtype=np.int32) == 0
        depths = np.cumsum(steps, dtype=np.int32)
        deepest = int(depths.argmax())
        exits = deepest + np.flatnonzero(steps[deepest:] < 0)[max(0, depths[deepest] - 1) :]
        if len(exits := exits[is_empty[exits]]):
            yield name, int(rows.times[moves[exits[0]]])


def bin_edges(end: int, events: int, fewest: float = 25) -> Array:
    """Return round steps from 0 to `end`. There are at most about 100 bins, wide enough to give steady rates."""
    return _edges(end, _round_width(max(end, 1) / min(100, max(fewest, events / 25))))


def _round_width(at_least: float) -> int:
    magnitude: int = 10 ** math.floor(math.log10(max(at_least, 1)))
    return next(step * magnitude for step in (1, 2, 5, 10) if step * magnitude >= at_least)


def _edges(end: int, width: int) -> Array:
    # A very short bin at the end would give an extreme rate, so it is joined to the bin before it.
    starts = [index * width for index in range(max(1, round(end / width)))]
    return np.array([*starts, max(end, 1)], np.int64)  # in a browser, numpy's own integers have only 32 bits


def rate_edges(rows: Rows, start: int = 0, end: int | None = None) -> Array:
    """Return the bins in which charts and the player measure rates, for the whole run or for a part.

    If a bin is 2.5 times as wide as the interval between messages, then bins hold 2 and 3 messages in turn, and steady
    traffic zigzags. So a slightly wider bin is taken if that makes the zigzag vanish.
    """
    length = (rows.run.end if end is None else end) - start
    counted = (rows.times[each] - start for each in (rows.where(lambda f: f.kind is Kind.PUBLISHED), rows.completions))
    events = [times[(times >= 0) & (times <= length)] for times in counted]
    count = max(map(len, events))
    if Kind.UNAVAILABLE in rows.kinds:  # a wide bin would hold both an outage and the catching up, and show neither
        return start + bin_edges(length, 4 * count, min(25, max(10, count / 8)))
    usual = bin_edges(length, count, min(25, max(10, count / 8)))  # with few events, small bins zigzag
    if (zigzag := _zigzag(events, usual)) > VISIBLE_ZIGZAG:
        for width in _wider_bins(rows, int(usual[1])):
            if width * FEWEST_BINS <= length and _zigzag(events, _edges(length, width)) < zigzag / 4:
                return start + _edges(length, width)
    return start + usual


def _wider_bins(rows: Rows, width: int) -> Iterator[int]:
    """Yield the next two round widths, and then widths that hold whole intervals of the busiest publishers."""
    yield (wider := _round_width(width + 1))
    yield _round_width(wider + 1)
    for sent in sorted(rows.published.values(), key=len, reverse=True)[:3]:
        intervals = np.diff(rows.due[rows.numbers_at(sent)])
        # Times are rounded to nanoseconds. A slightly short interval keeps each message just after its bin's edge.
        if len(intervals) and (interval := int(np.median(intervals)) - 1) > 0:
            yield math.ceil(width / interval) * interval


def _zigzag(events: Sequence[Array], edges: Array) -> float:
    """Return by what part of their count bins stick out above or below both neighbours. A step or a slope gives 0."""
    counts = np.array(
        [np.diff(np.searchsorted(times, edges))[:-1] for times in events]
    )  # the last bin has another width
    before, after = np.diff(counts)[:, :-1], np.diff(counts)[:, 1:]
    turns = np.minimum(abs(before), abs(after))[np.sign(before) != np.sign(after)]
    return float(turns.sum() / max(counts.sum(), 1))


def per_second(rows: Rows, selected: Array, edges: Array) -> Array:
    return np.histogram(rows.times[selected], edges)[0] / np.diff(edges) * 1e9  # type: ignore[no-any-return]


def completion_rates(rows: Rows, start: int, end: int, slices: int) -> Array:
    """Return the completions per second in equal slices of time. A slice has the rate of its bin, or 0 in a pause.

    A pause is a time without completions that is clearly longer than a bin. It may begin in the middle of a bin.
    """
    edges, cuts = rate_edges(rows, start, end), np.linspace(start, max(end, start + 1), slices + 1)
    rates = per_second(rows, rows.completions, edges)[np.searchsorted(edges, (cuts[:-1] + cuts[1:]) / 2, "right") - 1]
    done = rows.times[rows.completions]
    done = done[(start <= done) & (done <= end)]
    earlier = np.append(np.searchsorted(done, cuts[:-1]), len(done))  # how many completions precede each cut
    gaps = np.diff(np.concatenate(([start], done, [end])))[earlier[:-1]]
    return np.where((np.diff(earlier) == 0) & (gaps > PAUSE * (edges[1] - edges[0])), 0, rates)


def median_and_tail(times: Array, values: Array, edges: Array) -> Array:
    """Return the median and the p99 of the values in each bin, or NaN for an empty bin."""
    bins = np.split(values, np.searchsorted(times, edges[1:-1]))
    return np.array([np.percentile(each, [50, 99]) if len(each) else [np.nan] * 2 for each in bins])


def publishing_spans(rows: Rows) -> dict[str, tuple[int, int]]:
    """Return the times of each publisher's first and last message. Replicas count as one publisher."""
    times = rows.times
    return {name: (int(times[sent[0]]), int(times[sent[-1]])) for name, sent in rows.published_by_group.items()}


def cores_in_use(cpu: CpuUse | None, edges: Array) -> Array:
    assert cpu
    return np.diff(np.interp(edges, cpu.times, cpu.spent)) / np.diff(edges)


class Outage(NamedTuple):
    label: str
    start: int
    end: int


def faults(rows: Rows) -> list[Outage]:
    named = (
        Outage(f"{each.name or 'broker'}: {each.why.removeprefix('node ')}", each.start, each.end)
        for each in Outages(rows).faults
    )
    return sorted(named, key=lambda fault: fault.start)
