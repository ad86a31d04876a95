"""Edits to the text of a policy that leave every other byte as it was.

tomlkit regroups arrays of tables that are interleaved, as rules and annotators are, and moves comments with
them. So it gets one entry at a time, and each edit is checked against the data that it should give.
"""

from __future__ import annotations

import re
import textwrap
import tomllib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import tomlkit
from tomlkit.items import InlineTable, Table

from appalens.errors import InputError
from appalens.policy.model.places import Statement, TomlFile

Keys = tuple[str, ...]
BOM = "\ufeff"
_COMMENT_WIDTH = 98


class EditError(InputError):
    """The file is laid out in a way that the edit cannot keep."""


def split_lines(text: str) -> list[str]:
    """Lines with their ends. Only a line feed ends one, as for TOML and git."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def literal(value: Any) -> str:
    """`value` as TOML on one line. Nothing in a string can end it early or hide from a reader."""
    if isinstance(value, Mapping):
        pairs = ", ".join(f"{_key(key)} = {literal(item)}" for key, item in value.items())
        return f"{{ {pairs} }}" if pairs else "{}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, str):
        return '"' + _visible(value.replace("\\", "\\\\").replace('"', '\\"')) + '"'
    return str(tomlkit.item(value).as_string())


def _key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else literal(key)


def _visible(text: str) -> str:
    return "".join(c if c.isprintable() else f"\\U{ord(c):08X}" for c in text)


def with_value(data: Mapping[str, Any], keys: Keys, value: Any) -> dict[str, Any]:
    """A copy of `data` with `value` at `keys`. None removes the key, and the tables that this empties."""
    head, changed = keys[0], dict(data)
    if len(keys) > 1:
        value = with_value(data.get(head, {}), keys[1:], value)
        if not value and head != "delta":  # every rule should state its delta, even an empty one
            value = None
    if value is None:
        changed.pop(head, None)
    else:
        changed[head] = value
    return changed


@dataclass(frozen=True)
class EditableFile:
    """The text of one policy file. `kind` is tool, annotator, authority or sanitizer."""

    text: str

    @cached_property
    def data(self) -> dict[str, Any]:
        return tomllib.loads(self.text.removeprefix(BOM))

    def entries(self, kind: str) -> list[dict[str, Any]]:
        return list(self.data.get("policy", self.data).get(kind, []))

    def change(self, kind: str, index: int, keys: Keys, value: Any, comment: str | None) -> EditableFile:
        """Set a value in an entry, or with None remove it."""
        entries = self.entries(kind)
        wanted = with_value(entries[index], keys, value)
        if self._is_inline(kind):
            return self._put_inline(kind, slice(index, index + 1), [wanted], comment)
        start, end = self._spans(kind)[index]
        block = self._block(start, end)
        _update(value_at(block, self._path(kind))[0], entries[index], wanted)
        entries[index] = wanted
        return self._splice(
            start, end, _noted(comment, block), with_value(self.data, self._path(kind), entries)
        )

    def insert(
        self, kind: str, entry: Mapping[str, Any], comment: str, at: int | None = None
    ) -> EditableFile:
        """Add an entry as number `at` of its kind. By default it follows the last, or ends the file."""
        entries = self.entries(kind)
        at = len(entries) if at is None else at
        if self._is_inline(kind):
            return self._put_inline(kind, slice(at, at), [entry], comment)
        spans = self._spans(kind)
        text = f"{_comment(comment)}[[{'.'.join(self._path(kind))}]]\n{_pairs(entry)}"
        if at < len(spans):
            line, text = self._above_comments(spans[at][0]), f"{text}\n"
        else:
            line, text = spans[-1][1] if spans else len(self._lines), f"\n{text}"
        entries.insert(at, dict(entry))
        return self._splice(line, line, text, with_value(self.data, self._path(kind), entries))

    def append(self, keys: Keys, table: Mapping[str, Any], comment: str) -> EditableFile:
        """Add a table at the end of the file."""
        text = f"\n{_comment(comment)}[{'.'.join(map(_key, keys))}]\n{_pairs(table)}"
        end = len(self._lines)
        return self._splice(end, end, text, with_value(self.data, keys, dict(table)))

    def comment_out(self, kind: str, index: int, comment: str) -> EditableFile:
        """Take an entry out of force, and keep its lines as comments."""
        entries = self.entries(kind)
        removed = entries.pop(index)
        if self._is_inline(kind):
            return self._put_inline(kind, slice(index, index + 1), [], f"{comment} Was: {literal(removed)}")
        start, end = self._spans(kind)[index]
        return self._commented_out(start, end, comment, self._path(kind), entries or None)

    def comment_out_table(self, keys: Keys, comment: str) -> EditableFile:
        """The same for a table that has a header of its own."""
        spans = self._spans_under(keys)
        if len(spans) != 1:
            raise EditError(f"[{'.'.join(keys)}] has no header of its own in this file")
        return self._commented_out(*spans[0], comment, keys, None)

    def _commented_out(self, start: int, end: int, comment: str, keys: Keys, left: Any) -> EditableFile:
        lines = "".join(f"# {line}".rstrip() + "\n" for line in self._lines[start:end])
        return self._splice(start, end, _comment(comment) + lines, with_value(self.data, keys, left))

    def _above_comments(self, line: int) -> int:
        """The first line of the comments that stand directly above a header."""
        first_free = max((each.end for each in self._statements if each.end <= line), default=0)
        while line > first_free and self._lines[line - 1].lstrip().startswith("#"):
            line -= 1
        return line

    def _path(self, kind: str) -> Keys:
        return ("policy", kind) if "policy" in self.data else (kind,)

    @cached_property
    def _lines(self) -> list[str]:
        return split_lines(self.text.removeprefix(BOM))

    @cached_property
    def _statements(self) -> list[Statement]:
        return TomlFile("the draft", self.text).statements

    def _block(self, start: int, end: int) -> tomlkit.TOMLDocument:
        return tomlkit.parse("".join(self._lines[start:end]).replace("\r\n", "\n").rstrip("\n") + "\n")

    def _is_inline(self, kind: str) -> bool:
        path = self._path(kind)
        return value_at(self.data, path) is not None and all(each.header != path for each in self._statements)

    def _put_inline(
        self, kind: str, part: slice, new: Sequence[Mapping[str, Any]], comment: str | None
    ) -> EditableFile:
        """Replace a part of an array that is written as `tool = [...]`."""
        path, entries, table = self._path(kind), self.entries(kind), Keys()
        entries[part] = map(dict, new)
        for start, end, header in self._statements:
            if header is not None:
                table = header
            elif table == path[: len(table)]:
                block = self._block(start, end)
                if isinstance(array := value_at(block, path[len(table) :]), list):
                    _replace_part(array, part, [tomlkit.value(literal(entry)) for entry in new])
                    return self._splice(
                        start, end, _noted(comment, block), with_value(self.data, path, entries)
                    )
        raise EditError(f"its {kind} entries were not found")

    def _spans(self, kind: str) -> list[tuple[int, int]]:
        return self._spans_under(self._path(kind))

    def _spans_under(self, path: Keys) -> list[tuple[int, int]]:
        """The lines of each table with this header, to the last value of its last sub-table."""
        inside = False
        spans: list[tuple[int, int]] = []
        for start, end, header in self._statements:
            if header == path:
                spans.append((start, end))
            if header is not None:
                inside = header == path or (inside and header[: len(path)] == path)
            if inside:
                spans[-1] = (spans[-1][0], end)
        return spans

    def _splice(self, start: int, end: int, text: str, wanted: dict[str, Any]) -> EditableFile:
        newline = "\r\n" if "\r\n" in self.text else "\n"
        if end == len(self._lines) and not self.text.endswith("\n"):
            text = ("\n" if start == end else "") + text.removesuffix("\n")
        mark = BOM if self.text.startswith(BOM) else ""
        parts = [mark, *self._lines[:start], text.replace("\n", newline), *self._lines[end:]]
        edited = EditableFile("".join(parts))
        with suppress(tomllib.TOMLDecodeError):
            if edited.data == wanted:
                return edited
        raise EditError("its layout does not allow this edit in place")


def value_at(data: Any, keys: Keys) -> Any:
    """None where a key is missing."""
    for key in keys:
        data = data.get(key) if isinstance(data, Mapping) else None
    return data


def _noted(comment: str | None, block: tomlkit.TOMLDocument) -> str:
    return _comment(comment or "") + block.as_string().rstrip() + "\n"


def _comment(text: str) -> str:
    lines = textwrap.wrap(_visible(text), _COMMENT_WIDTH, break_long_words=False, break_on_hyphens=False)
    return "".join(f"# {line}\n" for line in lines)


def _replace_part(array: list[Any], part: slice, items: Sequence[Any]) -> None:
    """tomlkit's arrays take no slices, and keep an element's line only if it is assigned in place."""
    if part.stop - part.start == len(items):
        for index, item in enumerate(items, part.start):
            array[index] = item
        return
    for _ in range(part.start, part.stop):
        del array[part.start]
    for index, item in enumerate(items, part.start):
        array.insert(index, item)


def _pairs(table: Mapping[str, Any]) -> str:
    return "".join(f"{_key(key)} = {literal(value)}\n" for key, value in table.items())


def _update(table: Any, old: Mapping[str, Any], new: Mapping[str, Any]) -> None:
    """Make a tomlkit table that holds `old` hold `new`, touching only the values that differ."""
    for key in [*old, *(key for key in new if key not in old)]:
        if key not in new:
            del table[key]
        elif new[key] == old.get(key):
            continue
        elif key in old and isinstance(new[key], dict) and _has_own_lines(table[key], new[key]):
            _update(table[key], old[key], new[key])
        else:
            table[key] = tomlkit.value(literal(new[key]))


def _has_own_lines(item: Any, new: Mapping[str, Any]) -> bool:
    """Whether a table is edited key by key. One that dotted keys make would vanish with its last key."""
    return not isinstance(item, InlineTable) and bool(
        new or (isinstance(item, Table) and not item.is_super_table())
    )
