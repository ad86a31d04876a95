"""Streams the members of zip and tar archives. Nothing is ever written to a path that an archive names."""

from __future__ import annotations

import io
import stat
import tarfile
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple, Self

from appalens.ingest.files import limits, sqlite_file
from appalens.ingest.files.unwrapping import DAMAGE, Unwrapped, head_of, stream_of, zstd
from appalens.ingest.formats.readers import OverLimit, Unread

TOOL_FOLDERS = frozenset({".git", ".venv"})  # left out, here and on disk; one may hold the demo's data
_ZIP = b"PK\x03\x04"
_TAR, _TAR_MARK_AT = (b"ustar\0", b"ustar  \0"), 257
_SQLITE = (sqlite_file.MAGIC, *sqlite_file.WAL_MAGIC)
_ENCRYPTED = 0x1
# The standard library cannot bound the memory that the other methods take.
_STREAMED_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_DAMAGED = "the archive is cut short or corrupt, so some of its files were not read"


class Member(NamedTuple):
    path: PurePosixPath  # relative, and without `..`
    content: Unwrapped | Unread  # readable until the next member is asked for; or why it cannot be read


def is_archive(head: bytes) -> bool:
    return head.startswith(_ZIP) or head.startswith(_TAR, _TAR_MARK_AT)


def members(archive: Unwrapped, file: Path | None) -> Iterator[Member]:
    """The regular files of the archive. `file` is the archive itself, if it lies on disk uncompressed.

    A SQLite database and its write-ahead log can come in any order, so both wait in memory until the end.
    """
    waiting: dict[PurePosixPath, bytes] = {}  # compressed, since there may be one from each of many machines
    databases, wals = [], set()
    is_zip = head_of(archive.stream).startswith(_ZIP)
    try:
        for path, content in _zip_members(archive, file) if is_zip else _tar_members(archive):
            if path.name.startswith("._") or TOOL_FOLDERS.intersection(path.parts):  # macOS adds the former
                continue
            if isinstance(content, Unread) or not (head := head_of(content.stream)).startswith(_SQLITE):
                yield Member(path, content)
                continue
            waiting[path] = zstd.compress(content.stream.read(), level=1)
            if content.damage:
                raise Unread(_DAMAGED)
            if head.startswith(sqlite_file.MAGIC):
                databases.append(path)
            else:
                wals.add(path)
    except (*DAMAGE, NotImplementedError, ValueError):
        raise Unread(_DAMAGED) from None
    if archive.damage:
        raise Unread(_DAMAGED)
    for path in databases:
        data = zstd.decompress(waiting[path])
        if wal := sqlite_file.find_wal(path, waiting.__contains__):
            data = sqlite_file.with_wal(data, zstd.decompress(waiting[wal]))
            wals.discard(wal)
        yield Member(path, Unwrapped.of_bytes(data))
    for path in sorted(wals):
        yield Member(path, Unread(sqlite_file.LONE_WAL))


def _member(path: PurePosixPath, content: IO[bytes], archive: Unwrapped) -> Member:
    try:
        return Member(path, Unwrapped(stream_of(content.read), archive.allowance, archive))
    except OverLimit as refusal:
        return Member(path, refusal)


def _zip_members(archive: Unwrapped, file: Path | None) -> Iterator[Member]:
    # A zip's directory is at its end, so one that arrives as a stream is held in memory.
    with zipfile.ZipFile(file or io.BytesIO(archive.stream.read())) as opened:
        _check_count(len(opened.infolist()))
        for entry in opened.infolist():
            path = _inner_path(entry.filename)
            if entry.is_dir() or stat.S_ISLNK(entry.external_attr >> 16):
                continue
            if entry.flag_bits & _ENCRYPTED:
                yield Member(path, Unread("it is encrypted; unpack the archive"))
            elif entry.compress_type not in _STREAMED_METHODS:
                yield Member(path, Unread("it is packed by a method other than deflate; unpack the archive"))
            else:
                with opened.open(entry) as content:
                    yield _member(path, content, archive)


class _CheckedHeader(tarfile.TarInfo):
    """Reports a cut or corrupt header, which tarfile would mistake for the end of the archive."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if type(error).__name__ == "EOFHeaderError":
                raise
            raise tarfile.ReadError from error


def _tar_members(archive: Unwrapped) -> Iterator[Member]:
    with tarfile.open(fileobj=archive.stream, mode="r|", tarinfo=_CheckedHeader, errors="replace") as opened:
        for count, entry in enumerate(opened, 1):
            _check_count(count)
            if entry.isfile() and (content := opened.extractfile(entry)):
                yield _member(_inner_path(entry.name), content, archive)
    while rest := archive.stream.read(limits.MIB):  # a compressed archive's checksum is at its end
        if rest.strip(b"\0"):
            raise tarfile.ReadError


def _inner_path(name: str) -> PurePosixPath:
    parts = name.replace("\\", "/").split("/")
    return PurePosixPath(*(part for part in parts if part != ".."))


def _check_count(count: int) -> None:
    if count > limits.ARCHIVE_MEMBERS:
        raise OverLimit(f"it has more files than the limit of {limits.ARCHIVE_MEMBERS:,}; unpack it")
