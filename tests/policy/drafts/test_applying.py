"""Several drafts in one text."""

import tomllib

import pytest
from conversations import TRUSTED, rules

from appalens.policy.drafts.applying import NewRule, PermitChange, Reasoned, RuleChange, edited_text
from appalens.policy.drafts.edit import EditError
from appalens.policy.loading.load import load_texts


def load(text, **included):
    return load_texts({"appa.toml": text} | {f"{name}.toml": t for name, t in included.items()}, "appa.toml")


def fix(*edits, reason="Why."):
    return Reasoned(edits, reason)


def test_two_fixes_share_a_list_and_the_comment_says_how_to_undo_them():
    policy = load(rules(pay='requires = { attention = ["a", "b", "c"] }'))
    rule, keys = policy.rules[0], ("requires", "attention")
    first = fix(RuleChange(rule, keys, ["b", "c"]), reason="One.")
    text = edited_text(policy, [first, fix(RuleChange(rule, keys, ["a", "c", "d"]), reason="Two.")])
    assert load(text).rules[0].requires.attention == {"c", "d"}
    comments = " ".join(line[2:] for line in text.splitlines() if line.startswith("#"))
    assert comments == 'appalens: One. Two. Before: requires.attention = ["a", "b", "c"].'


def test_two_values_for_one_key_are_refused():
    policy = load(rules(pay=TRUSTED))
    edits = [RuleChange(policy.rules[0], ("requires", "trust"), value) for value in (None, "suspicious")]
    with pytest.raises(EditError, match=r"requires\.trust of mcp/t/pay"):
        edited_text(policy, list(map(fix, edits)))


INLINE = '[policy]\nversion = 2\ntool = [\n  { name = "mcp/t/a" },\n  { name = "mcp/t/b" },\n]\n'


@pytest.mark.parametrize(
    "policy",
    [
        load(
            rules(a="", b="").replace(
                '[[policy.tool]]\nname = "mcp/t/b', '# On b.\n[[policy.tool]]\nname = "mcp/t/b'
            )
        ),
        load(INLINE),
        load('include = ["more.toml"]\n' + rules(a=""), more=rules(b="")),
    ],
)
def test_a_new_rule_goes_above_the_one_that_it_precedes(policy):
    a, b = policy.rules
    fixes = [
        fix(NewRule({"name": "mcp/t/a(x:1)"}, a)),
        fix(RuleChange(b, ("tags",), ["t"]), NewRule({"name": "mcp/t/b(x:1)"}, b)),
    ]
    text = edited_text(policy, fixes)
    assert tomllib.loads(text)["policy"]["tool"] == [
        {"name": "mcp/t/a(x:1)"},
        {"name": "mcp/t/a"},
        {"name": "mcp/t/b(x:1)"},
        {"name": "mcp/t/b", "tags": ["t"]},
    ]
    assert "# On b." not in text[: text.index("mcp/t/b(x:1)")]


def test_an_authority_goes_with_its_last_permit_and_stays_as_a_comment():
    boss = '[[policy.authority]]\nname = "boss"\npermits = { trust_below = "trusted", attention = ["x"] }\n'
    policy = load(rules(a="") + boss + '[externals.authorities.boss]\nbuiltin = "hitl"\n')
    authority = policy.authorities["boss"]
    fixes = [fix(PermitChange(authority, key, None)) for key in ("trust_below", "attention")]
    assert load(edited_text(policy, fixes[:1])).authorities["boss"].raw["permits"] == {"attention": ["x"]}
    text = edited_text(policy, fixes)
    assert tomllib.loads(text) == tomllib.loads(rules(a=""))
    assert '# name = "boss"' in text
