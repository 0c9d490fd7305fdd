"""Declares a scenario into a broker. Whatever the broker refuses is reported at its line, before any time passes."""

import difflib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from rabbitsim.broker.connection import Connection
from rabbitsim.broker.errors import AmqpError, Code, NotModelled
from rabbitsim.broker.message import Message
from rabbitsim.broker.methods import AmqpChannel
from rabbitsim.broker.node import Node
from rabbitsim.broker.vhost import BUILT_IN_EXCHANGES
from rabbitsim.errors import suggest
from rabbitsim.model.settings import CONSUMER_ARGUMENTS, EXCHANGE_ARGUMENTS, QUEUE_ARGUMENTS
from rabbitsim.model.topology import DIRECT_REPLY_TO, Publication, Topology
from rabbitsim.preflight.clients import messages_of, own_queue
from rabbitsim.preflight.declaring import declare
from rabbitsim.preflight.repairs import dead_ends, declare_mended
from rabbitsim.scenario import Scenario
from rabbitsim.scenario.declared import declared, imported
from rabbitsim.scenario.location import KeyPath


class Rehearsal(NamedTuple):
    topology: Topology  # as declared
    outline: Topology  # with effective settings, and the clients
    messages: dict[str, list[Message]]  # each publisher's, as the broker accepted them
    warnings: list[str]


def outline(scenario: Scenario) -> Topology:
    """What a diagram needs, without a run."""
    return rehearse(scenario).outline


def rehearse(scenario: Scenario) -> Rehearsal:
    """On a scratch broker, declare everything, subscribe every consumer and route one message for each key."""
    _check_spelling(scenario)
    base, warnings = imported(scenario)
    if scenario.definitions:  # a real export may hold what RabbitMQ 4.0 refuses, and the rest is still of use
        warnings += declare_mended(scratch := Node(base.vhost), base)
        base = replace(scratch.trace.topology(), vhost=base.vhost, shovels=base.shovels)
        base = replace(base, exchanges=tuple(each for each in base.exchanges if each not in BUILT_IN_EXCHANGES))
    topology, paths = declared(scenario, base)
    node = Node(topology.vhost)

    @contextmanager
    def blame(path: KeyPath) -> Iterator[None]:
        try:
            yield
        except AmqpError as error:
            raise scenario.origin.error(path, _explain(error, node)) from None
        except NotModelled as error:
            raise scenario.origin.error(path, f"{error}.") from None

    def channel_of(name: str) -> AmqpChannel:
        return AmqpChannel(Connection(node, name, lambda event: None))

    for value, error in declare(node, topology):  # what is left to refuse is the scenario's own
        named = [key for key in getattr(value, "arguments", ()) if f"'{key}'" in error.reason]
        with blame([*paths.get(value, ["definitions"]), *(["arguments", named[0]] if named else [])]):
            raise error

    if scenario.definitions:  # only now, because the scenario may declare what the export lacks
        warnings += dead_ends(node)

    publications: list[Publication] = []
    for group, consumer in scenario.consumers.items():
        path = ["consumers", group]
        for name in consumer.names(group):
            channel = channel_of(name)
            with blame([*path, "subscribe" if consumer.subscribe else "queue"]):
                queue = own_queue(channel, consumer) if consumer.subscribe else consumer.queue or ""
                channel.basic_qos(prefetch_count=consumer.prefetch)
                channel.subscribe(queue, consumer.auto_ack, consumer.exclusive, arguments=consumer.arguments)
            definition = node.vhost.queues[queue].definition
            backlog = scenario.queues[queue].backlog if queue in scenario.queues else 0
            if definition.type == "stream" and backlog and "x-stream-offset" not in consumer.arguments:
                warnings.append(f"{name} reads only new messages. For the backlog, give it `x-stream-offset: first`.")
            parking = consumer.give_up if consumer.give_up and consumer.give_up.parks else None
            for key, to in (("forward", consumer.forward), ("give_up", parking)):
                if to:
                    with blame([*path, key]):
                        node.vhost.router.route(channel.accept(Message(to.exchange, to.routing_key or "")))
                    publications.append(Publication(name, to.exchange, to.routing_key or ""))

    provided = {each.provides for each in scenario.consumers.values()}
    missing = dict.fromkeys(need for each in scenario.consumers.values() for need in each.needs if need not in provided)
    warnings += [f"No consumer provides '{need}', so whatever needs it always fails." for need in missing]

    messages = {}
    reply_queues: set[str] = set()
    for group, publisher in scenario.publishers.items():
        channel = channel_of(group)
        with blame(["publishers", group, "size" if publisher.size > 2**24 else "exchange"]):
            messages[group] = [channel.accept(message) for message in messages_of(publisher)]
            reached = {queue for each in messages[group] for queue in node.vhost.router.route(each).queues}
        for name in publisher.names(group):
            publications += [Publication(name, publisher.exchange, key) for key in publisher.routing_key]
            if publisher.rpc:
                reply_queues.add(reply_to := _reply_queue(channel_of(name), publisher.rpc))
                servers = (each.name for queue in sorted(reached) for each in node.vhost.queues[queue].consumers)
                publications += [Publication(server, "", reply_to) for server in servers]

    clients = {**scenario.publishers, **scenario.consumers}
    drawn = replace(
        node.trace.topology(),
        vhost=topology.vhost,
        publications=tuple(publications),
        reply_queues=frozenset(reply_queues),
        replicas={name: group for group, each in clients.items() if each.replicas > 1 for name in each.names(group)},
    )
    return Rehearsal(topology, drawn, messages, warnings)


def _check_spelling(scenario: Scenario) -> None:
    """RabbitMQ ignores an argument that it does not know, so a misspelt one would quietly change the result."""
    sections = (
        ("queues", scenario.queues, list(QUEUE_ARGUMENTS)),
        ("exchanges", scenario.exchanges, list(EXCHANGE_ARGUMENTS)),
        ("consumers", scenario.consumers, list(CONSUMER_ARGUMENTS)),
    )
    for section, specs, known in sections:
        for name, spec in specs.items():
            for key in spec.arguments:
                if key not in known and (
                    close := difflib.get_close_matches(key.lower().replace("_", "-"), known, 1, 0.87)
                ):
                    problem = f"RabbitMQ would ignore this argument. Did you mean '{close[0]}'?"
                    raise scenario.origin.error([section, name, "arguments", key], problem)


def _reply_queue(channel: AmqpChannel, style: str) -> str:
    queue = DIRECT_REPLY_TO if style == "direct-reply-to" else channel.queue_declare(exclusive=True).queue
    return channel.consumers[channel.subscribe(queue, auto_ack=True)].queue.name


def _explain(error: AmqpError, node: Node) -> str:
    refusal = f"RabbitMQ refuses this with {error.reply_code} {error.reply_text}."
    if error.reply_code != Code.NOT_FOUND:
        return f"{refusal} Change or remove it."
    kind, _, rest = error.reason.removeprefix("no ").partition(" '")
    known = [name for name in (node.vhost.queues if kind == "queue" else node.vhost.exchanges) if name]
    mend = suggest(rest.rpartition("' in vhost")[0], known) if known else ""
    return f"{refusal} Declare it under `{kind}s:`. {mend}".strip()
