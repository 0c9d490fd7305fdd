from hypothesis import given, settings
from hypothesis import strategies as st

from rabbitsim.broker.exchanges.topic import Topic
from rabbitsim.model.topology import Binding, Exchange


def naive(pattern, key):
    if not pattern:
        return not key
    if pattern[0] == "#":
        return any(naive(pattern[1:], key[skipped:]) for skipped in range(len(key) + 1))
    return bool(key) and pattern[0] in ("*", key[0]) and naive(pattern[1:], key[1:])


def split(key):
    return key.split(".") if key else []


keys = st.lists(st.sampled_from(["a", "b", "", "*", "#", "a*"]), max_size=6).map(".".join)


@settings(max_examples=500, derandomize=True, deadline=None, database=None)
@given(st.lists(keys, max_size=8), keys)
def test_the_trie_agrees_with_a_naive_matcher(patterns, key):
    bindings = [Binding("x", f"q{index}", pattern) for index, pattern in enumerate(patterns)]
    assert Topic(Exchange("x"), bindings).match(key) == [
        each for each in bindings if naive(split(each.key), split(key))
    ]


def test_a_pattern_that_would_make_backtracking_run_for_ever():
    trie = Topic(Exchange("x"), [Binding("x", "q", "#.a." * 60 + "b")])
    assert trie.match("a." * 120 + "c") == []
    assert len(trie.match("a." * 120 + "b")) == 1
