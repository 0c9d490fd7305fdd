import copy
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote

import pytest
import typer

from rabbitsim import InputError, files
from rabbitsim.cli import course as command
from rabbitsim.course.cells import cells_html

LESSONS = list(files.bundled("notebooks").glob("*.ipynb"))


def test_the_default_folder_gets_lessons_and_scenarios(tmp_path):
    start = f"import sys; sys.path.insert(0, {str(files.bundled('notebooks').parent)!r}); import rabbitsim.__main__"
    subprocess.run([sys.executable, "-c", start, "course", "--no-open"], cwd=tmp_path, check=True)
    folder = tmp_path / "rabbitsim-course"
    assert len(list(folder.glob("*.ipynb"))) == len(LESSONS)
    assert (folder / "shop-definitions.json").is_file()
    assert (folder / "scenarios/worker.yaml").read_bytes() == (files.bundled("scenarios") / "worker.yaml").read_bytes()


def test_a_learners_copy_gives_no_answer_away(tmp_path):
    command.course(tmp_path, open_lab=False)
    for path in tmp_path.glob("*.ipynb"):
        assert not any(cell.get("outputs") for cell in json.loads(path.read_bytes())["cells"])
        assert b"<details open>" not in path.read_bytes()


def test_with_answers_the_cells_are_exact(tmp_path):
    command.course(tmp_path, open_lab=False, answers=True)
    for path in files.bundled("notebooks").glob("*.ipynb"):
        assert json.loads((tmp_path / path.name).read_bytes())["cells"] == json.loads(path.read_bytes())["cells"]


@pytest.mark.parametrize("answers", [False, True])
def test_edits_stay_and_deleted_files_come_back(tmp_path, answers):
    command.course(tmp_path, open_lab=False)
    edited = [tmp_path / "01-simple-queue.ipynb", tmp_path / "scenarios/worker.yaml"]
    for path in edited:
        path.write_text("mine")
    (tmp_path / "06-rpc.ipynb").unlink()
    command.course(tmp_path, open_lab=False, answers=answers)
    assert [path.read_text() for path in edited] == ["mine", "mine"]
    assert (tmp_path / "06-rpc.ipynb").is_file()


def test_a_folder_from_an_earlier_release_stays_whole_and_is_told_of_the_new_lessons(tmp_path, capsys):
    folder = tmp_path / "my course"
    folder.mkdir()
    earlier = json.dumps({"cells": [{"cell_type": "markdown", "source": "my notes"}], "metadata": {}})
    (folder / "01-simple-queue.ipynb").write_text(earlier)
    command.course(folder, open_lab=False)
    assert (folder / "01-simple-queue.ipynb").read_text() == earlier
    *_, new = shlex.split("".join(capsys.readouterr()).splitlines()[-1])
    for _ in range(2):
        command.course(Path(new), open_lab=False)
        assert "another release" not in "".join(capsys.readouterr())
    assert "durable=True" in Path(new, "01-simple-queue.ipynb").read_text(encoding="utf-8")


def test_a_copy_is_outdated_when_its_lesson_has_changed_and_not_when_the_learner_edits_it(
    tmp_path, capsys, monkeypatch
):
    command.course(tmp_path, open_lab=False)
    edited = json.loads((tmp_path / "06-rpc.ipynb").read_bytes())
    edited["cells"][0]["source"] = ["my notes"]
    (tmp_path / "06-rpc.ipynb").write_text(json.dumps(edited))
    command.course(tmp_path, open_lab=False)
    assert "another release" not in capsys.readouterr().err

    next_release = command._lessons()
    next_release["01-simple-queue.ipynb"]["cells"][-1]["source"].append("One more sentence.")
    monkeypatch.setattr(command, "_lessons", lambda: copy.deepcopy(next_release))
    command.course(tmp_path, open_lab=False)
    assert "1 notebook from another release" in capsys.readouterr().err
    command.course(tmp_path, html=True)
    [warning] = (line for line in capsys.readouterr().err.splitlines() if "another release" in line)
    assert "01-simple-queue.ipynb" in warning
    assert "One more sentence." in (tmp_path / "01-simple-queue.html").read_text(encoding="utf-8")


