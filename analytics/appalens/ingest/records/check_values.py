"""Labels, annotations and plans as the store keeps them. Each is JSON text there.

A reader's or group's name can come from an argument. So one that the policy's text does not spell is stored
as its `stand_in`, a keyed hash that is equal only for equal names.
"""

from __future__ import annotations

import hashlib
from typing import TypeVar

import msgspec
from msgspec import Struct

from appalens.ingest.records import keyed

Readers = tuple[str, ...]  # a union, sorted: readers, "@groups", "self", "internal"; or ("public",)
Audience = tuple[Readers, ...]  # an intersection, sorted: () is public, and ((),) is nobody

EVERYONE: Readers = ("public",)
LEVELS = ("self", "internal", "public")
HIDDEN = "hidden-"

T = TypeVar("T")


class Value(Struct, frozen=True, omit_defaults=True, cache_hash=True):
    """Hashable, so that what is worked out from one can be remembered."""


class RecordedLabel(Value, frozen=True):
    trust: int | None = None  # a position in the policy's trust chain, 0 lowest; None restricts nothing
    audience: Audience = ()
    rank: str | None = None  # the name of `trust`, where the policy's text is known


class Annotation(Value, frozen=True):
    """An annotator's answer. A floor that the rule sets beside the annotator is not in it."""

    annotator: str
    delta: RecordedLabel = RecordedLabel()
    forwards: RecordedLabel = RecordedLabel()
    emits: tuple[str, ...] = ()
    trust_floor: int | None = None
    includes: tuple[Readers, ...] = ()
    caps: tuple[Readers, ...] = ()
    prior: tuple[str, ...] = ()
    no_prior: tuple[str, ...] = ()
    attention: tuple[str, ...] = ()


class MembershipEvidence(Value, frozen=True):
    """Who belonged to what, as far as one decision asked."""

    members: tuple[tuple[str, Readers], ...] = ()  # ("@provider:selector", its members)
    principals: tuple[tuple[str, str | None], ...] = ()  # ("provider:member", the address that it stands for)


class Need(Value, frozen=True):
    """A gap that the engine recorded."""

    kind: str  # trust_floor, includes, cap, prior, no_prior or attention
    names: Readers = ()  # the readers, or the one effect or mark; none for trust_floor


class Plan(Value, frozen=True):
    """What one offer would do."""

    accepts: bool = False  # a narrowing
    authorities: tuple[str, ...] = ()
    covers: tuple[Need, ...] = ()  # the gaps on which they would rule
    input_sanitizer: str | None = None
    output_sanitizer: str | None = None
    withholds: bool = False
    returns: bool = False  # declares a subagent's return


def to_text(value: object) -> str:
    return msgspec.json.encode(value).decode()


def from_text(text: str, kind: type[T]) -> T:
    """Such as `from_text(label, Label)` or `from_text(plans, tuple[Plan, ...])`."""
    return msgspec.json.decode(text, type=kind)


def is_stand_in(name: str) -> bool:
    return name.removeprefix("@").removeprefix("hidden:").startswith(HIDDEN)


def is_foreign(name: str) -> bool:
    """Whether this is a stand-in that was made with another secret, so that no name can be matched to it."""
    return is_stand_in(name) and not name.partition(HIDDEN)[2].startswith(keyed.secret_id())


def stand_in(name: str) -> str:
    """A name of the same sort (group, provider's member or plain reader) that does not show `name`."""
    if name in LEVELS:
        return name
    user, at, domain = name.rpartition("@")
    compared = user + at + domain.lower() if user else name  # the case of an email's domain does not count
    # Format 2 stored this plain hash. Keying it, and not the name, lets an upgrade key the old ones.
    plain = hashlib.blake2b(compared.encode(errors="replace"), digest_size=8).hexdigest()
    hidden = f"{HIDDEN}{keyed.secret_id()}{keyed.number(plain):016x}"
    if name.startswith("@"):
        return f"@hidden:{hidden}"
    return f"hidden:{hidden}" if ":" in name else hidden
