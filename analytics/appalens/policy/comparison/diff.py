"""Two policies compared by meaning: which rule decides each call before and after, and what else changed."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import NamedTuple, TypeVar

import polars as pl

from appalens.policy.comparison.cases import selector_of, successions
from appalens.policy.comparison.directions import (
    LOOSENS,
    MIXED,
    TIGHTENS,
    UNKNOWN,
    Edit,
    PartComparer,
    changed,
    meaning_of,
    reverse,
    shown,
)
from appalens.policy.loading.readings import possible_hosts
from appalens.policy.model.names import hosts_suggested
from appalens.policy.model.policy import Component, Entry, Names, Policy, Rule, Setting
from appalens.policy.model.releases import Release, in_order, versions
from appalens.policy.model.selectors import Selector
from appalens.policy.wording import host_unknown, version_unknown
from appalens.table import Table

C = TypeVar("C", bound=Component)


class DiffRow(NamedTuple):
    subject: str
    change: str
    direction: str
    old_place: str | None
    new_place: str | None
    id: str = ""  # the same for as long as the change means the same, wherever it stands in the files
    depends_on_version: bool = False
    depends_on_host: bool = False
    key: str = ""  # this and `members` are as in `Edit`
    members: Names = frozenset()


def table(rows: Sequence[DiffRow], accept: Collection[str] = ()) -> Table:
    """The view that `policy diff` shows. `accepted` says whether `accept` has the row's id."""
    columns = ("subject", "change", "direction", "old_place", "new_place")
    frame = pl.DataFrame(
        [(*row[: len(columns)], row.id in accept, row.id) for row in rows],
        schema=dict.fromkeys(columns, pl.String) | {"accepted": pl.Boolean, "id": pl.String},
        orient="row",
    )
    notes: list[str] = idle_acceptances(accept, [row.id for row in rows])
    if any(row.depends_on_version for row in rows):
        notes.append(version_unknown())
    if any(row.depends_on_host for row in rows):
        notes.append(host_unknown())
    if not rows:
        notes.append("the two policies decide every call alike")
    return Table.of(frame, *notes)


def idle_acceptances(accept: Collection[str], ids: Collection[str]) -> list[str]:
    return [f"Accepting {name} has no effect, as no row has that id." for name in accept if name not in ids]


def _under_hosts(old: Policy, new: Policy, hosts: tuple[str, ...]) -> list[DiffRow]:
    releases = _releases(old, new)
    readings = [(replace(old, hosts=(host,)), replace(new, hosts=(host,))) for host in hosts] or [(old, new)]
    found: dict[tuple[str, str], dict[Release, list[DiffRow]]] = {}
    for release, (before, after) in product(releases, readings):
        comparison = PartComparer(before, after, release)
        for row in (*_rules(comparison, hosts), *_components(comparison), *_deployment(comparison, hosts)):
            found.setdefault((row.subject, row.change), {}).setdefault(release, []).append(row)
    return [_merged(by_release, releases) for by_release in found.values()]


def _under_other_hosts(old: Policy, new: Policy, known: list[DiffRow]) -> Iterator[DiffRow]:
    """What does not tighten under a host that the names do not suggest, but that nothing rules out."""
    seen = {(row.change, row.old_place, row.new_place) for row in known}
    for host in possible_hosts(old, new):
        if (host,) == _hosts(old, new):
            continue
        for row in _under_hosts(old.under_host(host), new.under_host(host), (host,)):
            if row.direction != TIGHTENS and (row.change, row.old_place, row.new_place) not in seen:
                seen.add((row.change, row.old_place, row.new_place))
                yield row._replace(change=f"{row.change}; only with the host {host}", depends_on_host=True)


def changes(old: Policy, new: Policy) -> list[DiffRow]:
    """One row for each change of meaning."""
    rows = _under_hosts(old, new, _hosts(old, new))
    rows += list(_under_other_hosts(old, new, rows))
    capped = next((rule for rule in old.rules if rule.requires.within), None)
    was_enforced, is_enforced = (any(each.enforces_within for each in p.releases) for p in (old, new))
    is_restated = new.is_version_known and not set(new.releases) <= set(old.releases)
    if is_restated or set(old.releases).isdisjoint(new.releases):
        words = f"is now {versions(new.releases)} (was {versions(old.releases)}), which decides differently"
        rows.append(DiffRow("runtime", words, UNKNOWN, None, None))
    elif capped and was_enforced and not is_enforced:  # an upgrade may come with the edit
        words = f"must now be {versions(new.releases)}, which does not enforce requires.audience.within"
        rows.append(DiffRow("runtime", words, UNKNOWN, str(capped.place), None))
    # Until here, `id` covers only the details that the row's words leave out. Now it covers the words too.
    rows = [row._replace(id=digest(row.subject, row.change, row.direction, row.id)) for row in rows]
    order = (LOOSENS, MIXED, UNKNOWN, TIGHTENS)
    return sorted(rows, key=lambda row: (order.index(row.direction), row.subject, row.change))


