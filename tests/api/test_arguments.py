"""What the API's functions take, and what `help()` says of it."""

import inspect
import pydoc
import subprocess
import sys

import pytest

import appalens
from appalens import UsageError
from appalens.api.wording import in_python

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
        ({"colour": "red"}, "it takes by, policy"),
        ({"tool": 5}, "tool cannot be 5"),
        ({"policy": [None]}, "policy cannot be"),
        ({"by": 5}, "by cannot be"),
        ({"where": {5: "a"}}, "is no resource attribute"),
    ],
)
def test_a_wrong_argument_is_named(demo_lens, arguments, message):
    with pytest.raises(UsageError, match=message):
        demo_lens.denials(**arguments)


@pytest.mark.parametrize("question", ["sessions", "runs"])
def test_a_list_is_no_view(demo_lens, question):
    with pytest.raises(UsageError, match=r"by cannot be \['day'\]; choose from"):
        getattr(demo_lens, question)(by=["day"])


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


def test_an_error_names_arguments_in_python_and_options_in_a_command(lens, cli):
    with pytest.raises(UsageError, match=r"^redact= and redact_fields= cannot be empty"):
        lens.ingest("anything.jsonl", redact="")
    assert "--redact and --redact-field cannot" in cli("ingest", "anything.jsonl", "--redact", "").stderr
    with pytest.raises(appalens.StoreError, match=r"or give appalens\.open\(FILE\)"):
        lens.denials()
    assert "or give --db FILE" in cli("denials").stderr


@pytest.mark.parametrize(
    ("terminal", "python"),
    [
        ("`appalens denials --by conversation` lists them", '`denials(by="conversation")` lists them'),
        ("run `appalens review --local`", "run `review(local=True)`"),
        ("run `appalens decide ID --as fix`, or use --take", 'run `decide(ID, verdict="fix")`, or use take='),
        ("`policy lint` says why", "`policy_lint()` says why"),
        ("Ingest it again with --content full.", 'Ingest it again with content="full".'),
        ("--replay can decide them", "`policy_replay()` can decide them"),
        ("try --workers 1", "try workers=1"),
        ("give --after as well", "give after= as well"),
        ("give a folder to -o", "give a folder to output="),
        ("--no-launch only copies", "launch=False only copies"),
        ("run logcli with --limit=0 --output=jsonl", "run logcli with --limit=0 --output=jsonl"),
        ("`git push --force` ran, as `appa replay` shows", "`git push --force` ran, as `appa replay` shows"),
        ("no tool is named '--top'", "no tool is named '--top'"),
    ],
)
def test_advice_is_reworded_for_python(terminal, python):
    assert in_python(terminal) == python


def test_help_loads_no_large_library():
    program = (
        "import sys; from appalens.cli import app; app(['review', '--help'], standalone_mode=False); "
        "print('loaded:', *{'polars', 'duckdb', 'numpy', 'pyarrow', 'rich', 'altair'} & set(sys.modules))"
    )
    shown = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert "--policy-file FILE" in shown
    assert shown.endswith("loaded:\n")


def test_a_gate_is_in_the_result_and_outlasts_a_filter(demo_lens):
    assert demo_lens.policy_diff("before", "after").passed
    gated = demo_lens.policy_diff("before", "after", fail_on_loosen=True)
    assert not gated.passed
    assert not gated.head(0).passed
