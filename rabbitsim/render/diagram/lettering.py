"""How wide text is, in the font that ships with matplotlib, so that a layout is the same on every machine."""

import unicodedata
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import matplotlib
from matplotlib.ft2font import FT2Font

from rabbitsim.render.diagram.graph import Line, TextStyle
from rabbitsim.render.diagram.themes import FONTS

FAMILY = "DejaVu Sans"


def font_file(bold: bool) -> Path:
    return Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans-Bold.ttf" if bold else "DejaVuSans.ttf")


@cache
def _font(bold: bool) -> FT2Font:
    font = FT2Font(str(font_file(bold)))
    font.set_size(100, 72)
    return font


@cache
def advance(character: str, bold: bool) -> float:
    """The width of a character, in ems."""
    font = _font(bold)
    if not font.get_char_index(ord(character)):
        return 0 if unicodedata.combining(character) else 1.15
    return font.load_char(ord(character)).linearHoriAdvance / 65536 / 100


def width(text: str, style: TextStyle) -> float:
    size, bold = FONTS[style]
    return size * sum(advance(character, bold) for character in text)


def extent(lines: Sequence[Line]) -> tuple[float, float]:
    widest = max((width(line.text, line.style) for line in lines), default=0)
    return widest, sum(FONTS[line.style].height for line in lines)
