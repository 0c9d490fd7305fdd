"""What verify declares in place of a scenario's topology, so that no message can reach a name of the broker's own.

Every queue and every exchange gets a stand-in with a fresh name. That includes `amq.*` and the default exchange, whose
stand-in is a direct exchange with a binding for each queue. So routing keys, dead-letter keys and CC headers stay as
the scenario has them, and still lead only to stand-ins.

A policy of the broker could add a dead-letter exchange or an alternate exchange of its own. An argument wins over a
policy, so each stand-in has that argument. Where the scenario has none, it names the sink, which routes nothing.
"""

import secrets
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import count
from typing import Any

from rabbitsim.broker.vhost import VirtualHost
from rabbitsim.model.message import listed_keys
from rabbitsim.model.settings import QUEUE_ARGUMENTS
from rabbitsim.model.topology import Binding, Exchange, Queue
from rabbitsim.model.trace import MILLISECOND
from rabbitsim.model.versions import VERSIONS
from rabbitsim.scenario import Scenario
from rabbitsim.scenario.values import Republish

NAMES_BEGIN = "rabbitsim-verify-"
KEPT_EXCHANGE_ARGUMENTS = ("hash-header", "hash-property", "x-delayed-type")  # none of these can name an exchange
PLACEMENT_KEYS = ("queue-leader-locator", "queue-master-locator")  # the node that declares a queue is its leader


