"""The demo and the notebooks."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import time
from importlib.resources import as_file, files
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from appalens.api.base import Base, StrPath
from appalens.api.bundled import copy_missing, make_folder
from appalens.api.result import Result
from appalens.errors import UsageError
from appalens.questions.store import NOTEBOOK
from appalens.table import Table

if TYPE_CHECKING:
    from appalens.api import Lens

_DEMO_DATA = ("telemetry", "acp", "awp")
_DEMO_POLICIES = ("before.toml", "after.toml", "policy-tests", "appalens.toml")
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


class Exploring(Base):
    @staticmethod
    def demo(output: StrPath = "appalens-demo") -> Lens:
        """A store of simulated data in the folder `output`, with its files and both its policies.

        The folder must be new, empty or an earlier demo's. Files that you changed there are kept.
        """
        from appalens.api import Lens

        folder, bundle = make_folder(output), files("appalens.datasets")
        if not (folder / _DEMO_MARK).exists():
            if any(folder.iterdir()):
                raise UsageError(f"{folder} holds other files; give the demo a new or empty folder with -o")
            (folder / _DEMO_MARK).write_text("`appalens demo` made this folder. Its data is simulated.\n")
        for name in (*_DEMO_DATA, *_DEMO_POLICIES):
            list(copy_missing(bundle / name, folder))

        lens = Lens(folder / "appalens.duckdb")
        lens.ingest(folder / name for name in _DEMO_DATA)
        for name, policy_id in json.loads((bundle / "truth.json").read_bytes())["policy_ids"].items():
            # The bundled text is the one that ran. The folder's copy is there to be edited.
            with as_file(bundle / f"{name}.toml") as policy:
                lens.policy_add(policy, id=policy_id, name=name)
        return lens

    def notebook(
        self,
        output: StrPath = "appalens-notebooks",
        *,
        launch: bool = True,
        port: int | None = None,
        browser: bool = True,
    ) -> Result:
        """Copy the notebooks into `output`, over no file, and serve them on this store until Ctrl-C.

        JupyterLab listens on the loopback address only; port 0 takes any free port. There is a row for
        each notebook, with `status` copied, unchanged, or kept where yours differs.
        """
        if launch:
            with self._store.read():  # say what is wrong with the store here, not in seven notebooks
                pass
        folder = make_folder(output)
        bundled = (entry for entry in files("appalens.notebooks").iterdir() if entry.name.endswith(".ipynb"))
        copies = sorted(copy for entry in bundled for copy in copy_missing(entry, folder))
        if launch:
            _serve(copies[0][0], self.path, port, browser)
        rows = pl.DataFrame([(str(path), how) for path, how in copies], ["file", "status"], orient="row")
        if "kept" in rows["status"]:
            rows = Table.of(rows, "Your changed notebooks were kept. Move one away to get a fresh copy.")
        return Result.answering(NOTEBOOK, rows)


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
    environment = os.environ | {"APPALENS_DB": str(store.resolve()), "APPALENS_STARTED_IN": str(Path.cwd())}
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
