import csv
import io
import json
from datetime import date, datetime, timedelta
from decimal import Decimal

import duckdb
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from appalens.report.escape import for_markdown, for_terminal
from appalens.report.tables import write_table
from appalens.report.values import duration, number, percent


class Terminal(io.StringIO):
    def isatty(self):
        return True


def written(columns, format, out=None):
    out = out or io.StringIO()
    write_table(pl.DataFrame(columns), format, out)
    return out.getvalue()


def test_json_keeps_every_type_and_rounds_nothing():
    row = {
        "rate": 1 / 3,
        "nan": float("nan"),
        "infinite": [float("inf"), 1.0],
        "time": datetime(2026, 9, 21, 14, 0, 0, 250),
        "day": date(2026, 9, 21),
        "cost": Decimal("1.50"),
        "wait": timedelta(milliseconds=1500),
        "raw": b"\x00\xff",
        "nested": {"at": datetime(2026, 9, 21)},
        "text": "é\x1b[2J\x9b\u202e\U000e0041",
    }
    text = written([row], "json")
    assert text.rstrip().isprintable()
    assert json.loads(text) == [
        {
            "rate": 1 / 3,
            "nan": None,
            "infinite": [None, 1.0],
            "time": "2026-09-21T14:00:00.000250Z",
            "day": "2026-09-21",
            "cost": 1.5,
            "wait": 1.5,
            "raw": "00ff",
            "nested": {"at": "2026-09-21T00:00:00Z"},
            "text": row["text"],
        }
    ]


def test_json_writes_maps_as_objects_and_no_rows_as_an_array():
    frame = duckdb.sql("SELECT MAP {'a': 1} AS m, [MAP {1: 'x'}] AS inside").pl()
    assert json.loads(written(frame, "json")) == [{"m": {"a": 1}, "inside": [{"1": "x"}]}]
    assert json.loads(written(frame.clear(), "json")) == []


def test_csv_defuses_formulas_in_text_but_leaves_numbers():
    columns = {
        "=name": ["=1+1", " @SUM(A1)", "-2", "\t+x", 'a,"b"\nc', "\x1b[31m"],
        "change": [-0.123456789, None, 1.0, 2.0, 3.0, 4.0],
        "gaps": [["a", "b"], [], None, None, None, None],
    }
    assert list(csv.reader(io.StringIO(written(columns, "csv")))) == [
        ["'=name", "change", "gaps"],
        ["'=1+1", "-0.123456789", '["a","b"]'],
        ["' @SUM(A1)", "", "[]"],
        ["'-2", "1.0", ""],
        ["'\t+x", "2.0", ""],
        ['a,"b"\nc', "3.0", ""],
        ["\\x1b[31m", "4.0", ""],
    ]


def test_markdown_leaves_ordinary_names_as_they_are():
    columns = {"tool": ["mcp/github/create_pull_request", "mcp__a-b__c"], "block_rate": [0.25, None]}
    assert written(columns, "markdown").splitlines() == [
        "| tool | block_rate |",
        "| --- | ---: |",
        "| mcp/github/create_pull_request | 25.0% |",
        "| mcp__a-b__c | – |",
    ]


@pytest.mark.parametrize(
    "word", ["https://example.com/a", "www.example.com", "@team", "a@example.com", "#12"]
)
def test_markdown_puts_what_github_would_link_in_a_code_span(word):
    assert for_markdown(f"see {word} now") == f"see `{word}` now"


PIECES = [*"\\`*_[]()<>|~&!#-+=.:@$ \na1é", "<b>", "&lt;", "![x](y)", "http://x.y", "1. ", "---"]


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_markdown_renders_as_the_text_itself(text):
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    expected = for_terminal(text).strip()
    cell = [token for token in parser.parse(written({"a": [text]}, "markdown")) if token.type == "inline"][1]
    paragraph = parser.parse(for_markdown(text))
    assert [token.type for token in paragraph] in ([], ["paragraph_open", "inline", "paragraph_close"])
    for inline in [cell, *paragraph[1:2]]:
        assert {child.type for child in inline.children} <= {"text", "code_inline"}
        assert "".join(child.content for child in inline.children) == expected


def test_table_aligns_and_formats_by_column_name():
    columns = {
        "tool": ["[bold]x\x1b[0m", "日本"],
        "policy_id": ["ab" * 32, "prod@7"],
        "checks": [1234567, 8],
        "block_rate": [0.1234, None],
        "p95_s": [0.00241, 312.0],
    }
    assert written(columns, "table").splitlines() == [
        "tool            policy_id        checks  block_rate    p95_s",
        "──────────────  ────────────  ─────────  ──────────  ───────",
        "[bold]x\\x1b[0m  abababababab  1,234,567       12.3%  2.41 ms",
        "日本            prod@7                8           –  5.2 min",
    ]


def test_long_text_wraps_on_a_terminal_and_stays_whole_in_a_pipe(monkeypatch):
    monkeypatch.setenv("COLUMNS", "70")
    message = " ".join(f"word{n}" for n in range(30))
    columns = {"tool": ["mcp/a-long-server/a_long_name", "b"], "stuck_rate": [1, 0], "message": [message, ""]}
    assert message in written(columns, "table")
    shown = written(columns, "table", Terminal())
    assert max(map(len, shown.splitlines())) <= 70
    assert {"mcp/a-long-server/a_long_name", *message.split()} <= set(shown.split())


def test_a_terminal_lists_one_wide_row_downwards_and_says_when_there_is_none(monkeypatch):
    monkeypatch.setenv("COLUMNS", "20")
    frame = pl.DataFrame({"conversations": [1200], "stuck_rate": [0.5]})
    assert written(frame, "table", Terminal()) == "conversations  1,200\nstuck_rate     50.0%\n"
    assert written(frame.clear(), "table", Terminal()) == "No rows.\n"


def test_columns_that_do_not_fit_a_terminal_go_on_below(monkeypatch):
    monkeypatch.setenv("COLUMNS", "16")
    columns = {"tool": ["a", "b"], "checks": [1, 2], "block_rate": [0.5, 1.0]}
    assert written(columns, "table", Terminal()).splitlines() == [
        "tool  checks",
        "────  ──────",
        "a          1",
        "b          2",
        "",
        "      block_",
        "tool    rate",
        "────  ──────",
        "a      50.0%",
        "b     100.0%",
    ]


def test_rounding_never_passes_for_none_or_all():
    assert [percent(share) for share in (0, 0.0002, 0.99996, 1)] == ["0.0%", "0.02%", "99.996%", "100.0%"]
    assert [number(value) for value in (0.00012344, 12.3456, 98765.4)] == ["0.0001234", "12.35", "98,765"]
    seconds = (0, 0.0004, 0.9999, -0.25, 90, 7200, 259200)
    assert list(map(duration, seconds)) == ["0 s", "400 µs", "1 s", "-250 ms", "90 s", "2 h", "3 d"]
