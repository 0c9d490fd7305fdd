"""A finished run: its trace, and what describes it as a whole."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from rabbitsim.model.finding import Finding
from rabbitsim.model.life import IN_QUEUES, Kind, Place
from rabbitsim.model.topology import Declaration, Topology
from rabbitsim.model.trace import Trace


@dataclass(frozen=True)
class CpuUse:
    cores: int
    times: Sequence[int]
    spent: Sequence[int]  # by all cores together, until each of those times


@dataclass(frozen=True)
class PoolUse:
    size: int
    rate: float | None  # of a rate limit, which is a pool of one
    users: Sequence[str]  # the consumers, without their replicas
    times: Sequence[int]
    wanted: Sequence[int]  # from each of those times on: how many handlers have one of it, or wait for one


@dataclass(frozen=True)
class BatchUse:
    size: int
    times: Sequence[int]
    running: Sequence[int]  # from each of those times on: how many batches the consumer works on


@dataclass(frozen=True)
class WireUse:
    """One direction of a client's link."""

    bandwidth: float  # in bytes per second
    times: Sequence[int]  # when it became busy, free, busy, ... Frames that share a packet do not show


@dataclass(frozen=True)
class HandlerError:
    """One type of exception that a user's handler raised. All but the count is about the first time."""

    consumer: str
    exception: str
    text: str
    line: str  # of the user's source
    traceback: str
    message: int
    is_mistake: bool  # it looks like a typo, and not like a failure that the user meant
    count: int = 0


@dataclass(frozen=True)
class Run:
    trace: Trace
    version: str  # of RabbitMQ
    end: int
    window: tuple[int, int | None]  # what rates and latencies cover. None stands for the last piece of work
    findings: Sequence[Finding] = ()  # what the broker and the simulation saw, and the trace does not show
    stopped: str | None = None  # why the run ended early
    is_looping: bool = False  # it was stopped because nothing was left but messages that fail for ever
    control_messages: int = 0  # of a framework, which were folded out of the trace
    celery_workers: frozenset[str] = frozenset()
    reply_queues: frozenset[str] = frozenset()

    # What a scenario tells in advance. Other clients are known only by what they did.
    publishers: Sequence[str] = ()
    scheduled: frozenset[str] = frozenset()  # the publishers that have a rate
    ids: Mapping[str, int] = field(default_factory=dict)  # by publisher: how many entities its messages take in turn
    handlers: Mapping[str, int] = field(default_factory=dict)  # by consumer: how many messages it can work on at once
    batches: Mapping[str, BatchUse] = field(default_factory=dict)  # of the consumers that have `batch`
    blocking: frozenset[str] = frozenset()  # the consumers that work on their connection's thread, without replicas
    batching_acks: frozenset[str] = frozenset()  # the consumers that ack several messages at a time
    autoscaled: frozenset[str] = frozenset()  # the consumers, without their replicas
    replicas: Mapping[str, str] = field(default_factory=dict)  # "worker-2" is one of "worker"
    dependents: frozenset[str] = frozenset()  # the consumers whose rows need other rows
    healthy: frozenset[int] = frozenset()  # the copies whose parent rows were stored before they were due
    database_writes: int = 0
    cpu: CpuUse | None = None
    # Two numbers for each publish that made its publisher wait: the message, and the time or -1 if it never ended.
    send_times: Sequence[int] | None = None
    pools: Mapping[str, PoolUse] = field(default_factory=dict)
    uploads: Mapping[str, WireUse] = field(default_factory=dict)  # by client
    downloads: Mapping[str, WireUse] = field(default_factory=dict)
    uptimes: Mapping[str, Sequence[int]] = field(default_factory=dict)  # when each consumer came up, went down, ...
    handler_errors: Sequence[HandlerError] | None = None  # None if the user gave no handlers

    @property
    def clients(self) -> set[str]:
        """Those of the scenario. Each one's first connection is open before its start."""
        return {*self.publishers, *self.handlers}

    def shows(self, place: Place) -> bool:
        """Whether a copy can be seen to stay in this place."""
        return place in IN_QUEUES or self.trace.sees_clients

    def topology(self) -> Topology:
        """All that was ever declared, each with its latest settings, and who published where."""
        trace = self.trace
        declarations = {index for index, fact in enumerate(trace.facts) if fact.kind is Kind.DECLARED}
        details = (trace.facts[index].detail for index in filter(declarations.__contains__, trace.fact_ids))
        return replace(
            Topology.of(each for each in details if isinstance(each, Declaration)),
            publications=trace.publications(),
            reply_queues=self.reply_queues,
            replicas=self.replicas,
        )
