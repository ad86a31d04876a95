"""What departs from the usual: a stretch of time, or a cohort."""

from __future__ import annotations

from typing import Unpack

from appalens.analysis.scope import Filters
from appalens.api.base import Base
from appalens.api.result import Result
from appalens.questions.departures import COHORTS, INCIDENTS


class Departures(Base):
    def incidents(self, **filters: Unpack[Filters]) -> Result:
        """The stretches in which check time, errors, blocks, unanswered externals or failed remedies left
        their usual level, one row for each cause.

        `subject` is the tool or external, or None for all. `before` and `during` are a share of 1, or
        mean seconds where the metric ends in _s. `conversations` counts those affected.
        """
        from appalens.analysis.incidents import incidents

        with self._scoped(filters, INCIDENTS) as (db, scope):
            return Result.answering(INCIDENTS, incidents(db, scope))

    def cohorts(self, **filters: Unpack[Filters]) -> Result:
        """The values of resource attributes under which clearly more conversations got stuck, had an
        external call go unanswered, met an error or had slow checks, allowing for the number tried."""
        from appalens.analysis.cohorts import cohorts

        with self._scoped(filters, COHORTS) as (db, scope):
            return Result.answering(COHORTS, cohorts(db, scope))
