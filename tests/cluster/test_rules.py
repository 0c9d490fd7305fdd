"""The rules of a cluster that no recording shows. The expected values come from RabbitMQ's source and manual."""

import pytest

import rabbitsim
from rabbitsim.analysis import series
from rabbitsim.render.player.recording import choose_part
from tests.simulation.builders import run, scenario, times

THREE, QUORUM = {"nodes": 3}, {"type": "quorum"}
CAREFUL = {"rate": "2/s", "confirm": "async", "persistent": True, "node": 2}


def fault(kind, node=1, **more):
    return {"at": "1.1s", kind: f"node-{node}", **more}


@pytest.mark.parametrize(
    ("kind", "shortest", "longest"),
    [("stop", 0.001, 0.1), ("drain", 0.001, 0.1), ("crash", 0.1, 0.6), ("freeze", 5, 11), ("isolate", 5, 11)],
)
def test_an_election_takes_as_long_as_the_followers_need_to_notice(kind, shortest, longest):
    figures = run(CAREFUL, {"node": 3}, QUORUM, broker=THREE, events=[fault(kind)], duration="15s").figures
    assert shortest <= figures["queues"]["q"]["unavailable_s"] <= longest
    assert figures["nodes"]["node-1"]["leads"] == []
    assert figures["nodes"]["node-1"]["up_s"] == (15 if kind in ("drain", "isolate") else 1.1)
    assert (figures["completed"], figures["duplicates"]) == (30, 0)


@pytest.mark.parametrize(("nodes", "size", "works"), [(3, 3, False), (5, 3, False), (5, 5, True), (4, 4, False)])
def test_two_lost_nodes_take_five_members(nodes, size, works):
    queue, events = QUORUM | {"arguments": {"x-quorum-initial-group-size": size}}, [fault("crash"), fault("crash", 2)]
    result = run(CAREFUL | {"node": 3}, {"node": 3}, queue, broker={"nodes": nodes}, events=events, duration="5s")
    assert result.figures["publishers"]["p"]["confirmed"] == (10 if works else 3)
    assert result.figures["unfinished"] == (0 if works else 7)


@pytest.mark.parametrize(
    ("version", "event", "earliest", "latest"),
    [
        ("4.2", fault("crash", 3), 0, 0),
        ("4.3", fault("crash", 3), 60, 60),
        ("4.3", fault("crash", 3, downtime="7s"), 7, 7),
        ("4.3", fault("stop", 3), 0, 0),
        ("4.2", fault("isolate", 3), 60, 75),
        ("4.3", fault("isolate", 3), 120, 135),
    ],
)
def test_when_a_standby_takes_over_from_a_consumer_whose_node_is_lost(version, event, earliest, latest):
    queue = QUORUM | {"backlog": 1, "arguments": {"x-single-active-consumer": True}}
    standby = {"standby": {"queue": "q", "node": 2, "start": "10ms"}}
    broker = THREE | {"version": version}
    result = run(None, {"node": 3, "work": "2s"}, queue, broker=broker, consumers=standby, events=[event])
    [taken_over] = [row for row in result.events() if row["event"] == "delivered" and row["client"] == "standby"]
    assert earliest <= round(taken_over["time_s"] - 1.1, 6) <= latest


def test_a_consumer_goes_on_if_its_node_is_back_in_time():
    events = [fault("isolate", 3, downtime="100s")]
    figures = run(CAREFUL | {"count": 9}, {"node": 3, "prefetch": 2}, QUORUM, broker=THREE, events=events).figures
    assert (figures["completed"], figures["consumers"]["c"]["redelivered"]) == (9, 0)


def test_a_queue_that_works_gets_its_copy_while_the_confirm_waits_for_the_other_queue():
    bindings = [{"exchange": "amq.fanout", "queue": name} for name in ("q", "local")]
    events = [fault("crash", node, downtime="9s") for node in (1, 3)]
    publisher, queues = CAREFUL | {"exchange": "amq.fanout", "start": "2s", "count": 1}, {"local": {"node": 2}}
    result = run(publisher, None, QUORUM, broker=THREE, queues=queues, bindings=bindings, events=events)
    first, second = times(result, "enqueued")
    assert first < 2.1 and 10.1 < second < times(result, "confirmed")[0]


def test_a_node_that_wakes_up_reads_only_a_part_of_an_abandoned_socket():
    """The client gives up at its second check, at 30 s, and has written 578 messages since the freeze."""
    publisher, events = {"rate": "20/s", "node": 2, "heartbeat": "10s"}, [fault("freeze", 2, downtime="40s")]
    lost = run(publisher, None, QUORUM, broker=THREE, events=events, duration="45s").figures["lost"]
    assert lost == {"connection lost": pytest.approx(578 - 340, abs=1)}


def test_a_connection_stalls_when_400_publishes_wait():
    events = [{"at": "0s", "stop": f"node-{node}"} for node in (1, 3)]
    assert len(times(run({"count": 500, "node": 2}, None, QUORUM, broker=THREE, events=events), "routed")) == 400


