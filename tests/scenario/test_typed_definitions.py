import json

import pytest

import rabbitsim
from tests.findings.helpers import remarks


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
        return rabbitsim.export(path), remarks(rabbitsim.diagram(path))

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


def saved(tmp_path, **sections):
    (path := tmp_path / "d.json").write_text(json.dumps(sections))
    return path


def operator_policy(definition, pattern=".*"):
    value = {"apply-to": "queues", "definition": definition, "pattern": pattern, "priority": 0}
    return {"component": "operator_policy", "name": "cap", "vhost": "/", "value": value}


def ready(path):
    result = rabbitsim.run({"definitions": str(path), "queues": {"jobs": {"backlog": 9}}})
    return result.summary["queues"]["jobs"]["ready"], remarks(result)


def test_an_operator_policy_as_rabbitmqctl_exports_it(tmp_path):
    path = saved(tmp_path, queues=[{"name": "jobs"}], parameters=[operator_policy([["max-length", 5]])])
    assert ready(path) == (5, [])


def test_a_pattern_is_pcre_and_a_bad_key_is_left_out(tmp_path):
    cap = operator_policy({"max-length": 5, "dead-letter-exchange": "x"}, "^[[:lower:]]+$")
    count, [warning] = ready(saved(tmp_path, queues=[{"name": "jobs"}], parameters=[cap]))
    assert count == 5
    assert "no operator policy has such a key: 'dead-letter-exchange'" in warning


def test_a_whole_number_with_a_point_is_kept(tmp_path):
    path = saved(tmp_path, queues=[{"name": "orders", "arguments": {"x-message-ttl": 5000.0}}])
    assert json.dumps(rabbitsim.export(path)["queues"][0]["arguments"]) == '{"x-message-ttl": 5000}'
    [warning] = rabbitsim.diagram(path).warnings
    assert "RabbitMQ would refuse the point in: '5000.0'" in warning


@pytest.mark.parametrize(
    ("text", "line", "side"),
    [
        ('Exporting definitions in JSON to a file at "-" ...\n{"queues": []}\n', 1, "above"),
        ('[warn] SECRET\n{\n"queues": []}\n', 1, "above"),
        ('{"queues": []}\n\nExported definitions for localhost to "-"\n', 3, "below"),
    ],
)
def test_a_line_that_the_export_tool_added_is_named(tmp_path, text, line, side):
    (path := tmp_path / "d.json").write_text(text)
    with pytest.raises(rabbitsim.InputError, match=f"line {line}: this line is {side} .*tool .*Delete") as raised:
        rabbitsim.export(path)
    assert "SECRET" not in raised.value.problem


@pytest.mark.parametrize(
    ("section", "entry", "problem"),
    [
        ("queues", {"name": "q", "durable": "SECRET"}, 'needs true or false as its "durable"'),
        ("policies", {"name": "p", "pattern": "", "priority": "SECRET"}, 'needs a whole number as its "priority"'),
        ("policies", {"name": "p", "pattern": "", "apply-to": "SECRET"}, "needs one of all, exchanges"),
        ("parameters", {"component": "shovel", "name": "s", "value": "SECRET"}, 'needs an object as its "value"'),
        ("bindings", {"source": "SECRET"}, 'has no "destination"'),
    ],
)
def test_a_bad_entry_is_named_and_its_values_are_not(tmp_path, section, entry, problem):
    with pytest.raises(rabbitsim.InputError, match=f'entry 1 of "{section}".* {problem}') as raised:
        rabbitsim.export(saved(tmp_path, **{section: [entry]}))
    assert "SECRET" not in str(raised.value)
