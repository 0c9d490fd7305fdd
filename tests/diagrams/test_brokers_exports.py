"""`exports/` holds, byte for byte, what one throwaway RabbitMQ 4.0.5 wrote: through `rabbitmqctl export_definitions -`,
`GET /api/definitions` and `GET /api/definitions/shop`."""

import io
import sys
from pathlib import Path

import pytest

from rabbitsim.api.diagram import diagram

EXPORTS = Path(__file__).with_name("exports")
RETRY = {"dead-letter-exchange": "retry", "dead-letter-routing-key": "again"}
# That broker's `effective_policy_definition` of each queue, with the queue's own arguments.
SETTINGS = {
    "billing": RETRY | {"max-length": 1000, "delivery-limit": 7},
    "mail": RETRY | {"max-length": 2000},
    "wait": {"expires": 86_400_000, "message-ttl": 30_000, "dead-letter-exchange": "orders"},
    "history": {"max-age": "7D"},
}


@pytest.mark.parametrize("name", ["rabbitmqctl", "http-api", "http-api-one-vhost"])
def test_policies_and_operator_policies_apply_as_on_the_broker(name):
    picture = diagram(EXPORTS / f"{name}.json", vhost="shop")
    for queue, expected in SETTINGS.items():
        settings = picture.graph.nodes["queue", queue]["queue"].settings
        assert {key: value for key, value in settings.items() if key != "queue-type"} == expected
    assert picture.graph.has_edge(("exchange", "orders"), ("exchange", "unrouted"), "alternate")
    assert picture.to_bytes("mmd") == diagram(EXPORTS / "rabbitmqctl.json", vhost="shop").to_bytes("mmd")


def test_an_export_can_be_piped_in(command, monkeypatch):
    def piped(content, *arguments):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
        return command(*arguments)

    export = (EXPORTS / "http-api.json").read_bytes()
    assert piped(export, "diagram", "-")[0] == 0
    assert Path("out/topology.svg").read_bytes() == diagram(EXPORTS / "rabbitmqctl.json").to_bytes("svg")
    assert "reaches 1 queue: billing" in piped(export, "route", "-", "orders", "order.eu.placed")[1]
    for _ in ("written", "replaced"):
        assert piped(b"queues: {piped: {}}", "export", "-", "-o", "d.json")[0] == 0
    assert "standard input, line 2" in piped(b"queues:\n  q: {typo: 1}", "diagram", "-")[2]
    assert "standard input is empty" in piped(b"", "diagram", "-")[2]
