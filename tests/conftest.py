import itertools
import json
import os
from pathlib import Path

import pytest
from typer.testing import CliRunner

import appalens
from appalens.cli import app

SAMPLES = Path(__file__).resolve().parents[2] / "shared" / "samples"

os.environ["APPALENS_SECRET"] = "for tests"  # so that none is made in the user's home
os.environ["CLAUDE_CONFIG_DIR"] = str(Path(__file__).parent / "absent")  # so that --local never reads theirs


@pytest.fixture(scope="session")
def samples():
    """The folder of reference samples that may lie beside the checkout."""
    if not SAMPLES.is_dir():
        pytest.skip("../shared/samples is absent")
    return SAMPLES


@pytest.fixture(scope="session")
def sample_lens(samples, tmp_path_factory):
    """A store with the OpenAPPA reference sample. Copy its file before writing to it."""
    lens = appalens.open(tmp_path_factory.mktemp("sample") / "store.duckdb")
    lens.ingest(samples / "appa" / "otlp-json")
    return lens


@pytest.fixture(scope="session")
def demo_lens(tmp_path_factory):
    """The demo's store; `demo_lens.path.parent` is its folder. Copy that before writing to either."""
    return appalens.demo(tmp_path_factory.mktemp("demo"))


@pytest.fixture
def lens(tmp_path):
    """A store that does not exist yet."""
    return appalens.open(tmp_path / "store.duckdb")


@pytest.fixture
def load(lens, tmp_path):
    """Loads JSON documents, as one file of lines, into `lens` and returns it."""
    numbers = itertools.count()

    def load(*documents, **options):
        path = tmp_path / f"input-{next(numbers)}.jsonl"
        path.write_text("".join(json.dumps(document) + "\n" for document in documents))
        lens.ingest(path, **options)
        return lens

    return load


@pytest.fixture
def cli(lens, monkeypatch):
    """Runs a command in this process, on `lens` by default. Gives exit_code, stdout and stderr."""
    monkeypatch.setenv("APPALENS_DB", str(lens.path))
    return lambda *words, **more: CliRunner().invoke(
        app, list(map(str, words)), catch_exceptions=False, **more
    )
