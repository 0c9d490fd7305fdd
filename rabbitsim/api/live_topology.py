"""Opens a running broker for a diagram: its topology, its clients, and the messages in its queues."""

import os
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from rabbitsim.api.topology_input import Opened
from rabbitsim.grouping import grouped
from rabbitsim.model.finding import Finding, ranked
from rabbitsim.model.topology import Publication, Subscription, Topology
from rabbitsim.model.versions import version_named
from rabbitsim.preflight.rehearsal import remarks
from rabbitsim.remote.address import MANAGEMENT, parse_address
from rabbitsim.remote.management.client import Client
from rabbitsim.remote.management.draft import draft_of
from rabbitsim.remote.management.problems import problems_of
from rabbitsim.remote.management.services import Names, Service, is_reply_queue, services_of
from rabbitsim.remote.management.snapshot import Reader, Snapshot
from rabbitsim.remote.management.topology import Layout, layout_of

if TYPE_CHECKING:
    from rabbitsim.render.diagram.graph import Graph

ESTIMATED = "The arrows from clients are estimated from message rates"


class Live(NamedTuple):
    opened: Opened
    counts: dict[tuple[str, str], tuple[int, int]]  # ready and unacked messages, by virtual host and queue

    @property
    def title(self) -> str:
        """The management API does not show who publishes where, so the picture says that it is an estimate."""
        return ESTIMATED if any(each.outline.publications for each in self.opened.vhosts) else ""

    def with_counts(self, graphs: "list[Graph]") -> "list[Graph]":
        from rabbitsim.render.diagram.graph import Counts, NodeKind

        for graph in graphs:
            for node in graph.node_records():
                if node.kind is NodeKind.QUEUE and (graph.vhost, node.name) in self.counts:
                    node.counts = Counts(*self.counts[graph.vhost, node.name])
                    if node.queue and node.queue.exclusive and node.name.startswith("amq-gen-"):
                        node.title = "amq.gen-…"
        return graphs


def open_live(
    url: str, vhost: str | None, version: str | None, ca_file: str | os.PathLike[str] | None, *, with_clients: bool
) -> Live:
    """Without `with_clients`, give only what a definitions export holds, so that the two can be compared."""
    asked = None if version is None else version_named(version)
    reader = Reader(Client(parse_address(url, MANAGEMENT, ca_file)))
    vhosts, counts = [], {}
    findings: list[Finding] = []
    for name in reader.vhosts(vhost):
        snapshot = reader.read(name, with_rates=with_clients)
        if not with_clients:
            snapshot.consumers = []
            snapshot.queues = {name: each for name, each in snapshot.queues.items() if not each.is_private}
        layout = layout_of(snapshot, asked)
        services = services_of(snapshot, layout, names := Names())
        outline = _with_consumers(snapshot, layout, services)
        if with_clients:
            outline = _with_publishers(outline, draft_of(snapshot, layout, services, names).data())
        vhosts.append(replace(layout.rehearsal, outline=outline))
        findings += remarks([*snapshot.notes, *layout.notes])
        if with_clients:
            findings += problems_of(snapshot, layout, services)
            for queue in snapshot.queues.values():
                counts[name, layout.names[queue.name]] = queue.messages_ready, queue.messages_unacknowledged
    return Live(Opened(vhosts, ranked(findings), [], None), counts)


def _with_publishers(outline: Topology, imported: dict[str, Any]) -> Topology:
    """Add what the imported scenario's publishers publish, and what its consumers forward."""
    sending = [(each.get("service", name), each) for name, each in imported.get("publishers", {}).items()]
    services = frozenset(name for name, _ in sending)
    sending += [(name, each["forward"]) for name, each in imported.get("consumers", {}).items() if "forward" in each]
    replicas = grouped((name, replica) for replica, name in outline.replicas.items())
    publications = (
        Publication(client, to.get("exchange", ""), key)
        for name, to in sending
        for client in replicas.get(name, [name])
        for keys in [to.get("routing_key", "")]
        for key in ([keys] if isinstance(keys, str) else keys)
    )
    return replace(outline, publications=tuple(dict.fromkeys(publications)), services=services)


def _with_consumers(snapshot: Snapshot, layout: Layout, services: list[Service]) -> Topology:
    outline, subscriptions, replicas = layout.rehearsal.outline, [], {}
    for service in services:
        for number, consumers in enumerate(service.replicas, 1):
            client = service.name
            if len(service.replicas) > 1:
                replicas[client := f"{service.name}-{number}"] = service.name
            for each in consumers:
                queue, auto_ack = layout.names[each.queue], not each.ack_required
                limit = 0 if auto_ack else service.prefetch
                subscriptions.append(
                    Subscription(client, queue, service.prefetch, auto_ack, exclusive=each.exclusive, limit=limit)
                )
    on_broker = {layout.names[name]: each for name, each in snapshot.queues.items()}
    queues = (
        replace(each, durable=real.durable, exclusive=real.exclusive, auto_delete=real.auto_delete)
        for each in outline.queues
        for real in [on_broker[each.name]]
    )
    replies = frozenset(name for name, each in on_broker.items() if is_reply_queue(each, layout))
    return replace(
        outline, queues=tuple(queues), subscriptions=tuple(subscriptions), replicas=replicas, reply_queues=replies
    )
