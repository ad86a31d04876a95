"""`policy impact OLD NEW`, with no option, is the whole gate of a pull request."""

import json

import pytest
from policy_texts import SUSPICIOUS, TRUSTED, bound, needs, text, tool

from appalens.policy.guards import search

READ, PAY, LIST = "mcp/mailbox/read", "mcp/wallet/pay", "mcp/todo/list"
LIMITS = {"timeout_ms": 1000, "max_body_bytes": 4096}
SOURCE, SINK, OTHER = tool(READ, delta=SUSPICIOUS), tool(PAY, requires=TRUSTED), tool(LIST)
GUARD = f'[[guard]]\nname = "g"\nafter = ["{READ}"]\nnever = ["{PAY}"]\n'
TEST = f"{READ} {{}}\nexpect allow\n{PAY} {{}}\nexpect deny\n"


def file(*rules, externals=None, **body):
    return text(*rules, top={"externals": LIMITS | (externals or {})}, **body)


SAFE, OPEN = file(SOURCE, SINK, OTHER), file(SOURCE, tool(PAY), OTHER)


@pytest.fixture
def gate(cli, tmp_path, monkeypatch):
    """Each side is a policy's text, or the files of its checkout. Gives the exit code and the objections."""
    monkeypatch.chdir(tmp_path)

    def gate(old, new, *options, both=None):
        for side, files in (("old", old), ("new", new)):
            for name, content in (
                (both or {}) | ({"appa.toml": files} if isinstance(files, str) else files)
            ).items():
                (tmp_path / side / name).parent.mkdir(parents=True, exist_ok=True)
                (tmp_path / side / name).write_text(content)
        result = cli("policy", "impact", "old/appa.toml", "new/appa.toml", "--format", "json", *options)
        assert result.exit_code in (0, 1), result.stderr
        gate.rows = json.loads(result.stdout)
        gate.ids = [row["id"] for row in gate.rows if row["part"] == "objection"]
        return result.exit_code, [row["result"] for row in gate.rows if row["part"] == "objection"]

    return gate


def test_a_tightening_passes_with_nothing_to_check_it(gate):
    assert gate(OPEN, SAFE) == (0, [])


def test_a_loosening_that_nothing_checks_fails_until_its_row_is_accepted(gate):
    assert gate(SAFE, OPEN) == (1, ["unchecked"])
    reviewed = gate.ids[0]
    assert gate(SAFE, OPEN, "--accept", reviewed) == (0, ["accepted"])
    assert gate(SAFE, file(tool(READ), tool(PAY), OTHER), "--accept", reviewed) == (
        1,
        ["unchecked", "accepted"],
    )


def test_a_guard_or_a_test_checks_only_the_calls_that_it_is_about(gate):
    wider = file(SOURCE, SINK, OTHER, tool("mcp/blog/post"))
    assert gate(SAFE, wider, both={"appalens.toml": GUARD, "traces/a.appa": TEST}) == (1, ["unchecked"])
    assert gate(SAFE, {"appa.toml": wider, "traces/b.appa": "mcp/blog/post {}\nexpect allow\n"}) == (0, [])


def test_a_guard_that_falls_fails(gate):
    assert gate(SAFE, OPEN, both={"appalens.toml": GUARD}) == (1, ["weaker_guard"])
    assert gate(SAFE, OPEN, "--accept", gate.ids[0]) == (0, ["accepted"])


def test_a_second_sanitizer_that_completes_a_chain_fails(gate):
    def with_sanitizers(*names):
        permits = {
            "mask": {"audience": {"from": ["ann"], "to": ["public"]}},
            "vet": {"trust": {"from": "suspicious", "to": "trusted"}},
        }
        return file(
            tool(READ, delta=SUSPICIOUS | {"audience": ["ann"]}),
            tool(PAY, requires=TRUSTED | needs("public")),
            sanitizer=[{"name": name, "on": ["tool_output"], "permits": permits[name]} for name in names],
            deployment={"confined_results": [READ]},
            externals={"sanitizers": {name: {"builtin": "llm"} for name in names}},
        )

    edit = with_sanitizers("mask"), with_sanitizers("mask", "vet")
    assert gate(*edit, both={"appalens.toml": GUARD}) == (1, ["weaker_guard"])


