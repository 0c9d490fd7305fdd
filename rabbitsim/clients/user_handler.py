"""Runs a user's own function, `handler(message, worker)`, in place of a consumer's `work`, `fail` and `uses`."""

import inspect
import traceback
from collections.abc import Generator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from rabbitsim.clients.channel import Delivery, Steps
from rabbitsim.clients.handler import Handler
from rabbitsim.clients.user_processes import UserCode
from rabbitsim.clients.worker import HandlerMessage, Worker
from rabbitsim.errors import InputError, suggest
from rabbitsim.model.environment import original_of
from rabbitsim.model.run import HandlerError
from rabbitsim.model.trace import Failure

if TYPE_CHECKING:
    from rabbitsim.clients.consumer import Consumer

# A handler that raises one of these most likely has a mistake in its code, which no retry will fix.
MISTAKES = (NameError, AttributeError, TypeError, ImportError)


class Raised(Failure):
    """The user's handler raised an exception."""

    is_mistake = False


class UserHandler(Handler):
    def __init__(self, consumer: "Consumer", queue: str) -> None:
        super().__init__(consumer, queue, follows_scenario=False)
        self.function = self.world.user_handlers[consumer.group]
        self._raised: dict[int, Raised] = {}  # by copy, until `check` asks

    def work(self, delivery: Delivery) -> Steps[None]:
        worker = Worker(self, delivery)
        yield self.world.user_processes.start(self._call(worker, delivery), worker)

    def _call(self, worker: Worker, delivery: Delivery) -> UserCode:
        headers = dict(delivery.headers or {})
        message = HandlerMessage(worker.number, delivery.message.routing_key, headers, delivery.redelivered)
        try:
            result = self.function(message, worker)
            if isinstance(result, Generator):
                yield from result
            for problem in worker.not_yielded.values():
                raise worker.misuse(problem)
        except Exception as error:
            if isinstance(error, InputError) or worker.has_crashed:
                raise
            self._raised[delivery.copy] = self.record(error, message.number)
        finally:
            worker.is_unfinished = False

    def work_on_batch(self, batch: list[Delivery]) -> Steps[None]:
        yield from self.steps.take_time(batch[0], self.batch_time(batch[0]))
        for delivery in batch:
            yield from self.consumer.handlers[delivery.queue].work(delivery)

    def check(self, delivery: Delivery) -> Failure | None:
        return self._raised.pop(delivery.copy, None) or super().check(delivery)

    def record(self, error: BaseException, number: int) -> Raised:
        error = original_of(error)
        errors, key = self.world.handler_errors, (self.consumer.group, type(error).__name__)
        if key not in errors:
            report = traceback.TracebackException.from_exception(error)
            report.stack[:] = [frame for frame in report.stack if Path(frame.filename).parent != Path(__file__).parent]
            line = next((frame.line for frame in reversed(report.stack) if frame.line), "")
            text = "".join(report.format())
            errors[key] = HandlerError(*key, str(error), line, text, number, isinstance(error, MISTAKES))
        errors[key] = replace(errors[key], count=errors[key].count + 1)
        failure = Raised(f"the handler raised {key[1]}")
        failure.is_mistake = errors[key].is_mistake
        return failure


def check_handlers(handlers: object, consumers: Mapping[str, object]) -> None:
    if not isinstance(handlers, Mapping):
        raise InputError('handlers: give each function its consumer\'s name, like handlers={"worker": charge}.')
    for name, function in handlers.items():
        if name not in consumers:
            raise InputError(f"handlers: there is no consumer '{name}'. {suggest(str(name), consumers)}")
        if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
            raise InputError(f"handlers: the handler of {name} is `async`. Write a plain `def`, and wait with `yield`.")
        try:
            inspect.signature(function).bind("message", "worker")
        except (TypeError, ValueError):
            raise InputError(f"handlers: the handler of {name} must be a function of (message, worker).") from None
