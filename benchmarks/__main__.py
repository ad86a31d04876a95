"""Makes simulated data, runs appalens and its peers on it in turn, checks the answers, and prints ratios."""

from __future__ import annotations

import argparse
import compileall
import json
import math
import os
import platform
import shutil
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from importlib.resources import files
from pathlib import Path
from typing import Any

import appalens
from appalens.datasets.simulator import simulate
from benchmarks.measure import Run, measure

APPALENS = Path(sys.executable).with_name("appalens")
COUNTS = ("checks", "conversations", "stuck_conversations", "allowed", "denied", "errors", "blocked")
QUESTIONS = {"denials": 10, "latency": 10, "remedies": 10, "compare": 5}  # times faster that each must be


def make(folder: Path, encoding: str, checks: int, seed: int) -> tuple[Path, dict[str, Any]]:
    """A folder of simulated telemetry and its true figures. Kept for the next run."""
    data = folder / f"{encoding}-{checks}-{seed}"
    truth = data.with_suffix(".truth")
    if not truth.exists():
        truth.write_text(json.dumps(simulate(**{encoding: data}, checks=checks, seed=seed)))
    return data, json.loads(truth.read_text())


def require(holds: bool, what: str) -> None:
    if not holds:
        sys.exit(f"wrong answer: {what}")


def ingest(label: str, source: Path, store: Path, *truths: dict[str, Any]) -> Run:
    for file in source.iterdir():  # every command finds its input in the page cache
        with file.open("rb") as stream, Path(os.devnull).open("wb") as nowhere:
            shutil.copyfileobj(stream, nowhere)
    run = measure(f"appalens ingest, {label}", APPALENS, "ingest", source, "--db", store)
    totals = appalens.open(store).denials().row(0, named=True)
    for name in COUNTS:
        require(totals[name] == sum(truth["all"][name] for truth in truths), f"{name} after {label}")
    return run


def ask(store: Path, truth: dict[str, Any]) -> dict[str, Run]:
    """The questions and the review, with both policies registered so that the review replays them."""
    for name, policy_id in truth["policy_ids"].items():
        appalens.open(store).policy_add(
            str(files("appalens.datasets") / f"{name}.toml"), id=policy_id, name=name
        )
    asked = {
        name: measure(f"appalens {name}", APPALENS, name, "--db", store, "--format", "json", repeats=3)
        for name in QUESTIONS
    }
    asked["review"] = measure("appalens review", APPALENS, "review", "--db", store, "-o", f"{store}.html")
    require(math.isclose(asked["latency"].answer[0]["p95_s"], truth["all"]["p95_s"], rel_tol=1e-6), "p95")
    attempts = asked["remedies"].answer[0]
    require(all(attempts[name] == count for name, count in truth["all"]["remedies"].items()), "remedies")
    stuck = next(row for row in asked["compare"].answer if row["metric"] == "stuck_rate" and not row["tool"])
    for side in ("before", "after"):
        expected = truth[side]["stuck_conversations"] / truth[side]["conversations"]
        require(math.isclose(stuck[side], expected), f"the stuck rate {side}")
    return asked


def benchmark(folder: Path, work: Path, checks: int) -> list[tuple[str, float, float]]:
    """Each ratio, with the most that it may be."""
    wanted = [
        ("json", checks, 1),
        ("protobuf", checks, 1),
        ("json", checks // 10, 1),
        ("json", checks // 100, 2),
    ]
    with ProcessPoolExecutor() as pool:
        made = list(pool.map(make, [folder] * len(wanted), *zip(*wanted, strict=True)))
    (data, truth), (protobuf, _), (tenth, tenth_truth), (more, more_truth) = made
    size = sum(file.stat().st_size for file in data.iterdir())
    print(f"{truth['all']['checks']:,} checks, {size / 1e9:.2f} GB of OTLP/JSON; ", end="")
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
    print("| Command | Seconds | Peak GB |\n|---|--:|--:|")

    def peer(label: str, name: str) -> Run:
        return measure(label, sys.executable, "-m", "benchmarks.peers", name, data, work / name)

    store = work / "json.duckdb"
    small = ingest("a tenth of the JSON", tenth, work / "tenth.duckdb", tenth_truth)
    binary = ingest("protobuf", protobuf, work / "protobuf.duckdb", truth)
    first = ingest("JSON", data, store, truth)
    stored = store.stat().st_size
    again = ingest("the same again", data, store, truth)
    asked = ask(store, truth)
    added = ingest("1% more", more, store, truth, more_truth)

    flatten = peer("DuckDB: flatten", "duckdb_flatten")
    load = peer("ClickHouse: load", "clickhouse_load")
    question = peer("ClickHouse: one question on the raw traces", "clickhouse_question")
    # The peers count re-sent batches twice, so they find a little more than there is.
    require(flatten.answer == load.answer, "the peers' counts")
    require(1 <= load.answer[0] / truth["all"]["spans"] < 1.2, "the peers' spans")
    require(1 <= question.answer[0] / truth["all"]["denied"] < 1.2, "ClickHouse's denials")
    start = measure("appalens --help", APPALENS, "--help", repeats=9)
    bare = measure('python -c "import typer"', sys.executable, "-c", "import typer", repeats=9)

    return [
        ("JSON ingest / DuckDB's flatten", first.seconds / flatten.seconds, 1.5),
        ("JSON ingest / ClickHouse's load", first.seconds / load.seconds, math.inf),
        ("Protobuf ingest / JSON ingest", binary.seconds / first.seconds, 1),
        ("Peak GB of ingest, a tenth", small.peak_bytes / 1e9, 1.5),
        ("Peak GB of ingest, all", max(first.peak_bytes, binary.peak_bytes) / 1e9, 1.5),
        ("Ingest of all / of a tenth", first.seconds / small.seconds, 12),
        ("The same again / the first ingest", again.seconds / first.seconds, 0.05),
        ("1% more / the first ingest", added.seconds / first.seconds, 0.1),
        *(
            (f"`{name}` / ClickHouse's question", run.seconds / question.seconds, 1 / QUESTIONS.get(name, 1))
            for name, run in asked.items()
        ),
        ("Store size / JSON size", stored / size, 0.1),
        ("`--help` / importing typer", start.seconds / bare.seconds, 4),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--checks", type=int, default=1_000_000, help="default: a million, which needs 15 GB")
    parser.add_argument("--data", type=Path, help="keep the simulated data here, and reuse it")
    options = parser.parse_args()
    compileall.compile_dir(Path(appalens.__file__).parent, quiet=1)  # as an installed package is
    with tempfile.TemporaryDirectory(prefix="appalens-benchmark-") as work:
        folder = (options.data or Path(work)).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        ratios = benchmark(folder, Path(work), options.checks)
    print("\n| Ratio | Measured | Target, at most | Met |\n|---|--:|--:|---|")
    for name, value, most in ratios:
        target = f"{most:g} | {'yes' if value <= most else 'no'}" if math.isfinite(most) else " | "
        print(f"| {name} | {value:.3g} | {target} |")


if __name__ == "__main__":
    main()
