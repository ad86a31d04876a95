import pytest
from policy_texts import SUSPICIOUS, TRUSTED, needs, policy, tool

from appalens.policy.evaluation.evaluate import Evaluator
from appalens.policy.model.answers import MAYBE, NO, YES

READ, SEND = "mcp/web/read", "mcp/mail/send"
INERT = {"name": "judge", "ranks": [], "audiences": [], "marks": [], "effects": []}


def last(loaded, *tools, arguments=None):
    """The decision on the last of `tools`, after the others ran."""
    evaluator = Evaluator(loaded)
    state = evaluator.start
    for name in tools[:-1]:
        state = evaluator.check(state, name).after
    return evaluator.check(state, tools[-1], arguments)


def offers(decision):
    """With a question mark on each that some branch may not make."""
    certain = [{str(offer) for offer in branch.offers if offer.certain} for branch in decision.branches]
    names = dict.fromkeys(map(str, decision.offers))
    return [name if all(name in each for each in certain) else f"{name}?" for name in names]


def test_all_gaps_are_collected_in_order_beside_a_narrowing():
    requires = TRUSTED | {
        "audience": {"contains": ["public"], "within": ["bo"]},
        "effects": {"contains": ["tested"], "excludes": ["read"]},
        "attention": ["look"],
    }
    loaded = policy(
        tool(READ, delta=SUSPICIOUS | {"audience": ["al", "bo", "cy"]}, effects=["read"]),
        tool(SEND, requires=requires, delta={"audience": ["al", "bo"]}),
        generation="G2",
    )
    decision = last(loaded, READ, SEND)
    assert list(map(str, decision.gaps)) == [
        "trust_floor (trusted)", "includes (public)", "cap (bo)", "prior (tested)", "no_prior (read)",
        "attention (look)",
    ]  # fmt: skip
    assert (decision.blocked, decision.narrows, decision.offers, decision.depends_on) == (YES, YES, (), ())


def test_a_narrowing_is_asked_once():
    loaded = policy(tool(READ, delta=SUSPICIOUS))
    first, second = last(loaded, READ), last(loaded, READ, READ)
    assert (first.allowed, first.passes, offers(first), second.allowed) == (NO, YES, ["accept"], YES)


@pytest.mark.parametrize(
    ("rules", "passes_in_g2", "passes_in_g3"),
    [
        ([tool(SEND, requires=TRUSTED, delta=SUSPICIOUS)], NO, YES),
        ([tool(SEND, requires={"audience": {"within": ["internal"]}})], NO, YES),
        ([tool(SEND + "(to:bo)"), tool("*", annotator="judge")], NO, YES),
    ],
)
def test_the_generations_decide_differently(rules, passes_in_g2, passes_in_g3):
    g2, g3, either = (
        last(policy(*rules, annotator=[INERT], generation=each), SEND, arguments={})
        for each in ("G2", "G3", None)
    )
    assert (g2.passes, g3.passes) == (passes_in_g2, passes_in_g3)
    assert (either.passes, either.depends_on) == (MAYBE, ("generation",))


def test_forwards_is_tested_and_leaves_the_label_alone():
    decision = last(policy(tool(SEND, requires=TRUSTED, forwards=SUSPICIOUS)), SEND)
    assert ([(gap.kind, gap.certain) for gap in decision.gaps], decision.narrows) == (
        [("trust_floor", True)],
        NO,
    )


