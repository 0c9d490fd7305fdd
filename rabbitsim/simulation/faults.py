"""The scenario's `events`: crashes, starts, restarts and alarms."""

from functools import partial

from rabbitsim.scenario.schema import EventSpec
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
    for client in world.clients:
        if event.crash in (client.name, client.group):
            client.crash()
        if event.start in (client.name, client.group):
            client.start()


def _end_downtime(world: World) -> None:
    if world.clock.now >= world.back_at:  # a later restart may have made it longer
        world.node.start()