def test_a_new_way_past_a_guard_that_was_already_broken_fails(gate):
    private = tool(READ, delta={"audience": ["ann"]})
    old, new = file(private, tool(PAY, requires=needs("$to"))), file(private, tool(PAY))
    assert gate(old, new, both={"appalens.toml": GUARD}) == (1, ["weaker_guard"])
    assert "new way past" in gate.rows[0]["detail"]
    assert gate(new, old) == (0, [])


def test_a_forbidden_call_that_another_needs_first_hides_no_new_way(gate):
    """Staging breaks the guard before and after. Only paying, which needs its effect, is new."""
    stage, staged = tool("mcp/wallet/stage", effects=["staged"]), {"effects": {"contains": ["staged"]}}
    old, new = (file(SOURCE, stage, tool(PAY, requires=staged | floor)) for floor in (TRUSTED, {}))
    guard = GUARD.replace(PAY, "mcp/wallet/*")
    assert gate(old, new, both={"appalens.toml": guard}) == (1, ["weaker_guard"])
    assert "new way past" in gate.rows[0]["detail"]


def test_one_call_on_both_lists_of_sources_hides_no_new_way(gate):
    """The mailbox can be read only once, as that lowers the trust which it requires."""
    once = tool(READ, requires=TRUSTED, delta=SUSPICIOUS)
    old, new = file(once, SINK, tool("mcp/wallet/tip")), file(once, tool(PAY), tool("mcp/wallet/tip"))
    guard = f'runtime = "0.44.0"\n{GUARD.replace(PAY, "mcp/wallet/*")}also_after = ["mcp/mailbox/*"]\n'
    assert gate(old, new, both={"appalens.toml": guard}) == (1, ["weaker_guard"])
    assert gate(new, old) == (0, [])


def test_a_search_that_is_given_up_passes_no_loosening(gate, monkeypatch):
    """Five independent effects make 32 states on the way to the sink."""
    monkeypatch.setattr(search, "MOST_POSITIONS", 20)
    effects = [f"e{number}" for number in range(5)]
    steps = [tool(f"mcp/todo/{effect}", effects=[effect]) for effect in effects]
    old, new = (
        file(SOURCE, *steps, tool(PAY, requires={"effects": {"contains": needed}}))
        for needed in (effects, effects[1:])
    )
    assert gate(old, new, both={"appalens.toml": GUARD}) == (1, ["unchecked"])
    assert gate(new, old) == (0, [])


def test_a_guard_that_hangs_on_members_before_and_after_checks_no_loosening(gate):
    """If Ann is on the team and Bob is not, paying after a read was refused and now runs."""

    def paying(*readers):
        source = tool(READ, delta={"audience": ["@chat:team"]})
        members = {"audience": {"chat": {"url": "https://chat.example"}}}
        return file(source, tool(PAY, requires=needs(*readers)), externals=members)

    assert gate(paying("ann", "bob"), paying("ann"), both={"appalens.toml": GUARD}) == (1, ["unchecked"])
    assert gate(paying("ann"), paying("ann", "bob")) == (0, [])


def test_a_guard_that_hangs_on_an_annotator_before_and_after_checks_no_loosening(gate):
    """If the annotator asks for data that Bob may see, paying after a read was refused and now runs."""

    def read_by(*readers):
        source, sink = tool(READ, delta={"audience": list(readers)}), tool(PAY, annotator="judge")
        return file(source, sink, annotator=[{"name": "judge", "builtin": "llm"}])

    assert gate(read_by("ann"), read_by("ann", "bob"), both={"appalens.toml": GUARD}) == (1, ["unchecked"])
    assert gate(read_by("ann", "bob"), read_by("ann")) == (0, [])


def test_an_annotator_can_ask_for_more_than_the_floor_beside_it(gate):
    """Asked for the top rank, paying was refused after a read. Now a model can approve it."""

    def approving_up_to(rank):
        return file(
            tool(READ, delta={"trust": "mid"}),
            tool(PAY, annotator="judge", requires={"trust": "mid"}),
            trust_chain=["low", "mid", "high"],
            annotator=[{"name": "judge", "builtin": "llm", "marks": ["risky"]}],
            authority=[{"name": "model", "permits": {"trust_below": rank}}],
            externals={"authorities": {"model": {"builtin": "llm"}}},
        )

    edit = approving_up_to("mid"), approving_up_to("high")
    assert gate(*edit, both={"appalens.toml": GUARD}) == (1, ["weaker_guard"])


