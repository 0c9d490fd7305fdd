"""Findings that need no traffic: the ways in which a topology can harm future messages."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from rabbitsim.analysis.findings.losses import dead_end, how_to_keep
from rabbitsim.analysis.formatting import listing
from rabbitsim.analysis.frameworks import is_control_name
from rabbitsim.broker.errors import AmqpError, NotModelled
from rabbitsim.broker.node import Node
from rabbitsim.model import routing_findings
from rabbitsim.model.finding import Finding
from rabbitsim.model.message import BasicProperties, Message
from rabbitsim.model.messaging import Messaging
from rabbitsim.model.routing_findings import about
from rabbitsim.model.topology import Binding, Exchange, Publication, Queue, Route, Shovel, Topology
from rabbitsim.model.versions import DEFAULT_VERSION
from rabbitsim.preflight.dead_ends import dead_ends, in_vhost, queues_of
from rabbitsim.preflight.declarations import declarations, declare_one
from rabbitsim.preflight.routes import dead_letter_routes, decided_route
from rabbitsim.text import plural

MAX_CIRCLE = 4  # a retry is followed through at most this many queues
RETRY_NAME = re.compile(r"retry|retries|backoff|redeliver|requeue", re.IGNORECASE)


def risks(node: Node, shovels: Collection[Shovel] = (), found: Collection[Finding] = ()) -> list[Finding]:
    """Return the risks of a topology, except those that were already `found` in real traffic."""
    codes = {each.code for each in found}
    every = [
        *dead_ends(node),
        *_no_route(node),
        *_no_bindings(node, shovels, found),
        *_poison_dropped(node),
        *_retry_fans_out(node),
    ]
    return [each for each in every if each.code not in codes]


def _names(names: Collection[str]) -> str:
    return listing([f"'{name}'" for name in sorted(names)], 3)


def _without_route(node: Node) -> dict[str, list[str]]:
    """Return the dead-letter exchanges that exist but route to no queue, each with the queues that use it."""
    vhost, routes, senders = node.vhost, dead_letter_routes(node), defaultdict[str, list[str]](list)
    for queue in queues_of(node):
        target = queue.settings.get("dead-letter-exchange")
        if target and target in vhost.exchanges:
            is_unmatched = queue.name in routes and not any(route.queues for route in routes[queue.name])
            if is_unmatched or _is_unbound(node, vhost.exchanges[target]):
                senders[target].append(queue.name)
    return senders


def _no_route(node: Node) -> Iterator[Finding]:
    for target, names in _without_route(node).items():
        finding = routing_findings.dead_letters_lost(
            f"The dead letters of {_names(names)} will be lost",
            f"no binding of exchange '{target}'{in_vhost(node)} matches them",
            "Bind a queue with their routing key.",
        )
        yield about(names, finding)


def lost_dead_letters(node: Node, messaging: Messaging) -> Iterator[Finding]:
    """Report the losses that `risks` cannot see: those that a wildcard or a service's own keys decide."""
    reported = {name for names in _without_route(node).values() for name in names}
    lost: dict[str, dict[str, Iterable[str]]] = defaultdict(dict)
    for id, keys in messaging.lost_dead_letters.items():
        target = messaging.queues[id].dead_letter_target
        is_new = id.vhost == node.vhost.name and id.name not in reported
        if is_new and target and target.exchange and target.exchange in node.vhost.exchanges:
            lost[target.exchange][id.name] = keys
    for exchange, by_queue in sorted(lost.items()):
        unmatched = {key for each in by_queue.values() for key in each}
        finding = routing_findings.dead_letters_lost(
            f"Dead letters of {_names(by_queue)} will be lost",
            f"no binding of exchange '{exchange}'{in_vhost(node)} leads to a queue for {_names(unmatched)}",
            "Bind a queue with their routing key.",
        )
        yield about(by_queue, finding)


