"""One plain sentence for each kind of row. `explain`, the player's captions and the live log all use them."""

from collections.abc import Mapping

from rabbitsim.analysis.formatting import listing
from rabbitsim.model.handshake import RoundTrip
from rabbitsim.model.life import Cause, Kind, Place
from rabbitsim.model.topology import (
    DELAYED_TYPE,
    DIRECT_REPLY_TO,
    Binding,
    Declaration,
    Exchange,
    Policy,
    Queue,
    Route,
    Subscription,
    Visit,
)
from rabbitsim.model.trace import ExchangeName, Fact, Fault, Flag, Refusal, Scope, SharedPrefetch, Unavailable
from rabbitsim.text import capitalized

MAX_LABEL_LENGTH = 24
Owners = Mapping[str, str] | None  # for each server-named queue: the client after which a sentence names it

# By kind.
SENTENCES = {
    Kind.PUBLISHED: "{client} publishes {it}.",
    Kind.RESENT: "{client} never got a confirm for {it}, and sends it again.",
    Kind.FORWARDED: "{client} forwards {it}.",
    Kind.REPLIED: "{client} publishes the reply to {it}, addressed to its reply_to.",
    Kind.CONFIRMED: "{client} gets the broker's confirm for {it}.",
    Kind.NACKED: "{client} gets a nack for {it}: a queue refused it, or was down.",
    Kind.RETURNED: "{client} gets {it} back with 312 NO_ROUTE, because it was mandatory.",
    Kind.ANSWERED: "{client} receives the reply to {it}, and matches it by its correlation id.",
    Kind.TIMED_OUT: "{client} stops waiting for the reply to {it}.",
    Kind.ENQUEUED: "{It} enters {queue}.",
    Kind.RECEIVED: "{It} reaches {client}.",
    Kind.STARTED: "{client} starts work on {it}.",
    Kind.HELD_UP: "{client} cannot continue with {it}, because resource '{detail}' is fully in use.",
    Kind.RESUMED: "{client} gets resource '{detail}', and continues with {it}.",
    Kind.COMPLETED: "{client} completes {it}.",
    Kind.FAILED: "{client} fails on {it}: {detail}.",
    Kind.APPLIED: "The poller takes {it} from the inbox of {client} and completes it.",
    Kind.DEFERRED: "The poller fails on {it}: {detail}.",
    Kind.DELIVERED: "{Queue} delivers {it} to {client}.",
    Kind.SKIPPED: "The filter of {client} skips {it}.",
    Kind.ACKED: "The broker gets the ack for {it} from {client}.",
    Kind.REQUEUED: "{It} goes back into {queue}: {cause}.",
    Kind.DELAYED: "{It} goes back into {queue}, which delays its retry: {cause}.",
    Kind.DUE: "{It} is ready again in {queue}.",
    Kind.RELEASED: "{client} releases {it} without an ack. A stream keeps the message, but does not requeue it.",
    Kind.DEAD_LETTERED: "{Queue} dead-letters {it}: {cause}.",
    Kind.HELD: "{Queue} holds {it} and will try again: {cause}.",
    Kind.DROPPED: "{Queue} drops {it}: {cause}.",
    Kind.LOST: "{It} is lost: {cause}.",
    Kind.STORED: "{client} writes {it} to the inbox table.",
    Kind.GAVE_UP: "{client} gives up on {it}.",
    Kind.OPENED: "{client} opens a {detail}.",
    Kind.CLOSED: "A {detail} of {client} closes.",
    Kind.FAULT: "The broker raises a {detail}.",
    Kind.RECOVERED: "The {detail} clears.",
    Kind.KILLED: "{client} has not finished within its grace period, and is killed.",
    Kind.SLOWED: "{client} slows down.",
    Kind.SPED_UP: "A slowdown of {client} ends.",
    Kind.NOTHING: "",
    Kind.KEPT: "{Queue} cannot be reached, so the broker holds {it} back and sends no confirm yet.",
    Kind.LET_THROUGH: "The broker stops holding {it} back from {queue}.",
    Kind.PLACED: "{Queue} lives on {detail}.",
    Kind.CONNECTED: "{client} is connected to {detail}.",
    Kind.UNANSWERED: "{client} has heard nothing from {detail} for too long, and closes the connection.",
    Kind.DISCONNECTED: "The other nodes have heard nothing from {client} for a minute, and now treat it as down.",
    Kind.SUPERSEDED: "The {detail} of {client} ends, because the node goes down.",
    Kind.ELECTED: "{client} is elected as the leader of {queue}.",
    Kind.AVAILABLE: "{Queue} is available again.",
}

