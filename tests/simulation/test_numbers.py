"""Counts where two features meet. Each expected value is worked out in the test."""

import pytest

import rabbitsim


def test_a_retry_through_a_quorum_queue_reaches_its_worker():
    classic = rabbitsim.run("retry").summary
    quorum = rabbitsim.run("retry", {"queues.tasks.type": "quorum"}).summary
    assert quorum["duration_s"] == pytest.approx(classic["duration_s"], rel=0.01)
    assert (quorum["completed"], quorum["unfinished"]) == (classic["completed"], classic["unfinished"])
