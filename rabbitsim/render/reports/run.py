"""The answer of a run: what its nodes' faults did, or its most harmful finding, or what became of the messages."""

from collections.abc import Mapping, Sequence

from rabbitsim.analysis.formatting import listing, milliseconds, number, span
from rabbitsim.analysis.outages import VERBS, Outages, Period, merged, total
from rabbitsim.analysis.rows import Rows
from rabbitsim.analysis.summary import Json
from rabbitsim.model.finding import Finding
from rabbitsim.model.life import Place
from rabbitsim.model.trace import SECOND
from rabbitsim.render.charts.chart import Chart
from rabbitsim.render.charts.timeline import timeline
from rabbitsim.render.reports.parts import Answer, Headline, fitting, sentences
from rabbitsim.text import capitalized, plural

# These findings are about the input or the model, so they do not say how the run went.
REMARKS = ("definitions", "no-bindings", "not-modelled", "warmup-too-long", "ignored-setting")
# The chart that shows a finding best, by its name in `overview`. Throughput and queue depth show all the others.
EVIDENCE = {
    **dict.fromkeys(("prefetch-too-small", "hoarding"), "timeline"),
    **dict.fromkeys(("rpc-timeout", "behind-schedule", "ttl-behind-head", "priority-behind-prefetch"), "latency"),
    "resource-bound": "pool 1",
    "autoscaler-blind": "replicas",
    **dict.fromkeys(("flapping", "channel-leak"), "churn"),
}
MAX_LANES = 3
FEW_MESSAGES = 3  # if the queues never hold more, their chart says little
FATES = {"waiting": "not finished yet", "parked": "parked"}


def run_answer(
    rows: Rows, summary: Json, useful: Json, findings: Sequence[Finding], charts: Mapping[str, Chart]
) -> Answer:
    worst = next((each for each in findings if each.code not in REMARKS), None)
    outcome, headlines = _outcome(summary, useful), _headlines(rows, summary, useful)
    evidence = EVIDENCE.get(worst.code, "") if worst else ""
    if evidence == "timeline" and rows.run.shows(Place.HANDLING):
        charts = {**charts, "timeline": timeline(rows, most_lanes=MAX_LANES)}
    names = [name for name in dict.fromkeys([evidence, *charts]) if name in charts]
    shown = [charts[name] for name in names if name != "queues" or charts[name].y.high > FEW_MESSAGES][:2]
    if story := _node_faults(rows, summary):
        return Answer(story, fitting(sentences(worst.text)) if worst else outcome, headlines, shown)
    if worst:
        lead, *reasons = sentences(worst.text)
        return Answer(lead, fitting(reasons) or outcome, headlines, shown)
    return Answer(outcome, _waiting(rows, summary), headlines, shown)


def _node_faults(rows: Rows, summary: Json) -> str:
    """If a node had a fault, say for how long a queue was unavailable, and what was lost or done twice."""
    outages = Outages(rows)
    faults = [each for each in outages.of_nodes if each.name]
    if not faults:
        return ""
    effect = "no queue in use was unavailable"
    for name, periods in list(outages.of_used_queues.items())[:1]:
        times = f" in all, in {len(pauses):,} pauses" if len(pauses := merged(periods)) > 1 else ""
        effect = f"{rows.queue_in_words(name)} was unavailable for {span(total(periods))}{times}"
    lost, twice = sum(summary["lost"].values()), summary["duplicates"]
    losses = f"{plural(lost, 'message')} {_were(lost)}" if lost else "No message was"
    repeats = f"{twice:,} {_were(twice)}" if twice else "none was"
    return f"{_what_failed(faults)}. {capitalized(effect)}. {losses} {_lost(summary)}, and {repeats} done twice."


