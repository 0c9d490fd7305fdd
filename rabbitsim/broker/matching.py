"""Which bindings of one exchange match a message: the four exchange types."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from rabbitsim.model.topology import Binding, Table

X_MATCH = ("all", "any", "all-with-x", "any-with-x")

Matcher = Callable[[str, Table], Iterable[Binding]]  # from a routing key and headers to the bindings that match


def matcher(exchange_type: str, bindings: Sequence[Binding]) -> Matcher:
    if exchange_type == "fanout":
        return lambda key, headers: bindings
    if exchange_type == "headers":
        return lambda key, headers: [binding for binding in bindings if headers_match(binding, headers)]
    if exchange_type == "topic":
        trie = TopicTrie(bindings)
        return lambda key, headers: trie.match(key)
    by_key = defaultdict(list)
    for binding in bindings:
        by_key[binding.key].append(binding)
    return lambda key, headers: by_key.get(key, ())


def words(key: str) -> list[str]:
    """The empty key has no words, but an empty word beside a dot counts."""
    return key.split(".") if key else []


class _Node:
    def __init__(self, word: str = "") -> None:
        self.word = word
        self.children: dict[str, _Node] = {}
        self.ends: list[int] = []  # the bindings whose last word this is


class TopicTrie:
    """Binding keys as a tree of words, in which `*` takes one word and `#` any number, none included.

    All ways through the tree are followed at once, a word at a time, so no pattern can cause backtracking.
    """

    def __init__(self, bindings: Sequence[Binding]) -> None:
        self.bindings = bindings
        self.root = _Node()
        for index, binding in enumerate(bindings):
            node = self.root
            for word in words(binding.key):
                node = node.children.setdefault(word, _Node(word))
            node.ends.append(index)

    def match(self, key: str) -> list[Binding]:
        reached = _past_hashes([self.root])
        for word in words(key):
            stay = [node for node in reached if node.word == "#"]
            step = [node.children[edge] for node in reached for edge in (word, "*") if edge in node.children]
            reached = _past_hashes(stay + step)
        return [self.bindings[index] for index in sorted(index for node in reached for index in node.ends)]


def _past_hashes(nodes: list[_Node]) -> set[_Node]:
    """These nodes, and those that follow them by a `#` that takes no word."""
    reached = set()
    while nodes:
        if (node := nodes.pop()) not in reached:
            reached.add(node)
            if "#" in node.children:
                nodes.append(node.children["#"])
    return reached


def header_holds(name: str, wanted: Any, headers: Table) -> bool:
    """A void value asks only that the header be there."""
    return name in headers and (wanted is None or same_value(wanted, headers[name]))


def headers_match(binding: Binding, headers: Table) -> bool:
    combine = any if binding.needs_any else all
    return combine(header_holds(name, wanted, headers) for name, wanted in binding.conditions.items())


def same_value(one: Any, other: Any) -> bool:
    """Python holds 1, 1.0 and True equal; AMQP does not."""
    return bool(one == other) and all(isinstance(one, kind) == isinstance(other, kind) for kind in (bool, float))
