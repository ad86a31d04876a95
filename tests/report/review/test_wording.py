"""A review says no more than its data shows, whatever the store holds and whatever the filters."""

import json
import re
from importlib.resources import files

import pytest
from conversations import PRIVATE, TRUSTED, UNTRUSTED, Story, rules, save
from reviews import every, run, the, with_symptoms
from telemetry import Traffic, store_of

import appalens

DAY = 86400


@pytest.fixture(scope="module")
def demo(demo_lens):
    return demo_lens.review()


def sections(review):
    return {each["id"]: each for each in json.loads(review.to_json())["sections"]}


def test_metrics_alone_give_each_fault_once_and_the_largest_first(lens):
    review = lens.review(str(files("appalens.datasets") / "telemetry" / "metrics.jsonl.zst"))
    parts = with_symptoms(review)
    assert [each["subject"] for each in parts if "storage" in each["title"]] == ["store: storage"]
    kinds = [each["kind"] for each in every(review)]
    assert kinds.index("undeclared_tool") < kinds.index("runtime_failure")
    counts = [re.search(r"failed (\d+)", each["title"]) for each in every(review)]
    counts = [int(found[1]) for found in counts if found]
    assert len(counts) > 1
    assert counts == sorted(counts, reverse=True)
    assert all(each["first_seen"] and each["last_seen"] for each in every(review))


def test_logs_alone_date_a_problem_that_has_ended(tmp_path):
    traffic = Traffic()
    for n in range(40):
        traffic.check(f"c{n}", "fx", error="undeclared_tool" if n < 10 else None, at=n * DAY / 5)
        traffic.hook(f"c{n}", at=n * DAY / 5 + 1)
    found = the(store_of(tmp_path, traffic.log_records()).review(), "undeclared_tool")
    assert found["title"] == "Agents called tools that the policy did not declare, last on 2026-09-23"
    assert found["severity"] == "medium"
    assert "6 days before the data ends" in found["detail"]


def test_a_size_counts_those_affected_and_not_all_who_called(tmp_path):
    traffic = Traffic()
    for n in range(20):
        traffic.external(f"c{n}", "judge", "no_answer" if n < 2 else "answered", seconds=3 if n < 3 else 0.1)
        traffic.block(f"c{n}", "pay", offers=[f"o{n}"])
        traffic.remedy(f"c{n}", f"o{n}", "declined" if n < 5 else "executed", seconds=60 if n < 4 else 1)
        if n >= 5:
            traffic.check(f"c{n}", "pay")
    found = with_symptoms(store_of(tmp_path, *traffic.documents()).review())
    assert {each["kind"]: each["size"] for each in found if each["kind"] != "regression"} == {
        "silent_external": "2 of 20 conversations",
        "slow_external": "3 of 20 conversations",
        "waiting_remedy": "4 of 20 conversations",
        "failing_remedy": "5 of 20 conversations",
        "stuck_conversations": "5 of 20 conversations",
    }


def test_a_slow_approver_is_one_finding(demo):
    findings = json.loads(demo.to_json())["more_findings"]
    [found] = [each for each in findings if "controller" in json.dumps(each) and each["kind"] != "approvals"]
    kinds = {found["kind"], *(each["kind"] for each in found["symptoms"])}
    assert (found["id"], kinds) == (
        "external:controller",
        {"waiting_remedy", "silent_external"},
    )


def test_drafts_for_two_findings_go_to_two_folders(demo):
    commands = {each["next_command"] or "" for each in every(demo)}
    folders = [found[1] for command in commands if (found := re.search(r"--output (\S+)", command))]
    assert len(set(folders)) == len(folders) > 2


def test_the_denial_rate_has_the_denominator_of_the_command(demo, demo_lens):
    truth = json.loads(files("appalens.datasets").joinpath("truth.json").read_bytes())["all"]
    decisions = truth["allowed"] + truth["denied"]
    said = f"{truth['denied']:,} of {decisions:,} decisions ({truth['denied'] / decisions:.1%})"
    assert said in sections(demo)["denials"]["lead"]
    assert run(f"appalens denials --db {demo_lens.path}")[0]["decisions"] == decisions
    assert "denial_rate" in [each["metric"] for each in json.loads(demo.to_json())["headlines"]]


def test_the_sizes_in_one_list_have_one_denominator(demo):
    sizes = " ".join(each["size"] for each in with_symptoms(demo))
    truth = json.loads(files("appalens.datasets").joinpath("truth.json").read_bytes())
    wholes = re.findall(r"\d of (\d+) (?:conversations|under)", sizes)
    assert set(wholes) == {str(truth["after"]["conversations"])}


def test_simulated_data_says_so_in_every_format_and_other_data_does_not(demo, tmp_path):
    assert all("simulated data" in text for text in (str(demo), demo.to_markdown(), demo.to_html()))
    assert json.loads(demo.to_json())["simulated"] is True
    assert "simulated" not in str(Story().tell("a", "read").store(tmp_path).review())


def test_a_review_of_one_tool_is_about_that_tool(tmp_path):
    story = (
        Story()
        .tell("a", "+web read !post:trust_floor", policy="old")
        .tell("b", "+web read post", policy="new")
    )
    old = save(tmp_path, rules(web=UNTRUSTED, read="", post=TRUSTED, idle=TRUSTED), "old.toml")
    new = save(tmp_path, rules(web=UNTRUSTED, read="", post="", idle=""), "new.toml")
    lens = story.store(tmp_path)
    for tool, subjects in (("mcp/t/post", {"mcp/t/post"}), ("mcp/t/read", set())):
        review = lens.review(tool=tool, policy_files=[old, new])
        assert {each["subject"] for each in every(review)} == subjects
        assert all(each["tables"] for each in sections(review).values())


def test_a_store_of_one_policy_is_asked_for_one_file(tmp_path):
    review = Story().tell("a", "!post:trust_floor").store(tmp_path).review()
    assert "--policy-file FILE" in sections(review)["policy"]["lead"]
    assert "OLD" not in review.to_markdown()


def test_checks_that_stay_fast_are_no_finding(tmp_path):
    traffic = Traffic()
    for n in range(10):
        traffic.check(f"c{n}", "read", seconds=0.0003).check(f"c{n}", "read", seconds=0.007)
    assert every(store_of(tmp_path, *traffic.documents()).review()) == []


def test_a_cause_says_how_many_of_the_blocks_it_is_about(tmp_path):
    story = Story().tell("a", "+web !post:trust_floor !post:trust_floor").tell("b", "+hr !post:includes")
    both = 'requires = { trust = "trusted", audience = { contains = ["public"] } }'
    policy = save(tmp_path, rules(web=UNTRUSTED, hr=PRIVATE, post=both))
    story.tell("c", "+web !post:trust_floor")
    found = the(story.store(tmp_path).review(policy_files=policy), "stuck_conversations")
    assert "blocked 4 times" in found["detail"]
    assert found["cause"].startswith("The reason for 3 of the 4 blocks: mcp/t/post needs trusted data")


def test_the_share_of_externals_leaves_out_checks_with_no_duration(demo_lens):
    coding = appalens.open(demo_lens.path.parent / "coding" / "appalens.duckdb")
    times = coding.sql("SELECT duration_s, external_s FROM checks WHERE external_s IS NOT NULL").rows()
    timed = [(whole, external) for whole, external in times if whole is not None]
    assert len(timed) < len(times)
    share = sum(map(min, timed)) / sum(whole for whole, _ in timed)
    assert coding.latency()["external_share"][0] == pytest.approx(share, rel=1e-3)
