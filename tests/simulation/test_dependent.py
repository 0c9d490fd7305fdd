import sqlite3

import pytest

import rabbitsim
from tests.simulation.builders import run

STRATEGIES = ["dependent-requeue", "dependent-dead-letter", "dependent-inbox"]


def test_the_strategies_store_the_same_rows_at_different_costs():
    comparison = rabbitsim.compare(STRATEGIES)
    requeue, dead_letter, inbox = comparison.rows
    # Two of twenty suppliers never come, so a tenth of the hundred products is hopeless.
    assert [(row["stored"], row["given_up"]) for row in comparison.rows] == [(90, 10)] * 3
    assert requeue["attempts"] > 5 * dead_letter["attempts"]
    assert dead_letter["healthy_p50_ms"] < inbox["healthy_p50_ms"] < requeue["healthy_p50_ms"]
    assert dead_letter["database_writes"] == 18 + 20 + 90
    assert inbox["database_writes"] == 18 + 20 + 90 + 100 + inbox["attempts"] + 10
    assert comparison.recommended == [dead_letter]


def test_the_foreign_keys_are_real():
    result = rabbitsim.run("dependent-inbox")
    hopeless = result.query("SELECT DISTINCT entity, last_error FROM dead_letters ORDER BY entity")
    assert hopeless == [
        {"entity": n, "last_error": f"FOREIGN KEY constraint failed: no supplier {n}"} for n in (18, 19)
    ]
    assert result.query("SELECT count(*) AS n FROM inbox WHERE state = 'done'") == [{"n": 90}]
    with pytest.raises(sqlite3.IntegrityError):
        result.query("INSERT INTO products (id, supplier_id) VALUES (99, 99)")


def test_an_inbox_drops_duplicates():
    publisher = {"count": 5, "persistent": True, "confirm": 5, "resend": True}
    got = run(
        publisher, {"start": "5s", "inbox": {}}, rtt="100ms", events=[{"at": "75ms", "restart": "broker"}]
    ).summary
    assert (got["consumers"]["c"]["delivered"], got["completed"], got["duplicates"]) == (10, 5, 0)


def test_the_poller_takes_parents_first_and_names_stay_names():
    parent = 'x"); DROP TABLE inbox; --'
    parents = {"parents": {"queue": "s", "provides": parent, "inbox": {}, "start": "0.5s"}}
    feed = {"feed": {"routing_key": "s", "count": 3, "start": "0.5s"}}
    result = run({"count": 3}, {"needs": parent, "inbox": {}}, queues={"s": {}}, publishers=feed, consumers=parents)
    assert (result.summary["database"]["stored"], result.summary["database"]["attempts"]) == (3, 3)
    assert len(result.query("SELECT * FROM inbox")) == 6


def test_unrelated_inboxes_do_not_wait_for_each_other():
    inbox = {"inbox": {"poll": "100ms"}, "work": "100ms"}
    result = run(None, inbox, {"backlog": 5}, queues={"r": {"backlog": 5}}, consumers={"d": {"queue": "r", **inbox}})
    assert result.summary["window_s"][1] == pytest.approx(0.1 + 5 * 0.1)


def test_a_table_that_nobody_provides_stays_empty():
    got = run({"count": 2}, {"needs": "supplier", "give_up": {"attempts": 2}}).summary
    assert (got["lost"], "No consumer provides 'supplier'" in got["warnings"][0]) == ({"given up": 2}, True)
