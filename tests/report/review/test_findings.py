"""What the review finds, and in which order."""

import json
import shutil

import pytest
from awp_files import DATASET
from conversations import Story, rules, save
from exports import debug_text
from reviews import every, run, section_ids, the, with_symptoms
from telemetry import Traffic, request, store_of

from appalens import UsageError
from appalens.report.review.findings import blocks, edits, guards
from appalens.report.review.findings.ranking import rank
from appalens.report.review.model import Finding, Kind, Size
from appalens.report.review.producers.awp import findings as awp

OLD = rules(
    web='delta = { trust = "suspicious" }',
    post='requires = { trust = "trusted" }\ndelta = {}',
    pay='requires = { trust = "trusted" }\ndelta = {}',
    idle='requires = { trust = "trusted" }\ndelta = {}',
)
NEW = rules(
    web='delta = { trust = "suspicious" }',
    post="delta = {}",
    pay='requires = { trust = "trusted" }\ndelta = {}',
    idle="delta = {}",
)


@pytest.fixture(scope="module")
def changed(tmp_path_factory):
    """Ten conversations under each policy. The new one frees post, and pay stays blocked in three."""
    folder, story = tmp_path_factory.mktemp("changed"), Story()
    for n in range(10):
        story.tell(f"old{n}", "+web !post:trust_floor" + " !pay:trust_floor" * (n < 1), policy="old")
    for n in range(10):
        story.tell(f"new{n}", "+web" + " post" * (n < 6) + " !pay:trust_floor" * 3 * (n < 3), policy="new")
        if n == 1:
            story.report("new1", "r1", "I cannot pay.")
    story.tell("new9", "?fx", policy="new")
    return story.store(folder), save(folder, OLD, "old.toml"), save(folder, NEW, "new.toml")


@pytest.fixture(scope="module")
def review(changed):
    lens, old, new = changed
    return lens.review(policy_files=[old, new])


def test_the_top_is_about_the_new_policy(review):
    assert review.findings.select("kind", "subject", "severity", "conversations").rows() == [
        ("opened_flow", "mcp/t/post", "high", 6),
        ("stuck_conversations", "mcp/t/pay", "high", 3),
        ("undeclared_tool", "mcp/t/fx", "high", 1),
        ("loosened_rule", "mcp/t/idle", "medium", None),
        ("retry_loops", None, "medium", 3),
    ]
    assert "100.0% to 40.0%" in review.summary


def test_a_fixed_problem_is_listed_as_gone(review):
    fixed = the(review, "stuck_conversations", "mcp/t/post")
    assert (fixed["status"], fixed["conversations"], fixed["rank"]) == ("gone", 10, len(every(review)))


def test_a_finding_has_its_cause_its_evidence_and_a_command_that_agrees(review):
    found = json.loads(review.to_json())["findings"][1]
    assert "the only cause was mcp/t/web (new.toml:4)" in found["cause"]
    assert [each["conversation"] for each in found["evidence"]["examples"]] == ["new1", "new0", "new2"]
    assert [each["untrusted_message"] for each in found["evidence"]["reports"]] == ["I cannot pay."]
    [totals] = run(found["command"])
    assert (totals["stuck_conversations"], totals["blocked"]) == (3, 9)
    assert [row["conversation"] for row in run(found["more_commands"][0])] == ["new0", "new1", "new2"]


def test_policy_files_in_the_wrong_order_are_put_right_by_the_record(changed, review):
    lens, old, new = changed
    swapped = lens.review(policy_files=[new, old])
    assert every(swapped) == every(review)
    assert "later policy" in swapped.findings.notes[0]


def test_a_policy_that_did_not_run_is_called_out(changed, tmp_path):
    wrong = save(tmp_path, rules(web="delta = {}", post="delta = {}", pay="delta = {}"))
    assert the(changed[0].review(policy_files=wrong), "policy_mismatch")["conversations"] == 10


