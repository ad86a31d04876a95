"""Which policy replaced which, and which machines run another policy than the rest."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

from appalens.analysis.scope import Scope
from appalens.store.database import Database


class RunPolicy(NamedTuple):
    """The ids that count as one policy, as they share a name or a text."""

    label: str
    ids: tuple[str, ...]


class Installation(NamedTuple):
    """One of a machine's runtimes. Those for Codex and OpenCode have policies of their own."""

    machine: str | None
    program: str | None


@dataclass(frozen=True)
class Deployment:
    """One stretch of time in which a machine ran a policy. The event log alone gives no times."""

    on: Installation | None  # None for all machines taken as one
    policy: RunPolicy
    conversations: int
    took_over: datetime | None
    last_time: datetime | None
    is_installed: bool  # known from the runtime's own records, which belong to one machine alone

    @property
    def machine(self) -> str | None:
        return self.on.machine if self.on else None

    def began_after(self, other: Deployment, share: float) -> bool:
        """Whether it began once this share of the other's time had passed."""
        moment = other.time_at(share)
        return bool(moment and self.took_over and self.took_over > moment)

    def ended_before(self, other: Deployment, share: float) -> bool:
        moment = other.time_at(share)
        return bool(moment and self.last_time and self.last_time <= moment)

    def time_at(self, share: float) -> datetime | None:
        if self.took_over is None or self.last_time is None:
            return None
        return self.took_over + (self.last_time - self.took_over) * share


class Replacement(NamedTuple):
    old: Deployment
    new: Deployment


class History:
    """The deployments that have checks in a scope."""

    def __init__(self, db: Database, scope: Scope) -> None:
        self._pooled: list[Deployment] = []
        self._of_machines: dict[Installation, list[Deployment]] = defaultdict(list)
        rows = db.rows("scope/deployments", scope=scope.value)
        for is_pooled, machine, program, label, ids, *figures in rows:
            on = None if is_pooled else Installation(machine, program)
            line = self._of_machines[on] if on else self._pooled
            _extend(line, Deployment(on, RunPolicy(label, tuple(ids)), *figures))
        for line in (self._pooled, *self._of_machines.values()):
            if _ends_with_a_straggler(line):
                line.pop()

        self._replacements = [
            Replacement(old, new) for line in self._of_machines.values() for old, new in pairwise(line)
        ]
        # Where a new policy comes with new machines, as with containers, no machine sees the change.
        seen = {frozenset((each.old.policy, each.new.policy)) for each in self._replacements}
        self._replacements += [
            Replacement(old, new)
            for old, new in pairwise(self._pooled)
            if frozenset((old.policy, new.policy)) not in seen and _took_over(old, new)
        ]

    @property
    def policies(self) -> list[RunPolicy]:
        """In the order in which they last took over."""
        return list(dict.fromkeys(each.policy for each in reversed(self._pooled)))[::-1]

    def last_change(self) -> tuple[RunPolicy, RunPolicy] | None:
        """The policy that most recently came into use, and before it the one that it replaced.

        A change dates from the first machine that made it, so one that catches up late is no new change.
        """
        last_of_machines = {each.new.on: each for each in self._replacements}.values()
        if not last_of_machines:
            return None

        def recency(policy: RunPolicy) -> tuple[datetime, int]:
            times = [each.new.took_over or datetime.min for each in self._last_moves_to(policy.ids)]
            return min(times), len(times)

        new = max((each.new.policy for each in last_of_machines), key=recency)
        return _commonest(each.old for each in last_of_machines if each.new.policy == new), new

    def current(self) -> RunPolicy | None:
        """The policy that came into use last or, where none replaced another, that of most machines."""
        change = self.last_change()
        return change[1] if change else next(iter(self.running()), None)

    def replaced_by(self, ids: Collection[str]) -> RunPolicy | None:
        """The policy that this one replaced on most machines, the last time that it came into use there."""
        moves = self._last_moves_to(ids)
        return _commonest(each.old for each in moves) if moves else None

    def _last_moves_to(self, ids: Collection[str]) -> list[Replacement]:
        moves = (each for each in self._replacements if not set(each.new.policy.ids).isdisjoint(ids))
        return list({each.new.on: each for each in moves}.values())

    def running(self) -> dict[RunPolicy, list[Deployment]]:
        """The last deployment of each machine, by policy. The policy of most machines comes first.

        A server that has been silent since its policy was replaced is left out. A laptop may only be idle.
        """
        found = defaultdict(list)
        for *_, last in self._of_machines.values():
            successors = [each.new for each in self._replacements if each.old.policy == last.policy]
            if last.is_installed:
                successors = [new for new in successors if new.on is None]
            if not any(last.ended_before(new, 0.1) for new in successors):
                found[last.policy].append(last)
        return dict(sorted(found.items(), key=lambda item: _weight(item[1]), reverse=True))


def _extend(line: list[Deployment], deployment: Deployment) -> None:
    """A new id for the same policy is no change."""
    if not line or line[-1].policy != deployment.policy:
        line.append(deployment)
        return
    line[-1] = replace(
        line[-1],
        conversations=line[-1].conversations + deployment.conversations,
        last_time=deployment.last_time or line[-1].last_time,
    )


def _ends_with_a_straggler(line: list[Deployment]) -> bool:
    """One conversation under the replaced policy may be a slow replica's, and is no rollback yet."""
    if len(line) < 3:
        return False
    return line[-1].policy == line[-3].policy and line[-1].conversations == 1 and not line[-1].is_installed


def _took_over(old: Deployment, new: Deployment) -> bool:
    """A server's new policy may start on a few replicas. A laptop that joins later replaces nothing."""
    if not new.began_after(old, 0.25):
        return False
    return not new.is_installed or (new.began_after(old, 0.5) and old.ended_before(new, 0.5))


def _commonest(deployments: Iterable[Deployment]) -> RunPolicy:
    return Counter(each.policy for each in deployments).most_common(1)[0][0]


def _weight(deployments: list[Deployment]) -> tuple[int, int]:
    return len(deployments), sum(each.conversations for each in deployments)
