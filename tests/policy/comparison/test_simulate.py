import json
from importlib.resources import files

import pytest
from conversations import PRIVATE, PUBLIC, SPAWN, TRUSTED, UNTRUSTED, Story, rows, rules, save

import appalens

MARK = 'requires = { attention = ["ok"] }'
BUILDS = 'effects = ["built"]'
OLD = {
    "web": UNTRUSTED,
    "wiki": UNTRUSTED,
    "hr": PRIVATE,
    "note": "",
    "merge": TRUSTED,
    "post": PUBLIC,
    "build": f"{TRUSTED}\n{BUILDS}",
    "ship": 'requires = { effects = { contains = ["built"] } }',
    "pay": MARK,
    "vault": f"{MARK}\n{PRIVATE}",
    "shell": 'annotator = "model"',
    "push": [("(repo:ours)", ""), ("(repo:theirs)", MARK)],
}
REST = SPAWN + '\n[[policy.annotator]]\nname = "model"\nranks = ["suspicious", "trusted"]\neffects = []\n'
BOSS = '\n[[policy.authority]]\nname = "boss"\npermits = { attention = ["ok"] }\n'

# What happened, the rules that change, and the checks that change with them.
CASES = {
    "source trusted": ("+wiki !merge:trust_floor", {"wiki": ""}, [
        ("merge", "blocked", "now_allowed"), ("wiki", "narrowing", "now_allowed")]),
    "another source remains": ("+wiki web !merge:trust_floor", {"wiki": ""}, [
        ("web", "allowed", "now_narrows"), ("wiki", "narrowing", "now_allowed")]),
    "a call that ran runs despite a narrowing": ("note merge", {"note": UNTRUSTED}, [
        ("merge", "allowed", "now_blocked"), ("note", "allowed", "now_narrows")]),
    "a newly allowed call has its effect": ("+web !build:trust_floor !ship:prior", {"build": BUILDS}, [
        ("build", "blocked", "now_allowed"), ("ship", "blocked", "now_allowed")]),
    "a newly blocked call records none": ("build ship", {"build": f"{MARK}\n{BUILDS}"}, [
        ("build", "allowed", "now_blocked"), ("ship", "allowed", "now_blocked")]),
    "other gaps": ("+web +hr !merge:trust_floor", {"merge": PUBLIC}, [("merge", "blocked", "still_blocked")]),
    "a rule removed": ("note", {"note": []}, [("note", "allowed", "now_blocked")]),
    "a tool declared": ("?jira", {"jira": ""}, [("jira", "error", "now_allowed")]),
    "outages carry over": ("#shell", {"shell": ""}, []),
    "an approval holds": ("^pay:attention !pay:attention +web", {"merge": ""}, []),
    "a selector may spare it": ("+web !merge:trust_floor", {"merge": [("(repo:x)", ""), ("", TRUSTED)]}, [
        ("merge", "blocked", "maybe_allowed")]),
    "a selector may catch it": ("note", {"note": [("(to:x)", MARK), ("", "")]}, [
        ("note", "allowed", "maybe_blocked")]),
    "an untouched annotator answers as it did": ("shell !shell:attention merge", {"post": ""}, []),
    "an annotator may have lowered the label": ("+wiki shell !merge:trust_floor", {"wiki": ""}, [
        ("merge", "blocked", "maybe_allowed"), ("shell", "allowed", "unknown"),
        ("wiki", "narrowing", "now_allowed")]),
    "a subagent inherits": ("note spawn merge@a", {"note": UNTRUSTED}, [
        ("merge", "allowed", "now_blocked"), ("note", "allowed", "now_narrows")]),
    "but nothing after its spawn": ("spawn note merge@a", {"note": UNTRUSTED}, [
        ("note", "allowed", "now_narrows")]),
    "its answer may carry its label": ("spawn spawn note@a merge@b merge", {"note": UNTRUSTED}, [
        ("merge", "allowed", "maybe_blocked"), ("note", "allowed", "now_narrows")]),
    "effects are the family's": ("spawn +web@a !build:trust_floor@a !ship:prior", {"build": BUILDS}, [
        ("build", "blocked", "now_allowed"), ("ship", "blocked", "now_allowed")]),
}  # fmt: skip


