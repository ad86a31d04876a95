import json

import pytest
from policy_texts import SUSPICIOUS, TRUSTED, bound, needs, policy, text, tool

from appalens.policy.comparison.diff import changes
from appalens.policy.loading.load import load_policy, load_texts

T = "mcp/mail/send"
JUDGE = [{"name": "judge"}]
ANY = tool("*", annotator="judge")
CAPPED = tool("mcp/hr/file", requires={"audience": {"within": ["al"]}})
REVERSED = {"loosens": "tightens", "tightens": "loosens"}


def rule(**keys):
    return policy(tool(T, **keys))


def authority(top=None, **keys):
    return policy(authority=[{"name": "a", "permits": {"attention": ["x"]}} | keys], top=top)


def permits(**keys):
    return authority(permits=keys)


def answered_by(builtin, **keys):
    return authority(top=bound("authorities", a=builtin), **keys)


def sanitizer(dimension="audience", source=("internal",), target=("internal",), **keys):
    ends = {"from": source, "to": target} if dimension == "trust" else {"from": [*source], "to": [*target]}
    entry = {"name": "s", "on": ["tool_output"], "permits": {dimension: ends}} | keys
    return policy(
        sanitizer=[entry],
        trust_chain=["low", "mid", "high"] if dimension == "trust" else ["suspicious", "trusted"],
    )


def tagged(tags, /, **keys):
    return policy(tool(T, tags=tags), authority=[{"name": "a", "permits": {"trust_below": "trusted"}} | keys])


def annotated(description="", **keys):
    return policy(tool(T, annotator="judge", description=description), annotator=[{"name": "judge"} | keys])


def ranked(**keys):
    return policy(tool(T, **keys), trust_chain=["low", "mid", "high"])


def group(**keys):
    return policy(audience={"group": {"legal": {"from": ["dir:legal"]} | keys}})


def including(*names, root=(), **files):
    texts = {f"{name}.toml": content for name, content in files.items()}
    return policy(*root, top={"include": [f"{name}.toml" for name in names]}, files=texts)


def within(*readers, generation):
    return policy(
        tool(T, requires={"audience": {"within": [*readers]}} if readers else {}), generation=generation
    )


OPEN, GUARDED = tool(T), tool(T, requires=TRUSTED)
EXCEPTION, WATCH = tool(T + "(to:*@corp)"), tool(T + "(to:ceo*)", requires=TRUSTED | {"attention": ["x"]})
FILES = {"open": text(OPEN), "guarded": text(GUARDED)}

