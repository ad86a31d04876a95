"""TOML with the line of every table, key and array element, which `tomllib` does not keep."""

from __future__ import annotations

import re
import tomllib
from collections import Counter
from typing import Any, NamedTuple

from appalens.errors import InputError

KeyPath = tuple[str | int, ...]


class Place(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class PolicyError(InputError):
    """A policy or a policy test cannot be read, because of what stands at `place`."""

    def __init__(self, place: Place, detail: str) -> None:
        super().__init__(f"{place}: {detail}")
        self.place, self.detail = place, detail


class Document:
    """One parsed file."""

    def __init__(self, name: str, text: str) -> None:
        self.name = name
        text = text.removeprefix("\ufeff")
        try:
            self.data: dict[str, Any] = tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            detail, _, where = str(error).rpartition(" (at ")
            line = (
                int(found[1]) if (found := re.match(r"line (\d+)", where)) else text.rstrip().count("\n") + 1
            )
            raise PolicyError(Place(name, line), f"not valid TOML: {detail}") from None
        self._lines = _Scanner(text).lines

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


class _Scanner:
    """Walks text that is known to be valid TOML."""

    def __init__(self, text: str) -> None:
        self.lines: dict[KeyPath, int] = {}
        self._tokens: list[tuple[str, int]] = []
        line = 1
        for token in _TOKEN.findall(text + "\n"):
            if not token.startswith("#"):
                self._tokens.append((token, line))
            line += token.count("\n")
        self._tokens.reverse()
        self._lengths: Counter[KeyPath] = Counter()
        table: KeyPath = ()
        while self._tokens:
            if self._take("["):
                table = self._header()
            elif not self._take("\n"):
                self._pair(table)

    def _take(self, token: str) -> bool:
        return self._tokens[-1][0] == token and bool(self._tokens.pop())

    def _mark(self, path: KeyPath) -> None:
        for length in range(1, len(path) + 1):
            self.lines.setdefault(path[:length], self._tokens[-1][1])

    def _key(self) -> list[str]:
        parts = []
        while True:
            token = self._tokens.pop()[0]
            parts.append(tomllib.loads(f"key = {token}")["key"] if token[0] in "\"'" else token)
            if not self._take("."):
                return parts

    def _header(self) -> KeyPath:
        is_array = self._take("[")
        *parents, last = self._key()
        path: KeyPath = ()
        for part in parents:
            path += (part,)
            if path in self._lengths:
                path += (self._lengths[path] - 1,)
        path += (last,)
        if is_array:
            self._lengths[path] += 1
            path += (self._lengths[path] - 1,)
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
            while self._tokens[-1][0] not in (",", "]", "}", "\n"):
                self._tokens.pop()
