"""Finds the runs in an archive whose folders were renamed. On disk, `places.py` looks into the folder."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from appalens.ingest.files.unwrapping import Stream, tap
from appalens.ingest.formats import agents_files
from appalens.ingest.formats.awp import places

_OVERLAP = 64  # bytes: more than a statement of a run has, so one that two blocks share is seen whole


class ArchivedRuns:
    """Any member can come first, so a folder's run is known only when the archive has been read once."""

    def __init__(self) -> None:
        self._stated: dict[Path, set[str]] = {}  # by the plain path of the file that states them

    def watch(self, path: Path, stream: Stream) -> None:
        """Note the runs that a member states, as it is read."""
        name = places.plain_name(path)
        if name not in (places.MANIFEST, places.EVENTS) or places.is_named_by_a_run(path.parent):
            return
        runs, tail = self._stated.setdefault(path.parent / name, set()), b""

        def look_at(block: bytes) -> None:
            nonlocal tail
            text = tail + block
            runs.update(places.STATED_RUN.findall(text.decode("latin-1")))
            tail = text[-_OVERLAP:]

        tap(stream, look_at)

    def renamed(self, paths: Sequence[Path]) -> dict[Path, Path]:
        """Those of the members' paths that lie in a renamed folder, each as AWP wrote it."""
        if not any(self._stated.values()):
            return {}
        finds = agents_files.among(path.as_posix() for path in paths)

        def run_of(folder: Path, naming: str, *others: str) -> str | None:
            runs = self._stated.get(folder / naming, set())
            is_a_run = len(runs) == 1 and all(finds(f"{folder.as_posix()}/{name}", "*") for name in others)
            return min(runs) if is_a_run else None

        plain = {path: path.parent / places.plain_name(path) for path in paths}
        written = {path: places.as_written(plain[path], run_of).parent / path.name for path in paths}
        return {path: original for path, original in written.items() if original != path}
