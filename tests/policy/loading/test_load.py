import itertools
import re

import pytest
from policy_texts import SUSPICIOUS, TRUSTED, bound, needs, policy, text, tool

from appalens.errors import InputError, UsageError
from appalens.policy.evaluation.evaluate import Evaluator
from appalens.policy.loading.load import after_cap_gap, load_policy, load_texts
from appalens.policy.model.answers import MAYBE, NO, YES
from appalens.policy.model.releases import FROM_0_25, FROM_0_44, versions
from appalens.policy.model.selectors import Selector

AWKWARD = '''\
# [[policy.tool]] in a comment
[policy]
version = 2

[[policy.tool]]
name = "mcp/a/one"
description = """
[[policy.tool]]
name = "not a rule" \\""""

[policy.tool.requires]
trust = 'trusted'  # ]

[[ "policy" . tool ]]
name = 'mcp/a/two(text:\\*#[x])'
delta.audience = [
  "élise@Example.COM",
]
parameters = { default = 1979-05-27 07:32:00.5, maximum = 1.5e3 }
[[policy.tool]]
name = "mcp/a/three"
'''


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode())
    return folder / next(iter(files))


def listed(loaded):
    return [f"{rule.tool}{rule.selector} {rule.place}" for rule in loaded.rules]


@pytest.mark.parametrize("saved", [AWKWARD, "\ufeff" + AWKWARD.replace("\n", "\r\n"), AWKWARD.rstrip()])
def test_each_rule_has_the_line_of_its_header(tmp_path, saved):
    loaded = load_policy(write(tmp_path, {"mes règles/appa.toml": saved}))
    assert [str(rule.place) for rule in loaded.rules] == ["appa.toml:5", "appa.toml:14", "appa.toml:20"]
    assert loaded.rules[0].requires.trust == "trusted"
    assert loaded.rules[1].delta.audience == {"élise@example.com"}
    assert loaded.texts == {"appa.toml": saved}
    assert loaded.warnings == ()


def test_root_rules_come_first_then_includes_in_order(tmp_path):
    root = write(tmp_path, {
        "appa.toml": text(tool("mcp/x/root"), top={"include": ["z.toml", "more/*.toml", "more/a.toml"]}),
        "z.toml": text(tool("mcp/x/z")),
        **{f"more/{name}.toml": text(tool(f"mcp/x/{name}")) for name in ("c", "b", "a", ".hidden")},
    })  # fmt: skip
    (tmp_path / "more/link.toml").symlink_to(tmp_path / "z.toml")
    loaded = load_policy(root)
    assert listed(loaded) == [
        "mcp/x/root appa.toml:5", "mcp/x/z z.toml:4",
        "mcp/x/b more/b.toml:4", "mcp/x/c more/c.toml:4", "mcp/x/a more/a.toml:4",
    ]  # fmt: skip
    assert listed(load_texts(loaded.texts, loaded.root)) == listed(loaded)


def test_a_battery_is_sought_in_the_batteries_folders_before_beside_the_root(tmp_path, monkeypatch):
    root = write(tmp_path, {
        "appa.toml": text(top={"include": ["batteries/chat/appa.toml"]}),
        "batteries/chat/appa.toml": text(tool("mcp/chat/beside")),
        "env/chat/appa.toml": text(tool("mcp/chat/env")),
        "flag/chat/appa.toml": text(tool("mcp/chat/flag")),
    })  # fmt: skip
    monkeypatch.delenv("APPA_BATTERIES_DIR", raising=False)
    assert load_policy(root).rules[0].tool == "mcp/chat/beside"
    monkeypatch.setenv("APPA_BATTERIES_DIR", f"{tmp_path / 'absent'}:{tmp_path / 'env'}")
    assert load_policy(root).rules[0].tool == "mcp/chat/env"
    assert load_policy(root, batteries_dir=tmp_path / "flag").rules[0].tool == "mcp/chat/flag"


