"""The broker as the clients of a run reach it: over simulated links, and with a CPU that takes time."""

from collections.abc import Sequence
from typing import Any

from rabbitsim.broker.host import Host
from rabbitsim.broker.node import Node
from rabbitsim.clients.client import Client
from rabbitsim.clients.publisher import Publisher
from rabbitsim.model.run import NodeUse
from rabbitsim.model.topology import DIRECT_REPLY_TO, Topology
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
        node = Node(topology.vhost, lambda _: Trace(self.clock, sees_clients=True), version, scenario.broker.nodes)
        super().__init__(node, topology)
        self.cluster, self.node_rtt = node.cluster, scenario.broker.node_rtt
        self.cluster.seed = scenario.seed
        self.cluster.first_leaders = {name: each.node - 1 for name, each in scenario.queues.items() if each.node}
        self.node.consumer_timeout = scenario.broker.consumer_timeout
        declare(self.node, topology)
        self.quorum_queues = {queue.name for queue in topology.queues if queue.type == "quorum"}
        self.wires: dict[str, tuple[Wire, Wire]] = {}  # by client: to the broker, and from the broker
        self.first_hosts: dict[str, Host] = {}
        for group, spec in (*scenario.consumers.items(), *scenario.publishers.items()):
            bandwidth, hosts = spec.bandwidth or scenario.bandwidth, self.cluster.hosts
            for replica, name in enumerate(spec.names(group)):
                self.wires[name] = Wire(bandwidth), Wire(bandwidth)
                self.first_hosts[name] = hosts[(spec.node - 1 if spec.node else replica) % len(hosts)]
        self.cpus = {host: Cpu(self.env, scenario.broker.cores) for host in self.cluster.hosts}
        self.costs = scenario.broker.costs
        self.method_costs, self.delivery_cost = method_costs(self.costs), round(self.costs.message * DELIVERING)
        self.shortest_publish = max(MICROSECOND, round(self.costs.message * (RECEIVING + QUEUEING)))
        self.turnaround = self.costs.turnaround + self.costs.message  # before a delivery sets out
        self._confirm_delays: dict[str, int] = {}
        self._links: dict[str, Link] = {}  # each client's latest link
        self._has_duration = scenario.duration is not None
        self.last_fault_due = 0  # the latest time at which a fault will begin or end, as far as is known

    def new_channel(self, client: Client[Any]) -> Link:
        proxy = client.spec.proxy if isinstance(client, Publisher) else None
        host = self._host_for(client)
        link = ProxyLink(self, client, host, proxy.rtt) if proxy else Link(self, client, host)
        self.channels[client.name] = self._links[client.name] = link
        return link

    def _host_for(self, client: Client[Any]) -> Host:
        """A client has the addresses of all nodes. After it has lost a node, it tries the next."""
        if not (last := self._links.get(client.name)):
            return self.first_hosts[client.name]
        hosts = self.cluster.hosts
        return hosts[(last.host.index + last.has_lost_node) % len(hosts)]

    def messages_in(self, queues: Sequence[str], with_unacked: bool) -> int | None:
        if not self.node.running:
            return None
        existing = self.node.vhost.queues
        messages = sum(existing[name].counts()[0] for name in queues if name in existing)
        if with_unacked:
            subscriptions = (each for channel in self.channels.values() for each in channel.subscriptions)
            messages += sum(each.unacked for each in subscriptions if each.queue.name in queues)
        return messages

    def on_change_of(self, host: Host) -> None:
        if self.cpus[host].is_frozen != host.is_frozen:
            self.cpus[host].set_frozen(host.is_frozen)
            for link in self._links.values():
                if link.host is host:
                    link.silence.watch()

    @property
    def is_retrying_endless(self) -> bool:
        """Whether a client that retries until a node is back would keep the run from ever ending."""
        return not self._has_duration and self.last_fault_due < self.env.now

    def node_uses(self, end: int) -> dict[str, NodeUse]:
        queues = self.node.vhost.queues
        placements = {name: queues[name].placement for name in queues if not name.startswith(DIRECT_REPLY_TO)}
        return {
            host.name: NodeUse(
                cpu.use(end),
                leads=[name for name, each in placements.items() if each.leader is host],
                holds=[name for name, each in placements.items() if host in each.members],
            )
            for host, cpu in self.cpus.items()
        }

    def confirm_delay(self, publisher: Client[Any]) -> int:
        """Return how long the broker takes to confirm. A message that goes to disk takes longer."""
        if publisher.group not in self._confirm_delays:
            assert isinstance(publisher, Publisher)
            vhost = self.node.vhost
            queues = (vhost.queues[name] for each in publisher.messages for name in vhost.router.route(each).queues)
            uses_disk = publisher.spec.persistent or any(queue.definition.type != "classic" for queue in queues)
            self._confirm_delays[publisher.group] = self.costs.message + self.costs.disk * uses_disk
        return self._confirm_delays[publisher.group]