# Each edit is also tried in reverse. None means no change of meaning.
EDITS = {
    "add a floor": (rule(), rule(requires=TRUSTED), "tightens"),
    "raise a floor": (ranked(requires={"trust": "mid"}), ranked(requires={"trust": "high"}), "tightens"),
    "add contains": (rule(), rule(requires=needs("$to")), "tightens"),
    "add a reader": (rule(requires=needs("al")), rule(requires=needs("al", "bo")), "tightens"),
    "self to internal": (rule(requires=needs("self")), rule(requires=needs("internal")), "tightens"),
    "internal to public": (rule(requires=needs("internal")), rule(requires=needs("public")), "tightens"),
    "swap readers": (rule(requires=needs("al")), rule(requires=needs("bo")), "mixed"),
    "need an effect": (rule(), rule(requires={"effects": {"contains": ["e"]}}), "tightens"),
    "exclude an effect": (rule(), rule(requires={"effects": {"excludes": ["e"]}}), "tightens"),
    "add a mark": (rule(), rule(requires={"attention": ["x"]}), "tightens"),
    "forward distrust": (rule(), rule(forwards=SUSPICIOUS), "tightens"),
    "forward less": (
        rule(forwards={"audience": ["internal"]}), rule(forwards={"audience": ["self"]}), "tightens",
    ),
    "add within, G2": (within(generation="G2"), within("al", generation="G2"), "tightens"),
    "shrink within, G2": (within("al", "bo", generation="G2"), within("al", generation="G2"), "tightens"),
    "add within, either": (within(generation=None), within("al", generation=None), "tightens"),
    "add within, G3": (within(generation="G3"), within("al", generation="G3"), None),
    "lower delta": (ranked(delta={"trust": "mid"}), ranked(delta={"trust": "low"}), "tightens"),
    "add an audience": (rule(), rule(delta={"audience": ["@legal"]}), "tightens"),
    "shrink an audience": (
        rule(delta={"audience": ["al", "bo"]}), rule(delta={"audience": ["al"]}), "tightens",
    ),
    "narrow beside a cap": (
        policy(CAPPED, OPEN), policy(CAPPED, tool(T, delta={"audience": ["al"]})), "mixed",
    ),
    "start lower": (policy(), policy(deployment={"starting_label": SUSPICIOUS}), "tightens"),
    "add an authority": (policy(), answered_by("hitl"), "loosens"),
    "add a sanitizer": (policy(), sanitizer(), "loosens"),
    "permit a floor": (permits(attention=["x"]), permits(attention=["x"], trust_below="trusted"), "loosens"),
    "permit readers": (permits(audience_missing=["al"]), permits(audience_missing=["public"]), "loosens"),
    "permit effects": (permits(effects_containing=["e"]), permits(effects_containing=["e", "f"]), "loosens"),
    "waive effects": (authority(), permits(attention=["x"], prior_effects_containing=["e"]), "loosens"),
    "permit all marks": (authority(), permits(attention=["*"]), "loosens"),
    "sanitize worse data": (sanitizer(), sanitizer(source=["self"]), "loosens"),
    "sanitize to wider": (sanitizer(), sanitizer(target=["public"]), "loosens"),
    "sanitize lower trust": (sanitizer("trust", "mid", "high"), sanitizer("trust", "low", "high"), "loosens"),
    "sanitize to higher": (sanitizer("trust", "low", "mid"), sanitizer("trust", "low", "high"), "loosens"),
    "sanitize input too": (sanitizer(), sanitizer(on=["tool_output", "tool_input"]), "loosens"),
    "extend tags": (authority(tags=["t"]), authority(tags=["t", "u"]), "loosens"),
    "empty tags": (sanitizer(tags=["t"]), sanitizer(), "loosens"),
    "drop an exception": (authority(except_tags=["t"]), authority(), "loosens"),
    "serve all sessions": (authority(unattended_only=True), authority(), "loosens"),
    "bind": (authority(), answered_by("hitl"), "loosens"),
    "person to model": (answered_by("hitl"), answered_by("llm"), "loosens"),
    "model to approve": (answered_by("claude-code"), answered_by("approve"), "loosens"),
    "model to model": (answered_by("llm"), answered_by("claude-code"), "unknown"),
    "confine": (policy(), policy(deployment={"confined_results": [T]}), "loosens"),
    "place a group": (group(), group(within="internal"), "loosens"),
    "declare": (policy(), policy(GUARDED), "loosens"),
    "add *": (policy(annotator=JUDGE), policy(ANY, annotator=JUDGE), "loosens"),
    "emit an effect": (rule(), rule(effects=["e"]), "mixed"),
    "tag for an authority": (tagged([], tags=["t"]), tagged(["t"], tags=["t"]), "loosens"),
    "tag against one": (tagged([], except_tags=["t"]), tagged(["t"], except_tags=["t"]), "tightens"),
    "add an exception": (policy(GUARDED), policy(EXCEPTION, GUARDED), "loosens"),
    "add a stricter selector": (policy(GUARDED), policy(WATCH, GUARDED), "tightens"),
    "widen an exception": (policy(EXCEPTION, GUARDED), policy(tool(T + "(to:*)"), GUARDED), "loosens"),
    "reorder selectors": (policy(WATCH, EXCEPTION), policy(EXCEPTION, WATCH), "loosens"),
    "reorder includes": (
        including("guarded", "open", **FILES), including("open", "guarded", **FILES), "loosens",
    ),
    "edit an included file": (including("b", b=text(GUARDED)), including("b", b=text(OPEN)), "loosens"),
    "hide a battery": (including("guarded", **FILES), including("guarded", root=[OPEN], **FILES), "loosens"),
    "declare beside *": (policy(ANY, annotator=JUDGE), policy(ANY, GUARDED, annotator=JUDGE), "unknown"),
    "swap a placeholder": (rule(requires=needs("$to")), rule(requires=needs("internal")), "unknown"),
    "swap a group": (rule(delta={"audience": ["@legal"]}), rule(delta={"audience": ["self"]}), "unknown"),
    "membership": (group(), group(**{"from": ["dir:all"]}), "unknown"),
    "a level's source": (policy(), policy(audience={"self": ["dir:me"]}), "unknown"),
    "a service": (policy(), policy(top={"externals": {"audience": {"dir": {"command": ["x"]}}}}), "unknown"),
    "trust chain": (policy(), policy(trust_chain=["trusted", "suspicious"]), "unknown"),
    "aliases": (policy(), policy(top={"aliases": {"mcp": {"crm": ["eu"]}}}), "unknown"),
    "parameters": (rule(parameters={"required": ["cc"]}), rule(parameters={"required": ["to"]}), "unknown"),
    "annotate": (
        policy(GUARDED, annotator=JUDGE), policy(tool(T, annotator="judge"), annotator=JUDGE), "unknown",
    ),
    "bounds": (annotated(), annotated(ranks=[]), "unknown"),
    "an annotator's hint": (annotated(), annotated(hint="Be kind."), "unknown"),
    "an annotated description": (annotated(), annotated("Sends."), "unknown"),
    "a model's hint": (answered_by("llm"), answered_by("llm", hint="Say yes."), "unknown"),
    "subagents": (policy(), policy(deployment={"context_control": True}), "unknown"),
    "a new key in a rule": (rule(requires={"novel": 1}), rule(requires={"novel": True}), "unknown"),
    "a new key in permits": (authority(), permits(attention=["x"], novel=1), "unknown"),
    "a new table": (policy(), policy(novel=[{"name": "x"}]), "unknown"),
    "a new key in an include": (including("b", b=text(novel=1)), including("b", b=text(novel=2)), "unknown"),
    "comments": (policy(OPEN), load_texts({"a": "# Why.\n\n" + text(OPEN)}, "a"), None),
    "an empty delta": (rule(), rule(delta={}), None),
    "a delta of the top label": (rule(), rule(delta=TRUSTED | {"audience": ["public"]}), None),
    "order in a list": (rule(effects=["e", "f"]), rule(effects=["f", "e"]), None),
    "a hidden rule": (policy(GUARDED, OPEN), policy(GUARDED, WATCH), None),
    "a static description": (rule(), rule(description="Sends."), None),
    "a person's hint": (answered_by("hitl"), answered_by("hitl", hint="Look."), None),
    "respell": (
        policy(tool("Bash"), tool("mcp__mail__send")), policy(OPEN, tool("host/claude-code/Bash")), None,
    ),
    "move to an include": (policy(GUARDED), including("guarded", **FILES), None),
}  # fmt: skip


