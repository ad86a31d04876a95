"""Takes the values out of many JSON objects at once, which leaves only a few distinct shapes to parse.

    {"name":"appa.hook","kind":1,"attributes":[{"key":"busy_ns","value":{"intValue":"68448"}}]}

has the values `appa.hook`, `1` and `68448`, and the shape

    {"name":"s0","kind":"n1","attributes":[{"key":"busy_ns","value":{"intValue":"s2"}}]}

where a placeholder says whether the value was a string or a number, and which of the object's values it is.
An attribute's key stays in the shape, and so do `true`, `false` and `null`. Every other string that a shape
holds as a value is a placeholder, so telemetry cannot imitate one.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from appalens.ingest.formats.otlp import columns
from appalens.ingest.formats.otlp.columns import NotPlain
from appalens.ingest.records.tables import TEXT

STRING, NUMBER = "s", "n"  # a placeholder's first letter

_QUOTE, _BACKSLASH, _COLON, _SPACE = b'"\\: '
_KEPT_NAME = b"key"
_LONGEST_NUMBER = 32
_STRETCH_BYTES = 512 * 1024  # small enough to stay in the processor's cache over many passes
_PADDING = b"    "  # so that a look past the last value stays inside the text
_STARTS_NUMBER = np.isin(np.arange(256), list(b"-0123456789"))
_IN_NUMBER = np.isin(np.arange(256), list(b"+-.0123456789eE"))
_STRING = msgspec.json.Decoder(str)


class Shaped(NamedTuple):
    shapes: list[bytes]  # the distinct ones
    shape: NDArray[Any]  # each object's index in `shapes`
    values: pa.Array  # of all the objects, as text without quotes and escapes
    first_value: NDArray[Any]  # each object's index in `values`


def take_apart(objects: Sequence[msgspec.Raw]) -> Shaped:
    """There must be some objects, and each must be valid JSON."""
    outlines, values, value_counts = [], [], []
    for stretch in _stretches(objects):
        outlines.append(stretch.outlines())
        values.append(stretch.values())
        value_counts.append(np.diff(stretch.first_value))
    shape = np.concatenate([part.indices for part in pa.chunked_array(outlines).dictionary_encode().chunks])
    examples = [objects[first] for first in np.unique(shape, return_index=True)[1]]
    shapes = [found for stretch in _stretches(examples) for found in stretch.shapes()]
    counts = np.concatenate(value_counts)
    return Shaped(shapes, shape, pa.concat_arrays(values), np.cumsum(counts) - counts)


def _stretches(objects: Sequence[msgspec.Raw]) -> Iterator[_Stretch]:
    sizes = np.fromiter(map(len, objects), np.int64, len(objects))
    columns.require_small(sizes.max())
    firsts = np.flatnonzero(np.diff(np.cumsum(sizes) // _STRETCH_BYTES)) + 1
    for start, end in pairwise([0, *firsts, len(objects)]):
        yield _Stretch(objects[start:end], sizes[start:end])


class _Stretch:
    """Some objects as one text, cut into pieces of which every second one is a value."""

    def __init__(self, objects: Sequence[msgspec.Raw], sizes: NDArray[Any]) -> None:
        self._text = bytearray().join([*objects, _PADDING])
        if not self._text.isascii():
            self._text.decode()  # raises unless it is UTF-8
        self._escapes = np.fromiter(_escapes(self._text), np.int32)
        starts, ends = _value_places(np.frombuffer(self._text, np.uint8), self._escapes)
        self._cuts = np.empty(2 * len(starts) + 2, np.int32)
        self._cuts[0], self._cuts[-1] = 0, len(self._text)
        self._cuts[1:-1:2], self._cuts[2:-1:2] = starts, ends
        # Both have one entry more than there are objects, for the end of the last.
        self._edges = np.concatenate([[0], np.cumsum(sizes)])
        self.first_value = np.searchsorted(starts, self._edges)

    def outlines(self) -> pa.Array:
        """Each object without its values. Objects of one outline have one shape."""
        between_values = _cut(self._text, self._cuts).take(np.arange(0, len(self._cuts) - 1, 2))
        _, piece_starts, text = between_values.buffers()
        into_piece = self._edges - self._cuts[2 * self.first_value]
        return _cut(text, np.frombuffer(piece_starts, np.int32)[self.first_value] + into_piece)

    def values(self) -> pa.Array:
        """Call this last: a value with escapes is overwritten by its meaning, which is shorter."""
        escaped_pieces = np.unique(np.searchsorted(self._cuts, self._escapes, side="right") - 1)
        for piece in escaped_pieces[escaped_pieces % 2 == 1].tolist():
            start, end = self._cuts[piece : piece + 2].tolist()
            meaning = _STRING.decode(self._text[start - 1 : end + 1]).encode()
            self._text[start : start + len(meaning)] = meaning
            self._cuts[piece + 1] = start + len(meaning)
        return _cut(self._text, self._cuts).take(np.arange(1, len(self._cuts) - 1, 2))

    def shapes(self) -> Iterator[bytes]:
        for (start, end), (first, after_last) in zip(
            pairwise(self._edges), pairwise(self.first_value), strict=True
        ):
            cuts = [start, *self._cuts[2 * first + 1 : 2 * after_last + 1].tolist(), end]
            yield _with_placeholders(self._text, cuts)


def _cut(text: bytearray | pa.Buffer, cuts: NDArray[Any]) -> pa.Array:
    """The pieces between the cuts. The text is not copied."""
    buffers = [None, pa.py_buffer(cuts.astype(np.int32, copy=False)), pa.py_buffer(text)]
    return pa.Array.from_buffers(TEXT, len(cuts) - 1, buffers)


def _escapes(text: bytearray) -> Iterator[int]:
    """Where the backslashes stand that escape the next character."""
    at = text.find(_BACKSLASH)
    while at >= 0:
        yield at
        at = text.find(_BACKSLASH, at + 2)


def _value_places(characters: NDArray[np.uint8], escapes: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Where each value starts and ends, without its quotes."""
    is_quote = characters == _QUOTE
    is_quote[escapes + 1] = False
    quotes = np.flatnonzero(is_quote)

    # A string before a colon is a name, and its value follows at once or after one space.
    name_closings = 2 * np.flatnonzero(characters[1:].take(quotes[1::2]) == _COLON) + 1  # among the quotes
    name_starts, name_ends = quotes.take(name_closings - 1) + 1, quotes.take(name_closings)
    starts = name_ends + 2
    first = characters.take(starts)
    if (is_spaced := first == _SPACE).any():
        starts += is_spaced
        first = characters.take(starts)
    is_string = first == _QUOTE
    if len(name_closings) + np.count_nonzero(is_string) != len(quotes) // 2:
        raise NotPlain  # a string stands elsewhere: in a list, or among more white space

    next_name = np.searchsorted(name_ends, escapes)
    if (np.append(name_starts, len(characters))[next_name] <= escapes).any():
        raise NotPlain  # a name has an escape, so it could be `key` in disguise

    # OTLP has one name of that length and initial. Any other fails when its shape is parsed.
    is_kept = (name_ends - name_starts == len(_KEPT_NAME)) & (characters.take(name_starts) == _KEPT_NAME[0])
    taken = np.flatnonzero((is_string | _STARTS_NUMBER.take(first)) & ~is_kept)
    is_string = is_string.take(taken)
    starts = starts.take(taken) + is_string
    ends = quotes.take(name_closings.take(taken) + 2, mode="clip")  # the next string's closing quote
    numbers = np.flatnonzero(~is_string)
    ends[numbers] = _number_ends(characters, starts[numbers])
    return starts, ends


def _number_ends(characters: NDArray[np.uint8], starts: NDArray[Any]) -> NDArray[Any]:
    ends, unfinished = starts.copy(), np.arange(len(starts))
    for _ in range(_LONGEST_NUMBER):
        ends[unfinished] += 1
        unfinished = unfinished[_IN_NUMBER.take(characters.take(ends[unfinished]))]
        if not len(unfinished):
            return ends
    raise NotPlain


def _with_placeholders(text: bytearray, cuts: list[int]) -> bytes:
    """The shape of the object that stands between the first and the last of `cuts`."""
    pieces = [text[start:end] for start, end in pairwise(cuts)]
    for number in range(1, len(pieces), 2):
        is_string = pieces[number - 1].endswith(b'"')
        placeholder = f"{STRING}{number // 2}" if is_string else f'"{NUMBER}{number // 2}"'
        pieces[number] = bytearray(placeholder, "ascii")
    return b"".join(pieces)
