"""Ranks the settings of a comparison: by useful work, then by loss, duplicates and latency, and then by cost."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf
from typing import NamedTuple

from rabbitsim.analysis.comparison_table import FIGURES, half_width, row_of
from rabbitsim.analysis.summary import Json

NEARLY = 0.98  # a setting with this share of the best throughput ties with the best
MORE_UNDONE = 0.01  # a setting is ruled out if its share of lost or waiting messages is this much above the best
MUCH_SLOWER = 1.1  # a p99 that is more than this many times another p99 is clearly worse
FEW_UNFINISHED = 0.05  # with more unfinished or lost messages per finished message, the latency is misleading
PRICE = "price"  # the reason for dropping a setting that is as good as a cheaper setting


class Cost(NamedTuple):
    """What a setting costs. The most important part comes first."""

    nodes: int  # of the broker
    replicas: float
    handlers: int
    pooled: float  # the slots of all pools, and the calls a second of all rate limits
    unlimited: int  # how many consumers have no prefetch limit
    prefetch: int  # the sum of the limits

    @property
    def machines(self) -> tuple[int, float, int, float]:
        """The parts that cost money. A prefetch is free."""
        return self.nodes, self.replicas, self.handlers, self.pooled


@dataclass(eq=False)
class Candidate:
    """A setting, and its runs so far."""

    name: str  # the words for this setting in a sentence
    runs: Sequence[Json]
    cost: Cost
    is_paced: bool  # every publisher has a rate or a count, so the load does not depend on the consumers
    dropped_for: str = ""  # the step of the ranking that clearly beat it, after which it got no more runs

    @cached_property
    def row(self) -> Json:
        return row_of(self.runs)

    def set_runs(self, runs: Sequence[Json]) -> None:
        self.runs = runs
        vars(self).pop("row", None)

    def on_same_seeds_as(self, other: "Candidate") -> "Candidate":
        return replace(self, runs=self.runs[: len(other.runs)])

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


Step = Callable[[list[Candidate]], list[Candidate]]


def _that_end(candidates: list[Candidate]) -> list[Candidate]:
    return [each for each in candidates if not each.row["stopped"]] or candidates


def _that_keep_up(candidates: list[Candidate]) -> list[Candidate]:
    candidates = [each for each in candidates if not each.row["overloaded"]] or candidates
    whole = [each.share("waiting") for each in candidates if each.is_paced and each.latency_counts]
    return [each for each in candidates if each.share("waiting") <= min(whole, default=1) + MORE_UNDONE]


def _that_keep_messages(candidates: list[Candidate]) -> list[Candidate]:
    least = min(each.share("lost") for each in candidates)
    return [each for each in candidates if each.row["overloaded"] or each.share("lost") <= least + MORE_UNDONE]


def most_work(candidates: list[Candidate]) -> list[Candidate]:
    most = max(each.throughput for each in candidates)
    return [each for each in candidates if each.throughput >= NEARLY * most]


def fewest(key: str) -> Step:
    """Return a step that keeps the settings with the lowest count, and those within its confidence interval."""

    def step(candidates: list[Candidate]) -> list[Candidate]:
        best = min(candidates, key=lambda each: each.row[key])
        noise = half_width([FIGURES[key](run) or 0 for run in best.runs]) or 0
        return [each for each in candidates if each.row[key] <= best.row[key] + noise]

    return step


def _quickest(candidates: list[Candidate]) -> list[Candidate]:
    if not all(each.is_paced and each.latency_counts for each in candidates):
        return candidates
    bound = MUCH_SLOWER * min(each.p99 for each in candidates)
    return [each for each in candidates if each.p99 <= bound]


STEPS: dict[str, Step] = {
    "stopped": _that_end,
    "loss": _that_keep_messages,
    "behind": _that_keep_up,
    "work": most_work,
    "silent": fewest("lost_silently"),  # a publisher can make up for a loss only if it learns of the loss
    "lost": fewest("lost"),
    "duplicates": fewest("duplicates"),
    "slow": _quickest,
}


def rank(candidates: Sequence[Candidate]) -> tuple[list[Candidate], dict[Candidate, str]]:
    """Return the settings that tie for best, cheapest first, and the step that ruled out each other setting."""
    ruled_out = {each: each.dropped_for for each in candidates if each.dropped_for}
    best = [each for each in candidates if each not in ruled_out]
    for flaw, step in STEPS.items():
        kept = step(best)
        ruled_out |= {each: flaw for each in best if each not in kept}
        best = kept
    return cheapest_first(best), ruled_out


def clearly_beaten(candidates: Sequence[Candidate], runs: int, on_price: bool) -> dict[Candidate, str]:
    """Return the settings that are ruled out in each of their first runs, and on the means of those runs.

    With `on_price`, a setting is also beaten if it costs more than a setting that is never ruled out.
    """

    def ruled_out(part: slice) -> dict[Candidate, str]:
        originals = {replace(each, runs=each.runs[part]): each for each in candidates}
        return {originals[each]: step for each, step in rank(list(originals))[1].items()}

    on_means, *in_each = (ruled_out(part) for part in [slice(runs), *(slice(run, run + 1) for run in range(runs))])
    beaten = {each: step for each, step in on_means.items() if all(each in run for run in in_each)}
    sure = [each.cost for each in candidates if not any(each in part for part in (on_means, *in_each))]
    return {each: PRICE for each in candidates if on_price and sure and each.cost > min(sure)} | beaten


def cheapest_first(candidates: Sequence[Candidate]) -> list[Candidate]:
    return sorted(candidates, key=lambda each: (each.cost, each.row["lost_silently"], each.p99))
