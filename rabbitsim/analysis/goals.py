"""Goals such as "p99 of at most 2 s", and whether runs meet them."""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple

from rabbitsim.analysis.comparison_table import FIGURES
from rabbitsim.analysis.formatting import listing, milliseconds, number
from rabbitsim.analysis.ranking import FEW_UNFINISHED
from rabbitsim.analysis.summary import Json

# For each statistic: the share of messages that may be overdue. With more, it describes only the fast messages.
LATENCIES = {"p50": FEW_UNFINISHED, "p95": 0.05, "p99": 0.01, "max": 0}
COUNTS = ("lost", "duplicates", "out_of_order")


class Goal(NamedTuple):
    name: str
    limit: float  # a count, or milliseconds

    def show(self, value: float) -> str:
        return number(value) if self.name in COUNTS else milliseconds(value)

    def __str__(self) -> str:
        return f"{self.name} at most {self.show(self.limit)}"

    def reached(self, run: Json) -> float:
        """Return the run's value. It is infinite if it is unknown, or if it would keep growing in a longer run."""
        if self.name in COUNTS:
            return float(FIGURES[self.name](run) or 0)
        useful = run["useful"]
        if self.name == "drain":
            drained = [run["queues"][name]["drained_s"] for name in useful["read_queues"] if name in run["queues"]]
            return inf if not drained or None in drained else 1000.0 * max(drained)
        values = [latency[self._statistic] for latency in self._latencies(run)]
        if not values or None in values or run["growth_per_s"] > 0 or self._overdue(run) > LATENCIES[self._statistic]:
            return inf
        return float(max(values))

    @property
    def _statistic(self) -> str:
        return self.name.rpartition(".")[2]

    def _latencies(self, run: Json) -> list[Json]:
        if not (publisher := self.name.rpartition(".")[0]):
            return [run["useful"]["latency_ms"]]
        return [latency for name, latency in run["useful"]["publishers"].items() if publisher in (name, group_of(name))]

    def _overdue(self, run: Json) -> float:
        return float(max((latency["overdue"][self._statistic] for latency in self._latencies(run)), default=0))

    def miss(self, runs: Sequence[Json]) -> str | None:
        """Return how the worst of these runs misses the goal, or None if all runs meet it."""
        worst = max(map(self.reached, runs))
        if worst <= self.limit:
            return None
        if worst < inf:
            return f"{self.name} is {self.show(worst)}{' in its worst run' if len(runs) > 1 else ''}"
        if self.name == "drain":
            return "the backlog never drains"
        if any(run["growth_per_s"] > 0 for run in runs):
            return f"{self.name} keeps growing"
        if 0 < (overdue := max(map(self._overdue, runs))) < 1:
            return (
                f"{self.name} leaves out {number(100 * overdue)}% of the messages, which timed out or are still waiting"
            )
        return f"{self.name} is unknown, because no message was completed"


def group_of(replica: str) -> str:
    """Return the scenario's name for a replica: `shop` for `shop-2`."""
    name, _, index = replica.rpartition("-")
    return name if index.isdigit() else replica


def misses(goals: Sequence[Goal], runs: Sequence[Json]) -> list[str]:
    if goals and any(run["stopped"] for run in runs):
        return ["the run never ends"]
    return [text for goal in goals if (text := goal.miss(runs))]


def distance(goals: Sequence[Goal], runs: Sequence[Json]) -> tuple[int, float]:
    """Return how far runs are from the goals: how many they miss, and by which factor at most."""
    return len(misses(goals, runs)), max(max(map(goal.reached, runs)) / max(goal.limit, 1) for goal in goals)


def wording(goals: Sequence[Goal]) -> str:
    return f"the goal{'s' if len(goals) > 1 else ''} ({listing([*map(str, goals)], limit=len(goals))})"
