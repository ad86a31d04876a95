"""Removes what may be wrapped around a file's records: compression, leading NULs and a byte-order mark."""

from __future__ import annotations

import bz2
import codecs
import gzip
import io
import lzma
import re
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Callable
from typing import Any, BinaryIO, cast

from appalens.ingest.files import limits
from appalens.ingest.files.frames import GZIP, ZSTD, frame_length
from appalens.ingest.formats.readers import OverLimit, Unread

if sys.version_info >= (3, 14):
    from compression import zstd as zstd
else:
    from backports import zstd as zstd

HEAD_BYTES = 64 * 1024
DAMAGE = (
    *(EOFError, zlib.error, gzip.BadGzipFile, zstd.ZstdError, lzma.LZMAError),
    *(tarfile.TarError, zipfile.BadZipFile),
)
_XZ = b"\xfd7zXZ\0"
_BZIP2 = re.compile(rb"BZh[1-9]1AY&SY")

Stream = io.BufferedReader


class _Pulled(io.RawIOBase):
    """A file object over a function that gives up to so many bytes."""

    def __init__(self, pull: Callable[[int], bytes]) -> None:
        self.pull = pull

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        # Filled as far as possible, so that one `peek` sees a whole head.
        filled = 0
        while filled < len(buffer) and (data := self.pull(len(buffer) - filled)):
            buffer[filled : filled + len(data)] = data
            filled += len(data)
        return filled


def stream_of(pull: Callable[[int], bytes]) -> Stream:
    # No larger, since each `peek` fills the whole buffer and copies it.
    return io.BufferedReader(_Pulled(pull), 2 * HEAD_BYTES)


def tap(stream: Stream, look_at: Callable[[bytes], object]) -> None:
    """Show `look_at` all that is still to come from `stream`. Another stream around it would copy it all."""
    look_at(stream.peek())
    raw = cast(_Pulled, stream.raw)
    raw.pull = tapped(raw.pull, look_at)


def tapped(pull: Callable[[int], bytes], look_at: Callable[[bytes], object]) -> Callable[[int], bytes]:
    def pull_and_show(size: int) -> bytes:
        look_at(data := pull(size))
        return data

    return pull_and_show


def head_of(stream: Stream) -> bytes:
    return stream.peek()[:HEAD_BYTES]


def text_from(stream: Stream | io.BytesIO) -> io.TextIOWrapper:
    """The text that readers get. Line ends stay as they were written."""
    return io.TextIOWrapper(stream, "utf-8", errors="replace", newline="")


def head_text(stream: Stream) -> str:
    if head_of(stream).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise Unread("it is UTF-16 text; save it as UTF-8")
    return text_from(io.BytesIO(head_of(stream))).read()


def decompressor(stream: Stream | io.BytesIO, head: bytes) -> io.BufferedIOBase | None:
    if head.startswith(GZIP):
        return gzip.GzipFile(fileobj=stream)
    if head.startswith(ZSTD):
        return zstd.ZstdFile(stream)
    if head.startswith(_XZ):
        return lzma.LZMAFile(stream)
    return bz2.BZ2File(stream) if _BZIP2.match(head) else None


class Allowance:
    """Limits how far a file may expand, in proportion to its size. An archive's members share one."""

    def __init__(self, size: int) -> None:
        self.size = size  # for a pipe, the bytes that have arrived so far
        self._expanded = self._text = 0

    def grow(self, data: bytes) -> None:
        self.size += len(data)

    def spend(self, size: int) -> None:
        """Count decompressed bytes."""
        self._expanded += size
        if self._expanded > self._most_expanded():
            raise OverLimit(
                f"it expands past the limit ({limits.EXPANSION} times its size, or "
                f"{limits.EXPANDED_BYTES // limits.MIB} MiB); decompress it first if that is intended"
            )

    def spend_text(self, length: int) -> None:
        """Count the text of a record, which includes the resource and names that it shares with others."""
        self._text += length
        if self._text > self._most_expanded() + limits.REPETITION * self._expanded:
            raise OverLimit("its records repeat a very long resource, name or label, past the limit on text")

    def _most_expanded(self) -> int:
        return max(limits.EXPANDED_BYTES, limits.EXPANSION * self.size)


