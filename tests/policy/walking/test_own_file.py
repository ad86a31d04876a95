"""The user's file stands in for the event log's text where the two mean the same."""

import pytest
from log_rows import POLICY, PUSH, browsing, database

import appalens

TIGHTER = POLICY.replace(
    'name = "mcp/files/read"', 'name = "mcp/files/read"\nrequires = { trust = "trusted" }'
)
PUSH_RULE = f'[[policy.tool]]\nname = "{PUSH}"\nrequires = {{ trust = "trusted" }}\ndelta = {{}}\n'
OWN = 'include = ["repo.toml"]\n# Our policy.\n' + POLICY.replace(PUSH_RULE, "")
INCLUDED = "# The repository.\n[policy]\nversion = 2\n" + PUSH_RULE


@pytest.fixture(scope="module")
def lens(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own-file")
    lens = appalens.open(folder / "store.duckdb")
    lens.ingest(database(folder / "appa.db", browsing("a"), browsing("b", policy=TIGHTER, revision=2)))
    return lens


@pytest.fixture(autouse=True)
def nowhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("APPA_CONFIG_DIR", str(tmp_path / "config"))
    monkeypatch.delenv("APPA_CONFIG", raising=False)


def save(folder, text=OWN):
    folder.mkdir(exist_ok=True)
    (folder / "repo.toml").write_text(INCLUDED)
    (folder / "appa.toml").write_text(text)
    return folder / "appa.toml"


def file_of_the_rule(rows):
    return rows["rule"].item().partition(":")[0].rpartition(" of ")[2]


@pytest.mark.parametrize("place", [".", "config"])
def test_the_file_is_found_for_the_revision_that_it_means(lens, tmp_path, place):
    save(tmp_path / place)

    assert file_of_the_rule(lens.policy_explain(policy="default@1")) == "repo.toml"
    assert file_of_the_rule(lens.policy_explain(policy="default@2")) == "default@2"


@pytest.mark.parametrize("text", [OWN.replace("suspicious", "trusted"), "half [edited"])
def test_a_file_that_means_something_else_is_left_alone(lens, tmp_path, text):
    save(tmp_path, text)

    assert file_of_the_rule(lens.policy_explain(policy="default@1")) == "default@1"


def test_a_named_file_finds_its_revision(lens, tmp_path):
    rows = lens.policy_explain(save(tmp_path / "elsewhere"))

    assert (file_of_the_rule(rows), rows["checks"].item()) == ("repo.toml", 1)
    assert not any("differs" in note for note in rows.notes)


def test_the_review_names_the_files_lines(lens, tmp_path):
    save(tmp_path)

    assert "repo.toml:" in lens.review(policy="default@1").to_json()
