"""Decisions, trends and single findings."""

import json
import shlex
from dataclasses import replace
from pathlib import Path

import pytest
from conversations import TRUSTED, UNTRUSTED, Story, rules, save
from reviews import every

from appalens.analysis.stats.shares import AffectedShare
from appalens.policy.config import Baseline
from appalens.report.review import build
from appalens.report.review.findings.blocks import STUCK
from appalens.report.review.memory.movement import movements
from appalens.report.review.memory.previous import parse_review
from appalens.report.review.memory.trends import gone_since
from appalens.report.review.model import Finding, Kind, Size

PAY = "stuck_conversations:mcp/t/pay"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def week(tmp_path_factory):
    """A store of 100 conversations in week `number`, of which so many are stuck on pay."""
    made = {}

    def week(number, stuck, gap="trust_floor"):
        if (number, stuck, gap) not in made:
            story = Story()
            story.clock = number * 7 * 86400
            for n in range(100):
                story.tell(f"w{number}c{n}", f"+web !pay:{gap}" if n < stuck else "read")
            made[number, stuck, gap] = story.store(tmp_path_factory.mktemp("week"))
        return made[number, stuck, gap]

    return week


def test_a_finding_that_becomes_a_symptom_is_not_gone(week):
    saved = parse_review(week(0, 20).review().to_json(), "last week")
    words = dict.fromkeys(["title", "detail", "next_step", "command"], "")
    symptom = Finding(kind=STUCK, subject="mcp/t/pay", severity="high", size=Size(""), **words)
    cause = Finding(kind=Kind("incident"), severity="high", size=Size(""), **words)
    assert [each.id for each in gone_since(saved, [cause], 100, None)[0]] == [PAY]
    assert gone_since(saved, [replace(cause, symptoms=[symptom])], 100, None) == ([], [])
    # One id can cover two troubles, of which one has ended.
    both = [replace(cause, symptoms=[symptom]), replace(symptom, status="gone")]
    assert gone_since(saved, both, 100, None) == gone_since(saved, both[::-1], 100, None) == ([], [])


def pay(review):
    [row] = [each for each in [*every(review), *review.decided.to_dicts()] if each["id"] == PAY]
    return row


@pytest.mark.parametrize("verdict, is_set_aside", [("intended", True), ("later", True), ("fix", False)])
def test_a_decision_takes_a_finding_out_of_the_top_unless_it_is_to_fix(week, cli, verdict, is_set_aside):
    lens = week(1, 20)
    done = cli("decide", PAY, "--as", verdict, "--reason", "No mail pays.", "--db", lens.path)
    assert (done.exit_code, done.stderr) == (0, "")
    review = lens.review()
    assert (PAY in review.decided["id"], PAY in review.findings["id"]) == (is_set_aside, not is_set_aside)
    assert pay(review)["decision"] == verdict
    assert all("No mail pays." in text for text in (" ".join(str(review).split()), review.to_markdown()))


@pytest.mark.parametrize(
    "later, until, why",
    [
        ((2, 25), "2999-01-01", None),
        ((2, 25), "2020-01-01", "the decision held until 2020-01-01"),
        ((2, 45), None, "it rose from 20.0% to 45.0% of conversations"),
        ((2, 20, "includes"), None, "the decision did not cover blocks of the kind “data is too private”"),
    ],
)
def test_a_decided_finding_comes_back(week, later, until, why):
    week(1, 20).decide(PAY, "later", "Busy.", until=until)
    review = week(*later).review()
    assert (pay(review)["came_back"], PAY in review.findings["id"]) == (why, why is not None)


def test_a_finding_that_comes_back_shows_the_new_cause(tmp_path):
    text = rules(
        web=UNTRUSTED,
        crm='delta = { audience = ["sales"] }',
        pay='requires = { trust = "trusted", audience = { contains = ["public"] } }',
    )
    policy, story = save(tmp_path, text), Story()
    for n in range(5):
        story.tell(f"a{n}", "+web !pay:trust_floor")
    story.store(tmp_path / "first").decide(PAY, "intended", "No mail pays.")
    review = story.tell("b", "+crm !pay:includes").store(tmp_path / "second").review(policy_files=policy)
    assert "mcp/t/crm" in pay(review)["cause"]
    assert "mcp/t/web" not in pay(review)["cause"]


def test_small_news_does_not_outrank_a_standing_high_finding(tmp_path):
    story = Story()
    for n in range(100):
        story.tell(f"c{n}", "+web !pay:trust_floor" if n < 30 else "read")
    last = story.store(tmp_path / "first").review()
    for n in range(3):
        story.tell(f"d{n}", "+web !post:trust_floor")
    review = story.store(tmp_path / "second").review(previous=last)
    blocks = review.findings.filter(kind="stuck_conversations")
    assert blocks.select("subject", "severity", "trend").rows() == [
        ("mcp/t/pay", "high", "same"),
        ("mcp/t/post", "medium", "new"),
    ]


