"""Where a file with a relative path is looked for, in commands, Python and notebooks alike.

The order is: where the user started, beside the policy, beside the store. Files that appalens writes always
go to the working folder.
"""

import glob
import logging
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

# `appalens notebook` sets this, as JupyterLab runs each kernel in its notebook's folder.
STARTED_IN = "APPALENS_STARTED_IN"

_log = logging.getLogger("appalens")


def started_in() -> Path:
    return Path(os.environ.get(STARTED_IN) or ".")


def search_folders(*neighbours: Path) -> list[Path]:
    """Where the user started, the working folder if that is another, then the folder of each file."""
    return _without_repeats([started_in(), Path(), *(file.parent for file in neighbours)])


def _without_repeats(paths: Iterable[Path]) -> list[Path]:
    first: dict[str, Path] = {}
    for path in paths:
        first.setdefault(os.path.realpath(path), path)
    return list(first.values())


def find(given: str, folders: Sequence[Path], *, only_a_file: bool = False) -> str:
    """The path or pattern `given`, from the first folder that has it. As it is, if none does."""
    if given in ("", "-") or Path(given).expanduser().is_absolute():
        return given
    having = [folder for folder in folders if _has(folder, given)]
    if only_a_file:
        having = [folder for folder in having if (folder / given).is_file()]
    if not having or having[0].samefile("."):
        return given
    found = str(having[0] / given)
    if having[0] != started_in() or Path() in having:  # the user may have meant another file
        _log.warning("note: %s is read from %s", given, found)
    return found


def as_typed(path: Path) -> Path:
    """`path` as the user would type it where they started."""
    full = path.absolute()
    return full.relative_to(started_in()) if full.is_relative_to(started_in()) else path


def _has(folder: Path, given: str) -> bool:
    return os.path.lexists(folder / given) or any(glob.iglob(given, root_dir=folder, recursive=True))  # noqa: PTH207
