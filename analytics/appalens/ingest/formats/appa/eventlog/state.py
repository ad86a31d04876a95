"""What a root has read and done so far: its policy, a label for each trajectory, and its effects."""

from __future__ import annotations

from collections import defaultdict

from appalens.ingest.formats.appa.eventlog.labels import Storable, meet, ranked, stored_text
from appalens.ingest.formats.appa.eventlog.policies import RecordedPolicy
from appalens.ingest.records.check_values import RecordedLabel, stand_in


class RootState:
    """Each change sets `changed`, which tells the reader that a later load must read this row again."""

    def __init__(self, policy: RecordedPolicy) -> None:
        self.policy = policy
        self.labels: dict[str, RecordedLabel] = {}
        self.effects: tuple[str, ...] = ()
        self.reserved_effects: tuple[str, ...] = ()
        self.changed = True
        self._ranks: defaultdict[str, set[str]] = defaultdict(set)  # all that each trajectory has met
        self._reservations: dict[int, tuple[str, ...]] = {}
        self._arguments: list[str] = []

    def move_to(self, policy: RecordedPolicy) -> None:
        """On a new trust chain a rank keeps its name, and one that is gone becomes the lowest."""
        chain = policy.chain
        if chain != self.policy.chain:
            for trajectory, label in self.labels.items():
                met = [chain.index(rank) if rank in chain else 0 for rank in self._ranks[trajectory]]
                trust = min(met) if met and chain else label.trust
                self.labels[trajectory] = ranked(trust, label.audience, chain)
        self.policy, self.changed = policy, True

    def set_label(self, trajectory: str, label: RecordedLabel) -> None:
        if self.labels.get(trajectory) != label:
            self.labels[trajectory], self.changed = label, True
        self._note_rank(trajectory, label)

    def admit(self, trajectory: str, label: RecordedLabel) -> RecordedLabel:
        self._note_rank(trajectory, label)
        before = self.labels[trajectory]
        after = meet(before, label)
        if after != before:
            self.labels[trajectory], self.changed = after, True
        return after

    def _note_rank(self, trajectory: str, label: RecordedLabel) -> None:
        if label.rank is not None and label.rank not in self._ranks[trajectory]:
            self._ranks[trajectory].add(label.rank)
            self.changed = True

    def commit(self, effects: tuple[str, ...]) -> None:
        if not set(effects).issubset(self.effects):
            self.effects, self.changed = tuple(sorted({*self.effects, *effects})), True

    def reserve(self, dispatch: int, effects: tuple[str, ...]) -> None:
        self._reservations[dispatch] = effects
        self._sum_reservations()

    def release(self, dispatch: int) -> tuple[str, ...]:
        """End a call's reservation, and give the effects that it had."""
        effects = self._reservations.pop(dispatch, ())
        if effects:
            self._sum_reservations()
        return effects

    def _sum_reservations(self) -> None:
        self.reserved_effects = tuple(sorted({name for each in self._reservations.values() for name in each}))
        self.changed = True

    def note_arguments(self, arguments: str) -> None:
        """Without the policy's text, a name is stored as it is only if no argument so far has held it."""
        self._arguments.append(arguments.lower())

    def stored_text(self, value: Storable) -> str:
        if self.policy.text is None:
            return stored_text(value, self.stored_name)
        return self.policy.stored_text(value)

    def stored_name(self, name: str) -> str:
        if self.policy.text is not None:
            return self.policy.name(name)
        return stand_in(name) if self._may_be_from_arguments(name) or self.policy.redacts(name) else name

    def _may_be_from_arguments(self, name: str) -> bool:
        if not name.isascii() or not name.isprintable() or '"' in name or "\\" in name:
            return True  # JSON could spell it otherwise
        pieces = name.lower().lstrip("@").replace(":", "/").split("/")
        return any(piece in arguments for piece in pieces if piece for arguments in self._arguments)