# These replace SENTENCES for a certain detail, or for a certain place that the copy leaves.
VARIANTS: dict[tuple[Kind, object], str] = {
    # This does not say "again", because a dead letter can have the flag on its first delivery from its new queue.
    (Kind.DELIVERED, Flag.REDELIVERED): "{Queue} delivers {it} to {client}, marked as redelivered.",
    (Kind.ACKED, Flag.AUTO_ACK): "With auto-ack, {queue} removes {it} at once.",
    (Kind.DISCARDED, Flag.DUPLICATE): "{client} finds {it} in the inbox already, and drops it.",
    (Kind.DISCARDED, Flag.LATE): "{client} is no longer waiting for {it}, and drops it.",
    (Kind.DROPPED, Cause.RESTART): (
        "{Queue} drops {it}: {cause}, and only a persistent message in a durable queue survives a restart."
    ),
    (Kind.GAVE_UP, Place.INBOX): "The poller gives up on {it}, and writes it to dead_letters.",
    (Kind.ABANDONED, Place.OUTBOUND): "{It} never reaches the broker: the connection of {client} is gone.",
    (Kind.ABANDONED, Place.IN_FLIGHT): "{It} was on its way to {client}, and never arrives.",
    (Kind.ABANDONED, Place.BUFFERED): "{client} loses {it} from its buffer.",
    (Kind.ABANDONED, Place.HANDLING): "{client} stops in the middle of {it}.",
    (Kind.CLOSED, Cause.MISSED_HEARTBEATS): "{client} has missed its heartbeats, so the broker drops its connection.",
    (Kind.FAULT, Fault.CRASH): "{client} crashes.",
    (Kind.FAULT, Fault.STOP): "{client} is told to stop. It takes no new messages, and finishes its current work.",
    (Kind.FAULT, Fault.OUT_OF_MEMORY): "{client} runs out of memory and crashes.",
    (Kind.FAULT, Fault.RESTART): "The broker goes down.",
    (Kind.FAULT, Fault.BLOCKED): "The broker blocks {client}, and stops reading from its connection.",
    (Kind.FAULT, Fault.OUT_OF_CHANNELS): (
        "{client} cannot publish, because its connection has as many open channels as the broker allows."
    ),
    (
        Kind.RECOVERED,
        Fault.OUT_OF_CHANNELS,
    ): "The connection of {client} closes, which also closes its leaked channels.",
    (Kind.RECOVERED, Fault.CRASH): "{client} starts again.",
    (Kind.RECOVERED, Fault.STOP): "{client} starts again.",
    (Kind.RECOVERED, Fault.OUT_OF_MEMORY): "{client} starts again.",
    (Kind.RECOVERED, Fault.RESTART): "The broker is back.",
    (Kind.RECOVERED, Fault.BLOCKED): "The broker reads from {client} again.",
    (Kind.FAULT, Fault.SHUTDOWN): "{client} shuts down, and closes its connections.",
    (Kind.FAULT, Fault.NODE_CRASH): "{client} crashes, and its sockets close.",
    (Kind.FAULT, Fault.FREEZE): "{client} freezes. Its sockets stay open, so nobody is told.",
    (Kind.FAULT, Fault.DRAIN): "{client} is drained: it closes its connections, and leaves its quorum queues.",
    (Kind.FAULT, Fault.ISOLATION): "{client} is cut off from the other nodes, but not from its clients.",
    (Kind.RECOVERED, Fault.SHUTDOWN): "{client} starts again.",
    (Kind.RECOVERED, Fault.NODE_CRASH): "{client} starts again.",
    (Kind.RECOVERED, Fault.FREEZE): "{client} wakes up, and reads what is waiting in its sockets.",
    (Kind.RECOVERED, Fault.DRAIN): "{client} leaves maintenance mode.",
    (Kind.RECOVERED, Fault.ISOLATION): "{client} can reach the other nodes again.",
    (Kind.UNAVAILABLE, Unavailable.NO_LEADER): "{Queue} has no working leader, and waits for an election.",
    (Kind.UNAVAILABLE, Unavailable.NO_MAJORITY): "{Queue} stops, because it lacks a majority of its members.",
    (Kind.UNAVAILABLE, Unavailable.HOME_DOWN): "{Queue} stops, because a classic queue exists on only one node.",
}

