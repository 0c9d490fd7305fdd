"""A publisher that `by_publisher` leaves out."""

import pytest

import rabbitsim
from rabbitsim.preflight.rehearsal import rehearse
from rabbitsim.scenario import load

TEXT = """duration: 20s
queues: {q: {}, other: {}}
publishers:
  mail: {routing_key: q, rate: 2/s}
  video: {routing_key: q, rate: 1/s, start: 5s}
consumers:
  worker:
    queue: q
    work: {by_publisher: {mail: 10ms}}
"""


@pytest.fixture
def file(tmp_path):
    (tmp_path / "mixed.yaml").write_text(TEXT)
    return tmp_path / "mixed.yaml"


@pytest.mark.parametrize(
    ("changes", "whose"),
    [
        ({}, "'video'"),
        ({"duration": None, "publishers.*.count": 3}, "'video'"),
        ({"queues.q.backlog": 1}, "a backlog"),
    ],
)
def test_it_is_refused_at_its_line_before_the_run_and_can_still_be_drawn(file, changes, whose):
    with pytest.raises(rabbitsim.InputError, match=f"line 9: .*messages of {whose} too"):
        rehearse(load(file, changes))
    assert ("consumer", "worker") in rabbitsim.diagram(file).graph


@pytest.mark.parametrize(
    "changes",
    [
        {"publishers.video.routing_key": "other"},
        {"publishers.video.start": "30s"},
        {"publishers.video.count": 0},
        {"publishers.video.expiration": "0ms", "consumers.worker.start": "19.5s"},
        {"consumers.worker.work": {"by_publisher": {"mail": "5s"}}},
        {"consumers.first": {"queue": "q", "arguments": {"x-priority": 1}}},
        {"events": [{"at": "1s", "stop": "video"}]},
    ],
)
def test_a_file_runs_if_the_consumer_never_begins_such_a_message(file, changes):
    assert rabbitsim.run(file, changes).summary["completed"]
