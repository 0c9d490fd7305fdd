"""Rules that span several keys. Whatever RabbitMQ itself would refuse is left to the broker."""

import difflib
import re
from collections.abc import Iterator

from rabbitsim.errors import suggest
from rabbitsim.scenario.location import KeyPath
from rabbitsim.scenario.rates import messages_between
from rabbitsim.scenario.schema import MAX_FAULTS, MAX_MESSAGES, MAX_REPLICAS, ConsumerSpec, PublisherSpec, Scenario
from rabbitsim.scenario.work import DEFAULT

Problems = Iterator[tuple[KeyPath, str]]


def problems(scenario: Scenario) -> Problems:
    if scenario.duration is not None and scenario.warmup >= scenario.duration:
        yield ["warmup"], "leaves nothing to measure. Make it shorter than the duration."
    yield from _topology(scenario)
    for name, publisher in scenario.publishers.items():
        for key, problem in _publisher(publisher, scenario):
            yield ["publishers", name, *key], problem
    for name, consumer in scenario.consumers.items():
        for key, problem in _consumer(consumer, scenario):
            yield ["consumers", name, *key], problem
    yield from _names(scenario)
    yield from _volume(scenario)
    yield from _tables(scenario)
    yield from _events(scenario)


def _topology(scenario: Scenario) -> Problems:
    for name, queue in scenario.queues.items():
        if not name:
            yield ["queues", name], "a queue needs a name. For a server-named queue, give a consumer `subscribe`."
        if queue.type and queue.arguments.get("x-queue-type", queue.type) != queue.type:
            yield ["queues", name, "type"], "disagrees with x-queue-type. Remove one."
    for index, binding in enumerate(scenario.bindings):
        if (binding.queue is None) == (binding.to_exchange is None):
            yield ["bindings", index], "a binding needs either `queue` or `to_exchange`."


def _publisher(publisher: PublisherSpec, scenario: Scenario) -> Problems:
    if publisher.count is None and publisher.end is None and scenario.duration is None:
        yield [], "would publish forever. Give it a `count` or a `stop`, or give the scenario a `duration`."
    if publisher.stop is not None and publisher.stop <= publisher.start:
        yield ["stop"], "must be later than `start`."
    if publisher.arrivals == "poisson" and publisher.rate is None:
        yield ["arrivals"], "poisson arrivals need a `rate`."
    if publisher.resend and not publisher.confirm:
        yield ["resend"], "only confirms tell a publisher what to resend. Add `confirm: each` or a batch size."
    if publisher.timeout and not publisher.rpc:
        yield ["timeout"], "is the wait for an RPC reply. Add `rpc`, or remove it."
    if publisher.rpc and publisher.proxy:
        yield ["proxy"], "an RPC client consumes too, and a pooling proxy is for publishing only. Remove one."
    if publisher.expiration is not None and publisher.expiration % 10**6:
        yield ["expiration"], "RabbitMQ counts it in whole milliseconds. Round it."


def _consumer(consumer: ConsumerSpec, scenario: Scenario) -> Problems:
    if consumer.uses is not None and consumer.uses not in scenario.resources:
        yield (
            ["uses"],
            f"there is no '{consumer.uses}' under `resources:`. {suggest(consumer.uses, scenario.resources)}",
        )
    for name, _ in consumer.work.by_publisher:
        if name != DEFAULT and name not in scenario.publishers:
            yield ["work"], f"there is no publisher '{name}'. {suggest(name, [*scenario.publishers, DEFAULT])}"
    if (consumer.queue is None) == (consumer.subscribe is None):
        yield [], "a consumer reads one queue. Give it either `queue` or `subscribe`."
    if consumer.auto_ack and consumer.ack_every > 1:
        yield ["ack_every"], "with `auto_ack` there are no acks to batch. Remove one."
    if consumer.ack_every > consumer.prefetch > 0:
        yield (
            ["ack_every"],
            f"{consumer.ack_every} is larger than the prefetch of {consumer.prefetch}, which deadlocks: the broker "
            "waits for an ack and the consumer for a full batch. Lower ack_every or raise prefetch.",
        )
    if consumer.give_up and not (consumer.give_up.attempts or consumer.give_up.max_age):
        yield ["give_up"], "does not say when. Add `attempts` or `max_age`."
    if consumer.inbox and consumer.give_up and consumer.give_up.parks:
        yield ["give_up"], "an inbox gives up into its dead_letters table. Remove `routing_key` and `exchange`."
    if consumer.forward and not consumer.forward.exchange and consumer.forward.routing_key is None:
        yield ["forward"], "does not say where to. Add `exchange` or `routing_key`."


def _names(scenario: Scenario) -> Problems:
    taken: set[str] = set()
    for section, clients in (("publishers", scenario.publishers), ("consumers", scenario.consumers)):
        for name, client in clients.items():
            names = {name, *client.names(name)}
            if not name or names & taken:
                yield [section, name], "every publisher, consumer and replica needs a name of its own. Rename it."
            taken |= names
            if len(taken) > 5 * MAX_REPLICAS:
                yield [section, name, "replicas"], f"this is past the limit of {5 * MAX_REPLICAS:,} clients in all."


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


def _tables(scenario: Scenario) -> Problems:
    provided = {each.provides for each in scenario.consumers.values() if each.provides}
    tables: dict[str, str] = {}  # SQLite ignores case
    for name, each in scenario.consumers.items():
        others = sorted(provided - {each.provides})
        for need in each.needs:
            if need == (each.provides or name):
                yield ["consumers", name, "needs"], f"'{need}' is this consumer's own table. Name another's."
            if need not in provided and difflib.get_close_matches(need.lower(), map(str.lower, others), cutoff=0.8):
                yield ["consumers", name, "needs"], f"no consumer provides '{need}'. {suggest(need, others)}"
        for table in [each.provides or name, *each.needs] if each.provides or each.needs else []:
            reserved = re.fullmatch(r"inbox|dead_letters|sqlite_.*|.*\0.*", table.lower(), re.DOTALL)
            if reserved or tables.setdefault(table.lower(), table) != table:
                yield ["consumers", name], f"the table name '{table}' is taken. Choose another."


def _events(scenario: Scenario) -> Problems:
    if len(scenario.events) > MAX_FAULTS:
        yield ["events"], f"{len(scenario.events):,} events are past the limit of {MAX_FAULTS:,}."
    clients = {**scenario.publishers, **scenario.consumers}
    names = {each: None for name, client in clients.items() for each in (name, *client.names(name))}
    for index, event in enumerate(scenario.events):
        given = event.model_fields_set
        if len(given & {"crash", "start", "restart", "alarm"}) != 1:
            yield ["events", index], "an event needs exactly one of `crash`, `start`, `restart` and `alarm`."
        for key, name in (("crash", event.crash), ("start", event.start)):
            if name is not None and name not in names:
                yield ["events", index, key], f"there is no client '{name}'. {suggest(name, names)}"
        for key, owner in (("downtime", "restart"), ("duration", "alarm")):
            if key in given and owner not in given:
                yield ["events", index, key], f"belongs with `{owner}`. Remove it."