# What a client does with each round trip. The keys are those of `handshake.FRAMES`.
PURPOSES = {
    "TCP": "opens a TCP connection",
    "TLS": "sets up encryption",
    "connection.start": "starts the AMQP handshake",
    "connection.tune": "logs in",
    "connection.open": "opens the virtual host",
    "channel.open": "opens a channel",
    "confirm.select": "turns on confirms",
    "queue.declare": "declares a reply queue",
    "basic.consume": "subscribes to its replies",
    "queue.delete": "deletes its reply queue",
    "channel.close": "closes the channel",
    "connection.close": "closes the connection",
}

CAUSES = {
    Cause.NACK: "{client} requeued it with a nack",
    Cause.REJECT: "{client} requeued it with basic.reject",
    Cause.REJECTED: "{client} rejected it",
    Cause.EXPIRED: "its TTL ran out",
    Cause.OVERFLOW: "the queue is at its length limit",
    Cause.DELIVERY_LIMIT: "it was requeued more often than the delivery limit allows",
    Cause.RESTART: "the broker went down",
    Cause.NODE_DOWN: "the node of {client} went down",
    Cause.MAINTENANCE: "the node of {client} was drained",
    Cause.UNREACHABLE: "the queue lost contact with the node of {client}, and has stopped waiting for that node",
    Cause.NOT_ON_DISK: "the node crashed before the message was written to disk",
    Cause.HOME_DOWN: "the queue's node is down or unreachable",
    Cause.CONNECTION_LOST: "the connection of {client} broke",
    Cause.MISSED_HEARTBEATS: "{client} missed its heartbeats, and the broker dropped its connection",
    Cause.CONNECTION_CLOSED: "the connection of {client} closed",
    Cause.CHANNEL_CLOSED: "the channel of {client} closed",
    Cause.ACK_TIMEOUT: "{client} did not ack in time, and the broker closed its channel",
    Cause.CONSUMER_TIMEOUT: "{client} did not ack in time, and the queue cancelled the consumer",
    Cause.RECOVER: "{client} requeued it with basic.recover",
    Cause.UNROUTABLE: "it reached no queue, and an exchange stores nothing",
    Cause.UNROUTABLE_REPLY: "the caller's reply queue is gone",
    Cause.UNROUTABLE_DEAD_LETTER: "the dead-letter exchange is missing or has no route for it",
    Cause.DEAD_LETTER_CYCLE: "it is in a dead-letter cycle in which no consumer rejects it",
    Cause.TARGET_FULL: "the queue that should receive the dead letter is at its length limit",
    Cause.BEHIND_OTHERS: "earlier dead letters have to be passed on first",
    Cause.AUTO_ACK_CRASH: "{client} went down while holding it, and with auto-ack the broker had kept no copy",
    Cause.AUTO_ACK_FAILURE: "the handler failed, and with auto-ack the broker had kept no copy",
    Cause.GIVEN_UP: "{client} gave up, and has no queue for failed messages",
    Cause.ROLLED_BACK: "its transaction was rolled back",
    Cause.PURGED: "the queue was purged",
    Cause.QUEUE_DELETED: "the queue was deleted",
    Cause.QUEUE_EXPIRED: "the queue went unused for longer than x-expires",
}

WHEREABOUTS = {
    Place.OUTBOUND: "on its way to the broker, which has not read it",
    Place.WITH_PUBLISHER: "with {client}, which has not resent it",
    Place.READY: "in {queue}",
    Place.DELAYED: "in {queue}, which delays its retry",
    Place.HELD: "held by {queue}",
    Place.UNACKED: "with {client}",
    Place.IN_FLIGHT: "on its way to {client}",
    Place.BUFFERED: "in the buffer of {client}",
    Place.HANDLING: "being handled by {client}",
    Place.INBOX: "in the inbox table",
    Place.DEAD_LETTERS_TABLE: "in the dead_letters table",
}