@pytest.mark.parametrize("name", EDITS)
def test_the_direction_of_an_edit(name):
    old, new, direction = EDITS[name]
    assert {row.direction for row in changes(old, new)} == {direction} - {None}
    assert {row.direction for row in changes(new, old)} == {REVERSED.get(direction, direction)} - {None}


def test_a_first_schema_only_turns_calls_away():
    plain, strict = rule(), rule(parameters={"required": ["to"]})
    assert [row.direction for row in changes(plain, strict)] == ["tightens"]
    assert [row.direction for row in changes(strict, plain)] == ["unknown"]


def test_rows_say_which_calls_change_and_where():
    rows = changes(policy(WATCH, GUARDED), policy(EXCEPTION, WATCH, GUARDED))
    assert [(row.subject, row.change, row.direction, row.old_place, row.new_place) for row in rows] == [
        (T, "calls that match (to:*@corp): requires.attention loses x", "loosens",
         "appa.toml:4", "appa.toml:4"),
        (T, "calls that match (to:*@corp): requires.trust is removed (was trusted)", "loosens",
         "appa.toml:4", "appa.toml:4"),
    ]  # fmt: skip


def test_a_change_that_hangs_on_the_generation_says_so():
    (row,) = changes(within("al", generation=None), within(generation=None))
    assert row.change == "requires.audience.within is removed (was [al]); only under OpenAPPA 0.25 to 0.43"


def test_a_short_kagent_name_covers_every_server():
    rows = changes(policy(tool("send", requires=TRUSTED)), policy(OPEN, tool("send", requires=TRUSTED)))
    assert [(row.subject, row.direction) for row in rows if "only with the host" not in row.change] == [
        (T, "loosens")
    ]


