"""Scenario files that users stored with a release must open, whole, in every later one."""

import json
from pathlib import Path

import jsonschema
import pytest
from ruamel.yaml import YAML

import rabbitsim
from rabbitsim.files import bundled
from rabbitsim.scenario import load
from rabbitsim.scenario.json_schema import json_schema

FORMAT_1 = Path(__file__).parent / "stored" / "format-1.yaml"
SIZING = FORMAT_1.with_name("format-1-sizing.yaml")


def test_format_1_opens_and_runs():
    scenario = load(FORMAT_1)
    shop, biller = scenario.publishers["shop"], scenario.consumers["biller"]
    assert (shop.rate, shop.size, shop.expiration, shop.poison, shop.confirm) == (20, 1024, 60 * 10**9, 0.01, 1)
    assert (biller.memory_limit, biller.work.times) == (64 * 2**20, (20_000_000, 10_000_000))
    summary = rabbitsim.run(FORMAT_1).summary
    assert (summary["published"], summary["database"]["stored"], summary["window_s"]) == (70, 20, [1, 6])
    assert summary["queues"]["imported"]["enqueued"] > 0


def test_the_keys_for_sizing_open_and_run():
    scenario = load(SIZING)
    sender = scenario.consumers["sender"]
    assert (scenario.bandwidth, scenario.publishers["shop"].bandwidth) == (12_500_000, 1_000_000)
    assert (sender.work.of_publisher("").times, sender.heartbeat) == ((12_500_000, 40_000_000), 10 * 10**9)
    assert scenario.inputs == [SIZING, SIZING.with_suffix(".csv")]
    summary = rabbitsim.run(SIZING).summary
    published = 5 * 10 + 5 * 30 + 10 * 10 // 2 + 5
    assert (summary["published"], summary["unfinished"]) == (published, 5)  # the careless one never acks
    assert summary["completed"] == published + 20 - 5


@pytest.fixture(scope="module")
def validator():
    schema = json_schema()
    kind = jsonschema.validators.validator_for(schema)
    kind.check_schema(schema)
    return kind(schema)


@pytest.mark.parametrize(
    "path", [FORMAT_1, SIZING, *sorted(bundled("scenarios").glob("*.yaml"))], ids=lambda path: path.stem
)
def test_the_json_schema_accepts_what_we_do(validator, path):
    validator.validate(YAML(typ="safe").load(path))


def test_the_json_schema_refuses_a_misspelt_key_and_is_the_one_in_the_docs(validator):
    with pytest.raises(jsonschema.ValidationError):
        validator.validate({"consumers": {"c": {"queue": "q", "prefech": 1}}})

    def keys(schema):  # the rest varies with pydantic's version
        return {name: list(model["properties"]) for name, model in {"": schema, **schema["$defs"]}.items()}

    in_docs = json.loads((Path(__file__).parents[2] / "docs" / "scenario.schema.json").read_bytes())
    assert keys(in_docs) == keys(json_schema())
