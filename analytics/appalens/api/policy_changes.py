"""Edits of a policy: what one does, and drafts of them."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from appalens.api.base import StrPath
from appalens.api.options import TrafficOptions, split
from appalens.api.policy_text import PolicyText, script_paths
from appalens.api.policy_traffic import PolicyTraffic
from appalens.api.result import Result
from appalens.errors import UsageError
from appalens.notes import Note
from appalens.questions.policy_changes import POLICY_CHANGE, POLICY_IMPACT, POLICY_TIGHTEN
from appalens.table import Table

if TYPE_CHECKING:
    from appalens.policy.checks.testing import StepResult
    from appalens.policy.model.policy import Policy


class PullRequest(Result):
    """Rows about an edit, with the page that puts it to a reviewer."""

    verdict: str  # in one sentence
    passed: bool  # no guard gets weaker, and no test fails
    markdown: str


class Change(PullRequest):
    """A row for each thing that was to be fixed. It has not `passed` if an id, or everything, was refused."""

    patch: str | None  # None if nothing could be taken
    tests: dict[str, str]  # the text of each file
    impact: Result  # the rows of `policy_impact`


class PolicyChanges(PolicyText, PolicyTraffic):
    def policy_impact(
        self,
        old: StrPath,
        new: StrPath,
        *,
        output: StrPath | None = None,
        tests: StrPath | Iterable[StrPath] | None = None,
        config: StrPath | None = None,
        traffic: bool | None = None,
        **options: Unpack[TrafficOptions],
    ) -> PullRequest:
        """What an edit means, opens, frees and blocks, and whether it keeps the guards and the `tests`.

        `output` is a file for the page. `traffic` says whether to re-evaluate the checks of `old`;
        by default they are re-evaluated if the store has them.
        """
        from appalens.policy.comparison.impact import impact
        from appalens.policy.comparison.simulate import Simulator
        from appalens.policy.config import read_config
        from appalens.policy.walking.traffic import Traffic
        from appalens.report import pull_request

        filters, loading = split(options)
        before, after = self._policy(old, loading), self._policy(new, loading)
        guards = read_config(config).guards
        target = None if output is None else Path(output).expanduser()
        if target is not None and (target.is_dir() or target.suffix.lower() not in (".md", ".markdown", "")):
            raise UsageError(f"cannot write the page to {target}; name a file that ends in .md")
        notes = [*before.warnings, *after.warnings]
        steps = None
        if tests is not None:
            steps, remarks = _run_tests(after, tests)
            notes += remarks

        is_asked_for = traffic or (traffic is None and bool(filters))
        with ExitStack() as stack:
            simulator = None
            if is_asked_for or (traffic is None and self.path.exists()):
                try:
                    db, scope, ran, _ = stack.enter_context(self._under(old, _of_all_tools(options)))
                except UsageError as error:
                    if is_asked_for:
                        raise
                    notes.append(f"The store was left out: {error}.")
                else:
                    simulator = Simulator(Traffic.read(db, scope), ran)
                    notes += [*ran.warnings, *simulator.traffic.notes]
            found = impact(before, after, guards, steps, simulator)
        notes += [Note.warning(warning) for shift in found.guards for warning in shift.after.warnings]
        notes = list(dict.fromkeys(notes))
        result = PullRequest.answering(POLICY_IMPACT, Table.of(pull_request.table(found), *notes))
        result.verdict, result.passed = pull_request.verdict(found), found.passed
        result.markdown = pull_request.page(found, notes)
        if target is not None:
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(result.markdown.encode())
        return result

    def policy_tighten(
        self,
        file: StrPath | None = None,
        *,
        output: StrPath | None = None,
        top: int = 10,
        tolerance: float = 0.05,
        config: StrPath | None = None,
        **options: Unpack[TrafficOptions],
    ) -> Result:
        """The cheapest repair of each broken guard, then the `top` drafts that close most for their cost.

        A new requirement may block the share `tolerance` of the conversations in which its tool ran.
        Patches, tests and an index go to the folder `output`.
        """
        from appalens.policy.config import read_config
        from appalens.policy.drafts.tighten import tighten
        from appalens.report import tightenings
        from appalens.report.proposals import write

        if top < 0:
            raise UsageError(f"top cannot be {top}; give 0 or more")
        if not 0 <= tolerance <= 1:
            raise UsageError(f"tolerance cannot be {tolerance}; give a share from 0 to 1, such as 0.05")
        guards = read_config(config).guards
        with self._under(file, _of_all_tools(options)) as (db, scope, policy, _):
            found = tighten(db, scope, policy, guards, top=top, tolerance=tolerance)
        folder = None if output is None else Path(output).expanduser()
        if folder is not None:
            write(folder, tightenings.files(found))
        return Result.answering(POLICY_TIGHTEN, tightenings.table(found, folder))

    def policy_change(
        self,
        file: StrPath | None = None,
        *,
        output: StrPath | None = None,
        take: str | Iterable[str] = (),
        tests: StrPath | Iterable[StrPath] | None = None,
        config: StrPath | None = None,
        **options: Unpack[TrafficOptions],
    ) -> Change:
        """One edit with the options whose ids are in `take`, or else for each finding decided as `fix`.

        No option is taken that, with the others, weakens a guard or fails one of your `tests`.
        The patch, its tests and the page go to the folder `output`.
        """
        from appalens.policy.checks.scripts import parse_script
        from appalens.policy.checks.testing import run_steps
        from appalens.policy.comparison.impact import impact
        from appalens.policy.config import DecidedAs, config_path, read_config
        from appalens.policy.drafts.change import combine
        from appalens.policy.drafts.tasks import Planner
        from appalens.policy.evaluation.evaluate import Evaluator
        from appalens.policy.walking.traffic import Traffic
        from appalens.report import change, pull_request
        from appalens.report.proposals import write
        from appalens.report.review.memory.decisions import has_expired

        decided, ids = read_config(config), list(dict.fromkeys([take] if isinstance(take, str) else take))
        to_fix = [each for each in decided.decisions if each.verdict is DecidedAs.FIX and not ids]
        notes: list[str] = [
            f"The decision on {each.finding} held until {each.until}." for each in to_fix if has_expired(each)
        ]
        to_fix = [each for each in to_fix if not has_expired(each)]
        if not ids and not to_fix:
            raise UsageError(
                f"no finding stands decided as fix in {config_path(config)}; "
                "run `appalens decide ID --as fix`, or name options with --take"
            )
        if tests is not None:
            tests = script_paths((tests,))
        with self._under(file, _of_all_tools(options)) as (db, scope, policy, _):
            planner = Planner(Traffic.read(db, scope), policy, decided.guards)
            tasks = [*map(planner.named, ids), *(task for each in to_fix for task in planner.decided(each))]
            combined = combine(planner, tasks, lambda draft: _run_tests(draft, tests)[0])
            new, drafted = combined.combination.policy, change.test_files(combined.tests)
            steps, remarks = _run_tests(new, tests)
            for name, text in drafted.items():
                steps += run_steps(Evaluator(new), parse_script(name, text))
            found = impact(policy, new, decided.guards, steps or None, planner.simulator)
            notes += found.reevaluation.warnings() if found.reevaluation else []
        notes += [*policy.warnings, *planner.simulator.traffic.notes, *remarks]
        notes += [Note.warning(warning) for shift in found.guards for warning in shift.after.warnings]

        result = Change.answering(POLICY_CHANGE, Table.of(change.table(combined), *notes))
        result.markdown = change.page(combined, found, notes)
        files = change.files(combined, found, result.markdown)
        result.patch, result.tests = files.get(change.PATCH), drafted
        result.impact = Result.answering(POLICY_IMPACT, pull_request.table(found))
        result.verdict = change.verdict(combined, found)
        result.passed = found.passed and not combined.was_refused
        if output is not None:
            write(Path(output).expanduser(), files)
        return result


def _of_all_tools(options: TrafficOptions) -> TrafficOptions:
    if options.get("tool"):
        raise UsageError("an edit is judged on the checks of all tools; leave out tool")
    return options


def _run_tests(
    policy: Policy, tests: StrPath | Iterable[StrPath] | None
) -> tuple[list[StepResult], list[str]]:
    """The result of each step, and the notes on them."""
    from appalens.policy.checks.testing import StepResult, run_scripts

    if tests is None:
        return [], []
    results = run_scripts(policy, script_paths((tests,)))
    return [StepResult(*row) for row in results.rows()], list(results.notes)
