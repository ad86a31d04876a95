"""Edits of a policy: what one does, and drafts of them."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Unpack

from appalens.api.base import StrPath
from appalens.api.policy_text import PolicyText, Reading, script_paths
from appalens.api.policy_traffic import Options, PolicyTraffic
from appalens.api.result import Result
from appalens.errors import UsageError
from appalens.table import Table


class PullRequest(Result):
    """Rows about an edit, with the page that puts it to a reviewer."""

    verdict: str  # in one sentence
    passed: bool  # no guard gets weaker, and no test fails
    markdown: str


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
        **options: Unpack[Options],
    ) -> PullRequest:
        """What an edit means, opens, frees and blocks, and whether it keeps the guards and the `tests`.

        `output` is a file for the page. `traffic` says whether to replay the checks recorded under `old`;
        by default they are replayed if the store has them.
        """
        from appalens.policy.checks.testing import StepResult, run_scripts
        from appalens.policy.config import read_config
        from appalens.policy.drafts.impact import impact
        from appalens.policy.traffic.recorded import Traffic
        from appalens.policy.traffic.simulate import Simulator
        from appalens.report import pull_request

        given: Any = options
        reading: Any = {key: given[key] for key in Reading.__annotations__ if key in given}
        before, after = self._policy(old, reading), self._policy(new, reading)
        guards = read_config(config).guards
        target = None if output is None else Path(output).expanduser()
        if target is not None and (target.is_dir() or target.suffix.lower() not in (".md", ".markdown", "")):
            raise UsageError(f"cannot write the page to {target}; name a file that ends in .md")
        notes = [*before.warnings, *after.warnings]
        steps = None
        if tests is not None:
            results = run_scripts(after, script_paths((tests,)))
            steps = [StepResult(*row) for row in results.rows()]
            notes += results.notes

        is_asked_for = traffic or (traffic is None and given.keys() - reading.keys())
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
        notes += [warning for shift in found.guards for warning in shift.after.warnings]
        notes = list(dict.fromkeys(notes))
        result = PullRequest.answering("policy_impact", Table.of(pull_request.table(found), *notes))
        result.verdict, result.passed = pull_request.verdict(found), found.passed
        result.markdown = pull_request.page(found, notes)
        if target is not None:
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(result.markdown.encode())
        return result
