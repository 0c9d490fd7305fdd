"""The SimPy processes that run users' code: each call of a handler, and every process that such a call starts."""

from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from traceback import StackSummary
from typing import TYPE_CHECKING, Any

import simpy
from simpy.resources.resource import Request

from rabbitsim.clients.channel import CRASH, Steps
from rabbitsim.errors import InputError
from rabbitsim.model.environment import Environment
from rabbitsim.model.run import StuckHandler
from rabbitsim.model.trace import MICROSECOND

if TYPE_CHECKING:
    from rabbitsim.clients.worker import Worker

UserCode = Generator[Any, Any, Any]


@dataclass
class Running:
    """What is known about one process."""

    worker: "Worker"
    code: UserCode
    parent: "Running | None"
    slots: list[Request] = field(default_factory=list)  # those that the process may still hold or wait for
    waits_since: int = 0
    has_ended: bool = False

    def end(self) -> None:
        """Release the slots that are left. A process may also have taken a slot for its parent, which then keeps it."""
        self.has_ended = True
        for slot in self.slots:
            if self.parent and not self.parent.has_ended and _is_held(slot):
                self.parent.slots.append(slot)
            elif _is_held(slot) or slot in slot.resource.queue:
                slot.__exit__(None, None, None)

    def held_slots(self) -> Iterator[Request]:
        """Yield the slots that this process holds, and the slots of the processes that it works for."""
        yield from (slot for slot in self.slots if _is_held(slot))
        if self.parent:
            yield from self.parent.held_slots()


class UserProcesses:
    """Users get the real `simpy.Environment`, so two of its methods are wrapped to see what they do with it."""

    def __init__(self, env: Environment) -> None:
        self.env, self._schedule = env, env.schedule
        self.running: dict[simpy.Process | None, Running] = {}
        env.process, env.schedule = self._start_any, self._schedule_whole  # type: ignore[method-assign]

    @property
    def active(self) -> Running | None:
        return self.running.get(self.env.active_process)

    def start(self, code: UserCode, worker: "Worker") -> simpy.Process:
        running = Running(worker, code, self.active)
        process = simpy.Process(self.env, self._run(running))
        self.running[process] = running
        worker.processes[process] = None
        return process

    def _start_any(self, generator: UserCode) -> simpy.Process:
        if self.active and isinstance(generator, Generator):
            return self.start(generator, self.active.worker)
        return simpy.Process(self.env, generator)

    def _schedule_whole(self, event: simpy.Event, priority: Any = simpy.events.NORMAL, delay: float = 0) -> None:
        if delay % 1:
            raise _wrong_unit(delay)
        self._schedule(event, priority, int(delay))

    def note_request(self, slot: Request) -> None:
        if running := self.active:
            running.slots = [*(each for each in running.slots if not each.triggered or _is_held(each)), slot]
            running.worker.not_yielded[slot] = "requests a resource but does not wait for it. Write `yield slot`."

    def _run(self, running: Running) -> Steps[Any]:
        """This is `yield from code`, but it checks each event, and the code cannot outlive a crash."""
        code, worker, process = running.code, running.worker, self.env.active_process
        assert process
        resume, value = code.send, None
        try:
            while True:
                event = self._checked(resume(value), worker)
                running.waits_since = self.env.now
                try:
                    resume, value = code.send, (yield from worker.wait_for(event))
                except Exception as error:  # the event has failed, or the process is interrupted
                    resume, value = code.throw, error
                    if isinstance(error, simpy.Interrupt) and error.cause is CRASH:
                        worker.has_crashed = True
                        with suppress(Exception):
                            code.throw(error)
                        return None
        except StopIteration as end:
            return end.value
        except Exception:
            process.callbacks.append(worker.report_if_unhandled)  # after every process that waits for this one
            raise
        finally:
            with suppress(Exception):
                code.close()
            running.end()
            del self.running[process]
            worker.processes.pop(process, None)

    def _checked(self, event: object, worker: "Worker") -> simpy.Event:
        if not isinstance(event, simpy.Event):
            raise worker.misuse(f"yielded {event!r}, which is not a SimPy event. {_what_to_yield(event)}")
        if event.env is not self.env:
            raise worker.misuse("waits for an event of another run. Create new resources and stores for each run.")
        for part in _parts(event):
            worker.not_yielded.pop(part, None)
            if type(part) is simpy.Timeout and 0 < part._delay < MICROSECOND:
                raise _wrong_unit(part._delay)
        return event

    def stuck(self, since: float) -> list[StuckHandler]:
        """Return the processes that have waited since before this time, if no process is sure to go on."""
        waits = [(each, process.target) for process, each in self.running.items() if process and process.target]
        # A run that was stopped can leave events that are due, such as the start of a process.
        if any(event.triggered or any(isinstance(part, simpy.Timeout) for part in _parts(event)) for _, event in waits):
            return []
        return [
            StuckHandler(each.worker.group, each.worker.number, each.waits_since, _line_of(each.code))
            for each, event in waits
            if each.waits_since < since
            and each.worker.is_unfinished
            and not isinstance(_parts(event)[0], simpy.Process)
        ]


def _is_held(slot: Request) -> bool:
    return slot in slot.resource.users


def _parts(event: simpy.Event) -> list[simpy.Event]:
    """Return the event itself or, for `a | b` and `a & b`, the events that it is made of."""
    if isinstance(event, simpy.events.Condition) and event._events:
        return [part for each in event._events for part in _parts(each)]
    return [event]


def _line_of(code: Any) -> str:
    while isinstance(code.gi_yieldfrom, Generator):
        code = code.gi_yieldfrom
    return StackSummary.extract(iter([(code.gi_frame, code.gi_frame.f_lineno)]))[0].line or ""


def _wrong_unit(delay: float) -> InputError:
    return InputError(
        f"a handler asked for a timeout of {delay}, but `worker.env` counts whole nanoseconds. "
        f"For seconds, write `yield worker.sleep({delay})`."
    )


def _what_to_yield(value: object) -> str:
    if isinstance(value, Generator):
        return "To run another generator, write `yield from`."
    if isinstance(value, simpy.Resource):
        return "To wait for a resource, write `with worker.resource(...).request() as slot: yield slot`."
    return 'To let time pass, write `yield worker.sleep("20ms")`.'
