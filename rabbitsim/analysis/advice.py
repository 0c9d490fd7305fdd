"""Says in a few sentences which of the compared settings to use, and why."""

from collections.abc import Callable, Sequence
from math import inf
from typing import NamedTuple

from rabbitsim.analysis.formatting import listing, milliseconds, number
from rabbitsim.analysis.goals import Goal, misses, wording
from rabbitsim.analysis.ranking import FEW_UNFINISHED, MUCH_SLOWER, NEARLY, Trial, cheapest_first, fewest, rank
from rabbitsim.analysis.summary import Json

SATURATED = 0.9  # a consumer that works for this share of the time cannot do much more
BOUNDS = ("resource-bound", "link-bound")  # findings that a change of prefetch or replicas cannot fix
CAUSES = (*BOUNDS, "prefetch-too-small", "hoarding", "overloaded")

Busier = Callable[[Trial], Sequence[Json]]  # runs a setting with 10% more load. Empty if no publisher has a rate


class Advice(NamedTuple):
    choice: Trial | None
    text: str
    cause: Json | None = None  # the finding that says why no setting does well


def for_goals(trials: Sequence[Trial], goals: Sequence[Goal], busier: Busier) -> Advice:
    """Recommend the cheapest setting that meets every goal in every run."""
    good = cheapest_first([each for each in trials if not misses(goals, each.runs)])
    if not good:
        nearest = min(trials, key=lambda each: _distance(each, goals))
        how = listing(misses(goals, nearest.runs))
        text = f"No setting meets {wording(goals)}. The nearest is {nearest.name}, where {how}."
        return Advice(None, text, _finding(nearest, CAUSES) or _finding(nearest))
    if not any(map(_keeps_up, good)):
        best = max(good, key=lambda each: each.throughput)
        text = f"Every setting that meets {wording(goals)} falls behind. The best of them is {best.name}."
        return Advice(best, text, _finding(best, CAUSES))
    good = [each for each in good if _keeps_up(each)]
    choice, margin = _with_margin(good, busier, lambda runs: listing(_shortfalls(goals, runs)))
    why = "the cheapest that keeps up and meets" if choice is good[0] else "it meets"
    text = f"Use {choice.name}: {why} {wording(goals)}."
    if cheaper := cheapest_first([each for each in trials if each.cost < good[0].cost]):
        text += f" With {cheaper[-1].name}, {listing(_shortfalls(goals, cheaper[-1].runs))}."
    if choice.row["lost"]:
        text += f" But {choice.name} loses {number(choice.row['lost'])} of the messages."
    return Advice(choice, text + margin + _out_of_order(choice))


def _keeps_up(trial: Trial) -> bool:
    return not trial.row["overloaded"] and not _leaves_work(trial.runs)


def _leaves_work(runs: Sequence[Json]) -> bool:
    """Return whether work stays undone. Dead consumers or timeouts can cause that even if no queue grows."""
    return any(run["useful"]["latency_ms"]["overdue"]["p95"] > FEW_UNFINISHED for run in runs)


def _shortfalls(goals: Sequence[Goal], runs: Sequence[Json]) -> list[str]:
    return misses(goals, runs) or [*filter(None, [_falls_behind(runs)])]


def _distance(trial: Trial, goals: Sequence[Goal]) -> tuple[int, float, float]:
    excess = [max(map(goal.reached, trial.runs)) / max(goal.limit, 1) for goal in goals]
    return len(misses(goals, trial.runs)), max(excess), -trial.throughput


def without_goals(trials: Sequence[Trial], busier: Busier, is_prefetch: bool) -> Advice:
    """Recommend the best setting. With `is_prefetch`, the settings differ only in prefetch, and are sorted by it."""
    if not any(each.throughput for each in trials):
        return Advice(None, "No setting gets any useful work done, so there is nothing to choose.")
    if not is_prefetch and all(each.row.get("healthy_p50_ms") is not None for each in trials):
        return _for_dependents(trials)
    good, ruled_out = rank(trials)
    if all(each.row["overloaded"] for each in trials):
        return _all_overloaded(trials, is_prefetch)
    flaws = _flaws(good[0], ruled_out)
    rate = f"{number(good[0].throughput)} messages a second"
    if len(good) > 1 and good[0].cost == good[1].cost:
        names = listing([each.name for each in good]) if ruled_out else "The settings"
        return Advice(None, f"{names} tie, at about {rate}.{flaws} Take whichever of them costs you least.")

    choice, margin = _with_margin(good, busier, _falls_behind)
    text = f"Use {choice.name}, at {number(choice.throughput)} messages a second."
    if len(good) > 1 and choice is good[0]:
        rivals = listing([each.name for each in good[1:]], limit=3)
        text += f" That is a tie with {rivals}, so take the {'smallest' if is_prefetch else 'cheapest'}."
    text += _flaws(choice, ruled_out)
    if is_prefetch and len(trials) > 1:
        text += _beyond(trials) if choice is trials[-1] else _cost_of_more(choice, trials[-1])
    return Advice(choice, text + margin + _out_of_order(choice))


