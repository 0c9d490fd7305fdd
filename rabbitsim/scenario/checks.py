"""Rules that span several keys. Whatever RabbitMQ itself would refuse is left to the broker."""

import difflib
import re
from collections.abc import Collection, Iterator

from rabbitsim.errors import suggest
from rabbitsim.model.nodes import node_names
from rabbitsim.scenario.location import NO_FILES, KeyPath
from rabbitsim.scenario.rates import messages_between
from rabbitsim.scenario.schema import (
    EVENTS,
    ID,
    MAX_MESSAGES,
    MAX_REPLICAS,
    NO_CONFIRM_TIMEOUT,
    NODE_NAME,
    ConsumerSpec,
    EventSpec,
    PublisherSpec,
    Scenario,
)
from rabbitsim.scenario.work import DEFAULT

Problems = Iterator[tuple[KeyPath, str]]

MAX_TEMPLATE_IDS, MAX_TEMPLATE_KEYS = 10_000, 100_000  # for one replica, and for all replicas together
MAX_SUBSCRIPTIONS = 20_000  # for all replicas of one consumer together
MAX_LEAKING = 100  # replicas that leak channels. Each can make the simulation hold 2,047 channels
MAX_POLLS = 10_000  # how often an autoscaler may check its queue within one cooldown
MAX_FAULTS = 1_000
ONLY_FOR_NODES = ("freeze", "drain", "isolate")
LENGTHS = ("downtime", "duration", "startup")  # the keys that say how long an event lasts


def problems(scenario: Scenario) -> Problems:
    if scenario.duration is not None and scenario.warmup >= scenario.duration:
        yield ["warmup"], "leaves nothing to measure. Make it shorter than the duration."
    if scenario.definitions is not None and scenario.origin.folder is None:
        yield ["definitions"], f"{NO_FILES} Open the two with `rabbitsim playground FILE`, or drop the export here."
    yield from _topology(scenario)
    for name, publisher in scenario.publishers.items():
        for key, problem in (*_publisher(publisher, scenario), *_template(publisher)):
            yield ["publishers", name, *key], problem
    for name, consumer in scenario.consumers.items():
        for key, problem in (*_consumer(consumer, scenario), *_autoscale(consumer)):
            yield ["consumers", name, *key], problem
    yield from _names(scenario)
    yield from _nodes(scenario)
    yield from _volume(scenario)
    yield from _leaks(scenario)
    yield from _tables(scenario)
    yield from _events(scenario)


def _topology(scenario: Scenario) -> Problems:
    for name, queue in scenario.queues.items():
        if not name:
            yield ["queues", name], "a queue needs a name. For a server-named queue, give a consumer `subscribe`."
        if queue.type and queue.arguments.get("x-queue-type", queue.type) != queue.type:
            yield ["queues", name, "type"], "disagrees with x-queue-type. Remove one of the two."
    for name, resource in scenario.resources.items():
        if (resource.size is None) == (resource.rate is None):
            yield ["resources", name], "needs either a `size` or a `rate`. For both, list two resources in `uses`."
    for index, binding in enumerate(scenario.bindings):
        if (binding.queue is None) == (binding.to_exchange is None):
            yield ["bindings", index], "a binding needs either `queue` or `to_exchange`."


def _publisher(publisher: PublisherSpec, scenario: Scenario) -> Problems:
    if scenario.to_run and publisher.count is None and publisher.end is None and scenario.duration is None:
        yield [], "would publish forever. Give it a `count` or a `stop`, or give the scenario a `duration`."
    if publisher.stop is not None and publisher.stop <= publisher.start:
        yield ["stop"], "must be later than `start`."
    if publisher.arrivals == "poisson" and publisher.rate is None:
        yield ["arrivals"], "poisson arrivals need a `rate`."
    if publisher.resend and not publisher.confirm:
        yield ["resend"], "only confirms tell a publisher what to resend. Add `confirm: each`, `async` or a batch size."
    if publisher.timeout and not publisher.rpc:
        yield ["timeout"], f"is the wait for an RPC reply. Add `rpc`, or remove it. {NO_CONFIRM_TIMEOUT}"
    if publisher.rpc and publisher.proxy:
        yield (
            ["proxy"],
            "an RPC client consumes too, and a pooling proxy is for publishing only. Remove `rpc` or `proxy`.",
        )
    if publisher.lifecycle == "channel-leak" and publisher.proxy:
        yield ["proxy"], "what a proxy does with leaked channels is not modelled. Remove it, or change `lifecycle`."
    if publisher.expiration is not None and publisher.expiration % 10**6:
        yield ["expiration"], "RabbitMQ counts it in whole milliseconds. Round it."


