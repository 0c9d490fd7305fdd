"""The simulation against queueing theory, and against sums that can be done by hand."""

import json
import math
import os
import subprocess
import sys

import numpy as np
import pytest

import rabbitsim
from rabbitsim.analysis.rows import Rows
from rabbitsim.analysis.series import STAGES, levels
from tests.simulation.builders import FREE, run, summary, times

POISSON = {"arrivals": "poisson", "count": 60_000}


def mean_latency(publisher, consumer):
    return summary({**POISSON, **publisher}, consumer, rtt=0, broker=FREE)["latency_ms"]["mean"]


def test_m_m_1():
    assert mean_latency({"rate": "60/s"}, {"work": {"exponential": "10ms"}}) == pytest.approx(
        1000 / (100 - 60), rel=0.05
    )


@pytest.mark.parametrize("servers", [{"replicas": 4, "prefetch": 1}, {"concurrency": 4}])
def test_erlang_c(servers):
    load = 700 / 250
    all_busy = load**4 / math.factorial(4) / (1 - load / 4)
    waits = all_busy / (all_busy + sum(load**n / math.factorial(n) for n in range(4)))
    expected = 1000 * waits / (1000 - 700) + 4
    assert mean_latency({"rate": "700/s"}, {"work": {"exponential": "4ms"}, **servers}) == pytest.approx(
        expected, rel=0.04
    )


@pytest.mark.parametrize(
    ("work", "second_moment"),
    [
        ("10ms", 100),
        ({"uniform": ["0ms", "20ms"]}, 400 / 3),
        ({"lognormal": {"mean": "10ms", "sd": "5ms"}}, 125),
    ],
)
def test_pollaczek_khinchine(work, second_moment):
    wait = 0.05 * second_moment / (2 * (1 - 0.5))
    assert mean_latency({"rate": "50/s", "count": 20_000}, {"work": work}) == pytest.approx(10 + wait, rel=0.04)


def test_littles_law():
    consumer = {"replicas": 2, "prefetch": 3, "work": {"exponential": "15ms"}}
    result = run({"rate": "100/s", "arrivals": "poisson", "count": 5000}, consumer, rtt="6ms")
    rows = Rows(result.run)
    inside = sum(level.mean(np.array(rows.window))[0] for s in STAGES for _, level in levels(rows, s, lambda f: ""))
    seconds_inside = result.summary["latency_ms"]["mean"] / 1000 - 0.003  # less the way to the broker
    assert inside == pytest.approx(result.summary["throughput_per_s"] * seconds_inside, rel=1e-3)


@pytest.mark.parametrize("prefetch", [1, 2, 5, 6, 50])
@pytest.mark.parametrize(("work", "rtt"), [(2, 10), (10, 50), (20, 1)])
def test_a_lone_consumer_is_bound_by_its_work_or_its_window(prefetch, work, rtt):
    consumer = {"prefetch": prefetch, "work": f"{work}ms"}
    got = summary(None, consumer, {"backlog": 6000}, rtt=f"{rtt}ms", warmup="1s", duration="11s", broker=FREE)
    assert got["throughput_per_s"] == pytest.approx(1000 * min(1 / work, prefetch / (work + rtt)), rel=0.01)
    assert got["consumers"]["c"]["busy"] == pytest.approx(min(1, prefetch * work / (work + rtt)), rel=0.01)
    assert got["consumers"]["c"]["max_unacked"] == prefetch


@pytest.mark.parametrize(
    ("publisher", "round_trips"),
    [
        ({"confirm": "each"}, 1),
        ({"lifecycle": "channel-per-message"}, 2),
        ({"lifecycle": "channel-per-message", "confirm": "each"}, 4),
        ({"lifecycle": "connection-per-message"}, 7),
        ({"lifecycle": "connection-per-message", "confirm": "each"}, 9),
        ({"lifecycle": "connection-per-message", "proxy": {"rtt": "1ms"}}, 1.7),
        ({"rpc": "queue-per-client"}, 2),
        ({"rpc": "direct-reply-to"}, 2),
        ({"rpc": "queue-per-call"}, 5),
        ({"rpc": "queue-per-client", "lifecycle": "connection-per-message"}, 11),
    ],
)
def test_round_trips_per_message(publisher, round_trips):
    sent = times(run({"count": 5, **publisher}, {}, rtt="10ms", broker=FREE), "published")
    assert np.diff(sent) == pytest.approx([round_trips * 0.010] * 4, rel=0.01)


