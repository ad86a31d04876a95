"""`policy verify`: its verdicts, exit codes and tests."""

import pytest
from conversations import PRIVATE, SPAWN, TRUSTED, UNTRUSTED, rules, save

from appalens.policy.guards import search


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def write(folder, policy, after="web", never="post"):
    save(folder, policy)
    guard = f'[[guard]]\nname = "g"\nafter = ["mcp/t/{after}"]\nnever = ["mcp/t/{never}"]\n'
    save(folder, guard, "appalens.toml")


def test_a_counterexample_is_a_test_that_fails_until_the_policy_is_repaired(cli, folder):
    write(folder, rules(web=UNTRUSTED, post=""))
    assert cli("policy", "verify", "appa.toml", "-o", "out").exit_code == 1
    assert cli("policy", "test", "appa.toml", "out").exit_code == 1
    save(folder, rules(web=UNTRUSTED, post=TRUSTED))
    assert cli("policy", "test", "appa.toml", "out", "--strict").exit_code == 0
    assert cli("policy", "verify", "appa.toml", "--strict").exit_code == 0


def test_a_guard_that_depends_fails(cli, folder):
    write(
        folder,
        rules(hr=PRIVATE, post='requires = { audience = { contains = ["@chat:room/$id"] } }'),
        after="hr",
    )
    done = cli("policy", "verify", "appa.toml", "--format", "csv")
    assert done.exit_code == 1
    assert "depends" in done.stdout and "argument id of mcp/t/post" in done.stdout


def test_a_misspelt_tool_is_an_error(cli, folder):
    write(folder, rules(web=UNTRUSTED, post=TRUSTED), never="psot")
    done = cli("policy", "verify", "appa.toml")
    assert done.exit_code == 2
    assert "did you mean mcp/t/post?" in done.stderr


def test_a_way_through_a_subagent_is_named_and_has_no_test(lens, folder):
    attest = (
        '[[policy.sanitizer]]\nname = "attest-schema"\non = ["tool_output"]\n'
        'permits = { trust = { from = "suspicious", to = "trusted" } }\n'
    )
    isolated = "[policy.deployment]\ncontext_control = true\n"
    write(folder, rules(web=UNTRUSTED, post=TRUSTED) + SPAWN + attest + isolated)
    result = lens.policy_verify("appa.toml", output="out")
    assert result.select("verdict", "steps", "test").rows() == [
        ("broken", ["host/claude-code/Agent", "mcp/t/web", "mcp/t/post"], None)
    ]
    assert any("has no test" in note for note in result.notes)


def test_a_search_that_is_given_up_proves_nothing(lens, folder, monkeypatch):
    """Five independent effects make 32 states on the way to the sink."""
    steps = {f"step{n}": f'effects = ["e{n}"]' for n in range(5)}
    post = 'requires = { effects = { contains = ["e0", "e1", "e2", "e3", "e4"] } }'
    write(folder, rules(web=UNTRUSTED, post=post, **steps))
    (row,) = lens.policy_verify("appa.toml").to_dicts()
    assert (row["verdict"], len(row["steps"])) == ("broken", 7)
    monkeypatch.setattr(search, "MOST_POSITIONS", 20)
    result = lens.policy_verify("appa.toml")
    assert result["verdict"].to_list() == ["depends"]
    assert any("was not decided" in note for note in result.notes)


def test_a_counterexample_has_the_plainest_source(lens, folder):
    save(folder, rules(read=[("(path:*/.env)", PRIVATE), ("(path:*/.ssh/*)", PRIVATE)], post=""))
    guard = '[[guard]]\nname = "g"\nafter = ["mcp/t/read(path:~/.ssh/*)"]\nnever = ["mcp/t/post"]\n'
    save(folder, guard, "appalens.toml")
    [reason] = lens.policy_verify("appa.toml")["reason"]
    assert '"~/.ssh/notes.txt"' in reason
