"""Says in a few sentences which of the compared settings to use, and why. `api/search.py` has made the choice."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from rabbitsim.analysis.effects import SUSPECTS
from rabbitsim.analysis.formatting import listing, milliseconds, number, span
from rabbitsim.analysis.goals import Goal, distance, misses, wording
from rabbitsim.analysis.ranking import FEW_UNFINISHED, NEARLY, Candidate, cheapest_first, fewest, most_work, rank
from rabbitsim.analysis.stages import Stage
from rabbitsim.analysis.summary import Json
from rabbitsim.grouping import grouped
from rabbitsim.model.trace import SECOND
from rabbitsim.text import plural

SATURATED = 0.9  # a consumer that works for this share of the time cannot do much more
FULL_LOAD = 0.995  # rounds to 100%
MUCH_LONGER = 1.25  # one publisher's latency is mentioned if it differs by this factor
MAX_CONDITIONS = 5  # for more conditions, only the table says what is lost or repeated
# No prefetch or replicas can fix these.
BOUNDS = ("resource-bound", "link-bound", "broker-bound", "hot-shard", "consumer-down")
CAUSES = (*SUSPECTS, "consumer-down", "overloaded")
WHY_SLOW = {
    "prefetch-too-small": ", because consumers wait for messages",
    "hoarding": ", because messages wait at one consumer while another is idle",
}


class Advice(NamedTuple):
    choice: Candidate | None
    text: str
    cause: Json | None = None  # the finding that says why no setting does well


class Choice(NamedTuple):
    candidate: Candidate
    margin: str = ""  # a sentence on how it does with more load
    lacks_margin: bool = False
    safer: Candidate | None = None  # a dearer setting that has the margin


def shortfalls(goals: Sequence[Goal], runs: Sequence[Json]) -> list[str]:
    """Return how these runs miss the goals or, if they miss none, how they fall behind."""
    if missed := misses(goals, runs):
        return missed
    if any(run["growth_per_s"] > 0 for run in runs):
        queues = sorted({each.growing for run in runs for each in run["stages"].values()} - {""}) or ["the backlog"]
        return [f"{listing(queues, 3)} keep{'s' * (len(queues) == 1)} growing"]
    # At a load just over 100%, a queue grows too slowly for a short run to show it.
    for name in runs[0]["stages"] if goals else ():
        if (load := fmean(run["stages"].get(name, Stage()).load for run in runs)) > FULL_LOAD:
            return [f"{name} has a load of {load:.0%} of its capacity"]
    if any(each["code"] == "behind-schedule" for run in runs for each in run["findings"]):
        return ["a publisher falls behind its schedule"]
    # Dead consumers or timeouts can leave work undone even if no queue grows.
    leaves_work = any(run["useful"]["latency_ms"]["overdue"]["p95"] > FEW_UNFINISHED for run in runs)
    return ["some messages are never completed"] if leaves_work else []


def best_first(candidates: Sequence[Candidate], goals: Sequence[Goal]) -> list[Candidate]:
    """Return the settings that are good enough, the cheapest first. If there are none, return only the nearest."""
    if not goals:
        return rank(candidates)[0]
    if good := [each for each in candidates if not shortfalls(goals, each.runs)]:
        return cheapest_first(good)
    if meeting := [each for each in candidates if not misses(goals, each.runs)]:
        return [max(meeting, key=lambda each: each.throughput)]
    runs = min(len(each.runs) for each in candidates)
    distances = {each: distance(goals, each.runs[:runs]) for each in candidates}
    count, factor = min(distances.values())
    near = [each for each, (missed, by) in distances.items() if missed == count and NEARLY * by <= factor]
    return cheapest_first(most_work(near))[:1]


def for_goals(candidates: Sequence[Candidate], goals: Sequence[Goal], choice: Choice) -> Advice:
    chosen, first = choice.candidate, best_first(candidates, goals)[0]
    if how := listing(misses(goals, chosen.runs)):
        text = f"No setting meets {wording(goals)}. The closest setting is {chosen.name}, where {how}."
        return Advice(None, text, finding_of(chosen, CAUSES) or finding_of(chosen))
    if shortfalls(goals, chosen.runs):
        text = (
            f"Every setting that meets {wording(goals)} falls behind the load. The best of those settings is "
            f"{chosen.name}."
        )
        return Advice(chosen, text, finding_of(chosen, CAUSES))
    why = "it is the cheapest setting that keeps up and meets" if chosen is first else "it meets"
    text = f"Use {chosen.name}: {why} {wording(goals)}."
    if cheaper := cheapest_first([each for each in candidates if each.cost < first.cost]):
        text += f" With {cheaper[-1].name}, {listing(shortfalls(goals, cheaper[-1].runs))}."
    if chosen.row["lost"]:
        text += f" But {chosen.name} loses {number(chosen.row['lost'])} of the messages."
    return Advice(chosen, text + choice.margin + out_of_order(chosen))


def without_goals(candidates: Sequence[Candidate], choice: Choice, is_prefetch: bool) -> Advice:
    """With `is_prefetch`, the settings differ only in prefetch."""
    if not any(each.throughput for each in candidates):
        return Advice(None, "No setting completes any useful work, so there is nothing to choose.")
    if not is_prefetch and all(each.row.get("healthy_p50_ms") is not None for each in candidates):
        return _for_dependents(candidates)
    chosen, (good, ruled_out) = choice.candidate, rank(candidates)
    if all(each.row["overloaded"] for each in candidates):
        return _all_overloaded(candidates, is_prefetch)
    rate = f"{number(chosen.throughput)} messages a second"
    if not is_prefetch and len(good) > 1 and good[0].cost == good[1].cost:
        cheapest = [each.name for each in good if each.cost == good[0].cost]
        names = listing(cheapest) if len(cheapest) < len(candidates) else "The settings"
        text = f"{names} are equally good, at about {rate}."
        if dearer := [each.name for each in good[len(cheapest) :]]:
            text += f" The results are about the same with {listing(dearer, 3)}, at a higher cost."
        return Advice(None, f"{text}{_flaws(chosen, ruled_out)}{_trade(chosen, ruled_out)}")

    text = f"Use {chosen.name}, which completes {rate}."
    largest = cheapest_first(candidates)[-1]
    if is_prefetch and chosen is not largest and (cost := _cost_of_more(chosen, largest)):
        # One sentence tells all about the largest prefetch.
        text += _flaws(chosen, {each: flaw for each, flaw in ruled_out.items() if each is not largest})
        flaws = [_flaw(largest, ruled_out[largest], chosen)] if largest in ruled_out else []
        text += f" With {largest.name}, {listing([*cost, *flaws])}."
    else:
        text += _flaws(chosen, ruled_out) + _trade(chosen, ruled_out)
    text += "" if choice.margin and chosen is not good[0] else _ties(chosen, good, is_prefetch)
    if is_prefetch and chosen is largest is good[0] and len(candidates) > 1:
        text += _beyond(cheapest_first(candidates))
    return Advice(chosen, text + choice.margin + out_of_order(chosen))


def _ties(chosen: Candidate, good: Sequence[Candidate], is_prefetch: bool) -> str:
    if not (rivals := [each.name for each in good if each is not chosen]):
        return ""
    if any(" and " in each for each in rivals):  # a list of such names could not be read
        rivals = [plural(len(rivals), "other setting")]
    if chosen is not good[0]:  # `tune` has kept today's setting, or has seen one stage wait with a smaller prefetch
        return f" The results are about the same with {listing(rivals, 3)}."
    return (
        f" The results are about the same with {listing(rivals, 3)}, so choose the "
        f"{'smallest prefetch' if is_prefetch else 'cheapest setting'}."
    )


def for_conditions(candidates: Sequence[Candidate], goals: Sequence[Goal]) -> Advice:
    """Say under which conditions a scenario copes. A load or a round trip is not a choice, so none is recommended."""
    flaws = {each: listing(shortfalls(goals, each.runs)) for each in candidates}
    coping = [each.name for each, flaw in flaws.items() if not flaw]
    does = f"meets {wording(goals)}" if goals else "keeps up"
    sentences = [f"The scenario {does} with {listing(coping)}."] if coping else []
    sentences += [f"With {each.name}, {flaw}." for each, flaw in flaws.items() if flaw][:3]
    by_harm = grouped((_harms(each), each.name) for each in candidates)
    if len(by_harm) > 1:
        sentences += [f"With {listing(names)}, {harm}." for harm, names in by_harm.items() if harm][:MAX_CONDITIONS]
    sentences.append("These values are conditions that you cannot choose, so there is no recommendation.")
    failing = next((each for each, flaw in flaws.items() if flaw), None)
    return Advice(None, " ".join(sentences), finding_of(failing, CAUSES) if failing else None)


def _harms(candidate: Candidate) -> str:
    row = candidate.row
    counts = {"lost": round(row["lost"]), "done twice": round(row["duplicates"])}
    harms = [f"{plural(n, 'message')} {'is' if n == 1 else 'are'} {fate}" for fate, n in counts.items() if n]
    if row["unavailable_s"]:
        harms.append(f"a queue is unavailable for {span(row['unavailable_s'] * SECOND)}")
    return listing(harms)


def _trade(chosen: Candidate, ruled_out: dict[Candidate, str]) -> str:
    """Return a sentence on the setting that gains the most latency, of those that only duplicates ruled out."""
    gains = []
    for each in (each for each, flaw in ruled_out.items() if flaw == "duplicates" and each.latency_counts):
        row = chosen.on_same_seeds_as(each).row
        keys = (key for key in row if key.endswith("p99_ms") and row[key] and each.row.get(key))
        gains += [(row[key] / each.row[key], key, row[key], each) for key in keys]
    if not gains or (best := max(gains, key=lambda gain: gain[0]))[0] < MUCH_LONGER:
        return ""
    _, key, slower, quicker = best
    whose = f" of {key.removesuffix('.p99_ms')}" if key != "p99_ms" else ""
    return (
        f" But there is a trade-off: with {quicker.name}, the p99 latency{whose} is {milliseconds(quicker.row[key])} "
        f"instead of {milliseconds(slower)}. Choose {quicker.name} if your handlers are idempotent (safe to repeat), "
        "so that duplicates do no harm."
    )


def _flaws(chosen: Candidate, ruled_out: dict[Candidate, str]) -> str:
    """Return a sentence for each reason that ruled settings out. Its example is the setting with the most work."""
    examples = {flaw: each for each, flaw in sorted(ruled_out.items(), key=lambda item: item[0].throughput)}
    return "".join(f" With {each.name}, {_flaw(each, flaw, chosen)}." for flaw, each in examples.items())


def _flaw(candidate: Candidate, flaw: str, chosen: Candidate) -> str:
    row, other = candidate.row, chosen.on_same_seeds_as(candidate).row
    why = next((words for code, words in WHY_SLOW.items() if finding_of(candidate, [code])), "")
    if flaw == "silent" and all(each["lost"] == each["lost_silently"] for each in (row, other)):
        flaw = "lost"
    left_waiting = f", and {number(row['waiting'])} messages are left waiting" if row["waiting"] else ""
    return {
        "stopped": "the run never ends",
        "loss": f"{candidate.share('lost'):.0%} of the messages are lost",
        "behind": f"the work falls behind{left_waiting}",
        "work": f"throughput is only {number(candidate.throughput)} messages a second{why}",
        "lost": f"the number of lost messages is {number(row['lost'])} instead of {number(other['lost'])}",
        "silent": (
            f"the number of messages that are lost without the publisher knowing is {number(row['lost_silently'])} "
            f"instead of {number(other['lost_silently'])}"
        ),
        "duplicates": (
            f"the number of duplicates is {number(row['duplicates'])} instead of {number(other['duplicates'])}"
        ),
        "slow": f"p99 latency is {milliseconds(row['p99_ms'])} instead of {milliseconds(other['p99_ms'])}{why}",
    }[flaw]


def _all_overloaded(candidates: Sequence[Candidate], is_prefetch: bool) -> Advice:
    best = max(candidates, key=lambda each: each.throughput)
    if outage := finding_of(best, ["consumer-down"]):
        return Advice(None, "No setting keeps up, because of an outage.", outage)
    who = "The broker is" if finding_of(best, ["broker-bound"]) else "The consumers are"
    text = f"{who} overloaded with every {'prefetch' if is_prefetch else 'setting'} that was tried. "
    text += f"The best result is {number(best.throughput)} messages a second, with {best.name}."
    if (bound := finding_of(best, BOUNDS)) or not is_prefetch:
        return Advice(None, text, bound)
    has_room = any(stage.prefetch > best.cost.prefetch for stage in best.runs[0]["stages"].values())
    if has_room and best.row["busy"] < SATURATED and not any(each.cost.unlimited for each in candidates):
        return Advice(
            None,
            f"{text} The consumers are then idle {1 - best.row['busy']:.0%} of the time, so try a larger prefetch.",
        )
    return Advice(None, f"{text} No prefetch will help: add consumers, or shorten the work.")


def finding_of(candidate: Candidate, codes: Sequence[str] | None = None) -> Json | None:
    found = (each for run in candidate.runs for each in run["findings"])
    return next((each for each in found if codes is None or each["code"] in codes), None)


def out_of_order(chosen: Candidate) -> str:
    """Return a sentence about order, but only if the run has the finding, which means that order matters."""
    count = number(chosen.row["out_of_order"])
    return (
        f" With {chosen.name}, the number of out-of-order messages is {count}."
        if finding_of(chosen, ["out-of-order"])
        else ""
    )


def _beyond(by_prefetch: Sequence[Candidate]) -> str:
    """Return the advice for the case that the largest prefetch is the best."""
    *_, below, largest = by_prefetch
    if largest.cost.unlimited == below.cost.unlimited:
        return f" The largest value tried is {largest.name}, so try larger values too."
    held = number(round(largest.row["max_unacked"]))
    return f" But with {largest.name}, a consumer holds up to {held} messages, so try a limit above {below.name}."


def _cost_of_more(chosen: Candidate, largest: Candidate) -> list[str]:
    """Return how the largest prefetch is worse than the chosen prefetch, in ways that the ranking leaves out."""
    costs, chosen_row, row = [], chosen.on_same_seeds_as(largest).row, largest.row
    if row["max_unacked"] > chosen_row["max_unacked"]:
        held, before = number(round(row["max_unacked"])), number(round(chosen_row["max_unacked"]))
        costs.append(f"one consumer holds up to {held} unacked messages instead of {before}")
    for key in chosen_row if largest.latency_counts and chosen.latency_counts else ():
        if key.endswith(".p95_ms") and chosen_row[key] and (row[key] or 0) > MUCH_LONGER * chosen_row[key]:
            rise = f"from {milliseconds(chosen_row[key])} to {milliseconds(row[key])}"
            costs.append(f"the p95 latency of {key.removesuffix('.p95_ms')} rises {rise}")
    return costs


def _for_dependents(candidates: Sequence[Candidate]) -> Advice:
    """Recommend the setting that stores the most rows, then repeats least, then delays healthy messages least."""
    most = max(each.row["stored"] for each in candidates)
    good = fewest("duplicates")([each for each in candidates if each.row["stored"] == most])
    best = min(good, key=lambda each: each.row["healthy_p50_ms"])
    others = [f"{milliseconds(each.row['healthy_p50_ms'])} with {each.name}" for each in candidates if each is not best]
    text = (
        f"{best.name} stores {number(most)} rows, and no setting stores more. A healthy message takes "
        f"{milliseconds(best.row['healthy_p50_ms'])}{', compared with ' + listing(others) if others else ''}."
    )
    repeating = {each: "duplicates" for each in candidates if each.row["stored"] == most and each not in good}
    return Advice(best, text + _flaws(best, repeating))
