"""Each finding appears, goes with its cure, and stays away from a near miss."""

import re
from pathlib import Path
from typing import NamedTuple

import pytest

import rabbitsim
from rabbitsim.model.finding import CODES
from tests.findings.helpers import codes, one
from tests.simulation.builders import scenario

QUORUM = {"type": "quorum"}
TO_PARKED = {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "parked"}
PARK = {"queues.parked": {}, "queues.q.arguments": TO_PARKED}
RESTART = [{"at": "1.01s", "restart": "broker", "downtime": "500ms"}]
OLD = {"version": "4.1", "consumer_timeout": "100s"}


class Case(NamedTuple):
    code: str
    scenario: dict
    says: str
    near_miss: dict
    cure: dict | None = None  # what the text advises, where the finding has no setting for it


def steady(rate, **more):
    return {"rate": f"{rate}/s", **more}


def urgent(priority, queue, prefetch=1, bulk=1, **top):
    late = {"vip": {"routing_key": "q", "count": 1, "priority": priority, "start": "50ms"}}
    return scenario(
        {"count": 12, "priority": bulk}, {"prefetch": prefetch, "work": "1s"}, queue, publishers=late, **top
    )


def two_delays(first, second):
    late = {"late": {"routing_key": "q", "count": 3, "expiration": second, "start": "1s"}}
    queues = {"parked": {}, "short": {"arguments": TO_PARKED}}
    return scenario({"count": 2, "expiration": first}, None, {"arguments": TO_PARKED}, publishers=late, queues=queues)


def failover(queue, fault="crash", nodes=3, publisher_on=2, consumer_on=2):
    publisher = steady(5, node=publisher_on, confirm="async", resend=True, persistent=True)
    consumer = {"node": consumer_on, "prefetch": 5, "concurrency": 5, "work": "500ms"}
    events = [{"at": "1.1s", fault: "node-1", "downtime": "20s"}]
    return scenario(publisher, consumer, queue, broker={"nodes": nodes}, events=events, duration="25s")


def shared_retry():
    return {
        "exchanges": {"events": {"type": "topic"}, "later": {"type": "fanout"}},
        "queues": {
            "bill": {"arguments": {"x-dead-letter-exchange": "later"}},
            "ship": QUORUM | {"arguments": {"x-dead-letter-exchange": "later"}},
            "pause": {"arguments": {"x-message-ttl": 300, "x-dead-letter-exchange": "events"}},
        },
        "bindings": [
            {"exchange": "events", "queue": "bill", "key": "sale.*"},
            {"exchange": "events", "queue": "ship", "key": "#"},
            {"exchange": "later", "queue": "pause"},
        ],
        "publishers": {"shop": {"exchange": "events", "routing_key": "sale.made", "rate": "20/s", "count": 30}},
        "consumers": {
            "biller": {"queue": "bill", "prefetch": 2, "fail": "30%", "on_failure": "reject"},
            "shipper": {"queue": "ship", "prefetch": 2},
        },
    }


POOLED = {"replicas": 2, "concurrency": 4, "prefetch": 8, "work": "40ms", "uses": "db"}
POOL = {"db": {"size": 4}}  # it serves 100 a second
BURST = {"steps": {"0s": "20/s", "5s": "150/s", "7s": "20/s"}}

