"""A picture that lives in git: the same topology gives the same bytes, and a small change a small diff."""

import difflib
import random

import pytest

from rabbitsim.api.diagram import diagram
from tests.diagrams.helpers import binding, exchange, queue, random_export, shuffled


@pytest.mark.parametrize("seed", range(20))
def test_the_order_of_a_file_changes_no_byte(seed):
    export, chance = random_export(seed), random.Random(seed)
    options = {"direction": chance.choice(["right", "down"]), "fold": seed % 5 > 0}
    one, other = diagram(export, **options), diagram(shuffled(export, chance), **options)
    for format in ("mmd", "dot", "svg", *(("png", "pdf") if seed == 1 else ())):
        assert one.to_bytes(format) == other.to_bytes(format)


def changed_lines(old, new, format):
    before, after = (diagram(each).to_bytes(format).decode().splitlines() for each in (old, new))
    return [line for line in difflib.ndiff(before, after) if line[0] in "+-" and "Checksum" not in line]


@pytest.mark.parametrize("format", ["mmd", "dot"])
@pytest.mark.parametrize("seed", range(5))
def test_a_new_queue_adds_its_line_and_that_of_its_binding(seed, format):
    old = random_export(seed)
    new = old | {"queues": [queue("a-first", queue_type="quorum"), *old["queues"]]}
    new["bindings"] = [binding("events", "a-first", "new"), *old["bindings"]]
    assert [line[0] for line in changed_lines(old, new, format)] == ["+", "+"]


def test_a_fold_keeps_its_arrows_when_it_gains_a_member():
    def shards(first):
        names = [f"shard-{n}" for n in range(first, 9)]
        bindings = [binding("all", name) for name in names]
        return {"exchanges": [exchange("all", "fanout")], "queues": list(map(queue, names)), "bindings": bindings}

    gone, come = changed_lines(shards(1), shards(0), "mmd")
    assert "8 queues" in gone and "9 queues" in come


def test_names_that_differ_only_in_punctuation_stay_apart():
    source = diagram({"queues": [queue(name) for name in ("a.b", "a-b", "a_b", "a b")]}).to_bytes("mmd").decode()
    assert len({line.split("[")[0] for line in source.splitlines() if ":::queue" in line}) == 4


def test_a_retry_through_the_default_exchange_returns_to_the_queue_that_its_key_names():
    work = [queue(name, dead_letter_exchange="later", dead_letter_routing_key=name) for name in ("mail", "print")]
    queues = [*work, queue("other"), queue("wait", message_ttl=500, dead_letter_exchange="")]
    export = {"exchanges": [exchange("later", "headers")], "queues": queues, "bindings": [binding("later", "wait")]}
    graph = diagram(export).graph
    assert list(graph.successors(("queue", "wait"))) == [("exchange", "")]
    assert list(graph.successors(("exchange", ""))) == [("queue", "mail"), ("queue", "print")]
