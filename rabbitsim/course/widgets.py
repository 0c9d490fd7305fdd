"""Sliders over a function that draws. Without ipywidgets, and in a saved notebook, the first picture remains."""

from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.util import find_spec
from inspect import signature
from typing import Any

from rabbitsim.errors import InputError

LONGEST_READOUT = 12  # characters. A slider would cut off more, and the caption has the value too


def sliders(draw: Callable[..., object], **choices: Sequence[Any]) -> None:
    """Show what `draw` returns, with a slider for each argument named. A slider starts at its argument's default."""
    defaults = {name: parameter.default for name, parameter in signature(draw).parameters.items()}
    for name, options in choices.items():
        if name not in defaults or not options:
            raise InputError(f"the slider '{name}' needs some values, and an argument of that name in the function.")
    values = {name: defaults[name] if defaults[name] in options else options[0] for name, options in choices.items()}
    display = import_module("IPython.display").display

    def caption() -> dict[str, str]:
        return {"text/plain": ", ".join(f"{name} = {value}" for name, value in values.items())}

    def moved(change: Any) -> None:
        values[change.owner.description] = change.new
        try:
            picture.update(draw(**values))
        except Exception as error:  # or it would go to a log, and the old picture would pass for the new
            picture.update({"text/plain": f"{type(error).__name__}: {error}"}, raw=True)
        title.update(caption(), raw=True)

    first = draw(**values)
    if find_spec("ipywidgets"):
        widgets = import_module("ipywidgets")
        look = {"continuous_update": False, "layout": {"width": "40em"}, "style": {"description_width": "7em"}}
        controls = [
            widgets.SelectionSlider(description=name, options=list(choices[name]), value=value, **look)
            for name, value in values.items()
        ]
        for control in controls:
            control.readout = all(len(str(each)) <= LONGEST_READOUT for each in control.options)
            control.observe(moved, "value")
        display(widgets.VBox(controls))
    else:
        print("For sliders, install ipywidgets. Or change the function's defaults, and run the cell again.")
    # Ordinary outputs and not part of the widget, so that they are saved with the notebook.
    title = display(caption(), raw=True, display_id=True)
    picture = display(first, display_id=True)