def test_the_root_replaces_an_included_annotator_and_an_unbound_included_sanitizer_is_dropped():
    permits = {"trust": {"from": "suspicious", "to": "trusted"}}
    battery = text(
        annotator=[{"name": "judge", "ranks": ["suspicious"], "marks": []}],
        sanitizer=[{"name": name, "on": ["tool_output"], "permits": permits} for name in ("used", "idle")],
    )
    top = {"include": ["b.toml"]} | bound("sanitizers", used="llm")
    loaded = policy(annotator=[{"name": "judge", "ranks": []}], top=top, files={"b.toml": battery})
    assert (loaded.annotators["judge"].ranks, loaded.annotators["judge"].marks) == (set(), None)
    assert list(loaded.sanitizers) == ["used"]


def test_aliases_copy_a_rule_in_place():
    target = {"name": "mcp/crm/mail", "args": {"to": "recipient"}, "confined": True}
    aliases = {
        "mcp": {"crm": ["eu", "us"]},
        "host": {"claude-code": ["ide"]},
        "tool": {"mail": {"send": [target]}},
    }
    loaded = policy(
        tool("mcp__crm__get"),
        tool("tool/mail/send(to:*@x)", requires=needs("$to")),
        tool("tool/mail/unmapped"),
        tool("Bash"),
        top={"aliases": aliases},
    )
    assert listed(loaded) == [
        "mcp/eu/get appa.toml:5", "mcp/us/get appa.toml:5",
        "mcp/eu/mail(recipient:*@x) appa.toml:6", "mcp/us/mail(recipient:*@x) appa.toml:6",
        "host/ide/Bash appa.toml:8",
    ]  # fmt: skip
    assert loaded.rules[2].requires.contains == {"$recipient"}
    assert list(loaded.confined) == ["mcp/eu/mail", "mcp/us/mail"]


@pytest.mark.parametrize(
    ("names", "host", "called", "declared"),
    [
        (["Bash"], None, "host/claude-code/Bash", YES),
        (["Bash"], None, "mcp/shell/Bash", NO),
        (["Bash"], "kagent", "mcp/shell/Bash", YES),
        (["mcp__crm__get__case"], None, "mcp/crm/get__case", YES),
        (["mcp__crm__get_case"], "kagent", "mcp/crm/get_case", NO),
        (["get_pods"], None, "mcp/k8s/get_pods", YES),
        (["get_pods"], None, "host/kagent-gate/get_pods", YES),
        (["get_pods"], None, "agent/ops/get_pods", NO),
        (["get_pods"], "claude-code", "mcp/k8s/get_pods", NO),
        (["get_pods", "Bash"], None, "mcp/k8s/get_pods", MAYBE),
        (["crm__get_case"], None, "mcp/crm/get_case", YES),
        (["crm__get_case", "weather"], None, "host/archestra/weather", YES),
        (["crm__get_case", "weather"], None, "mcp/sky/weather", NO),
        (["crm__get_case"], "claude-code", "mcp/crm/get_case", NO),
    ],
)
def test_host_spellings(names, host, called, declared):
    evaluator = Evaluator(policy(*map(tool, names), host=host))
    assert evaluator.check(evaluator.start, called).undeclared.negated is declared


def test_server_makes_a_short_name_canonical():
    assert policy(tool("get_case(queue:a)", server="crm")).candidates("mcp/crm/get_case")


