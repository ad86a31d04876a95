"""TOML with the line of every table, key and array element.

`tomllib` keeps no positions. Nor does tomlkit, and it regroups interleaved arrays of tables, so they cannot
be counted from its output either. Hence this scanner, which only sees text that `tomllib` has accepted.
"""

from __future__ import annotations

import re
import tomllib
from collections import Counter, deque
from collections.abc import Iterator
from typing import Any, NamedTuple

from appalens.errors import InputError

KeyPath = tuple[str | int, ...]

_DEEPEST = 100  # no policy comes near it, and whatever walks the values later has stack enough
_TOO_DEEP = f"arrays or tables are nested more than {_DEEPEST} deep; flatten them"


class Place(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        """A text that the runtime recorded goes by its policy id, which must not look like a file."""
        return f"{self.file}:{self.line}" if "." in self.file else f"line {self.line} of {self.file}"


class PolicyError(InputError):
    """A policy or a policy test cannot be read, because of what stands at `place`."""

    def __init__(self, place: Place, detail: str) -> None:
        super().__init__(f"{place}: {detail}")
        self.place, self.detail = place, detail


class Statement(NamedTuple):
    """A table's header, or a key with its value, as a slice of the file's lines."""

    start: int
    end: int
    header: tuple[str, ...] | None  # None for a key with its value


class TomlFile:
    """One parsed file."""

    def __init__(self, name: str, text: str) -> None:
        self.name = name
        text = text.removeprefix("\ufeff")
        try:
            self.data: dict[str, Any] = tomllib.loads(text)
        except RecursionError:
            raise PolicyError(Place(name, _line_of_deep_nesting(text)), _TOO_DEEP) from None
        except ValueError as error:
            raise _syntax_error(name, text, str(error)) from None
        scanner = _TomlScanner(name, text)
        self._lines = scanner.lines
        self.statements = scanner.statements

    def place(self, path: KeyPath) -> Place:
        """Where `path` is written, or else the nearest table around it."""
        while path and path not in self._lines:
            path = path[:-1]
        return Place(self.name, self._lines.get(path, 1))


_TOKEN = re.compile(
    r'"""(?:\\.|[^\\])*?"{3,5}|'
    r"'''.*?'{3,5}|"
    r'"(?:\\.|[^"\\])*"|'
    r"'[^']*'|"  # strings
    r"""#[^\n]*|[\[\]{}=,.\n]|[^\s\[\]{}=,.#"']+""",
    re.DOTALL,
)


class _Token(NamedTuple):
    text: str
    line: int


def _tokens(text: str) -> Iterator[_Token]:
    """Everything but comments and spaces."""
    line = 1
    for token in _TOKEN.findall(text + "\n"):
        if not token.startswith("#"):
            yield _Token(token, line)
        line += token.count("\n")


def _syntax_error(name: str, text: str, message: str) -> PolicyError:
    detail, _, where = message.partition(" (at ")
    found = re.match(r"line (\d+)", where)
    last_line = text.rstrip().count("\n") + 1
    return PolicyError(Place(name, int(found[1]) if found else last_line), f"not valid TOML: {detail}")


def _line_of_deep_nesting(text: str) -> int:
    depth = 0
    for token in _tokens(text):
        if token.text in ("[", "{"):
            depth += 1
        elif token.text in ("]", "}"):
            depth -= 1
        if depth > _DEEPEST:
            return token.line
    return 1


class _TomlScanner:
    """Walks text that is known to be valid TOML."""

    def __init__(self, name: str, text: str) -> None:
        self.lines: dict[KeyPath, int] = {}
        self.statements: list[Statement] = []
        self._name = name
        self._ahead = deque(_tokens(text))
        self._array_lengths: Counter[KeyPath] = Counter()
        table: KeyPath = ()
        while self._ahead:
            first_line = self._ahead[0].line
            if self._take("\n"):
                continue
            header = None
            if self._take("["):
                table = self._header()
                header = tuple(part for part in table if isinstance(part, str))
            else:
                self._pair(table)
            self.statements.append(Statement(first_line - 1, self._ahead[0].line, header))

    def _take(self, text: str) -> bool:
        """Pass over the next token if it is `text`."""
        if self._ahead[0].text != text:
            return False
        self._ahead.popleft()
        return True

    def _mark(self, path: KeyPath) -> None:
        line = self._ahead[0].line
        if len(path) > _DEEPEST:
            raise PolicyError(Place(self._name, line), _TOO_DEEP)
        while path and path not in self.lines:
            self.lines[path] = line
            path = path[:-1]

    def _key(self) -> list[str]:
        parts = []
        while True:
            part = self._ahead.popleft().text
            if part.startswith(('"', "'")):
                part = tomllib.loads(f"key = {part}")["key"]
            parts.append(part)
            if not self._take("."):
                return parts

    def _header(self) -> KeyPath:
        is_array = self._take("[")
        *parents, last = self._key()
        path: KeyPath = ()
        for part in parents:
            path += (part,)
            if path in self._array_lengths:
                path += (self._array_lengths[path] - 1,)
        path += (last,)
        if is_array:
            self._array_lengths[path] += 1
            path += (self._array_lengths[path] - 1,)
        self._mark(path)
        while self._take("]"):
            pass
        return path

    def _pair(self, table: KeyPath) -> None:
        path = (*table, *self._key())
        self._take("=")
        self._value(path)

    def _value(self, path: KeyPath) -> None:
        self._mark(path)
        if self._take("["):
            index = 0
            while not self._take("]"):
                if not (self._take(",") or self._take("\n")):
                    self._value((*path, index))
                    index += 1
        elif self._take("{"):
            while not self._take("}"):
                if not (self._take(",") or self._take("\n")):
                    self._pair(path)
        else:
            while self._ahead[0].text not in (",", "]", "}", "\n"):
                self._ahead.popleft()
