"""Files as people save and type them give the same result, and bad ones give file, line, cause and mend."""

import os
from pathlib import Path

import pytest

import rabbitsim
from rabbitsim import InputError
from rabbitsim.scenario import load
from rabbitsim.scenario.overrides import parse_value

CLEAN = """\
name: Заказы
duration: 500ms
exchanges:
  Logs: {type: topic}
queues:
  Очередь:
    durable: true
    arguments: {x-max-length: 7, x-overflow: drop-head}
bindings:
  - exchange: Logs
    queue: Очередь
    key: "#"
publishers:
  shop:
    exchange: Logs
    routing_key: 1.10
    rate: 100/s
    confirm: each
consumers:
  worker:
    queue: Очередь
    prefetch: 2
    work: 20ms
    auto_ack: false
"""


@pytest.fixture
def run_text(tmp_path):
    def run(content, name="s.yaml"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return rabbitsim.run(path)

    return run


def changed(old, new):
    assert old in CLEAN
    return CLEAN.replace(old, new)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        "---\n" + CLEAN + "...\n",
        CLEAN.rstrip(),
        changed("\n", "\r\n"),
        changed("\n", "  \n\n"),
        changed("20ms", "20 ms"),
        changed("20ms", "20\u00a0MS"),
        changed("500ms", "0.5s"),
        changed("100/s", "100/sec"),
        changed("100/s", "6000 per minute"),
        changed("prefetch: 2", 'prefetch: "2"'),
        changed("length: 7", 'length: "7"'),
        changed("length: 7", "length: 7.0"),
        changed("500ms", "0.500s"),
        changed("prefetch: 2", "prefetch: 2.0"),
        changed("100/s", "1_00.0/s"),
        changed("durable: true", "<<: [&a {durable: true}, *a, &a {durable: false}]"),
        changed("routing_key: 1.10", "routing_key: !!str 1.10"),
        changed("Очередь", '"\\u041e\\u0447\\u0435\\u0440\\u0435\\u0434\\u044c"'),
        CLEAN + "---\n",
        changed("topic", "Topic"),
        changed("each", "EACH"),
        changed("drop-head", "Drop-Head"),
        changed("durable: true", "durable: Yes"),
        changed("auto_ack: false", "Auto-Ack: FALSE"),
        changed("consumers:", "Consumers:"),
    ],
    ids=range(26),
)
def test_the_same_result(run_text, text):
    assert run_text(text).summary == run_text(CLEAN).summary


def test_the_name_of_the_file_does_not_matter(run_text):
    assert run_text(CLEAN, "Мои [файлы] #1 $x/S.YML").summary == run_text(CLEAN).summary


