"""Every cure is tried, and a finding names the cause that its trial bears out."""

import json
from pathlib import Path

import pytest

import rabbitsim
from rabbitsim.playground.engine import Playground
from tests.findings import following
from tests.findings.helpers import ack, codes, one, opened, publish
from tests.simulation.builders import run, scenario

FAULTS = Path(__file__).parents[1] / "faults" / "advice"


def reported(name, changes=None):
    return rabbitsim.run(FAULTS / f"{name}.yaml", changes)


def test_an_autoscaler_that_sees_nothing_is_cured_by_a_prefetch():
    result = reported("autoscale-default")
    finding = one(result, "autoscaler-blind")
    assert list(finding.cure) == ["consumers.worker.prefetch"]
    assert finding.tried.before == pytest.approx(1200, abs=1) and finding.tried.after > 5900  # one replica does 20/s
    assert not any("autoscale.max" in path for each in result.findings for path in each.cure)


def test_an_autoscaler_is_also_blind_to_the_backlog_inside_a_consumer_with_auto_ack():
    finding = one(reported("autoscale-default", {"consumers.worker.auto_ack": True}), "autoscaler-blind")
    assert "while messages waited inside one replica" in finding.text and "Use manual acks and" in finding.text
    assert list(finding.cure) == ["consumers.worker.auto_ack", "consumers.worker.prefetch"]
    assert finding.tried.after > 4 * finding.tried.before


def test_an_autoscaler_that_stops_the_busy_worker_has_to_count_all():
    finding = one(reported("autoscaler-kills-worker"), "autoscaler-blind")
    assert (finding.cure, finding.tried[1:]) == ({"consumers.a.autoscale.count": "all"}, (0, 1))


@pytest.mark.parametrize(("rate", "is_overloaded"), [("30/s", True), ("20/s", False)])
def test_overload_follows_the_load_and_not_the_luck_of_a_run(rate, is_overloaded):
    # The mean work is 39.9 ms, so the worker can handle about 24 a second.
    runs = (reported("heavy-tail", {"seed": seed, "publishers.shop.rate": rate}) for seed in range(20))
    assert {each.figures["growth_per_s"] > 0 for each in runs} == {is_overloaded}
    assert ("overloaded" in codes(reported("heavy-tail", {"publishers.shop.rate": rate}))) == is_overloaded


def test_an_outage_is_no_overload():
    result = reported("outage")
    assert (codes(result), result.summary["growth_per_s"]) == (["consumer-down", "dropped"], 0)
    assert "down for 40 s" in result.findings[0].text


def test_the_stage_that_reorders_is_blamed():
    finding = one(reported("reordered-upstream"), "out-of-order")
    assert "4 replicas of first" in finding.text
    assert (finding.cure, finding.tried.after) == ({"queues.a.arguments.x-single-active-consumer": True}, 0)


def test_a_cure_says_what_it_costs_and_is_not_undone_by_the_next():
    finding = one(reported("cures-in-a-circle"), "out-of-order")
    assert "went back to the queue only when its channel closed" in finding.text
    assert "The cost: throughput falls from 1,000 to 483 messages a second" in finding.text  # 1 / (0.9 + 1.17 ms)
    assert not any("consumers.c.prefetch" in each.cure for each in reported("cures-in-a-circle", finding.cure).findings)


@pytest.mark.parametrize(("offset", "metric", "count"), [("next", "unfinished", 31), ("first", "duplicates", 30)])
def test_a_reader_of_a_stream_has_to_resume(offset, metric, count):
    finding = one(reported("stream-reader-restart", {"consumers.c.arguments.x-stream-offset": offset}), "stream-gap")
    assert (finding.cure, finding.tried) == ({"consumers.c.resume": True}, (metric, count, 0))


def hashed(routing_key):
    queues = "abcd"
    return {
        "duration": "5s",
        "exchanges": {"x": {"type": "x-consistent-hash"}},
        "queues": {name: {} for name in queues},
        "bindings": [{"exchange": "x", "queue": name, "key": "10"} for name in queues],
        "publishers": {"p": {"exchange": "x", "routing_key": routing_key, "rate": "100/s"}},
        "consumers": {f"of-{name}": {"queue": name, "prefetch": 2, "work": "20ms"} for name in queues},
    }


def test_one_key_means_one_queue():
    result = rabbitsim.run(hashed({"big": 95, "small": 3, "tiny": 2}))
    assert codes(result) == ["hot-shard", "overloaded"]
    assert not any("replicas" in path for each in result.findings for path in each.cure)
    assert codes(rabbitsim.run(hashed([f"key-{number}" for number in range(200)]))) == []


