"""The plot of every bundled scenario. It is slow, so `.ci/run` names this file, and pytest does not find it."""

import pytest

import rabbitsim
from rabbitsim.scenario import bundled_names


@pytest.mark.parametrize("name", bundled_names())
def test_no_text_in_a_plot_is_clipped_and_every_axis_has_a_label(name):
    figure = rabbitsim.run(name).plot()
    figure.draw_without_rendering()
    drawn, page = figure.get_tightbbox(), figure.bbox_inches.padded(0.01)
    assert page.contains(*drawn.min)
    assert page.contains(*drawn.max)
    assert all(ax.get_ylabel() for ax in figure.axes)
    assert figure.axes[-1].get_xlabel() in ("time (s)", "time (ms)")
