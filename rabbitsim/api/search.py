"""Runs settings against each other and chooses one. `tune`, `compare` and the trials of cures all use this search."""

from collections.abc import Callable, Iterable, Sequence
from statistics import fmean

from rabbitsim.analysis.advice import Choice, best_first, shortfalls
from rabbitsim.analysis.formatting import listing
from rabbitsim.analysis.goals import Goal
from rabbitsim.analysis.ranking import PRICE, Candidate, Cost, cheapest_first, clearly_beaten
from rabbitsim.analysis.summary import Json
from rabbitsim.api.outcome import Job
from rabbitsim.api.parallel import RunJobs
from rabbitsim.errors import InputError
from rabbitsim.preflight.rehearsal import rehearse
from rabbitsim.scenario import Scenario

RANDOM_RUNS, MAX_RUNS = 5, 100
FIRST_RUNS = 2  # every setting gets this many runs, before any is dropped
MARGIN = 1.1  # a chosen setting is run again with its load multiplied by this
STRAINED = 0.8  # without goals, that is done only if something is used for this share of its capacity


def check_runs(count: int | None) -> None:
    if count is not None and not 1 <= count <= MAX_RUNS:
        raise InputError(f"runs: {count:,} is out of range. Use 1 to {MAX_RUNS}.")


class Runs:
    """The runs of a scenario have the seeds `seed`, `seed + 1` and so on. No run is made twice."""

    def __init__(self, run_jobs: RunJobs) -> None:
        self.run_jobs, self.made = run_jobs, 0
        self._known: dict[str, list[Json]] = {}

    def add(self, scenario: Scenario, first: Json) -> None:
        self._known[repr(scenario)] = [first]

    def of(self, scenarios: Iterable[Scenario], count: int) -> list[list[Json]]:
        keyed = [(repr(each), each) for each in scenarios]
        keys, jobs = [], []
        for key, scenario in dict(keyed).items():
            if seeds := range(scenario.seed + len(self._known.setdefault(key, [])), scenario.seed + count):
                rehearsal = rehearse(scenario)  # before any run, so that errors come early. The seed does not affect it
                keys += [key] * len(seeds)
                jobs += [Job(scenario.model_copy(update={"seed": seed}), rehearsal) for seed in seeds]
        for key, outcome in zip(keys, self.run_jobs(jobs), strict=True):
            self._known[key].append(outcome)
        self.made += len(jobs)
        return [self._known[key][:count] for key, _ in keyed]