@pytest.mark.parametrize(
    ("rule", "top", "loading"),
    [
        (tool("mcp/a/b"), {}, "0.25 and later"),
        (tool("mcp/a/b", requires={"audience": {"within": ["self"]}}), {}, "0.25 and later"),
        (tool("mcp/a/b(host:x|y)"), {}, "0.25 and later"),
        (tool("mcp/a/b"), {"server_aliases": {"a": ["c"]}}, "0.25 and later"),
        (tool("mcp/a/b"), {"externals": {"context": {"repo": {"command": ["x"]}}}}, "0.29 and later"),
        (tool("mcp/a/b", forwards=SUSPICIOUS), {}, "0.44 and later"),
        (tool("mcp/a/b", annotator="judge", requires=TRUSTED), {}, "0.44 and later"),
        (tool("mcp/a/b"), {"include": ["none/*.toml"]}, "0.44 and later"),
        (tool("mcp/a/b"), {"aliases": {"mcp": {"a": ["c"]}}}, "0.44 and later"),
        (tool("mcp/a/b", recorder="log"), {"server_aliases": {"a": ["c"]}}, "0.44 and later"),
    ],
)
def test_every_release_that_loads_the_file_counts(rule, top, loading):
    assert versions(policy(rule, top=top).releases) == f"OpenAPPA {loading}"


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ("0.35.1", "0.29 to 0.43"),
        (" v0.29", "0.29 to 0.43"),
        ("0.27.0", "0.25 to 0.43"),
        ("0.2.0", "up to 0.24"),
        ("0.44.0-rc.1", "0.44 and later"),
        ("1.0.0", "0.44 and later"),
        ("G2", "0.25 to 0.28"),
        ("g3", "0.44 and later"),
    ],
)
def test_a_version_says_which_release_runs(given, meant):
    assert (
        versions(policy(tool("mcp/a/b", forwards=SUSPICIOUS), generation=given).releases)
        == f"OpenAPPA {meant}"
    )


def test_a_recorded_cap_gap_tells_of_the_version():
    assert versions(after_cap_gap(load_texts({"a": text()}, "a")).releases) == "OpenAPPA 0.25 to 0.43"
    with pytest.raises(UsageError, match=r"such as 0\.35\.1"):
        policy(generation="G1")


def test_unknown_keys_warn_at_every_level():
    loaded = policy(tool("mcp/a/b", requires={"trsut": "trusted"}), top={"shiny": 1}, include=["x.toml"])
    ignored = "is ignored here, but APPA refuses to load a file with a key that it does not know"
    assert sorted(loaded.warnings) == [
        f"appa.toml:1: unknown key 'shiny' {ignored}",
        f"appa.toml:4: unknown key 'policy.include' {ignored}; move it above the first table",
        f"appa.toml:6: unknown key 'requires.trsut' {ignored}",
    ]


def test_a_snippet_without_the_policy_header_loads():
    assert listed(load_texts({"a.toml": 'version = 2\n[[tool]]\nname = "mcp/a/b"'}, "a.toml")) == [
        "mcp/a/b a.toml:2"
    ]


@pytest.mark.parametrize(
    ("root", "message"),
    [
        ("[policy]\nversion = 1\n[[policy.cast]]", "appa.toml:2: policy version 1 is an older dialect"),
        ("[policy]\nversion = '2'", "appa.toml:2: policy.version must be a whole number"),
        ("", "appa.toml:1: policy.version is missing"),
        ("[policy]\nversion = 2\nname = ", "appa.toml:3: not valid TOML"),
        ("[policy]\nversion = 2\n[[policy.tool]\n", "appa.toml:3: not valid TOML"),
        ("[policy]\nversion = 2\n[policy.tool]\nname = 'Bash'", "appa.toml:3: policy.tool must be a list of"),
        (text({"delta": {}}), "appa.toml:4: policy.tool.name is missing"),
        (text(tool("mcp/a/b", effects="sent")), "appa.toml:4: policy.tool.effects must be a list"),
        (text(tool("mcp/a/b", tags=[1])), "must list strings"),
        (text(tool("mcp/a/b", delta={"trust": "low"})), "choose from suspicious, trusted"),
        (text(tool("mcp/a/b", delta={"audience": []})), "at least one reader"),
        (text(tool("mcp/a/b", requires=needs("public", "bo"))), "alone"),
        (text(tool("mcp/crm/*")), "is not a tool name"),
        (text(tool(r"mcp/a/b(x:\d)")), "bad selector"),
        (text(tool("mcp/a/b(x:1,x:2)")), "appears twice"),
        (text(tool("*")), "needs an annotator"),
        (text(tool("*", annotator="a"), tool("*", annotator="a")), 'appa.toml:5: a second "*"'),
        (text(top={"include": ["gone.toml"]}), "appa.toml:1: include 'gone.toml' was not found"),
        (text(top={"include": ["batteries/x/appa.toml"]}), "give --batteries-dir"),
        (text(top={"include": ["/b.toml"]}), "is absolute"),
        (text(top={"include": ["b.toml", "./b.toml"]}), "list each file once"),
        (text(top={"include": ["appa.toml"]}), "list each file once"),
        (text(top={"include": ["nested.toml"]}), "nested.toml:1: include is only allowed in the root"),
        (text(top={"include": ["old.toml"]}), "old.toml:2: policy version 1"),
    ],
)
def test_a_bad_policy_is_one_line_with_its_place(tmp_path, root, message):
    others = {
        "b.toml": text(),
        "nested.toml": text(top={"include": ["b.toml"]}),
        "old.toml": "[policy]\nversion=1",
    }
    with pytest.raises(InputError, match=re.escape(message)) as error:
        load_policy(write(tmp_path, {"appa.toml": root, **others}))
    assert str(error.value).startswith(str(tmp_path)) and "\n" not in str(error.value)


