"""Findings about how much work there is, and about the run as a whole."""

from collections.abc import Iterator

from rabbitsim.analysis.findings.evidence import Evidence
from rabbitsim.analysis.words import number
from rabbitsim.model.finding import Finding


def stopped(evidence: Evidence) -> Iterator[Finding]:
    if evidence.run.stopped:
        yield Finding("stopped", evidence.run.stopped, evidence.run.end)


def overloaded(evidence: Evidence) -> Iterator[Finding]:
    if growth := evidence.summary["growth_per_s"]:
        yield Finding(
            "overloaded",
            f"Overloaded: while the publishers ran, about {number(growth)} more messages a second "
            "arrived than were handled. A queue grows, or drops them, for as long as that lasts.",
        )


def warmup_too_long(evidence: Evidence) -> Iterator[Finding]:
    start, end = evidence.rows.window
    if 0 < start == end:
        text = "The work ended within the warmup, so the run has no rates or latencies. Shorten `warmup`."
        yield Finding("warmup-too-long", text, cure={"warmup": "0s"})
