import difflib
import subprocess
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from appalens.policy.drafts.edit import EditableFile, EditError, Entry, TableEdit, literal, with_value
from appalens.policy.drafts.patch import patch

TEXT = '''\
[policy]
version = 2

# about a
[[policy.tool]]  # header
name   = "a"
description = """
[[policy.tool]]
# no comment
"""
requires = { trust = "trusted", audience = { contains = ["public"] } }  # why
delta.trust = "suspicious"

[[policy.annotator]]
name = 'x'

# about b
[[policy.tool]]
name = "b"

[policy.tool.requires]
trust = "trusted"  # floor
attention = ["x"]

[policy.tool.delta]
trust = "suspicious"
'''


def changed(text):
    lines = difflib.ndiff(TEXT.splitlines(), text.splitlines())
    return [line for line in lines if line[0] in "+-"]


def with_change(text, index, keys, value, comment="note"):
    file = EditableFile(text)
    entries = file.entries("tool")
    entries[index] = Entry(with_value(entries[index].data, keys, value), index, comment)
    return file.rewritten({"tool": entries})


def with_entry(text, kind, name):
    file = EditableFile(text)
    return file.rewritten({kind: [*file.entries(kind), Entry({"name": name}, comment="note")]})


def with_table(text, keys, data, comment="note"):
    return EditableFile(text).rewritten({}, [TableEdit(keys, data, comment)])


@pytest.mark.parametrize(
    ("index", "keys", "value", "lines"),
    [
        (0, ("requires", "trust"), None, [
            '- requires = { trust = "trusted", audience = { contains = ["public"] } }  # why',
            '+ requires = { audience = { contains = ["public"] } }  # why']),
        (0, ("delta", "trust"), None, ['- delta.trust = "suspicious"', "+ delta = {}"]),
        (0, ("tags",), ["t"], ['+ tags = ["t"]']),
        (1, ("tags",), ["t"], ['+ tags = ["t"]']),
        (1, ("requires", "attention"), None, ['- attention = ["x"]']),
        (1, ("requires", "trust"), "suspicious", [
            '- trust = "trusted"  # floor', '+ trust = "suspicious"  # floor']),
        (1, ("delta", "trust"), None, ['- trust = "suspicious"']),
    ],
)  # fmt: skip
def test_a_change_touches_only_its_own_lines(index, keys, value, lines):
    assert changed(with_change(TEXT, index, keys, value)) == ["+ # note", *lines]


def test_a_new_entry_parts_no_rule_from_its_comment_or_its_tables():
    added = with_entry(TEXT, "annotator", "n")
    assert """name = 'x'\n\n# note\n[[policy.annotator]]\nname = "n"\n\n# about b\n""" in added
    assert with_entry(TEXT, "tool", "n").startswith(TEXT)


def test_new_entries_keep_their_order_where_another_table_parts_their_neighbours():
    file = EditableFile(TEXT)
    a, b = file.entries("tool")
    new = [Entry({"name": "first"}, goes_with_next=True), Entry({"name": "second"})]
    tools = tomllib.loads(file.rewritten({"tool": [a, *new, b]}))["policy"]["tool"]
    assert [tool["name"] for tool in tools] == ["a", "first", "second", "b"]


@pytest.mark.parametrize("head", ["[policy]\nversion = 2\n", "version = 2\n", "policy.version = 2\npolicy."])
def test_an_inline_array_keeps_its_comments_and_its_other_entries(head):
    body = 'tool = [\n  # first\n  {name="a"},\n  { name = "b" },  # why\n]\n'
    edited = with_change(head + body, 1, ("tags",), ["t"], "")
    assert edited == head + body.replace('"b" }', '"b", tags = ["t"] }')
    added = with_entry(edited, "tool", "c")
    assert added.endswith('["t"] },  # why\n  { name = "c" },\n]\n') and "# note\n" in added


def test_a_table_that_cannot_be_extended_is_declined():
    with pytest.raises(EditError, match="layout"):
        with_table("externals = {}\n", ("externals", "authorities", "a"), {"builtin": "hitl"})


@given(st.text())
def test_any_text_stays_one_string_on_one_line(text):
    assert literal({text: [text]}).isprintable()
    assert tomllib.loads(f"x = {literal({text: [text]})}") == {"x": {text: [text]}}


def test_a_comment_cannot_end_early():
    edited = with_table(TEXT, ("externals", "a b"), {"k": True}, "x\r\n[evil]")
    assert tomllib.loads(edited) == tomllib.loads(TEXT) | {"externals": {"a b": {"k": True}}}


@pytest.mark.parametrize("saved", [
    lambda text: text,
    lambda text: text.replace("\n", "\r\n"),
    lambda text: "\ufeff" + text.replace("\n", "\r\n").rstrip(),
    lambda text: text.rstrip(),
], ids=["plain", "crlf", "bom-crlf-no-end", "no-end"])  # fmt: skip
@pytest.mark.parametrize("place", ["no repository", "root", "folder"])
def test_git_applies_the_patch_to_a_file_as_it_was_saved(tmp_path, saved, place):
    def edit(text):
        edited = with_change(text, 1, ("delta", "trust"), "trusted")
        return with_table(with_entry(edited, "authority", "z"), ("externals",), {"k": 1})

    path = tmp_path / "équipe a" / "my appa.toml"
    path.parent.mkdir()
    path.write_bytes(saved(TEXT).encode())
    if place != "no repository":
        subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    text = patch(path, saved(TEXT), edit(saved(TEXT)))
    cwd = tmp_path if place == "root" else path.parent
    subprocess.run(["git", "apply"], input=text.encode(), cwd=cwd, check=True)
    assert path.read_bytes() == saved(edit(TEXT)).encode()
