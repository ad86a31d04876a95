"""Parses each shape of log line once, however many lines have it.

    hook completed appa.event.name="appa.hook.completed" appa.outcome="acked" appa.duration.ms=12

has the values `acked` and `12`. The line is parsed with a placeholder for each, and the result is kept as a
template that other values are filled into. Only plain words in quotes and the number at the line's end count
as values: they hold no character that could change how the rest of the line is read.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Generic, TypeVar

import msgspec

T = TypeVar("T")

_WORD = re.compile(r'"(?!appa\.)([\w.:/@-]++)"', re.ASCII)  # an event's name is part of the shape
_MARK = "¤"  # around a placeholder's number
_PLACEHOLDER = re.compile(rf"{_MARK}(\d+){_MARK}")
_REMEMBERED_SHAPES = 1024


class ShapeParser(Generic[T]):
    """`parse` may copy a line's values into the texts of its result, but must not act on what they are."""

    def __init__(self, parse: Callable[[str], T | None], result: type[T]) -> None:
        self._parse, self._decode = parse, msgspec.json.Decoder(result).decode
        self._template = lru_cache(maxsize=_REMEMBERED_SHAPES)(self._template_of)

    def parse(self, line: str) -> T | None:
        """The same as the function gives."""
        if not line.isascii() or "\\" in line or not line.endswith("\n"):
            return self._parse(line)  # the first two could imitate a placeholder
        before_number = line[:-1].rstrip("0123456789.")
        number = line[len(before_number) : -1]
        pieces = _WORD.split(before_number)
        template = self._template(bool(number), *pieces[::2])
        return self._decode(template.format(*pieces[1::2], number)) if template else None

    def _template_of(self, has_number: bool, *between_words: str) -> str | None:
        """The result as JSON, for `str.format`."""
        *before_words, last = between_words
        line = "".join(f'{text}"{_MARK}{place}{_MARK}"' for place, text in enumerate(before_words))
        number = f"{_MARK}{len(before_words)}{_MARK}" if has_number else ""
        result = self._parse(f"{line}{last}{number}\n")
        if result is None:
            return None
        text = msgspec.json.encode(result).decode().replace("{", "{{").replace("}", "}}")
        return _PLACEHOLDER.sub(r"{\1}", text)