def _template(publisher: PublisherSpec) -> Problems:
    template, key = publisher.routing_key_template, ["routing_key_template"]
    if template is None:
        return
    if "routing_key" in publisher.model_fields_set:
        yield key, "replaces `routing_key`. Remove one of the two."
    if ID not in template:
        yield key, f'has no {ID} in it. Write it like "order.{ID}", in quotes.'
    if publisher.ids is None:
        yield key, "needs to know how many entities there are. Add `ids`."
    elif publisher.ids > MAX_TEMPLATE_IDS or publisher.ids * publisher.replicas > MAX_TEMPLATE_KEYS:
        limits = f"{MAX_TEMPLATE_IDS:,}, and {MAX_TEMPLATE_KEYS:,} for all replicas together"
        yield ["ids"], f"with a template, this is past the limit of {limits}. Lower it."
    elif len(publisher.routing_keys[-1].encode()) > 255:
        yield key, "makes keys longer than 255 bytes, AMQP's limit. Shorten it."


def _autoscale(consumer: ConsumerSpec) -> Problems:
    if not (rule := consumer.autoscale):
        return
    if consumer.subscribe:
        yield (
            ["autoscale"],
            "each subscriber has a queue of its own, so more replicas do not share the work. Use `queue`.",
        )
    if rule.min > rule.max:
        yield ["autoscale", "min"], f"is above the `max` of {rule.max:,}. Change one of the two."
    if not rule.min <= consumer.first_replicas <= rule.max:
        yield ["replicas"], f"is where autoscaling starts, so it must be from {rule.min:,} to {rule.max:,}."
    if rule.cooldown > MAX_POLLS * rule.interval(rule.max):
        yield (
            ["autoscale", "every"],
            f"is past the limit of {MAX_POLLS:,} checks within the cooldown. Use a longer interval.",
        )


def _consumer(consumer: ConsumerSpec, scenario: Scenario) -> Problems:
    for name in consumer.uses:
        if name not in scenario.resources:
            yield ["uses"], f"there is no '{name}' under `resources:`. {suggest(name, scenario.resources)}"
    if len(set(consumer.uses)) < len(consumer.uses):
        yield ["uses"], "names a resource twice. Remove one."
    for name in (name for work in consumer.work_times for name, _ in work.by_publisher):
        if name != DEFAULT and name not in scenario.publishers:
            yield ["work"], f"there is no publisher '{name}'. {suggest(name, [*scenario.publishers, DEFAULT])}"
    if bool(consumer.queue) == bool(consumer.subscribe):
        yield [], "a consumer needs something to read. Give it either `queue` or `subscribe`."
    if len(set(consumer.queue)) < len(consumer.queue):
        yield ["queue"], "names a queue twice. Remove one."
    if len(consumer.queue) * consumer.most_replicas > MAX_SUBSCRIPTIONS:
        yield ["queue"], f"with its replicas, this is past the limit of {MAX_SUBSCRIPTIONS:,} subscriptions."
    if consumer.blocking and consumer.concurrency > 1:
        yield (
            ["blocking"],
            "only one handler can run on the connection's thread. Use `replicas` instead of `concurrency`.",
        )
    if consumer.inbox and consumer.on_failure not in ("requeue", "reject-and-requeue", "reject"):
        yield ["on_failure"], "with an inbox, the message is acked before the work, and the poller retries. Remove it."
    if consumer.auto_ack and consumer.ack_every > 1:
        yield ["ack_every"], "with `auto_ack` there are no acks to batch. Remove `ack_every` or `auto_ack`."
    if consumer.ack_every > consumer.prefetch > 0:
        yield (
            ["ack_every"],
            f"{consumer.ack_every} is larger than the prefetch of {consumer.prefetch}, which deadlocks: the broker "
            "waits for an ack and the consumer for a full batch. Lower ack_every or raise prefetch.",
        )
    if consumer.give_up and not (consumer.give_up.attempts or consumer.give_up.max_age):
        yield ["give_up"], "does not say when to give up. Add `attempts` or `max_age`."
    if consumer.inbox and consumer.parking:
        yield (
            ["give_up"],
            "an inbox writes failed messages to its dead_letters table. Remove `routing_key` and `exchange`.",
        )
    if consumer.forward and not consumer.forward.exchange and consumer.forward.routing_key is None:
        yield ["forward"], "does not say where to publish. Add `exchange` or `routing_key`."


