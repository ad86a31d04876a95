"""Questions about a policy's text."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from appalens.cli.common import Invocation, command, policy, say

if TYPE_CHECKING:
    from subprocess import CompletedProcess

BatteriesDir = Annotated[
    str | None,
    typer.Option(metavar="DIR", help="Where batteries lie; several with ':'. Default: APPA_BATTERIES_DIR."),
]
Generation = Annotated[
    str | None,
    typer.Option(metavar="G2|G3", help="The runtime's generation. Default: inferred, or else both."),
]
Host = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="The agent's host, such as claude-code, kagent or archestra, for short names."
    ),
]
_File = Annotated[
    Path, typer.Argument(metavar="FILE", help="The policy's root file, or its registered name.")
]
_FAILING = {
    "never": (),
    "error": ("error",),
    "warning": ("error", "warning"),
    "info": ("error", "warning", "info"),
}


def against_option(help: str) -> Any:
    return typer.Option("--against", metavar="OLD", help=help)


def uses_traffic(call: Invocation, no_traffic: bool) -> bool | None:
    """A store that was named must be used. None leaves it to whether there is one."""
    if no_traffic:
        return False
    if call.db is not None:
        return True
    return None


@command(policy)
def test(
    call: Invocation,
    file: _File,
    tests: Annotated[list[Path], typer.Argument(metavar="TEST...", help=".appa files, or folders of them.")],
    strict: Annotated[bool, typer.Option("--strict", help="Exit 1 on an undecided step too.")] = False,
    replay: Annotated[
        bool, typer.Option("--replay", help="Run your own `appa replay` instead, and relay its result.")
    ] = False,
    batteries_dir: BatteriesDir = None,
    generation: Generation = None,
    host: Host = None,
) -> None:
    """Run .appa tests against a policy, offline.

    Exits 1 if a step fails. A step that needs an annotator or a membership service is undecided.

    Example: appalens policy test after.toml policy-tests/
    """
    if replay:
        raise typer.Exit(_relay(call, call.lens.policy_replay(file, tests, batteries_dir=batteries_dir)))
    steps = call.lens.policy_test(
        file, tests, strict=strict, batteries_dir=batteries_dir, generation=generation, host=host
    )
    call.show(steps)
    counts = {name: steps["outcome"].to_list().count(name) for name in ("passed", "failed", "undecided")}
    say(", ".join(f"{count} {name}" for name, count in counts.items()))
    if counts["failed"] or (strict and counts["undecided"]):
        raise typer.Exit(1)


@command(policy, filters=("since", "until", "policy", "service", "env"))
def lint(
    call: Invocation,
    file: _File,
    against: Annotated[
        Path | None, against_option("The policy before, to find newly declared tools.")
    ] = None,
    no_traffic: Annotated[bool, typer.Option("--no-traffic", help="Leave the store out.")] = False,
    fail_on: Annotated[
        Literal["error", "warning", "info", "never"],
        typer.Option(help="Exit 1 on a finding of this severity or worse."),
    ] = "error",
    batteries_dir: BatteriesDir = None,
    generation: Generation = None,
    host: Host = None,
) -> None:
    """Find likely mistakes in a policy.

    With a store it also finds the rules that were never used and the tools that have no rule.

    Example: appalens policy lint after.toml --against before.toml
    """
    findings = call.lens.policy_lint(
        file,
        against=against,
        traffic=uses_traffic(call, no_traffic),
        batteries_dir=batteries_dir,
        generation=generation,
        host=host,
        **call.filters,
    )
    call.show(findings)
    if any(severity in _FAILING[fail_on] for severity in findings["severity"]):
        raise typer.Exit(1)


@command(policy)
def diff(
    call: Invocation,
    old: Annotated[Path, typer.Argument(metavar="OLD", help="The policy before.")],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="The policy after.")],
    fail_on_loosen: Annotated[
        bool, typer.Option("--fail-on-loosen", help="Exit 1 on any change that does not tighten.")
    ] = False,
    accept: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="The id of a row that was reviewed. Repeatable.")
    ] = None,
    batteries_dir: BatteriesDir = None,
    generation: Generation = None,
    host: Host = None,
) -> None:
    """Compare two policies by meaning: what each change loosens or tightens.

    Example: appalens policy diff before.toml after.toml
    """
    rows = call.lens.policy_diff(
        old, new, accept=accept or (), batteries_dir=batteries_dir, generation=generation, host=host
    )
    call.show(rows)
    unreviewed = rows.filter((rows["direction"] != "tightens") & ~rows["accepted"])
    if fail_on_loosen and unreviewed.height:
        subjects = ", ".join(dict.fromkeys(unreviewed["subject"]))
        say(f"failed: not shown to tighten: {subjects}; review each, then pass it on:")
        say("  " + " ".join(f"--accept {row_id}" for row_id in unreviewed["id"]))
        raise typer.Exit(1)


@command(policy)
def verify(
    call: Invocation,
    file: _File,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The file of guards. Default: appalens.toml.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="DIR", help="Write an .appa test for each broken guard here."),
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Exit 1 on a guard that depends too.")] = False,
    batteries_dir: BatteriesDir = None,
    generation: Generation = None,
    host: Host = None,
) -> None:
    """Prove each guard over all sequences of calls, or show a shortest one that breaks it.

    Exits 1 if a guard is broken.

    Example: appalens policy verify before.toml --config appalens.toml -o counterexamples
    """
    rows = call.lens.policy_verify(
        file, config=config, output=output, batteries_dir=batteries_dir, generation=generation, host=host
    )
    call.show(rows)
    for row in rows.iter_rows(named=True):
        if row["reason"] and call.format == "table":
            say(f"{row['guard']}: {row['reason']}")
        if row["test"]:
            say(f"wrote {row['test']}")
    verdicts = rows["verdict"].to_list()
    say(", ".join(f"{verdicts.count(name)} {name}" for name in ("holds", "depends", "broken")))
    if "broken" in verdicts or (strict and "depends" in verdicts):
        raise typer.Exit(1)


def _relay(call: Invocation, run: CompletedProcess[str]) -> int:
    """Print what `appa replay` printed, and return its exit code."""
    import polars as pl

    from appalens.report.escape import for_terminal

    code = run.returncode if run.returncode >= 0 else 2  # killed by a signal
    if call.format == "table":
        for line in run.stdout.splitlines():
            print(for_terminal(line))
    else:
        call.show(pl.DataFrame({"exit_code": [code], "output": [run.stdout]}))
    for line in run.stderr.splitlines():
        say(line)
    return code