def test_a_reply_queue_is_shared_before_the_second_caller_has_called():
    broker, first = opened("requests", "replies", name="first")
    first.basic_consume("replies", ack)
    publish(first, "requests", reply_to="replies")
    assert codes(broker) == []
    broker.connect("second").channel().basic_consume("replies", ack)
    assert codes(broker) == ["shared-reply-queue"]


def test_a_ttl_behind_a_message_without_one():
    late = {"late": {"routing_key": "q", "count": 1, "expiration": "1s", "start": "10ms"}}
    assert codes(run({"count": 1}, {"start": "5s"}, publishers=late)) == ["dropped", "ttl-behind-head"]


def test_a_cause_whose_cure_changes_nothing_is_withdrawn():
    # The prefetch holds the first stage to 40 a second, but the second stage can do only 20.
    slow = {"slow": {"queue": "r", "prefetch": 5, "work": "50ms"}}
    first = {"prefetch": 1, "work": "5ms", "forward": {"routing_key": "r"}}
    given = scenario(None, first, {"backlog": 100}, queues={"r": {}}, consumers=slow, rtt="20ms")
    assert codes(rabbitsim.run(given)) == []
    assert codes(rabbitsim.run(given, {"consumers.slow.work": "1ms"})) == ["prefetch-too-small"]


def test_stages_that_hold_each_other_back_are_cured_together():
    second = {"d": {"queue": "r", "prefetch": 1, "work": "6ms"}}
    first = {"prefetch": 1, "work": "5ms", "forward": {"routing_key": "r"}}
    finding = run(None, first, {"backlog": 200}, queues={"r": {}}, consumers=second, rtt="20ms").findings[0]
    assert finding.cure == {"consumers.c.prefetch": 5, "consumers.d.prefetch": 5}


def test_a_long_run_is_tried_on_a_stretch_or_says_that_it_was_not(monkeypatch):
    monkeypatch.setattr("rabbitsim.api.trials.LONG_RUN", 2000)
    monkeypatch.setattr("rabbitsim.api.trials.STRETCH", 1000)
    [finding] = rabbitsim.run("prefetch", {"queues.tasks.backlog": 1000}).findings
    assert finding.cure == {"consumers.worker.prefetch": 5} and "% of the run, with prefetch 5" in finding.text
    crash = [{"at": "9.501s", "crash": "c"}]
    late = one(run({"rate": "50/s"}, {"auto_ack": True, "work": "10ms"}, duration="10s", events=crash), "auto-ack-loss")
    assert late.tried is None and "not tried" in late.text


def test_a_users_handler_is_not_run_again():
    seen = []

    def handler(message, worker):
        seen.append(message.number)
        yield worker.sleep("5ms")

    [finding] = rabbitsim.run("prefetch", {"queues.tasks.backlog": 100}, handlers={"worker": handler}).findings
    assert (len(seen), finding.tried) == (100, None) and "not tried" in finding.text


def test_the_playground_draws_first_and_tries_afterwards():
    text = json.dumps(scenario(None, {"prefetch": 1, "work": "5ms"}, {"backlog": 100}, rtt="20ms"))
    replies = []
    engine = Playground(replies.append)
    for question in ["run", *["try_cures"] * 4]:
        engine.receive(json.dumps({"ask": question, "text": text}))
    [untried], *answers = (reply["answer"]["findings"] for reply in map(json.loads, replies) if "answer" in reply)
    assert answers[0] is None and "With prefetch" not in untried
    assert answers[-1] == rabbitsim.run(json.loads(text)).summary["warnings"]


@pytest.mark.parametrize("seed", range(1, 9))
def test_cures_hold_on_fresh_seeds_and_never_lead_in_a_circle(seed, monkeypatch):
    monkeypatch.setattr(following, "FRESH_SEEDS", range(10_000, 10_003))
    given = following.any_scenario(seed)
    assert following.cures_that_fail(given)[1] == []
    assert following.circle(given) is None


@pytest.mark.parametrize("timeout", [{}, {"timeout": "300ms"}])
def test_callers_that_wait_for_a_slow_server_get_more_servers(timeout):
    callers = {"replicas": 10, "rate": "6/s", "rpc": "direct-reply-to", **timeout}  # 60 a second, and c handles 25
    result = run(callers, {"prefetch": 2, "work": "40ms"}, duration="5s")
    assert "overloaded" in codes(result)
    assert {path for each in result.findings for path in each.cure} == {"consumers.c.replicas"}
