"""The commands under `policy` that do more than print their method's rows."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import Annotated, Literal

import typer

from appalens.api.policy_text import unreviewed
from appalens.cli.commands import presenter
from appalens.cli.invocation import Invocation, say
from appalens.questions.options import Option
from appalens.report.escape import for_terminal


@presenter
def policy_test(
    call: Invocation,
    replay: Annotated[bool, Option("Run your own `appa replay` instead, and relay its result.")] = False,
) -> None:
    if replay:
        raise typer.Exit(_replay(call))
    steps = call.run()
    call.show(steps)
    _say_counts(steps["outcome"].to_list(), "passed", "failed", "undecided")


@presenter
def policy_lint(call: Invocation) -> None:
    call.show(call.run(traffic=_uses_traffic(call)))


@presenter
def policy_diff(call: Invocation) -> None:
    rows = call.run()
    call.show(rows)
    if not rows.passed:
        failed = unreviewed(rows)
        subjects = ", ".join(dict.fromkeys(failed["subject"]))
        say(f"failed: not shown to tighten: {subjects}; review each, then pass it on:")
        say("  " + " ".join(f"--accept {row_id}" for row_id in failed["id"]))


@presenter
def policy_verify(call: Invocation) -> None:
    rows = call.run()
    call.show(rows)
    for row in rows.iter_rows(named=True):
        if row["reason"] and call.format == "table":
            say(f"{row['guard']}: {row['reason']}")
        if row["test"]:
            say(f"wrote {row['test']}")
    _say_counts(rows["verdict"].to_list(), "holds", "depends", "broken")


@presenter
def policy_simulate(
    call: Invocation,
    show: Annotated[
        Literal["changes", "opened", "fidelity"] | None,
        Option("Print only this part. Default: all three; in JSON and CSV, the changes."),
    ] = None,
) -> None:
    result = call.run()
    if show == "opened":
        call.show(result.opened)
    elif show == "fidelity":
        call.show(result.fidelity)
    elif show == "changes" or not (call.is_laid_out or call.format == "markdown"):
        call.show(result)
    else:
        from appalens.report.policy.simulation import write_markdown
        from appalens.report.terminal.policy import simulation

        screen, layout = call.screen(), write_markdown if call.format == "markdown" else simulation
        layout(screen, result, result.opened, *result.summary)
        call.tell([*result.opened.notes, *screen.notes])


@presenter
def policy_propose(call: Invocation) -> None:
    _show_drafts(call)


@presenter
def policy_tighten(call: Invocation) -> None:
    _show_drafts(call)


@presenter
def policy_change(call: Invocation) -> None:
    result, output = call.run(), call.arguments.get("output")
    call.show(result)
    if call.is_laid_out:
        if result.patch and output is None:
            print(*map(for_terminal, result.patch.splitlines()), "", sep="\n")
        call.screen().paragraph(result.verdict)
    if output is None:
        say("Give -o DIR to write the patch, its tests and the page.")
    elif result.patch:
        say(f"wrote change.patch, pull-request.md and {len(result.tests):,} tests to {output}")
        if result.policy_file:
            say(f"To apply it: {_command_to_apply(Path(output, 'change.patch'), result.policy_file)}")
        if result.tests:
            say(
                f"Copy {Path(output, 'tests')} into your folder of tests (policy-tests by default), under a "
                "new name. `policy impact` may fail the patch without them."
            )
    else:
        say(f"wrote {Path(output, 'pull-request.md')}, and no patch")


@presenter
def policy_init(call: Invocation) -> None:
    result, output = call.run(), call.arguments.get("output")
    call.show(result)
    if call.is_laid_out:
        call.screen().paragraph(result.verdict)
    say(
        f"wrote {Path(output, 'index.md')}, and the files beside it" if output else "Give -o DIR to write it."
    )


@presenter
def policy_impact(call: Invocation) -> None:
    result, output = call.run(traffic=_uses_traffic(call)), call.arguments.get("output")
    if call.format in ("json", "csv"):
        call.show(result)
    elif output is None:
        print(result.markdown, end="")
    else:
        call.screen().paragraph(result.verdict)
    if output is not None:
        say(f"wrote {output}")


def _command_to_apply(patch: Path, policy: Path) -> str:
    folder = policy.resolve().parent
    if folder == Path.cwd():
        return shlex.join(["git", "apply", str(patch.expanduser())])
    return shlex.join(["git", "-C", str(folder), "apply", str(patch.expanduser().resolve())])


def _uses_traffic(call: Invocation) -> bool | None:
    """A store that --db names must be used. None leaves it to whether there is one."""
    if call.arguments.get("traffic") is False:
        return False
    return True if call.db is not None else None


def _show_drafts(call: Invocation) -> None:
    call.show(call.run())
    if output := call.arguments.get("output"):
        say(f"wrote {Path(output, 'index.md')}")
    elif call.format == "table":
        say("Give -o DIR to write the patches and their tests.")


def _say_counts(values: list[str], *names: str) -> None:
    say(", ".join(f"{values.count(name)} {name}" for name in names))


def _replay(call: Invocation) -> int:
    """Print what `appa replay` prints, and return its exit code."""
    import polars as pl

    given = call.arguments
    run = call.lens.policy_replay(given["file"], given["tests"], batteries_dir=given.get("batteries_dir"))
    code = run.returncode if run.returncode >= 0 else 2  # killed by a signal
    if call.format == "table":
        for line in run.stdout.splitlines():
            print(for_terminal(line))
    else:
        call.show(pl.DataFrame({"exit_code": [code], "output": [run.stdout]}))
    for line in run.stderr.splitlines():
        say(line)
    return code
