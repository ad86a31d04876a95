"""Edits of a policy: what one does, and drafts of them."""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Unpack

from appalens.api.base import Names, Paths, StrPath, answer, listed
from appalens.api.policy_options import (
    ConfigFile,
    DraftsFolder,
    NewPolicy,
    OldPolicy,
    RunningPolicy,
    TrafficOptions,
    UseTraffic,
    split,
)
from appalens.api.policy_text import PolicyText, script_paths
from appalens.api.policy_traffic import PolicyTraffic
from appalens.errors import UsageError
from appalens.notes import Note
from appalens.questions.options import Option, Reads
from appalens.questions.policy import POLICY_CHANGE, POLICY_IMPACT, POLICY_TIGHTEN

if TYPE_CHECKING:
    from appalens.api.policy_results import Change, PullRequest
    from appalens.api.result import Result
    from appalens.policy.checks.testing import StepResult
    from appalens.policy.model.policy import Policy

_Tests = Annotated[
    Paths | None, Option("Your .appa tests, which the new policy must pass.", "DIR", reads=Reads.FILE)
]


class PolicyChanges(PolicyText, PolicyTraffic):
    def policy_impact(
        self,
        old: OldPolicy,
        new: NewPolicy,
        *,
        output: Annotated[StrPath | None, Option("Write the page here. Default: print it.", "FILE")] = None,
        tests: _Tests = None,
        config: ConfigFile = None,
        traffic: UseTraffic = None,
        **options: Unpack[TrafficOptions],
    ) -> PullRequest:
        """Write the page of a pull request: what an edit opens, frees and blocks.

        Exits 1 if a guard gets weaker or a test fails. Without a store it says what is then unknown.

        Example: appalens policy impact after.toml before.toml -o pr.md
        """
        from appalens.api.policy_results import PullRequest
        from appalens.policy.comparison.impact import impact
        from appalens.policy.comparison.simulate import Simulator
        from appalens.policy.walking.traffic import Traffic
        from appalens.report import pull_request

        filters, loading = split(options)
        before, after = self._policy(old, loading), self._policy(new, loading)
        config_file = self._config(config, new, old)
        guards = config_file.content.guards
        target = None if output is None else Path(output).expanduser()
        if target is not None and (target.is_dir() or target.suffix.lower() not in (".md", ".markdown", "")):
            raise UsageError(f"cannot write the page to {target}; name a file that ends in .md")
        notes = [config_file.note, *before.warnings, *after.warnings]
        steps = None
        if tests is not None:
            steps, remarks = _run_tests(after, tests)
            notes += remarks

        is_asked_for = traffic or (traffic is None and bool(filters))
        with ExitStack() as stack:
            simulator = None
            if is_asked_for or (traffic is None and self.path.exists()):
                try:
                    db, scope, ran, _ = stack.enter_context(self._under(old, options))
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
        result = PullRequest.answering(POLICY_IMPACT, pull_request.table(found), *notes)
        result.verdict, result.passed = pull_request.verdict(found), found.passed
        result.markdown = pull_request.page(found, notes)
        if target is not None:
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(result.markdown.encode())
        return result

    def policy_tighten(
        self,
        file: RunningPolicy = None,
        *,
        output: DraftsFolder = None,
        top: Annotated[int, Option("How many drafts to give after the repairs.", "N")] = 10,
        tolerance: Annotated[
            float, Option("Of a tool's conversations, how many a requirement may block.", "SHARE")
        ] = 0.05,
        config: ConfigFile = None,
        **options: Unpack[TrafficOptions],
    ) -> Result:
        """Draft what could be closed: repairs of broken guards, and what the traffic never needed.

        Each says what it closes, what it would have blocked, and how much traffic stands behind that.

        Example: appalens policy tighten after.toml -o tighter
        """
        from appalens.policy.drafts.tighten import tighten
        from appalens.report import tightenings
        from appalens.report.proposals import write

        if top < 0:
            raise UsageError(f"top cannot be {top}; give 0 or more")
        if not 0 <= tolerance <= 1:
            raise UsageError(f"tolerance cannot be {tolerance}; give a share from 0 to 1, such as 0.05")
        config_file = self._config(config, file)
        guards = config_file.content.guards
        with self._under(file, options) as (db, scope, policy, _):
            found = tighten(db, scope, policy, guards, top=top, tolerance=tolerance)
        folder = None if output is None else Path(output).expanduser()
        if folder is not None:
            write(folder, tightenings.files(found))
        return answer(POLICY_TIGHTEN, tightenings.table(found, folder), config_file.note)

    def policy_change(
        self,
        file: RunningPolicy = None,
        *,
        output: Annotated[
            StrPath | None, Option("Write the patch, the tests and the page here.", "DIR")
        ] = None,
        take: Annotated[Names, Option("An option of `policy propose` or `policy tighten`.", "ID")] = (),
        tests: _Tests = None,
        config: ConfigFile = None,
        **options: Unpack[TrafficOptions],
    ) -> Change:
        """Turn your decisions into one patch, one set of tests and the page of a pull request.

        Without `take`, each finding that is decided as fix gets its least permissive option that weakens no
        guard and fails no test. Exits 1 if nothing can be taken, an option in `take` is refused or a test
        fails.

        Example: appalens policy change after.toml --take declare_with_approval:mcp/fx/get_rate -o change
        """
        from appalens.api.policy_results import Change
        from appalens.policy.checks.scripts import parse_script
        from appalens.policy.checks.testing import run_steps
        from appalens.policy.comparison.impact import impact
        from appalens.policy.config import DecidedAs
        from appalens.policy.drafts.change import combine
        from appalens.policy.drafts.tasks import Planner
        from appalens.policy.evaluation.evaluate import Evaluator
        from appalens.policy.walking.traffic import Traffic
        from appalens.report import change, pull_request
        from appalens.report.proposals import write
        from appalens.report.review.memory.decisions import has_expired

        config_file = self._config(config, file)
        decided, ids = config_file.content, list(dict.fromkeys(listed(take)))
        to_fix = [each for each in decided.decisions if each.verdict is DecidedAs.FIX and not ids]
        notes: list[str] = [
            f"The decision on {each.finding} held until {each.until}." for each in to_fix if has_expired(each)
        ]
        to_fix = [each for each in to_fix if not has_expired(each)]
        if not ids and not to_fix:
            raise config_file.error(
                "no finding stands decided as fix; "
                "run `appalens decide ID --as fix`, or name options with --take"
            )
        if tests is not None:
            tests = script_paths(tests)
        with self._under(file, options) as (db, scope, policy, _):
            planner = Planner(Traffic.read(db, scope), policy, decided.guards)
            tasks = [*map(planner.named, ids), *(task for each in to_fix for task in planner.decided(each))]
            combined = combine(planner, tasks, lambda draft: _run_tests(draft, tests)[0])
            new, drafted = combined.combination.policy, change.test_files(combined.tests)
            steps, remarks = _run_tests(new, tests)
            for name, text in drafted.items():
                steps += run_steps(Evaluator(new), parse_script(name, text))
            found = impact(policy, new, decided.guards, steps or None, planner.simulator)
            notes += found.reevaluation.warnings() if found.reevaluation else []
        notes += [config_file.note, *policy.warnings, *planner.simulator.traffic.notes, *remarks]
        notes += [Note.warning(warning) for shift in found.guards for warning in shift.after.warnings]

        result = Change.answering(POLICY_CHANGE, change.table(combined), *notes)
        result.markdown = change.page(combined, found, notes)
        files = change.files(combined, found, result.markdown)
        result.patch, result.tests = files.get(change.PATCH), drafted
        result.impact = answer(POLICY_IMPACT, pull_request.table(found))
        result.verdict = change.verdict(combined, found)
        result.passed = found.passed and not combined.was_refused
        if output is not None:
            write(Path(output).expanduser(), files)
        return result


def _run_tests(policy: Policy, tests: Paths | None) -> tuple[list[StepResult], list[str]]:
    """The result of each step, and the notes on them."""
    from appalens.policy.checks.testing import StepResult, run_scripts

    if tests is None:
        return [], []
    results = run_scripts(policy, script_paths(tests))
    return [StepResult(*row) for row in results.rows()], list(results.notes)
