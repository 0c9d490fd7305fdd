"""Gestures change the YAML: to exactly the new values, and nowhere else."""

import random
import re
from itertools import permutations

import pytest

import rabbitsim
from rabbitsim.files import bundled
from rabbitsim.playground.editing.rewriter import rewrite
from rabbitsim.playground.forms import fields_of
from rabbitsim.playground.help import FIELDS
from rabbitsim.scenario import document, load
from rabbitsim.scenario.document import Bare
from rabbitsim.scenario.loader import bundled_names
from rabbitsim.scenario.writing import inline
from tests.playground.asking import Refused, ask, edited

BUNDLED = {name: (bundled("scenarios") / f"{name}.yaml").read_text() for name in bundled_names()}
STYLES = {
    "blocks": """\
---
# top
Duration: 5s   # how long
description: |
  Two
  lines # not a comment
exchanges:
    logs:
        type: topic
queues:
    # the first
    a:
    b: {}
    'c d':
        arguments:
            x-max-length: 5 # five

bindings:
- exchange: logs # one
  queue: a
  key: "#"
# - between
-
  exchange: logs
  queue: b
- {exchange: logs, queue: c d,}
consumers:
    w:
        queue:
            - a
            - b
...""",
    "flows": """\
{"duration": "5s", "queues": {"a": {}, "b": {"backlog": 3}},
 "consumers": {w: {queue: [a,   # first
                           b,
                          ], work: [1ms, 2ms]}}}
""",
    "aliases": """\
  queues: {a: &plain {durable: true}, b: *plain, c: &none {}, d: *none}
  consumers:
    one: &first
      queue: &name a
      prefetch: 1
    two: &second
      <<: *first
      prefetch: 2
    three: {<<: [*second, *first], work: 1ms}
    four: {queue: *name}
""",
}
AWKWARD = [
    "#",
    "*.a",
    "a b",
    "a: b",
    "a #b",
    "1.10",
    "true",
    "null",
    "~",
    "",
    " x",
    "é😀",
    'q"\\',
    "-",
    "- a",
    "a,b",
    "[",
    "\n",
]


def values(text):
    return document.parse(text, None) or {}


def canonical(value):
    if isinstance(value, dict):
        return {key: canonical(item) for key, item in value.items()}
    return [*map(canonical, value)] if isinstance(value, list) else inline(value)


def scramble(value, chance):
    """Adds, drops, renames and replaces at any depth."""
    if chance.random() < 0.06:
        return chance.choice([Bare("7"), "7", {}, [], {"k": [Bare("v")]}, *AWKWARD])
    if isinstance(value, list | dict):
        items = list(value.items() if isinstance(value, dict) else enumerate(value))
        items = [(key, scramble(item, chance)) for key, item in items if chance.random() > 0.1]
        items = [(chance.choice(AWKWARD) if chance.random() < 0.05 else key, item) for key, item in items]
        if chance.random() < 0.2:
            items.insert(chance.randint(0, len(items)), (chance.choice(AWKWARD), {"new": Bare("1")}))
        return dict(items) if isinstance(value, dict) else [item for _, item in items]
    return value


@pytest.mark.parametrize("name", [*STYLES, "flapping", "retry"])
def test_the_text_holds_exactly_the_wanted_values(name):
    text = {**BUNDLED, **STYLES}[name]
    assert rewrite(text, values(text)).strip() == text.strip()
    for seed in range(25):
        wanted = scramble(values(text), random.Random(seed))
        if isinstance(wanted, dict):
            assert canonical(values(rewrite(text, wanted))) == canonical(wanted), seed


def test_one_change_touches_one_place():
    text = BUNDLED["routing"]
    assert edited(text, "set", "publishers:emitter", key="rate", to="5/s") == text.replace("100/s", "5/s")
    text = STYLES["blocks"].replace("    a:\n", "    a: {}\n") + "\n"
    assert edited(text, "set", ":", key="duration", to="9s") == text.replace("5s", "9s")
    renamed = edited(text, "rename", "exchanges:logs", to="events")
    assert renamed == text.replace("logs", "events")


def test_a_change_to_an_anchor_leaves_those_who_borrow_from_it_as_they_were():
    before = load("flapping").publishers
    after = load(values(edited(BUNDLED["flapping"], "set", "publishers:long-lived", key="rate", to="1/s"))).publishers
    assert after.pop("long-lived").rate == 1
    assert after == {name: spec for name, spec in before.items() if name != "long-lived"}


def named_parts(text):
    return [id for id in ask("read", text=text)["parts"] if re.match("(publishers|exchanges|queues|consumers):", id)]


