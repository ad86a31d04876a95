"""When a block is over, and what authorities were asked and answered."""

import json
import tarfile

import pytest
from log_rows import POLICY, PUSH, RUN, SEND, Root, answer, database, label, stderr_check
from reviews import every, run, the
from telemetry import Traffic, rows, store_of

import appalens

GIT_PUSH, GIT_STATUS = {"command": "git push"}, {"command": "git status"}
NEEDS_TRUST = answer(floor=1)
ASK = {"id": 0, "steps": [{"Authorize": "owner"}], "required": []}
WITH_A_PUSH_RULE = POLICY.replace(
    f'name = "{RUN}"',
    f'name = "{RUN}(command:git push*)"\nrequires = {{ trust = "trusted" }}\ndelta = {{}}\n\n'
    f'[[policy.tool]]\nname = "{RUN}"',
)


def untrusted(name, policy=POLICY):
    return Root(name, policy, start=label(0))


def stuck_in(lens, tmp_path, *roots):
    lens.ingest(database(tmp_path / "data" / "appa.db", *roots))
    return sorted(lens.stuck_conversations()["conversation"])


def test_a_call_that_the_annotator_asks_less_of_does_not_end_a_block(lens, tmp_path):
    gave_up, approved = untrusted("gave up"), untrusted("approved")
    for _ in range(3):
        gave_up.deny(RUN, GIT_PUSH, annotation=NEEDS_TRUST)
        gave_up.allow(RUN, GIT_STATUS, annotation=answer())
    approved.deny(RUN, GIT_PUSH, annotation=NEEDS_TRUST)
    other_push = {"command": "git push origin"}
    offer = approved.accept(approved.deny(RUN, other_push, annotation=NEEDS_TRUST, plan=ASK))
    approved.allow(RUN, other_push, annotation=NEEDS_TRUST, using=offer)

    assert stuck_in(lens, tmp_path, gave_up, approved) == ["gave up"]
    assert rows(lens.episodes(), "episodes resolved retry_loops") == [(2, 1, 1)]


def test_a_call_under_another_rule_does_not_end_a_block(lens, tmp_path):
    root = untrusted("pushes", WITH_A_PUSH_RULE)
    root.deny(RUN, GIT_PUSH)
    root.allow(RUN, GIT_STATUS, annotation=answer())
    assert stuck_in(lens, tmp_path, root) == ["pushes"]
    assert rows(lens.stuck_conversations(), "rule") == [(f"{RUN}(command:git push*)",)]


def test_the_same_call_ends_a_block_under_whatever_rule_it_runs(lens, tmp_path):
    root = untrusted("pushes", WITH_A_PUSH_RULE)
    root.deny(RUN, GIT_PUSH)
    root.revise(POLICY)
    root.allow(RUN, GIT_PUSH, annotation=answer())
    assert stuck_in(lens, tmp_path, root) == []


def test_mail_to_another_reader_does_not_end_a_block(lens, tmp_path):
    root = Root("mails", start=label(1, "ann@in.example"))
    root.deny(SEND, {"to": "eve@out.example"})
    root.allow(SEND, {"to": "ann@in.example"})
    assert stuck_in(lens, tmp_path, root) == ["mails"]


def test_without_the_event_log_any_allowed_call_of_the_tool_ends_a_block(lens, tmp_path):
    root = untrusted("pushes")
    root.deny(RUN, GIT_PUSH, annotation=NEEDS_TRUST, call_id="1")
    root.allow(RUN, GIT_STATUS, annotation=answer(), call_id="2")
    log = tmp_path / "runtime.stderr.log"
    log.write_text(
        stderr_check(1, "pushes", RUN, "denied", "1", ["trust_floor"])
        + stderr_check(2, "pushes", RUN, "allowed", "2")
    )
    lens.ingest(log)
    assert lens.stuck_conversations().is_empty()
    assert stuck_in(lens, tmp_path, root) == ["pushes"]


def test_the_event_log_shows_approvals_and_refusals(lens, tmp_path):
    refused, relented, unasked = untrusted("refused"), untrusted("relented"), untrusted("unasked")
    for root in (refused, relented):
        root.add(root.fact("OfferDenied", offer=root.deny(PUSH, plan=ASK), authority="owner"))
    refused.deny(PUSH, plan=ASK)
    relented.allow(PUSH, using=relented.accept(relented.deny(PUSH, plan=ASK)))
    unasked.deny(PUSH, plan=ASK)

    assert stuck_in(lens, tmp_path, refused, relented, unasked) == ["refused", "unasked"]
    assert rows(lens.stuck_conversations(), "conversation refused_by") == [
        ("refused", "owner"),
        ("unasked", None),
    ]
    assert lens.sql(
        "SELECT conversation, depth FROM checks WHERE refused_by = 'owner' ORDER BY ALL"
    ).rows() == [
        ("refused", 1),
        ("refused", 2),
        ("relented", 1),
    ]
    assert lens.sql("SELECT conversation, answer FROM approvals ORDER BY ALL").rows() == [
        ("refused", "refused"),
        ("relented", "approved"),
        ("relented", "refused"),
    ]


