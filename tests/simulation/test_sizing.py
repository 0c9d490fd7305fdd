"""Changing rates, work times, pools, bandwidth and the summary's figures for them, against arithmetic and theory."""

import math

import numpy as np
import pytest
from pytest import approx

from rabbitsim import InputError
from tests.simulation.builders import FREE, run, summary, times

INSTANT = {"rtt": 0, "broker": FREE}


def published_between(result, *edges):
    return np.histogram(times(result, "published"), edges)[0].tolist()


def test_steps_hold_their_rate_and_a_last_rate_of_zero_ends_the_publisher():
    steps = {"1s": "30/s", "1.1s": "0/s", "2s": "100/s", "3s": "0/s"}
    assert published_between(run({"rate": {"steps": steps}}), 0, 1, 1.1, 2, 3, 99) == [0, 3, 0, 100, 0]


def test_a_ramp_sends_the_area_under_it_and_its_last_rate_holds():
    result = run({"rate": {"ramp": {"0s": "0/s", "4s": "200/s", "6s": "100/s"}}, "stop": "7s"})
    assert published_between(result, 0, 2, 4, 6, 99) == [100, 300, 300, 100]


def test_a_curve_counts_from_the_start_of_the_run_and_is_for_each_replica():
    result = run({"rate": {"steps": {"0s": "10/s", "2s": "50/s"}}, "start": "1s", "stop": "3s", "replicas": 2})
    assert published_between(result, 0, 1, 2, 99) == [0, 20, 100]


def test_poisson_arrivals_follow_a_curve():
    result = run({"rate": {"steps": {"0s": "100/s", "10s": "400/s", "20s": "0/s"}}, "arrivals": "poisson"})
    assert published_between(result, 0, 10, 20) == [approx(1000, abs=100), approx(4000, abs=200)]
    gaps = np.diff(times(result, "published"))[-3500:]
    assert gaps.std() == approx(gaps.mean(), rel=0.07)


@pytest.mark.parametrize("prefetch", [1, 10, 0])
def test_a_burst_drains_in_its_excess_over_the_spare_capacity(prefetch):
    rate = {"steps": {"0s": "20/s", "5s": "300/s", "10s": "20/s"}}
    result = summary({"rate": rate}, {"work": "10ms", "prefetch": prefetch}, duration="30s", **INSTANT)
    assert result["queues"]["q"]["drained_s"] == approx(10 + (300 - 100) * 5 / (100 - 20), abs=0.05)


def test_a_backlog_has_drained_when_its_last_message_is_begun_and_not_before():
    for prefetch in (10, 0):
        consumer = {"work": "10ms", "prefetch": prefetch}
        assert summary(None, consumer, {"backlog": 200})["queues"]["q"]["drained_s"] == approx(1.99, abs=0.005)
        assert summary(None, consumer, {"backlog": 200}, duration="1s")["queues"]["q"]["drained_s"] is None


def test_a_queue_drains_though_something_is_always_in_flight():
    result = summary({"rate": "500/s"}, {"work": "1ms"}, {"backlog": 500}, duration="3s", rtt="20ms")
    assert result["queues"]["q"]["drained_s"] == approx(500 / (1000 - 500), abs=0.05)


def work_times(work, count=6000):
    """In milliseconds: with enough handlers and no delays, latency is the work."""
    return summary(None, {"work": work, "concurrency": count}, {"backlog": count}, bandwidth="unlimited", **INSTANT)[
        "latency_ms"
    ]


def test_work_has_the_percentiles_that_it_is_given():
    got = work_times({"percentiles": {"p50": "40ms", "p95": "300ms", "p99": "900ms", "max": "1s"}}, 10_000)
    assert [got[key] for key in ("p50", "p95", "p99", "max")] == approx([40, 300, 900, 1000], rel=0.1)


def test_two_percentiles_make_a_lognormal_distribution():
    got = work_times({"percentiles": {"p50": "10ms", "p84.13": "20ms"}})  # one standard deviation apart
    assert (got["mean"], got["p99"]) == approx((10 * math.exp(math.log(2) ** 2 / 2), 10 * 2**2.326), rel=0.06)


def test_a_mix_goes_by_weight():
    got = work_times({"mix": {"10ms": 9, "110ms": 1, "1h": 0}})
    assert (got["p50"], got["max"], got["mean"]) == (10, 110, approx(20, rel=0.05))


def test_samples_are_drawn_evenly(tmp_path):
    (tmp_path / "took.csv").write_text("10ms\n20ms\n60ms\n")
    got = work_times({"samples": str(tmp_path / "took.csv")})
    assert (got["p50"], got["max"], got["mean"]) == (20, 60, approx(30, rel=0.03))


def test_work_and_latency_by_publisher():
    other = {"video": {"routing_key": "q", "count": 2, "replicas": 2}}
    consumer = {"concurrency": 20, "work": {"by_publisher": {"p": "10ms", "video": "1s", "default": "3s"}}}
    result = summary({"count": 3}, consumer, {"backlog": 1}, publishers=other, **INSTANT)
    worst = {name: each["latency_ms"]["max"] for name, each in result["publishers"].items()}
    assert (worst, result["latency_ms"]["max"]) == ({"p": 10, "video-1": 1000, "video-2": 1000}, 3000)

    del consumer["work"]["by_publisher"]["default"]
    with pytest.raises(InputError, match=r"messages of a backlog too\. Add `default`"):
        run({"count": 3}, consumer, {"backlog": 1}, publishers=other)


