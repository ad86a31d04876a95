"""Counts what was read of a file, and lists what was rejected."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

MAX_LISTED_REJECTS = 1_000


@dataclass(frozen=True)
class Reject:
    line: int | None
    offset: int | None
    reason: str
    digest: str  # equal for two copies of one bad record
    is_cut_short: bool = False


@dataclass
class Tally:
    """The counts, rejections and warnings from reading a file, or a part of one."""

    formats: set[str] = field(default_factory=set)
    read: Counter[str] = field(default_factory=Counter)
    already_loaded: int = 0  # how many of those were known to be in the store, and so not decoded
    rejected: int = 0
    rejects: list[Reject] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)  # shown in the import's summary, but not as warnings
    skipped: str | None = None
    machine: str | None = None  # whose records it holds, if that is known

    @property
    def handled(self) -> int:
        """The number of records that were read or rejected."""
        return self.read.total() + self.rejected

    def extend(self, more: Tally) -> None:
        """Add the tally of another part of the same file."""
        self.formats |= more.formats
        self.read.update(more.read)
        self.already_loaded += more.already_loaded
        self.rejected += more.rejected
        in_order = sorted(self.rejects + more.rejects, key=lambda reject: reject.line or reject.offset or 0)
        self.rejects = in_order[:MAX_LISTED_REJECTS]
        self.warnings = list(dict.fromkeys(self.warnings + more.warnings))
        self.remarks += more.remarks
        self.machine = self.machine or more.machine
        self.skipped = None if self.formats else self.skipped or more.skipped
