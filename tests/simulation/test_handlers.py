"""Users' own handlers. Unless a test says otherwise, the broker takes no time and the round trip is 0."""

import json
import subprocess
import sys
import threading

import pytest
import simpy

import rabbitsim
from tests.simulation.builders import FREE, scenario, times

DB = {"db": {"size": 1}}


def run(handler, backlog=4, consumer=None, **top):
    built = scenario(None, {"prefetch": 1} | (consumer or {}), {"backlog": backlog}, rtt="0ms", broker=FREE, **top)
    return rabbitsim.run(built, handlers={"c": handler})


def sleeping(duration):
    def handler(message, worker):
        yield worker.sleep(duration)

    return handler


@pytest.mark.parametrize("duration", ["20ms", 0.02])
def test_a_handler_takes_the_place_of_work_fail_and_uses(duration):
    result = run(sleeping(duration), consumer={"work": "1s", "fail": "100%", "uses": "db"}, resources=DB)
    assert times(result, "completed") == [0.02, 0.04, 0.06, 0.08]
    assert (result.summary["resources"]["db"]["busy"], result.summary["handler_errors"]) == (0, [])


def test_a_handler_that_does_what_the_keys_do_gives_the_same_summary():
    def handler(message, worker):
        with worker.resource("db").request() as slot:
            yield slot
            yield worker.sleep("15ms")
        worker.publish(routing_key="next")

    keys = {"prefetch": 4, "replicas": 2, "concurrency": 2, "work": "15ms", "uses": "db"}
    events = [{"at": "100ms", "crash": "c-1"}, {"at": "200ms", "slow": "db", "factor": 3, "duration": "90ms"}]
    built = scenario({"rate": "90/s", "count": 40}, keys, queues={"next": {}}, resources=DB, events=events)
    modelled = rabbitsim.run(built, {"consumers.c.forward": {"routing_key": "next"}}).figures
    assert rabbitsim.run(built, handlers={"c": handler}).figures == modelled | {"handler_errors": []}


def test_a_plain_function_takes_no_time_and_sees_the_message():
    seen = []
    built = scenario({"count": 1, "headers": {"a": 1}, "start": "2s"}, {}, rtt="0ms", broker=FREE)
    rabbitsim.run(built, handlers={"c": lambda message, worker: seen.append((*message, worker.name, worker.now))})
    assert seen == [(1, "q", {"a": 1}, False, "c", 2)]


def test_an_exception_is_a_failed_attempt_and_is_reported():
    def handler(message, worker):
        yield worker.sleep("1ms")
        if message.number % 2 == 0 and not message.redelivered:
            raise TimeoutError("the bank is slow")

    summary = run(handler).summary
    assert (summary["completed"], summary["consumers"]["c"]["failed"]) == (4, 2)
    [error] = summary["handler_errors"]
    assert (error["exception"], error["count"], error["message"]) == ("TimeoutError", 2, 2)
    assert "raise TimeoutError" in error["traceback"]
    assert "user_handler.py" not in error["traceback"]


def test_a_typo_ends_the_run_and_is_named_first():
    def handler(message, worker):
        yield worker.slep("1ms")

    result = rabbitsim.run(scenario(None, {}, {"backlog": 2}), handlers={"c": handler})
    assert result.summary["stopped"]
    assert result.findings[0].code == "handler-raised"
    assert all(part in repr(result) for part in ("AttributeError", "worker.slep", "a bug in the handler"))


def test_a_handler_may_fail_for_a_long_time_and_then_succeed():
    def handler(message, worker):
        yield worker.sleep("5ms")
        if worker.now < 20:
            raise ConnectionError

    summary = run(handler, backlog=1).summary
    assert (summary["stopped"], summary["completed"]) == (None, 1)


async def asynchronous(message, worker): ...


def in_a_child(message, worker):
    def child():
        yield worker.env.timeout(0.5)

    yield worker.env.process(child())


@pytest.mark.parametrize(
    ("handler", "says"),
    [
        (lambda message, worker: (yield 0.02), "yielded 0.02, which is not a SimPy event"),
        (lambda message, worker: (yield), "yielded None"),
        (lambda message, worker: (yield sleeping(1)(message, worker)), "yield from"),
        (lambda message, worker: (yield worker.resource("db")), "request()"),
        (lambda message, worker: worker.sleep(1), "does not wait for it"),
        (lambda message, worker: (yield worker.env.timeout(0.02)), "worker.sleep(0.02)"),
        (lambda message, worker: (yield worker.env.timeout(2)), "worker.sleep(2)"),
        (lambda message, worker: (worker.sleep(1), (yield worker.sleep(1))), "does not wait for it"),
        (lambda message, worker: (worker.resource("db").request(), (yield worker.sleep(1))), "yield slot"),
        (lambda message, worker: (yield simpy.Environment().event()), "another run"),
        (in_a_child, "worker.sleep(0.5)"),
        (sleeping("20"), "has no unit"),
        (sleeping(-1), "is not a duration"),
        (lambda message, worker: worker.resource("dp"), "'dp'"),
        (lambda message, worker: worker.publish("q"), 'routing_key="q"'),
        (lambda message: None, "function of (message, worker)"),
        ("charge", "function of (message, worker)"),
        (asynchronous, "async"),
    ],
)
def test_a_misuse_is_refused_with_what_to_write(handler, says):
    with pytest.raises(rabbitsim.InputError) as refusal:
        run(handler, resources=DB)
    assert says in str(refusal.value)