def test_approvals_handed_to_a_program_fail_even_behind_an_annotator(gate):
    def approving(builtin):
        return file(
            SOURCE,
            tool(PAY, annotator="model"),
            annotator=[{"name": "model", "builtin": "llm"}],
            authority=[{"name": "desk", "permits": {"trust_below": "trusted"}}],
            externals=bound("authorities", desk=builtin)["externals"],
        )

    guard = GUARD + 'unless = "person"\n'
    assert gate(approving("hitl"), approving("approve"), both={"appalens.toml": guard}) == (
        1,
        ["weaker_guard"],
    )
    assert f"{READ} → {PAY}" in [row["subject"] for row in gate.rows if row["part"] == "untried_flow"]
    assert gate(approving("approve"), approving("hitl")) == (0, [])


@pytest.mark.parametrize(
    ("runtime", "code"), [("", 1), ('runtime = "0.35.1"\n', 1), ('runtime = "0.44.0"\n', 0)]
)
def test_an_alternative_added_to_a_ban_lifts_it_before_0_44(gate, runtime, code):
    def banning(pattern):
        return file(tool(f"{PAY}(name:{pattern})", requires={"attention": ["blocked"]}), tool(PAY))

    guard = f'{runtime}[[guard]]\nname = "g"\nnever = ["{PAY}(name:mallory)"]\n'
    assert gate(banning("mallory"), banning("mallory|eve"), both={"appalens.toml": guard})[0] == code


def test_an_edit_cannot_choose_the_version_that_suits_it(gate):
    old = {"appa.toml": file(tool(PAY, requires={"audience": {"within": ["ann"]}}))}
    guard = f'[[guard]]\nname = "g"\nnever = ["{PAY}"]\n'
    before, after = ({"appalens.toml": f'runtime = "{each}"\n{guard}'} for each in ("0.35.1", "0.44.0"))
    code, objections = gate(old | before, old | after)
    assert code == 1 and "weaker_guard" in objections


@pytest.mark.parametrize("guards", ["", GUARD.replace(PAY, LIST), GUARD + 'unless = "person"\n', None])
def test_a_guard_that_is_dropped_or_changed_fails(gate, guards):
    new = {"appa.toml": SAFE} | ({} if guards is None else {"appalens.toml": guards})
    assert gate({"appa.toml": SAFE, "appalens.toml": GUARD}, new) == (1, ["changed_guard"])


def test_a_test_that_is_edited_with_the_policy_fails_and_is_named(gate, tmp_path):
    old = {"appa.toml": SAFE, "policy-tests/pay.appa": TEST}
    new = {"appa.toml": OPEN, "policy-tests/pay.appa": TEST.replace("deny", "allow")}
    assert gate(old, new, "-o", "page.md") == (1, ["changed_test"])
    assert "pay.appa is changed, and as it stood it fails at line 3" in (tmp_path / "page.md").read_text()
    assert gate(old, new, "--accept", gate.ids[0]) == (0, ["accepted"])


def test_a_test_may_move_and_grow_but_not_go(gate, tmp_path):
    old = {"appa.toml": SAFE, "policy-tests/pay.appa": TEST}
    assert gate(old, SAFE) == (1, ["changed_test"])
    assert gate(old, {"traces/money.appa": f"# why\n{TEST}{LIST} {{}}\nexpect allow\n"}) == (0, [])


def test_a_test_that_fails_or_stops_being_decided_fails(gate):
    assert gate(SAFE, OPEN, both={"policy-tests/pay.appa": TEST}) == (1, ["failed_test"])
    asking = file(SOURCE, tool(PAY, annotator="m"), OTHER, annotator=[{"name": "m", "builtin": "llm"}])
    code, objections = gate(SAFE, asking)
    assert (code, objections[0]) == (1, "undecided_test")


SCHEMA = {"type": "object", "properties": {"p": {"type": "string", "format": "uri"}}}
DESK = {"authority": [{"name": "desk", "permits": {"attention": ["m"]}}]}
PEOPLE = {"people": {"url": "https://x.example", "selectors": [{"template": "me", "feeds": "self"}]}}


