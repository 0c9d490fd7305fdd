"""Finds a prefetch for each consumer and, for goals, the fewest replicas. It only tries neighbours of the best so far.

Throughput and latency improve with the prefetch up to a plateau, and get worse behind it. So a setting that beats its
neighbours is as good as any, and most of the grid need not be run.
"""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from statistics import fmean
from typing import NamedTuple

from rabbitsim.analysis.advice import Choice, best_first
from rabbitsim.analysis.changes import in_words
from rabbitsim.analysis.goals import Goal
from rabbitsim.analysis.ranking import Candidate
from rabbitsim.analysis.stages import Stage
from rabbitsim.analysis.summary import Json
from rabbitsim.api.search import FIRST_RUNS, RANDOM_RUNS, Runs, Search
from rabbitsim.errors import InputError
from rabbitsim.model.settings import LARGEST_PREFETCH
from rabbitsim.scenario import Scenario
from rabbitsim.scenario.loader import changed
from rabbitsim.scenario.schema import ConsumerSpec

PER_HANDLER = (1, 2, 5, 10, 30, 100)
FINE_STEPS_END = 10  # if the round trip needs a larger prefetch per handler, PER_HANDLER's steps are too far apart
ROWS_FOR_A_SETTING = 250_000  # of the trace, in all runs of one setting
STARVED, TRIFLE = 2, 0.05  # a wait is much longer if it grows by this factor, plus this share of the median latency
MARGIN_FACTORS = (1.1, 1.3)  # of replicas, tried in turn if the fewest replicas have no margin
TODAY = "today's setting"
WORTH_ADDING = 0.25  # a consumer gets more replicas if its messages wait this share as long as the slowest consumer's


def ladder(scenario: Scenario, consumers: Collection[ConsumerSpec]) -> list[int]:
    """Return the prefetch values to try: multiples of the concurrency. A prefetch must hold a batch of acks."""
    acks = max(each.ack_every for each in consumers)
    handlers = max(each.concurrency * each.batch_size for each in consumers)
    trips = [(each.rtt or scenario.rtt) / each.work.typical for each in consumers if each.work.typical]
    need = math.ceil(1 + max(trips, default=0))
    multiples = [*PER_HANDLER, *([need, 2 * need] if need > FINE_STEPS_END else [])]
    return sorted({min(max(handlers * each, acks), LARGEST_PREFETCH) for each in multiples})


class Point(NamedTuple):
    """A setting. Both tuples are in the order of `Climb.ladders`."""

    rungs: tuple[int, ...]  # indexes into the ladders
    replicas: tuple[int, ...]


