"""A large load and the questions on it, beside ClickHouse and DuckDB on the same files."""

from __future__ import annotations

import math
import sys
from concurrent.futures import ProcessPoolExecutor
from importlib.resources import files
from pathlib import Path
from typing import Any

import appalens
from benchmarks.measure import APPALENS, Job, Ratio, Run, interleaved, measure, require
from benchmarks.simulated import Simulated, first_load, make, require_totals

DATASETS = Path(str(files("appalens.datasets")))
QUESTIONS = ("denials", "latency", "remedies", "compare")
REDACTED = r"[\w.+-]+@[\w-]+\.[\w.]+"  # mail addresses


def run(folder: Path, work: Path, checks: int) -> list[Ratio]:
    wanted = [
        ("json", checks, 1),
        ("protobuf", checks, 1),
        ("json", checks // 10, 1),
        ("json", checks // 100, 2),
    ]
    with ProcessPoolExecutor() as pool:
        data, protobuf, tenth, more = pool.map(make, [folder] * len(wanted), *zip(*wanted, strict=True))
    print(f"| *{data.truth['all']['checks']:,} checks, {data.size / 1e9:.2f} GB of OTLP/JSON* | | |")

    store = work / "json.duckdb"
    first, loads = _load(data, store, work)
    others = _load_in_other_ways(protobuf, tenth, work, first)
    questions = _ask(data, store, work)
    return [*loads, *others, *_load_more(data, more, store, first), *questions]


def _peer(label: str, name: str, data: Simulated, work: Path) -> Job:
    command = [sys.executable, "-m", "benchmarks.peers", name, data.folder, work / name]
    return Job(label, command, makes=work / name, reads=data.folder)


def _load(data: Simulated, store: Path, work: Path) -> tuple[Run, list[Ratio]]:
    first, clickhouse = interleaved(
        first_load("JSON", data.folder, store), _peer("ClickHouse: load", "clickhouse_load", data, work)
    )
    (duckdb,) = interleaved(_peer("DuckDB: flatten", "duckdb_flatten", data, work), rounds=1)
    require_totals(store, data)
    # The peers count re-sent batches twice, so they find a little more than there is.
    require(duckdb.answer == clickhouse.answer, "the peers' counts")
    require(1 <= clickhouse.answer[0] / data.truth["all"]["spans"] < 1.2, "the peers' spans")
    return first, [
        Ratio("JSON ingest / ClickHouse's load", first.seconds / clickhouse.seconds),
        Ratio("JSON ingest / DuckDB's flatten", first.seconds / duckdb.seconds),
        Ratio("Peak memory of JSON ingest, in GB", first.peak_bytes / 1e9),
        Ratio("Store size / JSON size", store.stat().st_size / data.size),
    ]


def _load_in_other_ways(protobuf: Simulated, tenth: Simulated, work: Path, first: Run) -> list[Ratio]:
    (binary,) = interleaved(first_load("protobuf", protobuf.folder, work / "protobuf.duckdb"), rounds=1)
    require_totals(work / "protobuf.duckdb", protobuf)
    plain, redacted = interleaved(
        first_load("a tenth of the JSON", tenth.folder, work / "tenth.duckdb"),
        first_load("that tenth with --redact", tenth.folder, work / "redacted.duckdb", "--redact", REDACTED),
    )
    require_totals(work / "tenth.duckdb", tenth)
    require_totals(work / "redacted.duckdb", tenth)
    return [
        Ratio("Protobuf ingest / JSON ingest", binary.seconds / first.seconds),
        Ratio("Ingest of all / of a tenth", first.seconds / plain.seconds),
        Ratio("`--redact` with one pattern / plain ingest", redacted.seconds / plain.seconds),
    ]


def _load_more(data: Simulated, more: Simulated, store: Path, first: Run) -> list[Ratio]:
    again = measure("appalens ingest, the same again", APPALENS, "ingest", data.folder, "--db", store)
    grown = store.with_name("grown.duckdb")
    command = [APPALENS, "ingest", more.folder, "--db", grown]
    (added,) = interleaved(
        Job("appalens ingest, 1% more", command, makes=grown, reads=more.folder, starts_from=store)
    )
    require_totals(grown, data, more)
    return [
        Ratio("The same again / the first ingest", again.seconds / first.seconds),
        Ratio("1% more / the first ingest", added.seconds / first.seconds),
    ]


def _ask(data: Simulated, store: Path, work: Path) -> list[Ratio]:
    """With both policies registered and four guards, so that the review simulates and verifies."""
    for name, policy_id in data.truth["policy_ids"].items():
        appalens.open(store).policy_add(DATASETS / f"{name}.toml", id=policy_id, name=name)
    options = {name: ["--format", "json"] for name in QUESTIONS}
    options["review"] = ["--config", str(DATASETS / "appalens.toml"), "-o", str(work / "review.html")]
    clickhouse, *runs = interleaved(
        _peer("ClickHouse: one question on the raw traces", "clickhouse_question", data, work),
        *(
            Job(f"appalens {name}", [APPALENS, name, "--db", store, *more], reads=store)
            for name, more in options.items()
        ),
    )
    asked = dict(zip(options, runs, strict=True))
    require(1 <= clickhouse.answer[0] / data.truth["all"]["denied"] < 1.2, "ClickHouse's denials")
    _require_true_answers(asked, data.truth)
    return [
        Ratio(f"`{name}` / ClickHouse's question", each.seconds / clickhouse.seconds)
        for name, each in asked.items()
    ]


def _require_true_answers(asked: dict[str, Run], truth: dict[str, Any]) -> None:
    require(math.isclose(asked["latency"].answer[0]["p95_s"], truth["all"]["p95_s"], rel_tol=1e-6), "p95")
    attempts = asked["remedies"].answer[0]
    require(all(attempts[name] == count for name, count in truth["all"]["remedies"].items()), "remedies")
    stuck = next(row for row in asked["compare"].answer if row["metric"] == "stuck_rate" and not row["tool"])
    for side in ("before", "after"):
        expected = truth[side]["stuck_conversations"] / truth[side]["conversations"]
        require(math.isclose(stuck[side], expected), f"the stuck rate {side}")
