"""What the page shows of a session by hand: its picture and moves, who can publish, and who holds what."""

from dataclasses import replace

from rabbitsim.analysis.flows import count_flows
from rabbitsim.analysis.rows import Rows
from rabbitsim.analysis.words import listing, span
from rabbitsim.broker.errors import AmqpError, NotModelled
from rabbitsim.broker.message import Entry
from rabbitsim.broker.publishing import accept
from rabbitsim.errors import InputError
from rabbitsim.model.topology import Binding, Publication, Topology
from rabbitsim.playground.by_hand.clients import Consumer
from rabbitsim.playground.by_hand.session import YOU, Session, Step
from rabbitsim.playground.canvas import View, canvas
from rabbitsim.playground.editing.writing import inline
from rabbitsim.preflight.reasons import reasons
from rabbitsim.render.diagram.build import build_graph
from rabbitsim.render.diagram.details import binding_label
from rabbitsim.render.player.moves import Json, Moves, described_route, name_of
from rabbitsim.text import plural, printable

MOST_LISTED, MOST_HELD, MOST_MISSES = 50, 5, 20  # consumers, messages of each, and bindings that do not match


def shown(session: Session, view: View) -> Json:
    run = session.node.run_so_far()
    moves = Moves(run.trace)
    moves.add(0, session.first_row, steps=False)
    moves.add(session.first_row, len(run.trace.times))
    graph = build_graph(_topology(session), count_flows(run), live=True)
    consumers = sorted(
        session.consumers.values(), key=lambda each: len(session.consumers) > MOST_LISTED and not each.held
    )
    return canvas(session.draft, Rows(run), graph, view, growing=True) | {
        "moves": moves.batch() | {"opening": _invitation(session)},
        "latest": session.latest_row,
        "senders": _senders(session),
        "consumers": [_consumer(each) for each in consumers[:MOST_LISTED]],
        "clock": span(session.node.clock.now),
        "hasTimers": session.has_timers,
        "notes": session.notes,
    }


def _topology(session: Session) -> Topology:
    """That of the scenario, so that the picture holds still, under the names that server-named queues have now."""
    outline, names = session.draft.rehearsal.outline, {}
    declared = {queue.name for queue in session.topology.queues}
    for each in (each for each in outline.subscriptions if each.queue not in declared):
        clients = session.publishers if each.queue in outline.reply_queues else session.consumers
        names[each.queue] = clients[each.client].own_queue or f"amq.gen-{each.client}"

    def now(name: str) -> str:
        return names.get(name, name)

    planned = [each if each.exchange else replace(each, key=now(each.key)) for each in outline.publications]
    return replace(
        outline,
        queues=tuple(replace(each, name=now(each.name)) for each in outline.queues),
        bindings=tuple(replace(each, destination=now(each.destination)) for each in outline.bindings),
        subscriptions=tuple(replace(each, queue=now(each.queue)) for each in outline.subscriptions),
        publications=tuple(dict.fromkeys([*planned, *_typed_publications(session)])),
        reply_queues=frozenset(map(now, outline.reply_queues)),
    )


def _typed_publications(session: Session) -> list[Publication]:
    """Those that need an arrow of their own: the user's, and a publisher's to another queue by its name."""
    return [
        each
        for each in session.node.trace.publications()
        if each.client == YOU
        or (
            each.client in session.publishers
            and not each.exchange
            and not session.publishers[each.client].spec.exchange
        )
    ]


def _invitation(session: Session) -> str:
    draft = session.draft
    if draft.unconnected or (
        len(session.topology.queues) + len(session.topology.exchanges) > 0 and not _is_wired(session)
    ):
        return "Drag from one box to another, the way that messages should go."
    if not _is_wired(session):
        return "Add a publisher, an exchange, a queue and a consumer."
    return "Nothing has happened yet. Publish a message, and watch where it goes."


def _is_wired(session: Session) -> bool:
    return bool(session.topology.bindings or session.publishers or session.consumers)


