"""One plain sentence for each kind of row. `explain` and the player's captions both use them."""

from rabbitsim.analysis.words import listing
from rabbitsim.model.topology import DIRECT_REPLY_TO, Binding, Exchange, Policy, Queue, Route, Subscription, Visit
from rabbitsim.model.trace import Fact, Kind, Trace

PLAIN = {
    Kind.PUBLISHED: "{client} publishes {it}.",
    Kind.RESENT: "{client} never got a confirm for {it}, and sends it again.",
    Kind.FORWARDED: "{client} publishes {it} onward.",
    Kind.REPLIED: "{client} publishes the reply to {it}, addressed to its reply_to.",
    Kind.CONFIRMED: "{client} gets the broker's confirm for {it}.",
    Kind.NACKED: "{client} gets a nack for {it}: a queue refused it.",
    Kind.RETURNED: "{client} gets {it} back with 312 NO_ROUTE, because it was mandatory.",
    Kind.ANSWERED: "{client} receives the reply to {it}, and matches it by its correlation id.",
    Kind.TIMED_OUT: "{client} stops waiting for the reply to {it}.",
    Kind.ENQUEUED: "{It} joins {queue}.",
    Kind.RECEIVED: "{It} reaches {client}.",
    Kind.STARTED: "{client} starts work on {it}.",
    Kind.COMPLETED: "{client} completes {it}.",
    Kind.FAILED: "{client} fails on {it}: {detail}.",
    Kind.APPLIED: "The poller takes {it} from the inbox of {client} and completes it.",
    Kind.DEFERRED: "The poller fails on {it}: {detail}.",
    Kind.OPENED: "{client} opens a {detail}.",
    Kind.CLOSED: "A {detail} of {client} closes.",
}

# For when the row's detail is false, and true.
EITHER = {
    Kind.DELIVERED: ("{Queue} delivers {it} to {client}.", "{Queue} delivers {it} again, to {client}."),
    Kind.ACKED: ("The broker gets the ack for {it} from {client}.", "With auto-ack, {queue} forgets {it} at once."),
    Kind.STORED: (
        "{client} writes {it} to the inbox table.",
        "{client} finds {it} in the inbox already, and drops it.",
    ),
    Kind.GAVE_UP: ("{client} gives up on {it}.", "The poller gives up on {it}, and writes it to dead_letters."),
}

CAUSES = {
    "nack": "{client} asked for that with a nack",
    "rejected": "{client} rejected it",
    "expired": "its TTL ran out",
    "overflow": "the queue is at its length limit",
    "delivery limit": "it came back more often than the delivery limit allows",
    "restart": "the broker went down",
    "connection lost": "the connection of {client} broke",
    "connection closed": "the connection of {client} closed",
    "channel closed": "the channel of {client} closed",
    "ack timeout": "{client} did not ack in time, and the broker closed its channel",
    "recover": "{client} asked for that with basic.recover",
    "unroutable": "it reached no queue, and an exchange stores nothing",
    "unroutable reply": "the caller's reply queue is gone",
    "unroutable dead letter": "the dead-letter exchange is missing or has no route for it",
    "dead-letter cycle": "it would come back to a queue with no rejection on the way",
    "auto-ack crash": "{client} went down with it, and with auto-ack the broker had kept no copy",
    "auto-ack failure": "the handler failed, and with auto-ack the broker had kept no copy",
    "given up": "{client} has nowhere to park it",
    "rolled back": "its transaction was rolled back",
    "purged": "the queue was purged",
    "queue deleted": "the queue was deleted",
    "queue expired": "the queue went unused for longer than x-expires",
}
WITH_CAUSE = {
    Kind.REQUEUED: "{It} goes back into {queue}: {cause}.",
    Kind.DEAD_LETTERED: "{Queue} dead-letters {it}: {cause}.",
    Kind.DROPPED: "{Queue} drops {it}: {cause}.",
    Kind.LOST: "{It} is lost: {cause}.",
}

ABANDONED = {
    "outbound": "{It} never reaches the broker: the connection of {client} is gone.",
    "in flight": "{It} was on its way to {client}, and never arrives.",
    "buffered": "{client} loses {it} from its buffer.",
    "handling": "{client} stops in the middle of {it}.",
}

# When it begins, and when it ends.
FAULTS = {
    "crash": ("{client} crashes.", "{client} starts again."),
    "out of memory": ("{client} runs out of memory and crashes.", "{client} starts again."),
    "restart": ("The broker goes down.", "The broker is back."),
    "blocked": ("The broker stops reading from {client}: it is blocked.", "The broker reads from {client} again."),
}
ALARM = ("The broker raises a {detail}.", "The {detail} clears.")


