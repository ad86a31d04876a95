"""A team's data folders beside the same checks in the folder of one machine."""

from __future__ import annotations

import re
import sqlite3
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import appalens
from appalens.datasets.simulator import simulate_coding
from benchmarks.measure import Ratio, interleaved, require
from benchmarks.simulated import first_load

MACHINES = 100
SHARE_OF_CHECKS = 0.1  # the fewer checks a machine has, the more its fixed cost shows
_ROOT = re.compile(r'appa\.trajectory\.root[^"]*"([^"]*)"')


def run(folder: Path, work: Path, checks: int) -> list[Ratio]:
    checks = int(checks * SHARE_OF_CHECKS)
    one, team = folder / f"one-machine-{checks}", folder / f"team-{checks}"
    if not team.exists():
        simulate_coding(data=one, checks=checks, seed=1, days=7, candidates={})
        _share_out(one, team)
    stores = work / "one.duckdb", work / "team.duckdb"
    from_one, from_team = interleaved(
        first_load(f"{checks:,} checks in one data folder", one, stores[0]),
        first_load(f"those checks in {MACHINES} data folders", team, stores[1]),
    )
    alone, together = (appalens.open(store) for store in stores)
    require(alone.denials(by="policy").rows() == together.denials(by="policy").rows(), "the team's denials")
    require(together.denials(by="machine").height == MACHINES, "the number of machines")
    name = f"Ingest of {MACHINES} machines / the same checks from one"
    return [Ratio(name, from_team.seconds / from_one.seconds)]


def _share_out(one: Path, team: Path) -> None:
    """Deals the conversations out to the machines. Each gets all policies, and its lines of the log."""
    with closing(sqlite3.connect(one / "appa.db")) as source:
        roots = [root for (root,) in source.execute("SELECT DISTINCT root FROM logs")]
        tables = source.execute("SELECT name, sql FROM sqlite_master WHERE type = 'table'").fetchall()
    machine_of = {root: number % MACHINES for number, root in enumerate(roots)}
    lines = defaultdict(list)
    with (one / "runtime.stderr.log").open() as log:
        for line in log:
            root = _ROOT.search(line)
            lines[machine_of.get(root[1], 0) if root else 0].append(line)

    for number in range(MACHINES):
        data = team / f"laptop-{number}"
        data.mkdir(parents=True)
        (data / "runtime.stderr.log").write_text("".join(lines[number]))
        with closing(sqlite3.connect(data / "appa.db")) as copy, copy:
            copy.execute("ATTACH ? AS source", [str(one / "appa.db")])
            for name, definition in tables:
                copy.execute(definition)
                if name != "logs":
                    copy.execute(f"INSERT INTO {name} SELECT * FROM source.{name}")
            own = [(root,) for root in roots[number::MACHINES]]
            copy.executemany("INSERT INTO logs SELECT * FROM source.logs WHERE root = ?", own)
