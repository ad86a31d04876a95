"""`sql` answers any query, and changes nothing."""

import json
from datetime import datetime, timedelta

import pytest
from telemetry import Traffic, store_of

from appalens.errors import UsageError


@pytest.fixture(scope="module")
def lens(tmp_path_factory):
    traffic = Traffic().check("a", "Read").block("a", "Send")
    return store_of(tmp_path_factory.mktemp("sql"), *traffic.documents())


@pytest.mark.parametrize(
    ("query", "value"),
    [
        ("SELECT sum(depth) FROM checks; -- a comment", 3),
        ("SELECT max(time) - min(time) FROM checks", timedelta(seconds=1)),
        ("SELECT TIMESTAMPTZ '2026-09-21 12:00+02'", datetime(2026, 9, 21, 10)),
        ("SELECT '00000000-0000-0000-0000-000000000001'::UUID", "00000000-0000-0000-0000-000000000001"),
        ("SELECT MAP {'a': 1}", {"a": 1}),
        ("SELECT [INTERVAL 1 DAY]", "[1 day]"),
        ("SELECT '101'::BIT", "101"),
        ("SELECT {'TYPE': 1}", {"TYPE": 1}),
        ("SELECT 10::HUGEINT * 9000000000000000000", 9 * 10**19),
        ("SELECT NULL", None),
        ("SELECT 'é;' -- ;\n;", "é;"),
        ("SELECT 1 -- no semicolon", 1),
    ],
)
def test_values(lens, query, value):
    assert lens.sql(query).rows() == [(value,)]


def test_sums_are_integers_and_no_column_is_lost(cli):
    result = cli("sql", "SELECT sum(depth) AS n, 1 AS n, 2 AS n_1, 3 AS N FROM checks", "--format", "json")
    assert result.stdout == '[{"n":3,"n_2":1,"n_1":2,"N":3}]\n'


@pytest.mark.parametrize(
    "query",
    [
        "DESCRIBE checks",
        "SHOW TABLES",
        "SUMMARIZE remedies",
        "EXPLAIN FROM checks",
        "PIVOT checks ON outcome USING count(*) GROUP BY tool",
        "FROM spans",
        "FROM checks ORDER BY depth DESC",
        "SELECT 'nan'::DOUBLE, '\\xff'::BLOB, 1::VARIANT, now()::TIMETZ",
    ],
)
def test_other_ways_to_read(cli, query):
    assert json.loads(cli("sql", query, "--format", "json").stdout)


@pytest.mark.parametrize(
    "query",
    [
        "",
        "SELEC 1",
        "SELECT nothing FROM checks",
        "SELECT tool::INTEGER FROM checks",
        "SELECT $1",
        "SELECT 'infinity'::TIMESTAMP",
        "WITH c AS (COPY checks TO '{folder}/store.duckdb.wal' (FORMAT csv)) SELECT 1",
        "COPY (PIVOT checks ON outcome) TO '{folder}/store.duckdb.wal' (FORMAT csv)",
        "DELETE FROM raw_spans",
        "CREATE TEMP TABLE t AS SELECT 1",
        "SELECT 1; SELECT 2",
        "SET enable_external_access = true",
        "INSTALL json",
        "ATTACH '{folder}/other.duckdb'",
        "COPY checks TO '{folder}/out.csv'",
        "COPY checks TO '{folder}/store.duckdb' (FORMAT csv)",
        "EXPLAIN ANALYZE COPY checks TO '{folder}/store.duckdb.wal' (FORMAT csv)",
        "EXPLAIN (ANALYZE) COPY checks TO '{folder}/store.duckdb.wal' (FORMAT csv)",
        "EXPORT DATABASE '{folder}/out'",
        "FROM read_text('{folder}/input.jsonl')",
        "FROM '{folder}/input.jsonl'",
        "FROM glob('{folder}/*')",
        "FROM enable_logging(storage = 'file', storage_path = '{folder}/store.duckdb.tmp/log.csv')",
        "FROM query('FROM enable_' || 'profiling(save_location = ''{folder}/store.duckdb.wal'')')",
    ],
)
def test_anything_else_is_one_line_and_leaves_no_trace(cli, lens, query):
    folder = lens.path.parent
    before = {path: path.read_bytes() for path in folder.iterdir()}
    result = cli("sql", query.format(folder=folder))
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_an_error_names_its_cause(lens):
    with pytest.raises(UsageError, match='"nothing" not found'):
        lens.sql("SELECT nothing FROM checks")