class Climb:
    def __init__(self, search: Search, scenario: Scenario, names: Iterable[str], today: Json, *, scale: bool) -> None:
        """`today` is a run of the scenario. With `scale`, the replicas may change too."""
        self.search, self.scenario = search, scenario
        self.ladders = {name: ladder(scenario, [scenario.consumers[name]]) for name in names}
        self.specs = [scenario.consumers[name] for name in self.ladders]
        stages = [today["stages"].get(name, Stage()) for name in self.ladders]
        self.tunable = [index for index, spec in enumerate(self.specs) if not spec.auto_ack]
        self.scalable = [
            index
            for index, (spec, stage) in enumerate(zip(self.specs, stages, strict=True))
            if scale and not stage.works_alone and not spec.autoscale
        ]
        self.tried: dict[Point, Candidate | None] = {}  # None for a setting that the scenario does not allow
        self.points: dict[Candidate, Point] = {}
        needs = (stage.prefetch for stage in stages)
        rungs = (_nearest(values, need) for values, need in zip(self.ladders.values(), needs, strict=True))
        self.start = Point(tuple(rungs), tuple(spec.replicas for spec in self.specs))

    def changes(self, point: Point) -> dict[str, int]:
        changes = {}
        for index, (name, values) in enumerate(self.ladders.items()):
            if point.replicas[index] != self.specs[index].replicas:
                changes[f"consumers.{name}.replicas"] = point.replicas[index]
            if index in self.tunable:
                changes[f"consumers.{name}.prefetch"] = values[point.rungs[index]]
        return changes

    def best(self) -> tuple[Choice, Mapping[str, int]]:
        self._enter([self.start])
        # Each kind of step is taken only when the kinds before it lead nowhere new.
        steps = (self._more_replicas, self._fewer_replicas, self._all_prefetches, self._one_prefetch, self._trades)
        while any(self._enter(step(leader := self._leader())) for step in steps):
            self._forget_starved(leader)
        choice = self._choose()
        if choice.lacks_margin:
            point = self.points[choice.candidate]
            self._enter(self._shifted(point, [index], +1) for index in self.tunable)
            choice = self._choose()
        for factor in MARGIN_FACTORS:
            if choice.lacks_margin and self._enter(self._grown(choice.candidate, factor)):
                choice = self._choose()
            if choice.safer:
                break
        return choice, self.changes(self.points[choice.candidate])

    def _choose(self) -> Choice:
        def difference(candidate: Candidate, other: Candidate) -> str:
            return changes_in_words(*(self.search.scenarios[each] for each in (candidate, other)))

        return self.search.choose(list(self.points), on_price=True, difference=difference)

    def _leader(self) -> Candidate:
        """Without goals, the first runs are enough to show the way. The last race decides among the close settings."""
        candidates = list(self.points)
        return (self.search.race(candidates) if self.search.goals else best_first(candidates, []))[0]

    def _enter(self, points: Iterable[Point]) -> bool:
        """Run those of the points that are new. Return whether there were any."""
        scenarios = {}
        for point in points:
            if point not in self.tried:
                self.tried[point] = None
                with suppress(InputError):  # as when an event names a replica that is no longer there
                    scenarios[point] = changed(self.scenario, self.changes(point))
        named = [(in_words(self.changes(point)) or TODAY, scenario) for point, scenario in scenarios.items()]
        for point, candidate in zip(scenarios, self.search.enter(named), strict=True):
            self.tried[point], self.points[candidate] = candidate, point
        return bool(scenarios)

    def _forget_starved(self, leader: Candidate) -> None:
        """Forget a smaller prefetch that makes messages wait much longer, even if a slower stage hides that."""
        point, waits = self.points[leader], self._waits(leader)
        trifle = TRIFLE * (leader.row["p50_ms"] or 0) / 1000
        for index in self.tunable:
            smaller = self.tried.get(self._shifted(point, [index], -1))
            if smaller and self._waits(smaller)[index] > STARVED * waits[index] + trifle:
                self.points.pop(smaller, None)

    # Steps.

    def _all_prefetches(self, leader: Candidate) -> Iterator[Point]:
        """Two stages can hold each other back, so that raising the prefetch of only one changes nothing."""
        yield self._shifted(self.points[leader], self.tunable, +1)

    def _one_prefetch(self, leader: Candidate) -> Iterator[Point]:
        point = self.points[leader]
        yield from (self._shifted(point, [index], -1) for index in self.tunable)
        # If raising all was worse, it may still have been better for some.
        higher = self.tried.get(self._shifted(point, self.tunable, +1))
        if higher and len(self.tunable) > 1:
            waits = (self._waits(each) for each in (leader, higher))
            gains = [before - after for before, after in zip(*waits, strict=True)]
            if (helped := [index for index in self.tunable if gains[index] > 0]) != self.tunable:
                yield self._shifted(point, helped, +1)

    def _more_replicas(self, leader: Candidate) -> Iterator[Point]:
        if not self.search.holds(leader):
            yield from self._grown(leader, 2)

    def _grown(self, candidate: Candidate, factor: float) -> Iterator[Point]:
        if self.scalable:
            point, waits = self.points[candidate], self._waits(candidate)
            longest = max(waits[index] for index in self.scalable)
            slow = [index for index in self.scalable if waits[index] >= WORTH_ADDING * longest]
            yield self._scaled(point, {index: math.ceil(factor * point.replicas[index]) for index in slow})

    def _fewer_replicas(self, leader: Candidate) -> Iterator[Point]:
        """Halve the gap to the most replicas that were too few, beginning with the consumer that waits least."""
        if not self.search.holds(leader):
            return
        point, waits = self.points[leader], self._waits(leader)
        failed = [each for each, tried in self.tried.items() if not (tried and self.search.holds(tried))]
        for index in sorted(self.scalable, key=waits.__getitem__):
            as_good = (each for each in failed if all(map(int.__ge__, _without(each, index), _without(point, index))))
            too_few = max((each.replicas[index] for each in as_good if each.rungs == point.rungs), default=0)
            if (fewer := (too_few + point.replicas[index]) // 2) > too_few and fewer < point.replicas[index]:
                yield self._scaled(point, {index: fewer})
                return

    def _trades(self, leader: Candidate) -> Iterator[Point]:
        """A larger prefetch, or one more replica of another consumer, may save replicas."""
        point = self.points[leader]
        for index in self.scalable if self.search.holds(leader) else ():
            if point.replicas[index] > 1:
                yield self._shifted(self._scaled(point, {index: point.replicas[index] - 1}), self.tunable, +1)
            if point.replicas[index] > 2:
                others = (other for other in self.scalable if other != index)
                less = {index: point.replicas[index] - 2}
                yield from (self._scaled(point, less | {other: point.replicas[other] + 1}) for other in others)

    def _waits(self, candidate: Candidate) -> list[float]:
        runs = candidate.runs[: self.search.first_count]
        return [fmean(run["stages"].get(name, Stage()).delay for run in runs) for name in self.ladders]

    def _shifted(self, point: Point, indexes: Collection[int], step: int) -> Point:
        rungs = (
            min(max(rung + step * (index in indexes), 0), len(values) - 1)
            for index, (rung, values) in enumerate(zip(point.rungs, self.ladders.values(), strict=True))
        )
        return point._replace(rungs=tuple(rungs))

    def _scaled(self, point: Point, replicas: Mapping[int, int]) -> Point:
        return point._replace(replicas=tuple(replicas.get(index, count) for index, count in enumerate(point.replicas)))


class Tuned(NamedTuple):
    today: Candidate
    choice: Choice
    changes: Mapping[str, int]
    search: Search


def tuned(runs: Runs, scenario: Scenario, goals: Sequence[Goal], count: int | None, *, scale: bool) -> Tuned:
    """Tune every consumer. Today's setting stays if it beats what the search finds."""
    if not count:
        # A long run averages chance out by itself. A goal must hold in every run, so it always gets all runs.
        rows = runs.of([scenario], FIRST_RUNS if scenario.is_random else 1)[0][0]["rows"]
        enough = RANDOM_RUNS if goals else min(max(ROWS_FOR_A_SETTING // rows, FIRST_RUNS), RANDOM_RUNS)
        count = enough if scenario.is_random else 1
    search = Search(runs, goals, count)
    current = {
        f"consumers.{name}.prefetch": each.prefetch for name, each in scenario.consumers.items() if not each.auto_ack
    }
    [today] = search.enter([(in_words(current) or TODAY, scenario)])
    choice, changes = Climb(search, scenario, scenario.consumers, today.runs[0], scale=scale).best()
    search.complete([today, choice.candidate])
    best = best_first([choice.candidate, today], goals)
    # Where work is left undone, a tie says little, and is no reason to change anything.
    is_doubtful = today in best and not search.holds(choice.candidate) and not today.cost.unlimited
    if choice.candidate not in best or is_doubtful:
        choice, changes = Choice(today), current
    return Tuned(today, choice, changes, search)


def changes_between(new: Scenario, old: Scenario) -> dict[str, int]:
    """Return the replicas and the prefetch values of `new` that are not as in `old`."""
    return {
        f"consumers.{name}.{key}": getattr(spec, key)
        for name, spec in new.consumers.items()
        for key in ("replicas", "prefetch")
        if getattr(spec, key) != getattr(old.consumers[name], key)
    }


def changes_in_words(new: Scenario, old: Scenario) -> str:
    changes = changes_between(new, old)
    owners = {path.removeprefix("consumers.").rpartition(".")[0] for path in changes}
    return in_words(changes) + (f" for {owners.pop()}" if len(owners) == 1 < len(new.consumers) else "")


def _without(point: Point, index: int) -> tuple[int, ...]:
    return point.replicas[:index] + point.replicas[index + 1 :]


def _nearest(values: list[int], wanted: int) -> int:
    return min(range(len(values)), key=lambda index: abs(math.log(values[index] / wanted)))
