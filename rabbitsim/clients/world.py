"""What the clients of one scenario share: the time, the trace, and the application's resources and database."""

import math
from array import array
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from rabbitsim.clients import draws
from rabbitsim.clients.channel import Delivery, Endpoint
from rabbitsim.clients.database import Database
from rabbitsim.clients.resources import Pool, RateLimit
from rabbitsim.clients.slowdowns import Slowdown
from rabbitsim.clients.user_processes import UserProcesses
from rabbitsim.model.life import Cause
from rabbitsim.model.run import HandlerError
from rabbitsim.model.trace import Failure
from rabbitsim.scenario import Scenario

if TYPE_CHECKING:
    from rabbitsim.clients.handler import Handler
    from rabbitsim.clients.inbox import Inbox

UserHandlers = Mapping[str, Callable[[Any, Any], object]]  # by consumer

POISON_KEY = draws.key("poison")


class Hop(NamedTuple):
    """A consumer of the queue `stage` published a message onward, with this routing key."""

    stage: str
    key: str


@dataclass(frozen=True, slots=True)
class Origin:
    """Where a simulated message comes from: a publisher, or a queue's backlog. The origin travels with the message."""

    key: int = 0  # for the message's random draws
    poison: float = 0
    ids: int | None = None
    publisher: str = ""  # without the replica's number
    via: tuple[Hop, ...] = ()

    def is_poison(self, sequence: int) -> bool:
        return bool(draws.uniform(self.key ^ POISON_KEY, sequence) < self.poison)

    def entity(self, sequence: int) -> int:
        return sequence % self.ids if self.ids else sequence


class Observer:
    """Hears how each attempt ends. In a run, the watchdog listens for messages that come back forever."""

    def on_success(self, handler: "Handler", delivery: Delivery) -> None: ...
    def on_failure(self, handler: "Handler", delivery: Delivery, failure: Failure) -> None: ...

    def on_circle(self, handler: "Handler", delivery: Delivery) -> None:
        """The handler publishes the message onward, exactly as it has done before."""

    def on_overrun(self, handler: "Handler", delivery: Delivery, timeout: Cause | None) -> None:
        """The work took longer than a timeout of the broker or, with None, than an autoscaler's grace."""


class World:
    def __init__(self, scenario: Scenario, endpoint: Endpoint, user_handlers: UserHandlers | None = None) -> None:
        self.scenario, self.endpoint, self.user_handlers = scenario, endpoint, user_handlers or {}
        self.env, self.trace, self.observer = endpoint.env, endpoint.trace, Observer()
        self.resources = {
            name: RateLimit(self.env, name, spec.rate) if spec.rate else Pool(self.env, name, spec.size or 1)
            for name, spec in scenario.resources.items()
        }
        self.slowdowns = [
            Slowdown(each.slow, each.at, each.at + (each.duration or math.inf), each.factor)
            for each in scenario.events
            if each.slow and each.factor
        ]
        self.inboxes: dict[object, Inbox] = {}
        self.sequences = array("I", [0])  # by message number: the message's place among its origin's messages
        self.send_times = array("q")  # see `Run.send_times`
        self.failures: dict[str, dict[int, int]] = defaultdict(dict)  # by queue and message number
        # By queue, consumer and scenario key, then by origin.
        self.work_times: dict[tuple[str, str, str], dict[int, draws.Durations]] = defaultdict(dict)
        self.healthy: set[int] = set()  # the completed copies whose parent rows were stored before they were due
        self.handler_errors: dict[tuple[str, str], HandlerError] = {}  # by consumer and type of exception

    @cached_property
    def user_processes(self) -> UserProcesses:
        processes = UserProcesses(self.env)
        for pool in self.resources.values():
            pool.on_request = processes.note_request
        return processes

    @cached_property
    def database(self) -> Database:
        return Database(self.scenario, self.env)

    def new_message(self, due: int, sequence: int) -> int:
        """Return the new message's first copy."""
        self.sequences.append(sequence)
        return self.trace.new_message(due)
