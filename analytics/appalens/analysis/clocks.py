"""The records that a wrong clock has dated far from all others."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime

from appalens.once import only_once
from appalens.store.database import Database


@dataclass(frozen=True)
class Strays:
    producer: str
    count: int
    conversations: int
    example: str | None  # a conversation
    first_time: datetime
    last_time: datetime

    def describe(self) -> str:
        days = " to ".join(dict.fromkeys(f"{time:%Y-%m-%d}" for time in (self.first_time, self.last_time)))
        return (
            f"{self.producer.upper()} checks dated far from all others, as by a wrong clock: {self.count:,} "
            f"({days}). They are counted, but set neither the period nor the order of policies."
        )


@only_once
def strays(db: Database) -> list[Strays]:
    return [Strays(*row) for row in db.rows("status/strays")]
