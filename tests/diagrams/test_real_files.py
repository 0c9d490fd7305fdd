"""Other people's definitions files. Their licences keep them out of this repository."""

import json
import os
from pathlib import Path

import pytest

from rabbitsim.api.diagram import diagram, route
from rabbitsim.errors import InputError
from tests.diagrams.helpers import check_layout
from tests.findings.helpers import remarks

FOLDER = Path(os.environ.get("RABBITSIM_DEFINITIONS", ""))
pytestmark = pytest.mark.skipif(not FOLDER.name, reason="RABBITSIM_DEFINITIONS names no folder of real exports")

# The queues that each file lists, less the server-named ones, and a word that its warnings must hold.
VALID = {
    "census-retry-headers": (33, "Field.other"),
    "tutorials-2.8-two-vhosts": (9, ""),
    "single-vhost-4.0-quorum-stream": (3, ""),
    "jobs-policies-federation": (5, "x-max-priority"),
    "operator-policy-3.7": (29, ""),
    "four-vhosts-alternate-3.7": (32, "amq.gen-"),
    "genome-exchange-to-exchange-3.6": (5, ""),
    "large-retry-ladders": (103, ""),
    "delayed-message-3.13": (4, ""),
    "consistent-hash": (4, ""),
    "large-shovels-3.13": (200, "classic"),
    "headers-alternate-quorum-3.12": (3, "deadletter"),
}
RISKS = {
    "census-retry-headers": {"no-bindings"},
    "tutorials-2.8-two-vhosts": {"refused-by-version", "no-bindings"},
    "single-vhost-4.0-quorum-stream": {"poison-dropped"},
    "jobs-policies-federation": {"poison-dropped", "no-bindings", "ignored-setting"},
    "four-vhosts-alternate-3.7": {"refused-by-version", "unroutable", "no-bindings"},
    "genome-exchange-to-exchange-3.6": {"no-bindings"},
    "headers-alternate-quorum-3.12": {"unroutable", "poison-dropped"},
}


@pytest.mark.parametrize("name", VALID)
def test_it_is_drawn(name):
    queues, warned = VALID[name]
    picture = diagram(FOLDER / f"{name}.json")
    check_layout(picture.layout)
    check_layout(diagram(FOLDER / f"{name}.json", direction="down").layout)
    assert sum(len(node.members) for node in picture.layout.nodes if node.kind == "queue") == queues
    assert {each.code for each in picture.findings} - {"definitions"} == RISKS.get(name, set())
    assert warned in " ".join(picture.warnings) if warned else not remarks(picture)
    assert b"placeholder" not in picture.to_bytes("svg").lower()
    assert picture.to_bytes("png").startswith(b"\x89PNG")


@pytest.mark.parametrize("name", VALID)
def test_its_lists_reversed_change_nothing(name):
    export = json.loads((FOLDER / f"{name}.json").read_bytes())
    backwards = {key: value[::-1] if isinstance(value, list) else value for key, value in export.items()}
    assert diagram(backwards).to_bytes("mmd") == diagram(export).to_bytes("mmd")


def test_the_census_retries_return_to_their_queues():
    graph = diagram(FOLDER / "census-retry-headers.json").graph
    retried = set(graph.predecessors(("exchange", "delayedRedeliveryExchange")))
    assert len(retried) > 20 and set(graph.successors(("exchange", ""))) == retried


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("parliament-trailing-comma.json", "line 282.*trailing comma"),
        ("publishing-template.json.tpl", "line 6.*template"),
    ],
)
def test_it_is_not_json(name, message):
    with pytest.raises(InputError, match=message):
        diagram(FOLDER / name)


def test_a_route_through_the_tutorials():
    found = route(FOLDER / "tutorials-2.8-two-vhosts.json", "topic_logs", "kern.critical")
    assert found.queues == ["topic_l_logs.critical", "topic_logs.all", "topic_logs.kern"]
