"""The exported playground has no PCRE. A policy's pattern must match there as PCRE matches it, or be refused."""

import os
import random
from types import SimpleNamespace

import pytest

from rabbitsim.errors import InputError
from rabbitsim.model import patterns
from tests.playground.asking import ask

SEEDS = range(int(os.environ.get("RABBITSIM_PATTERN_SEEDS", "4")))
ATOMS = [*"aabbAB1..-_é ", r"\.", r"\-", r"\d", r"\w", r"\W", r"\s", r"\S", r"\x61", r"\n"]
ATOMS += ["[ab]", "[^a]", "[a-c]", r"[\w-.]", "[[:alpha:]]", "[^[:upper:]]", "[]a]"]
ANCHORS = ["^", "$", r"\b", r"\B", r"\A", r"\Z", r"\z"]
GROUPS = ["(", "(", "(?:", "(?=", "(?!", "(?<=", "(?<!", "(?P<n>", "(?<m>"]
REPEATS = [*"*+?*+?", "*?", "+?", "??", "{2}", "{1,}", "{2,}", "{0,2}", "{1,3}?"]
ODD = [*"[]{}()|\\^-,:=.*+?# ", "{0}", "{,2}", "{2,1}", "{1 }", r"\v", r"\h", r"\1", r"\Q", r"\E", r"\K", r"\u0061"]
ODD += [r"\pL", "(?i)", "(?x)", "(?s)", "(?#c)", "(*F)", "(?>", "[:", ":]", "[.", "[^"]


def random_pattern(chance, depth=0):
    def item():
        if (kind := chance.random()) < 0.12:
            return chance.choice(ANCHORS)
        is_group = kind < 0.35 and depth < 3
        atom = f"{chance.choice(GROUPS)}{random_pattern(chance, depth + 1)})" if is_group else chance.choice(ATOMS)
        return atom + (chance.choice(REPEATS) if chance.random() < 0.4 else "")

    return "|".join("".join(item() for _ in range(chance.randint(0, 4))) for _ in range(chance.choice([1, 1, 1, 2])))


def damaged(chance, pattern):
    for _ in range(chance.randint(1, 3)):
        at = chance.randint(0, len(pattern))
        pattern = pattern[:at] + chance.choice(ODD) + pattern[at + chance.randint(0, 1) :]
    return pattern


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_pattern_matches_as_in_pcre_or_is_refused(seed):
    chance, verdicts = random.Random(seed), []
    for _ in range(500):
        pattern = chance.choice(["", "", "^", "(?i)", "^(?i)"]) + random_pattern(chance) + chance.choice(["", "$"])
        pattern = damaged(chance, pattern) if chance.random() < 0.4 else pattern
        for name in ["".join(chance.choices("aaabbAB1.-_é \n\v{,2}]:", k=chance.randint(0, 7))) for _ in range(12)]:
            try:
                verdicts.append(patterns.search_without_pcre(pattern, name).matches)
            except InputError:
                break
            assert patterns.problem_with_pattern(pattern) is None, pattern
            assert verdicts[-1] == patterns.search(pattern, name).matches, (pattern, name)
    assert verdicts.count(True) > 500 < verdicts.count(False)


@pytest.mark.parametrize(
    "pattern",
    [
        "",
        ".*",
        r"^(?!amq\.).*",
        r"^(\w+\.)*dlq$",
        r"^[\w-.]+$",
        r"(?<!\.dlq)$",
        "(?i)^ORDERS",
        r".*\.dlq\Z",
        "^((?!dl).)*$",
    ],
)
def test_usual_patterns_are_not_refused(pattern):
    for name in ("", "amq.gen-1", "orders.eu.dlq", "orders.dlq\n", "x" * 255):
        assert patterns.search_without_pcre(pattern, name).matches == patterns.search(pattern, name).matches


@pytest.mark.parametrize(
    ("pattern", "reason"),
    [("^a{,2}", "from '{,2}' on"), (r"\v", r"from '\v' on"), ("^(a+)+b|a", "backtracks too much")],
)
def test_the_page_says_why_a_pattern_is_refused(pattern, reason, monkeypatch):
    text = f"queues: {{{'a' * 40}: {{}}}}\npolicies:\n  p: {{pattern: '{pattern}', definition: {{max-length: 1}}}}\n"
    monkeypatch.setattr(patterns, "sys", SimpleNamespace(platform="emscripten"))
    mistake = ask("read", text=text)["mistake"]["text"]
    assert "has no PCRE" in mistake and reason in mistake
