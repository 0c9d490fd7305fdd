"""Which of the compared settings to use, and why, in a few sentences."""

from collections.abc import Callable, Sequence
from math import inf
from typing import NamedTuple

from rabbitsim.analysis.goals import Goal, misses, wording
from rabbitsim.analysis.ranking import FEW_UNFINISHED, MUCH_SLOWER, NEARLY, Tried, cheapest_first, fewest, rank
from rabbitsim.analysis.summary import Json
from rabbitsim.analysis.words import listing, milliseconds, number

SATURATED = 0.9  # a consumer that works for this share of the time cannot do much more
BOUNDS = ("resource-bound", "link-bound")  # findings that no prefetch or replica cures
CAUSES = (*BOUNDS, "prefetch-too-small", "hoarding", "overloaded")

Busier = Callable[[Tried], Sequence[Json]]  # a setting's runs at a tenth more load; none if no publisher has a rate


class Advice(NamedTuple):
    choice: Tried | None
    text: str
    cause: Json | None = None  # the finding that says why no setting does well


def for_goals(tried: Sequence[Tried], goals: Sequence[Goal], busier: Busier) -> Advice:
    """The cheapest setting that meets every goal in every run."""
    good = cheapest_first([each for each in tried if not misses(goals, each.runs)])
    if not good:
        nearest = min(tried, key=lambda each: _distance(each, goals))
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
    if cheaper := cheapest_first([each for each in tried if each.cost < good[0].cost]):
        text += f" With {cheaper[-1].name}, {listing(_shortfalls(goals, cheaper[-1].runs))}."
    if choice.row["lost"]:
        text += f" But {choice.name} loses {number(choice.row['lost'])} of the messages."
    return Advice(choice, text + margin + _out_of_order(choice))


def _keeps_up(tried: Tried) -> bool:
    return not tried.row["overloaded"] and not _leaves_work(tried.runs)


def _leaves_work(runs: Sequence[Json]) -> bool:
    """No queue need grow for this, as when the consumers are dead or the callers time out."""
    return any(run["useful"]["latency_ms"]["overdue"]["p95"] > FEW_UNFINISHED for run in runs)


def _shortfalls(goals: Sequence[Goal], runs: Sequence[Json]) -> list[str]:
    return misses(goals, runs) or [*filter(None, [_falls_behind(runs)])]


def _distance(tried: Tried, goals: Sequence[Goal]) -> tuple[int, float, float]:
    excess = [max(map(goal.reached, tried.runs)) / max(goal.limit, 1) for goal in goals]
    return len(misses(goals, tried.runs)), max(excess), -tried.throughput


def without_goals(tried: Sequence[Tried], busier: Busier, is_prefetch: bool) -> Advice:
    """With `is_prefetch`, the settings differ in that alone, and go from the smallest to unlimited."""
    if not any(each.throughput for each in tried):
        return Advice(None, "No setting gets any useful work done, so there is nothing to choose.")
    if not is_prefetch and all(each.row.get("healthy_p50_ms") is not None for each in tried):
        return _for_dependents(tried)
    good, ruled_out = rank(tried)
    if all(each.row["overloaded"] for each in tried):
        return _all_overloaded(tried, is_prefetch)
    flaws = _flaws(good[0], ruled_out)
    rate = f"{number(good[0].throughput)} messages a second"
    if len(good) > 1 and good[0].cost == good[1].cost:
        names = listing([each.name for each in good]) if ruled_out else "The settings"
        return Advice(None, f"{names} tie, at about {rate}.{flaws} Take whichever of them costs you least.")

    choice, margin = _with_margin(good, busier, _falls_behind)
    text = f"Use {choice.name}, at {number(choice.throughput)} messages a second."
    if len(good) > 1 and choice is good[0]:
        rivals = listing([each.name for each in good[1:]], most=3)
        text += f" That is a tie with {rivals}, so take the {'smallest' if is_prefetch else 'cheapest'}."
    text += _flaws(choice, ruled_out)
    if is_prefetch and len(tried) > 1:
        text += _beyond(tried) if choice is tried[-1] else _cost_of_more(choice, tried[-1])
    return Advice(choice, text + margin + _out_of_order(choice))


