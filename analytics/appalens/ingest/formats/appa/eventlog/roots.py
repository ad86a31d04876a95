"""Takes the rows of one root in the order of `seq`, and stops at the first that is missing or unreadable."""

from __future__ import annotations

from msgspec import DecodeError

from appalens.ingest.formats.appa.eventlog import facts
from appalens.ingest.formats.appa.eventlog.output import Output
from appalens.ingest.formats.appa.eventlog.policies import RecordedPolicies
from appalens.ingest.formats.appa.eventlog.results import Results
from appalens.ingest.formats.appa.eventlog.trail import Trail
from appalens.ingest.formats.appa.eventlog.walking import RootPlace, RootWalk
from appalens.ingest.records.rows import MALFORMED

STEPS_PER_ROW = 2**20


class RootReading:
    """Give it the rows with `add`, then call `finish`.

    To go on where an earlier load ended, first give it that load's `lasting` rows with `recall`.
    """

    def __init__(self, root: str, policies: RecordedPolicies, output: Output, place: RootPlace) -> None:
        self.trail = Trail(root, output)
        self.walk, self._results = RootWalk(self.trail, policies, place), Results(self.trail)
        self._handlers = self.walk.handlers() | self._results.handlers()
        self.next_seq = 0
        self.fault: str | None = None  # of the row `next_seq`. It quotes nothing from the row.
        self._output = output
        self._early: dict[int, bytes] = {}  # an export need not be in order
        self._last_seq = -1
        self._lasting: set[int] = set()

    def add(self, seq: int, data: bytes) -> None:
        if self._output.only_calls_to:
            for call in facts.calls_in_row(data):
                self._output.only_calls_to(call.tool, call.arguments)
            self.next_seq = seq + 1
            return
        self._last_seq = max(self._last_seq, seq)
        if self.fault or seq < self.next_seq:
            return
        self._early[seq] = data
        while self.next_seq in self._early:
            self.fault = self._read(self.next_seq, self._early.pop(self.next_seq))
            if self.fault:
                return self._early.clear()
            self.next_seq += 1

    def recall(self, seq: int, data: bytes) -> bool:
        """Take up what a row that is already in the store did to the root. False if it is unreadable."""
        self.trail.is_recalling = True
        fault = self._read(seq, data)
        self.trail.is_recalling = False
        return not fault

    def _read(self, seq: int, data: bytes) -> str | None:
        """Gives what is wrong with the row, if anything."""
        if data.startswith(facts.ENCRYPTED):
            return "is encrypted"
        trail = self.trail
        trail.seq, trail.step = seq, seq * STEPS_PER_ROW
        try:
            for fact in facts.decode_row(data):
                self._handlers[type(fact)](fact)
        except (DecodeError, *MALFORMED):
            trail.waiting.clear()
            if self.walk.batch_seq == seq:
                self.walk.checks = []
            return "is corrupt"
        if self.walk.opening and trail.state.changed:
            self._lasting.add(seq)
            trail.state.changed = False
        if trail.waiting and trail.history:
            trail.hand_over_facts()
        return None

    def lasting(self) -> list[int]:
        """The rows on which the reading of any later one depends."""
        return sorted(self._lasting | self.walk.offers.seqs() | set(self._results.softened.values()))

    def finish(self, last_seq: int = -1) -> None:
        """`last_seq` is that of the root's last row, if not all rows were added."""
        self.walk.close_batch()
        left_out = max(self._last_seq, last_seq) + 1 - self.next_seq
        if left_out > 0:
            self._output.lose(self.trail.root, self.next_seq, self.fault or "is missing", left_out)
