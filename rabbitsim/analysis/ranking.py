"""Ranks the settings of a comparison: by useful work, then by loss, duplicates and latency, and then by cost."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf
from typing import NamedTuple

from rabbitsim.analysis.comparison_table import FIGURES, half_width
from rabbitsim.analysis.summary import Json

NEARLY = 0.95  # a setting with this share of the best throughput ties with the best
MORE_UNDONE = 0.01  # a setting is ruled out if its share of lost or waiting messages is this much above the best
MUCH_SLOWER = 1.25  # a p99 that is more than this many times another p99 is clearly worse
FEW_UNFINISHED = 0.05  # with more unfinished or lost messages per finished message, the latency is misleading


class Cost(NamedTuple):
    """What a setting costs. The most important part comes first."""

    replicas: float
    handlers: int
    pooled: float  # the slots of all pools, and the calls a second of all rate limits
    prefetch: float

    @property
    def machines(self) -> tuple[float, int, float]:
        """The parts that cost money. A prefetch is free."""
        return self.replicas, self.handlers, self.pooled


@dataclass(eq=False)
class Trial:
    name: str  # the words for this setting in a sentence
    row: Json
    runs: Sequence[Json]
    cost: Cost
    is_paced: bool  # every publisher has a rate or a count, so the load does not depend on the consumers

    @property
    def throughput(self) -> float:
        return float(self.row["throughput_per_s"] or 0)

    @property
    def p99(self) -> float:
        return inf if self.row["p99_ms"] is None else float(self.row["p99_ms"])

    def share(self, key: str) -> float:
        """Return the share of all messages that are `lost` or `waiting`, as `key` says."""
        return float(self.row[key] / max(1, self.row["lost"] + self.row["useful"] + self.row["waiting"]))

    @property
    def latency_counts(self) -> bool:
        is_whole = self.row["waiting"] + self.row["lost"] <= FEW_UNFINISHED * self.row["useful"]
        return self.p99 < inf and not self.row["overloaded"] and is_whole


Step = Callable[[list[Trial]], list[Trial]]


def _that_end(trials: list[Trial]) -> list[Trial]:
    return [each for each in trials if not each.row["stopped"]] or trials


def _that_keep_up(trials: list[Trial]) -> list[Trial]:
    trials = [each for each in trials if not each.row["overloaded"]] or trials
    whole = [each.share("waiting") for each in trials if each.is_paced and each.latency_counts]
    return [each for each in trials if each.share("waiting") <= min(whole, default=1) + MORE_UNDONE]


def _that_keep_messages(trials: list[Trial]) -> list[Trial]:
    least = min(each.share("lost") for each in trials)
    return [each for each in trials if each.row["overloaded"] or each.share("lost") <= least + MORE_UNDONE]


def _most_work(trials: list[Trial]) -> list[Trial]:
    most = max(each.throughput for each in trials)
    return [each for each in trials if each.throughput >= NEARLY * most]


def fewest(key: str) -> Step:
    """Return a step that keeps the settings with the lowest count, and those within its confidence interval."""

    def step(trials: list[Trial]) -> list[Trial]:
        best = min(trials, key=lambda each: each.row[key])
        noise = half_width([FIGURES[key](run) or 0 for run in best.runs]) or 0
        return [each for each in trials if each.row[key] <= best.row[key] + noise]

    return step


def _quickest(trials: list[Trial]) -> list[Trial]:
    if not all(each.is_paced and each.latency_counts for each in trials):
        return trials
    best = min(trials, key=lambda each: each.p99)
    bound = max(MUCH_SLOWER * best.p99, best.p99 + (best.row["p99_ms_ci95"] or 0))
    return [each for each in trials if each.p99 <= bound]


STEPS: dict[str, Step] = {
    "stopped": _that_end,
    "loss": _that_keep_messages,
    "behind": _that_keep_up,
    "work": _most_work,
    "lost": fewest("lost"),
    "duplicates": fewest("duplicates"),
    "slow": _quickest,
}


def rank(trials: Sequence[Trial]) -> tuple[list[Trial], dict[Trial, str]]:
    """Return the settings that tie for best, cheapest first, and the step that ruled out each other setting."""
    best, ruled_out = list(trials), dict[Trial, str]()
    for flaw, step in STEPS.items():
        kept = step(best)
        ruled_out |= {each: flaw for each in best if each not in kept}
        best = kept
    return cheapest_first(best), ruled_out


def cheapest_first(trials: Sequence[Trial]) -> list[Trial]:
    return sorted(trials, key=lambda each: (each.cost, each.p99))
