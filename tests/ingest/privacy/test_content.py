"""What is kept of prompts, replies and the like, and what redaction hides."""

import json

import pytest
from acp_records import NOON_MS, otlp_logs, otlp_traces, rows
from telemetry import Traffic

import appalens
from appalens.datasets.acp_writer import Call, Run
from appalens.errors import UsageError
from appalens.ingest.privacy.options import ContentRules
from appalens.ingest.records.model import Document

SECRET = "sk-Zq81planted"
CONTENT = """acp.prompt.content acp.turn.output_text acp.turn.plan acp.content.value acp.session.cwd
    acp.agent.command acp.operation.title acp.operation.target.value acp.permission.title acp.tool.raw_input
    acp.tool.raw_output acp.tool.content.1.text acp.tool.diff.1.path acp.tool.diff.1.old_text
    acp.tool.diff.12.new_text acp.tool.terminal.1.command acp.tool.terminal.1.cwd acp.tool.terminal.1.output
    acp.demo.label acp.added.in.a.later.version exception.message exception.stacktrace"""


def planted(session="s1"):
    """A run with the secret in every content field of every record."""
    call = Call("write_file", SECRET, "denied", "permission_denied")
    run = Run(session, NOON_MS).open().turn(SECRET, [call], tokens=(7, 3), cost=0.5)
    everywhere = dict.fromkeys(CONTENT.split(), f"with {SECRET} inside")
    for log in run.logs:
        log["attributes"] |= everywhere
        is_message = log["eventName"] == "acp.protocol.message"
        log["body"] = json.dumps(json.loads(log["body"]) | {"_meta": SECRET}) if is_message else SECRET
    for span in run.spans:
        span["attributes"] |= everywhere
        span["status"]["message"] = SECRET
        span["events"].append({"name": "acp.turn.thought", "attributes": everywhere})
        span["links"] = [{"context": {"traceId": "ab" * 16, "spanId": "ab" * 8}, "attributes": everywhere}]
    return run


def assert_hidden(lens, secret=SECRET):
    """The file's bytes are not enough, since DuckDB compresses text."""
    for (table,) in rows(lens, "SELECT table_name FROM duckdb_tables()"):
        assert secret not in str(rows(lens, f"FROM {table}")), table
    for path in lens.path.parent.glob(f"{lens.path.name}*"):
        assert secret.encode() not in path.read_bytes()


def test_by_default_no_content_is_stored_and_figures_come_out(load):
    files, exported = planted("s1"), planted("s2")
    lens = load(*files.logs, otlp_logs(exported.logs), *files.spans, otlp_traces(exported.spans), strict=True)
    assert_hidden(lens)
    assert (
        rows(lens, "SELECT error_type, total_tokens, cost_usd FROM acp_turns")
        == [("PERMISSION_DENIED", 10, 0.5)] * 2
    )


def test_loading_again_with_content_fills_it_in(lens, tmp_path):
    Run("s1", NOON_MS).open().turn("x" * 300).write(tmp_path / "logs" / "runtime.log")
    prompt = "SELECT text FROM content JOIN spans USING (record) WHERE field = 'acp.prompt.content'"
    records = "SELECT * EXCLUDE (file) FROM (FROM logs UNION ALL BY NAME FROM spans) ORDER BY record"
    lens.ingest(tmp_path / "logs")
    before = rows(lens, records)
    assert rows(lens, "FROM content") == []
    for level, expected in (("summary", "x" * 239 + "…"), ("full", "x" * 300), ("summary", "x" * 300)):
        lens.ingest(tmp_path / "logs", content=level)
        assert rows(lens, prompt) == [(expected,)]
    assert rows(lens, records) == before


def test_redaction_reaches_every_producers_text(load):
    traffic = Traffic(resource={"service.name": "appa", "host.note": SECRET})
    traffic.block(f"cc:{SECRET}", f"mcp/{SECRET}").report("cc:1", "r1", f"my key is {SECRET}")
    traffic.spans[0] |= {"status": {"code": 2, "message": SECRET}}
    traffic.span(f"GET /{SECRET}", 1, values={SECRET: "as a key", "url": SECRET})
    run = planted()
    lens = load(*traffic.documents(), *run.logs, *run.spans, content="full", redact=SECRET, strict=True)
    assert_hidden(lens)
    assert rows(lens, "SELECT DISTINCT text FROM content WHERE field = 'acp.turn.plan'") == [
        ("with [redacted] inside",)
    ]


