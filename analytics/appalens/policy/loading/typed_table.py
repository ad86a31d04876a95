"""Typed access to a TOML table. A wrong type is an error with its place; keys never asked for are kept."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import Any, NoReturn, TypeVar

from appalens.policy.model.places import KeyPath, Place, PolicyError, TomlFile

T = TypeVar("T")

_KINDS = {str: "a string", bool: "true or false", int: "a whole number", list: "a list", dict: "a table"}


class TypedTable:
    def __init__(self, document: TomlFile, path: KeyPath, data: dict[str, Any]) -> None:
        self.document, self.path, self.data = document, path, data
        self._asked: set[str] = set()
        self._tables: dict[str, TypedTable] = {}

    def __contains__(self, key: str) -> bool:
        return key in self.data

    def __iter__(self) -> Iterator[str]:
        return iter(self.data)

    def place(self, *keys: str | int) -> Place:
        return self.document.place((*self.path, *keys))

    def fail(self, key: str, problem: str) -> NoReturn:
        name = ".".join(part for part in (*self.path, key) if isinstance(part, str))
        raise PolicyError(self.place(key), f"{name} {problem}")

    def skip(self, *keys: str) -> None:
        """Count `keys` as known, whatever they hold."""
        self._asked.update(keys)

    def get(self, key: str, kind: type[T]) -> T | None:
        self._asked.add(key)
        value = self.data.get(key)
        if value is not None and type(value) is not kind:
            self.fail(key, f"must be {_KINDS[kind]}, not {value!r:.60}")
        return value

    def required(self, key: str) -> str:
        return self.get(key, str) or self.fail(key, "is missing")

    def choice(self, key: str, allowed: Collection[str]) -> str | None:
        value = self.get(key, str)
        if value is not None and value not in allowed:
            self.fail(key, f"cannot be {value!r}; choose from {', '.join(allowed)}")
        return value

    def strings(self, key: str, allowed: Collection[str] | None = None) -> list[str]:
        values = self.get(key, list) or []
        for value in values:
            if not isinstance(value, str):
                self.fail(key, f"must list strings, not {value!r:.60}")
            if allowed is not None and value not in allowed:
                self.fail(key, f"cannot list {value!r}; choose from {', '.join(allowed)}")
        return values

    def names(self, key: str, allowed: Collection[str] | None = None) -> frozenset[str]:
        return frozenset(self.strings(key, allowed))

    def table(self, key: str) -> TypedTable:
        if key not in self._tables:
            self._tables[key] = TypedTable(self.document, (*self.path, key), self.get(key, dict) or {})
        return self._tables[key]

    def tables(self, key: str) -> list[TypedTable]:
        """The entries of an array of tables. Each reports its own unknown keys."""
        self._asked.add(key)
        entries = self.data.get(key, [])
        if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
            self.fail(key, "must be a list of tables; write each header in double brackets")
        return [TypedTable(self.document, (*self.path, key, i), entry) for i, entry in enumerate(entries)]

    def unknown(self) -> Iterator[tuple[str, Any, Place]]:
        """The dotted name, value and place of each key that nobody asked for."""
        for key, value in self.data.items():
            if key not in self._asked:
                yield key, value, self.place(key)
            elif key in self._tables:
                for name, inner, place in self._tables[key].unknown():
                    yield f"{key}.{name}", inner, place
