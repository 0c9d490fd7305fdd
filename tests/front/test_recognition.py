"""A scenario and a definitions export are told apart by their content."""

import json
from pathlib import Path

import pytest

SCENARIO = {"queues": {"users": {}}, "consumers": {"worker": {"queue": "users"}}}
TEXTS = {
    "a scenario in JSON": json.dumps(SCENARIO, indent=2),
    "a scenario of only queues": '{"Queues": {"users": {}}}',
    "a scenario in YAML": "# no clients\nqueues:\n  users: {}\n",
    "a scenario in flow style": "{queues: {users: {}}}",
    "a whole export": json.dumps({"rabbit_version": "4.0.5", "users": [], "queues": [{"name": "users"}]}),
    "typed definitions": '\ufeff{"queues": [{"name": "users"}]}',
}


@pytest.mark.parametrize("name", ["file.json", "file.yaml", "file.txt", "file"])
@pytest.mark.parametrize("kind", TEXTS)
def test_every_command_takes_either_under_any_name(command, name, kind):
    Path(name).write_text(TEXTS[kind], "utf-8")
    assert [queue["name"] for queue in json.loads(command("export", name)[1])["queues"]] == ["users"]
    assert json.loads(command("route", name, "", "users", "--json")[1])["queues"] == ["users"]
    assert command("diagram", name, "-o", "d.dot")[0] == 0
    assert "users" in Path("d.dot").read_text("utf-8")


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("d.txt", '{\n"queues": [\n{"name": "a"},\n]}', "line 3: not valid JSON: a trailing comma"),
        ("s.json", '{"queues": {"a": {"bakclog": 1}}}', "Did you mean 'backlog'?"),
        ("s.json", '{"queues": ["a"], "consumers": {}}', "queues: must be a mapping"),
        ("s", "queues:\n  a: {\n", "not valid YAML"),
        ("d.json", "", "is empty"),
    ],
)
def test_a_mistake_is_told_in_the_terms_of_what_was_meant(command, name, text, words):
    Path(name).write_text(text)
    code, _, error = command("export", name)
    assert code == 2
    assert words in error