class Search:
    def __init__(self, runs: Runs, goals: Sequence[Goal], count: int, *, may_drop: bool = True) -> None:
        """`count` is the number of runs for a setting that stays in the race."""
        self.runs, self.goals, self.count = runs, goals, count
        self.first_count = min(count, FIRST_RUNS) if may_drop else count
        self.scenarios: dict[Candidate, Scenario] = {}

    def enter(self, named: Sequence[tuple[str, Scenario]]) -> list[Candidate]:
        """Give settings their first runs."""
        candidates = []
        all_runs = self.runs.of([scenario for _, scenario in named], self.first_count)
        for (name, scenario), runs in zip(named, all_runs, strict=True):
            is_paced = all(each.rate or each.count for each in scenario.publishers.values())
            candidates.append(Candidate(name, runs, _cost(scenario, runs), is_paced))
            self.scenarios[candidates[-1]] = scenario
        return candidates

    def complete(self, candidates: Sequence[Candidate]) -> None:
        all_runs = self.runs.of(map(self.scenarios.__getitem__, candidates), self.count)
        for candidate, runs in zip(candidates, all_runs, strict=True):
            candidate.set_runs(runs)

    def race(self, candidates: Sequence[Candidate], *, on_price: bool = False) -> list[Candidate]:
        """Return the good settings, the best first. Only settings that can still win get all their runs.

        Without `on_price`, settings that tie with a cheaper setting get all their runs too, for a table.
        """
        if self.goals:
            # A goal must be met in every run, so one miss ends a setting. A dearer setting waits for that.
            while len((best := best_first(candidates, self.goals)[0]).runs) < self.count and self.holds(best):
                self.complete([best])
        elif self.first_count < self.count:
            for candidate, step in clearly_beaten(candidates, self.first_count, on_price).items():
                if len(candidate.runs) < self.count:
                    candidate.dropped_for = step
            self.complete([each for each in candidates if not each.dropped_for])
        dearer = cheapest_first([each for each in candidates if each.dropped_for == PRICE])
        return [*best_first(candidates, self.goals), *dearer]

    def holds(self, candidate: Candidate) -> bool:
        """Return whether a setting has kept up and met the goals in all its runs so far."""
        return not shortfalls(self.goals, candidate.runs)

    def choose(
        self,
        candidates: Sequence[Candidate],
        *,
        on_price: bool = False,
        difference: Callable[[Candidate, Candidate], str] = lambda candidate, _: candidate.name,
    ) -> Choice:
        """Choose a good setting that still works with 10% more load.

        Near full load, a real broker is slower than the simulation. A larger prefetch is free, so it is chosen. More
        machines cost money, so they are only suggested. `difference` names a setting by how it differs from another.
        """
        first, *others = self.race(candidates, on_price=on_price)
        has_rate = any(each.rate for each in self.scenarios[first].publishers.values())
        if not (has_rate and self.holds(first) and (self.goals or max(map(strain, first.runs)) > STRAINED)):
            return Choice(first)
        name = "the recommended setting" if " for " in first.name else first.name  # a long name is said only once
        if not (how := self._with_more_load(first)):
            return Choice(first, f" With 10% more load, {name} is still good enough.")
        safe = next((each for each in others if not self._with_more_load(each)), None)
        if safe and safe.cost.machines == first.cost.machines:
            self.complete([safe])
            safe.dropped_for = ""
            better, worse = difference(safe, first), difference(first, safe)
            return Choice(safe, f" With 10% more load, {better} is still good enough, but with {worse}, {how}.")
        instead = f" For a safety margin, use {difference(safe, first)}." if safe else ""
        return Choice(
            first, f" With {name}, there is no safety margin: with 10% more load, {how}.{instead}", True, safe
        )

    def _with_more_load(self, candidate: Candidate) -> str:
        """Return how a setting falls short with more load, if it does."""
        scenario = self.scenarios[candidate]
        publishers = {
            name: each.model_copy(update={"rate": each.rate * MARGIN}) if each.rate else each
            for name, each in scenario.publishers.items()
        }
        busier = [scenario.model_copy(update={"publishers": publishers})]
        for count in (self.first_count, self.count):
            if how := shortfalls(self.goals, self.runs.of(busier, count)[0]):
                return listing(how)
        return ""


def strain(run: Json) -> float:
    """Return the largest share of a capacity that a run uses: of a consumer, a resource or the broker."""
    busy = (
        each["busy"] or 0 for part in (run["groups"]["consumers"], run.get("resources", {})) for each in part.values()
    )
    return float(max([run["broker"]["cpu"] or 0, *busy, *(each.load for each in run["stages"].values())]))


def _cost(scenario: Scenario, runs: Sequence[Json]) -> Cost:
    consumers = scenario.consumers.values()
    replicas: float = sum(each.replicas for each in consumers)
    if any(each.autoscale for each in consumers):
        replicas = fmean(map(_replicas_up, runs))
    handlers = sum(each.most_replicas * each.concurrency for each in consumers)
    pooled = sum(pool.size or pool.rate or 0 for pool in scenario.resources.values())
    limits = [each.prefetch for each in consumers]
    return Cost(scenario.broker.nodes, replicas, handlers, pooled, limits.count(0), sum(limits))


def _replicas_up(run: Json) -> float:
    start, end = run["window_s"]
    return float(sum(each["up_s"] or 0 for each in run["consumers"].values()) / ((end - start) or 1))