@pytest.mark.parametrize(
    ("kind", "publisher", "lost"),
    [
        ("crash", {}, {"not on disk": 5}),
        ("crash", {"confirm": "each"}, {}),
        ("crash", {"rate": "unlimited"}, {}),  # the queue has been idle for a second
        ("stop", {}, {}),
        ("stop", {"persistent": False}, {"restart": 5}),
    ],
)
def test_what_a_classic_queue_keeps_when_its_node_goes_down(kind, publisher, lost):
    publisher = {"rate": "5/s", "count": 5, "persistent": True} | publisher
    assert run(publisher, None, {"backlog": 3}, broker=THREE, events=[fault(kind)]).figures["lost"] == lost


def test_an_isolated_reader_of_a_stream_gets_only_what_its_node_had():
    reader = {"node": 3, "prefetch": 1, "work": "1s", "arguments": {"x-stream-offset": "first"}}
    figures = run(
        CAREFUL | {"count": 9}, reader, {"type": "stream"}, broker=THREE, events=[fault("isolate", 3)]
    ).figures
    assert (figures["publishers"]["p"]["confirmed"], figures["completed"]) == (9, 3)


@pytest.mark.parametrize(("queue", "node", "trips"), [({}, 1, 0), ({}, 2, 1), (QUORUM, 1, 1), (QUORUM, 2, 2)])
def test_another_node_and_replication_each_cost_a_round_trip(queue, node, trips):
    publisher, broker = {"count": 9, "confirm": "each", "node": node}, THREE | {"node_rtt": "20ms"}
    waited = run(publisher, None, queue, broker=broker).figures["publishers"]["p"]["send_ms"]["p50"]
    assert waited == pytest.approx(1 + 20 * trips, abs=0.3)


def test_a_node_spends_its_own_cpu_on_its_clients_and_its_replicas():
    classic, quorum = (run({"count": 50}, {}, queue, broker=THREE).figures["nodes"] for queue in ({}, QUORUM))
    assert classic["node-1"]["cpu"] > classic["node-2"]["cpu"] == 0
    assert quorum["node-1"]["cpu"] > quorum["node-2"]["cpu"] == quorum["node-3"]["cpu"] > 0


@pytest.mark.parametrize("kind", ["stop", "crash", "freeze", "drain"])
@pytest.mark.parametrize("down", [[1], [1, 2, 3]])
def test_a_run_ends_although_nodes_never_come_back(kind, down):
    events = [fault(kind, node) for node in down]
    figures = run(CAREFUL | {"count": 9}, {"node": 3}, broker=THREE, events=events).figures
    assert not figures["stopped"] and figures["duration_s"] < 200


def test_the_faults_of_nodes_are_marked_and_explained():
    result = run(CAREFUL, {"node": 3}, QUORUM, broker=THREE, events=[fault("freeze", downtime="12s")], duration="15s")
    assert series.faults(result.rows) == [("node-1: freeze", 1_100_000_000, 13_100_000_000)]
    assert "election" in result.explain(4)


@pytest.mark.parametrize(
    ("more", "where"),
    [
        ({"queues": {"q": {"node": 4}}}, "queues.q.node"),
        ({"consumers": {"c": {"queue": "q", "node": 4}}}, "consumers.c.node"),
        ({"consumers": {"node": {"queue": "q", "replicas": 2}}}, "consumers.node"),
        ({"events": [fault("crash", 4)]}, "crash"),
        ({"events": [{"at": "1s", "freeze": "c"}]}, "freeze"),
        ({"events": [{"at": "1s", "crash": "c", "downtime": "1s"}]}, "downtime"),
        ({"events": [fault("redeploy")]}, "redeploy"),
    ],
)
def test_a_missing_node_or_a_clash_is_refused_at_its_key(more, where):
    with pytest.raises(rabbitsim.InputError, match=where):
        rabbitsim.run(scenario(None, {}, broker=THREE) | more)


def test_with_one_node_a_client_may_have_its_name():
    consumers = {"node-1": {"queue": "q"}}
    built = scenario({"rate": "2/s", "count": 5}, events=[fault("crash")]) | {"consumers": consumers}
    queue = rabbitsim.run(built).figures["queues"]["q"]
    assert (queue["acked"], queue["ready"], queue["unavailable_s"]) == (3, 2, 0)


def test_the_player_opens_with_the_clients_connected():
    result = rabbitsim.run("failover", {"duration": "1s"})
    assert result.rows.fact_at(choose_part(result.rows, None, None).first).kind == "published"


def test_a_client_that_starts_while_its_node_is_down_can_meet_a_restart_at_its_next_try():
    events = [{"at": "1s", "crash": "node-1"}, {"at": "2s", "start": "node-1"}]
    events.append({"at": "2200ms", "restart": "broker", "downtime": "1s"})
    publisher = {"routing_key": "q", "count": 1, "start": "1500ms", "reconnect": "1s"}
    result = rabbitsim.run({"queues": {"q": {}}, "publishers": {"p": publisher}, "events": events})
    [published] = (each for each in result.events() if each["event"] == "published")
    assert published["time_s"] == pytest.approx(3.5, abs=0.02)  # the tries at 1.5 s and at 2.5 s fail
