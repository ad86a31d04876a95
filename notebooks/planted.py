"""The stores that the notebooks on ACP and AWP open where the user names none."""

from pathlib import Path
from tempfile import TemporaryDirectory

import appalens
from appalens.datasets import acp_problems, awp_problems, awp_runs
from appalens.errors import check_choice


def planted_demo(producer: str) -> appalens.Lens:
    """A simulation with one problem of each kind, in the demo's folder."""
    check_choice("demo", producer, ("acp", "awp"))
    folder = appalens.demo().path.with_name(f"{producer}-problems")
    if not folder.exists():
        # Written aside and then moved, so that an interruption leaves no half of it.
        with TemporaryDirectory(dir=folder.parent) as aside:
            _simulate(producer, Path(aside, producer))
            Path(aside, producer).rename(folder)
    lens = appalens.open(folder.with_suffix(".duckdb"))
    lens.ingest(folder, content="summary")
    return lens


def _simulate(producer: str, folder: Path) -> None:
    if producer == "acp":
        acp_problems.make(folder, list(acp_problems.Problem))
    else:
        awp_problems.make(folder, list(awp_problems.Problem), runs=10)
        awp_runs.make(folder)  # for its audit trails
