"""The ways to repair a broken guard. Each closes counterexamples, one after another, until none is left."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from appalens.errors import InputError
from appalens.policy.checks.guards.patterns import Role
from appalens.policy.checks.guards.verify import Judgement, Verdict, verify
from appalens.policy.config import Guard
from appalens.policy.drafts.applying import Change, Fix, edited_policy
from appalens.policy.drafts.fixes import unused_name
from appalens.policy.drafts.stricter import BAN, Requirement, ban, needs_newer_runtime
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
    on_sink: Callable[[Rule], list[Change]]
    on_source: Callable[[Rule], list[Change]] = lambda rule: []
    source_role: Role = Role.AFTER
    authority: dict[str, Any] | None = None  # a person, who may still approve the call


def repairs(policy: Policy, broken: Judgement) -> Iterator[Repair]:
    """Those that leave the guard unbroken, the plainest first."""
    for way in _ways(policy, broken.guard):
        try:
            if repair := _follow(policy, broken, way):
                yield repair
        except InputError:  # the file's layout does not allow this one
            continue


def _ways(policy: Policy, guard: Guard) -> Iterator[_Way]:
    def requiring(kind: str, *need: str) -> Callable[[Rule], list[Change]]:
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
        )
    yield _Way(f"mark {{sinks}} as {BAN}", "No call that these rules decide can run any more.", ban)


def _recording(rule: Rule, effect: str) -> list[Change]:
    if rule.annotator:
        return []
    return [Change(rule, ("effects",), [*rule.raw.get("effects", ()), effect])]


def _follow(policy: Policy, judgement: Judgement, way: _Way) -> Repair | None:
    """Of the steps along this way, the first that gives the strongest verdict."""
    sinks: dict[Rule, list[Change]] = {}
    sources: dict[Rule, list[Change]] = {}
    best = None
    while judgement.moves:
        *earlier, last = judgement.moves
        reads = [move.call.rule for move in earlier if way.source_role in move.call.roles]
        known = len(sinks) + len(sources)
        sinks |= _edits(policy, [last.call.rule], way.on_sink)
        sources |= _edits(policy, reads, way.on_source)
        if len(sinks) + len(sources) == known:
            break
        fix = _fix(policy, way, sinks, sources)
        repaired = edited_policy(policy, [fix])
        (judgement,) = verify(repaired, [judgement.guard])
        if judgement.verdict is Verdict.HOLDS or (judgement.verdict is Verdict.DEPENDS and best is None):
            best = Repair(fix, repaired, judgement)
    if best and best.judgement.verdict is Verdict.DEPENDS:
        caution = f"{best.fix.caution} The guard is then not proved: it {best.judgement.reason}."
        return best._replace(fix=replace(best.fix, caution=caution))
    return best


def _edits(
    policy: Policy, met: Sequence[Rule], edit: Callable[[Rule], list[Change]]
) -> dict[Rule, list[Change]]:
    """`met` are rules of a draft, in which each has kept its name."""
    names = {rule.name for rule in met}
    firsts = {rule.name: rule for rule in reversed(policy.rules) if rule.name in names}
    return {rule: changes for rule in firsts.values() if (changes := edit(rule))}


def _fix(
    policy: Policy, way: _Way, sinks: dict[Rule, list[Change]], sources: dict[Rule, list[Change]]
) -> Fix:
    change = way.change.replace("{sinks}", listed(rule.name for rule in sinks))
    change = change.replace("{sources}", listed((rule.name for rule in sources), "or"))
    edits = [edit for changes in (*sinks.values(), *sources.values()) for edit in changes]
    binds = way.authority["name"] if way.authority else None
    caution = way.caution
    if needs_newer_runtime(policy, edits):
        caution += " Only a G3 runtime loads it; if G2 runs, draft again with that generation."
    return Fix(KIND, change, caution, edits, authority=way.authority, binds=binds)
