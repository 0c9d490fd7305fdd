import json

import pytest

import rabbitsim


def test_quoted_numbers_and_other_cases_give_the_same_topology_with_a_warning(tmp_path):
    def read(exchange_type, durable, ttl, queue_type, destination_type, length, apply_to, priority):
        arguments = {"x-message-ttl": ttl, "x-queue-type": queue_type}
        policy = {"definition": {"max-length": length}, "apply-to": apply_to, "priority": priority}
        definitions = {
            "exchanges": [{"name": "X", "type": exchange_type, "durable": durable}],
            "queues": [{"name": "Q", "arguments": arguments}],
            "bindings": [{"source": "X", "destination": "Q", "destination_type": destination_type, "routing_key": "1"}],
            "policies": [{"name": "P", "pattern": "Q", **policy}],
        }
        (path := tmp_path / "d.json").write_text(json.dumps(definitions))
        return rabbitsim.export(path), rabbitsim.diagram(path).warnings

    clean, no_warnings = read("topic", True, 5000, "quorum", "queue", 7, "queues", 1)
    typed, [warning] = read("Topic", "True", "5000", "Quorum", "Queue", "7", "Queues", "1")
    assert (typed, no_warnings) == (clean, [])
    assert "RabbitMQ would refuse" in warning


def test_a_code_fence_is_named(tmp_path):
    (path := tmp_path / "d.json").write_text('```json\n{"queues": []}\n```\n')
    with pytest.raises(rabbitsim.InputError, match=r"line 1: .*code fence"):
        rabbitsim.export(path)


def test_a_dead_end_in_an_export_is_reported_once_and_not_if_the_scenario_mends_it(tmp_path):
    queue = {"name": "q", "arguments": {"x-dead-letter-exchange": "dlx"}}
    (path := tmp_path / "d.json").write_text(json.dumps({"queues": [queue]}))
    scenario = {"definitions": str(path)}
    [warning] = rabbitsim.diagram(scenario).warnings
    assert rabbitsim.run(scenario).summary["warnings"] == [warning]
    assert rabbitsim.run({**scenario, "exchanges": {"dlx": {}}}).summary["warnings"] == []
