"""The most informative panels for a run, stacked on one time axis."""

from collections.abc import Callable
from functools import partial

from matplotlib.axes import Axes

from rabbitsim.analysis.rows import Rows
from rabbitsim.model.life import Kind
from rabbitsim.model.trace import Fault, Scope
from rabbitsim.render.plots import over_time
from rabbitsim.render.plots.axes import Plot, new_plot

Panel = Callable[[Axes, Rows], None]

MAX_POOLS = 3


def overview(rows: Rows) -> Plot:
    panels = _panels(rows)
    plot = new_plot(0.8 + 2.3 * len(panels))
    axes = plot.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
    for ax, panel in zip(axes, panels, strict=True):
        panel(ax, rows)
    for ax in axes[:-1]:
        ax.set_xlabel("")
    return plot


def _panels(rows: Rows) -> list[Panel]:
    run = rows.run
    opened = rows.tally(lambda fact: fact.detail if fact.kind is Kind.OPENED else None)
    restarts = sum(len(times) // 2 for times in run.uptimes.values())
    flapping = opened[Scope.CHANNEL] - restarts > 20 + 5 * len(rows.publishers + rows.consumers)
    panels: list[Panel] = [over_time.throughput, over_time.queues, over_time.latency]
    if flapping and run.cpu:
        panels = [over_time.throughput, over_time.churn, over_time.cpu, over_time.latency]
    elif flapping:
        panels.append(over_time.churn)
    elif len({rows.group_of(name) for name in run.publishers}) > 1:
        panels.append(over_time.latency_by_publisher)
    if run.autoscaled or any(fact.detail is Fault.STOP and fact.client in run.uptimes for fact, _ in rows.counts):
        panels.append(over_time.replicas)
    return [*panels, *(partial(over_time.pool, name=name) for name in over_time.busiest_pools(rows)[:MAX_POOLS])]