def _what_failed(faults: list[Period]) -> str:
    nodes = dict.fromkeys(each.name for each in faults)
    verbs = {
        node: listing(list(dict.fromkeys(VERBS[each.why] for each in faults if each.name == node))) for node in nodes
    }
    if len(nodes) == 1 or len(set(verbs.values())) > 1:
        return (
            listing([f"{node} {verbs[node]}" for node in nodes]) if len(nodes) < 3 else f"{len(nodes)} nodes had faults"
        )
    is_in_turn = total(faults) == sum(total(each for each in faults if each.name == node) for node in nodes)
    return (
        f"{len(nodes)} nodes {verbs[faults[0].name].replace('was ', 'were ')}{', one at a time' if is_in_turn else ''}"
    )


def _outcome(summary: Json, useful: Json) -> str:
    lost = sum(summary["lost"].values())
    fates = [f"{plural(useful['count'], 'message')} {_were(useful['count'])} finished"]
    fates += [f"{useful[key]:,} {_were(useful[key])} {fate}" for key, fate in FATES.items() if useful[key]]
    fates.append(f"{lost:,} {_were(lost)} {_lost(summary)}" if lost else "none was lost")
    return f"In {span(summary['duration_s'] * SECOND)}, {listing(fates)}."


def _lost(summary: Json) -> str:
    """The summary counts a message that went back to its publisher among the lost messages."""
    return "lost or returned" if any(each["returned"] for each in summary["publishers"].values()) else "lost"


def _were(count: int) -> str:
    return "was" if count == 1 else "were"


def _longest_queue(rows: Rows, summary: Json) -> tuple[str, int]:
    """Return the queue that had the most ready messages, and their number. A stream only grows, so it is left out."""
    peaks = {name: queue["max_ready"] for name, queue in summary["queues"].items() if name not in rows.streams}
    name = max(peaks, key=peaks.__getitem__, default="")
    return name, peaks.get(name, 0)


def _waiting(rows: Rows, summary: Json) -> str:
    name, peak = _longest_queue(rows, summary)
    if not peak:
        return "No queue built up a backlog."
    queue = summary["queues"][name]
    ending = f"{queue['ready']:,} {_were(queue['ready'])} left at the end"
    if not queue["ready"] and queue["drained_s"] is not None:
        ending = f"that backlog was gone at {span(queue['drained_s'] * SECOND)}"
    return f"Up to {plural(peak, 'message')} waited in {rows.queue_in_words(name)}, and {ending}."


def _unavailable(rows: Rows, stopped: Mapping[str, list[Period]]) -> Headline:
    """The large figure is that of the first queue, so the other queues get a figure of their own."""
    first, *others = stopped
    note = rows.queue_in_words(first)
    if others:
        who = f"{len(others):,} other queues up to" if others[1:] else f"{rows.queue_in_words(others[0])} for"
        note += f"; {who} {span(total(stopped[others[0]]))}"
    return Headline("Unavailable", span(total(stopped[first])), note, is_bad=True)


def _headlines(rows: Rows, summary: Json, useful: Json) -> list[Headline]:
    latency, lost, (name, peak) = useful["latency_ms"], summary["lost"], _longest_queue(rows, summary)
    tail = "" if latency["p99"] is None else f"99% within {milliseconds(latency['p99'])}"
    headlines = [
        Headline("Finished", f"{number(useful['per_s'] or 0)}/s", f"{plural(useful['count'], 'message')} in all"),
        Headline("Typical time to finish", milliseconds(latency["p50"]), tail),
        Headline("Longest queue", f"{peak:,}", f"in {rows.queue_in_words(name)}" if peak else "messages"),
        Headline(
            _lost(summary).capitalize(), f"{sum(lost.values()):,}", listing(lost, 3) or "messages", is_bad=bool(lost)
        ),
    ]
    if stopped := Outages(rows).of_used_queues:
        headlines.insert(0, _unavailable(rows, stopped))
    troubles = {"Done twice": summary["duplicates"], "Parked": useful["parked"]}
    return headlines + [
        Headline(label, f"{count:,}", "message" if count == 1 else "messages", True)
        for label, count in troubles.items()
        if count
    ]
