"""An AsyncAPI document may say that a service gets a key from an exchange, and not through which queue.

Another source may bind a queue with that key. But that queue can belong to a shovel, or to a service that has no
document. So the service gets the queue only if its document lists the queue, or if the queue is named after it.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from rabbitsim.model.messaging import QueueId
from rabbitsim.scenario.definitions.shovels import read_shovels
from rabbitsim.scenario.definitions.source import BINDING, QUEUE, Declaration, Source, Warnings

Wish = tuple[str | None, str, str]  # a vhost, an exchange and a binding key
NO_QUEUE = (
    "AsyncAPI does not say which queue is bound to these exchanges, so a server-named queue is drawn. For the real "
    "queue, add the broker's definitions as a source"
)
GUESSED = (
    "AsyncAPI does not say through which queue '{service}' receives from an exchange. Name the queue in the channel's "
    "binding. Until then, this is a guess"
)


def name_queues(
    sources: Sequence[Source], declarations: Sequence[Declaration], warnings: Warnings
) -> set[tuple[str, QueueId]]:
    """Let each such service read the named queue, where only one queue fits. Return each service with its guesses."""
    scenarios = [each for source in sources for each in source.services]
    read = {(each.vhost, name) for each in scenarios for spec in each.consumers.values() for name in spec.queue}
    read |= set(_shovelled(declarations))
    unread: dict[Wish, set[str]] = defaultdict(set)
    for entry in (each.entry for each in declarations if each.kind is BINDING):
        if entry.destination_type == "queue" and (entry.vhost, entry.destination) not in read:
            unread[entry.vhost, entry.source, entry.routing_key].add(entry.destination)
    wishers: dict[Wish, set[str]] = defaultdict(set)
    listed: dict[str, set[str]] = defaultdict(set)  # by service: the queues that its document lists and does not use
    subscribers = []
    for source in (each for each in sources if each.asyncapi_title):
        unused = _unused_queues(source)
        for scenario in source.services:
            for name, spec in scenario.consumers.items():
                if to := spec.subscribe:
                    service, wishes = spec.service or name, [(scenario.vhost, to.exchange, key) for key in to.keys]
                    subscribers.append((scenario, name, service, wishes))
                    listed[service] |= unused
                    for wish in wishes:
                        wishers[wish].add(service)

    def queue_for(wish: Wish, service: str) -> str | None:
        def claimed_by(queue: str) -> list[str]:
            return [each for each in wishers[wish] if queue in listed[each] or _is_named_after(queue, each)]

        queues = [name for name in unread[wish] if claimed_by(name) == [service]]
        return queues[0] if len(queues) == 1 else None

    guesses = set()
    for scenario, name, service, wishes in subscribers:
        if all(found := [queue_for(wish, service) for wish in wishes]):
            queues = sorted(set(filter(None, found)))
            reads_queues = {"queue": tuple(queues), "subscribe": None}
            scenario.consumers[name] = scenario.consumers[name].model_copy(update=reads_queues)
            warnings[GUESSED.format(service=service)] += queues
            guesses |= {(service, QueueId(scenario.vhost or "/", queue)) for queue in queues}
    _warn(sources, warnings)
    return guesses


def _shovelled(declarations: Sequence[Declaration]) -> Iterator[tuple[str, str]]:
    """Yield the vhost and the name of each queue that a shovel reads."""
    for vhost, shovels in read_shovels(declarations).items():
        for end in (each.source for each in shovels if not each.source.is_exchange):
            yield end.elsewhere.removeprefix("in vhost ") or vhost or "/", end.name


def _unused_queues(source: Source) -> set[str]:
    """Return the queues that a document lists and does not use. Springwolf leaves out how a queue is bound."""
    used = {name for each in source.services for spec in each.consumers.values() for name in spec.queue}
    used |= {key for each in source.services for spec in each.publishers.values() for key in spec.routing_key}
    used |= {each.entry.destination for each in source.declarations if each.kind is BINDING}
    return {each.entry.name for each in source.declarations if each.kind is QUEUE} - used


def _warn(sources: Sequence[Source], warnings: Warnings) -> None:
    for source in (each for each in sources if each.asyncapi_title and _unused_queues(each)):
        for spec in (spec for each in source.services for spec in each.consumers.values()):
            if spec.subscribe:
                warnings[NO_QUEUE].append(spec.subscribe.exchange)


def _is_named_after(queue: str, service: str) -> bool:
    own = _words(service) - {"service", "api"}
    return bool(own) and own <= _words(queue)


def _words(name: str) -> set[str]:
    return {word.removesuffix("s") for word in re.findall(r"[^\W_]+", name.lower())}
