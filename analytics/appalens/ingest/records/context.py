"""What an import tells its readers beside the file's bytes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from appalens.ingest.records import keyed

if TYPE_CHECKING:
    import pyarrow as pa

    from appalens.ingest.records.judging import Judges


@dataclass(frozen=True)
class Context:
    reading: str = ""  # names the readers' version and the options
    log_cursors: pa.Table | None = None  # how far event logs were read
    judges: Judges | None = None
    machine: str | None = None  # whose records the file holds
    secret: str = field(default_factory=keyed.secret, repr=False)
    # If set, readers produce no rows, and only call this with the tool and the arguments of each call.
    only_calls_to: Callable[[str, str], None] | None = None


class WorkerShare(NamedTuple):
    """Several workers open one database, and each reads the `number`th of `parts` parts of it, from 0."""

    number: int = 0
    parts: int = 1
