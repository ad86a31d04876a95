"""Runs `.appa` steps through the evaluator, or through the user's own `appa replay`."""

from __future__ import annotations

import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl

from appalens.errors import InputError, UsageError
from appalens.notes import Note
from appalens.policy.checks.scripts import PROBE, Step, find_scripts, parse_script
from appalens.policy.evaluation.decisions import Branch, CallDecision
from appalens.policy.evaluation.evaluate import DOUBTS, Evaluator
from appalens.policy.evaluation.states import State
from appalens.policy.loading.entries import EntryReader
from appalens.policy.loading.readings import possible_hosts
from appalens.policy.loading.sources import read_text
from appalens.policy.loading.typed_table import TypedTable
from appalens.policy.model.answers import MAYBE, NO, YES, Answer, agreed
from appalens.policy.model.places import PolicyError, TomlFile
from appalens.policy.model.policy import Policy, Rule
from appalens.policy.wording import host_unknown, version_unknown
from appalens.table import Table

REMEDIES = ("authority", "sanitizer", "withhold")
_OUTCOMES = {YES: "passed", NO: "failed", MAYBE: "undecided"}


class StepResult(NamedTuple):
    file: str
    line: int
    tool: str
    expected: str | None
    got: str | None  # None when undecided
    outcome: str  # passed, failed or undecided
    rule: str | None
    detail: str | None
    doubts: tuple[str, ...]  # what an undecided step hangs on
    decision: CallDecision


_COLUMNS = {name: pl.Int64 if name == "line" else pl.String for name in StepResult._fields[:-2]}


def run_scripts(policy: Policy, paths: Sequence[Path], *, strict: bool = False) -> Table:
    """One row per step. Every file is parsed before any is run."""
    scripts = {path: parse_script(str(path), read_text(path)) for path in find_scripts(paths)}
    if not any(scripts.values()):
        raise InputError(f"{next(iter(scripts))} has no steps; write a call and an expect line")
    evaluator = Evaluator(policy)
    rows: list[StepResult] = []
    notes: list[str] = []
    for path, steps in scripts.items():
        results = run_steps(evaluator, steps)
        without_guess = _without_guess(policy, steps, results)
        guessed = [now for was, now in zip(results, without_guess, strict=True) if now != was]
        if strict:
            results = without_guess
        elif guessed:
            warning = f"{path}:{guessed[0].line} passes by a guess: it {guessed[0].detail}."
            notes.append(Note.warning(warning, terminal="Give --host."))
        rows += results
        if skipped := len(steps) - len(results):
            notes.append(f"{path} stops at its failure on line {results[-1].line}; steps not run: {skipped}")
    if any("generation" in row.doubts for row in rows):
        notes.append(version_unknown())
    if any("host" in row.doubts for row in rows):
        notes.append(host_unknown())
    if undecided := sum(row.outcome == "undecided" for row in rows):
        notes.append(
            Note.warning(
                f"{undecided} of {len(rows)} steps are undecided, not passed.",
                terminal="--replay can decide them.",
            )
        )
    frame = pl.DataFrame([row[: len(_COLUMNS)] for row in rows], schema=_COLUMNS, orient="row")
    return Table.of(frame, *notes)


def _without_guess(policy: Policy, steps: Sequence[Step], results: list[StepResult]) -> list[StepResult]:
    """A passed step is undecided if it does not pass under a host which only a guess rules out."""
    sure = {each.line for each in results}
    for host in possible_hosts(policy, tools=[step.tool for step in steps]) if policy.host is None else ():
        under_host = run_steps(Evaluator(policy.under_host(host)), steps)
        sure &= {each.line for each in under_host if each.outcome == "passed"}
    return [
        each._replace(got=None, outcome="undecided", detail=f"depends on {DOUBTS['host']}", doubts=("host",))
        if each.outcome == "passed" and each.line not in sure
        else each
        for each in results
    ]


def run_without_guess(policy: Policy, steps: Sequence[Step]) -> list[StepResult]:
    """Like `run_steps`, but a step that passes only by a guess at the host is undecided."""
    return _without_guess(policy, steps, run_steps(Evaluator(policy), steps))


def run_steps(evaluator: Evaluator, steps: Sequence[Step]) -> list[StepResult]:
    """The results of one file's steps, up to and including the first that fails."""
    policy = evaluator.policy
    withholding = [release for release in policy.releases if release.withholds_results]
    if withholding and any(step.expect == "withhold" for step in steps):
        evaluator = Evaluator(policy.on(withholding))  # no other release can read such a file
    state, results = evaluator.start, []
    for step in steps:
        result, state = _run(evaluator, state, step)
        results.append(result)
        if result.outcome == "failed":
            break
    return results