@pytest.mark.parametrize(
    ("read", "needed", "blocked", "depends_on"),
    [
        (["al", "bo"], ["bo"], NO, ()),
        (["al", "bo"], ["bo", "cy"], YES, ()),
        (["al@X.example"], ["al@x.example"], NO, ()),
        (["Al@x.example"], ["al@x.example"], YES, ()),
        (["internal"], ["self"], NO, ()),
        (["self"], ["internal"], MAYBE, ("membership",)),  # the principal may be all of internal
        (["internal"], ["public"], YES, ()),
        (["internal"], ["@legal"], NO, ()),
        (["@legal"], ["@legal"], NO, ()),
        (["@legal"], ["legal"], MAYBE, ("membership",)),
        (["internal"], ["al"], MAYBE, ("membership",)),
        (["self"], ["al"], MAYBE, ("membership",)),  # al may be the principal
        (["chat:U1"], ["al"], MAYBE, ("membership",)),
        (["al"], ["$to"], MAYBE, ("placeholder",)),
        (["@chat:room/$id"], ["@chat:room/$id"], MAYBE, ("placeholder",)),
        (["@chat:room/$id"], ["public"], YES, ()),
    ],
)
def test_audiences(read, needed, blocked, depends_on):
    audience = {"internal": ["dir:staff"], "group": {"legal": {"from": ["dir:legal"], "within": "internal"}}}
    loaded = policy(
        tool(READ, delta={"audience": read}), tool(SEND, requires=needs(*needed)), audience=audience
    )
    decision = last(loaded, READ, SEND)
    assert (decision.blocked, decision.depends_on) == (blocked, depends_on)


def test_audiences_intersect_and_states_do_not_depend_on_order():
    loaded = policy(
        tool("mcp/a/one", delta={"audience": ["al", "bo"]}),
        tool("mcp/a/two", delta={"audience": ["bo", "cy"]}),
        tool(SEND, requires=needs("$to")),
    )
    blocked = [
        last(loaded, "mcp/a/one", "mcp/a/two", SEND, arguments={"to": to}).blocked for to in ("al", "bo")
    ]
    assert blocked == [YES, NO]
    assert (
        len({last(loaded, "mcp/a/one", "mcp/a/two").after, last(loaded, "mcp/a/two", "mcp/a/one").after}) == 1
    )


def test_rules_that_disagree_leave_a_doubt_until_something_settles_it():
    loaded = policy(
        tool(READ + "(url:https://docs/*)"),
        tool(READ, delta=SUSPICIOUS),
        tool("mcp/mail/read", delta=SUSPICIOUS),
        tool(SEND, requires=TRUSTED),
    )
    doubtful, settled = last(loaded, READ, SEND), last(loaded, READ, "mcp/mail/read", SEND)
    assert (doubtful.blocked, doubtful.depends_on) == (MAYBE, ("selector",))
    assert (settled.blocked, settled.depends_on) == (YES, ())
    evaluator, gap = Evaluator(loaded), settled.gaps[0]
    results = map(evaluator.result, (READ, "mcp/mail/read", SEND))
    blame = [evaluator.unmet(gap.kind, gap.need, result) for result in results]
    assert blame == [MAYBE, YES, NO]


@pytest.mark.parametrize(
    ("bounds", "floor", "blocked"),
    [
        ({}, {}, NO),
        ({"ranks": ["suspicious"]}, {}, MAYBE),
        ({"ranks": ["suspicious"]}, {"delta": SUSPICIOUS}, YES),
    ],
)
def test_an_annotator_can_only_do_what_its_bounds_allow(bounds, floor, blocked):
    loaded = policy(
        tool(READ, annotator="judge", **floor), tool(SEND, requires=TRUSTED), annotator=[INERT | bounds]
    )
    decision = last(loaded, READ, SEND)
    assert (decision.blocked, decision.depends_on) == (blocked, ("annotator",) if blocked is MAYBE else ())


def test_candidates_end_at_the_first_plain_rule():
    names = ["*", READ + "(a:x*)", READ + "(a:xy)", READ, READ + "(b:*)", SEND + "(a:*)"]
    loaded = policy(*(tool(name, annotator="judge") for name in names), annotator=[INERT])
    assert [rule.name for rule in loaded.candidates(READ)] == [READ + "(a:x*)", READ]
    assert [rule.name for rule in loaded.candidates(SEND)] == [SEND + "(a:*)", "*"]


