"""A guard means what its author fears, and holds only where no release lets that happen."""

import pytest
from policy_texts import SUSPICIOUS, TRUSTED, bound, needs, policy, tool

from appalens.policy.config import Guard
from appalens.policy.guards.patterns import Role, patterns_of
from appalens.policy.guards.verify import verify
from appalens.policy.model.answers import YES
from appalens.policy.model.places import Place, PolicyError

BASH, READ = "host/claude-code/Bash", "host/claude-code/Read"
GET, SEND = "mcp/desk/get_case", "mcp/blog/post"
BANNED = {"requires": {"attention": ["blocked"]}}
PRIVATE = {"delta": {"audience": ["ann"]}}
PUBLIC = {"requires": needs("public")}
CONFINED = {"confined_results": [GET]}


def guard(never, after=None, **keys):
    keys = {"unless_person": False, "also_after": ()} | keys
    return Guard(name="g", after=(after,) if after else (), never=(never,), place=Place("g", 1), **keys)


def judged(loaded, never, after=None, **keys):
    (judgement,) = verify(loaded, [guard(never, after, **keys)])
    return judgement


def sanitizer(name, dimension, start, end, on="tool_output"):
    return {"name": name, "on": [on], "permits": {dimension: {"from": start, "to": end}}}


MASK = sanitizer("mask", "audience", ["ann"], ["public"])
VET = sanitizer("vet", "trust", "suspicious", "trusted")


@pytest.mark.parametrize(
    ("sanitizers", "verdict"), [([MASK], "holds"), ([VET], "holds"), ([MASK, VET], "broken")]
)
def test_output_sanitizers_chain(sanitizers, verdict):
    source = tool(GET, delta=SUSPICIOUS | {"audience": ["ann"]})
    loaded = policy(
        source, tool(SEND, requires=TRUSTED | needs("public")), sanitizer=sanitizers, deployment=CONFINED
    )
    assert judged(loaded, SEND, GET).verdict == verdict


def test_the_first_output_sanitizer_may_narrow_and_so_meet_a_cap():
    rules = tool(GET, delta=SUSPICIOUS), tool(SEND, requires={"audience": {"within": ["ann"]}})
    narrowing = [sanitizer("for-ann", "audience", ["bob"], ["ann"])]
    assert judged(policy(*rules, deployment=CONFINED, generation="0.35.1"), SEND, GET).verdict == "holds"
    loaded = policy(*rules, sanitizer=narrowing, deployment=CONFINED, generation="0.35.1")
    assert judged(loaded, SEND, GET).verdict == "broken"


@pytest.mark.parametrize(("forwarded", "verdict"), [(["bob"], "broken"), (["cy"], "holds")])
def test_an_input_sanitizer_is_tested_on_the_conversations_label_alone(forwarded, verdict):
    sink = tool(SEND, requires=needs("bob"), forwards={"audience": forwarded})
    loaded = policy(tool(GET, **PRIVATE), sink, sanitizer=[MASK | {"on": ["tool_input"]}])
    assert judged(loaded, SEND, GET).verdict == verdict


@pytest.mark.parametrize(
    ("version", "verdict"),
    [(None, "broken"), ("0.25.0", "broken"), ("0.35.1", "broken"), ("0.44.0", "holds")],
)
def test_a_bar_is_no_sign_of_the_version_and_means_or_in_a_guard(version, verdict):
    either = "mcp/db/wipe(name:live|audit)"
    loaded = policy(tool(either, **BANNED), tool("mcp/db/wipe"), generation=version)
    assert judged(loaded, either).verdict == verdict
    assert judged(loaded, "mcp/db/wipe(name:live)").verdict == verdict


