"""The arguments of recorded calls: from the store if it kept them, else from the files that it loaded.

The store has a keyed hash of each call's tool and arguments. A text from a file is used only if it gives
that hash, so a file that was changed or replaced cannot put other arguments in a call's place. What is read
stays in memory.
"""

from __future__ import annotations

import os
import threading
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from typing import Any

import polars as pl

from appalens.ingest.files import archives, json_text
from appalens.ingest.files.unwrapping import Unwrapped, head_of
from appalens.ingest.formats import recognition
from appalens.ingest.formats.readers import NotTelemetry
from appalens.ingest.privacy.options import ContentRules
from appalens.ingest.producers import PRODUCERS
from appalens.ingest.records import keyed
from appalens.ingest.records.context import Context
from appalens.ingest.records.rows import Rows
from appalens.notes import Note
from appalens.once import only_once
from appalens.store.database import Database


class Obstacle(Enum):
    """Why a call's arguments cannot be read."""

    REDACTED = "were redacted when they were loaded"
    FILE_GONE = "came from a pipe, an export or a file that is no longer there"
    FILE_CHANGED = f"are no longer in their file, or were loaded under another {keyed.VARIABLE}"


@dataclass(frozen=True)
class Arguments:
    texts: Mapping[int, str]  # JSON, by `call`
    unread: Mapping[Obstacle, int]  # how many of the chosen calls have no text

    def of(self, call: int | None) -> dict[str, Any] | None:
        """None if they could not be read, or are no JSON object."""
        if call is None or call not in self.texts:
            return None
        try:
            value = json_text.loads(self.texts[call])
        except (ValueError, RecursionError):
            return None
        return value if isinstance(value, dict) else None

    @property
    def notes(self) -> list[Note]:
        if not self.unread:
            return []
        reasons = "; ".join(f"{count:,} {obstacle.value}" for obstacle, count in self.unread.items())
        advice = "Ingest the files from where they are now. With --content full the store keeps arguments."
        return [
            Note.warning(
                f"Calls whose arguments could not be read: {sum(self.unread.values()):,} ({reasons}).",
                terminal="" if set(self.unread) == {Obstacle.REDACTED} else advice,
            )
        ]


def read_arguments(db: Database, calls: pl.Series) -> Arguments:
    """`calls` has the `call` of each chosen check of an event log or call of a transcript, with any repeats.

    A file is read at most once while `db` is open, however often this is asked.
    """
    counts = calls.drop_nulls().cast(pl.UInt64).rename("call").value_counts()
    if counts.is_empty():
        return Arguments({}, {})
    files = _loaded_files(db)
    with files.lock:
        if new := [call for call in counts["call"] if call not in files.found]:
            with db.using(chosen=pl.DataFrame({"call": new}, {"call": pl.UInt64})):
                chosen = db.query("calls/arguments")
            for call, digest, is_redacted, stored, paths in chosen.iter_rows():
                files.found[call] = Obstacle.REDACTED if is_redacted else stored or files.find(digest, paths)
    texts: dict[int, str] = {}
    unread: Counter[Obstacle] = Counter()
    for call, count in counts.iter_rows():
        found = files.found.get(call)
        if isinstance(found, Obstacle):
            unread[found] += count
        elif found is not None:
            texts[call] = found
    return Arguments(texts, {obstacle: unread[obstacle] for obstacle in Obstacle if unread[obstacle]})


@only_once
def _loaded_files(db: Database) -> _LoadedFiles:
    return _LoadedFiles(frozenset(path for (path,) in db.rows("calls/sources")))


@dataclass
class _LoadedFiles:
    paths: frozenset[str]  # of the files that hold calls; one may lead into an archive
    texts: dict[int, str] = field(default_factory=dict)  # by hash, of all the calls in the files read so far
    exists: dict[str, bool] = field(default_factory=dict)  # by the path of each file that was tried
    has_tried_all: bool = False
    found: dict[int, str | Obstacle] = field(default_factory=dict)  # by `call`, for those asked for so far
    lock: threading.Lock = field(default_factory=threading.Lock)  # a review asks from several threads

    def find(self, digest: int, paths: Collection[str]) -> str | Obstacle:
        for path in paths:
            if digest not in self.texts:
                self._read(path)
        if digest not in self.texts and not self.has_tried_all:
            # The store names one file for a call, but a copy or a renamed database may hold it too.
            self.has_tried_all = True
            for path in self.paths:
                self._read(path)
        if digest in self.texts:
            return self.texts[digest]
        return Obstacle.FILE_CHANGED if any(self.exists[path] for path in paths) else Obstacle.FILE_GONE

    def _read(self, path: str) -> None:
        if path in self.exists:
            return
        self.exists[path] = False
        on_disk = next(filter(os.path.isfile, (Path(path), *Path(path).parents)), None)
        if on_disk is None or not on_disk.is_absolute():
            return
        if on_disk != Path(path):  # an archive, which is not to be opened again for a member that it lacks
            self.exists |= {each: False for each in self.paths if each.startswith(f"{on_disk}/")}
        with suppress(OSError, NotTelemetry), on_disk.open("rb") as file:
            content = Unwrapped.of_file(file)
            for name, member, place in _files_in(str(on_disk), content, None if content.layers else on_disk):
                if name in self.paths:
                    self.exists[name] = True
                    self._take_calls(name, member, place)

    def _take_calls(self, name: str, content: Unwrapped, on_disk: Path | None) -> None:
        def keep(tool: str, arguments: str) -> None:
            self.texts[keyed.call(tool, arguments)] = arguments

        out = Rows(Path(name), ContentRules(), lambda table, rows: None, PRODUCERS)
        out.context = Context(only_calls_to=keep)
        with keyed.using(out.context.secret), suppress(NotTelemetry):
            recognition.read(content, out, on_disk)


def _files_in(
    name: str, content: Unwrapped, on_disk: Path | None
) -> Iterator[tuple[str, Unwrapped, Path | None]]:
    """The file itself or, if it is an archive, the files in it, under the names that an import gives them."""
    if not archives.is_archive(head_of(content.stream)):
        yield name, content, on_disk
        return
    for member in archives.members(content, on_disk):
        if isinstance(member.content, Unwrapped):
            yield from _files_in(f"{name}/{member.path}", member.content, None)
