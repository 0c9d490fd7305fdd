"""Wrong and half-right answers. The notebooks' own starting points and solutions are in executed.py."""

import sys
from types import SimpleNamespace

import pytest

import rabbitsim
from rabbitsim.course import check, sliders
from rabbitsim.course.checking import EXERCISES

UNRELATED = {"queues": {"q": {"backlog": 1}}, "consumers": {"c": {"queue": "q"}}}


@pytest.mark.parametrize("exercise", EXERCISES)
def test_any_wrong_answer_gets_a_hint(exercise):
    for answer in (None, 7, "", "x" * 300, {}, {"x-match": "some"}, rabbitsim.Broker(), rabbitsim.run(UNRELATED)):
        assert repr(check(exercise, answer)).startswith("Not yet. ")


def test_an_unknown_exercise_is_refused():
    with pytest.raises(rabbitsim.InputError, match="no exercise '13a'"):
        check("13a", None)


@pytest.mark.parametrize(
    ("pattern", "says"),
    [
        ("order.#.paid", "Solved"),
        ("order.#.#.paid", "Solved"),
        ("#.paid", "also takes 'invoice"),
        ("order.*", "misses"),
    ],
)
def test_a_pattern_is_judged_by_what_it_matches(pattern, says):
    assert says in repr(check("5a", pattern))


@pytest.mark.parametrize(("prefetch", "says"), [(8, "busy 9"), (9, "Solved"), (10, "Fewer"), (0, "Fewer")])
def test_only_the_prefetch_of_the_formula_is_just_enough(prefetch, says):
    changes = {"replicas": 1, "work": "4ms", "prefetch": prefetch}
    result = rabbitsim.run("prefetch", {"rtt": "30ms"} | {f"consumers.worker.{k}": v for k, v in changes.items()})
    assert says in repr(check("7a", result))


@pytest.mark.parametrize(
    ("queue", "mode", "exchange", "says"),
    [
        (False, 2, True, "itself is gone"),
        (True, 1, True, "empty"),
        (True, 2, False, "exchange"),
        (True, 2, True, "Solved"),
    ],
)
def test_the_hint_names_what_is_still_missing(queue, mode, exchange, says):
    broker = rabbitsim.Broker(version="4.0")
    channel = broker.connect().channel()
    channel.exchange_declare("shop", durable=exchange)
    channel.queue_declare("orders", durable=queue)
    channel.queue_bind("orders", "shop", "new")
    channel.basic_publish("shop", "new", "tea", {"delivery_mode": mode})
    broker.restart()
    assert says in repr(check("9a", broker))


def test_a_learners_text_stays_text():
    assert "&lt;script&gt;" in check("5a", "<script>")._repr_html_()


def test_without_ipywidgets_the_default_picture_is_shown(monkeypatch, capsys):
    shown = []
    monkeypatch.setitem(sys.modules, "ipywidgets", None)
    monkeypatch.setitem(sys.modules, "IPython.display", SimpleNamespace(display=lambda what, **_: shown.append(what)))
    sliders(lambda size, prefetch=2: (size, prefetch), prefetch=[1, 2], size=[5, 6])
    assert shown == [{"text/plain": "prefetch = 2, size = 5"}, (5, 2)]
    assert "install ipywidgets" in capsys.readouterr().out