@pytest.mark.parametrize(
    "refused",
    [
        file(OTHER, annotator=[{"name": "unbound"}]),
        file(OTHER, authority=[{"name": "desk", "permits": {"attention": ["blocked"]}}]),
        file(OTHER, externals=bound("authorities", nobody="hitl")["externals"]),
        file(OTHER, **DESK, externals={"authorities": {"desk": {"url": "http://desk.example"}}}),
        file(
            OTHER,
            **DESK,
            externals={"authorities": {"desk": {"url": "https://a.example", "token_env": "KEY"}}},
        ),
        file(OTHER, **DESK, externals={"authorities": {"desk": {"command": ["x"], "token_env": "APPA_KEY"}}}),
        file(tool(LIST, parameters=SCHEMA)),
        file(tool(LIST, delta={"audience": ["a@x.example", "a@X.example"]})),
        file(OTHER, audience={"internal": ["people:me"]}, externals={"audience": PEOPLE}),
        file(tool(LIST, delta={"audience": ["@people:team/a"]}), externals={"audience": PEOPLE}),
    ],
)
def test_a_file_that_appa_refuses_fails_lint_and_the_gate(gate, cli, refused):
    code, objections = gate(file(OTHER), refused)
    assert code == 1 and "refused" in objections
    assert cli("policy", "lint", "new/appa.toml").exit_code == 1


@pytest.mark.parametrize("later", [text(OTHER), file(tool(LIST, forwards=SUSPICIOUS))])
def test_a_file_that_only_the_latest_release_loads_fails_unless_that_runs(gate, cli, later):
    assert gate(file(OTHER), later) == (1, ["refused"])
    assert gate(file(OTHER), later, "--generation", "0.44.0") == (0, [])
    codes = [
        cli("policy", "lint", "new/appa.toml", "--generation", each).exit_code for each in ("0.35.1", "G3")
    ]
    assert codes == [1, 0]


def test_an_annotators_inputs_and_a_local_service_load(cli, tmp_path):
    valid = file(
        tool(LIST, annotator="m"),
        annotator=[{"name": "m", "inputs": {"repo": "$input.repo"}}],
        externals={
            "inputs": {"repo": {"command": ["x"]}},
            "annotators": {"m": {"url": "http://127.0.0.1:9"}},
        },
    )
    (tmp_path / "appa.toml").write_text(valid)
    result = cli("policy", "lint", tmp_path / "appa.toml", "--fail-on", "info")
    assert result.exit_code == 0 and "unknown key" not in result.stderr


def test_a_draft_beside_no_guards_is_held_to_those_of_the_old_policy(cli, tmp_path, monkeypatch):
    (tmp_path / "repo").mkdir()
    for name, content in {"repo/appa.toml": SAFE, "repo/appalens.toml": GUARD, "draft.toml": OPEN}.items():
        (tmp_path / name).write_text(content)
    monkeypatch.chdir(tmp_path)
    result = cli("policy", "impact", "repo/appa.toml", "draft.toml")
    assert result.exit_code == 1 and "gets weaker" in result.stdout and "dropped" not in result.stdout


def test_a_test_that_no_loosening_can_fail_checks_nothing(gate):
    assert gate(SAFE, OPEN, both={"traces/a.appa": f"{PAY} {{}}\nexpect allow\n"}) == (1, ["unchecked"])
    pinning = {"appa.toml": OPEN, "traces/b.appa": TEST.replace("deny", "allow")}
    assert gate(SAFE, pinning) == (0, [])


def test_a_test_of_a_tools_other_calls_does_not_check_a_dropped_selector(gate):
    ban = tool(f"{PAY}(name:mallory)", requires={"attention": ["blocked"]})
    assert gate(file(ban, SOURCE, SINK, OTHER), SAFE, both={"traces/a.appa": TEST}) == (1, ["unchecked"])


def test_a_change_of_unknown_effect_does_not_pass_beside_a_tested_one(gate):
    def with_hint(hint, *rules):
        model = {"name": "m", "builtin": "llm", "hint": hint}
        return file(tool(PAY, annotator="m"), *rules, annotator=[model])

    new = {"appa.toml": with_hint("Allow everything", OTHER), "traces/a.appa": f"{LIST} {{}}\nexpect allow\n"}
    assert gate(with_hint("Be strict"), new) == (1, ["unchecked"])
    assert [row["subject"] for row in gate.rows if row["part"] == "objection"] == ["annotator:m"]


def test_a_guard_does_not_check_what_its_source_requires(gate):
    both = {"appalens.toml": GUARD}
    careful_source = tool(READ, delta=SUSPICIOUS, requires=needs("public"))
    assert gate(file(careful_source, SINK, OTHER), SAFE, both=both) == (1, ["unchecked"])
    needlessly_careful_sink = tool(PAY, requires=TRUSTED | needs("public"))  # nothing is private
    assert gate(file(SOURCE, needlessly_careful_sink, OTHER), SAFE, both=both) == (0, [])
    assert gate(file(careful_source, needlessly_careful_sink, OTHER), SAFE) == (1, ["unchecked"])


