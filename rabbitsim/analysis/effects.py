"""Judges a trial: did a cure improve the figure that its finding is about, and what did it make worse?"""

import math
from collections.abc import Callable, Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

from rabbitsim.analysis.formatting import milliseconds, number, span
from rabbitsim.analysis.summary import Json
from rabbitsim.model.finding import HARMS, Tried
from rabbitsim.model.trace import SECOND


class Figure(NamedTuple):
    metric: str  # its path in the summary. `*` adds up all entries
    words: str  # {} stands for the change, as in "falls from 8 to 0"
    clear: float  # a change is clear if the value is multiplied by this. Above 1, more is better
    show: Callable[[float], str] = number
    steps: tuple[str, ...] = ()  # the steps of the path, if a name in it may have dots

    def read(self, run: Json) -> float | None:
        section, _, key = self.metric.partition(".")
        if section == "findings":
            return sum(each["code"] == key for each in run["findings"])
        if section == "lost":  # a cause that did not occur has no key
            return int(sum(count for cause, count in run["lost"].items() if key in ("*", cause)))
        found = [run]
        for step in self.steps or self.metric.split("."):
            found = [entry for each in found for entry in (each.values() if step == "*" else [each[step]])]
        return None if None in found else sum(found)  # type: ignore[arg-type]

    def mean(self, runs: Sequence[Json]) -> float | None:
        values = [value for run in runs if (value := self.read(run)) is not None]
        return fmean(values) if values else None

    def improves(self, before: Sequence[Json], after: Sequence[Json]) -> bool:
        """Return whether the figure is clearly better. A latency is not better if the slow messages are left out."""
        old, new = self.mean(before), self.mean(after)
        if old is None or new is None or old == new or (self.show is milliseconds and DONE.improves(after, before)):
            return False
        return new >= self.clear * old if self.clear > 1 else new <= self.clear * old

    def change(self, before: Json, after: Json) -> str:
        if self.metric.startswith("findings."):
            return self.words
        old, new = (self.read(run) or 0 for run in (before, after))
        change = f"{'rises' if new > old else 'falls'} from {self.show(old)} to {self.show(new)}"
        return self.words.format(change, of=number(after["useful"]["of"]))


FEWER = 0.75
DONE = Figure("useful.count", "the number of completed messages {}, out of {of}", 1.03)
RATE = Figure("useful.per_s", "throughput {} messages a second", 1.03)
P99, P95, P50, MEAN, SLOWEST = (
    Figure(f"useful.latency_ms.{key}", f"{name} latency {{}}", 0.9, milliseconds)
    for key, name in {"p99": "p99", "p95": "p95", "p50": "median", "mean": "mean", "max": "the longest"}.items()
)
LAST = Figure("latency_ms.max", "the longest latency, including duplicates, {}", 0.9, milliseconds)
LOST = Figure("lost.*", "the number of lost messages {}", FEWER)
UNFINISHED = Figure("unfinished", "the number of unfinished messages {}", FEWER)
DUPLICATES = Figure("duplicates", "the number of duplicates {}", FEWER)
DISORDER = Figure("out_of_order", "the number of out-of-order messages {}", FEWER)
REDELIVERED = Figure("consumers.*.redelivered", "the number of redeliveries {}", FEWER)
STEPS = Figure("completed", "the number of messages that handlers complete {}", 1.03)
PUBLISHED = Figure("published", "the number of published messages {}", 1.03)
CHANNELS = Figure("broker.channels_opened", "the number of opened channels {}", FEWER)
UNAVAILABLE = Figure(
    "broker.unavailable_s", "the time in which a queue is unavailable {}", FEWER, lambda s: span(s * SECOND)
)
SPEED = (DONE, RATE, P99, P95, P50, MEAN, SLOWEST)


def _lost(*causes: str) -> tuple[Figure, ...]:
    return tuple(
        LOST._replace(metric=f"lost.{cause}", words="the number of messages lost in this way {}") for cause in causes
    )


