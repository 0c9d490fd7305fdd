"""The exercises of lesson 16."""

from collections.abc import Generator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import simpy

from rabbitsim.api.result import Result
from rabbitsim.api.run import run
from rabbitsim.course.exercises import NotYet, exercise
from rabbitsim.course.helpers import Code
from rabbitsim.model.environment import Environment, call_at
from rabbitsim.model.trace import MILLISECOND
from rabbitsim.text import plural

MESSAGES = 1200  # in the longest case
MOST_STEPS = 40_000  # `env.run()` would never return from a process that loops without waiting for a message


@exercise("16a")
def ack_after_the_work(careful_consumer: Code) -> str:
    long_run = [*range(0, 2 * MESSAGES - 2, 2), 3000]
    for work, arrivals in ((10, [0, 0, 50]), (7, [3, 4, 5, 40]), (250, [0, 0]), (1, long_run)):
        messages = [f"message {number}" for number in range(1, len(arrivals) + 1)]
        acks, end = _ack_times(careful_consumer, work, dict(zip(messages, arrivals, strict=True))), 0
        for arrival, message in zip(arrivals, messages, strict=True):
            end, times = max(end, arrival) + work, acks[message]
            case = f"The work takes {work} ms, and {message} arrives at {arrival} ms. Its work should end at {end} ms."
            if len(times) != 1:
                raise NotYet(
                    f"{case} You ack it {plural(len(times), 'time')}. Call send_ack(message) once for each message."
                )
            if times[0] < end:
                raise NotYet(
                    f"{case} You ack it too early, at {times[0]:g} ms. Do one message at a time, and wait with "
                    "`yield env.timeout(work)` before the ack. In this model, the unit of time is the millisecond."
                )
            if times[0] > end:
                raise NotYet(f"{case} You ack it too late, at {times[0]:g} ms. Wait for `work` once, and then ack.")
    if _acks_at_a_crash(careful_consumer):
        raise NotYet("The consumer crashed during the work, and you still sent the ack. Ack only finished work.")
    return "Each message is acked when its work is done, so a crash during the work would lose nothing."


def _ack_times(careful_consumer: Code, work: int, arrivals: dict[str, int]) -> dict[str, list[float]]:
    """Run the consumer, and return the times at which it acks each message."""
    env = Environment()
    buffer, acks = simpy.Store(env), {message: list[float]() for message in arrivals}

    def send_ack(message: object) -> None:
        if not isinstance(message, str) or message not in acks:
            raise NotYet(
                f"You call send_ack with {message!r:.60}, which is not a message. "
                "Get the message with `message = yield buffer.get()`, and ack that message."
            )
        acks[message].append(round(env.now, 6))

    send_ack.__qualname__ = "send_ack"  # Python's errors then use the name that the learner knows
    for message, time in arrivals.items():
        call_at(env, time, partial(buffer.put, message))
    process = careful_consumer(env, buffer, work, send_ack)
    if not isinstance(process, Generator):
        raise NotYet("A SimPy process waits with `yield`, and this function has no `yield`.")
    consumer = env.process(_yielding_only_events(process))
    _run(env, until=max(arrivals.values()) + 1000 + 10 * work)
    if not consumer.is_alive and buffer.items and not buffer.get_queue:
        raise NotYet(
            f"Your consumer has ended, so it never takes {buffer.items[0]}. "
            "Repeat the steps in a `while True` loop, with no `break` or `return` after a message."
        )
    return acks


def _yielding_only_events(process: Generator[Any, Any, Any]) -> Generator[simpy.Event, Any, None]:
    """Run the learner's process, with a hint in place of SimPy's error for a wrong `yield`."""
    value = None
    with suppress(StopIteration):
        while isinstance(event := process.send(value), simpy.Event):
            value = yield event
        raise NotYet(
            f"You yield {event!r:.60}, and a process can wait only for an event, such as `env.timeout(work)`. "
            "Call send_ack without `yield`."
        )


def _run(env: simpy.Environment, until: float) -> None:
    for _ in range(MOST_STEPS):
        if env.peek() >= until:
            return
        with suppress(simpy.Interrupt):  # the consumer has crashed, but a process that it started can go on
            env.step()


def _acks_at_a_crash(careful_consumer: Code) -> bool:
    env, acks = simpy.Environment(), list[object]()
    buffer = simpy.Store(env)
    buffer.put("message 1")
    process = env.process(careful_consumer(env, buffer, 10, lambda message: acks.append(message)))
    env.run(until=5)
    process.interrupt()
    _run(env, until=15)  # after that, the consumer could have done the whole work again
    return bool(acks)


@exercise("16b")
def hold_the_pool_briefly(report: Code) -> str:
    for count in (1, 200):
        result = _write_reports(report, count, concurrency=20, prefetch=40, on_failure="reject")
        summary = result.figures
        if summary["handler_errors"] or summary["stopped"]:
            raise NotYet(result.findings[0].text)
        if count == 1 and (took := summary["latency_ms"]["max"] or 0) > 1000:
            raise NotYet(
                f"One report takes {took / 1000:.0f} s. For worker.sleep, a number without a unit means seconds. "
                'Write the unit, as in "100ms".'
            )
        held = round(1000 * summary["resources"]["db"]["busy"] * 2 * summary["window_s"][1] / count)
        if held != 15:
            advice = "Hold a connection for each query: 10 ms for the read, and 5 ms for the write."
            if held >= 100:  # at least as long as the rendering
                advice = "Release the connection while you render."
            raise NotYet(f"A report holds a database connection for {held} ms. Its two queries need 15 ms. {advice}")
        if count == 1 and round(summary["latency_ms"]["max"]) != 116:  # the delivery takes 1 ms
            raise NotYet(
                f"The three steps need 115 ms, and yours take {summary['latency_ms']['max'] - 1:.0f} ms. "
                "Do each step once, one after the other."
            )
        if count == 1 and (gaps := np.diff(result.run.pools["db"].grants) / MILLISECOND).round().tolist() != [110]:
            if len(gaps) != 1:
                raise NotYet("A report has to take a connection twice: once before it is rendered, and once after.")
            raise NotYet("The order is: read for 10 ms, render for 100 ms, and write for 5 ms.")
    _require_a_release(report)
    return f"The pool is free while a report is rendered: {summary['throughput_per_s']:.0f} reports a second."


def _write_reports(handler: Code, count: int, **settings: object) -> Result:
    """Run one consumer with this handler and these settings, on a backlog of `count` reports."""
    scenario = {"resources": {"db": {"size": 2}}, "queues": {"reports": {"backlog": count}}}
    return run({**scenario, "consumers": {"writer": {"queue": "reports", **settings}}}, handlers={"writer": handler})


def _require_a_release(report: Code) -> None:
    """rabbitsim frees a handler's slots when the handler ends. A real pool does not, so look just before the end."""
    held: list[int] = []

    def watched(message: Any, worker: Any) -> Any:
        if isinstance(steps := report(message, worker), Generator):
            yield from steps
            held.append(worker.resource("db").count)

    _write_reports(watched, count=1)
    if any(held):
        raise NotYet(
            "Your handler ends without releasing its database connection. A real pool would lose that connection. "
            "Request the connection in a `with` block, which releases it."
        )
