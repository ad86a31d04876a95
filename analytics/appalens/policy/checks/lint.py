"""Mistakes that a policy's text shows, alone or beside an older policy or the recorded tools."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import polars as pl

from appalens.english import counted
from appalens.notes import Note
from appalens.policy.checks.refusals import (
    features,
    is_battery,
    is_root,
    lacks_binding,
    refusals,
    stands_alone,
)
from appalens.policy.comparison.directions import LOOSENS, TIGHTENS, PartComparer
from appalens.policy.evaluation.decisions import Gap
from appalens.policy.evaluation.evaluate import Evaluator
from appalens.policy.evaluation.remedies import covers
from appalens.policy.evaluation.states import State
from appalens.policy.model.answers import YES
from appalens.policy.model.arguments import Holds, held_by
from appalens.policy.model.audiences import describe
from appalens.policy.model.names import reaches
from appalens.policy.model.places import Place
from appalens.policy.model.policy import Policy, Rule
from appalens.policy.model.releases import Release, versions
from appalens.policy.model.selectors import alternatives_of
from appalens.policy.wording import places
from appalens.table import Table

SEVERITIES = ("error", "warning", "info")

_OUTBOUND = re.compile(
    r"mcp/[^/]+/(?:.*[_.-])?(?:create|send|post|publish|push|upload|export|share)(?:[_.-].*)?"
)
_STAR_IN_HOST = re.compile(r"://(?!\*(?:\||$))[^/|]*\*")  # but for a lone star, which means any URL
_UNMET = {
    "trust_floor": "needs trust {}, which is above the best that it can be tested on",
    "includes": "needs to reach {}, which even a new conversation cannot",
    "cap": "needs an audience within {}, and no rule narrows that far",
    "prior": "needs the effect {}, which no rule that can run emits",
    "attention": "needs the mark {}",
}


class LintFinding(NamedTuple):
    severity: str
    code: str
    subject: str
    message: str
    place: Place | None


class Usage(NamedTuple):
    """The recorded checks of one tool."""

    tool: str
    checks: int
    conversations: int
    undeclared: int  # the checks that ended in `undeclared_tool`


def lint_policy(
    policy: Policy,
    *,
    against: Policy | None = None,
    traffic: Sequence[Usage] = (),
    under_any_policy: Sequence[Usage] = (),
) -> Table:
    """One row per finding, the most severe first. `under_any_policy` shows which tools were once refused."""
    live = [rule for rule in policy.rules if any(not _hider(policy, rule, each) for each in policy.releases)]
    findings = [
        *_refused(policy),
        *_hidden(policy),
        *_url_hosts(live),
        *_outranked(policy),
        *_unmeetable(policy, live),
        *_version_traps(policy, live),
        *_taken_from_stricter_rules(policy, live),
        *_components(policy),
        *_newly_declared(policy, live, against, under_any_policy or traffic),
        *(_traffic(policy, live, traffic) if traffic else ()),
    ]
    files = list(policy.texts)
    findings = sorted(
        dict.fromkeys(findings),
        key=lambda f: (
            SEVERITIES.index(f.severity),
            (files.index(f.place.file), f.place.line) if f.place else (0, 0),
        ),
    )
    rows = [
        (each.severity, each.code, each.subject, each.message, each.place and str(each.place))
        for each in findings
    ]
    notes: list[str] = list(_version_warnings(policy))
    open_tools = [rule.tool for rule in live if _is_open(rule) and _OUTBOUND.fullmatch(rule.tool)]
    if against is None and not traffic and open_tools and any(rule.delta or rule.annotator for rule in live):
        names = ", ".join(dict.fromkeys(open_tools))
        notes.append(
            Note(
                f"These seem to send data out and have no requirement: {names}.",
                terminal="--against OLD tells which are newly declared.",
            )
        )
    if not rows and not notes:
        notes.append("nothing to report")
    return Table.of(
        pl.DataFrame(rows, schema=dict.fromkeys(LintFinding._fields, pl.String), orient="row"), *notes
    )


def _refused(policy: Policy) -> Iterator[LintFinding]:
    for refusal in refusals(policy):
        message = f"{refusal.reason}, so APPA will not load the file"
        yield LintFinding("error", "refused", refusal.subject, message, refusal.place)


def _url_hosts(live: list[Rule]) -> Iterator[LintFinding]:
    for rule in live:
        if any(_STAR_IN_HOST.search(pattern) for _, pattern in rule.selector.clauses):
            message = "has a * in a URL's host; it also matches /, so URLs of other hosts match too"
            yield LintFinding("warning", "url-host", rule.subject, message, rule.place)


def _under(policy: Policy, releases: Sequence[Release]) -> str:
    return "" if len(releases) == len(policy.releases) else f" under {versions(releases)}"


def _hider(policy: Policy, rule: Rule, release: Release) -> Rule | None:
    return policy.hiders(rule.tool, release).get(rule)


def _weakens(policy: Policy, first: Rule, rule: Rule) -> bool:
    """Whether `first` is a root rule that asks less than the included `rule`, or may."""
    protective = rule.requires or rule.delta or rule.forwards or rule.effects or rule.annotator
    if not protective or first.place.file != policy.root or rule.place.file == policy.root:
        return False
    edits = PartComparer(policy, policy, policy.releases[0]).rules(rule, first)
    return any(edit.direction != TIGHTENS for edit in edits)


def _hidden(policy: Policy) -> Iterator[LintFinding]:
    for rule in policy.rules:
        hiders = {each: first for each in policy.releases if (first := _hider(policy, rule, each))}
        first = next(iter(hiders.values()), None)
        if first and not _weakens(policy, first, rule):
            override = first.place.file == policy.root and rule.place.file != policy.root
            message = f"is never chosen{_under(policy, list(hiders))}: {first.name} at {first.place} hides it"
            yield LintFinding(
                "info" if override else "warning", "hidden-rule", rule.subject, message, rule.place
            )


def _outranked(policy: Policy) -> Iterator[LintFinding]:
    """Root rules that take calls away from the protective rules of an included file."""
    taken: dict[tuple[Rule, bool], list[Rule]] = {}
    for rule in (rule for rule in policy.rules if rule.place.file != policy.root):
        hiders = [_hider(policy, rule, each) for each in policy.releases]
        above = policy.rules[: policy.rules.index(rule)]
        earlier = [each for each in above if reaches(each.tool, rule.tool, policy.hosts) is YES]
        for first in (each for each in earlier if _weakens(policy, each, rule)):
            overlaps = any(first.selector.overlaps(rule.selector, each) for each in policy.releases)
            # An exception to a plain rule is the usual way to tune a battery, unless that rule is a ban.
            guards = rule.selector or rule.is_banned
            if first in hiders or (overlaps and guards and not any(hiders)):
                taken.setdefault((first, first in hiders), []).append(rule)
    for (first, whole), rules in taken.items():
        listed = ", ".join(f"{rule.name} at {rule.place}" for rule in rules[:3])
        listed += f" and {len(rules) - 3} more" if len(rules) > 3 else ""
        if whole:
            message = f"hides protective rules of an included file: {listed}; keep what they ask for"
        else:
            message = f"outranks protective rules of an included file on calls that match both: {listed}"
        yield LintFinding(
            "warning" if whole else "info", "hides-battery-rule", first.subject, message, first.place
        )


def _unmet(evaluator: Evaluator, anything: State, rule: Rule) -> dict[Gap, list[Release]]:
    """The gaps that neither a state within `anything` nor a remedy clears, each with its releases."""
    policy = evaluator.policy
    unmet: dict[Gap, list[Release]] = {}
    for branch in evaluator.probe(anything, rule).branches:
        for gap in (gap for gap in branch.gaps if gap.certain):
            approvers = (covers(policy, each, gap, branch.release) for each in policy.authorities.values())
            if not any(approvers) and not (gap.kind == "includes" and branch.offered("sanitizer")):
                unmet.setdefault(gap, []).append(branch.release)
    return unmet


def _reachable(evaluator: Evaluator, live: list[Rule]) -> State:
    """The span from a new conversation to one in which every rule that can run has run."""
    lattice, releases = evaluator.lattice, set(evaluator.policy.releases)
    anything, waiting = evaluator.start, live
    for sanitizer in evaluator.policy.sanitizers.values():  # one may leave a narrower label than it found
        if "tool_output" in sanitizer.on:
            anything = lattice.meet(
                anything, lattice.join(lattice.top, lattice.of(sanitizer.target), doubt="")
            )
    while ready := [
        rule for rule in waiting if releases.difference(*_unmet(evaluator, anything, rule).values())
    ]:
        spans = (lattice.join(lattice.top, lattice.result(rule), doubt="") for rule in ready)
        anything = reduce(lattice.meet, spans, anything)
        waiting = [rule for rule in waiting if rule not in ready]
    return anything


def _unmeetable(policy: Policy, live: list[Rule]) -> Iterator[LintFinding]:
    evaluator = Evaluator(policy)
    anything = _reachable(evaluator, live)
    for rule in (rule for rule in live if rule.requires and not rule.is_banned):
        for gap, releases in _unmet(evaluator, anything, rule).items():
            under = _under(policy, releases)
            message = f"can never run{under}: it {_UNMET[gap.kind].format(describe(gap.need))}"
            message += "" if gap.kind == "cap" else ", and no authority covers that"
            severity = "warning" if under else "error"
            if is_battery(policy) and gap.kind in ("attention", "prior"):
                severity, message = "info", f"{message}; the root that includes this battery may"
            yield LintFinding(severity, "unmeetable", rule.subject, message, rule.place)
        for effect in sorted(rule.requires.prior & rule.requires.no_prior):
            if not any(effect in each.effects | each.prior_effects for each in policy.authorities.values()):
                message = f"can never run: it both needs and excludes the effect {effect}"
                yield LintFinding("error", "unmeetable", rule.subject, message, rule.place)


def _version_traps(policy: Policy, live: list[Rule]) -> Iterator[LintFinding]:
    ignoring = [each for each in policy.releases if not each.enforces_within]
    splitting = [each for each in policy.releases if each.reads_alternatives]
    literal = [each for each in policy.releases if not each.reads_alternatives]
    for rule in live:
        if rule.requires.within and ignoring:
            message = f"has requires.audience.within, which {versions(ignoring)} ignores"
            severity = "warning" if len(ignoring) == len(policy.releases) else "info"
            yield LintFinding(severity, "ignored-within", rule.subject, message, rule.place)
        if rule.selector.has_pipe and splitting:
            message = rf"has a | like a shell's pipe, which {versions(splitting)} reads as 'or'; write \|"
            yield LintFinding("warning", "selector-pipe", rule.subject, message, rule.place)
        elif rule.selector.has_alternatives and not rule.selector.has_pipe and literal:
            message = (
                f"has a |, which {versions(literal)} reads as plain text, so that the rule matches neither "
                "value; write one rule for each"
            )
            yield LintFinding("warning", "selector-bar", rule.subject, message, rule.place)


def _version_warnings(policy: Policy) -> Iterator[Note]:
    """Where the version is known, the same is an error."""
    for feature in features(policy):
        refusing = [each for each in policy.releases if each not in feature.releases]
        if refusing and len(refusing) < len(policy.releases) and not policy.is_version_known:
            yield Note.warning(
                f"{policy.root} has {feature.words}, so {versions(refusing)} will not load it."
            )


def _taken_from_stricter_rules(policy: Policy, live: list[Rule]) -> Iterator[LintFinding]:
    """Selector rules that take calls which a later rule was written for."""
    comparer = PartComparer(policy, policy, policy.release)
    shadowing: dict[tuple[str, object], tuple[list[Rule], list[Rule]]] = {}
    for first in (rule for rule in live if rule.selector):
        rules = policy.candidates(first.tool)
        later = rules[rules.index(first) + 1 :] if first in rules else []
        later = [rule for rule in later if rule.selector.overlaps(first.selector, policy.release)]
        trick = _way_past(first)
        if trick and (laxer_than := [rule for rule in later if _is_exemption(comparer, first, rule)]):
            message = (
                f"is an exemption that ends in *, so {trick} gets past the stricter {places(laxer_than)}"
            )
            yield LintFinding("warning", "weak-exemption", first.subject, message, first.place)
        elif shadowed := [rule for rule in later if _shadows(comparer, first, rule)]:
            firsts, stricter = shadowing.setdefault((first.tool, first.contract), ([], []))
            firsts.append(first)
            stricter += shadowed
    for firsts, stricter in shadowing.values():
        alike = f", as do {counted(len(firsts) - 1, 'rule')} like it" if len(firsts) > 1 else ""
        message = (
            f"decides calls that also match the stricter {stricter[0].name} ({places(stricter)}){alike}; "
            "put the stricter rule first, or add a rule for calls that match both"
        )
        yield LintFinding("warning", "shadows-rule", firsts[0].subject, message, firsts[0].place)


def _way_past(rule: Rule) -> str | None:
    """What an agent can add to a call that the rule's selector was meant for."""
    for name, pattern in rule.selector.clauses:
        if any(len(glob) > 1 and glob[-1] == "" and any(glob) for glob in alternatives_of(pattern)):
            if held_by(name, pattern) is Holds.SHELL_LINE:
                return "a further command after &&"
            if held_by(name, pattern) is Holds.PATH:
                return "a path with .."
    return None