@pytest.mark.parametrize("pattern", [r"\d", r"[a-z]{3,}", r"(?s).+"])
def test_a_greedy_pattern_changes_no_figure(pattern, load):
    traffic = Traffic().block("cc:1", "tool1", offers=["offer1"], seconds=0.25).remedy("cc:1", "offer1")
    traffic.check("cc:1", "tool1").narrow("cc:2", "tool2", policy="p2").check(
        "cc:3", "tool3", error="undeclared_tool"
    )
    lens = load(*traffic.documents(), *planted("s1").logs, *planted("s2").spans, redact=pattern, strict=True)
    assert rows(lens, "SELECT outcome, denial_kind, duration_s, stuck FROM checks ORDER BY time") == [
        ("denied", "blocked", 0.25, False),
        ("allowed", None, 0.001, False),
        ("denied", "narrowing", 0.001, False),
        ("error", None, 0.001, True),
    ]
    distinct = (
        "SELECT count(DISTINCT conversation), count(DISTINCT tool), count(DISTINCT policy_id) FROM checks"
    )
    assert rows(lens, distinct) == [(3, 3, 2)]
    assert rows(lens, "SELECT matched FROM remedies") == [(True,)]
    assert (
        lens.sessions().select("denied", "turns_failed_by_denial", "total_tokens", "cost_usd").rows()
        == [(1, 1, 10, 0.5)] * 2
    )
    assert_hidden(lens, "tool1")


def test_a_secret_cut_in_two_by_snapshot_chunks(lens, load):
    text = json.dumps({"note": f"é {SECRET}", "seq": 81, "token": "t0p"}, ensure_ascii=False)
    traffic, cut = Traffic(), text.index(SECRET) + 5
    for report, indexes in (("whole", (1, 0, 1)), ("torn", (1,))):
        span = traffic.report("cc:1", report, "stuck").spans[-1]
        for index in indexes:
            traffic.log(span, "appa.yell.snapshot", {
                "appa.report.id": report, "appa.report.chunk": (text[:cut], text[cut:])[index],
                "appa.report.chunk.index": index, "appa.report.chunk.count": 2,
                "appa.report.bytes": len(text.encode()),
            }, as_event=False)  # fmt: skip
    load(*traffic.documents(), redact=[SECRET, "81"], redact_fields="token")
    assert rows(lens, "SELECT report_id, snapshot, document FROM reports ORDER BY 1") == [
        ("torn", "incomplete", None),
        ("whole", "complete", '{"note":"é [redacted]","seq":81,"token":"[redacted]"}'),
    ]
    assert_hidden(lens, "planted")


@pytest.mark.parametrize(
    ("text", "stored"),
    [
        ('{"a": [{"Password": {"x": 1}}], "b": 2}', '{"a":[{"Password":"[redacted]"}],"b":2}'),
        ('{"body": "{\\"db.password\\": 5}"}', '{"body":"{\\"db.password\\":\\"[redacted]\\"}"}'),
        ('[{"name": "PASSWORD", "value": "x"}]', '[{"name":"PASSWORD","value":"[redacted]"}]'),
        ('sent {"password": "x", "b": 2}', 'sent {"password": "[redacted]", "b": 2}'),
        ('{"a": 1, "password": "cut sho…', '{"a": 1, "password": "[redacted]"'),
        ('{"a": "caf\\u00e9-12"}', '{"a":"[redacted]"}'),
        ('{"passwords_tried": 3}', '{"passwords_tried": 3}'),
        ("café-12 and café-123x.", "[redacted] and [redacted]."),
    ],
)
def test_content_is_redacted_inside_json(text, stored):
    assert ContentRules("full", (r"café-\d+", r"\d+x", "q*"), ("password",)).keep("body", text) == stored


def test_redaction_comes_before_the_summary():
    assert ContentRules("summary", (SECRET,)).keep("body", "x" * 229 + SECRET) == "x" * 229 + "[redacted]"


def test_a_named_field_is_hidden_whole():
    assert ContentRules("full", fields=("raw_input",)).keep("acp.tool.raw_input", "anything") == "[redacted]"


def test_documents_keep_their_figures_and_joins():
    data = {
        "run_id": "run-1",
        "status": "failed",
        "at": "2026-09-21T14:13:20Z",
        "steps": [{"tokens": 12, "note": "call 555", "pin": 1234}],
    }
    document = Document(producer="awp", kind="manifest", identity="x", subject="run-1", data=data)
    hidden = ContentRules(patterns=(r"\d+", "fail"), fields=("pin",)).redact_document(document, "run_id")
    assert hidden.subject.endswith("~run-***")
    assert hidden.data == data | {
        "run_id": hidden.subject,
        "steps": [{"tokens": 12, "note": "call [redacted]", "pin": None}],
    }


def test_loading_again_with_redaction_replaces_the_plain_copy(load):
    documents = Traffic().report("cc:1", "r1", f"key {SECRET}").documents()
    load(*documents)
    assert rows(load(*documents, redact=SECRET), "SELECT message FROM reports") == [("key [redacted]",)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"redact": "("}, "not a regular expression"),
        ({"redact": [""]}, "cannot be empty"),
        ({"redact_fields": "appa.outcome"}, "figures need it"),
        ({"content": "some"}, "choose from none, summary, full"),
    ],
)
def test_unusable_options(options, message, tmp_path):
    with pytest.raises(UsageError, match=message):
        appalens.open(tmp_path / "store.duckdb").ingest(tmp_path, **options)
