"""acp-runtime's sessions, and AWP's runs and audit trails."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Unpack

from appalens.api.base import Base, Paths, answer, listed
from appalens.questions.options import Argument, Filters, Option, Reads

if TYPE_CHECKING:
    from appalens.api.result import Result

_SESSION_VIEWS = Option(
    "session (the default), agent, total, turn, tool, permission, request, latency, usage, cost or open; "
    "or hour, day, week, service, env, version or resource.NAME.",
    "VIEW",
)
_RUN_VIEWS = Option(
    "workflow, status, model (tokens), budget, limit, tool, gate, iteration (scores), plateau (loops whose "
    "score stopped rising), worker, spender (tokens by worker, over all runs), finding (audit and security) "
    "or agent (metrics). hour, day, week, service, env, version or resource.NAME splits the statuses.",
    "VIEW",
)
_VERDICT = {
    "file": str,
    "entries": int,
    "valid": bool,
    "first_bad_line": int,
    "reason": str,
    "detail": str,
    "first_bad_seq": int,
    "closed": bool,
    "torn_line": int,
    "algorithm": str,
    "head": str,
}


class Agents(Base):
    def sessions(
        self, by: Annotated[str | None, _SESSION_VIEWS] = None, **filters: Unpack[Filters]
    ) -> Result:
        """Show acp-runtime's sessions: turns, tool calls, permissions, latency, tokens and cost.

        The views turn, tool and permission count those by outcome. request groups the permission requests
        by what was asked, latency gives times with and without the wait for permission, usage splits the
        tokens, cost marks the sessions that stand out, and open lists the attempts to open a session.

        Example: appalens sessions --by tool
        """
        from appalens.analysis.sessions import sessions

        return self._ask(sessions, filters, by=by)

    def runs(
        self,
        by: Annotated[str | None, _RUN_VIEWS] = None,
        *,
        run: Annotated[
            str | None, Option("This run and its sub-runs: an id, its start or its end.", "ID")
        ] = None,
        workflow: Annotated[str | None, Option("Only this workflow.", "NAME")] = None,
        **filters: Unpack[Filters],
    ) -> Result:
        """Show AWP runs: how they ended, what they delegated and what they spent.

        Each run is followed by its sub-runs. `since` and `until` go by a run's start.

        Example: appalens runs --by budget
        """
        from appalens.analysis.awp import runs

        return self._ask(runs, filters, by=by, run=run, workflow=workflow)

    def audit_verify(
        self,
        *paths: Annotated[Paths, Argument("Trails, folders to search, or -.", "PATH...", reads=Reads.FILE)],
        expect_head: Annotated[str | None, Option("Fail unless the trail ends in this hash.", "HASH")] = None,
    ) -> Result:
        """Check the hash chains of AWP audit trails. Exits 1 if one is broken.

        The column valid is empty where the links hold but the hashes follow an unknown scheme. A chain alone
        cannot show a cut tail or a full rewrite: keep the head hash somewhere safe, and give it as
        `expect_head` later. No store is needed.

        Example: appalens audit verify awp
        """
        import polars as pl

        from appalens.ingest.formats.awp.audit import verify

        verdicts = verify(listed(*paths), expect_head)
        rows = pl.DataFrame([{"file": file} | asdict(verdict) for file, verdict in verdicts], _VERDICT)
        notes = [f"{file}: {note}" for file, verdict in verdicts for note in verdict.warnings]
        return answer("audit_verify", rows, *notes).failing_if(False in rows["valid"])