def _is_exemption(comparer: PartComparer, first: Rule, later: Rule) -> bool:
    """Whether `first` asks less than `later`, and nothing more."""
    if comparer.new.asks_annotator(later):
        return not (first.annotator or first.requires or first.delta)
    directions = {edit.direction for edit in comparer.rules(later, first)}
    return LOOSENS in directions and TIGHTENS not in directions and not first.annotator


def _shadows(comparer: PartComparer, first: Rule, later: Rule) -> bool:
    """Whether `first` drops a requirement of `later`, and is not simply an exception to it."""
    if not later.selector or later.selector.covers(first.selector, release=comparer.release):
        return False
    if first.annotator or first.is_banned or _weakens(comparer.new, first, later):
        return False  # the last is reported as hides-battery-rule
    if comparer.new.asks_annotator(later):
        return not first.requires
    without_label = replace(first, delta=later.delta, effects=later.effects, tags=later.tags)
    return any(edit.direction == LOOSENS for edit in comparer.rules(later, without_label))


def _components(policy: Policy) -> Iterator[LintFinding]:
    for authority in policy.authorities.values():
        if authority.builtin == "approve":
            message = "always approves, so what it permits is not checked at all; bind it to hitl"
            yield LintFinding("warning", "always-approves", authority.subject, message, authority.place)
        elif authority.builtin is None and stands_alone(policy):
            message = "has no entry under [externals.authorities], so it is offered and never answers"
            yield LintFinding("warning", "unbound-authority", authority.subject, message, authority.place)
    for sanitizer in policy.sanitizers.values():
        # The file may be a root, which needs the binding, or a battery, which does not.
        if lacks_binding(policy, sanitizer) and not is_root(policy):
            message = "has no entry under [externals.sanitizers], so APPA will not load this file as a root"
            yield LintFinding("warning", "unbound-sanitizer", sanitizer.subject, message, sanitizer.place)


