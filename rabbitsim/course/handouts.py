"""Turns notebooks, with their saved outputs, into HTML pages that need no Jupyter and no network."""

import re
from collections.abc import Mapping
from html import escape
from typing import Any
from urllib.parse import quote, unquote

from markdown_it import MarkdownIt
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

Json = dict[str, Any]

MIME_TYPES = ("text/html", "image/png", "text/plain")
NOTICE = "This is a handout: its cells have been run for you."
STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 62em; margin: 1.5em auto; padding: 0 1em;
       color: #1F2933; background: white; overflow-wrap: break-word }
pre { white-space: pre-wrap; overflow-wrap: anywhere; font-size: .85em; padding: .6em .8em; margin: .6em 0 }
pre:has(code) { background: #f5f6f7 }
img { display: block; max-width: 100%; height: auto; margin: .6em 0 }
blockquote, details { margin: 1em 0; padding: .1em 1em; border-left: 4px solid #8886 }
summary { font-weight: bold; cursor: pointer }
nav { display: flex; flex-wrap: wrap; gap: .3em 2em; align-items: baseline; border-bottom: 1px solid #8884 }
nav details { margin: 0; padding: 0; border: 0 }
nav small { margin-left: auto; color: #4F5B68 }
table { border-collapse: collapse; display: block; overflow-x: auto }
th, td { padding: .2em .8em; border-bottom: 1px solid #8884; text-align: left }
"""


def handouts(notebooks: Mapping[str, Json], playground: str | None) -> dict[str, str]:
    """Return a page for each notebook, by file name. Each page links to the others, and to the `playground` URL."""
    stems = {name.removesuffix(".ipynb"): notebook for name, notebook in notebooks.items()}
    titles = {stem: _title(notebook) or stem for stem, notebook in stems.items()}
    items = "".join(f'<li><a href="{quote(stem)}.html">{escape(title)}</a>' for stem, title in titles.items())
    link = f'<a href="{escape(playground)}" target="playground">Playground</a>' if playground else ""
    menu = f"<nav><details><summary>All lessons</summary><ul>{items}</ul></details>{link}<small>{NOTICE}</small></nav>"
    return {f"{stem}.html": _page(titles[stem], menu + _body(each, notebooks)) for stem, each in stems.items()}


def _title(notebook: Json) -> str | None:
    texts = ("".join(cell["source"]) for cell in notebook["cells"] if cell["cell_type"] == "markdown")
    heading = re.match(r"\s*# +(.+)", next(texts, ""))
    return heading[1] if heading else None


def _body(notebook: Json, others: Mapping[str, Json]) -> str:
    markdown = MarkdownIt("commonmark", {"highlight": lambda code, language, _: _highlighted(code, language)})
    markdown.enable("table")

    def link(found: re.Match[str]) -> str:
        return f'href="{found[1]}.html' if f"{unquote(found[1])}.ipynb" in others else found[0]

    parts = []
    for cell in notebook["cells"]:
        source = "".join(cell["source"])
        if cell["cell_type"] == "markdown":
            for name, pasted in cell.get("attachments", {}).items():
                for kind, content in pasted.items():
                    source = source.replace(f"attachment:{name}", f"data:{kind};base64,{''.join(content)}")
            parts.append(re.sub(r'href="(?:\./)?([^"]*)\.ipynb', link, markdown.render(source)))
        elif cell["cell_type"] == "code":
            parts += [f"<pre><code>{_highlighted(source, 'python')}</code></pre>", *map(_output_html, cell["outputs"])]
    return "\n".join(parts)


def _page(title: str, body: str) -> str:
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{escape(title)}</title>
<style>{STYLE}{HtmlFormatter().get_style_defs("pre code")}</style>
<body data-jp-theme-light="true">
{body}
</html>
"""


def _highlighted(code: str, language: str) -> str:
    try:
        return str(highlight(code, get_lexer_by_name(language), HtmlFormatter(nowrap=True)))
    except ClassNotFound:
        return escape(code)


def _output_html(output: Json) -> str:
    data = {kind: "".join(output["data"][kind]) for kind in MIME_TYPES if kind in output.get("data", {})}
    if "text/html" in data:
        return data["text/html"]
    text = data.get("text/plain") or "".join(output.get("text") or output.get("evalue", ""))
    if "image/png" in data:
        width = output.get("metadata", {}).get("image/png", {}).get("width")
        size = f' width="{width:.0f}"' if width else ""
        return f'<img alt="{escape(text)}"{size} src="data:image/png;base64,{data["image/png"]}">'
    return f"<pre>{escape(text)}</pre>"