def broker_findings(node: Node) -> Iterator[Finding]:
    """Yield the broker's own findings. Where a policy does not apply, name the queues, which are all known by now."""
    ruled_out = defaultdict(list)
    for queue in queues_of(node):
        for policy, key in node.vhost.policies.ruled_out(queue):
            ruled_out[policy.name, queue.type, key].append(queue.name)
    replaced = {routing_findings.policy_ruled_out(*each) for each in ruled_out}
    yield from (each for each in node.findings if each not in replaced)
    for (name, queue_type, key), names in ruled_out.items():
        queues = f"the {queue_type} queue{'s' * (len(names) > 1)} {_names(names)}{in_vhost(node)}"
        yield about(names, routing_findings.policy_ruled_out(name, queue_type, key, queues))


def unroutable_keys(node: Node, publications: Iterable[Publication], shovels: Collection[Shovel]) -> Iterator[Finding]:
    """Report the keys that a service publishes and no queue gets. An exchange without bindings has its own finding."""
    tapped = _tapped(shovels)
    lost: dict[str, dict[Publication, Route]] = defaultdict(dict)
    for each in dict.fromkeys(publications):
        if (route := decided_route(node, each.exchange, each.key)) and route.is_dead_end:
            passed = [visit.exchange for visit in route.visits]
            if tapped.isdisjoint(x.name for x in passed) and not (each.exchange and _is_unbound(node, passed[0])):
                # The finding lists the bindings, and must not depend on their order in the sources.
                visits = (replace(x, bindings=sorted(x.bindings, key=lambda b: b.key)) for x in route.visits)
                lost[each.exchange][each] = replace(route, visits=tuple(visits))
    for _, routes in sorted(lost.items()):
        why, fix = dead_end(sorted(routes.values(), key=lambda route: route.key))
        what = f"messages of {_names({each.client for each in routes})}{in_vhost(node)} will reach no queue"
        yield about((each.client for each in routes), routing_findings.unroutable(what, why, fix))


def _tapped(shovels: Collection[Shovel]) -> set[str]:
    """Return the exchanges of this vhost to which a shovel or a federation link binds a queue of its own."""
    return {each.source.name for each in shovels if each.source.is_exchange and not each.source.elsewhere}


def _is_unbound(node: Node, exchange: Exchange) -> bool:
    return exchange.alternate is None and not node.vhost.router.is_used(exchange.name)


def _no_bindings(node: Node, shovels: Collection[Shovel], found: Collection[Finding]) -> Iterator[Finding]:
    excluded = {queue.settings.get("dead-letter-exchange") for queue in queues_of(node)}
    excluded |= {each.exchange for each in found}
    excluded |= {"", *_tapped(shovels)}
    unbound = {each.name for each in node.vhost.exchanges.values() if _is_unbound(node, each)} - excluded
    if names := [name for name in unbound if not (name.startswith("amq.") or is_control_name(name))]:
        which = _names(names) + in_vhost(node)
        subject = f"Exchanges {which} have" if names[1:] else f"Exchange {which} has"
        finding = Finding(
            "no-bindings",
            f"{subject} no bindings. An exchange stores nothing, so its messages are lost until a queue is bound. "
            "Bind a queue, unless subscribers bind their own queues when they start.",
        )
        yield about(names, finding)


def _poison_dropped(node: Node) -> Iterator[Finding]:
    limited = (each for each in queues_of(node) if each.delivery_limit is not None)
    if queues := [each for each in limited if "dead-letter-exchange" not in each.settings]:
        limits = listing([str(each) for each in sorted({each.delivery_limit or 0 for each in queues})], 3)
        names = _names([each.name for each in queues]) + in_vhost(node)
        subject = f"Quorum queues {names} have" if queues[1:] else f"Quorum queue {names} has"
        finding = routing_findings.poison_dropped(f"{subject} no dead-letter exchange", limits, how_to_keep(queues))
        yield about((each.name for each in queues), finding)


