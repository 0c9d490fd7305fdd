import copy
import json

import pytest

from rabbitsim.api.diagram import diagram, export, route
from rabbitsim.errors import InputError
from rabbitsim.preflight.rehearsal import rehearse
from rabbitsim.render.diagram.formats import FORMATS
from rabbitsim.scenario import bundled_names, load
from rabbitsim.scenario.definitions.reader import read_definitions
from rabbitsim.scenario.input_file import LARGEST_FILE
from tests.diagrams.helpers import binding, exchange, queue, texts, write
from tests.findings.helpers import remarks


def shovel(source, destination, uris):
    value = {"src-queue": source, "dest-queue": destination, "src-uri": uris[0], "dest-uri": uris[1]}
    return {"component": "shovel", "name": "mover", "value": value}


def policy(name, pattern, definition, **more):
    return {"name": name, "pattern": pattern, "definition": definition, **more}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding):
    path = write(tmp_path, queues=[queue("заказы")])
    clean = read_definitions(path).vhosts
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode(encoding))
    assert read_definitions(path).vhosts == clean


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"queues": [\n{"name": "a"},\n]}', "line 2: not valid JSON: a trailing comma"),
        ('{\n"queues": ${queues}}', "line 2: not valid JSON: it is a template"),
        ('{\n\n// note\n"queues": []}', "line 3: not valid JSON: JSON has no comments"),
        ('{"queues": [', "ends too early"),
        ("", "is empty"),
        ("[]", "must be an object"),
        ('{"name": "my-package"}', "is not a definitions file"),
        ('{"queues": [{"name": "a", "durable": 3}]}', "entry 1 of \"queues\" ('a') needs true or false"),
        ('{"queues": [{"name": "\\ud800"}]}', "half of a"),
        pytest.param("[" * 100_000, "too deep", id="deep"),
    ],
)
def test_a_bad_file_is_told_its_line_and_cause(tmp_path, text, message):
    (tmp_path / "bad.json").write_text(text)
    with pytest.raises(InputError) as caught:
        read_definitions(tmp_path / "bad.json")
    assert message in str(caught.value)


def test_a_file_past_the_limit_is_refused(tmp_path):
    (tmp_path / "big.json").write_bytes(b" " * (LARGEST_FILE + 1))
    with pytest.raises(InputError, match="larger than 20 MiB"):
        read_definitions(tmp_path / "big.json")


def places(value, path=()):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value if isinstance(value, list) else ()):
        yield (*path, key)
        yield from places(inner, (*path, key))


def test_a_wrong_value_anywhere_is_drawn_or_refused(tmp_path):
    limits = {"message_ttl": 5, "max_length": 1, "delivery_limit": 2, "consumer_timeout": 5, "queue_type": "quorum"}
    good = {
        "vhosts": [{"name": "/", "metadata": {"default_queue_type": "classic"}}],
        "exchanges": [
            exchange("e", "headers", alternate_exchange="f"),
            exchange("f", "x-delayed-message", x_delayed_type="topic"),
        ],
        "queues": [queue("q", dead_letter_exchange="e", dead_letter_routing_key="k", **limits)],
        "bindings": [binding("e", "q", arguments={"x-match": "any", "a": 1}), binding("f", "q", "k")],
        "policies": [policy("p", "q", {"max-length": 3, "consumer-timeout": 9}, priority=1, **{"apply-to": "all"})],
        "parameters": [shovel("q", "r", ["amqp://", "amqp://far"])],
    }
    drawn = 0
    for *parents, last in places(good):
        for wrong in (None, "(", -1, 1.5, True, [1], {"a": []}):
            inner = edited = copy.deepcopy(good)
            for key in parents:
                inner = inner[key]
            inner[last] = wrong
            try:
                drawn += diagram(write(tmp_path, **edited)).to_bytes("mmd").startswith(b"flowchart")
            except InputError as error:
                assert "definitions.json" in str(error)
    assert drawn > 100


def test_the_vhost_is_the_only_one_in_use_or_else_the_default(tmp_path):
    def select(*used):
        queues = [{"name": "q", "vhost": name} for name in used]
        return read_definitions(write(tmp_path, vhosts=[{"name": "/"}], queues=queues)).select(None).vhost

    assert (select(), select("a"), select("a", "/")) == ("/", "a", "/")
    with pytest.raises(InputError, match="a, b"):
        select("a", "b")


