"""Steps as SVG, PNG and GIF. QuickJS runs the page's own JavaScript to draw them, so files and page always agree."""

import io
import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import quickjs
import resvg_py
from PIL import Image

from rabbitsim.render.diagram.font_metrics import font_file
from rabbitsim.render.player.element import DRAWING, bundle
from rabbitsim.render.player.moves import Json

MAX_PIXELS = 1_500_000
MAX_FRAMES = 500  # Pillow holds a whole GIF in memory, so a long GIF gets fewer frames per step
TRAVEL_MS, PAUSE_MS = 480, 900  # milliseconds: how long a step's messages move, and the pause after that


class Stills:
    def __init__(self, show: Json, theme: str) -> None:
        self._engine = quickjs.Context()
        self._engine.set("show", json.dumps(show))
        self._engine.eval(f"{bundle(*DRAWING, 'stills')}\nconst stills = new Stills(JSON.parse(show), '{theme}');")

    def call(self, method: str, *arguments: Any) -> Any:
        """Call a method of `js/stills.js` and return its result."""
        return json.loads(self._engine.eval(f"JSON.stringify(stills.{method}(...{json.dumps(arguments)}))"))

    def image(self, step: int, width: int, progress: float = 1) -> Image.Image:
        """Draw one step. `progress`, from 0 to 1, is how far the step's messages have travelled."""
        full_width, full_height = self.call("size")
        width = min(width, round((MAX_PIXELS * full_width / full_height) ** 0.5))
        fonts = [str(font_file(bold)) for bold in (False, True)]
        svg = self.call("svg", step, progress)
        png = resvg_py.svg_to_bytes(svg, width=width, font_files=fonts, skip_system_fonts=True)
        return Image.open(io.BytesIO(png)).convert("RGB")

    def png(self, step: int, width: int, few_colours: bool = False) -> bytes:
        image, output = self.image(step, width), io.BytesIO()
        if few_colours:
            image = image.quantize(palette=_palette([image]), dither=Image.Dither.NONE)
        image.save(output, "png")
        return output.getvalue()

    def gif(self, steps: list[int], width: int, speed: float) -> bytes:
        frames_per_step = min(MAX_FRAMES // len(steps) - 1, round(TRAVEL_MS / speed / 60))

        def frames() -> Iterator[tuple[Image.Image, float]]:
            for step in steps:
                for frame in range(frames_per_step if step != steps[0] and self.call("moves", step) else 0):
                    yield self.image(step, width, (frame + 1) / (frames_per_step + 1)), TRAVEL_MS / frames_per_step
                yield self.image(step, width), PAUSE_MS * (3 if step == steps[-1] else 1)

        # When all frames share one palette, a frame stores only the pixels that changed.
        palette = _palette([self.image(step, width) for step in steps[:: len(steps) // 24 + 1]])
        images, durations = [], []
        for image, duration in frames():
            images.append(image.quantize(palette=palette, dither=Image.Dither.NONE))
            durations.append(max(20, round(duration / speed, -1)))
        output = io.BytesIO()
        images[0].save(output, "gif", save_all=True, append_images=images[1:], duration=durations, loop=0)
        return output.getvalue()


def _palette(images: list[Image.Image]) -> Image.Image:
    """Return a palette: the commonest colours exactly, so the background stays exact, and others for smooth text."""
    samples = Image.fromarray(np.vstack([np.asarray(image) for image in images]))
    counted: list[Any] = sorted(samples.getcolors(2**24) or [], reverse=True)
    common = [channel for _, colour in counted[:24] for channel in colour]
    others = samples.quantize(64, Image.Quantize.MAXCOVERAGE).getpalette() or []
    palette = Image.new("P", (1, 1))
    palette.putpalette(common + others[: 3 * 64])
    return palette
