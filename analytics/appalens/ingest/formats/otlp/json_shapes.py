"""Takes the values out of many JSON objects at once, which leaves only a few distinct shapes to parse.

    {"name":"appa.hook","kind":1,"attributes":[{"key":"busy_ns","value":{"intValue":"68448"}}]}

has the values `appa.hook`, `1` and `68448`, and the shape

    {"name":"s0","kind":"n1","attributes":[{"key":"busy_ns","value":{"intValue":"s2"}}]}

where a placeholder says whether the value was a string or a number, and which of the object's values it is.
An attribute's key stays in the shape, and so do `true`, `false` and `null`. Every other string that a shape
holds as a value is a placeholder, so telemetry cannot imitate one.
"""

from __future__ import annotations

import re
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

_QUOTE, _BACKSLASH, _COLON, _SPACE, _COMMA, _BRACE, _MINUS, _NINE = b'"\\: ,}-9'
# OTLP has one name that ends in this letter and holds a string: `key`. Any other fails in its parsed shape.
_ENDS_KEPT_NAME, _ENDS_KEPT_NAME_ESCAPED = ord("y"), b'\\u0079":'
_LONGEST_NUMBER = 32
_STRETCH_BYTES = 2**21  # the arrays that describe a stretch take several times its size
_PADDING = b" " * _LONGEST_NUMBER  # so that a look past the last value stays inside the text
_REST_OF_STRING = re.compile(rb'(?:\\.[^"\\]*+)++')  # from a backslash on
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
    if any(_ENDS_KEPT_NAME_ESCAPED in found for found in shapes):
        raise NotPlain  # `key` in disguise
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
        self._escaped = dict(_escaped_parts(self._text))
        starts, ends = _value_places(np.frombuffer(self._text, np.uint8), self._escaped)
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
        next_cuts = np.searchsorted(self._cuts, np.array(list(self._escaped), np.int32), side="right")
        for (start, end), next_cut in zip(self._escaped.items(), next_cuts.tolist(), strict=True):
            if next_cut % 2 == 0:  # it ends a value
                meaning = _STRING.decode(b'"%s"' % self._text[start:end]).encode()
                self._text[start : start + len(meaning)] = meaning
                self._cuts[next_cut] = start + len(meaning)
        values = _cut(self._text, self._cuts).take(np.arange(1, len(self._cuts) - 1, 2))
        values.validate(full=True)  # raises unless they are UTF-8
        return values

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


def _escaped_parts(text: bytearray) -> Iterator[tuple[int, int]]:
    """For each string with escapes, where the first one starts and where the string ends."""
    end = 0
    while (start := text.find(_BACKSLASH, end)) >= 0 and (rest := _REST_OF_STRING.match(text, start)):
        yield start, (end := rest.end())


def _value_places(characters: NDArray[Any], escaped: dict[int, int]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Where each value starts and ends, without its quotes."""
    is_quote = characters == _QUOTE
    for start, end in escaped.items():
        is_quote[start:end] = False
    closings = np.flatnonzero(is_quote)[1::2].copy()

    # A string before a colon is a name, and its value follows at once or after one space.
    names = np.flatnonzero(characters[1:].take(closings) == _COLON)  # among the strings
    name_ends = closings.take(names)
    starts = name_ends + 2
    first = characters.take(starts)
    if (is_spaced := first == _SPACE).any():
        starts += is_spaced
        first = characters.take(starts)
    is_string = first == _QUOTE
    if len(names) + np.count_nonzero(is_string) != len(closings):
        raise NotPlain  # a string stands elsewhere: in a list, or among more white space

    is_number = (first >= _MINUS) & (first <= _NINE)
    taken = np.flatnonzero((is_string | is_number) & (characters.take(name_ends - 1) != _ENDS_KEPT_NAME))
    is_string = is_string.take(taken)
    starts = starts.take(taken) + is_string
    ends = closings.take(names.take(taken) + 1, mode="clip")  # of the string after the name
    numbers = np.flatnonzero(~is_string)
    ends[numbers] = _number_ends(characters, starts[numbers])
    return starts, ends


def _number_ends(characters: NDArray[np.uint8], starts: NDArray[Any]) -> NDArray[Any]:
    size, window = len(characters) - _LONGEST_NUMBER, f"V{_LONGEST_NUMBER}"
    at_each_place: NDArray[Any] = np.ndarray(size, window, characters, strides=1)
    ahead = at_each_place[starts].view(np.uint8).reshape(-1, _LONGEST_NUMBER)
    lengths = ((ahead <= _SPACE) | (ahead == _COMMA) | (ahead == _BRACE)).argmax(axis=1)
    if not lengths.all():
        raise NotPlain
    return np.asarray(starts + lengths)


def _with_placeholders(text: bytearray, cuts: list[int]) -> bytes:
    """The shape of the object that stands between the first and the last of `cuts`."""
    pieces = [text[start:end] for start, end in pairwise(cuts)]
    for number in range(1, len(pieces), 2):
        is_string = pieces[number - 1].endswith(b'"')
        placeholder = f"{STRING}{number // 2}" if is_string else f'"{NUMBER}{number // 2}"'
        pieces[number] = bytearray(placeholder, "ascii")
    return b"".join(pieces)
