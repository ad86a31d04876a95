"""Before and after, and what departs from the usual."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Unpack

from appalens.api.base import Base, Names, answer, listed
from appalens.questions.options import Filters, Option

if TYPE_CHECKING:
    from appalens.api.result import Result


class Comparing(Base):
    def compare(
        self,
        before: Annotated[
            str | None, Option("A policy id, its prefix or name, START..END, or NAME=VALUE.", "SIDE")
        ] = None,
        after: Annotated[str | None, Option("The same, for the other side.", "SIDE")] = None,
        *,
        workflow: Annotated[str | None, Option("Only this AWP workflow.", "NAME")] = None,
        margin: Annotated[float | None, Option("A rate is the same within ±X. Default: 0.02.", "X")] = None,
        latency_margin: Annotated[
            float | None, Option("A time or an amount is the same within ±X times before. Default: 0.1.", "X")
        ] = None,
        fail_on: Annotated[Names, Option("Exit 1 if this metric got worse.", "METRIC")] = (),
        **filters: Unpack[Filters],
    ) -> Result:
        """Show whether a change helped: each metric before and after, with a verdict.

        By default the sides are the newest policy and the one that it replaced or, with no policy ids, the
        halves of the recorded time. END is exclusive, and either end of a period can be left open. NAME is
        version, env, service or resource.NAME; for ACP also agent, and for AWP workflow, model, manager_model
        or worker_model. Alone, such a side is compared with all the rest.

        Worse means down for success rates, remedy_executed_share and evaluation_score, and up for the others.
        For a metric in `fail_on`, the column gate is passed, failed, inconclusive (a warning, and exit 0)
        or not_computable (exit 2).

        Example: appalens compare --before before --after after --fail-on stuck_rate_adjusted
        """
        from appalens.analysis.comparison import compare
        from appalens.analysis.conditions import Condition
        from appalens.analysis.scope import check_trait, producer_of_sides

        margins = {"margin": margin, "latency_margin": latency_margin}
        given = {name: value for name, value in margins.items() if value is not None}
        gates = [metric.strip() for text in listed(fail_on) for metric in text.split(",")]
        implied = producer_of_sides([before, after]) if workflow is None else "awp"
        filters["producer"] = filters.get("producer") or implied
        with self._scoped(filters) as (db, scope):
            if workflow is not None:
                condition = Condition("workflow", (workflow,))
                check_trait(db, scope, condition)
                scope = scope.narrowed(condition)
            rows = compare(db, scope, before, after, fail_on=gates, **given).table
        has_failed = "failed" in rows["gate"] or "not_computable" in rows["gate"]
        return answer("compare", rows).failing_if(has_failed)

    def incidents(self, **filters: Unpack[Filters]) -> Result:
        """When check time, errors, blocks, externals or remedies left their usual level.

        One cause is one incident. Each names what sets the affected checks apart, and any policy or version
        that began with it. What recurs every day or every week is a pattern, and gets a note instead.
        The columns before and during are a share of 1, or mean seconds where the metric ends in _s.

        Example: appalens incidents
        """
        from appalens.analysis.incidents import incidents

        return self._ask(incidents, filters)

    def cohorts(self, **filters: Unpack[Filters]) -> Result:
        """The versions, teams or other cohorts that are clearly worse than the rest.

        Tries each value of each resource attribute for conversations that got stuck, had an external call go
        unanswered, met an error or had slow checks, and allows for the number of comparisons. To look into
        one, give it to `where`, or as a side to compare.

        Example: appalens cohorts
        """
        from appalens.analysis.cohorts import cohorts

        return self._ask(cohorts, filters)
