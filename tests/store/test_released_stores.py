"""A store of each released format, frozen by stores/make.py, opens whole."""

import json
import shutil
from pathlib import Path

import duckdb
import pytest

import appalens
from appalens.store.file import FORMAT_VERSION

COUNTS = ("checks", "conversations", "stuck_conversations", "allowed", "denied", "errors", "blocked")


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def folder(request, tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "stores" / f"format-{request.param}.tar.xz", tmp_path)
    return tmp_path


def assert_true_figures(folder):
    lens, truth = appalens.open(folder / "store.duckdb"), json.loads((folder / "truth.json").read_text())
    for side in ("before", "after"):
        found = lens.denials(policy=side).row(0, named=True)
        assert [found[name] for name in COUNTS] == [truth[side][name] for name in COUNTS]
    assert lens.latency()["p95_s"].item() == pytest.approx(truth["all"]["p95_s"])
    assert lens.policy_explain(policy="before")["checks"].sum() >= truth["before"]["blocked"] > 0
    return lens, truth


@pytest.mark.parametrize("rebuilt", [False, True])
def test_it_opens_whole(folder, rebuilt):
    if rebuilt:
        with duckdb.connect(folder / "store.duckdb") as connection:
            connection.execute("UPDATE meta SET value = 'older' WHERE key = 'model'")
    lens, truth = assert_true_figures(folder)
    assert {name: lens.sql(f"SELECT count(*) FROM {name}").item() for name in truth["rows"]} == truth["rows"]


def test_its_records_keep_their_identity(folder):
    loaded = appalens.open(folder / "store.duckdb").ingest(folder / "inputs", content="full")
    assert "unchanged" not in loaded["status"]
    assert loaded["new"].sum() == 0 < loaded["repeated"].sum()
    assert_true_figures(folder)
