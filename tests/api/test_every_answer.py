"""What holds for the answers and the commands as a whole."""

import pytest
import typer.main

import appalens
from appalens.cli import app
from appalens.questions import catalog
from appalens.questions.question import ANY_ROWS, Question

SHARED = ("policy", "day", "conversation", "service", "env")
# Each question, with the values of `by` that it takes.
SPLITS = {
    "denials": ("tool", "gap", *SHARED),
    "episodes": ("tool", *SHARED),
    "latency": ("tool", "outcome", "depth", "depth_band", *SHARED),
    "remedies": ("outcome", "tool", *SHARED),
    "remedy_funnel": ("tool", "kind", *SHARED),
    "externals": ("name", "role", "outcome", "error_type", "tool", *SHARED),
    "failures": ("component", "error_type", "operation", "tool", *SHARED),
    "hooks": ("event", "outcome", *SHARED),
    "metrics": ("name", "day", "service"),
    "sessions": ("agent", "day", "total", "turn", "tool", "permission", "latency", "usage", "open"),
    "runs": ("status", "model", "budget", "tool", "gate", "iteration", "worker", "agent"),
}
LISTS = ("retry_loops", "stuck_conversations", "undeclared_tools", "slowest_checks", "reports", "status")


def answers(lens, scratch):
    """Each kind of result of a demo's store, with a name. The store is left as it was."""
    folder = lens.path.parent
    before, after = folder / "before.toml", folder / "after.toml"
    for name, splits in SPLITS.items():
        for by in (None, *splits):
            yield f"{name} by {by}", getattr(lens, name)(by=by)
    for name in LISTS:
        yield name, getattr(lens, name)()
    yield "timeline", lens.timeline("cc:8559")
    yield "compare", lens.compare()
    yield "findings", lens.review().findings
    yield "audit_verify", lens.audit_verify(folder / "awp")
    yield "policy_test", lens.policy_test(after, folder / "policy-tests")
    yield "policy_diff", lens.policy_diff(old=before, new=after)
    yield "policy_lint", lens.policy_lint(after, against=before)
    yield "policy_explain", lens.policy_explain(before, policy="before")
    yield "policy_flows", lens.policy_flows(after, policy="after", against=before)
    yield "policy_propose", lens.policy_propose(after, policy="after", top=1)
    simulation = lens.policy_simulate(after, against=before, policy="before")
    yield from (
        ("policy_simulate", simulation),
        ("opened", simulation.opened),
        ("fidelity", simulation.fidelity),
    )
    yield "export", lens.export(f"{scratch}/parquet", views="checks")
    yield "notebook", lens.notebook(f"{scratch}/notebooks", launch=False)
    other = appalens.open(f"{scratch}/other.duckdb")
    yield "ingest", other.ingest(folder / "acp")
    yield "policy_add", other.policy_add(after, id="next")


def options_of_commands(group=None, words=""):
    found = {}
    group = group or typer.main.get_command(app)
    for name in group.commands:
        command = group.get_command(None, name)
        if hasattr(command, "commands"):
            found |= options_of_commands(command, f"{words}{name} ")
        else:
            found[words + name] = {spelling for each in command.params for spelling in each.opts}
    return found


def test_every_result_describes_itself(demo_lens, tmp_path):
    for name, rows in answers(demo_lens, tmp_path):
        assert rows.declaration is not ANY_ROWS, name
        assert "<table" in rows._repr_html_() or rows.is_empty(), name
        for note in rows.notes:
            assert " --" not in note.for_python(), name
            assert "NULL" not in note, name


SPLIT_BY_DAY = sorted(
    {name for name, splits in SPLITS.items() if "day" in splits}
    | {each.name for each in catalog.declared(Question) if "day" in each.dimensions}
)


@pytest.mark.parametrize("question", SPLIT_BY_DAY)
def test_what_splits_by_day_splits_by_hour_week_and_resource(demo_lens, question):
    ask = getattr(demo_lens, question)
    for dimension in ("hour", "week", "version", "resource.service.name"):
        assert dimension in ask(by=dimension).columns


def test_what_filters_by_service_filters_by_any_resource_attribute():
    commands = {name: options for name, options in options_of_commands().items() if "--service" in options}
    assert {"denials", "compare", "review", "sessions", "runs", "policy explain"} <= set(commands)
    assert [name for name, options in commands.items() if not {"--where", "--version"} <= set(options)] == []


def test_what_prints_rows_takes_a_limit():
    commands = {name: options for name, options in options_of_commands().items() if "--format" in options}
    assert {"timeline", "review", "policy diff"} <= set(commands)
    assert [name for name, options in commands.items() if "--limit" not in options] == []


def test_the_parts_add_up_to_the_whole(demo_lens):
    [checks] = demo_lens.sql("SELECT count(*) FROM checks").row(0)
    for dimension in ("hour", "week"):
        assert demo_lens.latency(dimension)["checks"].sum() == checks
    for service, count in demo_lens.sql("SELECT service, count(*) FROM checks GROUP BY 1").rows():
        assert demo_lens.latency(where=f"resource.service.name={service}")["checks"].item() == count
        assert demo_lens.latency(where=f"service!={service}")["checks"].item() == checks - count
