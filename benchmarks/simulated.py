"""Simulated telemetry, its true figures, and the check of a store against them."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, NamedTuple

import appalens
from appalens.datasets.simulator import simulate
from benchmarks.measure import APPALENS, Job, require

COUNTS = ("checks", "conversations", "stuck_conversations", "allowed", "denied", "errors", "blocked")


class Simulated(NamedTuple):
    folder: Path
    truth: dict[str, Any]

    @property
    def size(self) -> int:
        return sum(file.stat().st_size for file in self.folder.iterdir())


def make(folder: Path, encoding: str, checks: int, seed: int) -> Simulated:
    """Telemetry in a new folder within `folder`. It is kept for the next run."""
    data = folder / f"{encoding}-{checks}-{seed}"
    truth = data.with_suffix(".truth")
    if not truth.exists():
        truth.write_text(json.dumps(simulate(**{encoding: data}, checks=checks, seed=seed)))
    return Simulated(data, json.loads(truth.read_text()))


def first_load(label: str, source: Path, store: Path, *options: str) -> Job:
    command = [APPALENS, "ingest", source, "--db", store, *options]
    return Job(f"appalens ingest, {label}", command, makes=store, reads=source)


def require_totals(store: Path, *loaded: Simulated) -> None:
    totals = appalens.open(store).denials().row(0, named=True)
    for name in COUNTS:
        require(totals[name] == sum(each.truth["all"][name] for each in loaded), f"{name} in {store.name}")