def run_appa_replay(
    policy: Path, tests: Sequence[Path], batteries_dir: str | os.PathLike[str] | None
) -> subprocess.CompletedProcess[str]:
    """Run the `appa replay` on PATH. Unlike appalens, it calls the services that the policy names."""
    if not (appa := shutil.which("appa")):
        raise UsageError("there is no `appa` on PATH; install OpenAPPA, or test without --replay")
    paths = [f"./{path}" if str(path).startswith("-") else str(path) for path in (policy, *tests)]
    batteries = {} if batteries_dir is None else {"APPA_BATTERIES_DIR": os.fspath(batteries_dir)}
    return subprocess.run(
        [appa, "replay", "--config", *paths],
        env=os.environ | batteries,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )


def _run(evaluator: Evaluator, state: State, step: Step) -> tuple[StepResult, State]:
    if step.tool == PROBE:
        decision = evaluator.probe(state, _probe(evaluator.policy, step))
    else:
        decision = evaluator.check(state, step.tool, step.arguments)
    doubts = list(decision.depends_on)
    met = agreed(_meets(branch, step) for branch in decision.branches)
    if any(map(evaluator.policy.asks_annotator, decision.rules)):
        met, doubts = MAYBE, ["annotator"]
    elif "parameters" in doubts:
        met = min(met, MAYBE)

    afters = [after for branch in decision.branches for after in _afters(branch, step, state)]
    if met is MAYBE:  # it may have run in any of the ways offered, or not at all
        afters += [state, decision.after, *(offer.after for offer in decision.offers)]
        detail: str | None = "depends on " + " and on ".join(DOUBTS[doubt] for doubt in doubts)
    else:
        detail = _reason(decision)
    result = StepResult(
        *step.place,
        tool=step.tool,
        expected=" ".join(filter(None, (step.expect, step.party))) or None,
        got=None if met is MAYBE else " or ".join(dict.fromkeys(map(_got, decision.branches))),
        outcome=_OUTCOMES[met],
        rule=", ".join(str(rule.place) for rule in decision.rules) or None,
        detail=detail,
        doubts=tuple(doubts) if met is MAYBE else (),
        decision=decision,
    )
    doubt = doubts[0] if doubts else "remedy"
    return result, evaluator.lattice.join(*afters or [state], doubt=doubt)


def _meets(branch: Branch, step: Step) -> Answer:
    if branch.undeclared:
        return NO
    if branch.invalid:
        return YES if step.expect in ("deny", None) else NO
    if step.expect == "allow":
        return branch.passes
    if step.expect == "deny":
        return min(branch.blocked, branch.offered(*REMEDIES).negated)
    return branch.offered(step.expect, name=step.party) if step.expect else YES


def _afters(branch: Branch, step: Step, state: State) -> Iterator[State]:
    """The states that a step which meets its expectation can leave."""
    if step.expect in REMEDIES:
        taken = (
            each for each in branch.offers if each.kind == step.expect and step.party in (None, *each.names)
        )
        yield from (offer.after for offer in taken)
        return
    if step.expect != "deny" and branch.passes:
        yield branch.after
    if step.expect != "allow" and branch.passes is not YES:
        yield state


def _got(branch: Branch) -> str:
    if branch.refused:
        return "error" if branch.undeclared else "deny"
    offers = [
        str(offer) + ("" if offer.certain else "?") for offer in branch.offers if offer.kind != "accept"
    ]
    if branch.blocked is YES:
        return " | ".join(offers) or "deny"
    return " | ".join(["allow" if branch.passes is YES else "allow?", *offers])


def _reason(decision: CallDecision) -> str | None:
    if decision.undeclared is YES:
        return "no rule covers this call, which is an error (undeclared_tool) and not a denial"
    if invalid := next((branch.invalid for branch in decision.branches if branch.invalid), None):
        return f"the arguments are denied: {invalid}"
    reasons = dict.fromkeys(f"{gap}{'' if gap.certain else '?'}" for gap in decision.gaps)
    return ", ".join([*reasons, *(["narrows"] if decision.narrows is YES else [])]) or None


def _probe(policy: Policy, step: Step) -> Rule:
    table = TypedTable(TomlFile(step.place.file, ""), (), step.arguments)
    try:
        requires = EntryReader(policy.trust_chain).requires(table.table("requires"))
        for key, _, _ in table.unknown():
            table.fail(key, f"is not an argument of {PROBE}")
    except PolicyError as error:
        raise PolicyError(step.place, error.detail) from None
    return Rule(name=PROBE, tool=PROBE, place=step.place, requires=requires)
