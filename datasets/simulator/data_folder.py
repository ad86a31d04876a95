"""A runtime's data folder: `appa.db` and `runtime.stderr.log`."""

import json
import sqlite3
from collections.abc import Sequence
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path

from . import journal
from .policy_files import CannotSimulate, hash_of_text
from .records import LOG_SCOPE, SECOND, Attributes, Log, Span
from .rules import Policy
from .steps import Step

_TABLES = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = OFF;
PRAGMA user_version = 9;
CREATE TABLE IF NOT EXISTS logs (root TEXT, seq INTEGER, facts BLOB, PRIMARY KEY (root, seq));
CREATE TABLE IF NOT EXISTS policy_files (key TEXT PRIMARY KEY, bytes BLOB);
CREATE TABLE IF NOT EXISTS policy_revisions (
    deployment TEXT, revision INTEGER, key TEXT, UNIQUE (deployment, revision)
);
CREATE TABLE IF NOT EXISTS deployments (name TEXT PRIMARY KEY, head INTEGER);
"""
_BOLD, _DIM, _ITALIC = 1, 2, 3
_LEVEL_COLOURS = {"INFO": 32, "WARN": 33}
_UNQUOTED = ("appa.policy.gaps", "appa.offer.ids")  # Rust prints these as a set and a list


def revision_for(folder: Path, text: str) -> int:
    """The revision that a policy gets when the runtime of this data folder loads it."""
    if not (folder / "appa.db").exists():
        return 1
    with closing(sqlite3.connect(folder / "appa.db")) as db:
        newest = db.execute("SELECT revision, key FROM policy_revisions ORDER BY revision DESC").fetchone()
    revision, key = newest or (0, None)
    return revision if key == hash_of_text(text) else revision + 1


class DataFolder(ExitStack):
    """Replaces both files in `folder`, or adds to them if it `continues`."""

    def __init__(self, folder: Path, policies: Sequence[Policy], continues: bool) -> None:
        super().__init__()
        folder.mkdir(parents=True, exist_ok=True)
        if not continues:
            for name in ("appa.db", "appa.db-wal", "appa.db-shm", "runtime.stderr.log"):
                (folder / name).unlink(missing_ok=True)
        self._stderr = self.enter_context((folder / "runtime.stderr.log").open("a", encoding="utf-8"))
        self._db = self.enter_context(closing(sqlite3.connect(folder / "appa.db")))
        self._db.executescript(_TABLES)
        for policy in policies:
            key = hash_of_text(policy.text)
            self._db.execute("INSERT OR IGNORE INTO policy_files VALUES (?, ?)", (key, policy.text.encode()))
            if policy.revision is not None:
                head = (policy.deployment, policy.revision)
                self._db.execute("INSERT OR IGNORE INTO policy_revisions VALUES (?, ?, ?)", (*head, key))
                self._db.execute("INSERT OR REPLACE INTO deployments VALUES (?, ?)", head)
        self._db.commit()

    def conversation(self, root: str, steps: Sequence[Step]) -> None:
        rows = ((root, seq, row) for seq, row in enumerate(journal.rows(root, steps)))
        try:
            with self._db:
                self._db.executemany("INSERT INTO logs VALUES (?, ?, ?)", rows)
        except sqlite3.IntegrityError:
            raise CannotSimulate("the data folder has this week already; give a later one") from None

    def spans(self, spans: list[Span]) -> None:
        """One line for each log of a trace, under the spans around it."""
        by_id = {span.span_id: span for span in spans}
        for span in spans:
            context = _span(span)
            outer = span
            while outer.parent_id:
                outer = by_id[outer.parent_id]
                # A check's outcome is not known yet while an inner span runs.
                context = _span(outer._replace(attributes=outer.attributes[:5])) + context
            self._stderr.writelines(_line(context, log) for log in span.logs if log.scope == LOG_SCOPE)


def _line(context: str, log: Log) -> str:
    seconds, nanoseconds = divmod(log.time, SECOND)
    time = _styled(_DIM, f"{_second(seconds)}.{nanoseconds // 1000:06}Z")
    level = _styled(_LEVEL_COLOURS[log.level], f"{log.level:>5}")
    target = _styled(_DIM, log.scope) + _styled(_DIM, ":")
    return f"{time} {level} {context} {target} {log.body} {_fields(log.attributes)}\n"


@lru_cache(maxsize=64)
def _second(seconds: int) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%S}"


def _span(span: Span) -> str:
    text = _styled(_BOLD, span.name)
    if span.attributes:
        text += _styled(_BOLD, "{") + _fields(span.attributes) + _styled(_BOLD, "}")
    return text + _styled(_DIM, ":")


def _fields(attributes: Attributes) -> str:
    return " ".join(_field(key, value) for key, value in attributes)


@lru_cache(maxsize=4096, typed=True)
def _field(key: str, value: str | bool | int | float) -> str:
    text = value if key in _UNQUOTED else json.dumps(value, ensure_ascii=False)
    return f"{_styled(_ITALIC, key)}{_styled(_DIM, '=')}{text}"


def _styled(code: int, text: str) -> str:
    return f"\x1b[{code}m{text}\x1b[0m"