def test_settings_come_from_arguments_and_policies_together(tmp_path):
    rules = {"message-ttl": 30_000, "dead-letter-exchange": "dlx", "ha-mode": "all"}
    cap = {"component": "operator_policy", "name": "cap", "value": {"pattern": "", "definition": {"max-length": 10}}}
    sections = {"exchanges": [exchange("dlx")], "queues": [queue("work", message_ttl=60_000, max_length=99)]}
    picture = diagram(write(tmp_path, **sections, policies=[policy("p", "^wo", rules)], parameters=[cap]))
    assert picture.graph.nodes["queue", "work"]["details"] == ("TTL 30 s", "max 10 msgs")
    assert picture.graph.has_edge(("queue", "work"), ("exchange", "dlx"), "dead-letter")
    assert len(remarks(picture)) == 1 and "ha-mode" in remarks(picture)[0]


def test_what_rabbitmq_refuses_is_a_warning_and_the_rest_is_drawn(tmp_path):
    queues = [queue("jobs", queue_type="quorum", max_priority=5, message_ttl=1000), queue("amq.gen-x")]
    bindings = [binding("e", "jobs"), binding("e", "gone"), binding("e", "amq.gen-x")]
    picture = diagram(write(tmp_path, exchanges=[exchange("e")], queues=queues, bindings=bindings))
    assert list(picture.graph.edges()) == [(("exchange", "e"), ("queue", "jobs"))]
    assert picture.graph.nodes["queue", "jobs"]["details"] == ("quorum", "TTL 1 s")
    assert [sum(name in text for text in picture.warnings) for name in ("amq.gen-x", "x-max-priority", "gone")] == [
        1
    ] * 3


def parameter(component, value):
    return {"component": component, "name": "same", "value": value}


@pytest.mark.parametrize(
    ("section", "entry", "kept"),
    [
        ("queues", lambda n: queue("same", max_length=n), 1),
        ("exchanges", lambda n: exchange("same", note=n), 1),
        ("policies", lambda n: policy("same", "", {"max-length": n}), 2),
        ("parameters", lambda n: parameter("operator_policy", {"pattern": "", "definition": {"max-length": n}}), 2),
        ("parameters", lambda n: parameter("shovel", {"src-queue": "a", "dest-queue": f"b{n}"}), 2),
        ("vhosts", lambda n: {"name": "same", "metadata": {"default_queue_type": ["classic", "quorum"][n - 1]}}, 2),
    ],
)
def test_of_entries_with_one_name_the_one_that_an_import_keeps_is_used(section, entry, kept):
    def read(*entries):
        return read_definitions({"queues": [{"name": "q", "vhost": "same"}], section: list(entries)})

    different, repeated = read(entry(1), entry(2)), read(entry(kept), entry(kept))
    assert different.vhosts == repeated.vhosts == read(entry(kept)).vhosts and not repeated.warnings
    assert (
        len(different.warnings) == 1 and "share a name" in different.warnings[0] and "'same'" in different.warnings[0]
    )


def test_no_secret_reaches_any_output(tmp_path):
    uris = ["amqp://SECRET:SECRET@localhost", "amqp://SECRET:SE/CRET@secret.example/SECRET"]
    users = [{"name": "SECRET", "password_hash": "SECRET"}]
    path = write(tmp_path, users=users, queues=[queue("q")], parameters=[shovel("q", "q", uris)])
    picture = diagram(path)
    assert texts(picture.layout).count("q") == 2 and "on another broker" in texts(picture.layout)
    outputs = [picture.to_bytes(format).decode("latin-1") for format in FORMATS]
    outputs += [repr(read_definitions(path)), json.dumps(export(path)), repr(route(path, "", "q"))]
    assert not any("cret" in output.lower().replace(str(tmp_path), "") for output in outputs)


@pytest.mark.parametrize("name", bundled_names())
def test_export_then_import_gives_the_same_topology(tmp_path, name):
    definitions = read_definitions(write(tmp_path, **export(name)))
    imported, declared = definitions.select(None), rehearse(load(name)).outline
    lasting = {q.name: (q.durable, q.auto_delete, q.arguments) for q in declared.queues if not q.exclusive}
    assert {q.name: (q.durable, q.auto_delete, q.arguments) for q in imported.queues} == lasting
    own = [e for e in declared.exchanges if e.name and not e.name.startswith("amq.")]
    assert [(e.name, e.type, e.arguments) for e in imported.exchanges] == [(e.name, e.type, e.arguments) for e in own]
    assert list(imported.bindings) == [b for b in declared.bindings if b.to_exchange or b.destination in lasting]
    assert imported.policies == declared.policies and not definitions.warnings
