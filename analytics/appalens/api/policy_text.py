"""Questions about a policy's text."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, Unpack

from appalens.api.base import Base, Names, Paths, StrPath, answer, listed
from appalens.api.policy_options import (
    ConfigFile,
    LoadOptions,
    NewPolicy,
    OldPolicy,
    PolicyFile,
    TrafficOptions,
    UseTraffic,
    optional_path,
    split,
    with_version,
)
from appalens.errors import UsageError
from appalens.notes import Note
from appalens.questions.options import Argument, Filters, Option, Reads

if TYPE_CHECKING:
    from subprocess import CompletedProcess

    import polars as pl

    from appalens.api.result import Result
    from appalens.policy.model.policy import Policy
    from appalens.table import Table

_Tests = Annotated[Paths, Argument(".appa files, or folders of them.", "TEST...", reads=Reads.FILE)]
_FAILING_SEVERITIES = {
    "never": (),
    "error": ("error",),
    "warning": ("error", "warning"),
    "info": ("error", "warning", "info"),
}


class PolicyText(Base):
    """A policy is the path of its file, or a registered name or id. Only those need a store."""

    def policy_test(
        self,
        file: PolicyFile,
        *tests: _Tests,
        strict: Annotated[bool, Option("Exit 1 on an undecided step too.")] = False,
        **loading: Unpack[LoadOptions],
    ) -> Result:
        """Run .appa tests against a policy, offline.

        Exits 1 if a step fails. A step that needs an annotator or a membership service is undecided. With
        `strict`, so is one that passes only by a guess at the host.

        Example: appalens policy test after.toml policy-tests/
        """
        from appalens.policy.checks.testing import run_scripts

        policy = self._policy(file, self._versioned(loading, file))
        steps = run_scripts(policy, script_paths(*tests), strict=strict)
        has_failed = "failed" in steps["outcome"] or (strict and "undecided" in steps["outcome"])
        return _answer("policy_test", _warning_if_refused(steps, policy), policy).failing_if(has_failed)

    def policy_verify(
        self,
        file: PolicyFile,
        *,
        config: ConfigFile = None,
        output: Annotated[
            StrPath | None, Option("Write an .appa test for each broken guard here.", "DIR")
        ] = None,
        strict: Annotated[
            bool, Option("Trust no annotator or sanitizer, whatever a guard is trusting.")
        ] = False,
        **loading: Unpack[LoadOptions],
    ) -> Result:
        """Prove each guard over all sequences of calls, or show a shortest one that breaks it.

        Exits 1 unless every guard holds. No store is needed.

        Example: appalens policy verify before.toml --config appalens.toml -o counterexamples
        """
        from appalens.policy.guards import results
        from appalens.policy.guards.verify import verify
        from appalens.report.policy.folder import write

        found = self._config(config, file)
        policy = self._policy(file, with_version(loading, found.content.runtime))
        if not (guards := found.content.guards):
            raise found.error("there is no [[guard]]; write one, or give --config")
        judgements = verify(policy, [replace(each, trusting=()) if strict else each for each in guards])
        folder = optional_path(output)
        if folder is not None:
            write(folder, results.test_files(judgements))
        rows = _warning_if_refused(results.table(judgements, folder), policy)
        has_failed = "broken" in rows["verdict"] or "depends" in rows["verdict"]
        return _answer("policy_verify", rows.of(rows, found.note), policy).failing_if(has_failed)

    def policy_replay(
        self, file: PolicyFile, *tests: _Tests, batteries_dir: StrPath | None = None
    ) -> CompletedProcess[str]:
        """Run the tests with the `appa replay` on PATH, which calls the services that the policy names."""
        from appalens.policy.checks.testing import run_appa_replay

        return run_appa_replay(Path(file).expanduser(), script_paths(*tests), batteries_dir)

    def policy_diff(
        self,
        old: OldPolicy,
        new: NewPolicy,
        *,
        fail_on_loosen: Annotated[bool, Option("Exit 1 on any change that does not tighten.")] = False,
        accept: Annotated[Names, Option("The id of a row that was reviewed.", "ID")] = (),
        **loading: Unpack[LoadOptions],
    ) -> Result:
        """Compare two policies by meaning: what each change loosens or tightens.

        Example: appalens policy diff before.toml after.toml
        """
        from appalens.policy.comparison import diff
        from appalens.policy.comparison.impact import compare

        before, after = (self._policy(file, self._versioned(loading, old, new)) for file in (old, new))
        rows = _warning_if_refused(diff.table(compare(before, after).changes, listed(accept)), after)
        return _answer("policy_diff", rows, before, after).failing_if(
            fail_on_loosen and unreviewed(rows).height > 0
        )

    def policy_lint(
        self,
        file: PolicyFile,
        *,
        against: Annotated[
            StrPath | None,
            Option("The policy before, to find newly declared tools.", "OLD", reads=Reads.POLICY),
        ] = None,
        traffic: UseTraffic = None,
        fail_on: Annotated[
            Literal["error", "warning", "info", "never"],
            Option("Exit 1 on a finding of this severity or worse."),
        ] = "error",
        **options: Unpack[TrafficOptions],
    ) -> Result:
        """Find likely mistakes in a policy.

        With a store it also finds the rules that were never used and the tools that have no rule.

        Example: appalens policy lint after.toml --against before.toml
        """
        from appalens.policy.checks.lint import Usage, lint_policy

        filters, loading = split(options)
        loading = self._versioned(loading, file)
        policy = self._policy(file, loading)
        old = None if against is None else self._policy(against, loading)
        usage: list[Usage] = []
        all_usage: list[Usage] = []
        if traffic or (traffic is None and (filters or self.path.exists())):
            with self._scoped(Filters(producer="appa") | filters) as (db, scope):
                usage = [Usage(*row) for row in db.rows("policy/tool_usage", scope=scope.value)]
                # A tool was refused under an earlier policy than the one whose checks are asked for.
                everywhere = replace(scope, policies=None).value
                all_usage = [Usage(*row) for row in db.rows("policy/tool_usage", scope=everywhere)]
        table = lint_policy(policy, against=old, traffic=usage, under_any_policy=all_usage)
        notes = []
        if not usage and traffic is not False:
            notes.append("no recorded checks, so unused rules and undeclared tools were not sought")
        has_failed = any(severity in _FAILING_SEVERITIES[fail_on] for severity in table["severity"])
        return _answer("policy_lint", table.of(table, *notes), policy).failing_if(has_failed)

    def _versioned(self, loading: LoadOptions, *policies: StrPath) -> LoadOptions:
        return with_version(loading, self._config(None, *policies).content.runtime)

    def _policy(self, given: StrPath, loading: LoadOptions) -> Policy:
        from appalens.policy.loading.load import load_policy

        if Path(given).expanduser().is_file() or not self.path.exists():
            return load_policy(given, **loading)
        from appalens.policy import registry

        with self._store.read() as db:
            return registry.find(db, given, loading)


def unreviewed(differences: Table) -> pl.DataFrame:
    """The rows of `policy_diff` that neither tighten nor were accepted."""
    return differences.filter((differences["direction"] != "tightens") & ~differences["accepted"])


def script_paths(*tests: Paths) -> list[Path]:
    if not (paths := [Path(path).expanduser() for path in listed(*tests)]):
        raise UsageError("no test was given; name .appa files or their folder")
    return paths


def _warning_if_refused(table: Table, policy: Policy) -> Table:
    """What holds for a text that APPA refuses does not hold for the policy that then keeps serving."""
    from appalens.policy.checks.refusals import refusals

    if not refusals(policy):
        return table
    refused = Note.warning(f"APPA will not load {policy.root}.", terminal="`policy lint` says why.")
    return table.of(table, refused)


def _answer(question: str, table: Table, *policies: Policy) -> Result:
    """`table`, with what the loader found worth saying."""
    from appalens.policy.model.releases import versions

    notes: list[str] = [Note.warning(warning) for policy in policies for warning in policy.warnings]
    last = policies[-1]
    if last.features and not last.is_version_known:
        feature = min(last.features, key=lambda each: len(each.releases))
        notes.append(f"{last.root} is read as {versions(last.releases)}, because of {feature}")
    return answer(question, table, *notes)