def sentence(fact: Fact, it: str = "it") -> str:
    """`it` stands for the message: "it", or "message 17"."""
    kind, queue, client, detail = fact
    if kind is Kind.ROUTED:
        return _routing(detail, it)
    if kind in (Kind.DECLARED, Kind.DELETED):
        return _topology_change(detail, kind is Kind.DECLARED)
    if kind is Kind.REQUEUED and detail == "stream":
        template = "{client} lets go of {it} without an ack. A stream keeps it, but does not send it again."
    elif kind in EITHER:
        template = EITHER[kind][bool(detail)]
    elif kind in (Kind.FAULT, Kind.RECOVERED):
        template = FAULTS.get(detail, ALARM)[kind is Kind.RECOVERED]
    else:
        template = ABANDONED[detail] if kind is Kind.ABANDONED else PLAIN.get(kind) or WITH_CAUSE[kind]
    cause = CAUSES.get(detail, str(detail)).format(client=client) if kind in WITH_CAUSE else ""
    if kind is Kind.DROPPED and detail == "restart":
        cause += ", and only a persistent message in a durable queue survives that"
    where = _queue(queue)
    return template.format(client=client, detail=detail, cause=cause, it=it, It=_up(it), queue=where, Queue=_up(where))


def is_about_reply(fact: Fact, trace: Trace) -> bool:
    """In a simulation a reply travels under its request's number."""
    if fact.kind is Kind.LOST:
        return trace.simulated and fact.detail == "unroutable reply"
    queue = fact.detail.key if fact.kind is Kind.ROUTED and not fact.detail.exchange else fact.queue
    return trace.simulated and queue in trace.reply_queues and fact.kind is not Kind.ANSWERED


def _up(text: str) -> str:
    return text[:1].upper() + text[1:]


def _queue(name: str) -> str:
    return "the direct reply-to path" if name.startswith(DIRECT_REPLY_TO) else f"queue '{name}'"


def _destination(binding: Binding) -> str:
    return f"exchange '{binding.destination}'" if binding.to_exchange else _queue(binding.destination)


def _binding(binding: Binding, exchange: Exchange) -> str:
    if exchange.type == "headers":
        condition = ", ".join(f"{name}={value}" for name, value in binding.arguments.items())
        return f"{{{condition}}} to {_destination(binding)}"
    return f"'{binding.key}' to {_destination(binding)}"


def _routing(route: Route, it: str) -> str:
    if not route.visits:
        return f"There is no exchange '{route.exchange}' to take {it}."
    return " ".join(_visit(visit, route.key, "it" if index else it) for index, visit in enumerate(route.visits))


def _visit(visit: Visit, key: str, it: str) -> str:
    exchange = visit.exchange
    reached = listing([_destination(binding) for binding in visit.matched])
    if not exchange.name:
        if reached:
            return f"The default exchange sends {it} to {reached}, which its routing key names."
        return f"The default exchange finds no queue named '{key}' for {it}."

    subject = f"{exchange.type.capitalize()} exchange '{exchange.name}'"
    if not visit.bindings:
        verdict = f"{subject} has no bindings for {it}"
    elif exchange.type == "fanout":
        verdict = f"{subject} copies {it} to {reached}"
    else:
        matched = set(visit.matched)
        hits = listing([_binding(each, exchange) for each in visit.matched])
        misses = listing([_binding(each, exchange) for each in visit.bindings if each not in matched])
        outcomes = [f"{hits} {'match' if len(matched) > 1 else 'matches'}"] if hits else []
        if misses:
            outcomes.append(f"no match for {misses}")
        looks_at = "by its headers" if exchange.type == "headers" else f"with key '{key}'"
        verdict = f"{subject} routes {it} {looks_at}: {'; '.join(outcomes)}"
    return verdict + (
        "." if visit.alternate is None else f", so it goes to the alternate exchange '{visit.alternate}'."
    )


def _topology_change(value: object, appears: bool) -> str:
    verb = "is declared" if appears else "is deleted"
    match value:
        case Exchange():
            return f"{value.type.capitalize()} exchange '{value.name}' {verb}."
        case Queue():
            return f"{_up(_queue(value.name))} {verb}."
        case Binding():
            key = f" with key '{value.key}'" if value.key else ""
            return f"{_up(_destination(value))} is {'bound to' if appears else 'unbound from'} '{value.source}'{key}."
        case Subscription():
            return f"{value.client} {'subscribes to' if appears else 'leaves'} {_queue(value.queue)}."
    assert isinstance(value, Policy)
    return f"Policy '{value.name}' is {'set' if appears else 'cleared'}."
