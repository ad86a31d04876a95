"""The ways to repair a broken guard."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from appalens.errors import InputError
from appalens.policy.config import Guard
from appalens.policy.drafts.applying import Fix, RuleChange, edited_policy
from appalens.policy.drafts.fixes import unused_name
from appalens.policy.drafts.stricter import BAN, Requirement, ban, needs_newer_runtime
from appalens.policy.guards.kinds import CallKind, kinds_of_calls
from appalens.policy.guards.patterns import Role, narrowed, patterns_of, tools_of
from appalens.policy.guards.verify import Judgement, Verdict, verify, verify_usable
from appalens.policy.loading.readings import readings
from appalens.policy.model.audiences import EVERYONE
from appalens.policy.model.policy import Policy, Rule
from appalens.policy.wording import listed

KIND = "repair_guard"


class Repair(NamedTuple):
    fix: Fix
    policy: Policy  # once repaired
    judgement: Judgement  # holds or depends


@dataclass(frozen=True)
class _Way:
    change: str  # in words, with a place for the sinks and one for the sources
    caution: str
    on_sink: Callable[[Rule], list[RuleChange]]
    on_source: Callable[[Rule], list[RuleChange]] = lambda rule: []
    source_role: Role = Role.AFTER
    authority: dict[str, Any] | None = None  # a person, who may still approve the call
    is_last_resort: bool = False  # it blocks all that the others block


def repairs(policy: Policy, broken: Judgement) -> Iterator[Repair]:
    """Those that leave the guard unbroken, the plainest first."""
    guard, is_proved = broken.guard, False
    calls = _calls(policy, guard)
    sinks = _rules_of(policy, _open_sinks(policy, guard, calls[Role.NEVER]))
    for way in _ways(policy, guard):
        if way.is_last_resort and is_proved:
            continue
        on_sinks = _edits(sinks, way.on_sink)
        if all(rule.name != broken.runs[-1].call.rule.name for rule in on_sinks):
            continue  # it cannot close even the known way
        on_sources = _edits(_rules_of(policy, calls.get(way.source_role, ())), way.on_source)
        if repair := _tried(policy, guard, _fix(policy, way, on_sinks, on_sources)):
            is_proved |= repair.judgement.verdict is Verdict.HOLDS
            yield repair


def _tried(policy: Policy, guard: Guard, fix: Fix) -> Repair | None:
    try:
        repaired = edited_policy(policy, [fix])
    except InputError:  # the file's layout does not allow it
        return None
    (judgement,) = verify(repaired, [guard])
    if judgement.verdict is Verdict.BROKEN:
        return None
    if judgement.verdict is Verdict.DEPENDS:
        fix = replace(fix, caution=f"{fix.caution} The guard is then not proved: it {judgement.reason}.")
    return Repair(fix, repaired, judgement)


def _calls(policy: Policy, guard: Guard) -> dict[Role, list[CallKind]]:
    """The kinds of call that each of the guard's lists names, under every runtime."""
    found: dict[Role, list[CallKind]] = {}
    for role, patterns in patterns_of(guard).items():
        for reading in readings(policy, tools=["*".join(pattern.glob) for pattern in patterns]):
            kinds = kinds_of_calls(reading, tools_of([reading], patterns), {role: patterns})
            found.setdefault(role, []).extend(call for call in kinds if role in call.roles)
    return found


def _open_sinks(policy: Policy, guard: Guard, calls: Sequence[CallKind]) -> list[CallKind]:
    """The calls of those tools for which the guard, cut down to that tool, does not hold."""
    never = patterns_of(guard)[Role.NEVER]
    parts = {call.tool: replace(guard, never=narrowed(never, call.tool)) for call in calls}
    judgements = verify_usable(policy, list(parts.values())).judgements
    safe = {each.guard for each in judgements if each.verdict is Verdict.HOLDS}
    return [call for call in calls if parts[call.tool] not in safe]


def _rules_of(policy: Policy, calls: Iterable[CallKind]) -> list[Rule]:
    """As `policy` has them: a reading of it has rules of its own, with the same names."""
    names = {call.rule.name for call in calls}
    first_of_name: dict[str, Rule] = {}
    for rule in policy.rules:
        if rule.name in names:
            first_of_name.setdefault(rule.name, rule)
    return list(first_of_name.values())


def _edits(rules: Iterable[Rule], edit: Callable[[Rule], list[RuleChange]]) -> dict[Rule, list[RuleChange]]:
    return {rule: changes for rule in rules if (changes := edit(rule))}


def _ways(policy: Policy, guard: Guard) -> Iterator[_Way]:
    def requiring(kind: str, *need: str) -> Callable[[Rule], list[RuleChange]]:
        return lambda rule: Requirement(kind, frozenset(need)).added_to(policy, rule)

    def person(**permits: list[str]) -> dict[str, Any] | None:
        return {"name": name, "permits": permits} if guard.unless_person else None

    name = unused_name(policy, f"guard {guard.name[:40]}")
    unless = ", unless a person approves" if guard.unless_person else ""
    if guard.after:
        highest = policy.trust_chain[-1]
        yield _Way(
            f"make {{sinks}} require {highest}",
            "It is then blocked after any untrusted content, not only the guard's.",
            requiring("trust_floor", highest),
        )
        yield _Way(
            "make {sinks} require data that may reach public",
            "It is then blocked after any private data, not only the guard's.",
            requiring("includes", *EVERYONE),
        )
    for role in (Role.AFTER, Role.ALSO_AFTER):
        if getattr(guard, role):
            yield _Way(
                f"block {{sinks}} once {{sources}} has run{unless}",
                "An effect is shared with subagents, so a read by one of them blocks the call too.",
                requiring("no_prior", name),
                lambda rule: _recording(rule, name),
                role,
                person(effects_containing=[name]),
            )
    if guard.unless_person:
        yield _Way(
            "let {sinks} run only when a person approves",
            "Every call then waits for a person.",
            requiring("attention", name),
            authority=person(attention=[name]),
            is_last_resort=True,
        )
    yield _Way(
        f"mark {{sinks}} as {BAN}",
        "No call that these rules decide can run any more.",
        ban,
        is_last_resort=True,
    )


def _recording(rule: Rule, effect: str) -> list[RuleChange]:
    if rule.annotator:
        return []
    return [RuleChange(rule, ("effects",), [*rule.raw.get("effects", ()), effect])]


def _fix(
    policy: Policy, way: _Way, sinks: dict[Rule, list[RuleChange]], sources: dict[Rule, list[RuleChange]]
) -> Fix:
    change = way.change.replace("{sinks}", listed(_named(sinks)))
    change = change.replace("{sources}", listed(_named(sources), "or"))
    edits = [edit for changes in (*sinks.values(), *sources.values()) for edit in changes]
    binds = way.authority["name"] if way.authority else None
    caution = way.caution
    if needs_newer_runtime(policy, edits):
        caution += (
            " Only OpenAPPA 0.44 and later loads it; if an older one runs, draft again with its version."
        )
    return Fix(KIND, change, caution, edits, authority=way.authority, binds=binds)


def _named(rules: Iterable[Rule]) -> Iterator[str]:
    """Several rules of one tool are counted."""
    by_tool: dict[str, list[str]] = {}
    for rule in rules:
        by_tool.setdefault(rule.name.partition("(")[0], []).append(rule.name)
    for tool, names in by_tool.items():
        yield names[0] if len(names) == 1 else f"{tool} ({len(names)} rules)"