def _names(scenario: Scenario) -> Problems:
    taken: set[str] = set()
    for section, clients in (("publishers", scenario.publishers), ("consumers", scenario.consumers)):
        for name, client in clients.items():
            names = {name, *client.names(name)}
            if name and section == "consumers" and name in scenario.publishers:
                if scenario.to_run:
                    yield (
                        [section, name],
                        "in a run, a consumer and a publisher need different names. Rename the consumer, and then add "
                        f"`service: {name}`.",
                    )
            elif not name or names & taken:
                yield [section, name], "every publisher, consumer and replica needs a name of its own. Rename it."
            taken |= names
            if len(taken) > 5 * MAX_REPLICAS:
                yield [section, name, "replicas"], f"this is past the limit of {5 * MAX_REPLICAS:,} clients in all."


def _nodes(scenario: Scenario) -> Problems:
    count = scenario.broker.nodes
    for section in ("queues", "publishers", "consumers"):
        for name, spec in getattr(scenario, section).items():
            if (spec.node or 1) > count:
                yield [section, name, "node"], _no_such_node(f"node-{spec.node}", count)
            # A broker of one node has no use for the names, so its clients may have them.
            is_client = section != "queues" and count > 1
            for taken in sorted({name, *spec.names(name)} & {"broker", *node_names(count)}) if is_client else ():
                yield [section, name], f"in a cluster, events use the name '{taken}' for the broker's nodes. Rename it."


def _no_such_node(name: str, count: int) -> str:
    has = "only node-1" if count == 1 else f"node-1 to node-{count}"
    return f"there is no node '{name}'. The broker has {has}. Choose another, or raise `broker.nodes`."


def _volume(scenario: Scenario) -> Problems:
    sources: list[tuple[KeyPath, float]] = [(["queues", n, "backlog"], q.backlog) for n, q in scenario.queues.items()]
    for name, each in scenario.publishers.items():
        ends = [end for end in (each.end, scenario.duration) if end is not None]
        bounds: dict[str, float] = {} if each.count is None else {"count": each.count}
        if each.rate and ends:
            bounds["rate"] = messages_between(each.rate, each.start, min(ends))
        if bounds:
            key = min(bounds, key=bounds.__getitem__)
            sources.append((["publishers", name, key], bounds[key] * each.replicas))
    if (total := sum(count for _, count in sources)) > MAX_MESSAGES:
        largest = max(sources, key=lambda source: source[1])[0]
        yield largest, f"this makes {total:,.0f} messages, past the limit of {MAX_MESSAGES:,} in a run. Lower it."


def _leaks(scenario: Scenario) -> Problems:
    leaking = {name: each.replicas for name, each in scenario.publishers.items() if each.lifecycle == "channel-leak"}
    if sum(leaking.values()) > MAX_LEAKING:
        path: KeyPath = ["publishers", max(leaking, key=leaking.__getitem__), "replicas"]
        yield path, f"this is past the limit of {MAX_LEAKING} replicas that leak channels. Lower it."


def _tables(scenario: Scenario) -> Problems:
    provided = {each.provides for each in scenario.consumers.values() if each.provides}
    tables: dict[str, str] = {}  # by lower-case name, because SQLite ignores case
    for name, each in scenario.consumers.items():
        others = sorted(provided - {each.provides})
        for need in each.needs:
            if need == (each.provides or name):
                yield (
                    ["consumers", name, "needs"],
                    f"'{need}' is this consumer's own table. Name the table of another consumer.",
                )
            if need not in provided and difflib.get_close_matches(need.lower(), map(str.lower, others), cutoff=0.8):
                yield ["consumers", name, "needs"], f"no consumer provides '{need}'. {suggest(need, others)}"
        for table in [each.provides or name, *each.needs] if each.provides or each.needs else []:
            reserved = re.fullmatch(r"inbox|dead_letters|sqlite_.*|.*\0.*", table.lower(), re.DOTALL)
            if reserved or tables.setdefault(table.lower(), table) != table:
                yield ["consumers", name], f"the table name '{table}' is taken. Choose another."


