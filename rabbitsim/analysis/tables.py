"""The summary as a few small tables of text. The terminal, the notebook and the report all use them."""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from rabbitsim.analysis.formatting import milliseconds, number, span
from rabbitsim.analysis.summary import Json
from rabbitsim.grouping import grouped
from rabbitsim.model.trace import SECOND
from rabbitsim.text import plural

MAX_ROWS = 12


class TextTable(NamedTuple):
    header: list[str]
    rows: list[list[str]]  # the first cell is a name, the others are figures


class Column(NamedTuple):
    title: str
    value: Callable[[Json], float | None]
    show: Callable[[float | None], str] = number
    always: bool = False  # otherwise the column is shown only if some row has a value other than the usual value
    usual: float = 0


def _count(key: str, always: bool = False) -> Column:
    return Column(key.replace("_", " "), lambda row: row[key], always=always)


def percent(value: float | None) -> str:
    return "–" if value is None else f"{value:.0%}"


def seconds(value: float | None) -> str:
    return span(value * SECOND) if value else "–"


def _time(title: str, key: str, statistic: str) -> Column:
    return Column(f"{title} {statistic}", lambda row: row[key][statistic], milliseconds)


REPLICAS = Column("replicas", lambda row: row["replicas"], usual=1)
SECTIONS = {
    "publisher": [
        REPLICAS,
        _count("published", always=True),
        Column("per second", lambda row: row["rate_per_s"]),
        *map(_count, ("confirmed", "nacked", "returned", "resent", "replies", "timeouts")),
        _time("call to reply", "reply_ms", "p50"),
        _time("call to reply", "reply_ms", "p99"),
        Column("time to send p50", lambda row: None if row["replies"] else row["send_ms"]["p50"], milliseconds),
    ],
    "queue": [
        *(_count(key, always=True) for key in ("enqueued", "acked")),
        *map(_count, ("dead_lettered", "dropped", "delayed")),
        *(_count(key, always=True) for key in ("ready", "unacked", "max_ready")),
        Column("unavailable", lambda row: row["unavailable_s"], seconds),
    ],
    "consumer": [
        REPLICAS,
        _count("completed", always=True),
        *map(_count, ("redelivered", "failed", "gave_up")),
        Column("per second", lambda row: row["throughput_per_s"]),
        Column("busy", lambda row: row["busy"], percent),
        _count("max_unacked", always=True),
        _time("publish to done", "latency_ms", "p50"),
        _time("publish to done", "latency_ms", "p99"),
    ],
    "resource": [
        _count("size"),
        Column("limit per second", lambda row: row["rate_per_s"]),
        Column("busy", lambda row: row["busy"], percent, always=True),
        *(_count(key, always=True) for key in ("mean_waiting", "max_waiting")),
    ],
}
NODE_COLUMNS = [
    Column("up", lambda row: row["up_s"], seconds, always=True),
    Column("CPU", lambda row: row["cpu"], percent, always=True),
    Column("queues led at the end", lambda row: len(row["leads"]), always=True),
]
# This column is only for several publishers. With one publisher, the headline already gives the p99.
PUBLISHER_P99 = Column(
    "publish to done p99", lambda row: None if row["replies"] else row["latency_ms"]["p99"], milliseconds
)


def table(title: str, entries: dict[str, Json], columns: list[Column], limit: int = MAX_ROWS) -> TextTable:
    shown = [each for each in columns if each.always or {*map(each.value, entries.values())} - {None, each.usual}]
    # If there are too many rows, show only the first of worker-1, worker-2, ...
    families = grouped((re.sub(r"\d+", "", name) if len(entries) > limit else name, name) for name in entries)
    rows = []
    for first, *others in list(families.values())[:limit]:
        rows.append([first, *(column.show(column.value(entries[first])) for column in shown)])
        if others:
            rows.append([f"  and {len(others):,} more, not shown", *[""] * len(shown)])
    if hidden := sum(map(len, list(families.values())[limit:])):
        rows.append([f"and {hidden:,} others", *[""] * len(shown)])
    return TextTable([title, *(column.title for column in shown)], rows)


def tables(summary: Json) -> list[TextTable]:
    """Return a table for each section. The replicas of a client share a row."""
    sections, summary = dict(SECTIONS), summary | summary["groups"]
    if len(summary["publishers"]) > 1:
        sections["publisher"] = [*SECTIONS["publisher"], PUBLISHER_P99]
    if len(summary["nodes"]) > 1:
        sections["node"] = NODE_COLUMNS
    return [table(name, summary[f"{name}s"], columns) for name, columns in sections.items() if summary.get(f"{name}s")]


def headline(summary: Json, parked: int, returned: Mapping[str, int]) -> list[str]:
    """Return the summary as sentences. `parked` is a part of its `unfinished`, and `returned` of its `lost`."""
    counts = [f"{summary[key]:,} {key}" for key in ("published", "completed")]
    counts.append(f"{summary['unfinished'] - parked:,} unfinished")
    counts += [f"{parked:,} parked (dead letters with no consumer)"] if parked else []
    counts += [plural(summary["duplicates"], "duplicate")] if summary["duplicates"] else []
    for cause, total in summary["lost"].items():
        fates = {"returned": returned[cause], "lost": total - returned[cause]}
        counts += [f"{count:,} {fate} ({cause})" for fate, count in fates.items() if count]
    lines = [f"In {span(summary['duration_s'] * SECOND)}: {', '.join(counts)}."]
    if (useful := summary["useful"])["per_s"]:
        latency = ", ".join(f"{key} {milliseconds(useful['latency_ms'][key])}" for key in ("p50", "p99", "max"))
        done = f"{plural(useful['count'], 'message')}, " if useful["count"] != summary["completed"] else ""
        lines.append(
            f"End to end: {done}{number(useful['per_s'])} {'a second' if done else 'messages a second'}. Latency "
            f"{latency}."
        )
    if control := summary.get("control_messages"):
        lines.append(f"Left out: Celery's control traffic, {plural(control, 'message')}.")
    if database := summary.get("database"):
        lines.append(
            f"Dependent rows: {database['stored']:,} stored and {database['given_up']:,} given up, in "
            f"{database['attempts']:,} attempts. Database writes: {database['writes']:,}."
        )
    return lines
