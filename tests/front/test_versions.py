"""RabbitMQ's version, through every front door."""

import json

import pytest
from typer.testing import CliRunner

import rabbitsim
from rabbitsim.cli.commands import app
from tests.simulation.builders import run, scenario, summary, times

RETRY = {"delayed-retry-type": "all", "delayed-retry-min": 1000, "delayed-retry-max": 2500}


def export_of(release, **sections):
    queue = {"name": "q", "durable": True, "arguments": {"x-queue-type": "quorum"}}
    return {"rabbit_version": release, "queues": [queue], **sections}


@pytest.mark.parametrize(("given", "name"), [("4.0", "4.0"), (4.2, "4.2"), ("4.3.5", "4.3"), ("v4.1.x", "4.1")])
def test_a_version_is_read_as_people_write_it(given, name):
    assert summary(broker={"version": given})["broker"]["version"] == name
    assert rabbitsim.Broker(version=given).result().summary["broker"]["version"] == name


@pytest.mark.parametrize("given", ["3.13", "4", "4.30", "latest"])
def test_another_version_is_refused_with_the_choices(given):
    with pytest.raises(rabbitsim.InputError, match=r"4\.0, 4\.1, 4\.2, 4\.3"):
        summary(broker={"version": given})


def test_a_client_gets_the_refusal_of_a_transient_queue_and_its_mend():
    with pytest.raises(rabbitsim.AmqpError, match=r"541 .*transient_nonexcl_queues.*durable=True"):
        rabbitsim.Broker().connect().channel().queue_declare("hello")
    assert rabbitsim.Broker(version="4.2").connect().channel().queue_declare("hello").queue == "hello"


def test_a_scenario_with_a_transient_queue_runs_as_on_a_broker_that_permits_it():
    got = summary(queue={"durable": False, "backlog": 3}, events=[{"at": "1s", "restart": "broker"}])
    assert (got["broker"]["version"], got["lost"]) == ("4.3", {"restart": 3})
    assert any("deprecated_features.permit.transient_nonexcl_queues" in warning for warning in got["warnings"])


@pytest.mark.parametrize(
    "older",
    [
        scenario(queue={"arguments": {"x-consumer-timeout": 1000}}),
        scenario(queue={"arguments": {"x-queue-version": 1}}),
        scenario(bindings=[{"exchange": "amq.topic", "queue": "q", "key": "#.a.#.b.#"}]),
    ],
)
def test_a_scenario_that_only_older_versions_take_still_opens_and_says_so(older):
    got = rabbitsim.run(older).summary
    assert got["broker"]["version"] == "4.2"
    assert any("runs as on RabbitMQ 4.2, because 4.3" in warning for warning in got["warnings"])
    with pytest.raises(rabbitsim.InputError, match=r"RabbitMQ 4\.3 refuses"):
        rabbitsim.run(older, version="4.3")


@pytest.mark.parametrize(
    ("version", "on_failure", "ends"),
    [("4.2", "requeue", True), ("4.3", "requeue", False), ("4.3", "reject-and-requeue", True)],
)
def test_a_nack_no_longer_counts_towards_the_delivery_limit(version, on_failure, ends):
    poisoned = scenario({"count": 1, "poison": "100%"}, {"on_failure": on_failure}, {"type": "quorum"})
    got = rabbitsim.run(poisoned, version=version).summary
    assert got["lost"] == ({"delivery limit": 1} if ends else {})
    assert ends or "a nack does not count" in got["stopped"]


def test_a_delayed_retry_has_a_place_of_its_own():
    policies = {"retry": {"pattern": "q", "definition": RETRY}}
    failing = {"on_failure": "reject-and-requeue"}
    result = run({"count": 1, "poison": "100%"}, failing, {"type": "quorum"}, policies=policies, duration="7s")
    assert times(result, "due") == pytest.approx([1, 1 + 2, 1 + 2 + 2.5], abs=0.02)
    queue = result.summary["queues"]["q"]
    assert (queue["ready"], queue["delayed"], queue["unacked"], result.summary["unfinished"]) == (0, 1, 0, 1)
    assert result.explain(1).endswith("still in queue 'q', which delays its retry.")
    assert all(words in result.diagram().to_bytes("svg").decode() for words in ("1 delayed", "retry delay 1 s to"))
    assert "delayed" in [text.get_text() for text in result.plot_queues().axes[0].get_legend().get_texts()]


def test_an_older_version_ignores_delayed_retry_and_says_so():
    queue = {"type": "quorum", "arguments": {f"x-{key}": value for key, value in RETRY.items()}}
    result = run({"count": 1, "poison": "100%"}, {}, queue, broker={"version": "4.2"})
    assert result.summary["duration_s"] < 1
    assert "RabbitMQ 4.2 ignores x-delayed-retry-type, which came with 4.3." in result.summary["warnings"]


@pytest.mark.parametrize(
    ("version", "kind", "deliveries"), [("4.2", "classic", 2), ("4.3", "classic", 1), ("4.3", "quorum", 2)]
)
def test_only_a_quorum_queue_still_times_a_consumer_out(version, kind, deliveries):
    got = summary({"count": 1}, {"work": "40m"}, {"type": kind}, broker={"version": version}, duration="45m")
    assert got["consumers"]["c"]["delivered"] == deliveries


@pytest.mark.parametrize(("release", "shown"), [("4.3.5", "retry delay"), ("4.1.2", "TTL"), ("3.13.7", "TTL")])
def test_an_export_is_drawn_by_the_rules_of_its_own_version(release, shown):
    policies = [
        {"name": "retry", "pattern": "", "priority": 1, "definition": RETRY},
        {"name": "ttl", "pattern": "", "definition": {"message-ttl": 5000}},
    ]
    export = export_of(release, policies=policies)
    drawn = rabbitsim.diagram(export).to_bytes("dot").decode()
    assert [words for words in ("retry delay", "TTL") if words in drawn] == [shown]
    assert b"retry delay" in rabbitsim.diagram(export, version="4.3").to_bytes("dot")
    assert rabbitsim.Broker(export).result().summary["broker"]["version"] == max("4.0", release[:3])


def test_compare_answers_what_changes_with_an_upgrade():
    poisoned = scenario({"count": 1, "poison": "100%"}, {"work": "10ms"}, {"type": "quorum"}, duration="1s")
    rows = rabbitsim.compare(poisoned, vary={"broker.version": ["4.2", "4.3"]}).rows
    assert [(row["label"], row["lost"], row["unfinished"]) for row in rows] == [("4.2", 1, 0), ("4.3", 0, 1)]


def test_the_command_line_takes_both_versions():
    assert CliRunner().invoke(app, ["--version"]).stdout.startswith("rabbitsim 0.")
    printed = CliRunner().invoke(app, ["run", "simple", "--json", "--rabbitmq", "4.1"]).stdout
    assert json.loads(printed)["broker"]["version"] == "4.1"


def test_a_proxy_saves_the_connection_and_not_the_channel():
    """Each channel's close takes a round trip of 10 ms to the broker, so at most 100 a second are possible."""
    publisher = {"lifecycle": "connection-per-message", "proxy": {}}
    assert 85 < summary(publisher, {}, rtt="10ms", duration="2s")["publishers"]["p"]["rate_per_s"] < 100