CASES = [
    Case(
        "channel-leak",
        scenario({"count": 11, "lifecycle": "channel-leak"}),
        "left 11 channels open",
        {"publishers.p.count": 10},
    ),
    Case(
        "never-acked",
        scenario(None, {"prefetch": 6, "work": "10ms", "fail": "20%", "on_failure": "ignore"}, {"backlog": 200}),
        "use up its prefetch of 6",
        {"consumers.c.on_failure": "requeue"},
    ),
    Case(
        "missed-heartbeats",
        scenario(
            None,
            {"prefetch": 4, "work": "40s", "heartbeat": "10s", "blocking": True},
            QUORUM | {"backlog": 5},
            duration="99s",
        ),
        "dropped the connection of c",
        {"consumers.c.work": "15s"},
    ),
    Case(
        "resource-bound",
        scenario(steady(150), POOLED, resources=POOL, duration="5s"),
        "all 4 of its slots were in use for at least 5 s",
        {"publishers.p.rate": "85/s"},
    ),
    Case(
        "resource-bound",
        scenario({"rate": BURST}, POOLED | {"concurrency": 500, "prefetch": 0}, resources=POOL, duration="20s"),
        "all 4 of its slots were in use",
        {"consumers.c.concurrency": 2, "consumers.c.prefetch": 4},  # then the handlers are too few, not the pool
    ),
    Case(
        "link-bound",
        scenario(steady(50, size="4MB", confirm="each"), {"replicas": 2, "prefetch": 5}, rtt="5ms", duration="10s"),
        "The network link of p is the bottleneck: it used its full 1Gbit/s to the broker",
        {"publishers.p.rate": "26/s"},
    ),
    Case(
        "link-bound",
        scenario({"rate": BURST, "size": "10kB"}, {"prefetch": 5, "bandwidth": "8Mbit/s"}, duration="20s"),
        "Sending one message takes about 10 ms",
        {"consumers.c.work": "30ms"},  # then its handler is slower still
    ),
    Case(
        "broker-bound",
        scenario(steady(200), {"prefetch": 100}, duration="5s", broker={"cores": 1, "costs": {"message": "10ms"}}),
        "The CPU of the broker is the bottleneck",
        {"publishers.p.rate": "90/s"},  # one core handles 100 messages a second
    ),
    Case(
        "broker-bound",
        scenario(steady(300), {"replicas": 4}, duration="5s", broker={"cores": 8, "costs": {"message": "10ms"}}),
        "The broker reads a connection on only one core",
        {"publishers.p.rate": "220/s"},  # reading and queueing take 42% of the cost, which allows 238 a second
        {"publishers.p.rate": "150/s", "publishers.p.replicas": 2},
    ),
    Case(
        "link-bound",
        scenario({"count": 200, "size": "1MB"}, bandwidth="100Mbit/s"),
        "12.5 messages a second",
        {"publishers.p.rate": "11/s"},
        {"publishers.p.size": "200B"},
    ),
    Case(
        "overloaded",
        scenario(
            steady(100),
            {
                "prefetch": 2,
                "work": "50ms",
                "autoscale": {"min": 1, "max": 3, "per_replica": 10, "every": "1s", "startup": "1s"},
            },
            duration="12s",
        ),
        "`autoscale.max: 6`",
        {"publishers.p.rate": "15/s"},
    ),
    Case(
        "retry-loop",
        scenario(
            {"count": 1, "poison": "100%"},
            {"prefetch": 1, "on_failure": {"republish": ["w"]}},
            queues={"w": {"arguments": TO_PARKED | {"x-message-ttl": 100, "x-dead-letter-routing-key": "q"}}},
            duration="4s",
        ),
        "published again",
        {"duration": "1s"},
    ),
    Case(
        "prefetch-too-small",
        scenario(
            None,
            {"queue": ["q", "r"], "prefetch": 2, "concurrency": 4, "work": "1s"},
            {"backlog": 30},
            queues={"r": {}},
        ),
        "4 messages at once",
        {"queues.r.backlog": 30},
    ),
    Case(
        "rpc-timeout",
        scenario({"count": 4, "rpc": "queue-per-client", "timeout": "80ms"}, {"work": "90ms"}),
        "The server still completed 4",
        {"consumers.c.work": "70ms"},
    ),
    Case(
        "stopped",
        scenario(steady(900, count=5000), max_events=3000),
        "limit of 3,000",
        {"publishers.p.count": 20},
        {"max_events": 10**6},
    ),
    Case(
        "warmup-too-long", scenario({"count": 3}, {"prefetch": 1}, warmup="9s"), "warmup", {"publishers.p.start": "10s"}
    ),
    Case(
        "refused-by-version",
        scenario(queue={"durable": False}),
        "4.3 refuses",
        {"broker.version": "4.2"},
        {"queues.q.durable": True},
    ),
    Case(
        "ignored-setting",
        scenario(queue=QUORUM | {"arguments": {"x-delayed-retry-min": 5}}, broker={"version": "4.2"}),
        "came with 4.3",
        {"queues.q.arguments": {}},
        {"broker.version": "4.3"},
    ),
    Case(
        "not-modelled",
        scenario(queue={"type": "stream", "arguments": {"x-max-age": "1D"}}),
        "max-age",
        {"queues.q": {"arguments": {"x-max-length": 1}}},
        {"queues.q.arguments": {}},
    ),
    Case(
        "unmet-need",
        scenario({"count": 1}, {"needs": ["owner"], "give_up": {"attempts": 2}}),
        "'owner'",
        {"consumers.c.needs": []},
        {"queues.o": {}, "consumers.o": {"queue": "o", "provides": "owner"}},
    ),
    Case(
        "unread-backlog",
        scenario(None, {"prefetch": 5}, {"type": "stream", "backlog": 4}),
        "x-stream-offset",
        {"queues.q.backlog": 0},
    ),
    Case(
        "out-of-memory",
        scenario({"count": 90, "size": "1000B"}, {"auto_ack": True, "work": "5ms", "memory_limit": "30000B"}),
        "auto-ack",
        {"publishers.p.count": 25},
    ),
    Case(
        "unroutable",
        scenario(
            {"count": 4, "exchange": "amq.direct", "routing_key": "a"},
            bindings=[{"exchange": "amq.direct", "queue": "q", "key": "b"}],
        ),
        "4 messages from p reached no queue, because no binding of exchange 'amq.direct' matched the key 'a'",
        {"publishers.p.routing_key": "b"},
        {"bindings.0.key": "a"},
    ),
    Case(
        "dead-letters-lost",
        scenario(
            {"count": 3, "expiration": "1s"},
            None,
            {"arguments": {"x-dead-letter-exchange": "amq.direct"}},
            queues={"parked": {}},
            bindings=[{"exchange": "amq.direct", "queue": "parked", "key": "dead"}],
        ),
        "3 dead letters of queue 'q'",
        {"bindings.0.key": "q"},
        {"queues.q.arguments.x-dead-letter-routing-key": "dead"},
    ),
    Case(
        "auto-ack-loss",
        scenario(None, {"auto_ack": True, "work": "1s"}, {"backlog": 9}, events=[{"at": "2.5s", "crash": "c"}]),
        "7 messages",
        {"events.0.at": "10s"},
    ),
    Case("lost-in-restart", scenario({"count": 7}, events=RESTART), "7 messages", {"queues.q.type": "quorum"}),
    Case(
        "lost-in-restart",
        scenario({"count": 7, "persistent": True}, None, {"durable": False}, events=RESTART, broker={"version": "4.0"}),
        "not durable",
        {"publishers.p.start": "3s"},
    ),
    Case(
        "lost-unconfirmed",
        scenario(steady(200, count=400), None, QUORUM, events=RESTART, rtt="30ms"),
        "confirm",
        {"events.0.at": "5s"},
    ),
    Case(
        "poison-dropped",
        scenario({"count": 2, "poison": "100%"}, {"prefetch": 1}, QUORUM, broker={"version": "4.2"}),
        "limit of 20",
        {"publishers.p.poison": 0, "consumers.c.fail": 0.5},
        PARK,
    ),
    Case(
        "dropped",
        scenario({"count": 8}, None, {"arguments": {"x-max-length": 5}}),
        "3 messages to stay within its length limit, the oldest first",
        {"publishers.p.count": 5},
        {"queues.parked": {}, "queues.q.arguments": TO_PARKED | {"x-max-length": 5}},
    ),
    Case(
        "dropped",
        scenario({"count": 2, "expiration": "1s"}, {"start": "2s"}),
        "TTL",
        {"consumers.c.start": "0.9s"},
        PARK,
    ),
    Case(
        "dropped",
        scenario({"count": 2}, {"fail": "100%", "on_failure": "reject"}),
        "c rejected",
        {"consumers.c.fail": 0},
        PARK,
    ),
    Case(
        "blocked-by-alarm",
        scenario(steady(10, count=30), events=[{"at": "1s", "alarm": "disk", "duration": "1s"}]),
        "disk alarm blocked p",
        {"events.0.at": "4s"},
        {"events": []},
    ),
    Case(
        "ack-timeout",
        scenario(None, {"prefetch": 90, "work": "3s"}, {"backlog": 90}, broker=OLD),
        "90 messages with 3 s of work each take 270 s",
        {"broker.version": "4.3"},
    ),
    Case(
        "ack-timeout",
        scenario(None, {"work": "3s", "concurrency": 2}, QUORUM | {"backlog": 90}, broker={"consumer_timeout": "100s"}),
        "cancelled the consumer",
        {"queues.q.backlog": 60},
    ),
    Case(
        "ack-timeout",
        scenario(None, {"prefetch": 1, "work": "190s"}, {"backlog": 1}, broker=OLD, duration="1000s"),
        "work itself took up to 190 s",
        {"consumers.c.work": "99s"},
    ),
    Case(
        "ack-timeout",
        scenario(
            None,
            {"prefetch": 1, "work": "8s"},
            QUORUM | {"backlog": 1, "arguments": {"x-consumer-timeout": 5000}},
            duration="60s",
        ),
        "timeout of 5 s",
        {"consumers.c.work": "4s"},
    ),
    Case(
        "retry-loop",
        scenario({"count": 1, "poison": "100%"}, {"prefetch": 3, "work": "10ms"}, duration="1s"),
        "classic queue has no delivery limit",
        {"consumers.c.give_up": {"attempts": 20}},
    ),
    Case(
        "retry-loop",
        scenario({"count": 1, "poison": "100%"}, {"prefetch": 3, "work": "10ms"}, QUORUM, duration="1s"),
        "a nack does not count",
        {"broker.version": "4.2"},
    ),
    Case(
        "retry-loop",
        scenario({"count": 1, "poison": "100%"}, {"prefetch": 3, "work": "10ms"}, QUORUM),
        "would be retried forever",
        {"broker.version": "4.0"},
    ),
    Case("retry-fans-out", shared_retry(), "queue 'ship' got", {"bindings.1.key": "refund.*"}),
    Case(
        "duplicates",
        scenario(
            None,
            {"prefetch": 9, "ack_every": 9, "work": "200ms"},
            {"backlog": 9},
            events=[{"at": "0.9s", "crash": "c"}, {"at": "2s", "start": "c"}],
        ),
        "4 messages",
        {"consumers.c.ack_every": 1},
        {"consumers.c.inbox": {"write": "200ms"}},
    ),
    Case(
        "publisher-stuck",
        scenario({"count": 5, "rpc": "direct-reply-to"}),
        "`timeout`",
        {"consumers.c": {"queue": "q"}},
        {"publishers.p.timeout": "1s"},
    ),
    Case(
        "behind-schedule",
        scenario(steady(100, confirm="each"), duration="3s", rtt="25ms"),
        "each confirm",
        {"publishers.p.rate": "30/s"},
    ),
    Case(
        "out-of-order",
        scenario(steady(50, count=99, ids=3), {"replicas": 3, "prefetch": 4, "work": ["150ms", "1ms"]}, QUORUM),
        "in parallel",
        {"publishers.p.ids": 99},
    ),
    Case(
        "out-of-order",
        scenario({"count": 99, "ids": 2}, {"prefetch": 8, "work": "1ms", "fail": 0.1}),
        "requeued",
        {"consumers.c.fail": 0},
    ),
    Case(
        "overloaded",
        scenario(steady(90), {"prefetch": 2, "replicas": 2, "work": "50ms"}, duration="6s"),
        "c can handle only 40",
        {"publishers.p.rate": "38/s"},
    ),
    Case(
        "overloaded",
        scenario(steady(90), {"prefetch": 2, "work": "50ms"}, {"type": "stream"}, duration="6s"),
        "`concurrency: 6`",
        {"publishers.p.rate": "19/s"},
    ),
    Case(
        "prefetch-too-small",
        scenario(None, {"prefetch": 2, "work": "10ms"}, QUORUM | {"backlog": 200}, rtt="70ms"),
        "idle 75%",
        {"rtt": "10ms"},
    ),
    Case(
        "prefetch-too-small",
        scenario(None, {"prefetch": 2, "concurrency": 8, "work": "1s"}, {"backlog": 40}),
        "8 messages at once",
        {"queues.q.backlog": 2},
    ),
    Case(
        "hoarding",
        scenario(None, {"prefetch": 40, "work": "2s", "replicas": 3}, QUORUM | {"backlog": 40}),
        "c-1 has prefetch 40",
        {"queues.q.backlog": 120},
    ),
    Case(
        "hoarding",
        scenario({"count": 8}, {"auto_ack": True, "work": ["3s", "100ms"], "replicas": 2}),
        "manual acks",
        {"consumers.c.work": "3s"},
    ),
    Case(
        "hoarding",
        scenario(steady(8, count=400), {"prefetch": 16, "replicas": 3, "work": ["100ms"] * 99 + ["9s"]}),
        "had time",
        {"consumers.c.work": "190ms"},
    ),
    Case(
        "consumer-down",
        scenario(steady(10), {"prefetch": 5}, duration="9s", events=[{"at": "2s", "crash": "c"}]),
        "c was down from 2 s until the end",
        {"publishers.p.stop": "1s"},
        {"events": []},
    ),
    Case(
        "consumer-down",
        scenario(
            steady(30),
            {"prefetch": 1, "replicas": 2, "work": "50ms"},
            duration="9s",
            events=[{"at": "2s", "crash": "c-1"}],
        ),
        "c-1 stayed down",
        {"publishers.p.rate": "15/s"},
        {"events": []},
    ),
    Case(
        "stream-not-shared",
        scenario(steady(10, count=20), {"prefetch": 5, "replicas": 3}, {"type": "stream"}),
        "handlers complete falls from 60 to 20",
        {"queues.q.type": "quorum"},
    ),
    Case(
        "batch-never-fills",
        scenario({"count": 25}, {"prefetch": 10, "batch": {"size": 10}}),
        "5 messages of queue 'q' stayed unacked",
        {"publishers.p.count": 30},
    ),
    Case(
        "flapping",
        scenario(steady(20, count=15, lifecycle="connection-per-message")),
        "15 connections",
        {"publishers.p.count": 6},
    ),
    Case(
        "flapping",
        scenario(steady(20, count=15, lifecycle="channel-per-message")),
        "15 channels",
        {"publishers.p.count": 6},
    ),
    Case(
        "ttl-behind-head",
        two_delays("30s", "2s"),
        "message 2 was ahead",
        {"publishers.late.expiration": "29.5s"},
        {"publishers.late.routing_key": "short"},
    ),
    Case("priority-ignored", urgent(7, {}), "without x-max-priority", {"publishers.vip.start": "20s"}),
    Case(
        "priority-ignored",
        urgent(9, {"arguments": {"x-max-priority": 3}}, bulk=5),
        "x-max-priority is 3",
        {"publishers.p.priority": 2},
    ),
    Case(
        "priority-ignored",
        urgent(3, QUORUM, broker={"version": "4.1"}),
        "only two priorities",
        {"broker.version": "4.3"},
        {"queues.vip": QUORUM, "publishers.vip.routing_key": "vip"},
    ),
    Case("priority-behind-prefetch", urgent(9, QUORUM, prefetch=20), "11 messages", {"publishers.vip.priority": 1}),
    Case(
        "prefetch-ignored",
        scenario({"count": 30}, {"prefetch": 4, "auto_ack": True, "work": "90ms"}, QUORUM),
        "Prefetch 4 has no effect",
        {"publishers.p.rate": "10/s"},
    ),
    Case(
        "quorum-prefetch-cap",
        scenario(None, {"work": "1s"}, QUORUM | {"backlog": 2001}, duration="0.5s"),
        "2,000",
        {"queues.q.backlog": 2000},
    ),
    Case(
        "no-majority",
        failover(QUORUM, nodes=2),
        "2 members",
        {"queues.q.arguments.x-quorum-initial-group-size": 1, "queues.q.node": 2},
    ),
    Case(
        "no-majority",
        failover(QUORUM, "isolate", publisher_on=1),
        "stayed connected to node-1",
        {"publishers.p.node": 3},
        cure={"publishers.p.node": 2},
    ),
    Case("queue-home-down", failover({}), "Lost: 100 messages", {"queues.q.node": 2}),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.code)
