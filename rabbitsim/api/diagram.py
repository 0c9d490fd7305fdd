"""Front door for questions about a topology that need no run: `diagram`, `route` and `export`."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from rabbitsim.api.broker import Broker
from rabbitsim.api.opening import Opened, open_topology
from rabbitsim.api.route import RouteResult, find_route
from rabbitsim.api.theme import ThemeInput, read_theme
from rabbitsim.errors import InputError
from rabbitsim.model.topology import Table
from rabbitsim.preflight.routes import dead_letter_routes, publication_routes
from rabbitsim.preflight.services import as_written
from rabbitsim.scenario import ScenarioInput
from rabbitsim.scenario.definitions.exporting import export_definitions

if TYPE_CHECKING:
    from rabbitsim.render.diagram.graph import Graph
    from rabbitsim.render.diagram.picture import Diagram


class Exported(NamedTuple):
    definitions: dict[str, Any]
    warnings: list[str]  # among them, whatever was repaired or left out
    inputs: list[Path]  # the files that the definitions must not be written over


def diagram(
    file: ScenarioInput | Broker,
    *,
    focus: str | None = None,
    vhost: str | None = None,
    theme: ThemeInput = "light",
    fold: bool = True,
    direction: str = "right",
    title: str = "",
    diff: ScenarioInput | None = None,
    version: str | None = None,
) -> "Diagram":
    """The routing graph of a definitions export or a scenario: of every vhost, unless one is named.

    `focus` keeps only what feeds that exchange, queue or client, and what it feeds. `diff` is an older version of the
    file: the picture then shows what has changed, and its `changes` say the same in words.
    """
    from rabbitsim.render.diagram.picture import Diagram

    if isinstance(file, Broker):
        if diff is None:
            return _holding(file, vhost).diagram(focus, theme, fold, direction=direction, title=title)
        file = _holding(file, vhost).export()
    options: dict[str, Any] = {"theme": read_theme(theme), "fold": fold, "direction": direction, "title": title}
    opened = open_topology(file, vhost, version, every_vhost=True)
    old = None
    if diff is not None:
        # An old export is opened whole, since the vhost may be new. For a scenario, `vhost` says where it applies.
        in_old = _graphs(open_topology(diff, vhost if opened.scenario else None, version, every_vhost=True))
        old = [graph for graph in in_old if vhost in (None, graph.vhost)]
    return Diagram(_graphs(opened), old=old, focus=focus, findings=opened.findings, **options)


def _graphs(opened: Opened) -> "list[Graph]":
    from rabbitsim.render.diagram.build import build_graph
    from rabbitsim.render.diagram.ordering import named_after_owners

    graphs = []
    for each in opened.vhosts:
        topology = as_written(each.outline, opened.scenario) if opened.scenario else each.outline
        published = publication_routes(each.node, topology.publications)
        graph = build_graph(topology, dead_letter_routes=dead_letter_routes(each.node), publication_routes=published)
        graphs.append(named_after_owners(graph, each.outline))
    return graphs


def route(
    file: ScenarioInput | Broker,
    exchange: str,
    key: str,
    headers: Table | None = None,
    vhost: str | None = None,
    *,
    version: str | None = None,
) -> RouteResult:
    """The queues that such a message reaches, and why each binding did or did not match."""
    if isinstance(file, Broker):
        return _holding(file, vhost).route(exchange, key, headers)
    vhosts, findings, *_ = open_topology(file, vhost, version, every_vhost=True)
    # The exchange says which vhost is meant, where only one has it.
    holders = [each for each in vhosts if exchange in each.node.vhost.exchanges] or vhosts
    chosen = [each for each in holders if each.outline.vhost == "/"] or holders
    place = None if isinstance(file, Mapping) else file
    if len(chosen) > 1:
        names = ", ".join(each.outline.vhost for each in chosen)
        raise InputError(f"has several virtual hosts. Name one as vhost: {names}.", place)
    return find_route(chosen[0].node, chosen[0].outline, exchange, key, dict(headers or {}), findings, place)


def export(scenario: ScenarioInput | Broker, vhost: str | None = None, *, version: str | None = None) -> dict[str, Any]:
    """A scenario's exchanges, queues, bindings and policies, as definitions that RabbitMQ can import."""
    if isinstance(scenario, Broker):
        return _holding(scenario, vhost).export()
    return exported(scenario, vhost, version).definitions


def exported(scenario: ScenarioInput, vhost: str | None = None, version: str | None = None) -> Exported:
    vhosts, findings, inputs, _ = open_topology(scenario, vhost, version, every_vhost=False)
    return Exported(export_definitions(vhosts[0].outline), [each.text for each in findings], inputs)


def _holding(broker: Broker, vhost: str | None) -> Broker:
    if vhost not in (None, own := broker.node.vhost.name):
        raise InputError(f"this broker has no virtual host '{vhost}', only '{own}'.")
    return broker
