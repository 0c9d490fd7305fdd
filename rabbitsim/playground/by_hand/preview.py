"""Where a message would go, and why, while its key is being typed."""

from rabbitsim.analysis.formatting import listing
from rabbitsim.broker.errors import AmqpError, NotModelled
from rabbitsim.broker.publishing import accept
from rabbitsim.errors import InputError
from rabbitsim.model.life import Cause, Kind
from rabbitsim.model.topology import Binding
from rabbitsim.playground.by_hand.session import Session, Step
from rabbitsim.preflight.reasons import reasons
from rabbitsim.render.diagram.details import binding_label
from rabbitsim.render.player.moves import Json, described_route, name_of
from rabbitsim.text import plural, printable

MAX_MISSES = 20  # at most this many bindings that do not match are listed
FATES = {Kind.LOST: "refuse", Kind.DROPPED: "drop", Kind.DEAD_LETTERED: "dead-letter"}


def matches(session: Session, step: Step) -> Json:
    """Return where a publish step would send its message. This changes the session, so discard it afterwards."""
    message, sender = session.message(step), session.sender(step)
    if not sender.is_up:
        sender.connect()
    try:
        route = session.node.vhost.router.route(accept(message, sender.channel.channel))
    except AmqpError as error:
        raise InputError(f"RabbitMQ would refuse it with {error.reply_code} {error.reply_text}.") from None
    except NotModelled as error:
        raise InputError(f"This cannot be sent: {error}.") from None
    owners = {each.own_queue: name for name, each in (session.consumers | session.publishers).items()}
    exchanges = {visit.exchange.name: visit.exchange for visit in route.visits}

    def queue(name: str) -> str:
        return printable(f"the queue of {owners[name]}" if name in owners else name)

    def row(binding: Binding, matched: bool, why: str) -> Json:
        target = f"exchange {printable(binding.destination)}" if binding.to_exchange else queue(binding.destination)
        key = printable(binding_label(binding, exchanges[binding.source]) or "any key")
        return {"matched": matched, "key": key, "target": target, "why": printable(why)}

    reached = f"{plural(len(route.queues), 'queue')}: {listing([*map(queue, route.queues)])}"
    found = reasons(route, message.properties.headers)
    misses = [each for each in found if not each.matched]
    lines = [f"It reaches {reached}." if route.queues else "It reaches no queue, and is lost."]
    if not route.queues and session.spec_of(step).mandatory:
        lines = ["It reaches no queue, and is returned."]
    for visit in route.visits:
        if visit.alternate is not None:
            lines.append(f"Nothing matches, so it goes to the alternate exchange '{printable(visit.alternate)}'.")
        elif not visit.bindings:
            name = printable(visit.exchange.name)
            lines.append(f"Nothing is bound to '{name}'." if name else f"No queue is named '{printable(route.key)}'.")
    if len(misses) > MAX_MISSES:
        lines.append(f"{len(misses):,} bindings do not match, of which {MAX_MISSES} are listed.")
    overflows = _overflows(session, step)
    return {
        "verdict": " ".join([*lines, *overflows]),
        "isRouted": bool(route.queues) and not overflows,
        "usesHeaders": any(each.type == "headers" for each in exchanges.values()),
        "bindings": [row(*each) for each in (*(each for each in found if each.matched), *misses[:MAX_MISSES])],
        "route": described_route(route, name_of("client", sender.name)),
    }


def _overflows(session: Session, step: Step) -> list[str]:
    """Return sentences on what each full queue would do. To find out, the step is really done on the broker."""
    session.do(step)
    rows = list(session.node.trace.rows(session.starts[-1]))
    published = next((number for _, number, fact in rows if fact.kind is Kind.PUBLISHED), None)
    lines = []
    for _, number, fact in rows:
        if fact.detail is Cause.OVERFLOW:
            it = "it" if number == published else f"message {number}"
            lines.append(printable(f"But '{fact.queue}' is full, and would {FATES[fact.kind]} {it}."))
    return lines[:3]
