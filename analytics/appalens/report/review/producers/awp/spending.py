"""Where each AWP workflow's budget goes: failed runs, gates, plateaus, limits and single workers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from appalens.analysis import awp
from appalens.analysis.stats.shares import AffectedShare
from appalens.english import counted, listed
from appalens.policy.finding_ids import finding_id
from appalens.report.review.facts import Facts, Row
from appalens.report.review.findings.common import evidence, seen_in
from appalens.report.review.model import Evidence, Exhibit, Finding, Kind, Rank, Size
from appalens.report.review.producers.awp import settings
from appalens.report.review.producers.reasons import commonest, in_words
from appalens.report.values import number, percent

SCORE_PLATEAU = Kind("score_plateau", Rank.WASTE)
COSTLY_GATE = Kind("costly_gate", Rank.WASTE)
LIMIT_ALWAYS_HIT = Kind("limit_always_hit", Rank.WASTE, is_effect=True)
FAILED_RUN_TOKENS = Kind("failed_run_tokens", Rank.WASTE, is_effect=True)
COSTLY_WORKER = Kind("costly_worker")
LIMIT_NEVER_APPROACHED = Kind("limit_never_approached")

FEWEST_RUNS = 3  # a finding about fewer is low
NOTABLE_TOKENS = 0.2  # of the workflow's
NOTABLE_RUNS = 0.25
GOOD_SCORE = 0.85  # AWP's default for accepting a result
NEARLY_ALWAYS = 0.8
WORKER_TOKENS, FEWEST_WORKERS = 0.6, 3
FAR_BELOW, FAR_TOO_HIGH, RUNS_TO_JUDGE_A_LIMIT = 0.1, 0.01, 10

_COLUMNS = {
    "status": "status reason runs budget_tokens",
    "gate": "gate rejected runs_rejected iterations_after tokens_after",
    "plateau": "run_id status measure best_score peak_iteration iterations_after tokens_after",
    "limit": "setting allowed runs runs_at_limit most_used median_used_share most_used_share",
    "spender": "role worker runs traced_tokens repair_tokens token_share",
}


@dataclass(frozen=True)
class _Case:
    """A finding, with the top-level runs that it is about."""

    finding: Finding
    runs: frozenset[str]


@dataclass(frozen=True)
class _Workflow:
    facts: Facts
    totals: Row  # its row of the view `workflow`

    @property
    def name(self) -> str:
        return str(self.totals["workflow"])

    def view(self, by: str) -> pl.DataFrame:
        return self.facts.ask(awp.runs, self.facts.of("awp"), by=by).filter(workflow=self.name)

    def query(self, name: str) -> pl.DataFrame:
        return self.facts.query(name, self.facts.of("awp")).filter(workflow=self.name)

    def command(self, by: str) -> str:
        return self.facts.command(f"runs --by {by}", self.facts.scope, workflow=self.name)

    def is_notable(self, tokens: float | None, runs: int) -> bool:
        """Whether it has a large share of the tokens or, if those are unknown, of the runs."""
        if tokens is None or not self.totals["tokens"]:
            return bool(runs >= NOTABLE_RUNS * self.totals["runs"])
        return bool(tokens >= NOTABLE_TOKENS * self.totals["tokens"])

    def of_its_tokens(self, tokens: float) -> str:
        whole = self.totals["tokens"]
        return (
            f"{number(tokens)} of the workflow's {number(whole)} tokens"
            if whole
            else f"{number(tokens)} tokens"
        )

    def case(
        self,
        kind: Kind,
        run_ids: Sequence[str],
        *,
        by: str,
        title: str,
        detail: str,
        next_step: str,
        cause: str | None = None,
        part: str | None = None,
        matters: bool = True,
        affected: int | None = None,
    ) -> _Case:
        """`run_ids` begin with the best examples, and are all those `affected` unless that is given. `by` is
        the view that has the figures, and `part` the gate, limit or worker."""
        run_ids, every = list(dict.fromkeys(run_ids)), self.totals["runs"]
        count = len(run_ids) if affected is None else affected
        runs = self.query("top_runs")
        finding = Finding(
            kind=kind,
            about=finding_id(kind.name, self.name, part),
            subject=self.name,
            severity="medium" if matters and count >= FEWEST_RUNS else "low",
            title=title,
            size=Size(
                f"{count:,} of {counted(every, 'run')}",
                count,
                AffectedShare(count, every, self.totals["first_time"]),
            ),
            seen=seen_in(
                runs.filter(pl.col("run_id").is_in(run_ids)) if affected is None else runs,
                "start_time",
                "end_time",
            ),
            detail=f"{detail} For example: {listed(run_ids[:2])}.",
            cause=cause,
            next_step=next_step,
            command=self.command(by),
            more_commands=[self.command("workflow")],
            gather=partial(self._evidence, by, run_ids, part),
        )
        return _Case(finding, frozenset(run_ids))

    def _evidence(self, by: str, run_ids: Sequence[str], part: str | None) -> Evidence:
        rows = self.facts.ask(awp.runs, self.facts.of("awp"), by=by, workflow=self.name)
        exhibit = Exhibit.of(
            f"runs_by_{by}", f"The workflow's runs, by {by}", rows, _COLUMNS[by], self.command(by)
        )
        return evidence(self.facts, exhibit, run_ids, named=[part])


def _total(tokens: pl.Series) -> int | None:
    return int(tokens.sum()) if tokens.count() else None


def _costing(tokens: float | None) -> str:
    """The end of a title."""
    return f", at a cost of {number(tokens)} tokens" if tokens else ""


def in_workflows(facts: Facts) -> Iterator[Finding]:
    for flow in _workflows(facts):
        causes = [*_plateaus(flow), *_gates(flow)]
        for effect in (*_limits_hit(flow), *_failures(flow)):
            causes.append(_under_its_cause(effect, causes))
        yield from (case.finding for case in (*causes, *_workers(flow), *_loose_limits(flow)))


def failures_told(facts: Facts) -> int:
    """How many failed runs are in their workflow's finding, where that is not low."""
    cases = (case for flow in _workflows(facts) for case in _failures(flow))
    return sum(len(case.runs) for case in cases if case.finding.severity != "low")


