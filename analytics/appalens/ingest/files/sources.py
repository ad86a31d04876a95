"""Finds the files to read, and cuts large ones into parts that can be read side by side."""

from __future__ import annotations

import glob
import itertools
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from appalens.errors import InputError
from appalens.ingest.files import archives, frames, limits, sqlite_file
from appalens.ingest.formats.readers import Unread
from appalens.ingest.privacy.options import ContentRules
from appalens.ingest.privacy.redaction import CHUNK
from appalens.ingest.records import identity, keyed
from appalens.ingest.records.context import WorkerShare

# Raise this whenever a reader's output changes, so that files loaded before are read again.
READER_VERSION = 4
PART_BYTES = 32 * limits.MIB
MAX_SHARES = 16  # the most workers for one database, as each has to list all its conversations
STDIN = "-"
STDERR_LOG = "runtime.stderr.log"
LOG_PART_BYTES = 4 * limits.MIB  # that log grows all day, and its last part is read at each load

_REQUEST = b'{"resource'
_LOGGED_EVENT = b"appa.event.name"


@dataclass(frozen=True)
class Source:
    path: Path  # where to read it
    name: str  # what to call it
    named: bool  # given by the user, not found in a folder
    size: int
    signature: str | None  # equal as long as the file, the readers and the options are; None for a pipe
    obstacle: str | None = None  # why it cannot be opened
    is_pipe: bool = False  # then it can be read only once, by this process, and its size is unknown

    def open(self) -> AbstractContextManager[BinaryIO]:
        if self.obstacle:
            raise Unread(self.obstacle)
        return nullcontext(sys.stdin.buffer) if self.path == Path(STDIN) else self.path.open("rb")


@dataclass(frozen=True)
class Part:
    source: Source
    start: int
    end: int
    share: WorkerShare | None = None  # of a database, in place of the bytes from `start` to `end`

    @property
    def whole(self) -> bool:
        return self.end - self.start == self.source.size


def find(paths: Iterable[str], rules: ContentRules) -> list[Source]:
    """Each file once, in a fixed order."""
    found: dict[str, Source] = {}
    reading = reading_key(rules)
    for given in paths:
        path = Path(given).expanduser()
        if given == STDIN or path.is_fifo() or path.is_char_device():
            name = "<stdin>" if given == STDIN else given
            found[str(path)] = Source(path, name, named=True, size=0, signature=None, is_pipe=True)
            continue
        matches = [path] if os.path.lexists(path) else _matches(path)
        if not matches:
            raise InputError(f"{given}: no such file or folder")
        for match in matches:
            for file in _files_under(match) if match.is_dir() else [match]:
                found.setdefault(os.path.realpath(file), _source(file, file == match, reading))
    return list(found.values())


def _matches(pattern: Path) -> list[Path]:
    return sorted(map(Path, glob.glob(str(pattern), recursive=True)))  # noqa: PTH207


def _files_under(folder: Path) -> Iterator[Path]:
    """Regular files in order, then the folders that cannot be listed.

    Folders of tools are left out, and a linked folder is entered once.
    """
    entered = set()
    unlisted: list[OSError] = []
    for parent, folders, files in os.walk(folder, onerror=unlisted.append, followlinks=True):
        entered.add(os.path.realpath(parent))
        folders[:] = sorted(
            name
            for name in folders
            if name not in archives.TOOL_FOLDERS and not name.startswith(".appalens-")
            if not _is_saved_tool_output(parent, name) and os.path.realpath(f"{parent}/{name}") not in entered
        )
        listed = (Path(parent, name) for name in sorted(files))
        yield from filter(_is_candidate, listed)
    yield from (Path(error.filename) for error in unlisted)


def _is_saved_tool_output(parent: str, name: str) -> bool:
    """Claude Code keeps long results beside a transcript. None would be loaded, so they are not listed."""
    return name == "tool-results" and Path(f"{parent}.jsonl").exists()


def _is_candidate(file: Path) -> bool:
    try:
        return not sqlite_file.is_companion(file) and file.is_file()
    except PermissionError:
        return True  # to be named as unreadable


