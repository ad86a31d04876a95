import json
from datetime import date

import polars as pl
import pyarrow.parquet as pq
from telemetry import Traffic

import appalens

DAY = 86_400


def test_views_by_day(load, cli, tmp_path):
    folder = tmp_path / "it's out"
    traffic = Traffic().check("a", "Read").block("a", "Mail", "includes", at=DAY)
    load(*traffic.documents()).export(folder)
    load(*traffic.check("a", "Edit", at=DAY + 1).documents())
    assert cli("export", folder).exit_code == 0  # replaces the earlier export
    checks = pl.read_parquet(folder / "checks", hive_partitioning=True).sort("time")
    assert checks.select("day", "tool", "gaps").rows() == [
        (date(2026, 9, 21), "Read", []),
        (date(2026, 9, 22), "Mail", ["includes"]),
        (date(2026, 9, 22), "Edit", []),
    ]
    assert {path.name for path in folder.glob("[a-z]*")} == {
        "checks",
        "decisions",
        "episodes",
        "logs",
        "resources",
        "spans",
    }


def test_foreign_folders_and_unknown_views_are_refused(load, cli, tmp_path):
    load(*Traffic().check("a", "Read").documents())
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs" / "mine").touch()
    assert cli("export", tmp_path, "--view", "checks").exit_code == 0
    assert (
        cli("export", tmp_path).exit_code
        == cli("export", tmp_path / "x", "--view", "raw_spans").exit_code
        == 2
    )
    assert (tmp_path / "logs" / "mine").exists()


def test_no_file_of_an_export_has_a_password_that_a_report_quotes(tmp_path):
    quoted, harmless = "blocked: psql --password hunter2x orders", "the push was blocked"
    traffic = Traffic().check("a", "Read").report("a", "leaky", quoted)
    traffic.snapshot("a", "leaky", ['{"message": "blocked: psql --password hun', 'ter2x orders"}'])
    traffic.report("a", "plain", harmless).snapshot("a", "plain", [json.dumps({"message": harmless})])
    (tmp_path / "in").mkdir()
    (tmp_path / "in/traffic.jsonl").write_text("\n".join(map(json.dumps, traffic.documents())))
    saved = {"schema": "openappa.yell.v1", "report_id": "saved", "message": quoted}
    (tmp_path / "in/yell.json").write_text(json.dumps(saved))
    own = appalens.open(tmp_path / 'a "quoted" name.duckdb')
    own.ingest(tmp_path / "in")
    own.export(tmp_path / "shared")

    written = "".join(
        str(pq.read_table(file).to_pylist()) for file in (tmp_path / "shared").rglob("*.parquet")
    )
    assert harmless in written
    assert "hun" not in written.replace("chunk", "") and "ter2x" not in written

    team = appalens.open(tmp_path / "team.duckdb")
    team.ingest(tmp_path / "shared")
    assert team.sql("SELECT report_id, message, snapshot FROM reports ORDER BY 1").rows() == [
        ("leaky", "blocked: psql --password *** orders", "incomplete"),
        ("plain", harmless, "complete"),
        ("saved", "blocked: psql --password *** orders", "complete"),
    ]
    assert own.sql("SELECT message FROM reports WHERE report_id = 'leaky'").item() == quoted
