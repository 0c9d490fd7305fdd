"""Play a run, in a notebook, in a page or as pictures.

Python gives a stage (`stage`) and a stream of moves with their sentences (`moves`). The modules in `js/` draw from
those two alone: in a browser (`element`, `live`), or for a file (`stills`). None of it knows a rule of routing.
"""

import base64
import math
import os
from collections.abc import Sequence
from functools import cached_property
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rabbitsim import files
from rabbitsim.analysis.rows import Rows
from rabbitsim.errors import InputError, suggest
from rabbitsim.model.finding import Finding
from rabbitsim.render import report
from rabbitsim.render.player import parts
from rabbitsim.render.player.chapters import Chapter
from rabbitsim.render.player.element import embedded, packed
from rabbitsim.render.player.moves import Json
from rabbitsim.text import printable

if TYPE_CHECKING:
    from rabbitsim.render.diagram.picture import Diagram
    from rabbitsim.render.player.stills import Stills

USUAL_GIF_STEPS, MOST_GIF_STEPS = 48, 300
NO_SCRIPTS = (
    "This is one step of the player. To play it, run the cell or trust the notebook; in a browser, allow scripts."
)
POSTER_WIDTH = 1200  # pixels
STILL_ROWS = 6000  # a picture needs only the rows near its step
LEAD_IN = 30  # rows before trouble, to see what it interrupts


class Player:
    """Shown by itself in a notebook. `save` writes it as a page, an animated GIF or a picture of one step."""

    def __init__(
        self,
        rows: Rows,
        diagram: "Diagram",
        name: str,
        start: float | None = None,
        end: float | None = None,
        message: int | None = None,
        findings: Sequence[Finding] = (),
    ) -> None:
        self._rows, self._diagram, self._name, self._findings = rows, diagram, printable(name), findings
        self._part, self._follow = parts.choose(rows, start, end), message and int(message)
        self._has_start, self._has_end = start is not None, end is not None
        if message is not None and not len(rows.of_message(message)):
            raise InputError(f"nothing was recorded of message {message}.")

    @cached_property
    def _stage(self) -> Json:
        from rabbitsim.render.player.stage import stage

        return stage(self._rows, self._diagram.graphs[0])

    @cached_property
    def _chapters(self) -> list[Chapter]:
        return parts.chapters_of(self._rows, self._findings)

    def _show(self, part: parts.Part, most_rows: int) -> Json:
        moves = parts.recording(self._rows, part, self._chapters, self._follow, most_rows)
        return {"title": self._name, "stage": self._stage, "moves": moves, "follow": self._follow}

    def _stills(self, theme: str, at_trouble: bool = False) -> "Stills":
        """Of the first rows, or of the followed message. With `at_trouble`, a whole run begins at its first trouble."""
        from rabbitsim.render.player.stills import Stills

        part = self._part
        if self._follow:
            return Stills(self._show(part, STILL_ROWS), theme)
        trouble = [chapter.row - LEAD_IN for chapter in self._chapters if chapter.trouble and chapter.text]
        if at_trouble and trouble and trouble[0] > part.first and not (self._has_start or self._has_end):
            part = part._replace(first=trouble[0], start=int(self._rows.times[trouble[0]]))
        part = part._replace(stop=min(part.stop, part.first + STILL_ROWS))
        return Stills(self._show(part, 3 * STILL_ROWS), theme)

    @cached_property
    def _poster(self) -> bytes:
        stills = self._stills("light", at_trouble=True)
        return stills.png(stills.ask("fullest"), POSTER_WIDTH, few_colours=True)

    def html(self, most_rows: int = parts.MOST_IN_PAGE) -> str:
        """An element to put into any page. It brings its own script and style."""
        return self._element(most_rows)

    def _element(self, most_rows: int, **data: str) -> str:
        poster = (
            f'<img alt="One step of the run {escape(self._name)}" width="900" style="max-width:100%;height:auto" '
            f'src="data:image/png;base64,{base64.b64encode(self._poster).decode()}">'
        )
        show = packed(self._show(self._part, most_rows))
        return embedded(f"{poster}<p><small>{NO_SCRIPTS}</small></p>", show=show, **data)

    def save(
        self,
        path: str | os.PathLike[str],
        *,
        theme: str = "light",
        width: int = 960,
        speed: float = 1,
        step: int | None = None,
    ) -> Path:
        """As .html, .gif, .svg or .png. A page adapts to its reader, so the options are for the pictures.

        `width` is in pixels. `step` is the number that the player shows; by default, the first step is drawn.
        """
        path = Path(path)
        format = path.suffix.lower()
        if format not in (".html", ".gif", ".svg", ".png"):
            raise InputError("the name must end in .html, .gif, .svg or .png, which picks the format.", path)
        if theme not in self._stage["themes"]:
            raise InputError(f"there is no theme '{theme}'. {suggest(theme, self._stage['themes'])}")
        if not (200 <= width <= 2000 and 0 < speed < math.inf):
            raise InputError("a picture needs a width of 200 to 2000 pixels, and a speed above 0.")
        if format == ".html":
            files.write(path, report.page(self._name, "", {"Step by step": self.html()}))
        elif format == ".gif":
            files.write(path, self._gif(theme, width, speed))
        else:
            stills, step = self._still(theme, step)
            files.write(path, stills.ask("svg", step, 1) if format == ".svg" else stills.png(step, width))
        return path

    def _still(self, theme: str, step: int | None) -> tuple["Stills", int]:
        from rabbitsim.render.player.stills import Stills

        if step is None:
            stills = self._stills(theme)
            return stills, stills.ask("steps", 2)[-1]
        stills = Stills(self._show(self._part, parts.MOST_IN_PAGE), theme)
        if not (isinstance(step, int) and 0 <= step <= stills.ask("last")):
            raise InputError(f"there is no step {step!r}. This player has steps 0 to {stills.ask('last'):,}.")
        return stills, step

    def _gif(self, theme: str, width: int, speed: float) -> bytes:
        stills = self._stills(theme, at_trouble=True)
        steps = stills.ask("steps", MOST_GIF_STEPS + 2 if self._has_end or self._follow else USUAL_GIF_STEPS + 1)
        if len(steps) - 1 > MOST_GIF_STEPS:
            raise InputError(
                f"a GIF holds at most {MOST_GIF_STEPS} steps, and those reach only to {stills.ask('time', steps[-2])}. "
                "Choose a shorter part with player(start=…, end=…)."
            )
        return stills.gif(steps, width, speed)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        """The PNG is for viewers that show no HTML at all."""
        png = base64.b64encode(self._poster).decode()
        html = self._element(parts.MOST_IN_NOTEBOOK, notebook="")
        return {"text/html": html, "image/png": png, "text/plain": repr(self)}

    def __repr__(self) -> str:
        return f"<Player: from {parts.seconds(self._part.start)} to {parts.seconds(self._part.end)}>"
