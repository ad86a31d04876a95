"""Edits to the text of a policy, or of `appalens.toml`, that leave every other byte as it was.

tomlkit regroups arrays of tables that are interleaved, as rules and annotators are, and moves comments with
them. So it gets one entry at a time, and the result is checked against the data that it should give.
"""

from __future__ import annotations

import re
import textwrap
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import tomlkit
from tomlkit.items import InlineTable, Item, Table

from appalens.errors import InputError
from appalens.policy.model.places import TomlFile

Keys = tuple[str, ...]
BOM = "\ufeff"
_COMMENT_WIDTH = 108
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\t": "\\t"})


class EditError(InputError):
    """The file is laid out in a way that the edit cannot keep."""


def split_lines(text: str) -> list[str]:
    """Lines with their ends. Only a line feed ends one, as for TOML and git."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def literal(value: Any) -> str:
    """`value` as TOML on one line. Nothing in a string can end it early or hide from a reader.

    An item of tomlkit keeps the layout that it was given.
    """
    if isinstance(value, Item):
        return value.as_string()
    if isinstance(value, Mapping):
        pairs = ", ".join(f"{_key(key)} = {literal(item)}" for key, item in value.items())
        return f"{{ {pairs} }}" if pairs else "{}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, str):
        return f'"{_visible(value.translate(_ESCAPES))}"'
    return str(tomlkit.item(value).as_string())


def table_text(header: str, table: Mapping[str, Any], comment: str = "") -> str:
    pairs = "".join(f"{_key(key)} = {literal(value)}\n" for key, value in table.items())
    return f"{_comment(comment)}{header}\n{pairs}"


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


@dataclass
class Entry:
    """One table of an array such as `[[policy.tool]]`, as it is to be written."""

    data: Mapping[str, Any] | None  # None takes it out. If there is a comment, its lines stay as comments
    index: int | None = None  # among the entries that the file has; None for a new one
    comment: str = ""
    goes_with_next: bool = False  # a new one stands above the next entry, and not below the one before


class TableEdit(NamedTuple):
    """A table with a header of its own, to add at the end of the file or, with no `data`, to comment out."""

    keys: Keys
    data: Mapping[str, Any] | None
    comment: str = ""


class _Splice(NamedTuple):
    start: int
    end: int
    text: str


class EditableFile:
    """The text of one file. `kind` names an array of tables in it, such as tool, authority or decision."""

    def __init__(self, text: str) -> None:
        self.text = text
        parsed = TomlFile("the draft", text)
        self.data, self._statements = parsed.data, parsed.statements
        self._lines = split_lines(text.removeprefix(BOM))

    def entries(self, kind: str) -> list[Entry]:
        return [Entry(data, index) for index, data in enumerate(value_at(self.data, self._path(kind)) or ())]

    def rewritten(self, entries: Mapping[str, Sequence[Entry]], tables: Sequence[TableEdit] = ()) -> str:
        """`entries` has, for a kind, all that the file has of it and the new ones, in their order."""
        wanted, splices = self.data, list[_Splice]()
        for kind, edited in entries.items():
            if list(edited) == self.entries(kind):
                continue
            kept = [dict(entry.data) for entry in edited if entry.data is not None]
            is_inline = self.is_inline(kind)
            wanted = with_value(wanted, self._path(kind), kept if kept or is_inline else None)
            splices += [self._in_inline_array(kind, edited)] if is_inline else self._in_tables(kind, edited)
        for table in tables:
            wanted = with_value(wanted, table.keys, table.data)
            splices.append(self._of_table(table))

        text = self._spliced(splices)
        with suppress(tomllib.TOMLDecodeError):
            if tomllib.loads(text.removeprefix(BOM)) == wanted:
                return text
        raise EditError("its layout does not allow this edit in place")

    def _in_tables(self, kind: str, edited: Sequence[Entry]) -> Iterator[_Splice]:
        path, written = self._path(kind), self.entries(kind)
        spans = self._spans(path)
        passed = 0  # how many of the file's own entries lie above
        goes_with_next = True  # once a new entry stands with the next one, those after it must too
        for entry in edited:
            if entry.index is None:
                text = table_text(f"[[{'.'.join(path)}]]", entry.data or {}, entry.comment)
                goes_with_next = goes_with_next or entry.goes_with_next
                if passed < len(spans) and goes_with_next:
                    line = self._above_comments(spans[passed][0])
                    yield _Splice(line, line, f"{text}\n")
                else:
                    line = spans[passed - 1][1] if spans else len(self._lines)
                    yield _Splice(line, line, f"\n{text}")
                continue
            (start, end), passed = spans[entry.index], entry.index + 1
            goes_with_next = False
            if entry.data is None and entry.comment:
                yield self._commented_out(start, end, entry.comment)
            elif entry.data is None:
                is_followed_by_a_gap = "".join(self._lines[end : end + 1]).isspace()
                yield _Splice(start, end + is_followed_by_a_gap, "")
            elif entry.data != written[entry.index].data:
                block = self._block(start, end)
                _update(value_at(block, path)[0], written[entry.index].data or {}, entry.data)
                yield _Splice(start, end, _noted(entry.comment, block))

    def _in_inline_array(self, kind: str, edited: Sequence[Entry]) -> _Splice:
        """For an array that is written as `tool = [...]`. The comments all go above it."""
        path, written, table = self._path(kind), self.entries(kind), Keys()
        for start, end, header in self._statements:
            if header is not None:
                table = header
                continue
            block = self._block(start, end) if table == path[: len(table)] else None
            array = value_at(block, path[len(table) :])
            if block is None or not isinstance(array, list):
                continue
            position = 0
            for entry in edited:
                if entry.data is None:
                    del array[position]
                    continue
                if entry.index is None:
                    array.insert(position, tomlkit.value(literal(entry.data)))
                elif entry.data != written[entry.index].data:
                    array[position] = tomlkit.value(literal(entry.data))
                position += 1
            comments = dict.fromkeys(entry.comment for entry in edited if entry.comment)
            return _Splice(start, end, _noted(" ".join(comments), block))
        raise EditError(f"its {kind} entries were not found")

    def _of_table(self, table: TableEdit) -> _Splice:
        if table.data is not None:
            text = table_text(f"[{'.'.join(map(_key, table.keys))}]", table.data, table.comment)
            return _Splice(len(self._lines), len(self._lines), f"\n{text}")
        spans = self._spans(table.keys)
        if len(spans) != 1:
            raise EditError(f"[{'.'.join(table.keys)}] has no header of its own in this file")
        return self._commented_out(*spans[0], table.comment)

    def _commented_out(self, start: int, end: int, comment: str) -> _Splice:
        lines = "".join(f"# {line}".rstrip() + "\n" for line in self._lines[start:end])
        return _Splice(start, end, _comment(comment) + lines)

    def _above_comments(self, line: int) -> int:
        """The first line of the comments that stand directly above a header."""
        first_free = max((each.end for each in self._statements if each.end <= line), default=0)
        while line > first_free and self._lines[line - 1].lstrip().startswith("#"):
            line -= 1
        return line

    def _path(self, kind: str) -> Keys:
        return ("policy", kind) if "policy" in self.data else (kind,)

    def _block(self, start: int, end: int) -> tomlkit.TOMLDocument:
        return tomlkit.parse("".join(self._lines[start:end]).replace("\r\n", "\n").rstrip("\n") + "\n")

    def is_inline(self, kind: str) -> bool:
        path = self._path(kind)
        return value_at(self.data, path) is not None and all(each.header != path for each in self._statements)

    def _spans(self, path: Keys) -> list[tuple[int, int]]:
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

    def _spliced(self, splices: Sequence[_Splice]) -> str:
        """The file keeps its line ends, its byte order mark, and its lack of a last line end."""
        newline = "\r\n" if "\r\n" in self.text else "\n"
        missing_end = "" if self.text.endswith("\n") else newline
        lines = split_lines(self.text.removeprefix(BOM) + missing_end)
        parts, done = [BOM if self.text.startswith(BOM) else ""], 0
        for start, end, text in sorted(splices, key=lambda splice: (splice.start, splice.end)):
            parts += [*lines[done:start], text.replace("\n", newline)]
            done = max(done, end)
        return "".join([*parts, *lines[done:]]).removesuffix(missing_end)


def value_at(data: Any, keys: Keys) -> Any:
    """None where a key is missing."""
    for key in keys:
        data = data.get(key) if isinstance(data, Mapping) else None
    return data


def _noted(comment: str, block: tomlkit.TOMLDocument) -> str:
    return _comment(comment) + block.as_string().rstrip() + "\n"


def _comment(text: str) -> str:
    lines = textwrap.wrap(_visible(text), _COMMENT_WIDTH, break_long_words=False, break_on_hyphens=False)
    return "".join(f"# {line}\n" for line in lines)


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