def _senders(session: Session) -> list[Json]:
    """Each with the step that publishes its usual message."""
    senders = []
    for group, spec in session.draft.scenario.publishers.items():
        headers = inline(spec.headers)[1:-1]
        step = {"client": spec.names(group)[0], "headers": headers, "persistent": spec.persistent}
        keys = spec.routing_keys[:MOST_LISTED]
        senders.append(
            {"label": f"{group} → {_exchange(spec.exchange)}", "keys": keys, "step": step | {"key": keys[0]}}
        )
    declared = {each.name for each in session.topology.exchanges} | {each.source for each in session.topology.bindings}
    exchanges = [
        each.name for each in session.node.vhost.exchanges.values() if each.name in declared and not each.internal
    ]
    for name in dict.fromkeys([*filter(None, exchanges), *([""] if session.topology.queues else [])]):
        bindings = session.node.vhost.router.bindings_from(name)
        keys = list(dict.fromkeys(each.key for each in bindings if not {"*", "#"} & set(each.key)))[:MOST_LISTED]
        if not name:
            keys = [each.name for each in session.topology.queues[:MOST_LISTED]]
        step = {"exchange": name, "key": keys[0] if keys else "", "headers": "", "persistent": False}
        senders.append({"label": f"{YOU} → {_exchange(name)}", "keys": keys, "step": step})
    return senders


def _exchange(name: str) -> str:
    return printable(name) or "the default exchange"


def _consumer(consumer: Consumer) -> Json:
    held = consumer.held
    if consumer.is_up:
        state = "acks by itself" if consumer.spec.auto_ack else f"holds {len(held):,}" if held else "waits"
    else:
        state = "has crashed" if consumer.has_crashed else "was closed by the broker"
    return {"name": consumer.name, "isUp": consumer.is_up, "state": state, "held": [*map(_held, held[:MOST_HELD])]}


def _held(entry: Entry) -> Json:
    message, queue = entry.message, entry.consumer.queue
    deaths = max((death["count"] for death in message.deaths), default=0)
    facts = [printable(message.routing_key), "redelivered" if entry.redelivered else ""]
    facts.append(f"dead-lettered {plural(deaths, 'time')}" if deaths else "")
    return {
        "tag": entry.delivery_tag,
        "message": queue.trace.numbers[entry.copy],
        "about": " · ".join(filter(None, facts)),
        "countsRejects": queue.definition.delivery_limit is not None,
    }


def matches(session: Session, step: Step) -> Json:
    """Where the message of a publish step would go, and why."""
    message, sender = session.message(step), session.sender(step)
    if not (sender.channel and sender.is_up):
        sender.connect()
    assert sender.channel
    try:
        route = session.node.vhost.router.route(accept(message, sender.channel))
    except AmqpError as error:
        raise InputError(f"RabbitMQ would refuse it with {error.reply_code} {error.reply_text}.") from None
    except NotModelled as error:
        raise InputError(f"This cannot be sent: {error}.") from None
    owners = {each.own_queue: name for name, each in (session.consumers | session.publishers).items()}
    exchanges = {visit.exchange.name: visit.exchange for visit in route.visits}

    def queue(name: str) -> str:
        return printable(f"{owners[name]}'s queue" if name in owners else name)

    def row(binding: Binding, matched: bool, why: str) -> Json:
        target = f"exchange {printable(binding.destination)}" if binding.to_exchange else queue(binding.destination)
        key = printable(binding_label(binding, exchanges[binding.source]) or "any key")
        return {"matched": matched, "key": key, "target": target, "why": printable(why)}

    reached = f"{plural(len(route.queues), 'queue')}: {listing([*map(queue, route.queues)])}"
    found = reasons(route, message.properties.headers)
    misses = [each for each in found if not each.matched]
    lines = [f"It reaches {reached}." if route.queues else "It reaches no queue, and is lost."]
    if not route.queues and sender.spec.mandatory:
        lines = ["It reaches no queue, and is returned."]
    for visit in route.visits:
        if visit.alternate is not None:
            lines.append(f"Nothing matches, so it goes to the alternate exchange '{printable(visit.alternate)}'.")
        elif not visit.bindings:
            name = printable(visit.exchange.name)
            lines.append(f"Nothing is bound to '{name}'." if name else f"No queue is named '{printable(route.key)}'.")
    if len(misses) > MOST_MISSES:
        lines.append(f"{len(misses):,} bindings do not match, of which {MOST_MISSES} are listed.")
    return {
        "verdict": " ".join(lines),
        "isRouted": bool(route.queues),
        "usesHeaders": any(each.type == "headers" for each in exchanges.values()),
        "bindings": [row(*each) for each in (*(each for each in found if each.matched), *misses[:MOST_MISSES])],
        "route": described_route(route, name_of("client", sender.name)),
    }
