import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import rabbitsim
from rabbitsim.analysis.comparison_table import half_width
from tests.simulation.builders import scenario

SHORT = {"queues.tasks.backlog": 1000}


def test_the_smallest_window_that_covers_the_round_trip_is_recommended():
    # 10 ms of work and a round trip of 50 need a window of (10 + 50) / 10.
    changes = {**SHORT, "rtt": "50ms", "consumers.worker.work": "10ms"}
    comparison = rabbitsim.compare("prefetch", changes, prefetch=[0, 100, 6, 5, 1])
    assert [row["label"] for row in comparison.rows] == ["1", "5", "6", "100", "unlimited"]
    assert comparison.recommendation.startswith("Use prefetch 6")
    assert "holds up to 1,000 unacked messages instead of 6" in comparison.recommendation
    assert [label.get_text() for label in comparison.plot().axes[0].get_xticklabels()][-1] == "unlimited"


def test_a_tie_is_called_a_tie():
    comparison = rabbitsim.compare("prefetch", SHORT, prefetch=[10, 20])
    assert "The results are about the same with prefetch 20" in comparison.recommendation
    assert comparison.recommended[0]["prefetch"] == 10


def test_it_asks_for_larger_values_when_throughput_still_rises():
    assert "try larger" in rabbitsim.compare("prefetch", SHORT, prefetch=[1, 2]).recommendation


def test_overload_is_named_and_latency_is_not_ranked():
    overloaded = scenario({"rate": "200/s"}, {"work": "10ms"}, duration="5s")
    text = rabbitsim.compare(overloaded, prefetch=[1, 10, 100]).recommendation
    assert ("overloaded" in text, "add consumers" in text, "latency" in text) == (True, True, False)


def test_a_setting_that_almost_keeps_up_is_not_recommended():
    # Prefetch 1 does 96 a second of the 100 that arrive: nearly the best throughput, and a queue without end.
    close = scenario({"rate": "100/s"}, {"work": "5ms"}, duration="20s", rtt="5.2ms")
    assert rabbitsim.compare(close, prefetch=[1, 2]).recommended[0]["prefetch"] == 2


def test_random_scenarios_get_paired_runs_on_any_executor():
    random = scenario({"rate": "50/s", "arrivals": "poisson"}, {"work": {"exponential": "5ms"}}, duration="2s")
    with ThreadPoolExecutor(2) as pool:
        comparison = rabbitsim.compare(random, vary={"consumers.c.replicas": [1, 2]}, executor=pool)
    one, two = ([run["published"] for run in runs] for runs in comparison.summaries)
    assert (one == two, len(one), len(set(one)) > 1) == (True, 5, True)
    assert comparison.rows[0]["throughput_per_s_ci95"] > 0
    assert comparison.rows == rabbitsim.compare(random, vary={"consumers.c.replicas": [1, 2]}).rows


def test_worker_processes_need_no_main_guard(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import multiprocessing, rabbitsim, rabbitsim.api.parallel\n"
        "multiprocessing.set_start_method('spawn')\n"
        "rabbitsim.api.parallel.WORTH_PROCESSES = 0\n"
        "print(rabbitsim.compare('prefetch', prefetch=[1, 5]).to_json())\n"
    )
    out = subprocess.check_output([sys.executable, script], text=True)
    assert out.strip() == rabbitsim.compare("prefetch", prefetch=[1, 5]).to_json()


@pytest.mark.parametrize(("size", "t"), [(2, 12.706), (10, 2.262), (30, 2.045)])
def test_confidence_intervals_follow_the_t_table(size, t):
    values = [1, -1] * (size // 2)
    assert half_width(values) == pytest.approx(t / (size - 1) ** 0.5, rel=0.002)


def test_throughput_bought_with_lost_messages_is_not_recommended():
    changes = {**SHORT, "events": [{"at": "1s", "crash": "worker"}, {"at": "1.1s", "start": "worker"}]}
    comparison = rabbitsim.compare("prefetch", changes, vary={"consumers.worker.auto_ack": [True, False]})
    assert [row["label"] for row in comparison.recommended] == ["false"]
    assert re.search(r"With auto_ack = true, \d+% of the messages are lost", comparison.recommendation)


@pytest.mark.parametrize("overflow", ["drop-head", "reject-publish"])
def test_a_length_limit_does_not_hide_an_overload(overflow):
    limited = {"arguments": {"x-max-length": 50, "x-overflow": overflow}}
    shedding = scenario({"rate": "200/s"}, {"work": "10ms"}, limited, duration="5s")
    assert "overloaded with every prefetch" in rabbitsim.compare(shedding, prefetch=[1, 5]).recommendation


def test_idle_consumers_under_overload_call_for_a_larger_prefetch_and_a_crash_is_reported():
    tight = scenario({"rate": "300/s"}, {"work": "10ms", "memory_limit": "5000B"}, duration="3s", rtt="20ms")
    comparison = rabbitsim.compare(tight, prefetch=[1, 2, 100])
    assert "try a larger prefetch" in comparison.recommendation
    assert any(text.startswith("With prefetch 100: c ran out of memory") for text in comparison.warnings)


def test_default_values_respect_a_batch_of_acks():
    comparison = rabbitsim.compare("prefetch", {**SHORT, "consumers.*.ack_every": 8})
    assert [row["prefetch"] for row in comparison.rows] == [8, 10, 30, 100, 0]


def test_one_consumers_prefetch_is_judged_as_a_prefetch_and_a_plain_tie_has_no_winner():
    one = {**SHORT, "consumers.worker.replicas": 1}
    comparison = rabbitsim.compare("prefetch", one, vary={"consumers.worker.prefetch": [0, 100, 10]})
    assert comparison.recommended[0]["prefetch"] == 10
    assert rabbitsim.compare("prefetch", one, vary={"broker.cores": [8, 4]}).recommended == []


def test_unlimited_may_be_spelt_as_in_a_scenario_when_two_prefetches_vary():
    two = scenario({"rate": "20/s"}, {"work": "5ms"}, duration="1s")
    two["consumers"]["d"] = dict(two["consumers"]["c"])
    comparison = rabbitsim.compare(two, vary={"consumers.c.prefetch": ["Unlimited"], "consumers.d.prefetch": [1]})
    assert comparison.recommendation.startswith("Use unlimited prefetch for c and prefetch 1 for d")


def test_a_goal_may_name_one_replica_of_a_publisher_as_in_tune():
    replicated = scenario({"rate": "20/s", "replicas": 2}, {"work": "5ms"}, duration="1s")
    comparison = rabbitsim.compare(replicated, prefetch=[1, 2], goals={"p-2.p99": "1s"})
    assert "meets the goal (p-2.p99 at most 1 s)" in comparison.recommendation
