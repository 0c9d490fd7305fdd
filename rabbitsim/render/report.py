"""Tables as HTML for a notebook and as plain text, and the page `report.html`."""

import base64
from collections.abc import Callable, Iterable, Mapping, Sequence
from html import escape
from itertools import count
from pathlib import Path

from rabbitsim.analysis.tables import TextTable
from rabbitsim.model.finding import Finding
from rabbitsim.render import palette
from rabbitsim.text import CODE, printable

STYLE = """
:root { color-scheme: light dark }
body { font: 16px/1.5 system-ui, sans-serif; color: var(--ink); background: var(--paper); max-width: 1500px;
       margin: 8px auto; padding: 0 clamp(6px, 2vw, 24px); overflow-wrap: break-word }
h1 { margin: .6em 0 0; font-size: 1.7em }
h2 { margin: 1.1em 0 .4em; font-size: 1.2em }
h3 { margin: 1em 0 0; font-size: 1em }
a { color: var(--blue) }
img { display: block; max-width: 100%; height: auto; margin: 1em 0 }
.wide { overflow-x: auto }
.wide img { min-width: 760px }
.wide img[src^="data:image/svg"] { min-width: 0; max-width: none; zoom: 1.17 }
.findings { margin: 0; padding: 0; list-style: none; max-width: 60em }
.findings li { border-left: 4px solid var(--red); padding-left: .7em; margin: .5em 0 }
.findings a { white-space: nowrap }
table { border-collapse: collapse; margin: 1em 0; font-variant-numeric: tabular-nums }
th, td { padding: .2em .8em; border-bottom: 1px solid #8884; white-space: nowrap }
@media (prefers-color-scheme: dark) {
  .wide img { filter: invert(1) hue-rotate(180deg); mix-blend-mode: lighten }
}
"""


def prose(text: str) -> str:
    """Return rabbitsim's own text as HTML, with the parts in backticks formatted as code."""
    pieces = enumerate(map(escape, CODE.split(printable(text))))
    return "".join(f"<code>{piece}</code>" if index % 2 else piece for index, piece in pieces)


def paragraphs(lines: Iterable[str], as_html: Callable[[str], str] = escape) -> str:
    return "".join(f'<p style="margin:.3em 0">{as_html(line)}</p>' for line in lines)


def tables_html(lines: Sequence[str], tables: Sequence[TextTable], warnings: Sequence[str]) -> str:
    def row(tag: str, cells: list[str]) -> str:
        aligned = (
            f'<{tag} style="text-align:{"right" if i else "left"}">{escape(c)}</{tag}>' for i, c in enumerate(cells)
        )
        return f"<tr>{''.join(aligned)}</tr>"

    bodies = "".join(
        f'<div style="overflow-x:auto"><table style="margin:.8em 0"><thead>{row("th", table.header)}</thead>'
        f"<tbody>{''.join(row('td', cells) for cells in table.rows)}</tbody></table></div>"
        for table in tables
    )
    style = f"border-left:4px solid {palette.FAULT};padding-left:.7em;margin:.5em 0;max-width:60em"
    notes = "".join(f'<p style="{style}">{prose(each)}</p>' for each in warnings)
    # The class keeps Jupyter from reading $x$ in a name as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{paragraphs(lines, prose)}{bodies}{notes}</div>'


def tables_text(lines: Sequence[str], tables: Sequence[TextTable], warnings: Sequence[str]) -> str:
    parts = ["\n".join(map(printable, lines))]
    for table in tables:
        rows = [[printable(cell) for cell in cells] for cells in (table.header, *table.rows)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        padded = ([name.ljust(widths[0]), *map(str.rjust, rest, widths[1:])] for name, *rest in rows)
        parts.append("\n".join("  ".join(cells).rstrip() for cells in padded))
    return "\n\n".join(filter(None, [*parts, "\n".join(map(printable, warnings))]))


def listings(texts: Mapping[str, str]) -> str:
    return "".join(f'<h3>{escape(name)}</h3><pre class="wide">{escape(text)}</pre>' for name, text in texts.items())


def image(content: bytes, media_type: str, description: str) -> str:
    """Return an image as HTML. It scrolls on a narrow screen, to stay readable, and is inverted on a dark page."""
    source = f"data:{media_type};base64,{base64.b64encode(content).decode()}"
    return f'<div class="wide"><img alt="{escape(description)}" src="{source}"></div>'


def findings(found: Sequence[Finding]) -> str:
    """Return the findings as an HTML list. A finding with a time or a message links to its chapter in the player."""

    def item(number: int, finding: Finding) -> str:
        link = f' <a href="#finding-{number}">Show it</a>' if finding.time is not None or finding.message else ""
        return f"<li>{prose(finding.text)}{link}</li>"

    return f'<ul class="findings">{"".join(map(item, count(1), found))}</ul>' if found else ""


def page(title: str, description: str, sections: dict[str, str]) -> str:
    """Return a whole HTML page, which needs no other file and no network. Empty sections are left out."""
    body = "\n".join(f"<h2>{escape(heading)}</h2>\n{html}" for heading, html in sections.items() if html)
    return bare_page(title, f"<h1>{escape(title)}</h1>\n{paragraphs([description])}\n{body}")


def has_section(path: Path, heading: str) -> bool:
    """Return whether a saved page has this section, which tells a run's report from a comparison's report."""
    return path.is_file() and f"\n<h2>{heading}</h2>".encode() in path.read_bytes()


def bare_page(title: str, body: str) -> str:
    from rabbitsim.render.diagram.themes import THEMES  # imported late: a table does not need networkx

    light, dark = vars(THEMES["light"]), vars(THEMES["dark"])
    colours = (f"--{name}: light-dark({light[name]}, {dark[name]})" for name in ("paper", "ink", "blue", "red"))
    return (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n<link rel="icon" href="data:,">\n'
        f"<title>{escape(title)}</title>\n<style>:root {{ {'; '.join(colours)} }}{STYLE}</style>\n{body}\n</html>\n"
    )
