"""Takes the rows of one root in the order of `seq`, and stops at the first that is missing or unreadable."""

from __future__ import annotations

from appalens.ingest.formats.appa.eventlog import facts
from appalens.ingest.formats.appa.eventlog.output import Output
from appalens.ingest.formats.appa.eventlog.policies import RecordedPolicies
from appalens.ingest.formats.appa.eventlog.walking import RootPlace, RootWalk, UnreadableRow


class RootReading:
    def __init__(self, root: str, policies: RecordedPolicies, output: Output, place: RootPlace) -> None:
        self.walk = RootWalk(root, policies, output, place)
        self.next_seq = 0
        self.fault: str | None = None  # of the row `next_seq`
        self._output = output
        self._early: dict[int, bytes] = {}  # an export need not be in order
        self._last_seq = -1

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
        try:
            while self.next_seq in self._early:
                self.walk.read(self.next_seq, self._early.pop(self.next_seq))
                self.next_seq += 1
        except UnreadableRow as fault:
            self.fault = str(fault)
            self._early.clear()

    def finish(self, last_seq: int = -1) -> None:
        """`last_seq` is that of the root's last row, if not all rows were added."""
        self.walk.finish()
        left_out = max(self._last_seq, last_seq) + 1 - self.next_seq
        if left_out > 0:
            self._output.lose(self.walk.root, self.next_seq, self.fault or "is missing", left_out)
