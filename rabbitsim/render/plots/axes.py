"""The look that all plots share."""

import math
from collections.abc import Callable, Iterable, Sequence
from io import BytesIO
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from rabbitsim.analysis.formatting import number
from rabbitsim.render import palette
from rabbitsim.text import printable

LONGEST_LABEL = 28
WIDTH, PANEL_HEIGHT = 9.0, 3.4  # inches


class Plot(Figure):
    """A figure that displays itself in a notebook, without pyplot and its global state."""

    def png(self, dpi: int = 110) -> bytes:
        buffer, own_dpi, self.dpi = BytesIO(), self.dpi, dpi
        # `savefig` would draw everything twice.
        FigureCanvasAgg(self).print_png(buffer, metadata={"Software": None})  # type: ignore[no-untyped-call]
        self.dpi = own_dpi
        return buffer.getvalue()

    def _repr_png_(self) -> bytes:
        return self.png(dpi=90)

    def __repr__(self) -> str:
        return f"<Plot: {'; '.join(filter(None, (ax.get_title(loc='left') for ax in self.axes)))}>"


def new_plot(height: float, width: float = WIDTH) -> Plot:
    return Plot(figsize=(width, height), layout="constrained", facecolor="white")


def figure_of(ax: Axes) -> Figure:
    return ax.figure.figure


def literal(name: str, longest: int = LONGEST_LABEL) -> str:
    """Return a user's text, shortened for a legend, and escaped so that matplotlib does not read it as mathematics."""
    name = printable(name)
    if len(name) > longest:
        name = f"{name[: longest // 2 - 1]}…{name[-longest // 2 :]}"
    return name.replace("$", r"\$")


def style(ax: Axes, title: str, y_label: str, x_label: str = "") -> None:
    ax.set_title(title, loc="left", fontsize=11, fontweight="bold", color=palette.INK)
    ax.set_ylabel(y_label)
    ax.set_xlabel(x_label)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(palette.GREY)
    ax.tick_params(color=palette.GREY, labelsize=9)
    ax.grid(axis="y", color="#E4E7EB", linewidth=0.8)
    ax.set_axisbelow(True)
    ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))


def scale_to(ax: Axes, values: Iterable[float], formatter: Callable[[float], str] = number) -> None:
    """Start the y axis at zero, or make it logarithmic if the range is so wide that small values would not show."""
    values = [value for value in values if not math.isnan(value)]
    if values and min(values) > 0 and max(values) > 40 * min(values):
        ax.set_yscale("log")
        ax.yaxis.set_major_locator(LogLocator(subs=(1,) if max(values) > 500 * min(values) else (1, 3)))
        ax.yaxis.set_minor_formatter(NullFormatter())
        ax.set_ylabel(f"{ax.get_ylabel()} (log scale)")
    else:
        ax.set_ylim(0, max(values, default=0) * 1.15 or 1)
    ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: formatter(value)))


def legend(ax: Axes, entries: Sequence[tuple[Artist | Any, str]]) -> None:
    """Put the legend beside the plot, where it hides no data."""
    if entries:
        handles, labels = zip(*entries, strict=True)
        ax.legend(handles, labels, loc="upper left", bbox_to_anchor=(1.005, 1), frameon=False, fontsize=9, borderpad=0)


def show_empty_note(ax: Axes, text: str) -> None:
    ax.text(0.5, 0.5, text, transform=ax.transAxes, ha="center", color=palette.GREY)
