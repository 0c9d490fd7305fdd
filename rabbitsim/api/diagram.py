"""Front door for questions about a topology that need no run: `diagram`, `route` and `export`."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from rabbitsim.api.route import RouteResult, find_route
from rabbitsim.broker.node import Node
from rabbitsim.errors import InputError
from rabbitsim.model.topology import Table, Topology
from rabbitsim.preflight.rehearsal import rehearse
from rabbitsim.preflight.repairs import dead_ends, declare_mended
from rabbitsim.preflight.routes import dead_letter_routes
from rabbitsim.scenario import Source, load
from rabbitsim.scenario.definitions.reader import export_definitions, read_definitions
from rabbitsim.scenario.recognition import is_export_file

if TYPE_CHECKING:
    from rabbitsim.render.diagram.picture import Diagram


class _Declared(NamedTuple):
    node: Node
    topology: Topology  # what the broker took, with effective settings


def diagram(
    file: Source, *, focus: str | None = None, vhost: str | None = None, theme: str = "light", fold: bool = True
) -> "Diagram":
    """The routing graph of a definitions export or a scenario: of every vhost, unless one is named.

    `focus` keeps only what feeds that exchange, queue or client, and what it feeds.
    """
    from rabbitsim.render.diagram.build import build_graph
    from rabbitsim.render.diagram.picture import Diagram

    vhosts, warnings = _open(file, vhost, every=True)
    graphs = [build_graph(topology, dead_letter_routes=dead_letter_routes(node)) for node, topology in vhosts]
    return Diagram(graphs, focus=focus, theme=theme, fold=fold, warnings=warnings)


def route(file: Source, exchange: str, key: str, headers: Table | None = None, vhost: str | None = None) -> RouteResult:
    """The queues that such a message reaches, and why each binding did or did not match."""
    vhosts, warnings = _open(file, vhost, every=True)
    # The exchange says which vhost is meant, where only one has it.
    holders = [each for each in vhosts if exchange in each.node.vhost.exchanges] or vhosts
    chosen = [each for each in holders if each.topology.vhost == "/"] or holders
    place = None if isinstance(file, Mapping) else file
    if len(chosen) > 1:
        names = ", ".join(each.topology.vhost for each in chosen)
        raise InputError(f"has several virtual hosts. Name one as vhost: {names}.", place)
    return find_route(*chosen[0], exchange, key, dict(headers or {}), warnings, place)


def export(scenario: Source, vhost: str | None = None) -> dict[str, Any]:
    """A scenario's exchanges, queues, bindings and policies, as definitions that RabbitMQ can import."""
    vhosts, _ = _open(scenario, vhost, every=False)
    return export_definitions(vhosts[0].topology)


def inputs_of(file: str) -> list[Path]:
    """The files that are read for this scenario or export."""
    if is_export_file(Path(file)):
        return [Path(file)]
    scenario = load(file)
    imported = scenario.origin.resolve(scenario.definitions) if scenario.definitions else None
    return [path for path in (scenario.origin.file, imported) if path]


def _open(file: Source, vhost: str | None, *, every: bool) -> tuple[list[_Declared], list[str]]:
    if isinstance(file, Mapping) or not is_export_file(Path(file)):
        scenario = load(file, None if vhost is None else {"vhost": vhost})
        rehearsal = rehearse(scenario)
        topologies = [replace(rehearsal.outline, shovels=rehearsal.topology.shovels)]
        warnings = list(rehearsal.warnings)
    else:
        definitions = read_definitions(Path(file))
        names: list[Any] = (definitions.in_use if every and vhost is None else []) or [vhost]
        topologies, warnings = [definitions.select(name) for name in names], list(definitions.warnings)
    vhosts = []
    for topology in topologies:
        node = Node(topology.vhost)
        warnings += declare_mended(node, topology) + dead_ends(node)
        held = node.trace.topology()
        vhosts.append(
            _Declared(
                node,
                replace(
                    topology,
                    exchanges=held.exchanges,
                    queues=held.queues,
                    bindings=held.bindings,
                    policies=held.policies,
                ),
            )
        )
    return vhosts, list(dict.fromkeys(warnings))
