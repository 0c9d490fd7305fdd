"""Writing results without harming the user's files, and finding the files that ship with the package.

Every command and every `save` writes through here. Only a file of the same kind that rabbitsim wrote is replaced.
That also spares the inputs, as no scenario passes for a picture or a report. Only `export` writes a kind of file that
rabbitsim also reads, so it names its inputs.
"""

import os
import secrets
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from rabbitsim import signatures
from rabbitsim.errors import InputError

STANDARD_OUTPUT = 1  # its file descriptor


def write(path: Path, content: bytes | str, *, kind: str | None = None, inputs: Iterable[Path] = ()) -> None:
    check(path, kind=kind, inputs=inputs)
    _write({path: content})


def write_all(folder: Path, contents: Mapping[str, bytes | str]) -> list[Path]:
    """If one file is refused, none is written."""
    check_all(folder, contents)
    _write({folder / name: content for name, content in contents.items()})
    return [folder / name for name in contents]


def write_site(folder: Path, contents: Mapping[str, bytes | str]) -> None:
    """The exported playground. Its page vouches for the files that come with it."""
    check_site(folder, contents)
    _write({folder / name: content for name, content in contents.items()})


def check_site(folder: Path, names: Iterable[str]) -> None:
    check(page := folder / "index.html", kind="playground")
    if not (page.exists() and page.stat().st_size):
        check_all(folder, names)


def check_all(folder: Path, names: Iterable[str]) -> None:
    for name in names:
        check(folder / name)


def check(path: Path, *, kind: str | None = None, inputs: Iterable[Path] = ()) -> None:
    """Refuse a path that may not be written. Nothing is changed, so a command can ask before it starts long work.

    `kind` is a key of `signatures.KINDS`, for a file whose name does not tell it.
    """
    with _reported_as(path):
        try:
            status = path.stat()
        except FileNotFoundError:
            _check_folder(path)
            return
        except NotADirectoryError:
            in_the_way = next(parent for parent in path.parents if parent.exists())
            raise InputError("is a file, where a folder is needed. Choose another folder.", in_the_way) from None
        if stat.S_ISDIR(status.st_mode):
            raise InputError("is a folder. Name the file to write.", path)
        if any(each.exists() and path.samefile(each) for each in inputs):
            raise InputError("is an input of this command. Write to another file.", path)
        if _is_stream(path):
            return
        # The system lets root write to any file, so the permission bits are read as well.
        if not (status.st_mode & 0o222 and os.access(path, os.W_OK)):
            raise InputError("is read-only. Write somewhere else, or make it writable.", path)
        if status.st_size and not signatures.is_ours(path, kind):
            problem = "is not an earlier result of this kind from rabbitsim, so it is not replaced."
            raise InputError(f"{problem} Write somewhere else, or delete it first.", path)
        _check_folder(path)


def holds(path: Path, kind: str) -> bool:
    """Whether this is an earlier result of a kind in `signatures.KINDS`."""
    return path.is_file() and signatures.is_ours(path, kind)


def _check_folder(path: Path) -> None:
    """Try to make a file in the nearest folder that exists."""
    folder = next(parent for parent in path.resolve().parents if parent.exists())
    tempfile.TemporaryFile(dir=folder).close()


def is_standard_output(path: Path) -> bool:
    try:
        return os.path.samestat(path.stat(), os.fstat(STANDARD_OUTPUT))
    except OSError:
        return False


def _is_stream(path: Path) -> bool:
    """A pipe or a device is written into, and so is a file to which the shell has sent our output."""
    return (path.exists() and not path.is_file()) or is_standard_output(path)


def _write(contents: Mapping[Path, bytes | str]) -> None:
    """All files are drafted before any takes its place, so a full disk or Ctrl-C leaves the old ones whole."""
    drafts: dict[Path, Path] = {}
    try:
        for path, content in contents.items():
            data = content.encode() if isinstance(content, str) else content
            with _reported_as(path):
                if _is_stream(path):
                    _write_stream(path, data)
                else:
                    target = path.resolve()  # a symbolic link stays, and the file that it points to is replaced
                    drafts[path] = target.with_name(f".rabbitsim-{secrets.token_hex(8)}.part")
                    _write_draft(drafts[path], target, data)
        for path, draft in drafts.items():
            with _reported_as(path):
                draft.replace(path.resolve())
    finally:
        for draft in drafts.values():
            with suppress(OSError):
                draft.unlink()


def _write_stream(path: Path, data: bytes) -> None:
    if is_standard_output(path):  # opening it anew would empty a file that the shell appends to
        sys.stdout.flush()
        with open(STANDARD_OUTPUT, "wb", closefd=False) as stream:
            stream.write(data)
    else:
        path.write_bytes(data)


def _write_draft(draft: Path, target: Path, data: bytes) -> None:
    draft.parent.mkdir(parents=True, exist_ok=True)
    with draft.open("xb") as file:
        if target.exists():
            shutil.copymode(target, draft)
            if sys.platform != "win32":
                with suppress(OSError):  # only root may give a file to another user
                    os.chown(draft, -1, target.stat().st_gid)
                    os.chown(draft, target.stat().st_uid, -1)
        file.write(data)


@contextmanager
def _reported_as(path: Path) -> Iterator[None]:
    """The system's error names a draft, or no file at all. The user needs the path that they gave."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


def bundled(folder: str) -> Path:
    """`scenarios` or `notebooks`: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parent
    return package / folder if (package / folder).is_dir() else package.parent / folder
