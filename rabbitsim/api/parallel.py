"""Runs many scenarios, on all cores if that is faster."""

import io
import pickle
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, wait
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from rabbitsim.analysis.summary import Json
from rabbitsim.api.result import Result
from rabbitsim.clients.world import UserHandlers
from rabbitsim.errors import InputError
from rabbitsim.preflight.rehearsal import Rehearsal
from rabbitsim.progress import progress_bar
from rabbitsim.scenario import Scenario
from rabbitsim.simulation import Progress, simulate

WORTH_PROCESSES = 1.5  # seconds of work. A shorter comparison is over before other processes have started
CACHED_FUNCTION = type(lru_cache(print))


class Job(NamedTuple):
    """One run of a comparison."""

    scenario: Scenario
    rehearsal: Rehearsal
    handlers: bytes | None = None  # pickled, so that every run starts with a fresh copy of what the handlers remember


def summary_of(job: Job, progress: Progress | None = None) -> Json:
    handlers = pickle.loads(job.handlers) if job.handlers else None
    result = Result(simulate(job.scenario, progress, job.rehearsal, handlers)[0], job.scenario.title)
    return result.summary | {"useful": result.useful}


class _TooLong(Exception):
    pass


def summaries(jobs: Sequence[Job], executor: Executor | None, handlers: UserHandlers | None = None) -> list[Json]:
    if handlers:
        copy = _pickled(handlers)
        try:
            return summaries([job._replace(handlers=copy) for job in jobs], executor)
        finally:
            pickle.loads(copy)  # classes are not copied but refilled, so this restores the user's classes
    with progress_bar("Comparing") as progress:
        if executor:
            return _spread(jobs, executor, progress)
        if len(done := _while_quick(jobs)) == len(jobs):
            return done

        # Unlike the standard pool, loky needs no `if __name__ == "__main__"` on Windows and macOS.
        import loky

        pool = loky.ProcessPoolExecutor(min(loky.cpu_count(), len(jobs) - len(done)))
        try:
            return done + _spread(jobs[len(done) :], pool, progress)
        finally:
            pool.shutdown(kill_workers=True)


def _pickled(handlers: UserHandlers) -> bytes:
    import cloudpickle  # unlike pickle, cloudpickle can copy a function that was defined in a notebook

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, value: Any) -> Any:
            """A function with `functools.cache` would be passed by its name, and all runs would share its cache."""
            if type(value) is CACHED_FUNCTION and value.__module__ == "__main__":
                return _with_empty_cache, (value.__wrapped__, value.cache_parameters())
            return super().reducer_override(value)

    try:
        Pickler(file := io.BytesIO()).dump(dict(handlers))
        return file.getvalue()
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(
            f"handlers: each run of a comparison gets a copy of the handlers, but they cannot be copied: {error}. "
            "Create that object inside the handler."
        ) from None


def _with_empty_cache(function: Callable[..., object], parameters: dict[str, Any]) -> object:
    return lru_cache(**parameters)(function)


def _while_quick(jobs: Sequence[Job]) -> list[Json]:
    """Run jobs in this process while the remaining jobs look quick. Return the summaries of the finished jobs."""
    began, done = time.monotonic(), list[Json]()

    def check(_: float | None) -> None:
        if (time.monotonic() - began) / (len(done) + 1) * (len(jobs) - len(done)) > WORTH_PROCESSES:
            raise _TooLong

    with suppress(_TooLong):
        for job in jobs:
            done.append(summary_of(job, check))
    return done


def _spread(jobs: Sequence[Job], executor: Executor, progress: Progress) -> list[Json]:
    futures = [executor.submit(summary_of, job) for job in jobs]
    pending = set(futures)
    while pending:
        pending = wait(pending, timeout=0.2).not_done
        progress(1 - len(pending) / len(futures))
    return [future.result() for future in futures]
