"""Puts the report of a run and the report of a comparison together."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from rabbitsim.api.flapping import costs_of_flapping
from rabbitsim.model.finding import CODES
from rabbitsim.render import report
from rabbitsim.render.charts.chart import Chart
from rabbitsim.render.charts.comparison import comparison_charts
from rabbitsim.render.charts.overview import has_churn
from rabbitsim.render.reports import parts
from rabbitsim.render.reports.comparison import comparison_answer
from rabbitsim.render.reports.flapping import flapping_answer
from rabbitsim.render.reports.run import run_answer
from rabbitsim.render.reports.terms import glossary
from rabbitsim.text import plural

if TYPE_CHECKING:
    from rabbitsim.api.compare import Comparison
    from rabbitsim.api.result import Result


def run_report(result: "Result", charts: Mapping[str, Chart], routing: bytes, message: int | None) -> str:
    """`charts` is the run's overview, and `routing` its diagram as SVG. The player opens on `message`."""
    found, answer = result.findings, answer_of(result, charts)
    link = f'<a href="#findings">{plural(len(found), "finding")} in full ↓</a>' if found else ""
    dark_routing = result.diagram(theme="dark").to_bytes("svg")
    sections = {
        "Findings": report.findings(found) + glossary(*(each.text for each in found), above=answer.words),
        "Step by step": result.player(message=message).html(poster=False),
        "Over time": parts.charts_html([each for each in charts.values() if not _is_among(each, answer.charts)]),
        "Summary": parts.tables_html(result.headline(), result.tables()),
        "Routing": report.picture(routing, dark_routing, "The routing graph, with message counts"),
        "Inputs": result.inputs.html() if result.inputs else "",
    }
    return parts.page(result.name, result.description, parts.answer_html(answer, link), sections)


def answer_of(result: "Result", charts: Mapping[str, Chart]) -> parts.Answer:
    """Lead with the most harmful finding. If that is flapping, say what the flapping costs."""
    codes = [each.code for each in result.findings]
    is_flapping = "flapping" in codes or (has_churn(result.rows) and "channel-leak" not in codes)
    has_worse = bool(codes) and CODES.index(codes[0]) < CODES.index("flapping")
    if is_flapping and not has_worse and result.scenario and (costs := costs_of_flapping(result.rows, result.scenario)):
        answer = flapping_answer(costs)
        others = [] if codes[:1] == ["flapping"] else result.findings[:1]
    else:
        answer = run_answer(result.rows, result.summary, result.useful, result.findings, charts)
        others = [each for each in result.findings[1:] if each.code == "flapping"][:1]
    also = "".join(f" Also found: {parts.sentences(each.text)[0]}" for each in others)
    return replace(answer, detail=answer.detail + also)


def _is_among(chart: Chart, charts: Sequence[Chart]) -> bool:
    return any(chart is each for each in charts)


def comparison_report(comparison: "Comparison", heading: str) -> str:
    """`heading` names what was varied."""
    rows, chosen, warnings = comparison.rows, comparison.recommended, comparison.warnings
    advice = comparison.recommendation  # its first sentence says what to set
    answer = comparison_answer(advice, rows, heading, chosen)
    charts = comparison_charts(rows, heading, chosen)
    marked = [index for index, row in enumerate(rows) if row in chosen]
    sections = {
        "Settings": parts.tables_html(comparison.headline(), comparison.tables(), marked),
        "Advice": report.tables_html(advice.splitlines(), [], warnings) + glossary(advice, *warnings),
        "Charts": parts.charts_html(charts if answer.note else charts[len(answer.charts) :]),
        "Inputs": comparison.inputs.html(),
    }
    return parts.page(
        comparison.name, f"{plural(len(rows), 'setting')} of {heading}", parts.answer_html(answer), sections
    )
