"""Questions about a policy's text."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from appalens.analysis.scope import Filters
from appalens.api.base import Base, StrPath
from appalens.api.options import LoadOptions
from appalens.api.result import Result
from appalens.errors import UsageError
from appalens.notes import Note
from appalens.table import Table

if TYPE_CHECKING:
    from subprocess import CompletedProcess

    from appalens.policy.model.policy import Policy


class PolicyText(Base):
    """A policy is the path of its file, or a registered name or id. Only those need a store."""

    def policy_test(
        self,
        file: StrPath,
        *tests: StrPath | Iterable[StrPath],
        strict: bool = False,
        **loading: Unpack[LoadOptions],
    ) -> Result:
        """Run `.appa` files, or folders of them, against a policy: one row per step. Needs no store.

        With `strict`, a step that passes only by a guess at the generation or the host is undecided.
        """
        from appalens.policy.checks.testing import run_scripts

        policy = self._policy(file, loading)
        steps = run_scripts(policy, script_paths(tests), strict=strict)
        return _answer("policy_test", _warning_if_refused(steps, policy), policy)

    def policy_verify(
        self,
        file: StrPath,
        *,
        config: StrPath | None = None,
        output: StrPath | None = None,
        **loading: Unpack[LoadOptions],
    ) -> Result:
        """Decide each guard of `appalens.toml` over all sequences of calls. Needs no store.

        `output` is a folder that gets an `.appa` test for each broken guard.
        """
        from appalens.policy.config import config_path, read_config
        from appalens.policy.guards import results
        from appalens.policy.guards.verify import verify
        from appalens.report.proposals import write

        policy = self._policy(file, loading).without_guess()
        if not (guards := read_config(config).guards):
            raise UsageError(f"there is no [[guard]] in {config_path(config)}; write one, or give --config")
        judgements = verify(policy, guards)
        folder = None if output is None else Path(output).expanduser()
        if folder is not None:
            write(folder, results.test_files(judgements))
        return _answer(
            "policy_verify", _warning_if_refused(results.table(judgements, folder), policy), policy
        )

    def policy_replay(
        self, file: StrPath, *tests: StrPath | Iterable[StrPath], batteries_dir: StrPath | None = None
    ) -> CompletedProcess[str]:
        """Run the tests with the `appa replay` on PATH, which calls the services that the policy names."""
        from appalens.policy.checks.testing import run_appa_replay

        return run_appa_replay(Path(file).expanduser(), script_paths(tests), batteries_dir)

    def policy_diff(
        self, old: StrPath, new: StrPath, *, accept: str | Iterable[str] = (), **loading: Unpack[LoadOptions]
    ) -> Result:
        """What changes in meaning from one policy to another, and in which direction. Needs no store.

        `accept` has the ids of the rows that were reviewed; those rows have `accepted` set.
        """
        from appalens.policy.comparison.diff import diff_policies

        before, after = (self._policy(file, loading).without_guess() for file in (old, new))
        reviewed = [accept] if isinstance(accept, str) else list(accept)
        rows = diff_policies(before, after, accept=reviewed)
        return _answer("policy_diff", _warning_if_refused(rows, after), before, after)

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

        loading = LoadOptions(batteries_dir=batteries_dir, generation=generation, host=host)
        policy = self._policy(file, loading)
        old = None if against is None else self._policy(against, loading)
        if filters.get("tool"):
            raise UsageError("lint cannot filter by tool: every other rule would seem unused")
        usage: list[Usage] = []
        all_usage: list[Usage] = []
        if traffic or (traffic is None and (filters or self.path.exists())):
            with self._scoped(Filters(producer="appa") | filters) as (db, scope):
                usage = [Usage(*row) for row in db.rows("policy/tool_usage", scope=scope.value)]
                # A tool was refused under an earlier policy than the one whose checks are asked for.
                everywhere = replace(scope, policies=None).value
                all_usage = [Usage(*row) for row in db.rows("policy/tool_usage", scope=everywhere)]
        table = lint_policy(policy, against=old, traffic=usage, under_any_policy=all_usage)
        if not usage and traffic is not False:
            table = Table.of(
                table, "no recorded checks, so unused rules and undeclared tools were not sought"
            )
        return _answer("policy_lint", table, policy)

    def _policy(self, given: StrPath, loading: LoadOptions) -> Policy:
        from appalens.policy.loading.load import load_policy

        if Path(given).expanduser().is_file() or not self.path.exists():
            return load_policy(given, **loading)
        from appalens.policy import registry

        with self._store.read() as db:
            return registry.find(db, given, loading)


def script_paths(tests: tuple[StrPath | Iterable[StrPath], ...]) -> list[Path]:
    groups = ([each] if isinstance(each, str) or not isinstance(each, Iterable) else each for each in tests)
    if not (paths := [Path(path).expanduser() for group in groups for path in group]):
        raise UsageError("no test was given; name .appa files or their folder")
    return paths


def _warning_if_refused(table: Table, policy: Policy) -> Table:
    """What holds for a text that APPA refuses does not hold for the policy that then keeps serving."""
    from appalens.policy.checks.refusals import refusals

    if not refusals(policy):
        return table
    refused = Note.warning(
        f"APPA will not load {policy.root}.",
        terminal="`policy lint` says why.",
        python="`policy_lint()` says why.",
    )
    return Table.of(table, refused)


def _answer(question: str, table: Table, *policies: Policy) -> Result:
    """`table`, with what the loader found worth saying."""
    notes: list[str] = [Note.warning(warning) for policy in policies for warning in policy.warnings]
    last = policies[-1]
    if last.generation_reason not in (None, "as given") and not any("are read as" in n for n in table.notes):
        notes.append(f"read as {last.generations[0]}, because of {last.generation_reason}")
    return Result.answering(question, Table.of(table, *notes))
