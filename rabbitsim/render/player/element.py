"""The player as one HTML custom element that needs nothing else."""

import base64
import gzip
import hashlib
import json
import re
from functools import cache
from html import escape
from importlib.resources import files

from rabbitsim.render.player.moves import Json

# In the order of their imports. The first ones draw, and need no browser.
DRAWING = ("words", "tape", "stage", "gauges", "action", "picture")
PAGE = ("timeline", "viewport", "life", "page", "transport", "player")


def bundle(*modules: str) -> str:
    """Modules as one plain script, because a notebook or a single file has no URL to import from."""
    source = "\n".join(_read(f"{name}.js") for name in modules)
    return re.sub(r"^/\*\*.*?\*/\s?|^//.*?\n|^import .*?;\n|^export ", "", source, flags=re.MULTILINE | re.DOTALL)


def _read(name: str) -> str:
    return "\n".join(map(str.strip, (files(__package__) / "js" / name).read_text("utf-8").splitlines()))


@cache
def script() -> tuple[str, str]:
    """The element's tag and its script. A page defines a tag only once, so each version of the script has its own."""
    code, style = bundle(*DRAWING, *PAGE), _read("player.css")
    tag = f"rabbitsim-player-{hashlib.sha256((code + style).encode()).hexdigest()[:8]}"
    return tag, f'(() => {{"use strict";\n{code}\ndefinePlayer("{tag}", {json.dumps(style)});\n}})()'


def embedded(inside: str = "", **data: str) -> str:
    """`inside` shows until the script has run, and where it cannot. `data` becomes the element's data- attributes."""
    tag, code = script()
    attributes = "".join(f' data-{name}="{escape(value)}"' for name, value in data.items())
    return (
        f'<{tag} class="rabbitsim-player" style="display:block"{attributes}>{inside}</{tag}>\n<script>{code}</script>'
    )


def packed(show: Json) -> str:
    return base64.b64encode(gzip.compress(json.dumps(show, separators=(",", ":")).encode(), 6, mtime=0)).decode()
