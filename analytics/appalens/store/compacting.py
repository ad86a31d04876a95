"""Keeps a store that is loaded little by little about as small as one that was loaded at once.

Each import leaves half-empty blocks in every table that it touches, a few megabytes however little it adds.
So the store remembers the size that it needs, and is rewritten once it has grown well past that. The larger
it is, the rarer that becomes.
"""

from __future__ import annotations

import logging
from pathlib import Path

import duckdb

from appalens.errors import StoreError
from appalens.store import rewriting, settling
from appalens.store.database import Database, is_interruption

MOST_GROWTH = 1.4
LARGE_IMPORT = 100_000  # new records; from here on, an import fills the blocks that it takes

_NEEDED = "needed_bytes"
_AS_IT_IS = "as it is"  # a file cannot hold its own final size, so the next import measures it

log = logging.getLogger("appalens")


class Growth:
    """Watches one import. Make it before anything is written."""

    def __init__(self, db: Database, path: Path) -> None:
        self._db, self._path = db, path
        self._is_first = settling.is_new(db)
        self._size_before = path.stat().st_size
        remembered = dict(db.rows("store/meta")).get(_NEEDED) or "0"
        self._needed = (
            self._size_before if remembered == _AS_IT_IS else min(int(remembered), self._size_before)
        )

    def compact_if_grown(self, new: int, repeated: int) -> None:
        """Given the import's counts of records. The connection cannot be used afterwards."""
        if self._is_first:
            self._remember(_AS_IT_IS)
            return
        if new >= LARGE_IMPORT:
            self._needed += max(self._size() - self._size_before, 0) * new // (new + repeated)
        self._remember(str(self._needed))
        if self._size() > MOST_GROWTH * self._needed:
            self._remember(_AS_IT_IS)  # also if it fails, so that not every import tries again
            self._rewrite()

    def _remember(self, needed: str) -> None:
        self._db.execute("store/set_meta", key=_NEEDED, value=needed)

    def _size(self) -> int:
        self._db.execute("rewrite/checkpoint")
        return self._path.stat().st_size

    def _rewrite(self) -> None:
        try:
            rewriting.rewrite(self._db, self._path)
        except (duckdb.Error, OSError, StoreError) as error:
            if is_interruption(error):
                raise
            reason = str(error).splitlines()[0]
            log.warning("warning: all was loaded, but the store could not be compacted (%s)", reason)
