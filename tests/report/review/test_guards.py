"""Guards in the review."""

import html
import json

import pytest
from conversations import PRIVATE, PUBLIC, TRUSTED, UNTRUSTED, Story, rules, save

from appalens.policy.guards.suggesting import suggest
from appalens.policy.loading.load import load_policy

POLICY = rules(web=UNTRUSTED, hr=PRIVATE, merge=TRUSTED, mail=PUBLIC, send_note="", wiki="")


def guard(name, after, never):
    return f'[[guard]]\nname = "{name}"\nafter = ["mcp/t/{after}"]\nnever = ["mcp/t/{never}"]\n'


@pytest.fixture(scope="module")
def lens(tmp_path_factory):
    story = Story().tell("a", "+hr wiki wiki").tell("b", "wiki +hr").tell("c", "+web !merge:trust_floor")
    return story.tell("d", "+hr wiki").store(tmp_path_factory.mktemp("guards"))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path, POLICY)
    return tmp_path


def test_a_guard_that_traffic_broke_leads_and_none_that_is_misspelt_passes(lens, folder):
    guards = [
        guard("a note", "hr", "send_note"),
        guard("the wiki", "hr", "wiki"),
        guard("merges", "web", "merge"),
        guard("typo", "web", "marge"),
    ]
    save(folder, "".join(guards), "appalens.toml")
    review = lens.review(policy_files="appa.toml")
    assert review.findings.select("id", "severity", "conversations").rows() == [
        ("broken_guard:the-wiki", "high", 2),
        ("broken_guard:a-note", "high", None),
        ("unusable_guard:typo", "high", None),
        ("stuck_conversations:mcp/t/merge", "high", 1),
    ]
    leak, _, typo, stuck = json.loads(review.to_json())["findings"]
    assert "no conversation so far" in review.to_markdown()
    assert leak["detail"].startswith("Agents made 3 calls that this guard forbids")
    assert "did you mean mcp/t/merge?" in typo["detail"]
    assert stuck["edit"] is None
    assert "would weaken the guard 'merges'" in stuck["next_step"]
    assert "over all sequences of calls: 1 of 4." in review.to_json()


def test_suggested_guards_can_be_pasted(lens, folder):
    review = lens.review(policy_files="appa.toml")
    (section,) = [each for each in json.loads(review.to_json())["sections"] if each["id"] == "guards"]
    assert f"```toml\n{section['snippet']}```" in review.to_markdown()
    assert section["snippet"] in html.unescape(review.to_html())
    save(folder, section["snippet"], "appalens.toml")
    assert lens.policy_verify("appa.toml").select("verdict", "steps").rows()[:2] == [
        ("holds", []),
        ("broken", ["mcp/t/hr", "mcp/t/web"]),  # a request to the web carries data out
    ]


def test_a_breach_under_the_earlier_policy_is_reported_as_gone(tmp_path):
    story = Story().tell("a", "+hr wiki", policy="old").tell("b", "+hr !wiki:includes", policy="new")
    save(tmp_path, POLICY.replace('"mcp/t/wiki"\n', f'"mcp/t/wiki"\n{PUBLIC}'), "new.toml")
    save(tmp_path, guard("wiki", "hr", "wiki"), "appalens.toml")
    review = story.store(tmp_path).review(policy_files=["appa.toml", "new.toml"])
    assert review.more_findings.filter(kind="broken_guard")["status"].to_list() == ["gone"]


def test_suggested_guards_for_the_default_policy_fit_on_a_screen(samples):
    suggestions = suggest(load_policy(samples / "team" / "policy" / "appa.toml"))
    patterns = [pattern for each in suggestions for pattern in (*each.after, *each.never)]
    assert len(patterns) <= 20 and "@sends-out" in patterns
    assert not any("BashOutput" in pattern for pattern in patterns)


def test_a_repaired_guard_does_not_warn(lens, folder):
    decision = '[[decision]]\nfinding = "broken_guard:{}"\nverdict = "fix"\nreason = "r"\n'
    save(
        folder,
        guard("merge", "web", "merge") + decision.format("merge") + decision.format("gone"),
        "appalens.toml",
    )
    notes = json.loads(lens.review(policy_files="appa.toml").to_json())["notes"]
    unmatched = [note for note in notes if "matches no finding" in note]
    assert len(unmatched) == 1 and "broken_guard:gone" in unmatched[0]


def test_an_intended_edit_stays_decided_when_one_more_tool_takes_its_flow(tmp_path):
    def policy(label):
        return rules(web=label, merge=TRUSTED, push=TRUSTED)

    files = [save(tmp_path, policy(UNTRUSTED), "old.toml"), save(tmp_path, policy(""), "new.toml")]
    story = Story().tell("a", "+web !merge:trust_floor", policy="old").tell("b", "web merge", policy="new")
    lens = story.store(tmp_path)
    lens.decide("edit:mcp/t/web", "intended", reason="We trust it.", policy_files=files)
    review = story.tell("c", "web push", policy="new").store(tmp_path).review(policy_files=files)
    assert "opened_flow" not in review.findings["kind"]
