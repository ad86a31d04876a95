"""The questions of a maintenance review."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Unpack

from appalens.api.base import Base, answer
from appalens.questions.options import Argument, Filters, Option

if TYPE_CHECKING:
    from appalens.api.result import Result

# The help begins with the dimensions that the question declares.
By = Annotated[str | Sequence[str] | None, Option("Commas join several, as in day,policy.", "NAME")]


class Asking(Base):
    def denials(self, by: By = None, **filters: Unpack[Filters]) -> Result:
        """How often calls are denied, of what kind, and where agents get stuck.

        Rates have 95% intervals that allow for retries.

        Example: appalens denials --by tool
        """
        from appalens.analysis.denials import denials

        return self._ask(denials, filters, by=by)

    def episodes(self, by: By = None, **filters: Unpack[Filters]) -> Result:
        """How many runs of denials ended in an allowed call, by tool. The view `episodes` lists them."""
        from appalens.analysis.episodes import episodes

        return self._ask(episodes, filters, by=by)

    def retry_loops(self, *, min_denials: int = 3, **filters: Unpack[Filters]) -> Result:
        """The episodes in which one tool was denied at least `min_denials` times, longest first."""
        from appalens.analysis.episodes import retry_loops

        return self._ask(retry_loops, filters, min_denials=min_denials)

    def stuck_conversations(self, **filters: Unpack[Filters]) -> Result:
        """Each conversation and tool that was blocked or undeclared, and never got through afterwards."""
        from appalens.analysis.episodes import stuck_conversations

        return self._ask(stuck_conversations, filters)

    def undeclared_tools(self, **filters: Unpack[Filters]) -> Result:
        """The tools that agents called and the policy does not name."""
        from appalens.analysis.episodes import undeclared_tools

        return self._ask(undeclared_tools, filters)

    def latency(self, by: By = None, **filters: Unpack[Filters]) -> Result:
        """How long checks take: exact p50, p95 and p99, and APPA's own time against its externals'.

        Example: appalens latency --by depth_band
        """
        from appalens.analysis.latency import latency

        return self._ask(latency, filters, by=by)

    def slowest_checks(self, count: int = 10, **filters: Unpack[Filters]) -> Result:
        """The `count` checks that took longest, with APPA's own time and the externals'."""
        from appalens.analysis.latency import slowest_checks

        return self._ask(slowest_checks, filters, count=count)

    def latency_distribution(self, **filters: Unpack[Filters]) -> Result:
        """The checks in each band of time, with five bands to each power of ten."""
        from appalens.analysis.latency import latency_distribution

        return self._ask(latency_distribution, filters)

    def remedies(self, by: By = None, **filters: Unpack[Filters]) -> Result:
        """What came of the remedies that APPA offered, and how long agents waited.

        Example: appalens remedies --funnel --by tool
        """
        from appalens.analysis.runtime import remedies

        return self._ask(remedies, filters, by=by)

    def remedy_funnel(self, by: By = None, **filters: Unpack[Filters]) -> Result:
        """How many denials had an offer, an attempt, an executed remedy, and then an allowed call."""
        from appalens.analysis.runtime import remedy_funnel

        return self._ask(remedy_funnel, filters, by=by)

    def approvals(self, by: By = None, **filters: Unpack[Filters]) -> Result:
        """How often an authority, usually a person, was asked to approve a call, and what it answered."""
        from appalens.analysis.runtime import approvals

        return self._ask(approvals, filters, by=by)

    def externals(self, by: By = None, **filters: Unpack[Filters]) -> Result:
        """Calls to authorities, sanitizers and annotators: how slow, and how often unanswered.

        Example: appalens externals --by name,day
        """
        from appalens.analysis.runtime import externals

        return self._ask(externals, filters, by=by)

    def failures(self, by: By = None, **filters: Unpack[Filters]) -> Result:
        """Runtime failures. A store fault that ended a check counts once.

        Example: appalens failures --by error_type,tool
        """
        from appalens.analysis.runtime import failures

        return self._ask(failures, filters, by=by)

    def reports(self, **filters: Unpack[Filters]) -> Result:
        """What agents reported, with the denials just before. The view `reports` has the snapshots.

        Example: appalens reports
        """
        from appalens.analysis.conversations import reports

        return self._ask(reports, filters)

    def annotators(self, by: By = None, **filters: Unpack[Filters]) -> Result:
        """What annotators answered: how often with no restriction, and how often inconsistently.

        Example: appalens annotators
        """
        from appalens.analysis.runtime import annotators

        return self._ask(annotators, filters, by=by)

    def hooks(self, by: By = None, **filters: Unpack[Filters]) -> Result:
        """Hooks served, with refusals and withheld results, which are no checks.

        Example: appalens hooks
        """
        from appalens.analysis.runtime import hooks

        return self._ask(hooks, filters, by=by)

    def timeline(
        self,
        conversation: Annotated[str, Argument("Its id, or a unique beginning of it.", "CONVERSATION")],
        **filters: Unpack[Filters],
    ) -> Result:
        """One conversation in order: checks, remedies, external calls, failures and reports.

        Example: appalens timeline cc:8559
        """
        from appalens.analysis.conversations import timeline

        with self._store.read() as db:
            return answer("timeline", timeline(db, conversation, producer=filters.get("producer")))

    def metrics(
        self,
        name: Annotated[str | None, Argument("Only this instrument.", "[NAME]")] = None,
        *,
        by: By = None,
        **filters: Unpack[Filters],
    ) -> Result:
        """Show the totals of any instrument, across restarts and processes.

        total is a counter's rise, or a histogram's number of observations, since each process started.
        total_in_files leaves out what a process had counted by its first export in the files. Gauges have
        last instead. Quantiles are estimates, in the instrument's unit. There is a row for each set of
        attributes, unless `by` is name.

        Example: appalens metrics appa.policy.decisions
        """
        from appalens.analysis.metrics import metrics

        # Metrics belong to no producer, so a store with several needs no choice between them.
        with self._scoped({"producer": "appa", **filters}) as (db, scope):
            return answer("metrics", metrics(db, scope, name, by=by))
