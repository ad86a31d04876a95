"""acp-runtime sessions."""

from typing import Unpack

from appalens.analysis.scope import Filters
from appalens.analysis.sessions import sessions
from appalens.api.base import Base
from appalens.api.result import Result
from appalens.questions.acp.sessions import session_view


class Acp(Base):
    def sessions(self, by: str | None = None, **filters: Unpack[Filters]) -> Result:
        """acp-runtime's sessions, one row each, with turns, tool calls, decisions, latency, tokens and cost.

        `by` gives the same figures per `agent`, period or attribute, or in `total`; `turn`, `tool` or
        `permission` counts those by outcome; `request` groups the permission requests by what was asked;
        `latency`, `usage`, `cost` and `open` show times, tokens, cost per turn, and attempts to open.
        Sessions have no policy or tool to filter by.
        """
        question = session_view(by)
        with self._scoped(filters, question) as (db, scope):
            return Result.answering(question, sessions(db, scope, by=by))
