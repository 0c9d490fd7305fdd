import rabbitsim


def test_overlapping_crashes_are_shaded_once_and_long_latencies_read_in_seconds():
    events = [{"at": f"{at}s", "crash": f"worker-{n}"} for n, at in ((1, 100), (2, 200))]
    events += [{"at": f"{at}s", "start": f"worker-{n}"} for n, at in ((1, 1300), (2, 1400))]
    changes = {"duration": "1500s", "publishers.producer.rate": "0.1/s", "events": events}
    figure = rabbitsim.run("worker-crash", changes).plot_latency()
    figure.draw_without_rendering()
    [ax] = figure.axes
    shades = [patch.get_window_extent().transformed(ax.transData.inverted()) for patch in ax.patches]
    assert [(round(shade.x0), round(shade.x1)) for shade in shades] == [(100, 1300), (1300, 1400)]
    assert "1,000 s" in [label.get_text() for label in ax.get_yticklabels()]