class Unwrapped:
    """A file's bytes, decompressed. Damaged compression ends the stream early, and `damage` then says why."""

    def __init__(self, stream: Stream, allowance: Allowance, archive: Unwrapped | None = None) -> None:
        """`archive` is the one that `stream` is a member of, if any."""
        self.stream, self.allowance = stream, allowance
        self.layers: int = archive.layers if archive else 0
        self.damage: str | None = None
        if archive:
            self._add_layer(stream)
        while layer := decompressor(self.stream, head_of(self.stream)):
            self._add_layer(layer)
        self.start = self._skip_nuls()  # the number of bytes before the first record
        if head_of(self.stream).startswith(codecs.BOM_UTF8):
            self.start += len(self.stream.read(len(codecs.BOM_UTF8)))

    @classmethod
    def of_bytes(cls, data: bytes) -> Unwrapped:
        return cls(stream_of(io.BytesIO(data).read), Allowance(len(data)))

    @classmethod
    def of_file(cls, pipe: BinaryIO) -> Unwrapped:
        """Reads an open file from start to end, without knowing its size."""
        allowance = Allowance(0)
        return cls(stream_of(tapped(pipe.read, allowance.grow)), allowance)

    def with_bounded_lines(self) -> Stream:
        """The stream with limits on the number and length of lines, for a reader that may keep them all."""
        lines = line_bytes = line_values = 0

        def pull(wanted: int) -> bytes:
            nonlocal lines, line_bytes, line_values
            data = self.stream.read(wanted)
            lines += data.count(b"\n")
            if lines > max(limits.TEXT_LINES, limits.LINES_PER_BYTE * self.allowance.size):
                raise OverLimit(f"it expands to more than {limits.TEXT_LINES:,} lines; decompress it first")
            _, line_end, last_line = data.rpartition(b"\n")
            if line_end:
                line_bytes = line_values = 0
            line_bytes += len(last_line)
            line_values += limits.count_values(last_line)
            if line_bytes > limits.MESSAGE_BYTES or line_values > limits.MESSAGE_VALUES:
                raise OverLimit(limits.TOO_LARGE)
            return data

        return stream_of(pull)

    def _add_layer(self, layer: io.BufferedIOBase) -> None:
        if self.layers == limits.COMPRESSION_LAYERS:
            raise OverLimit(f"it is compressed more than {limits.COMPRESSION_LAYERS} times over")
        ended = False

        def pull(size: int) -> bytes:
            nonlocal ended
            try:
                data = b"" if ended else layer.read1(size)
            except (*DAMAGE, OSError) as error:
                if isinstance(error, OSError) and error.errno:  # bz2 reports damage as one without a number
                    raise
                fault = "cut short" if isinstance(error, EOFError) else "corrupt"
                self.damage, ended = self.damage or f"the compressed data is {fault}", True
                return b""
            self.allowance.spend(len(data))
            return data

        self.stream = stream_of(pull)
        self.layers += 1

    def _skip_nuls(self) -> int:
        """Skip leading NULs and return their number.

        A file begins with them if it was emptied while a program was writing to it. Up to three are kept if
        they are the start of a length frame.
        """
        if not head_of(self.stream).startswith(b"\0"):
            return 0
        inner, skipped, rest = self.stream, 0, b""
        while not rest and (block := inner.read(limits.MIB)):
            rest = block.lstrip(b"\0")
            skipped += len(block) - len(rest)
        rest += inner.read(HEAD_BYTES)
        kept = next((n for n in range(min(skipped, 3), 0, -1) if frame_length(bytes(n) + rest[:32])), 0)
        first = io.BytesIO(bytes(kept) + rest)
        self.stream = stream_of(lambda size: first.read(size) or inner.read(size))
        return skipped - kept
