"""Loading files into the store, and exporting from it."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

import typer

from appalens.cli.common import Invocation, app, command

Local = Annotated[bool, typer.Option("--local", help="Ingest the records of this machine's OpenAPPA.")]


@command(app)
def ingest(
    call: Invocation,
    paths: Annotated[
        list[str] | None, typer.Argument(metavar="[PATH...]", help="Files, folders, or - for stdin.")
    ] = None,
    local: Local = False,
    strict: Annotated[
        bool, typer.Option("--strict", help="Load nothing if any record is unreadable.")
    ] = False,
    content: Annotated[
        Literal["none", "summary", "full"],
        typer.Option(help="How much of prompts, replies and arguments to keep."),
    ] = "none",
    redact: Annotated[
        list[str] | None, typer.Option(metavar="REGEX", help="Replace matching text. Repeatable.")
    ] = None,
    redact_field: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Replace this field's value. Repeatable.")
    ] = None,
    workers: Annotated[
        int | None, typer.Option(metavar="N", help="Decoding processes. Default: one per core, up to 8.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Decode on this Dask cluster.")
    ] = None,
    scratch: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Folder for temporary files; a cluster must share it.")
    ] = None,
) -> None:
    """Load telemetry into the store.

    The format is found from the content. Loading the same records again changes nothing.

    Example: appalens ingest telemetry/
    """
    with progress_bar() as progress:
        files = call.lens.ingest(
            paths or (),
            local=local,
            strict=strict,
            content=content,
            redact=redact or (),
            redact_fields=redact_field or (),
            workers=workers,
            scheduler=scheduler,
            scratch=scratch,
            progress=progress,
        )
    call.show(files)


@command(app)
def export(
    call: Invocation,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write a folder for each view.")],
    view: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this view. Repeatable.")
    ] = None,
) -> None:
    """Write the views as Parquet, partitioned by day.

    For Spark, Trino or Polars. An earlier export in DIR is replaced. Content is written only with
    --view content.

    Example: appalens export parquet/
    """
    call.show(call.lens.export(folder, views=view or ()))


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int], None] | None]:
    """A bar for `ingest` on a terminal, and nothing elsewhere."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import DownloadColumn, Progress, TimeElapsedColumn

    columns = (*Progress.get_default_columns()[:2], DownloadColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Reading", total=None)
        yield lambda done, total: bar.update(
            task, completed=done, total=total, description="Reading" if done < total else "Storing"
        )
