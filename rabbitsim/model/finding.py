"""A finding is a problem in a run, with its cause and its cure. This file also ranks the findings."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from rabbitsim.model.trace import SECOND

# Every code, the most harmful first. docs/findings.md says when each is given.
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
    "queue-home-down",
    "lost-in-restart",
    "lost-unconfirmed",
    "poison-dropped",
    "consumer-down",
    "dropped",
    "stream-gap",
    "shared-reply-queue",
    # Work stands still, or is done twice.
    "no-majority",
    "silent-node",
    "unreachable-consumer",
    "dead-letters-held",
    "blocked-by-alarm",
    "missed-heartbeats",
    "ack-timeout",
    "never-acked",
    "retry-loop",
    "retry-fans-out",
    "stream-not-shared",
    "duplicates",
    "rpc-timeout",
    "channel-leak",
    "publisher-stuck",
    "out-of-order",
    # Work is late. "overloaded" comes after the findings that can cause an overload.
    "resource-bound",
    "link-bound",
    "broker-bound",
    "batch-never-fills",
    "autoscaler-blind",
    "hot-shard",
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
# With these findings, messages are lost, stuck, repeated or out of order. The other findings only make them late.
HARMS = CODES[: CODES.index("out-of-order") + 1]

Changes = Mapping[str, Any]  # to a scenario, in the form of `--set`
NO_CHANGES: Changes = {}


class Cure(NamedTuple):
    """A way to end a problem, as a finder proposes it. `api/trials.py` tries it before anybody reads it."""

    advice: str  # what to do. The sentence about the trial gives the values
    changes: Changes = NO_CHANGES
    tuned: tuple[str, ...] = ()  # the consumers whose prefetch the search is to choose, on top of the changes
    is_fallback: bool = False  # it is offered beside the first cure, for those who cannot use that cure

    @property
    def can_be_tried(self) -> bool:
        return bool(self.changes or self.tuned)

    @property
    def advice_with_keys(self) -> str:
        """The advice, and the keys of a scenario that it means, unless the advice already names a key."""
        keys = dict.fromkeys(path if path.startswith("broker.") else path.rpartition(".")[2] for path in self.changes)
        if not (keys and self.advice) or any(key in self.advice for key in keys):
            return self.advice
        return f"{self.advice} In a scenario, change {', '.join(f'`{key}`' for key in keys)}."


class Tried(NamedTuple):
    """What a cure did to one figure of the summary."""

    metric: str
    before: float
    after: float


@dataclass(frozen=True)
class Finding:
    code: str
    text: str  # the evidence and the rule of RabbitMQ. For a reader, the cure and its effect are added
    time: int | None = None  # a moment at which the problem shows, in nanoseconds
    message: int | None = None  # the number of a message that shows the problem
    row: int | None = None  # the row of the trace that shows the problem. Many rows can have the same time
    proposals: tuple[Cure, ...] = field(default=(), hash=False)  # the likeliest first
    exchange: str | None = None  # the exchange at which the routes of unroutable messages end
    cure: Changes = field(default_factory=dict, hash=False)  # the changes of the proposal that is offered
    tried: Tried | None = None
    client: str = ""  # the client that suffers most. A cure also counts if it improves only this client's latency

    def adding(self, *sentences: str, **fields: Any) -> "Finding":
        """Return the finding for a reader: with these sentences in place of its proposals."""
        return replace(self, text=" ".join(filter(None, [self.text, *sentences])), proposals=(), **fields)

    def untried(self, *, with_keys: bool = False) -> "Finding":
        """Return the finding with its advice in general words, for where there is nothing to try."""
        cures = (each for each in self.proposals if each is self.proposals[0] or each.is_fallback)
        return self.adding(*(each.advice_with_keys if with_keys else each.advice for each in cures))

    def to_dict(self) -> dict[str, Any]:
        return {
            "code": self.code,
            "text": self.text,
            "time_s": None if self.time is None else self.time / SECOND,
            "message": self.message,
            "cure": {**self.cure},
            "tried": self.tried and self.tried._asdict(),
        }


def ranked(findings: Iterable[Finding]) -> list[Finding]:
    """Return the findings without repeated texts, the most harmful first."""
    return sorted({each.text: each for each in findings}.values(), key=lambda each: CODES.index(each.code))
