"""Every expected value here was recorded from RabbitMQ 4.0.5."""

import json
from pathlib import Path

import pytest

from tests.conformance.virtual import Player

FILES = sorted(Path(__file__).parent.glob("*/*.json"))
CASES = [case for path in FILES for case in json.loads(path.read_bytes())]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_the_broker_agrees_with_the_recording(case):
    player = Player()
    for step in case["steps"]:
        # As JSON, because 1 == True in Python.
        assert json.dumps(player.play(step), sort_keys=True) == json.dumps(step.get("expect"), sort_keys=True), step
