"""Reads back what `as_json` wrote of an earlier review."""

from __future__ import annotations

from datetime import datetime
from pathlib import Path
from typing import Annotated

import msgspec

from appalens.analysis.stats.shares import AffectedShare
from appalens.errors import InputError
from appalens.policy.config import Baseline
from appalens.policy.loading.sources import read_text

_Count = Annotated[int, msgspec.Meta(ge=0)]


class _SavedShare(msgspec.Struct):
    affected: _Count
    among: _Count
    since: datetime | None = None


class SavedBaseline(msgspec.Struct):
    covers: list[str]
    measured: dict[str, _SavedShare]

    def read(self) -> Baseline:
        shares = {
            name: AffectedShare(each.affected, each.among, each.since and each.since.replace(tzinfo=None))
            for name, each in self.measured.items()
        }
        return Baseline(frozenset(self.covers), shares)


class SavedFinding(msgspec.Struct):
    id: str
    kind: str
    status: str
    title: str
    size: str
    baseline: SavedBaseline
    decided_on: SavedBaseline | None = None


class _Period(msgspec.Struct):
    last_time: datetime | None


class SavedReview(msgspec.Struct):
    period: _Period
    filters: dict[str, str]
    findings: list[SavedFinding]
    more_findings: list[SavedFinding]
    decided: list[SavedFinding]
    unlisted: list[SavedFinding]
    only_finding: str | None = None

    @property
    def last_time(self) -> datetime | None:
        return self.period.last_time and self.period.last_time.replace(tzinfo=None)

    def by_id(self) -> dict[str, SavedFinding]:
        return {
            each.id: each for each in (*self.findings, *self.more_findings, *self.decided, *self.unlisted)
        }


def read_review(path: Path) -> SavedReview:
    return parse_review(read_text(path), str(path))


def parse_review(text: str, name: str) -> SavedReview:
    try:
        return msgspec.json.decode(text, type=SavedReview)
    except msgspec.DecodeError as error:
        raise InputError(
            f"{name} is no review whose findings have ids ({error}); "
            "give a file that `appalens review -o FILE.json` wrote"
        ) from None
