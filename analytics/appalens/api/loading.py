"""Loading files into the store, and exporting from it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from appalens.api.base import Base, StrPath
from appalens.api.result import Result


class Loading(Base):
    def ingest(
        self,
        *paths: StrPath | Iterable[StrPath],
        local: bool = False,
        strict: bool = False,
        content: str = "none",
        redact: str | Iterable[str] = (),
        redact_fields: str | Iterable[str] = (),
        workers: int | None = None,
        scheduler: str | None = None,
        scratch: StrPath | None = None,
        progress: Callable[[int, int], None] | None = None,
    ) -> Result:
        """Load files, folders or `-` (standard input), and give one row per file.

        `local` adds the records of the OpenAPPA runtime that is installed on this machine.
        Loading the same records again changes nothing. A record that cannot be read is counted and the
        rest is loaded; with `strict` it raises and nothing is loaded. `content` (none, summary or full) is
        how much of prompts, replies and arguments to keep. `redact` takes regular expressions and
        `redact_fields` field names. `scheduler` is the address of a Dask cluster, whose workers must see
        the files and the folder `scratch`. `progress` is called with the bytes read and their total.
        """
        from appalens.ingest.formats.appa.local import local_records
        from appalens.ingest.privacy.options import ContentRules
        from appalens.policy.walking.judge import judge_of
        from appalens.store.importing import Options, import_files

        listed = [
            os.fspath(path)
            for given in paths
            for path in ([given] if isinstance(given, str | os.PathLike) else given)
        ]
        if local:
            listed += [os.fspath(path) for path in local_records()]
        rules = ContentRules(content, _several(redact), _several(redact_fields))
        options = Options(
            rules, strict, workers, scheduler, Path(scratch) if scratch else None, progress, judge_of
        )
        return Result.answering("ingest", import_files(self._store, listed, options))

    def export(self, folder: StrPath, *, views: str | Iterable[str] = ()) -> Result:
        """Write views as Parquet under `folder/<view>/day=YYYY-MM-DD/`, and give one row per view.

        By default: every public view that has rows, except `content`.
        """
        from appalens.store.exporting import export

        with self._store.read(sealed=False) as db:
            return Result.answering("export", export(db, Path(folder).expanduser(), _several(views)))


def _several(values: str | Iterable[str]) -> tuple[str, ...]:
    return (values,) if isinstance(values, str) else tuple(values)
