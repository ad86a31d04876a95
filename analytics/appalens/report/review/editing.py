"""Gives a finding the edit that `policy change` would make for it, with what that edit costs."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from appalens.english import listed
from appalens.once import only_once
from appalens.policy.config import FILE_NAME, Guard
from appalens.policy.drafts.change import Outcome, Status, best_for, is_drafted_for
from appalens.policy.drafts.option import Option
from appalens.policy.drafts.workbench import Workbench
from appalens.policy.finding_ids import BROKEN_GUARD, STUCK, guard_id
from appalens.policy.guards.suggesting import Suggestion
from appalens.policy.guards.telling import in_short
from appalens.policy.guards.verify import Verdict
from appalens.policy.model.places import Place, PolicyError
from appalens.policy.model.policy import Policy
from appalens.report.labels import reasons_in_words
from appalens.report.review.commands import folder_for
from appalens.report.review.model import Edit, Finding, Hunk
from appalens.report.review.policies import Policies

_AFTER_THE_PROGRAM = re.compile(r"(?<=\(command:)(\S+) [^*]*(?=\))")
_CAUSED_BY_EARLIER_CALLS = frozenset({"trust_floor", "includes", "no_prior"})  # gaps
_NAME = re.compile(r'name *= *"(.*)"')
_HOST = re.compile(r"\bhost/[\w-]+/")


def with_edits(policies: Policies, findings: Sequence[Finding]) -> list[Finding]:
    """Guards are repaired together, because a new rule for one can open a way past another."""
    guards = tuple(each.id for each in findings if each.kind.name == BROKEN_GUARD)
    return [_with_edit(policies, each, guards if each.id in guards else (each.id,)) for each in findings]


def _with_edit(policies: Policies, finding: Finding, together: tuple[str, ...]) -> Finding:
    if finding.is_set_aside or finding.status == "gone":
        return finding
    if policies.current is None:
        return _with_guard_alone(finding)
    if finding.guard:
        return _with_new_guard(policies, finding, finding.guard)
    if is_drafted_for(finding.id):
        outcomes = only_once(best_for)(_bench(policies), together, _accepted(finding))
        return _with_outcomes(policies, finding, outcomes)
    return finding


def _accepted(finding: Finding) -> frozenset[str]:
    """The kinds of block that stay decided, where the finding has come back for another."""
    if finding.kind.name != STUCK or not (finding.decided and finding.came_back):
        return frozenset()
    covered = finding.decided.baseline.meaning or frozenset()
    return covered if finding.meaning - covered else frozenset()


@only_once
def _bench(policies: Policies, *more_guards: Guard) -> Workbench:
    text = policies.current
    assert text
    guards = [*(each.guard for each in policies.verified.judgements), *more_guards]
    is_version_stated = bool(policies.reading.get("generation"))
    return Workbench(policies.traffic(text), text.policy, guards, is_version_stated=is_version_stated)


def _with_guard_alone(finding: Finding) -> Finding:
    if finding.guard is None:
        return finding
    summary = f"Add a guard to {FILE_NAME}, so that every review and every policy is checked for such calls."
    edit = Edit(summary, [_guard_hunk(finding.guard)], "None: a guard blocks nothing by itself.")
    return replace(finding, edit=edit)


def _guard_hunk(guard: Suggestion) -> Hunk:
    return Hunk(f"{FILE_NAME}, at the end", [f"+{line}" for line in guard.as_toml().splitlines()])


def _with_outcomes(policies: Policies, finding: Finding, outcomes: Sequence[Outcome]) -> Finding:
    own = [each for each in outcomes if each.task.finding == finding.id]
    taken = [each.option for each in outcomes if each.option]
    options = [each.option for each in own if each.option]
    if not options and any(each.status is Status.FIXED for each in own):
        step = "The edits for the other guards repair this one too."
        return replace(
            finding, next_step=f"{finding.next_step} {step}", next_command=_command(policies, finding, taken)
        )
    if not options:
        return replace(finding, next_step=_without_an_edit(finding, own))
    edit = _edit(options)
    if any(each.status is Status.NOT_FIXED for each in own):
        gaps = sorted({gap for each in options for gap in each.need.gaps})
        kinds = listed(f"“{reasons_in_words(gap)}”" for gap in gaps)
        step = f"The edit helps only with blocks of the kind {kinds}; for the others none is safe."
        finding = replace(finding, next_step=f"{finding.next_step} {step}")
    if len(taken) > len(options):
        others = "The command has the other guards' edits and costs too."
        edit = replace(edit, summary=f"{edit.summary} {others}")
    return replace(finding, edit=edit, next_command=_command(policies, finding, taken))


def _with_new_guard(policies: Policies, finding: Finding, new: Suggestion) -> Finding:
    guard = Guard(new.name, (), (), tuple(new.never), unless_person=False, place=Place(FILE_NAME, 0))
    try:
        bench = _bench(policies, guard)
    except PolicyError:  # the policy that runs now has no rule for the tool
        return _with_guard_alone(finding)
    if bench.judgements[-1].verdict is Verdict.HOLDS:
        return replace(finding, next_step=f"{finding.next_step} The policy now refuses such calls.")
    options = [each.option for each in best_for(bench, [guard_id(BROKEN_GUARD, new.name)]) if each.option]
    if not options:
        return _with_guard_alone(finding)
    repair = _edit(options)
    summary = f"Block these calls. First add the guard to {FILE_NAME}; the command then drafts the rules."
    summary += f" {_old_rules(options[0].before, options[-1].policy)}"
    edit = replace(repair, summary=_HOST.sub("", summary), hunks=[_guard_hunk(new), *repair.hunks])
    return replace(finding, edit=edit, next_command=_command(policies, finding, options))


def _command(policies: Policies, finding: Finding, options: Sequence[Option]) -> str:
    assert policies.current
    if any(map(_is_private, options)):  # so is its id
        tool = options[0].need.subject
        return policies.command("propose", tool, output=folder_for("proposals", tool))
    folder = "change" if finding.kind.name == BROKEN_GUARD else folder_for("changes", finding.id)
    return policies.on_traffic("change", policies.current, take=[each.id for each in options], output=folder)


def _is_private(option: Option) -> bool:
    """Whether its rules hold recorded arguments, which a review never shows.

    The correction of a mistake has only a file's name, or a command that is shown as its program.
    """
    return bool(option.draft.without_arguments) and not option.draft.corrects_a_mistake


def _edit(options: Sequence[Option]) -> Edit:
    """Each option is made on top of the one before it, so the last one's policy has them all."""
    changes = dict.fromkeys(each.draft.without_arguments or each.draft.change for each in options)
    summary = _sentence("; ".join(changes))
    summary = " ".join([summary, *(each.draft.evidence for each in options if each.draft.corrects_a_mistake)])
    summary += f" {_old_rules(options[0].before, options[-1].policy)}"
    cost = f"On the recorded calls, it {'. It also '.join(map(_cost, options))}."
    if loosening := next((each for each in options if each.also_opens), None):
        cost += f" It also loosens the policy: for example, {_HOST.sub('', _opened_by(loosening))}."
    caution = _HOST.sub("", " ".join(dict.fromkeys(each.caution for each in options)))
    hunks = list(_hunks(options[0], options[-1]))
    if any(map(_is_private, options)):
        summary, hunks = f"{summary} Its lines hold recorded arguments, so only the command shows them.", []
    elif any(each.draft.without_arguments for each in options):
        whole, hunks = hunks, [_with_programs_only(hunk) for hunk in hunks]
        summary += "" if hunks == whole else " The command fills in the rest of each shell line."
    return Edit(_HOST.sub("", summary), hunks, cost, caution or None)


