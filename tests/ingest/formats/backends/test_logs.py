import json

import exports
import pytest
from exports import read, scenario
from telemetry import attributes, request

from appalens.ingest.formats.readers import NotTelemetry

WRITERS = {
    "loki": ("loki-json", exports.loki),
    "loki categorized": ("loki-json", exports.loki_categorized),
    "loki push": ("loki-json", exports.loki_push),
    "logcli": ("logcli-jsonl", exports.logcli),
    "grafana json": ("grafana-logs-json", exports.grafana_json),
    "csv": ("grafana-logs-csv", exports.grafana_csv),
    "csv with semicolons": ("grafana-logs-csv", lambda t: exports.grafana_csv(t, ";")),
    "csv, second layout": ("grafana-logs-csv", lambda t: exports.grafana_csv(t, "\t", "plane")),
    "csv with sep=": ("grafana-logs-csv", lambda t: exports.grafana_csv(t, "^", "inspector")),
}


def facts(log):
    same = ("trace", "span", "identity", "body", "event", "root", "tool", "outcome", "offer_ids")
    time = log["time_ns"] or log["observed_ns"]
    return [log[name] for name in same], time, log["duration_seconds"], dict(log["other"])


def line(text, time="2026-09-21T10:00:00Z", **labels):
    return json.dumps({"labels": labels, "line": text, "timestamp": time}) + "\n"


@pytest.mark.parametrize("name", WRITERS)
def test_an_export_gives_the_logs_that_otlp_gives(name):
    format, write = WRITERS[name]
    got, exact = read(write(scenario())), read(scenario().log_records())
    assert (got.formats, got.rejects, got.warnings) == ({format}, [], "")
    assert list(map(facts, got.logs)) == list(map(facts, exact.logs))
    assert [(dict(o["resource"]), o["scope_name"]) for o in got.origins] == [
        (exports.RESOURCE, "appa_telemetry")
    ]


def test_a_csv_saved_again_by_a_spreadsheet_keeps_milliseconds_and_ranks_lower():
    first = read(exports.grafana_csv(scenario(), ";", "spreadsheet")).logs[0]
    assert (first["time_ns"], first["duration_seconds"]) == (1_790_000_001_000_000_000, "1e-05")
    assert first["fidelity"] < read(exports.grafana_csv(scenario())).logs[0]["fidelity"]


@pytest.mark.parametrize(
    "text",
    [
        "Denials\n\nTSNS;LINE;SPAN_ID;APPA_OUTCOME;APPA_DURATION_MS;\n{};x;1f;denied;12.0;\n;;;;;\n",
        'Ts Ns, Line, Span Id, Appa Outcome, Appa Duration Ms\r{}, "x", 1f, denied , 12\r',
    ],
)
def test_a_csv_as_people_edit_it(text):
    got = read(text.format(1790000000000000001))
    assert [(log["time_ns"], log["span"], log["body"], log["outcome"], log["other"]) for log in got.logs] == [
        (1790000000000000001, 0x1F, "x", "denied", [("appa.duration.ms", "12")])
    ]
    assert not got.rejects


def test_bad_csv_rows_are_rejected_by_line_and_the_rest_loads():
    got = read(
        'Time,Line,x\n1790000000000,"a\nb",1\n\n2026-09-21 10:00:00,c,2\n'
        '1790000000000,d\n1790000000001,e,3\n1,"f'
    )
    assert [log["body"] for log in got.logs] == ["a\nb", "e"]
    assert [(number, reason.split()[:3]) for number, reason in got.rejects] == [
        (5, ["the", "time", "is"]),
        (6, ["the", "row", "has"]),
        (8, ["a", "quoted", "cell"]),
    ]


def test_a_cell_may_be_larger_than_pythons_default_limit():
    assert len(read(f"Time,Line\n1790000000000,{'x' * 200_000}").logs[0]["body"]) == 200_000


def test_one_bad_entry_does_not_lose_the_others():
    document = json.loads(exports.loki(scenario()))
    document["data"]["result"][1]["values"] = [["soon", "x"]]
    document["data"]["result"][2] = 7
    got = read(document)
    assert (len(got.logs), len(got.rejects)) == (7, 2)


def test_dropped_labels_are_named_and_the_event_is_inferred():
    got = read(exports.logcli(scenario(), dropped=["service_name", "appa_event_name", "appa_tool_name"]))
    assert [log["event"] for log in got.logs] == [log["event"] for log in read(scenario().log_records()).logs]
    assert "lack appa_tool_name, service_name" in got.warnings
    assert "--include-common-labels" in got.warnings


def test_only_what_an_entry_settles_is_inferred():
    got = read(
        line("policy check completed", appa_offer_ids='["o1"]')
        + line("policy check completed", appa_offer_ids="[]")
        + line("store operation failed")
        + line("hook completed", service_name="git-server")
    )
    assert [(log["event"], log["outcome"], dict(log["other"])) for log in got.logs] == [
        ("appa.policy.decision", "denied", {}),
        ("appa.policy.decision", None, {}),
        ("appa.runtime.failure", None, {"appa.component": "store"}),
        (None, None, {}),
    ]


def test_a_chunk_takes_its_report_only_from_its_neighbour():
    def chunk(index, time="2026-09-21T10:00:00Z", **more):
        return line("x", time, appa_report_chunk="x", appa_report_chunk_index=str(index), **more)

    got = read(
        chunk(0, appa_report_id="r1") + chunk(1) + chunk(2) + chunk(3, "2026-09-21T11:00:00Z") + chunk(0)
    )
    assert [dict(log["other"]).get("appa.report.id") for log in got.logs] == ["r1", "r1", "r1", None, None]


