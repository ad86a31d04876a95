"""Two policies compared by meaning: which rule decides each call before and after, and what else changed."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeVar

import polars as pl

from appalens.notes import Note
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
from appalens.policy.loading.readings import possible_hosts, under_host
from appalens.policy.model.names import hosts_suggested, resolve
from appalens.policy.model.policy import GENERATIONS, Entry, Policy, Rule, Setting
from appalens.policy.model.selector_index import SelectorIndex
from appalens.policy.model.selectors import Selector
from appalens.policy.wording import left_open
from appalens.table import Table

E = TypeVar("E", bound=Entry)


class DiffRow(NamedTuple):
    subject: str
    change: str
    direction: str
    old_place: str | None
    new_place: str | None
    id: str = ""  # the same for as long as the change means the same, wherever it stands in the files


_ONLY_WITH_HOST = "only with the host"


def diff_policies(old: Policy, new: Policy, *, accept: Collection[str] = ()) -> Table:
    """One row per change of meaning. `accepted` says whether `accept` names its id, or else its subject."""
    rows = changes(old, new)
    schema = dict.fromkeys(DiffRow._fields, pl.String)
    frame = pl.DataFrame(rows, schema=schema, orient="row")
    accepted, notes = _accepted(rows, accept, new.host, _hosts(old, new))
    old, new = old.without_guess(), new.without_guess()
    if old.generations != new.generations and len(shared := _generations(old, new)) == 1:
        reason = old.generation_reason or new.generation_reason
        notes.append(f"both policies are read as {shared[0]}, because of {reason}")
    if any("under G" in row.change for row in rows):
        notes.append(left_open("generation"))
    if any(_ONLY_WITH_HOST in row.change for row in rows):
        notes.append(left_open("host"))
    if not rows:
        notes.append("the two policies decide every call alike")
    frame = frame.with_columns(accepted=pl.col("id").is_in(accepted))
    return Table.of(frame.select(pl.exclude("id"), "id"), *notes)


def _accepted(
    rows: list[DiffRow], accept: Collection[str], host: str | None, hosts: tuple[str, ...]
) -> tuple[list[str], list[str]]:
    """The ids that `accept` stands for, and a note on each entry that is not the id of a row."""
    ids: list[str] = []
    notes: list[str] = []
    for name in accept:
        subjects = (name, _tool(resolve(name, host), hosts))
        if any(row.id == name for row in rows):
            ids.append(name)
        elif of_subject := [row.id for row in rows if row.subject in subjects]:
            ids += of_subject
            advice = f"give the ids of the rows that were reviewed: {', '.join(of_subject)}"
            notes.append(Note.warning(f"accepting {name} also passes any later edit of it; {advice}"))
        else:
            reason = "names no changed subject and no row's id."
            notes.append(
                Note(
                    f"Accepting {name} has no effect.",
                    terminal=f"--accept {name} {reason}",
                    python=f"It {reason}",
                )
            )
    return ids, notes


def _under_hosts(old: Policy, new: Policy, hosts: tuple[str, ...]) -> list[DiffRow]:
    generations = _generations(old, new)
    found: dict[tuple[str, str], dict[str, list[DiffRow]]] = {}
    for generation in generations:
        for reading in [(host,) for host in hosts] if hosts else [hosts]:
            comparison = PartComparer(replace(old, hosts=reading), replace(new, hosts=reading), generation)
            for row in (
                *_rules(comparison, hosts),
                *_components(comparison),
                *_deployment(comparison, hosts),
            ):
                found.setdefault((row.subject, row.change), {}).setdefault(generation, []).append(row)
    return [_merged(by_generation, generations) for by_generation in found.values()]


def _under_other_hosts(old: Policy, new: Policy, known: list[DiffRow]) -> Iterator[DiffRow]:
    """What does not tighten under a host that the names do not suggest, but that nothing rules out."""
    seen = {(row.change, row.old_place, row.new_place) for row in known}
    for host in possible_hosts(old, new):
        if (host,) == _hosts(old, new):
            continue
        for row in _under_hosts(under_host(old, host), under_host(new, host), (host,)):
            if row.direction != TIGHTENS and (row.change, row.old_place, row.new_place) not in seen:
                seen.add((row.change, row.old_place, row.new_place))
                yield row._replace(change=f"{row.change}; {_ONLY_WITH_HOST} {host}")


def changes(old: Policy, new: Policy) -> list[DiffRow]:
    old, new = old.without_guess(), new.without_guess()
    generations = _generations(old, new)
    rows = _under_hosts(old, new, _hosts(old, new))
    rows += list(_under_other_hosts(old, new, rows))
    capped = next((rule for rule in old.rules if rule.requires.within), None)
    if not set(old.generations) & set(new.generations):
        words = f"is now {new.generations[0]} (was {old.generations[0]}), which decides differently"
        rows.append(DiffRow("generation", words, UNKNOWN, None, None))
    elif capped and "G2" in old.generations and "G2" not in generations:  # an upgrade may come with the edit
        words = "is now G3; if it was G2, requires.audience.within is no longer enforced"
        rows.append(DiffRow("generation", words, UNKNOWN, str(capped.place), None))
    # So far an id has stood only for what the words of its row leave out.
    rows = [row._replace(id=_digest(row.subject, row.change, row.direction, row.id)) for row in rows]
    order = (LOOSENS, MIXED, UNKNOWN, TIGHTENS)
    return sorted(rows, key=lambda row: (order.index(row.direction), row.subject, row.change))


def _digest(*parts: str) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:12]


def _generations(old: Policy, new: Policy) -> tuple[str, ...]:
    """One runtime reads both, so what either file tells about it holds for the other."""
    return tuple(each for each in old.generations if each in new.generations) or GENERATIONS


def _hosts(old: Policy, new: Policy) -> tuple[str, ...]:
    return tuple(sorted({*old.hosts, *new.hosts}))


def _tool(name: str, hosts: tuple[str, ...]) -> str:
    """The id that stands for a resolved rule name. A kagent short name stands for itself, on any server."""
    if "/" in name or name == "*":
        return name
    host, *others = (hosts if len(hosts) == 1 else hosts_suggested([name])) or ["kagent"]
    return name if others or host == "kagent" else f"host/{host}/{name}"


def _merged(by_generation: Mapping[str, list[DiffRow]], generations: tuple[str, ...]) -> DiffRow:
    directions = {name: _overall(row.direction for row in rows) for name, rows in by_generation.items()}
    row = next(iter(by_generation.values()))[0]
    if len(directions) < len(generations):
        row = row._replace(change=f"{row.change}; only under {min(directions)}")
    elif len(set(directions.values())) > 1:
        row = row._replace(
            change=f"{row.change}; " + ", ".join(f"{b} under {a}" for a, b in directions.items())
        )
    meanings = sorted({each.id for rows in by_generation.values() for each in rows})
    return row._replace(direction=_overall(directions.values()), id=_digest(*meanings))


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
        yield DiffRow(subject, edit.words, edit.direction, old_place, new_place, _digest(edit.meaning))


def _rules(comparison: PartComparer, hosts: tuple[str, ...]) -> Iterator[DiffRow]:
    old, new, generation = comparison.old, comparison.new, comparison.generation
    edits = comparison.rules(old.wildcard, new.wildcard)
    yield from _rows("*", _about("any tool without a rule: ", edits), old.wildcard, new.wildcard)
    for tool in sorted({_tool(rule.tool, hosts) for rule in (*old.rules, *new.rules)} - {"*"}):
        before, after = ([rule for rule, _ in each.select(tool, None, generation)] for each in (old, new))
        old_order, new_order = _Order(before), _Order(after)
        for was, now in _successions(before, after, generation):
            if was is old.wildcard and now is new.wildcard:
                continue
            if changed_contract := list(comparison.rules(was, now)):
                calls = _calls(_selector(was), _selector(now), before, after)
                extent = _extent(was, now, old_order, new_order, generation)
                edits_here = (edit._replace(meaning=edit.meaning + extent) for edit in changed_contract)
                yield from _rows(tool, _about(calls, edits_here), was, now)


def _successions(
    before: list[Rule | None], after: list[Rule | None], generation: str
) -> Iterator[tuple[Rule | None, Rule | None]]:
    """Every pair of an old and a new rule that may be the first match of one and the same call."""
    old, new = (SelectorIndex(list(map(_selector, rules)), generation) for rules in (before, after))
    # Where a selector is first covered on the other side, no later rule there gets any of its calls.
    last_old = [old.first_covering(now) for now in new.selectors]
    for i, was in enumerate(old.selectors):
        for j, now in enumerate(new.selectors[: new.first_covering(was) + 1]):
            if i > last_old[j] or not was.overlaps(now, generation):
                continue
            if not old.takes_all(was, now, before=i) and not new.takes_all(was, now, before=j):
                yield before[i], after[j]


def _selector(rule: Rule | None) -> Selector:
    return rule.selector if rule else Selector()


class _Order:
    """The rules that can decide a tool's calls, with their selectors as text."""

    def __init__(self, rules: list[Rule | None]) -> None:
        self._positions = {rule: position for position, rule in enumerate(rules)}
        self._texts = [str(_selector(rule)) for rule in rules]
        self.selectors = dict(zip(self._texts, map(_selector, rules), strict=True))

    def ahead_of(self, rule: Rule | None) -> set[str]:
        return set(self._texts[: self._positions[rule]])


