"""The Arrow tables of the runtime's own records. `queries/schema/` explains their columns."""

import pyarrow as pa

_TEXT, _FLAG, _HASH, _NUMBER = pa.string(), pa.bool_(), pa.uint64(), pa.int64()
_NANOSECONDS, _FIDELITY, _NAMES = pa.uint64(), pa.uint8(), pa.list_(pa.string())


def _schema(columns: dict[pa.DataType, str]) -> pa.Schema:
    return pa.schema([(name, kind) for kind, names in columns.items() for name in names.split()])


SCHEMAS = {
    "proposals": _schema(
        {
            _TEXT: """root trajectory tool call_id policy_id policy_key principal label held annotator
                annotation evidence denial_kind plans retry_of remedy rule agreement detail reproduction
                arguments installation""",
            _HASH: "history batch follows call dispatch",
            _NUMBER: "step rule_index root_place archived_ms",
            _FLAG: "spawn unrestricted narrowing arguments_redacted",
            _NAMES: "effects reserved_effects gaps offers",
            _FIDELITY: "fidelity",
        }
    ),
    "facts": _schema(
        {
            _TEXT: "root trajectory kind offer outcome other label label_before label_after",
            _HASH: "history dispatch batch follows",
            _NUMBER: "step",
            _FLAG: "lowered softened",
            _NAMES: "effects",
            _FIDELITY: "fidelity",
        }
    ),
    "log_cursors": _schema(
        {
            _TEXT: "root_key reading",
            _HASH: "history tail follows",
            _NUMBER: "next_seq tail_seq records",
            pa.list_(_NUMBER): "lasting",
        }
    ),
    "policy_texts": _schema({_TEXT: "policy_id key text", _NANOSECONDS: "published_ns"}),
    "unenforced": _schema({_TEXT: "kind", pa.uint64(): "identity time_ns"}),
    "receipts": _schema({_TEXT: "root call_id outcome", _NANOSECONDS: "time_ns"}),
    "transcript_calls": _schema(
        {
            _TEXT: "session agent call_id tool outcome refused_by started_agent arguments",
            _HASH: "identity call time_ns order_ns ended_ns answered_ns origin_id",
            _NUMBER: "line",
            _FLAG: "is_inherited is_relayed arguments_redacted",
            _FIDELITY: "fidelity",
        }
    ),
    "stderr_lines": _schema(
        {
            _TEXT: """event root trajectory tool call_id policy_id outcome gaps offer_ids subject role
                component error_type operation hook_event""",
            pa.uint64(): "time_ns identity",
            _FLAG: "narrowing",
            pa.float64(): "duration_s",
            _FIDELITY: "fidelity",
        }
    ),
}

# The rows of these tables are counted with the logs in an import's summary.
COUNTED_AS_LOGS = ("proposals", "facts", "stderr_lines", "transcript_calls")
