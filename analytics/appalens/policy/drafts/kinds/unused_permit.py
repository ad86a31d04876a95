"""An authority loses a permit that no recorded call needed. It is commented out with its last one."""

from __future__ import annotations

from collections.abc import Iterator

from appalens.policy.drafts import contracts
from appalens.policy.drafts.applying import Edit, PermitChange
from appalens.policy.drafts.draft import Draft, Kind
from appalens.policy.drafts.unneeded import Unneeded
from appalens.policy.drafts.workbench import Workbench
from appalens.policy.finding_ids import finding_id
from appalens.policy.model.audiences import describe
from appalens.policy.model.policy import Authority, Policy, Rule
from appalens.policy.wording import listed

_WORDS = {
    "trust_below": "calls that lack the rank {}",
    "audience_missing": "sending data to {}",
    "effects_containing": "calls after the effect {}",
    "prior_effects_containing": "calls without the effect {}",
    "attention": "the mark {}",
}


class Permit(Unneeded):
    """One thing that an authority may approve. `entry` is of a list whose entries stand each for itself."""

    def __init__(self, authority: Authority, key: str, entry: str | None) -> None:
        self.authority, self.key, self.entry = authority, key, entry
        self.subject = ":".join(filter(None, (authority.name, key, entry)))

    @classmethod
    def find(cls, bench: Workbench) -> list[Permit]:
        """Those of the root file, as an included authority cannot be overridden."""
        found = []
        for authority in bench.policy.authorities.values():
            written = authority.raw.get("permits", {}) if authority.place.file == bench.policy.root else {}
            for key in filter(written.get, _WORDS):
                entries = [None] if key in ("trust_below", "audience_missing") else written[key]
                found += [cls(authority, key, entry) for entry in entries]
        return found


def drafts(bench: Workbench, permit: Permit, policy: Policy) -> Iterator[Draft]:
    authority, key, entry = permit.authority, permit.key, permit.entry
    written = authority.raw["permits"][key]
    left = [each for each in written if each != entry] if entry else None
    what = _WORDS[key].format(
        entry or (describe(frozenset(written)) if isinstance(written, list) else written)
    )
    caution = "An approval that is needed only now and then, as in an emergency, is gone too."
    edits: list[Edit] = [PermitChange(authority, key, left or None)]
    if orphans := _left_without_approver(policy, permit):
        caution += (
            f" Nobody else may approve {listed(rule.name for rule in orphans)}, so it is marked blocked."
        )
        edits += [
            edit for rule in orphans for edit in contracts.changes(rule, contracts.banned(policy, rule))
        ]
    yield Draft(
        id=finding_id(KIND.name, permit.subject),
        change=f"stop {authority.name} approving {what}",
        caution=caution,
        edits=edits,
        closes=f"approval of {what}",
    )


def _left_without_approver(policy: Policy, permit: Permit) -> list[Rule]:
    others = [each for each in policy.authorities.values() if each.name != permit.authority.name]

    def is_lost(mark: str) -> bool:
        return permit.entry in (mark, "*") and not any(each.grants(mark) for each in others)

    rules = policy.written_rules if permit.key == "attention" else ()
    return [
        rule for rule in rules if not contracts.is_banned(rule) and any(map(is_lost, rule.requires.attention))
    ]


KIND = Kind("unused_permit", Permit, drafts)