def _events(scenario: Scenario) -> Problems:
    if len(scenario.events) > MAX_FAULTS:
        yield ["events"], f"{len(scenario.events):,} events are past the limit of {MAX_FAULTS:,}."
    clients = dict.fromkeys(scenario.client_names)
    workers = {each: None for name, client in scenario.consumers.items() for each in (name, *client.names(name))}
    for index, event in enumerate(scenario.events):
        given = event.model_fields_set
        kinds = [kind for kind in EVENTS if kind in given]
        if len(kinds) != 1:
            yield ["events", index], f"an event needs exactly one of {', '.join(f'`{kind}`' for kind in EVENTS)}."
            continue
        for key in sorted(given - {"at", *kinds, *EVENTS[kinds[0]]}):
            owners = " or ".join(f"`{kind}`" for kind, keys in EVENTS.items() if key in keys)
            yield ["events", index, key], f"belongs with {owners}. {_instead_of(key, event, clients)}"
        if event.kind not in ("slow", "restart", "alarm"):
            for key, problem in _target(event, clients, scenario.broker.nodes):
                yield ["events", index, key], problem
        if event.slow is not None:
            for problem in _slow(event, scenario.resources, workers):
                yield ["events", index, "slow"], problem


def _instead_of(key: str, event: EventSpec, clients: Collection[str]) -> str:
    """Each kind of event has its own key for how long it lasts, and users mix these keys up."""
    own = next((each for each in EVENTS[event.kind] if each in LENGTHS), None)
    if key not in LENGTHS or not own or own in event.model_fields_set:
        return "Remove it."
    if own == "downtime" and not event.restart and event.target in clients:
        return f"Add an event with `start: {event.target}` instead."
    return f"With `{event.kind}`, write `{own}` instead."


def late_events(scenario: Scenario) -> Iterator[str]:
    """Yield a warning if events come too late to happen. That is no error: a user may shorten a run on purpose."""
    end = scenario.duration
    if late := [f"`events.{n}` ({each.kind})" for n, each in enumerate(scenario.events) if end and each.at >= end]:
        which = f"{late[0]} and {len(late) - 1:,} more never happen" if late[1:] else f"{late[0]} never happens"
        yield f"Ignored: {which}, because the run ends first. Make `duration` longer, or `at` earlier."


def _target(event: EventSpec, clients: Collection[str], nodes: int) -> Iterator[tuple[str, str]]:
    kind, name = event.kind, event.target
    of_broker = ["broker"] if event.redeploy else node_names(nodes)
    if name in clients:
        if kind in ONLY_FOR_NODES:
            yield kind, f"is for a node, and '{name}' is a client. Name a node, or give the client another name."
        elif event.has_downtime:
            yield "downtime", f"belongs with `restart` or a node's fault. Add an event with `start: {name}` instead."
    elif name in of_broker:
        return
    elif event.redeploy and name in node_names(nodes):
        yield kind, "upgrades all nodes in turn. Write `redeploy: broker`, or `stop` this node with a `downtime`."
    elif (node := NODE_NAME.fullmatch(name)) and f"node-{node[1]}" in set(node_names(nodes)) - {name}:
        yield kind, f"there is no node '{name}'. Did you mean 'node-{node[1]}'?"
    elif kind in ONLY_FOR_NODES or node:
        yield kind, _no_such_node(name, nodes)
    elif nodes > 1:
        yield kind, f"there is no client or node '{name}'. {suggest(name, [*clients, *of_broker])}"
    else:
        yield kind, f"there is no client '{name}'. {suggest(name, clients)}"


def _slow(event: EventSpec, pools: Collection[str], workers: Collection[str]) -> Iterator[str]:
    name = event.slow or ""
    if name not in pools and name not in workers:
        yield f"there is no consumer or resource '{name}'. {suggest(name, [*pools, *workers])}"
    if name in pools and name in workers:
        yield f"'{name}' is both a consumer and a resource. Rename one."
    if event.factor is None:
        yield "does not say how much slower. Add `factor`, like 5."
