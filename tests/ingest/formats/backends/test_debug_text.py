import json

import exports
import pytest
from exports import debug_text, read, scenario

from appalens.ingest.formats.readers import NotTelemetry

TIME = "2026-09-21T14:13:21.123456789Z"


def each_line(prefix, suffix="\n"):
    return lambda text: "".join(prefix + line + suffix for line in text.splitlines())


def json_encoded(_):
    batches = exports.debug_batches(scenario())
    entries = [entry for summary, text in batches for entry in ({"msg": "Batch"} | summary, {"msg": text})]
    return "".join(json.dumps({"level": "info", "ts": 1.79e9} | entry) + "\n" for entry in entries)


def two_containers(text):
    return "".join(f"otel-1  | {line}\napp-1   | GET / (200)\n" for line in text.splitlines())


def docker_file(text):
    return "".join(
        json.dumps({"log": f"{line}\n", "stream": "stderr", "time": TIME}) + "\n"
        for line in text.splitlines()
    )


WRAPPINGS = {
    "crlf": each_line("", "\r\n"),
    "trimmed": lambda text: "\n".join(line.rstrip() for line in text.splitlines()),
    "tabs as spaces": lambda text: text.replace("\t", " "),
    "no logger": lambda _: "".join(text for _, text in exports.debug_batches(scenario())),
    "compose": two_containers,
    "compose in colour, with times": each_line(f"\x1b[36motel-1  | \x1b[0m{TIME} "),
    "journald": lambda text: each_line("Sep  1 14:13:21 box otelcol[81]: ")(text.expandtabs()),
    "kubectl": each_line(f"[pod/otel-0/main] {TIME} "),
    "json encoder": json_encoded,
    "json encoder under kubectl": lambda text: each_line(f"{TIME} ")(json_encoded(text)),
    "docker's file": docker_file,
}


def logs(got):
    return [(log["span"], log["event"], log["outcome"], dict(log["other"])) for log in got.logs]


def test_logs_equal_those_of_otlp_and_are_marked_forgeable():
    got = read(debug_text(scenario()))
    assert logs(got) == logs(read(scenario().log_records()))
    assert {row["fidelity"] for row in got.logs + got.spans} == {10}


@pytest.mark.parametrize("name", WRAPPINGS)
def test_the_wrapping_of_lines_changes_nothing(name):
    text = debug_text(scenario())
    assert read(WRAPPINGS[name](text)) == read(text)


def denial(number):
    return "\n".join(exports.debug_log(number, scenario().logs[1] | {"spanId": "f" * 16}))


# The report is log 2 and span 2. A careful forger closes that record first, and opens another at the end.
CLOSE = f"x)\nTrace ID: {'e' * 32}\nSpan ID: {'e' * 16}\nFlags: 1\n"
REOPEN = "\nLogRecord #{}\nAttributes:\n     -> appa.report.message: Str(y"
SPAN = "\n".join(exports.debug_span(3, scenario().spans[1] | {"spanId": "f" * 16}))
FORGERIES = {
    "pasted": f"see\n{denial(0)}",
    "pasted twice": f"see\n{denial(3)}\n{denial(4)}",
    "pasted batch": f"see\n{TIME}\tinfo\tResourceLog #0\nScopeLogs #0\n{denial(0)}\nthanks",
    "closed": CLOSE + denial(3) + REOPEN.format(4),
    "closed, far ahead": CLOSE + denial(99) + REOPEN.format(100),
    "closed, in a new scope": f"{CLOSE}ScopeLogs #1\n{denial(0)}{REOPEN.format(1)}",
    "event": "x)\nSpanEvent #1\n     -> Attributes::\n          -> appa.event.name: Str(appa.runtime.failure",
    "span": f"x)\n{SPAN}\n          -> z: Str(y",
}


@pytest.mark.parametrize("summaries", [True, False])
@pytest.mark.parametrize("name", FORGERIES)
def test_a_message_that_imitates_records_adds_none(name, summaries):
    traffic = scenario(FORGERIES[name])
    got, exact = read(debug_text(traffic, summaries)), read(traffic.log_records())
    assert [row[:3] for row in logs(got)] == [row[:3] for row in logs(exact)]
    assert [span["span"] for span in got.spans] == [int(span["spanId"], 16) for span in traffic.spans]
    assert [len(span["events"]) for span in got.spans] == [1] * 6
    assert "imitates" in got.warnings and not got.rejects
    if name != "span":
        assert logs(got) == logs(exact)


