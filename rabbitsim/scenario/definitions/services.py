"""Reads scenarios as sources, and finds the virtual host of each service."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rabbitsim.errors import InputError
from rabbitsim.model.versions import VERSIONS
from rabbitsim.scenario.definitions.merge import vhost_of
from rabbitsim.scenario.definitions.source import (
    BINDING,
    EXCHANGE,
    OPERATOR_POLICY,
    POLICY,
    QUEUE,
    Declaration,
    Kind,
    Source,
    nested,
)
from rabbitsim.scenario.schema import Scenario


def read_scenario(scenario: Scenario, source: Source) -> None:
    source.services, source.is_scenario = [scenario], True
    source.version = VERSIONS[scenario.broker.version] if scenario.broker.version else None
    source.referenced += scenario.inputs


def declare_topology(source: Source) -> None:
    """Add a scenario's exchanges, queues, bindings and policies to its declarations, to merge them with others."""
    if not source.is_scenario:
        return
    [scenario] = source.services
    source.services[0] = scenario.model_copy(update={"policies": {}})  # otherwise they would replace the merged ones

    def declare(kind: Kind, fields: dict[str, Any], *path: str | int) -> None:
        line = scenario.origin.error(path, "").line
        source.declare(kind, fields | {"vhost": scenario.vhost}, ".".join(map(str, path)), line)

    for name, x in scenario.exchanges.items():
        declare(EXCHANGE, {"name": name, **x.model_dump(exclude_unset=True)}, "exchanges", name)
    for name, q in scenario.queues.items():
        flags = q.model_dump(exclude_unset=True, include={"durable", "auto_delete"})
        arguments = q.arguments | ({"x-queue-type": q.type} if q.type else {})
        declare(QUEUE, {"name": name, "arguments": arguments, **flags}, "queues", name)
    for index, b in enumerate(scenario.bindings):
        ends = {"source": b.exchange, "destination": b.queue or b.to_exchange or ""}
        ends["destination_type"] = "exchange" if b.queue is None else "queue"
        declare(BINDING, {**ends, "routing_key": b.key, "arguments": b.arguments}, "bindings", index)
    for name, p in scenario.policies.items():
        rule = p.model_dump(exclude_unset=True, include={"pattern", "definition", "priority"})
        rule |= {"apply-to": p.apply_to.replace("-", "_")} if "apply_to" in p.model_fields_set else {}
        declare(OPERATOR_POLICY if p.operator else POLICY, nested({"name": name, **rule}), "policies", name)


def choose_vhosts(sources: Sequence[Source], asked: str | None) -> None:
    """Put each service that names no virtual host into the virtual host that holds its queues and exchanges."""
    names_by_source = {source: _names_by_vhost(source.declarations) for source in sources}
    for source in sources:
        for index, scenario in enumerate(source.services):
            if scenario.vhost is not None:
                continue
            held: dict[str, set[str]] = {}
            for other in source.overrides or sources:
                for vhost, names in names_by_source[other].items():
                    held.setdefault(vhost, set()).update(names)
            vhost = _best_vhost(scenario, held, asked)
            source.services[index] = scenario.model_copy(update={"vhost": vhost})
            for each in source.declarations:
                if each.entry.vhost is None:
                    each.entry.vhost = vhost


def _names_by_vhost(declarations: Sequence[Declaration]) -> dict[str, set[str]]:
    names: dict[str, set[str]] = {}
    for each in declarations:
        if each.kind in (EXCHANGE, QUEUE) and each.entry.vhost is not None:
            names.setdefault(vhost_of(each), set()).add(each.entry.name)
    return names


def _best_vhost(scenario: Scenario, held: Mapping[str, set[str]], asked: str | None) -> str:
    used = set(_names_used(scenario))
    most = max((len(used & names) for names in held.values()), default=0)
    choices = sorted(vhost for vhost, names in held.items() if len(used & names) == most)
    if asked is not None and (asked in choices or not most):
        return asked
    if len(choices) > 1 and "/" not in choices:
        problem = f"has several virtual hosts. Name one as vhost: {', '.join(choices)}."
        if scenario.definitions:
            raise scenario.origin.error(["definitions"], problem)
        raise InputError(f"the topology {problem}", scenario.origin.file)
    return "/" if "/" in choices or not choices else choices[0]


def _names_used(scenario: Scenario) -> Iterator[str]:
    yield from (*scenario.exchanges, *scenario.queues, *(each.exchange for each in scenario.bindings))
    for publisher in scenario.publishers.values():
        yield from [publisher.exchange] if publisher.exchange else publisher.routing_key
    for consumer in scenario.consumers.values():
        yield from [consumer.subscribe.exchange] if consumer.subscribe else consumer.queue
