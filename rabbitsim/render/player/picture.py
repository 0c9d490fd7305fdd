"""Frames as pixels: the poster and the GIF. matplotlib draws the diagram, and Pillow what moves on it."""

import io
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from rabbitsim.model.life import Kind
from rabbitsim.render.diagram.drawing import to_picture
from rabbitsim.render.diagram.geometry import Point
from rabbitsim.render.diagram.lettering import font_file
from rabbitsim.render.diagram.themes import Theme
from rabbitsim.render.player.frames import Animation, Frame, Look
from rabbitsim.render.player.sprites import RADIUS, Sprite, styles
from rabbitsim.render.player.window import seconds
from rabbitsim.signatures import MAKER

MOST_PIXELS = 1_500_000
MOST_FRAMES = 700  # Pillow holds all of a GIF in memory, so in a long one messages travel in fewer frames
FINE = 3  # boxes are drawn this many times larger and then reduced, for smooth corners
TRAVEL, PAUSE = 480, 900  # milliseconds for which a step moves, and then stands still


@cache
def _font(size: float, bold: bool) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(font_file(bold), size)


class Painter:
    def __init__(self, animation: Animation, theme: Theme, width: int) -> None:
        self.animation, self.theme, self.styles = animation, theme, styles(theme)
        self.layers = {name: layer for layer, name in enumerate(self.styles)}
        layout = animation.layout
        self.scale = min(width / layout.width, math.sqrt(MOST_PIXELS / (layout.width * layout.height)))
        self.caption_size = max(11, round(layout.width * self.scale / 54))  # pixels
        self._diagram, self._tile = cache(self._draw_diagram), cache(self._draw_tile)

    def _draw_diagram(self, looks: frozenset[Look]) -> Image.Image:
        layout = self.animation.layout
        parts: dict[str, list[Any]] = {"node": list(layout.nodes), "edge": list(layout.edges)}
        for look in looks:
            parts[look.part[0]][look.part[1]] = self.animation.drawn(look)
        layout = replace(layout, nodes=tuple(parts["node"]), edges=tuple(parts["edge"]))
        return Image.open(io.BytesIO(to_picture(layout, self.theme, "png", self.scale)[0])).convert("RGB")

    def _draw_tile(self, name: str, width: float, height: float) -> Image.Image:
        style, scale = self.styles[name], self.scale * FINE
        size = max(1, round(width * self.scale)) * FINE, max(1, round(height * self.scale)) * FINE
        tile = Image.new("RGBA", size)
        pen, box, line = ImageDraw.Draw(tile), (0, 0, size[0] - 1, size[1] - 1), max(1, round(scale))
        pen.rounded_rectangle(box, min(RADIUS * scale, size[1] / 2 - 1), style.fill, style.stroke, line)
        if style.dashed:
            for x in range(4 * line, size[0] - 4 * line, 5 * line):
                pen.rectangle((x, 0, x + 2 * line, size[1]), style.fill)
            for y in range(4 * line, size[1] - 4 * line, 5 * line):
                pen.rectangle((0, y, size[0], y + 2 * line), style.fill)
        return tile.reduce(FINE)

    def paint(self, frame: Frame, sprites: Iterable[Sprite], travellers: Iterable[Sprite] = ()) -> Image.Image:
        diagram = self._diagram(frame.looks)
        picture = Image.new("RGB", (diagram.width, diagram.height + round(self.caption_size * 4.4)), self.theme.paper)
        picture.paste(diagram)
        self._caption(picture, frame, diagram.height)
        self._sprites(picture, [*sorted(sprites, key=lambda each: (self.layers[each.style], each)), *travellers])
        return picture

    def _sprites(self, picture: Image.Image, sprites: Iterable[Sprite]) -> None:
        pen = ImageDraw.Draw(picture)
        for box, name, text, _ in sprites:
            style = self.styles[name]
            if style.fill:
                tile = self._tile(name, box.width, box.height)
                picture.paste(tile, (round(box.x * self.scale), round(box.y * self.scale)), tile)
            x, y = box.centre[0] if style.centred else box.x, box.centre[1] + style.size * 0.36
            font = _font(max(1, style.size * self.scale), style.bold)
            pen.text(
                (round(x * self.scale), round(y * self.scale)), text, style.ink, font, "ms" if style.centred else "ls"
            )

    def _caption(self, picture: Image.Image, frame: Frame, top: int) -> None:
        pen, size = ImageDraw.Draw(picture), self.caption_size
        clock = seconds(frame.time)
        pen.text((picture.width - size, top + size * 0.3), clock, self.theme.muted, _font(size * 0.8, False), "ra")
        lines, font = [""], _font(size, False)
        for word in f"{frame.caption} {frame.aside}".split():
            if lines[-1] and font.getlength(lines[-1] + word) > picture.width - 7.5 * size:
                lines.append("")
            lines[-1] += f"{word} "
        lines = [*lines[:2], lines[2] + "…"] if len(lines) > 3 else lines
        for number, line in enumerate(lines):
            pen.text((size, top + size * (0.1 + 1.3 * number)), line, self.theme.ink, font)


