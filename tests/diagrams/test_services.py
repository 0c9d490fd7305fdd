"""Who publishes where and who reads what, from a scenario that says nothing of traffic."""

import random

import pytest

import rabbitsim
from rabbitsim import InputError, diagram
from tests.diagrams.helpers import FAULTS, binding, check_layout, exchange, queue, shuffled, texts, write


def clients(graph):
    return sorted(name for kind, name in graph if kind in ("publisher", "consumer"))


def test_a_publisher_and_a_consumer_of_one_name_are_one_box():
    picture = diagram(FAULTS / "services.yaml")
    check_layout(picture.layout)
    assert clients(picture.graph) == ["billing", "mailer", "web"] and not picture.warnings
    billing = "consumer", "billing"
    assert [name for _, name in picture.graph.predecessors(billing)] == ["orders", "refunds"]
    assert list(picture.graph.successors(billing)) == [("exchange", "shop")]
    assert not any("prefetch" in text for text in texts(picture.layout))


def test_it_is_routed_and_exported_and_a_run_says_what_to_add():
    file = FAULTS / "services.yaml"
    assert rabbitsim.route(file, "shop", "invoice.paid").queues == ["invoices"]
    assert len(rabbitsim.export(file)["queues"]) == 3
    with pytest.raises(InputError, match=r"publishers\.web: .*give the scenario a `duration`"):
        rabbitsim.run(file)
    with pytest.raises(InputError, match=r"consumers\.billing: .*add `service: billing`"):
        rabbitsim.run(file, {"duration": "1s"})


@pytest.fixture
def services(tmp_path):
    exchanges = [exchange("later", "x-delayed-message", x_delayed_type="topic"), exchange("news", "topic")]
    exchanges.append(exchange("own", "x-something-of-ours"))
    queues = [queue("log", queue_type="stream"), queue("jobs"), queue("calls")]
    bindings = [binding("later", "jobs", "job.#"), binding("news", "log", "user.*"), binding("news", "jobs", "job.*")]
    return {
        "definitions": str(write(tmp_path, exchanges=exchanges, queues=queues, bindings=bindings)),
        "publishers": {
            "api": {"exchange": "later", "routing_key": ["job.b", "job.a"]},
            "api-calls": {"service": "api", "routing_key": "calls", "rpc": "direct-reply-to"},
            "worker": {"exchange": "news", "routing_key": "user.new", "replicas": 2},
            "cron": {"exchange": "news", "routing_key": "job.daily"},
            "sensor": {"exchange": "own", "routing_key_template": "s.{id}", "ids": 50},
        },
        "consumers": {
            "worker": {"queue": ["jobs", "calls"], "replicas": 3, "prefetch": "unlimited"},
            "reader": {"queue": "log", "forward": {"exchange": "own"}},
            "tail": {"subscribe": {"exchange": "news", "keys": ["x"]}, "auto_ack": True},
            "tap": {"subscribe": {"exchange": "news", "keys": ["y"]}, "prefetch": 5},
        },
    }


def test_plugins_streams_and_replicas_need_no_settings_and_only_what_was_written_shows(services):
    picture = diagram(services)
    check_layout(picture.layout)
    assert clients(picture.graph) == ["api", "cron", "reader", "sensor", "tail", "tap", "worker"]
    labels = {(source[1], target[1]): labels for source, target, labels in picture.graph.edges(data="labels")}
    assert labels["log", "reader"] == () and labels["jobs", "worker"] == ("no prefetch limit",)
    assert labels["api", "later"] == ("job.a", "job.b") and labels["sensor", "own"] == ("s.{id}",)
    assert (labels["amq.gen-tail", "tail"], labels["amq.gen-tap", "tap"]) == (("auto-ack",), ("prefetch 5",))


def test_a_scenario_may_declare_a_plugins_exchange_but_not_run_through_it():
    scenario = {"exchanges": {"e": {"type": "x-random"}}, "publishers": {"p": {"exchange": "e", "count": 1}}}
    assert "x-random" in texts(diagram(scenario).layout)
    with pytest.raises(InputError, match="can draw but not route through"):
        rabbitsim.run(scenario)


@pytest.mark.parametrize("seed", range(4))
def test_the_order_of_clients_changes_no_byte(services, seed):
    other = shuffled(services, random.Random(seed))
    for format in ("mmd", "dot", "svg"):
        assert diagram(other).to_bytes(format) == diagram(services).to_bytes(format)
    assert diagram(other, diff=services).changes.startswith("No changes")


def test_a_focus_follows_a_publishers_keys_and_stops_at_a_service(services):
    assert {name for _, name in diagram(services, focus="cron").graph} == {"cron", "news", "jobs", "worker"}
    assert {name for _, name in diagram(services, focus="log").graph} == {"worker", "news", "log", "reader", "own"}
