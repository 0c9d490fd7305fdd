"""Decides what is played: refuses what cannot be played, and fits the scenario to the broker that was found."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from rabbitsim.analysis.formatting import listing, number, span
from rabbitsim.analysis.rows import Rows
from rabbitsim.errors import InputError
from rabbitsim.model.trace import MICROSECOND
from rabbitsim.model.versions import nearest_version
from rabbitsim.preflight.rehearsal import Rehearsal
from rabbitsim.remote.address import Address
from rabbitsim.remote.verify.load import Caps, Load, predicted_load, size_in_words
from rabbitsim.remote.verify.stand_ins import StandIns, is_moving
from rabbitsim.scenario import Scenario
from rabbitsim.scenario.loader import changed
from rabbitsim.simulation.network import Network
from rabbitsim.text import plural


class Found(NamedTuple):
    """What a first connection to each node has shown."""

    release: str  # as the broker announces it
    round_trips: Sequence[int]


def refuse_unplayable(scenario: Scenario, addresses: Sequence[Address], caps: Caps) -> None:
    node_events = scenario.node_events
    for index, event in enumerate(scenario.events):
        if event.restart or event.alarm or any(event is each for each in node_events):
            raise scenario.origin.error(
                ["events", index],
                f"verify does not play `{event.kind}: {event.target}`. That is a fault of the broker itself, which "
                "would harm everything else that uses the broker. Only faults of clients are played. Remove the event, "
                "or all events with --set events=null.",
            )
    if len(addresses) > 1 and scenario.broker.nodes not in (1, len(addresses)):
        nodes = plural(scenario.broker.nodes, "node")
        raise InputError(f"the scenario has {nodes}. Give one --url for each node, or only one --url.")
    if len({(each.vhost, each.scheme) for each in addresses}) > 1:
        raise InputError("the URLs are nodes of one cluster, so they need the same scheme and the same virtual host.")
    caps.check_time(scenario.duration or 0)


def fitted_to(scenario: Scenario, addresses: Sequence[Address], found: Found) -> tuple[Scenario, list[str]]:
    """Return the scenario as it will really be played, so that the prediction is for that. Say what has changed."""
    changes: dict[str, Any] = {}
    notes = []
    clients = {f"publishers.{name}": each for name, each in scenario.publishers.items()}
    paths = {**clients, **{f"consumers.{name}": each for name, each in scenario.consumers.items()}}

    real = -(-max(found.round_trips) // MICROSECOND) * MICROSECOND
    wanted = {path: scenario.rtt if each.rtt is None else each.rtt for path, each in paths.items()}
    longer = [each for each in wanted.values() if each > real]
    if shorter := {path: rtt for path, rtt in wanted.items() if rtt < real}:
        changes |= {f"{path}.rtt": f"{real // MICROSECOND}us" for path in shorter}
        notes.append(
            f"The real round-trip time is {span(real)}, and the scenario's is only {span(min(shorter.values()))}. "
            "So the prediction uses the real round-trip time."
        )
    if longer:
        targets = listing([span(each) for each in sorted(set(longer))])
        notes.append(f"The real round-trip time is {span(real)}. verify adds delay to reach the scenario's {targets}.")

    if version := nearest_version(found.release):
        changes["broker.version"] = version.name
        if scenario.broker.version not in (None, version.name):
            notes.append(f"The broker is RabbitMQ {found.release}, so the prediction is for version {version.name}.")

    uses_tls = addresses[0].uses_tls
    if other := [path for path, each in paths.items() if each.tls != uses_tls]:
        changes |= {f"{path}.tls": uses_tls for path in other}
        notes.append(f"All clients connect {'with' if uses_tls else 'without'} TLS, as the URL says.")

    if len(addresses) > scenario.broker.nodes:
        changes["broker.nodes"] = len(addresses)
        notes.append(f"The prediction is for {len(addresses)} nodes, one for each URL.")
    elif len(addresses) < scenario.broker.nodes:
        changes |= {f"{path}.node": 1 for path in (*paths, *(f"queues.{name}" for name in scenario.queues))}
        notes.append(
            "All clients and all queue leaders are on one node. To use more nodes, give a --url for each node."
        )
    return changed(scenario, changes), notes


@dataclass
class Plan:
    scenario: Scenario
    rehearsal: Rehearsal
    addresses: Sequence[Address]
    found: Found
    caps: Caps
    predicted: Rows
    needs_all_names: bool  # a user's handler can publish anywhere

    def __post_init__(self) -> None:
        scenario = self.scenario
        if self.predicted.run.stopped:
            raise InputError(f"the simulation stopped early, so nothing was played. {self.predicted.run.stopped}")
        # This model is never run. It knows the routes, the settings, and the node of each client and each queue.
        self.model = Network(scenario, self.rehearsal.topology, self.rehearsal.version)
        vhost = self.model.node.vhost
        self.stand_ins = StandIns(scenario, vhost, self.needs_all_names)
        read = {queue for each in scenario.consumers.values() for queue in each.queue}
        backlogs = {name: each.backlog for name, each in scenario.queues.items() if each.backlog}
        self.backlogs = {name: count for name, count in backlogs.items() if name in read or is_moving(vhost, name)}
        self.idle_backlogs = {name: count for name, count in backlogs.items() if name not in self.backlogs}
        self.load: Load = predicted_load(scenario, self.predicted, sum(self.backlogs.values()), self.caps)
        self.load.check(self.caps)

    def statement(self) -> Iterator[str]:
        """Say what verify will do to the broker."""
        load, stand_ins = self.load, self.stand_ins
        where = listing([str(each) for each in self.addresses])
        yield f"Playing {self.scenario.title} on {where} (RabbitMQ {self.found.release}) for about {span(load.time)}."
        backlog = ""
        if load.backlog:
            backlog = f" Of these, a backlog of {load.backlog:,} is loaded first, at the rate of --max-rate."
        yield (
            f"Load: {plural(load.messages, 'message')} including retries and copies, {size_in_words(load.size)} "
            f"in total, and {number(load.peak_rate)} in the busiest second.{backlog} "
            f"The clients open {plural(load.connections, 'connection')} and {plural(load.channels, 'channel')}."
        )
        yield f"Limits: {listing(self.caps.words.values())}."
        made = f"{plural(len(stand_ins.queues) + 1, 'queue')} and {plural(len(stand_ins.exchanges) + 1, 'exchange')}"
        yield f"verify declares {made}, named {stand_ins.prefix}*, and deletes them afterwards."

    def cautions(self) -> Iterator[str]:
        stand_ins = self.stand_ins
        if streams := [each for name, each in stand_ins.queues.items() if stand_ins.definition(name).type == "stream"]:
            yield f"A stream cannot expire. If verify is killed, delete {listing(streams)} by hand."
        if self.idle_backlogs:
            queues = listing(f"'{name}'" for name in self.idle_backlogs)
            yield f"The backlog of {queues} is not loaded, because no consumer reads it."
