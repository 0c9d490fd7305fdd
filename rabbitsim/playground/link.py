"""Decides what a link holds besides the scenario's text, so that it holds nothing that the user has deleted.

Steps by hand remember earlier versions of the scenario, and the headers of their messages. A link keeps only the
values of an earlier version, without its comments. A "deleted word" is a name or a value that is no longer in the
scenario. Each deleted word is taken out, if the steps still do the same to every message without it.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from rabbitsim.errors import InputError
from rabbitsim.model.topology import Route
from rabbitsim.model.trace import Refusal
from rabbitsim.playground.by_hand.session import YOU, parse_headers, replayed, step_of
from rabbitsim.playground.canvas import View
from rabbitsim.playground.draft import Draft, draft_of
from rabbitsim.playground.editing.parts import Part
from rabbitsim.playground.editing.rewriter import as_text
from rabbitsim.render.player.moves import Json
from rabbitsim.scenario.writing import inline

# For each step, its earlier scenario and its headers as values. A step may have neither.
History = list[tuple[Json | None, Json | None]]


def view_for_link(draft: Draft, view: View) -> Json:
    """Leave out the places of deleted boxes, because a place bears the name of its box."""
    names = {"", *_words(draft.raw)}

    def exists(owner: str) -> bool:
        part = Part.of(owner)
        return owner == YOU or (":" in owner and (part.name in names or part.name.startswith("amq.")))

    places = {place: at for place, at in view.places.items() if exists(place.partition("|")[2])}
    return {"places": places, "shape": view.shape} if places else {}


def steps_for_link(draft: Draft, steps: list[Json]) -> list[Json]:
    try:
        return _Cleaner(draft, steps).clean()
    except InputError:  # the steps do not fit this scenario, so no page could replay them
        return []


class _Cleaner:
    def __init__(self, draft: Draft, steps: list[Json]) -> None:
        self.draft, self.steps = draft, steps
        self.history: History = [
            (None if step.text is None else draft_of(step.text).raw, parse_headers(step.headers) or None)
            for step in map(step_of, steps)
        ]

    def clean(self) -> list[Json]:
        if deleted := self._deleted_words():
            self.outcome = _outcome(self.draft, self.steps)
            needed = set(_words(self.outcome))
            self._take_out([word for word in deleted if word not in needed])
        return self._as_steps(self.history)

    def _deleted_words(self) -> list[str]:
        """Return the last word first, because an event or a client comes after the parts that it needs."""
        now = self.draft.raw
        kept = set(_words(now))
        # A binding may still read a header of a waiting message, such as when the message is dead-lettered.
        readable = set(_words([value for key, value in now.items() if key.lower() != "publishers"]))
        for _, headers in self.history:
            kept.update(_words([value for name, value in (headers or {}).items() if name in readable]))
        return [word for word in reversed(dict.fromkeys(_words(self.history))) if word not in kept]

    def _take_out(self, words: list[str]) -> None:
        """Try all words at once, which usually works. Otherwise try each half of them."""
        gone, now = set(words), self.draft.raw
        shorter = [(_without(values, gone, now), _without(headers, gone, None)) for values, headers in self.history]
        if not words or self._accept(shorter):
            return
        if half := len(words) // 2:
            self._take_out(words[:half])
            self._take_out(words[half:])
        else:  # the steps may need some name or value here, but not this one
            taken = set(_words([self.history, now]))
            stand_in = next(name for n in range(1, len(taken) + 2) if (name := f"deleted-{n}") not in taken)
            self._accept(_replaced(self.history, words[0], stand_in))

    def _accept(self, history: History) -> bool:
        with suppress(InputError):
            if _outcome(self.draft, self._as_steps(history)) == self.outcome:
                self.history = history
                return True
        return False

    def _as_steps(self, history: History) -> list[Json]:
        steps, now, previous = [], as_text(self.draft.raw), None
        for original, (values, headers) in zip(self.steps, history, strict=True):
            step = {key: value for key, value in original.items() if key not in ("text", "headers")}
            if headers:
                step["headers"] = inline(headers)[1:-1]
            if values is not None and (text := as_text(values)) != previous:
                step["text"], previous = self.draft.text if text == now else text, text
            steps.append(step)
        return steps


def _outcome(draft: Draft, steps: list[Json]) -> list[object]:
    """Return what the steps do to each message, and the state in which they leave the messages and the consumers."""
    session = replayed(steps, draft)
    server_named: dict[str, int] = {}  # the number in such a name depends on how many other queues were declared

    def queue(name: str) -> str | int:
        return server_named.setdefault(name, len(server_named)) if name.startswith("amq.gen-") else name

    outcome: list[object] = [session.node.env.now]
    for time, message, fact in session.node.trace.rows():
        if isinstance(route := fact.detail, Route):
            exchanges = [visit.exchange.name for visit in route.visits]
            outcome.append((message, exchanges, queue(route.key), [*map(queue, route.queues)]))
        elif isinstance(fact.detail, Refusal):
            outcome.append((fact.client, fact.detail.code))
        elif message:
            outcome.append((time, message, fact.kind, queue(fact.queue), fact.client, fact.detail))
    consumers, queues = session.consumers.values(), session.node.vhost.queues
    outcome += [(each.name, each.is_up, [entry.delivery_tag for entry in each.held]) for each in consumers]
    entries = [entry for each in queues.values() for entry in each.ready]
    entries += [entry for each in consumers for entry in each.held]
    return [*outcome, {entry.copy: (entry.expires, entry.message.size) for entry in entries}]


def _words(node: Any) -> Iterator[str]:
    """Yield every key and every single value."""
    if isinstance(node, str):
        yield node
    elif isinstance(node, dict | list | tuple):
        for item in node.items() if isinstance(node, dict) else node:
            yield from _words(item)


def _without(node: Any, words: set[str], now: Any) -> Any:
    """Return `node` without these words. `now` is today's value at the same place, which replaces a deleted value."""
    if isinstance(node, list):
        return [item for item in node if words.isdisjoint(_words(item))] or None
    if not isinstance(node, dict):
        return now if node in words else node
    now = now if isinstance(now, dict) else {}
    kept = {key: _without(value, words, now.get(key)) for key, value in node.items() if key not in words}
    return {key: value for key, value in kept.items() if value is not None}


def _replaced(node: Any, old: str, new: str) -> Any:
    if isinstance(node, dict):
        return dict(_replaced([*node.items()], old, new))
    if isinstance(node, list | tuple):
        return [_replaced(item, old, new) for item in node]
    return new if node == old else node
