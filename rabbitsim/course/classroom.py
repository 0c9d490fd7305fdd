"""Reads the progress files of a class, and shows who solved which exercise."""

import os
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from rabbitsim.analysis.tables import TextTable
from rabbitsim.course.attempts import FORMAT, Attempt, ProgressFile
from rabbitsim.errors import InputError
from rabbitsim.render import report
from rabbitsim.scenario.input_file import read_input
from rabbitsim.text import natural, plural

MOST_STUCK = 5  # exercises in the second table
LEGEND = "ok 2: solved at the second attempt. STUCK 4: four attempts, and not solved. A dash: not tried."


class Standing(NamedTuple):
    """How far one learner is with one exercise."""

    solved: bool
    attempts: int  # up to the first attempt that solved the exercise

    def __str__(self) -> str:
        return f"{'ok' if self.solved else 'STUCK'} {self.attempts}"


class ClassProgress:
    def __init__(self, learners: dict[str, dict[str, Standing]], warnings: list[str]) -> None:
        """`learners` has each learner's standing in each exercise that the learner has tried."""
        self.learners, self.warnings = learners, warnings
        self.exercises = sorted({name for tried in learners.values() for name in tried}, key=natural)

    def headline(self) -> list[str]:
        stuck = "" if self.stuck() else " Nobody is stuck."
        return [
            f"{plural(len(self.learners), 'learner')} tried {plural(len(self.exercises), 'exercise')}.{stuck}",
            LEGEND,
        ]

    def stuck(self) -> dict[str, dict[str, int]]:
        """For each exercise: the learners who are stuck, with their attempts. The worst exercise comes first."""
        stuck: dict[str, dict[str, int]] = {name: {} for name in self.exercises}
        for learner, tried in self.learners.items():
            for name, standing in tried.items():
                if not standing.solved:
                    stuck[name][learner] = standing.attempts
        worst_first = sorted(stuck, key=lambda name: (-len(stuck[name]), -sum(stuck[name].values())))
        return {name: stuck[name] for name in worst_first if stuck[name]}

    def tables(self) -> list[TextTable]:
        everyone = [
            [learner, str(sum(each.solved for each in tried.values()))]
            + [str(tried.get(name, "-")) for name in self.exercises]
            for learner, tried in self.learners.items()
        ]
        hardest = [
            [name, str(len(stuck)), str(sum(stuck.values())), str(self._solvers(name))]
            for name, stuck in list(self.stuck().items())[:MOST_STUCK]
        ]
        tables = [TextTable(["learner", "solved", *self.exercises], everyone)]
        header = ["most are stuck on", "learners stuck", "their attempts", "learners who solved it"]
        return [*tables, TextTable(header, hardest)] if hardest else tables

    def _solvers(self, exercise: str) -> int:
        return sum(exercise in tried and tried[exercise].solved for tried in self.learners.values())

    def _repr_html_(self) -> str:
        return report.tables_html(self.headline(), self.tables(), self.warnings)

    def __repr__(self) -> str:
        return report.tables_text(self.headline(), self.tables(), self.warnings)


def class_progress(*sources: str | os.PathLike[str]) -> ClassProgress:
    """Read progress files, or folders of them. Files with the same learner's name are joined.

    A file that cannot be used gets a warning, so that one learner's mistake does not hide the whole class.
    """
    names: dict[str, str] = {}
    attempts: dict[str, set[Attempt]] = {}
    problems: list[InputError] = []
    for path in dict.fromkeys(_files_in(map(Path, sources))):
        try:
            progress = _read(path)
        except InputError as problem:
            problems.append(problem)
            continue
        key = " ".join(unicodedata.normalize("NFKC", progress.name).casefold().split())
        names.setdefault(key, progress.name)
        attempts.setdefault(key, set()).update(progress.attempts)
    if not names:
        raise problems[0] if problems else InputError("name the learners' progress files, or the folder that has them.")
    learners = {names[key]: _standings(attempts[key]) for key in sorted(names, key=natural)}
    return ClassProgress(learners, [f"{problem} The table leaves it out." for problem in problems])


def _files_in(sources: Iterable[Path]) -> Iterator[Path]:
    """Learning platforms put each learner's file into a folder of its own. Hidden files are backups and metadata."""
    for source in sources:
        found = sorted(source.rglob("*.[jJ][sS][oO][nN]")) if source.is_dir() else []
        visible = [each for each in found if not any(part[0] == "." for part in each.relative_to(source).parts)]
        yield from visible or [source]


def _read(path: Path) -> ProgressFile:
    if path.is_dir():
        raise InputError("this folder has no progress file. Their names look like progress-Ana.json.", path)
    text = read_input(path).text()
    if '"rabbitsim_progress"' not in text:
        raise InputError("this is not a progress file. A learner saves one with save_progress, or on the site.", path)
    try:
        return ProgressFile.model_validate_json(text)
    except ValidationError as error:
        for each in error.errors():
            if each["loc"] == ("rabbitsim_progress",) and isinstance(each["input"], int) and each["input"] > FORMAT:
                raise InputError(
                    f"this progress file has format {each['input']}. Upgrade rabbitsim to read it.", path
                ) from None
        raise InputError("this progress file is damaged. Ask the learner to save it again.", path) from None


def _standings(attempts: set[Attempt]) -> dict[str, Standing]:
    standings: dict[str, Standing] = {}
    for attempt in sorted(attempts, key=lambda each: (each.time, each.solved)):
        so_far = standings.get(attempt.exercise, Standing(False, 0))
        if not so_far.solved:
            standings[attempt.exercise] = Standing(attempt.solved, so_far.attempts + 1)
    return standings
