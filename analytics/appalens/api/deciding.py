"""The maintainer's decisions on findings."""

from __future__ import annotations

import os
from datetime import UTC, date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, Unpack, cast

from appalens.api.base import StrPath, answer
from appalens.api.policy_options import ConfigFile, DecisionOptions, TrafficOptions
from appalens.api.reviewing import After, Before, PolicyFiles, Reviewing
from appalens.errors import UsageError, check_choice
from appalens.questions.options import Argument, Option

if TYPE_CHECKING:
    from appalens.api.result import Result
    from appalens.policy.config import Baseline

_COLUMNS = {"finding": str, "verdict": str, "reason": str, "until": date, "covers": list[str], "file": str}


class Deciding(Reviewing):
    def decide(
        self,
        id: Annotated[str, Argument("A finding's id, as the review prints it.", "ID")],
        verdict: Annotated[
            Literal["intended", "fix", "later"],
            Option("intended and later take the finding out of the top.", flag="--as"),
        ],
        reason: Annotated[str, Option("Why, for whoever reads the file next.", "TEXT")],
        *,
        until: Annotated[
            date | str | None, Option("The last day on which the decision holds.", "DATE")
        ] = None,
        review: Annotated[
            StrPath | None, Option("Take the finding from this JSON review, not the store.", "FILE")
        ] = None,
        config: ConfigFile = None,
        before: Before = None,
        after: After = None,
        policy_files: PolicyFiles = (),
        **options: Unpack[DecisionOptions],
    ) -> Result:
        """Record in appalens.toml that a finding is intended, to fix, or for later.

        The file's comments stay. The finding comes back when the date passes, when it gets clearly worse, or
        when its meaning changes. Give the filters and policy files that the review had, or its JSON file.

        Example: appalens decide stuck_conversations:mcp/mail/send --as intended --reason "Mail stays inside."
        """
        import polars as pl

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
        return answer("decide", pl.DataFrame([row], _COLUMNS, orient="row"), *notes)


def _day(until: date | str | None) -> date | None:
    if isinstance(until, datetime):
        return until.date()
    if not isinstance(until, str):
        return until
    try:
        return date.fromisoformat(until)
    except ValueError:
        raise UsageError(f"until cannot be {until!r}; give a date such as 2027-03-01") from None