def sentence(fact: Fact, it: str = "it", owners: Owners = None) -> str:
    """Return the sentence for a fact. The parameter `it` is the word for the message: "it", or "message 17"."""
    kind, queue, client, detail, moves = fact
    if isinstance(detail, Route):
        return _routing(detail, it, owners)
    if isinstance(detail, ExchangeName):
        return f"Exchange '{detail}' holds {it} until its x-delay is over."
    if isinstance(detail, RoundTrip):
        return " ".join(round_trip_sentences(client, detail))
    if isinstance(detail, Refusal):
        return _refusal(detail, client)
    if isinstance(detail, Declaration):
        return _topology_change(detail, kind is Kind.DECLARED, owners)
    if fact.is_return:
        return f"Returned: {it} reached no queue, and goes back to {client} because it is mandatory."
    if isinstance(detail, SharedPrefetch):
        limit = f"a prefetch of {detail:,}" if detail else "no prefetch limit"
        return f"{client} shares {limit} with the other consumers of its channel."
    template = VARIANTS.get((kind, detail or (moves[0].source if moves else None))) or SENTENCES[kind]
    cause = CAUSES[detail].format(client=client) if isinstance(detail, Cause) else ""
    where = _queue(queue, owners)
    capitals = {"It": capitalized(it), "Queue": capitalized(where)}
    return template.format(client=client, detail=detail, cause=cause, it=it, queue=where, **capitals)


def round_trip_sentences(client: str, trip: RoundTrip) -> tuple[str, str]:
    """Return what a round trip is for, and which frames it has."""
    frames = f"It sends {trip.request}, and the {trip.peer} answers with {trip.reply}."
    return f"{client} {PURPOSES[trip.name]}, which takes a round trip.", frames


def subject(fact: Fact, is_reply: bool, message: str = "it") -> str:
    """Return the words for a row's copy. The sentences of REPLIED and ANSWERED already say "the reply"."""
    if not is_reply or fact.kind in (Kind.REPLIED, Kind.ANSWERED):
        return message
    return "the reply" if message == "it" else f"the reply to {message}"


def message_name(number: int, label: str | None) -> str:
    if not label:
        return f"message {number}"
    return f"message {number} ({label if len(label) <= MAX_LABEL_LENGTH else label[:MAX_LABEL_LENGTH] + '…'!r})"


def whereabouts(place: Place, arrival: Fact) -> str:
    if arrival.kind is Kind.KEPT:
        return f"in the broker, which cannot reach {_queue(arrival.queue)}"
    holder = f"exchange '{arrival.detail}'" if isinstance(arrival.detail, ExchangeName) else _queue(arrival.queue)
    return WHEREABOUTS[place].format(queue=holder, client=arrival.client)


def shadowed_policy(queue: Queue, key: str) -> str | None:
    """Return the cause and the fix, if a queue lacks this setting because one policy overrides another."""
    if key not in queue.shadowed:
        return None
    loser, winner = queue.shadowed[key]
    return (
        f"Policy '{loser}' has a {key}, but only '{winner}' applies to '{queue.name}': RabbitMQ does not merge "
        f"policies, and the highest priority wins. Add {key} to '{winner}'."
    )


def _refusal(refusal: Refusal, client: str) -> str:
    what = "channel" if refusal.closes is Scope.CHANNEL else "connection"
    act = f"refuses the {refusal.method} of {client}, and closes its {what}"
    if not refusal.method:
        act = f"closes the {what} of {client}"
    return f"The broker {act}: {refusal.code} {refusal.text.removesuffix('.')}. {refusal.fix}".rstrip()


def _queue(name: str, owners: Owners = None) -> str:
    if owners and name in owners:
        return f"the queue of {owners[name]}"
    return "the direct reply-to path" if name.startswith(DIRECT_REPLY_TO) else f"queue '{name}'"


def _destination(binding: Binding, owners: Owners) -> str:
    return f"exchange '{binding.destination}'" if binding.to_exchange else _queue(binding.destination, owners)


def _conditions(binding: Binding) -> str:
    return f"{{{', '.join(f'{name}={value}' for name, value in binding.arguments.items())}}}"