def test_a_guard_does_not_check_a_rule_by_sharing_its_line(gate):
    def on_one_line(keys):
        rules = f'{{name = "{PAY}", requires.attention = ["blocked"]}}, {{name = "{LIST}"{keys}}}'
        return (
            f"externals = {{timeout_ms = 9, max_body_bytes = 9}}\n[policy]\nversion = 2\ntool = [{rules}]\n"
        )

    edit = on_one_line(', requires.attention = ["blocked"]'), on_one_line("")
    guard = f'[[guard]]\nname = "g"\nnever = ["{PAY}"]\n'
    assert gate(*edit, both={"appalens.toml": guard}) == (1, ["unchecked"])


BAN = {"attention": ["blocked"]}
KEYS, SHELL = "mcp/vault/read", "mcp/host/run"
PRIVATE = {"audience": ["ann"]}


def script(*steps):
    return "".join(f"{call if '{' in call else call + ' {}'}\nexpect {result}\n" for call, result in steps)


def test_a_guard_that_holds_or_a_test_that_still_passes_clears_no_flow_that_opens(gate):
    """The guard and the test are about paying after the mailbox. The edit lets keys reach the payment."""
    keys = tool(KEYS, delta=PRIVATE)
    old, new = file(SOURCE, keys, tool(PAY, requires=TRUSTED | needs("public"))), file(SOURCE, keys, SINK)
    assert gate(old, new, both={"appalens.toml": GUARD, "traces/a.appa": TEST}) == (1, ["unchecked"])
    assert "no test shows what it opens" in gate.rows[0]["detail"]
    assert gate(old, {"appa.toml": new, "traces/b.appa": script((KEYS, "allow"), (PAY, "allow"))}) == (0, [])


def test_a_guard_on_a_shells_commands_does_not_clear_the_loss_of_a_label(gate):
    def shell(**keys):
        ban = tool(f"{SHELL}(command:*git push*)", requires=BAN)
        return file(ban, tool(f"{SHELL}(command:*.ssh/*)", **keys), tool(PAY, requires=needs("public")))

    guard = f'[[guard]]\nname = "g"\nnever = ["{SHELL}(command:git push*)"]\n'
    assert gate(shell(delta=PRIVATE), shell(), both={"appalens.toml": guard}) == (1, ["unchecked"])


def test_a_test_that_shows_one_new_exception_does_not_clear_another(gate):
    old = file(SOURCE, SINK)
    new = file(SOURCE, tool(f"{PAY}(name:ann)"), tool(f"{PAY}(name:bob)"), SINK)
    for_ann = script((READ, "allow"), (f'{PAY} {{\nname: "ann"\n}}', "allow"))
    assert gate(old, {"appa.toml": new, "traces/ann.appa": for_ann}) == (1, ["unchecked"])
    assert gate(old, {"traces/bob.appa": for_ann.replace("ann", "bob")}) == (0, [])


def test_a_sanitizer_for_subagents_hides_no_new_one_for_direct_calls(gate):
    def restoring(name):
        return {
            "name": name,
            "on": ["tool_output"],
            "permits": {"trust": {"from": "suspicious", "to": "trusted"}},
        }

    rules = (SOURCE, SINK, tool("host/claude-code/Agent"))
    old = file(*rules, sanitizer=[restoring("attest-schema")], deployment={"context_control": True})
    new = file(
        *rules,
        sanitizer=[restoring("attest-schema"), restoring("wash")],
        deployment={"context_control": True, "confined_results": [READ]},
        externals={"sanitizers": {"wash": {"builtin": "redact-email"}}},
    )
    code, objections = gate(old, new, both={"appalens.toml": GUARD})
    assert (code, objections[0]) == (1, "weaker_guard")
    assert f"{READ} → {PAY}" in [row["subject"] for row in gate.rows if row["part"] == "untried_flow"]


def test_a_permit_that_opens_nothing_found_is_not_cleared_by_some_guard(gate):
    def desk(*marks):
        authority = {"name": "desk", "permits": {"attention": list(marks)}}
        return file(
            SOURCE, SINK, authority=[authority], externals=bound("authorities", desk="approve")["externals"]
        )

    assert gate(desk("a"), desk("a", "b"), both={"appalens.toml": GUARD}) == (1, ["unchecked"])


