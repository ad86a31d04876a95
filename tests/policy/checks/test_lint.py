import json

import pytest
from policy_texts import SUSPICIOUS, TRUSTED, bound, needs, policy, text, tool
from telemetry import Traffic

from appalens.policy.checks.lint import lint_policy

T = "mcp/mail/send"
MARKED = tool(T, requires={"attention": ["look"]})
AFTER_TESTS = tool(T, requires={"effects": {"contains": ["tested"]}})
FLOOR = {"trust_below": "trusted"}
PERSON = bound("authorities", a="hitl")
BATTERY = {"b.toml": text(tool(T + "(body:*secret*)", requires=needs("self")), tool(T))}


def approver(**permits):
    return [{"name": "a", "permits": permits}]


def over_battery(*rules):
    return policy(*rules, top={"include": ["b.toml"]}, files=BATTERY)


def starting(label, *rules, **keys):
    return policy(*rules, deployment={"starting_label": label}, **keys)


def found(table):
    return [" ".join(filter(None, row)) for row in table.select("severity", "code", "place").rows()]


CASES = {
    "a selector after a plain rule": (
        policy(tool(T), tool(T + "(to:a)")), ["warning hidden-rule appa.toml:5"],
    ),
    "a selector inside another": (
        policy(tool(T + "(to:a*)"), tool(T + "(to:ab*,cc:c)"), tool(T + "(to:b)")),
        ["warning hidden-rule appa.toml:5"],
    ),
    "another spelling": (
        policy(tool("Bash"), tool("host/claude-code/Bash")), ["warning hidden-rule appa.toml:5"],
    ),
    "a short name after one server": (policy(tool(T), tool("send")), []),
    "a plain root rule over a battery": (
        over_battery(tool(T)), ["warning hides-battery-rule appa.toml:5", "info hidden-rule b.toml:5"],
    ),
    "an exception over a battery": (
        over_battery(tool(T + "(to:bo)")), ["info hides-battery-rule appa.toml:5"],
    ),
    "a stricter copy of a battery rule": (
        over_battery(tool(T + "(body:*secret*)", requires=needs("public"))), ["info hidden-rule b.toml:4"],
    ),
    "a mark that nobody grants": (policy(MARKED), ["error unmeetable appa.toml:4"]),
    "a granted mark": (policy(MARKED, authority=approver(attention=["*"]), top=PERSON), []),
    "the blocked mark": (policy(tool(T, requires={"attention": ["blocked"]})), []),
    "an effect that nothing emits": (policy(AFTER_TESTS), ["error unmeetable appa.toml:4"]),
    "an emitted effect": (policy(AFTER_TESTS, tool("mcp/ci/test", effects=["tested"])), []),
    "an effect of a hidden rule": (
        policy(AFTER_TESTS, tool(T, effects=["tested"])),
        ["error unmeetable appa.toml:4", "warning hidden-rule appa.toml:5"],
    ),
    "two rules that wait for each other": (
        policy(
            AFTER_TESTS | {"effects": ["sent"]},
            tool("mcp/ci/test", effects=["tested"], requires={"effects": {"contains": ["sent"]}}),
        ),
        ["error unmeetable appa.toml:4", "error unmeetable appa.toml:5"],
    ),
    "a waived effect": (
        policy(AFTER_TESTS, authority=approver(prior_effects_containing=["tested"]), top=PERSON), [],
    ),
    "a floor above the start": (
        starting(SUSPICIOUS, tool(T, requires=TRUSTED)), ["error unmeetable appa.toml:5"],
    ),
    "a covered floor": (
        starting(SUSPICIOUS, tool(T, requires=TRUSTED), authority=approver(**FLOOR), top=PERSON),
        [],
    ),
    "readers beyond the start": (
        starting({"audience": ["internal"]}, tool(T, requires=needs("public"))),
        ["error unmeetable appa.toml:5"],
    ),
    "a floor above its own delta": (
        policy(tool(T, requires=TRUSTED, delta=SUSPICIOUS)), ["warning unmeetable appa.toml:4"],
    ),
    "within under G3": (
        policy(tool(T, requires={"audience": {"within": ["self"]}}), generation="G3"),
        ["warning ignored-within appa.toml:4"],
    ),
    "a shell pipe": (policy(tool(T + "(command:*| sh)")), ["warning selector-pipe appa.toml:4"]),
    "approve": (
        policy(MARKED, authority=approver(attention=["look"]), top=bound("authorities", a="approve")),
        ["warning always-approves appa.toml:4"],
    ),
    "no binding": (
        policy(MARKED, authority=approver(attention=["look"])), ["warning unbound-authority appa.toml:3"],
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", CASES)
def test_lints_of_the_text(name):
    loaded, expected = CASES[name]
    assert found(lint_policy(loaded)) == expected


def test_newly_declared_tools_with_no_requirement():
    old = policy(tool("host/claude-code/Read"), tool("WebFetch", delta=SUSPICIOUS))
    new = policy(
        tool("Read"), tool("WebFetch", delta=SUSPICIOUS), tool(T), tool("mcp/git/push", requires=TRUSTED)
    )
    assert found(lint_policy(new, against=old)) == ["warning no-requirement appa.toml:6"]
    alone = lint_policy(new)
    assert alone.is_empty() and T in alone.notes[-1]


def test_lints_of_the_traffic(cli, load, tmp_path):
    path = tmp_path / "appa.toml"
    path.write_text(text(tool("Read"), tool("Edit"), tool(T)))

    def lint(*words):
        result = cli("policy", "lint", path, "--format", "json", *words)
        return result.exit_code, [(row["code"], row["subject"]) for row in json.loads(result.stdout)]

    assert lint() == (0, [])
    traffic = Traffic().check("a", "host/claude-code/Read", policy="p2")
    load(
        *traffic.check("a", T, error="undeclared_tool")
        .check("b", "mcp/x/y", error="undeclared_tool")
        .documents()
    )
    assert lint() == (0, [("undeclared-tool", "mcp/x/y"), ("no-requirement", T), ("unused-rule", "Edit")])
    assert lint("--policy", "p2") == (0, [("no-requirement", T), ("unused-rule", "Edit"), ("unused-rule", T)])
    assert lint("--no-traffic") == (0, [])
    assert lint("--fail-on", "warning")[0] == 1
    assert cli("policy", "lint", path, "--db", tmp_path / "gone.duckdb").exit_code == 2


def test_an_error_exits_1_and_an_unknown_key_warns(cli, tmp_path):
    (tmp_path / "appa.toml").write_text(text(MARKED | {"colour": "red"}))
    result = cli("policy", "lint", tmp_path / "appa.toml")
    assert result.exit_code == 1 and "needs the mark look, and no authority covers that" in result.stdout
    assert "warning: appa.toml:4: unknown key 'colour' is ignored" in result.stderr
    assert cli("policy", "lint", tmp_path / "appa.toml", "--fail-on", "never").exit_code == 0


@pytest.mark.parametrize(
    ("name", "codes"), [("claude-code-default", ["shadows-rule"]), ("slack-battery", [])]
)
def test_the_reference_policies_have_one_flaw(lens, samples, name, codes):
    """The default policy's rules for credential files take any push that names one."""
    assert lens.policy_lint(samples / "appa-policies" / name / "appa.toml")["code"].to_list() == codes


@pytest.mark.parametrize(("mark", "codes"), [("blocked", ["hides-battery-rule"]), ("ok", [])])
def test_an_exception_to_a_plain_battery_rule_is_reported_only_if_that_is_a_ban(mark, codes):
    battery = text(tool("mcp/db/drop", requires={"attention": [mark]}))
    root = policy(tool("mcp/db/drop(table:tmp*)"), top={"include": ["b.toml"]}, files={"b.toml": battery})
    assert [code for code in lint_policy(root)["code"] if code != "unmeetable"] == codes
