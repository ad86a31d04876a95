"""What the simulated runtime emits, before it is encoded. Times are nanoseconds since 1970."""

from typing import NamedTuple

SECOND = 1_000_000_000
HOUR = 3600 * SECOND
DAY = 24 * HOUR

Attribute = tuple[str, str | bool | int | float]
Attributes = tuple[Attribute, ...]

RESOURCE: Attributes = (
    ("service.name", "appa-runtime"),
    ("service.version", "0.31.1"),
    ("deployment.environment.name", "production"),
    ("telemetry.sdk.name", "opentelemetry"),
    ("telemetry.sdk.language", "rust"),
    ("telemetry.sdk.version", "0.33.0"),
)
SPAN_SCOPE, LOG_SCOPE, SNAPSHOT_SCOPE = "appa-runtime", "appa_telemetry", "appa_yell_snapshot"


class Log(NamedTuple):
    """Written as a log record and, except for a snapshot, as an event of its span too."""

    time: int
    body: str
    attributes: Attributes
    level: str = "INFO"
    scope: str = LOG_SCOPE


class Span(NamedTuple):
    name: str
    trace_id: bytes
    span_id: bytes
    parent_id: bytes
    start: int
    end: int
    busy_ns: int
    attributes: Attributes
    logs: list[Log]


class Measurement(NamedTuple):
    """One more for a counter or, with `seconds`, one more sample for a histogram."""

    instrument: str
    labels: Attributes
    seconds: float | None = None


class Trace(NamedTuple):
    spans: list[Span]  # in the order in which they ended
    measurements: list[Measurement]


class Check(NamedTuple):
    """What the tallies and the reports need to know of a check."""

    time: int
    tool: str
    outcome: str
    seconds: float
    gaps: tuple[str, ...] = ()
    narrowing: bool = False
    offers: tuple[str, ...] = ()
    error: str = ""
    explained: bool = True  # False for a denial with no gaps to give, as of arguments that fit no rule

    @property
    def denial_kind(self) -> str:
        if not self.explained:
            return "unexplained"
        return "blocked" if self.gaps else "narrowing" if self.narrowing else "spawn"
