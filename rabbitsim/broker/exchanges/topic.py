"""A topic exchange: keys are words between dots. In a binding's key, `*` takes one word and `#` any number."""

from collections.abc import Sequence

from rabbitsim.model.message import Message
from rabbitsim.model.topology import Binding, Exchange


def words(key: str) -> list[str]:
    """The empty key has no words, but an empty word beside a dot counts."""
    return key.split(".") if key else []


class _Branch:
    def __init__(self, word: str = "") -> None:
        self.word = word
        self.children: dict[str, _Branch] = {}
        self.ends: list[int] = []  # the bindings whose last word this is


class Topic:
    """The binding keys form a tree of words.

    All ways through the tree are followed at once, a word at a time, so no pattern can cause backtracking.
    """

    def __init__(self, exchange: Exchange, bindings: Sequence[Binding]) -> None:
        self.bindings = bindings
        self.root = _Branch()
        for index, binding in enumerate(bindings):
            branch = self.root
            for word in words(binding.key):
                branch = branch.children.setdefault(word, _Branch(word))
            branch.ends.append(index)

    def match(self, key: str, message: Message | None = None) -> list[Binding]:
        reached = _past_hashes([self.root])
        for word in words(key):
            stay = [branch for branch in reached if branch.word == "#"]
            step = [branch.children[edge] for branch in reached for edge in (word, "*") if edge in branch.children]
            reached = _past_hashes(stay + step)
        return [self.bindings[index] for index in sorted(index for branch in reached for index in branch.ends)]


def _past_hashes(branches: list[_Branch]) -> set[_Branch]:
    """These branches, and those that follow them by a `#` that takes no word."""
    reached = set()
    while branches:
        if (branch := branches.pop()) not in reached:
            reached.add(branch)
            if "#" in branch.children:
                branches.append(branch.children["#"])
    return reached