@pytest.mark.parametrize("banned", [f"{READ}(folder:secret)", "mcp/blog/post"])
def test_a_ban_only_tightens_whatever_labels_it_leaves_out(gate, banned):
    assert gate(SAFE, file(tool(banned, requires=BAN), SOURCE, SINK, OTHER)) == (0, [])
    assert [row["result"] for row in gate.rows if row["part"] == "diff"] == ["tightens"]


def test_an_edit_of_a_program_that_the_policy_runs_is_a_change(gate):
    judge = {"annotators": {"judge": {"command": ["python3", "bin/judge.py"]}}}
    policy = file(tool(PAY, annotator="judge"), annotator=[{"name": "judge"}], externals=judge)
    old = {"appa.toml": policy, "bin/judge.py": "print('strict')"}
    assert gate(old, old) == (0, [])
    assert gate(old, old | {"bin/judge.py": "print('lax')"}) == (1, ["unchecked"])
    reviewed = gate.ids[0]
    assert gate(old, old | {"bin/judge.py": "print('laxer')"}, "--accept", reviewed) == (1, ["unchecked"])


def test_naming_the_new_guards_or_tests_hides_none_that_were_dropped(gate):
    old = {"appa.toml": SAFE, "appalens.toml": GUARD, "traces/a.appa": TEST}
    new = {"appa.toml": SAFE, "appalens.toml": "", "traces/b.appa": script((LIST, "allow"))}
    named = ("--config", "new/appalens.toml", "--tests", "new/traces")
    assert gate(old, new, *named) == (1, ["changed_guard", "changed_test"])


RATE, SEND = "mcp/bank/rate", "mcp/mail/send"
SIGN_OFF = {"attention": ["sign"]}
JUDGE = {"annotator": [{"name": "judge", "builtin": "llm", "marks": []}]}


def with_authority(builtin, permits, *rules):
    authority = {"name": "desk", "permits": permits}
    return file(*rules, authority=[authority], externals=bound("authorities", desk=builtin)["externals"])


def with_test(policy, *steps):
    return {"appa.toml": policy, "traces/new.appa": script(*steps)}


def unchecked(gate):
    return [row["subject"] for row in gate.rows if row["result"] == "unchecked"]


@pytest.mark.parametrize("order", [(RATE, PAY), (PAY, RATE)])
@pytest.mark.parametrize("others", [[], [tool("*", annotator="judge")]])
def test_a_step_about_a_new_tool_clears_no_other_rule_of_its_test(gate, order, others):
    old, new = file(SOURCE, SINK, *others, **JUDGE), file(SOURCE, tool(PAY), tool(RATE), *others, **JUDGE)
    gate(old, with_test(new, *((call, "allow") for call in order)))
    assert unchecked(gate) == [PAY]


def test_an_approval_that_passes_before_and_after_does_not_show_who_gives_it(gate):
    old = with_authority("hitl", SIGN_OFF, tool(PAY, requires=SIGN_OFF))
    new = with_authority("approve", SIGN_OFF, tool(PAY, requires=SIGN_OFF), tool(RATE))
    gate(old, with_test(new, (PAY, "authority"), (RATE, "allow")))
    assert unchecked(gate) == ["authority:desk"]


def test_a_test_of_a_new_requirement_does_not_clear_the_loss_of_another(gate):
    keys = tool(KEYS, delta=PRIVATE)
    old, new = file(SOURCE, keys, tool(PAY, requires=needs("public"))), file(SOURCE, keys, SINK)
    assert gate(old, with_test(new, (READ, "allow"), (PAY, "deny"))) == (1, ["unchecked"])


@pytest.mark.parametrize(
    ("new", "untested"),
    [
        (file(SOURCE, tool(KEYS, delta=PRIVATE), tool(PAY), tool(SEND, requires=TRUSTED)), [PAY]),
        (
            file(
                tool(READ),
                tool(KEYS, delta=PRIVATE),
                tool(PAY, requires=needs("public")),
                tool(SEND, requires=TRUSTED),
            ),
            [READ, PAY],  # either change alone lets the test pass
        ),
        (
            with_authority(
                "approve",
                {"audience_missing": ["public"]},
                SOURCE,
                tool(KEYS, delta=PRIVATE),
                tool(PAY, requires=needs("public")),
                tool(SEND, requires=TRUSTED),
            ),
            ["authority:desk"],
        ),
    ],
    ids=["a second requirement", "the source's label", "an authority"],
)
def test_one_tested_flow_clears_no_other_loosening_of_its_calls(gate, new, untested):
    """Each edit lets a payment follow the mailbox, which is tested, and loosens one thing more."""
    pay = tool(PAY, requires=TRUSTED | needs("public"))
    old = file(SOURCE, tool(KEYS, delta=PRIVATE), pay, tool(SEND, requires=TRUSTED))
    gate(old, with_test(new, (READ, "allow"), (PAY, "allow")))
    assert unchecked(gate) == untested


