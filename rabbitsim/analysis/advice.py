"""Which of the compared settings to use, in a sentence or two."""

from collections.abc import Callable, Sequence

from rabbitsim.analysis.summary import Json
from rabbitsim.analysis.words import listing, milliseconds, number

NEARLY = 0.95  # a setting with this share of the best throughput ties with the best
MORE_LOSS = 0.01  # a setting is ruled out if it loses this share of the messages more than another does
SATURATED = 0.9  # a consumer that works for this share of the time cannot do much more
MUCH_SLOWER = 1.25  # a p99 of over this many times another is clearly worse
FEW_UNFINISHED = 0.05  # with more unfinished or lost messages per completed one, latency describes only the lucky


def _throughput(row: Json) -> float:
    return float(row["throughput_per_s"] or 0)


def _latency_counts(row: Json) -> bool:
    missing = row["unfinished"] + row["lost"]
    return row["p99_ms"] is not None and not row["overloaded"] and missing <= FEW_UNFINISHED * row["completed"]


def _quick(rows: Sequence[Json]) -> list[Json]:
    """The rows whose p99 is near the best, or cannot be told from it by this many runs."""
    best = min(rows, key=lambda row: row["p99_ms"])
    bound = max(MUCH_SLOWER * best["p99_ms"], best["p99_ms"] + (best["p99_ms_ci95"] or 0))
    return [row for row in rows if row["p99_ms"] <= bound]


def _loss(row: Json) -> float:
    return float(row["lost"] / max(1, row["lost"] + row["completed"] + row["unfinished"]))


def _contenders(rows: Sequence[Json]) -> list[Json]:
    """The rows that tie for the best throughput.

    A setting that never ends, is overloaded or loses more messages is ruled out first, if another does better.
    """
    usable = [row for row in rows if not row["stopped"]] or list(rows)
    usable = [row for row in usable if not row["overloaded"]] or usable
    if not usable[0]["overloaded"]:
        usable = [row for row in usable if _loss(row) <= min(map(_loss, usable)) + MORE_LOSS]
    return [row for row in usable if _throughput(row) >= NEARLY * max(map(_throughput, usable))]


def _passed_over(choice: Json, rows: Sequence[Json], name: Callable[[Json], str]) -> str:
    """Why a setting with clearly more throughput is not the choice."""
    best = max(rows, key=_throughput)
    if _throughput(choice) >= NEARLY * _throughput(best):
        return ""
    flaw = f"loses {_loss(best):.0%} of the messages" if _loss(best) > _loss(choice) else "is overloaded"
    return f" More gets done with {name(best)}, but that {'never ends' if best['stopped'] else flaw}."


def recommend_prefetch(rows: Sequence[Json], scheduled: bool) -> tuple[Json | None, str]:
    """`rows` go from the smallest prefetch to unlimited. With `scheduled`, publishers set the pace."""
    if not any(map(_throughput, rows)):
        return None, "Nothing was completed with any prefetch, so there is nothing to choose."
    good = _contenders(rows)
    choice, tie = good[0], len(good) == len(rows) > 1
    rate = f"{number(_throughput(choice))} messages a second"
    if all(row["overloaded"] for row in rows):
        text = f"Every prefetch tried is overloaded: work arrives faster than the {rate} done with {_name(choice)}."
        if choice["busy"] < SATURATED and choice["prefetch"]:
            return choice, f"{text} Its consumers idle {1 - choice['busy']:.0%} of the time, so try a larger one."
        return choice, f"{text} A larger prefetch will not help: add consumers, or shorten the work."

    if scheduled and all(map(_latency_counts, good)) and (quickest := _quick(good)[0]) is not choice:
        return quickest, (
            f"Use {_name(quickest)}. It ties with {_name(choice)} on throughput, as both keep up with the traffic, "
            f"but its p99 latency is {milliseconds(quickest['p99_ms'])} against {milliseconds(choice['p99_ms'])}."
            f"{_cost_of_more(quickest, rows)}"
        )
    if tie:
        text = f"The settings tie on throughput, at about {rate}, so use the smallest: {_name(choice)}."
        return choice, text + _cost_of_more(choice, rows)
    if choice is rows[-1] and len(rows) > 1:
        advice = "Throughput is still rising there, so try larger values too."
        if not choice["prefetch"]:
            held = number(round(choice["max_unacked"]))
            advice = f"But a consumer then holds up to {held} messages, so try a limit above {rows[-2]['prefetch']}."
        return choice, f"Of these, {_name(choice)} does best, at {rate}. {advice}"
    if passed_over := _passed_over(choice, rows, _name):
        return choice, f"Use {_name(choice)}, at {rate}.{passed_over}"
    share = _throughput(choice) / max(map(_throughput, rows))
    how_near = "the best throughput" if share > 0.995 else f"{share:.0%} of the best throughput"
    return choice, f"Use {_name(choice)}: the smallest that gets {how_near}, {rate}.{_cost_of_more(choice, rows)}"


