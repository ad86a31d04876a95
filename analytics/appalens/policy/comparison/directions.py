"""Which way an edit of one rule or component goes. Whatever cannot be shown to tighten is not called so."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any, NamedTuple

from appalens.policy.model.answers import YES
from appalens.policy.model.audiences import EVERYONE, Directory, Readers, describe, is_plain
from appalens.policy.model.policy import (
    BLOCKED,
    MODELS,
    Annotator,
    Authority,
    Component,
    Delta,
    Entry,
    Names,
    Policy,
    Rule,
    Sanitizer,
)
from appalens.policy.model.releases import Release

LOOSENS, TIGHTENS, MIXED, UNKNOWN = "loosens", "tightens", "mixed", "unknown"

_TAKE_NO_PROMPT = (None, "hitl", "approve", "redact-email", "redact-secrets")  # of the builtins


class Edit(NamedTuple):
    words: str
    direction: str
    meaning: str = ""  # what `words` leave out, so that two different edits never share an id
    key: str = ""  # the one that changed, such as "requires.trust"; empty if the edit is about more
    members: Names = frozenset()  # that a set gains or loses


def reverse(direction: str) -> str:
    return {LOOSENS: TIGHTENS, TIGHTENS: LOOSENS}.get(direction, direction)


def changed(what: str, old: object, new: object, direction: str = UNKNOWN) -> Iterator[Edit]:
    """An edit, unless the two values are the same. None is a key that is absent."""
    if _canonical(old) == _canonical(new):
        return
    before, after = shown(old), shown(new)
    if max(len(before), len(after)) > 80:
        verb = "changed"
        if old is None:
            verb = "added"
        elif new is None:
            verb = "removed"
        yield Edit(f"{what} is {verb}", direction, meaning_of([old, new]), what)
    elif new is None:
        yield Edit(f"{what} is removed (was {before})", direction, key=what)
    else:
        yield Edit(f"{what} is now {after} (was {before})", direction, key=what)


def members(what: str, old: Names, new: Names, gain: str) -> Iterator[Edit]:
    """The edits of a set, in which a new member goes in the direction `gain`."""
    if new - old:
        yield Edit(f"{what} gains {describe(new - old)}", gain, key=what, members=new - old)
    if old - new:
        yield Edit(f"{what} loses {describe(old - new)}", reverse(gain), key=what, members=old - new)


class PartComparer:
    """Compares parts of two policies, as one release reads them."""

    def __init__(self, old: Policy, new: Policy, release: Release) -> None:
        self.old, self.new, self.release = old, new, release
        # Where `within` is enforced, a narrower audience blocks some calls and releases others.
        capped = release.enforces_within and any(rule.requires.within for rule in (*old.rules, *new.rules))
        self.wider_data = MIXED if capped else LOOSENS
        authorities = [*old.authorities.values(), *new.authorities.values()]
        sanitizers = [*old.sanitizers.values(), *new.sanitizers.values()]
        self._routing = {tag for group in (authorities, sanitizers) for each in group for tag in each.tags}
        self._excepting = {tag for each in authorities for tag in each.except_tags}

    def rules(self, old: Rule | None, new: Rule | None) -> Iterator[Edit]:
        """What changes for a call that `old` decided and `new` decides now."""
        if new and new.is_banned:  # whatever else it says, no call runs
            if not (old and old.is_banned):
                yield from members("requires.attention", frozenset(), frozenset({BLOCKED}), TIGHTENS)
            return
        if old is None or new is None:
            if new:
                asks = "requirements" if new.requires else "no requirement"
                if new.annotator:
                    asks = "an annotator"
                yield Edit(
                    f"is now declared, with {asks} (was refused as undeclared)", LOOSENS, _contract(new)
                )
            elif old:
                yield Edit("is no longer declared, so it is refused", TIGHTENS)
            return
        if old.annotator != new.annotator:
            yield Edit(
                f"is now decided by {_decider(new)} (was {_decider(old)})",
                UNKNOWN,
                _contract(old) + _contract(new),
            )
            if self.old.asks_annotator(old) or self.new.asks_annotator(new):
                return  # the static keys of one side cannot be set against the annotator of the other
        was, now = old.requires, new.requires
        yield from self._rank("requires.trust", was.trust, now.trust, TIGHTENS, absent=0)
        yield from _readers("requires.audience.contains", was.contains, now.contains, TIGHTENS, frozenset())
        if self.release.enforces_within:
            yield from _readers("requires.audience.within", was.within, now.within, LOOSENS, EVERYONE)
        yield from members("requires.effects.contains", was.prior, now.prior, TIGHTENS)
        yield from members("requires.effects.excludes", was.no_prior, now.no_prior, TIGHTENS)
        yield from members("requires.attention", was.attention, now.attention, TIGHTENS)
        yield from self.label("delta", old.delta, new.delta, self.wider_data)
        yield from self.label("forwards", old.forwards, new.forwards, LOOSENS)
        yield from members("effects", old.effects, new.effects, MIXED)
        for tag in sorted((old.tags ^ new.tags) & (self._routing | self._excepting)):
            gain = LOOSENS
            if tag in self._excepting:
                gain = MIXED if tag in self._routing else TIGHTENS
            yield from members("tags", old.tags & {tag}, new.tags & {tag}, gain)
        is_first_schema = not old.parameters and not new.annotator  # which can only turn calls away
        yield from changed(
            "parameters", old.parameters, new.parameters, TIGHTENS if is_first_schema else UNKNOWN
        )
        yield from _opaque(old, new, "recorder", *(["description"] if new.annotator else []))

    def label(self, what: str, old: Delta, new: Delta, wider: str) -> Iterator[Edit]:
        yield from self._rank(
            f"{what}.trust", old.trust, new.trust, LOOSENS, absent=len(self.new.trust_chain) - 1
        )
        yield from _readers(f"{what}.audience", old.audience, new.audience, wider, EVERYONE)

    def authorities(self, old: Authority, new: Authority) -> Iterator[Edit]:
        yield from _scope(old.tags, new.tags)
        yield from members("except_tags", old.except_tags, new.except_tags, TIGHTENS)
        direction = TIGHTENS if new.unattended_only else LOOSENS
        yield from changed("unattended_only", old.unattended_only, new.unattended_only, direction)
        yield from self._rank("permits.trust_below", old.trust_below, new.trust_below, LOOSENS, absent=-1)
        was, now = old.audience_missing, new.audience_missing
        yield from _readers("permits.audience_missing", was, now, LOOSENS, frozenset())
        yield from members("permits.effects_containing", old.effects, new.effects, LOOSENS)
        yield from members("permits.prior_effects_containing", old.prior_effects, new.prior_effects, LOOSENS)
        if ("*" in old.attention) != ("*" in new.attention):
            direction = LOOSENS if "*" in new.attention else TIGHTENS
            yield from changed("permits.attention", old.attention or None, new.attention or None, direction)
        elif "*" not in new.attention:
            yield from members("permits.attention", old.attention, new.attention, LOOSENS)
        yield from _implementation(old, new)

    def sanitizers(self, old: Sanitizer, new: Sanitizer) -> Iterator[Edit]:
        yield from _scope(old.tags, new.tags)
        yield from members("on", old.on, new.on, LOOSENS)
        if bool(old.source.trust) != bool(new.source.trust):
            yield from changed("permits", old.raw["permits"], new.raw["permits"], MIXED)
        else:  # it accepts data that is at least as good as `from`
            yield from self._rank(
                "permits.trust.from", old.source.trust, new.source.trust, TIGHTENS, absent=0
            )
            yield from self._rank("permits.trust.to", old.target.trust, new.target.trust, LOOSENS, absent=0)
            was, now = old.source.audience, new.source.audience
            yield from _readers("permits.audience.from", was, now, TIGHTENS, EVERYONE)
            was, now = old.target.audience, new.target.audience
            yield from _readers("permits.audience.to", was, now, self.wider_data, EVERYONE)
        yield from _implementation(old, new)

    def annotators(self, old: Annotator, new: Annotator) -> Iterator[Edit]:
        for bound in ("ranks", "audiences", "marks", "effects"):
            yield from changed(bound, getattr(old, bound), getattr(new, bound))
        yield from _implementation(old, new)
        yield from changed("inputs", old.raw.get("inputs"), new.raw.get("inputs"))

    def _rank(
        self, what: str, old: str | None, new: str | None, higher: str, *, absent: int
    ) -> Iterator[Edit]:
        ranks: dict[str | None, int] = {name: rank for rank, name in enumerate(self.new.trust_chain)}
        ranks[None] = absent
        if old not in ranks:
            yield from changed(what, old, new)
        elif ranks[old] != ranks[new]:
            yield from changed(what, old, new, higher if ranks[new] > ranks[old] else reverse(higher))


def _readers(
    what: str, old: Readers | None, new: Readers | None, wider: str, absent: Readers
) -> Iterator[Edit]:
    before, after = old or absent, new or absent
    if old is None or new is None:
        grows = after == EVERYONE if absent == EVERYONE else old is None
        direction = wider if grows else reverse(wider)
    elif before < after or after < before:
        direction = wider if before < after else reverse(wider)
    elif any(entry[0] in "@$" for entry in before ^ after):
        direction = UNKNOWN
    elif Directory().fits(before, after) is YES:
        direction = wider
    elif Directory().fits(after, before) is YES:
        direction = reverse(wider)
    else:
        direction = MIXED if all(map(is_plain, before ^ after)) else UNKNOWN
    yield from changed(what, old, new, direction)


def _scope(old: Names, new: Names) -> Iterator[Edit]:
    if old and new:
        yield from members("tags", old, new, LOOSENS)
    elif old:
        yield Edit(f"now serves every tool (was only those tagged {describe(old)})", LOOSENS, key="tags")
    elif new:
        yield Edit(f"now serves only tools tagged {describe(new)} (was every tool)", TIGHTENS)


def _implementation(old: Component, new: Component) -> Iterator[Edit]:
    yield from changed("its binding", old.builtin, new.builtin, _rebound(new.kind, old.builtin, new.builtin))
    if old.builtin == new.builtin:
        yield from changed("its binding", _address(old), _address(new))
    hint_is_a_prompt = new.kind == "annotator" or new.builtin not in _TAKE_NO_PROMPT
    yield from _opaque(old, new, *(["hint"] if hint_is_a_prompt else []))


def _rebound(kind: str, old: str | None, new: str | None) -> str:
    """The direction of handing a component to another implementation."""
    if kind == "annotator":
        return UNKNOWN
    if old is None or new is None:
        return TIGHTENS if new is None else LOOSENS
    if kind == "authority":
        if new == "approve" or (old == "hitl" and new in MODELS):
            return LOOSENS
        if old == "approve" or (new == "hitl" and old in MODELS):
            return TIGHTENS
    return UNKNOWN


def _address(component: Component) -> dict[str, Any] | None:
    table = component.binding or {}
    return {key: value for key, value in table.items() if key not in ("builtin", "uses")} or None


def _decider(rule: Rule) -> str:
    if rule.annotator:
        return f"annotator {rule.annotator}" + (' of "*"' if rule.tool == "*" else "")
    return "a static rule" + ("" if rule.requires else " with no requirement")


def _opaque(old: Entry, new: Entry, *keys: str) -> Iterator[Edit]:
    """Edits of `keys`, and of unknown keys: they may matter, and their direction cannot be told."""
    for key in keys:
        yield from changed(key, old.raw.get(key), new.raw.get(key))
    for key in sorted({*old.unknown, *new.unknown}):
        yield from changed(f"the unknown key {key}", old.unknown.get(key), new.unknown.get(key))


def _canonical(value: object, key: str = "") -> object:
    """`value` in a form that is equal when the meaning is, and that tells 1 from true."""
    if isinstance(value, Mapping):
        return {name: _canonical(inner, name) for name, inner in value.items()}
    if isinstance(value, list | tuple):
        items = [_canonical(each) for each in value]
        return sorted(items, key=repr) if key in ("required", "enum", "type", "selectors") else items
    return value if isinstance(value, frozenset) else repr(value)


def meaning_of(value: object) -> str:
    """`value` as text that is the same in every run, whatever the order of its keys and sets."""
    return json.dumps(_canonical(value), sort_keys=True, default=sorted)


def _contract(rule: Rule) -> str:
    labels = [asdict(part) for part in (rule.requires, rule.delta, rule.forwards)]
    return meaning_of([*labels, rule.effects, rule.tags, rule.annotator, rule.parameters, rule.unknown])


def shown(value: object) -> str:
    if isinstance(value, frozenset):
        return f"[{', '.join(sorted(value))}]"
    if value is None or isinstance(value, str):
        return "not set" if value is None else value
    return json.dumps(value, default=str, ensure_ascii=False)
