"""Where a consumer's deliveries wait until a handler is free."""

from collections import deque
from collections.abc import Callable
from dataclasses import fields
from operator import attrgetter
from typing import Any

import simpy

from rabbitsim.clients.channel import Delivery, Steps
from rabbitsim.model.environment import Environment

MAX_UNPACKED = 10_000
FIELDS = [each.name for each in fields(Delivery)]
fields_of = attrgetter(*FIELDS)


class Buffer:
    """This works like a `simpy.Store`, but it schedules an event only to wake an idle handler.

    A `Store` schedules an event for every put and every get, and gets slower as it fills. With no prefetch limit, a
    buffer can hold a million deliveries.
    """

    def __init__(self, env: Environment, concurrency: int, add_handler: Callable[[], None]) -> None:
        """`add_handler` starts a process. It is called only when needed, as `concurrency` can be in the thousands."""
        self.env, self.concurrency, self.add_handler = env, concurrency, add_handler
        self.items = deque[Delivery]()  # the oldest deliveries
        self._packed = deque[Any]()  # the fields of all later deliveries, which take half as much memory this way
        self.forget_handlers()

    def forget_handlers(self) -> None:
        self.unstarted = self.concurrency
        self.is_closed = False  # while the consumer stops, no handler gets anything
        self.idle: list[simpy.Event] = []  # an event for each handler that waits

    def put(self, delivery: Delivery) -> None:
        if self._packed or len(self.items) >= MAX_UNPACKED:
            self._packed.extend(fields_of(delivery))
        else:
            self.items.append(delivery)
        if self.idle or self.unstarted:
            self.wake_handler()

    def get(self) -> Steps[Delivery]:
        while self.is_closed or not self.items:
            yield self.sleep()
        return self.take()

    def take(self) -> Delivery:
        if self._packed:
            self.items.append(Delivery(*[self._packed.popleft() for _ in FIELDS]))
        return self.items.popleft()

    def sleep(self) -> simpy.Event:
        self.idle.append(woken := self.env.event())
        return woken

    def wake_handler(self) -> None:
        if self.idle:
            self.idle.pop().succeed()
        elif self.unstarted:
            self.unstarted -= 1
            self.add_handler()
