"""The scenario's `events`: crashes, stops, starts, redeployments, slowdowns, restarts and alarms."""

from functools import partial

from rabbitsim.model.life import Kind
from rabbitsim.model.trace import Fault
from rabbitsim.scenario.schema import EventSpec
from rabbitsim.simulation.clients.client import Client, Steps
from rabbitsim.simulation.world import World


def plan_faults(world: World) -> None:
    for event in world.scenario.events:
        world.plan(event.at, partial(_happen, world, event))


def _happen(world: World, event: EventSpec) -> None:
    node = world.node
    if event.restart:
        node.stop()
        world.back_at = max(world.back_at, event.at + event.downtime)
        world.plan(world.back_at, partial(_end_downtime, world))
    elif event.alarm:
        node.raise_alarm(event.alarm)
        if event.duration:
            world.plan(event.at + event.duration, partial(node.clear_alarm, event.alarm))
    elif event.slow:  # `slowdowns` does the slowing, so this only tells of it
        world.trace.note(Kind.SLOWED, client=event.slow)
        if event.duration:
            world.plan(event.at + event.duration, partial(world.trace.note, Kind.SPED_UP, client=event.slow))
    elif event.redeploy:
        world.clock.process(_redeploy(world, _named(world, event.redeploy), event.startup))
    for client in _named(world, event.crash):
        client.crash()
    for client in _named(world, event.stop):
        client.stop(Fault.STOP)
    for client in _named(world, event.start):
        client.start()


def _named(world: World, name: str | None) -> list[Client]:
    return [client for client in world.clients if name in (client.name, client.group)]


def _redeploy(world: World, replicas: list[Client], startup: int) -> Steps:
    """The next replica is stopped when the one before it is back at work."""
    for replica in replicas:
        if replica.running:
            yield replica.stop(Fault.STOP)
            started = world.clock.event()
            world.plan(world.clock.now + startup, started.succeed)
            yield started
            replica.start()
            if replica.process:
                yield replica.process


def _end_downtime(world: World) -> None:
    if world.clock.now >= world.back_at:  # a later restart may have made it longer
        world.node.start()