# By code: the figures that a cure should improve. The first that improves is quoted. Any other finding just has to go.
FIGURES = {
    "out-of-memory": (LOST, DONE),
    "auto-ack-loss": _lost("auto-ack crash", "auto-ack failure"),
    "queue-home-down": (LOST, UNAVAILABLE),
    "no-majority": (UNAVAILABLE,),
    "silent-node": (DONE, P99),
    "unreachable-consumer": (DONE, SLOWEST, P99, LAST),
    "lost-in-restart": _lost("restart"),
    "lost-unconfirmed": _lost("connection lost"),
    "consumer-down": (LOST, *SPEED),
    "stream-gap": (UNFINISHED, DUPLICATES),
    "missed-heartbeats": (REDELIVERED,),
    "ack-timeout": (REDELIVERED,),
    "never-acked": (UNFINISHED,),
    "retry-loop": (Figure("consumers.*.failed", "the number of failed attempts {}", FEWER),),
    "retry-fans-out": (DUPLICATES,),
    "duplicates": (DUPLICATES,),
    "stream-not-shared": (DONE, STEPS._replace(clear=FEWER)),
    "rpc-timeout": (Figure("publishers.*.timeouts", "the number of timeouts {}", FEWER),),
    "channel-leak": (PUBLISHED, CHANNELS),
    "out-of-order": (DISORDER,),
    "resource-bound": SPEED,
    "link-bound": SPEED,
    "broker-bound": SPEED,
    "batch-never-fills": (UNFINISHED._replace(clear=0), *SPEED),
    "autoscaler-blind": SPEED,
    "hot-shard": SPEED,
    "prefetch-too-small": SPEED,
    "hoarding": SPEED,
    "overloaded": (DONE, Figure("growth_per_s", "the growth of the backlog {} messages a second", FEWER)),
    "flapping": (P99, P50, CHANNELS),
    "behind-schedule": (PUBLISHED,),
    "unread-backlog": (STEPS,),
}
# These findings only name a cause of slowness. If their cure changes nothing, they were not the cause.
SUSPECTS = {code for code, figures in FIGURES.items() if figures == SPEED}


def gone(code: str) -> Figure:
    return Figure(f"findings.{code}", "this problem no longer occurs", FEWER)


def _latencies_of(client: str, run: Json) -> Iterator[Figure]:
    """Yield the latencies of one client. In the figures of the whole run, another queue's problem can hide them."""
    name = client.replace("{", "{{").replace("}", "}}")
    for key, words in (("p99", "the p99 latency"), ("max", "the longest latency")):
        if client in run["useful"]["publishers"]:
            steps: tuple[str, ...] = ("useful", "publishers", client, key)
        elif client in run["groups"]["consumers"]:
            steps = ("groups", "consumers", client, "latency_ms", key)
        else:
            return
        yield P99._replace(metric=".".join(steps), words=f"{words} of {name} {{}}", steps=steps)


def improved(code: str, before: Sequence[Json], after: Sequence[Json], client: str = "") -> Figure | None:
    """Return the figure that a cure improves in the first pair of runs, if the other pairs bear that out."""
    figures = (*FIGURES.get(code, ()), *_latencies_of(client, before[0]))
    others = [pair for pair in zip(before[1:], after[1:], strict=True) if gone(code).read(pair[0])]
    for figure in figures if code in SUSPECTS or code == "flapping" else (*figures, gone(code)):
        if figure.improves(before[:1], after[:1]) and (not others or _bears_out(figure, others)):
            return figure
    return None


def _bears_out(figure: Figure, pairs: Sequence[tuple[Json, Json]]) -> bool:
    """Return whether the figure improves on the mean of these runs, and gets worse in none of them."""
    any_change = figure._replace(clear=math.nextafter(1, figure.clear))
    return figure.improves(*zip(*pairs, strict=True)) and not any(
        any_change.improves([new], [old]) for old, new in pairs
    )


def tried(figure: Figure, before: Json, after: Json) -> Tried:
    return Tried(figure.metric, figure.read(before) or 0, figure.read(after) or 0)


def harms(before: Json, after: Json) -> Iterator[str]:
    """Yield the ways in which more messages are lost, repeated, out of order or stuck."""
    more_work = max(1, after["completed"] / max(1, before["completed"]))  # with more work, more fails by itself
    worse = [
        each for each in (LOST, DUPLICATES) if FEWER * (each.read(after) or 0) > more_work * (each.read(before) or 0)
    ]
    for code in ("out-of-order", "ack-timeout"):  # these findings are cured by a smaller prefetch
        worse += [each for each in FIGURES[code] if gone(code).read(after) and each.improves([after], [before])]
    yield from (figure.change(before, after) for figure in worse)
    if not worse:
        yield from _new_findings(before, after, HARMS)


def costs(figure: Figure, before: Json, after: Json) -> list[str]:
    """Return what gets worse as this figure gets better."""
    slower = (each for each in (DONE, RATE, P99) if each is not figure and each.improves([after], [before]))
    return [*harms(before, after), *(each.change(before, after) for each in list(slower)[:1])]


def _new_findings(before: Json, after: Json, among: Sequence[str]) -> Iterator[str]:
    known = {each["code"] for each in before["findings"]}
    new = dict.fromkeys(each["code"] for each in after["findings"] if each["code"] in among)
    return (f"the run then has another problem, `{code}`" for code in new if code not in known)