def test_it_appears_goes_with_its_cure_and_is_absent_from_a_near_miss(case):
    result = rabbitsim.run(case.scenario)
    finding = next(each for each in result.findings if each.code == case.code)
    assert case.says in finding.text
    assert finding.time is None or 0 <= finding.time <= result.run.end
    assert finding.message is None or result.explain(finding.message)
    assert bool(finding.cure) == bool(finding.tried) != bool(case.cure)
    assert case.code not in codes(rabbitsim.run(case.scenario, finding.cure or case.cure))
    assert case.code not in codes(rabbitsim.run(case.scenario, case.near_miss))


def test_a_shorter_wait_frees_the_messages_of_an_unreachable_consumer_sooner():
    crash = failover(QUORUM, consumer_on=1)
    finding = one(rabbitsim.run(crash), "unreachable-consumer")
    assert finding.cure == {"queues.q.arguments.x-consumer-disconnected-timeout": 5000}
    assert finding.tried.after < 7000 < 20_000 < finding.tried.before
    assert "unreachable-consumer" not in codes(rabbitsim.run(crash, {"broker.version": "4.2"}))


def test_duplicates_after_a_failover_name_the_node_and_shrink_with_their_cure():
    frozen = failover(QUORUM, "freeze", publisher_on=1) | {"duration": "60s"}
    finding = one(rabbitsim.run(frozen, {"publishers.p.heartbeat": "2s"}), "duplicates")
    assert "node-1 froze" in finding.text
    assert finding.tried.after <= 10 < 50 < finding.tried.before
    assert "duplicates" not in codes(rabbitsim.run(frozen))  # the node wakes up before the heartbeat of 60 s ends


