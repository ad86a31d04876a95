"""Before and after, with named policies, revisions, lost records and the other producers."""

from importlib.resources import files

import pytest
from telemetry import Traffic, rows


def overall(result, metric):
    return result.filter(result["tool"].is_null(), metric=metric).row(0, named=True)


def test_a_name_stands_for_all_its_ids(load, tmp_path):
    traffic = Traffic().block("a", "Send", policy="x1").check("b", "Send", policy="y")
    lens = load(*traffic.check("c", "Send", policy="x2").documents())
    for key, name in (("x1", "old"), ("x2", "old"), ("y", "new")):
        lens.policy_add(files("appalens.datasets") / "before.toml", id=key, name=name)
    for sides in ((), ("old",), (None, "new"), ("old", "y")):
        row = overall(lens.compare(*sides), "block_rate")
        assert (row["before_side"], row["before"], row["after_side"], row["after"]) == ("old", 0.5, "new", 0)


def test_revisions_go_by_the_records_and_a_backward_split_is_noted(load):
    lens = load(
        *Traffic().check("a", "Send", policy="prod@10").block("b", "Send", policy="prod@9").documents()
    )
    assert rows(lens.compare(), "before_side after_side")[0] == ("prod@10", "prod@9")
    assert not any("ran later" in note for note in lens.compare().notes)
    assert any("ran later" in note for note in lens.compare("prod@9", "prod@10").notes)


def test_checks_on_neither_side_are_counted(load):
    traffic = Traffic(policy=None).check("a", "Send", policy="p1").check("b", "Send", policy="p2")
    notes = load(*traffic.check("b", "Send", error="storage").documents()).compare().notes
    assert any("neither side: 1 (errors: 1)" in note for note in notes)


@pytest.mark.parametrize(
    ("lost", "figures", "reason"),
    [(8, (1, 4 / 12), "lost records"), (30, (None, None), "the spans are a biased sample")],
)
def test_lost_spans_do_not_pass_for_fewer_stuck_conversations(load, lost, figures, reason):
    traffic = Traffic()
    for policy in ("p1", "p2"):
        for n in range(lost + 4):
            root = f"{policy}-{n}"
            traffic.check(root, "Read", policy=policy).block(root, "Send", policy=policy)
            traffic.in_hook(root)
            if policy == "p2" and n >= 4:
                del traffic.spans[-2]
        traffic.clock = 86400
    result = load(*traffic.documents()).compare("..2026-09-22")
    for metric in ("stuck_rate", "stuck_rate_depth_adjusted"):
        row = overall(result, metric)
        assert (row["before"], row["after"], row["verdict"]) == (*figures, "inconclusive")
        assert reason in row["reason"]


def test_spans_without_events_give_no_rate_of_faults_or_answers(load, cli):
    traffic = Traffic()
    for policy in ("p1", "p2"):
        traffic.check(policy, "Send", error="storage", policy=policy).store_fault(policy).lose("events")
        traffic.external(policy, "judge", "no_answer").lose("events")
    result = load(traffic.traces()).compare()
    for metric in ("store_failure_rate", "external_no_answer_rate"):
        assert overall(result, metric)["after"] is None
    assert cli("compare", "--fail-on", "error_rate,stuck_rate_depth_adjusted").exit_code == 2
    assert cli("compare", "--fail-on", "error_rate,p95_s").exit_code == 0


@pytest.mark.parametrize("producer", ["acp", "awp"])
def test_other_producers_are_split_by_time(demo_lens, producer):
    theirs = demo_lens.sql("FROM decisions WHERE outcome IN ('allowed', 'denied')").filter(producer=producer)
    middle = theirs["time"].sort()[theirs.height // 2]
    early = theirs["time"] < middle
    expected = [(theirs.filter(side)["outcome"] == "denied").mean() for side in (early, ~early)]
    result = demo_lens.compare(f"..{middle.isoformat()}", producer=producer, fail_on="block_rate")
    row = overall(result, "denial_rate")
    assert [row["before"], row["after"]] == pytest.approx(expected)
    assert overall(result, "block_rate")["gate"] == "not_computable"