@pytest.mark.parametrize(
    ("write", "limit", "fix"),
    [
        (exports.logcli, 30, "--limit=0"),
        (exports.loki, 100, "shorter periods"),
        (exports.grafana_json, 1000, "line limit"),
        (exports.grafana_csv, 1000, "line limit"),
    ],
)
def test_an_export_of_exactly_the_row_limit_gets_a_warning(write, limit, fix):
    traffic = scenario()
    traffic.logs = traffic.logs[:1] * limit
    warnings = read(write(traffic)).warnings
    assert f"exactly {limit} " in warnings and fix in warnings


def test_an_acp_log_from_loki_is_the_same_log_and_its_content_stays_out():
    own = {"acp.session.id": "s1", "acp.tool.raw_input": "SECRET", "acp.prompt.text_length": 6}
    record = {"timeUnixNano": "1790000000000000001", "eventName": "acp.turn.started"}
    record |= {"body": {"stringValue": "SECRET"}, "attributes": attributes(own)}
    labels = {key.replace(".", "_"): str(value) for key, value in own.items()}
    labels |= {"event_name": "acp.turn.started", "service_name": "host", "k8s_pod_name": "p", "flags": "1"}
    (log,) = read(line("SECRET", "2026-09-21T14:13:20.000000001Z", **labels)).logs
    assert "SECRET" not in str(log)
    assert log["identity"] == read(request("Logs", [record])).logs[0]["identity"]


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        ({"line": "x", "timestamp": "2026-09-21T10:00:00Z"}, "--no-labels"),
        ([{"line": "x", "timestamp": "1790000000000000000"}], "download CSV"),
        ("Line limit: 1000\n\n\n1790000000000\tpolicy check completed\n", "TXT download"),
        ("1790000000000\t2026-09-21T14:13:20.000Z\tpolicy check completed\n", "TXT download"),
        ('2026-09-21T16:13:20+02:00 {appa_outcome="denied"} policy check completed\n', "--output=jsonl"),
        ({"traces": [{"traceID": "1f", "rootTraceName": "appa.hook"}], "metrics": {}}, "Tempo search"),
        (
            'ready\n{\n    "context": {"trace_id": "0x' + "1" * 32 + '"},\n    "kind": "SpanKind.CLIENT"\n}',
            "Python",
        ),
        (
            '{"resource_metrics": [{"scope_metrics": [{"metrics": [{"data": {"data_points": []}}]}]}]}',
            "Python",
        ),
        ("{\n  resource: { attributes: {} },\n  traceId: 'ab',\n  kind: 0\n}\n", "JavaScript"),
        ({"schema": "openappa.yell.v2", "report_id": "r"}, "later appalens"),
    ],
)
def test_what_cannot_be_loaded_says_what_to_export(content, advice):
    with pytest.raises(NotTelemetry, match=advice):
        read(content)


def test_a_yell_report_is_one_document():
    report = {
        "schema": "openappa.yell.v1",
        "report_id": "r1",
        "created_at": "2026-09-21T14:13:20.250Z",
        "message": "é",
    }
    (document,) = read(report).documents
    assert (document["kind"], document["subject"]) == ("yell_report", "r1")
    assert (document["time_ns"], json.loads(document["data"])) == (1_790_000_000_250_000_000, report)
    with pytest.raises(NotTelemetry):
        read({"$schema": "openappa.yell.v1", "report_id": "r1"})


def test_joined_csv_downloads_are_each_read_by_their_own_header():
    first = '\ufeff"Time","Line","appa_outcome","appa_tool_name"\r\n1790000000000,time,denied,line'
    second = '\ufeff"Time","Line","appa_tool_name","x"\r\n1790000000001,b,Read,"\ufeff"""\r\nsoon,c,d,e'
    with pytest.raises(NotTelemetry, match="line 2 runs into another file's header"):
        read(first + second)
    got = read(first + "\r\n" + second)
    assert [(log["outcome"], log["tool"], log["other"]) for log in got.logs] == [
        ("denied", "line", []),
        (None, "Read", [("x", '\ufeff"')]),
    ]
    assert [number for number, _ in got.rejects] == [5]


def test_a_csv_cut_inside_an_id_makes_no_second_check():
    got = read(f"Time,Line,span_id,trace_id\n1790000000000,policy check completed,{'a' * 16},{'b' * 20}")
    assert (got.logs, got.rejects) == ([], [(2, "trace_id is cut short")])


@pytest.mark.parametrize("name", ["loki", "logcli", "grafana json", "csv"])
def test_overlapping_exports_in_one_file_repeat_logs_that_have_no_id(name):
    traffic = scenario()
    for log in traffic.logs:
        log["traceId"] = log["spanId"] = ""
    got = read((WRITERS[name][1](traffic) + "\n") * 2)
    assert (len(got.logs), len({log["identity"] for log in got.logs})) == (18, 9)


def test_equal_entries_of_one_moment_are_two():
    assert len({log["identity"] for log in read(line("tick", job="a") * 2).logs}) == 2


def test_a_damaged_export_is_rejected_and_not_taken_for_another_kind_of_file():
    got = read(exports.loki(scenario()).replace('"values":', '"values"', 1))
    assert (got.logs, len(got.rejects)) == ([], 1)
