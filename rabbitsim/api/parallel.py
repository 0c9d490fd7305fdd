"""Runs many scenarios, on all cores when that pays."""

import time
from collections.abc import Sequence
from concurrent.futures import Executor, wait
from contextlib import suppress

from rabbitsim.analysis.summary import Json
from rabbitsim.api.result import Result
from rabbitsim.progress import progress_bar
from rabbitsim.scenario import Scenario
from rabbitsim.simulation import Progress, simulate

WORTH_PROCESSES = 1.5  # seconds of work. Less is done before they have started


def summary_of(scenario: Scenario, progress: Progress | None = None) -> Json:
    return Result(simulate(scenario, progress)[0], scenario.title).summary


class _TooLong(Exception):
    pass


def summaries(scenarios: Sequence[Scenario], executor: Executor | None) -> list[Json]:
    with progress_bar("Comparing") as progress:
        done = [] if executor else _while_quick(scenarios)
        if len(done) == len(scenarios):
            return done
        if executor:
            return _spread(scenarios, executor, progress)

        # Unlike the standard pool, loky needs no `if __name__ == "__main__"` on Windows and macOS.
        import loky

        pool = loky.ProcessPoolExecutor(min(loky.cpu_count(), len(scenarios) - len(done)))
        try:
            return done + _spread(scenarios[len(done) :], pool, progress)
        finally:
            pool.shutdown(kill_workers=True)


def _while_quick(scenarios: Sequence[Scenario]) -> list[Json]:
    """Run them here, for as long as it looks as if all will soon be done."""
    began, done = time.monotonic(), list[Json]()

    def check(_: float | None) -> None:
        if (time.monotonic() - began) / (len(done) + 1) * (len(scenarios) - len(done)) > WORTH_PROCESSES:
            raise _TooLong

    with suppress(_TooLong):
        for scenario in scenarios:
            done.append(summary_of(scenario, check))
    return done


def _spread(scenarios: Sequence[Scenario], executor: Executor, progress: Progress) -> list[Json]:
    futures = [executor.submit(summary_of, scenario) for scenario in scenarios]
    pending = set(futures)
    while pending:
        pending = wait(pending, timeout=0.2).not_done
        progress(1 - len(pending) / len(futures))
    return [future.result() for future in futures]