def _old_rules(before: Policy, after: Policy) -> str:
    """Says whether the edit keeps the rules that were there."""
    kept = [(rule.subject, rule.contract) for rule in after.rules]
    lost = dict.fromkeys(rule.subject for rule in before.rules if (rule.subject, rule.contract) not in kept)
    if not lost:
        return "It removes no rule, but a new rule wins over those below it."
    verb = "replaces" if lost.keys() <= {subject for subject, _ in kept} else "removes or replaces"
    return f"It {verb} the old rule for {listed(lost, most=2)}, and keeps every other rule."


def _cost(option: Option) -> str:
    """Retries are why it can count more calls than the finding does."""
    words = option.price.in_words("call")
    may_have_retries = any(count.checks > count.conversations for count in option.price.counts.values())
    return f"{words}, counting any retries" if may_have_retries else words


def _opened_by(option: Option) -> str:
    """The example's arguments are made up from the rules, so it has none where those quote recorded ones."""
    flow = option.also_opens[0]
    verb = f"{'can' if flow.is_certain else 'may'} now run"
    verb += " on approval" if flow.now == "with_remedy" else " unasked"
    if not option.draft.without_arguments and (runs := option.step.openings.witness(flow)):
        return in_short(runs, verb)
    return f"{flow.sink} {verb} after {flow.source}" if flow.source else f"{flow.sink} {verb}"


