"""How results look in a notebook.

The sanitizer of Jupyter's export to HTML prints any tag but `div`, `table`, `tr`, `td`, `span` and `b` as
text, `style` and `th` among them. So only those are used, and each carries its own style.
"""

from __future__ import annotations

import html
import re
from collections.abc import Sequence
from enum import StrEnum

import polars as pl

from appalens.notes import Level, Note
from appalens.questions.question import ANY_ROWS, Question
from appalens.questions.review import COMPARE
from appalens.questions.units import Unit, unit_of
from appalens.report.comparison import moved_tools, readable
from appalens.report.escape import for_terminal
from appalens.report.values import formatter, is_numeric, short_policy

MOST_ROWS = 300
_COMPARED = {"metric", "tool", "before", "after", "change", "low", "high", "verdict", "reason"}
_ENDS = ("low", "high")
_LONGEST_CELL = 1000
_LONGEST_LINE = 48  # longer text wraps

_ROWS_STYLE = "max-width:100%;width:fit-content;overflow:auto;font-variant-numeric:tabular-nums"
_SCROLLING_STYLE = "max-height:27em"
_HEADING_STYLE = (
    "position:sticky;top:0;vertical-align:bottom;white-space:normal;"
    "background:var(--jp-layout-color0,Canvas);box-shadow:inset 0 -1px #8888"
)
_NOTE_STYLE = "opacity:.72;font-size:12px;margin-top:.4em;max-width:75em"
_SMALL_STYLE = "opacity:.72;font-size:11px"


class _CellStyle(StrEnum):
    NUMBER = "text-align:right;white-space:nowrap"
    WORD = "text-align:left;white-space:nowrap"
    PROSE = "text-align:left;min-width:16em;overflow-wrap:anywhere"


def answer_html(rows: pl.DataFrame, notes: Sequence[str], question: Question, *, is_whole: bool) -> str:
    """The first rows in their units, and then the notes. `is_whole`: no row or column was picked."""
    if question is COMPARE and is_whole:
        return _framed(_whole_comparison(rows) + _notes(notes))
    if question is COMPARE and _COMPARED.issubset(rows.columns):  # each row has the unit of its metric
        rows = readable(rows).with_columns(rows["reason"])
    return _framed(_table(rows, question) + _notes(notes))


def _whole_comparison(rows: pl.DataFrame) -> str:
    """The overall metrics, and then the tools that moved."""
    overall, moved = rows.filter(pl.col("tool").is_null()), moved_tools(rows)
    metrics = readable(overall).drop("tool")
    if overall["reason"].count():
        metrics = metrics.with_columns(overall["reason"])
    sides = rows["before_side", "after_side"].head(1).rows()
    shown = _notes([short_policy(f"From “{before}” to “{after}”:") for before, after in sides])
    shown += _table(metrics, scrolls_from=MOST_ROWS)
    if moved.height:
        shown += _notes(["Tools that moved; the frame has the others too:"]) + _table(readable(moved))
    return shown


def notes_html(notes: Sequence[str]) -> str:
    """A sentence as ordinary text, and then the notes on it."""
    first, *others = notes
    return _framed(f"<div>{_text(first)}</div>{_notes(others)}")


def _framed(inner: str) -> str:
    # The last two classes keep MathJax 2 and 3 from reading $...$ as a formula.
    return f'<div class="appalens tex2jax_ignore mathjax_ignore">{inner}</div>'


def _notes(notes: Sequence[str]) -> str:
    return "".join(_note(Note.of(note)) for note in notes if note)


def _note(note: Note) -> str:
    label = "<b>Warning:</b> " if note.level is Level.WARNING else ""
    return f'<div class="note" style="{_NOTE_STYLE}">{label}{_text(note.for_python())}</div>'


def _table(frame: pl.DataFrame, question: Question = ANY_ROWS, *, scrolls_from: int = 18) -> str:
    if frame.is_empty():
        return _notes(["No rows."])
    empty = [column.name for column in frame if not column.count()]
    shown = frame.head(MOST_ROWS).drop(empty if len(empty) < frame.width else [])
    rates = [name for name in shown.columns if _has_interval(shown, name, question)]
    bounds = {f"{name}_{end}" for name in rates for end in _ENDS}
    columns = [_column(shown, name, question) for name in shown.columns if name not in bounds]
    rows = "".join(f"<tr>{''.join(cells)}</tr>" for cells in zip(*columns, strict=True))

    style, remarks = _ROWS_STYLE, []
    if frame.height >= scrolls_from:
        style += f";{_SCROLLING_STYLE}"
        count = f"The first {MOST_ROWS} of {frame.height:,}" if frame.height > MOST_ROWS else frame.height
        remarks.append(f"{count} rows; the table scrolls.")
    if rates:
        remarks.append("Under each rate is its 95% interval.")
    if shown.width < frame.width:
        remarks.append(f"No value in: {', '.join(empty)}.")
    return f'<div style="{style}"><table>{rows}</table></div>{_notes([" ".join(remarks)])}'


def _has_interval(frame: pl.DataFrame, name: str, question: Question) -> bool:
    is_share = question.has_units and unit_of(name) is Unit.SHARE
    return is_share and all(f"{name}_{end}" in frame.columns for end in _ENDS)


def _column(frame: pl.DataFrame, name: str, question: Question) -> list[str]:
    """A column's heading, then its cells."""
    show = formatter(name, has_unit=question.has_units)
    texts = [show(value) for value in frame[name].to_list()]
    if is_numeric(frame[name]):
        style = _CellStyle.NUMBER
    elif any(len(text) > _LONGEST_LINE for text in texts):
        style = _CellStyle.PROSE
    else:
        style = _CellStyle.WORD
    cells = [_text(text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]}…") for text in texts]
    if _has_interval(frame, name, question):
        for index, (low, high) in enumerate(zip(*(frame[f"{name}_{end}"] for end in _ENDS), strict=True)):
            if low is not None and high is not None:
                cells[index] += _small(show(low).removesuffix("%") + "–" + show(high))
    heading = _heading(name)
    if name in question.untrusted:  # so a tool's name gets no such label
        heading += _small("untrusted text")
    return [
        f'<td role="columnheader" style="{style};{_HEADING_STYLE}">{heading}</td>',
        *(f'<td style="{style}">{cell}</td>' for cell in cells),
    ]


def _heading(name: str) -> str:
    """The name, which may wrap after any underscore but that of a final `_s`."""
    words = re.split("(?<=_)(?!s$)", name)
    return "".join(
        f'<b style="display:inline-block;white-space:pre-wrap">{_text(word)}</b>' for word in words
    )


def _small(text: str) -> str:
    return f'<div class="small" style="{_SMALL_STYLE}">{_text(text)}</div>'


def _text(text: str) -> str:
    return html.escape(for_terminal(text))
