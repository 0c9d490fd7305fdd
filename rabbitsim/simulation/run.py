"""One run: set the stage, schedule the faults, and turn the clock."""

import math
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator

from rabbitsim.broker.message import PERSISTENT, BasicProperties, Message
from rabbitsim.model.finding import Finding
from rabbitsim.model.run import Run, Sends
from rabbitsim.model.trace import Fault
from rabbitsim.preflight.declaring import declare
from rabbitsim.preflight.rehearsal import Rehearsal, rehearse
from rabbitsim.scenario import Scenario
from rabbitsim.scenario.schema import BACKLOG_SIZE, MAX_MESSAGES
from rabbitsim.simulation import draws
from rabbitsim.simulation.autoscaler import Autoscaler, keep_looking
from rabbitsim.simulation.clients.blocking import BlockingConsumer
from rabbitsim.simulation.clients.consumer import Consumer
from rabbitsim.simulation.clients.publisher import Publisher
from rabbitsim.simulation.clients.rpc import RpcClient
from rabbitsim.simulation.faults import plan_faults
from rabbitsim.simulation.world import LAST_INSTANT, Origin, World

Progress = Callable[[float | None], None]  # takes the share that is done, if that can be told

STEPS_BETWEEN_CHECKS = 1000


def simulate(
    scenario: Scenario, progress: Progress | None = None, rehearsal: Rehearsal | None = None
) -> tuple[Run, sqlite3.Connection | None]:
    rehearsal = rehearsal or rehearse(scenario)
    world = World(scenario, rehearsal.topology, rehearsal.version)
    declare(world.node, rehearsal.topology)

    # What is due at one instant happens in the order scheduled: the end, faults, subscriptions, publishing.
    world.clock.at(scenario.duration or LAST_INSTANT, _end)
    plan_faults(world)
    _add_backlogs(world)
    _add_clients(world, rehearsal)
    if world.autoscalers:
        world.clock.at(0, lambda: keep_looking(world))
    _turn_clock(world, progress)
    return _describe(world, rehearsal), world.database.connection if world.database else None


class _End(Exception):
    pass


def _end() -> None:
    raise _End


def _add_backlogs(world: World) -> None:
    for name, spec in world.scenario.queues.items():
        origin = Origin(draws.key(world.scenario.seed, "backlog", name))
        message = Message("", name, b"", BasicProperties(delivery_mode=PERSISTENT), BACKLOG_SIZE, attachment=origin)
        queue = world.node.vhost.queues[name]
        for sequence in range(spec.backlog):
            queue.enqueue(message, world.new_message(0, sequence))
    world.trace.pause()


def _add_clients(world: World, rehearsal: Rehearsal) -> None:
    for group, consumer in world.scenario.consumers.items():
        style = BlockingConsumer if consumer.blocking else Consumer
        replicas = [style(world, name, group, consumer) for name in consumer.names(group)]
        world.clients += replicas
        for each in replicas:
            world.plan(consumer.start, each.boot)
        if consumer.autoscale:
            world.autoscalers.append(Autoscaler(world, consumer, replicas))
    for group, publisher in world.scenario.publishers.items():
        kind = RpcClient if publisher.rpc else Publisher
        for replica, name in enumerate(publisher.names(group)):
            world.clients.append(kind(world, name, group, publisher, replica, rehearsal.messages[group]))
            world.plan(publisher.start, world.clients[-1].boot)


def _turn_clock(world: World, progress: Progress | None) -> None:
    scenario, trace = world.scenario, world.trace
    expected = sum(queue.backlog for queue in scenario.queues.values())
    expected += sum((each.count or 0) * each.replicas for each in scenario.publishers.values())
    while not world.stopped:
        try:
            world.clock.run_steps(STEPS_BETWEEN_CHECKS)
        except _End:
            if world.clock.peek() < math.inf and not scenario.duration:
                world.stopped = "The run was stopped after 146 simulated years, where its clock ends."
            return
        world.stopped = world.stopped or _past_limit(world)
        if progress:
            # The latest row's message is about as far as the work has come.
            by_message = trace.numbers[trace.copies[-1]] / expected if expected else None
            progress(world.clock.now / scenario.duration if scenario.duration else by_message)


