"""Opens one source or several, and tries their topology on a scratch broker."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from rabbitsim.broker.node import Node
from rabbitsim.clients.world import Origin
from rabbitsim.model.finding import Finding, ranked
from rabbitsim.model.message import PERSISTENT, BasicProperties, Message
from rabbitsim.model.messaging import Messaging, ServiceNotes
from rabbitsim.model.routing_findings import about
from rabbitsim.model.topology import Publication, Topology
from rabbitsim.model.versions import DEFAULT_VERSION, version_named
from rabbitsim.preflight.dead_ends import dead_ends
from rabbitsim.preflight.declarations import declare
from rabbitsim.preflight.federation import with_federation
from rabbitsim.preflight.messaging import NO_NOTES, messaging_of
from rabbitsim.preflight.rehearsal import Rehearsal, rehearse_definitions, rehearse_on, remarks
from rabbitsim.preflight.risks import broker_findings, lost_dead_letters, refused_by_newest, risks, unroutable_keys
from rabbitsim.preflight.services import services_of
from rabbitsim.scenario import Scenario
from rabbitsim.scenario.definitions.builder import Definitions
from rabbitsim.scenario.definitions.reader import Sources, read_definitions
from rabbitsim.scenario.schema import BACKLOG_SIZE


class Opened(NamedTuple):
    vhosts: list[Rehearsal]
    findings: list[Finding]
    inputs: list[Path]  # the files that were read
    scenario: Scenario | None  # the clients of all sources as one scenario, or None if no source can have clients
    linked: Sequence[Topology] = ()  # the other vhosts, if a shovel or a federation link leads from one to another
    notes: ServiceNotes = NO_NOTES


def messaging_in(opened: Opened) -> Messaging:
    """Return who sends what to whom."""
    version = next((each.version for each in opened.vhosts), DEFAULT_VERSION)
    return messaging_of((each.outline for each in opened.vhosts), opened.scenario, version, opened.notes, opened.linked)


def open_topology(
    sources: Sources, vhost: str | None, version: str | None, *, every_vhost: bool, with_risks: bool = True
) -> Opened:
    """Read and rehearse a topology from one source, or from a sequence of files, folders and dicts.

    Without `vhost`, this gives the main vhost, or with `every_vhost` all vhosts that are in use.
    """
    asked = None if version is None else version_named(version)
    definitions = read_definitions(sources, asked, vhost=vhost)
    linked, found = with_federation(definitions.vhosts, definitions.version or DEFAULT_VERSION)
    definitions = replace(definitions, vhosts=linked)
    names = definitions.in_use if every_vhost and vhost is None else []
    found += (about(definitions.names_in.get(each.text, ()), each) for each in remarks(definitions.warnings))
    chosen = [definitions.select(name) for name in names] or [definitions.select(vhost)]
    vhosts = [_rehearsed(each, definitions) for each in chosen]
    others = [_rehearsed(each, definitions).outline for each in _linked_to(chosen, definitions) if every_vhost]
    opened = Opened(vhosts, [], definitions.inputs, definitions.scenario, others, definitions.notes)
    if asked is None and definitions.version not in (None, DEFAULT_VERSION):
        for each in (each for each in vhosts if each.topology.vhost not in definitions.services):
            found += refused_by_newest(each.topology)
    messaging = messaging_in(opened) if with_risks else None
    for each in vhosts:
        found += (finding.untried() for finding in each.findings if finding not in each.node.findings)
        if messaging:
            found += broker_findings(each.node)
            found += lost_dead_letters(each.node, messaging)
            found += risks(each.node, each.topology.shovels)
            found += unroutable_keys(each.node, _publications(each, definitions.scenario), each.topology.shovels)
        else:
            found += each.node.findings
    # Nothing is simulated here, so the warnings about what is not modelled do not apply.
    findings = ranked(each for each in found if each.code != "not-modelled")
    return opened._replace(findings=findings)


def _linked_to(chosen: Sequence[Topology], definitions: Definitions) -> list[Topology]:
    """Return the other vhosts that shovels and federation links join to these. Their bindings can change a route."""
    places = {f"in vhost {name}": name for name in definitions.vhosts}
    links = [
        {name, *(places.get(end.elsewhere, name) for end in (shovel.source, shovel.destination))}
        for name, each in definitions.vhosts.items()
        for shovel in each.shovels
    ]
    own = {each.vhost for each in chosen}
    reached = set(own)
    while more := {name for link in links if link & reached for name in link} - reached:
        reached |= more
    return [definitions.vhosts[name] for name in sorted(reached - own)]


def _rehearsed(topology: Topology, definitions: Definitions) -> Rehearsal:
    if not (scenario := definitions.services.get(topology.vhost)):
        return rehearse_definitions(topology, definitions.version)
    rehearsal = rehearse_on(scenario, topology, [], definitions.version)
    # In a rehearsal, every reader of a request replies. If AsyncAPI says which of them replies, the others only listen.
    outline, services = rehearsal.outline, services_of(scenario)
    replies = {each for each in outline.publications if not each.exchange and each.key in outline.reply_queues}
    stated = {each for each in replies if (services.get(each.client), outline.vhost) in definitions.notes.repliers}
    unstated = {each for each in replies - stated if any(each.key == other.key for other in stated)}
    publications = tuple(each for each in outline.publications if each not in unstated)
    return replace(rehearsal, outline=replace(outline, publications=publications))


def _publications(rehearsal: Rehearsal, scenario: Scenario | None) -> Iterator[Publication]:
    """Yield what the services publish, where the key alone decides the route. An empty key may mean "not given"."""
    services = services_of(scenario) if scenario else {}
    for each in rehearsal.outline.publications:
        if each.key and "{" not in each.key and each.key not in rehearsal.outline.reply_queues:
            client = services.get(each.client) or rehearsal.outline.replicas.get(each.client, each.client)
            yield replace(each, client=client)


def start_from(source: Sources, vhost: str | None, version: str | None) -> Node:
    """Return a new broker that has this topology, and a scenario's settings and backlogs, but no clients."""
    [rehearsal], findings, _, scenario, *_ = open_topology(source, vhost, version, every_vhost=False, with_risks=False)
    node = Node(rehearsal.topology.vhost, version=rehearsal.version)
    # The user may fix a risk, so `Broker` looks for risks each time. A rehearsal reports one kind of risk: dead ends.
    fixable = set(dead_ends(rehearsal.node))
    node.findings.update(dict.fromkeys(each for each in findings if each not in fixable))
    declare(node, rehearsal.topology)
    for shovel in rehearsal.topology.shovels:
        node.warn_not_modelled(f"{shovel.noun} '{shovel.name}'")
    if scenario:
        node.consumer_timeout = scenario.broker.consumer_timeout
        for name, queue in scenario.queues.items():
            if name in node.vhost.queues:  # the others are in another vhost
                add_backlog(node, name, queue.backlog)
    return node


def add_backlog(node: Node, queue: str, count: int) -> None:
    """Enqueue messages whose body is their number. They have the same size as in a run, for limits in bytes."""
    properties = BasicProperties(delivery_mode=PERSISTENT)
    for _ in range(count):
        message = Message("", queue, str(len(node.trace.due)).encode(), properties, attachment=Origin())
        message.size = BACKLOG_SIZE
        node.vhost.queues[queue].enqueue(message, node.trace.new_message(0, message.label))
