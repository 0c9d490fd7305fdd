"""Goals such as "p99 of at most 2 s", and whether runs meet them."""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple

from rabbitsim.analysis.summary import Json
from rabbitsim.analysis.words import listing, milliseconds, number

LATENCIES = ("p50", "p95", "p99", "max")
COUNTS = ("lost", "duplicates", "out_of_order")


class Goal(NamedTuple):
    name: str
    limit: float  # a count, or milliseconds

    def show(self, value: float) -> str:
        return number(value) if self.name in COUNTS else milliseconds(value)

    def __str__(self) -> str:
        return f"{self.name} at most {self.show(self.limit)}"

    def reached(self, run: Json) -> float:
        """Infinite where the run has no such figure, or one that only grows with the length of the run."""
        if self.name in COUNTS:
            return float(sum(run["lost"].values()) if self.name == "lost" else run[self.name])
        useful = run["useful"]
        if self.name == "drain":
            drained = [run["queues"][name]["drained_s"] for name in useful["read_queues"] if name in run["queues"]]
            return inf if not drained or None in drained else 1000.0 * max(drained)
        publisher, _, statistic = self.name.rpartition(".")
        figures = [own for name, own in useful["publishers"].items() if publisher in (name, group_of(name))]
        values = [own[statistic] for own in (figures if publisher else [useful["latency_ms"]])]
        return inf if not values or None in values or run["growth_per_s"] > 0 else float(max(values))

    def miss(self, runs: Sequence[Json]) -> str | None:
        """How the worst of these runs misses it."""
        worst = max(map(self.reached, runs))
        if worst <= self.limit:
            return None
        if worst < inf:
            return f"{self.name} is {self.show(worst)}{' in its worst run' if len(runs) > 1 else ''}"
        if self.name == "drain":
            return "the backlog never drains"
        is_growing = any(run["growth_per_s"] > 0 for run in runs)
        return f"{self.name} {'keeps growing' if is_growing else 'is unknown, as nothing was finished'}"


def group_of(replica: str) -> str:
    """The name in the scenario of a replica such as `shop-2`."""
    name, _, index = replica.rpartition("-")
    return name if index.isdigit() else replica


def misses(goals: Sequence[Goal], runs: Sequence[Json]) -> list[str]:
    if goals and any(run["stopped"] for run in runs):
        return ["the run never ends"]
    return [text for goal in goals if (text := goal.miss(runs))]


def wording(goals: Sequence[Goal]) -> str:
    return f"the goal{'s' * (len(goals) > 1)} ({listing([*map(str, goals)], most=len(goals))})"
