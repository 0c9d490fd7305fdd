"""Advice on the inputs that once got wrong advice, on goals, and against brute force."""

import csv
import io
import json
import math
import random
import shlex
from pathlib import Path

import pytest

import rabbitsim
from rabbitsim.errors import InputError
from tests.simulation.builders import scenario

FAULTS = Path(__file__).parents[1] / "faults" / "advice"


@pytest.fixture(autouse=True)
def in_this_process(monkeypatch):
    """The other cores run tests too, so more processes would only cost their start. test_compare.py tries them."""
    monkeypatch.setattr("rabbitsim.api.parallel.WORTH_PROCESSES", math.inf)


def compare(name, *overrides, **options):
    return rabbitsim.compare(FAULTS / f"{name}.yaml", *overrides, **options)


def chosen(comparison):
    return [row["label"] for row in comparison.recommended]


def test_a_backlog_that_every_prefetch_finishes_goes_to_the_one_that_finishes_soonest():
    comparison = compare("drained")
    assert chosen(comparison) == ["10"]
    assert comparison.recommended[0]["p99_ms"] == pytest.approx(5000, rel=0.02)  # 1,000 messages of 5 ms


def test_a_queue_that_nobody_reads_changes_no_advice():
    with_audit = compare("audit-queue", prefetch=[1, 2, 10])
    without = compare("audit-queue", {"bindings": [{"exchange": "x", "queue": "q"}]}, prefetch=[1, 2, 10])
    assert chosen(with_audit) == chosen(without) == ["2"]
    assert [row["useful"] for row in with_audit.rows] == [row["useful"] for row in without.rows]


def test_a_call_that_timed_out_is_no_useful_work():
    comparison = compare("rpc-timeouts", vary={"publishers.p.timeout": ["10ms", "1s"]})
    assert (chosen(comparison), comparison.rows[0]["useful"]) == (["1s"], 0)


def test_duplicates_are_no_throughput():
    comparison = compare("duplicates", vary={"consumers.c.ack_every": [1, 50]})
    assert chosen(comparison) == ["1"]
    assert [row["throughput_per_s"] for row in comparison.rows] == pytest.approx([20, 20], abs=0.2)


def test_a_row_that_is_stored_twice_counts_once():
    comparison = compare("stored-duplicates", vary={"consumers.kid.ack_every": [1, 50]})
    assert (chosen(comparison), [row["stored"] for row in comparison.rows]) == (["1"], [100, 100])


def test_a_message_counts_at_the_end_of_its_journey():
    comparison = rabbitsim.compare([FAULTS / "one-stage.yaml", FAULTS / "two-stages.yaml"])
    assert (chosen(comparison), [row["useful"] for row in comparison.rows]) == (["one-stage"], [500, 500])


def test_a_restart_is_no_overload():
    comparison = rabbitsim.compare("restart")
    assert "overloaded" not in comparison.recommendation
    assert "larger" not in comparison.recommendation
    assert comparison.recommended[0]["waiting"] == 0


def test_a_prefetch_that_leaves_a_burst_unfinished_does_not_keep_up():
    comparison = compare("burst", {"consumers.pod.replicas": 6}, prefetch=[1, 4], runs=1)
    assert chosen(comparison) == ["4"]
    assert "With prefetch 1, the work falls behind" in comparison.recommendation


def test_a_goal_takes_the_cheapest_setting_and_names_a_pool_that_stands_in_its_way():
    options = {"vary": {"consumers.pod.replicas": [3, 6, 9]}, "goals": {"p99": "2s"}, "runs": 1}
    comparison = compare("burst", {"duration": "120s"}, **options)
    assert chosen(comparison) == ["6"]  # 24 handlers of 80 ms do the 300 a second of the burst, and no more
    assert "With replicas = 6, there is no safety margin" in comparison.recommendation
    assert "For a safety margin, use replicas = 9" in comparison.recommendation
    pool = {"duration": "120s", "resources": {"db": {"size": 20}}, "consumers.pod.uses": "db"}
    pooled = compare("burst", pool, **options)
    assert pooled.recommended == []
    assert "Pool 'db' is the bottleneck" in pooled.recommendation
    assert repr(pooled).count("Pool 'db'") == 1


