"""Puts charts on a figure: alone, one above the other, or in a grid."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from rabbitsim.analysis.formatting import milliseconds, number
from rabbitsim.render import palette
from rabbitsim.render.charts.chart import Categories, Chart, Unit, ValueAxis
from rabbitsim.render.plots.axes import PANEL_HEIGHT, Plot, literal, new_plot, style
from rabbitsim.render.plots.bars import draw_bars
from rabbitsim.render.plots.curves import draw_curves

FORMATS = {Unit.COUNT: number, Unit.MILLISECONDS: milliseconds, Unit.PERCENT: "{:.0f}%".format}
LONGEST_TITLE = 72


def alone(chart: Chart, ax: Axes | None = None) -> Figure:
    ax = ax or new_plot(1.15 + 0.75 * len(chart.y.lanes) if chart.y.lanes else PANEL_HEIGHT).add_subplot()
    _draw(ax, chart)
    return ax.figure.figure


def together(charts: Sequence[Chart]) -> Plot:
    """Charts over time stand one above the other, on one time axis. Charts with categories stand in a grid."""
    if isinstance(charts[0].x, Categories):
        return _two_by_two(charts)
    plot = new_plot(0.8 + 2.3 * len(charts))
    axes = plot.subplots(len(charts), sharex=True, squeeze=False)[:, 0]
    for ax, chart in zip(axes, charts, strict=True):
        _draw(ax, chart)
    for ax in axes[:-1]:
        ax.set_xlabel("")
    return plot


def _two_by_two(charts: Sequence[Chart]) -> Plot:
    plot = new_plot(6.6, width=10)
    for ax, chart in zip(plot.subplots(2, 2).flat, charts, strict=True):
        _draw(ax, chart)
    notes = [f"Shaded: {mark.label}." for mark in charts[0].marks[:1]]
    if any(each.high is not None for each in charts[0].series):
        notes.append("Whiskers: 95% confidence.")
    plot.supxlabel(" ".join(notes), fontsize=9, color=palette.GREY)
    return plot


def _draw(ax: Axes, chart: Chart) -> None:
    style(ax, literal(chart.title, LONGEST_TITLE), chart.y.label + (" (log scale)" if chart.y.is_log else ""))
    _scale(ax, chart.y)
    if isinstance(chart.x, Categories):
        draw_bars(ax, chart, chart.x, FORMATS[chart.y.unit])
    else:
        draw_curves(ax, chart, chart.x)
    if chart.empty:
        ax.text(0.5, 0.5, chart.empty, transform=ax.transAxes, ha="center", color=palette.GREY)


def _scale(ax: Axes, y: ValueAxis) -> None:
    if y.is_log:
        ax.set_yscale("log")
        ax.yaxis.set_major_locator(LogLocator(subs=(1,) if y.high > 2500 * y.low else (1, 3)))
        ax.yaxis.set_minor_formatter(NullFormatter())
    elif y.is_whole:
        ax.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    ax.set_ylim(y.low, y.high)
    ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: FORMATS[y.unit](value)))
    if y.lanes:
        labels = [f"{literal(lane.name)}\n{', '.join(lane.notes)}" for lane in y.lanes]
        ax.set_yticks([lane.height for lane in y.lanes], labels)
        ax.tick_params(axis="y", length=0)
        ax.grid(visible=False, axis="y")
        ax.spines["left"].set_visible(False)