def _extent(was: Rule | None, now: Rule | None, old: _Order, new: _Order, generation: str) -> str:
    """Which calls pass from one rule to the other: those of both selectors, less those that a selector
    ahead of just one of the rules takes. Dropping such a selector widens a change and leaves its words."""
    own = [_selector(was), _selector(now)]
    taking = []
    for text in sorted(old.ahead_of(was) ^ new.ahead_of(now)):
        selector = (old if text in old.selectors else new).selectors[text]
        if all(selector.overlaps(each, generation) for each in own):
            taking.append(text)
    return meaning_of([*map(str, own), *taking])


def _calls(was: Selector, now: Selector, before: list[Rule | None], after: list[Rule | None]) -> str:
    """Names the calls that pass from one rule to the other."""
    if was == now and not now:
        return "calls that match no selector: " if len(before) > 1 or len(after) > 1 else ""
    if now and (was == now or not was or now not in map(_selector, before)):
        return f"calls that match {now}: "
    if not now or was not in map(_selector, after):
        return f"calls that match {was}: "
    return f"calls that match both {was} and {now}: "


def _about(prefix: str, edits: Iterable[Edit]) -> Iterator[Edit]:
    return (edit._replace(words=prefix + edit.words) for edit in edits)


def _components(comparison: PartComparer) -> Iterator[DiffRow]:
    old, new = comparison.old, comparison.new
    yield from _named(
        "authority",
        old.authorities,
        new.authorities,
        comparison.authorities,
        LOOSENS,
        partial(_binding, new, "authorities"),
    )
    yield from _named(
        "sanitizer",
        old.sanitizers,
        new.sanitizers,
        comparison.sanitizers,
        LOOSENS,
        partial(_binding, new, "sanitizers"),
    )
    yield from _named(
        "annotator",
        old.annotators,
        new.annotators,
        comparison.annotators,
        UNKNOWN,
        partial(_binding, new, "annotators"),
    )
    for kind, name in sorted({*old.bindings, *new.bindings}):
        declared = {*getattr(old, kind, ()), *getattr(new, kind, ())}
        if name not in declared:  # a component's binding is compared with the component
            key = (kind, name)
            yield from _setting(f"externals.{kind}.{name}", old.bindings.get(key), new.bindings.get(key))


