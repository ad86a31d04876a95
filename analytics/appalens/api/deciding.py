"""The maintainer's decisions on findings."""

from __future__ import annotations

import os
from datetime import UTC, date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, Unpack, cast

from appalens.api.base import Names, StrPath, answer, listed
from appalens.api.policy_options import ConfigFile, DecisionOptions, TrafficOptions
from appalens.api.reviewing import After, Before, PolicyFiles, Reviewing
from appalens.errors import UsageError, check_choice
from appalens.notes import Level
from appalens.questions.options import Argument, Option, Reads

if TYPE_CHECKING:
    from appalens.api.result import Result
    from appalens.policy.config import Baseline

_COLUMNS = {"finding": str, "verdict": str, "reason": str, "until": date, "covers": list[str], "file": str}


class Deciding(Reviewing):
    def decide(
        self,
        id: Annotated[Names, Argument("One finding's id or several, as the review prints them.", "ID...")],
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
            StrPath | None,
            Option("Take the finding from this JSON review, not the store.", "FILE", reads=Reads.FILE),
        ] = None,
        config: ConfigFile = None,
        before: Before = None,
        after: After = None,
        policy_files: PolicyFiles = (),
        **options: Unpack[DecisionOptions],
    ) -> Result:
        """Record in appalens.toml that findings are intended, to fix, or for later.

        The file's comments stay. The finding comes back when the date passes, when it gets clearly worse, or
        when its meaning changes. Give the filters and policy files that the review had, or its JSON file.

        Example: appalens decide stuck_conversations:mcp/mail/send --as intended --reason "Mail stays inside."
        """
        import polars as pl

        from appalens.api.config_file import FoundConfig
        from appalens.policy.config import DecidedAs
        from appalens.policy.deciding import write_decision
        from appalens.report.review.build import findings_of, no_such_finding
        from appalens.report.review.memory.previous import read_review

        check_choice("the verdict", verdict, list(DecidedAs))
        ids, last_day = list(dict.fromkeys(listed(id))), _day(until)
        if not ids or not all(text.strip() for text in (*ids, reason)):
            raise UsageError("a decision needs a finding's id and a reason; `appalens review` prints the ids")
        if config is not None and not os.path.lexists(new_file := Path(config).expanduser()):
            found = FoundConfig.missing(new_file, str(new_file))
        else:
            found = self._config(config, policy_files)

        known: dict[str, Baseline] = {}
        if review is not None:
            saved = read_review(Path(review).expanduser()).by_id()
            known = {each.id: each.baseline.read() for each in saved.values()}
        elif self.path.exists():
            request = self._request(before, after, policy_files, found, cast(TrafficOptions, options))
            with self._store.read() as db:
                known = {each.id: each.baseline for each in findings_of(db, request)}

        rows = []
        notes: list[str] = []
        if found.note.level is Level.WARNING:  # otherwise the rows say enough, as they name the file
            notes.append(found.note)
        for finding in ids:
            baseline = known.get(finding)
            write_decision(found.path, finding, DecidedAs(verdict), reason, last_day, baseline)
            rows.append(
                (finding, verdict, reason, last_day, baseline and sorted(baseline.meaning), str(found.path))
            )
            if baseline is None:
                notes.append(
                    f"{no_such_finding(finding, known, str(review or self.path))}. The decision is written, "
                    "but cannot tell when the finding changes. Decide again with the review's JSON file, "
                    "or its filters and policy files."
                )
        if last_day is not None and last_day < datetime.now(UTC).date():
            notes.append(f"{last_day} has passed, so the decision does not hold.")
        return answer("decide", pl.DataFrame(rows, _COLUMNS, orient="row"), *notes)


def _day(until: date | str | None) -> date | None:
    if isinstance(until, datetime):
        return until.date()
    if not isinstance(until, str):
        return until
    try:
        return date.fromisoformat(until)
    except ValueError:
        raise UsageError(f"until cannot be {until!r}; give a date such as 2027-03-01") from None
