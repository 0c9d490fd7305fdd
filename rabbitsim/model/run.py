"""A finished run: its trace, and the information that is not in the trace."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from rabbitsim.model.finding import Finding
from rabbitsim.model.life import IN_QUEUES, Kind, Place
from rabbitsim.model.topology import Declaration, Topology
from rabbitsim.model.trace import Trace


@dataclass(frozen=True)
class CpuUse:
    cores: int
    times: Sequence[int]
    spent: Sequence[int]  # the CPU time of all cores together, up to each of the times


@dataclass(frozen=True)
class NodeUse:
    cpu: CpuUse
    leads: Sequence[str]  # the queues of which it is the leader or the home at the end
    holds: Sequence[str]  # the queues of which it has a copy at the end


@dataclass(frozen=True)
class PoolUse:
    size: int
    rate: float | None  # only for a rate limit, which is a pool with one slot
    users: Sequence[str]  # the consumers, by their names in the scenario
    times: Sequence[int]
    wanted: Sequence[int]  # from each of the times on: how many handlers hold a slot or wait for a slot
    grants: Sequence[int]  # each time at which a handler got a slot


@dataclass(frozen=True)
class BatchUse:
    size: int
    timeout: int | None
    times: Sequence[int]
    running: Sequence[int]  # from each of the times on: how many batches the consumer works on


@dataclass(frozen=True)
class WireUse:
    """One direction of a client's link."""

    bandwidth: float  # in bytes per second
    times: Sequence[int]  # when the link became busy, free, busy, ... Frames that share a packet do not show


@dataclass(frozen=True)
class StuckHandler:
    """A user's handler that still waited at the end of the run, for something other than time."""

    consumer: str
    message: int
    since: int
    line: str


@dataclass(frozen=True)
class HandlerError:
    """One type of exception that a user's handler raised. All fields but `count` describe its first occurrence."""

    consumer: str
    exception: str
    text: str
    line: str  # the line of the user's source that raised it
    traceback: str
    message: int
    is_mistake: bool  # the exception looks like a typo, not like a failure that the user intended
    count: int = 0


@dataclass(frozen=True)
class Run:
    trace: Trace
    version: str  # the version of RabbitMQ
    end: int
    window: tuple[int, int | None]  # the time that rates and latencies cover. An end of None means the last work
    findings: Sequence[Finding] = ()  # what the broker and the simulation noticed but the trace does not show
    stopped: str | None = None  # why the run ended early
    is_looping: bool = False  # the run was stopped because only messages that always fail were left
    control_messages: int = 0  # how many control messages of a framework were removed from the trace
    celery_workers: frozenset[str] = frozenset()
    reply_queues: frozenset[str] = frozenset()

    # Only a scenario gives the following fields. Real clients are known only by what they did.
    publishers: Sequence[str] = ()
    scheduled: frozenset[str] = frozenset()  # the publishers that have a rate
    ids: Mapping[str, int] = field(default_factory=dict)  # by publisher: the number of entities that it cycles through
    handlers: Mapping[str, int] = field(default_factory=dict)  # by consumer: how many messages it can work on at once
    batches: Mapping[str, BatchUse] = field(default_factory=dict)  # for the consumers that have `batch`
    blocking: frozenset[str] = frozenset()  # the consumers that work on their connection's thread, by scenario name
    resuming: frozenset[str] = frozenset()  # the readers of a stream that store their offset, by scenario name
    batching_acks: frozenset[str] = frozenset()  # the consumers that ack several messages at a time
    autoscaled: frozenset[str] = frozenset()  # the autoscaled consumers, by scenario name
    replicas: Mapping[str, str] = field(default_factory=dict)  # maps "worker-2" to "worker"
    dependents: frozenset[str] = frozenset()  # the consumers whose rows need other rows
    healthy: frozenset[int] = frozenset()  # the copies whose parent rows were stored before they were due
    database_writes: int = 0
    cpu: CpuUse | None = None  # of all nodes together
    nodes: Mapping[str, NodeUse] = field(default_factory=dict)
    # Two numbers for each publish that made its publisher wait: the message, and the wait (-1 if it never ended).
    send_times: Sequence[int] | None = None
    pools: Mapping[str, PoolUse] = field(default_factory=dict)
    uploads: Mapping[str, WireUse] = field(default_factory=dict)  # by client
    downloads: Mapping[str, WireUse] = field(default_factory=dict)
    uptimes: Mapping[str, Sequence[int]] = field(default_factory=dict)  # when each consumer came up, went down, ...
    stuck_handlers: Sequence[StuckHandler] = ()
    handler_errors: Sequence[HandlerError] | None = None  # None if the user gave no handlers

    @property
    def clients(self) -> set[str]:
        """The clients of the scenario. The first connection of each client is open before the client starts."""
        return {*self.publishers, *self.handlers}

    def shows(self, place: Place) -> bool:
        """Return whether the trace shows copies in this place. Only a simulation sees inside its clients."""
        return place in IN_QUEUES or self.trace.sees_clients

    @cached_property
    def topology(self) -> Topology:
        """Everything that was ever declared, with its latest settings, and which client published where."""
        trace = self.trace
        declarations = {index for index, fact in enumerate(trace.facts) if fact.kind is Kind.DECLARED}
        details = (trace.facts[index].detail for index in filter(declarations.__contains__, trace.fact_ids))
        return replace(
            Topology.of(each for each in details if isinstance(each, Declaration)),
            publications=trace.publications(),
            reply_queues=self.reply_queues,
            replicas=self.replicas,
        )
