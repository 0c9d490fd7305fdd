"""A `Broker` that starts from a scenario or an export, and is exported."""

import json
import warnings

import pytest

import rabbitsim
from rabbitsim.scenario.loader import bundled_names


def test_a_scenario_gives_its_topology_policies_and_backlogs_but_no_clients():
    scenario = {
        "queues": {"q": {"backlog": 3}, "small": {"backlog": 5, "arguments": {"x-max-length-bytes": 250}}},
        "policies": {"short": {"pattern": "^q$", "definition": {"message-ttl": 2000}}},
        "publishers": {"p": {"routing_key": "q", "count": 5}},
        "consumers": {"c": {"queue": "q"}},
    }
    broker = rabbitsim.Broker(scenario)
    assert (broker.waiting("q"), broker.waiting("small")) == (["1", "2", "3"], ["7", "8"])
    broker.connect().channel().basic_get("q", auto_ack=True)
    broker.restart(downtime=2)
    summary = broker.result().summary
    assert (summary["completed"], summary["lost"]["expired"], summary["unfinished"]) == (1, 2, 2)
    assert "part of the backlog" in broker.result().explain(2)


def test_a_scenario_gives_its_consumer_timeout():
    scenario = {"broker": {"consumer_timeout": "90s"}, "queues": {"q": {"type": "quorum", "backlog": 1}}}
    broker = rabbitsim.Broker(scenario)
    broker.connect().channel().basic_get("q")
    broker.advance(180)
    assert broker.waiting("q") == ["1"]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", bundled_names())
def test_export_import_and_export_again_gives_the_same(name, tmp_path):
    first = rabbitsim.Broker(name).export()
    (tmp_path / "definitions.json").write_text(json.dumps(first))
    assert first == rabbitsim.export(name)
    assert first == rabbitsim.Broker(first).export() == rabbitsim.Broker(tmp_path / "definitions.json").export()


def test_what_was_declared_by_hand_is_exported_without_private_queues(broker, channel):
    channel.exchange_declare("x", "headers", durable=True)
    for queue in ("q", channel.queue_declare("", exclusive=True).method.queue):
        channel.queue_bind(queue, "x", "", {"v": 1})
        channel.queue_bind(queue, "x", "", {"v": True})
    broker.set_policy("p", "^q$", {"max-length": 5})
    broker.set_policy("p", "^q$", {"max-length": 3}, apply_to="queues", operator=True)
    exported = rabbitsim.export(broker)
    assert [len(exported[key]) for key in ("exchanges", "queues", "bindings", "policies", "parameters")] == [
        1,
        1,
        2,
        1,
        1,
    ]
    assert json.dumps(rabbitsim.Broker(exported).export()) == json.dumps(exported)
    assert rabbitsim.route(broker, "", "q").queues == ["q"]
    assert rabbitsim.diagram(broker).to_bytes("mmd") == broker.diagram().to_bytes("mmd")


def test_an_export_is_repaired_with_the_warnings_of_a_diagram():
    queues = [
        {"name": "q", "vhost": "a", "durable": True, "arguments": {"x-overflow": "never"}},
        {"name": "other", "vhost": "b", "durable": True},
    ]
    with warnings.catch_warnings(record=True, action="always") as caught:
        broker = rabbitsim.Broker({"queues": queues}, vhost="a")
    assert [str(each.message) for each in caught] == rabbitsim.diagram({"queues": queues}, vhost="a").warnings
    assert [each.filename for each in caught] == [__file__]
    assert [(each["name"], each["vhost"]) for each in broker.export()["queues"]] == [("q", "a")]
    with pytest.raises(rabbitsim.InputError, match="Name one as vhost: a, b"):
        rabbitsim.Broker({"queues": queues})


def test_what_is_no_source_is_named():
    with pytest.raises(rabbitsim.InputError, match="Did you mean 'retry'"):
        rabbitsim.Broker("retri")
    with pytest.raises(TypeError, match="Broker: source must be"):
        rabbitsim.Broker(5672)
