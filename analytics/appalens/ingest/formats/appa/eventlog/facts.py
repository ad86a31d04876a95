"""Decodes one row. A field that is not declared here, such as a result's `body`, is never built."""

from __future__ import annotations

import re
from typing import Any

from msgspec import DecodeError, Raw, Struct
from msgspec.json import Decoder

ENCRYPTED = b"\0appa-storage-v1\0"
NULL = Raw(b"null")


class _Fact(Struct, gc=False):
    """Each subclass decodes the facts of the kind that it is named after."""


class DispatchId(Struct, gc=False):
    trajectory: str
    digest: str
    occurrence: int


class CallPosition(Struct, frozen=True, gc=False):
    batch: str
    position: int


class Subject(Struct, rename="pascal", gc=False):
    call: CallPosition | None = None  # None where the subject is a result, a return or an approval


class AnnotatorAnswer(Struct, gc=False):
    annotator: str
    produced: Raw


class Call(Struct, gc=False):
    tool: str
    arguments: str
    annotation: AnnotatorAnswer | None = None
    held: Raw = NULL
    file_basis: Raw = NULL


class Profile(Struct):
    starting_label: Raw


class ForkedFrom(Struct):
    parent_root: str | None = None
    label: Raw = NULL
    effects: Any = None
    reservations: Any = None


class TrajectoryOpened(_Fact):
    trajectory: str
    profile: Profile
    policy_file_key: str | None = None
    deployment: str | None = None
    revision: int | None = None
    principal: str | None = None
    forked_from: ForkedFrom | None = None


class BasisAdvanced(_Fact):
    revision: int | None = None


class Spawn(Struct, gc=False):
    index: int


class ProposalBatchDecided(_Fact):
    trajectory: str
    batch: str
    proposals: list[Call]
    spawn: Spawn | int | None = None
    evidence: Raw = NULL


class DispatchOpened(_Fact):
    trajectory: str
    dispatch: DispatchId
    subject: Subject
    receiving: Raw = NULL
    proposed_effects: tuple[str, ...] = ()


class DispatchSucceeded(_Fact):
    trajectory: str
    dispatch: DispatchId
    effects: tuple[str, ...] = ()


class Effects(Struct, gc=False):
    effects: tuple[str, ...] = ()


class DispatchClosed(_Fact):
    trajectory: str
    dispatch: DispatchId
    outcome: str | dict[str, Raw]


class Labelled(Struct, gc=False):
    label: Raw


class Provenance(Struct, gc=False):
    """The fields of every kind of provenance."""

    dispatch: DispatchId | None = None
    child: str | None = None
    tool: str | None = None
    effects: tuple[str, ...] = ()


class ValueAdmitted(_Fact):
    trajectory: str
    value: Labelled
    provenance: str | dict[str, Provenance]


class OfferOpened(_Fact):
    offer: str
    subject: Subject | str
    plan: Raw


class OfferAccepted(_Fact):
    trajectory: str
    offer: str
    initiator: Any = None


class OfferDenied(_Fact):
    trajectory: str
    offer: str
    authority: str | None = None


class OfferInvalidated(_Fact):
    offer: str


class CallApprovalConsumed(_Fact):
    offer: str
    dispatch: DispatchId


class CandidateConsumed(_Fact):
    subject: Subject | str
    dispatch: DispatchId


class OutputBound(Struct, gc=False):
    """The result of this call will be sanitized or withheld."""

    dispatch: DispatchId


class CandidateDerived(_Fact):
    derived: dict[str, Provenance]


class Seeded(Struct):
    seed: Raw


class ForkPrepared(_Fact):
    trajectory: str
    fork: dict[str, Any]
    snapshot: Seeded


class ForkOpened(_Fact):
    trajectory: str
    fork: dict[str, Any]


class ChildReturn(_Fact):
    trajectory: str
    derivation: str | dict[str, Raw] = "Raw"


class Boundary(_Fact):
    trajectory: str
    kind: str | dict[str, Raw]


class Unknown(Struct):
    kind: str


class Host(Struct, gc=False):
    """What the host noted with the row. Only `call_bound` and `call_denied` are read."""

    kind: str
    trajectory: Any = None
    call_id: Any = None
    dispatch: Raw = NULL
    batch: Any = None


class _Row(Struct, gc=False):
    facts: list[dict[str, Raw]]
    host: Host | None = None


_DECODERS: dict[str, Decoder[Any]] = {kind.__name__: Decoder(kind) for kind in _Fact.__subclasses__()}
_DECODERS["OutputSanitizerBound"] = _DECODERS["OutputWithheld"] = Decoder(OutputBound)

# These move no label, or repeat what an offer's plan already says.
_PASSED_OVER = {
    *("CallApproved", "Ruling", "Acceptance", "Denial", "CandidateAccepted"),
    *("ReturnDeferred", "ReturnAccepted", "ReturnDiscarded"),
}
_NAME_OF_A_KIND = re.compile("[A-Z][A-Za-z0-9]{0,59}")
_ROW = Decoder(list[dict[str, Raw]] | _Row)
_BATCH = Decoder(ProposalBatchDecided)

decode_dispatch = Decoder(DispatchId).decode
decode_effects = Decoder(Effects).decode
decode_seeded = Decoder(Seeded).decode


def calls_in_row(data: bytes) -> list[Call]:
    """The calls that a row proposes. An unreadable row proposes none."""
    if b'"ProposalBatchDecided"' not in data:
        return []
    try:
        row = _ROW.decode(data)
        batches = [fact.get("ProposalBatchDecided") for fact in (row if isinstance(row, list) else row.facts)]
        return [call for batch in batches if batch for call in _BATCH.decode(batch).proposals]
    except (DecodeError, UnicodeError, RecursionError):
        return []


def decode_row(data: bytes) -> list[Any]:
    """The row's facts, then any note of its host. Raises `msgspec.DecodeError` if it is of another shape."""
    row = _ROW.decode(data)
    tagged, host = (row, None) if isinstance(row, list) else (row.facts, row.host)
    facts = []
    for fact in tagged:
        for kind, fields in fact.items():
            if decoder := _DECODERS.get(kind):
                facts.append(decoder.decode(fields))
            elif kind not in _PASSED_OVER:
                facts.append(Unknown(kind if _NAME_OF_A_KIND.fullmatch(kind) else "(unnamed)"))
    return [*facts, host] if host else facts
