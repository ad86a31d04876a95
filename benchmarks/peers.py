"""The peers, each as a command of its own: `python -m benchmarks.peers NAME FOLDER TARGET`.

Each prints its answer as a JSON list. They import nothing of appalens, so they pay only their own start-up.
"""

import json
import sys
from pathlib import Path
from typing import Any

_QUERIES = Path(__file__).parents[1] / "queries" / "benchmarks"

_ATTRIBUTES = (
    "attributes Array(Tuple(key String, value Tuple(stringValue Nullable(String), intValue Nullable(Int64), "
    "doubleValue Nullable(Float64), boolValue Nullable(Bool))))"
)
_TYPES = {
    "span_type": "resourceSpans Array(Tuple(scopeSpans Array(Tuple(spans Array(Tuple(traceId String, "
    "spanId String, parentSpanId String, name String, kind UInt8, startTimeUnixNano UInt64, "
    f"endTimeUnixNano UInt64, {_ATTRIBUTES}, "
    f"events Array(Tuple(timeUnixNano UInt64, name String, {_ATTRIBUTES}))))))))",
    "log_type": "resourceLogs Array(Tuple(scopeLogs Array(Tuple(logRecords Array(Tuple(traceId String, "
    "spanId String, observedTimeUnixNano UInt64, severityNumber UInt8, eventName String, "
    f"body Tuple(stringValue String), {_ATTRIBUTES}))))))",
}


def _duckdb(sql: str, files: dict[str, str], target: str) -> Any:
    import duckdb

    with duckdb.connect(target, config={"preserve_insertion_order": False}) as connection:
        for statement in connection.extract_statements(sql):
            connection.execute(statement, {key: files[key] for key in statement.named_parameters})
        return connection.fetchone()


def _clickhouse(sql: str, files: dict[str, str], target: str) -> Any:
    from chdb.session import Session

    with Session(target) as session:
        for statement in sql.strip().removesuffix(";").split(";\n"):
            result = session.query(statement, "JSONCompactEachRow", params=files | _TYPES)
        return [float(value) for value in json.loads(result.bytes())]


if __name__ == "__main__":
    name, folder, target = sys.argv[1:]
    paths = {signal: str(Path(folder, f"{signal}.jsonl")) for signal in ("traces", "logs")}
    run = _duckdb if name.startswith("duckdb") else _clickhouse
    print(json.dumps(run((_QUERIES / f"{name}.sql").read_text(), paths, target)))
