"""Where a consumer's deliveries wait until a handler is free."""

from collections import deque
from collections.abc import Callable

import simpy

from rabbitsim.clients.channel import Delivery, Steps
from rabbitsim.model.environment import Environment


class Buffer:
    """This is a `simpy.Store` that schedules an event only to wake an idle handler.

    A `Store` schedules an event for every put and every get, and gets slower as it fills. With no prefetch limit, a
    buffer can hold a million deliveries.
    """

    def __init__(self, env: Environment, add_handler: Callable[[], None]) -> None:
        """`add_handler` is called when there is work and no handler is idle."""
        self.env, self.add_handler = env, add_handler
        self.items = deque[Delivery]()
        self.is_closed = False  # while the consumer stops, no handler gets anything
        self.idle: list[simpy.Event] = []  # an event for each handler that waits

    def put(self, delivery: Delivery) -> None:
        self.items.append(delivery)
        self.wake_handler()

    def get(self) -> Steps[Delivery]:
        while self.is_closed or not self.items:
            yield self.sleep()
        return self.items.popleft()

    def take_all(self) -> deque[Delivery]:
        items, self.items = self.items, deque()
        return items

    def sleep(self) -> simpy.Event:
        self.idle.append(woken := self.env.event())
        return woken

    def wake_handler(self) -> None:
        if self.idle:
            self.idle.pop().succeed()
        else:
            self.add_handler()