@pytest.mark.parametrize("name", ["deploy", "headers", "mixed-tasks", "retry", "topics", "worker-crash"])
def test_any_part_can_be_renamed_or_deleted_and_comments_survive(name):
    text = BUNDLED[name]
    for part in named_parts(text):
        section, old = part.split(":")
        renamed = edited(text, "rename", part, to="x: #1")
        assert "mistake" not in ask("read", text=renamed), part
        back = edited(renamed, "rename", f"{section}:x: #1", to=old)
        assert back == text
        assert not re.search(
            rf"(?<![\w-]){old}(?![\w:-]|s\b)", inline({**values(renamed), "description": "", "name": ""})
        ), part

        deleted = edited(text, "delete", part)
        assert "mistake" not in ask("read", text=deleted), part
        assert deleted.startswith(text.partition("\nname:")[0])


def test_a_name_that_is_taken_or_empty_is_refused():
    for name, why in (("wait", "Another queue is named 'wait'"), (" ", "needs a name")):
        with pytest.raises(Refused, match=why):
            edited(BUNDLED["retry"], "rename", "queues:tasks", to=name)


@pytest.mark.parametrize("seed", range(6))
def test_no_series_of_gestures_makes_a_mistake_or_a_part_without_a_box(seed):
    chance, text = random.Random(seed), "duration: 1s\n"
    for section in ("publishers", "exchanges", "queues", "consumers", "queues"):
        text = edited(text, "add", f"{section}:")
    for _ in range(14):
        one, other = chance.sample(named_parts(text), 2)
        try:
            text = edited(text, chance.choice(["connect"] * 4 + ["disconnect"]), one, to=other)
        except Refused as refusal:
            assert re.search("Drag from|Put a queue", str(refusal))
        assert "mistake" not in ask("read", text=text), text
    for shown in (ask("by_hand", text=text, steps=[], view={}), ask("play", text=text, view={})):
        boxes = shown["stage"]["layouts"][0]["nodes"]
        assert {part for box in boxes for part in box["parts"]} >= set(named_parts(text))


@pytest.mark.parametrize("kind", ["direct", "topic", "fanout", "headers", "x-consistent-hash"])
@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0)])
def test_four_new_boxes_and_three_drags_deliver_every_message(kind, order):
    text, chain = (
        "duration: 10s\n",
        ["publishers:publisher", "exchanges:exchange", "queues:queue", "consumers:consumer"],
    )
    for part in chain:
        text = edited(text, "add", part)
    text = edited(text, "set", chain[1], key="type", to=kind)
    for first in order:
        text = edited(text, "connect", chain[first], to=chain[first + 1])
    assert rabbitsim.run(values(text)).summary["completed"] == 50  # 5 a second


@pytest.mark.parametrize("name", BUNDLED)
def test_to_type_what_a_field_shows_changes_nothing(name):
    from rabbitsim.playground.editing.parts import Part, get
    from rabbitsim.playground.forms import parse_field

    data = values(BUNDLED[name])
    for id, part in ask("read", text=BUNDLED[name])["parts"].items():
        for key, shown in part["values"].items():
            held, typed = get(data, Part.of(id).path(key)), parse_field(key, shown)
            assert typed == held or [typed] == held, (id, key)


def test_sliders_keep_the_shape_of_a_curve_and_of_a_distribution():
    text = edited(BUNDLED["burst"], "slide", "publishers:shop", key="rate", to=600)
    text = edited(text, "slide", "consumers:pod", key="work", to=90)
    assert "{steps: {0s: 60/s, 60s: 600/s, 90s: 60/s}}" in text and "{p50: 90ms, p99: 1.1s}" in text
    text = edited(BUNDLED["mixed-tasks"], "slide", "consumers:worker", key="work", to=50)
    assert "{mail: 50ms, video: {exponential: 30s}}" in text


@pytest.mark.parametrize("name", ["worker-crash", "burst", "stream", "mixed-tasks"])
def test_every_slider_reaches_both_ends_and_can_come_back(name):
    for slider in ask("read", text=BUNDLED[name])["sliders"]:
        for stop in (0, -1):
            text = edited(BUNDLED[name], "slide", slider["part"], key=slider["key"], to=slider["stops"][stop])
            after = ask("read", text=text)
            [same] = (
                each
                for each in after.get("sliders", [])
                if (each["part"], each["key"]) == (slider["part"], slider["key"])
            )
            assert same["now"].lstrip("~") == slider["labels"][stop].lstrip("~")


def test_a_mistake_has_its_line_part_and_field_also_in_a_client_that_is_not_connected():
    text = "queues:\n  q: {arguments: {x-message-ttl: -1}}\n"
    found = ask("read", text=text)["mistake"]
    assert (found["line"], found["part"], found["field"]) == (2, "queues:q", "arguments.x-message-ttl")
    found = ask("read", text="consumers:\n  c:\n    Prefetch: lots\n")["mistake"]
    assert (found["line"], found["part"], found["field"]) == (3, "consumers:c", "prefetch")


