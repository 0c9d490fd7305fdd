"""--diff, --check and --strict."""

import json
import random
from pathlib import Path

import pytest

from rabbitsim import diagram
from tests.diagrams.helpers import binding, check_layout, exchange, queue, random_export, shuffled, texts

OLD = {
    "exchanges": [exchange("in", "topic"), exchange("dlx", "fanout")],
    "queues": [queue("gone"), queue("slow", message_ttl=5000), queue("same"), queue("ruled")],
    "bindings": [binding("in", "gone", "a"), binding("in", "same", "b"), binding("in", "same", "c")],
}
NEW = {
    "exchanges": OLD["exchanges"],
    "queues": [queue("new"), queue("slow", message_ttl=9000), queue("same", queue_type="classic"), queue("ruled")],
    "bindings": [binding("amq.fanout", "new"), binding("in", "same", "b"), binding("in", "same", "d")],
    "policies": [{"name": "p", "pattern": "ruled", "definition": {"dead-letter-exchange": "dlx", "queue-version": 2}}],
}


def test_changes_are_told_in_words_and_signs():
    picture = diagram(NEW, diff=OLD)
    assert picture.changes.splitlines() == [
        "```diff",
        "- queue gone",
        "+ queue new",
        "! queue ruled: gains queue-version = 2",
        "! queue slow: TTL 5 s -> TTL 9 s",
        "+ binding from exchange amq.fanout to queue new",
        "- binding from exchange in to queue gone: a",
        "- binding from exchange in to queue same: c",
        "+ binding from exchange in to queue same: d",
        "+ dead letters from queue ruled to exchange dlx",
        "```",
    ]
    check_layout(picture.layout)
    signs = {"− removed", "+ added", "~ changed", "− TTL 5 s", "+ TTL 9 s", "− removed: c", "+ added: d", "b"}
    assert signs <= set(texts(picture.layout))
    for format in ("svg", "mmd", "dot"):
        assert "4 added · 3 removed · 2 changed" in picture.to_bytes(format).decode()


def test_another_order_is_no_change():
    export = random_export(3)
    assert diagram(shuffled(export, random.Random(1)), diff=export).changes.startswith("No changes")


def test_a_change_is_never_folded_away_and_a_large_graph_shows_only_its_surroundings():
    def shards(bound, ttl):
        queues = [queue(f"shard-{n}", **({"message_ttl": ttl} if n == 7 else {})) for n in range(60)]
        bindings = [binding("all", f"shard-{n}") for n in bound]
        return {"exchanges": [exchange("all", "fanout")], "queues": queues, "bindings": bindings}

    layout = diagram(shards(range(5, 60), 2), diff=shards(range(55), 1)).layout
    arrows = {(edge.change, layout.nodes[edge.target].members[0]) for edge in layout.edges}
    assert arrows == {("removed", "shard-0"), ("added", "shard-55"), ("", "shard-7")}
    assert layout.heading[0].text == "5 added · 5 removed · 1 changed · 49 unchanged and not shown"


def test_a_vhost_may_be_new():
    new = {"queues": [*OLD["queues"], {"name": "q", "vhost": "b"}]}
    assert diagram(new, diff=OLD, vhost="b").changes == "```diff\n+ vhost b: queue q\n```"


def test_the_command_prints_only_the_changes(command):
    Path("old.json").write_text(json.dumps(OLD))
    Path("new.json").write_text(json.dumps(NEW))
    assert command("diagram", "new.json", "--diff", "old.json")[:2] == (0, diagram(NEW, diff=OLD).changes + "\n")
    assert Path("out/new-diff.svg").exists()


@pytest.mark.parametrize("name", ["d.svg", "d.mmd", "d.dot", "d.png"])
def test_check_tells_a_stale_picture_and_writes_nothing(command, name):
    out = Path("docs", name)
    draw = "diagram", "retry", "-o", out, "--direction", "down", "--title"
    code, _, error = command(*draw, "One", "--check")
    assert code == 1 and "is missing" in error and not Path("docs").exists()
    assert command(*draw, "Old")[0] == command(*draw, "One")[0] == 0  # it knows its own, and replaces it
    if name != "d.png":
        out.write_bytes(out.read_bytes().replace(b"\n", b"\r\n"))
    content = out.read_bytes()
    out.chmod(0o444)
    assert command(*draw, "One", "--check")[0] == 0
    code, _, error = command(*draw, "Two", "--check")
    assert code == 1 and "is stale" in error and out.read_bytes() == content


def test_check_says_when_the_file_is_somebody_elses(command):
    Path("d.mmd").write_text("flowchart LR\n  a --> b\n")
    code, _, error = command("diagram", "simple", "-o", "d.mmd", "--check")
    assert code == 1 and "--force in place of --check" in error


def test_strict_fails_on_a_warning_and_still_draws(command):
    Path("bad.json").write_text(json.dumps({"queues": [queue("q", dead_letter_exchange="typo")]}))
    assert command("diagram", "simple", "-o", "d.mmd", "--strict")[0] == 0
    assert command("diagram", "simple", "-o", "d.mmd", "--strict", "--diff", "bad.json")[0] == 0
    code, _, error = command("diagram", "bad.json", "-o", "d.mmd", "--strict")
    assert code == 1 and "'typo'" in error and "typo" in Path("d.mmd").read_text()
    assert command("diagram", "bad.json", "-o", "d.mmd", "--check")[0] == 0
    assert command("diagram", "bad.json", "-o", "d.mmd", "--check", "--strict")[0] == 1


@pytest.mark.parametrize(
    ("before", "told"), [({"prefetch": 5}, "prefetch 5 -> prefetch 20"), ({}, "gains prefetch 20")]
)
def test_a_new_prefetch_is_one_change(before, told):
    old, new = (
        {"queues": {"jobs": {}}, "consumers": {"worker": {"queue": "jobs", **terms}}}
        for terms in (before, {"prefetch": 20})
    )
    lines = diagram(new, diff=old).changes.splitlines()
    assert lines[1:-1] == [f"! subscription from queue jobs to consumer worker: {told}"]