def test_names_and_keys_keep_their_spelling(run_text):
    assert "exchange 'Logs' routes it with key '1.10': the key matches the binding '#' of queue 'Очередь'" in run_text(
        CLEAN
    ).explain(1)
    for key in ("010", "1e3", "no", "True", "2024-01-01", "1_000"):
        assert f"key '{key}'" in run_text(changed("1.10", key)).explain(1)


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (changed("    work", "\twork"), 23, ["tab", "spaces"]),
        ("```yaml\n" + CLEAN + "```\n", 1, ["code fence", "Delete"]),
        (CLEAN + "```\n", 25, ["code fence"]),
        (CLEAN + "    prefetch: 3\n", 25, ["duplicate key 'prefetch'", "line 22"]),
        (CLEAN + "    Prefetch: 3\n", 20, ["duplicate key"]),
        (changed('"#"', "#"), 12, ["no value", "quote"]),
        (changed('"#"', "*.error"), 12, ["quote"]),
        (changed('"#"', "*"), 12, ["quote"]),
        (changed("1.10", "[a, #]"), 16, ["quote"]),
        (changed("20ms", "20"), 23, ["no unit", "20ms"]),
        (changed("20ms", "1,5s"), 23, ["not a duration"]),
        (changed("20ms", "-5ms"), 23, ["not a duration"]),
        (changed("20ms", "{gaussian: 5ms}"), 23, ["exponential"]),
        (changed("100/s", "100"), 17, ["no unit", "100/s"]),
        (changed("100/s", "0/s"), 17, ["outside the limits"]),
        (changed("durable: true", "backlog: 10.000"), 7, ["ambiguous", "Write 10000 or 10."]),
        (changed("durable: true", "backlog: 1,000"), 7, ["ambiguous", "Write 1000 or 1."]),
        (changed("100/s", "1.000/s"), 17, ["ambiguous", "1000/s or 1/s"]),
        (changed("100/s", "1,234 per minute"), 17, ["ambiguous", "1234 per minute or 1.234 per minute"]),
        (changed("20ms", "1,500ms"), 23, ["ambiguous", "1500ms or 1.5ms"]),
        (changed("confirm: each", "size: 2.000B"), 18, ["ambiguous"]),
        (changed("length: 7", "length: 7.000"), 8, ["x-max-length", "ambiguous"]),
        (changed("1.10", '"\\ud83d"'), 16, ["half of a"]),
        (changed("1.10", "!!int 1"), 16, ["tags", "Quote"]),
        (changed("{type: topic}", "{type: !topic}"), 4, ["tags", "Quote"]),
        (changed("name: ", "name:\u00a0"), 1, ["no-break space"]),
        (
            changed("    queue: Очередь\n    prefetch", "    queue:\u00a0Очередь\n\n    prefetch"),
            21,
            ["no-break space"],
        ),
        (changed("1.10", "! urgent"), 16, ["tags", "Quote"]),
        (changed("1.10", "[*urgent]"), 16, ["*urgent is not a known alias"]),
        (changed("1.10", "&loop [*loop]"), 13, ["aliases", "20 levels"]),
        ("", 1, ["empty"]),
        ("# nothing\n", 1, ["empty"]),
        ("- a\n- b\n", 1, ["mapping"]),
        (CLEAN + "---\n" + CLEAN, 26, ["second document"]),
        (changed("prefetch", "prefech"), 22, ["unknown key", "Did you mean 'prefetch'?"]),
        (changed("  - exchange", "  - exchnge"), 10, ["Did you mean 'exchange'?"]),
        (changed("prefetch: 2", "prefetch:"), 22, ["no value"]),
        (changed("prefetch: 2", "prefetch: null"), 22, ["no value"]),
        (changed("prefetch: 2", "prefetch: true"), 22, ["whole number"]),
        (changed("prefetch: 2", "prefetch: 2.5"), 22, ["whole number"]),
        (changed("{type: topic}", ""), 4, ["no value", "{}"]),
        (changed("topic", "topics"), 4, ["Did you mean 'topic'?"]),
        (changed("durable: true", "durable: maybe"), 7, ["neither true nor false"]),
        (changed("x-max-length: 7", "x-max-length: -1"), 8, ["406", "x-max-length"]),
        (changed("x-max-length: 7", "x-max-length: "), 8, ["no value"]),
        (changed("x-max-length: 7", "x-max-lenght: 7"), 8, ["Did you mean 'x-max-length'?"]),
        (changed("x-max-length: 7", "max-length: 7"), 8, ["Did you mean 'x-max-length'?"]),
        (changed("    exchange: Logs\n    routing", "    exchange: logs\n    routing"), 15, ["404", "'Logs'?"]),
        (changed("    queue: Очередь\n    prefetch", "    queue: other\n    prefetch"), 21, ["404", "queues:"]),
        (changed("duration: 500ms\n", "\n"), 14, ["forever", "count"]),
        (CLEAN + "    ack_every: 3\n", 25, ["deadlocks", "raise prefetch"]),
        (CLEAN + "    fail: 1\n", 25, ["ambiguous", "%"]),
        (CLEAN + "events:\n  - {at: 1s, crash: wroker}\n", 26, ["Did you mean 'worker'?"]),
        (CLEAN + "definitions: missing.json\n", 25, ["no file", "relative to the scenario"]),
        (CLEAN.encode("cp1251"), 1, ["UTF-8"]),
        (b"# caf\xe9\n" + CLEAN.encode(), 1, ["UTF-8"]),
        (changed("confirm: each", "count: 1e12"), 18, ["count", "limits"]),
        (changed("100/s", "1e9/s"), 17, ["rate", "limit of 5,000,000"]),
        (CLEAN + "    replicas: 1000000\n", 25, ["replicas", "2,000"]),
        (changed("durable: true", "backlog: 99999999999"), 7, ["backlog", "limits"]),
        (CLEAN + "events:\n" + "  - {at: 1s, restart: broker}\n" * 1001, 25, ["events", "limit of 1,000"]),
        ("name: " + "[" * 50_000, 1, ["nested", "limit of 20"]),
        ("a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12)), 6, ["aliases"]),
        (CLEAN + "#" * 2**20, None, ["limit of 1 MiB"]),
    ],
    ids=lambda value: value[0][:20] if isinstance(value, list) else "",
)
def test_a_message_with_file_line_cause_and_mend(run_text, text, line, words):
    with pytest.raises(InputError) as raised:
        run_text(text)
    assert (raised.value.file.name, raised.value.line) == ("s.yaml", line)
    assert [word for word in words if word not in str(raised.value)] == []


