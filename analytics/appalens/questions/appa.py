"""Questions about OpenAPPA's checks, and what happens around them."""

from appalens.questions.dimensions import SHARED
from appalens.questions.filters import all_filters_but
from appalens.questions.question import (
    Bars,
    Caveat,
    Counts,
    Drawn,
    Query,
    Question,
    counts,
    policies,
    seconds,
    shares,
)

DENIAL_KINDS = ("blocked", "narrowing", "spawn", "unexplained")
REMEDY_OUTCOMES = ("executed", "declined", "no_answer", "refused")
FUNNEL_STEPS = ("denied", "offered", "attempted", "executed", "allowed")

DENIALS = Question(
    name="denials",
    summary="How often calls are denied, of what kind, and where agents get stuck.",
    dimensions=("tool", "gap", *SHARED),
    figures={
        **counts("checks", "conversations", "stuck_conversations", "allowed", "denied", "errors"),
        **counts(*DENIAL_KINDS, "kind_unknown", "decisions"),
        **counts("denied_conversations", "blocked_conversations", "error_conversations"),
        **shares("stuck_rate", "denial_rate", "block_rate", "error_rate"),
    },
    layout="denials.show",
    chart=Drawn("denials"),
)

EPISODES = Question(
    name="episodes",
    summary="How many runs of denials ended in an allowed call.",
    dimensions=("tool", *SHARED),
    default_by=("tool",),
    figures={
        **counts("episodes", "conversations", "denials", "resolved", "unresolved", "remedied"),
        **counts("retry_loops", "most_denials"),
        **shares("resolved_share"),
        **seconds("resolve_p50_s"),
    },
    short=("episodes", "conversations", "unresolved", "remedied", "retry_loops", "resolve_p50_s"),
    chart=Counts("episodes", parts=("resolved", "unresolved")),
    producer="appa",
)

RETRY_LOOPS = Question(
    name="retry_loops",
    summary="The episodes in which one tool was denied again and again, longest first.",
    keys=("conversation", "tool"),
    figures=counts("denials", "blocked") | seconds("duration_s"),
    short=("denial_kind", "denials", "resolved", "duration_s"),
    chart=Bars(("denials",), "denials in a row", names=("tool", "conversation")),
    producer="appa",
)

STUCK_CONVERSATIONS = Question(
    name="stuck_conversations",
    summary="Each conversation and tool that was blocked or undeclared, and never allowed afterwards.",
    keys=("conversation", "tool"),
    figures=counts("attempts"),
    short=("attempts", "reason"),
    chart=Drawn("stuck_conversations"),
    producer="appa",
)

UNDECLARED_TOOLS = Question(
    name="undeclared_tools",
    summary="The tools that agents called and the policy does not name.",
    keys=("tool",),
    figures=counts("checks", "conversations", "stuck_conversations") | policies("policy_ids"),
    short=("checks", "conversations", "stuck_conversations", "last_time", "declared_since"),
    chart=Bars(("checks",), "refused calls"),
    untrusted=("tool",),
    producer="appa",
)

LATENCY = Question(
    name="latency",
    summary="How long checks take: exact p50, p95 and p99, and APPA's own time against its externals'.",
    dimensions=("tool", "outcome", "depth", "depth_band", *SHARED),
    figures={
        **counts("checks", "conversations", "timed", "external_checks"),
        **seconds("p50_s", "p95_s", "p99_s", "max_s", "own_p50_s", "own_p95_s", "external_p95_s"),
        **seconds("p50_low_s", "p50_high_s", "p95_low_s", "p95_high_s", "p99_low_s", "p99_high_s"),
        **shares("external_share"),
    },
    short=(
        *("checks", "conversations", "p50_s", "p95_s", "p95_low_s", "p95_high_s", "p99_s"),
        *("own_p50_s", "own_p95_s", "external_share"),
    ),
    chart=Drawn("latency"),
)

SLOWEST_CHECKS = Question(
    name="slowest_checks",
    summary="The checks that took longest, with APPA's own time and the externals'.",
    keys=("conversation", "tool"),
    figures=counts("depth") | seconds("duration_s", "own_s", "external_s"),
    short=("outcome", "depth", "duration_s", "own_s", "external_s"),
    chart=Bars(("duration_s",), "check time", names=("tool", "conversation")),
)