def test_unreadable_files_name_the_cause(tmp_path):
    (tmp_path / "wide.toml").write_text(text(), encoding="utf-16")
    for name, cause in [
        ("wide.toml", "save the file as UTF-8"),
        ("gone.toml", "No such file"),
        ("", "directory"),
    ]:
        with pytest.raises(InputError, match=cause):
            load_policy(tmp_path / name)


def test_selectors_agree_with_regular_expressions():
    patterns = ["".join(each) for n in range(4) for each in itertools.product("ab*", repeat=n)]
    values = ["".join(each) for n in range(6) for each in itertools.product("abc", repeat=n)]
    matched = {p: {v for v in values if re.fullmatch(p.replace("*", ".*"), v)} for p in patterns}
    selectors = {p: Selector.parse(f"x:{p}") for p in patterns}
    for p in patterns:
        assert {v for v in values if selectors[p].matches({"x": v}, FROM_0_44)} == matched[p]
        for q in patterns:
            assert selectors[p].covers(selectors[q], release=FROM_0_44) == (matched[p] >= matched[q])
            assert selectors[p].overlaps(selectors[q], FROM_0_44) == bool(matched[p] & matched[q])


@pytest.mark.parametrize(
    ("selector", "arguments", "in_g2", "in_g3"),
    [
        ("x:a|b", {"x": "b"}, False, True),
        ("x:a|b", {"x": "a|b"}, True, False),
        ("x:a*", {"x": ["a1", "a\n2"]}, True, True),
        ("x:a*", {"x": ["a1", "b"]}, False, False),
        ("x:*", {"x": []}, False, False),
        ("x:*", {"x": 1}, False, False),
        ("x:*,y:*", {"x": ""}, False, False),
        (r"x:\*\,\)\\ c:d", {"x": "*,)\\ c:d"}, True, True),
        (r"x:\*", {"x": "a"}, False, False),
    ],
)
def test_selector_matching(selector, arguments, in_g2, in_g3):
    assert [Selector.parse(selector).matches(arguments, each) for each in (FROM_0_25, FROM_0_44)] == [
        in_g2,
        in_g3,
    ]


def test_the_reference_policies_load(samples):
    for name, rules in [("claude-code-default", 79), ("slack-battery", 19)]:
        loaded = load_policy(samples / "appa-policies" / name / "appa.toml")
        lines = loaded.texts["appa.toml"].splitlines()
        assert (len(loaded.rules), loaded.warnings) == (rules, ())
        assert {lines[rule.place.line - 1] for rule in loaded.rules} == {"[[policy.tool]]"}