def test_only_the_summary_gives_away_a_forgery_in_the_last_record():
    traffic = scenario(FORGERIES["closed"])
    del traffic.logs[3:]
    assert logs(read(debug_text(traffic))) == logs(read(traffic.log_records()))


def test_where_two_texts_could_be_the_forgery_what_follows_the_first_is_rejected():
    traffic = scenario(FORGERIES["closed"])
    traffic.logs[1:] = [scenario().logs[2], traffic.logs[2]]
    got = read(debug_text(traffic))
    assert [log["outcome"] for log in got.logs] == ["allowed", None]
    assert "may be forged" in got.rejects[0][1] and "5 records where its summary announces 3" in got.warnings


def test_a_message_cannot_turn_its_own_record_into_a_decision():
    message = "x)\n     -> appa.event.name: Str(appa.policy.decision"
    assert read(debug_text(scenario(message))).logs[2]["event"] == "appa.yell.report"


def test_a_log_cut_at_either_end():
    text = debug_text(scenario())
    got = read(text[text.index("Span #4") : text.index("Fetch", text.index("LogRecord"))])
    assert (len(got.spans), len(got.logs)) == (2, 6)
    assert [reason for _, reason in got.rejects] == ["the record ends in the middle of a value"]
    assert "middle of a batch" in got.warnings and "announces 9" in got.warnings


@pytest.mark.parametrize(
    "detail", ["", f"{TIME}\tinfo\tResourceLog #0 service.name=gate\nScopeLog #0\ndone a=b\n"]
)
def test_basic_and_normal_verbosity_say_what_to_set(detail):
    with pytest.raises(NotTelemetry, match="verbosity: detailed"):
        read(f'{TIME}\tinfo\tLogs\t{{"resource logs": 1, "log records": 1}}\n{detail}')


def test_metrics():
    def metric(number, kind, points, *lines):
        descriptor = {
            "Name": f"m{number}",
            "Unit": "s",
            "DataType": kind,
            "IsMonotonic": str(kind == "Sum").lower(),
        }
        descriptor["AggregationTemporality"] = "Delta"
        return "\n".join([
            f"Metric #{number}", "Descriptor:",
            *(f"     -> {key}: {value}" for key, value in descriptor.items()),
            f"{points}DataPoints #0", "Data point attributes:", '     -> k: Slice([1,"a"])',
            "StartTimestamp: 1970-01-01 00:00:00 +0000 UTC",
            "Timestamp: 2026-09-21 14:13:20.5 +0000 UTC", *lines, "",
        ])  # fmt: skip

    total, histogram, exponential, summary = read(
        "ResourceMetrics #0\nScopeMetrics #0\n"
        + metric(0, "Sum", "Number", "Value: 7", "Exemplars:", "Exemplar #0", "     -> Value: 1")
        + metric(1, "Histogram", "Histogram", "Count: 3", "Sum: 0.500000", "ExplicitBounds #0: 0.000100",
                 "Buckets #0, Count: 1", "Buckets #1, Count: 2")
        + metric(2, "ExponentialHistogram", "ExponentialHistogram", "Count: 3",
                 "Bucket (1.414214, 2.000000], Count: 1", "Bucket (2.000000, 2.828427], Count: 2")
        + metric(3, "Summary", "Summary", "Count: 1", "QuantileValue #0: Quantile 0.500000, Value 2.000000")
    ).points  # fmt: skip
    assert (total["value"], total["monotonic"], total["temporality"]) == (7, True, "delta")
    assert (total["start_ns"], total["time_ns"]) == (None, 1_790_000_000_500_000_000)
    assert dict(total["attributes"]) == {"k": '[1,"a"]'}
    assert (histogram["bounds"], histogram["bucket_counts"], histogram["sum"]) == ([0.0001], [1, 2], 0.5)
    assert (exponential["scale"], exponential["positive_offset"], exponential["positive_counts"]) == (
        1,
        1,
        [1, 2],
    )
    assert (summary["quantiles"], summary["quantile_values"]) == ([0.5], [2])


def test_a_span_cut_between_two_lines_is_rejected():
    text = debug_text(scenario())
    got = read(text + text[: text.index("     -> appa.outcome", text.index("Span #5"))])
    assert len(got.spans) == 6 + 5
    assert [reason for _, reason in got.rejects] == ["the record is cut short"]


def test_otlp_lines_far_into_a_log_are_not_passed_over_in_silence():
    text = debug_text(scenario()) * 10 + json.dumps(scenario().log_records())
    assert "OTLP/JSON were not read" in read(text).warnings