def poster(animation: Animation, theme: Theme, width: int) -> bytes:
    """A PNG of the step that shows most: one of the followed message, the first fault, or the fullest."""

    def interest(frame: Frame) -> tuple[bool, bool, int, bool]:
        followed = any(row.message == animation.window.follow for row in frame.step)
        fault = any(row.fact.kind is Kind.FAULT for row in frame.step)
        return followed, fault, 0 if fault else sum(bool(each.message) for each in frame.sprites), bool(frame.step)

    frame = max(animation.frames, key=interest)
    output = io.BytesIO()
    picture = Painter(animation, theme, width).paint(frame, frame.sprites)
    picture.quantize(palette=_palette(picture), dither=Image.Dither.NONE).save(output, "png")
    return output.getvalue()


def _along(path: Sequence[Point], share: float) -> Point:
    lengths = [0, *accumulate(math.dist(*ends) for ends in pairwise(path))]
    x, y = (float(np.interp(share * lengths[-1], lengths, column)) for column in zip(*path, strict=True))
    return x, y


def gif(animation: Animation, theme: Theme, width: int, speed: float) -> bytes:
    painter, frames = Painter(animation, theme, width), animation.frames
    stages = min(MOST_FRAMES // len(frames) - 1, round(TRAVEL / speed / 60))

    def pictures() -> Iterator[tuple[Image.Image, float]]:
        yield painter.paint(frames[0], frames[0].sprites), PAUSE
        for before, frame in pairwise(frames):
            still = before.sprites - {trip.origin for trip in frame.trips} - before.marks
            for stage in range(stages if frame.trips else 0):
                share = (1 - math.cos(math.pi * (stage + 1) / (stages + 1))) / 2
                travellers = [trip.sprite.at(_along(trip.path, share)) for trip in frame.trips]
                yield painter.paint(frame, still, travellers), TRAVEL / stages
            yield painter.paint(frame, frame.sprites), PAUSE * (3 if frame is frames[-1] else 1)

    # With one palette for all, a frame stores only the pixels that changed.
    samples = [painter.paint(frame, frame.sprites) for frame in frames[:: len(frames) // 6 + 1]]
    swatches = Image.new("RGB", samples[0].size, theme.paper)
    for number, style in enumerate(painter.styles.values()):
        for column, colour in enumerate((style.fill, style.stroke, style.ink)):
            swatches.paste(colour or theme.paper, (column * 20, number * 8, column * 20 + 20, number * 8 + 8))
    palette = _palette(Image.fromarray(np.vstack([np.asarray(each) for each in (*samples, swatches)])))
    images, durations = [], []
    for picture, duration in pictures():
        images.append(picture.quantize(palette=palette, dither=Image.Dither.NONE))
        durations.append(max(20, round(duration / speed, -1)))
    output = io.BytesIO()
    images[0].save(output, "gif", save_all=True, append_images=images[1:], duration=durations, loop=0, comment=MAKER)
    return output.getvalue()


def _palette(samples: Image.Image) -> Image.Image:
    """The commonest colours exactly, so that paper stays paper, and a spread of others for the edges of letters."""
    counted: list[Any] = sorted(samples.getcolors(2**24) or [], reverse=True)
    common = [channel for _, colour in counted[:24] for channel in colour]
    others = samples.quantize(64, Image.Quantize.MAXCOVERAGE).getpalette() or []
    palette = Image.new("P", (1, 1))
    palette.putpalette(common + others[: 3 * 64])
    return palette
