"""The look that all plots share."""

from collections.abc import Sequence
from io import BytesIO
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from rabbitsim.render import palette
from rabbitsim.text import printable, without_middle

LONGEST_LABEL = 40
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


def literal(name: str, longest: int = LONGEST_LABEL) -> str:
    """Return a user's text, shortened for a legend, and escaped so that matplotlib does not read it as mathematics."""
    return without_middle(printable(name), longest).replace("$", r"\$")


def style(ax: Axes, title: str, y_label: str, x_label: str = "") -> None:
    # Without `y`, matplotlib measures all the ticks at every draw, to find a place for the title.
    ax.set_title(title, loc="left", y=1, fontsize=11, fontweight="bold", color=palette.INK)
    ax.set_ylabel(y_label)
    ax.set_xlabel(x_label)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(palette.GREY)
    ax.tick_params(color=palette.GREY, labelsize=9)
    ax.grid(axis="y", color=palette.FAINT, linewidth=0.8)
    ax.set_axisbelow(True)


def legend(ax: Axes, entries: Sequence[tuple[Artist | Any, str]]) -> None:
    """Put the legend beside the plot, where it hides no data."""
    if entries:
        handles, labels = zip(*entries, strict=True)
        ax.legend(handles, labels, loc="upper left", bbox_to_anchor=(1.005, 1), frameon=False, fontsize=9, borderpad=0)
