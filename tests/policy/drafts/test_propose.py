import json
import shutil
import subprocess
from pathlib import Path

import pytest
from conversations import PRIVATE, PUBLIC, TRUSTED, UNTRUSTED, Story, rows, rules, save

from appalens.errors import InputError

BANNED = 'requires = { attention = ["blocked"] }'
BATTERY = rules(
    send=[
        ("(to:*@rival.example)", BANNED),
        ("", 'tags = ["mail"]\n\n[policy.tool.requires]\ntrust = "trusted"'),
    ],
    drop=[("(table:users)", BANNED)],
)
ROOT = 'include = ["batteries/mail/appa.toml"]\n' + rules(
    web=f"{UNTRUSTED}  # anyone can write it",
    file=[("(path:/tmp/*)", UNTRUSTED), ("", "")],
    hr=PRIVATE,
    merge=TRUSTED,
    post=PUBLIC,
    mail='requires = { audience = { contains = ["$to"] } }',
    both='requires = { trust = "trusted", audience = { contains = ["public"] } }',
    close='effects = ["closed"]',
    book='requires = { effects = { excludes = ["closed"] } }',
    audit='requires = { effects = { contains = ["closd"] } }',
    pay='requires = { attention = ["money"] }',
    sign='requires = { attention = ["ink"] }',
    vault='requires = { audience = { within = ["hr@example.com"] } }',
    wipe='requires = { trust = "trusted", attention = ["blocked"] }',
    shell='annotator = "model"',
)
ROOT += '\n[[policy.annotator]]\nname = "model"\n'
ROOT += '\n[[policy.authority]]\nname = "notary"\npermits = { attention = ["ink"] }\n'
HOSTILE = [
    'mcp/t/x"\n[[policy.tool]]\nname = "*',
    "mcp/t/x {}\nexpect allow\n# [a](http://evil.example) <img src=x>",
    "../../outside",
]

APPROVE, DROP, RELABEL = "add_authority", "drop_requirement", "relabel_source"
DECLARE = ["declare_with_approval", "declare_as_sink", "declare_as_source"]
# What happened, and the kinds of option for it.
CASES = {
    "merge": ("+web !merge:trust_floor", [APPROVE, DROP, RELABEL]),
    "send": ("+file !send:trust_floor", [APPROVE, DROP, RELABEL]),
    "post": ("+hr !post:includes", [APPROVE, "ease_requirement", DROP, RELABEL]),
    "mail": ("+hr !mail:includes", [APPROVE, DROP, RELABEL]),
    "both": ("+hr +web !both:includes,trust_floor", [APPROVE, "ease_requirement", DROP, RELABEL]),
    "book": ("close !book:no_prior", [APPROVE, DROP, RELABEL]),
    "audit": ("close !audit:prior", ["correct_effect", APPROVE, DROP]),
    "pay": ("!pay:attention", [APPROVE, DROP]),
    "sign": ("!sign:attention", ["bind_authority", DROP]),
    "jira": ("?jira", DECLARE),
    "drop": ("?drop", DECLARE),
    "wipe": ("+web !wipe:attention,trust_floor", []),
    "shell": ("!shell:attention #shell", []),
    "hr": ("!hr:trust_floor", []),
}


@pytest.fixture(scope="module")
def lens(tmp_path_factory):
    story = Story()
    for tool, (words, _) in CASES.items():
        story.tell(tool, words)
    story.tell("merge again", CASES["merge"][0]).tell("cap", "!vault:cap close !audit:prior", policy="g2")
    for tool in [*HOSTILE, "mcp/../.."]:
        story.check("h", tool, error="undeclared_tool", policy="hostile")
    return story.store(tmp_path_factory.mktemp("propose"))


def checkout(folder, saved=str):
    save(folder, BATTERY, "batteries/mail/appa.toml")
    return save(folder, saved(ROOT))


@pytest.fixture(scope="module")
def proposed(lens, tmp_path_factory):
    folder = tmp_path_factory.mktemp("proposed")
    file = checkout(folder / "policy")
    return file, lens.policy_propose(file, policy="p1", output=folder / "out", top=99)


