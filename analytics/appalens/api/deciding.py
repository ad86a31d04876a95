"""The maintainer's decisions on findings."""

from __future__ import annotations

import os
from collections.abc import Iterable
from datetime import UTC, date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack, cast

import polars as pl

from appalens.api.base import StrPath
from appalens.api.options import DecisionOptions, TrafficOptions
from appalens.api.result import Result
from appalens.api.reviewing import Reviewing
from appalens.errors import UsageError, check_choice

if TYPE_CHECKING:
    from appalens.policy.config import Baseline

_COLUMNS: dict[str, Any] = {
    "finding": pl.String,
    "verdict": pl.String,
    "reason": pl.String,
    "until": pl.Date,
    "covers": pl.List(pl.String),
    "file": pl.String,
}


class Deciding(Reviewing):
    def decide(
        self,
        id: str,
        verdict: str,
        reason: str,
        *,
        until: date | str | None = None,
        config: StrPath | None = None,
        review: StrPath | None = None,
        before: str | None = None,
        after: str | None = None,
        policy_files: StrPath | Iterable[StrPath] = (),
        **options: Unpack[DecisionOptions],
    ) -> Result:
        """Write into `config` (default: `appalens.toml`) that a finding is intended, to fix, or for later.

        The decision records the finding as it stands, so that it can come back when it changes. That is
        read from `review`, a saved JSON review, or else from the store with the options of `review()`.
        """
        from appalens.policy.config import DecidedAs, config_path, read_config
        from appalens.policy.deciding import write_decision
        from appalens.report.review.build import findings_of
        from appalens.report.review.lookup import no_such_finding
        from appalens.report.review.memory.previous import read_review

        check_choice("the verdict", verdict, list(DecidedAs))
        if not id.strip() or not reason.strip():
            raise UsageError("a decision needs a finding's id and a reason; `appalens review` prints the ids")
        last_day, path = _day(until), config_path(config)
        if os.path.lexists(path):
            read_config(path)  # say what is wrong with the file before the work begins

        known: dict[str, Baseline] = {}
        where = str(self.path if review is None else review)
        if review is not None:
            saved = read_review(Path(review).expanduser()).by_id()
            known = {each.id: each.baseline.read() for each in saved.values()}
        elif self.path.exists():
            request = self._request(before, after, policy_files, cast(TrafficOptions, options))
            with self._store.read() as db:
                known = {each.id: each.baseline for each in findings_of(db, request)}
        baseline = known.get(id)
        write_decision(path, id, DecidedAs(verdict), reason, last_day, baseline)

        notes = []
        if baseline is None:
            notes.append(
                f"{no_such_finding(id, known, where)}. The decision is written, but cannot tell when the "
                "finding changes. Decide again with the review's JSON file, or its filters and policy files."
            )
        if last_day is not None and last_day < datetime.now(UTC).date():
            notes.append(f"{last_day} has passed, so the decision does not hold.")
        row = (id, verdict, reason, last_day, baseline and sorted(baseline.meaning), str(path))
        return Result.answering("decide", Result.of(pl.DataFrame([row], _COLUMNS, orient="row"), *notes))


def _day(until: date | str | None) -> date | None:
    if isinstance(until, datetime):
        return until.date()
    if not isinstance(until, str):
        return until
    try:
        return date.fromisoformat(until)
    except ValueError:
        raise UsageError(f"until cannot be {until!r}; give a date such as 2027-03-01") from None
