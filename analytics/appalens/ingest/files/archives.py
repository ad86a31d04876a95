"""Streams the members of zip and tar archives. Nothing is ever written to a path that an archive names."""

from __future__ import annotations

import shutil
import stat
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple, Self

from appalens.ingest.files import limits
from appalens.ingest.files.unwrapping import DAMAGE, Unwrapped, head_of
from appalens.ingest.formats.readers import OverLimit, Unread

_ZIP = b"PK\x03\x04"
_TAR, _TAR_MARK_AT = (b"ustar\0", b"ustar  \0"), 257
_ENCRYPTED = 0x1
# The standard library cannot bound the memory that the other methods take.
_STREAMED_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_DAMAGED = "the archive is cut short or corrupt, so some of its files were not read"


class Member(NamedTuple):
    path: PurePosixPath  # relative, and without `..`
    content: IO[bytes] | None  # readable until the next member is asked for
    obstacle: str | None = None  # why there is no content


def is_archive(head: bytes) -> bool:
    return head.startswith(_ZIP) or head.startswith(_TAR, _TAR_MARK_AT)


def members(archive: Unwrapped, file: Path | None) -> Iterator[Member]:
    """The regular files, in order. `file` holds the archive's bytes, if any file does."""
    is_zip = head_of(archive.stream).startswith(_ZIP)
    try:
        for member in _zip_members(archive, file) if is_zip else _tar_members(archive):
            if member.path.name.endswith(".db-wal") and member.content and member.content.read(1):
                yield Member(member.path, None, "it holds a database's newest records; unpack the archive")
            elif not member.path.name.startswith("._"):  # what macOS adds to each file
                yield member
    except (*DAMAGE, NotImplementedError, ValueError):
        raise Unread(_DAMAGED) from None
    if archive.damage:
        raise Unread(_DAMAGED)


def _zip_members(archive: Unwrapped, file: Path | None) -> Iterator[Member]:
    with ExitStack() as stack:
        seekable: IO[bytes]
        if file:
            seekable = stack.enter_context(file.open("rb"))
        else:  # a zip's directory is at its end
            seekable = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(archive.stream, seekable)
        opened = stack.enter_context(zipfile.ZipFile(seekable))
        _check_count(len(opened.infolist()))
        for entry in opened.infolist():
            path = _inner_path(entry.filename)
            if entry.is_dir() or stat.S_ISLNK(entry.external_attr >> 16):
                continue
            if entry.flag_bits & _ENCRYPTED:
                yield Member(path, None, "it is encrypted; unpack the archive")
            elif entry.compress_type not in _STREAMED_METHODS:
                yield Member(path, None, "it is packed by a method other than deflate; unpack the archive")
            else:
                with opened.open(entry) as content:
                    yield Member(path, content)


class _CheckedHeader(tarfile.TarInfo):
    """tarfile takes a cut or corrupt header for the archive's end, which is a block of zeros."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if type(error).__name__ == "EOFHeaderError":
                raise
            raise tarfile.ReadError from error


def _tar_members(archive: Unwrapped) -> Iterator[Member]:
    with tarfile.open(fileobj=archive.stream, mode="r|", tarinfo=_CheckedHeader) as opened:
        for count, entry in enumerate(opened, 1):
            _check_count(count)
            if entry.isfile():
                yield Member(_inner_path(entry.name), opened.extractfile(entry))
    while rest := archive.stream.read(limits.MIB):  # a compressed archive's checksum is at its end
        if rest.strip(b"\0"):
            raise tarfile.ReadError


def _inner_path(name: str) -> PurePosixPath:
    parts = name.encode(errors="replace").decode().replace("\\", "/").split("/")
    return PurePosixPath(*(part for part in parts if part != ".."))


def _check_count(count: int) -> None:
    if count > limits.ARCHIVE_MEMBERS:
        raise OverLimit(f"it has more files than the limit of {limits.ARCHIVE_MEMBERS:,}; unpack it")
