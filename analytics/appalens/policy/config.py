"""Reads `appalens.toml`: the decisions on findings, and the guards that a policy must keep."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from enum import StrEnum
from pathlib import Path

from appalens.analysis.stats.shares import AffectedShare
from appalens.errors import UsageError
from appalens.policy.loading.typed_table import TypedTable
from appalens.policy.model.places import Place, PolicyError, TomlFile
from appalens.policy.model.releases import releases_of

FILE_NAME = "appalens.toml"


class DecidedAs(StrEnum):
    INTENDED = "intended"
    FIX = "fix"
    LATER = "later"


@dataclass(frozen=True)
class Baseline:
    """A finding as it stood at one time, to tell later whether it has changed."""

    meaning: frozenset[str] = frozenset()
    shares: Mapping[str, AffectedShare] = field(default_factory=dict)  # of each symptom


@dataclass(frozen=True)
class Decision:
    finding: str  # its id
    verdict: DecidedAs
    reason: str
    until: date | None  # the last day on which it holds
    baseline: Baseline | None  # `appalens decide` writes one; a decision typed by hand may have none
    place: Place

    @property
    def has_expired(self) -> bool:
        return self.until is not None and self.until < datetime.now(UTC).date()


@dataclass(frozen=True)
class Guard:
    """What must not happen. The patterns are as written."""

    name: str
    after: tuple[str, ...]  # empty: always
    also_after: tuple[str, ...]
    never: tuple[str, ...]
    unless_person: bool
    place: Place = field(compare=False)
    trusting: tuple[str, ...] = ()  # the annotators and sanitizers that are taken to do their job


@dataclass(frozen=True)
class Config:
    path: Path | None = None  # None where there is no file
    decisions: tuple[Decision, ...] = ()
    guards: tuple[Guard, ...] = ()
    runtime: str | None = None  # the version of OpenAPPA that runs the policy


def parse_config(path: Path, text: str) -> Config:
    document = TomlFile(str(path), text)
    top = TypedTable(document, (), document.data)
    _allow_only(top, "runtime", "decision", "guard")
    if (runtime := top.get("runtime", str)) is not None:
        try:
            releases_of(runtime)
        except UsageError:
            top.fail("runtime", f'cannot be {runtime!r}; give the version of OpenAPPA, such as "0.35.1"')
    decisions = [_decision(entry) for entry in top.tables("decision")]
    guards = [_guard(entry) for entry in top.tables("guard")]
    _refuse_repeats("a decision on", [(each.finding, each.place) for each in decisions])
    _refuse_repeats("a guard named", [(each.name, each.place) for each in guards])
    return Config(path, tuple(decisions), tuple(guards), runtime)


def _decision(entry: TypedTable) -> Decision:
    _allow_only(entry, "finding", "verdict", "reason", "until", "covers", "measured")
    finding = entry.required("finding")
    verdict = entry.choice("verdict", list(DecidedAs)) or entry.fail("verdict", "is missing")
    until = entry.data.get("until")
    if until is not None and type(until) is not date:
        entry.fail("until", "must be a date with no quotes and no time, such as 2027-03-01")
    baseline = None
    if "covers" in entry or "measured" in entry:
        measured = entry.table("measured")
        baseline = Baseline(entry.names("covers"), {key: _share(measured.table(key)) for key in measured})
    return Decision(finding, DecidedAs(verdict), entry.required("reason"), until, baseline, entry.place())


def _share(entry: TypedTable) -> AffectedShare:
    _allow_only(entry, "affected", "among", "since")
    affected, among, since = entry.get("affected", int), entry.get("among", int), entry.data.get("since")
    if affected is None or among is None or not 0 <= affected <= among:
        entry.fail("affected", "must be a count from 0 up to `among`")
    if since is not None and not isinstance(since, datetime):
        entry.fail("since", "must be a time with no quotes, such as 2027-03-01T09:00:00")
    return AffectedShare(affected, among, since)


def _guard(entry: TypedTable) -> Guard:
    _allow_only(entry, "name", "after", "also_after", "never", "unless", "trusting")
    name = entry.required("name")
    for key in ("after", "also_after", "never"):
        if key in entry and not entry.strings(key):
            entry.fail(key, "is empty; list at least one tool")
    if "never" not in entry:
        entry.fail("never", "is missing")
    if "also_after" in entry and "after" not in entry:
        entry.fail("also_after", "needs `after` beside it")
    return Guard(
        name=name,
        after=tuple(entry.strings("after")),
        also_after=tuple(entry.strings("also_after")),
        never=tuple(entry.strings("never")),
        unless_person=entry.choice("unless", ["person"]) is not None,
        place=entry.place(),
        trusting=tuple(entry.strings("trusting")),
    )


def _allow_only(entry: TypedTable, *keys: str) -> None:
    """Checked first, so that a misspelt key is named rather than the one that it leaves missing."""
    for key in entry:
        if key not in keys:
            raise PolicyError(entry.place(key), f"unknown key {key!r}; choose from {', '.join(keys)}")


def _refuse_repeats(what: str, entries: list[tuple[str, Place]]) -> None:
    first: dict[str, Place] = {}
    for name, place in entries:
        if name in first:
            raise PolicyError(place, f"line {first[name].line} already has {what} {name!r}; keep one of them")
        first[name] = place
