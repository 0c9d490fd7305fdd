"""The scenario's events as the timeline shows them, and the events that the timeline's menu can add."""

import math
from collections.abc import Iterator
from contextlib import suppress

from rabbitsim.model.nodes import node_names
from rabbitsim.model.trace import SECOND
from rabbitsim.playground.editing.parts import append, get, parts_of, put
from rabbitsim.render.player.moves import Json
from rabbitsim.scenario import Scenario, values
from rabbitsim.scenario.document import Bare, Map
from rabbitsim.scenario.schema import EVENTS
from rabbitsim.text import printable

# The label of any other kind of event is the kind and its subject, like "Crash node-1".
LABELS = {"slow": "Slow down {}", "restart": "Restart the {}", "alarm": "Raise a {} alarm"}
LENGTH_KEYS = {"restart": "downtime", "alarm": "duration", "slow": "duration"}
UPGRADE = ("redeploy", "broker")
SHARE_OF_RUN = 0.1  # how long a new restart or alarm lasts, and how long each node of an upgrade is down
NODE_FAULTS = {  # each with what it means
    "crash": "it dies, and its sockets close",
    "stop": "it shuts down cleanly",
    "freeze": "it goes silent",
    "drain": "maintenance mode",
    "isolate": "cut off from the other nodes",
    "start": "it comes back",
}
END_OF_RUN, LONGER_RUN = 0.98, 1.5  # shares of the run's length
MAX_FLAGS = 50
MAX_REPLICAS = 3  # of each client, in the menu


def _label(kind: str, subject: str) -> str:
    if (kind, subject) == UPGRADE:
        return "Rolling upgrade"
    return printable(LABELS[kind].format(subject) if kind in LABELS else f"{kind.capitalize()} {subject}")


def flags(data: Map) -> Iterator[Json]:
    """Yield the events that have a kind and a time. Any other event has a mistake, which the page shows elsewhere."""
    for part in list(parts_of(data, "events"))[:MAX_FLAGS]:
        for kind in [kind for kind in EVENTS if get(data, part.path(kind))][:1]:
            with suppress(ValueError):
                at = values.duration(get(data, part.path("at")))
                length = get(data, part.path(LENGTH_KEYS.get(kind, "downtime")))
                lasts = values.duration(length) if length else 0
                label = _label(kind, get(data, part.path(kind)))
                yield {"part": part.id, "label": label, "at": at / SECOND, "lasts": lasts / SECOND}


def choices(scenario: Scenario) -> list[Json]:
    clients = {**scenario.consumers, **scenario.publishers}
    crashes = [("crash", each) for name, client in clients.items() for each in client.names(name)[:MAX_REPLICAS]]
    starts = [("start", name) for event in scenario.events if (name := event.crash or event.stop)]
    of_nodes = [UPGRADE, *(("crash", node) for node in _nodes(scenario))] if _nodes(scenario) else []
    of_broker = [("restart", "broker"), ("alarm", "memory"), ("alarm", "disk")]
    offered = dict.fromkeys([*of_broker, *of_nodes, *starts, *crashes])
    return [{"label": _label(kind, subject), "key": kind, "to": subject} for kind, subject in offered]


def node_choices(scenario: Scenario) -> dict[str, list[Json]]:
    """Return the menu of each node of a cluster."""
    return {
        node: [
            {"label": f"{_label(kind, node)}: {text}", "key": kind, "to": node} for kind, text in NODE_FAULTS.items()
        ]
        for node in _nodes(scenario)
    }


def _nodes(scenario: Scenario) -> list[str]:
    return node_names(scenario.broker.nodes) if scenario.broker.nodes > 1 else []


def add(data: Map, kind: str, subject: str, at: float, run_length: float) -> None:
    """Add an event. The times are in seconds."""
    event = {"at": _seconds(at), kind: Bare(subject)}
    if key := "startup" if (kind, subject) == UPGRADE else LENGTH_KEYS.get(kind):
        event[key] = _seconds(float(f"{run_length * SHARE_OF_RUN:.1g}"))
    append(data, "events", event)
    if at >= END_OF_RUN * run_length:
        _lengthen(data, math.ceil(LONGER_RUN * run_length))


def _lengthen(data: Map, seconds: int) -> None:
    """Make the run last at least this long, because an event at the very end would show nothing."""
    with suppress(ValueError):
        if values.duration(get(data, ["duration"]) or "0s") < seconds * SECOND:
            put(data, ["duration"], _seconds(seconds))


def _seconds(time: float) -> Bare:
    return Bare(f"{time:f}".rstrip("0").rstrip(".") + "s")
