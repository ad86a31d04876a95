"""AWP runs and audit trails."""

from __future__ import annotations

import os
from dataclasses import asdict
from typing import Unpack

import polars as pl

from appalens.analysis import awp
from appalens.analysis.scope import Filters
from appalens.api.base import Base, StrPath
from appalens.api.result import Result
from appalens.questions.awp.runs import run_view
from appalens.table import Table

_VERDICT = pl.Schema(
    {
        "file": pl.String,
        "entries": pl.Int64,
        "valid": pl.Boolean,
        "first_bad_line": pl.Int64,
        "reason": pl.String,
        "detail": pl.String,
        "first_bad_seq": pl.Int64,
        "closed": pl.Boolean,
        "torn_line": pl.Int64,
        "algorithm": pl.String,
        "head": pl.String,
    }
)


class Awp(Base):
    def runs(
        self,
        by: str | None = None,
        *,
        run: str | None = None,
        workflow: str | None = None,
        **filters: Unpack[Filters],
    ) -> Result:
        """AWP's runs, each followed by its sub-runs.

        `by` gives another view: workflow, status, model, budget, limit, tool, gate, iteration, plateau,
        worker, spender or agent. `run` is an id, or its start or end, and takes in the sub-runs.
        `since` and `until` go by a run's start.
        """
        question = run_view(by)
        with self._scoped(filters, question) as (db, scope):
            return Result.answering(question, awp.runs(db, scope, by=by, run=run, workflow=workflow))

    def audit_verify(self, *paths: StrPath, expect_head: str | None = None) -> Result:
        """Check the hash chains of audit trails in files or folders, and give one row per trail.

        `valid` is None where the links hold but the hashes follow an unknown scheme. A chain alone cannot
        show a cut tail or a full rewrite: pass the `head` of an earlier check as `expect_head`. The store
        is not used.
        """
        from appalens.ingest.formats.awp.verify import verify

        verdicts = verify([os.fspath(path) for path in paths], expect_head)
        frame = pl.DataFrame([{"file": file} | asdict(verdict) for file, verdict in verdicts], _VERDICT)
        notes = [f"{file}: {note}" for file, verdict in verdicts for note in verdict.warnings]
        return Result.answering("audit_verify", Table.of(frame, *notes))
