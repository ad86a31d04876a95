"""A store stays small however it is loaded."""

import duckdb
import pytest
from telemetry import Traffic, store_of

from appalens.store import rewriting


def day(number):
    return Traffic(first_id=10 * number).check(f"c{number}", "Read").block(f"c{number}", "Mail").documents()


def test_small_loads_take_no_more_room_than_one_and_lose_nothing(load, tmp_path):
    lens = load(*day(0))
    with duckdb.connect(lens.path) as own:
        own.execute("CREATE TABLE mine AS SELECT 7 AS n; CREATE VIEW my_view AS FROM mine, checks")
    for number in range(1, 5):
        load(*day(number))
    (tmp_path / "once").mkdir()
    at_once = store_of(tmp_path / "once", *(document for number in range(5) for document in day(number)))
    assert lens.path.stat().st_size < 1.5 * at_once.path.stat().st_size
    assert lens.sql("FROM checks ORDER BY ALL").equals(at_once.sql("FROM checks ORDER BY ALL"))
    assert lens.sql("SELECT sum(n)::INT FROM my_view").item() == 70
    assert lens.path.stat().st_mode & 0o777 == 0o600


def test_a_large_import_is_not_written_twice(load, monkeypatch):
    monkeypatch.setattr(rewriting, "LARGE_IMPORT", 4)
    monkeypatch.setattr(rewriting, "rewrite", lambda *given: pytest.fail("rewritten"))
    load(*day(0))
    assert load(*day(1)).denials()["checks"].item() == 4


def test_an_import_stands_if_there_is_no_room_to_compact(load, monkeypatch, caplog):
    def full(*given, **more):
        raise duckdb.IOException("No space left on device")

    monkeypatch.setattr(rewriting, "MOST_GROWTH", 0)
    monkeypatch.setattr(rewriting, "copy_rows", full)
    load(*day(0))
    lens = load(*day(1))
    assert lens.denials()["checks"].item() == 4
    assert "could not be compacted" in caplog.text
    assert not list(lens.path.parent.glob(".*"))
