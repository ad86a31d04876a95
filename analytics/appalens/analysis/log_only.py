"""What cannot be said of checks that only the event log shows.

The runtime appends nothing to that log when a check ends in an error, the store fails, or a remedy goes
unanswered or is refused. Nor does it write times.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from appalens.analysis.scope import Scope
from appalens.notes import Note
from appalens.once import only_once
from appalens.store.database import Database

TOLERATED_SHARE = 0.05  # of the checks; more would hide a notable part of the errors

NO_FAILURES = "the event log records no errors and no unanswered remedies; the stderr log or telemetry would"
LOAD_MORE = "Load the runtime's stderr log or its telemetry too."
NO_TIMES = f"The event log has no times. {LOAD_MORE}"


class LogOnly(NamedTuple):
    checks: int = 0  # all in scope
    log_only: int = 0
    left_out: int = 0  # by the scope's period, for want of a time

    @property
    def hides_failures(self) -> bool:
        return self.log_only > TOLERATED_SHARE * self.checks


@only_once
def log_only(db: Database, scope: Scope) -> LogOnly:
    if not scope.abilities.has_runtime_events:
        return LogOnly()
    any_time = replace(scope, since=None, until=None)
    return LogOnly(*db.rows("denials/log_only", scope=scope.value, any_time=any_time.value)[0])


def notes_on_period(db: Database, scope: Scope) -> list[Note]:
    """A warning if the scope's period leaves out checks because they have no time."""
    if scope.since is None and scope.until is None:
        return []
    left_out = log_only(db, scope).left_out
    if not left_out:
        return []
    return [Note.warning(f"Checks with no time, which no period includes: {left_out:,}. {NO_TIMES}")]


def unenforced(db: Database, scope: Scope) -> list[str]:
    """A note on what the event log lacks because Archestra's enforcement was off, if it lacks anything."""
    counts = db.rows("status/unenforced", scope=scope.value)
    if not counts:
        return []
    ran = " and ".join(f"{count:,} {kind}{'s' if count > 1 else ''}" for kind, count in counts)
    return [
        f"{ran} ran while Archestra's enforcement was off. The runtime did not see what they did, "
        "so finding no breach does not cover them."
    ]
