import json

import pytest
from conversations import PRIVATE, PUBLIC, SPAWN, TRUSTED, UNTRUSTED, Story, rows, rules, save

NOW = {"web": UNTRUSTED, "wiki": "", "hr": PRIVATE, "merge": TRUSTED, "note": "", "post": ""}


@pytest.fixture(scope="module")
def flows(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flows")
    story = Story().tell("a", "note +web note note !merge:trust_floor").tell("b", "~web wiki merge +hr post")
    lens = story.tell("c", "spawn spawn +hr@x note@x post@y note", policy="family").store(folder)

    def flows(policy="p1", previous=None):
        earlier = previous and save(folder, rules(**previous), "old.toml")
        return lens.policy_flows(save(folder, rules(**NOW) + SPAWN), policy=policy, against=earlier)

    return flows


def test_only_calls_that_ran_after_a_read_that_ran(flows):
    assert rows(flows(), "source", "sink", "label", "checks", "conversations", "new", "label_value") == [
        ("hr", "post", "private", 1, 1, None, "hr@example.com"),
        ("web", "note", "untrusted", 2, 1, None, "suspicious"),
    ]


def test_a_subagents_read_may_reach_its_parent_but_not_its_sibling(flows):
    assert rows(flows("family"), "sink", "certainty") == [("note", "certain"), ("note", "possible")]


@pytest.mark.parametrize(
    ("previous", "new"),
    [
        (NOW, []),
        (NOW | {"post": PUBLIC}, [("hr", "post", True, "current")]),
        (NOW | {"post": [("(to:all)", PUBLIC), ("", "")]}, [("hr", "post", None, "current")]),
        (NOW | {"wiki": UNTRUSTED}, [("wiki", "merge", True, "previous")]),
        (NOW | {"note": []}, [("web", "note", True, "current")]),
        (NOW | {"hr": []}, [("hr", "post", True, "current")]),
    ],
    ids=[
        "same",
        "requirement dropped",
        "selector dropped",
        "label dropped",
        "sink declared",
        "source declared",
    ],
)
def test_new_flows_are_those_that_the_previous_policy_refused(flows, previous, new):
    found = flows(previous=previous)
    assert rows(found.filter(found["new"].ne_missing(False)), "source", "sink", "new", "judged_by") == new


def approver(builtin):
    text = '[[policy.authority]]\nname = "desk"\npermits = { trust_below = "trusted" }\n'
    return text + (f'[externals.authorities.desk]\nbuiltin = "{builtin}"\n' if builtin else "")


EMITS = UNTRUSTED + '\neffects = ["browsed"]'
GUARDED = rules(web=EMITS, merge=TRUSTED)


@pytest.mark.parametrize(
    ("before", "now", "new"),
    [
        (rules(web=EMITS, merge='requires.effects.excludes = ["browsed"]'), rules(web=EMITS, merge=""), True),
        (
            rules(web=EMITS, merge='requires.effects.contains = ["browsed"]'),
            rules(web=EMITS, merge=""),
            False,
        ),
        (GUARDED + approver("hitl"), GUARDED + approver("approve"), True),
        (GUARDED + approver(None), GUARDED + approver("hitl"), True),
        (GUARDED + approver("approve"), GUARDED + approver("hitl"), False),
    ],
    ids=["exclusion dropped", "prerequisite dropped", "always approved", "authority bound", "a person again"],
)
def test_effects_and_approvers_bear_on_what_is_new(tmp_path, before, now, new):
    lens = Story().tell("a", "+web merge").store(tmp_path)
    found = lens.policy_flows(save(tmp_path, now), against=save(tmp_path, before, "old.toml"))
    assert rows(found, "source", "sink", "new") == [("web", "merge", new)]


def test_reference_sample(samples, sample_lens):
    folder = samples / "appa"
    expected = json.loads((folder / "expected.json").read_text())
    found = sample_lens.policy_flows(
        folder / "after.toml", policy=expected["policy_ids"]["after"], against=folder / "before.toml"
    )
    new = {
        (source, sink): checks
        for source, sink, checks in found.filter("new")["source", "sink", "checks"].rows()
    }
    leak = ("mcp/crm/get_customer", "mcp/tracker/create_issue")
    assert new[leak] == expected["tracker_calls_that_ran_after_a_crm_read"]
    assert ("mcp/handbook/search", "mcp/status/publish") in new