def _workflows(facts: Facts) -> list[_Workflow]:
    rows = facts.ask(awp.runs, facts.of("awp"), by="workflow").drop_nulls("workflow")
    return [_Workflow(facts, totals) for totals in rows.to_dicts()]


def _under_its_cause(effect: _Case, causes: Sequence[_Case]) -> _Case:
    """A loop that goes nowhere reaches its limit and then fails. That is one finding, and raising the limit
    would be the wrong advice."""
    for cause in causes:
        is_as_grave = cause.finding.severity in ("medium", effect.finding.severity)
        if is_as_grave and len(effect.runs & cause.runs) >= NEARLY_ALWAYS * len(effect.runs):
            return _Case(replace(effect.finding, about=cause.finding.id), effect.runs)
    return effect


def _plateaus(flow: _Workflow) -> Iterator[_Case]:
    loops = flow.view("plateau")
    runs = flow.query("top_runs")
    # A loop that holds a good score and succeeds is probably working through its subtasks.
    failed = runs.filter(succeeded=False)["run_id"].to_list()
    stalled = loops.filter((pl.col("best_score") < GOOD_SCORE) | pl.col("root_run_id").is_in(failed))
    tokens = _total(loops["tokens_after"])
    if loops.is_empty() or not flow.is_notable(tokens, loops.height):
        return
    worst = loops.row(0, named=True)
    yield flow.case(
        SCORE_PLATEAU,
        loops["root_run_id"].to_list(),
        by="plateau",
        matters=2 * stalled.height >= loops.height,
        title=f"Loops of {flow.name} go on after their score has stopped rising{_costing(tokens)}",
        detail=f"One had nearly its best score, {number(worst['best_score'], digits=2)}, in iteration "
        f"{worst['peak_iteration']}, and ran {worst['iterations_after']} more."
        + (f" Such iterations took {flow.of_its_tokens(tokens)}." if tokens else ""),
        next_step=f"Stop such loops sooner: look at {settings.STALLS}, or lower budget.max_loops.",
    )


