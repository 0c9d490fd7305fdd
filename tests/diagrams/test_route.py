import json
from itertools import product

import pytest
from typer.testing import CliRunner

from rabbitsim.api.diagram import route
from rabbitsim.broker.errors import NotModelled
from rabbitsim.cli.commands import app
from rabbitsim.cli.topology import parse_header
from rabbitsim.errors import InputError
from tests.diagrams.helpers import binding, check_layout, exchange, queue, write


def one_queue(folder, type, *bindings):
    return write(folder, exchanges=[exchange("e", type)], queues=[queue("q")], bindings=bindings)


@pytest.mark.parametrize(
    ("type", "pattern", "key", "matched", "why"),
    [
        ("topic", "a.*.#", "a.b.c.d", True, "* takes 'b', # takes 'c.d'"),
        ("topic", "a.#", "a", True, "# takes no word"),
        ("topic", "a.*", "a.b.c", False, "it needs 2 words, and the key has 3"),
        ("topic", "*.b", "a.c", False, "word 2 is 'c', not 'b'"),
        ("topic", "#.z", "a.b", False, "the last word is 'b', not 'z'"),
        ("topic", "#.m.#", "a.b", False, "has no 'm'"),
        ("topic", "ord*", "order", False, "only as whole words"),
        ("direct", "a.*", "a.b", False, "a direct exchange has no wildcards"),
        ("direct", "Error", "error", False, "differ in case"),
        ("fanout", "x", "y", True, "ignores the key"),
    ],
)
def test_the_reason_for_a_key(tmp_path, type, pattern, key, matched, why):
    found = route(one_queue(tmp_path, type, binding("e", "q", pattern)), "e", key)
    [reason] = found.reasons
    assert reason.matched == matched == (found.queues == ["q"])
    assert why in reason.why and why in repr(found)


def test_every_short_pattern_has_a_reason_for_every_short_key(tmp_path):
    def keys(words):
        return {".".join(each) for length in range(4) for each in product(words, repeat=length)}

    patterns = keys(["a", "", "*", "#"])
    path = one_queue(tmp_path, "topic", *(binding("e", "q", pattern) for pattern in patterns))
    for key in keys(["a", "b", ""]):
        assert len([reason for reason in route(path, "e", key, version="4.0").reasons if reason.why]) == len(patterns)


def test_the_reason_for_headers(tmp_path):
    path = one_queue(tmp_path, "headers", binding("e", "q", arguments={"v": "1", "kind": "pdf"}))
    assert route(path, "e", "", {"v": "1", "kind": "pdf"}).queues == ["q"]
    why = route(path, "e", "", {"v": 1}).reasons[0].why
    assert why == 'header v is 1, not "1" (only one of them is text); header kind is missing'


def test_a_header_is_a_number_only_if_it_is_written_as_one():
    values = [parse_header(f"k={text}")[1] for text in ("7", "-1.5", "true", '"7"', "007", "1.10", "a=b", "")]
    assert json.dumps(values) == '[7, -1.5, true, "7", "007", "1.10", "a=b", ""]'


def test_the_way_through_an_alternate_exchange_is_lit(tmp_path):
    exchanges = [exchange("e", alternate_exchange="rest"), exchange("rest", "fanout")]
    bindings = [binding("e", "q", "k"), binding("rest", "other")]
    found = route(
        write(tmp_path, exchanges=exchanges, queues=[queue("q"), queue("other")], bindings=bindings), "e", "x"
    )
    layout = found.diagram().layout
    check_layout(layout)
    assert found.queues == ["other"] and "alternate exchange 'rest'" in repr(found)
    assert [node.members for node in layout.nodes if node.emphasis == "dim"] == [("q",)]
    assert sorted(edge.kind for edge in layout.edges if edge.emphasis == "lit") == ["alternate", "binding", "publish"]


def test_a_plugin_exchange_is_never_guessed_and_a_missing_one_is_named(tmp_path):
    path = one_queue(tmp_path, "x-random", binding("e", "q", "1"))
    with pytest.raises(NotModelled, match="x-random"):
        route(path, "e", "k")
    with pytest.raises(InputError, match="That is a queue"):
        route(path, "q", "k")


def test_the_commands(tmp_path):
    def run(*arguments):
        return CliRunner().invoke(app, list(map(str, arguments)))

    path = one_queue(tmp_path, "headers", binding("e", "q", arguments={"v": 2}), binding("e", "gone\x1b"))
    routed = run("route", path, "e", "", "--header", "v=2", "--json", "-o", tmp_path / "way.mmd")
    assert json.loads(routed.stdout)["queues"] == ["q"] and (tmp_path / "way.mmd").exists()
    assert "Warning" in routed.stderr and "\x1b" not in routed.stderr
    assert run("export", "retry", "-o", tmp_path / "retry.json").exit_code == 0
    assert run("diagram", tmp_path / "retry.json", "-o", tmp_path / "retry.SVG").exit_code == 0
    assert ">parked<" in (tmp_path / "retry.SVG").read_text(encoding="utf-8")
    before = path.read_bytes()
    assert run("export", path, "-o", path).exit_code != 0 and path.read_bytes() == before
