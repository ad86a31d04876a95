"""Questions about OpenAPPA's checks, and what happens around them."""

from appalens.questions.dimensions import SHARED
from appalens.questions.options import all_filters_but
from appalens.questions.question import Bars, Counts, Drawn, Question

DENIAL_KINDS = ("blocked", "narrowing", "spawn", "unexplained")
REMEDY_OUTCOMES = ("executed", "declined", "no_answer", "refused")
FUNNEL_STEPS = ("denied", "offered", "attempted", "executed", "allowed")

DENIALS = Question(
    name="denials",
    dimensions=("tool", "gap", *SHARED),
    layout="denials.show",
    chart=Drawn("denials"),
)

EPISODES = Question(
    name="episodes",
    dimensions=("tool", *SHARED),
    default_by=("tool",),
    short=("episodes", "conversations", "unresolved", "remedied", "retry_loops", "resolve_p50_s"),
    chart=Counts("episodes", parts=("resolved", "unresolved")),
    producer="appa",
)

RETRY_LOOPS = Question(
    name="retry_loops",
    keys=("conversation", "tool"),
    short=("denial_kind", "denials", "resolved", "duration_s"),
    chart=Bars(("denials",), "denials in a row", names=("tool", "conversation")),
    producer="appa",
)

STUCK_CONVERSATIONS = Question(
    name="stuck_conversations",
    keys=("conversation", "tool"),
    short=("attempts", "reason", "refused_by"),
    chart=Drawn("stuck_conversations"),
    producer="appa",
)

UNDECLARED_TOOLS = Question(
    name="undeclared_tools",
    keys=("tool",),
    short=("checks", "conversations", "stuck_conversations", "last_time", "declared_since"),
    chart=Bars(("checks",), "refused calls"),
    untrusted=("tool",),
    producer="appa",
)

LATENCY = Question(
    name="latency",
    dimensions=("tool", "outcome", "depth", "depth_band", *SHARED),
    short=(
        *("checks", "conversations", "p50_s", "p95_s", "p95_low_s", "p95_high_s", "p99_s"),
        *("own_p50_s", "own_p95_s", "external_share"),
    ),
    chart=Drawn("latency"),
)

SLOWEST_CHECKS = Question(
    name="slowest_checks",
    keys=("conversation", "tool"),
    short=("outcome", "depth", "duration_s", "own_s", "external_s"),
    chart=Bars(("duration_s",), "check time", names=("tool", "conversation")),
)

LATENCY_DISTRIBUTION = Question(
    name="latency_distribution",
    keys=("from_s", "to_s"),
    chart=Drawn("latency_distribution"),
)

REMEDIES = Question(
    name="remedies",
    dimensions=("tool", "outcome", *SHARED),
    short=(
        *("attempts", "conversations", *REMEDY_OUTCOMES),
        *("success_rate", "unmatched", "failed_conversations", "waiting_conversations"),
        *("wait_p50_s", "wait_p95_s"),
    ),
    layout="lists.remedies",
    chart=Counts("attempts", parts=REMEDY_OUTCOMES),
    producer="appa",
)

APPROVALS = Question(
    name="approvals",
    dimensions=("tool", "authority", *SHARED),
    default_by=("tool",),
    short=(
        *("asked", "approved", "refused", "no_answer"),
        *("conversations", "per_conversation", "wait_p50_s", "wait_total_s"),
    ),
    chart=Counts("asked", parts=("approved", "refused", "no_answer")),
    producer="appa",
)

REMEDY_FUNNEL = Question(
    name="remedy_funnel",
    dimensions=("tool", "kind", *SHARED),
    short=("denied", "conversations", "offered", "attempted", "executed", "allowed"),
    chart=Drawn("remedy_funnel"),
    producer="appa",
)

EXTERNALS = Question(
    name="externals",
    dimensions=("name", "role", "outcome", "error_type", "tool", *SHARED),
    default_by=("name", "role"),
    short=(
        *("calls", "conversations", "no_answer", "no_answer_rate", "no_answer_conversations"),
        *("p50_s", "p95_s", "slow_conversations", "error_types"),
    ),
    chart=Counts("calls", parts=("answered", "no_answer")),
    producer="appa",
)

FAILURES = Question(
    name="failures",
    dimensions=("component", "error_type", "operation", "tool", *SHARED),
    default_by=("component", "error_type", "operation"),
    short=("failures", "conversations", "failed_checks", "last_time"),
    chart=Counts("failures"),
    producer="appa",
)

HOOKS = Question(
    name="hooks",
    dimensions=("event", "outcome", *SHARED),
    default_by=("event",),
    short=("hooks", "conversations", "denied", "refused", "withheld", "unreadable", "refusal_rate"),
    chart=Counts("hooks", parts=("denied", "refused", "withheld", "unreadable")),
    filters=all_filters_but("tool"),
    producer="appa",
)

ANNOTATORS = Question(
    name="annotators",
    dimensions=("annotator", "tool", *SHARED),
    default_by=("annotator", "tool"),
    short=("calls", "unrestricted", "inconsistent", "answers", "conversations", "time_s", "p95_s"),
    chart=Counts("calls", parts=("unrestricted",)),
    producer="appa",
)

REPORTS = Question(
    name="reports",
    keys=("conversation",),
    short=("message", "snapshot", "recent_denials"),
    untrusted=("message",),
    producer="appa",
)
