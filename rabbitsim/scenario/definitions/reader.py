"""Reads one source or several into topologies. The result does not depend on the order of the sources."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from rabbitsim.errors import InputError, suggest
from rabbitsim.model.messaging import ServiceNotes
from rabbitsim.model.topology import Topology
from rabbitsim.model.versions import Version
from rabbitsim.scenario.definitions import kubernetes, services, slips
from rabbitsim.scenario.definitions.builder import Definitions, build_vhosts, listed
from rabbitsim.scenario.definitions.finder import Finder
from rabbitsim.scenario.definitions.joining import join
from rabbitsim.scenario.definitions.merge import merge, vhost_of
from rabbitsim.scenario.definitions.source import Source, Warnings
from rabbitsim.scenario.definitions.unnamed_queues import name_queues
from rabbitsim.scenario.input_file import InputFile
from rabbitsim.scenario.loader import ScenarioInput
from rabbitsim.scenario.schema import Scenario

Sources = ScenarioInput | InputFile | Sequence[ScenarioInput]  # files, folders, bundled scenarios or dicts


def read_definitions(
    sources: Sources, version: Version | None = None, *, vhost: str | None = None, named_by: Scenario | None = None
) -> Definitions:
    """Read the sources together. A scenario that names no vhost may go into `vhost`.

    `named_by` is the scenario whose `definitions:` these are. It is not read again, even if it is in a named folder.
    """
    given = [sources] if isinstance(sources, str | os.PathLike | Mapping | InputFile) else list(sources)
    if not given:
        raise InputError("Name at least one source: a file or a folder.")
    finder = Finder(version, named_by.origin.file if named_by else None)
    named, found = finder.find(given, vhost)
    if len(named) == 1 and named[0].is_scenario and not finder.has_folder:
        return _of_one_scenario(named[0], found, version, vhost, finder.warnings)
    for each in found:
        services.declare_topology(each)
    return _of_sources(found, found[0].file if len(found) == 1 else None, version, vhost, finder.warnings)


def _of_sources(
    sources: list[Source], place: Path | None, version: Version | None, vhost: str | None, warnings: Warnings
) -> Definitions:
    for text, names in (item for each in sources for item in each.warnings.items()):
        warnings[text] += names
    version = version or _version(sources)
    kubernetes.warn_of_shared_names(sources, warnings)
    kubernetes.keep_clusters_apart(sources)
    services.choose_vhosts(sources, vhost)
    declarations = merge(sources, warnings)
    kubernetes.add_destination_types(declarations, warnings)
    slips.warn_of_shared_titles(sources, warnings)
    slips.warn_of_near_names(sources, warnings)
    guesses = name_queues(sources, declarations, warnings)
    # `choose_vhosts` has settled the vhost of a document that names none.
    repliers = {
        (source.asyncapi_title, each.vhost or "/")
        for source in sources
        for each in source.services
        if not source.replies_in.isdisjoint([None, each.vhost])
    }
    notes = ServiceNotes(frozenset(guesses), frozenset(repliers))
    scenario, by_vhost = join([each for source in sources for each in source.services])
    vhosts = build_vhosts(declarations, by_vhost, version, warnings)
    texts = {f"{text}: {listed(names)}.": names for text, names in warnings.items()}
    return Definitions(place, vhosts, list(texts), version, _inputs(sources), scenario, by_vhost, None, texts, notes)


def _of_one_scenario(
    own: Source, sources: list[Source], version: Version | None, vhost: str | None, warnings: Warnings
) -> Definitions:
    """As in a run, a scenario by itself is about one virtual host, and the rehearsal declares its own topology."""
    [scenario] = own.services
    if scenario.definitions is None:
        name = scenario.vhost or "/"
        return Definitions(
            own.file, {name: Topology(name)}, [], own.version, _inputs(sources), scenario, {name: scenario}
        )
    for each in sources:
        if each is not own:
            services.declare_topology(each)
    definitions = _of_sources(sources, own.file, version or own.version, vhost, warnings)
    name = own.services[0].vhost or "/"
    held = sorted({vhost_of(each) for source in sources for each in source.declarations}) or ["/"]
    if name not in held:
        raise scenario.origin.error(["vhost"], f"has no virtual host '{name}'. {suggest(name, held)}")
    return replace(definitions, main_vhost=name)


def _version(sources: list[Source]) -> Version | None:
    """Return the version that a scenario names, or else the newest version that wrote one of the exports."""
    named = [each.version for each in sources if each.version and each.is_scenario]
    written = [each.version for each in sources if each.version]
    return max(named or written, key=lambda each: tuple(map(int, each.name.split("."))), default=None)


def _inputs(sources: list[Source]) -> list[Path]:
    by_real_path: dict[Path, Path] = {}
    for path in (path for each in sources for path in (each.file, *each.referenced) if path and not path.is_dir()):
        by_real_path.setdefault(path.resolve(), path)
    return list(by_real_path.values())
