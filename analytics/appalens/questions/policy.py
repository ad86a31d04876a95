"""Questions about a policy: its text, its recorded conversations, and edits of it."""

from appalens.questions.options import all_filters_but
from appalens.questions.question import Bars, Drawn, Question

_FLOW_ENDS = ("source", "sink")  # recorded tools, whose names an agent chooses
# Going by one tool's checks would hide what an edit does to the others, and make their rules seem unused.
_OF_ALL_TOOLS = all_filters_but("tool", "producer")
_OF_ALL_TOOLS_OF_ANY_PRODUCER = all_filters_but("tool")

POLICY_TEST = Question(
    name="policy_test",
    hidden=("rule",),
    filters=(),
)

POLICY_LINT = Question(
    name="policy_lint",
    untrusted=("subject", "message"),
    filters=_OF_ALL_TOOLS,
    producer="appa",
)

POLICY_DIFF = Question(
    name="policy_diff",
    layout="policy.differences",
    filters=(),
)

POLICY_VERIFY = Question(
    name="policy_verify",
    hidden=("reason", "test"),
    filters=(),
)

POLICY_ADD = Question(
    name="policy_add",
    filters=(),
)

POLICY_EXPLAIN = Question(
    name="policy_explain",
    keys=("tool", "gap", "rule", "causes"),
    short=("certainty", "checks", "conversations", "cause_calls"),
    layout="policy.explanations",
    chart=Bars(("checks",), "blocked checks", names=("tool", "causes"), color_by="gap"),
    untrusted=("causes", "subagent_causes", "calls", "cause_calls", "explanation", "summary"),
)

POLICY_FLOWS = Question(
    name="policy_flows",
    keys=("source", "sink", "label"),
    short=("checks", "conversations", "new", "certainty", "source_calls", "sink_calls"),
    layout="policy.flows",
    chart=Drawn("policy_flows"),
    untrusted=(*_FLOW_ENDS, "source_calls", "sink_calls"),
)

POLICY_FLOW_CONVERSATIONS = Question(
    name="policy_flow_conversations",
    layout="policy.flow_conversations",
    untrusted=(*_FLOW_ENDS, "also_source", "source_call", "also_source_call", "sink_call"),
)

POLICY_SIMULATE = Question(
    name="policy_simulate",
    keys=("tool", "was", "change"),
    chart=Drawn("policy_simulate"),
    untrusted=("calls", "causes"),
)

POLICY_OPENED = Question(
    name="policy_opened",
    keys=("source", "sink", "label"),
    chart=Drawn("policy_opened"),
    untrusted=_FLOW_ENDS,
)

POLICY_FIDELITY = Question(
    name="policy_fidelity",
    keys=("fidelity",),
    chart=Bars(("checks",), "checks"),
)

POLICY_PROPOSE = Question(
    name="policy_propose",
    keys=("rank", "option"),
    layout="policy_changes.proposals",
    chart=Drawn("policy_propose"),
    untrusted=(
        "id",
        "problem",
        "change",
        "evidence",
        "caution",
        "effect",
        "toml",
        "flows",
        "other_flows",
        "untried_flows",
    ),
    filters=all_filters_but("producer"),
    producer="appa",
)

POLICY_IMPACT = Question(
    name="policy_impact",
    untrusted=("subject", "detail", "example"),
    filters=_OF_ALL_TOOLS_OF_ANY_PRODUCER,
)

POLICY_TIGHTEN = Question(
    name="policy_tighten",
    untrusted=("id", "subject", "closes", "other_flows", "change", "evidence", "caution", "toml"),
    layout="policy_changes.tightenings",
    filters=_OF_ALL_TOOLS_OF_ANY_PRODUCER,
)

POLICY_INIT = Question(
    name="policy_init",
    keys=("tool",),
    untrusted=("tool",),
    short=("treatment", "rules", "checks", "stopped_checks", "if_confirmed"),
    filters=all_filters_but("tool", "policy"),
)

POLICY_CHANGE = Question(
    name="policy_change",
    untrusted=("id", "finding", "change", "caution", "passed_over", "toml"),
    layout="policy_changes.outcomes",
    filters=_OF_ALL_TOOLS,
    producer="appa",
)