def test_an_unknown_consumer_is_refused():
    for call in (rabbitsim.run, rabbitsim.compare):
        with pytest.raises(rabbitsim.InputError, match="Did you mean 'worker'"):
            call("worker", handlers={"wroker": sleeping(1)})


def test_a_handler_cannot_outlive_a_crash_or_keep_its_slot():
    caught = []

    def handler(message, worker):
        yield worker.resource("db").request()  # it is never released
        try:
            yield worker.sleep("1s")
        except Exception as error:
            caught.append(type(error))
            worker.publish(routing_key="next")
            yield worker.sleep("1ms")

    events = [{"at": "0.5s", "crash": "c"}, {"at": "2s", "start": "c"}]
    result = run(handler, 2, resources=DB, events=events, queues={"next": {}})
    assert caught == [simpy.Interrupt]
    assert times(result, "completed") == [3, 4]
    assert result.summary["queues"]["next"]["enqueued"] == 0


def test_each_publish_of_a_handler_is_a_job_of_its_own():
    def split(message, worker):
        for part in range(3):
            worker.publish(routing_key="parts", headers={"part": part})

    summary = run(split, 2, queues={"parts": {}}, consumers={"next": {"queue": "parts"}}).summary
    assert (summary["completed"], summary["duplicates"]) == (2 + 6, 0)


def test_a_handler_can_wait_for_simpy_events_of_its_own():
    def child(worker):
        yield worker.sleep("3ms")
        raise KeyError

    def handler(message, worker):
        yield worker.sleep("1ms") | worker.sleep("1s")
        try:
            yield worker.env.process(child(worker))
        except KeyError:
            yield worker.env.timeout(2e6)

    assert times(run(handler, 1), "completed") == [0.006]


def test_a_loop_that_never_ends_is_stopped(monkeypatch):
    def handler(message, worker):
        while True:
            yield worker.sleep(0)

    monkeypatch.setattr("rabbitsim.simulation.run.MAX_IDLE_STEPS", 5000)
    assert "a loop that never ends" in run(handler).summary["stopped"]


def test_random_numbers_belong_to_the_message_and_the_seed():
    def drawn(replicas, seed):
        found = {}
        consumer = {"replicas": replicas}
        run(lambda message, worker: found.update({message.number: worker.random.random()}), 9, consumer, seed=seed)
        return found

    assert drawn(1, seed=1) == drawn(3, seed=1) != drawn(1, seed=2)
    assert len(set(drawn(1, seed=1).values())) == 9


def test_each_run_of_a_comparison_starts_with_what_the_handler_remembered_at_first():
    cache = set()

    def handler(message, worker):
        yield worker.sleep(0.1 if message.number in cache else 1)
        cache.add(message.number)

    built = scenario(None, {}, {"backlog": 3}, rtt="0ms", broker=FREE)
    comparison = rabbitsim.compare(built, prefetch=[1, 2], handlers={"c": handler})
    assert [each["duration_s"] for runs in comparison.summaries for each in runs] == [3] * 10
    lock = threading.Lock()
    with pytest.raises(rabbitsim.InputError, match="cannot be copied"):
        rabbitsim.compare(built, handlers={"c": lambda message, worker: lock})


def test_a_function_of_a_notebook_reaches_other_processes():
    """Like a notebook's cells, the code of `python -c` is in no file that another process could import."""
    code = """
import json, rabbitsim, rabbitsim.api.parallel as parallel
parallel.WORTH_PROCESSES = 0
WORK = "10ms"
def charge(message, worker):
    yield worker.sleep(WORK)
built = {"rtt": "10ms", "queues": {"q": {"backlog": 600}}, "consumers": {"c": {"queue": "q"}}}
comparison = rabbitsim.compare(built, prefetch=[1, 5], runs=1, handlers={"c": charge})
print(json.dumps([runs[0]["throughput_per_s"] for runs in comparison.summaries]))
"""
    rates = json.loads(subprocess.check_output([sys.executable, "-c", code]))
    assert rates == pytest.approx([50, 100], rel=0.02)


# Processes that a handler starts.


def query(worker, duration):
    with worker.resource("db").request() as slot:
        yield slot
        yield worker.sleep(duration)
    return duration


