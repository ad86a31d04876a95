"""Writes the public views as Parquet, for engines other than DuckDB."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from appalens.errors import UsageError, check_choice
from appalens.store import model
from appalens.store.database import Database
from appalens.table import Table

MARK = ".appalens-export"  # lists the folders that an export wrote, which alone may be replaced


def export(db: Database, folder: Path, views: Sequence[str]) -> Table:
    """One folder per view, each replaced whole. Content is written only if its view is named."""
    public = dict(db.rows("export/views", derived=model.derived(db)))
    for view in views:
        check_choice("view", view, public)
    chosen = list(dict.fromkeys(views)) or [view for view in public if view != "content"]
    ours = set((folder / MARK).read_text().split()) if (folder / MARK).exists() else set()
    if taken := [view for view in chosen if view not in ours and (folder / view).exists()]:
        raise UsageError(f"{folder / taken[0]} exists and is no earlier export; give another folder")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    rows = []
    for view in chosen:
        ((count,),) = db.rows("export/count", view=view)
        with tempfile.TemporaryDirectory(prefix=".appalens-", dir=folder) as scratch:
            fresh = Path(scratch, view)
            fresh.mkdir()
            if count and public[view]:
                db.execute("export/by_day", view=view, time_column=public[view], target=str(fresh))
            elif count or views:
                db.execute("export/whole", view=view, target=str(fresh / "data_0.parquet"))
            if (folder / view).exists():
                shutil.rmtree(folder / view)
            if files := len(list(fresh.rglob("*.parquet"))):
                ours.add(view)
                (folder / MARK).write_text("\n".join(sorted(ours)))
                fresh.rename(folder / view)
                rows.append((view, count, files, str(folder / view)))
    schema = {"view": pl.String, "rows": pl.Int64, "files": pl.Int64, "path": pl.String}
    return Table.of(pl.DataFrame(rows, pl.Schema(schema), orient="row"))
