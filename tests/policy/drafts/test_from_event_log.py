"""The drafts that need recorded arguments or annotators' answers."""

import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest
from conversations import Story, rules, save
from log_rows import ACCEPT, FETCH, POLICY, PUSH, RUN, Root, answer, database, label

import appalens

NOTES, FEED, RATES = "mcp/notes/search", "mcp/feed/latest", "mcp/bank/rates"
TEXT = f"""{POLICY}
[[policy.tool]]
name = "{RATES}"
annotator = "shell"

[[policy.tool]]
name = "*"
annotator = "shell"
"""
DOCS = "https://docs.example.com"


def blocked(name, *urls):
    root = Root(name, TEXT)
    for number, url in enumerate(urls):
        offer = None if number else root.accept(root.deny(FETCH, {"url": url}, plan=ACCEPT))
        root.result(root.allow(FETCH, {"url": url}, using=offer), label(0))
    root.deny(PUSH, {"repo": name})
    root.deny(RUN, {"command": "deploy --token s3cret"}, annotation=answer(floor=1))
    return root


def annotated(name, odd_one_out=False):
    root = Root(name, TEXT)
    for number in range(6):
        root.allow(NOTES, {"query": str(number)}, annotation=answer())
        root.allow(RATES, annotation=answer(floor=1))
        root.allow(FEED, annotation=answer(floor=1 if odd_one_out and not number else None))
        root.allow("mcp/box/exec", annotation=answer())
    return root


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drafts")
    database(
        folder / "data/appa.db",
        blocked("a", f"{DOCS}/guide/1?key=s3cret"),
        blocked("b", f"{DOCS}/api", f"{DOCS}/guide/2"),
        blocked("c", f"{DOCS}/api", "https://blog.example.net/post"),
        blocked("g", f"{DOCS}/api"),
        blocked("d", f"{DOCS}.evil.example/api"),
        annotated("e"),
        annotated("f", odd_one_out=True),
    )
    save(folder, TEXT)
    return folder


@pytest.fixture(scope="module")
def lens(folder):
    lens = appalens.open(folder / "store.duckdb")
    lens.ingest(folder / "data", content="full", workers=1)
    return lens


@pytest.fixture(scope="module")
def proposed(lens, folder):
    return lens.policy_propose(folder / "appa.toml", output=folder / "out")


def patched(lens, option, folder):
    """The rules by name once the option's patch is applied, under which its tests must pass."""
    file = save(folder, TEXT)
    subprocess.run(["git", "apply", option["patch"]], cwd=folder, check=True)
    assert set(lens.policy_test(file, option["tests"])["outcome"]) == {"passed"}
    return {rule.pop("name"): rule for rule in tomllib.loads(file.read_text())["policy"]["tool"]}


@pytest.mark.parametrize("tool", [PUSH, RUN])
def test_one_page_is_excepted_for_a_static_and_for_an_annotated_sink(lens, proposed, tmp_path, tool):
    [option] = proposed.filter(tool=tool, kind="selector_exception").to_dicts()
    assert (option["freed_checks"], option["also_freed_checks"]) == (1, 1)
    written = patched(lens, option, tmp_path)
    assert list(written)[:2] == [f"{FETCH}(url:{DOCS}/api)", FETCH]
    assert written[f"{FETCH}(url:{DOCS}/api)"]["delta"] == {}
    [look_alike] = [text for path in option["tests"] if ".other.example" in (text := Path(path).read_text())]
    assert look_alike.endswith("expect deny\n")


def test_a_whole_site_is_trusted_only_by_its_name(lens, proposed, folder, tmp_path):
    assert "/*" not in "".join(path.read_text() for path in (folder / "out").rglob("*.patch"))
    assert "--take trust_site:docs.example.com" in proposed.filter(tool=PUSH, option=0)["caution"].item()
    result = lens.policy_change(folder / "appa.toml", take="trust_site:docs.example.com", output=tmp_path)
    assert result.passed
    assert result["helped_conversations"].to_list() == [3]
    option = {"patch": tmp_path / "change.patch", "tests": list(tmp_path.rglob("*.appa"))}
    assert patched(lens, option, tmp_path / "copy")[f"{FETCH}(url:{DOCS}/*)"] == {"delta": {}}
    assert any(f"{DOCS}.other.example" in text for text in result.tests.values())


