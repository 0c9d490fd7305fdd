"""A topology is tried once, and a definitions file fares the same alone and under a scenario."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

import rabbitsim
from rabbitsim import InputError
from rabbitsim.broker.node import Node
from tests.findings.helpers import remarks

FLAWED = {
    "exchanges": [{"name": "in", "type": "fanout"}, {"name": "odd", "type": "rot13"}],
    "queues": [
        {"name": "jobs", "arguments": {"x-queue-type": "quorum", "x-max-priority": 5, "x-max-length": 2}},
        {"name": "twice", "arguments": {"x-max-length": 1}},
        {"name": "twice", "arguments": {"x-max-length": 9}},
    ],
    "bindings": [{"source": "in", "destination": "jobs"}, {"source": "in", "destination": "late"}],
}


@pytest.fixture
def flawed(tmp_path):
    (tmp_path / "d.json").write_text(json.dumps(FLAWED))
    return str(tmp_path / "d.json")


@pytest.fixture
def brokers(monkeypatch):
    started, start = [], Node.__init__

    def counting(node, *arguments, **options):
        started.append(node)
        start(node, *arguments, **options)

    monkeypatch.setattr(Node, "__init__", counting)
    return started


def test_each_command_starts_one_scratch_broker(flawed, brokers):
    scenario = {"definitions": flawed, "consumers": {"worker": {"queue": "jobs"}}}
    for file in (flawed, scenario):
        rabbitsim.diagram(file)
        rabbitsim.route(file, "in", "")
        rabbitsim.export(file)
    assert len(brokers) == 6
    rabbitsim.run(scenario)
    assert len(brokers) == 6 + 1 + 1
    with ThreadPoolExecutor(1) as executor:
        rabbitsim.compare(scenario, prefetch=[1, 2], runs=3, executor=executor)
    assert len(brokers) == 8 + 2 + 2 * 3


def test_a_file_is_repaired_alike_alone_and_under_a_scenario(flawed):
    scenario = {"definitions": flawed, "queues": {"jobs": {"backlog": 1}}}
    assert rabbitsim.diagram(scenario).warnings == rabbitsim.diagram(flawed).warnings
    assert len(remarks(rabbitsim.diagram(flawed))) == 4  # odd, jobs, twice and late
    assert rabbitsim.export(scenario) == rabbitsim.export(flawed)
    arguments = {queue["name"]: queue["arguments"] for queue in rabbitsim.export(scenario)["queues"]}
    assert arguments == {"jobs": {"x-queue-type": "quorum", "x-max-length": 2}, "twice": {"x-max-length": 1}}
    assert rabbitsim.run(scenario).summary["queues"]["jobs"]["ready"] == 1


def test_export_says_what_it_left_out(command, flawed):
    code, out, error = command("export", flawed)
    assert (code, "x-max-priority" in out, "It is kept, without x-max-priority" in error) == (0, False, True)


def test_a_policy_and_an_operator_policy_of_one_name_are_both_exported(tmp_path):
    ordinary = {"name": "limits", "pattern": "jobs", "definition": {"message-ttl": 1000}}
    rule = {"pattern": ".*", "apply-to": "queues", "definition": {"max-length": 50}}
    operator = {"component": "operator_policy", "name": "limits", "value": rule}
    path = tmp_path / "d.json"
    path.write_text(json.dumps({"queues": [{"name": "jobs"}], "policies": [ordinary], "parameters": [operator]}))
    for file in (path, {"definitions": str(path)}):
        exported = rabbitsim.export(file)
        assert [each["definition"] for each in exported["policies"]] == [{"message-ttl": 1000}]
        assert [each["value"]["definition"] for each in exported["parameters"]] == [{"max-length": 50}]


def test_a_scenario_may_declare_what_an_imported_binding_lacks(flawed):
    assert rabbitsim.route({"definitions": flawed, "queues": {"late": {}}}, "in", "").queues == ["jobs", "late"]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"arguments": {"x-message-ttl": -1}}, r"queues\.jobs\.arguments\.x-message-ttl: RabbitMQ 4\.\d refuses"),
        ({"durable": False}, r"queues\.jobs: RabbitMQ 4\.\d refuses .*non-durable"),
    ],
)
def test_a_scenarios_own_mistake_in_an_imported_queue_is_not_repaired(flawed, change, words):
    with pytest.raises(InputError, match=words):
        rabbitsim.run({"definitions": flawed, "queues": {"jobs": change}})


def test_a_name_that_reads_like_an_error_does_not_mislead_the_advice():
    name = "a' in vhost 'x-max-length'"
    with pytest.raises(InputError, match=r"queues\.a.*\.arguments\.x-expires: "):
        rabbitsim.run({"queues": {name: {"arguments": {"x-max-length": 1, "x-expires": 0}}}})