def digest(*parts: str) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:12]


def _releases(old: Policy, new: Policy) -> tuple[Release, ...]:
    """One runtime reads both, so what either file tells about it holds for the other."""
    shared = set(old.releases).intersection(new.releases)
    return in_order(shared or (*old.releases, *new.releases))


def _hosts(old: Policy, new: Policy) -> tuple[str, ...]:
    return tuple(sorted({*old.hosts, *new.hosts}))


def _tool(name: str, hosts: tuple[str, ...]) -> str:
    """The id that stands for a resolved rule name. A kagent short name stands for itself, on any server."""
    if "/" in name or name == "*":
        return name
    host, *others = (hosts if len(hosts) == 1 else hosts_suggested([name])) or ["kagent"]
    return name if others or host == "kagent" else f"host/{host}/{name}"


def _merged(by_release: Mapping[Release, list[DiffRow]], releases: tuple[Release, ...]) -> DiffRow:
    by_direction: dict[str, list[Release]] = {}
    for release, rows in by_release.items():
        by_direction.setdefault(_overall(row.direction for row in rows), []).append(release)
    row = next(iter(by_release.values()))[0]
    limit = None
    if len(by_release) < len(releases):
        limit = f"only under {versions(by_release)}"
    elif len(by_direction) > 1:
        limit = ", ".join(f"{way} under {versions(each)}" for way, each in by_direction.items())
    if limit:
        row = row._replace(change=f"{row.change}; {limit}", depends_on_version=True)
    meanings = sorted({each.id for rows in by_release.values() for each in rows})
    return row._replace(direction=_overall(by_direction), id=digest(*meanings))


def _overall(directions: Iterable[str]) -> str:
    found = set(directions)
    if UNKNOWN in found:
        return UNKNOWN
    if len(found) > 1:
        return MIXED
    return found.pop()


def _rows(
    subject: str, edits: Iterable[Edit], old: Entry | Setting | None, new: Entry | Setting | None
) -> Iterator[DiffRow]:
    old_place, new_place = (str(each.place) if each else None for each in (old, new))
    for edit in edits:
        yield DiffRow(
            subject,
            edit.words,
            edit.direction,
            old_place,
            new_place,
            digest(edit.meaning),
            key=edit.key,
            members=edit.members,
        )


def _rules(comparison: PartComparer, hosts: tuple[str, ...]) -> Iterator[DiffRow]:
    old, new, release = comparison.old, comparison.new, comparison.release
    edits = comparison.rules(old.wildcard, new.wildcard)
    yield from _rows("*", _about("any tool without a rule: ", edits), old.wildcard, new.wildcard)
    for tool in sorted({_tool(rule.tool, hosts) for rule in (*old.rules, *new.rules)} - {"*"}):
        before, after = old.rules_in_order(tool, release), new.rules_in_order(tool, release)
        old_order, new_order = _Order(before), _Order(after)
        for was, now in successions(old, new, tool, release, release):
            if was is old.wildcard and now is new.wildcard:
                continue
            if changed_contract := list(comparison.rules(was, now)):
                calls = _calls(selector_of(was), selector_of(now), before, after)
                extent = _extent(was, now, old_order, new_order, release)
                edits_here = (edit._replace(meaning=edit.meaning + extent) for edit in changed_contract)
                yield from _rows(tool, _about(calls, edits_here), was, now)


class _Order:
    """The rules that can decide a tool's calls, with their selectors as text."""

    def __init__(self, rules: list[Rule | None]) -> None:
        self._positions = {rule: position for position, rule in enumerate(rules)}
        self._texts = [str(selector_of(rule)) for rule in rules]
        self.selectors = dict(zip(self._texts, map(selector_of, rules), strict=True))

    def ahead_of(self, rule: Rule | None) -> set[str]:
        return set(self._texts[: self._positions[rule]])


def _extent(was: Rule | None, now: Rule | None, old: _Order, new: _Order, release: Release) -> str:
    """Which calls pass from one rule to the other: those of both selectors, less those that a selector
    ahead of just one of the rules takes. Dropping such a selector widens a change and leaves its words."""
    own = [selector_of(was), selector_of(now)]
    taking = []
    for text in sorted(old.ahead_of(was) ^ new.ahead_of(now)):
        selector = (old if text in old.selectors else new).selectors[text]
        if all(selector.overlaps(each, release) for each in own):
            taking.append(text)
    return meaning_of([*map(str, own), *taking])


