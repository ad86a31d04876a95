"""Freezes a store of the current format: `python tests/stores/make.py`. Run it once for each new format.

The archive holds the store, the simulated files that it was loaded from, the simulator's true figures, and
the number of rows in each raw table. It is never made again: later versions must open it as it is.
"""

import json
import shutil
import tarfile
import tempfile
from importlib.resources import files
from pathlib import Path

import appalens
from appalens.datasets.claude_code_writer import simulate_history
from appalens.datasets.simulator import simulate
from appalens.store.file import FORMAT_VERSION


def fill(folder):
    bundle, inputs = files("appalens.datasets"), folder / "inputs"
    truth = simulate(json=inputs / "telemetry", data=inputs / "data", checks=200, seed=1)
    for name in ("acp", "awp"):
        shutil.copytree(bundle / name, inputs / name)
    simulate_history(inputs / "transcripts", 100_000)
    lens = appalens.open(folder / "store.duckdb")
    lens.ingest(inputs, content="full")
    for name, policy_id in truth["policy_ids"].items():
        lens.policy_add(shutil.copy(bundle / f"{name}.toml", folder), id=policy_id, name=name)
    lens.forget(
        conversation=lens.sql("SELECT min(conversation) FROM decisions WHERE producer = 'acp'").item(),
        yes=True,
    )
    tables = lens.sql("SELECT table_name FROM duckdb_tables() WHERE starts_with(table_name, 'raw_')")
    truth["rows"] = {name: lens.sql(f"SELECT count(*) FROM {name}").item() for name in tables["table_name"]}
    (folder / "truth.json").write_text(json.dumps(truth))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        fill(Path(folder))
        with tarfile.open(Path(__file__).with_name(f"format-{FORMAT_VERSION}.tar.xz"), "x:xz") as archive:
            archive.add(folder, ".")
