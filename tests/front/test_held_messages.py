"""Messages that the broker holds back. The expected values follow RabbitMQ's source and that of its plugin."""

from pathlib import Path

import pytest

import rabbitsim
from tests.findings.helpers import codes
from tests.simulation.builders import times

FAULTS = Path(__file__).parents[1] / "faults" / "results"
AT_LEAST_ONCE = {
    "x-queue-type": "quorum",
    "x-dead-letter-exchange": "dlx",
    "x-dead-letter-strategy": "at-least-once",
    "x-overflow": "reject-publish",
}
HOLDS_TWO = {"x-max-length": 2, "x-overflow": "reject-publish"}


def rejecting(count, targets, **arguments):
    """Return a broker and a channel, after `count` messages of the queue `jobs` were rejected."""
    broker = rabbitsim.Broker()
    channel = broker.connect().channel()
    channel.exchange_declare("dlx", "fanout")
    channel.queue_declare("jobs", durable=True, arguments=AT_LEAST_ONCE | arguments)
    for name, target in targets.items():
        channel.queue_declare(name, durable=True, arguments=target)
        channel.queue_bind(name, "dlx")
    for number in range(count):
        channel.basic_publish("", "jobs", str(number))
        if method := channel.basic_get("jobs")[0]:
            channel.basic_reject(method.delivery_tag, requeue=False)
    return broker, channel


def test_at_least_once_loses_no_dead_letter_and_the_run_ends():
    result = rabbitsim.run(FAULTS / "at-least-once.yaml")
    assert (result.summary["lost"], result.summary["unfinished"], codes(result)) == ({}, 10, ["dead-letters-held"])
    assert "still held by queue 'jobs'" in result.explain(3)
    assert b"8 held" in result.diagram().to_bytes("svg")
    drained = rabbitsim.run(FAULTS / "at-least-once.yaml", {"consumers.d": {"queue": "parked", "start": "1m"}})
    assert (drained.summary["completed"], drained.summary["duplicates"]) == (10, 0)
    # The timer starts with the third message. At its first ring, the later messages have waited less than 3 minutes.
    assert [round(time) for time in times(drained, "completed")] == [60, 60, 180, *[360] * 7]


def test_a_target_that_has_taken_a_dead_letter_does_not_get_it_again():
    broker, channel = rejecting(3, {"small": HOLDS_TWO, "large": {}})
    channel.queue_purge("small")
    broker.advance(179)
    assert broker.waiting("small") == []
    broker.advance(2)
    assert (broker.waiting("small"), broker.waiting("large")) == (["2"], ["0", "1", "2"])


def test_a_dead_letter_without_a_route_waits_for_one_and_32_hold_up_the_rest():
    broker, channel = rejecting(32, {})
    channel.queue_declare("parked", durable=True)
    channel.queue_bind("parked", "dlx")
    channel.basic_publish("", "jobs", "32")
    channel.basic_reject(channel.basic_get("jobs")[0].delivery_tag, requeue=False)
    assert broker.waiting("parked") == []
    broker.advance(180)
    assert broker.waiting("parked") == [str(number) for number in range(33)]


def test_held_dead_letters_count_towards_the_length_limit_and_a_purge_drops_them():
    broker, channel = rejecting(10, {}, **{"x-max-length": 3})
    assert channel.queue_purge("jobs").message_count == 4  # a quorum queue lets one message too many in
    assert broker.result().summary["lost"] == {"overflow": 6, "purged": 4}


def test_without_reject_publish_the_strategy_has_no_effect():
    result = rabbitsim.run(FAULTS / "at-least-once.yaml", {"queues.jobs.arguments.x-overflow": "drop-head"})
    assert (result.summary["lost"], "ignored-setting" in codes(result)) == ({"overflow": 8}, True)


@pytest.mark.parametrize(("changes", "routed_at"), [({}, 12), ({"events": []}, 5)])
def test_a_delayed_exchange_holds_messages_also_through_a_restart(changes, routed_at):
    result = rabbitsim.run(FAULTS / "delayed-exchange.yaml", changes)
    assert times(result, "enqueued") == pytest.approx([routed_at] * 3, abs=0.01)
    assert (result.summary["completed"], result.findings) == (3, [])
    assert b"holds" in result.sequence(1).to_bytes("mmd")
    early = rabbitsim.run(FAULTS / "delayed-exchange.yaml", {"duration": "1s", "events": []})
    assert (early.summary["unfinished"], early.summary["lost"]) == (3, {})
    assert "still held by exchange 'later'" in early.explain(1)
    assert b"3 held" in early.diagram().to_bytes("svg")


def test_on_4_3_a_scenario_runs_with_a_finding_and_a_program_is_refused():
    result = rabbitsim.run(FAULTS / "delayed-exchange.yaml", version="4.3")
    assert (result.summary["completed"], codes(result)) == (3, ["refused-by-version"])
    assert "TTL and a dead-letter exchange" in result.findings[0].text
    assert "archived" in rabbitsim.diagram(FAULTS / "delayed-exchange.yaml", version="4.3").warnings[0]
    with pytest.raises(Exception, match="unknown exchange type"):
        rabbitsim.Broker().connect().channel().exchange_declare("later", "x-delayed-message")


@pytest.mark.parametrize(
    ("delay", "seen"), [(2000, -2000), ("2000", -2000), (0, 0), (-5, -5), ("soon", "soon"), (2**32, 2**32)]
)
def test_only_a_usable_delay_holds_a_message(delay, seen):
    broker = rabbitsim.Broker(version="4.2")
    channel = broker.connect().channel()
    channel.exchange_declare("later", "x-delayed-message", arguments={"x-delayed-type": "topic"})
    channel.queue_declare("q", durable=True)
    channel.queue_bind("q", "later", "a.*")
    channel.basic_publish("later", "a.b", "m", {"headers": {"x-delay": delay}})
    assert broker.waiting("q") == ([] if seen == -2000 else ["m"])
    broker.advance(2)
    method, properties, _ = channel.basic_get("q")
    assert (method.exchange, properties.headers) == ("later", {"x-delay": seen})


def three_deliveries(**arguments):
    broker = rabbitsim.Broker()
    channel = broker.connect().channel()
    channel.queue_declare("q", durable=True, arguments={"x-queue-type": "quorum", **arguments})
    for body in "abc":
        channel.basic_publish("", "q", body)
        channel.basic_get("q")
    return broker, channel


def test_delayed_retries_come_back_in_the_order_of_the_nacks():
    broker, channel = three_deliveries(**{"x-delayed-retry-type": "all", "x-delayed-retry-min": 1000})
    for tag in (1, 3, 2):
        channel.basic_nack(tag)
    broker.advance(1)
    assert broker.waiting("q") == ["a", "c", "b"]


def test_nacks_in_a_transaction_are_requeued_in_the_order_of_their_tags():
    broker, channel = three_deliveries()
    channel.tx_select()
    for tag in (3, 1, 2):
        channel.basic_nack(tag)
    channel.tx_commit()
    assert broker.waiting("q") == ["a", "b", "c"]
