"""The inputs of a result, so that somebody else can repeat it."""

import json
import os
import shlex
from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import version
from typing import Any, NamedTuple

from rabbitsim.analysis.formatting import listing
from rabbitsim.render import report
from rabbitsim.scenario import Scenario, ScenarioInput


class Inputs(NamedTuple):
    line: str  # the versions and the seed
    blocks: dict[str, str]  # by heading: the command, and each scenario as it was written

    def html(self) -> str:
        return report.paragraphs([self.line]) + report.listings(self.blocks)


def inputs_of(
    command: str,
    given: Sequence[tuple[ScenarioInput, Scenario]],
    versions: Iterable[str],
    options: Sequence[str],
    handlers: Iterable[str] | None = None,
) -> Inputs:
    texts = {}
    for source, scenario in given:
        if isinstance(source, Mapping):
            name = f"scenario-{[each for each, _ in given].index(source) + 1}.yaml"
            texts[name] = json.dumps(source, indent=2, default=str)  # JSON is YAML too
        else:
            name = os.fspath(source)
            texts[name] = scenario.origin.text.strip()
    seeds = ", ".join(dict.fromkeys(str(scenario.seed) for _, scenario in given))
    line = f"rabbitsim {version('rabbitsim')}, RabbitMQ {', '.join(dict.fromkeys(versions))}, seed {seeds}."
    if handlers:
        line += f" The command leaves out the Python handler of {listing(list(handlers))}, so its results will differ."
    return Inputs(line, {"To repeat it": shlex.join(["rabbitsim", command, *texts, *options]), **texts})


def option(name: str, pairs: Mapping[str, Any] | None) -> list[str]:
    """Return the words of a repeated option, such as `--set a=1 --set b=2`."""
    return [word for key, value in (pairs or {}).items() for word in (name, f"{key}={typed(value)}")]


def typed(value: Any) -> str:
    """Return a value as it is typed on the command line."""
    is_plain = isinstance(value, str) and value.replace(".", "").replace("/", "").replace("-", "").isalnum()
    return value if is_plain else json.dumps(value, default=str)