def test_a_backlog_that_the_broker_has_not_read_is_an_overload():
    slow = scenario(steady(200), {"prefetch": 100}, duration="5s", broker={"cores": 1, "costs": {"message": "10ms"}})
    assert rabbitsim.run(slow).figures["growth_per_s"] == pytest.approx(200 - 100, rel=0.05)
    advice = rabbitsim.compare(slow, vary={"publishers.p.rate": ["50/s", "200/s"]}).recommendation
    assert advice.startswith("The scenario keeps up with rate = 50/s. With rate = 200/s, the backlog keeps growing.")


def test_a_setting_that_catches_up_after_the_last_publish_is_not_said_to_leave_messages_waiting():
    slow = scenario(steady(200, count=600), {"replicas": 2, "prefetch": 20}, broker={"costs": {"message": "10ms"}})
    comparison = rabbitsim.compare(slow, vary={"broker.cores": [1, 4]})
    assert comparison.rows[0]["waiting"] == 0
    assert "With cores = 1, the work falls behind." in comparison.recommendation


@pytest.mark.parametrize(
    "cause",
    [
        {"events": [{"at": "2s", "alarm": "memory", "duration": "10s"}]},
        {"publishers.p.rate": {"ramp": {"0s": "1/s", "5s": "1000/s"}}, "publishers.p.rtt": "400ms"},
    ],
)
def test_messages_that_wait_for_an_alarm_or_cross_a_long_network_are_no_overload(cause):
    result = rabbitsim.run(scenario(steady(100), {"prefetch": 100}, duration="5s"), cause)
    assert result.figures["unfinished"] > 100
    assert result.figures["growth_per_s"] == 0
    assert "broker-bound" not in codes(result)


