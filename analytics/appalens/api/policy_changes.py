"""Edits of a policy: what one does, and drafts of them."""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Unpack

from appalens.api.base import Names, Paths, StrPath, answer, listed
from appalens.api.policy_options import (
    ConfigFile,
    NewPolicy,
    OldPolicy,
    RunningPolicy,
    TrafficOptions,
    UseTraffic,
    optional_path,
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
    from appalens.api.config_file import FoundConfig
    from appalens.api.policy_results import Change, PullRequest
    from appalens.api.result import Result
    from appalens.policy.comparison.gate import Gate

_Tests = Annotated[
    Paths | None,
    Option("Your .appa tests. Default: policy-tests/ or traces/ beside the policy.", "DIR", reads=Reads.FILE),
]
_DraftsFolder = Annotated[StrPath | None, Option("Write the patches, tests and index here.", "DIR")]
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
        something that nothing checks. A flow that it opens needs a test that shows it.

        Example: appalens policy impact before.toml after.toml -o pr.md --accept 8723ab80c636
        """
        from appalens.api.policy_results import PullRequest
        from appalens.api.safeguards import checkouts
        from appalens.policy.comparison.diff import idle_acceptances
        from appalens.policy.comparison.gate import Gate, on_both_versions
        from appalens.policy.comparison.impact import compare
        from appalens.policy.walking.past import Past
        from appalens.policy.walking.traffic import Traffic
        from appalens.report.policy import pull_request

        target = optional_path(output)
        if target is not None and (target.is_dir() or target.suffix.lower() not in (".md", ".markdown", "")):
            raise UsageError(f"cannot write the page to {target}; name a file that ends in .md")
        filters, loading = split(options)
        was, now = checkouts(
            Path(old).expanduser(),
            Path(new).expanduser(),
            self._config(config, new, old),
            [] if tests is None else script_paths(tests),
        )
        before = self._policy(old, with_version(loading, was.runtime))
        after = on_both_versions(before, self._policy(new, with_version(loading, now.runtime)))
        notes = [*was.notes, *now.notes, *before.warnings, *after.warnings]

        is_asked_for = traffic or (traffic is None and bool(filters))
        with ExitStack() as stack:
            past = None
            if is_asked_for or (traffic is None and self.path.exists()):
                try:
                    db, scope, ran = stack.enter_context(self._under(old, options, self._config(config, old)))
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
            notes += _warnings(gate)
            notes += idle_acceptances(gate.accept, [each.id for each in gate.objections])
            notes = list(dict.fromkeys(notes))
            result = PullRequest.answering(POLICY_IMPACT, rows, *notes)
            result.verdict, result.passed = pull_request.verdict(gate), gate.passed
            result.markdown = pull_request.page(gate, notes)
        if target is not None:
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(result.markdown.encode())
        return result

    def policy_propose(
        self,
        file: RunningPolicy = None,
        *,
        output: _DraftsFolder = None,
        top: Annotated[int, Option("How many groups of blocks to work on.", "N")] = 5,
        config: ConfigFile = None,
        **options: Unpack[TrafficOptions],
    ) -> Result:
        """Draft changes for the blocks that cost the most conversations, from safest to most permissive.

        Each comes with its simulated effect, the other flows that it opens, a patch and .appa tests. None
        weakens a guard, and blocks that were decided as intended or later are left alone. The policy itself
        is never edited.

        Example: appalens policy propose after.toml --policy after -o proposals
        """
        from appalens.policy.drafts.propose import propose
        from appalens.report.policy import proposals
        from appalens.report.review.findings.blocks import settled_in

        if top < 1:
            raise UsageError(f"top cannot be {top}; give 1 or more")
        found = self._config(config, file)
        guards, is_stated = found.content.guards, _states_version(options, found)
        with self._under(file, options, found) as (db, scope, policy):
            settled = settled_in(db, scope, found.content)
            proposed = propose(db, scope, policy, guards, settled, top=top, is_version_stated=is_stated)
            proposed.notes.append(found.note)
            return answer("policy_propose", proposals.publish(proposed, optional_path(output)))

    def policy_tighten(
        self,
        file: RunningPolicy = None,
        *,
        output: _DraftsFolder = None,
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

        if top < 0:
            raise UsageError(f"top cannot be {top}; give 0 or more")
        if not 0 <= tolerance <= 1:
            raise UsageError(f"tolerance cannot be {tolerance}; give a share from 0 to 1, such as 0.05")
        found = self._config(config, file)
        guards, is_stated = found.content.guards, _states_version(options, found)
        with self._under(file, options, found) as (db, scope, policy):
            bench = Workbench(Traffic.read(db, scope), policy, guards, is_version_stated=is_stated)
            tightened = tighten(db, scope, bench, top=top, tolerance=tolerance)
            return answer(POLICY_TIGHTEN, tightenings.publish(tightened, optional_path(output)), found.note)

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
        from appalens.policy.config import DecidedAs
        from appalens.policy.drafts.change import combine, for_finding, named
        from appalens.policy.drafts.workbench import Workbench
        from appalens.policy.walking.traffic import Traffic
        from appalens.policy.wording import version_unknown
        from appalens.report.policy import change, drafts, pull_request
        from appalens.report.policy.folder import write

        found, ids = self._config(config, file), list(dict.fromkeys(listed(take)))
        to_fix = [each for each in found.content.decisions if each.verdict is DecidedAs.FIX and not ids]
        notes: list[str] = [
            f"The decision on {each.finding} held until {each.until}." for each in to_fix if each.has_expired
        ]
        to_fix = [each for each in to_fix if not each.has_expired]
        if not ids and not to_fix:
            raise found.error(
                "no finding stands decided as fix; "
                "run `appalens decide ID --as fix`, or name options with --take"
            )
        guards, is_stated = found.content.guards, _states_version(options, found)
        with self._under(file, options, found) as (db, scope, policy):
            path = policy.paths.get(policy.root)
            if tests is not None:
                own_tests = read_tests(script_paths(tests))
            else:
                own_tests = tests_beside(path) if path else {}
            bench = Workbench(Traffic.read(db, scope), policy, guards, own_tests, is_version_stated=is_stated)
            tasks = [named(bench, name) for name in ids]
            tasks += [task for each in to_fix for task in for_finding(bench, each.finding, each)]
            combined = combine(bench, tasks)

            gate = combined.gate
            notes += gate.impact.reevaluation.warnings() if gate.impact.reevaluation else []
            notes += [found.note, *policy.warnings, *bench.traffic.notes, *_warnings(gate)]
            notes += change.notes_on_taking_more(combined)
            if not gate.passed and not policy.is_version_known:
                notes.append(version_unknown("Tests are drafted only where all versions of OpenAPPA agree."))
            if path is None and combined.last:
                notes.append(Note.warning(_NO_FILE))

            result = Change.answering(POLICY_CHANGE, change.table(combined), *notes)
            result.verdict, result.markdown = change.verdict(combined), change.page(combined, notes)
            result.impact = answer(POLICY_IMPACT, pull_request.table(gate))
        files = change.files(combined, result.markdown)
        result.patch, result.policy_file, result.tests = files.get(drafts.PATCH), path, combined.tests
        result.passed = gate.passed and not combined.was_refused
        if output is not None:
            write(Path(output).expanduser(), files)
        return result


def _states_version(options: TrafficOptions, config: FoundConfig) -> bool:
    return bool(options.get("generation") or config.content.runtime)


def _warnings(gate: Gate) -> list[Note]:
    return [Note.warning(warning) for change in gate.guards for warning in change.after.warnings]
