"""Writes the store as Parquet: the public views for other engines, and the records for another store."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

import msgspec
import polars as pl
import pyarrow.parquet as pq

from appalens.errors import UsageError, check_choice
from appalens.ingest.formats import export as layout
from appalens.ingest.privacy.secrets import mask_secrets
from appalens.ingest.records.tables import SCHEMAS
from appalens.store import loading, model
from appalens.store.database import Database
from appalens.table import Table

MARK = ".appalens-export"  # lists the folders that an export wrote, which alone may be replaced
_ROWS_AT_ONCE = 100_000


def export(db: Database, folder: Path, views: Sequence[str]) -> Table:
    """One folder per view, each replaced whole. Content is written only if its view is named.

    Unless views are named, the records that `ingest` reads get a folder too.
    """
    public = dict(db.rows("export/views", derived=model.derived(db)))
    for view in views:
        check_choice("view", view, public)
    everything = [*(view for view in public if view != "content"), layout.RECORDS_FOLDER]
    chosen = list(dict.fromkeys(views)) or everything
    ours = set((folder / MARK).read_text().split()) if (folder / MARK).exists() else set()
    if taken := [name for name in chosen if name not in ours and (folder / name).exists()]:
        raise UsageError(f"{folder / taken[0]} exists and is no earlier export; give another folder")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    _mask_reports(db)
    db.execute("export/records")
    rows = []
    for name in chosen:
        with tempfile.TemporaryDirectory(prefix=".appalens-", dir=folder) as scratch:
            fresh = Path(scratch, name)
            fresh.mkdir()
            if name in public:
                count = _write_view(db, name, public[name], fresh, even_if_empty=bool(views))
            else:
                count = _write_records(db, fresh)
            if (folder / name).exists():
                shutil.rmtree(folder / name)
            if files := len(list(fresh.rglob("*.parquet"))):
                ours.add(name)
                (folder / MARK).write_text("\n".join(sorted(ours)))
                fresh.rename(folder / name)
                rows.append((name, count, files, str(folder / name)))
    schema = {"view": pl.String, "rows": pl.Int64, "files": pl.Int64, "path": pl.String}
    return Table.of(pl.DataFrame(rows, pl.Schema(schema), orient="row"))


def _mask_reports(db: Database) -> None:
    """An agent may quote a password in a report. The store keeps it, and an export must not."""
    pairs = [(message, mask_secrets(message)) for (message,) in db.rows("export/messages")]
    if masks := [(message, masked) for message, masked in pairs if masked != message]:
        with db.using(masks=pl.DataFrame(masks, ["message", "masked"], orient="row")):
            db.execute("export/masking")


def _write_view(db: Database, view: str, time_column: str | None, folder: Path, even_if_empty: bool) -> int:
    ((count,),) = db.rows("export/count", view=view)
    if count and time_column:
        db.execute(
            "export/by_day", view=view, time_column=time_column, target=str(folder), name=layout.VIEW_FILE
        )
    elif count or even_if_empty:
        db.execute("export/whole", view=view, target=str(folder / f"{layout.VIEW_FILE.format(i=0)}.parquet"))
    return int(count)


def _write_records(db: Database, folder: Path) -> int:
    """A file for each raw table and machine. Folders are numbered, as a machine's name can be any text."""
    count, numbers = 0, dict[str | None, int]()
    for table in layout.TABLES:
        for (machine,) in db.rows("export/machines", view=f"_exported_{table}"):
            place = folder / str(numbers.setdefault(machine, len(numbers) + 1))
            place.mkdir(exist_ok=True)
            count += _write_table(db, table, machine, place / layout.RECORDS_FILE.format(table=table))
    return count


def _write_table(db: Database, table: str, machine: str | None, file: Path) -> int:
    label = {layout.LABEL_KEY: msgspec.json.encode(layout.Label(layout.VERSION, table, machine))}
    found = db.batches("export/of_machine", _ROWS_AT_ONCE, view=f"_exported_{table}", machine=machine)
    count = 0
    with pq.ParquetWriter(file, SCHEMAS[table].with_metadata(label), compression="zstd") as writer:
        for batch in found:
            unmasked = loading.with_origins_masked(batch, loading.machine_mask(machine))
            writer.write_table(layout.in_shape(unmasked, table))
            count += batch.num_rows
    return count
