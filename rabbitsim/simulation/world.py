"""What the actors of one run share."""

import math
from array import array
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

from rabbitsim.broker.node import Node
from rabbitsim.model.topology import Topology
from rabbitsim.model.trace import Trace
from rabbitsim.model.versions import Version
from rabbitsim.preflight.declaring import declare
from rabbitsim.scenario import Scenario
from rabbitsim.simulation import draws
from rabbitsim.simulation.cpu import DELIVERING, Cpu
from rabbitsim.simulation.database import Database
from rabbitsim.simulation.pool import Pool
from rabbitsim.simulation.slowdowns import Slowdown
from rabbitsim.simulation.watchdog import Watchdog

if TYPE_CHECKING:
    from rabbitsim.simulation.autoscaler import Autoscaler
    from rabbitsim.simulation.clients.client import Client
    from rabbitsim.simulation.clients.inbox import Inbox

LAST_INSTANT = 2**62  # the trace's times are 64-bit


class Hop(NamedTuple):
    """A consumer of this queue published a message onward, with this routing key."""

    stage: str
    key: str


@dataclass(frozen=True, slots=True)
class Origin:
    """Where a simulated message comes from: a publisher, or a queue's backlog. It travels with the message."""

    key: int  # for its random draws
    poison: float = 0
    ids: int | None = None
    publisher: str = ""  # without its replica's number
    via: tuple[Hop, ...] = ()

    def is_poison(self, sequence: int) -> bool:
        return bool(draws.uniform(self.key ^ POISON, sequence) < self.poison)

    def entity(self, sequence: int) -> int:
        return sequence % self.ids if self.ids else sequence


POISON = draws.key("poison")


class World:
    def __init__(self, scenario: Scenario, topology: Topology, version: Version) -> None:
        self.scenario, self.topology, self.costs = scenario, topology, scenario.broker.costs
        self.node = Node(topology.vhost, lambda clock: Trace(clock, sees_clients=True), version)
        self.node.consumer_timeout = scenario.broker.consumer_timeout
        self.clock, self.trace = self.node.clock, self.node.trace
        self.cpu = Cpu(self.clock, scenario.broker.cores)
        self.database = Database(scenario, self.clock) if Database.is_needed(scenario) else None
        self.pools = {name: Pool(self.clock, spec.size) for name, spec in scenario.resources.items()}
        self.slowdowns = [
            Slowdown(each.slow, each.at, each.at + (each.duration or math.inf), each.factor)
            for each in scenario.events
            if each.slow and each.factor
        ]
        self.autoscalers: list[Autoscaler] = []
        self.inboxes: dict[object, Inbox] = {}
        self.watchdog = Watchdog(self)
        self.delivery_cost = round(self.costs.message * DELIVERING)
        self.clients: list[Client] = []
        self.sequences = array("I", [0])  # by message number: its place among its origin's messages, from 0
        self.failures: dict[str, dict[int, int]] = defaultdict(dict)  # by queue and message number
        # By queue and consumer, then by origin.
        self.work_times: dict[tuple[str, str], dict[int, draws.WorkTimes]] = defaultdict(dict)
        self.send_numbers, self.send_times = array("I"), array("q")  # see Sends
        self.healthy: set[int] = set()  # the completed copies whose parent rows were stored before they were due
        self.back_at = 0  # when the broker's downtime ends
        self.last_plan = 0  # the latest time at which a fault or a start is due
        self.stopped: str | None = None  # why the run must end early

    def plan(self, time: int, action: Callable[[], object]) -> None:
        self.clock.at(time, action)
        self.last_plan = max(self.last_plan, time)

    def new_message(self, due: int, sequence: int) -> int:
        """Returns its first copy."""
        self.sequences.append(sequence)
        return self.trace.new_message(due)

    def redeclare(self) -> None:
        """A client that comes back declares again what is gone, as client libraries' recovery does."""
        vhost, all_of = self.node.vhost, self.topology
        exchanges = tuple(each for each in all_of.exchanges if each.name not in vhost.exchanges)
        queues = tuple(each for each in all_of.queues if each.name not in vhost.queues)
        if exchanges or queues:
            declare(self.node, replace(all_of, exchanges=exchanges, queues=queues, policies=()))
