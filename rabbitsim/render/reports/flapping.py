"""The answer of a run with flapping: what each way of publishing costs the publisher, the broker and a bystander."""

from collections.abc import Callable

import numpy as np

from rabbitsim.analysis.formatting import listing, milliseconds, number
from rabbitsim.analysis.publishing_costs import Cost, Costs
from rabbitsim.render import palette
from rabbitsim.render.charts.chart import Categories, Chart, Series, Shape, Unit, from_zero
from rabbitsim.render.reports.parts import Answer, Headline
from rabbitsim.text import capitalized

NOTICEABLE = 1.1  # a bystander whose messages take less than this many times as long is not slowed
HARMFUL_WAIT_MS, HARMFUL_CPU = 1, 0.1  # flapping that adds less than this is not shown as trouble
CURE = "This is called flapping. To avoid it, open one connection and one channel, and keep both open."


def flapping_answer(costs: Costs) -> Answer:
    worst, kept = costs.worst, costs.kept_open

    def headline(label: str, show: Callable[[Cost], str], is_bad: bool) -> Headline:
        return Headline(label, show(worst), f"{show(kept)} with everything kept open" if kept else "", is_bad)

    def bars(title: str, unit: Unit, colour: str, value: Callable[[Cost], float | None]) -> Chart:
        drawn = [Series("", Shape.BARS, colour, np.array([value(each) for each in costs.ways], float))]
        names = [_name(each, costs) for each in costs.ways]
        return Chart(title, Categories("", names), from_zero("", drawn, unit), drawn)

    effects = [f"costs the publisher {_wait(worst)} each time", f"keeps the broker {_busy(worst)} busy"]
    usual_wait, usual_cpu = (kept.wait_ms or 0, kept.cpu) if kept else (0, 0)
    headlines = [
        headline("The publisher waits", _wait, (worst.wait_ms or 0) - usual_wait >= HARMFUL_WAIT_MS),
        headline("The broker is busy", _busy, worst.cpu - usual_cpu >= HARMFUL_CPU),
    ]
    charts = [
        bars("Publisher: wait for each message", Unit.MILLISECONDS, palette.PUBLISHER, lambda each: each.wait_ms),
        bars("Broker: share of its CPU in use", Unit.PERCENT, palette.ORANGE, lambda each: 100 * each.cpu),
    ]
    if worst.bystander_ms is not None:
        factor = worst.bystander_ms / kept.bystander_ms if kept and kept.bystander_ms else 0
        if is_slowed := factor >= NOTICEABLE:
            effects.append(f"makes a bystander's messages take {number(float(f'{factor:.2g}'))} times as long")
        elif factor:
            effects[-1] += ", but hardly slows a bystander"
        headlines.append(headline(f"A message of the bystander '{costs.bystander}' takes", _delay, is_slowed))
        charts.append(
            bars("Bystander: time for a message", Unit.MILLISECONDS, palette.CONSUMER, lambda each: each.bystander_ms)
        )
    return Answer(f"Opening {worst.way} {listing(effects)}.", CURE, headlines, charts, _note(costs))


def _name(cost: Cost, costs: Costs) -> str:
    """Return a way's name. Its publisher is named too only if another publisher has the same way."""
    is_shared = sum(each.way == cost.way for each in costs.ways) > 1
    return capitalized(cost.way.removeprefix("a ")) + (f" ({cost.publisher})" if is_shared else "")


def _note(costs: Costs) -> str:
    publishers = listing(dict.fromkeys(f"'{each.publisher}'" for each in costs.ways))
    notes = [f"Measured on {publishers}. Times are medians."]
    if any(each.is_rerun for each in costs.ways):
        notes.append("For this comparison, the scenario was run again with less flapping and the same load.")
    if costs.are_mixed:
        notes.append("These publishers flap at the same time, so they share the broker's and the bystander's figures.")
    if not costs.bystander:
        notes.append("No other publisher is active meanwhile, so there is no bystander to measure.")
    return " ".join(notes)


def _wait(cost: Cost) -> str:
    return milliseconds(cost.wait_ms)


def _busy(cost: Cost) -> str:
    return f"{float(f'{100 * cost.cpu:.2g}'):g}%"


def _delay(cost: Cost) -> str:
    return milliseconds(cost.bystander_ms)