def test_a_second_file_that_never_ran_is_a_draft(changed):
    lens, old, new = changed
    review = lens.review(policy="old", policy_files=[old, new])
    flow = the(review, "opened_flow")
    assert (flow["severity"], flow["size"]) == ("medium", "10 conversations in simulation")
    assert "draft" in review.findings.notes[0]


def test_without_the_texts_it_says_what_it_cannot_see(changed):
    assert "What the change opened is unknown" in changed[0].review().findings.notes[0]


def test_named_sides_choose_what_findings_are_about(changed):
    review = changed[0].review(before="new", after="old")
    assert the(review, "stuck_conversations", "mcp/t/post")["status"] == "open"
    assert the(review, "regression", "stuck_rate")["title"].endswith("from 40.0% to 100.0% after the change")
    with pytest.raises(UsageError, match="no policy in the store matches"):
        changed[0].review(before="nothing")


@pytest.mark.parametrize("later, overlap", [(1, False), (10, True)], ids=["little traffic", "still running"])
def test_a_problem_is_not_called_gone_too_early(tmp_path, later, overlap):
    story = Story()
    for n in range(10):
        story.tell(f"old{n}", "!post:trust_floor", policy="old")
    for n in range(later):
        story.tell(f"new{n}", "read", policy="new")
    if overlap:
        story.tell("old0", "read", policy="old")
    found = the(story.store(tmp_path).review(), "stuck_conversations")
    assert (found["status"], found["severity"]) == ("open", "medium")


def test_externals_remedies_failures_and_depth(tmp_path):
    traffic = Traffic()
    for n in range(4):
        traffic.external(f"c{n}", "judge", "no_answer" if n == 0 else "answered", seconds=2)
        traffic.block(f"c{n}", "pay", offers=[f"o{n}"])
        traffic.remedy(f"c{n}", f"o{n}", "declined" if n < 2 else "executed", seconds=60)
    traffic.check("c0", "sql", error="annotation_refused")
    for n in range(10):
        traffic.check(f"d{n}", "read").check(f"d{n}", "read", seconds=0.2)
    review = store_of(tmp_path, *traffic.documents()).review()
    sizes = {found["kind"]: found["conversations"] for found in with_symptoms(review)}
    assert sizes == {
        "stuck_conversations": 4,
        "silent_external": 1,
        "slow_external": 4,
        "failing_remedy": 2,
        "waiting_remedy": 4,
        "runtime_failure": 1,
        "latency_with_depth": 11,
    }
    assert "25.0%" in the(review, "silent_external")["title"]
    assert "200 times" in the(review, "latency_with_depth")["title"]


def test_an_external_that_still_fails_is_not_gone(tmp_path):
    traffic = Traffic()
    for policy, silent in (("old", 30), ("new", 1)):
        for n in range(60):
            calls = [("judge", "no_answer" if n < silent else "answered", 0, 0.0005)]
            calls += [("mended", "no_answer" if n < silent and policy == "old" else "answered", 0, 0.0005)]
            traffic.check(f"{policy}{n}", "read", policy=policy, externals=calls)
    review = store_of(tmp_path, *traffic.documents()).review()
    assert [the(review, "silent_external", name)["status"] for name in ("judge", "mended")] == [
        "open",
        "gone",
    ]


def test_a_quiet_period_says_so(load):
    review = load(*Traffic().check("a", "Read").documents()).review()
    assert review.summary == "A quiet period: nothing needs attention."
    assert every(review) == []
    assert json.loads(review.to_json())["quiet"] is True


def test_no_records_is_not_a_quiet_period(load):
    span = {"traceId": "1" * 32, "spanId": "1" * 16, "name": "GET /", "startTimeUnixNano": "1"}
    review = load(request("Spans", [span], {"service.name": "shop"}, "http")).review()
    assert "nothing to review" in review.summary
    assert json.loads(review.to_json())["quiet"] is False
    assert section_ids(review) == ["quality"]


