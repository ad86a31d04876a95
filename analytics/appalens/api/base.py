"""What every part of `Lens` builds on."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from appalens.analysis.scope import Filters, Scope, resolve
from appalens.store.database import Database
from appalens.store.file import Store

StrPath = str | os.PathLike[str]


class Base:
    def __init__(self, path: StrPath | None = None) -> None:
        self.path = Path(path or os.environ.get("APPALENS_DB") or "appalens.duckdb").expanduser()
        self._store = Store(self.path)

    def __repr__(self) -> str:
        return f"appalens.open({str(self.path)!r})"

    @contextmanager
    def _scoped(self, filters: Filters) -> Iterator[tuple[Database, Scope]]:
        with self._store.read() as db:
            yield db, resolve(db, filters)
