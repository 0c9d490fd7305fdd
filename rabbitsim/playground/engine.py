"""The playground's questions and answers, as JSON. Each question brings all that it is about, so that an engine can be
stopped in the middle of a long run and another can take its place."""

import base64
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from rabbitsim.api.diagram import diagram, export
from rabbitsim.api.result import Result
from rabbitsim.errors import InputError
from rabbitsim.playground import describing, traffic
from rabbitsim.playground.by_hand import preview, showing
from rabbitsim.playground.by_hand.session import replayed, step_of
from rabbitsim.playground.canvas import View
from rabbitsim.playground.draft import Draft, draft_of
from rabbitsim.playground.editing import connecting, edits
from rabbitsim.playground.editing.parts import Part, parts_of
from rabbitsim.playground.editing.rewriting import rewritten
from rabbitsim.playground.forms import value_of
from rabbitsim.playground.opening import opened
from rabbitsim.playground.sliders import slide
from rabbitsim.render.player.moves import Json
from rabbitsim.scenario import document
from rabbitsim.scenario.input_file import InputFile
from rabbitsim.simulation import simulate

QUESTIONS = ("open", "read", "edit", "by_hand", "match", "run", "play", "compare", "save")
TELL_EVERY = 0.1  # seconds, of progress


class Playground:
    def __init__(self, send: Callable[[str], object]) -> None:
        """`send` gets any number of {progress} for each question, and then one {answer}, {refusal} or {failure}."""
        self._send = send
        self._told = 0.0
        self._latest: tuple[Draft, Result] | None = None

    def receive(self, message: str) -> None:
        try:
            question = json.loads(message)
            if (name := question.pop("ask")) not in QUESTIONS:
                raise InputError(f"There is no question '{name}'.")
            self._told = time.monotonic()
            reply = {"answer": getattr(self, name)(**question)}
        except InputError as error:
            reply = {"refusal": describing.mistake(error)}
        except Exception as error:  # a fault of ours, or a run too large for the memory. The page must hear of it
            reply = {"failure": f"{type(error).__name__}: {error}"}
        self._send(json.dumps(reply, separators=(",", ":")))

    def _progress(self, share: float | None) -> None:
        if time.monotonic() - self._told > TELL_EVERY:
            self._told = time.monotonic()
            self._send(json.dumps({"progress": share}))

    # Editing.

    def open(self, name: str, content: str, vhost: str | None = None) -> Json:
        try:
            found = opened(InputFile(Path(name), base64.b64decode(content)), vhost)
        except InputError as error:  # its line is not one of the scenario in the page
            raise InputError(f"That file was not opened. {error}") from None
        if not found["text"].strip():
            raise InputError("That file is empty, so it was not opened.")
        return found

    def read(self, text: str) -> Json:
        return describing.described(draft_of(text))

    def edit(self, text: str, view: Json, do: str, part: str, to: Any = None, key: str = "") -> Json:
        draft, arranged, subject = draft_of(text), _view(view), Part.of(part)
        data, selected = document.copy(draft.typed, None), None
        if do in ("set", "slide", "rename", "delete") and subject.section and subject not in parts_of(data):
            raise InputError(f"'{subject.name}' is not in the scenario, so it cannot be changed.")
        match do:
            case "add":
                selected = edits.add(data, subject.section)
            case "set":
                edits.set_value(data, subject, key, value_of(key, to))
            case "slide":
                slide(data, draft.unchecked, subject, key, to)
            case "prefetch":
                for consumer in parts_of(data, "consumers"):
                    edits.set_value(data, consumer, "prefetch", to)
            case "rename":
                selected = edits.rename(data, subject, to.strip())
                arranged = arranged.renamed(subject, selected[0])
            case "delete":
                selected = edits.delete(data, subject)
            case "connect":
                selected = connecting.connect(data, subject, Part.of(to))
            case "disconnect":
                selected = edits.disconnect(data, subject, Part.of(to))
        ids = None if selected is None else [each.id for each in selected]
        return {"text": rewritten(text, data), "view": arranged.model_dump(), "selected": ids}

    # By hand.

    def by_hand(self, text: str, steps: list[Json], view: Json) -> Json:
        return showing.shown(replayed([*map(step_of, steps)], draft_of(text)), _view(view))

    def match(self, text: str, steps: list[Json], step: Json) -> Json:
        return preview.matches(replayed([*map(step_of, steps)], draft_of(text)), step_of(step))

    # With traffic.

    def run(self, text: str) -> Json:
        return traffic.figures(self._result(draft_of(text)))

    def play(self, text: str, view: Json) -> Json:
        return traffic.played(draft_of(text), self._result(draft_of(text)), _view(view))

    def compare(self, text: str) -> Json:
        return traffic.compared(draft_of(text), self._progress)

    def _result(self, draft: Draft) -> Result:
        if not self._latest or self._latest[0] is not draft:
            self._latest = None  # its memory is needed
            run, _ = simulate(draft.runnable, self._progress)
            self._latest = draft, Result(run, draft.runnable.title)
        return self._latest[1]

    def save(self, text: str, format: str) -> str:
        """As `rabbitsim export` and `rabbitsim diagram` would write it."""
        checked = draft_of(text).scenario.origin.data  # so it names no file
        if not checked:
            raise InputError("There is nothing to save yet.")
        if format == "json":
            return json.dumps(export(checked), indent=2, ensure_ascii=False) + "\n"
        return diagram(checked).to_bytes("svg" if format == "svg" else "mmd").decode()


def _view(given: Json) -> View:
    """It may come from a damaged link, and is not worth a refusal."""
    try:
        return View.model_validate(given)
    except ValidationError:
        return View()