def _calls(was: Selector, now: Selector, before: list[Rule | None], after: list[Rule | None]) -> str:
    """Names the calls that pass from one rule to the other."""
    if was == now and not now:
        return "calls that match no selector: " if len(before) > 1 or len(after) > 1 else ""
    if now and (was == now or not was or now not in map(selector_of, before)):
        return f"calls that match {now}: "
    if not now or was not in map(selector_of, after):
        return f"calls that match {was}: "
    return f"calls that match both {was} and {now}: "


def _about(prefix: str, edits: Iterable[Edit]) -> Iterator[Edit]:
    return (edit._replace(words=prefix + edit.words) for edit in edits)


def _components(comparison: PartComparer) -> Iterator[DiffRow]:
    old, new = comparison.old, comparison.new
    yield from _named(old.authorities, new.authorities, comparison.authorities, LOOSENS)
    yield from _named(old.sanitizers, new.sanitizers, comparison.sanitizers, LOOSENS)
    yield from _named(old.annotators, new.annotators, comparison.annotators, UNKNOWN)
    for kind, name in sorted({*old.bindings, *new.bindings}):
        declared = {*getattr(old, kind, ()), *getattr(new, kind, ())}
        if name not in declared:  # a component's binding is compared with the component
            key = (kind, name)
            yield from _setting(f"externals.{kind}.{name}", old.bindings.get(key), new.bindings.get(key))
        if was := old.bindings.get((kind, name)):
            now = new.bindings.get((kind, name))
            yield from _rows(f"externals.{kind}.{name}", _programs(old, was, new, now), was, now)


def _programs(old: Policy, was: Setting, new: Policy, now: Setting | None) -> Iterator[Edit]:
    """The files that a binding's command names, where both policies were read from disk."""
    if now is None or was.place.file not in old.paths or now.place.file not in new.paths:
        return
    command = now.value.get("command")
    for word in map(str, command) if isinstance(command, list) else ():
        before = _digest_of(old.paths[was.place.file].parent / word)
        after = _digest_of(new.paths[now.place.file].parent / word)
        if after and after != before:
            yield Edit(f"its program {word} is changed", UNKNOWN, after)


def _digest_of(file: Path) -> str | None:
    try:
        return hashlib.sha256(file.read_bytes()).hexdigest() if file.is_file() else None
    except OSError:  # a word that is too long to be a file's name, say
        return None


def _named(
    old: Mapping[str, C], new: Mapping[str, C], compare: Callable[[C, C], Iterator[Edit]], added: str
) -> Iterator[DiffRow]:
    """The components of one kind. `added` is the direction of adding one."""
    for name, component in sorted({**old, **new}.items()):
        was, now = old.get(name), new.get(name)
        if was and now:
            edits = list(compare(was, now))
        elif now:
            permits = f", and permits {shown(now.raw['permits'])}" if "permits" in now.raw else ""
            edits = [Edit(f"is added{permits}", added, meaning_of([now.raw, now.binding]))]
        else:
            edits = [Edit("is removed", reverse(added))]
        yield from _rows(component.subject, edits, was, now)


def _deployment(comparison: PartComparer, hosts: tuple[str, ...]) -> Iterator[DiffRow]:
    old, new = comparison.old, comparison.new
    label = comparison.label("starting_label", old.starting_label, new.starting_label, comparison.wider_data)
    for subject, edits in (
        ("trust_chain", changed("trust_chain", old.trust_chain, new.trust_chain)),
        ("starting_label", label),
        ("context_control", changed("context_control", old.context_control, new.context_control)),
    ):
        yield from _rows(subject, edits, old.written.get(subject), new.written.get(subject))

    before, after = (
        {_tool(name, hosts): Setting(name, at) for name, at in each.confined.items()} for each in (old, new)
    )
    for tool in sorted(before.keys() ^ after.keys()):
        words = "is now" if tool in after else "is no longer"
        direction, name = LOOSENS if tool in after else TIGHTENS, (before | after)[tool].value
        edit = Edit(
            f"{words} in confined_results", direction, key="confined_results", members=frozenset({name})
        )
        yield from _rows(tool, [edit], before.get(tool), after.get(tool))

    for group in sorted({*old.directory.within, *new.directory.within}):
        was, now = old.directory.within.get(group), new.directory.within.get(group)
        edits = changed("within", was, now, LOOSENS if was is None or now == "self" else TIGHTENS)
        yield from _rows(group, edits, old.written.get(group), new.written.get(group))

    for key in sorted({*old.settings, *new.settings}):
        yield from _setting(key, old.settings.get(key), new.settings.get(key))


def _setting(key: str, old: Setting | None, new: Setting | None) -> Iterator[DiffRow]:
    return _rows(key, changed(key, old and old.value, new and new.value), old, new)
