"""What ships with appalens: the demo, the notebooks and the skill."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from importlib.resources import as_file, files
from importlib.resources.abc import Traversable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

from appalens.api.base import Base, StrPath, answer
from appalens.errors import UsageError
from appalens.paths import STARTED_IN
from appalens.questions.options import Option

if TYPE_CHECKING:
    from appalens.api import Lens
    from appalens.api.result import Result

CODING_FOLDER = "coding"  # in the demo's folder
_CODING_FILES = ("appa.toml", "appalens.toml", "policy-tests")
_FLEET_DATA = ("telemetry", "acp", "awp")
_FLEET_FILES = ("before.toml", "after.toml", "policy-tests", "appalens.toml")
_DEMO_MARK = "SIMULATED.txt"  # also tells the demo's folder from anyone else's

_LAB_OPTIONS = (
    "--ip=127.0.0.1",
    "--allow-root",  # the only user of most containers; the token still applies
    # These three would each contact a server on the internet.
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
    "--TemplateExporter.filters=clean_html=appalens.notebooks.exporting.clean_html",
)


class Bundled(Base):
    @staticmethod
    def demo(
        output: Annotated[
            StrPath, Option("A new or empty folder, or an earlier demo's.", "DIR")
        ] = "appalens-demo",
    ) -> Lens:
        """Try appalens on simulated data, in a folder of its own.

        `coding/` gets a week of a coding agent, with its policy, guards and store. The command prints the top
        findings of that week and writes review.html. The folder itself gets a fleet's telemetry and a second
        store, which Python returns. Files that you changed are kept, and your own store is never used.

        Example: appalens demo
        """
        folder = _make_folder(output)
        if not (folder / _DEMO_MARK).exists():
            if any(folder.iterdir()):
                raise UsageError(f"{folder} holds other files; give the demo a new or empty folder with -o")
            (folder / _DEMO_MARK).write_text("`appalens demo` made this folder. Its data is simulated.\n")
        _set_up_coding_agent(_make_folder(folder / CODING_FOLDER))
        return _set_up_fleet(folder)

    def notebook(
        self,
        output: Annotated[StrPath, Option("The folder for your copies.", "DIR")] = "appalens-notebooks",
        *,
        launch: Annotated[bool, Option("Only copy the notebooks.")] = True,
        port: Annotated[int | None, Option("JupyterLab's port; 0 takes any free one.", "NUMBER")] = None,
        browser: Annotated[bool, Option("Print JupyterLab's address, and open no browser.")] = True,
    ) -> Result:
        """Copy the notebooks to a folder and open JupyterLab on the store.

        A notebook that is already there is never replaced. If the command finds no store, the notebooks
        open on the demo. JupyterLab listens on 127.0.0.1 only, and runs until Ctrl-C.

        Example: appalens notebook --no-launch
        """
        if port is not None and not 0 <= port <= 65535:
            raise UsageError(f"port cannot be {port}; give a number from 0 to 65535")
        if launch:
            with self._store.read():  # say what is wrong with the store here, not in seven notebooks
                pass
        notebooks = (
            entry for entry in files("appalens.notebooks").iterdir() if entry.name.endswith(".ipynb")
        )
        copies = _copied("notebook", notebooks, output)
        if launch:
            _serve(Path(copies["file"][0]), self.path, port, browser)
        return copies

    @staticmethod
    def skill(
        output: Annotated[StrPath, Option("Where your agent looks for skills.", "DIR")] = ".claude/skills",
    ) -> Result:
        """Copy the skill that lets an agent run the maintenance cycle.

        By default it goes where Claude Code looks for this project's skills. It treats reports as data, and
        leaves decisions and merges to a person. A copy that is already there is never replaced.

        Example: appalens skill -o .agents/skills
        """
        return _copied("skill", [files("appalens") / "skills" / "appalens-maintenance"], output)


def _set_up_coding_agent(folder: Path) -> None:
    from appalens.api import Lens
    from appalens.datasets.simulator import simulate_week

    bundle = files("appalens.datasets") / "coding"
    for name in _CODING_FILES:
        list(_copy_missing(bundle / name, folder))
    if not (folder / "data").exists():
        # Written aside and then moved, so that an interruption leaves no half of it.
        with as_file(bundle / "appa.toml") as policy, TemporaryDirectory(dir=folder) as aside:
            simulate_week(policy, data=Path(aside, "data"))
            Path(aside, "data").rename(folder / "data")
    Lens(folder / "appalens.duckdb").ingest(folder / "data")


def _set_up_fleet(folder: Path) -> Lens:
    from appalens.api import Lens

    bundle = files("appalens.datasets")
    for name in (*_FLEET_DATA, *_FLEET_FILES):
        list(_copy_missing(bundle / name, folder))
    lens = Lens(folder / "appalens.duckdb")
    lens.ingest(folder / name for name in _FLEET_DATA)
    for name, policy_id in json.loads((bundle / "truth.json").read_bytes())["policy_ids"].items():
        # The bundled text is the one that ran. The folder's copy is there to be edited.
        with as_file(bundle / f"{name}.toml") as policy:
            lens.policy_add(policy, id=policy_id, name=name)
    return lens


def _copied(question: str, sources: Iterable[Traversable], output: StrPath) -> Result:
    """Copy `sources` into the folder `output`, and give a row for each file."""
    import polars as pl

    folder = _make_folder(output)
    copies = sorted((str(path), how) for source in sources for path, how in _copy_missing(source, folder))
    rows = pl.DataFrame(copies, ["file", "status"], orient="row")
    if "kept" in rows["status"]:
        return answer(question, rows, "Files that you changed were kept. Move one away to get a fresh copy.")
    return answer(question, rows)


def _make_folder(path: StrPath) -> Path:
    folder = Path(path).expanduser()
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file; give a folder to -o")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _copy_missing(source: Traversable, folder: Path) -> Iterator[tuple[Path, str]]:
    """Copy a file or a tree, replacing nothing. Yields each file as copied, unchanged or kept."""
    target = folder / source.name
    if source.is_dir():
        target.mkdir(exist_ok=True)
        for entry in source.iterdir():
            yield from _copy_missing(entry, target)
    elif os.path.lexists(target):
        same = target.is_file() and target.read_bytes() == source.read_bytes()
        yield target, "unchanged" if same else "kept"
    else:
        # Half a file under the real name would be taken for the user's edit by every later run.
        partial = folder / f".{source.name}.{os.getpid()}.part"
        partial.write_bytes(source.read_bytes())
        yield partial.rename(target), "copied"


def _serve(first: Path, store: Path, port: int | None, browser: bool) -> None:
    """Run JupyterLab in the folder of the notebook `first`, which it opens."""
    command = [sys.executable, "-m", "jupyterlab", *_LAB_OPTIONS]
    command += [
        f"--ServerApp.root_dir={first.parent.resolve()}",
        f"--LabApp.default_url=/lab/tree/{first.name}",
        f"--LabApp.app_settings_dir={files('appalens.notebooks') / 'lab_settings'}",  # asks about no news
    ]
    if port is not None:
        command += [f"--port={port}", "--ServerApp.port_retries=0"]
    if not browser:
        command.append("--no-browser")
    environment = os.environ | {"APPALENS_DB": str(store.resolve()), STARTED_IN: str(Path.cwd())}
    # With no terminal to ask on, JupyterLab takes the first Ctrl-C for an answer.
    with subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:  # not wait(), which Polars' handler of SIGINT resumes
                time.sleep(0.2)
        except KeyboardInterrupt:
            server.terminate()
            server.wait()
            return
    if server.returncode > 0:
        raise UsageError("JupyterLab failed, and says why above; --no-launch only copies the notebooks")
