"""Edits of a policy: what one does, and drafts of them."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from appalens.cli.common import Invocation, command, policy, say
from appalens.cli.policy_text import BatteriesDir, Generation, Host, uses_traffic
from appalens.cli.policy_traffic import DraftsFolder
from appalens.questions.policy_changes import POLICY_CHANGE, POLICY_IMPACT, POLICY_TIGHTEN

_File = Annotated[
    str | None,
    typer.Argument(metavar="[FILE]", help="The policy that runs. Default: the text added for --policy."),
]
_Config = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="The file of guards and decisions. Default: appalens.toml."),
]
_Tests = Annotated[
    list[Path] | None,
    typer.Option(metavar="DIR", help="Your .appa tests, which the new policy must pass. Repeatable."),
]


@command(policy, question=POLICY_IMPACT)
def impact(
    call: Invocation,
    old: Annotated[Path, typer.Argument(metavar="OLD", help="The policy before.")],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="The policy after.")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write the page here. Default: print it."),
    ] = None,
    tests: _Tests = None,
    config: _Config = None,
    no_traffic: Annotated[bool, typer.Option("--no-traffic", help="Leave the store out.")] = False,
    batteries_dir: BatteriesDir = None,
    generation: Generation = None,
    host: Host = None,
) -> None:
    """Exits 1 if a guard gets weaker or a test fails. Without a store it says what is then unknown.

    Example: appalens policy impact after.toml before.toml -o pr.md
    """
    result = call.lens.policy_impact(
        old,
        new,
        output=output,
        tests=tests or None,
        config=config,
        traffic=uses_traffic(call, no_traffic),
        batteries_dir=batteries_dir,
        generation=generation,
        host=host,
        **call.filters,
    )
    if call.format in ("json", "csv"):
        call.show(result)
    elif output is None:
        print(result.markdown, end="")
    else:
        call.screen().paragraph(result.verdict)
    if output is not None:
        say(f"wrote {output}")
    if not result.passed:
        raise typer.Exit(1)


@command(policy, question=POLICY_TIGHTEN)
def tighten(
    call: Invocation,
    file: _File = None,
    output: DraftsFolder = None,
    top: Annotated[int, typer.Option(metavar="N", help="How many drafts to give after the repairs.")] = 10,
    tolerance: Annotated[
        float,
        typer.Option(metavar="SHARE", help="Of a tool's conversations, how many a requirement may block."),
    ] = 0.05,
    config: _Config = None,
    batteries_dir: BatteriesDir = None,
    generation: Generation = None,
    host: Host = None,
) -> None:
    """Each says what it closes, what it would have blocked, and how much traffic stands behind that.

    Example: appalens policy tighten after.toml -o tighter
    """
    rows = call.lens.policy_tighten(
        file,
        output=output,
        top=top,
        tolerance=tolerance,
        config=config,
        batteries_dir=batteries_dir,
        generation=generation,
        host=host,
        **call.filters,
    )
    call.show(rows)
    say(f"wrote {output / 'index.md'}" if output else "Give -o DIR to write the patches and their tests.")


@command(policy, question=POLICY_CHANGE)
def change(
    call: Invocation,
    file: _File = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="DIR", help="Write the patch, the tests and the page here."),
    ] = None,
    take: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="An option of `policy propose` or `policy tighten`. Repeatable."),
    ] = None,
    tests: _Tests = None,
    config: _Config = None,
    batteries_dir: BatteriesDir = None,
    generation: Generation = None,
    host: Host = None,
) -> None:
    """Without --take, each finding that is decided as fix gets its least permissive option that weakens no
    guard and fails no test. Exits 1 if nothing can be taken, an option of --take is refused or a test fails.

    Example: appalens policy change after.toml --take declare_with_approval:mcp/fx/get_rate -o change
    """
    result = call.lens.policy_change(
        file,
        output=output,
        take=take or (),
        tests=tests or None,
        config=config,
        batteries_dir=batteries_dir,
        generation=generation,
        host=host,
        **call.filters,
    )
    call.show(result)
    if call.is_laid_out:
        call.screen().paragraph(result.verdict)
    if output is None:
        say("Give -o DIR to write the patch, its tests and the page.")
    elif result.patch:
        say(f"wrote change.patch, pull-request.md and {len(result.tests):,} tests to {output}")
    else:
        say(f"wrote {output / 'pull-request.md'}, and no patch")
    if not result.passed:
        raise typer.Exit(1)