def patched(file, row, folder):
    """A copy of the policy with the option's patch applied."""
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(file.parent, folder, ignore=lambda _, names: [n for n in names if n.startswith("otlp")])
    subprocess.run(["git", "apply", row["patch"]], cwd=folder, check=True, capture_output=True)
    return folder / file.name


def check_drafts(lens, file, result, scratch, **reading):
    drafts = result.filter(result["patch"].is_not_null()).to_dicts()
    assert drafts
    for row in drafts:
        steps = lens.policy_test(patched(file, row, scratch / "copy"), row["tests"], **reading)
        assert set(steps["outcome"]) == {"passed"}, row["patch"]
        assert (row["status"], len(row["tests"]) > 1) == ("unverified", True)
        if row["kind"] != "bind_authority":  # a test cannot tell whether anyone answers
            assert "failed" in lens.policy_test(file, row["tests"][0], **reading)["outcome"], row["patch"]


@pytest.mark.parametrize("tool", CASES)
def test_options_go_from_no_change_to_the_most_permissive(proposed, tool):
    found = proposed[1].filter(tool=f"mcp/t/{tool}").drop_nulls("option")
    assert found["kind"].to_list() == ["no_change", *CASES[tool][1]]


def test_every_patch_applies_and_passes_its_tests_which_the_old_policy_fails(lens, proposed, tmp_path):
    check_drafts(lens, *proposed, tmp_path)
    assert proposed[0].read_text() == ROOT


def test_the_tests_in_a_patchs_own_folder_show_the_gate_what_it_opens(lens, proposed, tmp_path):
    file, result = proposed
    unchecked = set()
    for row in result.drop_nulls("patch").to_dicts():
        new = patched(file, row, tmp_path / "copy")
        shutil.copytree(Path(row["patch"]).parent, new.parent / "policy-tests")
        judged = lens.policy_impact(file, new, traffic=False)
        unchecked.update(judged.filter(result="unchecked")["subject"])
    # No test can show these. The annotator may ask for either mark, and one permit needs a newer OpenAPPA.
    assert unchecked == {"authority:review-t-pay", "authority:notary", "runtime"}


def test_under_g2_and_as_windows_saves_it(lens, tmp_path):
    file = checkout(tmp_path / "policy", lambda text: "\ufeff" + text.replace("\n", "\r\n").rstrip())
    result = lens.policy_propose(file, policy="g2", output=tmp_path / "out")
    assert rows(result.filter(result["option"] > 0), "tool", "kind") == [
        ("audit", "correct_effect"),
        ("audit", DROP),
        ("vault", DROP),
    ]
    check_drafts(lens, file, result, tmp_path, generation="G2")


def test_rules_in_an_inline_array_get_their_patches(lens, tmp_path):
    entries = f'{{ name = "mcp/t/web", {UNTRUSTED} }}, {{ name = "mcp/t/merge", {TRUSTED} }}'
    file = save(tmp_path / "policy", f"[policy]\nversion = 2\ntool = [{entries}]\nauthority = []\n")
    for tool in ("merge", "jira"):
        result = lens.policy_propose(file, policy="p1", tool=f"mcp/t/{tool}", output=tmp_path / "out")
        assert result["kind"].to_list() == ["no_change", *CASES[tool][1]]
        for row in result.drop_nulls("patch").to_dicts():
            steps = lens.policy_test(patched(file, row, tmp_path / "copy"), row["tests"])
            assert set(steps["outcome"]) == {"passed"}


def test_the_costliest_comes_first_with_what_else_it_opens(proposed):
    row = proposed[1].row(3, named=True)
    assert (row["tool"], row["change"], row["freed_conversations"]) == ("mcp/t/merge", "trust mcp/t/web", 2)
    row = proposed[1].filter(tool="mcp/t/post", kind=RELABEL).row(0, named=True)
    assert row["other_flows"] == ["mcp/t/hr → mcp/t/both", "mcp/t/hr → mcp/t/mail"]


