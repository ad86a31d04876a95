"""Causes are named by the kind of call, and include those that are no call at all."""

import pytest
from conversations import PRIVATE, PUBLIC, rules, save
from log_rows import PUSH, READ, Root, database, label, stderr_check

DRIVE = "mcp/t/drive"
BY_FOLDER = [("(folder:handbook)", "delta = {}"), ("(folder:contracts)", PRIVATE)]


def test_a_block_is_blamed_on_the_file_that_was_read(lens, tmp_path):
    text = rules(read=[("(path:*.env*)", PRIVATE), ("", "delta = {}")], fetch=PUBLIC)
    roots = []
    for number, name in enumerate([".env.example", ".env.example", ".env"]):
        root = Root(f"cc:{number}", text)
        root.result(root.allow("mcp/t/read", {"path": "/app/main.py"}))
        root.result(root.allow("mcp/t/read", {"path": f"/app/{name}"}), label(1, "hr@example.com"))
        root.deny("mcp/t/fetch", {"url": "https://docs.example/a?key=1"})
        root.result(root.allow("mcp/t/read", {"path": "/app/.env.later"}), label(1, "hr@example.com"))
        roots.append(root)
    lens.ingest(database(tmp_path / "data/appa.db", *roots))

    [row] = lens.policy_explain().to_dicts()

    assert (row["calls"], row["cause_calls"]) == (["docs.example"], [".env.example", ".env"])
    assert "“.env.example” or “.env”" in row["summary"]
    assert (
        "“.env.example”"
        in lens.review().findings.filter(id="stuck_conversations:mcp/t/fetch")["cause"].item()
    )
    assert lens.policy_flows()["source_calls"].to_list() == [[".env.example", ".env"]]


@pytest.fixture
def messaged(lens, tmp_path):
    root = Root("cc:1")
    root.result(root.allow(READ))
    message = {"PeerMessage": {"id": "m1", "sender": None}}
    root.add(root.fact("ValueAdmitted", value={"body": "hi", "label": label(0)}, provenance=message))
    root.deny(PUSH)
    lens.ingest(database(tmp_path / "data/appa.db", root))
    return lens


def test_a_message_from_another_conversation_is_a_cause(messaged, tmp_path):
    cause = "a peer message from another conversation"
    assert messaged.policy_explain().select("causes", "certainty").rows() == [([cause], "certain")]
    assert cause in messaged.review().findings.filter(id=f"stuck_conversations:{PUSH}")["cause"].item()

    loose = save(
        tmp_path,
        f'[policy]\nversion = 2\n[[policy.tool]]\nname = "{PUSH}"\n[[policy.tool]]\nname = "{READ}"\n',
    )
    simulated = messaged.policy_simulate(loose)
    assert simulated.filter(tool=PUSH).select("change", "causes").rows() == [("now_allowed", [cause])]
    assert "opens nothing" not in simulated.summary[1]


def test_the_timeline_shows_the_message_in_its_place(messaged):
    assert messaged.timeline("cc:1").select("event", "name", "detail").rows()[:2] == [
        ("check", READ, None),
        ("message", "from another conversation", "lowered the label to suspicious, public"),
    ]


@pytest.fixture
def missed(lens, tmp_path):
    lines = [stderr_check(number, f"amp:{number // 2}", DRIVE, "denied", f"c{number}") for number in range(6)]
    lens.ingest(save(tmp_path, "".join(lines), "runtime.stderr.log"))
    return lens


def test_a_call_that_matches_no_selector_is_explained(missed, tmp_path):
    file = save(tmp_path, rules(drive=BY_FOLDER))

    rows = missed.policy_explain(file)
    assert rows.select("gap", "certainty", "checks", "conversations").rows() == [
        ("selector_miss", "certain", 6, 3)
    ]
    findings = missed.review(policy_files=[file]).findings
    assert "matched none of their selectors" in findings.filter(id=f"selector_miss:{DRIVE}")["cause"].item()
    assert "matched no selector" in missed.timeline("amp:0")["detail"][0]

    wider = save(tmp_path, rules(drive=[*BY_FOLDER, ("", "delta = {}")]), "wider.toml")
    changes = missed.policy_simulate(wider, against=file).select("change", "checks", "causes")
    assert changes.rows() == [("now_allowed", 6, ["it matches no selector"])]
    assert missed.policy_simulate(file, against=file)["change"].to_list() == ["unchanged"]


def test_a_miss_is_only_possible_where_the_denial_can_have_another_reason(missed, tmp_path):
    to_a_reader = [("(folder:shared)", 'requires = { audience = { contains = ["$to"] } }')]
    file = save(tmp_path, rules(drive=to_a_reader))
    wider = save(tmp_path, rules(drive=[*to_a_reader, ("", "delta = {}")]), "wider.toml")

    assert missed.policy_explain(file).select("gap", "certainty").rows() == [("selector_miss", "possible")]
    assert missed.policy_simulate(wider, against=file)["change"].to_list() == ["unknown"]
    assert missed.policy_explain(wider).is_empty()