@pytest.fixture(scope="module")
def simulate(tmp_path_factory):
    folder, story = tmp_path_factory.mktemp("simulate"), Story()
    for name, (words, *_) in CASES.items():
        story.tell(name, words, policy=name)
    story.tell("f", "note +web merge shell #shell", policy="fidelity")
    story.tell("o", "+web +hr !merge:trust_floor ?jira", policy="opens")
    story.tell("v", "!vault:attention post", policy="chain")
    for offer in "12":
        story.block("p", "mcp/t/pay", "attention", offers=[offer], policy="parallel")
    story.remedy("p", "1").remedy("p", "2").tell("p", "pay pay pay", policy="parallel")
    story.tell("m", "+web", policy="rev1").tell("m", "merge", policy="rev2")
    story.tell("d", "+web shell !merge:trust_floor", policy="doubt")
    story.tell("s", "!push:attention", policy="selectors")
    story.tell("g", "!merge:quota", policy="newer")
    lens, old = story.store(folder), save(folder, rules(**OLD) + REST + BOSS)

    def simulate(policy, changes=(), authorities=BOSS):
        new = save(folder, rules(**OLD | dict(changes)) + REST + authorities, "new.toml")
        return lens.policy_simulate(new, against=old, policy=policy)

    return simulate


def changed(result):
    return rows(result.filter(result["change"] != "unchanged"), "tool", "was", "change")


@pytest.mark.parametrize("name", CASES)
def test_changes(simulate, name):
    _, changes, expected = CASES[name]
    result = simulate(name, changes)
    assert changed(result) == expected
    assert result["contradicted"].sum() == 0


def test_an_approved_call_is_blocked_once_nobody_may_approve(simulate):
    assert changed(simulate("an approval holds", authorities="")) == [("pay", "allowed", "now_blocked")]


@pytest.mark.parametrize(
    ("policy", "counts"),
    [("fidelity", [2, 2, 1, 1]), ("parallel", [2, 2, 0, 1]), ("rev2", [0, 0, 1, 0]), ("newer", [0, 0, 1, 0])],
)
def test_fidelity(simulate, policy, counts):
    result = simulate(policy)
    assert result.fidelity["fidelity"].to_list() == [
        "reproduced",
        "consistent",
        "not_replayable",
        "contradicted",
    ]
    assert result.fidelity["checks"].to_list() == counts
    assert changed(result) == []


def test_what_opens_is_judged_by_the_old_labels(simulate):
    opened = simulate("opens", {"web": "", "jira": ""}).opened
    assert rows(opened, "source", "sink", "label", "now") == [
        ("hr", "jira", "private", "runs"),
        ("web", "jira", "untrusted", "runs"),
        ("web", "merge", "untrusted", "runs"),
        (None, "jira", None, "runs"),  # it had no rule
    ]


def test_a_new_authority_opens_a_flow_and_makes_its_block_easier(simulate):
    result = simulate(
        "opens",
        authorities=BOSS.replace("attention", 'trust_below = "trusted", attention')
        + '[externals.authorities.boss]\nbuiltin = "hitl"\n',
    )
    assert changed(result) == [("merge", "blocked", "easier")]
    assert rows(result.opened, "source", "sink", "now") == [("web", "merge", "with_remedy")]


def test_a_source_that_newly_runs_opens_the_flows_after_it(simulate):
    opened = simulate("chain", {"vault": ""}).opened
    assert rows(opened, "source", "sink") == [("vault", "post"), (None, "vault")]