def _retry_fans_out(node: Node) -> Iterator[Finding]:
    """Report retries that fan out. For each binding, a message is followed from its rejection until it returns."""
    router, found = node.vhost.router, defaultdict[tuple[str, str], set[str]](set)
    for queue in queues_of(node):
        if "dead-letter-exchange" not in queue.settings:
            continue
        with suppress(NotModelled, ValueError):
            if others := _also_retried(node, queue):
                found[queue.name, queue.settings["dead-letter-exchange"]] |= others
        for binding in router.bindings_to(queue.name, to_exchange=False):
            with suppress(NotModelled, ValueError):
                # Used as a message, a topic pattern matches itself, and so do the conditions of a headers binding.
                message = Message(binding.source, binding.key, b"", BasicProperties(headers=binding.conditions))
                if len(first := router.route(message).queues) > 1 and (back := _way_back(node, queue, message)):
                    last, reached = back
                    if others := set(first).intersection(reached) - {queue.name}:
                        found[last.name, last.settings["dead-letter-exchange"]] |= others
    if found:
        (source, exchange), others = min(found.items())
        more = len({name for name, _ in found}) - 1
        what = f"{_names(others)}{in_vhost(node)} can get a message"
        finding = routing_findings.retry_fans_out(what, source, exchange, {}).untried()
        yield finding.adding(f"The same is true of {plural(more, 'more retry queue')}." if more else "")


def _also_retried(node: Node, wait: Queue) -> set[str]:
    """Return the queues that get a wait queue's messages, besides the queue that it serves.

    A consumer may publish to a wait queue itself, which no topology shows. A delay before a broadcast looks the same,
    so only the names can tell that this is a retry.
    """
    router, target = node.vhost.router, wait.dead_letter_target
    if target is None or "message-ttl" not in wait.settings:
        return set()
    bindings = router.bindings_to(wait.name, to_exchange=False)
    is_retry = any(RETRY_NAME.search(name) for name in (wait.name, *(each.source for each in bindings)))
    others: set[str] = set()
    for key in {target.key_for(key) for key in (wait.name, *(each.key for each in bindings))}:
        reached = set(router.route(Message(target.exchange, key)).queues) - {wait.name}
        served = {name for name in reached if re.match(rf"{re.escape(name)}[\W_]", wait.name)}
        if len(reached) > 1 and (served or is_retry):
            others |= reached - served
    return others


def _way_back(node: Node, start: Queue, message: Message) -> tuple[Queue, tuple[str, ...]] | None:
    """Return the queue whose dead letter comes back to `start`, and all queues that this dead letter reaches."""
    queue: Queue | None = start
    for _ in range(MAX_CIRCLE):
        if queue is None or (target := queue.dead_letter_target) is None:
            break
        message = Message(target.exchange, target.key_for(message.routing_key), b"", message.properties)
        reached = node.vhost.router.route(message).queues
        if start.name in reached:
            return queue, reached
        onward = (node.vhost.queues[name].definition for name in sorted(reached))
        queue = next((each for each in onward if each.dead_letter_target), None)
    return None


def refused_by_newest(topology: Topology) -> Iterator[Finding]:
    """Report what the newest version would refuse in a topology that an older version has accepted."""
    node, refusals = Node(topology.vhost), defaultdict[str, list[str]](list)
    for value in declarations(topology):
        if isinstance(value, Exchange):  # a missing plugin has nothing to do with the version
            node.vhost.put_exchange(value)
            continue
        try:
            declare_one(node, value)
        except AmqpError as error:
            if isinstance(value, Queue):
                node.vhost.put_queue(Queue(value.name))  # a placeholder, so that its bindings are not refused too
            name = value.source if isinstance(value, Binding) else value.name
            refusals[f"{error.reason}. {error.refusal().fix}".strip()].append(name)
    for why, names in sorted(refusals.items()):
        text = f"Before an upgrade: RabbitMQ {DEFAULT_VERSION.name} refuses {_names(names)}{in_vhost(node)}: {why}"
        yield about(names, Finding("refused-by-version", text))
