"""From an exchange to a set of queues. An exchange stores nothing: it is a name, a type and a list of bindings."""

from collections import defaultdict, deque
from collections.abc import Callable, Container, Hashable

from rabbitsim.broker.errors import NotModelled
from rabbitsim.broker.exchanges import MATCHERS, Matcher
from rabbitsim.broker.exchanges.consistent_hash import PROPERTIES
from rabbitsim.broker.exchanges.delayed import delay_of
from rabbitsim.model.message import Message
from rabbitsim.model.topology import DELAYED_TYPE, Binding, Exchange, Route, Visit

REMEMBERED_ROUTES = 10_000


class Router:
    def __init__(self, queues: Container[str], on_change: Callable[[], None]) -> None:
        self.queues, self._on_change = queues, on_change
        self.exchanges: dict[str, Exchange] = {}
        # These dicts are ordered sets: all bindings, the bindings from each exchange, the bindings to each target.
        self.bindings: dict[Binding, None] = {}
        self._from: dict[str, dict[Binding, None]] = defaultdict(dict)
        self._to: dict[tuple[str, bool], dict[Binding, None]] = defaultdict(dict)
        self._matchers: dict[str, Matcher] = {}
        self._hashes_properties = self._has_delays = False
        self._by_address: dict[Hashable, Route] = {}
        self._by_outcome: dict[Hashable, Route] = {}

    def bindings_from(self, exchange: str) -> list[Binding]:
        return list(self._from.get(exchange, ()))

    def bindings_to(self, name: str, *, to_exchange: bool) -> list[Binding]:
        return list(self._to.get((name, to_exchange), ()))

    def is_used(self, exchange: str) -> bool:
        return bool(self._from.get(exchange))

    def add(self, binding: Binding) -> bool:
        """Add a binding. Return False if it exists already, because binding twice makes only one binding."""
        if binding in self.bindings:
            return False
        target = binding.destination, binding.to_exchange
        self.bindings[binding] = self._from[binding.source][binding] = self._to[target][binding] = None
        self.changed(binding.source)
        return True

    def remove(self, binding: Binding) -> bool:
        if binding not in self.bindings:
            return False
        target = binding.destination, binding.to_exchange
        del self.bindings[binding], self._from[binding.source][binding], self._to[target][binding]
        if not self._from[binding.source]:
            del self._from[binding.source]
        if not self._to[target]:
            del self._to[target]
        self.changed(binding.source)
        return True

    def changed(self, exchange: str) -> None:
        self._matchers.pop(exchange, None)
        self._hashes_properties |= exchange in self.exchanges and "hash-property" in self.exchanges[exchange].arguments
        self._has_delays |= exchange in self.exchanges and self.exchanges[exchange].type == DELAYED_TYPE
        self._forget_routes()
        self._on_change()

    def _forget_routes(self) -> None:
        self._by_address.clear()
        self._by_outcome.clear()

    def route(self, message: Message, stops_at_delay: bool = False) -> Route:
        """Return a message's route. Routes are cached by the message's address until the topology changes.

        By default the route goes on through a delayed exchange, to show where the message will end up.
        """
        address = message.address
        if stops_at_delay := stops_at_delay and self._has_delays and delay_of(message) > 0:
            address += (True,)
        if self._hashes_properties:
            address += tuple(getattr(message.properties, name) for name in PROPERTIES)
        route = self._by_address.get(address)
        if route is None:
            if len(self._by_address) > REMEMBERED_ROUTES:
                self._forget_routes()
            route = self._walk(message, stops_at_delay)
            # Messages whose headers differ but match the same bindings share a route, and so a fact in the trace.
            outcome = route.exchange, route.key, route.held_by, tuple(visit.matched for visit in route.visits)
            route = self._by_address[address] = self._by_outcome.setdefault(outcome, route)
        return route

    def _walk(self, message: Message, stops_at_delay: bool) -> Route:
        """Follow the bindings. Each exchange is visited once, so cycles end. Each queue gets at most one copy."""
        visits: dict[str, Visit] = {}
        queues: dict[str, None] = {}
        ahead = deque([message.exchange])
        while ahead:
            name = ahead.popleft()
            if name in visits or name not in self.exchanges:
                continue
            visit = visits[name] = self._visit(self.exchanges[name], message, stops_at_delay)
            for binding in visit.matched:
                if binding.to_exchange:
                    ahead.append(binding.destination)
                else:
                    queues[binding.destination] = None
            if visit.alternate is not None:
                ahead.append(visit.alternate)
        held_by = tuple(name for name, visit in visits.items() if visit.holds)
        return Route(message.exchange, message.routing_key, tuple(visits.values()), tuple(queues), held_by)

    def _visit(self, exchange: Exchange, message: Message, stops_at_delay: bool) -> Visit:
        keys = dict.fromkeys(message.routing_keys)
        if not exchange.name:
            implied = tuple(Binding("", key, key) for key in keys if key in self.queues)
            return Visit(exchange, implied, implied)
        if exchange.type == DELAYED_TYPE and exchange.routes_as not in MATCHERS:
            raise NotModelled(f"exchange '{exchange.name}' needs the argument x-delayed-type, such as direct or topic")
        if exchange.routes_as not in MATCHERS:
            raise NotModelled(
                f"exchange '{exchange.name}' has the type {exchange.type}, which rabbitsim can draw "
                "but not route through; publish to an exchange or queue behind it"
            )
        if exchange.name not in self._matchers:
            bindings = tuple(self.bindings_from(exchange.name))
            self._matchers[exchange.name] = MATCHERS[exchange.routes_as](exchange, bindings)
        matcher = self._matchers[exchange.name]
        if stops_at_delay and exchange.type == DELAYED_TYPE:  # the plugin reports no match, so an alternate gets a copy
            return Visit(exchange, matcher.bindings, (), exchange.alternate, holds=True)
        matched = tuple(dict.fromkeys(binding for key in keys for binding in matcher.match(key, message)))
        return Visit(exchange, matcher.bindings, matched, None if matched else exchange.alternate)