def test_a_pool_of_n_is_m_m_n():
    size, load = 3, 2.0  # 200 a second, of 10 ms each
    queueing = load**size / math.factorial(size) * size / (size - load)
    erlang_c = queueing / (queueing + sum(load**k / math.factorial(k) for k in range(size)))
    publisher = {"rate": "200/s", "arrivals": "poisson", "count": 30_000}
    consumer = {"replicas": 2, "concurrency": 100, "work": {"exponential": "10ms"}, "uses": "db"}
    result = summary(publisher, consumer, resources={"db": {"size": size}}, **INSTANT)
    assert result["latency_ms"]["mean"] == approx(10 + 10 * erlang_c / (size - load), rel=0.05)
    assert result["resources"]["db"]["busy"] == approx(load / size, rel=0.02)
    assert result["resources"]["db"]["mean_waiting"] == approx(erlang_c * load / (size - load), rel=0.15)


def test_a_crash_gives_back_what_its_handlers_hold_and_await():
    shared = {"work": "1s", "uses": "db", "prefetch": 2, "concurrency": 2}
    others = {"consumers": {"late": {"queue": "q", "start": "0.1s", **shared}}, "resources": {"db": {"size": 1}}}
    result = run(None, shared, {"backlog": 3}, events=[{"at": "0.5s", "crash": "c"}], **others, **INSTANT)
    assert times(result, "completed") == [1.5, 2.5, 3.5]
    assert "resource 'db' is fully in use" in result.explain(3)


def test_an_inbox_s_poller_shares_the_pool():
    other = {"queues": {"r": {"backlog": 1}}, "consumers": {"d": {"queue": "r", "work": "5s", "uses": "db"}}}
    consumer = {"inbox": {}, "work": "1s", "uses": "db"}
    assert times(run(None, consumer, {"backlog": 1}, resources={"db": {"size": 1}}, **other, **INSTANT), "applied") == [
        6
    ]


@pytest.mark.parametrize("slow", ["publisher", "consumer"])
@pytest.mark.parametrize(("size", "bandwidth", "rate"), [("4MB", "100Mbit/s", 3.125), ("1kB", "200kB/s", 200)])
def test_a_link_carries_its_bandwidth_over_the_size(slow, size, bandwidth, rate):
    clients = {"publisher": {"size": size, "rate": f"{2 * rate}/s"}, "consumer": {"prefetch": 10}}
    clients[slow]["bandwidth"] = bandwidth
    assert summary(**clients, duration="20s", warmup="4s")["throughput_per_s"] == approx(rate, rel=0.02)


def test_small_messages_add_up_on_a_fast_link():
    result = summary(None, {}, {"backlog": 5000}, bandwidth="100Mbit/s", **INSTANT)
    assert result["duration_s"] == approx(5000 * 100 * 8 / 1e8, rel=0.01)


def test_a_large_message_crosses_two_links_and_a_full_buffer_blocks_its_publisher():
    result = summary({"size": "10MB", "count": 1}, {}, **INSTANT)
    assert result["latency_ms"]["max"] == approx(2 * 80)
    assert result["publishers"]["p"]["send_ms"]["max"] == approx((10 - 2.5) * 8)


def test_what_waits_for_a_slow_link_is_gone_with_the_connection():
    events = [{"at": "1.5s", "crash": "c"}, {"at": "2s", "start": "c"}]
    result = run(None, {"bandwidth": "1kbit/s"}, {"backlog": 10}, events=events, **INSTANT)
    assert times(result, "completed") == approx([0.8, *(2 + 0.8 * n for n in range(1, 10))])
    assert max(times(result, "abandoned")) == 1.5


@pytest.mark.parametrize(
    ("publisher", "round_trips", "connections", "channels"),
    [
        ({}, 0, 1, 1),
        ({"confirm": "each"}, 1, 1, 1),
        ({"lifecycle": "channel-per-message"}, 2, 1, 5),
        ({"lifecycle": "connection-per-message"}, 7, 5, 5),
    ],
)
def test_a_publish_keeps_its_publisher_for_its_round_trips(publisher, round_trips, connections, channels):
    result = summary({"count": 5, "rate": "1/s", **publisher}, rtt="10ms", broker=FREE)
    assert result["publishers"]["p"]["send_ms"]["p50"] == approx(10 * round_trips, abs=0.1)
    assert (result["broker"]["connections_opened"], result["broker"]["channels_opened"]) == (connections, channels)


def test_the_broker_s_cpu_is_a_share_of_its_cores():
    result = summary({"rate": "500/s"}, {}, duration="2s", broker={"cores": 4, "costs": {"message": "1ms"}})
    assert result["broker"]["cpu"] == approx(500 * 0.001 / 4, rel=0.01)


def test_busy_is_of_the_time_for_which_a_replica_was_up():
    events = [{"at": "6s", "crash": "c"}]
    consumer = summary({"rate": "10/s", "start": "2s"}, {"work": "50ms", "start": "2s"}, duration="10s", events=events)
    assert (consumer["consumers"]["c"]["busy"], consumer["consumers"]["c"]["up_s"]) == approx((0.5, 4))
