"""What every part of `Lens` builds on."""

from __future__ import annotations

import inspect
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from appalens.analysis.scope import Filters, Scope, resolve
from appalens.api.arguments import filters_for, with_keywords
from appalens.questions.question import Question
from appalens.store.database import Database
from appalens.store.file import Store

StrPath = str | os.PathLike[str]


class Base:
    def __init_subclass__(cls) -> None:
        for name, member in list(vars(cls).items()):
            if inspect.isfunction(member) and not name.startswith("_"):
                setattr(cls, name, with_keywords(member))

    def __init__(self, path: StrPath | None = None) -> None:
        self.path = Path(path or os.environ.get("APPALENS_DB") or "appalens.duckdb").expanduser()
        self._store = Store(self.path)
        if "ipykernel" in sys.modules:  # in a notebook, where the user's own charts must draw offline too
            from appalens.report.charts.offline import draw_offline

            draw_offline()

    def __repr__(self) -> str:
        return f"appalens.open({str(self.path)!r})"

    @contextmanager
    def _scoped(self, filters: Filters, question: Question | None = None) -> Iterator[tuple[Database, Scope]]:
        if question is not None:
            filters = filters_for(question, filters)
        with self._store.read() as db:
            yield db, resolve(db, filters)