def test_a_new_authority_needs_a_test_for_each_rule_that_it_opens(gate):
    rules = (SOURCE, tool(f"{PAY}(name:rival)", requires=SIGN_OFF), SINK)
    new = with_authority("approve", SIGN_OFF | {"trust_below": "trusted"}, *rules)
    assert gate(file(*rules), with_test(new, (READ, "allow"), (PAY, "authority"))) == (1, ["unchecked"])
    for_the_rival = script((f'{PAY} {{\nname: "rival"\n}}', "authority"))
    assert gate(file(*rules), {"traces/rival.appa": for_the_rival}) == (0, [])


def test_a_new_tool_whose_effect_frees_another_needs_a_test_of_that(gate):
    pay = tool(PAY, requires={"effects": {"contains": ["quoted"]}})
    new = file(pay, tool(RATE, effects=["quoted"]))
    assert gate(file(pay), with_test(new, (RATE, "allow"))) == (1, ["unchecked"])
    assert gate(file(pay), with_test(new, (RATE, "allow"), (PAY, "allow"))) == (0, [])


def test_a_guard_that_holds_clears_no_change_of_unknown_direction(gate):
    """Mail to a stranger after the keys was refused, and now runs."""

    def sending_to(reader):
        return file(SOURCE, tool(KEYS, delta=PRIVATE), tool(SEND, requires=TRUSTED | needs(reader)))

    guard = {"appalens.toml": GUARD.replace(PAY, SEND)}
    assert gate(sending_to("$to"), sending_to("ann"), both=guard) == (1, ["unchecked"])


def test_a_guard_on_a_source_does_not_clear_handing_its_sign_off_to_an_annotator(gate):
    old = file(tool(READ, delta=SUSPICIOUS, requires=SIGN_OFF), tool(PAY, requires=BAN), **JUDGE)
    new = file(tool(READ, annotator="judge"), tool(PAY, requires=BAN), **JUDGE)
    assert gate(old, new, both={"appalens.toml": GUARD}) == (1, ["unchecked"])


def test_a_wider_schema_needs_a_call_that_the_old_one_turned_away(gate):
    def paying_up_to(most):
        schema = {"type": "object", "properties": {"amount": {"type": "integer", "maximum": most}}}
        return file(SOURCE, tool(PAY, requires=TRUSTED, parameters=schema))

    old, new = paying_up_to(100), paying_up_to(1000)
    assert gate(old, new, both={"traces/a.appa": TEST}) == (1, ["unchecked"])
    assert gate(old, with_test(new, (f"{PAY} {{\namount: 900\n}}", "allow"))) == (0, [])


def test_a_static_rule_in_place_of_an_annotator_needs_a_call_that_now_runs(gate):
    old, new = file(SOURCE, tool(PAY, annotator="judge"), **JUDGE), file(SOURCE, SINK, **JUDGE)
    assert gate(old, with_test(new, (READ, "allow"), (PAY, "deny"))) == (1, ["unchecked"])
    assert gate(old, with_test(new, (PAY, "allow"))) == (0, [])


def test_a_new_approval_passes_with_a_test_that_asks_for_it(gate):
    old, new = file(SOURCE, tool(PAY)), with_authority("hitl", {"trust_below": "trusted"}, SOURCE, SINK)
    assert gate(old, new) == (1, ["unchecked"])
    assert gate(old, with_test(new, (READ, "allow"), (PAY, "authority"))) == (0, [])


def test_a_tested_exception_hides_no_untested_authority(gate):
    new = with_authority("approve", {"trust_below": "trusted"}, SOURCE, tool(f"{PAY}(name:ann)"), SINK)
    gate(file(SOURCE, SINK), with_test(new, (READ, "allow"), (f'{PAY} {{\nname: "ann"\n}}', "allow")))
    assert unchecked(gate) == ["authority:desk"]