def _options(subscription: Subscription) -> str:
    options = {
        "auto-ack": subscription.auto_ack,
        f"prefetch {subscription.prefetch:,}": subscription.prefetch and not subscription.auto_ack,
        f"a shared prefetch of {subscription.shared_prefetch:,}": subscription.shared_prefetch,
        f"x-priority {subscription.priority}": subscription.priority,
        "exclusive use": subscription.exclusive,
    }
    return listing([option for option, holds in options.items() if holds])


def _binding(binding: Binding, exchange: Exchange, owners: Owners) -> str:
    if exchange.routes_as == "headers":
        return f"{_conditions(binding)} of {_destination(binding, owners)}"
    return f"'{binding.key}' of {_destination(binding, owners)}"


def exchange_title(exchange: Exchange) -> str:
    kind = "delayed" if exchange.type == DELAYED_TYPE else exchange.type
    return f"{kind.capitalize()} exchange '{exchange.name}'" if exchange.name else "The default exchange"


def _routing(route: Route, it: str, owners: Owners) -> str:
    if not route.visits:
        return f"There is no exchange '{route.exchange}' to take {it}."
    return " ".join(_visit(visit, route.key, "it" if n else it, owners) for n, visit in enumerate(route.visits))


def _visit(visit: Visit, key: str, it: str, owners: Owners) -> str:
    exchange = visit.exchange
    reached = listing([_destination(binding, owners) for binding in visit.matched])
    if not exchange.name:
        if reached:
            return f"The default exchange sends {it} to {reached}, whose name is the routing key."
        return f"The default exchange finds no queue named '{key}' for {it}."

    subject = exchange_title(exchange)
    if visit.holds:
        verdict = f"{subject} does not route {it} yet, because of its header x-delay"
    elif not visit.bindings:
        verdict = f"{subject} has no bindings for {it}"
    elif exchange.routes_as in ("x-consistent-hash", "x-modulus-hash"):
        hashed = exchange.arguments.get("hash-header") or exchange.arguments.get("hash-property") or f"key '{key}'"
        verdict = f"Hash exchange '{exchange.name}' sends {it} to {reached}, by the hash of its {hashed}"
    elif exchange.routes_as == "fanout":
        verdict = f"{subject} copies {it} to {reached}"
    else:
        matched = set(visit.matched)
        hits = listing([_binding(each, exchange, owners) for each in visit.matched])
        missed = (_binding(each, exchange, owners) for each in visit.bindings if each not in matched)
        misses = listing(missed, count=len(visit.bindings) - len(matched))
        by_headers = exchange.routes_as == "headers"
        looks_at, match = ("by its headers", "they match") if by_headers else (f"with key '{key}'", "the key matches")
        outcomes = [f"{match} the binding{'s' if len(matched) > 1 else ''} {hits}"] if hits else []
        if misses:
            outcomes.append(f"no match for {misses}")
        verdict = f"{subject} routes {it} {looks_at}: {'; '.join(outcomes)}"
    onward = "" if visit.alternate is None else f", so it goes to the alternate exchange '{visit.alternate}'"
    return f"{verdict}{onward}."


def _topology_change(value: Declaration, appears: bool, owners: Owners) -> str:
    verb = "is declared" if appears else "is deleted"
    match value:
        case Exchange():
            return f"{exchange_title(value)} {verb}."
        case Queue(exclusive=True) if not appears:
            return (
                f"{capitalized(_queue(value.name, owners))} {verb}. An exclusive queue is deleted with its connection."
            )
        case Queue():
            return f"{capitalized(_queue(value.name))} {verb}."
        case Binding():
            key = f" with key '{value.key}'" if value.key else ""
            if value.arguments:  # only a headers exchange reads them, and it ignores the key
                key = f" with the conditions {_conditions(value)}"
            verb = "is bound to" if appears else "is unbound from"
            return f"{capitalized(_destination(value, owners))} {verb} '{value.source}'{key}."
        case Subscription() if appears:
            options = _options(value)
            return f"{value.client} subscribes to {_queue(value.queue)}{f', with {options}' if options else ''}."
        case Subscription():
            return f"{value.client} leaves {_queue(value.queue)}."
        case Policy():
            return f"Policy '{value.name}' is {'set' if appears else 'cleared'}."
