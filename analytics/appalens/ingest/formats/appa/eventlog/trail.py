"""How far the reading of one root has come, and the facts that it gives the store."""

from __future__ import annotations

from functools import lru_cache

from msgspec import Raw
from xxhash import xxh3_64_intdigest

from appalens.ingest.formats.appa.eventlog.facts import DispatchId
from appalens.ingest.formats.appa.eventlog.output import Output
from appalens.ingest.formats.appa.eventlog.state import RootState
from appalens.ingest.records import keyed
from appalens.ingest.records.check_values import RecordedLabel
from appalens.ingest.records.runtime_tables import Fact


class Trail:
    state: RootState  # from the opening fact on

    def __init__(self, root: str, output: Output) -> None:
        self.output, self.real_root, self.root = output, root, output.name("appa.trajectory.root", root)
        self.history = 0  # a hash of the root and its first batch, which differs after a reset
        self.follows: int | None = None  # the last batch, as later rows name it
        self.seq = self.step = self.records = 0
        self.is_recalling = False  # the row is in the store already
        self.waiting: list[Fact] = []  # not yet handed to the output
        # Several facts in a row name one dispatch. Format 2 stored its plain hash, so that is what is keyed,
        # and an upgrade can key the old ones.
        self._keyed = lru_cache(maxsize=16)(lambda plain: keyed.number(str(plain)))

    def hand_over_facts(self) -> None:
        for fact in self.waiting:
            fact.history = self.history  # known only from the first batch, which follows the opening
            self.output.add(fact)
        self.records += len(self.waiting)
        self.waiting.clear()

    def fact(self, trajectory: str | None, kind: str) -> Fact:
        self.step += 1
        trajectory = trajectory and self.output.name("appa.trajectory.id", trajectory)
        fact = Fact(self.root, self.history, self.step, trajectory, kind, self.follows, self.output.fidelity)
        if not self.is_recalling:
            self.waiting.append(fact)
        return fact

    def dispatch(self, dispatch: DispatchId) -> int:
        key = f"{dispatch.trajectory}/{dispatch.digest}/{dispatch.occurrence}"
        return self._keyed(xxh3_64_intdigest(key.encode(), self.history))

    def label(self, raw: Raw) -> RecordedLabel:
        return self.state.policy.label(bytes(raw))
