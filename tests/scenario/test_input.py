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
        changed("topic", "Topic"),
        changed("each", "EACH"),
        changed("drop-head", "Drop-Head"),
        changed("durable: true", "durable: Yes"),
        changed("auto_ack: false", "Auto-Ack: FALSE"),
        changed("consumers:", "Consumers:"),
    ],
    ids=range(18),
)
def test_the_same_result(run_text, text):
    assert run_text(text).summary == run_text(CLEAN).summary


def test_the_name_of_the_file_does_not_matter(run_text):
    assert run_text(CLEAN, "Мои [файлы] #1 $x/S.YML").summary == run_text(CLEAN).summary


def test_names_and_keys_keep_their_spelling(run_text):
    assert "exchange 'Logs' routes it with key '1.10': '#' to queue 'Очередь' matches" in run_text(CLEAN).explain(1)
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
        (CLEAN.encode("utf-16"), 1, ["UTF-8"]),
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
        ("consumers.worker.prefetch", None, "no value"),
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
