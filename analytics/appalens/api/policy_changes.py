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
    with_version,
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

_Tests = Annotated[
    Paths | None,
    Option("Your .appa tests. Default: policy-tests/ or traces/ beside the policy.", "DIR", reads=Reads.FILE),
]
_NO_FILE = "The patch is against the policy's text in the store. For one that fits your file, name that file."


class PolicyChanges(PolicyText, PolicyTraffic):
    def policy_impact(
        self,
        old: OldPolicy,
        new: NewPolicy,
        *,
        output: Annotated[StrPath | None, Option("Write the page here. Default: print it.", "FILE")] = None,
        tests: _Tests = None,
        config: ConfigFile = None,
        accept: Annotated[Names, Option("The id of an objection that a reviewer agrees to.", "ID")] = (),
        traffic: UseTraffic = None,
        **options: Unpack[TrafficOptions],
    ) -> PullRequest:
        """Judge an edit for its pull request, and write a page on what it opens, frees and blocks.

        The guards and tests beside both files count. Exits 1 if a guard gets weaker, a test fails or is no
        longer decided, a guard or test is dropped or changed, APPA would refuse the file, or the edit loosens
        something that nothing checks.

        Example: appalens policy impact after.toml before.toml -o pr.md --accept 666d8acddd05
        """
        from appalens.api.policy_results import PullRequest
        from appalens.api.safeguards import checkouts
        from appalens.policy.comparison.diff import idle_acceptances
        from appalens.policy.comparison.gate import Gate, on_both_versions
        from appalens.policy.comparison.impact import compare
        from appalens.policy.walking.past import Past
        from appalens.policy.walking.traffic import Traffic
        from appalens.report.policy import pull_request

        target = None if output is None else Path(output).expanduser()
        if target is not None and (target.is_dir() or target.suffix.lower() not in (".md", ".markdown", "")):
            raise UsageError(f"cannot write the page to {target}; name a file that ends in .md")
        filters, loading = split(options)
        was, now = checkouts(
            Path(old).expanduser(),
            Path(new).expanduser(),
            self._config(config, new, old),
            is_named=config is not None,
            tests=None if tests is None else script_paths(tests),
        )
        before = self._policy(old, with_version(loading, was.runtime))
        after = on_both_versions(before, self._policy(new, with_version(loading, now.runtime)))
        notes = [*was.notes, *now.notes, *before.warnings, *after.warnings]

        is_asked_for = traffic or (traffic is None and bool(filters))
        with ExitStack() as stack:
            past = None
            if is_asked_for or (traffic is None and self.path.exists()):
                try:
                    db, scope, ran, _ = stack.enter_context(self._under(old, options, config))
                except UsageError as error:
                    if is_asked_for:
                        raise
                    notes.append(f"The store was left out: {error}.")
                else:
                    recorded = Traffic.read(db, scope)
                    past = Past(recorded, ran) if any(call.counted for call in recorded.calls) else None
                    notes += [*ran.warnings, *(past.traffic if past else recorded).notes]
            gate = Gate(compare(before, after, past), was.safeguards, now.safeguards, listed(accept))
            rows = pull_request.table(gate)
            notes += [Note.warning(warning) for change in gate.guards for warning in change.after.warnings]
            notes += idle_acceptances(gate.accept, [each.id for each in gate.objections])
            notes = list(dict.fromkeys(notes))
            result = PullRequest.answering(POLICY_IMPACT, rows, *notes)
            result.verdict, result.passed = pull_request.verdict(gate), gate.passed
            result.markdown = pull_request.page(gate, notes)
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
        from appalens.policy.drafts.workbench import Workbench
        from appalens.policy.walking.traffic import Traffic
        from appalens.report.policy import tightenings
        from appalens.report.policy.folder import write

        if top < 0:
            raise UsageError(f"top cannot be {top}; give 0 or more")
        if not 0 <= tolerance <= 1:
            raise UsageError(f"tolerance cannot be {tolerance}; give a share from 0 to 1, such as 0.05")
        config_file = self._config(config, file)
        guards = config_file.content.guards
        with self._under(file, options, config) as (db, scope, policy, loading):
            bench = Workbench(
                Traffic.read(db, scope), policy, guards, is_version_stated=bool(loading.get("generation"))
            )
            found = tighten(db, scope, bench, top=top, tolerance=tolerance)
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

        Without `take`, each finding that is decided as fix gets its safest option, and each guard its
        cheapest repair. Nothing drastic is taken unless `take` names it. Exits 1 if nothing can be taken, an
        option in `take` is refused, or `policy impact` would not pass the patch with its tests.

        Example: appalens policy change after.toml --take declare_with_approval:mcp/fx/get_rate -o change
        """
        from appalens.api.policy_results import Change
        from appalens.api.safeguards import read_tests, tests_beside
        from appalens.policy.checks.scripts import parse_script
        from appalens.policy.comparison.gate import Gate, Safeguards
        from appalens.policy.comparison.impact import compare
        from appalens.policy.config import DecidedAs
        from appalens.policy.drafts.change import combine, for_finding, named
        from appalens.policy.drafts.workbench import Workbench
        from appalens.policy.walking.traffic import Traffic
        from appalens.report.policy import change, drafts, pull_request
        from appalens.report.policy.folder import write

        config_file = self._config(config, file)
        guards, ids = config_file.content.guards, list(dict.fromkeys(listed(take)))
        to_fix = [each for each in config_file.content.decisions if each.verdict is DecidedAs.FIX and not ids]
        notes: list[str] = [
            f"The decision on {each.finding} held until {each.until}." for each in to_fix if each.has_expired
        ]
        to_fix = [each for each in to_fix if not each.has_expired]
        if not ids and not to_fix:
            raise config_file.error(
                "no finding stands decided as fix; "
                "run `appalens decide ID --as fix`, or name options with --take"
            )
        with self._under(file, options, config) as (db, scope, policy, loading):
            path = policy.paths.get(policy.root)
            if tests is not None:
                own_tests = read_tests(script_paths(tests))
            else:
                own_tests = tests_beside(path) if path else {}
            bench = Workbench(
                Traffic.read(db, scope),
                policy,
                guards,
                own_tests,
                is_version_stated=bool(loading.get("generation")),
            )
            tasks = [named(bench, name) for name in ids]
            tasks += [task for each in to_fix for task in for_finding(bench, each.finding, each)]
            combined = combine(bench, tasks)

            drafted = change.test_files(combined.tests)
            all_tests = own_tests | {name: parse_script(name, text) for name, text in drafted.items()}
            impact = combined.last.impact if combined.last else compare(bench.policy, bench.policy)
            gate = Gate(impact, Safeguards(guards, own_tests), Safeguards(guards, all_tests))
            notes += impact.reevaluation.warnings() if impact.reevaluation else []
            notes += [config_file.note, *policy.warnings, *bench.traffic.notes]
            notes += [Note.warning(warning) for each in gate.guards for warning in each.after.warnings]
            if path is None and combined.last:
                notes.append(Note.warning(_NO_FILE))

            result = Change.answering(POLICY_CHANGE, change.table(combined), *notes)
            result.markdown = change.page(combined, gate, notes)
            result.impact = answer(POLICY_IMPACT, pull_request.table(gate))
            result.verdict = change.verdict(combined, gate)
        files = change.files(combined, result.markdown)
        result.patch, result.policy_file, result.tests = files.get(drafts.PATCH), path, drafted
        result.passed = gate.passed and not combined.was_refused
        if output is not None:
            write(Path(output).expanduser(), files)
        return result
