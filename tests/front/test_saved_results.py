"""A saved result agrees with its summary, and its cost grows in step with the topology."""

from pathlib import Path

import rabbitsim
from rabbitsim.analysis import sentences

PIPELINE = Path(__file__).parents[1] / "faults" / "advice" / "pipeline.yaml"


def test_the_plot_shows_no_loss_where_a_restart_loses_only_spare_copies():
    events = [{"at": "5s", "restart": "broker", "downtime": "1s"}]
    result = rabbitsim.run(PIPELINE, {"events": events})
    labels = [text.get_text() for text in result.plot_throughput().axes[0].get_legend().get_texts()]
    assert any(row["event"] in ("lost", "dropped") for row in result.events())
    assert (result.summary["lost"], "lost" in labels) == ({}, False)


def test_a_route_puts_only_the_bindings_that_it_shows_into_words(monkeypatch):
    count, worded, word = 300, [], sentences._binding
    monkeypatch.setattr(sentences, "_binding", lambda *arguments: worded.append(1) or word(*arguments))
    scenario = {
        "exchanges": {"t": {"type": "topic"}},
        "queues": {"q": {}},
        "bindings": [{"exchange": "t", "queue": "q", "key": f"k.{n}"} for n in range(count)],
        "publishers": {"p": {"exchange": "t", "routing_key": "k.7", "count": 1}},
    }
    story = rabbitsim.run(scenario).explain(1)
    assert "and 296 more" in story  # one binding matches, and three of the others are named
    assert len(worded) < 20
