"""The rows of the runtime's own records and of transcripts. `queries/schema/` explains their fields."""

from collections.abc import Sequence
from typing import Annotated, Any

import pyarrow as pa
from msgspec import Struct
from msgspec.structs import astuple, fields

Unsigned = Annotated[int, "64 bits"]  # a hash, or a time in epoch nanoseconds
Rank = Annotated[int, "8 bits"]


class Proposal(Struct, kw_only=True, gc=False):
    root: str
    history: Unsigned = 0
    step: int
    trajectory: str
    batch: Unsigned
    follows: Unsigned | None
    root_place: int | None
    archived_ms: int | None
    installation: str | None
    tool: str
    call: Unsigned
    call_id: str | None = None
    policy_id: str | None
    policy_key: str | None
    principal: str | None = None
    spawn: bool
    dispatch: Unsigned | None = None
    label: str | None = None
    effects: tuple[str, ...]
    reserved_effects: tuple[str, ...]
    held: str | None = None
    annotator: str | None = None
    annotation: str | None = None
    unrestricted: bool | None = None
    evidence: str | None = None
    denial_kind: str | None = None
    gaps: tuple[str, ...] | None = ()
    narrowing: bool | None = None
    offers: tuple[str, ...] = ()
    plans: str | None = None
    retry_of: str | None = None
    remedy: str | None = None
    rule: str | None = None
    rule_index: int | None = None
    agreement: str | None = None
    detail: str | None = None
    reproduction: str | None = None
    arguments: str | None = None
    arguments_redacted: bool | None = None
    fidelity: Rank


class Fact(Struct, gc=False):
    root: str
    history: Unsigned
    step: int
    trajectory: str | None
    kind: str
    follows: Unsigned | None
    fidelity: Rank
    dispatch: Unsigned | None = None
    batch: Unsigned | None = None
    offer: str | None = None
    outcome: str | None = None
    other: str | None = None
    effects: tuple[str, ...] | None = None
    label: str | None = None
    label_before: str | None = None
    label_after: str | None = None
    lowered: bool | None = None
    softened: bool | None = None


class Cursor(Struct):
    root_key: str
    history: Unsigned
    reading: str
    next_seq: int
    tail_seq: int
    tail: Unsigned
    follows: Unsigned | None
    lasting: list[int]
    records: int


class RecordedText(Struct):
    policy_id: str
    key: str
    text: str
    published_ns: Unsigned | None


class Receipt(Struct):
    root: str
    call_id: str
    time_ns: Unsigned
    outcome: str


class Unenforced(Struct):
    kind: str
    identity: Unsigned
    time_ns: Unsigned


class StderrLine(Struct, array_like=True, gc=False):
    time_ns: Unsigned
    event: str
    root: str | None
    trajectory: str | None
    tool: str | None
    call_id: str | None
    policy_id: str | None
    outcome: str | None
    gaps: str | None
    narrowing: bool | None
    offer_ids: str | None
    duration_s: float | None
    subject: str | None
    role: str | None
    component: str | None
    error_type: str | None
    operation: str | None
    hook_event: str | None
    identity: Unsigned
    fidelity: Rank


class TranscriptCall(Struct, gc=False):
    identity: Unsigned
    session: str
    agent: str | None
    call_id: str
    tool: str | None = None
    time_ns: Unsigned | None = None
    order_ns: Unsigned = 0
    line: int = 0
    is_inherited: bool = False
    is_relayed: bool = False
    outcome: str | None = None
    refused_by: str | None = None
    ended_ns: Unsigned | None = None
    started_agent: str | None = None
    answered_ns: Unsigned | None = None
    arguments: str | None = None
    arguments_redacted: bool | None = None
    call: Unsigned | None = None
    origin_id: Unsigned | None = None
    fidelity: Rank = 0


TABLE_NAMES: dict[type[Struct], str] = {
    Proposal: "proposals",
    Fact: "facts",
    Cursor: "log_cursors",
    RecordedText: "policy_texts",
    Unenforced: "unenforced",
    Receipt: "receipts",
    TranscriptCall: "transcript_calls",
    StderrLine: "stderr_lines",
}
# The rows of these tables are counted with the logs in an import's summary.
COUNTED_AS_LOGS = ("proposals", "facts", "stderr_lines", "transcript_calls")

_ARROW_TYPES: dict[Any, pa.DataType] = {
    str: pa.string(),
    bool: pa.bool_(),
    int: pa.int64(),
    float: pa.float64(),
    Unsigned: pa.uint64(),
    Rank: pa.uint8(),
    tuple[str, ...]: pa.list_(pa.string()),
    list[int]: pa.list_(pa.int64()),
}
_ARROW_TYPES |= {kind | None: arrow_type for kind, arrow_type in _ARROW_TYPES.items()}

SCHEMAS = {
    name: pa.schema((field.name, _ARROW_TYPES[field.type]) for field in fields(row))
    for row, name in TABLE_NAMES.items()
}


def table_of(rows: Sequence[Struct]) -> tuple[str, pa.Table]:
    """The name of the table that these rows are of, and the table. There must be some, all of one class."""
    name = TABLE_NAMES[type(rows[0])]
    values = [astuple(row) for row in rows]
    return name, pa.Table.from_struct_array(pa.array(values, pa.struct(SCHEMAS[name])))
