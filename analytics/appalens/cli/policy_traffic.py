"""A policy against the recorded conversations."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from appalens.cli.common import Invocation, command, policy, say
from appalens.cli.policy_text import BatteriesDir, Generation, Host, against_option

if TYPE_CHECKING:
    from appalens.api.options import TrafficOptions

_FILTERS = ("policy", "since", "until", "tool", "service", "env")
_File = Annotated[
    str | None,
    typer.Argument(metavar="[FILE]", help="The policy that ran. Default: the text added for --policy."),
]
DraftsFolder = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="DIR", help="Write the patches, tests and index here."),
]


def _options(
    call: Invocation, batteries_dir: str | None, generation: str | None, host: str | None
) -> TrafficOptions:
    return {**call.filters, "batteries_dir": batteries_dir, "generation": generation, "host": host}


@command(policy)
def add(
    call: Invocation,
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="The policy's root file, or a runtime's appa.db.")
    ],
    id: Annotated[
        list[str] | None,
        typer.Option(
            "--id",
            metavar="ID",
            help="Its policy id, the start of that hash, or a name given earlier. Repeatable.",
        ),
    ] = None,
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="A name to use in place of the id.")
    ] = None,
    batteries_dir: BatteriesDir = None,
    generation: Generation = None,
    host: Host = None,
) -> None:
    """Tie a policy's text to its id, which cannot be computed from the file.

    The text and its includes are copied into the store; adding an id again replaces them. An appa.db is
    only read, and gives all its policies, or those named with --id.

    Example: appalens policy add after.toml --id after --name after
    """
    call.show(
        call.lens.policy_add(
            file, id=id or (), name=name, batteries_dir=batteries_dir, generation=generation, host=host
        )
    )


@command(policy, filters=_FILTERS)
def explain(
    call: Invocation,
    file: _File = None,
    batteries_dir: BatteriesDir = None,
    generation: Generation = None,
    host: Host = None,
) -> None:
    """Say which rule refused each group of blocks, and which earlier calls caused it.

    Example: appalens policy explain before.toml --policy before
    """
    call.show(call.lens.policy_explain(file, **_options(call, batteries_dir, generation, host)))


@command(policy, filters=_FILTERS)
def flows(
    call: Invocation,
    file: _File = None,
    against: Annotated[
        str | None, against_option("The earlier policy: a file, name or id. Default: the one added before.")
    ] = None,
    show: Annotated[
        Literal["flows", "conversations"],
        typer.Option(help="A row for each flow, or for each of its conversations with the two calls."),
    ] = "flows",
    source: Annotated[
        list[str] | None, typer.Option(metavar="TOOL", help="Only flows from this tool; * is any text.")
    ] = None,
    sink: Annotated[
        list[str] | None, typer.Option(metavar="TOOL", help="Only flows into this tool; * is any text.")
    ] = None,
    guard: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only the calls that broke this guard.")
    ] = None,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The file of guards. Default: appalens.toml.")
    ] = None,
    batteries_dir: BatteriesDir = None,
    generation: Generation = None,
    host: Host = None,
) -> None:
    """List the tools that ran after untrusted or private data was read, those that send data out first.

    Example: appalens policy flows after.toml --policy after --against before.toml
    """
    rows = call.lens.policy_flows(
        file,
        against=against,
        show=show,
        source=source or (),
        sink=sink or (),
        guard=guard,
        config=config,
        **_options(call, batteries_dir, generation, host),
    )
    call.show(rows)


@command(policy, filters=_FILTERS)
def simulate(
    call: Invocation,
    new: Annotated[str, typer.Argument(metavar="NEW", help="The candidate policy.")],
    against: Annotated[
        str | None, against_option("The policy that ran. Default: the text added for --policy.")
    ] = None,
    show: Annotated[
        Literal["changes", "opened", "fidelity"] | None,
        typer.Option(help="Print only this part. Default: all three; in JSON and CSV, the changes."),
    ] = None,
    batteries_dir: BatteriesDir = None,
    generation: Generation = None,
    host: Host = None,
) -> None:
    """Run a candidate policy against the recorded conversations.

    It shows how well the old policy reproduces the record, what the change opens, and the checks that change.

    Example: appalens policy simulate after.toml --against before.toml --policy before
    """
    result = call.lens.policy_simulate(
        new, against=against, **_options(call, batteries_dir, generation, host)
    )
    if show == "opened":
        call.show(result.opened)
    elif show == "fidelity":
        call.show(result.fidelity)
    elif show == "changes" or not (call.is_laid_out or call.format == "markdown"):
        call.show(result)
    else:
        from appalens.report.simulation import write_markdown
        from appalens.report.terminal.policy import simulation

        screen, layout = call.screen(), write_markdown if call.format == "markdown" else simulation
        layout(screen, result, result.opened, *result.summary)
        call.tell([*result.opened.notes, *screen.notes])


@command(policy, filters=_FILTERS)
def propose(
    call: Invocation,
    file: _File = None,
    output: DraftsFolder = None,
    top: Annotated[int, typer.Option(metavar="N", help="How many groups of blocks to work on.")] = 5,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The file of decisions. Default: appalens.toml.")
    ] = None,
    batteries_dir: BatteriesDir = None,
    generation: Generation = None,
    host: Host = None,
) -> None:
    """Draft changes for the blocks that cost the most conversations, from safest to most permissive.

    Each comes with its simulated effect, the other flows that it opens, a patch and .appa tests.
    Blocks that were decided as intended or later are left alone. The policy itself is never edited.

    Example: appalens policy propose after.toml --policy after -o proposals
    """
    rows = call.lens.policy_propose(
        file, output=output, top=top, config=config, **_options(call, batteries_dir, generation, host)
    )
    call.show(rows)
    if call.format == "table":
        say(f"wrote {output / 'index.md'}" if output else "Give -o DIR to write the patches and their tests.")
