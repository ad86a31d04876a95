from datetime import date

import polars as pl
from telemetry import Traffic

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
