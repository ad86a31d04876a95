"""Claude Code's transcripts: a first load, beside parsing each of their lines and keeping nothing."""

from __future__ import annotations

import json
import sys
from pathlib import Path

import appalens
from appalens.datasets.claude_code_writer import simulate_history
from benchmarks.measure import APPALENS, Job, Ratio, interleaved, require

BYTES_PER_CHECK = 1_000  # so that the default of a million checks gives 1 GB

_PARSE_EACH_LINE = """
import pathlib, sys, msgspec
for path in pathlib.Path(sys.argv[1]).rglob("*.jsonl"):
    with path.open("rb") as lines:
        for line in lines:
            msgspec.json.decode(line)
"""


def run(folder: Path, work: Path, checks: int) -> list[Ratio]:
    history, store = folder / f"transcripts-{checks}", work / "transcripts.duckdb"
    counted = history.with_suffix(".truth")
    if not counted.exists():
        counted.write_text(json.dumps(simulate_history(history, checks * BYTES_PER_CHECK)))
    truth = json.loads(counted.read_text())
    label = f"{truth['bytes'] / 1e9:.1f} GB of transcripts"
    load, parse = interleaved(
        Job(
            f"appalens ingest, {label}",
            [APPALENS, "ingest", history, "--db", store],
            makes=store,
            reads=history,
        ),
        Job("msgspec: parse each line", [sys.executable, "-c", _PARSE_EACH_LINE, history], reads=history),
    )
    totals = appalens.open(store).denials().row(0, named=True)
    require(totals["checks"] == truth["calls"], "the calls in the transcripts")
    require(totals["denied"] == truth["refused"], "the refusals in the transcripts")
    store.unlink()
    return [
        Ratio("Transcript ingest / parsing each line with msgspec", load.seconds / parse.seconds),
        Ratio("Peak memory of transcript ingest, in GB", load.peak_bytes / 1e9),
    ]