def test_the_copies_of_releases_0_4_to_0_6_all_have_one_mark_and_count_as_outdated(tmp_path, capsys):
    (tmp_path / "06-rpc.ipynb").write_text(json.dumps({"cells": [], "metadata": {"rabbitsim": "0.4.0"}}))
    command.course(tmp_path, open_lab=False)
    assert "1 notebook from another release" in capsys.readouterr().err


def test_handouts_link_to_each_other_and_need_no_jupyter(tmp_path, monkeypatch):
    for module in ("jupyterlab", "nbformat", "nbconvert"):
        monkeypatch.setitem(sys.modules, module, None)
    for _ in range(2):  # the second time replaces the first's
        command.course(tmp_path, html=True)
    pages = {path.name: path.read_text(encoding="utf-8") for path in tmp_path.iterdir()}
    assert "url=index.html" in pages.pop("00-start.html")
    assert len(pages) == len(LESSONS)
    links = {link for page in pages.values() for link in re.findall(r'<a href="([^"#:]+)"', page)}
    assert links == set(pages)
    assert all('src="data:image/png' in page for name, page in pages.items() if name[0].isdigit())
    assert not any(words in page for page in pages.values() for words in ("Shift+Enter", "In JupyterLab"))
    for name, page in pages.items():
        for target, anchor in re.findall(r'<a href="([^"#:]*)#([^"]+)"', page):
            assert f' id="{unquote(anchor)}"' in pages[target or name]


def test_a_prediction_hides_what_follows_it_up_to_the_next_heading(tmp_path, monkeypatch):
    monkeypatch.setattr(command, "_lessons", dict)
    texts = ["> **Predict.** How many?", None, "<details open>\n<summary>Why</summary>\n</details>", "Now", None]
    cells = [
        {"cell_type": "markdown", "source": text} if text else {"cell_type": "code", "source": "6 * 7", "outputs": []}
        for text in [None, *texts, "## Next", None]
    ]
    (tmp_path / "ours.ipynb").write_text(json.dumps({"cells": cells, "metadata": {}}))
    for answers, expected in ((False, [2, 3, 5]), (True, [])):
        command.course(tmp_path, html=True, answers=answers)
        page = (tmp_path / "ours.html").read_text("utf-8")
        sections = re.findall(r"<section[^>]*>", page)
        assert [n for n, each in enumerate(sections) if "data-hidden-by" in each] == expected
        assert ("<details open>" in page) == answers
        assert len({*re.findall(r'class="cell" id="(.*?)"', page)}) == 4


@pytest.mark.parametrize("outputs", [[], [{"output_type": "stream", "text": "42"}]])
def test_a_notebook_without_outputs_gets_a_warning(tmp_path, monkeypatch, capsys, outputs):
    monkeypatch.setattr(command, "_lessons", dict)
    cell = {"cell_type": "code", "source": "print(42)", "outputs": outputs}
    (tmp_path / "ours.ipynb").write_text(json.dumps({"cells": [cell], "metadata": {}}))
    command.course(tmp_path, html=True)
    assert ("no saved outputs" in " ".join("".join(capsys.readouterr()).split())) == (not outputs)


@pytest.mark.parametrize("can_run", [False, True])
def test_a_page_asks_for_nothing_that_needs_jupyter(can_run):
    lessons = command._lessons()
    text = "".join(html for each in lessons.values() for html in cells_html(each, {}, can_run=can_run, answers=True))
    for words in ("save_progress", "<code>scenarios</code>", "<code>rabbitsim playground</code>"):
        assert text.count(words) == 0, words
    assert text.count("Save my progress") == can_run