def test_a_grid_tells_of_a_pool_once_and_keeps_the_other_findings():
    publisher = {"rate": "100/s", "routing_key": ["q", "q", "q", "typo"]}
    given = scenario(publisher, {"work": "50ms", "uses": "db"}, duration="4s", resources={"db": {"size": 2}})
    comparison = rabbitsim.compare(given, vary={"consumers.c.replicas": [4, 8]}, prefetch=[1, 5])
    first, second = comparison.recommendation.splitlines()
    assert "Pool 'db'" in first and second.endswith("The cause is the same as with consumers.c.replicas=4.")
    assert repr(comparison).count("Pool 'db'") == repr(comparison).count("Unroutable") == 1


def test_a_finding_a_comparison_and_tune_name_the_same_prefetch():
    # With a backlog, 5 ms of work and a round trip of 50 ms need 11. Five do 90 a second, which is enough here.
    given = scenario({"rate": "60/s"}, {"work": "5ms", "prefetch": 1}, duration="5s", rtt="50ms")
    assert chosen(rabbitsim.compare(given)) == chosen(rabbitsim.compare(given, prefetch=[1, 5, 11])) == ["5"]
    assert rabbitsim.run(given).findings[0].cure == rabbitsim.tune(given).settings == {"consumers.c.prefetch": 5}


def test_completions_out_of_order_are_shown_and_can_be_ruled_out():
    options = {"prefetch": [1, 10, 250], "runs": 2}
    comparison = compare("ordering", {"publishers.app.ids": None}, **options)
    assert "out of order" in comparison.tables()[0].header
    assert chosen(compare("ordering", {"publishers.app.ids": None}, goals={"out_of_order": 0}, **options)) == ["1"]


def test_a_stream_is_not_tried_without_a_limit():
    assert 0 not in [row["prefetch"] for row in compare("stream-by-argument").rows]


def test_the_default_values_follow_the_concurrency_and_the_round_trip():
    given = scenario({"rate": "20/s"}, {"work": "1ms", "concurrency": 4}, duration="1s", rtt="50ms")
    values = [row["prefetch"] for row in rabbitsim.compare(given).rows]
    assert (values[0], 4 * 51 in values, {each % 4 for each in values}) == (4, True, {0})


def test_short_tasks_that_wait_behind_long_ones_are_no_tie():
    comparison = rabbitsim.compare("mixed-tasks", prefetch=[2, 60], runs=1)
    assert chosen(comparison) == ["2"]
    assert 10 * comparison.rows[0]["mail.p95_ms"] < comparison.rows[1]["mail.p95_ms"]
    assert "the p95 latency of mail rises" in comparison.recommendation


def test_a_goal_that_is_met_only_by_falling_behind_is_said_to_be():
    comparison = rabbitsim.compare("ordering", prefetch=[1, 10], goals={"out_of_order": 0}, runs=1)
    assert "falls behind" in comparison.recommendation


def test_a_larger_prefetch_is_preferred_where_it_buys_a_margin():
    # Prefetch 1 does one message in 5 + 4.3 ms and a little, which is enough for 100 a second but not for 110.
    given = scenario({"rate": "100/s"}, {"work": "5ms"}, duration="20s", rtt="4.3ms")
    comparison = rabbitsim.compare(given, prefetch=[1, 2], goals={"p99": "50ms"})
    assert (comparison.rows[0]["missed"], chosen(comparison)) == ("", ["2"])
    assert "still good enough, but with prefetch 1," in comparison.recommendation


def test_a_grid_recommends_nothing_where_every_prefetch_is_overloaded():
    given = scenario({"rate": "150/s"}, {"work": "10ms"}, duration="5s")
    comparison = rabbitsim.compare(given, vary={"consumers.c.replicas": [1, 2]}, prefetch=[2, 10])
    assert [row["consumers.c.replicas"] for row in comparison.recommended] == [2]


