"""Writing results, and finding the files that ship with the package."""

import os
from pathlib import Path


def write(path: Path, content: bytes | str) -> None:
    """All or nothing, so that Ctrl-C leaves no half-written file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_all(folder: Path, contents: dict[str, bytes | str]) -> list[Path]:
    for name, content in contents.items():
        write(folder / name, content)
    return [folder / name for name in contents]


def bundled(folder: str) -> Path:
    """`scenarios` or `notebooks`: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parent
    return package / folder if (package / folder).is_dir() else package.parent / folder