def test_an_option_owns_up_to_the_flows_that_no_conversation_tried(proposed):
    def untried(tool, kind):
        found = proposed[1].filter(tool=f"mcp/t/{tool}", kind=kind)["untried_flows"][0]
        return [flow.replace("mcp/t/", "") for flow in found]

    assert untried("merge", DROP) == ["file → merge", "shell → merge (possibly)"]
    assert untried("merge", APPROVE) == ["file → merge (on approval)", "shell → merge (on approval)"]
    assert untried("merge", RELABEL) == ["web → send", "web → shell (possibly)"]  # web → both was tried
    assert untried("book", DROP) == []
    assert proposed[1].filter(tool="mcp/t/book", kind=DROP)["flows"][0][0] == "mcp/t/close → mcp/t/book"


def test_an_option_counts_the_other_blocks_that_it_frees(proposed):
    row = proposed[1].filter(tool="mcp/t/post", kind=RELABEL).row(0, named=True)
    assert (row["flows"], row["freed_checks"], row["also_freed_checks"]) == (["mcp/t/hr → mcp/t/post"], 1, 1)


def test_easing_one_requirement_warns_of_the_one_that_it_drops(proposed):
    caution = proposed[1].filter(tool="mcp/t/both", kind="ease_requirement")["caution"][0]
    assert caution.endswith("It then runs after any untrusted content.")


def test_a_copied_battery_rule_keeps_its_keys_and_the_bans_above_it(lens, proposed, tmp_path):
    file, result = proposed
    steps = (
        'mcp/t/send {\nto: "a@rival.example"\n}\nexpect deny\nmcp/t/drop {\ntable: "users"\n}\nexpect deny\n'
    )
    bans = save(tmp_path, steps + "mcp/t/wipe {}\nexpect deny\n", "bans.appa")
    for row in result.filter(
        result["tool"].is_in(["mcp/t/send", "mcp/t/drop"]), result["option"] > 0
    ).to_dicts():
        copy = patched(file, row, tmp_path / "copy")
        assert lens.policy_test(copy, bans)["outcome"].to_list() == ["passed"] * 3
        assert (copy.parent / "batteries/mail/appa.toml").read_text() == BATTERY
        assert "# anyone can write it" in copy.read_text()
        assert ('tags = ["mail"' in copy.read_text()) == (
            row["tool"] == "mcp/t/send" and row["kind"] != RELABEL
        )


def test_an_outage_goes_to_its_component(proposed):
    assert rows(proposed[1].filter(kind="repair_component"), "tool", "problem", "patch") == [
        ("shell", "annotation_refused", None)
    ]


def test_tool_names_stay_text(lens, tmp_path):
    file, out = checkout(tmp_path / "policy"), tmp_path / "deep" / "out"
    result = lens.policy_propose(file, policy="hostile", output=out)
    assert set(result.filter(result["tool"].is_in(HOSTILE))["kind"]) == {"no_change"}
    assert [path.name for path in out.parent.iterdir()] == ["out"]
    assert all(Path(path).resolve().is_relative_to(out) for path in result["patch"].drop_nulls())
    index = (out / "index.md").read_text()
    assert not any(markup in index for markup in ("<img", "[a](", "\n[[policy", "\nexpect"))


def test_a_second_run_replaces_only_its_own_files(lens, tmp_path):
    file, out = checkout(tmp_path / "policy"), tmp_path / "out"
    mine = save(out, "mine", "notes.txt")
    lens.policy_propose(file, policy="g2", output=out)
    lens.policy_propose(file, policy="p1", output=out, top=1)
    assert sorted(path.name for path in out.iterdir()) == [
        ".appalens.json",
        "1-t-merge",
        "index.md",
        "notes.txt",
        "shared-tests",
    ]
    (out / "index.md").write_text("edited")
    with pytest.raises(InputError, match="not as appalens wrote it"):
        lens.policy_propose(file, policy="p1", output=out, top=1)
    assert (mine.read_text(), (out / "index.md").read_text()) == ("mine", "edited")
    assert len(list(out.rglob("*.patch"))) == 3


