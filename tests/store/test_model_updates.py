"""An import runs only a part of the model's SQL, in a copy of an empty store. That changes no result."""

import shutil
from importlib.resources import files

import duckdb
import platformdirs
import pytest
from telemetry import Traffic

from appalens.datasets.claude_code_writer import simulate_history
from appalens.datasets.simulator import simulate, simulate_coding
from appalens.store import model
from appalens.store.database import Database, sql_text
from appalens.store.file import Store


def test_the_statements_of_each_file_are_found_as_duckdb_finds_them():
    with duckdb.connect() as connection:
        for name in model.files(*model.FOLDERS):
            found = [len(connection.extract_statements(text)) for text in model.statements_in(name)]
            assert found == [1] * len(connection.extract_statements(sql_text(name))), name


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """Simulated records of every producer, with those of APPA's runtime and its telemetry apart."""
    folder = tmp_path_factory.mktemp("inputs")
    simulate_coding(data=folder / "laptop", json=folder / "coding", checks=150, candidates={})
    simulate(json=folder / "few", checks=5, seed=2)
    simulate_history(folder / "transcripts", 1)
    bundled = files("appalens.datasets")
    own = [folder / "laptop" / name for name in ("runtime.stderr.log", "appa.db")]
    return [folder / "coding", bundled / "acp", folder / "few", folder / "transcripts", *own, bundled / "awp"]


def tables_of(db):
    names = {name for (name,) in db.connection.execute("SELECT table_name FROM duckdb_tables()").fetchall()}
    return {
        name: db.connection.execute(f"SELECT row::VARCHAR FROM {name} AS row ORDER BY ALL").fetchall()
        for name in names.intersection(model.derived(db))
    }


@pytest.mark.parametrize("direction", [1, -1])
def test_each_import_leaves_the_tables_as_a_whole_build_makes_them(lens, inputs, tmp_path, direction):
    for path in inputs[::direction]:
        lens.ingest(path)
        shutil.copy(lens.path, tmp_path / "copy.duckdb")
        with Store(tmp_path / "copy.duckdb").write() as db:
            updated = tables_of(db)
            model.rebuild(db)
            assert updated == tables_of(db), path
    assert all(
        updated[name] for name in ("_checks", "_histories", "acp_turns", "awp_runs", "_transcript_calls")
    )


def test_an_import_runs_nothing_for_other_producers(load, monkeypatch):
    load(Traffic().check("a", "Read").traces())
    ran, execute = [], Database.execute
    monkeypatch.setattr(
        Database, "execute", lambda db, *query, **v: ran.append(query[0]) or execute(db, *query, **v)
    )
    load(Traffic(first_id=50).check("b", "Read").traces())
    assert "model/appa/30_checks" in ran
    assert not set(ran).intersection(model.files("acp", "awp", "claude_code", "appa/25_own_records"))


def test_a_replaced_metric_point_leaves_the_import_partial(lens, tmp_path, monkeypatch):
    simulate(json=tmp_path / "many", checks=200, seed=1)
    simulate(json=tmp_path / "few", checks=5, seed=2)
    lens.ingest(tmp_path / "many")
    with Store(lens.path).write() as db:
        db.connection.execute("UPDATE raw_metric_points SET fidelity = 0")
    ran, execute = [], Database.execute
    monkeypatch.setattr(
        Database, "execute", lambda db, *query, **v: ran.append(query[0]) or execute(db, *query, **v)
    )
    lens.ingest(tmp_path / "few", shutil.copy(tmp_path / "many/metrics.jsonl", tmp_path))
    assert "store/merge_affected" in ran
    with Store(lens.path).write() as db:
        assert db.connection.execute("FROM raw_metric_points WHERE fidelity = 0").fetchall() == []
        updated = tables_of(db)
        model.rebuild(db)
        assert updated == tables_of(db)


def test_a_damaged_empty_store_in_the_cache_is_made_anew(load, tmp_path, monkeypatch):
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda *_, **__: tmp_path / "cache")
    load(Traffic().check("a", "Read").traces()).path.unlink()
    (kept,) = (tmp_path / "cache").iterdir()
    kept.write_bytes(kept.read_bytes()[:-9])
    assert load(Traffic().check("b", "Read").traces()).sql("SELECT conversation FROM checks").rows() == [
        ("b",)
    ]


def test_a_new_store_takes_nothing_from_the_wal_file_of_a_deleted_one(lens, load, tmp_path):
    wal = lens.path.with_name(f"{lens.path.name}.wal")
    with Store(lens.path).write() as db:
        db.connection.execute("CREATE TABLE deleted AS SELECT 1")
        left_by_a_kill = wal.read_bytes()
    lens.path.unlink()
    wal.write_bytes(left_by_a_kill)
    load(Traffic().check("a", "Read").traces())
    assert lens.sql("FROM duckdb_tables() WHERE table_name = 'deleted'").is_empty()
