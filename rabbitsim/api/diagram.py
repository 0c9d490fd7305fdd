"""Front door for questions about a topology that need no run: `diagram`, `route` and `export`."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from rabbitsim.api.route import RouteResult, find_route
from rabbitsim.errors import InputError
from rabbitsim.model.topology import Table
from rabbitsim.preflight.rehearsal import Rehearsal, rehearse, rehearse_definitions
from rabbitsim.preflight.repairs import dead_ends
from rabbitsim.preflight.routes import dead_letter_routes
from rabbitsim.scenario import ScenarioInput, load
from rabbitsim.scenario.definitions.exporting import export_definitions
from rabbitsim.scenario.definitions.reading import read_definitions
from rabbitsim.scenario.recognition import is_export_file

if TYPE_CHECKING:
    from rabbitsim.render.diagram.picture import Diagram


class _Opened(NamedTuple):
    vhosts: list[Rehearsal]
    warnings: list[str]
    inputs: list[Path]  # the files that were read


class Exported(NamedTuple):
    definitions: dict[str, Any]
    warnings: list[str]  # among them, whatever was repaired or left out
    inputs: list[Path]  # the files that the definitions must not be written over


def diagram(
    file: ScenarioInput, *, focus: str | None = None, vhost: str | None = None, theme: str = "light", fold: bool = True
) -> "Diagram":
    """The routing graph of a definitions export or a scenario: of every vhost, unless one is named.

    `focus` keeps only what feeds that exchange, queue or client, and what it feeds.
    """
    from rabbitsim.render.diagram.build import build_graph
    from rabbitsim.render.diagram.picture import Diagram

    vhosts, warnings, _ = _open(file, vhost, every_vhost=True)
    graphs = [build_graph(each.outline, dead_letter_routes=dead_letter_routes(each.node)) for each in vhosts]
    return Diagram(graphs, focus=focus, theme=theme, fold=fold, warnings=warnings)


def route(
    file: ScenarioInput, exchange: str, key: str, headers: Table | None = None, vhost: str | None = None
) -> RouteResult:
    """The queues that such a message reaches, and why each binding did or did not match."""
    vhosts, warnings, _ = _open(file, vhost, every_vhost=True)
    # The exchange says which vhost is meant, where only one has it.
    holders = [each for each in vhosts if exchange in each.node.vhost.exchanges] or vhosts
    chosen = [each for each in holders if each.outline.vhost == "/"] or holders
    place = None if isinstance(file, Mapping) else file
    if len(chosen) > 1:
        names = ", ".join(each.outline.vhost for each in chosen)
        raise InputError(f"has several virtual hosts. Name one as vhost: {names}.", place)
    return find_route(chosen[0].node, chosen[0].outline, exchange, key, dict(headers or {}), warnings, place)


def export(scenario: ScenarioInput, vhost: str | None = None) -> dict[str, Any]:
    """A scenario's exchanges, queues, bindings and policies, as definitions that RabbitMQ can import."""
    return exported(scenario, vhost).definitions


def exported(scenario: ScenarioInput, vhost: str | None = None) -> Exported:
    vhosts, warnings, inputs = _open(scenario, vhost, every_vhost=False)
    return Exported(export_definitions(vhosts[0].outline), warnings, inputs)


def _open(file: ScenarioInput, vhost: str | None, *, every_vhost: bool) -> _Opened:
    """`every_vhost` says whether an export with no vhost named gives all that are in use, or its main one."""
    warnings: list[str] = []
    if isinstance(file, Mapping) or not is_export_file(Path(file)):
        scenario = load(file, None if vhost is None else {"vhost": vhost})
        vhosts = [rehearse(scenario)]
        inputs = [scenario.origin.file] if scenario.origin.file else []
        if scenario.definitions:
            inputs.append(scenario.origin.resolve(scenario.definitions))
    else:
        definitions = read_definitions(Path(file))
        names = definitions.in_use if every_vhost and vhost is None else []
        topologies = [definitions.select(name) for name in names] or [definitions.select(vhost)]
        vhosts, inputs = [rehearse_definitions(topology) for topology in topologies], [Path(file)]
        warnings += definitions.warnings
    for each in vhosts:  # a run would show what these do to its messages, but here only a warning can
        warnings += each.warnings + each.node.warnings + dead_ends(each.node)
    return _Opened(vhosts, list(dict.fromkeys(warnings)), inputs)