def _past_limit(world: World) -> str | None:
    scenario, trace = world.scenario, world.trace
    if len(trace.times) <= scenario.max_events and len(trace.due) <= MAX_MESSAGES + 1:
        return None
    is_publishing = any(isinstance(client, Publisher) and client.has_more() for client in world.clients)
    mend = "Shorten it, or give its publishers a lower `rate`" if is_publishing else "Give it a shorter `duration`"
    return (
        f"The run was stopped before its end, at the limit of {scenario.max_events:,} events or "
        f"{MAX_MESSAGES:,} messages. {mend}."
    )


def _describe(world: World, rehearsal: Rehearsal) -> Run:
    scenario, node, last_row = world.scenario, world.node, world.trace.times[-1]
    end = last_row if world.stopped else scenario.duration or last_row
    publishers = [client for client in world.clients if isinstance(client, Publisher)]
    consumers = [client for client in world.clients if isinstance(client, Consumer)]
    return Run(
        world.trace.finish(),
        node.version.name,
        end,
        window=(scenario.warmup, end if world.stopped else scenario.duration),
        findings=[*rehearsal.findings, *node.findings, *_unsent(world, publishers, end)],
        stopped=world.stopped,
        is_looping=world.watchdog.has_stopped_run,
        reply_queues=frozenset(node.reply_queues),
        publishers=[each.name for each in publishers],
        scheduled=frozenset(each.name for each in publishers if each.spec.rate),
        ids={each.name: each.spec.ids for each in publishers if each.spec.ids},
        handlers={each.name: each.spec.concurrency for each in consumers},
        blocking=frozenset(name for name, spec in scenario.consumers.items() if spec.blocking),
        batching=frozenset(each.name for each in consumers if each.spec.ack_every > 1),
        autoscaled=frozenset(group for group, spec in scenario.consumers.items() if spec.autoscale),
        replicas=dict(rehearsal.outline.replicas),
        dependents=frozenset(each.name for each in consumers if each.spec.needs),
        healthy=frozenset(world.healthy),
        database_writes=world.database.connection.total_changes if world.database else 0,
        cpu=world.cpu.use(end),
        sends=Sends(world.send_numbers, world.send_times),
        pools={
            name: pool.use([group for group, spec in scenario.consumers.items() if spec.uses == name])
            for name, pool in world.pools.items()
        },
        uploads={each.name: each.upload.use() for each in world.clients},
        downloads={each.name: each.download.use() for each in world.clients},
        uptimes={each.name: each.uptimes for each in consumers},
    )


def _unsent(world: World, publishers: list[Publisher], end: int) -> Iterator[Finding]:
    """What a publisher never got to send is in no count, so a finding says it."""
    behind = Counter[str]()
    ran_dry = not world.scenario.duration and not world.stopped
    for client in (each for each in publishers if Fault.STOP not in each.faults):
        if ran_dry and (why := client.stranded()):
            of = f" of its {client.spec.count:,}" if client.spec.count else ""
            yield Finding("publisher-stuck", f"{client.name} published only {client.sequence:,}{of} messages: {why}.")
        elif unsent := client.overdue(end):
            behind[client.group] += unsent
    for name, unsent in behind.items():
        why, cure = _what_slows(next(each for each in publishers if each.group == name), end)
        text = f"{name} fell behind its schedule: about {unsent:,} messages were due but never published. {why}"
        yield Finding("behind-schedule", text, end, cure={f"publishers.{name}.{key}": cure[key] for key in cure})


def _what_slows(client: Publisher, end: int) -> tuple[str, dict[str, object]]:
    """And the settings that cure it, if it has any."""
    spec = client.spec
    if spec.rpc:
        return "It waits for each reply before it calls again. Spread the calls over more replicas.", {}
    if spec.lifecycle != "long-lived":
        return "It opens and closes for each message. Keep the channel open.", {"lifecycle": "long-lived"}
    if spec.confirm == 1 and 2 * client.sequence * client.rtt >= end - spec.start:
        return "It waits a round trip for each confirm. Confirm in batches.", {"confirm": 100}
    return "It was down or blocked, or its link or the broker could not take so many.", {}
