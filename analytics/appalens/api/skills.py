"""The skill that lets an agent run the maintenance cycle."""

from __future__ import annotations

from importlib.resources import files

import polars as pl

from appalens.api.base import StrPath
from appalens.api.bundled import copy_missing, make_folder
from appalens.api.result import Result
from appalens.questions.store import SKILL
from appalens.table import Table


class Skills:
    @staticmethod
    def skill(output: StrPath = ".agents/skills") -> Result:
        """Copy the skill's folder into `output`, over no file. `status` is copied, unchanged or kept."""
        source = files("appalens") / "skills" / "appalens-maintenance"
        copies = [(str(path), how) for path, how in copy_missing(source, make_folder(output))]
        rows = pl.DataFrame(copies, ["file", "status"], orient="row")
        if "kept" in rows["status"]:
            rows = Table.of(rows, "Your copy differs, and was kept. Move it away to get a fresh one.")
        return Result.answering(SKILL, rows)
