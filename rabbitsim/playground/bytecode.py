"""Runs in Pyodide when a site is exported. To compile the sources at each visit would take longer than all else."""

import importlib.util
import marshal
import warnings
import zipfile
from pathlib import Path

UNCHECKED = importlib.util.MAGIC_NUMBER + (1).to_bytes(4, "little") + bytes(8)  # a header that asks for no source


def compile_archive(path: str) -> None:
    with zipfile.ZipFile(path) as archive:
        contents = {name: archive.read(name) for name in archive.namelist()}
    Path(path).unlink()
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive, warnings.catch_warnings(action="ignore"):
        for name, content in contents.items():
            if name.endswith(".py"):
                # Other people's docstrings are left out, for size. Pyodide needs its own.
                optimize = 0 if name.startswith(("rabbitsim/", "_pyodide/", "pyodide/")) else 2
                archive.writestr(
                    f"{name}c", UNCHECKED + marshal.dumps(compile(content, name, "exec", optimize=optimize))
                )
            else:
                archive.writestr(name, content)
