"""Writes rows as JSON, CSV or Markdown, or aligned for a terminal.

Each format marks the columns that hold text written by an agent.
"""

import csv
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TextIO

import polars as pl

from appalens.questions.question import ANY_ROWS, Question
from appalens.report.escape import for_csv, for_json, for_markdown
from appalens.report.terminal.aligned import write_aligned
from appalens.report.values import formatter, is_numeric, plain, to_json

UNTRUSTED = "untrusted"  # the field that names a row's untrusted fields


def write_table(frame: pl.DataFrame, format: str, out: TextIO, question: Question = ANY_ROWS) -> None:
    """Write `frame`, which answers `question`, to `out` as `table`, `json`, `csv` or `markdown`."""
    writers = {"table": write_aligned, "json": _write_json, "csv": _write_csv, "markdown": _write_markdown}
    writers[format](frame, out, question)


def _marked(frame: pl.DataFrame, question: Question) -> pl.DataFrame:
    untrusted = question.untrusted_in(frame.columns)
    if not untrusted or UNTRUSTED in frame.columns:
        return frame
    return frame.with_columns(pl.lit(untrusted).alias(UNTRUSTED))


def _write_json(frame: pl.DataFrame, out: TextIO, question: Question) -> None:
    out.write("[")
    for index, row in enumerate(_marked(frame, question).iter_rows(named=True)):
        out.write((",\n " if index else "") + for_json(to_json(row)))
    out.write("]\n")


def _write_csv(frame: pl.DataFrame, out: TextIO, question: Question) -> None:
    frame = _marked(frame, question)
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(map(for_csv, frame.columns))
    writer.writerows(map(_csv_cell, row) for row in frame.iter_rows())


def _csv_cell(value: Any) -> Any:
    value = plain(value)
    if isinstance(value, bool | list | dict):
        return for_json(to_json(value))
    return for_csv(value) if isinstance(value, str) else value


def _write_markdown(frame: pl.DataFrame, out: TextIO, question: Question) -> None:
    if not frame.width:
        return
    untrusted = question.untrusted_in(frame.columns)
    headings = [f"{name} (untrusted text)" if name in untrusted else name for name in frame.columns]
    columns = [map(formatter(column.name, has_unit=question.has_units), column.to_list()) for column in frame]
    numeric = [is_numeric(column) for column in frame]
    out.write(markdown_table(headings, zip(*columns, strict=True), numeric) + "\n")


def markdown_table(
    headings: Sequence[str],
    rows: Iterable[Sequence[str]],
    numeric: Sequence[bool] = (),
    *,
    escape: Callable[[str], str] = for_markdown,
) -> str:
    """A table in GitHub's Markdown. `numeric` columns are aligned to the right, and the others escaped."""
    numeric = numeric or [False] * len(headings)
    lines = [list(map(escape, headings)), ["---:" if is_number else "---" for is_number in numeric]]
    for row in rows:
        cells = zip(row, numeric, strict=True)
        lines.append([cell if is_number else escape(cell) for cell, is_number in cells])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