def _with_margin(good: Sequence[Trial], busier: Busier, flaw: Callable[[Sequence[Json]], str]) -> tuple[Trial, str]:
    """Choose a setting that still works with 10% more load. Return it, and a sentence about its margin.

    Near full load, a real broker is slower than the simulation. A larger prefetch is free, so it is chosen. More
    machines cost money, so they are only suggested.
    """
    first = good[0]
    if not (runs := busier(first)):
        return first, ""
    if not (how := flaw(runs)):
        return first, f" At a tenth more load, {first.name} still holds."
    safe = next((each for each in good[1:] if not flaw(busier(each))), None)
    if safe and safe.cost.machines == first.cost.machines:
        return safe, f" At a tenth more load, {safe.name} still holds, where {first.name} does not: {how}."
    instead = f"For a margin, use {safe.name}." if safe else "No setting as good has one."
    return first, f" With {first.name}, there is no margin: at a tenth more load, {how}. {instead}"


def _falls_behind(runs: Sequence[Json]) -> str:
    if any(run["growth_per_s"] > 0 for run in runs):
        return "the queue keeps growing"
    return "work is left undone" if _leaves_work(runs) else ""


def _flaws(choice: Trial, ruled_out: dict[Trial, str]) -> str:
    """Return a sentence for each reason that ruled settings out. Its example is the setting with the most work."""
    examples = {flaw: each for each, flaw in sorted(ruled_out.items(), key=lambda item: item[0].throughput)}
    return "".join(f" With {each.name}, {_flaw(each, flaw, choice)}." for flaw, each in examples.items())


def _flaw(trial: Trial, flaw: str, choice: Trial) -> str:
    row = trial.row
    return {
        "stopped": "the run never ends",
        "loss": f"{trial.share('lost'):.0%} of the messages are lost",
        "behind": f"the consumers do not keep up, and leave {number(row['waiting'])} messages waiting",
        "work": f"useful work is {number(trial.throughput)} a second",
        "lost": f"{number(row['lost'])} are lost instead of {number(choice.row['lost'])}",
        "duplicates": f"{number(row['duplicates'])} are done twice instead of {number(choice.row['duplicates'])}",
        "slow": f"p99 latency is {milliseconds(row['p99_ms'])} instead of {milliseconds(choice.row['p99_ms'])}",
    }[flaw]


def _all_overloaded(trials: Sequence[Trial], is_prefetch: bool) -> Advice:
    best = max(trials, key=lambda each: each.throughput)
    text = f"Every {'prefetch tried' if is_prefetch else 'setting'} is overloaded: work arrives faster than the "
    text += f"{number(best.throughput)} messages a second done with {best.name}."
    if (bound := _finding(best, BOUNDS)) or not is_prefetch:
        return Advice(None, text, bound)
    if best.row["busy"] < SATURATED and trials[-1].cost.prefetch < inf:
        return Advice(None, f"{text} Its consumers idle {1 - best.row['busy']:.0%} of the time, so try a larger one.")
    return Advice(None, f"{text} A larger prefetch will not help: add consumers, or shorten the work.")


def _finding(trial: Trial, codes: Sequence[str] | None = None) -> Json | None:
    found = (each for run in trial.runs for each in run["findings"])
    return next((each for each in found if codes is None or each["code"] in codes), None)


def _out_of_order(choice: Trial) -> str:
    """Return a sentence about order, but only if the run has the finding, which means that order matters."""
    count = number(choice.row["out_of_order"])
    return f" With {choice.name}, {count} are done out of order." if _finding(choice, ["out-of-order"]) else ""


def _beyond(trials: Sequence[Trial]) -> str:
    """Return the advice for the case that the largest prefetch is the best."""
    if trials[-1].cost.prefetch < inf:
        return f" The largest tried is {trials[-1].name}, so try larger values too."
    held = number(round(trials[-1].row["max_unacked"]))
    below = trials[-2].row["prefetch"]
    return f" But with {trials[-1].name}, a consumer holds up to {held} messages, so try a limit above {below}."


def _cost_of_more(choice: Trial, largest: Trial) -> str:
    """Return a sentence on how the largest prefetch is worse than the chosen prefetch."""
    costs, chosen_row, row = [], choice.row, largest.row
    if row["max_unacked"] > chosen_row["max_unacked"]:
        held, before = number(round(row["max_unacked"])), number(round(chosen_row["max_unacked"]))
        costs.append(f"one consumer holds up to {held} unacked messages instead of {before}")
    if largest.throughput < NEARLY * choice.throughput:
        costs.append(f"throughput falls to {number(largest.throughput)} a second")
    for key in chosen_row if largest.latency_counts and choice.latency_counts else ():
        if key.endswith(".p95_ms") and chosen_row[key] and (row[key] or 0) > MUCH_SLOWER * chosen_row[key]:
            rise = f"from {milliseconds(chosen_row[key])} to {milliseconds(row[key])}"
            costs.append(f"the p95 of {key.removesuffix('.p95_ms')} rises {rise}")
    return f" With {largest.name}, {listing(costs)}." if costs else ""


def _for_dependents(trials: Sequence[Trial]) -> Advice:
    """Recommend the setting that stores the most rows, then repeats least, then delays healthy messages least."""
    most = max(each.row["stored"] for each in trials)
    good = fewest("duplicates")([each for each in trials if each.row["stored"] == most])
    best = min(good, key=lambda each: each.row["healthy_p50_ms"])
    others = [f"{milliseconds(each.row['healthy_p50_ms'])} with {each.name}" for each in trials if each is not best]
    text = (
        f"{best.name} stores {number(most)} rows, as many as any, and a healthy message takes "
        f"{milliseconds(best.row['healthy_p50_ms'])}{', against ' + listing(others) if others else ''}."
    )
    repeating = {each: "duplicates" for each in trials if each.row["stored"] == most and each not in good}
    return Advice(best, text + _flaws(best, repeating))