def _gates(flow: _Workflow) -> Iterator[_Case]:
    for rows in flow.query("rework").partition_by("gate"):
        gate, runs = rows["gate"][0], rows["root_run_id"].n_unique()
        tokens = _total(rows["tokens_after"])
        iterations = int(rows["iterations_after"].sum())
        if not iterations or not flow.is_notable(tokens, runs):
            continue
        yield flow.case(
            COSTLY_GATE,
            rows["root_run_id"].to_list(),
            by="gate",
            part=gate,
            title=f"The gate {gate} sends {flow.name} back to work{_costing(tokens)}",
            detail=f"After its rejections came {counted(iterations, 'iteration')}"
            + (f" and {flow.of_its_tokens(tokens)}." if tokens else "."),
            next_step="The gate may be right, so first see why the work falls short. Then look at "
            f"{settings.of_gate(gate)}.",
        )


def _limits_hit(flow: _Workflow) -> Iterator[_Case]:
    limits = flow.view("limit").filter(
        "is_current", pl.col("runs_at_limit") >= NEARLY_ALWAYS * pl.col("runs")
    )
    for limit in limits.to_dicts():
        setting, allowed = limit["setting"], limit["allowed"]
        hits = flow.query("limit_hits").filter(pl.col("allowed").eq_missing(allowed), setting=setting)
        yield flow.case(
            LIMIT_ALWAYS_HIT,
            hits["run_id"].to_list(),
            by="limit",
            part=setting,
            title=f"Runs of {flow.name} keep reaching {setting}",
            detail=f"{limit['runs_at_limit']:,} of {counted(limit['runs'], 'ended run')} reached it"
            + ("." if allowed is None else f", at {number(allowed)}."),
            next_step=f"Make the task smaller, or raise {setting} if the runs were still making progress.",
        )


def _failures(flow: _Workflow) -> Iterator[_Case]:
    failed = flow.query("top_runs").filter(succeeded=False)
    tokens = flow.totals["failed_run_tokens"]
    is_common = failed.height >= NOTABLE_RUNS * flow.totals["runs"]
    if failed.is_empty() or not (is_common or flow.is_notable(tokens, failed.height)):
        return
    endings = settings.endings(failed)
    yield flow.case(
        FAILED_RUN_TOKENS,
        failed["run_id"].to_list(),
        by="status",
        title=f"Runs of {flow.name} do not succeed{_costing(tokens)}",
        detail=f"They took {flow.of_its_tokens(tokens)}." if tokens else "They ended without success.",
        cause=in_words(endings, "run"),
        next_step=commonest(endings).next_step,
    )


def _workers(flow: _Workflow) -> Iterator[_Case]:
    workers = flow.view("spender").filter(role="worker")
    if workers.height < FEWEST_WORKERS:
        return
    for worker in workers.filter(pl.col("token_share") >= WORKER_TOKENS).to_dicts():
        yield flow.case(
            COSTLY_WORKER,
            worker["example_runs"],
            affected=worker["runs"],
            by="spender",
            part=worker["worker"],
            title=f"The worker {worker['worker']} takes {percent(worker['token_share'])} of the traced "
            f"tokens of {flow.name}",
            detail=f"It has {number(worker['traced_tokens'])} traced tokens, "
            f"or {percent(worker['token_share'])}.",
            next_step=f"Look at {settings.WORKERS}.",
        )


def _loose_limits(flow: _Workflow) -> Iterator[_Case]:
    """Limits far above what runs use. The one on tokens caps what a run that goes astray can cost."""
    limits = flow.view("limit").filter(
        "is_current",
        pl.col("runs") >= RUNS_TO_JUDGE_A_LIMIT,
        pl.col("most_used_share") > 0,
        pl.col("most_used_share")
        < pl.when(setting="max_total_tokens").then(FAR_BELOW).otherwise(FAR_TOO_HIGH),
    )
    if limits.is_empty():
        return
    tokens = limits.filter(setting="max_total_tokens")
    uses = (
        f"{number(each['most_used'])} of {number(each['allowed'])} for {each['setting']}"
        for each in limits.to_dicts()
    )
    yield flow.case(
        LIMIT_NEVER_APPROACHED,
        flow.query("top_runs")["run_id"].to_list(),
        affected=limits["runs"].sort()[-1],
        by="limit",
        matters=bool((tokens["most_used_share"] < FAR_TOO_HIGH).any()),
        title=f"No run of {flow.name} comes near {listed(limits['setting'], 'or')}",
        detail=f"The most that one used is {listed(uses)}. A run that goes astray is stopped very late.",
        next_step=f"Lower {listed(limits['setting'])} to a few times the most that a run has used.",
    )
