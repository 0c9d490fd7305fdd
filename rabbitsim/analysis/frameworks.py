"""Things that Celery and Dramatiq do by design, but that would be mistakes in any other client."""

from array import array
from copy import copy
from dataclasses import replace

import numpy as np

from rabbitsim.analysis.rows import Rows
from rabbitsim.model.run import Run
from rabbitsim.model.topology import Binding, Exchange, Queue, Route, Subscription
from rabbitsim.model.trace import NO_FACT, Fact


def is_control(fact: Fact) -> bool:
    """Return whether a fact is about Celery's remote control or its events. Both are broadcast to any listener."""
    match fact.detail:
        case Route(exchange=name) | Binding(source=name) | Subscription(queue=name):
            return is_control_name(name)
        case Exchange(name=name) | Queue(name=name):
            return is_control_name(name)
    return is_control_name(fact.queue)


def is_control_name(name: str) -> bool:
    return name.endswith(".pidbox") or name.partition(".")[0] == "celeryev"


def without_control_traffic(run: Run) -> Run:
    """Return the run without Celery's control traffic. Messages keep their numbers. A scenario is left as it is."""
    if run.clients or not (control := {fact for fact in run.trace.facts if is_control(fact)}):
        return run
    rows = Rows(run)
    dropped, numbers = rows.lookup(control.__contains__, bool), rows.numbers[rows.copies]
    messages = np.setdiff1d(numbers[dropped], [0])
    kept = np.flatnonzero(~(dropped | np.isin(numbers, messages)))

    trace = copy(run.trace)
    trace.facts = [NO_FACT if fact in control else fact for fact in trace.facts]
    trace.times = array("Q", rows.times[kept].tobytes())
    trace.copies, trace.fact_ids = (array("I", column[kept].tobytes()) for column in (rows.copies, rows.fact_ids))
    trace.pauses = array("I", np.unique(np.searchsorted(kept, trace.pauses)).tolist())
    reasons = rows.reasons.copy()
    reasons[:, 0] = np.searchsorted(kept, reasons[:, 0])
    trace.reasons = array("I", reasons.tobytes())
    workers = frozenset(fact.detail.client for fact in control if isinstance(fact.detail, Subscription))
    return replace(run, trace=trace, control_messages=len(messages), celery_workers=workers)


def holds_until_due(run: Run, client: str, queue: str) -> bool:
    """Return whether this is a Celery worker or a Dramatiq delay queue. Both keep a task unacked until it is due."""
    return client in run.celery_workers or queue.endswith(".DQ")
