"""Two runtimes that share the traffic, and the files that they write."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from datetime import UTC, date, datetime, time
from heapq import heappop, heappush
from itertools import count
from math import inf
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from .data_folder import DataFolder
from .encodings import Json, Protobuf
from .files import Exporter
from .meters import Meter
from .records import DAY, HOUR, SECOND, Trace
from .rules import Policy
from .runtime import Runtime

Folder = str | os.PathLike[str] | None

_RESTARTS = ((0.25, 0.82), (0.61,))  # of each runtime, as fractions of the whole period
MACHINES = len(_RESTARTS)


class Folders(NamedTuple):
    json: Folder
    protobuf: Folder
    data: Folder
    continues: bool = False  # whether `data` keeps what it holds


class Calendar:
    def __init__(self, start: date, days: int) -> None:
        self.midnight = int(datetime.combine(start, time(), UTC).timestamp()) * SECOND
        self.days = days

    def at(self, fraction: float) -> int:
        """The time by which that fraction of the working hours, 8:00 to 18:00 UTC, has passed."""
        day, part = divmod(fraction * self.days, 1)
        return self.midnight + int(day) * DAY + int((8 + 10 * part) * HOUR)


class Fleet(ExitStack):
    """Exports the traces of overlapping conversations in the order of time, and counts them in metrics."""

    def __init__(
        self, folders: Folders, policies: Sequence[Policy], calendar: Calendar, random: Random
    ) -> None:
        super().__init__()
        self._exporters = [
            self.enter_context(Exporter(Path(folder), encoding))
            for folder, encoding in ((folders.json, Json()), (folders.protobuf, Protobuf()))
            if folder is not None
        ]
        self._data = None
        if folders.data is not None:
            self._data = self.enter_context(DataFolder(Path(folders.data), policies, folders.continues))
        self._meters = [
            Meter(
                calendar.midnight + random.randrange(HOUR),
                list(map(calendar.at, restarts)),
                self._export_metrics,
            )
            for restarts in _RESTARTS
        ]
        self._pending: list[tuple[int, int, Meter, Trace]] = []
        self._order = count()

    def add(self, machine: int, conversation: Runtime) -> None:
        if self._data:
            self._data.conversation(conversation.root, conversation.steps)
        for trace in conversation.traces:
            heappush(self._pending, (trace.spans[-1].end, next(self._order), self._meters[machine], trace))

    def export_until(self, now: float) -> None:
        while self._pending and self._pending[0][0] < now:
            end, _, meter, trace = heappop(self._pending)
            meter.record(end, trace.measurements)
            for exporter in self._exporters:
                exporter.spans(trace.spans)
            if self._data:
                self._data.spans(trace.spans)

    def shut_down(self) -> None:
        self.export_until(inf)
        for meter in self._meters:
            meter.flush()

    def _export_metrics(self, metrics: list[dict[str, Any]]) -> None:
        for exporter in self._exporters:
            exporter.metrics(metrics)