def test_a_block_that_ended_because_of_a_breach_is_no_good_news(demo_lens):
    wiki = "stuck_conversations:mcp/wiki/publish_page"
    last = demo_lens.review(policy="before")
    assert wiki in [each["id"] for each in every(last)]
    review = demo_lens.review(previous=last)
    assert wiki not in [*review.gone["id"], *review.more_findings["id"]]
    assert "why mcp/wiki/publish_page is no longer blocked" in review.findings["detail"][0]


def test_propose_leaves_a_decided_block_alone_until_it_comes_back(week, cli):
    policy = save(Path(), rules(web=UNTRUSTED, read="", pay=TRUSTED))
    week(1, 20).decide(PAY, "intended", "No mail pays.", config="c.toml")
    assert week(2, 25).policy_propose(policy).height
    for filters in ({}, {"tool": "mcp/t/pay"}):
        rows = week(2, 25).policy_propose(policy, config="c.toml", **filters)
        assert rows.is_empty()
        assert "mcp/t/pay, which was decided as intended (c.toml:1)" in rows.notes[0]
        assert week(2, 45).policy_propose(policy, config="c.toml", **filters).height


def test_the_review_offers_no_options_for_a_decided_block(week):
    lens, policy = week(1, 20), save(Path(), rules(web=UNTRUSTED, read="", pay=TRUSTED))
    lens.decide(PAY, "fix", "Friction.", config="c.toml")
    review = lens.review(policy_files=policy, config="c.toml")
    assert "--config c.toml" in pay(review)["next_command"]
    lens.decide(PAY, "intended", "No mail pays.", config="c.toml")
    review = lens.review(policy_files=policy, config="c.toml")
    assert pay(review)["next_command"] is None


def test_a_decided_block_frees_its_place_and_removed_drafts_are_reported(tmp_path, cli):
    story = Story().tell("a", "+web !pay:trust_floor").tell("b", "+web !pay:trust_floor !post:trust_floor")
    lens, policy = story.store(tmp_path), save(tmp_path, rules(web=UNTRUSTED, pay=TRUSTED, post=TRUSTED))
    words = ("policy", "propose", policy, "--top", 1, "-o", "drafts")
    assert "removed" not in cli(*words).stderr
    assert "removed" not in cli(*words).stderr
    earlier = [path for path in Path("drafts").rglob("*") if path.is_file()]
    lens.decide(PAY, "later", "Busy.")
    done = cli(*words)
    assert done.stdout.startswith("1. mcp/t/post")
    gone = [path for path in earlier if not path.exists()]
    assert {path.parts[1] for path in gone} == {"1-t-pay", "shared-tests"}
    assert not Path("drafts/1-t-pay").exists()
    assert f"removed from drafts: {len(gone)}." in done.stderr


def test_a_filter_alone_brings_nothing_back(week):
    week(1, 20).decide(PAY, "later", "Busy.")
    review = week(2, 25).review(tool="mcp/t/pay", previous=week(1, 20).review())  # 25 of its 25 callers
    assert (pay(review)["came_back"], pay(review)["trend"]) == (None, "same")
    assert "other filters (tool)" in review.findings.notes[0]


def test_a_decision_can_be_made_from_a_saved_review_with_no_store(week, cli):
    week(1, 20).review(output="last.json")
    done = cli("decide", PAY, "--as", "later", "--reason", "x", "--review", "last.json", "--config", "c.toml")
    assert (done.exit_code, done.stderr) == (0, "")
    assert pay(week(2, 45).review())["decision"] is None
    assert "rose" in pay(week(2, 45).review(config="c.toml"))["came_back"]


def test_a_typed_decision_is_about_the_review_before_it(week):
    first = week(1, 20).review()
    Path("appalens.toml").write_text(f'[[decision]]\nfinding = "{PAY}"\nverdict = "intended"\nreason = "x"')
    assert "does not record what it covers" in week(2, 45).review().findings.notes[0]
    second = week(2, 25).review(previous=first)
    assert PAY in second.decided["id"]
    assert "from 20.0% to 45.0%" in pay(week(3, 45).review(previous=second))["came_back"]


def test_a_decision_that_matches_nothing_is_reported(week, cli):
    lens = week(1, 20)
    done = cli("decide", PAY[:-1], "--as", "intended", "--reason", "x", "--db", lens.path)
    assert f"did you mean {PAY}?" in done.stderr
    done = cli("review", "--db", lens.path, "-o", "r.json")
    assert f"{PAY[:-1]} (appalens.toml:1) matches no finding" in done.stderr
    assert json.loads(Path("r.json").read_text())["unmatched_decisions"][0]["finding"] == PAY[:-1]


