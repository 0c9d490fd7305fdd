"""Runs every notebook. It needs Jupyter, so `pytest` leaves it out unless it is named:

pytest tests/course/executed.py
"""

import time

import nbformat
import pytest

from tests.course import lessons

SECONDS = 20


@pytest.fixture(scope="module", params=lessons.NOTEBOOKS, ids=lambda path: path.stem)
def run(request):
    """The saved notebook; a fresh run of it, with each solution as a cell after its exercise; and the time taken."""
    saved, fresh = lessons.read(request.param), lessons.read(request.param)
    for cell, solution in list(lessons.exercises(fresh)):
        solved = nbformat.v4.new_code_cell(solution, metadata={"tags": ["solution"]})
        fresh.cells.insert(fresh.cells.index(cell) + 1, solved)
    began = time.monotonic()
    lessons.execute(fresh)  # raises if any cell does
    return saved, fresh, time.monotonic() - began


def verdicts(notebook, tag):
    return [lessons.text_of(cell).splitlines()[-1] for cell in notebook.cells if tag in cell.metadata.get("tags", ())]


def test_it_runs_quickly(run):
    assert run[2] < SECONDS


def test_unsolved_exercises_get_a_hint(run):
    for verdict in verdicts(run[1], "exercise"):
        assert verdict.startswith("Not yet. ")
        assert not verdict.startswith(("Not yet. The check", "Not yet. This check")), "not a hint on the exercise"


def test_solutions_pass(run):
    saved, fresh, _ = run
    solved = [verdict.partition(" ")[0] for verdict in verdicts(fresh, "solution")]
    assert solved == ["Solved."] * len(list(lessons.exercises(saved)))


def test_a_fresh_run_is_small_and_has_a_picture(run):
    fresh = run[1]
    assert len(nbformat.writes(fresh).encode()) < 1_000_000
    outputs = [output for cell in fresh.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert not [output for output in outputs if output.get("name") == "stderr"]


def test_the_saved_text_is_what_a_run_prints(run):
    """The prose is held to the saved outputs, so these must be today's."""
    saved, fresh, _ = run
    now = {cell.id: lessons.text_of(cell) for cell in fresh.cells}
    for cell in saved.cells:
        assert lessons.text_of(cell) == now[cell.id], "Save new outputs: python -m tests.course.lessons"


def test_moving_a_slider_replaces_the_picture():
    show = "from rabbitsim.course import sliders\nsliders(lambda n=2: 60 // n, n=[0, 2, 3])"
    move = """
import gc, ipywidgets
next(each for each in gc.get_objects() if type(each) is ipywidgets.SelectionSlider).value = {}
"""
    for value, shown in ((3, "n = 3\n20"), (0, "n = 0\nZeroDivisionError")):
        cells = [nbformat.v4.new_code_cell(source) for source in (show, move.format(value))]
        notebook = lessons.execute(nbformat.v4.new_notebook(cells=cells))
        assert lessons.text_of(notebook.cells[0]).startswith(shown)
