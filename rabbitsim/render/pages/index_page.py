"""The first page: the service map, the findings, and a list of the other pages."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from rabbitsim.model.finding import CODES, Finding
from rabbitsim.model.routing_findings import ListFinding
from rabbitsim.render.diagram import details
from rabbitsim.render.pages.exchange_page import queues_behind
from rabbitsim.render.pages.markdown import bullets, cell, code, page, sentence, table, text, toctree
from rabbitsim.render.pages.wording import Wording, every
from rabbitsim.text import natural, plural

NOTICE = "`rabbitsim docs` writes these pages. To change them, change their sources and run the command again."


def index_page(words: Wording, picture: Sequence[str], findings: Sequence[Finding]) -> str:
    """`picture` is the Markdown of the section that has the picture."""
    messaging = words.messaging
    names = (name for vhost, name in messaging.exchanges if vhost in messaging.shown)
    exchanges = [name for name in names if name and not name.startswith("amq.")]
    queues = [each for each in messaging.queues if each.vhost in messaging.shown and not each.name.startswith("amq.")]
    counts = {"service": len(messaging.services), "exchange": len(exchanges), "queue": len(queues)}
    summary = every(plural(count, noun) for noun, count in counts.items() if count) or "nothing yet"
    vhosts = f", in {plural(len(messaging.shown), 'virtual host')}" if len(messaging.shown) > 1 else ""
    ranked = sorted(findings, key=lambda each: (CODES.index(each.code), each.text))
    return page(
        "# Messaging",
        f"This RabbitMQ topology has {summary}{vhosts}.{words.vhost_note} {NOTICE}",
        *picture,
        "## Findings",
        bullets(map(_finding, ranked)) or "No risk was found in the topology.",
        *_unreceived(words),
        *_services(words),
        *_unread(words),
        *_exchanges(words),
        toctree([*words.service_pages.values(), *words.exchange_pages.values()]),
    )


def _finding(finding: Finding) -> str:
    names = finding.names if isinstance(finding, ListFinding) else ()
    is_cut_short = any(f"'{name}'" not in finding.text for name in names)
    whole_list = f" The full list is {every(map(code, names))}." if is_cut_short else ""
    return f"{code(finding.code)}: {sentence(finding.text)}{whole_list}"


def _services(words: Wording) -> Iterator[str]:
    messaging = words.messaging
    sends_to, gets_from = defaultdict(set), defaultdict(set)
    for sending in (*messaging.sendings, *messaging.inbound):
        for receiver in {name for arrival in sending.arrivals for name in messaging.receivers(arrival)}:
            sends_to[sending.service].add(receiver)
            gets_from[receiver].add(sending.service)

    def partners(names: set[str]) -> str:
        return ", ".join(words.service(each) for each in sorted(names, key=natural))

    if rows := [(words.service(n), partners(sends_to[n]), partners(gets_from[n])) for n in words.service_pages]:
        yield from ("## Services", table(("Service", "Sends to", "Receives from"), rows))


def _unreceived(words: Wording) -> Iterator[str]:
    rows = []
    for each in words.messaging.sendings:
        if not any(arrival.queue is None or arrival.queue in words.messaging.readers for arrival in each.arrivals):
            queues = (words.queue(arrival.queue) for arrival in each.arrivals if arrival.queue)
            fate = f"It stays in {every(queues)}" if each.arrivals else "It reaches no queue"
            exchange = words.exchange(each.vhost, each.exchange, with_vhost=True)
            rows.append((words.key(each.key), exchange, words.service(each.service), fate))
    if rows:
        yield from ("## Keys that nobody receives", table(("Routing key", "Exchange", "Publisher", "Result"), rows))


def _unread(words: Wording) -> Iterator[str]:
    messaging, rows = words.messaging, []
    for queue in messaging.unread:
        if _has_services(words, queue.vhost):
            senders = sorted({sending.service for sending, _ in messaging.arriving.get(queue, ())})
            gets = [f"Messages from {every(map(words.service, senders))}"] if senders else []
            if failing := [words.queue(each) for each in messaging.dead_lettered_from.get(queue, ())]:
                gets.append(f"Dead letters of {every(failing)}")
            rows.append((words.queue(queue), cell(gets) or "Nothing from a known service"))
    if rows:
        yield from ("## Queues that nobody reads", table(("Queue", "What it gets"), rows))


def _has_services(words: Wording, vhost: str) -> bool:
    topology = words.messaging.vhosts[vhost]
    return bool(topology.publications or topology.subscriptions)


def _exchanges(words: Wording) -> Iterator[str]:
    rows = []
    for vhost, name in words.exchange_pages:
        kind = text(", ".join(details.exchange_details(words.messaging.exchanges[vhost, name]))) if name else "direct"
        rows.append((words.exchange(vhost, name, with_vhost=True), kind, f"{len(queues_behind(words, vhost, name)):,}"))
    if rows:
        yield from ("## Exchanges", table(("Exchange", "Type", "Queues"), rows))