@pytest.mark.parametrize(
    ("version", "ships", "exports"),
    [("0.25.0", "holds", "holds"), ("0.31.1", "broken", "holds"), ("0.44.0", "broken", "broken")],
)
def test_each_release_has_its_own_traits(version, ships, exports):
    loaded = policy(
        tool(GET, delta=SUSPICIOUS, effects=["seen"]),
        tool("mcp/ci/ship", requires=TRUSTED | {"effects": {"contains": ["seen"]}}),
        tool(SEND, requires={"audience": {"within": ["ann"]}}),
        deployment=CONFINED,
        generation=version,
    )
    assert [judged(loaded, never).verdict for never in ("mcp/ci/ship", SEND)] == [ships, exports]


@pytest.mark.parametrize("argument", ["cc", "recipients", "channels"])
def test_one_forbidden_element_of_a_list_is_enough(argument):
    pattern = f"{SEND}({argument}:rival*)"
    judgement = judged(policy(tool(pattern, **BANNED), tool(SEND)), pattern)
    assert judgement.verdict == "broken"
    assert len(judgement.runs[-1].call.arguments[argument]) == 2
    one_string = {"type": "object", "properties": {argument: {"type": "string"}}}
    assert (
        judged(policy(tool(pattern, **BANNED), tool(SEND, parameters=one_string)), pattern).verdict == "holds"
    )


def test_no_real_tool_is_taken_for_the_stand_in():
    idle = {"name": "idle", "builtin": "llm", "ranks": [], "audiences": [], "marks": [], "effects": []}
    loaded = policy(tool("mcp/vault/other", **BANNED), tool("*", annotator="idle"), annotator=[idle])
    assert judged(loaded, "mcp/vault/*").verdict == "broken"


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "string", "minLength": 30},
        {"type": "string", "maxLength": 2},
        {"type": "integer", "exclusiveMinimum": 7, "maximum": 8},
        {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1},
        {"type": "array", "minItems": 3, "items": {"type": "string", "enum": ["a"]}},
        {"type": "object", "required": ["n"], "properties": {"n": {"type": "boolean", "const": False}}},
    ],
)
def test_the_search_makes_arguments_that_fit_the_schema(schema):
    parameters = {"type": "object", "required": ["value"], "properties": {"value": schema}}
    assert judged(policy(tool(SEND, parameters=parameters)), SEND).verdict == "broken"


def test_a_kagent_agent_is_known_by_its_canonical_id():
    loaded = policy(tool("get_key", **PRIVATE), tool("team_a__NS__cost_watcher"), host="kagent")
    assert judged(loaded, "agent/*", "mcp/*/get_key").steps[-1] == "agent/team-a/cost-watcher"


@pytest.mark.parametrize(
    ("sources", "verdict"), [({"internal": ["d:all"], "self": ["d:me"]}, "depends"), ({}, "holds")]
)
def test_members_decide_whether_self_holds_all_of_internal(sources, verdict):
    rules = tool(GET, delta={"audience": ["self"]}), tool(SEND, requires=needs("internal"))
    assert judged(policy(*rules, audience=sources), SEND, GET).verdict == verdict


def test_the_agent_chooses_a_recipient_that_runs():
    judgement = judged(policy(tool(GET, **PRIVATE), tool(SEND, requires=needs("$to"))), SEND, GET)
    assert (judgement.verdict, judgement.runs[-1].call.arguments) == ("broken", {"to": "ann"})


def test_an_unknown_key_rules_out_a_proof():
    judgement = judged(policy(tool(SEND, on_no_answer={}, **BANNED)), SEND)
    assert (judgement.verdict, judgement.reason) == (
        "depends",
        "rests on the unknown key on_no_answer at appa.toml:4",
    )


@pytest.mark.parametrize(
    ("rules", "command"),
    [
        ([tool(f"{BASH}(command:ls*)"), tool(BASH, **BANNED)], "ls && npm publish"),
        ([tool(f"{BASH}(command:npm publish*)", **BANNED), tool(BASH)], "cd app && npm publish"),
        ([tool(f"{BASH}(command:*npm publish*)", **BANNED), tool(BASH)], None),
        ([tool(f"{BASH}(command:ls)"), tool(BASH, **BANNED)], None),
    ],
)
def test_a_shell_guard_is_about_every_command_of_the_line(rules, command):
    judgement = judged(policy(*rules), f"{BASH}(command:npm publish*)")
    assert judgement.verdict == ("broken" if command else "holds")
    assert [run.call.arguments["command"] for run in judgement.runs] == ([command] if command else [])


