"""Says what a file that no reader knows seems to be."""

from __future__ import annotations

import csv
import io
from collections import Counter
from itertools import islice

_BY_MARK = {"PAR1": "Parquet", "SQLite format 3": "an SQLite database", "ARROW1": "an Arrow file"}
_ROWS_COMPARED = 20


def starts_as_json(head: str) -> bool:
    return head.lstrip().startswith(("{", "["))


def appearance(head: str) -> str:
    """What to call a file that begins with `head`."""
    for mark, name in _BY_MARK.items():
        if head.startswith(mark):
            return name
    if "\0" in head:
        return "binary data"
    if starts_as_json(head):
        return "JSON"
    return "CSV" if any(_is_table(head, separator) for separator in ",;\t") else "text"


def _is_table(head: str, separator: str) -> bool:
    rows = csv.reader(io.StringIO(head, newline=""), delimiter=separator)
    widths = Counter(len(row) for row in islice(rows, _ROWS_COMPARED) if row)
    return any(width > 1 and count > max(widths.total() // 2, 1) for width, count in widths.items())
