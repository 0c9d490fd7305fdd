"""One run: set the stage, schedule the faults, and turn the clock."""

import math
import sqlite3
from collections import Counter
from collections.abc import Callable
from functools import partial

from rabbitsim.broker.message import PERSISTENT, BasicProperties, Message
from rabbitsim.broker.node import Node
from rabbitsim.model.trace import Trace
from rabbitsim.preflight.declaring import declare
from rabbitsim.preflight.rehearsal import Rehearsal, rehearse
from rabbitsim.scenario import Scenario
from rabbitsim.scenario.schema import MAX_MESSAGES, EventSpec
from rabbitsim.simulation import draws
from rabbitsim.simulation.clients.consumer import Consumer
from rabbitsim.simulation.clients.publisher import Publisher
from rabbitsim.simulation.clients.rpc import RpcClient
from rabbitsim.simulation.world import Source, World

Progress = Callable[[float | None], None]  # takes the share that is done, if that can be told

STEPS_BETWEEN_CHECKS = 1000
LAST_INSTANT = 2**62  # the trace's times are 64-bit


def simulate(
    scenario: Scenario, progress: Progress | None = None, rehearsal: Rehearsal | None = None
) -> tuple[Trace, sqlite3.Connection | None]:
    rehearsal = rehearsal or rehearse(scenario)
    node = Node(rehearsal.topology.vhost)
    node.consumer_timeout = scenario.broker.consumer_timeout
    world, trace = World(scenario, node, rehearsal.topology), node.trace
    trace.simulated, trace.cores = True, scenario.broker.cores
    trace.window = scenario.warmup, scenario.duration
    trace.replicas = dict(rehearsal.outline.replicas)
    trace.warnings += rehearsal.warnings
    declare(node, rehearsal.topology)

    # What is due at one instant happens in the order scheduled: the end, faults, subscriptions, publishing.
    world.clock.at(scenario.duration or LAST_INSTANT, _end)
    for event in scenario.events:
        _plan(world, event.at, partial(_happen, world, event))
    _add_backlogs(world)
    _add_clients(world, rehearsal)
    _turn_clock(world, progress)

    if trace.stopped:
        trace.end = trace.times[-1]
        trace.window = scenario.warmup, trace.end
    else:
        trace.end = scenario.duration or trace.times[-1]
    world.cpu.sample(max([trace.end, *trace.cpu_times[-1:]]) + 1)
    world.watchdog.warn()
    _warn_of_unsent(world)
    if world.store:
        trace.database_writes = world.store.database.total_changes
    return trace.finish(), world.store.database if world.store else None


class _End(Exception):
    pass


def _end() -> None:
    raise _End


def _plan(world: World, time: int, action: Callable[[], None]) -> None:
    world.clock.at(time, action)
    world.last_plan = max(world.last_plan, time)


def _happen(world: World, event: EventSpec) -> None:
    node = world.node
    if event.restart:
        node.stop()
        world.back_at = max(world.back_at, event.at + event.downtime)
        _plan(world, world.back_at, lambda: node.start() if world.clock.now >= world.back_at else None)
    elif event.alarm:
        node.raise_alarm(event.alarm)
        if event.duration:
            _plan(world, event.at + event.duration, partial(node.clear_alarm, event.alarm))
    for client in world.clients:
        if event.crash in (client.name, client.group):
            client.crash()
        if event.start in (client.name, client.group):
            client.start()


def _add_backlogs(world: World) -> None:
    for name, spec in world.scenario.queues.items():
        source = Source(draws.key(world.scenario.seed, "backlog", name))
        message = Message("", name, b"", BasicProperties(delivery_mode=PERSISTENT), 100, source=source)
        queue = world.node.vhost.queues[name]
        for sequence in range(spec.backlog):
            queue.enqueue(message, world.new_message(0, sequence))


def _add_clients(world: World, rehearsal: Rehearsal) -> None:
    trace = world.trace
    for group, consumer in world.scenario.consumers.items():
        for name in consumer.names(group):
            world.clients.append(Consumer(world, name, group, consumer))
            _plan(world, consumer.start, world.clients[-1].boot)
            trace.consumers[name] = consumer.concurrency
            trace.dependents += [name] * bool(consumer.needs)
    for group, publisher in world.scenario.publishers.items():
        kind = RpcClient if publisher.rpc else Publisher
        for replica, name in enumerate(publisher.names(group)):
            world.clients.append(kind(world, name, group, publisher, replica, rehearsal.messages[group]))
            _plan(world, publisher.start, world.clients[-1].boot)
            trace.publishers.append(name)
            if publisher.rate:
                trace.scheduled.add(name)


def _turn_clock(world: World, progress: Progress | None) -> None:
    scenario, trace, step = world.scenario, world.trace, world.clock.step
    expected = sum(queue.backlog for queue in scenario.queues.values())
    expected += sum((each.count or 0) * each.replicas for each in scenario.publishers.values())
    while True:
        try:
            for _ in range(STEPS_BETWEEN_CHECKS):
                step()
        except _End:
            if world.clock.peek() < math.inf and not scenario.duration:
                trace.stopped = "The run was stopped after 146 simulated years, where its clock ends."
            return
        if len(trace.times) > scenario.max_events or len(trace.due) > MAX_MESSAGES + 1:
            trace.stopped = (
                f"The run was stopped before its end, at the limit of {scenario.max_events:,} events or "
                f"{MAX_MESSAGES:,} messages. Shorten it, or give its publishers a lower `rate`."
            )
        if trace.stopped:
            return
        if progress:
            # The latest row's message is about as far as the work has come.
            by_message = trace.messages[-1] / expected if expected else None
            progress(world.clock.now / scenario.duration if scenario.duration else by_message)


def _warn_of_unsent(world: World) -> None:
    """What a publisher never got to send is in no count, so say it."""
    behind = Counter[str]()
    ran_dry = not world.scenario.duration and not world.trace.stopped
    for client in world.clients:
        if not isinstance(client, Publisher):
            continue
        if ran_dry and (why := client.stranded()):
            of = f" of its {client.spec.count:,}" if client.spec.count else ""
            world.trace.warn(f"{client.name} published only {client.sequence:,}{of} messages: {why}.")
        elif unsent := client.overdue(world.trace.end):
            behind[client.group] += unsent
    for name, unsent in behind.items():
        world.trace.warn(f"{name} fell behind its schedule: about {unsent:,} messages were due but never published.")