def test_a_source_that_would_still_block_the_sink_is_no_opened_flow(simulate):
    opened = simulate("doubt", {"web": ""}).opened
    assert rows(opened, "source", "sink", "now") == [("web", "merge", "runs")]


def test_an_exception_for_other_arguments_frees_nothing(simulate):
    assert changed(simulate("selectors", {"push": [("(repo:mine)", ""), ("(repo:theirs)", MARK)]})) == []


def test_reference_sample(samples, sample_lens, cli):
    folder = samples / "appa"
    expected = json.loads((folder / "expected.json").read_text())
    ids = expected["policy_ids"]
    words = ["policy", "simulate", folder / "after.toml", "--against", folder / "before.toml"]
    words += ["--policy", ids["before"], "--db", sample_lens.path]
    found = json.loads(cli(*words, "--format", "json").stdout)
    changes = {
        f"{row['tool']}: {row['change']}": row["checks"] for row in found if row["change"] != "unchanged"
    }
    assert changes == expected["checks_changed_by_simulating_after"]
    assert sum(row["checks"] for row in found) == expected["before"]["checks"]
    assert "0 contradicted." in cli(*words).stdout.splitlines()[0]

    opened = json.loads(cli(*words, "--format", "json", "--show", "opened").stdout)
    assert {(row["source"], row["sink"]) for row in opened} >= {
        ("mcp/handbook/search", "mcp/status/publish"),
        ("mcp/crm/get_customer", "mcp/tracker/create_issue"),
    }
    again = sample_lens.policy_simulate(
        folder / "after.toml", against=folder / "after.toml", policy=ids["after"]
    )
    assert again["contradicted"].sum() == 0


def test_the_demos_policies_reproduce_the_demos_simulator(tmp_path):
    data, lens = files("appalens.datasets"), appalens.open(tmp_path / "store.duckdb")
    lens.ingest(data / "telemetry")
    for name, policy_id in json.loads((data / "truth.json").read_text())["policy_ids"].items():
        result = lens.policy_simulate(data / f"{name}.toml", against=data / f"{name}.toml", policy=policy_id)
        assert (result["contradicted"].sum(), set(result["change"])) == (0, {"unchanged"})


def test_logs_alone_contradict_nothing_and_promise_nothing(load, tmp_path):
    story = Story().tell("a", "+web !merge:trust_floor")
    for span in [span for span in story.spans if span["name"] == "appa.policy.check"]:
        story.log(
            span | {"spanId": "f" + span["spanId"][1:]}, "appa.hook.completed", {"appa.trajectory.root": "a"}
        )
    old, new = save(tmp_path, rules(**OLD)), save(tmp_path, rules(**OLD | {"merge": ""}), "new.toml")
    result = load(story.log_records()).policy_simulate(new, against=old)
    assert result.fidelity["checks"].to_list() == [0, 1, 2, 0]
    assert changed(result) == [("merge", "denied", "unknown")]
    assert "not known to open anything" in result.summary[1]


def test_markdown_leads_with_the_opened_flows_and_every_row_counts_them(tmp_path, cli):
    lens = Story().tell("a", "+web !post:trust_floor !pay:trust_floor other").store(tmp_path)
    old = save(tmp_path, rules(web=UNTRUSTED, post=TRUSTED, pay=TRUSTED, other=""), "old.toml")
    new = save(tmp_path, rules(web=UNTRUSTED, post="", pay="", other=""), "new.toml")
    words = ["policy", "simulate", new, "--against", old, "--db", lens.path, "--format"]
    page = cli(*words, "markdown").stdout
    first_table = page.split("\n\n")[1].splitlines()
    assert [line.split(" | ")[:2] for line in first_table[2:]] == [
        ["| mcp/t/web", "mcp/t/pay"],
        ["| mcp/t/web", "mcp/t/post"],
    ]
    assert "mcp/t/other" not in page
    assert {row["opened_flows"] for row in json.loads(cli(*words, "json").stdout)} == {2}