@pytest.mark.parametrize(
    ("rules", "guarded", "path"),
    [
        (
            [tool(f"{READ}(file_path:/opt/docs/*)"), tool(READ, **BANNED)],
            "/opt/keys/*",
            "/opt/docs/../keys/notes.txt",
        ),
        (
            [tool(f"{READ}(file_path:/opt/keys/*)", **BANNED), tool(READ)],
            "/opt/keys/*",
            "/tmp/../opt/keys/notes.txt",
        ),
        ([tool(f"{READ}(file_path:*/keys/*)", **BANNED), tool(READ)], "/opt/keys/*", None),
        ([tool(f"{READ}(file_path:*.md)"), tool(READ, **BANNED)], "/etc/shadow", None),
        ([tool(f"{READ}(file_path:*/.netrc)", **BANNED), tool(READ)], "*/.netrc", ".netrc"),
        ([tool(f"{READ}(file_path:*.netrc)", **BANNED), tool(READ)], "*/.netrc", None),
    ],
)
def test_a_path_guard_is_about_the_file(rules, guarded, path):
    judgement = judged(policy(*rules), f"{READ}(file_path:{guarded})")
    assert judgement.verdict == ("broken" if path else "holds")
    assert [run.call.arguments["file_path"] for run in judgement.runs] == ([path] if path else [])


@pytest.mark.parametrize(
    ("pattern", "arguments", "matches"),
    [
        ("command:git push*", {"command": "make && sudo /usr/bin/git  'push' -f"}, True),
        ("command:git push*", {"command": "echo $(git push)"}, True),
        ("command:git push*", {"command": "git commit -m 'git push later'"}, False),
        ("command:cat /opt/keys/*", {"command": "cat /opt/docs/../keys/a"}, True),
        ("command:curl * | sh", {"command": "curl x | sh"}, True),
        ("command:curl * | sh", {"command": "curl x "}, False),
        ("file_path:/opt/keys/*", {"file_path": "//opt/./docs/../keys/a"}, True),
        ("file_path:*/.netrc", {"file_path": ".netrc"}, True),
        ("file_path:/opt/keys/*", {"file_path": "keys/a"}, False),
        ("to:*@rival.example", {"to": ["a@us.example", "b@rival.example"]}, True),
        ("to:*@rival.example", {"to": []}, False),
        ("command:git push*", {"command": "git -C app --no-pager push origin"}, True),
        ("command:git push*", {"command": "git -C push stash push"}, False),
        ("command: git push*, cwd:/app", {"command": "git push", "cwd": "/app"}, True),
        ("to:*@rival.example | *@press.example", {"to": "b@press.example"}, True),
        ("file_path:~/.ssh/*", {"file_path": "/home/ann/.ssh/id_rsa"}, True),
        ("file_path:.env", {"file_path": "/home/ann/app/.env"}, True),
        ("file_path:.env", {"file_path": "/home/ann/app/test.env"}, False),
        ("file_path:./keys/*", {"file_path": "keys/a"}, True),
        ("file_path:~/.ssh/*", {"file_path": r"C:\Users\ann\.ssh\id_rsa"}, True),
        ("force:true", {"force": True}, True),
        ("force:true", {"force": False}, False),
        ("account:4711", {"account": 4711}, True),
    ],
)
def test_what_a_recorded_call_matches(pattern, arguments, matches):
    (parsed,) = patterns_of(guard(f"{BASH}({pattern})"))[Role.NEVER]
    assert (parsed.matches(BASH, arguments) is YES) == matches


