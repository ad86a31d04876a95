"""Where AWP's tokens go, in simulated runs whose figures are worked out by hand."""

from awp_files import workflow

from appalens.datasets.awp_writer import Loop


def test_a_sub_run_that_follows_a_rejection_counts_once(lens, tmp_path):
    flow = workflow(tmp_path / "flow")
    run = Loop(flow)
    run.decide("complete", tokens=1000)
    run.reject("critique")
    run.decide("delegate", tokens=200)
    run.spawn("abroad")
    sub = Loop(flow, parent=run, stands_for="abroad")
    sub.decide("complete", tokens=30)
    sub.reject("critique")
    sub.decide("complete", tokens=4)
    sub.finish("complete", "complete")
    run.finish("failed", "eval_fail")
    lens.ingest(flow.folder)
    assert lens.runs("gate")["rejected", "iterations_after", "tokens_after"].rows() == [(2, 2, 234)]
    figures = ("runs", "tokens", "traced_tokens", "failed_run_tokens", "gate_rejections_per_run")
    assert lens.runs("workflow").select(figures).rows() == [(1, 1234, 1234, 1234, 2)]


def test_a_limit_that_was_raised_is_no_finding_any_more(lens, tmp_path):
    flow = workflow(tmp_path / "flow")
    for limit in (900, 900, 900, 5000):
        run = Loop(flow, max_tokens=limit)
        run.decide("complete", tokens=1000)
        run.finish("complete", "complete")
    lens.ingest(flow.folder)
    rows = lens.runs("limit").filter(setting="max_total_tokens")
    assert rows["allowed", "runs", "runs_at_limit", "is_current"].rows() == [
        (900, 3, 3, False),
        (5000, 1, 0, True),
    ]
    assert lens.review().findings.is_empty()
