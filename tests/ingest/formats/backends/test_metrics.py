import math

import pytest
from exports import read

from appalens.ingest.formats.readers import NotTelemetry

DURATION = "appa_policy_check_duration_seconds"
SCRAPE = r"""# HELP appa_policy_decisions_total Decisions
# TYPE appa_policy_decisions_total counter
appa_policy_decisions_total{otel_scope_name="appa-runtime",otel_scope_version="",outcome="denied"} 3.0
# TYPE appa_policy_check_duration_seconds histogram
appa_policy_check_duration_seconds_bucket{le="+Inf"} 5
appa_policy_check_duration_seconds_bucket{le="0.1"} 2
appa_policy_check_duration_seconds_bucket{le="1.0",} 4
appa_policy_check_duration_seconds_sum 7.5
appa_policy_check_duration_seconds_count 5
appa_runtime_uptime_seconds 60
# TYPE pause summary
pause{quantile="0.5"} 0.25
pause_count 9
queue_count{path="a\\b \"c\"}\n, d"} NaN
target_info{service_name="gate",deployment_environment_name="prod"} 1
"""


def result(*series, kind="matrix"):
    return {"status": "success", "data": {"resultType": kind, "result": list(series)}}


def series(name, *values, **labels):
    samples = [[1790000000.125 + n, str(value)] for n, value in enumerate(values)]
    return {"metric": {"__name__": name, "job": "team/gate", "instance": "i1"} | labels, "values": samples}


def columns(points, *names):
    return [tuple(point[name] for name in names) for point in points]


def test_a_scrape():
    got = read(SCRAPE)
    counter, uptime, queue, histogram, summary = got.points
    assert columns(got.points, "name", "type", "unit", "temporality", "start_ns", "time_ns") == [
        ("appa.policy.decisions", "sum", None, "cumulative", None, None),
        ("appa.runtime.uptime", "gauge", "s", None, None, None),
        ("queue_count", "gauge", None, None, None, None),
        ("appa.policy.check.duration", "histogram", "s", "cumulative", None, None),
        ("pause", "summary", None, None, None, None),
    ]
    assert (counter["value"], dict(counter["attributes"]), uptime["value"]) == (3, {"outcome": "denied"}, 60)
    assert math.isnan(queue["value"]) and dict(queue["attributes"]) == {"path": 'a\\b "c"}\n, d'}
    assert columns([histogram], "bounds", "bucket_counts", "count", "sum") == [([0.1, 1], [2, 2, 1], 5, 7.5)]
    assert columns([summary], "quantiles", "quantile_values", "count") == [([0.5], [0.25], 9)]
    assert dict(got.origins[0]["resource"]) == {"service.name": "gate", "deployment.environment.name": "prod"}
    assert (got.warnings, got.rejects) == ("", [])


def test_scrapes_appended_to_one_file_stay_apart():
    later = SCRAPE.replace('"+Inf"} 5', '"+Inf"} 8').replace("_count 5", "_count 8")
    histograms = [point for point in read(SCRAPE + later).points if point["type"] == "histogram"]
    assert columns(histograms, "bucket_counts") == [([2, 2, 1],), ([2, 2, 4],)]


def test_openmetrics_and_times_in_seconds_or_milliseconds():
    got = read(
        '# TYPE jobs counter\njobs_total 1 1790000000.5 # {trace_id="ab"} 1\njobs_created 1789000000\n'
        'jobs_total 2 1790000001500\n{"appa.yell.reports",source="agent"} 4\njobs_total{a=1} 3\n# EOF\n'
    )
    assert columns(got.points, "name", "type", "value", "time_ns") == [
        ("jobs_total", "sum", 1, 1_790_000_000_500_000_000),
        ("jobs_total", "sum", 2, 1_790_000_001_500_000_000),
        ("appa.yell.reports", "sum", 4, None),
    ]
    assert got.rejects == [(6, "the labels of this sample cannot be read")]


def test_a_query_result():
    got = read(result(
        series(f"{DURATION}_count", 2, 4),
        series(f"{DURATION}_bucket", 2, 4, le="+Inf"),
        series(f"{DURATION}_bucket", 1, 3, le="1"),
        series(f"{DURATION}_bucket", 1, 1, le="1.0"),
        series("job:denials:rate5m_total", 0.5),
    ))  # fmt: skip
    assert columns(got.points, "type", "time_ns", "bucket_counts", "sum") == [
        ("gauge", 1_790_000_000_125_000_000, [], None),
        ("histogram", 1_790_000_000_125_000_000, [1, 1], None),
        ("histogram", 1_790_000_001_125_000_000, [3, 1], None),
    ]
    resource = {"service.namespace": "team", "service.name": "gate", "service.instance.id": "i1"}
    assert dict(got.origins[0]["resource"]) == resource


def test_a_histogram_that_lacks_buckets_is_rejected():
    got = read(result(
        series(f"{DURATION}_bucket", 2, 4, le="+Inf"),
        series(f"{DURATION}_bucket", 1, le="1"),
        series(f"{DURATION}_bucket", 1, le="1", outcome="denied"),
    ))  # fmt: skip
    assert columns(got.points, "count") == [(2,)]
    assert ["missing" in got.rejects[0][1], "+Inf" in got.rejects[1][1]] == [True, True]


def test_a_native_histogram():
    buckets = [[1, "-2", "-1", "1"], [3, "-0.001", "0.001", "2"], [0, "0.5", "1", "3"], [0, "2", "4", "4"]]
    sample = {
        "metric": {"__name__": DURATION},
        "histogram": [1790000000, {"count": "10", "sum": "9", "buckets": buckets}],
    }
    names = (
        "scale",
        "zero_count",
        "positive_offset",
        "positive_counts",
        "negative_offset",
        "negative_counts",
    )
    assert columns(read(result(sample, kind="vector")).points, *names) == [(0, 2, -1, [3, 0, 4], 0, [1])]


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (result({"metric": {"outcome": "denied"}, "values": [[1790000000, "2"]]}), r"rate\(\) or sum\(\)"),
        (result(1790000000, "2", kind="scalar"), r"rate\(\) or sum\(\)"),
        (result(series("appa_policy_decisions_total", 0, 0.25)), r"rate\(\) or sum\(\)"),
        ({"status": "error", "errorType": "bad_data", "error": "unclosed\nbrace"}, "failed.*unclosed brace"),
    ],
)
def test_what_is_no_counter_is_refused(document, cause):
    with pytest.raises(NotTelemetry, match=cause):
        read(document)


def test_a_part_of_a_scrape_warns_that_it_would_add_to_the_whole():
    assert "no target_info" in read(SCRAPE[: SCRAPE.index("target_info")]).warnings