def _with_margin(good: Sequence[Tried], busier: Busier, flaw: Callable[[Sequence[Json]], str]) -> tuple[Tried, str]:
    """Near full load a real broker is slower than predicted, so prefer a setting that holds with a tenth more.

    A larger prefetch is free, and is chosen. More machines are not, and are only named.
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


def _flaws(choice: Tried, ruled_out: dict[Tried, str]) -> str:
    """For each reason that ruled settings out, a sentence on the one of them that does the most work."""
    examples = {flaw: each for each, flaw in sorted(ruled_out.items(), key=lambda item: item[0].throughput)}
    return "".join(f" With {each.name}, {_flaw(each, flaw, choice)}." for flaw, each in examples.items())


def _flaw(tried: Tried, flaw: str, choice: Tried) -> str:
    row = tried.row
    return {
        "stopped": "the run never ends",
        "loss": f"{tried.share('lost'):.0%} of the messages are lost",
        "behind": f"the consumers do not keep up, and leave {number(row['waiting'])} messages waiting",
        "work": f"useful work is {number(tried.throughput)} a second",
        "lost": f"{number(row['lost'])} are lost instead of {number(choice.row['lost'])}",
        "duplicates": f"{number(row['duplicates'])} are done twice instead of {number(choice.row['duplicates'])}",
        "slow": f"p99 latency is {milliseconds(row['p99_ms'])} instead of {milliseconds(choice.row['p99_ms'])}",
    }[flaw]


def _all_overloaded(tried: Sequence[Tried], is_prefetch: bool) -> Advice:
    best = max(tried, key=lambda each: each.throughput)
    text = f"Every {'prefetch tried' if is_prefetch else 'setting'} is overloaded: work arrives faster than the "
    text += f"{number(best.throughput)} messages a second done with {best.name}."
    if (bound := _finding(best, BOUNDS)) or not is_prefetch:
        return Advice(None, text, bound)
    if best.row["busy"] < SATURATED and tried[-1].cost.prefetch < inf:
        return Advice(None, f"{text} Its consumers idle {1 - best.row['busy']:.0%} of the time, so try a larger one.")
    return Advice(None, f"{text} A larger prefetch will not help: add consumers, or shorten the work.")


def _finding(tried: Tried, codes: Sequence[str] | None = None) -> Json | None:
    found = (each for run in tried.runs for each in run["findings"])
    return next((each for each in found if codes is None or each["code"] in codes), None)


def _out_of_order(choice: Tried) -> str:
    """Said only where the scenario shows that it cares for order, as the finding is."""
    count = number(choice.row["out_of_order"])
    return f" With {choice.name}, {count} are done out of order." if _finding(choice, ["out-of-order"]) else ""


def _beyond(tried: Sequence[Tried]) -> str:
    """For when the largest prefetch is the best."""
    if tried[-1].cost.prefetch < inf:
        return f" The largest tried is {tried[-1].name}, so try larger values too."
    held = number(round(tried[-1].row["max_unacked"]))
    below = tried[-2].row["prefetch"]
    return f" But with {tried[-1].name}, a consumer holds up to {held} messages, so try a limit above {below}."


def _cost_of_more(choice: Tried, largest: Tried) -> str:
    """What the largest prefetch costs, against the chosen one."""
    costs, ours, theirs = [], choice.row, largest.row
    if theirs["max_unacked"] > ours["max_unacked"]:
        held, before = number(round(theirs["max_unacked"])), number(round(ours["max_unacked"]))
        costs.append(f"one consumer holds up to {held} unacked messages instead of {before}")
    if largest.throughput < NEARLY * choice.throughput:
        costs.append(f"throughput falls to {number(largest.throughput)} a second")
    for key in ours if largest.latency_counts and choice.latency_counts else ():
        if key.endswith(".p95_ms") and ours[key] and (theirs[key] or 0) > MUCH_SLOWER * ours[key]:
            rise = f"from {milliseconds(ours[key])} to {milliseconds(theirs[key])}"
            costs.append(f"the p95 of {key.removesuffix('.p95_ms')} rises {rise}")
    return f" With {largest.name}, {listing(costs)}." if costs else ""


def _for_dependents(tried: Sequence[Tried]) -> Advice:
    """Store as many as can be stored, each once, and hold up healthy messages the least."""
    most = max(each.row["stored"] for each in tried)
    good = fewest("duplicates")([each for each in tried if each.row["stored"] == most])
    best = min(good, key=lambda each: each.row["healthy_p50_ms"])
    others = [f"{milliseconds(each.row['healthy_p50_ms'])} with {each.name}" for each in tried if each is not best]
    text = (
        f"{best.name} stores {number(most)} rows, as many as any, and a healthy message takes "
        f"{milliseconds(best.row['healthy_p50_ms'])}{', against ' + listing(others) if others else ''}."
    )
    repeating = {each: "duplicates" for each in tried if each.row["stored"] == most and each not in good}
    return Advice(best, text + _flaws(best, repeating))
