"""Questions about the store as a whole, whichever producers it holds."""

from appalens.questions.dimensions import COHORTS, PERIODS
from appalens.questions.options import TIME_AND_RESOURCE_FILTERS
from appalens.questions.question import Drawn, Question

TIMELINE = Question(
    name="timeline",
    keys=("time",),
    short=("trajectory", "event", "name", "call", "outcome", "duration_s", "rule", "label", "detail"),
    layout="lists.timeline",
    chart=Drawn("timeline"),
    untrusted=("name", "call", "detail"),
    filters=("producer",),
)

METRICS = Question(
    name="metrics",
    keys=("name", "attributes"),
    dimensions=("name", *PERIODS, *COHORTS),
    short=("type", "unit", "total", "total_in_files", "last", "mean", "p50", "p95", "p99"),
    chart=Drawn("metrics"),
    filters=TIME_AND_RESOURCE_FILTERS,
)

STATUS = Question(
    name="status",
    layout="store.status",
    filters=(),
)

INGEST = Question(
    name="ingest",
    layout="store.ingest",
    filters=(),
)

FORGET = Question(name="forget", filters=())

EXPORT = Question(name="export", filters=())

NOTEBOOK = Question(name="notebook", filters=())

SKILL = Question(name="skill", filters=())

VIEWS_WITH_AGENT_TEXT = ("reports", "content", "timeline", "logs", "spans")

# The user names the columns, so a name says nothing about a unit.
SQL = Question(
    name="sql",
    has_units=False,
    chart=Drawn("any_rows"),
    filters=(),
)