def test_no_file_and_no_row_quotes_a_secret(proposed, folder):
    texts = [path.read_text() for path in (folder / "out").rglob("*") if path.is_file()]
    assert "s3cret" not in "".join([*texts, str(proposed.rows())])


def test_only_a_tool_that_was_always_judged_alike_gets_a_static_rule(lens, proposed, tmp_path):
    options = {row["tool"]: row for row in proposed.filter(kind="static_rule").to_dicts()}
    assert options.keys() == {NOTES, RATES}
    assert patched(lens, options[NOTES], tmp_path)[NOTES] == {"delta": {}}
    assert patched(lens, options[RATES], tmp_path)[RATES] == {"requires": {"trust": "trusted"}, "delta": {}}
    assert options[NOTES]["spared_checks"] == 12
    assert "run after untrusted content" in options[NOTES]["caution"]
    assert "run after untrusted content" not in options[RATES]["caution"]
    assert "runs any command" in proposed.filter(tool="mcp/box/exec")["caution"].item()


def test_a_static_rule_that_no_test_can_call_is_only_named(tmp_path):
    """A step of a test cannot have an argument called `$id`."""
    schema = '{ type = "object", properties = { "$id" = { type = "string" } }, required = ["$id"] }'
    text = rules(find=f'annotator = "shell"\nparameters = {schema}')
    text += '[[policy.annotator]]\nname = "shell"\nbuiltin = "llm"\n'
    roots = [Root(name, text) for name in "ab"]
    for root in roots * 6:
        root.allow("mcp/t/find", {"$id": "7"}, annotation=answer())
    lens = appalens.open(tmp_path / "store.duckdb")
    lens.ingest(database(tmp_path / "data/appa.db", *roots), workers=1)
    [row] = lens.policy_propose(save(tmp_path, text), output=tmp_path / "out").to_dicts()
    assert "no test of it can be decided offline" in row["caution"]


def test_both_kinds_go_into_one_change(lens, proposed, folder, tmp_path):
    ids = [
        *proposed.filter(tool=PUSH, kind="selector_exception")["id"],
        *proposed.filter(kind="static_rule")["id"],
    ]
    lens.policy_change(folder / "appa.toml", take=ids, output=tmp_path / "change")
    option = {"patch": tmp_path / "change/change.patch", "tests": list((tmp_path / "change").rglob("*.appa"))}
    written = patched(lens, option, tmp_path)
    assert {f"{FETCH}(url:{DOCS}/api)", NOTES} <= written.keys()
    assert "annotator" not in written[RATES]


def test_without_arguments_it_says_what_is_missing(folder, tmp_path):
    lens = appalens.open(tmp_path / "store.duckdb")
    lens.ingest(shutil.copytree(folder / "data", tmp_path / "data"), workers=1)
    assert "selector_exception" in lens.policy_propose()["kind"]
    shutil.rmtree(tmp_path / "data")
    found = lens.policy_propose()
    assert {"static_rule", "selector_exception"} & set(found["kind"]) == {"static_rule"}
    assert any("--content full" in note.terminal for note in found.notes)


def test_a_required_step_is_no_untried_flow(tmp_path):
    text = rules(
        mail='delta = { trust = "suspicious" }',
        web='delta = { trust = "suspicious" }',
        match='effects = ["matched"]',
        pay='requires = { attention = ["money"], effects = { contains = ["matched"] } }',
        post='requires = { trust = "trusted" }',
    )
    story = Story().tell("a", "match !pay:attention").tell("b", "+mail match !pay:attention")
    lens = story.tell("c", "+web !post:trust_floor").store(tmp_path)
    found = lens.policy_propose(save(tmp_path, text), tool="mcp/t/pay")
    assert found.filter(kind="drop_requirement")["untried_flows"].item().to_list() == [
        "mcp/t/web → mcp/t/pay"
    ]