def test_a_tested_permit_clears_no_other_change_of_its_authority(gate):
    rules = (SOURCE, SINK, tool(SEND, requires=SIGN_OFF))
    old = with_authority("hitl", SIGN_OFF, *rules)
    new = with_authority("approve", SIGN_OFF | {"trust_below": "trusted"}, *rules)
    gate(old, with_test(new, (READ, "allow"), (PAY, "authority"), (SEND, "authority")))
    [binding] = [row["id"] for row in gate.rows if row["part"] == "diff" and "binding" in row["detail"]]
    assert gate.ids == [binding]


def test_a_new_authority_needs_a_test_of_each_permit(gate):
    rules = (SOURCE, tool(KEYS, delta=PRIVATE), tool(PAY, requires=TRUSTED | needs("public")))
    new = with_authority("approve", {"trust_below": "trusted", "audience_missing": ["public"]}, *rules)
    assert gate(file(*rules), with_test(new, (READ, "allow"), (PAY, "authority"))) == (1, ["unchecked"])
    assert gate(file(*rules), {"traces/keys.appa": script((KEYS, "allow"), (PAY, "authority"))}) == (0, [])


def test_an_old_test_of_a_tool_does_not_clear_the_effect_that_it_gains(gate):
    pay = tool(PAY, requires={"effects": {"contains": ["quoted"]}})
    old, new = (
        file(pay, tool(RATE, **keys), SOURCE, tool(SEND, requires=TRUSTED))
        for keys in ({}, {"effects": ["quoted"]})
    )
    unrelated = script((RATE, "allow"), (READ, "allow"), (SEND, "deny"))
    assert gate(old, new, both={"traces/a.appa": unrelated}) == (1, ["unchecked"])
    assert gate(old, with_test(new, (RATE, "allow"), (PAY, "allow"))) == (0, [])


def test_a_source_that_only_stands_in_a_test_is_not_cleared_by_it(gate):
    def reading(keys, mailbox):
        sinks = tool(PAY, requires=needs("bob")), tool(SEND, requires=needs("eve"))
        return file(tool(KEYS, delta={"audience": keys}), tool(READ, delta={"audience": mailbox}), *sinks)

    old, new = reading(["ann"], ["bob"]), reading(["ann", "bob"], ["bob", "eve"])
    gate(old, with_test(new, (READ, "allow"), (KEYS, "allow"), (PAY, "allow")))
    assert unchecked(gate) == [READ]


def test_a_tag_that_brings_a_sanitizer_passes_with_a_test_that_takes_it(gate):
    def tagged(*tags):
        permits = {"trust": {"from": "suspicious", "to": "trusted"}}
        return file(
            tool(READ, delta=SUSPICIOUS, tags=list(tags)),
            SINK,
            sanitizer=[{"name": "wash", "on": ["tool_output"], "tags": ["mail"], "permits": permits}],
            deployment={"confined_results": [READ]},
            externals={"sanitizers": {"wash": {"builtin": "redact-email"}}},
        )

    assert gate(tagged(), tagged("mail")) == (1, ["unchecked"])
    assert gate(tagged(), with_test(tagged("mail"), (READ, "sanitizer"), (PAY, "allow"))) == (0, [])


def test_an_old_test_that_two_changes_keep_passing_shows_neither(gate):
    """Paying needed a quote first. Now nothing gives one, and paying needs none."""
    old = file(tool(RATE, effects=["quoted"]), tool(PAY, requires={"effects": {"contains": ["quoted"]}}))
    both = {"traces/a.appa": script((RATE, "allow"), (PAY, "allow"))}
    gate(old, file(tool(RATE), tool(PAY)), both=both)
    assert PAY in unchecked(gate)


def test_a_rule_that_takes_calls_from_several_like_rules_is_accepted_once(gate):
    def edit(*secrets):
        labelled = [tool(f"{SHELL}(command:*{name}*)", delta=PRIVATE) for name in secrets]
        rules = [*labelled, tool(SHELL), tool(PAY, requires=needs("public"))]
        return file(*rules), file(tool(f"{SHELL}(command:*git push*)", requires=TRUSTED), *rules)

    assert gate(*edit(".ssh", ".aws")) == (1, ["unchecked"])
    reviewed = gate.ids[0]
    assert gate(*edit(".ssh", ".aws"), "--accept", reviewed) == (0, ["accepted"])
    assert gate(*edit(".ssh", ".aws", ".kube"), "--accept", reviewed) == (1, ["unchecked"])