@pytest.mark.parametrize("typed", ["5_000", "5000.0", "5e3", '"5000"'])
def test_a_number_is_typed_the_same_way_in_a_key_an_argument_and_a_policy(typed):
    changes = ("queues.q.backlog", "queues.q.arguments.x-message-ttl", "policies.p.definition.max-length")
    given = {"queues": {"q": {}}, "policies": {"p": {"pattern": "q"}}}
    scenario = load(given, dict.fromkeys(changes, parse_value(typed)))
    queue, policy = scenario.queues["q"], scenario.policies["p"]
    assert repr([queue.backlog, *queue.arguments.values(), *policy.definition.values()]) == "[5000, 5000, 5000]"


def test_fractions_with_three_decimals_are_kept_where_they_are_clear():
    scenario = load({"duration": "1.500s", "queues": {"q": {}}, "publishers": {"p": {"rate": "33.333/s"}}})
    assert (scenario.duration, scenario.publishers["p"].rate) == (1_500_000_000, 33.333)


@pytest.mark.parametrize(("typed", "meant"), [("First", "first"), ("1D", "1D"), ("1M", "1M"), ("1H", "1h"), ("7", 7)])
def test_a_stream_offset_keeps_the_case_that_tells_units_apart(typed, meant):
    scenario = load({"consumers": {"c": {"queue": "q", "arguments": {"x-stream-offset": typed}}}})
    assert scenario.consumers["c"].arguments == {"x-stream-offset": meant}


def test_an_emoji_as_json_escapes_it(run_text):
    text = r'{"queues": {"q\ud83d\ude00": {"backlog": 1}}, "consumers": {"c": {"queue": "q\ud83d\ude00"}}}'
    assert run_text(text, "s.json").summary["queues"]["q😀"]["acked"] == 1


def test_a_policy_with_a_posix_class_applies(run_text):
    text = "queues: {q1: {backlog: 10}}\npolicies: {p: {pattern: '^q[[:digit:]]$', definition: {max-length: 5}}}"
    assert run_text(text).summary["queues"]["q1"]["ready"] == 5


def test_overrides_reach_dotted_names_and_list_items_but_not_through_an_alias():
    consumer = {"queue": "a.b"}
    given = {"queues": {"a.b": {}}, "consumers": {"x": consumer, "y": consumer}, "events": [{"at": "1s", "crash": "x"}]}
    changes = {"queues.a.b.arguments.x-message-ttl": parse_value("5"), "consumers.x.prefetch": 3, "events.0.at": "2s"}
    scenario = load(given, changes)
    assert scenario.queues["a.b"].arguments == {"x-message-ttl": 5}
    assert (scenario.consumers["x"].prefetch, scenario.consumers["y"].prefetch, scenario.events[0].at) == (3, 0, 2e9)
    assert consumer == {"queue": "a.b"}


@pytest.mark.parametrize(
    ("path", "value", "words"),
    [
        ("consumers.wroker.prefetch", 1, "Did you mean 'worker'?"),
        ("consumers.worker.prefetch", -1, "with consumers.worker.prefetch=-1"),
        ("consumers.worker.prefech", None, "Did you mean 'prefetch'?"),
    ],
)
def test_a_bad_override_is_blamed_and_not_the_file(path, value, words):
    with pytest.raises(InputError) as raised:
        rabbitsim.run("worker", {path: value})
    assert words in str(raised.value)
    assert raised.value.line is None


@pytest.mark.skipif("RABBITSIM_DEFINITIONS" not in os.environ, reason="needs other people's definitions files")
def test_traffic_on_a_real_export(tmp_path):
    export = Path(os.environ["RABBITSIM_DEFINITIONS"]) / "tutorials-2.8-two-vhosts.json"
    publisher = {"exchange": "topic_logs", "routing_key": "kern.critical", "count": 5}
    result = rabbitsim.run({"definitions": str(export), "publishers": {"kernel": publisher}})
    filled = {name: queue["ready"] for name, queue in result.summary["queues"].items() if queue["ready"]}
    assert filled == dict.fromkeys(["topic_logs.all", "topic_l_logs.critical", "topic_logs.kern"], 5)
    result.save(tmp_path)
    assert all(name in (tmp_path / "routing.svg").read_text() for name in filled)


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        (changed("    work", "\twork"), "line 23: YAML does not allow a tab here"),
        (changed("work: 20ms", "prefetch: 3"), "line 23: duplicate key 'prefetch'"),
    ],
)
def test_a_mistake_in_yaml_is_explained_with_any_line_ends(run_text, text, message, line_end):
    with pytest.raises(InputError, match=message):
        run_text(text.replace("\n", line_end))