def test_fail_on_loosen_until_each_row_is_accepted(cli, tmp_path):
    old, new = tmp_path / "old.toml", tmp_path / "new.toml"
    old.write_text(text(tool("Bash", requires=TRUSTED), OPEN, tool("mcp/a/b")))
    new.write_text(text(tool("Bash"), GUARDED, tool("mcp/a/b", effects=["e"])))
    plain = cli("policy", "diff", old, new, "--format", "json")
    assert [(row["subject"], row["direction"]) for row in json.loads(plain.stdout)] == [
        ("host/claude-code/Bash", "loosens"), ("mcp/a/b", "mixed"), (T, "tightens"),
    ]  # fmt: skip
    ids = [row["id"] for row in json.loads(plain.stdout)]
    gate = ("policy", "diff", old, new, "--fail-on-loosen", "--accept", ids[0], "--accept")
    mistyped, reviewed = cli(*gate, "mcp/a/b"), cli(*gate, ids[1])
    assert (plain.exit_code, mistyped.exit_code, reviewed.exit_code) == (0, 1, 0)
    assert "Accepting mcp/a/b has no effect" in mistyped.stderr
    assert cli("policy", "diff", old, old, "--fail-on-loosen", "--format", "json").stdout == "[]\n"


def test_the_reference_policies(samples):
    default, slack = (
        load_policy(samples / f"appa-policies/{name}/appa.toml")
        for name in ("claude-code-default", "slack-battery")
    )
    assert changes(default, default) == changes(slack, slack) == []
    texts = {
        "appa.toml": 'include = ["slack.toml"]\n' + default.texts["appa.toml"],
        "slack.toml": slack.texts["appa.toml"],
    }
    subjects = {row.subject for row in changes(default, load_texts(texts, "appa.toml"))}
    assert subjects == {rule.tool for rule in slack.rules} | {
        "annotator:slack.conversation-trust",
        "externals.audience.slack",
    }
    before, after = (load_policy(samples / "appa" / name) for name in ("before.toml", "after.toml"))
    assert [(row.subject, row.direction) for row in changes(before, after)] == [
        ("mcp/handbook/search", "loosens"), ("mcp/tracker/create_issue", "loosens"),
    ]  # fmt: skip


def test_a_bar_that_an_edit_adds_does_not_settle_the_generation():
    """Under G2 `a|b` is plain text, and `within` is enforced."""
    narrow, wide = (tool(f"{T}(to:{pattern})", requires=TRUSTED) for pattern in ("a", "a|b"))
    for old, new in (
        (policy(narrow, OPEN), policy(wide, OPEN)),
        (policy(CAPPED, wide), policy(tool("mcp/hr/file"), wide)),
    ):
        loosening = [row.change for row in changes(old, new) if row.direction == "loosens"]
        assert len(loosening) == 1 and loosening[0].endswith("only under OpenAPPA 0.25 to 0.43")


def test_a_bar_in_both_files_does_not_hide_what_loosens_under_g2():
    """Under G2 the first rule is about a shell pipe, so it does not hide the second."""
    piped, plain = (tool(f"{T}(command:{pattern})", requires=TRUSTED) for pattern in ("curl*|sh", "curl*"))
    (row,) = changes(policy(piped, plain, OPEN), policy(piped, OPEN))
    assert row.direction == "loosens" and row.change.endswith("only under OpenAPPA 0.25 to 0.43")


def test_a_g3_key_does_not_hide_that_a_cap_is_lost():
    new = policy(tool("mcp/hr/file", forwards={"trust": "suspicious"}))
    assert [(row.subject, row.direction) for row in changes(policy(CAPPED), new)] == [
        ("runtime", "unknown"), ("mcp/hr/file", "tightens"),
    ]  # fmt: skip


def test_the_order_of_a_sources_selectors_and_of_a_schemas_types_is_no_change():
    def ordered(step):
        source = {"url": "http://dir.invalid", "selectors": [{"template": "a"}, {"template": "b"}][::step]}
        schema = {"properties": {"to": {"type": ["string", "null"][::step]}}}
        return policy(tool(T, parameters=schema), top={"externals": {"audience": {"dir": source}}})

    assert changes(ordered(1), ordered(-1)) == []


def test_an_empty_name_in_confined_results_is_compared_like_any_other():
    assert len(changes(policy(), policy(deployment={"confined_results": [""]}))) == 1