def test_missing_unreadable_and_forgeable_records(lens, tmp_path):
    traffic = Traffic().check("a", "Read").check("a", "Read").lose("span")
    for log in traffic.logs:
        log["body"] = {"stringValue": "decision"}
    (tmp_path / "debug.log").write_text(debug_text(traffic))
    good = json.dumps(Traffic(first_id=50).check("b", "Read").traces())
    (tmp_path / "cut.jsonl").write_text(f"{good}\n{good[:90]}\n")
    review = lens.review(tmp_path / "debug.log", tmp_path / "cut.jsonl")
    assert set(review.findings["kind"]) == {"missing_telemetry", "rejected_records", "lower_trust"}
    assert "1 checks without a span" in the(review, "missing_telemetry")["size"]


def test_awp_findings_and_a_broken_chain(lens, tmp_path):
    shutil.copytree(DATASET, tmp_path / "awp")
    trail = min(path for path in (tmp_path / "awp").rglob("*.jsonl") if '"prev_hash"' in path.read_text())
    trail.write_text(trail.read_text().replace("collect", "co11ect", 1))
    review = lens.review(tmp_path / "awp")
    assert review.findings["kind"][0] == "broken_chain"
    assert {"security_event", "sub_run_over_budget"} < set(review.findings["kind"])
    for kind in ("broken_chain", "security_event", "sub_run_over_budget"):
        assert [row["finding"] for row in run(the(review, kind)["command"])].count(kind) == 1
    assert section_ids(review) == ["awp", "quality"]


def finding(kind, severity="high", conversations=1):
    words = dict.fromkeys(["title", "detail", "next_step", "command"], "")
    size = Size("", conversations)
    return Finding(kind=kind, subject=str(conversations), severity=severity, size=size, **words)


def test_among_equally_severe_findings_neither_security_nor_the_rest_is_crowded_out():
    stuck = [finding(blocks.STUCK, "medium", conversations=n) for n in range(100, 200)]
    others = [finding(awp.SECURITY_EVENT, "medium"), finding(Kind("minor"), "low")]
    top, more, unlisted, _ = rank([*stuck, *others])
    assert [(each.kind.name[:5], each.size.conversations) for each in top] == [
        *(("stuck", n) for n in (199, 198, 197, 196)),
        ("secur", 1),
    ]
    assert (more[-1].kind.name, len(more), len(unlisted)) == ("minor", 30, 67)
    flows = [finding(edits.OPENED_FLOW, conversations=n) for n in range(9)]
    top = rank([*flows, finding(blocks.STUCK)]).top
    assert [each.kind.name for each in top] == [*["opened_flow"] * 4, "stuck_conversations"]


@pytest.mark.parametrize("broken", [4, 5, 20])
def test_no_broken_guard_gives_way_to_a_lesser_finding(broken):
    high = [finding(guards.BROKEN_GUARD, conversations=n) for n in range(broken)]
    medium = [finding(Kind(f"kind{n}", is_security=n < 2), "medium") for n in range(40)]
    top, more, unlisted, _ = rank([*medium, *high])
    assert [each.severity for each in (*top, *more)] == ["high"] * broken + ["medium"] * (35 - broken)
    assert {each.severity for each in unlisted} == {"medium"}


def test_the_demo_warns_of_its_side_effect(demo_lens):
    first = demo_lens.review().findings.row(0, named=True)
    assert first["kind"] == "broken_guard"  # of the appalens.toml beside the store
    assert "mcp/wiki/publish_page" in first["title"] + first["detail"]


def test_the_sample_warns_of_both_side_effects(sample_lens, samples):
    review = sample_lens.review(policy_files=[samples / "appa" / f"{n}.toml" for n in ("before", "after")])
    flows = {row["subject"]: row for row in review.findings.filter(kind="opened_flow").to_dicts()}
    assert "mcp/status/publish" in flows["mcp/handbook/search"]["title"]
    assert "mcp/crm/get_customer" in flows["mcp/tracker/create_issue"]["title"]
    assert "no requirement" in flows["mcp/tracker/create_issue"]["cause"]
    assert the(review, "undeclared_tool")["status"] == "gone"
    assert "policy_mismatch" not in [each["kind"] for each in every(review)]