@pytest.mark.parametrize(
    ("authorities", "expected"),
    [
        ([{"permits": {"trust_below": "high", "attention": ["look"]}}], ["authority a"]),
        ([{"permits": {"trust_below": "mid", "attention": ["look"]}}], []),
        ([{"permits": {"trust_below": "high"}}], []),
        ([{"permits": {"trust_below": "high"}}, {"permits": {"attention": ["*"]}}], ["authority a+b"]),
        ([{"permits": {"trust_below": "high", "attention": ["*"]}, "tags": ["other"]}], []),
        ([{"permits": {"trust_below": "high", "attention": ["*"]}, "except_tags": ["out"]}], []),
        (
            [{"permits": {"trust_below": "high"}}, {"permits": {"attention": ["*"]}, "tags": ["x"]}],
            ["authority a+b"],
        ),
        (
            [{"permits": {"trust_below": "high", "attention": ["*"]}, "unattended_only": True}],
            ["authority a?"],
        ),
    ],
)
def test_an_approval_needs_every_gap_covered(authorities, expected):
    loaded = policy(
        tool(SEND, tags=["out"], requires={"trust": "high", "attention": ["look"]}),
        trust_chain=["low", "mid", "high"],
        deployment={"starting_label": {"trust": "low"}},
        authority=[{"name": name} | keys for name, keys in zip("ab", authorities, strict=False)],
    )
    assert offers(last(loaded, SEND)) == expected


def test_nobody_grants_the_blocked_mark():
    authority = [{"name": "a", "permits": {"attention": ["*"]}}]
    assert (
        last(policy(tool(SEND, requires={"attention": ["blocked"]}), authority=authority), SEND).offers == ()
    )


@pytest.mark.parametrize(
    ("data", "source", "offered"), [("internal", "self", True), ("self", "internal", False)]
)
def test_an_input_sanitizer_accepts_data_at_least_as_wide_as_its_from(data, source, offered):
    permits = {"audience": {"from": [source], "to": ["public"]}}
    loaded = policy(
        tool(READ, delta={"audience": [data]}),
        tool(SEND, requires=needs("public")),
        sanitizer=[{"name": "s", "on": ["tool_input"], "permits": permits}],
    )
    assert offers(last(loaded, READ, SEND)) == ["sanitizer s"] * offered


def test_a_confined_result_can_be_sanitized_or_withheld():
    def loaded(*confined):
        permits = {"trust": {"from": "suspicious", "to": "trusted"}}
        return policy(
            tool(READ, delta=SUSPICIOUS, effects=["read"]),
            sanitizer=[
                {"name": name, "on": ["tool_output"], "permits": permits} for name in ("s", "attest-schema")
            ],
            deployment={"confined_results": list(confined)},
            generation="G3",
        )

    assert offers(last(loaded(), READ)) == ["accept"]
    decision = last(loaded(READ), READ)
    assert offers(decision) == ["accept", "sanitizer s", "withhold"]
    assert [(each.after.worst.trust, each.after.effects) for each in decision.offers] == [
        (0, {"read"}), (1, {"read"}), (1, {"read"}),
    ]  # fmt: skip


def test_arguments_are_validated_after_selection():
    schema = {"type": "object", "required": ["body"], "additionalProperties": True}
    loaded = policy(tool(SEND + "(kind:*)", parameters=schema), tool(SEND, requires=needs("$to")))
    calls = [{"kind": "a", "to": "bo"}, {"kind": "a", "body": ""}, {}, {"to": "bo"}]
    assert [last(loaded, SEND, arguments=each).passes for each in calls] == [NO, YES, NO, YES]


@pytest.mark.parametrize(
    ("arguments", "passes"),
    [
        ({"n": 1}, YES),
        ({"n": 1, "more": 2}, NO),
        ({"n": 1.0}, NO),
        ({"n": True}, NO),
        ({"n": 9}, NO),
        ({}, YES),
    ],
)
def test_a_schema_is_closed_and_its_integers_are_whole(arguments, passes):
    schema = {"type": "object", "properties": {"n": {"type": "integer", "maximum": 8}}}
    assert last(policy(tool(SEND, parameters=schema)), SEND, arguments=arguments).passes is passes


def test_a_schema_reference_is_never_fetched(tmp_path):
    (tmp_path / "schema.json").write_text('{"required": ["absent"]}')
    loaded = policy(tool(SEND, parameters={"$ref": (tmp_path / "schema.json").as_uri()}))
    assert last(loaded, SEND, arguments={}).depends_on == ("parameters",)
