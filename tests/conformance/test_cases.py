"""Every expected value here was recorded from RabbitMQ 4.0.5 or 4.3.5."""

import json
from pathlib import Path

import pytest

from tests.conformance.virtual import Player


def cases_of(version):
    paths = (path for folder in ("both", version) for path in sorted(Path(__file__).with_name(folder).glob("*.json")))
    return [case for path in paths for case in json.loads(path.read_bytes())]


CASES = [pytest.param(each, case, id=f"{each}-{case['name']}") for each in ("4.0", "4.3") for case in cases_of(each)]


def test_no_case_is_missing():
    assert (len(cases_of("4.0")), len(cases_of("4.3"))) == (186, 337)


@pytest.mark.parametrize(("version", "case"), CASES)
def test_the_broker_agrees_with_the_recording(version, case):
    player = Player(version)
    for step in case["steps"]:
        # As JSON, because 1 == True in Python.
        assert json.dumps(player.play(step), sort_keys=True) == json.dumps(step.get("expect"), sort_keys=True), step
