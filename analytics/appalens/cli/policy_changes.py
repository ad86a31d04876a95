"""Edits of a policy: what one does, and drafts of them."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from appalens.cli.common import Call, command, policy, say
from appalens.cli.policy_text import BatteriesDir, Generation, Host

# No filter by tool: a replay of one tool's checks would hide what an edit does to the others.
_FILTERS = ("policy", "since", "until", "service", "env")
_Config = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="The file of guards and decisions. Default: appalens.toml."),
]
_Tests = Annotated[
    list[Path] | None,
    typer.Option(metavar="DIR", help="Your .appa tests, which the new policy must pass. Repeatable."),
]


@command(policy, filters=_FILTERS)
def impact(
    call: Call,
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
    """Write the page of a pull request: what an edit opens, frees and blocks.

    Exits 1 if a guard gets weaker or a test fails. Without a store it says what is then unknown.

    Example: appalens policy impact after.toml before.toml -o pr.md
    """
    result = call.lens.policy_impact(
        old,
        new,
        output=output,
        tests=tests or None,
        config=config,
        traffic=False if no_traffic else True if call.db else None,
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
        _print(result.verdict)
    if output is not None:
        say(f"wrote {output}")
    if not result.passed:
        raise typer.Exit(1)


def _print(text: str) -> None:
    from appalens.report.escape import for_terminal

    print(for_terminal(text))
