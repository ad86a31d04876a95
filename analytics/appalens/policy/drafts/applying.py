"""The edits that a draft is made of, and the policy that several drafts make together.

An edit names its rule, and not a line. So it applies both to the policy as it is and after other drafts.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple

from appalens.policy.drafts.edit import (
    EditableFile,
    EditError,
    Entry,
    Keys,
    TableEdit,
    literal,
    value_at,
    with_value,
)
from appalens.policy.loading.load import load_texts
from appalens.policy.model.policy import PERSON, Authority, Policy, Rule
from appalens.policy.model.selectors import Selector

# Lists whose entries stand each for itself, so that two drafts can both add to one or take from it.
_SETS: tuple[Keys, ...] = (
    ("tags",),
    ("effects",),
    ("requires", "attention"),
    ("requires", "effects", "contains"),
    ("requires", "effects", "excludes"),
    ("permits", "attention"),
    ("permits", "effects_containing"),
    ("permits", "prior_effects_containing"),
)


class RuleChange(NamedTuple):
    """A new value in a rule. None removes the key."""

    rule: Rule
    keys: Keys
    value: Any


class NewRule(NamedTuple):
    entry: Mapping[str, Any]
    above: Rule | None = None  # None: after all the other rules for its tool
    remark: str = ""  # for its comment


class RemovedRule(NamedTuple):
    """A rule of the root file whose calls a new rule takes."""

    rule: Rule


class PermitChange(NamedTuple):
    """A new value among the permits of an authority of the root file. One that is left with none goes."""

    authority: Authority
    key: str
    value: Any


class NewAuthority(NamedTuple):
    """One for which a person answers. Drafts that give the same name share it."""

    entry: Mapping[str, Any]


class PersonAnswers(NamedTuple):
    """Binds an authority to the person who runs the session."""

    authority: str


Edit = RuleChange | NewRule | RemovedRule | PermitChange | NewAuthority | PersonAnswers


class Reasoned(NamedTuple):
    edits: Sequence[Edit]
    reason: str  # for the comments in the file


def edited_policy(policy: Policy, changes: Sequence[Reasoned]) -> Policy:
    """`policy` with these edits made, read as `policy` is. Raises `InputError`."""
    texts = {**policy.texts, policy.root: edited_text(policy, changes)}
    edited = load_texts(texts, policy.root, host=policy.host)
    if policy.is_version_known:
        return replace(edited, releases=policy.releases, is_version_known=True)
    return edited.on([each for each in edited.releases if each in policy.releases] or edited.releases)


def edited_text(policy: Policy, changes: Sequence[Reasoned]) -> str:
    """The root file with these edits made. Raises `EditError`, also where two contradict each other."""
    root = _RootFile(policy)
    for edits, reason in changes:
        for edit in edits:
            root.make(edit, reason)
    return root.text()


@dataclass(eq=False)
class _Table:
    """A rule or an authority, while it is edited."""

    data: Mapping[str, Any]
    index: int | None = None  # among the root file's own
    goes_with_next: bool = False
    is_removed: bool = False
    reasons: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    changed: list[Keys] = field(default_factory=list)

    def is_for(self, raw: Mapping[str, Any]) -> bool:
        return not self.is_removed and all(self.data.get(key) == raw.get(key) for key in ("name", "server"))

    def set(self, keys: Keys, value: Any, seen: Any, reason: str) -> None:
        """`seen` is the value from which the edit set out."""
        current = value_at(self.data, keys)
        if keys in _SETS:
            removed = set(seen or ()) - set(value or ())
            added = [each for each in value or () if each not in (*(seen or ()), *(current or ()))]
            value = [each for each in (*(current or ()), *added) if each not in removed] or None
        elif current not in (seen, value):
            raise EditError(f"another edit gives {'.'.join(keys)} of {self.data['name']} another value")
        if reason not in self.reasons and (self.index is not None or not self.reasons):
            self.reasons.append(reason)
        if keys not in self.changed and self.index is not None and current is not None:
            self.remarks.append(f"Before: {'.'.join(keys)} = {literal(current)}.")
        self.changed.append(keys)
        self.data = with_value(self.data, keys, value)


_editable = lru_cache(maxsize=4)(EditableFile)


class _RootFile:
    def __init__(self, policy: Policy) -> None:
        self._policy, self._file = policy, _editable(policy.texts[policy.root])
        self._rules, self._authorities = (
            [_Table(entry.data or {}, entry.index) for entry in self._file.entries(kind)]
            for kind in ("tool", "authority")
        )
        self._bindings: dict[str, TableEdit] = {}

    def make(self, edit: Edit, reason: str) -> None:
        match edit:
            case RuleChange(rule, keys, value):
                self._own_copy(rule).set(keys, value, value_at(rule.raw, keys), reason)
            case NewRule():
                self._add_rule(edit, reason)
            case RemovedRule(rule):
                *_, hidden = (each for each in self._rules if each.is_for(rule.raw))
                hidden.is_removed, hidden.reasons = True, []
            case PermitChange(authority, key, value):
                self._change_permit(authority, key, value, reason)
            case NewAuthority(entry):
                self._add_authority(entry, reason)
                self.make(PersonAnswers(entry["name"]), reason)
            case PersonAnswers(name):
                uses = any("uses" in each.value for each in self._policy.bindings.values())
                binding = {"uses" if uses else "builtin": PERSON}
                self._bindings[name] = TableEdit(
                    ("externals", "authorities", name), binding, _comment([reason])
                )

    def text(self) -> str:
        entries = {"tool": _entries(self._rules), "authority": _entries(self._authorities)}
        return self._file.rewritten(entries, list(self._bindings.values()))

    def _find(self, raw: Mapping[str, Any]) -> _Table | None:
        return next((each for each in self._rules if each.is_for(raw)), None)

    def _own_copy(self, rule: Rule) -> _Table:
        """An included file is never edited. The root overrides its rule with a copy."""
        if self._find(rule.raw) is None:
            self._copy_included(rule.tool, rule.selector, before=rule)
            self._append(_Table(rule.raw, remarks=[f"Overrides {rule.place}."]))
        table = self._find(rule.raw)
        assert table
        return table

    def _add_rule(self, new: NewRule, reason: str) -> None:
        table = _Table(new.entry, reasons=[reason], remarks=[new.remark] if new.remark else [])
        below = self._find(new.above.raw) if new.above else None
        twin = self._find(new.entry)
        if twin and twin.index is None and below is None:
            if twin.data != new.entry:
                raise EditError(f"another edit declares {new.entry['name']} in another way")
        elif below:
            table.goes_with_next = below.goes_with_next or below.index is not None
            self._rules.insert(self._rules.index(below), table)
        else:
            tool, _, selector = new.entry["name"].removesuffix(")").partition("(")
            parsed = Selector.parse(selector) if selector else Selector()
            self._copy_included(new.above.tool if new.above else tool, parsed, before=new.above)
            self._append(table)

    def _copy_included(self, tool: str, selector: Selector, before: Rule | None) -> None:
        """Root rules come first. So copy the included ones from which a new rule would take calls."""
        policy, needed = self._policy, list[Rule]()
        earlier = itertools.takewhile(lambda rule: not (before and rule.raw == before.raw), policy.rules)
        for rule in reversed(list(earlier)):
            if rule.place.file == policy.root or _last_name(rule.tool) != _last_name(tool):
                continue
            taking = (selector, *(each.selector for each in needed))
            if any(rule.selector.overlaps(each, release) for each in taking for release in policy.releases):
                needed.insert(0, rule)
        for rule in needed:
            if self._find(rule.raw) is None:
                self._append(_Table(rule.raw, remarks=[f"Copied from {rule.place}, so that it stays ahead."]))

    def _append(self, table: _Table) -> None:
        """Below the static rules and those of its tool, and so above a closing part with the annotators."""
        tool = _last_name(table.data["name"])
        above = [
            position
            for position, each in enumerate(self._rules)
            if "annotator" not in each.data or each.index is None or tool in _last_name(each.data["name"])
        ]
        self._rules.insert(max(above, default=-1) + 1, table)

    def _add_authority(self, entry: Mapping[str, Any], reason: str) -> None:
        table = next((each for each in self._authorities if each.is_for(entry)), None)
        if table is None:
            self._authorities.append(_Table(entry, reasons=[reason]))
            return
        table.set(("tags",), entry.get("tags"), None, reason)
        for key, value in entry["permits"].items():
            table.set(("permits", key), value, None, reason)

    def _change_permit(self, authority: Authority, key: str, value: Any, reason: str) -> None:
        table = next((each for each in self._authorities if each.is_for(authority.raw)), None)
        if table is None:
            raise EditError(f"another edit takes the authority {authority.name} away")
        table.set(("permits", key), value, value_at(authority.raw, ("permits", key)), reason)
        if not any(table.data.get("permits", {}).values()):
            table.is_removed, table.remarks = True, []
            if ("authorities", authority.name) in self._policy.bindings:
                keys = ("externals", "authorities", authority.name)
                self._bindings[authority.name] = TableEdit(keys, None, _comment([reason]))


def _last_name(name: str) -> str:
    """Of a tool. Rules that share it may be about the same tool, as a short name can mean any of them."""
    return name.partition("(")[0].rpartition("/")[2]


def _comment(sentences: Sequence[str]) -> str:
    return " ".join(["appalens:", *sentences]) if sentences else ""


def _entries(tables: Iterable[_Table]) -> list[Entry]:
    """Neighbours do not repeat each other's comments."""
    entries, said = [], list[str]()
    for table in tables:
        if table.is_removed and table.index is None:
            continue
        sentences = [*table.reasons, *table.remarks]
        is_same_run = bool(table.reasons) and set(table.reasons) <= set(said)
        fresh = [
            each for each in sentences if not is_same_run or each not in said or each.startswith("Before")
        ]
        data = None if table.is_removed else table.data
        entries.append(Entry(data, table.index, _comment(fresh), table.goes_with_next))
        said = [*said, *sentences] if is_same_run else sentences
    return entries
