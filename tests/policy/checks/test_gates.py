"""The exit codes of verify, diff, lint and test, on inputs where a gate could pass what it must stop."""

import json

import pytest
from policy_texts import SUSPICIOUS, TRUSTED, bound, needs, text, tool
from telemetry import Traffic

READ, SEND, BASH = "mcp/web/read", "mcp/mail/send", "host/claude-code/Bash"
IDLE = [{"name": "idle", "builtin": "llm", "ranks": [], "audiences": [], "marks": [], "effects": []}]
SOURCE, SINK = tool(READ, delta=SUSPICIOUS), tool(SEND, requires=TRUSTED)
DESK = [{"name": "desk", "permits": {"trust_below": "trusted"}}]
RESTORES = {"on": ["tool_output"], "permits": {"trust": {"from": "suspicious", "to": "trusted"}}}
GUARD = f'[[guard]]\nname = "g"\nafter = ["mcp/web/*"]\nnever = ["{SEND}"]\n'


@pytest.fixture
def run(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(words, **files):
        for name, content in files.items():
            (tmp_path / name).write_text(content)
        result = cli("policy", *words.split(), "--format", "json")
        return result.exit_code, json.loads(result.stdout or "[]"), result.stderr

    return run


@pytest.mark.parametrize(
    ("policy", "unless", "verdict", "reason"),
    [
        (text(SOURCE, SINK), "", "holds", ""),
        (text(SOURCE, tool(SEND + "(to:*@corp)"), SINK), "", "broken", "someone@corp"),
        (text(SOURCE, SINK, authority=DESK, top=bound("authorities", desk="hitl")), "", "broken", "desk"),
        (text(SOURCE, SINK, authority=DESK, top=bound("authorities", desk="hitl")), "person", "holds", ""),
        (
            text(SOURCE, SINK, authority=DESK, top=bound("authorities", desk="llm")),
            "person",
            "broken",
            "desk",
        ),
        (text(tool(READ, annotator="j"), SINK, annotator=[{"name": "j"}]), "", "depends", "annotator j"),
        (
            text(tool(READ, delta={"audience": ["al"]}), tool(SEND, requires=needs("$to"))),
            "",
            "broken",
            '{"to": "al"}',
        ),
        (
            text(tool(READ, delta={"audience": ["@hr"]}), tool(SEND, requires=needs("al"))),
            "",
            "depends",
            "@hr",
        ),
        (
            text(SOURCE, SINK, sanitizer=[{"name": "s"} | RESTORES], deployment={"confined_results": [READ]}),
            "",
            "broken",
            "sanitizer s",
        ),
        (
            text(
                SOURCE,
                SINK,
                tool("host/claude-code/Agent"),
                sanitizer=[{"name": "attest-schema"} | RESTORES],
                deployment={"context_control": True},
            ),
            "",
            "broken",
            "subagent",
        ),
        (text(SOURCE, tool(SEND, requires=TRUSTED | {"audience": {"within": ["self"]}})), "", "holds", ""),
        (
            text(SOURCE, tool(SEND, requires={"audience": {"within": ["self"]}})),
            "",
            "broken",
            "only under OpenAPPA 0.44 and later",
        ),
    ],
)
def test_verdicts(run, policy, unless, verdict, reason):
    guards = GUARD + (f'unless = "{unless}"' if unless else "")
    code, (row,), _ = run("verify p --config g", p=policy, g=guards)
    assert (code, row["verdict"]) == (0 if verdict == "holds" else 1, verdict)
    assert reason in (row["reason"] or "")


def test_strict_trusts_nothing(run):
    policy = text(SOURCE, SINK, sanitizer=[{"name": "s"} | RESTORES], deployment={"confined_results": [READ]})
    code, (row,), _ = run("verify p --config g", p=policy, g=GUARD + 'trusting = ["s"]')
    assert (code, row["verdict"], row["reason"]) == (0, "holds", "trusting s")
    code, (row,), _ = run("verify p --config g --strict")
    assert (code, row["verdict"]) == (1, "broken")


def test_the_version_comes_from_the_option_or_else_from_the_file(run):
    files = {"p": text(SOURCE, tool(SEND, requires={"audience": {"within": ["self"]}}))}
    files |= {"appalens.toml": f'runtime = "0.35.1"\n{GUARD}', "t": f"{SEND} {{}}\nexpect deny"}
    assert [run(words, **files)[0] for words in ("verify p", "test p t --strict")] == [0, 0]
    assert [run(f"{words} --generation 0.44.0")[0] for words in ("verify p", "test p t")] == [1, 1]


def test_the_written_test_fails_until_the_guard_is_repaired(run):
    code, (row,), _ = run("verify p --config g -o out", p=text(SOURCE, tool(SEND)), g=GUARD)
    assert (code, row["steps"]) == (1, [READ, SEND])
    assert [step["outcome"] for step in run("test p out")[1]] == ["passed", "failed"]
    assert run("test p out --strict", p=text(SOURCE, SINK))[0] == 0


def test_a_misspelt_or_missing_guard_is_an_error(run):
    code, _, said = run("verify p --config g", p=text(SOURCE, SINK), g=GUARD.replace("mail", "mial"))
    assert code == 2 and f"did you mean {SEND}?" in said
    assert run("verify p")[0] == 2


def test_server_aliases_prove_no_generation(run):
    keys = {"annotator": IDLE, "top": {"server_aliases": {"a": ["b"]}}}
    star = tool("*", annotator="idle")
    narrowed = text(star, SINK | {"name": SEND + "(to:a*)"}, **keys)
    assert run("diff old new --fail-on-loosen", old=text(star, SINK, **keys), new=narrowed)[0] == 1


def test_a_host_is_assumed_only_on_proof_or_a_flag(run):
    files = {"old": text(tool("send")), "new": text(SINK, tool("send"))}
    assert run("diff old new --fail-on-loosen", **files)[0] == 1
    assert run("diff old new --fail-on-loosen --host kagent")[0] == 0
    assert run("diff old old --host codex")[0] == 0


def test_a_strict_test_takes_no_guess(run):
    policy = text(tool(BASH + "(command:a*|b*)", requires={"attention": ["blocked"]}), tool(BASH))
    code, _, said = run("test p t", p=policy, t=BASH + ' {\ncommand: "ax"\n}\nexpect deny')
    assert code == 0 and "1 of 1 steps are undecided" in said
    assert run("test p t --strict")[0] == 1
    assert run("test p t --strict --generation G3")[0] == 0


@pytest.mark.parametrize(
    ("reviewed", "later"),
    [
        ([tool(READ, delta={"audience": ["al", "bo"]})], [tool(READ)]),
        (
            [tool(READ, delta={"audience": ["al"]}), SINK],
            [tool(READ, delta={"audience": ["al"]}), tool(SEND, requires=needs("al"))],
        ),
        (
            [tool(READ, delta={"audience": ["al", "b" * 99]})],
            [tool(READ, delta={"audience": ["al", "c" * 99]})],
        ),
    ],
)
def test_an_accepted_id_passes_that_change_alone(run, reviewed, later):
    _, (row,), _ = run("diff old new", old=text(tool(READ, delta={"audience": ["al"]})), new=text(*reviewed))
    gate = f"diff old new --fail-on-loosen --accept {row['id']}"
    assert run(gate, new="# moved down\n" + text(*reviewed))[0] == 0
    assert run(gate, new=text(*later))[0] == 1
    code, _, said = run(f"diff old new --fail-on-loosen --accept {row['subject']}")
    assert code == 1 and "no row has that id" in said


def selected(pattern, rule=SINK):
    return rule | {"name": f"{SEND}(to:{pattern})"}


@pytest.mark.parametrize(
    ("reviewed", "wider"),
    [
        ([selected("admin*"), selected("a*", tool(SEND)), SINK], [selected("a*", tool(SEND)), SINK]),
        ([selected("*@*"), tool(SEND)], [selected("nobody"), tool(SEND)]),
    ],
)
def test_an_accepted_id_does_not_pass_the_same_change_for_more_calls(run, reviewed, wider):
    _, (row,), _ = run("diff old new", old=text(SINK), new=text(*reviewed))
    gate = f"diff old new --fail-on-loosen --accept {row['id']}"
    assert run(gate)[0] == 0
    assert run(gate, new=text(*wider))[0] == 1


def test_an_id_outlasts_a_selector_for_other_calls(run):
    rules = [selected("a*", tool(SEND)), SINK]
    _, (row,), _ = run("diff old new", old=text(SINK), new=text(*rules))
    gate = f"diff old new --fail-on-loosen --accept {row['id']}"
    assert run(gate, new=text(selected("b*"), *rules))[0] == 0


def test_renaming_a_guards_tools_does_not_keep_the_guard(run):
    impact = "impact old new --config g"
    code, _, said = run(impact, old=text(SOURCE, SINK), new=text(SINK), g=GUARD)
    assert code == 0 and "mcp/web/* matches no tool of the new policy" in said
    assert run(impact, new=text(tool("mcp/www/read"), SINK))[0] == 1


ARRAY = {"type": "object", "properties": {"to": {"type": "array"}}}


@pytest.mark.parametrize(
    "policy",
    [
        text(SINK, deployment={"confined_results": [READ]}),
        text(tool(SEND, parameters=ARRAY, requires=needs("$to"))),
        text(tool(READ, delta={"audience": ["@hr"]})),
        text(tool(READ, delta={"audience": ["@chat:room/1"]})),
        text(tool(READ, annotator="idle", effects=["e"]), annotator=IDLE),
        text(SINK, top={"aliases": {"mcp": {"a": ["b"]}}, "server_aliases": {"c": ["d"]}}),
        text(SINK, authority=[{"name": "desk"}]),
        text(SINK, authority=[{"name": "desk", "permits": {"attention": ["*", "m"]}}]),
        text(tool(READ, effects=["e", "e"])),
        text(SINK, sanitizer=[{"name": "s"} | RESTORES], top=bound("sanitizers", s="llm")),
        text(SINK, deployment={"provider_run_tools": [SEND]}),
        text(tool("Bash", requires=TRUSTED), deployment={"provider_run_tools": [BASH]}),
        text(tool(READ + "(url:a*)"), deployment={"provider_run_tools": [READ]}),
        text(SOURCE, deployment={"provider_run_tools": [READ], "confined_results": [READ]}),
        text(SOURCE, deployment={"provider_run_tools": [READ], "assumed_tools": [READ]}),
        text(tool(READ, annotator="misspelt"), annotator=IDLE),
        text(tool(READ, annotator="idle", forwards=SUSPICIOUS), annotator=IDLE),
        text(tool("*", annotator="idle", description="Any tool."), annotator=IDLE),
        text(tool(READ, delta={"audience": ["$to"]})),
        text(
            tool(SEND, parameters={"properties": {"to": {"type": ["array", "null"]}}}, requires=needs("$to"))
        ),
        text(SINK, deployment={"starting_label": {"audience": ["@hr"]}}),
        text(SINK, audience={"group": {"hr": {"within": "internal"}}}),
        text(SINK, sanitizer=[RESTORES | {"name": "s", "on": []}], top=bound("sanitizers", s="llm")),
        text(
            SINK, sanitizer=[RESTORES | {"name": "s", "on": ["tool_input"]}], top=bound("sanitizers", s="llm")
        ),
        text(
            SINK,
            sanitizer=[RESTORES | {"name": "attest-schema"}],
            deployment={"context_control": True},
            top=bound("sanitizers", **{"attest-schema": "llm"}),
        ),
        text(
            SINK,
            authority=DESK,
            top={"externals": {"authorities": {"desk": {"builtin": "hitl", "command": ["x"]}}}},
        ),
        text(tool("tool/a/b(x:1)"), top={"aliases": {"tool": {"a": {"b": [{"name": SEND}]}}}}),
    ],
)
def test_what_appa_refuses_is_an_error(run, policy):
    code, rows, _ = run("lint p", p=policy)
    assert code == 1 and "APPA will not load the file" in rows[0]["message"]


@pytest.mark.parametrize("words", ["test p t", "diff old p --fail-on-loosen", "verify p --config g"])
def test_the_other_gates_warn_of_a_file_that_appa_refuses(run, words):
    files = {"old": text(SOURCE, SINK), "t": SEND + " {}\nexpect allow", "g": GUARD}
    _, _, said = run(words, p=text(SOURCE, SINK, authority=[{"name": "desk"}]), **files)
    assert "warning: APPA will not load p." in said
    assert "will not load" not in run(words, p=text(SOURCE, SINK))[2]


def test_g2_refuses_a_floor_beside_an_annotator(run):
    assert run("lint p", p=text(SINK | {"annotator": "idle"}, annotator=IDLE))[0] == 0
    assert run("lint p --generation G2")[0] == 1


def test_a_root_or_a_host_supplies_what_a_file_leaves_out(run, tmp_path):
    hosted = text(tool(READ, delta={"audience": ["@org:team/1"]}), top={"credentials": {"A": "b"}})
    code, rows, said = run("lint p", p=hosted)
    assert (code, rows) == (0, []) and "unknown key" not in said
    (tmp_path / "batteries/x").mkdir(parents=True)
    (tmp_path / "batteries/x/appa.toml").write_text(text(tool(SEND, requires={"attention": ["look"]})))
    assert run("lint batteries/x/appa.toml")[0] == 0


@pytest.mark.parametrize(
    ("url", "codes"), [("https://*.a.example/*", ["url-host"]), ("https://a.example/*", [])]
)
def test_a_star_in_a_host_warns(run, url, codes):
    assert [row["code"] for row in run("lint p", p=text(tool(f"{READ}(url:{url})")))[1]] == codes


SHELL = {"aliases": {"tool": {"a": {"sh": [{"name": SEND, "args": {"command": "to"}}]}}}}


@pytest.mark.parametrize(
    ("policy", "value", "got"),
    [
        (text(tool(SEND, requires=needs("$to"))), ["a", "b"], "deny"),
        (text(tool(SEND, requires=needs("@org:team/$to"))), ["a", "b"], "allow"),
        (text(tool(SEND, requires=needs("@org:team/$to"))), "a/b", "deny"),
        (
            text(tool("tool/a/sh", parameters={"type": "object", "required": ["command"]}), top=SHELL),
            "ls",
            "allow",
        ),
        (
            text(tool(SEND, requires=needs("$to")), deployment={"starting_label": {"audience": ["self"]}}),
            "me@a.example",
            None,
        ),
    ],
)
def test_arguments_are_read_as_upstream_does(run, policy, value, got):
    _, (step,), _ = run("test p t", p=policy, t=f"{SEND} {{\nto: {json.dumps(value)}\n}}\nexpect allow")
    assert step["got"] == got


def test_a_call_that_matches_no_selector_is_denied_and_an_undeclared_tool_is_an_error(run):
    steps = f'{SEND} {{\nto: "bo"\n}}\nexpect deny\n{READ} {{}}\nexpect deny'
    _, rows, _ = run("test p t", p=text(tool(SEND + "(to:al)")), t=steps)
    assert [(row["got"], row["outcome"]) for row in rows] == [("deny", "passed"), ("error", "failed")]


def test_a_step_can_be_withheld_and_capped_by_one_release(run):
    scan = SOURCE | {"effects": ["read"]}
    capped = tool("mcp/a/export", requires={"audience": {"within": ["al"]}})
    steps = f"mcp/a/export {{}}\nexpect deny\n{READ} {{}}\nexpect withhold\n{SEND} {{}}\nexpect allow"
    policy = text(scan, SINK, capped, deployment={"confined_results": [READ]})
    assert run("test p t --strict --generation 0.31.1", p=policy, t=steps)[0] == 0
    assert [run(f"test p t --generation {each}")[0] for each in ("0.25.0", "0.44.0")] == [1, 1]


@pytest.mark.parametrize(
    ("rules", "codes"),
    [
        ([tool(BASH + "(command:ls*)"), SINK | {"name": BASH}], ["weak-exemption"]),
        ([tool(READ + "(path:/pub/*)"), SOURCE], ["weak-exemption"]),
        ([tool(BASH + "(command:ls)"), SINK | {"name": BASH}], []),
        ([SINK | {"name": BASH + "(command:rm*)"}, tool(BASH)], []),
        (
            [SOURCE | {"name": BASH + "(command:*.key*)"}, SINK | {"name": BASH + "(command:*scp*)"}],
            ["shadows-rule"],
        ),
        ([tool(SEND + "(to:al|bo)")], ["selector-bar"]),
    ],
)
def test_lint_warns_of_selectors_that_let_more_through_than_they_seem_to(run, rules, codes):
    assert [row["code"] for row in run("lint p", p=text(*rules))[1]] == codes


def test_deep_nesting_is_named(run):
    code, _, said = run("lint p", p="a = " + "[" * 5000 + "]" * 5000)
    assert code == 2 and "nested more than" in said


def test_registered_names_and_earlier_refusals(run, load):
    load(*Traffic().check("a", SEND, error="undeclared_tool").check("b", SEND, policy="p2").documents())
    assert run("add p --id p2 --name live", p=text(tool(SEND)))[0] == 0
    assert [row["code"] for row in run("lint live --policy p2")[1]] == ["no-requirement"]
    assert [row["direction"] for row in run("diff live new", new=text(SINK))[1]] == ["tightens"]
    assert run("test live t", t=SEND + " {}\nexpect allow")[0] == 0
