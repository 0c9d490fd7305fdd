"""A scenario's clients as the author wrote them, so that a diagram shows nothing that the author did not state."""

from dataclasses import replace

from rabbitsim.model.topology import Publication, Topology
from rabbitsim.scenario import Scenario
from rabbitsim.scenario.schema import ClientSpec


def services_of(scenario: Scenario) -> dict[str, str]:
    """Return the service of each client that has one. Clients join a service by `service`, or by the same name."""
    groups: list[tuple[str, ClientSpec]] = [*scenario.publishers.items(), *scenario.consumers.items()]
    named = {spec.service for _, spec in groups} | (scenario.publishers.keys() & scenario.consumers.keys())
    return {
        client: spec.service or group
        for group, spec in groups
        if (spec.service or group) in named
        for client in spec.names(group)
    }


def as_written(outline: Topology, scenario: Scenario) -> Topology:
    """Name clients after their service, show templates instead of their keys, and hide default prefetch values."""
    services = services_of(scenario)
    consumers = {client: spec for group, spec in scenario.consumers.items() for client in spec.names(group)}
    templates = {
        Publication(client, spec.exchange, key): spec.routing_key_template
        for group, spec in scenario.publishers.items()
        if spec.routing_key_template
        for client in spec.names(group)
        for key in spec.routing_keys
    }
    publications = (
        Publication(services.get(each.client, each.client), each.exchange, templates.get(each, each.key))
        for each in outline.publications
    )
    subscriptions = (
        replace(
            each,
            client=services.get(each.client, each.client),
            is_prefetch_known=each.client in consumers and "prefetch" in consumers[each.client].model_fields_set,
        )
        for each in outline.subscriptions
    )
    return replace(
        outline,
        publications=tuple(dict.fromkeys(publications)),
        subscriptions=tuple(subscriptions),
        replicas={client: group for client, group in outline.replicas.items() if client not in services},
        services=frozenset(services.values()),
    )