def test_a_proxy_can_be_compared_with_none():
    given = scenario({"rate": "50/s", "lifecycle": "connection-per-message"}, {"work": "1ms"}, duration="2s")
    comparison = rabbitsim.compare(given, vary={"publishers.p.proxy": [None, {"rtt": "0.1ms"}]})
    without, behind = comparison.rows
    assert behind["p50_ms"] < without["p50_ms"]
    assert comparison.recommended == [behind]
    direct, proxied = comparison.warnings  # the proxy saves the connections, and not the channels
    assert "100 connections" in direct and "0.1ms" not in direct
    assert proxied.startswith("Even with the recommended proxy = {rtt: 0.1ms}: ") and "100 channels" in proxied


def test_a_name_stays_text_in_every_file():
    given = scenario({"rate": "20/s"}, {"work": "1ms"}, duration="1s")
    comparison = rabbitsim.compare([given | {"name": "=1+1"}, given | {"name": "a|<b>"}])
    assert next(csv.DictReader(io.StringIO(comparison.to_csv())))["scenario"] == "'=1+1"
    assert "| a\\|\\<b\\> |" in comparison.to_markdown()


def test_the_command_in_the_ticket_repeats_the_comparison(command, tmp_path):
    options = {"vary": {"consumers.c.work": ["1ms", {"uniform": ["1ms", "9ms"]}]}, "goals": {"lost": 0}, "runs": 2}
    comparison = compare("duplicates", {"seed": 7}, version="4.0", **options)
    comparison.save(tmp_path)
    assert "RabbitMQ 4.0, seed 7" in (tmp_path / "compare.md").read_text()
    assert "rate: 20/s" in (tmp_path / "report.html").read_text()
    assert command(*shlex.split(comparison.inputs.blocks["To repeat it"])[1:], "--out", str(tmp_path))[0] == 0
    assert json.loads((tmp_path / "compare.json").read_text()) == json.loads(comparison.to_json())


def test_a_comparison_leaves_the_report_of_a_run_in_its_folder(tmp_path):
    rabbitsim.run(FAULTS / "duplicates.yaml").save(tmp_path)
    before = (tmp_path / "report.html").read_text()
    assert tmp_path / "compare.html" in compare("duplicates", prefetch=[1]).save(tmp_path)
    assert (tmp_path / "report.html").read_text() == before
    assert "rate: 20/s" in before  # a run's report shows its inputs
    (tmp_path / "summary.json").unlink()
    assert tmp_path / "compare.html" in compare("duplicates", prefetch=[1]).save(tmp_path)


def test_a_run_keeps_the_report_of_a_comparison_in_its_folder(command, tmp_path):
    folder = tmp_path / "out" / "duplicates"
    command("compare", FAULTS / "duplicates.yaml", "--prefetch", "1")
    before = (folder / "report.html").read_bytes()
    for is_first in (True, False):
        code, _, told = command("run", FAULTS / "duplicates.yaml")
        assert (code, "compare.html" in told) == (0, is_first)
        assert (folder / "compare.html").read_bytes() == before != (folder / "report.html").read_bytes()


@pytest.mark.parametrize(("goal", "code"), [("p99=6s", 0), ("p99=4s", 1), ("drain=6s", 0), ("drain=4s", 1)])
def test_a_run_that_misses_a_goal_exits_with_1(command, goal, code):
    drained = str(FAULTS / "drained.yaml")
    assert command("run", drained, "--set", "consumers.c.prefetch=10", "--goal", goal, "--json")[0] == code


@pytest.mark.parametrize("goals", [{"p98": "1s"}, {"nobody.p99": "1s"}, {"p99": "soon"}, {"lost": "1.5"}])
def test_a_goal_that_cannot_be_read_is_refused(goals):
    with pytest.raises(InputError, match="goal"):
        compare("duplicates", goals=goals)


