"""What the API's functions take, and what `help()` says of it."""

import inspect
import pydoc

import pytest

import appalens
from appalens import UsageError

TOOLS = ["mcp/chat/post_message", "mcp/ledger/post_entry"]


def checks_of(lens, tools):
    listed = ", ".join(f"'{tool}'" for tool in tools)
    return lens.sql(f"SELECT count(*) FROM checks WHERE tool IN ({listed})").item()


def test_filters_are_keyword_parameters_that_help_shows():
    parameters = inspect.signature(appalens.Lens.denials).parameters
    assert {"since", "until", "policy", "tool", "service", "env", "version", "where"} <= set(parameters)
    assert inspect.Parameter.VAR_KEYWORD not in {each.kind for each in parameters.values()}
    shown = pydoc.render_doc(appalens.Lens.denials)
    assert "tool: Only this tool." in shown
    assert "Split by tool, gap, policy, hour, day, week" in shown


def test_help_leaves_out_the_filters_that_a_question_cannot_take(demo_lens):
    assert "tool" not in inspect.signature(demo_lens.hooks).parameters
    with pytest.raises(UsageError, match="hooks cannot be filtered by tool"):
        demo_lens.hooks(tool="Bash")


@pytest.mark.parametrize("collection", [list, tuple, set, iter])
def test_several_tools_mean_either(demo_lens, collection):
    expected = checks_of(demo_lens, TOOLS)
    assert expected > checks_of(demo_lens, TOOLS[:1]) > 0
    assert demo_lens.denials(tool=collection(TOOLS))["checks"].item() == expected


def test_a_column_of_a_result_can_be_a_filter(demo_lens):
    worst = demo_lens.denials("tool").head(3)["tool"]
    assert demo_lens.latency(tool=worst)["checks"].item() == checks_of(demo_lens, worst)


def test_a_repeated_option_means_either(demo_lens, cli):
    done = cli("denials", "--db", demo_lens.path, "--tool", TOOLS[0], "--tool", TOOLS[1], "--format", "csv")
    assert done.stdout.splitlines()[1].startswith(f"{checks_of(demo_lens, TOOLS)},")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"tools": "Bash"}, "did you mean 'tool'"),
        ({"colour": "red"}, "it takes by, since"),
        ({"tool": 5}, "tool cannot be 5"),
        ({"policy": [None]}, "policy cannot be"),
        ({"by": 5}, "by cannot be"),
    ],
)
def test_a_wrong_argument_is_named(demo_lens, arguments, message):
    with pytest.raises(UsageError, match=message):
        demo_lens.denials(**arguments)


def test_what_needs_no_store_is_a_plain_function(demo_lens, tmp_path, monkeypatch):
    folder = demo_lens.path.parent
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("APPALENS_DB", raising=False)
    assert "loosens" in appalens.policy_diff(folder / "before.toml", folder / "after.toml")["direction"]
    assert "passed" in appalens.policy_test(folder / "after.toml", folder / "policy-tests")["outcome"]
    assert appalens.audit_verify(folder / "awp")["entries"].sum() > 0
    assert list(tmp_path.iterdir()) == []
    assert next(iter(inspect.signature(appalens.record).parameters)) == "output"
    assert {"policy_diff", "record", "Lens"} <= set(dir(appalens))


def test_an_error_that_names_an_option_says_what_it_is_in_python(lens, cli):
    with pytest.raises(UsageError) as refused:
        lens.ingest("anything.jsonl", redact="(")
    assert refused.value.__notes__ == ["In Python, --redact is the argument redact=."]
    with pytest.raises(appalens.StoreError, match=r"--db is the path given to appalens\.open"):
        lens.denials()
    assert "Python" not in cli("denials").stderr
