"""Decides one call in one state, as OpenAPPA 0.29 to 0.43 do: its gaps, its narrowing and the offers."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from .labels import Directory, Label, Readers, Unanswerable, audience_of
from .policy_files import Table
from .rules import Contract, Policy


class State(NamedTuple):
    label: Label
    effects: frozenset[str] = frozenset()  # of calls that succeeded
    reserved: frozenset[str] = frozenset()  # of calls that are still running


class Gap(NamedTuple):
    kind: str
    needs: int | str | Readers  # a rank, an effect or a mark, or readers


class Approval(NamedTuple):
    authority: str
    covers: tuple[Gap, ...]


class Offer(NamedTuple):
    approvals: tuple[Approval, ...] = ()
    accepts: bool = False  # the narrowing
    sanitizer: str | None = None  # of the result, or of a subagent's answer


class Decision(NamedTuple):
    allowed: bool
    gaps: tuple[Gap, ...]
    narrowing: bool
    offers: tuple[Offer, ...]
    members: dict[str, frozenset[str]]  # what the directory was asked

    @property
    def gap_kinds(self) -> tuple[str, ...]:
        return tuple(sorted({gap.kind for gap in self.gaps}))


@lru_cache(maxsize=16384)
def decide(
    policy: Policy, contract: Contract, state: State, *, spawn: bool = False, confined: bool = False
) -> Decision | None:
    """None if the decision needs members that no source lists."""
    directory = _directory(policy)
    after = state.label.met_with(contract.result)
    narrowing = after != state.label
    try:
        gaps = tuple(_gaps(contract, state._replace(label=after), directory))
        ways = _ways_to_approve(policy, contract, gaps, directory)
    except Unanswerable:
        return None
    if not (gaps or narrowing or spawn):
        return Decision(True, (), False, (), directory.asked)

    endings = [Offer(accepts=narrowing)]
    for sanitizer in policy.document.get("sanitizer", []):
        name = sanitizer["name"]
        if spawn and not sanitizer.get("tags"):
            endings.append(Offer(accepts=narrowing, sanitizer=name))
        elif confined and narrowing and name != "attest-schema" and _is_in_scope(sanitizer, contract):
            softened = state.label.met_with(sanitized(policy, name, contract.result))
            if softened != after:
                endings.append(Offer(accepts=softened != state.label, sanitizer=name))
    offers = tuple(ending._replace(approvals=way) for way in ways for ending in endings)
    return Decision(False, gaps, narrowing, offers, directory.asked)


def sanitized(policy: Policy, name: str | None, label: Label) -> Label:
    """The label of a value after that output sanitizer. It is the same where the sanitizer does not apply."""
    if name is None:
        return label
    permits = next(each["permits"] for each in policy.document["sanitizer"] if each["name"] == name)
    if "trust" in permits:
        lowest, given = (policy.chain.index(permits["trust"][end]) for end in ("from", "to"))
        return label._replace(trust=given) if label.trust >= lowest else label
    try:
        applies = _directory(policy).reaches(label.audience, frozenset(permits["audience"]["from"]))
    except Unanswerable:
        return label
    return label._replace(audience=audience_of(permits["audience"]["to"])) if applies else label


def _directory(policy: Policy) -> Directory:
    return Directory(policy.document.get("audience", {}))


def _gaps(contract: Contract, state: State, directory: Directory) -> Iterator[Gap]:
    """`state` has the label that the call itself would leave, as these releases test that one."""
    trust, audience = state.label
    if contract.floor is not None and trust < contract.floor:
        yield Gap("trust_floor", contract.floor)
    if contract.readers is not None and not directory.reaches(audience, contract.readers):
        yield Gap("includes", contract.readers)
    if contract.cap is not None and not directory.stays_within(audience, contract.cap):
        yield Gap("cap", contract.cap)
    yield from (Gap("prior", effect) for effect in contract.prior if effect not in state.effects)
    begun = state.effects | state.reserved
    yield from (Gap("no_prior", effect) for effect in contract.no_prior if effect in begun)
    yield from (Gap("attention", mark) for mark in contract.marks)


def _ways_to_approve(
    policy: Policy, contract: Contract, gaps: tuple[Gap, ...], directory: Directory
) -> list[tuple[Approval, ...]]:
    """Each way to give every gap to an authority that covers it. With no gap, one way that asks nobody."""
    authorities = policy.document.get("authority", [])
    able = [
        [each["name"] for each in authorities if _covers(each, gap, policy, contract, directory)]
        for gap in gaps
    ]
    ways = []
    for names in product(*able):
        given = list(zip(gaps, names, strict=True))
        ways.append(
            tuple(
                Approval(name, tuple(gap for gap, taker in given if taker == name))
                for name in dict.fromkeys(names)
            )
        )
    return sorted(ways, key=len)


def _covers(authority: Table, gap: Gap, policy: Policy, contract: Contract, directory: Directory) -> bool:
    permits = authority["permits"]
    if gap.kind == "attention":  # the tags do not count here
        marks = permits.get("attention", [])
        return gap.needs != "blocked" and (gap.needs in marks or marks == ["*"])
    if not _is_in_scope(authority, contract):
        return False
    match gap:
        case Gap("trust_floor", int(floor)) if "trust_below" in permits:
            return policy.chain.index(permits["trust_below"]) >= floor
        case Gap("includes", frozenset(readers)) if "audience_missing" in permits:
            return directory.reaches(audience_of(permits["audience_missing"]), readers)
        case Gap("no_prior", effect):
            return effect in permits.get("effects_containing", [])
    return False


def _is_in_scope(component: Table, contract: Contract) -> bool:
    return not component.get("tags") or not contract.tags.isdisjoint(component["tags"])