class StandIns:
    def __init__(self, scenario: Scenario, vhost: VirtualHost, needs_all: bool) -> None:
        """`vhost` holds the scenario's topology. Without `needs_all`, only what messages can reach gets a stand-in."""
        self.scenario, self.vhost = scenario, vhost
        self.prefix = f"{NAMES_BEGIN}{secrets.token_hex(6)}."
        exchanges, queues = (vhost.exchanges, vhost.queues) if needs_all else _in_use(scenario, vhost)
        # The scenario's names are left out, so that a policy or a permission for "orders" cannot match a stand-in.
        self.exchanges = {name: f"{self.prefix}x{n}" for n, name in enumerate(_among(vhost.exchanges, exchanges), 1)}
        self.queues = {name: f"{self.prefix}q{n}" for n, name in enumerate(_among(vhost.queues, queues), 1)}
        self.sink, self.anchor = f"{self.prefix}x0", f"{self.prefix}q0"
        self._numbers = count(len(self.queues) + 1)

    def exchange(self, name: str | None) -> str:
        return self.sink if name is None else self.exchanges.get(name, self.sink)

    def new_queue_name(self) -> str:
        """A client's own queue needs a name too, because a name that the broker chooses would lack the prefix."""
        return f"{self.prefix}q{next(self._numbers)}"

    def definition(self, name: str) -> Queue:
        return self.vhost.queues[name].definition

    def may_vanish(self, name: str) -> bool:
        """Return whether the scenario lets the broker delete this queue during the run."""
        return name in self.queues and (
            self.definition(name).auto_delete or "expires" in self.definition(name).settings
        )

    # What is declared.

    def queue(self, name: str, expires_ms: int) -> Queue:
        """Policies become arguments. A setting that rabbitsim does not know is left out, as it might hold a name."""
        queue = self.definition(name)
        version = VERSIONS[self.vhost.node.version.name]  # the model permits deprecated features, and a broker may not
        settings: dict[str, Any] = {"queue-type": queue.type, **queue.settings}
        if queue.type != "stream":
            settings["dead-letter-exchange"] = self.exchange(settings.get("dead-letter-exchange"))
            settings["expires"] = min(expires_ms, settings.get("expires", expires_ms))
        is_timed = queue.type == "quorum" or not version.times_out_consumers
        if is_timed and "consumer_timeout" in self.scenario.broker.model_fields_set:
            settings.setdefault("consumer-timeout", self.scenario.broker.consumer_timeout // MILLISECOND)
        known = (key for key in settings if f"x-{key}" in QUEUE_ARGUMENTS and key not in PLACEMENT_KEYS)
        arguments = {f"x-{key}": settings[key] for key in known}
        durable = queue.durable or version.refuses_transient_queues
        return Queue(self.queues[name], durable, False, queue.auto_delete, arguments)

    def exclusive_queue(self, name: str, auto_delete: bool = False) -> Queue:
        return Queue(name, False, True, auto_delete, {"x-queue-type": "classic", "x-dead-letter-exchange": self.sink})

    def all_exchanges(self) -> Iterator[Exchange]:
        """An exchange cannot expire. But with auto-delete it goes with its last binding, when the queues expire."""
        yield Exchange(self.sink, auto_delete=True, arguments={"alternate-exchange": self.sink})
        for name, stand_in in self.exchanges.items():
            exchange = self.vhost.exchanges[name]
            arguments = {key: value for key, value in exchange.arguments.items() if key in KEPT_EXCHANGE_ARGUMENTS}
            arguments["alternate-exchange"] = self.exchange(exchange.alternate)
            lasts = _takes_anchor(exchange) or any(map(self._lasts, self.vhost.router.bindings_from(name)))
            yield replace(exchange, name=stand_in, auto_delete=lasts, internal=False, arguments=arguments)

    def anchors(self) -> Iterator[Binding]:
        """These bindings carry no message to any queue. They keep auto-delete from acting before verify ends."""
        yield Binding(self.sink, self.anchor, self.anchor)
        for name, stand_in in self.exchanges.items():
            if _takes_anchor(self.vhost.exchanges[name]):
                yield Binding(stand_in, self.sink, self.anchor, {self.anchor: True}, to_exchange=True)

    def bindings_to(self, name: str, *, to_exchange: bool) -> Iterator[Binding]:
        implied = [] if to_exchange else [Binding("", name, name)]
        destination = (self.exchanges if to_exchange else self.queues)[name]
        for binding in (*implied, *self.vhost.router.bindings_to(name, to_exchange=to_exchange)):
            if binding.source in self.exchanges:
                yield replace(binding, source=self.exchanges[binding.source], destination=destination)

    def _lasts(self, binding: Binding) -> bool:
        return binding.to_exchange or not self.may_vanish(binding.destination)


def _takes_anchor(exchange: Exchange) -> bool:
    """Return whether one more binding leaves the exchange's routing as it is."""
    is_plain_fanout = exchange.routes_as == "fanout" and exchange.alternate is None
    return is_plain_fanout or exchange.routes_as in ("direct", "topic", "headers")


def _among(names: Iterable[str], wanted: Collection[str]) -> list[str]:
    return [name for name in names if name in wanted]


def _in_use(scenario: Scenario, vhost: VirtualHost) -> tuple[set[str], set[str]]:
    """Return the exchanges and the queues that a message might reach, whatever its key, or that are read."""
    exchanges, queues, keys = {""}, set[str](), set[str]()
    for publisher in scenario.publishers.values():
        exchanges.add(publisher.exchange)
        keys.update(publisher.routing_keys, *(listed_keys(publisher.headers, each) for each in ("CC", "BCC")))
    for consumer in scenario.consumers.values():
        queues.update(consumer.queue, consumer.on_failure.queues if isinstance(consumer.on_failure, Republish) else ())
        exchanges.update(each.exchange for each in (consumer.forward, consumer.give_up, consumer.subscribe) if each)
        keys.update(each.routing_key or "" for each in (consumer.forward, consumer.give_up) if each)
    queues.update(name for name, each in scenario.queues.items() if each.backlog and is_moving(vhost, name))
    size = 0
    while size < (size := len(exchanges) + len(queues) + len(keys)):
        queues |= keys & vhost.queues.keys()
        for name in exchanges & vhost.exchanges.keys():
            exchanges.add(vhost.exchanges[name].alternate or "")
            for binding in vhost.router.bindings_from(name):
                (exchanges if binding.to_exchange else queues).add(binding.destination)
        for name in queues & vhost.queues.keys():
            if target := vhost.queues[name].definition.dead_letter_target:
                exchanges.add(target.exchange)
                keys.add(target.key or "")
    return exchanges, queues


def is_moving(vhost: VirtualHost, queue: str) -> bool:
    """Return whether the messages in a queue can matter even if nobody reads the queue."""
    return bool(vhost.queues[queue].definition.settings.keys() & {"message-ttl", "max-length", "max-length-bytes"})
