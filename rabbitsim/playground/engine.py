"""Answers the page's requests, in JSON. Each request carries all the state that it needs, so the page can stop an
engine in the middle of a long run and start a new engine."""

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
from rabbitsim.playground import advice, description, faults, link, traffic
from rabbitsim.playground.by_hand import page_state, preview
from rabbitsim.playground.by_hand.session import replayed, step_of
from rabbitsim.playground.canvas import View
from rabbitsim.playground.draft import Draft, draft_of
from rabbitsim.playground.editing import arrows, edits
from rabbitsim.playground.editing.parts import Part, parts_of
from rabbitsim.playground.editing.rewriter import rewrite
from rabbitsim.playground.forms import parse_field
from rabbitsim.playground.scenario_text import open_file, runnable_text
from rabbitsim.playground.sliders import slide
from rabbitsim.render.player.moves import Json
from rabbitsim.scenario import document
from rabbitsim.scenario.input_file import InputFile
from rabbitsim.simulation import simulate
from rabbitsim.text import printable

REQUESTS = (
    "open",
    "read",
    "edit",
    "by_hand",
    "match",
    "run",
    "play",
    "try_cures",
    "summary",
    "compare",
    "save",
    "link",
)
PROGRESS_INTERVAL = 0.1  # seconds between two progress reports


class Playground:
    def __init__(self, send: Callable[[str], object]) -> None:
        """For each request, `send` gets any number of {progress}, and then one {answer}, {refusal} or {failure}."""
        self._send = send
        self._last_progress = 0.0
        self._latest: tuple[Draft, Result] | None = None
        self._trials: advice.StepwiseTrials | None = None  # of the latest run

    def receive(self, message: str) -> None:
        try:
            request = json.loads(message)
            if (name := request.pop("ask")) not in REQUESTS:
                raise InputError(f"There is no question '{name}'.")
            self._last_progress = time.monotonic()
            reply = {"answer": getattr(self, name)(**request)}
        except InputError as error:
            reply = {"refusal": description.describe_mistake(error)}
        except Exception as error:  # a bug in rabbitsim, or a run too large for the memory. The page needs a reply
            reply = {"failure": f"{type(error).__name__}: {error}"}
        self._send(json.dumps(reply, separators=(",", ":")))

    def _progress(self, share: float | None) -> None:
        if time.monotonic() - self._last_progress > PROGRESS_INTERVAL:
            self._last_progress = time.monotonic()
            self._send(json.dumps({"progress": share}))

    # Editing.

    def open(self, name: str, content: str, vhost: str | None = None) -> Json:
        try:
            opened = open_file(InputFile(Path(name), base64.b64decode(content)), vhost)
        except InputError as error:  # drop the line number, which does not refer to the scenario in the page
            raise InputError(f"That file was not opened. {error}") from None
        if not opened["text"].strip():
            raise InputError("That file is empty, so it was not opened.")
        return opened

    def read(self, text: str) -> Json:
        return description.describe(draft_of(text))

    def edit(self, text: str, view: Json, do: str, part: str, to: Any = None, key: str = "") -> Json:
        draft, new_view, subject = draft_of(text), _view(view), Part.of(part)
        data, selected = document.copy(draft.raw, None), None
        if do in ("set", "slide", "rename", "delete") and subject.section and subject not in parts_of(data):
            raise InputError(f"'{subject.name}' is not in the scenario, so it cannot be changed.")
        match do:
            case "add":
                selected = edits.add(data, subject.section)
            case "fault":
                faults.add(data, key, *to)
            case "set":
                edits.set_value(data, subject, key, parse_field(key, to))
            case "slide":
                slide(data, draft.unchecked, subject, key, to)
            case "prefetch":
                for consumer in parts_of(data, "consumers"):
                    if consumer.name in to:
                        edits.set_value(data, consumer, "prefetch", to[consumer.name])
            case "rename":
                selected = edits.rename(data, subject, to.strip())
                new_view = new_view.renamed(subject, selected[0])
            case "delete":
                selected = edits.delete(data, subject)
            case "connect":
                selected = arrows.connect(data, subject, Part.of(to))
            case "disconnect":
                selected = edits.disconnect(data, subject, Part.of(to))
        ids = None if selected is None else [each.id for each in selected]
        return {"text": rewrite(text, data), "view": new_view.model_dump(), "selected": ids}

    # By hand.

    def by_hand(self, text: str, steps: list[Json], view: Json) -> Json:
        return page_state.state_of(replayed(steps, draft_of(text)), _view(view))

    def match(self, text: str, steps: list[Json], step: Json) -> Json:
        return preview.matches(replayed(steps, draft_of(text)), step_of(step))

    # With traffic.

    def run(self, text: str) -> Json:
        return traffic.run_figures(self._result(draft_of(text)))

    def play(self, text: str, view: Json, with_tour: bool = False) -> Json:
        return traffic.playback(draft_of(text), self._result(draft_of(text)), _view(view), with_tour)

    def try_cures(self, text: str) -> Json:
        """The page asks again until the answer has the findings."""
        judged = self._trials_of(draft_of(text)).step()
        return {"findings": judged and [printable(each.text) if each else None for each in judged]}

    def summary(self, text: str) -> Json:
        while (judged := self._trials_of(draft_of(text)).step()) is None:
            self._progress(None)
        return self._result(draft_of(text)).summary_with([each for each in judged if each])

    def _trials_of(self, draft: Draft) -> advice.StepwiseTrials:
        result = self._result(draft)  # a new run ends the trials of the run before it
        self._trials = self._trials or advice.StepwiseTrials(draft.runnable, result)
        return self._trials

    def compare(self, text: str) -> Json:
        return advice.compare_prefetch(draft_of(text), self._progress)

    def _result(self, draft: Draft) -> Result:
        if not self._latest or self._latest[0] is not draft:
            self._latest = self._trials = None  # free the previous run's memory first
            run, _ = simulate(draft.runnable, self._progress)
            self._latest = draft, Result(run, draft.runnable.title, draft.runnable, try_cures=False)
        return self._latest[1]

    # Saving and sharing.

    def link(self, text: str, steps: list[Json], view: Json) -> Json:
        draft = draft_of(text)
        return {
            "text": text,
            "steps": link.steps_for_link(draft, steps),
            "view": link.view_for_link(draft, _view(view)),
        }

    def save(self, text: str, format: str) -> str:
        """Return a scenario for `rabbitsim run`, or what `rabbitsim export` or `rabbitsim diagram` would write."""
        checked = draft_of(text).scenario.origin.data  # plain values, so that the output mentions no file name
        if not checked:
            raise InputError("There is nothing to save yet.")
        if format == "yaml":
            return runnable_text(draft_of(text))
        if format == "json":
            return json.dumps(export(checked), indent=2, ensure_ascii=False) + "\n"
        return diagram(checked).to_bytes("svg" if format == "svg" else "mmd").decode()


def _view(given: Json) -> View:
    """Parse a view. An invalid view, such as one from a damaged link, is replaced by the default view."""
    try:
        return View.model_validate(given)
    except ValidationError:
        return View()
