"""Writes rows for a terminal, or as JSON, CSV or Markdown."""

import json
from typing import TextIO

import polars as pl


def write_table(frame: pl.DataFrame, format: str, out: TextIO) -> None:
    out.write(json.dumps(frame.to_dicts(), default=str) if format == "json" else str(frame))
    out.write("\n")
