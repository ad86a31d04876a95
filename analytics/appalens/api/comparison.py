"""Before and after, and the totals of metrics."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Unpack

from appalens.analysis.conditions import Condition
from appalens.analysis.grouping import By
from appalens.analysis.scope import Filters
from appalens.analysis.traits import check_trait, producer_of_sides
from appalens.api.base import Base
from appalens.api.result import Result


class Comparing(Base):
    def compare(
        self,
        before: str | None = None,
        after: str | None = None,
        *,
        workflow: str | None = None,
        margin: float | None = None,
        latency_margin: float | None = None,
        fail_on: str | Sequence[str] = (),
        **filters: Unpack[Filters],
    ) -> Result:
        """Each metric before and after, with the 95% interval of its change and a verdict.

        A side is a policy id, its prefix, a registered name, "START..END" or a resource attribute's
        value, such as "version=0.32.0"; by default the sides are the two newest policies. For ACP it can be
        "agent=NAME", and for AWP "workflow=NAME" or "model=NAME". `workflow` keeps only that one's runs.

        The verdict is "same" when the interval lies within `margin` for a
        rate (default 0.02) or `latency_margin` times before for a time or an amount (default 0.1).
        For the metrics in `fail_on`, the column `gate` is "passed", "failed", "inconclusive" or
        "not_computable".
        """
        from appalens.analysis.comparison import compare

        margins = {"margin": margin, "latency_margin": latency_margin}
        given = {name: value for name, value in margins.items() if value is not None}
        listed = [fail_on] if isinstance(fail_on, str) else fail_on
        gates = [metric.strip() for text in listed for metric in text.split(",")]
        implied = producer_of_sides([before, after]) if workflow is None else "awp"
        filters["producer"] = filters.get("producer") or implied
        with self._scoped(filters) as (db, scope):
            if workflow is not None:
                condition = Condition("workflow", (workflow,))
                check_trait(db, scope, condition)
                scope = scope.narrowed(condition)
            return Result.answering(
                "compare", compare(db, scope, before, after, fail_on=gates, **given).table
            )

    def metrics(self, name: str | None = None, *, by: By = None, **filters: Unpack[Filters]) -> Result:
        """The totals of every instrument, or of the one named, across restarts and processes.

        There is a row for each set of attributes. `by="name"` merges those, and the other dimensions
        split them further.
        """
        from appalens.analysis.metrics import metrics

        # Metrics belong to no producer, so a store with several needs no choice between them.
        with self._scoped({"producer": "appa", **filters}) as (db, scope):
            return Result.answering("metrics", metrics(db, scope, name, by=by))
