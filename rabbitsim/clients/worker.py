"""The two arguments of a user's handler: the message, and the worker that handles it."""

from dataclasses import replace
from functools import cached_property
from numbers import Real
from random import Random
from typing import TYPE_CHECKING, Any, NamedTuple

import simpy
from simpy.resources.resource import Request

from rabbitsim.clients import draws
from rabbitsim.clients.channel import Delivery, Steps
from rabbitsim.clients.resources import Pool
from rabbitsim.errors import InputError, suggest
from rabbitsim.model.life import Kind
from rabbitsim.model.topology import Table
from rabbitsim.model.trace import SECOND, PublishCount
from rabbitsim.scenario import values

if TYPE_CHECKING:
    from rabbitsim.clients.user_handler import UserHandler


class Sleep(simpy.Timeout):
    """A timeout whose length was given with a unit, so that the length needs no check."""


class HandlerMessage(NamedTuple):
    number: int
    routing_key: str
    headers: dict[str, Any]
    redelivered: bool


class Worker:
    """Each call of a handler gets a new `Worker`."""

    def __init__(self, handler: "UserHandler", delivery: Delivery) -> None:
        self._handler, self._delivery, self._world = handler, delivery, handler.world
        self.name, self.group, self.env = handler.consumer.name, handler.consumer.group, handler.world.env
        self.number = handler.number_of(delivery)
        # A crash ends the consumer's processes. An inbox's poller is a program of its own.
        self.processes = {} if handler.consumer.spec.inbox else handler.consumer.processes
        self.not_yielded: dict[simpy.Event, str] = {}  # what to say about each event if the handler never waits for it
        self.is_unfinished, self.has_crashed = True, False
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
        """Return an event that stands for work of "20ms", or of a number of seconds. A `slow` event stretches it."""
        work, running = self._nanoseconds(duration), self._world.user_processes.active
        held = running.held_slots() if running and self._world.slowdowns else ()
        slowdowns = self._handler.steps.slowdowns_with(slot.resource for slot in held)  # type: ignore[misc]
        sleep = Sleep(self.env, slowdowns.stretch(self.env.now, work) if slowdowns else work)
        self.not_yielded[sleep] = "calls worker.sleep() but does not wait for it. Write `yield worker.sleep(...)`."
        return sleep

    def timeout(self, duration: str | float) -> simpy.Timeout:
        """Return an event that happens after exactly this time, for a deadline or a pause."""
        return Sleep(self.env, self._nanoseconds(duration))

    def _nanoseconds(self, duration: str | float) -> int:
        try:
            is_number = isinstance(duration, Real) and duration >= 0
            return int(values.duration(f"{float(duration):.9f}s" if is_number else duration))
        except ValueError as error:
            raise self.misuse(f"asks to wait for {duration!r}: {error}") from None

    def resource(self, name: str) -> Pool:
        """Return one of the scenario's `resources`, which is a `simpy.Resource`."""
        if name not in self._world.resources:
            hint = suggest(str(name), self._world.resources)
            raise self.misuse(f"asks for the resource '{name}', which is not under `resources:`. {hint}")
        return self._handler.steps.pool(name)

    def publish(self, exchange: str = "", routing_key: str | None = None, *, headers: Table | None = None) -> None:
        """Publish the message onward. It keeps its routing key and its headers, unless others are given."""
        if self.has_crashed:
            return
        if not self.is_unfinished:
            raise self.misuse("publishes after it has ended. Let the handler wait for the process that publishes.")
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

    # What follows is for `UserProcesses`, and not for users.

    def wait_for(self, event: simpy.Event) -> Steps[Any]:
        """Wait for an event. The wait for a pool is recorded if the whole handler is held up by it."""
        running = self._world.user_processes.active
        if isinstance(event, Request) and isinstance(event.resource, Pool) and running and not running.parent:
            yield from self._handler.steps.wait_for(event, self._delivery)
        return (yield event)

    def report_if_unhandled(self, process: simpy.Event) -> None:
        """SimPy would end the run for an exception in a process that nothing waits for."""
        if not (process.defused or isinstance(process.value, InputError)):
            process.defused = True
            self._handler.record(process.value, self.number)  # type: ignore[arg-type]

    def misuse(self, problem: str) -> InputError:
        return InputError(f"the handler of {self.group} {problem}")