def test_a_handler_may_wait_for_processes_of_its_own():
    def handler(message, worker):
        first, second = (worker.env.process(query(worker, each)) for each in ("10ms", "20ms"))
        assert list((yield first & second).values()) == ["10ms", "20ms"]

    result = run(handler, 2, resources=DB)
    assert (times(result, "completed"), result.summary["handler_errors"]) == ([0.03, 0.06], [])


@pytest.mark.parametrize(
    ("events", "done"),
    [
        ([{"at": "0.5s", "crash": "c"}, {"at": "1s", "start": "c"}], 11),
        ([{"at": "0s", "slow": "db", "factor": 5}], 50),
    ],
)
def test_crashes_and_slowdowns_reach_such_a_process(events, done):
    def handler(message, worker):
        yield worker.env.process(query(worker, "10s"))

    assert times(run(handler, 1, resources=DB, events=events), "completed") == [done]


def test_a_handler_may_interrupt_its_process_at_a_deadline_that_no_slowdown_moves():
    def handler(message, worker):
        child = worker.env.process(query(worker, "100ms"))
        yield child | worker.timeout("300ms")
        child.interrupt()
        with pytest.raises(simpy.Interrupt):
            yield child

    result = run(handler, 2, resources=DB, events=[{"at": "0s", "slow": "db", "factor": 5}])
    assert (times(result, "completed"), result.summary["handler_errors"]) == ([0.3, 0.6], [])


@pytest.mark.parametrize(("deadline", "failed"), [("1ms", 0), ("1s", 4)])
def test_an_exception_in_a_process_is_reported_once_whether_or_not_the_handler_waits(deadline, failed):
    def child(worker):
        yield worker.sleep("5ms")
        raise ValueError("late")

    def handler(message, worker):
        yield worker.env.process(child(worker)) | worker.timeout(deadline)

    result = run(handler, consumer={"on_failure": "reject"})
    [error] = result.summary["handler_errors"]
    assert (error["count"], result.summary["consumers"]["c"]["failed"]) == (4, failed)
    assert 'at `raise ValueError("late")`' in repr(result)


@pytest.mark.parametrize("backlog", [2, 200])
def test_a_typo_is_no_deadlock(backlog):
    def handler(message, worker):
        yield worker.slep("10ms")

    given = {"queues": {"q": {"backlog": backlog}}, "consumers": {"w": {"queue": "q", "concurrency": 2}}}
    codes = [each.code for each in rabbitsim.run(given, handlers={"w": handler}).findings]
    assert "handler-raised" in codes
    assert "handler-stuck" not in codes
    warnings = " ".join(rabbitsim.compare(given, prefetch=[1, 2], runs=1, handlers={"w": handler}).warnings)
    assert "Fix the handler's code." in warnings
    assert "attempts`" not in warnings


@pytest.mark.parametrize("top", [{}, {"duration": "10s"}])
def test_a_deadlock_is_named(top):
    def handler(message, worker):
        for name in "ab" if message.number % 2 else "ba":
            yield worker.resource(name).request()
            yield worker.sleep("1ms")

    pools = {"a": {"size": 1}, "b": {"size": 1}}
    finding = run(handler, 2, {"prefetch": 2, "concurrency": 2}, resources=pools, **top).findings[0]
    assert finding.code == "handler-stuck"
    assert "`yield worker.resource(name).request()`" in finding.text
    assert not run(handler, 2, resources=pools, **top).run.stuck_handlers


def test_handlers_that_give_up_waiting_do_not_count_as_served_by_the_pool():
    def handler(message, worker):
        with worker.resource("db").request() as slot:
            if slot not in (yield slot | worker.timeout("250ms")):
                raise TimeoutError
            yield worker.sleep("100ms")

    result = run(handler, 400, {"prefetch": 10, "concurrency": 10, "on_failure": "reject"}, resources=DB)
    [text] = [each.text for each in result.findings if each.code == "resource-bound"]
    assert float(text.partition("the pool serves ")[2].split()[0]) == pytest.approx(10, rel=0.03)


def test_no_run_of_a_comparison_sees_what_another_has_cached():
    script = """
import functools, rabbitsim
class Seen:
    numbers = set()
@functools.cache
def marks(number):
    return []
def handler(message, worker):
    assert not marks(message.number) and message.number not in Seen.numbers
    marks(message.number).append(1), Seen.numbers.add(message.number)
    yield worker.sleep("1ms")
shop = {"queues": {"q": {"backlog": 5}}, "consumers": {"c": {"queue": "q", "on_failure": "reject"}}}
rows = rabbitsim.compare(shop, prefetch=[1, 2], handlers={"c": handler}).rows
print([row["lost"] for row in rows] == [0, 0], Seen.numbers, marks(1))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "True set() []\n"
