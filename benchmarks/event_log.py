"""The runtime's own records: a large event log beside the same checks as OTLP, and one person's month."""

from __future__ import annotations

import json
import os
from pathlib import Path
from unittest.mock import patch

import appalens
from appalens.datasets.simulator import simulate_coding
from benchmarks.measure import APPALENS, Job, Ratio, interleaved, require
from benchmarks.simulated import Simulated, first_load, make, require_totals

MONTH_CHECKS, MONTH_DAYS = 20_000, 30
SEED = 1


def run(folder: Path, work: Path, checks: int) -> list[Ratio]:
    return [*_large_load(folder, work, checks), *_month(folder, work)]


def _large_load(folder: Path, work: Path, checks: int) -> list[Ratio]:
    own, telemetry = make(folder, "data", checks, SEED), make(folder, "json", checks, SEED)
    stores = work / "event-log.duckdb", work / "event-log-peer.duckdb"
    from_log, from_json = interleaved(
        first_load("appa.db", own.folder / "appa.db", stores[0]),
        first_load("the same checks as OTLP/JSON", telemetry.folder, stores[1]),
        rounds=1,
    )
    totals = appalens.open(stores[0]).denials().row(0, named=True)
    require(totals["allowed"] == own.truth["all"]["allowed"], "the allowed checks of the event log")
    require(totals["blocked"] == own.truth["all"]["blocked"], "the blocked checks of the event log")
    for store in stores:
        store.unlink()
    return [
        Ratio("Event log ingest / the same checks as OTLP/JSON", from_log.seconds / from_json.seconds),
        Ratio("Peak memory of event log ingest, in GB", from_log.peak_bytes / 1e9),
    ]


def _month(folder: Path, work: Path) -> list[Ratio]:
    month, store = _simulated_month(folder), work / "month.duckdb"
    review = [APPALENS, "review", "--local", "--db", store]
    with patch.dict(os.environ, APPA_DATA_DIR=str(month.folder)):
        first, again, page, status = interleaved(
            Job("appalens review --local, with no store yet", review, makes=store),
            Job("appalens review --local, on the loaded month", review),
            Job("appalens review --local -o review.html, likewise", [*review, "-o", work / "month.html"]),
            Job("appalens status, on that store", [APPALENS, "status", "--db", store]),
        )
    require_totals(store, month)
    name = f"`review --local` on {MONTH_CHECKS:,} checks"
    return [
        Ratio(f"{name} / `status`", again.seconds / status.seconds),
        Ratio(f"{name}, as HTML / `status`", page.seconds / status.seconds),
        Ratio(f"{name}, with the first load / `status`", first.seconds / status.seconds),
    ]


def _simulated_month(folder: Path) -> Simulated:
    """A data folder under a policy with selectors and annotators, kept for the next run."""
    data = folder / f"month-{MONTH_CHECKS}-{SEED}"
    truth = data.with_suffix(".truth")
    if not truth.exists():
        figures = simulate_coding(data=data, checks=MONTH_CHECKS, seed=SEED, days=MONTH_DAYS, candidates={})
        truth.write_text(json.dumps({"all": figures["all"]}))
    return Simulated(data, json.loads(truth.read_text()))
