"""Questions about a policy's text."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict, Unpack

from appalens.analysis.scope import Filters
from appalens.api.base import Base, StrPath
from appalens.api.result import Result
from appalens.errors import UsageError
from appalens.table import Table

if TYPE_CHECKING:
    from subprocess import CompletedProcess

    from appalens.policy.model.policy import Policy


class Reading(TypedDict, total=False):
    """How to read a policy file."""

    batteries_dir: StrPath | None
    generation: str | None
    host: str | None


class PolicyText(Base):
    def policy_test(
        self, file: StrPath, *tests: StrPath | Iterable[StrPath], **reading: Unpack[Reading]
    ) -> Result:
        """Run `.appa` files, or folders of them, against a policy: one row per step. Needs no store."""
        from appalens.policy.checks.testing import run_scripts
        from appalens.policy.loading.load import load_policy

        policy = load_policy(file, **reading)
        return _answer("policy_test", run_scripts(policy, _paths(tests)), policy)

    def policy_replay(
        self, file: StrPath, *tests: StrPath | Iterable[StrPath], batteries_dir: StrPath | None = None
    ) -> CompletedProcess[str]:
        """Run the tests with the `appa replay` on PATH, which calls the services that the policy names."""
        from appalens.policy.checks.testing import replay

        return replay(Path(file).expanduser(), _paths(tests), batteries_dir)

    def policy_diff(
        self, old: StrPath, new: StrPath, *, accept: str | Iterable[str] = (), **reading: Unpack[Reading]
    ) -> Result:
        """What changes in meaning from one policy to another, and in which direction. Needs no store.

        `accept` names the subjects that were reviewed; their rows have `accepted` set.
        """
        from appalens.policy.checks.diff import diff_policies
        from appalens.policy.loading.load import load_policy

        before, after = (load_policy(file, **reading).without_guess() for file in (old, new))
        subjects = [accept] if isinstance(accept, str) else list(accept)
        return _answer("policy_diff", diff_policies(before, after, accept=subjects), before, after)

    def policy_lint(
        self,
        file: StrPath,
        *,
        against: StrPath | None = None,
        traffic: bool | None = None,
        batteries_dir: StrPath | None = None,
        generation: str | None = None,
        host: str | None = None,
        **filters: Unpack[Filters],
    ) -> Result:
        """Likely mistakes in a policy. `against` is its predecessor, which shows the newly declared tools.

        `traffic` says whether to use the recorded checks; by default they are used if the store exists.
        """
        from appalens.policy.checks.lint import Usage, lint_policy
        from appalens.policy.loading.load import load_policy

        reading = Reading(batteries_dir=batteries_dir, generation=generation, host=host)
        policy = load_policy(file, **reading)
        old = None if against is None else load_policy(against, **reading)
        if filters.get("tool"):
            raise UsageError("lint cannot filter by tool: every other rule would seem unused")
        usage: list[Usage] = []
        if traffic or (traffic is None and (filters or self.path.exists())):
            with self._scoped(Filters(producer="appa") | filters) as (db, scope):
                usage = [Usage(*row) for row in db.rows("policy/tool_usage", scope=scope.value)]
        table = lint_policy(policy, against=old, traffic=usage)
        if not usage and traffic is not False:
            table = Table.of(
                table, "no recorded checks, so unused rules and undeclared tools were not sought"
            )
        return _answer("policy_lint", table, policy)


def _paths(tests: tuple[StrPath | Iterable[StrPath], ...]) -> list[Path]:
    groups = ([each] if isinstance(each, str) or not isinstance(each, Iterable) else each for each in tests)
    if not (paths := [Path(path).expanduser() for group in groups for path in group]):
        raise UsageError("no test was given; name .appa files or their folder")
    return paths


def _answer(question: str, table: Table, *policies: Policy) -> Result:
    """`table`, with what the loader found worth saying."""
    notes = [f"warning: {warning}" for policy in policies for warning in policy.warnings]
    last = policies[-1]
    if last.generation_reason not in (None, "as given") and not any("are read as" in n for n in table.notes):
        notes.append(f"read as {last.generations[0]}, because of {last.generation_reason}")
    return Result.answering(question, Table.of(table, *notes))
