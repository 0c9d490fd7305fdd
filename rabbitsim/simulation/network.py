"""The broker as the clients of a run reach it: over simulated links, and with a CPU that takes time."""

from typing import Any

from rabbitsim.broker.node import Node
from rabbitsim.clients.client import Client
from rabbitsim.clients.publisher import Publisher
from rabbitsim.model.topology import Topology
from rabbitsim.model.trace import MICROSECOND, Trace
from rabbitsim.model.versions import Version
from rabbitsim.preflight.declarations import declare
from rabbitsim.preflight.direct_channel import DirectEndpoint
from rabbitsim.scenario import Scenario
from rabbitsim.simulation.cpu import DELIVERING, QUEUEING, RECEIVING, Cpu, method_costs
from rabbitsim.simulation.link import Link
from rabbitsim.simulation.proxy import ProxyLink
from rabbitsim.simulation.wire import Wire


class Clock:
    """A copy of `env.now`, which the run sets before each event.

    `env.now` is a property. The trace and the links would read it 11 times for each message, in 6% of the run's time.
    """

    def __init__(self) -> None:
        self.now = 0


class Network(DirectEndpoint):
    def __init__(self, scenario: Scenario, topology: Topology, version: Version) -> None:
        self.clock = Clock()
        super().__init__(Node(topology.vhost, lambda _: Trace(self.clock, sees_clients=True), version), topology)
        self.node.consumer_timeout = scenario.broker.consumer_timeout
        declare(self.node, topology)
        self.quorum_queues = {queue.name for queue in topology.queues if queue.type == "quorum"}
        self.wires = {  # by client: to the broker, and from the broker
            name: (Wire(spec.bandwidth or scenario.bandwidth), Wire(spec.bandwidth or scenario.bandwidth))
            for group, spec in (*scenario.consumers.items(), *scenario.publishers.items())
            for name in spec.names(group)
        }
        self.cpu, self.costs = Cpu(self.env, scenario.broker.cores), scenario.broker.costs
        self.method_costs, self.delivery_cost = method_costs(self.costs), round(self.costs.message * DELIVERING)
        self.shortest_publish = max(MICROSECOND, round(self.costs.message * (RECEIVING + QUEUEING)))
        self.turnaround = self.costs.turnaround + self.costs.message  # before a delivery sets out
        self._confirm_delays: dict[str, int] = {}

    def new_channel(self, client: Client[Any]) -> Link:
        proxy = client.spec.proxy if isinstance(client, Publisher) else None
        link = self.channels[client.name] = ProxyLink(self, client, proxy.rtt) if proxy else Link(self, client)
        return link

    def confirm_delay(self, publisher: Client[Any]) -> int:
        """Return how long the broker takes to confirm. A message that goes to disk takes longer."""
        if publisher.group not in self._confirm_delays:
            assert isinstance(publisher, Publisher)
            vhost = self.node.vhost
            queues = (vhost.queues[name] for each in publisher.messages for name in vhost.router.route(each).queues)
            uses_disk = publisher.spec.persistent or any(queue.definition.type != "classic" for queue in queues)
            self._confirm_delays[publisher.group] = self.costs.message + self.costs.disk * uses_disk
        return self._confirm_delays[publisher.group]
