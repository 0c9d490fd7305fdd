"""The labels of faults in a plot over time."""

import pytest

import rabbitsim


@pytest.mark.parametrize("startup", ["3s", "10s", "20s"])
def test_no_line_of_a_rolling_upgrade_runs_through_a_label(startup):
    scenario = {
        "duration": "90s",
        "broker": {"nodes": 3},
        "queues": {"tasks": {"type": "quorum"}},
        "publishers": {"api": {"routing_key": "tasks", "rate": "1/s"}},
        "consumers": {"worker": {"queue": "tasks", "work": "20ms"}},
        "events": [{"at": "10s", "redeploy": "broker", "startup": startup}],
    }
    plot = rabbitsim.run(scenario).plot()
    plot.draw_without_rendering()
    ax = plot.axes[0]
    assert len({line.get_xdata()[0] for line in ax.lines}) == 6  # each node is drained and shut down
    assert len(ax.texts) >= 2
    for label in ax.texts:
        letters = label.get_window_extent().padded(-2, -1)  # a label begins and ends with a space
        assert not any(letters.overlaps(line.get_window_extent()) for line in ax.lines), label.get_text()
