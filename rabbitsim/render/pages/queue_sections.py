"""Two sections of a service's or an exchange's page: the queues' settings, and what a failure leads to."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence

from rabbitsim.grouping import grouped
from rabbitsim.model.messaging import Arrival, FailurePolicy, QueueId
from rabbitsim.model.topology import DEFAULT_DELIVERY_LIMIT, DeadLetterTarget, Queue, Subscription
from rabbitsim.model.trace import MILLISECOND
from rabbitsim.render.diagram import details
from rabbitsim.render.pages.markdown import bullets, cell, code, table, text
from rabbitsim.render.pages.wording import Wording, every
from rabbitsim.text import plural

ANSWERS = {
    "requeue": "requeues a message that fails, with `basic.nack`",
    "reject-and-requeue": "requeues a message that fails, with `basic.reject`",
    "reject": "rejects a message that fails, without requeueing it",
    "ignore": "never answers a message that fails, so the message stays unacked",
}
IN_MILLISECONDS = ("message-ttl", "expires", "consumer-timeout", "delayed-retry-min", "delayed-retry-max")


def settings_section(words: Wording, queues: Sequence[QueueId], service: str | None = None) -> list[str]:
    """Queues that have the same settings share a row."""
    rows = defaultdict(list)
    for id in queues:
        queue = words.messaging.queues.get(id, Queue(id.name))
        consumer = (details.subscription_label(each, queue.type) for each in _subscriptions(words, id, service))
        rows[_kind(queue), cell(_settings(queue)) or "RabbitMQ's defaults", cell(filter(None, consumer))].append(id)
    lines = [(cell(map(words.queue, ids)), *row) for row, ids in rows.items()]
    return ["## Settings in effect", table(("Queue", "Type", "Settings", "Consumer"), lines)]


def _subscriptions(words: Wording, queue: QueueId, service: str | None) -> list[Subscription]:
    return [each for each in words.messaging.readers.get(queue, ()) if each.client == service]


def _kind(queue: Queue) -> str:
    lifetime = "exclusive" if queue.exclusive else "durable" if queue.durable else "transient"
    return ", ".join([text(queue.type), lifetime, *(["auto-delete"] if queue.auto_delete else [])])


def _settings(queue: Queue) -> Iterator[str]:
    for name, value in sorted(queue.settings.items()):
        if name == "queue-type":
            continue
        if name in IN_MILLISECONDS or name == "max-length-bytes":
            shown = text(details.in_units(value, details.SIZES if name == "max-length-bytes" else details.DURATIONS))
        else:
            shown = code(value if isinstance(value, str) and value else json.dumps(value, sort_keys=True, default=str))
        yield f"{text(name)}: {shown}" + ("" if queue.arguments.get(f"x-{name}") == value else " (from a policy)")
    if queue.type == "quorum" and "delivery-limit" not in queue.settings:
        yield f"delivery-limit: {code(str(DEFAULT_DELIVERY_LIMIT))} (the default)"


def failure_section(words: Wording, queues: Sequence[QueueId], service: str | None = None) -> list[str]:
    """Queues in which a failure has the same effects are described together."""
    groups = grouped((bullets(_failures(words, id, service)), words.queue(id)) for id in queues)
    blocks = ["## When a message fails"]
    for effects, names in groups.items():
        blocks += [f"In {every(names)}:", effects]
    return blocks


def _failures(words: Wording, id: QueueId, service: str | None) -> Iterator[str]:
    queue, own = words.messaging.queues.get(id, Queue(id.name)), _subscriptions(words, id, service)
    who = "the service" if service else "a consumer"
    if queue.type == "stream":
        yield f"A stream keeps the message but does not deliver it again. To retry, {who} reads from its offset."
        return
    is_limited = bool(queue.settings.keys() & {"max-length", "max-length-bytes"})
    policy = words.messaging.failure_policies.get((service or "", id.name), FailurePolicy())
    refuses = is_limited and queue.settings.get("overflow") == "reject-publish"
    causes = []
    if uses_auto_ack := bool(own) and all(each.auto_ack for each in own):
        yield "The service uses auto-ack, so **a message that fails is lost**. The queue forgets it on delivery."
    else:
        yield from _policy(words, id, policy)
        yield f"If {who} requeues the message, or disconnects before its ack, {_redelivery(words, queue)}"
        causes.append(f"{who} rejects it without requeueing")
        causes += [] if queue.delivery_limit is None else ["it passes the delivery limit"]
    if "message-ttl" in queue.settings:
        causes.append(f"it has waited {text(details.in_units(queue.settings['message-ttl'], details.DURATIONS))}")
    if is_limited and not refuses:
        causes.append("the queue is full")
    if causes:
        yield from _dead_lettering(words, id, queue, ", or if ".join(causes))
    comes_back = any(each.queue == id for each in words.messaging.dead_letters.get(id, ()))
    if comes_back and not uses_auto_ack and policy.attempts is None and policy.max_age is None:
        yield (
            f"**RabbitMQ never ends this loop.** A message that is rejected every time comes back forever, unless "
            f"{who} counts the attempts in the {code('x-death')} header and gives up."
        )
    if refuses:
        yield (
            "While the queue is full, **it refuses new messages**, and does not dead-letter them. A publisher that "
            f"uses confirms gets a {code('basic.nack')}. Other publishers are not told."
        )


def _dead_lettering(words: Wording, id: QueueId, queue: Queue, when: str) -> Iterator[str]:
    if (target := queue.dead_letter_target) is None:
        yield f"**The message is dropped** if {when}. The queue has no dead-letter exchange."
        return
    yield f"The message is dead-lettered if {when}. The message then goes to {_target(words, id.vhost, target)}."
    if arrivals := words.messaging.dead_letters[id]:
        yield from dict.fromkeys(_fate(words, id, arrival) for arrival in arrivals)
        if lost := words.messaging.lost_dead_letters.get(id):
            yield f"With the routing key {' or '.join(map(words.key, lost))}, it reaches no queue, so **it is lost**."
    else:
        yield "From there the message reaches no queue, so **it is lost**."


def _policy(words: Wording, queue: QueueId, policy: FailurePolicy) -> Iterator[str]:
    if policy.answer:
        yield f"The service {ANSWERS[policy.answer]}."
    if policy.republishes_to:
        queues = ", then to ".join(map(code, policy.republishes_to))
        yield f"The service acks a message that fails, and publishes it again: to {queues}."
    limits = [] if policy.attempts is None else [f"after {plural(policy.attempts, 'attempt')}"]
    if policy.max_age is not None:
        limits.append(f"when the message is {details.in_units(policy.max_age // MILLISECOND, details.DURATIONS)} old")
    if limits:
        fate = "**The message is then lost.**"
        if policy.parks_at:
            fate = f"The service first publishes the message to {_target(words, queue.vhost, policy.parks_at)}."
        yield f"The service gives up {', or '.join(limits)}, and acks the message. {fate}"


def _target(words: Wording, vhost: str, target: DeadLetterTarget) -> str:
    key = "its own routing key" if target.key is None else f"the routing key {words.key(target.key)}"
    return f"{'the exchange ' * bool(target.exchange)}{words.exchange(vhost, target.exchange)} with {key}"


def _redelivery(words: Wording, queue: Queue) -> str:
    delay = details.delayed_retry(queue)
    again = "the queue delivers the message again" + (f" ({text(delay)})" if delay else "")
    if queue.delivery_limit is None:
        return f"{again}. There is no limit to how often."
    nacks = f" A {code('basic.nack')} does not count towards that limit." if words.messaging.nack_is_no_failure else ""
    return f"{again}. The delivery limit is {queue.delivery_limit:,}.{nacks}"


def _fate(words: Wording, source: QueueId, arrival: Arrival) -> str:
    remarks = words.remarks(arrival)
    if arrival.queue is None:
        return f"From there the message goes to {text(arrival.elsewhere)}{remarks}."
    if arrival.queue == source:
        return f"From there the message comes back to the same queue{remarks}."
    readers = words.readers(arrival.queue)
    has_services = bool(words.messaging.vhosts[arrival.queue.vhost].subscriptions)
    read = f" That queue is read by {readers}." if readers else " No service reads that queue." if has_services else ""
    return f"From there the message goes to the queue {words.queue(arrival.queue)}{remarks}.{read}"
