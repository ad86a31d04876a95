"""Copies the files that ship with appalens into a folder of the user's."""

import os
from collections.abc import Iterator
from importlib.resources.abc import Traversable
from pathlib import Path

from appalens.errors import UsageError


def make_folder(path: str | os.PathLike[str]) -> Path:
    folder = Path(path).expanduser()
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file; give a folder to -o")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def copy_missing(source: Traversable, folder: Path) -> Iterator[tuple[Path, str]]:
    """Copy a file or a tree into `folder`, over nothing. Yields each file as copied, unchanged or kept."""
    target = folder / source.name
    if source.is_dir():
        target.mkdir(exist_ok=True)
        for entry in source.iterdir():
            yield from copy_missing(entry, target)
    elif os.path.lexists(target):
        same = target.is_file() and target.read_bytes() == source.read_bytes()
        yield target, "unchanged" if same else "kept"
    else:
        # Half a file under the real name would be taken for the user's edit by every later run.
        partial = folder / f".{source.name}.{os.getpid()}.part"
        partial.write_bytes(source.read_bytes())
        yield partial.rename(target), "copied"