def test_a_reader_that_resumes_is_not_told_that_it_starts_at_x_stream_offset():
    """Message 1 takes long, so the other handler finishes later messages before the crash."""
    reader = {"prefetch": 10, "concurrency": 2, "resume": True, "arguments": {"x-stream-offset": "first"}}
    work = {"work": {"by_publisher": {"p": "2s", "default": "10ms"}}}
    later = {"later": {"routing_key": "q", "count": 5, "start": "100ms"}}
    faults = [{"at": "1s", "crash": "c"}, {"at": "2s", "start": "c"}]
    given = scenario({"count": 1}, reader | work, {"type": "stream"}, publishers=later, events=faults)
    finding = one(rabbitsim.run(given), "stream-gap")
    assert "handled 5 messages again" in finding.text
    assert "oldest unfinished message" in finding.text
    assert "x-stream-offset" not in finding.text


def test_the_summary_holds_them_with_the_most_harmful_first():
    result = rabbitsim.run(
        scenario(steady(90, routing_key=["q", "typo"]), {"prefetch": 1, "work": "50ms"}, duration="4s")
    )
    assert [each["code"] for each in result.summary["findings"]] == ["unroutable", "overloaded"]
    assert result.summary["warnings"] == [each.text for each in result.findings]


def test_an_overload_is_told_after_its_cause():
    starved = scenario(steady(90), {"prefetch": 1, "work": "5ms"}, duration="4s", rtt="50ms")
    assert codes(rabbitsim.run(starved)) == ["prefetch-too-small", "overloaded"]
    fast = {"fast": {"queue": "q", "work": "1ms"}}
    uneven = scenario(steady(90), {"work": "50ms"}, duration="4s", consumers=fast)
    assert codes(rabbitsim.run(uneven)) == ["hoarding", "overloaded"]


def test_the_docs_list_every_code_in_order():
    page = (Path(__file__).parents[2] / "docs/findings.md").read_text(encoding="utf-8")
    table = page.partition("## Codes")[2].partition("\n## ")[0]
    assert tuple(re.findall(r"^\| `([a-z-]+)` \|", table, re.M)) == CODES
