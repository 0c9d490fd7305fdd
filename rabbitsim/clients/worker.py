"""The two arguments of a user's handler: the message, and the worker that handles it."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from numbers import Real
from random import Random
from typing import Any, NamedTuple

import simpy
from simpy.resources.resource import Request

from rabbitsim.clients import draws
from rabbitsim.clients.channel import Delivery
from rabbitsim.clients.handler import Handler
from rabbitsim.clients.resources import Pool
from rabbitsim.errors import InputError, suggest
from rabbitsim.model.life import Kind
from rabbitsim.model.topology import Table
from rabbitsim.model.trace import SECOND, PublishCount
from rabbitsim.scenario import values


class HandlerMessage(NamedTuple):
    number: int
    routing_key: str
    headers: dict[str, Any]
    redelivered: bool


class Worker:
    """Each call of a handler gets a new `Worker`."""

    def __init__(self, handler: Handler, delivery: Delivery) -> None:
        self._handler, self._delivery, self._world = handler, delivery, handler.world
        self.name, self.env = handler.consumer.name, handler.world.env
        self._process, self._pools = self.env.active_process, dict[str, Pool]()
        self.unused_sleep = self.has_crashed = self.has_ended = False
        self._publishes = 0

    @property
    def now(self) -> float:
        """The simulated time, in seconds."""
        return self.env.now / SECOND

    @cached_property
    def random(self) -> Random:
        """Seeded by the message and the attempt, so that compared settings see the same numbers."""
        handler, delivery = self._handler, self._delivery
        attempt = handler.sequence_of(delivery), handler.failures_of(delivery)
        return Random(draws.key("handler", handler.stage, delivery.message.attachment.key, *attempt))

    def sleep(self, duration: str | float) -> simpy.Timeout:
        """Return an event that happens after a time such as "20ms", or after a number of seconds."""
        try:
            is_number = isinstance(duration, Real) and duration >= 0
            nanoseconds = values.duration(f"{float(duration):.9f}s" if is_number else duration)
        except ValueError as error:
            raise self.misuse(f"calls worker.sleep({duration!r}): {error}") from None
        pools = [pool for pool in self._pools.values() if self._world.slowdowns and self._own(pool.users)]
        self.unused_sleep = True
        return self._handler.steps.timeout(nanoseconds, self._handler.steps.slowdowns_with(pools))

    def resource(self, name: str) -> Pool:
        """Return one of the scenario's `resources`, which is a `simpy.Resource`."""
        if name not in self._world.resources:
            hint = suggest(str(name), self._world.resources)
            raise self.misuse(f"asks for the resource '{name}', which is not under `resources:`. {hint}")
        return self._pools.setdefault(name, self._handler.steps.pool(name))

    def publish(self, exchange: str = "", routing_key: str | None = None, *, headers: Table | None = None) -> None:
        """Publish the message onward. It keeps its routing key and its headers, unless others are given."""
        if self.has_crashed or self.has_ended:
            return
        if not self._world.endpoint.has_exchange(exchange):
            raise self.misuse(
                f"publishes to the exchange '{exchange}', which is not declared. "
                f'To publish to a queue, write worker.publish(routing_key="{exchange}").'
            )
        message = self._handler.readdress(self._delivery, exchange, routing_key)
        if headers is not None:
            message = replace(message, properties=replace(message.properties, headers=dict(headers)))
        self._publishes += 1
        self._handler.publish(Kind.FORWARDED, message, self._delivery, PublishCount(self._publishes))

    def release_all(self) -> None:
        """Release the slots that the handler has requested without `with`, or that a crash has left behind."""
        for pool in self._pools.values():
            for slot in self._own([*pool.users, *pool.queue]):
                slot.__exit__(None, None, None)

    def _own(self, slots: Iterable[Any]) -> list[Request]:
        return [slot for slot in slots if slot.proc is self._process]

    def misuse(self, problem: str) -> InputError:
        return InputError(f"the handler of {self._handler.consumer.group} {problem}")
