"""A drafted fix, and the policy that one or several of them make."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from appalens.policy.drafts.edit import EditableFile, EditError, Keys, literal, value_at, with_value
from appalens.policy.loading.load import load_texts
from appalens.policy.model.policy import Authority, Entry, Policy, Rule

# Lists whose entries stand each for itself, so that two fixes can both add to one or take from it.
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


class PermitChange(NamedTuple):
    """A new value among the permits of an authority of the root file. One that is left with none goes."""

    authority: Authority
    key: str
    value: Any


@dataclass(frozen=True)
class Fix:
    kind: str
    change: str  # in words
    caution: str
    edits: Sequence[RuleChange] = ()
    authority: dict[str, Any] | None = None  # a new one
    binds: str | None = None  # the authority that a person is to answer for
    declares: dict[str, Any] | None = None  # a new rule
    sources: Sequence[str] = ()  # the earlier tools whose rules it edits
    precedes: Rule | None = None  # the rule above which the new one goes, if not after all others
    permits: Sequence[PermitChange] = ()
    reason: str | None = None  # why it was taken

    @property
    def comment(self) -> str:
        return f"Drafted by appalens: {self.change}." + (f" {self.reason}" if self.reason else "")

    def text(self, policy: Policy) -> str:
        """The root file with this fix made. Raises `EditError`."""
        return edited_text(policy, [self])


def edited_policy(policy: Policy, fixes: Sequence[Fix]) -> Policy:
    """`policy` with these fixes made, read as `policy` is. Raises `InputError`."""
    texts = {**policy.texts, policy.root: edited_text(policy, fixes)}
    edited = load_texts(texts, policy.root, host=policy.host)
    if policy.is_version_known:
        return replace(edited, releases=policy.releases, is_version_known=True)
    return edited.on([each for each in edited.releases if each in policy.releases] or edited.releases)


def edited_text(policy: Policy, fixes: Sequence[Fix]) -> str:
    """The root file with all these fixes made. Raises `EditError`, also where two contradict each other."""
    document = _with_rules(policy, fixes, EditableFile(policy.texts[policy.root]))
    document = _with_new_authorities(policy, fixes, document)
    return _with_permits(policy, fixes, document).text


class _EntryEdit:
    """All that the fixes want of one entry."""

    def __init__(self, written: Mapping[str, Any]) -> None:
        self.written = written
        self.values: dict[Keys, Any] = {}
        self._comments: dict[str, None] = {}

    def add(self, keys: Keys, value: Any, fix: Fix) -> None:
        self._comments[fix.comment] = None
        if keys not in self.values or self.values[keys] == value:
            self.values[keys] = value
        elif keys in _SETS:
            self.values[keys] = _merged(value_at(self.written, keys), self.values[keys], value)
        else:
            raise EditError(f"another edit gives {'.'.join(keys)} of {self.written['name']} another value")

    @property
    def entry(self) -> dict[str, Any]:
        entry = dict(self.written)
        for keys, value in self.values.items():
            entry = with_value(entry, keys, value)
        return entry

    @property
    def reasons(self) -> str:
        return " ".join(self._comments)

    @property
    def comment(self) -> str:
        """The reasons, and what it takes to undo the edit."""
        before = []
        for keys in self.values:
            value, key = value_at(self.written, keys), ".".join(keys)
            before.append(f"no {key}" if value is None else f"{key} = {literal(value)}")
        return f"{self.reasons} Before: {'; '.join(before)}."

    def made_in(self, document: EditableFile, kind: str, index: int) -> EditableFile:
        for number, (keys, value) in enumerate(self.values.items()):
            document = document.change(kind, index, keys, value, self.comment if number == 0 else None)
        return document


def _merged(written: list[str] | None, first: list[str] | None, second: list[str] | None) -> list[str] | None:
    """A list with what either edit adds, and without what either takes out."""
    first, second = first or [], second or []
    removed = {entry for entry in written or () if entry not in first or entry not in second}
    return [entry for entry in dict.fromkeys([*first, *second]) if entry not in removed] or None


def _with_rules(policy: Policy, fixes: Sequence[Fix], document: EditableFile) -> EditableFile:
    edits: dict[tuple[str, int], _EntryEdit] = {}
    declared: dict[str, Fix] = {}
    touched: list[Rule] = []
    for fix in fixes:
        for rule, keys, value in fix.edits:
            edits.setdefault(_position(rule), _EntryEdit(rule.raw)).add(keys, value, fix)
            touched.append(rule)
        if fix.declares:
            name = fix.declares["name"]
            if declared.setdefault(name, fix).declares != fix.declares:
                raise EditError(f"another edit declares {name} in another way")
            touched += [fix.precedes] if fix.precedes else policy.named(name)

    # Where each entry of the document came from; None for a new one.
    origins: list[tuple[str, int] | None] = [(policy.root, n) for n in range(len(document.entries("tool")))]
    for rule in _with_precedents(policy, touched):
        document = document.insert("tool", rule.raw, f"Copied from {rule.place}, which it overrides.")
        origins.append(_position(rule))
    for position, edit in edits.items():
        document = edit.made_in(document, "tool", origins.index(position))
    for fix in declared.values():
        index = origins.index(_position(fix.precedes)) if fix.precedes else len(origins)
        document = document.insert("tool", fix.declares or {}, fix.comment, at=index)
        origins.insert(index, None)
    return document


def _position(entry: Entry) -> tuple[str, int]:
    """Its file, and its number among the entries of its kind there."""
    return entry.place.file, int(entry.path[-1])


def _with_precedents(policy: Policy, rules: Iterable[Rule]) -> list[Rule]:
    """The included rules to copy into the root so that copies of `rules` hide none that went before them."""
    positions = set(map(_position, rules))
    tools: set[str] = set()
    found = {}
    for position, same_table in itertools.groupby(reversed(policy.rules), _position):
        expanded = list(same_table)
        names = {rule.tool.rpartition("/")[2] for rule in expanded}  # a short name may mean any of them
        if expanded[0].place.file != policy.root and (position in positions or names & tools):
            tools |= names
            found[position] = expanded[0]
    return list(reversed(found.values()))


def _with_new_authorities(policy: Policy, fixes: Sequence[Fix], document: EditableFile) -> EditableFile:
    """Fixes that name the same new authority share it."""
    authorities: dict[str, _EntryEdit] = {}
    for fix in fixes:
        if fix.authority:
            name = fix.authority["name"]
            edit = authorities.setdefault(name, _EntryEdit({"name": name}))
            if "tags" in fix.authority:
                edit.add(("tags",), fix.authority["tags"], fix)
            for key, value in fix.authority["permits"].items():
                edit.add(("permits", key), value, fix)
    for edit in authorities.values():
        document = document.insert("authority", edit.entry, edit.reasons)
    key = "uses" if any("uses" in each.value for each in policy.bindings.values()) else "builtin"
    for name, fix in {fix.binds: fix for fix in fixes if fix.binds}.items():
        document = document.append(("externals", "authorities", name), {key: "hitl"}, fix.comment)
    return document


def _with_permits(policy: Policy, fixes: Sequence[Fix], document: EditableFile) -> EditableFile:
    edits: dict[Authority, _EntryEdit] = {}
    for fix in fixes:
        for authority, key, value in fix.permits:
            edits.setdefault(authority, _EntryEdit(authority.raw)).add(("permits", key), value, fix)
    for authority in sorted(edits, key=_position, reverse=True):  # a removal moves the later ones up
        edit, (_, index) = edits[authority], _position(authority)
        if any(edit.entry.get("permits", {}).values()):
            document = edit.made_in(document, "authority", index)
            continue
        document = document.comment_out("authority", index, edit.reasons)
        if ("authorities", authority.name) in policy.bindings:
            document = document.comment_out_table(("externals", "authorities", authority.name), edit.reasons)
    return document
