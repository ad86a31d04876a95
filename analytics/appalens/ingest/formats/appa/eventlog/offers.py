"""Follows a root's offers from the denial that made them to the call that ran."""

from __future__ import annotations

from typing import NamedTuple

from appalens.ingest.formats.appa.eventlog.facts import CallPosition
from appalens.ingest.records.check_values import Plan


class OpenOffer(NamedTuple):
    denied: CallPosition
    plan: Plan
    seq: int


class Remedy(NamedTuple):
    offer: str  # the denial's own offer, where further ones followed it
    plan: Plan  # all that was carried out
    seqs: tuple[int, ...]


class Offers:
    def __init__(self) -> None:
        self._open: dict[str, OpenOffer] = {}
        self._accepted: dict[CallPosition, Remedy] = {}

    def open(self, offer: str, denied: CallPosition, plan: Plan, seq: int) -> None:
        self._open[offer] = OpenOffer(denied, plan, seq)

    def close(self, offer: str) -> None:
        self._open.pop(offer, None)

    def accept(self, offer: str, seq: int) -> None:
        if found := self._open.get(offer):
            earlier = self._accepted.get(found.denied, Remedy(offer, Plan(), ()))
            seqs = (*earlier.seqs, found.seq, seq)
            self._accepted[found.denied] = Remedy(earlier.offer, _both(earlier.plan, found.plan), seqs)

    def use(self, offer: str) -> Remedy | None:
        found = self._open.pop(offer, None)
        if found is None:
            return None
        return self.use_for(found.denied) or Remedy(offer, found.plan, ())

    def use_for(self, denied: CallPosition) -> Remedy | None:
        return self._accepted.pop(denied, None)

    def seqs(self) -> set[int]:
        """The rows that a retry still to come would need."""
        accepted = {seq for remedy in self._accepted.values() for seq in remedy.seqs}
        return accepted | {offer.seq for offer in self._open.values()}


def _both(first: Plan, second: Plan) -> Plan:
    return Plan(
        accepts=first.accepts or second.accepts,
        authorities=tuple(sorted({*first.authorities, *second.authorities})),
        covers=tuple(dict.fromkeys(first.covers + second.covers)),
        input_sanitizer=first.input_sanitizer or second.input_sanitizer,
        output_sanitizer=first.output_sanitizer or second.output_sanitizer,
        withholds=first.withholds or second.withholds,
        returns=first.returns or second.returns,
    )