def _source(file: Path, named: bool, reading: str) -> Source:
    path = Path(os.path.abspath(file))  # noqa: PTH100 (links stay as they are: AWP's paths carry meaning)
    name = os.fsencode(path).decode(errors="replace")
    try:
        facts = path.stat()
        if not stat.S_ISREG(facts.st_mode) and not stat.S_ISDIR(facts.st_mode):
            raise InputError(f"{file}: not a file or folder")
        os.close(os.open(path, os.O_RDONLY))
    except OSError as error:
        if named:
            raise InputError(f"{file}: {error.strerror}") from None
        return Source(path, name, named, 0, None, f"it cannot be opened ({error.strerror})")
    state = (str(path), facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns, facts.st_ino)
    if written := sqlite_file.wal_state(path):
        state = (f"{path} {written}", *state[1:])
    return Source(path, name, named, facts.st_size, identity.digest(reading, state))


def reading_key(rules: ContentRules) -> str:
    """Equal where the same bytes would give the same rows. It is keyed, as a pattern may spell a password."""
    return f"{keyed.number(repr((READER_VERSION, rules.level, rules.patterns, rules.fields))):016x}"


def parts_of(source: Source, rules: ContentRules) -> list[Part]:
    """OTLP lines, length frames and the stderr log are cut between messages; a database is shared out.

    A cut depends only on the bytes before it, so a file that has grown begins with the same parts.
    """
    if source.size > PART_BYTES and sqlite_file.is_database(source.path):
        count = min(source.size // PART_BYTES + 1, MAX_SHARES)
        edges = [source.size * number // count for number in range(count + 1)]
        return [Part(source, edges[n], edges[n + 1], WorkerShare(n, count)) for n in range(count)]
    cuts: list[int] = []
    if source.path.name == STDERR_LOG and source.size > LOG_PART_BYTES:
        with source.path.open("rb") as file:
            cuts = list(_log_cuts(file))
    elif source.size > PART_BYTES:
        with source.path.open("rb") as file:
            head = file.read(frames.LOOKAHEAD)
            # Redaction must see a snapshot's chunks together, and frames may hide them by compression.
            if head.startswith(_REQUEST) and not (rules.redacts and _holds(file, CHUNK.encode())):
                cuts = list(_line_cuts(file))
            elif frames.frame_length(head) and not rules.redacts:
                cuts = list(_frame_cuts(file))
    edges = [0, *(cut for cut in cuts if cut < source.size), source.size]
    return [Part(source, start, end) for start, end in itertools.pairwise(edges)]


def _holds(file: BinaryIO, text: bytes) -> bool:
    file.seek(0)
    while len(block := file.read(limits.MIB)) >= len(text):
        if text in block:
            return True
        file.seek(1 - len(text), os.SEEK_CUR)
    return False


def _line_cuts(file: BinaryIO) -> Iterator[int]:
    at = PART_BYTES
    while file.seek(at) and len(block := file.read(limits.MIB)) > len(_REQUEST):
        if (newline := block.find(b"\n" + _REQUEST)) < 0:
            at += len(block) - len(_REQUEST)
        else:
            yield at + newline + 1
            at += newline + PART_BYTES


def _log_cuts(file: BinaryIO) -> Iterator[int]:
    """Cuts between events, so that every part has some, and never near the end, which is still growing."""
    window, at = LOG_PART_BYTES // 16, LOG_PART_BYTES
    while file.seek(at) and len(block := file.read(window)) == window:
        end_of_line = block.find(b"\n", max(block.find(_LOGGED_EVENT), 0))
        if end_of_line >= 0 and block.count(_LOGGED_EVENT, end_of_line) > 1:
            yield at + end_of_line + 1
        at += LOG_PART_BYTES


def _frame_cuts(file: BinaryIO) -> Iterator[int]:
    at = start = file.seek(0)
    while length := frames.frame_length(file.read(frames.LOOKAHEAD)):
        if at - start >= PART_BYTES // 2:  # protobuf is about half the size of the same JSON
            yield (start := at)
        at = file.seek(at + 4 + length)
