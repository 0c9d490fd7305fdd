"""Sliders over a function that draws, and pictures that suit a dark page."""

import base64
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.util import find_spec
from inspect import signature
from typing import Any

from rabbitsim.errors import InputError

LONGEST_READOUT = 12  # characters. A slider would cut off more, so longer values get buttons

# A kernel cannot know the page's theme. So it draws on white, and the page swaps light and dark but keeps the hues.
DARK_PICTURES = """<style>
body[data-jp-theme-light="false"] .jp-OutputArea-output > img { filter: invert(.93) hue-rotate(180deg) }
</style>"""


def match_theme() -> None:
    """Have JupyterLab darken plots and diagrams while its theme is dark."""
    import_module("IPython.display").display({"text/html": DARK_PICTURES}, raw=True)


def sliders(draw: Callable[..., object], **choices: Sequence[Any]) -> None:
    """Show what `draw` returns, with a slider for each argument named. A slider starts at its argument's default.

    Without ipywidgets, and in a saved notebook, the first picture remains.
    """
    defaults = {name: parameter.default for name, parameter in signature(draw).parameters.items()}
    for name, options in choices.items():
        if name not in defaults or not options:
            raise InputError(f"the slider '{name}' needs some values, and an argument of that name in the function.")
    values = {name: defaults[name] if defaults[name] in options else options[0] for name, options in choices.items()}
    display = import_module("IPython.display").display
    first = draw(**values)
    if not find_spec("ipywidgets"):
        print("For sliders, install ipywidgets. Or change the function's defaults, and run the cell again.")
        display(first)
        return

    def moved(change: Any) -> None:
        values[change.owner.description] = change.new
        try:
            picture.outputs = (_output(draw(**values)),)
        except Exception as error:  # or it would go to a log, and the old picture would pass for the new
            picture.outputs = ({"output_type": "stream", "name": "stderr", "text": f"{type(error).__name__}: {error}"},)

    # The picture is part of the widget's state, which the kernel keeps, so that it outlives a reload of the page.
    widgets, still = import_module("ipywidgets"), _output(first)
    picture = widgets.Output(outputs=(still,))
    controls = [_control(widgets, name, choices[name], value) for name, value in values.items()]
    for control in controls:
        control.observe(moved, "value")
    live = widgets.VBox([*controls, picture])._repr_mimebundle_()
    display(live | still["data"], metadata=still["metadata"], raw=True)


def _control(widgets: Any, name: str, options: Sequence[Any], value: object) -> Any:
    common = {"description": name, "options": list(options), "value": value}
    if any(len(str(each)) > LONGEST_READOUT for each in options):
        return widgets.ToggleButtons(**common, style={"description_width": "7em", "button_width": "auto"})
    look = {"layout": {"width": "40em"}, "style": {"description_width": "7em"}}
    return widgets.SelectionSlider(**common, **look, continuous_update=False)


def _output(shown: object) -> dict[str, Any]:
    """An object as a notebook stores it."""
    data, metadata = import_module("IPython").get_ipython().display_formatter.format(shown)
    data = {kind: base64.b64encode(each).decode() if isinstance(each, bytes) else each for kind, each in data.items()}
    return {"output_type": "display_data", "data": data, "metadata": metadata}
