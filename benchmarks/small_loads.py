"""Telemetry that comes in small pieces, beside the same in one piece."""

from __future__ import annotations

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import appalens
from benchmarks.measure import Ratio, interleaved, require
from benchmarks.simulated import first_load, make, require_totals

FILES = 5000
LOADS = 50
CHECKS_PER_LOAD = 40


def run(folder: Path, work: Path) -> list[Ratio]:
    return [_many_files(folder, work), _many_loads(folder, work)]


def _many_files(folder: Path, work: Path) -> Ratio:
    messages = list(islice(_one_span_each(make(folder, "json", FILES, 3).folder / "traces.jsonl"), FILES))
    many, one = work / "many", work / "one.jsonl"
    many.mkdir()
    for number, message in enumerate(messages):
        (many / f"traces_{number}.json").write_text(message, encoding="utf-8")
    one.write_text("\n".join(messages), encoding="utf-8")
    stores = work / "many.duckdb", work / "one.duckdb"
    apart, together = interleaved(
        first_load(f"{FILES:,} one-record files", many, stores[0]),
        first_load("those records in one file", one, stores[1]),
    )
    totals = [appalens.open(store).denials().rows() for store in stores]
    require(totals[0] == totals[1], "the totals of many files")
    return Ratio(f"{FILES:,} one-record files / the same in one file", apart.seconds / together.seconds)


def _one_span_each(traces: Path) -> Iterator[str]:
    for line in traces.read_text(encoding="utf-8").splitlines():
        for resource in json.loads(line)["resourceSpans"]:
            for scope in resource["scopeSpans"]:
                for span in scope["spans"]:
                    alone = resource | {"scopeSpans": [scope | {"spans": [span]}]}
                    yield json.dumps({"resourceSpans": [alone]})


def _many_loads(folder: Path, work: Path) -> Ratio:
    parts = [make(folder, "json", CHECKS_PER_LOAD, seed) for seed in range(LOADS)]
    in_turn, at_once = work / "in-turn.duckdb", work / "at-once.duckdb"
    for part in parts:
        appalens.open(in_turn).ingest(part.folder)
    appalens.open(at_once).ingest(part.folder for part in parts)
    require_totals(in_turn, *parts)
    require_totals(at_once, *parts)
    name = f"The store after {LOADS} small loads / after one load of the same"
    return Ratio(name, in_turn.stat().st_size / at_once.stat().st_size)
