"""From the engine's JSON for labels, annotations, plans and evidence to our values."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.json import decode

from appalens.ingest.formats.appa.eventlog.labels import ranked, simplified
from appalens.ingest.records.check_values import (
    EVERYONE,
    Annotation,
    MembershipEvidence,
    Need,
    Plan,
    Readers,
    RecordedLabel,
)

Chain = tuple[str, ...]  # the names of the ranks, lowest first; empty where the policy is unknown

_RESTRICTS_NOTHING = 255
_GAP_CLASSES = {
    "TrustFloor": "trust_floor",
    "Includes": "includes",
    "Cap": "cap",
    "Prior": "prior",
    "NoPrior": "no_prior",
    "Attention": "attention",
}


def label(data: bytes, chain: Chain) -> RecordedLabel:
    return _label(decode(data), chain)


def held_label(data: bytes, chain: Chain) -> RecordedLabel | None:
    """The label in a call's `held` or, one level down, in its `file_basis`."""
    held = decode(data)
    for holder in (held, *held.values()) if isinstance(held, dict) else ():
        if isinstance(holder, dict) and holder.get("label"):
            return _label(holder["label"], chain)
    return None


def annotation(annotator: str, data: bytes, chain: Chain) -> Annotation:
    produced = decode(data)
    requires = produced.get("requires") or {}
    of_label = requires.get("label") or {}
    audiences = [_tagged(each) for each in of_label.get("audience") or ()]
    history = [_tagged(each) for each in requires.get("history") or ()]
    if {tag for tag, _ in audiences + history} - {"Includes", "Cap", "Prior", "NoPrior"}:
        raise ValueError("an annotation has a requirement of an unknown kind")
    return Annotation(
        annotator=annotator,
        delta=_delta(produced.get("delta"), chain),
        forwards=_delta(produced.get("forwards"), chain),
        emits=_sorted(produced.get("emits")),
        trust_floor=_trust(of_label.get("trust_floor")),
        includes=tuple(sorted(_declared(value) for tag, value in audiences if tag == "Includes")),
        caps=tuple(sorted(_declared(value) for tag, value in audiences if tag == "Cap")),
        prior=_sorted(value for tag, value in history if tag == "Prior"),
        no_prior=_sorted(value for tag, value in history if tag == "NoPrior"),
        attention=_sorted(requires.get("attention")),
    )


def evidence(data: bytes) -> MembershipEvidence | None:
    found = decode(data) or {}
    members = {
        f"@{source['provider']}:{source['selector']}": _sorted(source["members"])
        for source in found.get("sources") or ()
    }
    principals = {lookup["member"]: lookup.get("principal") for lookup in found.get("lookups") or ()}
    if not members and not principals:
        return None
    return MembershipEvidence(tuple(sorted(members.items())), tuple(sorted(principals.items())))


def plan(data: bytes) -> Plan:
    found = decode(data)
    steps = [_tagged(step) for step in found["steps"]]
    named = dict(steps)
    required = found.get("required") or ()
    authorities = [name for tag, name in steps if tag == "Authorize"]
    return Plan(
        accepts="Accept" in named,
        authorities=_sorted([*authorities, *(each["authority"] for each in required)]),
        covers=tuple(_need(gap) for each in required for gap in each["covers"]),
        input_sanitizer=named.get("Derive"),
        output_sanitizer=named.get("Sanitize"),
        withholds="Withhold" in named,
        returns="Return" in named,
    )


def effect_names(value: Any) -> Iterator[str]:
    """The effects that a forked root inherits, which come as a list or as a list of lists."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from effect_names(item)


def _tagged(value: str | dict[str, Any]) -> tuple[str, Any]:
    """A Rust enum's variant and its fields."""
    if isinstance(value, str):
        return value, None
    ((tag, fields),) = value.items()
    return tag, fields


def _label(found: dict[str, Any], chain: Chain) -> RecordedLabel:
    return ranked(_trust(found["trust"]), simplified(map(_clause, found["audience"])), chain)


def _delta(found: dict[str, Any] | None, chain: Chain) -> RecordedLabel:
    if not found:
        return RecordedLabel()
    lists = [_declared(found["audience"])] if found.get("audience") else []
    return ranked(_trust(found.get("trust")), simplified(lists), chain)


def _trust(value: Any) -> int | None:
    if value is None or value == _RESTRICTS_NOTHING:
        return None
    if type(value) is not int or value < 0:
        raise ValueError("a rank is no position")
    return value


def _clause(clause: dict[str, Any]) -> Readers:
    level = [clause["chain"]] if clause.get("chain") else []
    return _sorted([*level, *clause.get("groups", ()), *clause.get("readers", ())])


def _declared(value: Any) -> Readers:
    """A declared audience, in whatever the engine wraps it: `Static`, `recipients` or `cap`."""
    tag, fields = _tagged(value)
    if tag == "Public":
        return EVERYONE
    return _clause(fields) if tag == "Union" else _declared(fields)


def _need(gap: Any) -> Need:
    tag, fields = _tagged(gap)
    kind = _GAP_CLASSES.get(tag, "unknown")
    if kind == "includes":
        return Need(kind, _declared(fields))
    if kind in ("prior", "no_prior", "attention"):
        return Need(kind, _sorted([fields]))
    return Need(kind)


def _sorted(names: Iterable[Any] | None) -> tuple[str, ...]:
    found = set(names or ())
    if not all(isinstance(name, str) for name in found):
        raise ValueError("a name is no text")
    return tuple(sorted(found))
