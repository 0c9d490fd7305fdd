"""Runs a user's own function, `handler(message, worker)`, in place of a consumer's `work`, `fail` and `uses`."""

import inspect
import traceback
from collections.abc import Generator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import simpy
from simpy.resources.resource import Request

from rabbitsim.clients.channel import Delivery, Steps
from rabbitsim.clients.handler import Handler
from rabbitsim.clients.resources import Pool
from rabbitsim.clients.worker import HandlerMessage, Worker
from rabbitsim.errors import InputError, suggest
from rabbitsim.model.environment import Environment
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
        super().__init__(consumer, queue, is_modelled=False)
        self.function = self.world.user_handlers[consumer.group]
        self._raised: dict[int, Raised] = {}  # by copy, until `check` asks

    def work(self, delivery: Delivery) -> Steps[None]:
        headers = dict(delivery.headers or {})
        message = HandlerMessage(self.number_of(delivery), delivery.message.routing_key, headers, delivery.redelivered)
        worker = Worker(self, delivery)
        try:
            result = self.function(message, worker)
            if isinstance(result, Generator):
                yield from self._run(result, worker, delivery)
            if worker.unused_sleep:
                raise worker.misuse("calls worker.sleep() but does not wait for it. Write `yield worker.sleep(...)`.")
        except Exception as error:
            if isinstance(error, InputError) or worker.has_crashed:
                raise
            self._raised[delivery.copy] = self._record(error, message.number)
        finally:
            worker.release_all()

    def _run(self, generator: Generator[Any, Any, object], worker: Worker, delivery: Delivery) -> Steps[None]:
        """This is `yield from generator`, but it checks each event, and a handler cannot outlive a crash."""
        resume, value = generator.send, None
        try:
            while True:
                event = resume(value)
                worker.unused_sleep = False
                if not isinstance(event, simpy.Event):
                    raise worker.misuse(f"yielded {event!r}, which is not a SimPy event. {_what_to_yield(event)}")
                try:
                    resume, value = generator.send, (yield from self._wait(event, delivery))
                except simpy.Interrupt as crash:
                    worker.has_crashed = True
                    with suppress(Exception):
                        generator.throw(crash)
                    raise
                except Exception as error:  # the event has failed, which the handler may catch
                    resume, value = generator.throw, error
        except StopIteration:
            pass
        finally:
            worker.has_ended = True
            with suppress(Exception):
                generator.close()

    def _wait(self, event: simpy.Event, delivery: Delivery) -> Steps[Any]:
        if isinstance(event, Request) and isinstance(event.resource, Pool):
            yield from self.steps.wait_for(event, delivery)
        return (yield event)

    def work_on_batch(self, batch: list[Delivery]) -> Steps[None]:
        yield from self.steps.take_time(batch[0], self.batch_time(batch[0]))
        for delivery in batch:
            yield from self.consumer.handlers[delivery.queue].work(delivery)

    def check(self, delivery: Delivery) -> Failure | None:
        return self._raised.pop(delivery.copy, None) or super().check(delivery)

    def _record(self, error: Exception, number: int) -> Raised:
        errors, key = self.world.handler_errors, (self.consumer.group, type(error).__name__)
        if key not in errors:
            report = traceback.TracebackException.from_exception(error)
            report.stack[:] = [frame for frame in report.stack if frame.filename != __file__]
            line = next((frame.line for frame in reversed(report.stack) if frame.line), "")
            text = "".join(report.format())
            errors[key] = HandlerError(*key, str(error), line, text, number, isinstance(error, MISTAKES))
        errors[key] = replace(errors[key], count=errors[key].count + 1)
        failure = Raised(f"the handler raised {key[1]}")
        failure.is_mistake = errors[key].is_mistake
        return failure


def _what_to_yield(value: object) -> str:
    if isinstance(value, Generator):
        return "To run another generator, write `yield from`."
    if isinstance(value, simpy.Resource):
        return "To wait for a resource, write `with worker.resource(...).request() as slot: yield slot`."
    return 'To let time pass, write `yield worker.sleep("20ms")`.'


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


def refuse_fractions(env: Environment) -> None:
    """Guard `worker.env`, and with it any process that a handler starts, against a timeout given in seconds."""
    schedule = env.schedule

    def checked(event: simpy.Event, priority: Any = simpy.events.NORMAL, delay: float = 0) -> None:
        if delay % 1:
            raise InputError(
                f"a handler asked for a timeout of {delay}, but `worker.env` counts whole nanoseconds. "
                f"For seconds, write `yield worker.sleep({delay})`."
            )
        schedule(event, priority, int(delay))

    env.schedule = checked  # type: ignore[method-assign]
