"""All that a program can rely on: functions, arguments, commands, options, views and columns.

At a release, freeze it: python tests/support/surface.py > tests/api/surface-VERSION.json
"""

import inspect
import json
import tempfile

import typer.main

import appalens
from appalens.cli import app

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
    yield "policy_flows", lens.policy_flows(after, policy="after", previous=before)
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


def functions():
    """The parameters of each public function. Those that can be given by position have it."""
    members = {name: getattr(appalens, name) for name in ("open", "demo")}
    for owner in (appalens.Lens, appalens.Review):
        members |= {f"{owner.__name__}.{name}": member for name, member in inspect.getmembers(owner)}
    members |= {f"Result.{name}": getattr(appalens.Result, name) for name in ("of", "only", "chart")}
    return {
        name: {
            each.name: {
                "position": None if each.kind is each.KEYWORD_ONLY else position,
                "default": "required" if each.default is each.empty else repr(each.default),
            }
            for position, each in enumerate(inspect.signature(member).parameters.values())
            if each.kind is not each.VAR_KEYWORD
        }
        for name, member in members.items()
        if "._" not in name and callable(member)
    }


def commands(group=None, words=""):
    """The options of each command, and the positions of its arguments, each with whether it is required."""
    found = {}
    for name, command in (group or typer.main.get_command(app)).commands.items():
        if hasattr(command, "commands"):
            found |= commands(command, f"{words}{name} ")
            continue
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        options = [each for each in command.params if each not in arguments]
        found[words + name] = {f"#{position}": each.required for position, each in enumerate(arguments)}
        found[words + name] |= {spelling: each.required for each in options for spelling in each.opts}
    return found


def views(lens):
    rows = lens.sql(
        "SELECT table_name, column_name, data_type FROM duckdb_columns() "
        "WHERE NOT internal AND NOT regexp_matches(table_name, '^(_|raw_|meta$)') ORDER BY 1, column_index"
    )
    return {view: dict(columns) for view, columns in rows.rows_by_key("table_name").items()}


def columns(result):
    return {name: str(kind) for name, kind in result.schema.items()}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        demo = appalens.demo(f"{scratch}/demo")
        results = {name: columns(result) for name, result in answers(demo, scratch)}
        parts = {"functions": functions(), "commands": commands(), "views": views(demo), "results": results}
    lines = [json.dumps([part, name, value]) for part in parts for name, value in parts[part].items()]
    print("[\n" + ",\n".join(lines) + "\n]")