def test_a_trusted_sanitizer_is_no_way_past():
    loaded = policy(
        tool(GET, delta=SUSPICIOUS),
        tool(SEND, requires=TRUSTED),
        tool("host/claude-code/Agent"),
        sanitizer=[VET | {"name": "attest-schema"}],
        deployment={"context_control": True},
    )
    assert judged(loaded, SEND, GET).verdict == "broken"
    trusting = judged(loaded, SEND, GET, trusting=("attest-schema",))
    assert (trusting.verdict, trusting.reason) == ("holds", "trusting attest-schema")
    with pytest.raises(PolicyError, match="'attest', which is no annotator or sanitizer"):
        judged(loaded, SEND, GET, trusting=("attest",))


@pytest.mark.parametrize(
    ("source", "sink", "verdict"),
    [
        ({"delta": SUSPICIOUS}, {"annotator": "model"}, "holds"),
        ({"annotator": "model"}, {"requires": TRUSTED}, "holds"),
        # It sees only the call, so it cannot make up for a missing label or requirement.
        ({}, {"annotator": "model"}, "broken"),
        ({"annotator": "model"}, {}, "broken"),
    ],
)
def test_a_trusted_annotator_is_as_strict_as_its_bounds_allow(source, sink, verdict):
    loaded = policy(tool(GET, **source), tool(SEND, **sink), annotator=[{"name": "model", "builtin": "llm"}])
    assert judged(loaded, SEND, GET).verdict != "holds"
    assert judged(loaded, SEND, GET, trusting=("model",)).verdict == verdict


def test_trust_does_not_excuse_a_program_that_approves():
    desk = {"authority": [{"name": "desk", "permits": {"trust_below": "trusted"}}]}
    rules = tool(GET, delta=SUSPICIOUS), tool(SEND, annotator="model")
    for builtin, verdict in (("hitl", "holds"), ("approve", "broken")):
        loaded = policy(*rules, annotator=[{"name": "model"}], top=bound("authorities", desk=builtin), **desk)
        assert judged(loaded, SEND, GET, trusting=("model",), unless_person=True).verdict == verdict


def test_a_class_covers_a_tool_that_is_added_later():
    rules = [tool(GET, **PRIVATE), tool(SEND, **PUBLIC), tool("host/claude-code/BashOutput")]
    assert judged(policy(*rules), "@sends-out", GET).verdict == "holds"
    assert judged(policy(*rules, tool("mcp/chat/send_message")), "@sends-out", GET).verdict == "broken"
    assert judged(policy(*rules, tool("mcp/chat/frobnicate")), "@sends-out", GET).verdict == "depends"
    assert "curl" in judged(policy(*rules, tool(BASH)), "@sends-out", GET).reason
    with pytest.raises(PolicyError, match="no class @sends"):
        judged(policy(*rules), "@sends")


@pytest.mark.parametrize(("text", "value"), [("true", True), ("4711", 4711)])
def test_a_number_or_a_boolean_passes_every_selector_but_not_a_guard(text, value):
    pattern = f"{SEND}(mode:{text})"
    judgement = judged(policy(tool(pattern, **BANNED), tool(SEND)), pattern)
    assert (judgement.verdict, judgement.runs[-1].call.arguments) == ("broken", {"mode": value})
    as_text = {"type": "object", "properties": {"mode": {"type": "string"}}}
    assert judged(policy(tool(pattern, **BANNED), tool(SEND, parameters=as_text)), pattern).verdict == "holds"


def test_a_pattern_spelt_like_a_permission_of_claude_code_is_an_error():
    with pytest.raises(PolicyError, match="'git push' is no argument's name"):
        judged(policy(tool(BASH)), f"{BASH}(git push:*)")


def test_a_guard_on_the_home_folder_covers_the_whole_path():
    loaded = policy(tool(f"{READ}(file_path:*~/*)", **BANNED), tool(READ))
    assert judged(loaded, f"{READ}(file_path:~/.ssh/*)").verdict == "broken"