@pytest.mark.parametrize(
    ("publisher", "connections", "channels"),
    [
        ({}, 1, 1),
        ({"lifecycle": "channel-per-message"}, 1, 7),
        ({"lifecycle": "connection-per-message"}, 7, 7),
        ({"lifecycle": "connection-per-message", "proxy": {}}, 1, 7),
    ],
)
def test_flapping_really_opens_things_on_the_broker(publisher, connections, channels):
    opened = [row["detail"] for row in run({"count": 7, **publisher}).events() if row["event"] == "opened"]
    assert (opened.count("connection"), opened.count("channel")) == (connections, channels)


def test_latency_runs_from_when_a_message_was_due():
    # One confirm takes 100 ms and ten messages are due in the first 90, so the last goes out at 900 ms.
    got = summary({"rate": "100/s", "count": 10, "confirm": "each"}, {"rtt": 0}, rtt="100ms", broker=FREE)
    assert got["latency_ms"]["max"] == pytest.approx(900 + 50 - 90, abs=0.1)


def test_a_publisher_that_falls_behind_says_so():
    got = summary({"rate": "100/s", "confirm": "each"}, {}, rtt="20ms", duration="10s", broker=FREE)
    assert got["published"] == 500
    assert "about 500 messages were due" in got["warnings"][0]


def test_a_last_partial_batch_of_acks_is_flushed():
    got = summary(None, {"prefetch": 5, "ack_every": 4, "work": "10ms"}, {"backlog": 10}, rtt=0, broker=FREE)
    assert (got["queues"]["q"]["acked"], got["window_s"]) == (10, [0, pytest.approx(0.1)])


def test_a_statistic_of_nothing_is_null():
    got = summary({"count": 3})
    assert (got["unfinished"], got["completed"], set(got["latency_ms"].values())) == (3, 0, {None})
    json.dumps(got, allow_nan=False)


def test_keys_go_in_turn_or_by_weight():
    def counts(keys):
        got = summary({"routing_key": keys, "count": 4000}, queues={"a": {}})
        return got["queues"]["q"]["enqueued"], got["queues"]["a"]["enqueued"]

    assert counts(["q", "q", "q", "a"]) == (3000, 1000)
    assert counts({"q": 3, "a": 1}) == pytest.approx((3000, 1000), abs=4 * math.sqrt(4000 * 0.25 * 0.75))


def test_settings_see_the_same_messages_and_work():
    def lives(**consumer):
        publisher = {"rate": "200/s", "arrivals": "poisson", "count": 200}
        rows = run(publisher, {"work": {"exponential": "9ms"}, **consumer}).events()
        when = {(row["message"], row["event"]): row["time_s"] for row in rows}
        return [(when[n, "published"], round(when[n, "completed"] - when[n, "started"], 8)) for n in range(1, 201)]

    assert np.array(lives(prefetch=1)) == pytest.approx(np.array(lives(prefetch=50, replicas=3)), abs=2e-8)


def test_the_same_seed_gives_the_same_result_in_any_process():
    code = "import rabbitsim; print([rabbitsim.run(n).events() for n in ('retry', 'dependent-inbox')])"
    outputs = {
        subprocess.check_output([sys.executable, "-c", code], env={**os.environ, "PYTHONHASHSEED": seed})
        for seed in "12"
    }
    assert len(outputs) == 1
    assert rabbitsim.run("retry", {"seed": 2}).summary != rabbitsim.run("retry").summary