@pytest.mark.parametrize("exchange", ["amq.topic", "amq.rabbitmq.trace"])
def test_a_new_binding_to_a_built_in_topic_exchange_matches_every_key(exchange):
    text = edited("queues: {q: {}}\n", "connect", f"exchanges:{exchange}", to="queues:q")
    assert values(text)["bindings"] == [{"exchange": exchange, "queue": "q", "key": "#"}]


def test_what_names_a_client_that_is_not_connected_is_left_out_with_it():
    text = "queues: {q: {}}\npublishers: {p: {}}\nconsumers: {c: {queue: q, work: {by_publisher: {p: 5ms}}}}\n"
    assert "mistake" not in ask("read", text=text)
    assert ask("read", text=text.replace("{p: 5ms}", "[p]"))["mistake"]["line"] == 3
    text += "events:\n  - {at: 1s, crash: p}\n  - {at: 1s, crash: nobody}\n"
    assert ask("read", text=text)["mistake"]["line"] == 6


@pytest.mark.parametrize("section", FIELDS)
def test_every_field_is_explained_and_no_explanation_is_left_over(section):
    assert {field["key"] for field in fields_of(section)} == FIELDS[section].keys()


@pytest.mark.parametrize(
    ("text", "line", "said"),
    [
        ("queues:\n  q: {arguments: {x-message-ttl: 5s}}\n", 2, "milliseconds here, without a unit. Write 5000."),
        ("queues:\n  q: {arguments: {x-expires: 2m}}\n", 2, "Write 120000."),
        ("queues:\n  q: {arguments: {x-max-length-bytes: 5M}}\n", 2, "expected integer"),  # and not five minutes
        ("bindings:\n  - {exchange: x, queue: q, key: #}\n  - {exchange: x, queue: r}\n", 2, "quote the value"),
    ],
)
def test_what_a_newcomer_types_gets_its_mend(text, line, said):
    mistake = ask("read", text=text)["mistake"]
    assert mistake["line"] == line and said in mistake["text"]


def test_every_arrow_is_explained():
    assert all(arrow["about"] for text in BUNDLED.values() for arrow in ask("read", text=text)["arrows"])


@pytest.mark.parametrize(("key", "after"), [("order.created", "order.created"), ("q", "hello")])
def test_a_drag_to_an_exchange_keeps_a_key_unless_it_named_a_queue(key, after):
    text = f"exchanges: {{x: {{}}}}\nqueues: {{q: {{}}}}\npublishers: {{p: {{routing_key: {key}}}}}\n"
    assert f"routing_key: {after}" in edited(text, "connect", "publishers:p", to="exchanges:x")


RETRY = """\
exchanges: {orders: {type: KIND}}
queues: {audit: {}, work: {}, wait: {arguments: {x-message-ttl: 100}}}
bindings: [{exchange: orders, queue: audit, key: other}]
publishers: {shop: {exchange: orders, routing_key: order.new, rate: 50/s, count: 20}}
consumers: {billing: {queue: work, work: 1ms, fail: 30%, on_failure: reject}}
duration: 5s
"""
LOOP = [("exchanges:orders", "queues:work"), ("queues:work", "queues:wait"), ("queues:wait", "exchanges:orders")]


def drawn(text, arrows):
    for source, target in arrows:
        text = edited(text, "connect", source, to=target)
    return text


def dead_letter_key(text, queue):
    return values(text)["queues"][queue]["arguments"].get("x-dead-letter-routing-key")


@pytest.mark.parametrize("kind", ["direct", "topic", "fanout"])
@pytest.mark.parametrize("arrows", list(permutations(LOOP)))
def test_a_retry_loop_loses_nothing_in_whatever_order_it_is_drawn(kind, arrows):
    text = drawn(RETRY.replace("KIND", kind), arrows)
    assert rabbitsim.run(values(text)).summary["completed"] == 20


@pytest.mark.parametrize(
    ("kind", "binding", "expected"),
    [("direct", "b", "b"), ("topic", "order.*", "order.new"), ("topic", "b.*", "b.retry"), ("topic", "'#'", None)],
)
def test_dead_letters_get_the_key_that_leads_back_and_not_that_of_another_queue(kind, binding, expected):
    text = RETRY.replace("KIND", kind).replace("other}", f"other}}, {{exchange: orders, queue: work, key: {binding}}}")
    assert dead_letter_key(drawn(text, LOOP[1:]), "wait") == expected


def test_dead_letters_keep_a_key_that_is_routed_or_that_the_user_has_set():
    text = RETRY.replace("KIND", "direct")
    assert dead_letter_key(drawn(text, [("queues:audit", "exchanges:orders")]), "audit") is None
    text = text.replace("100}", "100, x-dead-letter-routing-key: mine}")
    assert dead_letter_key(drawn(text, LOOP), "wait") == "mine"
