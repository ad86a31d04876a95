"""Takes off what may be wrapped around records: compression, leading NULs and text encodings."""

from __future__ import annotations

import bz2
import gzip
import io
import json
import lzma
import re
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Callable
from typing import Any

from appalens.ingest.files import limits
from appalens.ingest.files.frames import GZIP, ZSTD, frame_length
from appalens.ingest.formats.readers import OverLimit

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

HEAD_BYTES = 64 * 1024
DAMAGE = (
    *(EOFError, UnicodeError, zlib.error, gzip.BadGzipFile, zstd.ZstdError, lzma.LZMAError),
    *(tarfile.TarError, zipfile.BadZipFile),
)
_XZ = b"\xfd7zXZ\0"
_BZIP2 = re.compile(rb"BZh[1-9]1AY&SY")

Stream = io.BufferedReader


class _Pulled(io.RawIOBase):
    """A file object over a function that gives up to so many bytes."""

    def __init__(self, pull: Callable[[int], bytes]) -> None:
        self._pull = pull

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        # Filled as far as possible, so that one `peek` sees a whole head.
        filled = 0
        while filled < len(buffer) and (data := self._pull(len(buffer) - filled)):
            buffer[filled : filled + len(data)] = data
            filled += len(data)
        return filled


def stream_of(pull: Callable[[int], bytes]) -> Stream:
    return io.BufferedReader(_Pulled(pull), limits.MIB)


def head_of(stream: Stream) -> bytes:
    return stream.peek()[:HEAD_BYTES]


def text_from(stream: Stream | io.BytesIO) -> io.TextIOWrapper:
    """UTF-8 bytes as the text that readers get."""
    return io.TextIOWrapper(stream, "utf-8", errors="replace", newline="")


def head_text(stream: Stream) -> str:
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
    """How many bytes a file of `size` may expand to. An archive's members share one."""

    def __init__(self, size: int) -> None:
        self._left = max(limits.EXPANDED_BYTES, limits.EXPANSION * size)
        self._text_left = self._left

    def spend_text(self, length: int) -> None:
        """For the text of a record. A long name or resource that many records share multiplies."""
        self._text_left -= length
        if self._text_left < 0:
            raise OverLimit("its records repeat a very long resource, name or label, past the limit on text")

    def spend(self, size: int) -> None:
        self._left -= size
        self._text_left += limits.REPETITION * size
        if self._left < 0:
            raise OverLimit(
                f"it expands past the limit ({limits.EXPANSION} times its size, or "
                f"{limits.EXPANDED_BYTES // limits.MIB} MiB); decompress it first if that is intended"
            )


def with_bounded_lines(stream: Stream, size: int) -> Stream:
    """`stream`, from a file of `size` bytes, for a reader that may keep all its lines or parse each."""
    lines_left = max(limits.TEXT_LINES, limits.LINES_PER_BYTE * size)
    line_bytes = line_values = 0

    def pull(wanted: int) -> bytes:
        nonlocal lines_left, line_bytes, line_values
        data = stream.read(wanted)
        lines_left -= data.count(b"\n")
        if lines_left < 0:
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


class Unwrapped:
    """The records' own bytes. A damaged layer ends the stream early, and `damage` then says why."""

    def __init__(self, stream: Stream, size: int, archive: Unwrapped | None = None) -> None:
        """`stream` is a file of `size` bytes, or a member of `archive`."""
        self.stream, self.size = stream, size
        self.layers: int = archive.layers if archive else 0
        self.allowance: Allowance = archive.allowance if archive else Allowance(size)
        self.damage: str | None = None
        if archive:
            self._add_layer(stream)
        while layer := decompressor(self.stream, head_of(self.stream)):
            self._add_layer(layer)
        self.start = self._skip_nuls()

    def as_utf8(self) -> None:
        """Take the stream as text."""
        encoding = json.detect_encoding(head_of(self.stream))
        if encoding != "utf-8":
            text = io.TextIOWrapper(self.stream, encoding, errors="surrogateescape", newline="")
            pending = io.BytesIO()

            def pull(size: int) -> bytes:
                nonlocal pending
                if not (data := pending.read(size)):
                    pending = io.BytesIO(text.read(HEAD_BYTES).encode(errors="surrogateescape"))
                return data or pending.read(size)

            self.stream = stream_of(self._guarded(pull))

    def _add_layer(self, layer: io.BufferedIOBase) -> None:
        if self.layers == limits.COMPRESSION_LAYERS:
            raise OverLimit(f"it is compressed more than {limits.COMPRESSION_LAYERS} times over")
        self.stream = stream_of(self._guarded(layer.read1))
        self.layers += 1

    def _guarded(self, read: Callable[[int], bytes]) -> Callable[[int], bytes]:
        ended = False

        def pull(size: int) -> bytes:
            nonlocal ended
            try:
                data = b"" if ended else read(size)
            except (*DAMAGE, OSError) as error:
                if isinstance(error, OSError) and error.errno:  # bz2 reports damage as one without a number
                    raise
                fault = "cut short" if isinstance(error, EOFError) else "corrupt"
                self.damage, ended = self.damage or f"the compressed or encoded data is {fault}", True
                return b""
            self.allowance.spend(len(data))
            return data

        return pull

    def _skip_nuls(self) -> int:
        """Skip the NULs that a file emptied under a live writer begins with, and give their number.

        Up to three of them are kept where they are the start of a length frame.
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
