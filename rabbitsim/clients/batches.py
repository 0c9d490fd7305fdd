"""A consumer that works on several messages at once, as for a bulk insert."""

from array import array
from collections import deque
from collections.abc import Callable
from contextlib import suppress

import simpy

from rabbitsim.clients.buffer import Buffer
from rabbitsim.clients.channel import Delivery, Steps
from rabbitsim.clients.consumer import Consumer
from rabbitsim.clients.world import World
from rabbitsim.model.environment import Environment, call_at
from rabbitsim.model.run import BatchUse
from rabbitsim.scenario.schema import BatchSpec, ConsumerSpec


class BatchBuffer(Buffer):
    """A batch can start when it is full, or `timeout` after its first message came."""

    def __init__(self, env: Environment, concurrency: int, add_handler: Callable[[], None], batch: BatchSpec) -> None:
        super().__init__(env, concurrency, add_handler)
        self.size, self.timeout = batch.size, batch.timeout
        self._arrival_times = deque[int]()

    def forget_handlers(self) -> None:
        super().forget_handlers()
        self.has_last_batch = False  # the consumer is stopping, and a handler is about to take what there is

    def start_last_batch(self) -> None:
        """Without this, an autoscaler could stop one replica after another, each with a batch that is not full."""
        if self.items and (self.idle or self.unstarted):
            self.has_last_batch = True
            super().wake_handler()

    def put(self, delivery: Delivery) -> None:
        self._arrival_times.append(self.env.now)
        super().put(delivery)
        if len(self._arrival_times) == 1:
            self._start_timer()

    def wake_handler(self) -> None:
        if self._can_start():
            super().wake_handler()

    def get_batch(self) -> Steps[list[Delivery]]:
        while not (self.has_last_batch and self.items) and (self.is_closed or not self._can_start()):
            yield self.sleep()
        self.has_last_batch = False
        batch = [self.take() for _ in range(min(self.size, len(self._arrival_times)))]
        self._start_timer()
        return batch

    def take(self) -> Delivery:
        self._arrival_times.popleft()
        return super().take()

    def _deadline(self) -> int | None:
        return self._arrival_times[0] + self.timeout if self.items and self.timeout is not None else None

    def _can_start(self) -> bool:
        deadline = self._deadline()
        return len(self._arrival_times) >= self.size or (deadline is not None and deadline <= self.env.now)

    def _start_timer(self) -> None:
        if (deadline := self._deadline()) is not None:
            call_at(self.env, max(deadline, self.env.now), self.wake_handler)


class BatchConsumer(Consumer):
    buffer: BatchBuffer

    def __init__(self, world: World, name: str, group: str, spec: ConsumerSpec) -> None:
        super().__init__(world, name, group, spec)
        assert spec.batch
        self.buffer = BatchBuffer(self.env, spec.concurrency, self.buffer.add_handler, spec.batch)
        self._times, self._running = array("q", [0]), array("i", [0])

    def handle_messages(self) -> Steps[None]:
        with suppress(simpy.Interrupt):
            while True:
                batch = yield from self.buffer.get_batch()
                handlers = [self.start_work(delivery) for delivery in batch]
                self._count_running(+1)
                try:
                    yield from handlers[0].work_on_batch(batch)
                finally:
                    self._count_running(-1)
                for delivery, handler in zip(batch, handlers, strict=True):
                    self.finish_work(delivery, handler)
                self.send_acks_if_due()

    def refuse_new_work(self) -> None:
        super().refuse_new_work()
        self.buffer.start_last_batch()

    def is_busy(self) -> bool:
        return super().is_busy() or (self.buffer.has_last_batch and bool(self.buffer.items))

    def _count_running(self, change: int) -> None:
        self._times.append(self.env.now)
        self._running.append(self._running[-1] + change)

    def use(self) -> BatchUse:
        return BatchUse(self.buffer.size, self.buffer.timeout, self._times[:], self._running[:])
