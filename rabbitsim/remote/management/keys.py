"""Chooses routing keys, and a rate for each key, that give every queue and exchange the rate that the broker shows.

The API knows how many messages enter each exchange and each queue, and not their keys. So example keys are made from
the bindings, a scratch broker says which queues each key reaches, and the keys' rates are fitted to the observed rates.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import combinations, islice

import numpy as np

from rabbitsim.broker.errors import NotModelled
from rabbitsim.broker.exchanges.topic import words
from rabbitsim.broker.router import Router
from rabbitsim.model.message import BasicProperties, Message
from rabbitsim.model.topology import Binding, Exchange, Table
from rabbitsim.remote.management.replies import QueueReply
from rabbitsim.remote.management.snapshot import Snapshot
from rabbitsim.remote.management.topology import Layout

ANY_WORD, NO_MATCH = "any", "unmatched"
MOST_PAIRS = 2_000  # of one exchange's examples, which are merged into examples that match both
KEYS_PER_BUCKET = 20  # how many keys are tried for each binding of an exchange that hashes
STEPS = 400
NOISE = 0.05  # a key that adds less than this share to each of its queues only makes up for errors of measurement

Example = tuple[str, Table]  # a routing key, in which * and # may still stand, and headers


@dataclass(frozen=True)
class Flow:
    exchange: str
    key: str
    headers: Table = field(hash=False)
    queues: frozenset[str]  # by their names on the broker
    rate: float = 0


def flows_of(snapshot: Snapshot, layout: Layout) -> list[Flow]:
    router, on_broker = layout.rehearsal.node.vhost.router, {new: old for old, new in layout.names.items()}
    behind_dead_letters = _behind_dead_letters(layout)
    inflows = {
        name: each.published.rate if layout.names[name] in behind_dead_letters else _inflow(each)
        for name, each in snapshot.queues.items()
    }
    fed = {name: rate for name, rate in inflows.items() if rate}
    # Rows are what was observed. The default exchange has none: it takes what the other exchanges do not explain.
    observed: dict[tuple[str, str], float] = {("queue", name): rate for name, rate in fed.items()}
    flows = [Flow("", layout.names[name], {}, frozenset([name])) for name in fed]
    for exchange in snapshot.exchanges:
        if exchange.name and exchange.published.rate and not exchange.internal:
            observed["in", exchange.name] = exchange.published.rate
            observed["out", exchange.name] = exchange.routed.rate
            by_outcome: dict[frozenset[str], Flow] = {}
            for key, headers in _examples(router, exchange.name):
                with suppress(NotModelled):
                    route = router.route(
                        Message(exchange.name, key, properties=BasicProperties(headers=headers or None))
                    )
                    queues = frozenset(on_broker[name] for name in route.queues)
                    # A queue that is down or full may count nothing, so a key is ruled out only if all are silent.
                    if not queues or queues & fed.keys():
                        by_outcome.setdefault(queues, Flow(exchange.name, key, headers, queues))
            possible = [each for each in by_outcome.values() if each.queues <= fed.keys()]
            flows += possible if any(each.queues for each in possible) else by_outcome.values()
    for _ in range(2):
        flows = [each for each in _fitted(flows, observed) if _matters(each, observed)]
    return _fitted(flows, observed)


def _inflow(queue: QueueReply) -> float:
    """Messages from a delayed exchange or another protocol are not counted as they enter. They show as they leave."""
    counter = max(queue.acked, queue.auto_acked, key=lambda each: each.rate)
    entered = counter.rate + queue.ready.growth_during(counter) + queue.unacked.growth_during(counter)
    is_clear = queue.type != "stream" and entered > max(1.5 * queue.published.rate, counter.rate / 2)
    return entered if is_clear and len(counter.increases) > 2 else queue.published.rate


def _behind_dead_letters(layout: Layout) -> set[str]:
    """Return the queues that dead letters can reach. Those are not counted either, and a run makes its own."""
    router, reached = layout.rehearsal.node.vhost.router, set[str]()
    for target in {each.dead_letter_target for each in layout.rehearsal.outline.queues if each.dead_letter_target}:
        if target.queue is None:
            sources = _exchanges_behind(router, target.exchange)
            reached.update(each.destination for source in sources for each in router.bindings_from(source.name))
        else:
            reached.add(target.queue)
    return reached


def _exchanges_behind(router: Router, start: str) -> Iterator[Exchange]:
    ahead, seen = [start], {start}
    while ahead:
        if exchange := router.exchanges.get(ahead.pop()):
            yield exchange
            bound = (each.destination for each in router.bindings_from(exchange.name) if each.to_exchange)
            ahead += sorted({*bound, exchange.alternate or start} - seen)
            seen.update(ahead)


def _matters(flow: Flow, observed: dict[tuple[str, str], float]) -> bool:
    rows = [("queue", name) for name in flow.queues] or [("in", flow.exchange)]
    return any(flow.rate > NOISE * observed[row] for row in rows if row in observed)


def _fitted(flows: list[Flow], observed: dict[tuple[str, str], float]) -> list[Flow]:
    """Scale each flow, again and again, by how far its rows fall short. This is the Richardson-Lucy iteration."""
    if not flows:
        return []
    numbers = {row: number for number, row in enumerate(observed)}
    entries = [
        (numbers[row], column, weight)
        for column, flow in enumerate(flows)
        for row, weight in [
            *((("queue", name), 1) for name in flow.queues),
            (("in", flow.exchange), 1),
            (("out", flow.exchange), len(flow.queues)),
        ]
        if row in numbers
    ]
    rows, columns, weights = map(np.array, zip(*entries, strict=True))
    wanted, sizes = np.array(list(observed.values())), np.bincount(columns, weights)
    rates = np.array([each.rate or (1.0 if each.exchange else 0.01) for each in flows])
    for _ in range(STEPS):
        shortfall = wanted / (np.bincount(rows, weights * rates[columns], len(wanted)) + 1e-12)
        rates *= np.bincount(columns, weights * shortfall[rows]) / sizes
    return [replace(flow, rate=rate) for flow, rate in zip(flows, rates.tolist(), strict=True)]


def _examples(router: Router, start: str) -> Iterator[Example]:
    """Yield messages that match each binding behind an exchange, each two bindings, all bindings, and none."""
    singles: list[Example] = []
    for exchange in _exchanges_behind(router, start):
        bindings = router.bindings_from(exchange.name)
        if exchange.routes_as in ("x-consistent-hash", "x-modulus-hash"):
            header = exchange.arguments.get("hash-header")
            keys = [f"key-{number}" for number in range(KEYS_PER_BUCKET * len(bindings))]
            yield from (("", {str(header): key}) if header else (key, {}) for key in keys)
        else:
            singles += (_example(each, exchange.routes_as) for each in bindings)
    singles = list({repr(each): each for each in singles}.values())
    patterns_first = sorted(singles, key=lambda each: not {"*", "#"} & set(words(each[0])))
    pairs = [both for pair in islice(combinations(patterns_first, 2), MOST_PAIRS) if (both := _merged(*pair))]
    triples = islice(((pair, single) for pair in pairs for single in patterns_first), MOST_PAIRS)
    for pattern, headers in [*singles, *pairs, *filter(None, (_merged(*each) for each in triples)), (NO_MATCH, {})]:
        key = "" if pattern == "#" else ".".join(ANY_WORD if word in ("*", "#") else word for word in words(pattern))
        if len(key.encode()) <= 255:
            yield key, headers


def _example(binding: Binding, exchange_type: str) -> Example:
    if exchange_type == "headers":
        return "#", {name: ANY_WORD if value is None else value for name, value in binding.conditions.items()}
    return "#" if exchange_type == "fanout" else binding.key, {}


def _merged(first: Example, second: Example) -> Example | None:
    """Return an example that matches what both examples match, if there is one."""
    if any(second[1].get(name, value) != value for name, value in first[1].items()):
        return None
    both = _overlap(tuple(words(first[0])), tuple(words(second[0])), set())
    return None if both is None else (".".join(both), {**first[1], **second[1]})


def _overlap(a: tuple[str, ...], b: tuple[str, ...], tried: set[tuple[int, int]]) -> tuple[str, ...] | None:
    """Return a topic pattern that matches only keys which both patterns match."""
    if (len(a), len(b)) in tried:
        return None
    tried.add((len(a), len(b)))
    if a == ("#",) or b == ("#",) or not (a or b):
        return b if a == ("#",) else a
    ways = []  # each is the next words of the result, and what is then left of the two patterns
    if a[:1] == ("#",):
        ways += [((), a[1:], b), (b[:1], a, b[1:])]
    if b[:1] == ("#",):
        ways += [((), a, b[1:]), (a[:1], a[1:], b)]
    if a and b and not ways and (a[0] == b[0] or "*" in (a[0], b[0])):
        ways.append((b[:1] if a[0] == "*" else a[:1], a[1:], b[1:]))
    return next((head + rest for head, *left in ways if (rest := _overlap(left[0], left[1], tried)) is not None), None)
