"""acp-runtime sessions."""

from typing import Unpack

from appalens.analysis.scope import Filters
from appalens.analysis.sessions import sessions
from appalens.api.base import Base
from appalens.api.result import Result


class Acp(Base):
    def sessions(self, by: str | None = None, **filters: Unpack[Filters]) -> Result:
        """acp-runtime's sessions, one row each, with turns, tool calls, decisions, latency, tokens and cost.

        `by` gives the same figures per `agent` or `day`, or in `total`; `turn`, `tool` or `permission` counts
        those by outcome; `latency`, `usage` and `open` show times, tokens and cost, and attempts to open.
        The filters are `since`, `until`, `service` and `env`.
        """
        filters["producer"] = filters.get("producer") or "acp"
        with self._scoped(filters) as (db, scope):
            return Result.answering("sessions", sessions(db, scope, by=by))
