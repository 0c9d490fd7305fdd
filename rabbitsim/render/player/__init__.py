"""Step through a run, in a notebook, in a page or as a GIF.

window → steps → state → gauges and action → frames → element (HTML) or picture (poster, GIF). All of it is read from
the trace, and none of it knows a rule of routing.
"""

import base64
import math
import os
from functools import cached_property
from pathlib import Path
from typing import Any

from rabbitsim import files
from rabbitsim.analysis.rows import Rows
from rabbitsim.errors import InputError, suggest
from rabbitsim.render import report
from rabbitsim.render.diagram.picture import Diagram
from rabbitsim.render.diagram.themes import THEMES
from rabbitsim.render.player.frames import Animation, animate
from rabbitsim.render.player.window import choose, seconds

MOST_BYTES = 850_000  # leaves room under 1 MB for the page or notebook around it
USUAL_GIF_STEPS, MOST_GIF_STEPS = 48, 300


class Player:
    """Shown by itself in a notebook. `save` writes it as a page or an animated GIF."""

    def __init__(
        self,
        rows: Rows,
        diagram: Diagram,
        name: str,
        start: float | None = None,
        end: float | None = None,
        message: int | None = None,
    ) -> None:
        self._rows, self._diagram, self._name = rows, diagram, name
        self._asked, self._window = (start, end, message), choose(rows, start, end, message)

    @cached_property
    def _shown(self) -> tuple[Animation, bytes, str]:
        """The animation, its poster and its HTML, cut down until they fit."""
        from rabbitsim.render.player.element import element
        from rabbitsim.render.player.picture import poster

        window = self._window
        while True:
            animation = animate(self._rows, self._diagram.graphs[0], window)
            picture = poster(animation, THEMES["light"], min(1400, round(animation.layout.width * 1.5)))
            html = element(animation, picture, self._name)
            if len(html) + len(picture) * 4 / 3 <= MOST_BYTES or len(animation.frames) <= 2:
                return animation, picture, html
            window = window._replace(steps=len(animation.frames) // 2, squeezed=True)

    def html(self) -> str:
        """An element to put into any page. It brings its own script and style."""
        return self._shown[2]

    def save(self, path: str | os.PathLike[str], *, theme: str = "light", width: int = 960, speed: float = 1) -> Path:
        """As .html or .gif. The theme, the width in pixels and the speed are a GIF's: a page adapts to its reader."""
        path = Path(path)
        if path.suffix.lower() == ".html":
            files.write(path, report.page(self._name, "", {"Step by step": self.html()}))
        elif path.suffix.lower() == ".gif":
            files.write(path, self._gif(theme, width, speed))
        else:
            raise InputError("the name must end in .html or .gif, which picks the format.", path)
        return path

    def _gif(self, theme: str, width: int, speed: float) -> bytes:
        from rabbitsim.render.player.picture import gif

        if theme not in THEMES:
            raise InputError(f"there is no theme '{theme}'. {suggest(theme, THEMES)}")
        if not (200 <= width <= 2000 and 0 < speed < math.inf):
            raise InputError("a GIF needs a width of 200 to 2000 pixels, and a speed above 0.")
        window = choose(self._rows, *self._asked, USUAL_GIF_STEPS)
        animation = animate(
            self._rows, self._diagram.graphs[0], window._replace(steps=min(window.steps, MOST_GIF_STEPS + 1))
        )
        if len(animation.frames) - 1 > MOST_GIF_STEPS:
            raise InputError(
                f"a GIF holds at most {MOST_GIF_STEPS} steps, and from {seconds(window.start)} those reach only to "
                f"{seconds(animation.frames[-2].time)}. Choose a shorter part with player(start=…, end=…)."
            )
        return gif(animation, THEMES[theme], width, speed)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        """The PNG is for viewers that show no HTML at all."""
        _, picture, html = self._shown
        return {"text/html": html, "image/png": base64.b64encode(picture).decode(), "text/plain": repr(self)}

    def __repr__(self) -> str:
        frames = self._shown[0].frames
        return f"<Player: {len(frames) - 1:,} steps, from {seconds(frames[0].time)} to {seconds(frames[-1].time)}>"