def test_a_page_of_the_site_holds_only_the_files_that_its_notebook_uses(tmp_path):
    contents = {"checks.py": "import os, more\n", "more.py": "open('data/my shop.yaml')", "secret.json": "{}"}
    contents |= {"data/my shop.yaml": "definitions: export.json\n", "export.json": "{}", "../outside.json": "{}"}
    folder = tmp_path / "course"
    (folder / "data").mkdir(parents=True)
    for name, content in contents.items():
        (folder / name).write_text(content)
    code = "from checks import x\nopen('data/../../outside.json')\n# this does not use secret.json\n"
    used = command._files_used_by("ours", {"cells": [{"cell_type": "code", "source": code}]}, folder)
    assert used.keys() == {"checks.py", "more.py", "data/my shop.yaml", "export.json"}


def test_the_site_replaces_nobodys_own_page_and_says_so_before_it_downloads(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    (tmp_path / "playground.html").write_text("mine")
    with pytest.raises(InputError, match="is kept"):
        command.course(tmp_path, site=True)


def test_a_handout_shows_a_copy_only_if_it_was_run_to_its_end(tmp_path):
    command.course(tmp_path, open_lab=False, answers=True)
    for name, count in (("01-simple-queue", 1), ("02-worker-queue", None)):
        notebook = json.loads((tmp_path / f"{name}.ipynb").read_bytes())
        notebook["cells"].append({"cell_type": "code", "source": "'<ours>'", "execution_count": count, "outputs": []})
        (tmp_path / f"{name}.ipynb").write_text(json.dumps(notebook))
    command.course(tmp_path, html=True)
    assert b"&lt;ours&gt;" in (tmp_path / "01-simple-queue.html").read_bytes()
    assert b"&lt;ours&gt;" not in (tmp_path / "02-worker-queue.html").read_bytes()


def test_a_trainers_pasted_picture_is_in_the_handout(tmp_path):
    cell = {
        "cell_type": "markdown",
        "source": ["![](attachment:a.png)"],
        "attachments": {"a.png": {"image/png": "QQ=="}},
    }
    (tmp_path / "ours.ipynb").write_text(json.dumps({"cells": [cell], "metadata": {}}))
    command.course(tmp_path, html=True)
    assert b'<img src="data:image/png;base64,QQ=="' in (tmp_path / "ours.html").read_bytes()


def test_every_handout_links_to_a_trainers_own_and_to_the_playground(tmp_path):
    cell = {"cell_type": "markdown", "source": ["# Ours & <theirs>\n", "Text."]}
    (tmp_path / "our #1.ipynb").write_text(json.dumps({"cells": [cell], "metadata": {}}))
    command.course(tmp_path, html=True, playground="../play/")
    for name in ("index.html", "our #1.html"):
        page = (tmp_path / name).read_text(encoding="utf-8")
        assert re.search('<a href="our%20%231.html"[^>]*>Ours &amp; &lt;theirs&gt;</a>', page)
        assert 'href="../play/"' in page and 'href="06-rpc.html"' in page


def test_a_handout_replaces_nobodys_own_page(tmp_path):
    (tmp_path / "06-rpc.html").write_text("mine")
    with pytest.raises(InputError, match="is kept"):
        command.course(tmp_path, html=True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_file_is_no_folder(tmp_path):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(InputError, match="needs a folder"):
        command.course(tmp_path / "notes", open_lab=False)


def test_without_jupyter_it_copies_and_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "jupyterlab", None)
    with pytest.raises(InputError, match=r'pip install "\.\[course\]"'):
        command.course(tmp_path)
    assert (tmp_path / "00-start.ipynb").is_file()


def test_jupyter_lab_starts_in_the_folder_on_the_start_page(tmp_path, monkeypatch, capfd):
    lab = "import os, sys; assert '--allow-root' in sys.argv; print(os.path.abspath(sys.argv[1])); sys.exit(3)"
    (tmp_path / "jupyterlab.py").write_text(lab)
    monkeypatch.setattr(command, "find_spec", lambda name: True)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(typer.Exit) as ended:
        command.course(tmp_path / "mine")
    assert ended.value.exit_code == 3
    assert capfd.readouterr().out.strip() == str((tmp_path / "mine/00-start.ipynb").resolve())
