"""From an exchange to a set of queues. An exchange stores nothing: it is a name, a type and a list of bindings."""

from collections import defaultdict, deque
from collections.abc import Container, Hashable

from rabbitsim.broker.errors import NotModelled
from rabbitsim.broker.matching import Matcher, matcher
from rabbitsim.broker.message import Message
from rabbitsim.model.topology import EXCHANGE_TYPES, Binding, Exchange, Route, Visit

REMEMBERED_ROUTES = 10_000


def _identity(binding: Binding) -> Hashable:
    # By repr, because the arguments {"v": 1} and {"v": True} make two bindings.
    return binding, repr(sorted(binding.arguments.items()))


class Router:
    def __init__(self, queues: Container[str]) -> None:
        self.queues = queues
        self.exchanges: dict[str, Exchange] = {}
        self._from: dict[str, dict[Hashable, Binding]] = defaultdict(dict)
        self._to: dict[tuple[str, bool], dict[Hashable, Binding]] = defaultdict(dict)
        self._matchers: dict[str, tuple[tuple[Binding, ...], Matcher]] = {}
        self._by_address: dict[Hashable, Route] = {}
        self._by_outcome: dict[Hashable, Route] = {}

    def bindings_from(self, exchange: str) -> list[Binding]:
        return list(self._from.get(exchange, {}).values())

    def bindings_to(self, name: str, *, to_exchange: bool) -> list[Binding]:
        return list(self._to.get((name, to_exchange), {}).values())

    def is_used(self, exchange: str) -> bool:
        return bool(self._from.get(exchange))

    def has(self, binding: Binding) -> bool:
        return _identity(binding) in self._from.get(binding.source, ())

    def add(self, binding: Binding) -> bool:
        """False if it was there already: binding twice makes one binding."""
        if self.has(binding):
            return False
        identity = _identity(binding)
        self._from[binding.source][identity] = self._to[binding.destination, binding.to_exchange][identity] = binding
        self.changed(binding.source)
        return True

    def remove(self, binding: Binding) -> bool:
        if not self.has(binding):
            return False
        identity, target = _identity(binding), (binding.destination, binding.to_exchange)
        del self._from[binding.source][identity], self._to[target][identity]
        if not self._from[binding.source]:
            del self._from[binding.source]
        if not self._to[target]:
            del self._to[target]
        self.changed(binding.source)
        return True

    def changed(self, exchange: str) -> None:
        self._matchers.pop(exchange, None)
        self._forget_routes()

    def _forget_routes(self) -> None:
        self._by_address.clear()
        self._by_outcome.clear()

    def route(self, message: Message) -> Route:
        route = self._by_address.get(message.address)
        if route is None:
            if len(self._by_address) > REMEMBERED_ROUTES:
                self._forget_routes()
            route = self._walk(message)
            # Messages that differ only in headers that decide nothing share a route, and so a fact in the trace.
            outcome = route.exchange, route.key, tuple(visit.matched for visit in route.visits)
            route = self._by_address[message.address] = self._by_outcome.setdefault(outcome, route)
        return route

    def _walk(self, message: Message) -> Route:
        """Each exchange is visited once, so cycles end, and each queue gets one copy however many ways lead to it."""
        visits: dict[str, Visit] = {}
        queues: dict[str, None] = {}
        ahead = deque([message.exchange])
        while ahead:
            name = ahead.popleft()
            if name in visits or name not in self.exchanges:
                continue
            visit = visits[name] = self._visit(self.exchanges[name], message)
            for binding in visit.matched:
                if binding.to_exchange:
                    ahead.append(binding.destination)
                else:
                    queues[binding.destination] = None
            if visit.alternate is not None:
                ahead.append(visit.alternate)
        return Route(message.exchange, message.routing_key, tuple(visits.values()), tuple(queues))

    def _visit(self, exchange: Exchange, message: Message) -> Visit:
        keys = dict.fromkeys(message.routing_keys)
        if not exchange.name:
            implied = tuple(Binding("", key, key) for key in keys if key in self.queues)
            return Visit(exchange, implied, implied)
        if exchange.type not in EXCHANGE_TYPES:
            raise NotModelled(
                f"exchange '{exchange.name}' has the type {exchange.type}, which rabbitsim can draw "
                "but not route through; publish to an exchange or queue behind it"
            )
        if exchange.name not in self._matchers:
            bindings = tuple(self.bindings_from(exchange.name))
            self._matchers[exchange.name] = bindings, matcher(exchange.type, bindings)
        bindings, match = self._matchers[exchange.name]
        headers = message.properties.headers or {}
        matched = tuple(dict.fromkeys(binding for key in keys for binding in match(key, headers)))
        return Visit(exchange, bindings, matched, None if matched else exchange.alternate)