LATENCY_DISTRIBUTION = Question(
    name="latency_distribution",
    summary="The checks in each band of time, with five bands to each power of ten.",
    keys=("from_s", "to_s"),
    figures=seconds("from_s", "to_s") | counts("checks"),
    chart=Drawn("latency_distribution"),
)

REMEDIES = Question(
    name="remedies",
    summary="What came of the remedies that APPA offered, and how long agents waited.",
    dimensions=("tool", "outcome", *SHARED),
    figures={
        **counts("attempts", "conversations", *REMEDY_OUTCOMES, "unmatched"),
        **counts("failed_conversations", "waiting_conversations"),
        **shares("success_rate"),
        **seconds("wait_p50_s", "wait_p95_s", "wait_max_s"),
    },
    short=(
        *("attempts", "conversations", *REMEDY_OUTCOMES),
        *("success_rate", "unmatched", "failed_conversations", "waiting_conversations"),
        *("wait_p50_s", "wait_p95_s"),
    ),
    layout="lists.remedies",
    chart=Counts("attempts", parts=REMEDY_OUTCOMES),
    producer="appa",
)

REMEDY_FUNNEL = Question(
    name="remedy_funnel",
    summary="How many denials had an offer, an attempt, an executed remedy, and then an allowed call.",
    dimensions=("tool", "kind", *SHARED),
    figures=counts(*FUNNEL_STEPS, "conversations", "offers_unknown") | shares("uptake_rate"),
    short=("denied", "conversations", "offered", "attempted", "executed", "allowed"),
    chart=Drawn("remedy_funnel"),
    producer="appa",
)

EXTERNALS = Question(
    name="externals",
    summary="Calls to authorities, sanitizers and annotators: how slow, and how often unanswered.",
    dimensions=("name", "role", "outcome", "error_type", "tool", *SHARED),
    default_by=("name", "role"),
    figures={
        **counts("calls", "conversations", "answered", "no_answer"),
        **counts("no_answer_conversations", "slow_conversations"),
        **shares("no_answer_rate"),
        **seconds("p50_s", "p95_s", "max_s"),
    },
    short=(
        *("calls", "conversations", "no_answer", "no_answer_rate", "no_answer_conversations"),
        *("p50_s", "p95_s", "slow_conversations", "error_types"),
    ),
    chart=Counts("calls", parts=("answered", "no_answer")),
    producer="appa",
)

FAILURES = Question(
    name="failures",
    summary="Runtime failures. A store fault that ended a check counts once.",
    dimensions=("component", "error_type", "operation", "tool", *SHARED),
    default_by=("component", "error_type", "operation"),
    figures=counts("failures", "conversations", "failed_checks"),
    short=("failures", "conversations", "failed_checks", "last_time"),
    chart=Counts("failures"),
    producer="appa",
)

HOOKS = Question(
    name="hooks",
    summary="Hooks served, with refusals and withheld results, which are no checks.",
    dimensions=("event", "outcome", *SHARED),
    default_by=("event",),
    figures={
        **counts("hooks", "conversations", "denied", "refused", "withheld", "unreadable"),
        **shares("refusal_rate"),
    },
    short=("hooks", "conversations", "denied", "refused", "withheld", "unreadable", "refusal_rate"),
    chart=Counts("hooks", parts=("denied", "refused", "withheld", "unreadable")),
    filters=all_filters_but("tool"),
    producer="appa",
    query=Query(
        "runtime/hooks",
        order=("hooks",),
        caveats=(
            Caveat(
                "Denied hooks include some check errors and calls stopped before any check, "
                "so they are more than the denials.",
                when="denied",
            ),
        ),
        if_empty=("An embedded runtime records no hooks.",),
    ),
)

REPORTS = Question(
    name="reports",
    summary="What agents reported, with the denials just before. The view `reports` has the snapshots.",
    keys=("conversation",),
    figures=counts("chunks", "chunks_expected", "denials_before"),
    short=("message", "snapshot", "recent_denials"),
    untrusted=("message",),
    producer="appa",
)