@pytest.mark.parametrize("seed", range(8))
def test_advice_is_not_beaten_on_every_count_and_meets_its_goal_on_fresh_seeds(seed):
    pick = random.Random(seed).choice
    publisher = {"rate": pick(["30/s", "60/s", "90/s"]), "arrivals": "poisson"}
    consumer = {"work": {"exponential": pick(["5ms", "10ms", "20ms"])}, "fail": pick([0, "5%"])}
    given = scenario(publisher, consumer, duration="5s", rtt=pick(["1ms", "10ms"]))
    options = {"vary": {"consumers.c.replicas": [1, 3]}, "prefetch": [1, 5]}

    def counts(row):
        keys = ("lost", "duplicates", "p99_ms", "consumers.c.replicas", "prefetch")
        return [-row["useful"], *(row[key] for key in keys)]

    comparison = rabbitsim.compare(given, **options)
    for ours in map(counts, comparison.recommended):
        rivals = [theirs for theirs in map(counts, comparison.rows) if theirs != ours]
        assert not any(all(a <= b for a, b in zip(theirs, ours, strict=True)) for theirs in rivals)

    goals = {"p95": pick(["150ms", "400ms"])}
    (row,) = rabbitsim.compare(given, goals=goals, **options).recommended
    setting = {"consumers.c.replicas": row["consumers.c.replicas"], "consumers.c.prefetch": row["prefetch"]}
    assert [rabbitsim.run(given, setting | {"seed": fresh}).missed(goals) for fresh in (101, 102)] == [[], []]


@pytest.mark.parametrize("goals", [{"p99": "90ms"}, {"p.p50": "90ms"}, {"lost": 0}])
def test_no_goal_is_met_by_letting_calls_time_out(goals):
    # Eight callers wait 8 x 20 ms for one server, which is past their timeout, and 40 ms for four.
    callers = {"replicas": 8, "rpc": "direct-reply-to", "timeout": "100ms"}
    given = scenario(callers, {"work": "20ms", "prefetch": 1}, duration="2s")
    comparison = rabbitsim.compare(given, vary={"consumers.c.replicas": [1, 4]}, goals=goals)
    assert chosen(comparison) == ["4"]
    assert "timed out" in comparison.tables()[0].header


def test_the_table_leaves_out_what_waits_for_nobody():
    with_audit = compare("audit-queue", prefetch=[2])
    without = compare("audit-queue", {"bindings": [{"exchange": "x", "queue": "q"}]}, prefetch=[2])
    assert with_audit.tables() == without.tables()


def test_a_choice_for_a_goal_says_what_it_loses():
    given = scenario({"rate": "20/s"}, {"work": "1ms", "fail": "50%", "on_failure": "reject"}, duration="2s")
    assert "prefetch 1 loses" in rabbitsim.compare(given, prefetch=[1], goals={"p99": "1s"}, runs=1).recommendation


def test_poison_that_is_parked_misses_no_latency_goal_but_a_message_that_expired_does():
    parking = {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "parked"}
    given = scenario({"rate": "20/s", "count": 100, "poison": "20%"}, {"work": "40ms"}, duration="30s")
    given["queues"] = {"q": {"type": "quorum", "arguments": parking | {"x-delivery-limit": 0}}, "parked": {}}
    poisoned = rabbitsim.run(given, {"consumers.c.on_failure": "reject-and-requeue"})
    assert poisoned.useful["parked"] == 100 - poisoned.summary["completed"] > 0
    assert (poisoned.useful["waiting"], poisoned.missed({"p99": "1s"})) == (0, [])

    given["queues"]["q"]["arguments"] |= {"x-message-ttl": 100}
    slow = rabbitsim.run(given, {"publishers.p.poison": 0, "consumers.c.work": "100ms", "consumers.c.prefetch": 1})
    assert slow.useful["parked"] == 0
    assert slow.missed({"p99": "1s"})  # about half expire unread


def test_one_answer_is_told_once():
    comparison = rabbitsim.compare("prefetch", {"queues.tasks.backlog": 1000})
    assert (chosen(comparison), comparison.warnings) == (["5"], [])  # (20 ms + 5 ms) / 5 ms
    assert comparison.recommendation.count("unlimited") == 1
    finding = rabbitsim.run("prefetch", {"queues.tasks.backlog": 1000}).findings[0]
    assert "79.5 messages a second" in finding.text  # of both replicas, as in the table
    assert finding.tried.before == comparison.rows[0]["throughput_per_s"]


def test_prefetch_has_no_effect_where_all_consumers_use_auto_ack():
    comparison, tuning = rabbitsim.compare("pubsub", {"duration": "1s"}), rabbitsim.tune("pubsub", {"duration": "1s"})
    assert (comparison.recommended, tuning.settings) == ([], {})
    assert "no effect" in comparison.recommendation and "no effect" in tuning.recommendation


