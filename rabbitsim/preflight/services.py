"""A scenario's clients as the author wrote them, so that a diagram shows nothing that the author did not state."""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

from rabbitsim.model.messaging import FailurePolicy
from rabbitsim.model.topology import DeadLetterTarget, Publication, Table, Topology
from rabbitsim.scenario import Scenario
from rabbitsim.scenario.schema import ClientSpec
from rabbitsim.scenario.values import Republish


class MessageFacts(NamedTuple):
    """What a source says about a publication's messages, besides their exchange and routing key."""

    headers: Table | None = None  # None if they are not known
    expires: bool = False  # each message has a TTL of its own
    is_key_stated: bool = False  # otherwise an empty key may mean that the source gives none
    keeps_key_from: tuple[str, ...] = ()  # it forwards the messages of these queues, each with its own key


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


def message_facts(scenario: Scenario) -> dict[Publication, list[MessageFacts]]:
    """Return what a scenario says about the messages of each publication, with the names of `as_written`."""
    facts = defaultdict(list)
    for group, publisher in scenario.publishers.items():
        is_key_stated = bool({"routing_key", "routing_key_template"} & publisher.model_fields_set)
        known = MessageFacts(publisher.headers or None, publisher.expiration is not None, is_key_stated)
        for key in [publisher.routing_key_template] if publisher.routing_key_template else publisher.routing_keys:
            facts[Publication(publisher.service or group, publisher.exchange, key)].append(known)
    for group, consumer in scenario.consumers.items():
        service = consumer.service or group
        for to in (consumer.forward, consumer.parking):
            if to and to.routing_key is None:
                known = MessageFacts(keeps_key_from=tuple(consumer.queue) or (f"amq.gen-{service}",))
                facts[Publication(service, to.exchange, "")].append(known)
    return facts


def failure_policies(scenario: Scenario) -> dict[tuple[str, str], FailurePolicy]:
    """Return, by service and queue, how a service answers a failure. Only what the author wrote is included."""
    policies: dict[tuple[str, str], FailurePolicy] = {}
    for group, spec in scenario.consumers.items():
        service, answer, give_up = spec.service or group, spec.on_failure, spec.give_up
        policy = FailurePolicy(
            answer if isinstance(answer, str) and "on_failure" in spec.model_fields_set else "",
            answer.queues if isinstance(answer, Republish) else (),
            give_up.attempts if give_up else None,
            give_up.max_age if give_up else None,
            DeadLetterTarget(spec.parking.exchange, spec.parking.routing_key) if spec.parking else None,
        )
        policies |= {(service, queue): policy for queue in spec.queue or [f"amq.gen-{service}"]}
    return policies