def _with_programs_only(hunk: Hunk) -> Hunk:
    return replace(hunk, lines=[_AFTER_THE_PROGRAM.sub(r"\1 …", line) for line in hunk.lines])


def _without_an_edit(finding: Finding, outcomes: Sequence[Outcome]) -> str:
    """The next step: why there is no edit, and what to do instead."""
    passed_over = [each.without_arguments for outcome in outcomes for each in outcome.passed_over]
    if not passed_over:
        reasons = [outcome.why_not for outcome in outcomes if outcome.task.need and outcome.why_not]
        if not reasons:  # the running policy does not have the problem
            return finding.next_step
        return f"{finding.next_step} No edit is suggested. {_sentence(reasons[0])}"
    option = _HOST.sub("", passed_over[0])
    why = f"No edit is safe enough to suggest. appalens chose not to {option}."
    if finding.kind.name != STUCK:
        return f"{finding.next_step} {why}"
    sentences = ["Leave the policy as it is.", why]
    if any(each.task.need and each.task.need.gaps & _CAUSED_BY_EARLIER_CALLS for each in outcomes):
        sentences.append(
            "Where the work is needed, start it in a new conversation, without the earlier calls that cause "
            "the block."
        )
    sentences.append(
        "To accept the blocks, record this finding as `intended`. The command lists every option."
    )
    return " ".join(sentences)


def _sentence(words: str) -> str:
    return f"{words[:1].upper()}{words[1:].removesuffix('.')}."


class _Table(NamedTuple):
    line: int
    content: list[str]  # without comments and blank lines


def _tables(text: str) -> list[_Table]:
    tables = [_Table(1, [])]
    for number, line in enumerate(text.splitlines(), 1):
        if line.startswith("["):
            tables.append(_Table(number, [line]))
        elif line.strip() and not line.lstrip().startswith("#"):
            tables[-1].content.append(line)
    return tables


def _hunks(first: Option, last: Option) -> Iterator[Hunk]:
    """Whole tables are compared, so that a new rule is shown in one piece and a changed one with its name."""
    file = first.before.root
    running, before, after = (
        _tables(policy.texts[file]) for policy in (first.bench.policy, first.before, last.policy)
    )
    keys_before, keys_after = ([tuple(each.content) for each in tables] for tables in (before, after))
    matcher = difflib.SequenceMatcher(None, keys_before, keys_after, autojunk=False)
    for action, start, end, new_start, new_end in matcher.get_opcodes():
        if action == "equal":
            continue
        removed = [line for table in before[start:end] for line in table.content]
        added = [line for table in after[new_start:new_end] for line in table.content]
        lines = [line[0] + line[2:] for line in difflib.ndiff(removed, added) if not line.startswith("?")]
        if start == len(before):
            yield Hunk(f"{file}, at the end", lines)
            continue
        # Its header and its name tell a table, also after an earlier edit has moved or changed it.
        heading = before[start].content[:2]
        line = next((table.line for table in running if table.content[:2] == heading), None)
        where = f"line {line}" if line else "added for another guard"
        yield Hunk(f"{file}, {'at' if removed else 'above'} {_name_of(heading)} ({where})", lines)


def _name_of(heading: Sequence[str]) -> str:
    """A table by its name if that comes first, else by its header."""
    name = _NAME.fullmatch(heading[-1]) if heading else None
    return f"“{_HOST.sub('', name[1])}”" if name else "".join(heading[:1]) or "the top"
