"""Writes the files of a command into a folder, in place of those that an earlier run wrote."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

from appalens.errors import InputError

MANIFEST = ".appalens.json"


def write(folder: Path, texts: Mapping[str, str]) -> list[str]:
    """Replace what an earlier run wrote, and return those of its files that are gone.

    A file that anyone else wrote or changed is never touched.
    """
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; give a folder to -o")
    folder = folder.resolve()
    ours = _earlier_files(folder)
    for name in texts:
        path = folder / name
        if (
            path.resolve() != path
            or (path.exists() and name not in ours)
            or any(p.is_file() for p in path.parents)
        ):
            raise InputError(
                f"{path} is not as appalens wrote it; move it away, or give another folder to -o"
            )
    for name in ours:
        (folder / name).unlink()
    for parent in sorted({p for name in ours for p in Path(name).parents[:-1]}, reverse=True):
        if not any((folder / parent).iterdir()):
            (folder / parent).rmdir()
    digests = {name: _digest(text.encode()) for name, text in texts.items()}
    for name, text in {MANIFEST: json.dumps({"files": digests}, indent=1), **texts}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())
    return sorted(ours.difference(texts))


def _earlier_files(folder: Path) -> set[str]:
    """The files that the manifest lists and that are still as they were written."""
    manifest = folder / MANIFEST
    try:
        if manifest.is_symlink():
            raise ValueError
        digests = dict(json.loads(manifest.read_bytes())["files"]) if manifest.exists() else {}
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{manifest} is not as appalens wrote it; give another folder to -o") from None
    paths = {name: folder / name for name in digests if not Path(name).is_absolute()}
    return {
        name
        for name, path in paths.items()
        if path.resolve() == path and path.is_file() and _digest(path.read_bytes()) == digests[name]
    }


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
