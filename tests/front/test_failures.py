"""A failed write names the user's path and the cause, and Ctrl-C ends a command quietly."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import rabbitsim

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full, user ids and resource limits")
NOBODY = 65534


def command_after(preparation, *arguments, **options):
    code = f"{preparation}\nimport rabbitsim.__main__"
    return subprocess.run([sys.executable, "-c", code, *arguments], stderr=subprocess.PIPE, text=True, **options)


def test_a_failed_write_names_the_file_and_leaves_the_old_one(command, tmp_path):
    command("export", "simple", "-o", "d.json")
    before = Path("d.json").read_bytes()
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    done = command_after(f"{limit}; import sys; sys.dont_write_bytecode = True", "export", "retry", "-o", "d.json")
    assert (done.returncode, Path("d.json").read_bytes()) == (2, before)
    assert sorted(os.listdir()) == [".rabbitsim-checksums", "d.json"]
    assert done.stderr.startswith("Error: d.json: File too large.")


@pytest.mark.parametrize(
    "arguments", [["export", "retry"], ["list"], ["schema"], ["run", "routing", "--json"]], ids=" ".join
)
def test_a_full_standard_output_is_named_once(arguments, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    with open("/dev/full", "w") as full:
        done = command_after("", *arguments, stdout=full)
    assert (done.returncode, done.stderr) == (2, "Error: standard output: No space left on device.\n")


def test_a_full_standard_error_does_not_lose_the_result(tmp_path):
    route = [sys.executable, "-m", "rabbitsim", "route", "simple", "amq.default", "hello", "-o", tmp_path / "way.mmd"]
    with open("/dev/full", "w") as full:
        assert subprocess.run(route, stdout=subprocess.PIPE, stderr=full).stdout.startswith(b"A message to")


def test_a_read_only_folder_is_named_before_the_run(command):
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o555)
        command("list")  # loads the commands while their source can be read
        user = os.geteuid()
        os.seteuid(user or NOBODY)  # root may write anywhere
        try:
            code, _, error = command("run", "simple", "--out", f"{folder}/results")
        finally:
            os.seteuid(user)
        assert (code, os.listdir(folder)) == (2, [])
    assert error.startswith(f"Error: {folder}/results/report.html: Permission denied.")


@pytest.mark.parametrize("module", ["typer", "pydantic", "numpy", "rabbitsim.errors", "matplotlib"])
def test_ctrl_c_during_an_import_is_quiet(module, tmp_path):
    interrupt = f"event == 'import' and details[0] == '{module}' and signal.raise_signal(signal.SIGINT)"
    preparation = (
        "import signal, sys; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"sys.addaudithook(lambda event, details: {interrupt})"
    )
    done = command_after(preparation, "run", "routing", "--out", tmp_path)
    assert (done.returncode, done.stderr.strip(), os.listdir(tmp_path)) == (130, "", [])


def test_every_public_name_loads_on_demand():
    assert [getattr(rabbitsim, name).__name__ for name in rabbitsim.__all__] == rabbitsim.__all__
    assert set(rabbitsim.__all__) <= set(dir(rabbitsim))


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on virtual memory")
def test_a_run_fits_in_four_gigabytes_of_virtual_memory(tmp_path):
    """Shared servers set such limits, and wasmtime reserves that much unless it is told not to."""
    command = f"ulimit -v 4000000 && {sys.executable} -m rabbitsim run simple --out ."
    subprocess.run(command, shell=True, cwd=tmp_path, check=True, capture_output=True)
    assert b"<svg" in (tmp_path / "routing.svg").read_bytes()
