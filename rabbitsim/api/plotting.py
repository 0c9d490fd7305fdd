"""Chooses who draws a plot: matplotlib, or the page of a lesson that runs in a browser, where matplotlib is missing."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from rabbitsim.render.charts.chart import Chart

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from rabbitsim.render.plots.axes import Plot


class PagePlot:
    """Charts that display themselves as data. The lesson's page draws them with `render/charts/js/chart.js`."""

    def __init__(self, charts: Sequence[Chart]) -> None:
        self._charts = charts

    def _repr_html_(self) -> str:
        from rabbitsim.render.reports.parts import panels_html

        return panels_html(self._charts)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"a plot has no '{name}' here, because there is no matplotlib in the browser.")


def alone(chart: Chart, ax: "Axes | None" = None) -> "Figure":
    if sys.platform == "emscripten":
        return PagePlot([chart])
    from rabbitsim.render.plots import figures

    return figures.alone(chart, ax)


def together(charts: Sequence[Chart]) -> "Plot":
    if sys.platform == "emscripten":
        return PagePlot(charts)
    from rabbitsim.render.plots import figures

    return figures.together(charts)
