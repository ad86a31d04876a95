"""Figures from sampled spans or logs are right or unknown, and no gate passes on them."""

import pytest
from telemetry import START_NS, Traffic, attributes, request, rows, store_of

TENTH = "e666"  # the threshold that keeps one in ten


def one_in_ten_denied(keeps_span, state=None):
    """Under each policy 40 conversations make 10 checks. The first is blocked, and the retry is allowed."""
    traffic = Traffic()
    for policy in ("old", "new"):
        for n in range(400):
            root, denied = f"{policy}-{n // 10}", n % 10 == 0
            if denied:
                traffic.block(root, "send", policy=policy)
            else:
                traffic.check(root, "send", policy=policy)
            if not keeps_span(policy, n, denied):
                traffic.lose("span")
            elif state:
                traffic.spans[-1]["traceState"] = state(denied)
        traffic.clock = 86400
    return traffic


def gates(result):
    return dict(rows(result.drop_nulls("gate"), "metric gate"))


def test_spans_kept_mostly_of_denials(load, cli):
    lens = load(
        *one_in_ten_denied(lambda policy, n, denied: policy == "old" or denied or n % 10 == 5).documents()
    )
    assert rows(lens.denials(), "denial_rate block_rate stuck_rate") == [(0.1, None, None)]
    assert rows(lens.denials(policy="old"), "denial_rate block_rate stuck_rate") == [(0.1, 0.1, 0)]
    sampled = lens.denials(policy="new")
    assert rows(sampled, "denial_rate denial_rate_low stuck_conversations") == [(None, None, None)]
    assert any("denials are 50.0% of them, but 10.0% of all checks" in note for note in sampled.notes)
    assert lens.latency(policy="new")["p95_s"][0] is None
    done = cli("compare", "--fail-on", "denial_rate")
    assert done.exit_code == 2
    assert "biased sample" in done.stderr
    by_time = lens.compare("..2026-09-22", fail_on="denial_rate,block_rate")
    assert gates(by_time) == {"denial_rate": "inconclusive", "block_rate": "not_computable"}


def test_a_declared_fair_sample_has_rates_but_no_stuck_conversations(tmp_path):
    traffic = one_in_ten_denied(
        lambda policy, n, denied: n % 11 == 0, lambda denied: f"a=b,ot=rv:0;th:{TENTH}"
    )
    lens = store_of(tmp_path, traffic.traces())
    found = lens.denials()
    assert rows(found, "denial_rate stuck_conversations stuck_rate") == [(4 / 37, None, None)]
    assert any("declared sample, of about 10%" in note for note in found.notes)
    assert set(gates(lens.compare(fail_on="denial_rate,stuck_rate_adjusted")).values()) == {"not_computable"}
    kinds = lens.review().findings["kind"].to_list()
    assert kinds == ["sampled_telemetry"]


def test_declared_chances_that_differ_by_outcome_are_a_bias(tmp_path):
    traffic = one_in_ten_denied(
        lambda policy, n, denied: denied or n % 10 == 5,
        lambda denied: "ot=th:0" if denied else f"ot=th:{TENTH}",
    )
    assert store_of(tmp_path, traffic.traces()).denials()["denial_rate"][0] is None


@pytest.mark.parametrize(("with_spans", "rate"), [(True, 0.1), (False, None)])
def test_sampled_logs_matter_only_without_spans(tmp_path, with_spans, rate):
    traffic = one_in_ten_denied(lambda policy, n, denied: with_spans)
    for log in traffic.logs[5::10]:
        log["attributes"] = log["attributes"] + attributes({"sampling.threshold": TENTH})
    traffic.logs = traffic.logs[::5]
    assert store_of(tmp_path, *traffic.documents()).denials()["denial_rate"][0] == rate


def counters(days):
    """What the runtime exports of `one_in_ten_denied`, every 100 checks. Each day has its own process."""
    points = [
        {
            "startTimeUnixNano": str(START_NS + day * 86400 * 10**9),
            "timeUnixNano": str(START_NS + (day * 86400 + checks + 1) * 10**9),
            "attributes": attributes({"outcome": outcome}),
            "asInt": checks * percent // 100,
        }
        for day, denied in days.items()
        for checks in (100, 200, 300, 400)
        for outcome, percent in (("denied", denied), ("allowed", 100 - denied))
    ]
    total = {"aggregationTemporality": 2, "isMonotonic": True, "dataPoints": points}
    return request("Metrics", [{"name": "appa.policy.decisions", "sum": total}])


def test_metrics_show_a_bias_where_there_are_no_logs(tmp_path):
    traffic = one_in_ten_denied(lambda policy, n, denied: policy == "old" or denied or n % 10 == 5)
    lens = store_of(tmp_path, traffic.traces(), counters({0: 10, 1: 10}))
    assert lens.denials(policy="old")["denial_rate"][0] == 0.1
    sampled = lens.denials(policy="new")
    assert sampled["denial_rate"][0] is None
    assert any("denials are 50.0% of them, but 10.0% of all checks" in note for note in sampled.notes)
    assert gates(lens.compare(fail_on="denial_rate")) == {"denial_rate": "not_computable"}


def test_metrics_of_other_days_show_no_bias(tmp_path):
    traffic = one_in_ten_denied(lambda policy, n, denied: True)
    lens = store_of(tmp_path, traffic.traces(), counters({-1: 60, 0: 10, 1: 10, 2: 60}))
    assert rows(lens.denials(), "denial_rate stuck_rate") == [(0.1, 0)]


def test_a_day_without_traces_is_no_sample(tmp_path):
    traffic = one_in_ten_denied(lambda policy, n, denied: policy == "new")
    found = store_of(tmp_path, *traffic.documents()).denials(policy="new")
    assert rows(found, "denial_rate block_rate stuck_rate") == [(0.1, 0.1, 0)]


@pytest.mark.parametrize(
    ("name", "figure"), [("tail-sampled.jsonl.gz", "denial_rate"), ("head-sampled.jsonl", "stuck_rate")]
)
def test_the_sampled_samples(load, samples, name, figure):
    lens = load(*Traffic().check("a", "read", at=-86400).documents())
    lens.ingest(samples / "faults" / "inputs" / name)
    found = lens.denials(policy="abab")
    assert found[figure][0] is None
    assert any("sample" in note for note in found.notes)