def _binding(policy: Policy, kind: str, entry: Entry) -> object:
    binding = policy.bindings.get((kind, entry.name))
    return binding and binding.value


def _named(
    kind: str,
    old: Mapping[str, E],
    new: Mapping[str, E],
    compare: Callable[[E, E], Iterator[Edit]],
    added: str,
    bindings: Callable[[Entry], object],
) -> Iterator[DiffRow]:
    for name in sorted({*old, *new}):
        was, now = old.get(name), new.get(name)
        if was and now:
            edits = list(compare(was, now))
        else:
            permits = f", and permits {shown(now.raw['permits'])}" if now and "permits" in now.raw else ""
            edits = [Edit("is removed", reverse(added))]
            if now:
                edits = [Edit(f"is added{permits}", added, meaning_of([now.raw, bindings(now)]))]
        yield from _rows(f"{kind}:{name}", edits, was, now)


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
        edit = Edit(f"{words} in confined_results", LOOSENS if tool in after else TIGHTENS)
        yield from _rows(tool, [edit], before.get(tool), after.get(tool))

    for group in sorted({*old.directory.within, *new.directory.within}):
        was, now = old.directory.within.get(group), new.directory.within.get(group)
        edits = changed("within", was, now, LOOSENS if was is None or now == "self" else TIGHTENS)
        yield from _rows(group, edits, old.written.get(group), new.written.get(group))

    for key in sorted({*old.settings, *new.settings}):
        yield from _setting(key, old.settings.get(key), new.settings.get(key))


def _setting(key: str, old: Setting | None, new: Setting | None) -> Iterator[DiffRow]:
    return _rows(key, changed(key, old and old.value, new and new.value), old, new)