def _name(row: Json) -> str:
    return f"prefetch {row['prefetch']}" if row["prefetch"] else "unlimited prefetch"


def _cost_of_more(choice: Json, rows: Sequence[Json]) -> str:
    """A sentence on what the largest prefetch costs, against the chosen one."""
    largest = rows[-1]
    if largest is choice:
        return ""
    costs = []
    if largest["max_unacked"] > choice["max_unacked"]:
        held, before = number(round(largest["max_unacked"])), number(round(choice["max_unacked"]))
        costs.append(f"one consumer holds up to {held} unacked messages instead of {before}")
    if largest["lost"] > choice["lost"]:
        costs.append(f"{number(largest['lost'])} messages are lost instead of {number(choice['lost'])}")
    if _throughput(largest) < NEARLY * _throughput(choice):
        costs.append(f"throughput falls to {number(_throughput(largest))} a second")
    if _latency_counts(largest) and _latency_counts(choice) and largest["p99_ms"] > MUCH_SLOWER * choice["p99_ms"]:
        costs.append(f"p99 latency rises from {milliseconds(choice['p99_ms'])} to {milliseconds(largest['p99_ms'])}")
    return f" With {_name(largest)}, {listing(costs)}." if costs else f" With {_name(largest)}, nothing is gained."


def recommend_any(rows: Sequence[Json], prefix: str) -> tuple[Json | None, str]:
    """`prefix` goes before a row's label in a sentence, and names what was varied."""

    def name(row: Json) -> str:
        return f"{prefix}{row['label']}"

    if not any(map(_throughput, rows)):
        return None, "Nothing was completed under any setting, so there is nothing to choose."
    if all(row.get("healthy_p50_ms") is not None for row in rows):
        return _recommend_strategy(rows, name)
    good = _contenders(rows)
    best = max(good, key=_throughput)
    rate = f"{number(_throughput(best))} messages a second"
    names = prefix + listing([row["label"] for row in good]) if len(good) < len(rows) else "The settings"
    text = f"{names} tie on throughput, at about {rate}." if len(good) > 1 else f"Use {name(best)}, at {rate}."
    text += _passed_over(best, rows, name)
    if all(row["overloaded"] for row in rows):
        return None, f"Every setting is overloaded: work arrives faster than the {rate} done with {name(best)}."
    fewest = min(good, key=lambda row: row["lost"])
    if any(row["lost"] > fewest["lost"] for row in good):
        return fewest, f"{text} Use {name(fewest)}, which loses the fewest messages: {number(fewest['lost'])}."
    if all(map(_latency_counts, good)) and len(quick := _quick(good)) < len(good):
        p99, worst = milliseconds(quick[0]["p99_ms"]), milliseconds(max(row["p99_ms"] for row in good))
        return quick[0], f"{text} Use {name(quick[0])}: its p99 latency is {p99}, against up to {worst}."
    return (best, text) if len(good) == 1 else (None, f"{text} Take whichever of them costs you least.")


def _recommend_strategy(rows: Sequence[Json], name: Callable[[Json], str]) -> tuple[Json, str]:
    """For dependent messages: store as many as can be stored, and hold up healthy ones the least."""
    most = max(row["stored"] for row in rows)
    best = min((row for row in rows if row["stored"] == most), key=lambda row: row["healthy_p50_ms"])
    others = [f"{milliseconds(row['healthy_p50_ms'])} with {name(row)}" for row in rows if row is not best]
    return best, (
        f"{name(best)} stores {number(most)} rows, as many as any, and a healthy message takes "
        f"{milliseconds(best['healthy_p50_ms'])}{', against ' + listing(others) if others else ''}."
    )
