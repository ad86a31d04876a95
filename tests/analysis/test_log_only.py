"""The event log records no times or failures. What it cannot show is unknown, and passes no gate."""

import pytest
from log_rows import FETCH, POLICY, PUSH, READ, browsing, database, stderr_check

import appalens


@pytest.fixture(scope="module")
def lens(tmp_path_factory):
    """Three conversations under each of two revisions. The stderr log covers the second alone."""
    folder = tmp_path_factory.mktemp("log-only")
    old = [browsing(f"old-{n}") for n in range(3)]
    new = [browsing(f"new-{n}", policy=POLICY + "# reloaded\n", revision=2) for n in range(3)]
    database(folder / "data" / "appa.db", *old, *new)
    checks = [
        (READ, "allowed"),
        (FETCH, "denied"),
        (FETCH, "allowed"),
        (PUSH, "denied"),
        ("mcp/x/y", "error"),
    ]
    gaps = {(FETCH, "denied"): [], (PUSH, "denied"): ["trust_floor"]}
    lines = [
        stderr_check(number, root.name, *check, f"c{number}", gaps.get(check))
        for root in new
        for number, check in enumerate(checks, 1)
    ]
    (folder / "data" / "runtime.stderr.log").write_text("".join(lines).replace("default@1", "default@2"))
    lens = appalens.open(folder / "store.duckdb")
    lens.ingest(folder / "data")
    return lens


def test_errors_are_unknown_where_only_the_event_log_shows_the_checks(lens):
    by_policy = lens.denials(by="policy").sort("policy_id")

    assert by_policy.select("checks", "errors", "error_rate").rows() == [(12, None, None), (15, 3, 0.2)]
    assert lens.denials().select("errors", "error_rate").row(0) == (3, None)
    assert "records no errors" in " ".join(by_policy.notes)


def test_unanswered_remedies_and_failures_are_not_called_zero(lens):
    assert lens.remedies(policy="default@1").select("executed", "no_answer", "refused").row(0) == (
        3,
        None,
        None,
    )
    assert "may have been some" in lens.failures(policy="default@1").notes[0]


def test_policies_are_compared_but_no_gate_passes_on_errors(lens):
    rows = lens.compare("default@1", "default@2", fail_on=["error_rate", "remedy_success_rate"])
    overall = rows.filter(rows["tool"].is_null()).rows_by_key("metric", named=True, unique=True)

    assert (overall["denial_rate"]["before"], overall["denial_rate"]["after"]) == (0.5, 0.5)
    for metric in ("error_rate", "remedy_success_rate"):
        assert (overall[metric]["before"], overall[metric]["gate"]) == (None, "not_computable")
        assert "event log" in overall[metric]["reason"]


def test_a_period_says_that_it_leaves_out_checks_with_no_time(lens):
    rows = lens.denials(since="2026-01-01")

    assert rows["checks"].item() == 15
    assert "no period includes: 12" in " ".join(rows.notes)
    assert "no period includes: 12" in " ".join(lens.review(since="2026-01-01").findings.notes)