def _is_open(rule: Rule) -> bool:
    return not rule.requires and not rule.annotator


def _newly_declared(
    policy: Policy, live: list[Rule], against: Policy | None, traffic: Sequence[Usage]
) -> Iterator[LintFinding]:
    if against:
        # A short name is not new where the old policy spelled it out.
        spelled_out = {rule for old in against.rules for rule in policy.named(old.tool)}
        unknown = [rule for rule in live if not against.named(rule.tool) and rule not in spelled_out]
        new = dict.fromkeys(unknown, "the old policy has no rule for it")
    else:
        new = {
            rule: f"it was refused as undeclared {counted(usage.undeclared, 'time')}"
            for usage in traffic
            if usage.undeclared
            for rule in policy.candidates(usage.tool)
        }
    for rule, why in new.items():
        if _is_open(rule):
            message = f"is newly declared ({why}) with no requirement, so it runs whatever was read before"
            severity = "info" if rule.delta else "warning"  # one with a delta was written as a source
            yield LintFinding(severity, "no-requirement", rule.subject, message, rule.place)


def _traffic(policy: Policy, live: list[Rule], traffic: Sequence[Usage]) -> Iterator[LintFinding]:
    used: set[Place] = set()
    for usage in traffic:
        candidates = policy.candidates(usage.tool)
        used |= {rule.place for rule in candidates}
        count = f"{counted(usage.checks, 'check')} in {counted(usage.conversations, 'conversation')}"
        if not candidates:
            yield LintFinding(
                "warning", "undeclared-tool", usage.tool, f"has no rule, so it is refused; {count}", None
            )
        elif candidates == [policy.wildcard]:
            message = f'has no rule of its own, so the annotator of "*" decides; {count}'
            yield LintFinding("info", "undeclared-tool", usage.tool, message, candidates[0].place)
        elif usage.undeclared and all(rule.selector for rule in candidates):
            message = (
                f"has only selector rules, and {counted(usage.undeclared, 'check')} matched no rule; {count}"
            )
            yield LintFinding("info", "undeclared-tool", usage.tool, message, candidates[0].place)
    total = sum(usage.checks for usage in traffic)
    for rule in live:
        if rule.place not in used and rule.tool != "*":
            message = f"is never used: none of the {total:,} recorded checks is of this tool"
            yield LintFinding("info", "unused-rule", rule.subject, message, rule.place)