def test_telemetry_tells_a_refusal_from_a_stale_offer(load):
    traffic = Traffic()
    for root, outcome in (("yes", "executed"), ("no", "declined"), ("away", "no_answer")):
        traffic.block(root, "pay", offers=[root]).approval(root, root, outcome)
    traffic.block("stale", "pay", offers=["stale"]).remedy("stale", "stale", "declined")
    traffic.narrow("yes", "read", offers=["accept"]).remedy("yes", "accept")
    lens = load(*traffic.documents())
    assert lens.sql("SELECT conversation, tool, authority, answer FROM approvals ORDER BY time").rows() == [
        ("yes", "pay", "owner", "approved"),
        ("no", "pay", "owner", "refused"),
        ("away", "pay", "owner", "no_answer"),
    ]
    assert lens.sql("SELECT conversation FROM checks WHERE refused_by IS NOT NULL").rows() == [("no",)]


@pytest.mark.parametrize("files", [["appa.db", "runtime.stderr.log"], ["appa.db"], ["runtime.stderr.log"]])
def test_the_team_sample(samples, tmp_path, files):
    expected = json.loads((samples / "team" / "expected.json").read_text())["laptop-1"]
    with tarfile.open(samples / "team" / "laptops.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    lens = appalens.open(tmp_path / "store.duckdb")
    lens.ingest(*(tmp_path / "laptop-1" / name for name in files))

    answers = lens.sql(
        "SELECT tool, count_if(answer = 'approved'), count_if(answer = 'refused') FROM approvals GROUP BY 1"
    )
    found = {tool: {"given": given, "refused": refused} for tool, given, refused in answers.rows()}
    assert found == expected["approvals_by_tool"]
    if "appa.db" in files:
        pushes = lens.stuck_conversations().filter(rule="host/claude-code/Bash(command:*git push*)")
        assert pushes.height == expected["conversations_whose_push_was_blocked_and_never_ran"]


@pytest.fixture(scope="module")
def asking(tmp_path_factory):
    """Of 20 conversations, 12 get a pull request approved. 8 are refused a payment. Pushes are refused
    in 6, approved in 3, and given up unasked in 1."""
    traffic = Traffic()
    outcomes = {
        "open_pr": ["executed"] * 12,
        "pay": ["declined"] * 8,
        "push": ["declined"] * 6 + ["executed"] * 3 + [None],
    }
    for n in range(20):
        traffic.check(f"c{n}", "read", at=0)
    for tool, answers in outcomes.items():
        for n, outcome in enumerate(answers):
            traffic.block(f"c{n}", tool, offers=[f"{tool}{n}"], at=1 + 30 * list(outcomes).index(tool))
            if outcome:
                traffic.approval(f"c{n}", f"{tool}{n}", outcome)
            if outcome == "executed":
                traffic.check(f"c{n}", tool)
    return store_of(tmp_path_factory.mktemp("asking"), *traffic.documents())


def test_approvals_are_counted_by_tool_and_per_conversation(asking):
    assert rows(asking.approvals(), "tool asked approved refused per_conversation") == [
        ("open_pr", 12, 12, 0, 12 / 20),
        ("push", 9, 3, 6, 9 / 20),
        ("pay", 8, 0, 8, 8 / 20),
    ]
    assert rows(asking.approvals(by="authority", tool="pay"), "authority per_conversation") == [
        ("owner", 0.4)
    ]
    assert rows(asking.denials(), "stuck_conversations refused_conversations") == [(9, 8)]


def test_the_review_counts_refusals_apart_and_approvals_as_a_cost(asking):
    review = asking.review()
    assert {each["id"]: each["severity"] for each in every(review)} == {
        "stuck_conversations:push": "medium",
        "stuck_conversations:pay": "low",
        "approvals:owner": "medium",
        "always_approved:open_pr": "medium",
    }
    assert "29 approvals, 1.45 per conversation" in the(review, "approvals")["title"]
    always = the(review, "always_approved")
    assert "12 of 12" in always["title"]
    assert run(always["command"])[0]["approved"] == 12


def test_a_rise_in_refusals_is_told_apart_from_a_regression(load):
    traffic = Traffic()
    for policy, outcome in (("old", "executed"), ("new", "declined")):
        for root in (f"{policy}{n}" for n in range(20)):
            traffic.block(root, "push", offers=[root], policy=policy).approval(root, root, outcome)
            if outcome == "executed":
                traffic.check(root, "push", policy=policy)
    lens = load(*traffic.documents())
    assert any("0 before and 20 after were refused" in note for note in lens.compare().notes)
    review = lens.review()
    assert the(review, "regression", "stuck_rate")["severity"] == "medium"
    assert "regression:remedy_success_rate" not in [each["id"] for each in every(review)]