def test_no_prefetch_is_recommended_for_an_overload_with_a_heavy_tail():
    comparison = compare("heavy-tail", prefetch=[1, 10], runs=2)
    assert comparison.recommended == [] and "No prefetch will help" in comparison.recommendation


def test_two_prefetches_have_their_consumers_names():
    vary = {"consumers.parse.prefetch": [1, 4], "consumers.store.prefetch": [1, 4]}
    comparison = compare("two-prefetches", vary=vary)
    assert comparison.tables()[0].header[0] == "parse.prefetch, store.prefetch"
    assert comparison.recommendation.startswith("Use prefetch 1 for parse and store")
    assert "3 of the 4 handlers of parse unused" in comparison.recommendation


def test_each_stage_of_a_pipeline_gets_its_own_prefetch():
    short = {"duration": "3s", "warmup": "0s"}
    comparison = compare("pipeline", short, runs=1)
    [recommended] = json.loads(comparison.to_json())["recommended"]
    settings = rabbitsim.tune(FAULTS / "pipeline.yaml", short, runs=1).settings
    assert len(settings) == 3 and settings.items() <= recommended.items()


def test_a_load_is_a_condition_and_a_proxy_is_a_choice():
    vary = {"publishers.php.rate": ["20/s", "100/s"], "publishers.php.proxy": [None, {}]}
    comparison = compare("proxy-warning", vary=vary)
    assert chosen(comparison) == ["20/s, {}", "100/s, {}"]
    [churn] = [each for each in comparison.warnings if "connections" in each]
    assert "proxy = {}" not in churn and "amqproxy" in churn


@pytest.mark.parametrize("vary", [{"publishers.p.rate": ["50/s", "200/s"]}, {"rtt": ["1ms", "50ms"]}])
@pytest.mark.parametrize("goals", [None, {"p99": "1s"}])
def test_a_condition_is_never_recommended(vary, goals):
    given = scenario({"rate": "50/s"}, {"work": "10ms", "prefetch": 1}, duration="3s")
    comparison = rabbitsim.compare(given, vary=vary, goals=goals)
    assert comparison.recommended == [] and "keeps growing" in comparison.recommendation


def test_a_setting_that_is_clearly_beaten_gets_no_more_runs():
    given = scenario(None, {"work": {"exponential": "5ms"}}, {"backlog": 200}, rtt="50ms")
    assert [row["runs"] for row in rabbitsim.compare(given, prefetch=[1, 30]).rows] == [2, 5]
    assert [row["runs"] for row in rabbitsim.compare(given, prefetch=[1, 30], runs=3).rows] == [3, 3]


def test_a_missed_goal_names_the_fault_that_caused_it():
    events = [{"at": "1s", "slow": "c", "factor": 2}, {"at": "2s", "crash": "c"}, {"at": "4s", "start": "c"}]
    given, goals = (
        scenario({"rate": "20/s"}, {"work": "1ms", "prefetch": 5}, duration="8s", events=events),
        {"p99": "1s"},
    )
    [missed] = rabbitsim.run(given).missed(goals)
    texts = (
        missed,
        rabbitsim.compare(given, goals=goals).recommendation,
        rabbitsim.tune(given, goals=goals).recommendation,
    )
    assert all("because of the crash of c at 2 s" in each and "slowdown" not in each for each in texts)
    assert "because" not in rabbitsim.run(given).missed({"p50": "0.1ms"})[0]  # the round trip alone is longer


def test_the_json_says_what_was_tried(command):
    _, out, _ = command("run", "prefetch", "--set", "queues.tasks.backlog=500", "--json")
    [finding] = json.loads(out)["findings"]
    assert finding["tried"] == {
        "metric": "useful.per_s",
        "before": pytest.approx(2 / 0.0252, rel=0.01),
        "after": pytest.approx(2 / 0.005, rel=0.03),
    }


def test_a_prefetch_that_is_kept_is_not_called_the_smallest():
    given = scenario(
        {"rate": "5/s"}, {"work": "9ms", "prefetch": 30}, duration="9s", events=[{"at": "8.3s", "crash": "c"}]
    )
    comparison = rabbitsim.compare(given)
    assert chosen(comparison) == ["30"] and "smallest" not in comparison.recommendation
