"""Works out the federation links: a policy names upstreams for the exchanges and queues that it applies to."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from rabbitsim.broker.policies import Policies
from rabbitsim.broker.vhost import BUILT_IN_EXCHANGES
from rabbitsim.model import patterns
from rabbitsim.model.finding import Finding
from rabbitsim.model.topology import Shovel, ShovelEnd, Table, Topology, Upstream
from rabbitsim.model.versions import Version

UPSTREAM, UPSTREAM_SET, UPSTREAM_PATTERN = KEYS = tuple(f"federation-upstream{end}" for end in ("", "-set", "-pattern"))
ALL = "all"  # the set that holds every upstream
BUILT_IN = tuple(each for each in BUILT_IN_EXCHANGES if each.name and not each.internal)


def with_federation(vhosts: Mapping[str, Topology], version: Version) -> tuple[dict[str, Topology], list[Finding]]:
    """Return the topologies with their links. A link between two of these virtual hosts is added to both."""
    links: dict[str, list[Shovel]] = defaultdict(list)
    findings = []
    for vhost, topology in vhosts.items():
        for downstream, definition in _federated(topology, version):
            if not (upstreams := _upstreams(definition, topology)):
                findings.append(_no_upstream(definition, vhost))
            for each in upstreams:
                name = (each.exchange if downstream.is_exchange else each.queue) or downstream.name
                elsewhere = each.elsewhere or ("" if each.vhost == vhost else f"in vhost {each.vhost}")
                upstream = ShovelEnd(name, downstream.is_exchange)
                if upstream == downstream and not elsewhere:  # nothing is its own upstream, so the port must differ
                    elsewhere = "on another broker"
                links[vhost].append(Shovel(each.name, replace(upstream, elsewhere=elsewhere), downstream, True))
                if each.vhost != vhost and each.vhost in vhosts and _has(vhosts[each.vhost], upstream):
                    far_end = replace(downstream, elsewhere=f"in vhost {vhost}")
                    links[each.vhost].append(Shovel(each.name, upstream, far_end, True))
    return {
        name: replace(each, shovels=(*each.shovels, *dict.fromkeys(links[name]))) for name, each in vhosts.items()
    }, findings


def _federated(topology: Topology, version: Version) -> Iterator[tuple[ShovelEnd, Table]]:
    """Yield each federated exchange and queue, with the definition of the policy that applies to it."""
    if not any(key in each.definition for each in topology.policies for key in KEYS):
        return
    policies = Policies(version)
    for policy in topology.policies:
        policies.set(policy)
    bound = {each.source for each in topology.bindings}
    exchanges = (*topology.exchanges, *(each for each in BUILT_IN if each.name in bound))
    # An export of an upstream broker holds the exchanges and queues that links have made there. They are not federated.
    targets = [("exchange", each.name) for each in exchanges if each.type != "x-federation-upstream"]
    targets += [(each.type, each.name) for each in topology.queues if not _is_a_links_own(each.arguments)]
    for kind, name in targets:
        definition = policies.definition(kind, name, operator=False)
        if any(key in definition for key in KEYS):
            yield ShovelEnd(name, kind == "exchange"), definition


def _is_a_links_own(arguments: Table) -> bool:
    return bool(arguments.get("x-internal-purpose") == "federation")


def _upstreams(definition: Table, topology: Topology) -> list[Upstream]:
    single = [each for each in topology.upstreams if each.in_set is None]
    if UPSTREAM in definition:
        return [each for each in single if each.name == definition[UPSTREAM]]
    if UPSTREAM_PATTERN in definition:
        pattern = str(definition[UPSTREAM_PATTERN])
        is_valid = not patterns.problem_with_pattern(pattern)
        return [each for each in single if is_valid and patterns.search(pattern, each.name)[0]]
    name = definition[UPSTREAM_SET]
    return single if name == ALL else [each for each in topology.upstreams if each.in_set == name]


def _no_upstream(definition: Table, vhost: str) -> Finding:
    key = next(key for key in KEYS if key in definition)
    where = "" if vhost == "/" else f" in vhost '{vhost}'"
    text = f"A policy has {key} '{definition[key]}', but no such upstream is defined{where}. So nothing is federated."
    return Finding("definitions", text)


def _has(topology: Topology, end: ShovelEnd) -> bool:
    held = (*topology.exchanges, *BUILT_IN) if end.is_exchange else topology.queues
    return any(each.name == end.name for each in held)
