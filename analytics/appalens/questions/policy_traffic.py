"""Questions about a policy and the recorded conversations."""

from appalens.questions.question import Bars, Drawn, Question, counts, labels, shares

_AMOUNTS = counts("checks", "conversations")
_FLOW_ENDS = ("source", "sink")  # recorded tools, whose names an agent chooses

POLICY_ADD = Question(
    name="policy_add",
    keys=("policy_id",),
    figures=counts("rules", "checks"),
    filters=(),
)

POLICY_EXPLAIN = Question(
    name="policy_explain",
    keys=("tool", "gap", "rule", "causes"),
    figures=_AMOUNTS,
    short=("certainty", "checks", "conversations"),
    layout="policy.explanations",
    chart=Bars(("checks",), "blocked checks", names=("tool", "causes"), color_by="gap"),
    untrusted=("causes", "subagent_causes", "explanation", "summary"),
)

POLICY_FLOWS = Question(
    name="policy_flows",
    keys=("source", "sink", "label"),
    figures=_AMOUNTS,
    short=("checks", "conversations", "new", "certainty"),
    chart=Drawn("policy_flows"),
    untrusted=_FLOW_ENDS,
)

POLICY_FLOW_CONVERSATIONS = Question(
    name="policy_flows",
    view="conversations",
    keys=("conversation",),
    figures=counts("checks") | labels("source_depth", "also_source_depth", "sink_depth"),
    layout="policy.flow_conversations",
    untrusted=(*_FLOW_ENDS, "also_source"),
)

POLICY_SIMULATE = Question(
    name="policy_simulate",
    keys=("tool", "was", "change"),
    figures=_AMOUNTS,
    chart=Drawn("policy_simulate"),
)

POLICY_OPENED = Question(
    name="policy_opened",
    keys=("source", "sink", "label"),
    figures=_AMOUNTS,
    chart=Drawn("policy_opened"),
    untrusted=_FLOW_ENDS,
)

POLICY_FIDELITY = Question(
    name="policy_fidelity",
    keys=("fidelity",),
    figures=_AMOUNTS | shares("share"),
    chart=Bars(("checks",), "checks"),
)

POLICY_PROPOSE = Question(
    name="policy_propose",
    keys=("rank", "option"),
    figures=_AMOUNTS,
    layout="policy.proposals",
    chart=Drawn("policy_propose"),
    untrusted=(
        "id",
        "problem",
        "change",
        "evidence",
        "caution",
        "effect",
        "flows",
        "other_flows",
        "untried_flows",
    ),
)
