"""What only the event log can answer: annotators, rules and labels, and the test of the evaluator."""

import json

import pytest
from log_rows import FETCH, POLICY, PUSH, READ, RUN, Root, answer, browsing, database, label, stderr_check

import appalens

SECRET = "in-an-argument"
NOTES = "mcp/notes/search"
POLICY_FOR_NOTES = f'\n[[policy.tool]]\nname = "{NOTES}"\nannotator = "shell"\n'


def external_line(second, root, milliseconds):
    return (
        f"2026-10-20T09:00:{second - 1:02}.999999Z  INFO appa_telemetry: external call completed "
        f'appa.event.name="appa.external.completed" appa.trajectory.root="{root}" appa.external.name="shell" '
        f'appa.external.role="annotator" appa.outcome="answered" appa.duration.ms={milliseconds}\n'
    )


@pytest.fixture(scope="module")
def lens(tmp_path_factory):
    """`ls` is answered in two ways, `pwd` in one, and 21 searches always alike. One decision is wrong."""
    folder, policy = tmp_path_factory.mktemp("answers"), POLICY + POLICY_FOR_NOTES
    roots = {name: Root(name, policy) for name in "abc"}
    roots["a"].allow(RUN, {"command": "ls"}, annotation=answer())
    roots["a"].allow(RUN, {"command": "pwd"}, annotation=answer())
    roots["b"].allow(RUN, {"command": "ls"}, annotation=answer(floor=1))
    roots["c"].allow(RUN, {"command": "pwd"}, annotation=answer())
    lines = []
    for name, root in roots.items():
        for number in range(7):
            root.allow(NOTES, {"query": number}, annotation=answer(), call_id=f"n{number}")
            second = 5 * number + 5
            lines += [
                external_line(second, name, 4000),
                stderr_check(second, name, NOTES, "allowed", f"n{number}", seconds=4.5),
            ]
    wrong = Root("wrong", policy)
    wrong.deny(READ, {"path": f"/{SECRET}/notes.txt"})
    parent = Root("parent", policy)
    parent.subagent("child", parent.allow(READ))
    returned = {"value": {"body": "", "label": label(0)}, "provenance": {"ChildReturn": {"child": "child"}}}
    parent.add(parent.fact("ValueAdmitted", **returned))
    database(folder / "data" / "appa.db", *roots.values(), wrong, parent, browsing("web", policy=policy))
    (folder / "data" / "runtime.stderr.log").write_text("".join(lines))
    lens = appalens.open(folder / "store.duckdb")
    lens.ingest(folder / "data")
    return lens


@pytest.fixture(scope="module")
def review(lens):
    return lens.review()


def test_annotators(lens):
    rows = lens.annotators()

    assert rows.columns[:5] == ["annotator", "tool", "calls", "unrestricted", "inconsistent"]
    assert rows.select(*rows.columns[:5], "answers", "time_s").rows() == [
        ("shell", NOTES, 21, 21, 0, 1, 84.0),
        ("shell", RUN, 4, 3, 1, 2, None),
    ]
    assert any("has no times" in note for note in rows.notes)


def test_a_call_is_inconsistent_only_within_its_row(lens):
    assert lens.annotators(by="conversation", tool=RUN)["inconsistent"].to_list() == [0, 0, 0]


def test_the_timeline_has_rules_and_labels_and_marks_what_lowered_one(lens):
    checks = lens.timeline("web").filter(event="check")

    assert checks.select("rule", "label", "lowered").rows() == [
        (READ, "trusted, public", False),
        (FETCH, "trusted, public", False),
        (FETCH, "trusted, public", True),
        (PUSH, "suspicious, public", False),
    ]
    assert checks["detail"][2] == "lowered the label to suspicious, public"


def test_a_subagents_return_marks_the_call_that_started_it(lens):
    assert lens.timeline("parent")["lowered"].to_list() == [True]


def test_status_counts_what_the_evaluator_reproduces_and_shows_a_contradiction(lens):
    rows = lens.status().filter(section="evaluator")

    assert rows.select("name", "count").rows() == [
        ("reproduced", 30),
        ("contradicted", 1),
        ("reproduction", 1),
    ]
    assert READ in rows["detail"][2] and SECRET not in rows["detail"][2]


def test_the_review_reports_both_troubles_of_annotators(review):
    document = json.loads(review.to_json())
    sizes = {each["id"]: each["conversations"] for each in document["findings"] + document["more_findings"]}

    assert sizes[f"inconsistent_annotator:{RUN}"] == 2
    assert sizes[f"constant_annotator:{NOTES}"] == 3
    assert f"constant_annotator:{RUN}" not in sizes


def test_the_review_says_how_many_decisions_were_reproduced(review):
    assert "arrives at 30 of 31 recorded decisions, and contradicts 1" in " ".join(review.findings.notes)


def test_a_contradiction_is_a_finding_with_its_reproduction(review):
    detail = review.findings.filter(id="policy_mismatch:default@1")["detail"].item()

    assert "the engine denied the call" in detail and SECRET not in review.to_json()


def test_a_brief_review_prints_the_same(lens, review):
    brief = lens.review(brief=True)

    assert str(brief) == str(review)
    assert json.loads(brief.to_json())["sections"] == []
