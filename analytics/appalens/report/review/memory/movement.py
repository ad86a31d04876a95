"""Whether a finding has moved since it was last counted, on the evidence that `compare` asks for."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from appalens.analysis.stats.changes import Difference, benjamini_hochberg, is_discovery, share_change
from appalens.english import listed
from appalens.policy.config import Baseline
from appalens.policy.finding_ids import gap_entry
from appalens.report.labels import REASONS
from appalens.report.values import percent


@dataclass(frozen=True)
class Movement:
    """Of the shares of a finding and its symptoms, one that clearly rose and one that clearly fell."""

    rise: Difference | None = None
    fall: Difference | None = None
    gained: tuple[str, ...] = ()  # what the finding covers now and did not before

    @property
    def gained_in_words(self) -> str:
        gaps = {gap_entry(code): f"blocks of the kind “{words}”" for code, words in REASONS.items()}
        return listed((gaps.get(entry, entry) for entry in self.gained), most=3)


def movements(then: Mapping[str, Baseline], now: Mapping[str, Baseline]) -> dict[str, Movement]:
    """The movement of each finding that is in both. The tests allow for how many there are of a kind."""
    common = [id for id in now if id in then]
    families: dict[str, list[tuple[str, Difference]]] = defaultdict(list)
    for id in common:
        for name, share in now[id].shares.items():
            if name in then[id].shares:
                kind = name.partition(":")[0]
                families[kind].append((id, share_change(then[id].shares[name], share)))

    clear: dict[tuple[str, str], Difference] = {}
    for family in families.values():
        q_values = benjamini_hochberg([change.p for _, change in family])
        for (id, change), q_value in zip(family, q_values, strict=True):
            if is_discovery(q_value):
                clear.setdefault((id, change.verdict(margin=0)), change)
    return {
        id: Movement(
            rise=clear.get((id, "up")),
            fall=clear.get((id, "down")),
            gained=tuple(sorted(now[id].meaning - then[id].meaning)),
        )
        for id in common
    }


def in_words(change: Difference) -> str:
    return f"from {percent(change.before)} to {percent(change.after)} of conversations"
