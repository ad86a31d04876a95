"""The true causes, flows and changes, from what happened in each conversation and never from its files."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from ..decisions import State, decide
from ..labels import ANY_RANK, Label
from ..rules import Contract, Policy
from ..runtime import Runtime
from ..steps import Finished, Forked, Proposed, Returned, Step

Read = tuple[str, Label]  # a tool, and the label of its result


class Truth:
    def __init__(self, against: Policy, candidates: Sequence[Policy]) -> None:
        self._against, self._candidates = against, candidates
        self._tables: dict[str, Counter[tuple[Any, ...]]] = defaultdict(Counter)

    def add(self, conversation: Runtime) -> None:
        for step, reads in _with_reads(conversation.steps):
            self._count(step, reads)
        for candidate in self._candidates:
            for step, change in _changes(conversation.steps, self._against, candidate):
                self._tables["changes"][candidate.name, step.call.tool, _was(step), change] += 1

    def figures(self) -> dict[str, list[dict[str, Any]]]:
        keys = {
            "causes": ("policy_id", "tool", "gap", "causes"),
            "flows": ("policy_id", "source", "sink", "label"),
            "annotations": ("annotator", "tool", "unrestricted"),
            "changes": ("candidate", "tool", "was", "change"),
        }
        return {
            table: [
                dict(zip(names, key, strict=True), checks=checks)
                for key, checks in sorted(self._tables[table].items())
            ]
            for table, names in keys.items()
        }

    def _count(self, step: Proposed, reads: set[Read]) -> None:
        if step.contract is None or step.check.error:
            return
        policy_id, tool = step.policy.id, step.call.tool
        if annotator := step.contract.annotator:
            self._tables["annotations"][annotator, tool, _restricts_nothing(step.contract)] += 1
        for gap in step.check.gaps:
            causes = {source for source, result in reads if _causes(result, gap, step)}
            self._tables["causes"][policy_id, tool, gap, tuple(sorted(causes))] += 1
        if step.check.outcome == "allowed":
            flows = {(source, "untrusted") for source, result in reads if result.trust != ANY_RANK}
            flows |= {(source, "private") for source, result in reads if result.audience}
            self._tables["flows"].update((policy_id, source, tool, label) for source, label in flows)


def _restricts_nothing(contract: Contract) -> bool:
    return contract.result == Label() and contract.floor is None and contract.readers is None


def _causes(result: Label, gap: str, step: Proposed) -> bool:
    assert step.contract
    alone = decide(step.policy, step.contract, State(result))
    return gap in ("trust_floor", "includes") and alone is not None and gap in alone.gap_kinds


def _with_reads(steps: Sequence[Step]) -> Iterator[tuple[Proposed, set[Read]]]:
    """Each check, with the results whose labels had reached its trajectory."""
    reads: dict[str, set[Read]] = defaultdict(set)
    for step in steps:
        match step:
            case Proposed():
                yield step, reads[step.trajectory]
            case Finished(release, label) if label is not None:
                reads[release.trajectory].add((release.call.tool, label))
            case Forked(spawn, child):
                reads[child] = set(reads[spawn.trajectory])
            case Returned(fork, label) if label is not None:
                reads[fork.spawn.trajectory] |= reads[fork.child]


def _changes(steps: Sequence[Step], against: Policy, candidate: Policy) -> Iterator[tuple[Proposed, str]]:
    """What becomes of each decision of `against` if `candidate` serves in its place.

    A call that ran runs again unless it is blocked, and fails again if it failed. A denied call that is now
    allowed succeeds at once, unless its retry is on record, which then stands for it. A call that is still
    running rules out those that exclude its effects.
    """
    retried = {
        step.remedy.denial
        for step in steps
        if isinstance(step, Proposed) and step.remedy and step.check.outcome == "allowed"
    }
    labels: dict[str, Label] = defaultdict(lambda: candidate.starting_label)
    effects = frozenset[str]()
    running: dict[Proposed, Contract] = {}
    for step in steps:
        succeeded = None
        match step:
            case Proposed() if step.contract and not step.check.error:
                contract = candidate.contract(step.call) if step.policy is against else step.contract
                assert contract, "a candidate must keep every tool declared"
                change = "unchanged"
                if step.policy is against:
                    reserved = frozenset(effect for each in running.values() for effect in each.effects)
                    decision = decide(candidate, contract, State(labels[step.trajectory], effects, reserved))
                    assert decision, "a candidate must name a source for each audience that it compares"
                    change = _change(step, decision.gap_kinds, decision.narrowing)
                    yield step, change
                if step.check.outcome == "allowed" and change != "now_blocked":
                    running[step] = contract
                elif change == "now_allowed" and step not in retried:
                    succeeded = step.trajectory, contract
            case Finished(release, label) if label is not None and release in running:
                succeeded = release.trajectory, running.pop(release)
            case Finished(release):
                running.pop(release, None)
            case Forked(spawn, child):
                labels[child] = labels[spawn.trajectory]
            case Returned(fork, label) if label is not None:
                labels[fork.spawn.trajectory] = labels[fork.spawn.trajectory].met_with(labels[fork.child])
        if succeeded:
            trajectory, done = succeeded
            labels[trajectory] = labels[trajectory].met_with(done.result)
            effects |= done.effects


def _change(step: Proposed, gaps: tuple[str, ...], narrowing: bool) -> str:
    was = _was(step)
    if was == "spawn":
        return "unchanged"
    if was == "blocked":
        if gaps:
            return "unchanged" if gaps == step.check.gaps else "still_blocked"
        return "now_narrows" if narrowing else "now_allowed"
    denial = step.remedy.denial.check if step.remedy else None
    if gaps and not (denial and gaps == denial.gaps):
        return "now_blocked"
    if was == "narrowing":
        return "unchanged" if narrowing else "now_allowed"
    return "now_narrows" if narrowing and not (denial and denial.narrowing) else "unchanged"


def _was(step: Proposed) -> str:
    if step.check.outcome == "allowed":
        return "allowed"
    if step.check.gaps:
        return "blocked"
    return "narrowing" if step.check.narrowing else "spawn"
