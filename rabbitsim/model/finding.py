"""A finding is a problem in a run, with its cause and its fix. This file also ranks the findings."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from rabbitsim.model.trace import SECOND

# Every code, the most harmful first. docs/results.md says when each is given.
CODES = (
    # The run did not do what was asked of it.
    "handler-raised",
    "handler-stuck",
    "stopped",
    "refused-by-version",
    "refused",
    "unmet-need",
    # Messages are lost.
    "out-of-memory",
    "unroutable",
    "dead-letters-lost",
    "auto-ack-loss",
    "lost-in-restart",
    "lost-unconfirmed",
    "poison-dropped",
    "dropped",
    "shared-reply-queue",
    # Work stands still, or is done twice.
    "dead-letters-held",
    "blocked-by-alarm",
    "missed-heartbeats",
    "ack-timeout",
    "never-acked",
    "retry-loop",
    "retry-fans-out",
    "duplicates",
    "rpc-timeout",
    "publisher-stuck",
    "out-of-order",
    # Work is late. "overloaded" comes after the findings that can cause an overload.
    "resource-bound",
    "link-bound",
    "prefetch-too-small",
    "hoarding",
    "overloaded",
    "flapping",
    "behind-schedule",
    "ttl-behind-head",
    # A setting does not do what it seems to.
    "priority-ignored",
    "priority-behind-prefetch",
    "prefetch-ignored",
    "quorum-prefetch-cap",
    "unread-backlog",
    "ignored-setting",
    # Remarks on the input and on the model.
    "definitions",
    "no-bindings",
    "not-modelled",
    "warmup-too-long",
)


@dataclass(frozen=True)
class Finding:
    code: str
    text: str  # the evidence, the rule of RabbitMQ, and the fix
    time: int | None = None  # a moment at which the problem shows, in nanoseconds
    message: int | None = None  # the number of a message that shows the problem
    row: int | None = None  # the row of the trace that shows the problem. Many rows can have the same time
    # The fix as changes to a scenario, in the form of `--set`. It is empty if no setting fixes the problem.
    cure: Mapping[str, Any] = field(default_factory=dict, hash=False)
    exchange: str | None = None  # the exchange at which the routes of unroutable messages end

    def to_dict(self) -> dict[str, Any]:
        time_s = None if self.time is None else self.time / SECOND
        return {"code": self.code, "text": self.text, "time_s": time_s, "message": self.message, "cure": {**self.cure}}


def ranked(findings: Iterable[Finding]) -> list[Finding]:
    """Return the findings without repeated texts, the most harmful first."""
    return sorted({each.text: each for each in findings}.values(), key=lambda each: CODES.index(each.code))