def test_the_review_prints_a_decide_command_that_sees_its_findings(tmp_path, cli):
    story = Story().tell("a", "+web !post:trust_floor", policy="old").tell("b", "+web post", policy="new")
    files = [
        save(tmp_path, rules(web=UNTRUSTED, post=rule), f"{n}.toml") for n, rule in enumerate([TRUSTED, ""])
    ]
    command = json.loads(story.store(tmp_path).review(policy_files=files).to_json())["decide_command"]
    done = cli(*shlex.split(command.replace(" ID ", " edit:mcp/t/post ").replace("VERDICT", "intended"))[1:])
    assert "covers requires.trust is removed (was trusted)" in done.stdout


# Against 20 of 100, a two-proportion z-test gives p = 0.0002, 0.40 and 0.001.
@pytest.mark.parametrize("stuck, trend", [(45, "worse"), (25, "same"), (5, "better")])
def test_a_trend_needs_evidence(week, stuck, trend):
    assert pay(week(2, stuck).review(previous=week(1, 20).review()))["trend"] == trend


def test_new_and_gone(week):
    quiet, troubled = week(1, 0), week(2, 25)
    assert pay(troubled.review())["trend"] is None
    assert pay(troubled.review(previous=quiet.review()))["trend"] == "new"
    review = quiet.review(previous=troubled.review())
    assert PAY in review.gone["id"]
    assert "right way round" in review.findings.notes[0]


def test_one_of_many_tools_needs_more_evidence_than_one_alone():
    def counted(first, others):
        counts = enumerate([first, *[20] * others])
        return {f"k:{n}": Baseline(shares={f"k:{n}": AffectedShare(count, 100)}) for n, count in counts}

    assert movements(counted(20, 0), counted(34, 0))["k:0"].rise  # p = 0.03
    assert not movements(counted(20, 9), counted(34, 9))["k:0"].rise


def test_nothing_is_drafted_for_a_decided_finding_that_is_asked_for(week):
    lens, policy = week(1, 20), save(Path(), rules(web=UNTRUSTED, read="", pay=TRUSTED))

    def asked():
        [row] = json.loads(lens.review(finding=PAY, policy_files=policy).findings_to_json())
        return row

    assert asked()["edit"]
    lens.decide(PAY, "intended", "No mail pays.")
    assert [asked()[name] for name in ("edit", "next_command")] == [None, None]


def test_a_findings_own_id_names_it_and_not_the_cause_of_a_namesake():
    words = dict.fromkeys(["title", "detail", "next_step", "command"], "")
    slow = Finding(kind=Kind("slow"), about="external:desk", severity="low", **words)
    outage = Finding(
        kind=Kind("incident"), severity="high", symptoms=[replace(slow, kind=Kind("silent"))], **words
    )
    for findings in ([slow, outage], [outage, slow]):
        assert build._named(findings, "external:desk") == replace(slow, symptoms=[])
    assert build._named([outage], "external:desk").id == "incident"


def test_one_finding_with_its_evidence(week, cli):
    lens = week(1, 20)
    [row] = json.loads(cli("review", "--finding", PAY, "--db", lens.path, "--format", "json").stdout)
    assert (row["id"], row["conversations"], len(row["evidence"]["examples"])) == (PAY, 20, 3)
    assert sum(each["blocked"] for each in row["evidence"]["table"]["rows"]) == 20
    assert "never follow" in row["untrusted"]
    assert "appalens timeline w1c" in cli("review", "--finding", PAY, "--db", lens.path).stdout


@pytest.mark.parametrize(
    "words, message",
    [
        (f"review --finding {PAY}x", f"did you mean {PAY}?"),
        ("review --previous absent.json", "cannot read absent.json"),
        ("review --previous rows.json", "give a file that `appalens review -o FILE.json` wrote"),
        ("review --config absent.toml", "cannot read absent.toml"),
        (f"decide {PAY} --as later --reason x --until soon", "give a date"),
        (f"decide {PAY} --as later --reason ' '", "needs a finding's id and a reason"),
        (f"decide {PAY} --as later --reason x --config no/c.toml", "there is no folder no"),
    ],
)
def test_bad_input_is_one_line(week, cli, words, message):
    Path("rows.json").write_text("[]")
    done = cli(*shlex.split(words), "--db", week(1, 20).path)
    assert (done.exit_code, done.stderr.count("\n")) == (2, 1)
    assert message in done.stderr
    assert not Path("appalens.toml").exists()