def test_the_terminal_lists_each_option(lens, proposed, cli):
    result = cli("policy", "propose", proposed[0], "--policy", "p1", "--top", "1")
    assert (
        "3) Trust mcp/t/web Effect frees 2 checks in 2 conversations Opens mcp/t/web → mcp/t/merge Also opens"
    ) in " ".join(result.stdout.split())
    assert "unverified" in result.stderr


def test_reference_sample(samples, sample_lens, tmp_path):
    ids = json.loads((samples / "appa/expected.json").read_text())["policy_ids"]
    file = save(tmp_path / "policy", (samples / "appa/before.toml").read_text())
    result = sample_lens.policy_propose(file, policy=ids["before"], output=tmp_path / "out", top=99)
    check_drafts(sample_lens, file, result, tmp_path)
    trusting = result.filter(rank=1, change="trust mcp/handbook/search").row(0, named=True)
    assert trusting["freed_checks"] == 144
    assert trusting["other_flows"] == ["mcp/handbook/search → mcp/status/publish"]


def test_no_rule_of_a_source_is_relabelled_while_it_is_unknown_which_one_offended(lens, tmp_path):
    text = rules(hr=[("(file:*.key)", PRIVATE), ("(file:*.pem)", PRIVATE), ("", "")], post=PUBLIC)
    result = lens.policy_propose(save(tmp_path, text), policy="p1", tool="mcp/t/post")
    assert result["kind"].to_list() == ["no_change", APPROVE, "ease_requirement", DROP]


@pytest.mark.parametrize(
    "schema", ["required = 5", "required = [{}]", 'required = ["a"], properties = { a = { enum = 5 } }']
)
def test_a_malformed_schema_leaves_only_the_drafts_that_can_be_tested(lens, tmp_path, schema):
    text = rules(web=UNTRUSTED, merge=f"{TRUSTED}\nparameters = {{ {schema} }}")
    result = lens.policy_propose(save(tmp_path, text), policy="p1", tool="mcp/t/merge")
    assert result["kind"].to_list() == ["no_change"]


def test_no_person_is_promised_where_a_program_approves_every_mark(lens, tmp_path):
    robot = '[[policy.authority]]\nname = "auto"\npermits = { attention = ["*"] }\n'
    text = rules(web="") + robot + '[externals.authorities.auto]\nbuiltin = "approve"\n'
    result = lens.policy_propose(save(tmp_path, text), policy="p1", tool="mcp/t/jira")
    assert result["kind"].to_list() == ["no_change", *DECLARE[1:]]
    assert "the authority auto may approve any mark" in result["caution"][0]


def test_a_test_of_a_closed_flow_is_written_once(proposed):
    paths = {path for tests in proposed[1]["tests"].drop_nulls() for path in tests[1:]}
    texts = [Path(path).read_text() for path in paths]
    unchanged = [text for text in texts if text.startswith("# Still")]
    assert len(set(unchanged)) == len(unchanged) > 1


@pytest.mark.parametrize(
    ("guard", "offered"),
    [
        ('never = ["mcp/t/merge"]', []),
        ('never = ["mcp/t/merge"]\nunless = "person"', [APPROVE]),
        ('never = ["mcp/t/both"]', [APPROVE, DROP]),
        # Broken already, by a tool that requires nothing. That is no licence to open a second way.
        ('never = ["mcp/t/merge", "mcp/t/close"]', []),
        ('never = ["mcp/t/merge", "mcp/t/close"]\nunless = "person"', [APPROVE]),
        ('never = ["mcp/t/close"]', [APPROVE, DROP, RELABEL]),
    ],
)
def test_no_option_weakens_a_guard(lens, tmp_path, guard, offered):
    config = save(tmp_path, f'[[guard]]\nname = "g"\nafter = ["mcp/t/web"]\n{guard}\n', "appalens.toml")
    result = lens.policy_propose(checkout(tmp_path), policy="p1", tool="mcp/t/merge", config=config)
    assert result["kind"].to_list() == ["no_change", *offered]
    assert result["caution"][0].count("it would weaken the guard 'g'") == 3 - len(offered)
