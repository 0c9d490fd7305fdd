"""Findings about the run as a whole, and about a user's own handler."""

from collections.abc import Iterator

from rabbitsim.analysis.findings.evidence import Evidence
from rabbitsim.model.finding import Cure, Finding
from rabbitsim.text import plural


def stopped(evidence: Evidence) -> Iterator[Finding]:
    if evidence.run.stopped:
        yield Finding("stopped", evidence.run.stopped, evidence.run.end)


def handler_raised(evidence: Evidence) -> Iterator[Finding]:
    for error in sorted(evidence.run.handler_errors or (), key=lambda each: (not each.is_mistake, -each.count)):
        meaning = "That looks like a bug in the handler" if error.is_mistake else "The attempt counts as failed"
        yield Finding(
            "handler-raised",
            f"The handler of {error.consumer} raised {error.exception} {plural(error.count, 'time')}, first on message "
            f"{error.message}{error.line and f' at `{error.line}`'}{error.text and f': {error.text}'}. {meaning}. "
            "A run's summary has the traceback, in `handler_errors`.",
            message=error.message,
        )


def handler_stuck(evidence: Evidence) -> Iterator[Finding]:
    if stuck := sorted(evidence.run.stuck_handlers, key=lambda each: each.since):
        first, others = stuck[0], f" In all, {len(stuck):,} handlers are stuck." if len(stuck) > 1 else ""
        yield Finding(
            "handler-stuck",
            f"The handler of {first.consumer} never finishes message {first.message}: the handler is still "
            f"waiting{first.line and f' at `{first.line}`'}.{others} If handlers take several resources, take them in "
            "the same order everywhere. Otherwise two handlers can wait for each other, which is a deadlock.",
            first.since,
            first.message,
        )


def warmup_too_long(evidence: Evidence) -> Iterator[Finding]:
    start, end = evidence.rows.window
    if 0 < start == end:
        text = "The work ended within the warmup, so the run has no rates or latencies."
        yield Finding("warmup-too-long", text, proposals=(Cure("Shorten `warmup`.", {"warmup": "0s"}),))
