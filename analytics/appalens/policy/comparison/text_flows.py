"""The flows of one source and one sink that an edit opens, told from the two texts alone."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from enum import IntEnum

from appalens.policy.comparison.simulate import Opened
from appalens.policy.evaluation.decisions import Branch, CallDecision
from appalens.policy.evaluation.evaluate import Evaluator
from appalens.policy.model.answers import YES
from appalens.policy.model.names import is_canonical, resolve
from appalens.policy.model.policy import Policy

_REMEDIES = ("authority", "sanitizer")


class _Way(IntEnum):
    """How far a call gets. The names are those of `Opened.now`."""

    BARRED = 0
    WITH_REMEDY = 1
    MAY_RUN = 2
    RUNS = 3


def nameable_tools(seen: Iterable[str], *policies: Policy) -> list[str]:
    """The canonical ids among the tools that were seen, then those of the other rules."""
    tools = list(seen)
    for policy in policies:
        host = policy.hosts[0] if len(policy.hosts) == 1 else None
        tools += [resolve(rule.tool, host) for rule in policy.rules]
    return list(filter(is_canonical, dict.fromkeys(tools)))


def opened_by_text(
    old: Evaluator, new: Evaluator, tools: Sequence[str], *, sinks: Collection[str] | None = None
) -> Iterator[Opened]:
    """Each call, by itself or after one source, that gets further under `new`.

    With the policies swapped, these are the flows that the edit closes.
    """
    both = {tool: [*old.policy.candidates(tool), *new.policy.candidates(tool)] for tool in tools}
    declared = [tool for tool in tools if old.policy.candidates(tool) and new.policy.candidates(tool)]
    reads = [tool for tool in declared if any(rule.delta for rule in both[tool])]
    sources = [tool for tool in declared if any(rule.delta or rule.effects for rule in both[tool])]
    for sink in tools if sinks is None else sinks:
        if _gain(old, new, None, sink):
            earlier: Sequence[str | None] = [None, *reads]
        elif any(rule.requires for rule in both.get(sink, ())):
            earlier = sources
        else:
            continue
        for source in earlier:
            if way := _gain(old, new, source, sink):
                yield Opened(source, sink, None, way.name.lower())


def _gain(old: Evaluator, new: Evaluator, source: str | None, sink: str) -> _Way | None:
    """How the call gets through under `new`, if some rule lets it further than before."""
    needed = {effect for rule in new.policy.candidates(sink) for effect in rule.requires.prior}
    was, now = _check(old, source, sink, needed), _check(new, source, sink, needed)
    pairs: list[tuple[Branch | None, Branch | None]]
    pairs = [(_counterpart(branch, was), branch) for branch in now.branches]
    pairs += [(branch, _counterpart(branch, now)) for branch in was.branches]
    gains = [way for before, after in pairs if before and after and (way := _further(before, after))]
    if not gains:
        return None
    return max(gains) if now.passes is YES else min(max(gains), _Way.MAY_RUN)


def _check(evaluator: Evaluator, source: str | None, sink: str, effects: Collection[str]) -> CallDecision:
    """The sink after the source, and after whatever records the `effects` that must come first."""
    lattice, state = evaluator.lattice, evaluator.start
    for effect in sorted(effects):
        if recorder := next((rule for rule in evaluator.policy.rules if effect in rule.effects), None):
            state = lattice.meet(state, lattice.effects_only(lattice.result(recorder)))
    if source is not None:
        state = lattice.meet(state, evaluator.result(source))
    return evaluator.check(state, sink)


def _counterpart(branch: Branch, other: CallDecision) -> Branch | None:
    """The branch of the rule with the same name or, without one, that of the most general rule."""
    alike = [each for each in other.branches if each.generation == branch.generation]
    for each in alike:
        if each.rule and branch.rule and each.rule.name == branch.rule.name:
            return each
    return alike[-1] if alike else None


def _further(before: Branch, after: Branch) -> _Way | None:
    if _way(after) > _way(before):
        return _way(after)
    is_as_doubtful = _way(before) is _way(after) is _Way.MAY_RUN
    if is_as_doubtful and after.offered(*_REMEDIES) and not before.offered(*_REMEDIES):
        return _Way.WITH_REMEDY
    return None


def _way(branch: Branch) -> _Way:
    if branch.passes is YES:
        return _Way.RUNS
    if branch.passes:
        return _Way.MAY_RUN
    return _Way.WITH_REMEDY if branch.offered(*_REMEDIES) else _Way.BARRED
