"""An animation as one HTML custom element that needs nothing else. `player.js` shows it."""

import base64
import gzip
import hashlib
import json
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from functools import cache
from html import escape
from importlib.resources import files
from typing import Any, Generic, TypeVar

from rabbitsim.analysis.sentences import message_name
from rabbitsim.model.trace import SECOND
from rabbitsim.render.diagram.geometry import Layout, PlacedNode, Point
from rabbitsim.render.diagram.graph import Emphasis
from rabbitsim.render.diagram.lettering import FAMILY
from rabbitsim.render.diagram.scene import Mark, Shape, scene
from rabbitsim.render.diagram.svg import mark_to_svg
from rabbitsim.render.diagram.themes import THEMES
from rabbitsim.render.player.frames import Animation, Look
from rabbitsim.render.player.sprites import RADIUS, Sprite, styles
from rabbitsim.render.player.steps import lives
from rabbitsim.text import printable

T = TypeVar("T", bound=Hashable)
LIGHT, DARK = THEMES["light"], THEMES["dark"]
MOST_FOLLOWED = 40  # messages of one step that the reader can choose to follow


class _Numbering(Generic[T]):
    """Each value is stored once, and referred to by its number."""

    def __init__(self) -> None:
        self.numbers: dict[T, int] = {}

    def __call__(self, value: T) -> int:
        return self.numbers.setdefault(value, len(self.numbers))

    def all(self, values: Iterable[T]) -> list[int]:
        return [self(value) for value in sorted(values)]  # type: ignore[type-var]

    def written(self, write: Callable[[T], Any]) -> list[Any]:
        return [write(value) for value in self.numbers]


def element(animation: Animation, poster: bytes, title: str) -> str:
    """The poster shows until the script has run, and where it cannot."""
    tag, script = _script()
    text = json.dumps(_data(animation, title), separators=(",", ":"))
    packed = base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()
    width = min(round(animation.layout.width * 1.25), 1100)
    return (
        f'<{tag} class="rabbitsim-player" style="display:block" data-film="{packed}">'
        f'<img alt="One step of the run {escape(printable(title))}" width="{width}" style="max-width:100%;height:auto" '
        f'src="data:image/png;base64,{base64.b64encode(poster).decode()}">'
        "<p><small>This is one step of the player. To play it, run the cell or trust the notebook; "
        f"in a browser, allow scripts.</small></p></{tag}>\n<script>{script}</script>"
    )


@cache
def _script() -> tuple[str, str]:
    """The element's tag and its script. A page defines a tag only once, so each version of the script has its own."""
    folder = files(__package__)
    script, style = (
        "\n".join(map(str.strip, (folder / name).read_text("utf-8").splitlines()))
        for name in ("player.js", "player.css")
    )
    tag = f"rabbitsim-player-{hashlib.sha256((script + style).encode()).hexdigest()[:8]}"
    return tag, f"((TAG, STYLE) => {{\n{script}\n}})({json.dumps(tag)}, {json.dumps(style)})"


def _data(animation: Animation, title: str) -> dict[str, Any]:
    """What `player.js` reads. A frame lists only what comes or goes, so it serves a step forward or a step back."""
    layout, trace, follow = animation.layout, animation.rows.trace, animation.window.follow
    sprites, looks, texts = _Numbering[Sprite](), _Numbering[Look](), _Numbering[str]()
    paths, colours = _Numbering[tuple[Point, ...]](), _Numbering[tuple[str, str]]()

    def colour(light: str | None, dark: str | None) -> str:
        return f"var(--c{colours((light, dark))})" if light and dark else "none"

    def svg(part: Layout) -> str:
        return "".join(_svg(one, two, colour) for one, two in zip(scene(part, LIGHT), scene(part, DARK), strict=True))

    def drawn(look: Look) -> str:
        part, bare = animation.drawn(look), replace(layout, nodes=(), edges=(), frames=(), legend=())
        return svg(replace(bare, nodes=(part,)) if isinstance(part, PlacedNode) else replace(bare, edges=(part,)))

    frames, steps, previous = [], {}, animation.frames[0]._replace(sprites=frozenset(), looks=frozenset())
    for number, frame in enumerate(animation.frames):
        steps.update({row.number: number for row in frame.step})
        messages = [each for each in dict.fromkeys(row.message for row in frame.step) if each]
        trips = [[sprites(t.sprite), paths(tuple(t.path)), sprites(t.origin) if t.origin else -1] for t in frame.trips]
        frames.append(
            {
                "time": frame.time / SECOND,
                "caption": frame.caption,
                "aside": frame.aside,
                "sprites": sprites.all(frame.sprites ^ previous.sprites),
                "looks": looks.all(frame.looks ^ previous.looks),
                "marks": sprites.all(frame.marks),
                "trips": trips,
                "messages": [each for n, each in enumerate(messages) if n < MOST_FOLLOWED or each == follow],
                "trouble": frame.is_trouble,
            }
        )
        previous = frame

    seen = {sprite.message for sprite in sprites.numbers} | {n for frame in frames for n in frame["messages"]}  # type: ignore[attr-defined]
    told = {
        message: {
            "name": printable(message_name(message, trace.labels.get(message))),
            "rows": [[t if t is None else t / SECOND, texts(text), steps.get(row)] for row, t, text in life],
        }
        for message, life in lives(animation.rows, sorted((seen | {follow or 0}) - {0}), animation.window.first)
    }
    parts = [("edge", at) for at in range(len(layout.edges))] + [("node", at) for at in range(len(layout.nodes))]
    light, dark = styles(LIGHT), styles(DARK)
    layers = list(light)
    data = {
        "title": printable(title),
        "note": animation.note,
        "follow": follow,
        "size": [layout.width, layout.height],
        "font": f"{FAMILY}, Verdana, sans-serif",
        "radius": RADIUS,
        "backdrop": svg(replace(layout, nodes=(), edges=())),
        "parts": [drawn(Look(part, Emphasis.PLAIN)) for part in parts],
        "looks": looks.written(lambda look: [parts.index(look.part), drawn(look)]),
        "styles": [
            {**one._asdict(), "name": key}
            | {paint: colour(getattr(one, paint), getattr(dark[key], paint)) for paint in ("fill", "stroke", "ink")}
            for key, one in light.items()
        ],
        "sprites": sprites.written(lambda s: [*_rounded(s.box), layers.index(s.style), s.text, s.message]),
        "paths": paths.written(lambda path: [_rounded(point) for point in (*path[:-1:2], path[-1])]),
        "frames": frames,
        "lives": told,
        "texts": texts.written(str),
        "page": {
            key: colour(getattr(LIGHT, key), getattr(DARK, key)) for key in ("paper", "ink", "muted", "blue", "red")
        },
    }
    return data | {"colours": colours.written(list)}


def _rounded(numbers: Iterable[float]) -> list[float]:
    return [round(number, 1) for number in numbers]


def _svg(mark: Mark, dark: Any, colour: Callable[[str | None, str | None], str]) -> str:
    """A mark as SVG, with its colours as CSS variables, so that one drawing serves both themes."""
    if isinstance(mark, Shape):
        fill = mark.fill and colour(mark.fill, dark.fill)
        return mark_to_svg(mark._replace(fill=fill, stroke=mark.stroke and colour(mark.stroke, dark.stroke)))
    return mark_to_svg(mark._replace(colour=colour(mark.colour, dark.colour)))
